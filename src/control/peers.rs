//! What an agent is told of components in other systems and Environments, and who is woken when that changes.
//!
//! It is computed on read. A write only says whose assignment to send again.

use std::collections::{BTreeMap, BTreeSet};

use uuid::Uuid;

use super::{
    Result, placement,
    records::{self, ALL, System},
    transaction::Transaction,
};
use crate::model::{
    intent::{Intent, Link, Remote},
    names::{ComponentId, EnvironmentName, SystemRef},
    peer::Peer,
    report::Report,
};

/// Has the Environment's agent fetch its part of the system again.
pub(super) fn wake(transaction: &mut Transaction, environment: &EnvironmentName, system: Uuid) {
    transaction.put(&records::head(environment), &());
    transaction.delete(&records::woken(environment, system));
}

fn successors(intent: &Intent) -> impl Iterator<Item = &ComponentId> {
    intent.tombstone.iter().flat_map(|tombstone| &tombstone.after)
}

fn foreign<'a>(system: &System, links: &'a [Link]) -> impl Iterator<Item = (&'a Link, &'a Remote)> + use<'a> {
    let uid = system.uid;
    links.iter().filter_map(move |link| Some((link, link.remote.as_ref().filter(|it| it.system.uid != uid)?)))
}

async fn load(transaction: &mut Transaction, system: &SystemRef) -> Result<Option<System>> {
    Ok(transaction.get(&records::system(system)).await?.filter(|found| found.uid == system.uid))
}

/// Everything elsewhere that the system's components in `environment` are linked to, wait for, or are waited for by.
pub(super) async fn of(
    transaction: &mut Transaction,
    system: &System,
    environment: &EnvironmentName,
) -> Result<BTreeMap<ComponentId, Peer>> {
    let (mut here, mut named, mut others) = (BTreeSet::new(), BTreeSet::new(), BTreeMap::new());
    for intent in system.intents_in(environment) {
        here.insert(&intent.id);
        named.extend(intent.depends_on.iter().chain(successors(intent)));
        for (link, remote) in foreign(system, &intent.links).chain(foreign(system, &intent.consumers)) {
            named.insert(&link.peer);
            others.insert(remote.system.uid, &remote.system);
        }
    }
    let mut systems = Vec::new();
    for other in others.into_values() {
        systems.extend(load(transaction, other).await?);
    }
    let is_peer = |intent: &&Intent| {
        !here.contains(&intent.id)
            && (named.contains(&intent.id)
                || intent.depends_on.iter().chain(successors(intent)).any(|id| here.contains(id)))
    };
    let mut peers = BTreeMap::new();
    for owner in systems.iter().chain([system]) {
        for site in BTreeSet::from_iter(owner.intents.iter().filter(is_peer).map(|intent| &intent.environment)) {
            let mut reports =
                transaction.get(&records::reported(site, owner.uid)).await?.unwrap_or_default().components;
            for intent in owner.intents_in(site).filter(is_peer) {
                let report = reports.remove(&intent.id).unwrap_or_default();
                peers.insert(intent.id.clone(), Peer::of(&owner.reference(), intent, &report, here.iter().copied()));
            }
        }
    }
    Ok(peers)
}

/// Wakes whoever must hear that the report on `intent` has changed from `before` to `after`.
pub(super) async fn announce(
    transaction: &mut Transaction,
    system: &System,
    intent: &Intent,
    before: &Report,
    after: &Report,
) -> Result<()> {
    let to_targets = after.is_news_to_targets(before);
    let to_tombstones = after.is_ready(intent) != before.is_ready(intent) || after.is_removed(intent);
    for other in system.intents.iter().filter(|other| other.environment != intent.environment) {
        let told = match &other.tombstone {
            Some(tombstone) => to_tombstones && tombstone.after.contains(&intent.id),
            None if other.depends_on.contains(&intent.id) => after.is_news_to_dependent(before, &other.id),
            None => to_targets && intent.links.iter().any(|link| link.peer == other.id),
        };
        if told {
            wake(transaction, &other.environment, system.uid);
        }
    }
    for (link, remote) in foreign(system, &intent.consumers) {
        if after.is_news_to_dependent(before, &link.peer) {
            wake(transaction, &remote.environment, remote.system.uid);
        }
    }
    for (_, remote) in foreign(system, &intent.links) {
        if to_targets {
            wake(transaction, &remote.environment, remote.system.uid);
        }
        if to_tombstones && let Some(target) = load(transaction, &remote.system).await? {
            wake_tombstones(transaction, &target);
        }
    }
    Ok(())
}

/// Ends the Links that a removed component still had to other systems.
pub(super) async fn release(transaction: &mut Transaction, system: &System, gone: &Intent) -> Result<()> {
    for (_, remote) in foreign(system, &gone.links) {
        let Some(stored) = load(transaction, &remote.system).await? else { continue };
        let mut owner = stored.clone();
        placement::forget(&mut owner.intents, &gone.id);
        if owner != stored {
            placement::save(transaction, Some(&stored), &owner);
        }
    }
    Ok(())
}

/// What a tombstone waits for may have changed, or gone.
pub(super) fn wake_tombstones(transaction: &mut Transaction, system: &System) {
    for tombstone in system.intents.iter().filter(|intent| !intent.is_live()) {
        wake(transaction, &tombstone.environment, system.uid);
    }
}

/// The `placed` keys of the systems in which something that was replaced waits for other systems. One of those that
/// has dropped its Link wakes nobody when it is ready, so these are sent again whenever a poll has had no other news.
pub(super) async fn awaiting_others(
    transaction: &mut Transaction,
    environment: &EnvironmentName,
) -> Result<Vec<String>> {
    let (unmatched, mut keys) = (records::unmatched(environment, ALL), Vec::new());
    for entry in transaction.snapshot.scan(&unmatched.0).await? {
        let placed = records::placed(environment, unmatched.strip(&entry.key).unwrap_or_default());
        let Some(name) = transaction.get(&placed).await? else { continue };
        let Some(system) = load(transaction, &name).await? else { continue };
        if system.intents_in(environment).any(|it| it.is_awaiting() && foreign(&system, &it.consumers).next().is_some())
        {
            keys.push(placed.0);
        }
    }
    Ok(keys)
}

/// Wakes the targets in other systems that may be waiting for an intent that has changed or gone.
pub(super) fn wake_former_targets(transaction: &mut Transaction, old: &System, new: &System) {
    for (link, remote) in old.intents.iter().flat_map(|intent| foreign(old, &intent.links)) {
        if !new.intents.iter().any(|intent| intent.is_live() && intent.depends_on.contains(&link.peer)) {
            wake(transaction, &remote.environment, remote.system.uid);
        }
    }
}
