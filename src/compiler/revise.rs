//! From the previous intents to the next: generations, tombstones, and what needs consent.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use uuid::Uuid;

use super::place::Placed;
use crate::{
    catalog::{Catalog, day_two},
    diff::{change, diff, worst},
    model::{
        api::{ComponentChange, Effect},
        intent::{Intent, Link, Role, Tombstone},
        names::ComponentId,
        report::{Change, Impact},
    },
};

#[derive(Debug, Default)]
pub struct Plan {
    /// Live ones in dependency order, then tombstones.
    pub intents: Vec<Intent>,
    pub changes: Vec<ComponentChange>,
    /// Its Links to other systems' components, as each of those sees them.
    pub foreign: BTreeMap<ComponentId, Vec<Link>>,
}

/// The plan that deletes a system.
pub fn removal(previous: &[Intent], uid: Uuid, catalog: &Catalog) -> Plan {
    revise(Vec::new(), previous, uid, catalog)
}

pub(super) fn impact_of_losing(catalog: &Catalog, intent: &Intent) -> Impact {
    let held_data = catalog.offer(&intent.offer).ok().is_none_or(|offer| offer.holds_data);
    if held_data { Impact::Destructive } else { Impact::Replace }
}

pub(super) fn revise(placed: Vec<Placed>, previous: &[Intent], uid: Uuid, catalog: &Catalog) -> Plan {
    let mut consumers: BTreeMap<ComponentId, Vec<Link>> = BTreeMap::new();
    for Placed { intent, backward, .. } in &placed {
        for (link, back) in intent.links.iter().zip(backward) {
            consumers.entry(link.peer.clone()).or_default().push(back.clone());
        }
    }
    // What is being replaced goes on serving, so it keeps its Links until it is gone.
    let replaced = placed.iter().filter_map(|new| new.old.filter(|old| old.id != new.intent.id));
    let serving: BTreeSet<&ComponentId> =
        replaced.chain(previous.iter().filter(|old| old.is_awaiting())).map(|old| &old.id).collect();
    let restarts_targets = |intent: &&Intent| {
        catalog.offer(&intent.offer).is_ok_and(|offer| offer.links.iter().any(|rule| rule.restarts_target))
    };
    let all = placed.iter().map(|it| &it.intent).chain(previous);
    let restarting: BTreeSet<ComponentId> = all.filter(restarts_targets).map(|intent| intent.id.clone()).collect();
    let mut plan = Plan::default();
    let mut successors: BTreeMap<&ComponentId, ComponentId> = BTreeMap::new();
    for Placed { mut intent, old, mut changes, .. } in placed {
        intent.consumers = consumers.remove(&intent.id).unwrap_or_default();
        let continued = old.filter(|old| old.id == intent.id).into_iter().flat_map(|old| &old.consumers);
        intent.consumers.extend(
            continued.filter(|link| link.foreign_system(uid).is_some() || serving.contains(&link.peer)).cloned(),
        );
        intent.consumers.sort_by(|a, b| a.peer.cmp(&b.peer));
        successors.extend(old.map(|old| (&old.id, intent.id.clone())));
        match old {
            None => {
                plan.note(&intent, Effect::Add, None, fields(&contents(&intent), &Value::Null, Impact::InPlace), false)
            }
            Some(old) if old.id != intent.id => {
                let impact = worst(&changes).max(Some(impact_of_losing(catalog, old)));
                plan.note(old, Effect::Replace, impact, changes, old.protected);
            }
            Some(old) => {
                intent.generation = old.generation;
                if intent != *old {
                    intent.generation = old.generation.saturating_add(1);
                    changes.extend(other_changes(old, &intent, &restarting));
                    if changes.is_empty() && old.depends_on != intent.depends_on {
                        let [wanted, found] = [&intent, old].map(|it| format!("{} components", it.depends_on.len()));
                        changes.push(change("dependsOn", wanted, found, Impact::InPlace));
                    }
                    // A peer's new name, or a default that its Offer has gained, is nothing to show.
                    if !changes.is_empty() {
                        let needs_consent = old.protected && (!intent.protected || day_two::wipes(old, &intent));
                        plan.note(old, Effect::Change, worst(&changes), changes, needs_consent);
                    }
                }
            }
        }
        plan.intents.push(intent);
    }
    plan.foreign = consumers;
    let mut dependents: BTreeMap<&ComponentId, BTreeSet<ComponentId>> = BTreeMap::new();
    for old in previous.iter().filter(|old| old.is_live()) {
        for target in &old.depends_on {
            dependents.entry(target).or_default().extend(successors.get(&old.id).cloned());
        }
    }
    for old in previous {
        let successor = successors.get(&old.id);
        if let Some(Tombstone { after }) = &old.tombstone {
            // If its replacement is replaced in turn, it waits for the newer one.
            let tombstone =
                Some(Tombstone { after: after.iter().filter_map(|id| successors.get(id)).cloned().collect() });
            let generation = old.generation.saturating_add((tombstone != old.tombstone).into());
            plan.intents.push(Intent { generation, tombstone, ..old.clone() });
        } else if successor != Some(&old.id) {
            if successor.is_none() {
                // Protection is read from the stored intent: it is not lost with the text that declared it.
                let impact = Some(impact_of_losing(catalog, old)).filter(|impact| *impact == Impact::Destructive);
                let changes = fields(&Value::Null, &contents(old), impact.unwrap_or(Impact::InPlace));
                plan.note(old, Effect::Remove, impact, changes, old.protected);
            }
            let after = dependents.remove(&old.id).into_iter().flatten().chain(successor.cloned()).collect();
            let in_use = previous.iter().filter(|it| successor.is_none() && may_still_use(old, it));
            plan.intents.push(Intent {
                depends_on: old.depends_on.iter().chain(in_use.map(|it| &it.id)).cloned().collect(),
                generation: old.generation.saturating_add(1),
                tombstone: Some(Tombstone { after }),
                ..old.clone()
            });
        }
    }
    plan
}

/// Whether `going` waits for `user` to move off it, and can as well wait for it to be deleted. That makes no cycle,
/// since `user` depends already on all that `going` does.
fn may_still_use(user: &Intent, going: &Intent) -> bool {
    going.tombstone.as_ref().is_some_and(|tombstone| tombstone.after.contains(&user.id))
        && going.name != user.name
        && going.depends_on.iter().all(|id| user.depends_on.contains(id))
}

impl Plan {
    fn note(
        &mut self,
        intent: &Intent,
        effect: Effect,
        impact: Option<Impact>,
        changes: Vec<Change>,
        needs_consent: bool,
    ) {
        if intent.role != Role::ImplicitHost || effect == Effect::Change {
            self.changes.push(ComponentChange {
                name: intent.name.clone(),
                offer: intent.offer.clone(),
                effect,
                impact,
                changes,
                needs_consent,
            });
        }
    }
}

fn fields(wanted: &Value, found: &Value, impact: Impact) -> Vec<Change> {
    diff(wanted, found, |_| impact)
}

/// What a preview shows of a component that comes or goes.
fn contents(intent: &Intent) -> Value {
    let mut contents = json!(intent.parameters);
    (contents["links"], contents["tags"]) = (by_peer(&intent.links, &[]), json!(intent.tags));
    contents
}

/// A Link whose peer is new, under a name that `before` has too, says so.
fn by_peer(links: &[Link], before: &[Link]) -> Value {
    let ids: BTreeMap<_, _> = before.iter().map(|link| (&link.peer_name, &link.peer)).collect();
    let describe = |link: &Link| {
        let mut view = json!(link.settings);
        view["kind"] = json!(link.kind);
        if ids.get(&link.peer_name).is_some_and(|id| **id != link.peer) {
            view["target"] = json!("its replacement");
        }
        if let Some(remote) = &link.remote {
            view["in"] = json!(format!("{} on {}", remote.system, remote.environment));
        }
        (link.peer_name.to_string(), view)
    };
    links.iter().map(describe).collect()
}

/// What differs apart from parameters and facts. `restarting` are the components whose Links restart their targets.
fn other_changes(old: &Intent, new: &Intent, restarting: &BTreeSet<ComponentId>) -> Vec<Change> {
    let plain = |intent: &Intent| json!({"protected": intent.protected, "tags": intent.tags});
    let mut changes = fields(&plain(new), &plain(old), Impact::InPlace);
    if old.name != new.name {
        // Pods carry their component's name as a label.
        let impact = if new.host.is_some() { Impact::Restart } else { Impact::InPlace };
        changes.push(change("name", new.name.as_str(), old.name.as_str(), impact));
    }
    // The first Link with mutual TLS brings a certificate, and the last takes it away.
    let [before, after] = [old, new].map(|Intent { consumers, .. }| {
        let peers = consumers.iter().map(|link| &link.peer).filter(|peer| restarting.contains(*peer));
        (Vec::from_iter(peers), consumers.iter().any(|link| link.settings.is_mutual()))
    });
    let ends = [
        ("links", &old.links, &new.links, Impact::Restart),
        ("consumers", &old.consumers, &new.consumers, if before == after { Impact::InPlace } else { Impact::Restart }),
    ];
    for (field, old, new, impact) in ends.into_iter().filter(|(_, old, new, _)| old != new) {
        let known: BTreeMap<_, _> = old.iter().map(|link| ((&link.peer, link.kind), link)).collect();
        // A peer that was only renamed is the same Link.
        let names: BTreeMap<_, _> = new.iter().map(|link| (&link.peer, &link.peer_name)).collect();
        let renamed = |link: &Link| Link {
            peer_name: names.get(&link.peer).map_or(&link.peer_name, |name| name).clone(),
            ..link.clone()
        };
        let before: Vec<Link> = old.iter().map(renamed).collect();
        changes.extend(fields(&json!({field: by_peer(new, &before)}), &json!({field: by_peer(&before, &[])}), impact));
        for (link, was) in new.iter().filter_map(|link| Some((link, known.get(&(&link.peer, link.kind))?))) {
            let at = |name: &str| format!("{field}.{}.{name}", link.peer_name);
            changes.extend((link.rotation != was.rotation).then(|| change(&at("credential"), "new", "old", impact)));
            changes.extend(
                (link.prefix != was.prefix)
                    .then(|| change(&at("prefix"), link.prefix.as_str(), was.prefix.as_str(), impact)),
            );
        }
    }
    changes
}
