//! Links between systems: what a consumer may reach, and how its owner's components learn of it.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Result,
    placement::save,
    records::{self, System},
    sources,
    systems::Checked,
    transaction::Transaction,
};
use crate::{
    compiler::{Imported, Imports},
    model::{
        api::{Kind, Reason},
        documents::{LiveSystem, Manifest},
        intent::Link,
        names::{ComponentId, ExportRef, SystemRef},
        outline::Bound,
        problem::{Path, verdict},
    },
};

/// A system's Links to other systems' components, as each of those sees them.
pub(super) type Foreign = BTreeMap<ComponentId, Vec<Link>>;

/// The systems that link to this one.
pub(super) fn consumers(system: &System) -> BTreeSet<&SystemRef> {
    let live = system.intents.iter().filter(|intent| intent.is_live());
    live.flat_map(|intent| &intent.consumers).filter_map(|link| link.foreign_system(system.uid)).collect()
}

/// For a system that is to go, whether it is deleted or released.
pub(super) fn require_unused(transaction: &Transaction, system: &System) -> Result<()> {
    let consumers = Vec::from_iter(consumers(system).iter().map(|it| (Kind::LiveSystem, it.to_string())));
    if consumers.is_empty() {
        return Ok(());
    }
    let (name, listed) = (system.document.full_name(), transaction.caller.listed(&consumers));
    let message = format!("the exports of LiveSystem `{name}` are in use by {listed}; remove those Links first");
    Err(Reason::Conflict.because(message))
}

/// What each of a system's `imports` stands for. One that it had already may have gone, as long as no Link uses it.
pub(super) async fn imports(
    transaction: &mut Transaction,
    system: &LiveSystem,
    stored: Option<&System>,
) -> Checked<Imports> {
    let (mut imports, mut problems) = (Imports::new(), Vec::new());
    for (name, export) in &system.spec.imports {
        let found = import(transaction, system, export).await?;
        let is_new = stored.is_none_or(|stored| stored.document.spec.imports.get(name) != Some(export));
        problems.extend(
            found.as_ref().err().filter(|_| is_new).map(|cause| Path::of("spec.imports").key(name).problem(cause)),
        );
        imports.insert(name.clone(), found);
    }
    Ok(verdict(imports, problems))
}

async fn import(
    transaction: &mut Transaction,
    consumer: &LiveSystem,
    wanted: &ExportRef,
) -> Result<std::result::Result<Vec<Imported>, String>> {
    let (name, export, group) = (wanted.owner(), &wanted.export, &consumer.metadata.group);
    if name == consumer.full_name() {
        return Ok(Err("a system cannot import from itself; link the two components in its Blueprint".to_owned()));
    }
    // The same words whether it is missing or closed, so that they tell another group nothing.
    let closed = format!(
        "no LiveSystem `{name}` grants an export `{export}` to group `{group}`; check the name, or have its owner add \
         `{{export: {export}, groups: [{group}]}}` to its `spec.grants`"
    );
    let Some(owner) = transaction.get(&records::system(&name)).await?.filter(|owner| !owner.deleting) else {
        return Ok(Err(closed));
    };
    let granted =
        owner.document.spec.grants.iter().filter(|grant| grant.export == *export && grant.groups.contains(group));
    let grants: Vec<Bound> = granted
        .map(|grant| Bound {
            name: format!("the grant of `{wanted}`"),
            kinds: grant.kinds.clone(),
            access: grant.access,
        })
        .collect();
    if grants.is_empty() {
        return Ok(Err(closed));
    }
    let environments = sources::environments(transaction, owner.environments()).await?;
    let behind = sources::outline(transaction, &owner).await?.exports.remove(export).unwrap_or_default();
    let components = behind.into_iter().filter_map(|one| {
        let intent = owner.intents.iter().find(|intent| intent.id == one.id)?.clone();
        let environment = environments[&intent.environment].clone();
        Some(Imported {
            system: owner.reference(),
            environment,
            intent,
            suffix: one.suffix,
            bounds: one.bounds,
            grants: grants.clone(),
        })
    });
    Ok(Some(Vec::from_iter(components))
        .filter(|all| !all.is_empty())
        .ok_or_else(|| format!("no component is behind the export `{wanted}`")))
}

/// Makes `new`'s Links, and those of what it is replacing, the only ones that its targets in other systems have from it.
pub(super) async fn register(
    transaction: &mut Transaction,
    old: Option<&System>,
    new: &System,
    mut foreign: Foreign,
) -> Result<()> {
    let links = old.into_iter().chain([new]).flat_map(|system| &system.intents).flat_map(|intent| &intent.links);
    let serving = BTreeSet::from_iter(new.intents.iter().filter(|it| it.is_awaiting()).map(|intent| &intent.id));
    for name in BTreeSet::from_iter(links.filter_map(|link| link.foreign_system(new.uid))) {
        // A tombstone's target may have gone before it.
        let Some(stored) = transaction.get(&records::system(name)).await? else { continue };
        let mut owner = stored.clone();
        for intent in owner.intents.iter_mut().filter(|intent| intent.is_live()) {
            let stays = |link: &&Link| {
                link.remote.as_ref().is_none_or(|remote| remote.system.uid != new.uid) || serving.contains(&link.peer)
            };
            let mut consumers: Vec<Link> = intent.consumers.iter().filter(stays).cloned().collect();
            consumers.extend(foreign.remove(&intent.id).unwrap_or_default());
            consumers.sort_by(|a, b| a.peer.cmp(&b.peer));
            if consumers != intent.consumers {
                (intent.consumers, intent.generation) = (consumers, intent.generation.saturating_add(1));
            }
        }
        if owner != stored {
            save(transaction, Some(&stored), &owner);
            transaction.audit("relinked", Kind::LiveSystem, name, format!("by {}", new.reference()));
        }
    }
    Ok(())
}
