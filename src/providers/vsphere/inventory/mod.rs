//! What was last read of the datacenter, and how things are found in it. Pure.
//!
//! Reads overlap, so each takes a ticket when it starts, and none overwrites a later one's result.
//! A name that fits two objects is an error, never a guess.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{
    config::Placement,
    entity::{Detail, Entity},
    mark,
    xml::MoRef,
};
use crate::{
    agent::provider::{Fault, Marked, Site},
    model::{names::ComponentId, problem::printable},
};

/// Deeper than any real tree. Parents that were read at different times may form a loop.
const MAX_ANCESTORS: usize = 64;

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub struct Ticket(u64);

pub struct Inventory {
    site: Site,
    placement: Placement,
    last_ticket: Ticket,
    /// `None` for an object that is gone, so that an earlier read cannot bring it back.
    entries: BTreeMap<MoRef, (Ticket, Option<Arc<Entity>>)>,
    by_mark: BTreeMap<ComponentId, BTreeSet<MoRef>>,
    changed: BTreeSet<ComponentId>,
    swept: Ticket,
}

impl Inventory {
    pub fn new(site: Site, placement: Placement) -> Self {
        let (entries, by_mark, changed) = Default::default();
        Self { site, placement, last_ticket: Ticket(0), entries, by_mark, changed, swept: Ticket(0) }
    }

    pub fn placement(&self) -> &Placement {
        &self.placement
    }

    pub fn ticket(&mut self) -> Ticket {
        self.last_ticket.0 += 1;
        self.last_ticket
    }

    /// Records a read of `asked`. Whichever of those was not `found` is gone.
    pub fn record(&mut self, ticket: Ticket, asked: &[MoRef], found: Vec<Entity>) {
        let mut outcomes: BTreeMap<_, _> = asked.iter().map(|reference| (reference.clone(), None)).collect();
        outcomes.extend(found.into_iter().map(|entity| (entity.reference.clone(), Some(entity))));
        outcomes.into_iter().for_each(|(reference, entity)| self.put(ticket, reference, entity));
    }

    fn put(&mut self, ticket: Ticket, reference: MoRef, mut entity: Option<Entity>) {
        let (read, before) = self.entries.get(&reference).cloned().unwrap_or_default();
        if read > ticket {
            return;
        }
        // A VM that cannot be read is still whose it was.
        if let (Some(Entity { mark, detail: Detail::Vm(machine), .. }), Some(before)) = (&mut entity, &before)
            && let (Err(_), Some(known)) = (&machine.state, before.machine())
        {
            mark.clone_from(&before.mark);
            machine.instance_uuid.clone_from(&known.instance_uuid);
        }
        let id = |entity: Option<&Entity>| Some(entity?.mark.as_ref()?.id.clone());
        let (old, new) = (id(before.as_deref()), id(entity.as_ref()));
        if before.as_deref() != entity.as_ref() {
            self.changed.extend(old.iter().chain(&new).cloned());
        }
        if let Some(bearers) = old.and_then(|id| self.by_mark.get_mut(&id)) {
            bearers.remove(&reference);
        }
        if let Some(id) = new {
            self.by_mark.entry(id).or_default().insert(reference.clone());
        }
        self.entries.insert(reference, (ticket, entity.map(Arc::new)));
    }

    /// Drops the traces of what was already gone at the previous sweep.
    pub fn sweep(&mut self) {
        let before = std::mem::replace(&mut self.swept, self.last_ticket);
        self.entries.retain(|_, (read, entity)| entity.is_some() || *read > before);
        self.by_mark.retain(|_, bearers| !bearers.is_empty());
    }

    /// The components whose resources have changed since the last call.
    pub fn take_changed(&mut self) -> Vec<ComponentId> {
        std::mem::take(&mut self.changed).into_iter().collect()
    }

    pub fn get(&self, reference: &MoRef) -> Option<&Arc<Entity>> {
        self.entries.get(reference)?.1.as_ref()
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Entity>> {
        self.entries.values().filter_map(|(_, entity)| entity.as_ref())
    }

    pub fn label(&self, reference: &MoRef) -> String {
        self.get(reference).map_or_else(|| reference.to_string(), |entity| entity.label())
    }

    /// Everything with this component's mark, copies included.
    fn bearers(&self, id: &ComponentId) -> impl Iterator<Item = &Arc<Entity>> {
        self.by_mark.get(id).into_iter().flatten().filter_map(|reference| self.get(reference))
    }

    /// The component's own resource. Of two that cannot be told apart, the later is the copy.
    pub fn original(&self, id: &ComponentId) -> Option<&Arc<Entity>> {
        let uuid = mark::instance_uuid(&self.site, id);
        let is_genuine = |entity: &&Arc<Entity>| {
            let expected = entity.mark.as_ref().and_then(|mark| mark.adopted.as_ref()).unwrap_or(&uuid);
            entity.machine().is_none_or(|vm| vm.instance_uuid == *expected)
        };
        self.bearers(id).filter(is_genuine).min_by_key(|entity| entity.reference.birth_order())
    }

    pub fn marked(&self) -> Vec<Marked> {
        let of = |id: &ComponentId| -> Vec<Marked> {
            let original = self.original(id).map(|entity| &entity.reference);
            let marked = |entity: &Arc<Entity>| Marked {
                id: id.clone(),
                resource: entity.label(),
                copy: original != Some(&entity.reference),
                system: entity.mark.as_ref().and_then(|mark| mark.system.clone()),
                addresses: entity.vm_state().map(super::guest::static_addresses).unwrap_or_default(),
            };
            self.bearers(id).map(marked).collect()
        };
        self.by_mark.keys().flat_map(of).collect()
    }

    /// `entity`, then its parent, and so on up to the datacenter.
    fn lineage<'a>(&'a self, entity: &'a Entity) -> impl Iterator<Item = &'a Entity> {
        std::iter::successors(Some(entity), |child| self.get(child.parent.as_ref()?).map(|parent| &**parent))
            .take(MAX_ANCESTORS)
    }

    pub fn path(&self, entity: &Entity) -> String {
        self.lineage(entity).fold(String::new(), |below, entity| match entity.detail {
            Detail::Datacenter { .. } => format!("{}{below}", self.placement.datacenter),
            _ => format!("/{}{below}", entity.name),
        })
    }

    /// The folders that exist on the way to one `below` the agent's own, from the datacenter's VM folder down.
    pub fn folders(&self, below: &[String]) -> Vec<&Arc<Entity>> {
        let top = self.all().find_map(|entity| match &entity.detail {
            Detail::Datacenter { vm_folder } => self.get(vm_folder.as_ref()?),
            _ => None,
        });
        let mut names = self.placement.folder.iter().chain(below);
        std::iter::successors(top, |parent| {
            let (name, parent) = (names.next()?, Some(&parent.reference));
            self.all().find(|e| e.detail == Detail::Folder && e.parent.as_ref() == parent && e.is_named(name))
        })
        .collect()
    }

    pub fn own_folder(&self) -> Option<&Arc<Entity>> {
        self.folder(&[])
    }

    pub fn folder(&self, below: &[String]) -> Option<&Arc<Entity>> {
        self.folders(below).get(self.placement.folder.len() + below.len()).copied()
    }

    pub fn is_within(&self, entity: &Entity, folder: &Entity) -> bool {
        self.lineage(entity).any(|ancestor| ancestor.reference == folder.reference)
    }

    /// Whether a VM is in the agent's own folder, or in one that its config lets it adopt from.
    pub fn may_adopt(&self, vm: &Entity) -> bool {
        let mut way = Vec::from_iter(self.lineage(vm).skip(1));
        // Above the folders that a config names are the datacenter and its VM folder.
        let is_here =
            way.pop().is_some_and(|top| matches!(top.detail, Detail::Datacenter { .. })) && way.pop().is_some();
        let holds_it = |folder: &Vec<String>| {
            folder.len() <= way.len() && folder.iter().zip(way.iter().rev()).all(|(name, it)| it.is_named(name))
        };
        is_here && self.placement.adopt_from.iter().chain([&self.placement.folder]).any(holds_it)
    }

    /// The objects that `text` names: by name, by full path, or by the end of a path.
    pub fn matching(&self, text: &str, fits: impl Fn(&Entity) -> bool) -> Vec<&Arc<Entity>> {
        let by_path = |entity: &Entity| {
            let path = self.path(entity);
            path == text || path.ends_with(&format!("/{text}"))
        };
        let leaf = text.rsplit_once('/').map(|(_, leaf)| leaf);
        let named = |entity: &Entity| entity.is_named(text) || (leaf == Some(&entity.name) && by_path(entity));
        self.all().filter(|entity| fits(entity) && named(entity)).collect()
    }

    /// The only one of `matches`. `setting` says where the name `text` was given.
    pub fn one(&self, matches: &[&Arc<Entity>], kind: &str, text: &str, setting: &str) -> Result<Arc<Entity>, Fault> {
        let datacenter = self.placement.datacenter.trim_start_matches('/');
        let message = match matches {
            [only] => return Ok(Arc::clone(only)),
            [] => format!(
                "{kind} `{text}` was not found in datacenter {datacenter}; create it, let the agent's vCenter user \
                 see it, or correct {setting}"
            ),
            several => {
                let paths: Vec<_> = several.iter().take(10).map(|entity| self.path(entity)).collect();
                format!("more than one {kind} is named `{text}`: {}; give one full path in {setting}", paths.join(", "))
            }
        };
        Err(Fault::Refused(printable(&message)))
    }

    /// What the agent's config names under `key`.
    fn configured(&self, key: &str, text: &str, fits: fn(&Detail) -> bool) -> Result<Arc<Entity>, Fault> {
        let matches = self.matching(text, |entity| fits(&entity.detail));
        self.one(&matches, key, text, &format!("`{key}` in the agent's config"))
    }

    pub fn cluster(&self) -> Result<Arc<Entity>, Fault> {
        self.configured("cluster", &self.placement.cluster, |detail| matches!(detail, Detail::Cluster { .. }))
    }

    pub fn datastore(&self) -> Result<Arc<Entity>, Fault> {
        self.configured("datastore", &self.placement.datastore, |detail| *detail == Detail::Datastore)
    }

    pub fn switch(&self) -> Result<Arc<Entity>, Fault> {
        self.configured("switch", &self.placement.switch, |detail| matches!(detail, Detail::Switch { .. }))
    }

    /// An existing port group. Among several of one name, the configured switch decides.
    pub fn network(&self, text: &str) -> Result<Arc<Entity>, Fault> {
        let mut matches = self.matching(text, Entity::is_network);
        if matches.len() > 1
            && let Ok(switch) = self.switch()
            && let Some(ours) = matches.iter().find(|entity| is_on(entity, &switch))
        {
            matches = vec![ours];
        }
        self.one(&matches, "port group", text, "the Environment's `networks`")
    }
}

pub fn is_on(port_group: &Entity, switch: &Entity) -> bool {
    port_group.port_group().is_some_and(|group| group.switch.as_ref() == Some(&switch.reference))
}

#[cfg(test)]
mod tests;
