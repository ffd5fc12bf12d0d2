//! The safety rules, checked at each commit and at each write. It goes by what was stored, delivered and observed,
//! and shares no code with what it judges.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, de::IgnoredAny};
use tokio::time::Instant;
use uuid::Uuid;

use super::hazards::Hazard;
use crate::{
    agent::provider::{Job, Observed, Step},
    model::{names::ComponentId, protocol::LEASE, report::Impact},
    simulation::World,
};

/// In the order of `docs/architecture.md`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    Absence,
    Ownership,
    Convergence,
    Consent,
    Time,
    Bounds,
    OneWriter,
    Silence,
    SteadyState,
}

#[derive(Default)]
pub struct Judge {
    /// As the store has them, by their keys.
    pub systems: BTreeMap<String, Stored>,
    pub holder: Option<Uuid>,
    /// When the latest heartbeat of the lease's holder was stored.
    pub last_beat: Option<Instant>,
    pulse: String,
    /// Which of the `holds` so far is in force.
    pub hold: Option<u64>,
    holds: u64,
    ever_stored: BTreeSet<ComponentId>,
    ever_tombstoned: BTreeSet<ComponentId>,
    /// The server cannot know of these, so they may be left over. They must then be reported as orphans.
    pub unknowable: BTreeSet<ComponentId>,
    /// Data that went while the server knew of it.
    pub vanished: BTreeSet<ComponentId>,
    /// A request with `--confirm` is on its way.
    pub is_consenting: bool,
    /// Until then the store's lease says nothing about who has been promised one.
    pub lease_unsure_until: Option<Instant>,
    /// The store went back unannounced, and no agent has shown that it is ahead. One that the store has overtaken never
    /// will, and goes on with what it knew until it is restarted.
    pub is_revert_unnoticed: bool,
    /// Counts the writes to the infrastructure, and those to the store that concern a system.
    pub writes: u64,
}

#[derive(Deserialize)]
pub struct Stored {
    pub intents: Vec<Component>,
}

#[derive(Deserialize)]
pub struct Component {
    pub id: ComponentId,
    pub generation: u64,
    pub protected: bool,
    pub tombstone: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Lease {
    process: Uuid,
}

#[derive(Deserialize)]
struct Pulse {
    at: String,
}

#[derive(Deserialize)]
struct Epoch {
    held: Option<IgnoredAny>,
}

impl Judge {
    pub fn components(&self) -> impl Iterator<Item = &Component> {
        self.systems.values().flat_map(|system| &system.intents)
    }

    /// The store has gone back in time. Its records follow.
    pub fn go_back(&mut self) {
        self.unknowable.extend(self.ever_stored.iter().cloned());
        (self.systems, self.vanished, self.holder, self.hold) = Default::default();
        self.lease_unsure_until = Some(Instant::now() + LEASE);
    }
}

impl World {
    pub(super) fn broke(&mut self, rule: Rule, how: impl std::fmt::Display) {
        self.note(format!("BROKEN {rule:?}: {how}"));
        self.violations.push(format!("{rule:?}: {how}"));
    }

    pub(super) fn judge_record(&mut self, key: &str, value: Option<&[u8]>) {
        let judge = &mut self.chaos.judge;
        match key.split('/').next().unwrap() {
            "unclaimed" => {}
            "pulse" => {
                let Pulse { at } = serde_json::from_slice(value.unwrap()).unwrap();
                if judge.pulse != at {
                    (judge.pulse, judge.last_beat) = (at, Some(Instant::now()));
                }
            }
            "lease" => self.judge_lease(serde_json::from_slice::<Lease>(value.unwrap()).unwrap().process),
            "epoch" => {
                let is_held = serde_json::from_slice::<Epoch>(value.unwrap()).unwrap().held.is_some();
                judge.holds += 1;
                judge.hold = judge.hold.or(Some(judge.holds)).filter(|_| is_held);
            }
            "system" => self.judge_system(key, value.map(|value| serde_json::from_slice(value).unwrap())),
            _ => judge.writes += 1,
        }
    }

    fn judge_lease(&mut self, new: Uuid) {
        let Some(old) = self.chaos.judge.holder.replace(new).filter(|old| *old != new) else { return };
        let is_alive = |id| self.chaos.processes[&id].is_alive;
        match (is_alive(old), is_alive(new)) {
            (true, true) => self.count(Hazard::Takeover),
            // A late heartbeat from its seat looks like a restart, and its late goodbye may follow.
            (true, false) => self.chaos.judge.lease_unsure_until = Some(Instant::now() + LEASE),
            (false, _) => {}
        }
    }

    fn judge_system(&mut self, key: &str, new: Option<Stored>) {
        let now = new.as_ref().map_or(&[][..], |new| &new.intents);
        for old in self.chaos.judge.systems.remove(key).into_iter().flat_map(|old| old.intents) {
            let (id, kept) = (&old.id, now.iter().find(|it| it.id == old.id));
            let is_safe = kept.is_some_and(|it| it.protected && it.tombstone.is_none());
            if old.protected && old.tombstone.is_none() && !is_safe && !self.chaos.judge.is_consenting {
                self.broke(Rule::Consent, format!("{id} was given up unconfirmed"));
            }
            if kept.is_none() && self.resources.contains_key(id) && !self.chaos.judge.unknowable.contains(id) {
                self.broke(Rule::Absence, format!("the server forgot {id}, which exists"));
            }
        }
        let judge = &mut self.chaos.judge;
        judge.writes += 1;
        judge.ever_stored.extend(now.iter().map(|it| it.id.clone()));
        judge.ever_tombstoned.extend(now.iter().filter(|it| it.tombstone.is_some()).map(|it| it.id.clone()));
        judge.systems.extend(new.map(|new| (key.to_owned(), new)));
    }

    /// At the moment that the agent asks for it.
    pub(super) fn judge_write(&mut self, by: Uuid, job: &Job, step: Step, observed: &Observed) {
        let (chaos, intent, now) = (&self.chaos, &job.intent, Instant::now());
        let (judge, process) = (&chaos.judge, &chaos.processes[&by]);
        let found = if let Observed::Ours(found) = observed { Some(found) } else { None };
        let is_repair = step == Step::Update
            && found.is_some_and(|found| {
                found.generation == intent.generation && found.changes.iter().all(|it| it.impact == Impact::InPlace)
            });
        let is_unsure = judge.lease_unsure_until.is_some_and(|until| now < until);
        let has_lease = process.granted.is_some_and(|at| now < at + LEASE) && (judge.holder == Some(by) || is_unsure);
        let (creates, deletes) = (step == Step::Create, step == Step::Delete);
        let has_namesake = self.resources.iter().any(|(id, it)| {
            it.system.name == job.system.name && it.system.uid != job.system.uid && !judge.unknowable.contains(id)
        });
        let is_known = !judge.unknowable.contains(&intent.id);
        let knows_of_hold = process.hold.is_some_and(|(it, at)| judge.hold == Some(it) && at < now);
        let checks = [
            (Rule::Absence, deletes && !judge.ever_tombstoned.contains(&intent.id), "without a tombstone"),
            (Rule::Ownership, matches!(observed, Observed::Foreign(_)), "of what is someone else's"),
            (Rule::Convergence, matches!(observed, Observed::Busy(_)), "during a task"),
            (Rule::Convergence, creates && found.is_some(), "of a duplicate"),
            (Rule::Convergence, creates && has_namesake && is_known, "before its namesake was gone"),
            (Rule::Consent, creates && judge.vanished.contains(&intent.id) && !is_unsure, "over lost data"),
            (Rule::Consent, deletes && found.is_some_and(|it| !it.blockers.is_empty()), "with foreign data in it"),
            (Rule::Time, found.is_some_and(|it| it.generation > intent.generation), "over a newer mark"),
            (Rule::Time, knows_of_hold && !judge.is_revert_unnoticed, "under a hold"),
            (Rule::Bounds, process.barred == Some(&intent.offer), "of an Offer that it may not touch"),
            (Rule::Bounds, self.paused && chaos.paused_at < Some(now), "by a paused agent"),
            (Rule::Bounds, found.is_some_and(|it| it.paused.is_some()), "past the pause marker"),
            (Rule::Bounds, process.pauses.get(&job.system.uid).is_some_and(|at| *at < now), "in a paused system"),
            (Rule::OneWriter, !has_lease && !is_repair, "without the lease"),
        ];
        for (rule, _, how) in checks.into_iter().filter(|(_, is_broken, _)| *is_broken) {
            self.broke(rule, format!("{step:?} of {} {how}", intent.id));
        }
        if !has_lease {
            self.count(Hazard::RepairWithoutLease);
        }
        self.chaos.judge.writes += 1;
    }
}
