//! The marked objects of this site, as the watches last saw them. No I/O.
//!
//! - A kind is read from it only while its watch is in step; otherwise readers get the watch's fault.
//! - Only a watch puts objects in, so an entry never goes back in time.
//! - A written object is in doubt, and must be read live, until the watch is seen to have caught up.
//! - It cannot see unmarked objects: "not here" never proves that a name is free.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, MutexGuard},
};

use serde::Deserialize;
use serde_json::json;
use tokio::sync::Notify;

use super::{
    marks,
    object::{Key, Kind, Object},
    packed::Packed,
};
use crate::{
    agent::provider::{Changed, Fault, Marked},
    model::names::{ComponentId, SystemRef},
};

#[derive(Default)]
pub struct Cache {
    state: Mutex<State>,
    watch_moved: Notify,
    signalled: Notify,
}

#[derive(Default)]
struct State {
    /// `None` while a watch is listing.
    watches: BTreeMap<Kind, Option<Result<(), Fault>>>,
    entries: BTreeMap<Kind, Entries>,
    by_component: BTreeMap<ComponentId, Vec<Key>>,
    in_doubt: BTreeMap<Key, Doubt>,
    changed: BTreeSet<ComponentId>,
    everything_changed: bool,
}

struct Doubt {
    owner: ComponentId,
    /// The write was made on the version that the cache has, so the watch's next event is that write.
    ends_with_next_event: bool,
}

pub type Entries = BTreeMap<Key, Arc<Entry>>;

pub struct Entry {
    version: String,
    mark: Option<Mark>,
    /// A controller made it, and handed our labels down to it.
    derived: bool,
    body: Packed,
}

/// A [`Marked`] without what its key tells.
struct Mark {
    id: ComponentId,
    copy: bool,
    system: Option<SystemRef>,
}

pub fn entry(mut object: Object) -> (Key, Arc<Entry>) {
    if object.key.kind == Kind::Pod {
        // Pods are many, and only their status is read.
        object.body["spec"] = json!({});
        object.body["metadata"]["managedFields"] = json!([]);
    }
    let (version, mark) = (object.version().to_owned(), marks::marked(&object));
    let (mark, derived) =
        (mark.map(|Marked { id, copy, system, .. }| Mark { id, copy, system }), marks::is_derived(&object));
    let body = Packed::new(object.key.kind, &object.body);
    (object.key, Arc::new(Entry { version, mark, derived, body }))
}

/// What tells whether an object has changed.
#[derive(Deserialize)]
struct Glance {
    metadata: Identity,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Identity {
    name: String,
    namespace: Option<String>,
    resource_version: String,
}

pub enum Cached {
    Here(Object),
    /// No marked object has this name.
    NotHere,
    /// It was written a moment ago, or its kind is not watched in this version.
    InDoubt,
}

impl Cache {
    /// Waits for those of these watches that are listing. Their requests time out, so this ends.
    pub async fn in_step(&self, kinds: &[Kind]) -> Result<(), Fault> {
        loop {
            let moved = self.watch_moved.notified();
            {
                let state = self.state();
                let mut watches = kinds.iter().filter_map(|kind| state.watches.get(kind));
                watches.clone().flatten().try_for_each(Clone::clone)?;
                if watches.all(Option::is_some) {
                    return Ok(());
                }
            }
            moved.await;
        }
    }

    pub fn watched(&self) -> Vec<Kind> {
        self.state().watches.keys().copied().collect()
    }

    pub fn get(&self, key: &Key) -> Cached {
        let state = self.state();
        if state.in_doubt.contains_key(key) || !state.watches.contains_key(&key.kind) {
            return Cached::InDoubt;
        }
        state.object(key).map_or(Cached::NotHere, Cached::Here)
    }

    /// The objects of one kind that have this id, copies included.
    pub fn of_component(&self, id: &ComponentId, kind: Kind) -> Vec<Object> {
        let state = self.state();
        let keys = state.by_component.get(id).into_iter().flatten().filter(|key| key.kind == kind);
        keys.filter_map(|key| state.object(key)).collect()
    }

    /// Where we have put objects of this component, or tried to.
    pub fn written_for(&self, id: &ComponentId) -> BTreeSet<Key> {
        let state = self.state();
        let is_original = |it: &Arc<Entry>| !it.derived && it.mark.as_ref().is_some_and(|mark| !mark.copy);
        let seen = state.by_component.get(id).into_iter().flatten();
        let seen = seen.filter(|key| state.entry(key).is_some_and(is_original));
        let doubted = state.in_doubt.iter().filter(|(_, doubt)| doubt.owner == *id).map(|(key, _)| key);
        seen.chain(doubted).cloned().collect()
    }

    pub fn has(&self, key: &Key) -> bool {
        self.state().entry(key).is_some()
    }

    pub fn marked(&self) -> Vec<Marked> {
        let state = self.state();
        let marked = |(key, entry): (&Key, &Arc<Entry>)| {
            let Mark { id, copy, system } = entry.mark.as_ref().filter(|_| !entry.derived)?;
            Some(Marked {
                id: id.clone(),
                resource: key.in_full(),
                copy: *copy,
                system: system.clone(),
                addresses: Vec::new(),
            })
        };
        state.entries.values().flatten().filter_map(marked).collect()
    }

    pub fn version(&self, key: &Key) -> Option<String> {
        self.state().entry(key).map(|entry| entry.version.clone())
    }

    /// After any attempt to write, since one that failed may have found the cache behind.
    pub fn doubt(&self, key: &Key, owner: &ComponentId) {
        self.state().in_doubt.insert(key.clone(), Doubt { owner: owner.clone(), ends_with_next_event: false });
    }

    /// In place of [`Self::doubt`], after one write that succeeded on the `version` that the cache had then.
    pub fn await_event(&self, key: &Key, owner: &ComponentId, version: Option<&str>) {
        let mut state = self.state();
        if state.entry(key).map(|entry| entry.version.as_str()) == version {
            state.in_doubt.insert(key.clone(), Doubt { owner: owner.clone(), ends_with_next_event: true });
        }
    }

    /// Ends the doubt if a live read found what the cache has.
    pub fn confirm(&self, key: &Key, live: Option<&Object>) {
        let mut state = self.state();
        if state.entry(key).map(|entry| entry.version.as_str()) == live.map(Object::version) {
            state.in_doubt.remove(key);
        }
    }

    /// The entry for an object of a list. Most have not changed, and are then neither parsed nor held twice.
    pub fn listed(&self, kind: Kind, json: &str) -> serde_json::Result<(Key, Arc<Entry>)> {
        let Glance { metadata: Identity { name, namespace, resource_version } } = serde_json::from_str(json)?;
        let key = Key { kind, namespace: namespace.unwrap_or_else(|| name.clone()), name };
        let known = self.state().entry(&key).filter(|known| known.version == resource_version).cloned();
        known.map_or_else(|| Ok(entry(Object::new(kind, serde_json::from_str(json)?))), |known| Ok((key, known)))
    }

    /// One event of a watch.
    pub fn set(&self, key: Key, entry: Option<Arc<Entry>>) {
        self.state().set(key, entry);
        self.signalled.notify_one();
    }

    pub fn agrees_with(&self, kind: Kind, listed: &Entries) -> bool {
        let state = self.state();
        let known = state.entries.get(&kind).into_iter().flatten();
        known.map(|(key, entry)| (key, &entry.version)).eq(listed.iter().map(|(key, entry)| (key, &entry.version)))
    }

    /// A full list, with a watch open from its version.
    pub fn replace(&self, kind: Kind, listed: Entries) {
        let mut state = self.state();
        let known = state.entries.get(&kind).into_iter().flat_map(Entries::keys);
        for gone in known.filter(|key| !listed.contains_key(key)).cloned().collect::<Vec<_>>() {
            state.set(gone, None);
        }
        for (key, entry) in listed {
            if state.entry(&key).is_none_or(|known| known.version != entry.version) {
                state.set(key, Some(entry));
            }
        }
        drop(state);
        self.set_watch(kind, Some(Ok(())));
    }

    /// `None` while the watch is listing.
    pub fn set_watch(&self, kind: Kind, now: Option<Result<(), Fault>>) {
        let mut state = self.state();
        let before = state.watches.insert(kind, now.clone()).flatten();
        state.everything_changed |= before.and_then(Result::err) != now.and_then(Result::err);
        drop(state);
        self.watch_moved.notify_waiters();
        self.signalled.notify_one();
    }

    /// Once its watch has ended.
    pub fn forget(&self, kind: Kind) {
        let mut state = self.state();
        state.watches.remove(&kind);
        for key in Vec::from_iter(state.entries.get(&kind).into_iter().flat_map(Entries::keys).cloned()) {
            state.set(key, None);
        }
        drop(state);
        self.watch_moved.notify_waiters();
    }

    pub fn signal_everything(&self) {
        self.state().everything_changed = true;
        self.signalled.notify_one();
    }

    pub async fn changed(&self) -> Changed {
        loop {
            {
                let mut state = self.state();
                let ids = std::mem::take(&mut state.changed);
                if std::mem::take(&mut state.everything_changed) {
                    return Changed::Everything;
                }
                if !ids.is_empty() {
                    return Changed::Components(ids.into_iter().collect());
                }
            }
            self.signalled.notified().await;
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder of this lock panics")
    }
}

impl State {
    fn entry(&self, key: &Key) -> Option<&Arc<Entry>> {
        self.entries.get(&key.kind)?.get(key)
    }

    fn object(&self, key: &Key) -> Option<Object> {
        Some(Object { key: key.clone(), body: self.entry(key)?.body.unpack() })
    }

    /// Signals the component that had the object too: the change may be to the id label itself.
    fn set(&mut self, key: Key, entry: Option<Arc<Entry>>) {
        let entries = self.entries.entry(key.kind).or_default();
        if let Some(id) = entries.remove(&key).and_then(|old| Some(old.mark.as_ref()?.id.clone())) {
            let keys = self.by_component.entry(id.clone()).or_default();
            keys.retain(|other| *other != key);
            if keys.is_empty() {
                self.by_component.remove(&id);
            }
            self.changed.insert(id);
        }
        let Some(entry) = entry else {
            self.in_doubt.remove(&key);
            return;
        };
        if let Some(Mark { id, .. }) = &entry.mark {
            // Sorted, and no longer than it must be: there are thousands.
            let keys = self.by_component.entry(id.clone()).or_default();
            keys.reserve_exact(1);
            keys.insert(keys.partition_point(|other| *other < key), key.clone());
            self.changed.insert(id.clone());
        }
        if self.in_doubt.get(&key).is_some_and(|doubt| doubt.ends_with_next_event) {
            self.in_doubt.remove(&key);
        }
        entries.insert(key, entry);
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn service(name: &str, version: &str) -> Object {
        let metadata = json!({"name": name, "namespace": "n", "resourceVersion": version, "labels": {marks::ID: name}});
        Object::new(Kind::Service, json!({"metadata": metadata}))
    }

    fn in_step_with(services: &[Object]) -> Cache {
        let cache = Cache::default();
        Kind::CORE.iter().for_each(|kind| cache.replace(*kind, Entries::new()));
        cache.replace(Kind::Service, services.iter().cloned().map(entry).collect());
        cache.changed().now_or_never();
        cache
    }

    #[test]
    fn a_written_object_is_in_doubt_until_the_watch_has_caught_up() {
        let (old, new) = (service("a", "1"), service("a", "2"));
        let cache = in_step_with(&[old]);
        cache.doubt(&new.key, &"a".parse().unwrap());
        cache.confirm(&new.key, Some(&new));
        assert!(matches!(cache.get(&new.key), Cached::InDoubt));
        cache.set(new.key.clone(), Some(entry(new.clone()).1));
        cache.confirm(&new.key, Some(&new));
        assert!(matches!(cache.get(&new.key), Cached::Here(object) if object.version() == "2"));
    }

    #[test]
    fn a_write_on_the_cached_version_is_in_doubt_only_until_the_next_event() {
        let (old, new, id) = (service("a", "1"), service("a", "2"), "a".parse().unwrap());
        let cache = in_step_with(&[old]);
        cache.await_event(&new.key, &id, Some("1"));
        assert!(matches!(cache.get(&new.key), Cached::InDoubt));
        cache.set(new.key.clone(), Some(entry(new.clone()).1));
        assert!(matches!(cache.get(&new.key), Cached::Here(_)));
        // The event may also come before the reply.
        cache.await_event(&new.key, &id, Some("1"));
        assert!(matches!(cache.get(&new.key), Cached::Here(_)));
    }

    #[test]
    fn a_list_signals_exactly_what_the_watch_missed() {
        let cache = in_step_with(&[service("same", "1"), service("edited", "2"), service("gone", "3")]);
        let listed = [service("same", "1"), service("edited", "4"), service("new", "5")].map(entry).into();
        assert!(!cache.agrees_with(Kind::Service, &listed));
        cache.replace(Kind::Service, listed);
        let missed = ["edited", "gone", "new"].map(|id| id.parse().unwrap());
        assert_eq!(cache.changed().now_or_never(), Some(Changed::Components(missed.into())));
    }

    #[test]
    fn it_is_not_used_while_a_watch_is_listing_or_broken() {
        let cache = in_step_with(&[]);
        cache.set_watch(Kind::Pod, None);
        assert_eq!(cache.in_step(Kind::CORE).now_or_never(), None);
        assert_eq!(cache.in_step(&[Kind::Service]).now_or_never(), Some(Ok(())));
        let down = Err(Fault::Unreachable("down".into()));
        for watch in [down, Ok(())] {
            cache.set_watch(Kind::Pod, Some(watch.clone()));
            assert_eq!(cache.in_step(Kind::CORE).now_or_never(), Some(watch));
            assert_eq!(cache.changed().now_or_never(), Some(Changed::Everything));
        }
    }
}
