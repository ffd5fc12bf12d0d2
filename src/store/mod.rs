//! Durable state: keys with revisions, a log of what changed, and the audit trail.
//!
//! A reader sees one consistent snapshot. A commit names everything that it read, and fails if any
//! of that has changed, so callers need no lock. It is acknowledged only once it is durable.

pub mod archive;
mod contents;
mod embedded;
#[cfg(test)]
mod memory;
mod postgres;
mod tables;
mod trail;

use async_trait::async_trait;
use jiff::Timestamp;

pub use contents::{Contents, Piece, contents};
pub use embedded::Embedded;
#[cfg(test)]
pub use memory::Memory;
pub use postgres::{Address, Postgres, Trust};

use crate::model::{
    api::Kind,
    audit::{AuditEntry, chain::Head},
    names::GroupName,
};

/// Counts commits, from 1.
pub type Revision = u64;

#[async_trait]
pub trait Store: Send + Sync {
    async fn snapshot(&self) -> Result<Box<dyn Snapshot>, StoreError>;

    /// `None` means a conflict: nothing was written.
    async fn commit(&self, commit: Commit) -> Result<Option<Revision>, StoreError>;

    /// Returns once there is a commit after `revision`.
    async fn wait_past(&self, revision: Revision);

    /// Gives a store that has had no commit these contents, as they are: all of them or, if they fail or stop short
    /// of their end, none. The next commit follows their revision and their head. The log starts there.
    async fn fill(&self, contents: Contents<'_>) -> Result<(), StoreError>;
}

#[async_trait]
pub trait Snapshot: Send + Sync {
    fn revision(&self) -> Revision;

    async fn get(&self, key: &str) -> Result<Option<Entry>, StoreError>;

    /// In key order.
    async fn scan(&self, prefix: &str) -> Result<Vec<Entry>, StoreError>;

    /// Up to `limit` entries whose keys follow `after`, in the order of the keys' bytes.
    async fn page(&self, after: &str, limit: usize) -> Result<Vec<Entry>, StoreError>;

    /// The keys written or deleted after `since`, in commit order. `None` if the log does not reach back so far.
    async fn changes(&self, since: Revision) -> Result<Option<Vec<String>>, StoreError>;

    /// Audit entries, in the order of the walk.
    async fn audit(&self, walk: &Walk<'_>) -> Result<Vec<AuditEntry>, StoreError>;

    async fn audit_head(&self) -> Result<Head, StoreError>;

    /// The last of the first `limit` entries that are all older than `before`, or followed by `keep` others.
    /// Refusals do not count towards `keep`, so that no number of them can push another entry out.
    async fn audit_expired(&self, before: Timestamp, keep: u64, limit: usize) -> Result<Option<Head>, StoreError>;
}

/// A stretch of the audit trail: up to `limit` entries whose sequences lie between `after` and `before`.
pub struct Walk<'a> {
    pub topic: Option<Topic<'a>>,
    pub after: u64,
    pub before: u64,
    pub newest_first: bool,
    pub limit: usize,
}

impl Walk<'_> {
    pub fn after(sequence: u64, limit: usize) -> Self {
        Self { topic: None, after: sequence, before: u64::MAX, newest_first: false, limit }
    }

    pub fn latest(limit: usize) -> Self {
        Self { newest_first: true, ..Self::after(0, limit) }
    }
}

/// What the audit trail has an index of.
pub enum Topic<'a> {
    Group(&'a GroupName),
    Subject(Kind, &'a str),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub key: String,
    /// Of the commit that last wrote it.
    pub revision: Revision,
    pub value: Vec<u8>,
}

#[derive(Debug, Default)]
pub struct Commit {
    pub reads: Vec<Read>,
    /// `None` deletes.
    pub writes: Vec<(String, Option<Vec<u8>>)>,
    pub audit: Vec<AuditEntry>,
    /// Removes the audit entries up to this sequence.
    pub forget_audit_through: Option<u64>,
}

#[derive(Debug, PartialEq)]
pub enum Read {
    Key {
        key: String,
        revision: Option<Revision>,
    },
    /// Any write under a prefix raises `newest`, and any deletion alone lowers `count`.
    Prefix {
        prefix: String,
        count: usize,
        newest: Revision,
    },
}

impl Read {
    pub fn prefix(prefix: &str, entries: &[Entry]) -> Self {
        let newest = entries.iter().map(|entry| entry.revision).max().unwrap_or(0);
        Self::Prefix { prefix: prefix.to_owned(), count: entries.len(), newest }
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    #[error("another fractald server has the store open; stop it, or give this one its own --data-dir")]
    InUse,
    #[error(
        "the store has format {found}, and this fractald reads format {}; run the newer release, or restore a backup \
         from before the upgrade",
        tables::FORMAT
    )]
    Newer { found: u64 },
    #[error("the store is not empty, and nothing is ever written over one; name a new one")]
    NotEmpty,
    /// Of the contents that a store was to be filled with.
    #[error("{0}")]
    Contents(String),
    #[error("the store needs a migration, which starts only once there is a copy of it, and there is none: {0}")]
    NoCopy(String),
    #[error(
        "the store's disk is full ({0}), so nothing can be changed; make room in the server's data directory, and it \
         carries on without a restart"
    )]
    Full(String),
    #[error("the store failed: {0}; check the disk, then restart the server")]
    Failed(String),
    #[error("PostgreSQL: {0}")]
    Database(String),
    #[error("{0}; the change may have been stored, so look before you make it again")]
    Unconfirmed(Box<StoreError>),
    #[error("the audit trail was pruned while it was being read; try again")]
    Overtaken,
}

impl StoreError {
    pub fn incomplete() -> Self {
        Self::Contents("the contents stop short of their end".to_owned())
    }
}

impl From<serde_json::Error> for StoreError {
    fn from(error: serde_json::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<std::io::Error> for StoreError {
    fn from(error: std::io::Error) -> Self {
        use std::io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
        match error.kind() {
            StorageFull | QuotaExceeded | FileTooLarge => Self::Full(error.to_string()),
            _ => Self::Failed(error.to_string()),
        }
    }
}

#[cfg(test)]
mod tests;
