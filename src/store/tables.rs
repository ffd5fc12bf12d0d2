//! The layout of the redb file, and every read and write of it but those of `trail`. `docs/server.md` states the format.

use std::ops::Bound;

use async_trait::async_trait;
use futures::TryStreamExt;
use jiff::Timestamp;
use redb::{
    Database, ReadOnlyTable, ReadTransaction, ReadableDatabase, ReadableTable, TableDefinition, WriteTransaction,
};

use super::{Commit, Contents, Entry, Piece, Read, Revision, Snapshot, StoreError, Walk, trail};
use crate::model::audit::{AuditEntry, chain::Head};

pub(super) const FORMAT: u64 = 2;
/// Commits that the log keeps. A reader that is further behind starts again from a snapshot.
pub(super) const LOG_LENGTH: u64 = if cfg!(test) { 50 } else { 100_000 };

type Data = (Revision, &'static [u8]);
pub(super) const META: TableDefinition<&str, u64> = TableDefinition::new("meta");
const DATA: TableDefinition<&str, Data> = TableDefinition::new("data");
const LOG: TableDefinition<Revision, &[u8]> = TableDefinition::new("log");

impl From<redb::Error> for StoreError {
    fn from(error: redb::Error) -> Self {
        match error {
            redb::Error::Io(error) => error.into(),
            other => Self::Failed(other.to_string()),
        }
    }
}

macro_rules! redb_failures {
    ($($error:ident),+) => {$(
        impl From<redb::$error> for StoreError {
            fn from(error: redb::$error) -> Self { redb::Error::from(error).into() }
        }
    )+};
}
redb_failures!(StorageError, TableError, TransactionError, CommitError);

fn number(meta: &impl ReadableTable<&'static str, u64>, name: &str) -> Result<Option<u64>, StoreError> {
    Ok(meta.get(name)?.map(|value| value.value()))
}

/// Brings a new or an earlier store to the present format, in one commit. An earlier one is first
/// left to `keep_copy`, with its format. Returns the revision.
pub(super) fn prepare(
    database: &Database,
    keep_copy: impl FnOnce(u64) -> Result<(), StoreError>,
) -> Result<Revision, StoreError> {
    let mut transaction = database.begin_write()?;
    transaction.set_quick_repair(true);
    let mut meta = transaction.open_table(META)?;
    let revision = number(&meta, "revision")?.unwrap_or(0);
    match number(&meta, "format")? {
        Some(FORMAT) => return Ok(revision),
        Some(found) if found > FORMAT => return Err(StoreError::Newer { found }),
        Some(found) => keep_copy(found)?,
        None => {}
    }
    meta.insert("format", FORMAT)?;
    drop((meta, transaction.open_table(DATA)?, transaction.open_table(LOG)?));
    trail::prepare(&transaction)?;
    transaction.commit()?;
    Ok(revision)
}

fn scan(data: &impl ReadableTable<&'static str, Data>, prefix: &str) -> Result<Vec<Entry>, StoreError> {
    let mut entries = Vec::new();
    for row in data.range(prefix..)? {
        let (key, row) = row?;
        if !key.value().starts_with(prefix) {
            break;
        }
        let (revision, value) = row.value();
        entries.push(Entry { key: key.value().to_owned(), revision, value: value.to_vec() });
    }
    Ok(entries)
}

fn still_holds(data: &impl ReadableTable<&'static str, Data>, reads: &[Read]) -> Result<bool, StoreError> {
    for read in reads {
        let holds = match read {
            Read::Key { key, revision } => data.get(key.as_str())?.map(|row| row.value().0) == *revision,
            Read::Prefix { prefix, .. } => Read::prefix(prefix, &scan(data, prefix)?) == *read,
        };
        if !holds {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Applies the commits in order, under one flush. Each gets its own revision, or `None` for a conflict.
pub(super) fn write(database: &Database, commits: &[Commit]) -> Result<Vec<Option<Revision>>, StoreError> {
    let mut transaction = database.begin_write()?;
    transaction.set_quick_repair(true);
    let mut outcomes = Vec::new();
    {
        let (mut meta, mut data) = (transaction.open_table(META)?, transaction.open_table(DATA)?);
        let (mut log, mut audit) = (transaction.open_table(LOG)?, trail::Writer::open(&transaction)?);
        let mut revision = number(&meta, "revision")?.unwrap_or(0);
        for commit in commits {
            if !still_holds(&data, &commit.reads)? {
                outcomes.push(None);
                continue;
            }
            revision += 1;
            for (key, value) in &commit.writes {
                match value {
                    Some(value) => data.insert(key.as_str(), (revision, value.as_slice()))?,
                    None => data.remove(key.as_str())?,
                };
            }
            let keys: Vec<&String> = commit.writes.iter().map(|(key, _)| key).collect();
            log.insert(revision, serde_json::to_vec(&keys)?.as_slice())?;
            log.remove(revision.saturating_sub(LOG_LENGTH))?;
            commit.audit.iter().try_for_each(|entry| audit.append(revision, entry.clone()))?;
            commit.forget_audit_through.map(|last| audit.forget_through(last)).transpose()?;
            outcomes.push(Some(revision));
        }
        meta.insert("revision", revision)?;
    }
    transaction.commit()?;
    Ok(outcomes)
}

/// In one transaction. Returns the revision.
pub(super) async fn fill(
    mut transaction: WriteTransaction,
    mut contents: Contents<'_>,
) -> Result<Revision, StoreError> {
    transaction.set_quick_repair(true);
    if number(&transaction.open_table(META)?, "revision")?.unwrap_or(0) > 0 {
        return Err(StoreError::NotEmpty);
    }
    loop {
        match contents.try_next().await?.ok_or_else(StoreError::incomplete)? {
            Piece::Entries(entries) => {
                let mut data = transaction.open_table(DATA)?;
                for entry in entries {
                    data.insert(entry.key.as_str(), (entry.revision, entry.value.as_slice()))?;
                }
            }
            Piece::Audit(entries) => {
                let mut audit = trail::Writer::open(&transaction)?;
                entries.iter().try_for_each(|entry| audit.keep(entry))?;
            }
            Piece::End { revision, head } => {
                trail::Writer::open(&transaction)?.end_at(&head)?;
                transaction.open_table(META)?.insert("revision", revision)?;
                transaction.commit()?;
                return Ok(revision);
            }
        }
    }
}

pub(super) struct Reader {
    transaction: ReadTransaction,
    data: ReadOnlyTable<&'static str, Data>,
    revision: Revision,
}

impl Reader {
    pub fn begin(database: &Database) -> Result<Self, StoreError> {
        let transaction = database.begin_read()?;
        let revision = number(&transaction.open_table(META)?, "revision")?.unwrap_or(0);
        Ok(Self { data: transaction.open_table(DATA)?, transaction, revision })
    }
}

#[async_trait]
impl Snapshot for Reader {
    fn revision(&self) -> Revision {
        self.revision
    }

    async fn get(&self, key: &str) -> Result<Option<Entry>, StoreError> {
        Ok(self.data.get(key)?.map(|row| Entry {
            key: key.to_owned(),
            revision: row.value().0,
            value: row.value().1.to_vec(),
        }))
    }

    async fn scan(&self, prefix: &str) -> Result<Vec<Entry>, StoreError> {
        scan(&self.data, prefix)
    }

    async fn page(&self, after: &str, limit: usize) -> Result<Vec<Entry>, StoreError> {
        let mut entries = Vec::new();
        for row in self.data.range((Bound::Excluded(after), Bound::Unbounded))?.take(limit) {
            let (key, row) = row?;
            let (revision, value) = row.value();
            entries.push(Entry { key: key.value().to_owned(), revision, value: value.to_vec() });
        }
        Ok(entries)
    }

    async fn changes(&self, since: Revision) -> Result<Option<Vec<String>>, StoreError> {
        let (log, mut keys) = (self.transaction.open_table(LOG)?, Vec::new());
        if since > self.revision || (since < self.revision && log.get(since + 1)?.is_none()) {
            return Ok(None);
        }
        for row in log.range(since + 1..)? {
            keys.extend(serde_json::from_slice::<Vec<String>>(row?.1.value())?);
        }
        Ok(Some(keys))
    }

    async fn audit(&self, walk: &Walk<'_>) -> Result<Vec<AuditEntry>, StoreError> {
        trail::walk(&self.transaction, walk)
    }

    async fn audit_head(&self) -> Result<Head, StoreError> {
        trail::head(&self.transaction)
    }

    async fn audit_expired(&self, before: Timestamp, keep: u64, limit: usize) -> Result<Option<Head>, StoreError> {
        trail::expired(&self.transaction, before, keep, limit)
    }
}
