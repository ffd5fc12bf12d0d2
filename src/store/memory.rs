//! A store for tests that is quick to make, to copy and to commit to.

use std::{ops::Bound, sync::Mutex};

use async_trait::async_trait;
use futures::TryStreamExt;
use jiff::Timestamp;
use rpds::RedBlackTreeMapSync as Map;
use tokio::sync::Notify;

use super::{Commit, Contents, Entry, Piece, Read, Revision, Snapshot, Store, StoreError, Topic, Walk, tables, trail};
use crate::model::audit::{AuditEntry, chain::Head};

#[derive(Default)]
pub struct Memory {
    state: Mutex<State>,
    committed: Notify,
}

#[derive(Clone, Default)]
struct State {
    revision: Revision,
    data: Map<String, Entry>,
    log: Map<Revision, Vec<String>>,
    trail: Map<u64, (u64, AuditEntry)>,
    head: Head,
    counted: u64,
}

impl Memory {
    pub fn copy(&self) -> Self {
        Self { state: Mutex::new(self.state.lock().unwrap().clone()), committed: Notify::new() }
    }
}

impl State {
    fn under(&self, prefix: &str) -> Vec<Entry> {
        let rest = self.data.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
        rest.take_while(|(key, _)| key.starts_with(prefix)).map(|(_, entry)| entry.clone()).collect()
    }

    fn holds(&self, read: &Read) -> bool {
        match read {
            Read::Key { key, revision } => self.data.get(key).map(|entry| entry.revision) == *revision,
            Read::Prefix { prefix, .. } => Read::prefix(prefix, &self.under(prefix)) == *read,
        }
    }

    fn keep(&mut self, entry: AuditEntry) {
        self.counted += trail::count(&entry);
        self.trail.insert_mut(entry.sequence, (self.counted, entry));
    }
}

#[async_trait]
impl Store for Memory {
    async fn snapshot(&self) -> Result<Box<dyn Snapshot>, StoreError> {
        Ok(Box::new(self.state.lock().unwrap().clone()))
    }

    async fn commit(&self, commit: Commit) -> Result<Option<Revision>, StoreError> {
        let state = &mut *self.state.lock().unwrap();
        if !commit.reads.iter().all(|read| state.holds(read)) {
            return Ok(None);
        }
        state.revision += 1;
        let revision = state.revision;
        state.log.insert_mut(revision, commit.writes.iter().map(|(key, _)| key.clone()).collect());
        state.log.remove_mut(&revision.saturating_sub(tables::LOG_LENGTH));
        for (key, value) in commit.writes {
            match value {
                Some(value) => state.data.insert_mut(key.clone(), Entry { key, revision, value }),
                None => _ = state.data.remove_mut(&key),
            }
        }
        for entry in commit.audit {
            let mut entry = AuditEntry { revision, ..entry };
            state.head.append(&mut entry);
            state.keep(entry);
        }
        while let Some((&first, _)) = state.trail.first().filter(|it| Some(*it.0) <= commit.forget_audit_through) {
            state.trail.remove_mut(&first);
        }
        self.committed.notify_waiters();
        Ok(Some(revision))
    }

    async fn wait_past(&self, revision: Revision) {
        loop {
            let committed = self.committed.notified();
            if self.state.lock().unwrap().revision > revision {
                return;
            }
            committed.await;
        }
    }

    async fn fill(&self, mut contents: Contents<'_>) -> Result<(), StoreError> {
        if self.state.lock().unwrap().revision > 0 {
            return Err(StoreError::NotEmpty);
        }
        let mut state = State::default();
        loop {
            match contents.try_next().await?.ok_or_else(StoreError::incomplete)? {
                Piece::Entries(entries) => entries.into_iter().for_each(|it| state.data.insert_mut(it.key.clone(), it)),
                Piece::Audit(entries) => entries.into_iter().for_each(|entry| state.keep(entry)),
                Piece::End { revision, head } => {
                    *self.state.lock().unwrap() = State { revision, head, ..state };
                    self.committed.notify_waiters();
                    return Ok(());
                }
            }
        }
    }
}

#[async_trait]
impl Snapshot for State {
    fn revision(&self) -> Revision {
        self.revision
    }

    async fn get(&self, key: &str) -> Result<Option<Entry>, StoreError> {
        Ok(self.data.get(key).cloned())
    }

    async fn scan(&self, prefix: &str) -> Result<Vec<Entry>, StoreError> {
        Ok(self.under(prefix))
    }

    async fn page(&self, after: &str, limit: usize) -> Result<Vec<Entry>, StoreError> {
        let rest = self.data.range::<str, _>((Bound::Excluded(after), Bound::Unbounded));
        Ok(rest.take(limit).map(|(_, entry)| entry.clone()).collect())
    }

    async fn changes(&self, since: Revision) -> Result<Option<Vec<String>>, StoreError> {
        let reaches = since == self.revision || self.log.contains_key(&(since + 1));
        Ok(reaches.then(|| self.log.range(since + 1..).flat_map(|(_, keys)| keys.clone()).collect()))
    }

    async fn audit(&self, walk: &Walk<'_>) -> Result<Vec<AuditEntry>, StoreError> {
        let is_about = |entry: &AuditEntry| match &walk.topic {
            None => true,
            Some(Topic::Group(group)) => entry.group.as_ref() == Some(*group),
            Some(Topic::Subject(kind, name)) => entry.kind == *kind && entry.name == *name,
        };
        let all = self.trail.values().map(|(_, entry)| entry);
        let mut found = Vec::from_iter(all.filter(|it| walk.after < it.sequence && it.sequence < walk.before));
        if walk.newest_first {
            found.reverse();
        }
        Ok(found.into_iter().filter(|entry| is_about(entry)).take(walk.limit).cloned().collect())
    }

    async fn audit_head(&self) -> Result<Head, StoreError> {
        Ok(self.head.clone())
    }

    async fn audit_expired(&self, before: Timestamp, keep: u64, limit: usize) -> Result<Option<Head>, StoreError> {
        trail::last_expired(self.trail.values().take(limit).cloned().map(Ok), self.counted, before, keep)
    }
}
