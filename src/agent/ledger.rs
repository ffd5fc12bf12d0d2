//! The intents in memory with their reports and peers, and what the server has yet to hear. Pure.

use std::collections::{BTreeMap, BTreeSet};

use tokio::time::Instant;
use uuid::Uuid;

use super::history;
use crate::model::{
    drift::SystemTerms,
    intent::Intent,
    names::{ComponentId, ComponentPath, SystemRef},
    peer::Peer,
    protocol::{Assignment, Assignments},
    report::{Phase, Report},
};

/// The bytes of reports in one batch, well below the request limit.
const BATCH_BYTES: usize = 1 << 20;

pub(super) struct Entry {
    pub system: SystemRef,
    pub intent: Intent,
    /// What it was before `intent`, for as long as that has had to wait.
    pub earlier: Option<Box<Intent>>,
    pub report: Report,
    pub effort: Effort,
}

/// What has been tried since the component last matched its intent.
#[derive(Default)]
pub(super) struct Effort {
    pub writes: u32,
    pub failures: u32,
    /// Why the last write failed.
    pub failure: Option<(Phase, String)>,
    /// No signal brings the next write forward.
    pub not_before: Option<Instant>,
}

#[derive(Default)]
pub(super) struct Ledger {
    /// Boxed, since a map's nodes are half empty.
    entries: BTreeMap<ComponentId, Box<Entry>>,
    systems: BTreeMap<Uuid, Part>,
    unsent: BTreeSet<ComponentId>,
    /// The components of the systems that this release cannot read. They are left alone, and are no orphans.
    unread: BTreeMap<Uuid, Vec<ComponentId>>,
}

/// One system's part in this environment.
struct Part {
    ids: Vec<ComponentId>,
    peers: BTreeMap<ComponentId, Peer>,
    terms: SystemTerms,
}

impl Ledger {
    pub fn ids(&self) -> impl Iterator<Item = &ComponentId> {
        self.entries.keys()
    }

    pub fn unread(&self) -> impl Iterator<Item = &ComponentId> {
        self.unread.values().flatten()
    }

    pub fn has_system(&self, uid: Uuid) -> bool {
        self.systems.contains_key(&uid)
    }

    pub fn get(&self, id: &ComponentId) -> Option<&Entry> {
        self.entries.get(id).map(|entry| &**entry)
    }

    pub fn entry(&mut self, id: &ComponentId) -> Option<&mut Entry> {
        self.entries.get_mut(id).map(|entry| &mut **entry)
    }

    /// Takes in what the server sent, and returns the components to look at. Forgetting a
    /// component deletes nothing.
    pub fn receive(&mut self, assignments: Assignments) -> Vec<ComponentId> {
        let sent: BTreeSet<Uuid> = assignments.systems.iter().map(|assignment| assignment.system.uid).collect();
        let missing = self.systems.keys().filter(|uid| assignments.complete && !sent.contains(uid));
        self.unread.retain(|uid, _| !assignments.complete && !sent.contains(uid) && !assignments.gone.contains(uid));
        for uid in missing.chain(&assignments.gone).chain(assignments.unread.keys()).copied().collect::<Vec<_>>() {
            self.take_system(uid);
        }
        self.unread.extend(assignments.unread);
        let mut received = Vec::new();
        for Assignment { system, mut intents, mut reports, peers, releases, terms } in assignments.systems {
            intents.extend(releases);
            let mut known = self.take_system(system.uid);
            let ids: Vec<ComponentId> = intents.iter().map(|intent| intent.id.clone()).collect();
            for intent in intents {
                let (id, stored) = (intent.id.clone(), reports.remove(&intent.id));
                // Our own report is at least as new as the server's copy, which a reverted store may lack.
                // But an identity that is live again after its tombstone starts afresh.
                let entry = match known.remove(&id).filter(|known| known.intent.is_live() || !intent.is_live()) {
                    Some(entry) => {
                        if stored.as_ref() != Some(&entry.report) {
                            self.unsent.insert(id.clone());
                        }
                        entry.with(intent)
                    }
                    None => {
                        let (report, effort) = (stored.unwrap_or_default(), Effort::default());
                        Entry { system: system.clone(), intent, earlier: None, report, effort }
                    }
                };
                self.entries.insert(id, Box::new(entry));
            }
            received.extend(ids.iter().cloned());
            self.systems.insert(system.uid, Part { ids, peers, terms });
        }
        received
    }

    fn take_system(&mut self, uid: Uuid) -> BTreeMap<ComponentId, Box<Entry>> {
        self.systems
            .remove(&uid)
            .into_iter()
            .flat_map(|part| part.ids)
            .filter_map(|id| self.entries.remove_entry(&id))
            .collect()
    }

    fn siblings<'a>(&'a self, entry: &Entry) -> impl Iterator<Item = &'a Entry> + use<'a> {
        self.systems[&entry.system.uid].ids.iter().map(|id| &*self.entries[id])
    }

    pub fn terms(&self, entry: &Entry) -> &SystemTerms {
        &self.systems[&entry.system.uid].terms
    }

    /// An earlier replica of the same component that is not ready at its present generation.
    pub fn unready_replica_before(&self, entry: &Entry) -> Option<&ComponentPath> {
        let first = entry.intent.replica_of.as_ref()?;
        let before = self.siblings(entry).take_while(|other| other.intent.id != entry.intent.id);
        let mut replicas = before.filter(|it| it.intent.replica_of.as_ref().unwrap_or(&it.intent.id) == first);
        replicas.find(|it| it.intent.is_live() && !it.report.is_ready(&it.intent)).map(|it| &it.intent.name)
    }

    /// What `entry` knows of another component. Of one in another system that is what the server has said.
    pub fn peer(&self, entry: &Entry, id: &ComponentId) -> Option<Peer> {
        match self.entries.get(id).filter(|other| other.system == entry.system) {
            Some(other) => Some(Peer::of(&other.system, &other.intent, &other.report, [&entry.intent.id])),
            None => self.systems[&entry.system.uid].peers.get(id).cloned(),
        }
    }

    /// Whatever depends on `entry` and has not been removed, wherever it is.
    pub fn dependents<'a>(&'a self, entry: &'a Entry) -> impl Iterator<Item = Peer> {
        let id = &entry.intent.id;
        let own =
            self.siblings(entry).filter(|it| it.intent.depends_on.contains(id) && !it.report.is_removed(&it.intent));
        let others = self.systems[&entry.system.uid].peers.values().filter(|peer| peer.depends_on.contains(id));
        own.map(|other| Peer::of(&other.system, &other.intent, &other.report, [])).chain(others.cloned())
    }

    /// Edits a report. If that changes it, returns the components that may have been waiting for this.
    pub fn update(&mut self, id: &ComponentId, edit: impl FnOnce(&mut Report)) -> Vec<ComponentId> {
        let Some(entry) = self.entries.get_mut(id) else { return Vec::new() };
        let before = entry.report.clone();
        edit(&mut entry.report);
        entry.report.message = history::shortened(&entry.report.message);
        if entry.report == before {
            return Vec::new();
        }
        self.unsent.insert(id.clone());
        let entry = &self.entries[id];
        let to_targets = entry.report.is_news_to_targets(&before);
        let affected = |other: &&Intent| {
            other.id != *id
                && (!other.is_live()
                    || other.depends_on.contains(id)
                    || (to_targets && entry.intent.depends_on.contains(&other.id) && !other.consumers.is_empty()))
        };
        self.siblings(entry).map(|other| &other.intent).filter(affected).map(|other| other.id.clone()).collect()
    }

    pub fn has_unsent(&self) -> bool {
        !self.unsent.is_empty()
    }

    pub fn take_unsent(&mut self) -> BTreeMap<Uuid, BTreeMap<ComponentId, Report>> {
        let (mut batch, mut bytes) = (BTreeMap::<_, BTreeMap<_, _>>::new(), 0);
        while let Some(id) = (bytes < BATCH_BYTES).then(|| self.unsent.pop_first()).flatten() {
            if let Some(entry) = self.entries.get(&id) {
                bytes += crate::model::json(&entry.report).to_string().len();
                batch.entry(entry.system.uid).or_default().insert(id, entry.report.clone());
            }
        }
        batch
    }

    pub fn send_again(&mut self, ids: Vec<ComponentId>) {
        self.unsent.extend(ids);
    }
}

impl Entry {
    fn with(self, intent: Intent) -> Self {
        if self.intent == intent {
            return self;
        }
        let earlier = self.earlier.or(Some(self.intent.into())).filter(|_| intent.is_live() && self.report.established);
        Self { intent, earlier, effort: Effort::default(), ..self }
    }
}
