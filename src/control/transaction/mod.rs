//! Typed reads and writes on one snapshot. It sees its own writes, and commits all of them or none.

mod each;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Display,
    net::IpAddr,
    sync::Arc,
};

use jiff::Timestamp;
use serde::{Serialize, de::DeserializeOwned};

pub(super) use self::each::Each;
use super::{
    Principal, Proof, Result,
    access::{self, Caller},
    approvals,
    audit::edits,
    receipts::Receipt,
    records::{self, Key},
};
use crate::{
    model::{
        api::{Kind, Reason},
        status::AuditEntry,
    },
    store::{Commit, Read, Revision, Snapshot, Store},
};

const DETAIL_LENGTH: usize = 8_000;

pub(super) struct Transaction {
    store: Arc<dyn Store>,
    pub snapshot: Arc<dyn Snapshot>,
    pub now: Timestamp,
    pub caller: Caller,
    pub proof: Proof,
    /// While this is off, what is read may change without failing the commit.
    pub reads_bind: bool,
    pub gated: approvals::Gated,
    /// Kept with the commit, or with the request for approval that it turns into.
    pub receipt: Option<Receipt>,
    source: Option<IpAddr>,
    keys_read: BTreeMap<String, Option<Revision>>,
    prefixes_read: Vec<Read>,
    writes: BTreeMap<String, Write>,
    /// Written only where there is nothing, and where `writes` has no say.
    defaults: Vec<(String, Vec<u8>)>,
    /// For each write in turn, its key and the write that it displaced.
    journal: Vec<(String, Option<Write>)>,
    audit: Vec<AuditEntry>,
    forget_audit_through: Option<u64>,
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("our types have string keys and infallible serializers")
}

/// `None` deletes.
type Write = Option<Vec<u8>>;

/// A point that a transaction can go back to. The default is its start.
#[derive(Clone, Copy, Default)]
pub(super) struct Mark {
    writes: usize,
    defaults: usize,
    audit: usize,
    previews: usize,
}

fn parse<T: DeserializeOwned>(key: &str, bytes: &[u8]) -> Result<T> {
    serde_json::from_slice(bytes)
        .map_err(|cause| Reason::Unavailable.because(format!("the stored record `{key}` cannot be read: {cause}")))
}

impl Transaction {
    pub async fn begin(store: &Arc<dyn Store>, principal: &Principal, now: Timestamp) -> Result<Self> {
        let mut transaction = Self {
            store: store.clone(),
            snapshot: store.snapshot().await?.into(),
            now,
            caller: Caller::anonymous(),
            source: principal.source,
            proof: principal.proof.clone(),
            reads_bind: true,
            gated: approvals::Gated::default(),
            receipt: None,
            journal: Vec::new(),
            keys_read: BTreeMap::new(),
            prefixes_read: Vec::new(),
            writes: BTreeMap::new(),
            defaults: Vec::new(),
            audit: Vec::new(),
            forget_audit_through: None,
        };
        transaction.caller = access::identify(&mut transaction, &principal.proof).await?;
        Ok(transaction)
    }

    pub async fn get<T: DeserializeOwned>(&mut self, key: &Key<T>) -> Result<Option<T>> {
        match self.writes.get(&key.0) {
            Some(written) => written.as_ref().map(|bytes| parse(&key.0, bytes)).transpose(),
            None => self.committed(key).await,
        }
    }

    /// As it was before this transaction's writes.
    pub async fn committed<T: DeserializeOwned>(&mut self, key: &Key<T>) -> Result<Option<T>> {
        let key = &key.0;
        let entry = self.snapshot.get(key).await?;
        if self.reads_bind {
            self.keys_read.insert(key.clone(), entry.as_ref().map(|entry| entry.revision));
        }
        entry.map(|entry| parse(key, &entry.value)).transpose()
    }

    /// Like `get`, for what a request names.
    pub async fn require<T: DeserializeOwned>(&mut self, key: &Key<T>, kind: Kind, name: impl Display) -> Result<T> {
        self.get(key).await?.ok_or_else(|| kind.not_found(name, ""))
    }

    pub async fn scan<T: DeserializeOwned>(&mut self, prefix: &Key<T>) -> Result<Vec<T>> {
        let stored = self.snapshot.scan(&prefix.0).await?;
        self.bind(Read::prefix(&prefix.0, &stored));
        let mut values: BTreeMap<&String, Option<&Vec<u8>>> =
            stored.iter().map(|entry| (&entry.key, Some(&entry.value))).collect();
        let written = self.writes.range(prefix.0.clone()..).take_while(|(key, _)| prefix.strip(key).is_some());
        values.extend(written.map(|(key, value)| (key, value.as_ref())));
        values.into_iter().filter_map(|(key, value)| Some(parse(key, value?))).collect()
    }

    fn bind(&mut self, read: Read) {
        if self.reads_bind && !self.prefixes_read.contains(&read) {
            self.prefixes_read.push(read);
        }
    }

    pub fn put<T: Serialize>(&mut self, key: &Key<T>, value: &T) {
        self.write(&key.0, Some(encode(value)));
    }

    /// Decided at the commit, so this transaction does not see it.
    pub fn put_unless_present<T: Serialize>(&mut self, key: &Key<T>, value: &T) {
        self.defaults.push((key.0.clone(), encode(value)));
    }

    pub fn delete<T>(&mut self, key: &Key<T>) {
        self.write(&key.0, None);
    }

    fn write(&mut self, key: &str, value: Write) {
        let displaced = self.writes.insert(key.to_owned(), value);
        self.journal.push((key.to_owned(), displaced));
    }

    pub fn mark(&self) -> Mark {
        Mark {
            writes: self.journal.len(),
            defaults: self.defaults.len(),
            audit: self.audit.len(),
            previews: self.gated.previews.len(),
        }
    }

    /// Takes back all that it has done since `mark`. What it has read still binds it.
    pub fn rewind(&mut self, mark: Mark) {
        for (key, displaced) in self.journal.drain(mark.writes..).rev() {
            match displaced {
                Some(earlier) => self.writes.insert(key, earlier),
                None => self.writes.remove(&key),
            };
        }
        self.defaults.truncate(mark.defaults);
        self.audit.truncate(mark.audit);
        self.gated.previews.truncate(mark.previews);
    }

    /// A copy that tries things out on another task. Only what it reads comes back, through [`Self::join`].
    pub fn fork(&self) -> Self {
        Self {
            store: self.store.clone(),
            snapshot: self.snapshot.clone(),
            caller: self.caller.clone(),
            proof: self.proof.clone(),
            writes: self.writes.clone(),
            gated: approvals::Gated::default(),
            receipt: None,
            journal: Vec::new(),
            keys_read: BTreeMap::new(),
            prefixes_read: Vec::new(),
            defaults: Vec::new(),
            audit: Vec::new(),
            ..*self
        }
    }

    pub fn join(&mut self, fork: Self) {
        self.keys_read.extend(fork.keys_read);
        fork.prefixes_read.into_iter().for_each(|read| self.bind(read));
    }

    /// From 1, for each kind.
    pub async fn next_number(&mut self, kind: Kind) -> Result<u64> {
        let key = super::records::number(kind.plural());
        let number = self.get(&key).await?.unwrap_or(0) + 1;
        self.put(&key, &number);
        Ok(number)
    }

    /// A `name` of the form `group/name` makes it that group's entry. If it names a document that this
    /// transaction writes, the commit adds what changed.
    pub fn audit(
        &mut self,
        action: &str,
        kind: Kind,
        name: impl Display,
        detail: impl Into<String>,
    ) -> &mut AuditEntry {
        let detail = edits::clip(&detail.into(), DETAIL_LENGTH);
        let entry = AuditEntry::new(self.now, self.caller.name.clone(), action, kind, name.to_string(), detail);
        self.audit.push_mut(AuditEntry { source: self.source, ..entry })
    }

    pub fn forget_audit_through(&mut self, sequence: u64) {
        self.forget_audit_through = Some(sequence);
    }

    /// For a commit that holds whatever has changed meanwhile, and so never conflicts.
    pub fn forget_reads(&mut self) {
        (self.keys_read, self.prefixes_read) = Default::default();
    }

    /// Makes this a dry run.
    pub fn discard(&mut self) {
        self.rewind(Mark::default());
    }

    /// Gives the first entry about each written document its before and after.
    async fn describe_changes(&mut self) -> Result<()> {
        let mut described = BTreeSet::new();
        for entry in &mut self.audit {
            let key = edits::document_key(entry.kind, &entry.name);
            if let Some((key, after)) = self.writes.get_key_value(&key).filter(|(key, _)| described.insert(*key)) {
                let before = self.snapshot.get(key).await?.map(|stored| stored.value);
                entry.changes.extend(edits::between(before.as_deref(), after.as_deref()));
            }
        }
        Ok(())
    }

    /// `false` if something that it read has changed since. A change that lacks an approval is refused, and all that
    /// is stored is the request for one.
    pub async fn commit(mut self) -> Result<bool> {
        let held = approvals::enforce(&mut self).await?;
        if let Some(receipt) = self.receipt.take() {
            receipt.keep(&mut self, held.as_ref());
        }
        let is_stored = self.store().await?;
        held.filter(|_| is_stored).map_or(Ok(is_stored), Err)
    }

    async fn store(mut self) -> Result<bool> {
        if self.writes.is_empty() && self.audit.is_empty() {
            return Ok(true);
        }
        for (key, value) in std::mem::take(&mut self.defaults) {
            let stored = self.snapshot.get(&key).await?.map(|entry| entry.revision);
            self.keys_read.insert(key.clone(), stored);
            if stored.is_none() {
                self.writes.entry(key).or_insert(Some(value));
            }
        }
        self.describe_changes().await?;
        debug_assert!(
            !self.audit.is_empty() || self.writes.keys().all(|key| records::is_bookkeeping(key)),
            "only bookkeeping goes unaudited"
        );
        let keys = self.keys_read.into_iter().map(|(key, revision)| Read::Key { key, revision });
        let commit = Commit {
            reads: keys.chain(self.prefixes_read).collect(),
            writes: self.writes.into_iter().collect(),
            audit: self.audit,
            forget_audit_through: self.forget_audit_through,
        };
        let (started, outcome) = (tokio::time::Instant::now(), self.store.commit(commit).await);
        crate::metrics::server::PROCESS.commit(&outcome, started.elapsed());
        Ok(outcome?.is_some())
    }
}
