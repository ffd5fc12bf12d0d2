//! All that a store holds, as a stream. It is the same for every back end, and is what a backup is made of.

use std::sync::Arc;

use futures::{
    StreamExt,
    stream::{self, BoxStream},
};

use super::{Entry, Revision, Snapshot, StoreError, Walk};
use crate::model::audit::{AuditEntry, chain::Head};

/// Entries in one [`Piece`].
pub const PAGE: usize = 256;

/// Entries in key order, then the audit trail in its order, then the end. The log of changes is no part of it.
pub type Contents<'a> = BoxStream<'a, Result<Piece, StoreError>>;

#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    Entries(Vec<Entry>),
    /// With the sequences, revisions and hashes that they have.
    Audit(Vec<AuditEntry>),
    /// Contents that stop short of this are incomplete.
    End {
        revision: Revision,
        head: Head,
    },
}

enum Place {
    AfterKey(String),
    AfterSequence(u64),
    Done,
}

/// Reads one page at a time.
pub fn contents(snapshot: impl Into<Arc<dyn Snapshot>>) -> Contents<'static> {
    stream::try_unfold((snapshot.into(), Place::AfterKey(String::new())), |(snapshot, place)| async move {
        Ok(next(&*snapshot, place).await?.map(|(piece, place)| (piece, (snapshot, place))))
    })
    .boxed()
}

async fn next(snapshot: &dyn Snapshot, place: Place) -> Result<Option<(Piece, Place)>, StoreError> {
    let sequence = match place {
        Place::Done => return Ok(None),
        Place::AfterSequence(sequence) => sequence,
        Place::AfterKey(key) => {
            let entries = snapshot.page(&key, PAGE).await?;
            if let Some(last) = entries.last().map(|entry| entry.key.clone()) {
                return Ok(Some((Piece::Entries(entries), Place::AfterKey(last))));
            }
            0
        }
    };
    let entries = snapshot.audit(&Walk::after(sequence, PAGE)).await?;
    Ok(Some(match entries.last().map(|entry| entry.sequence) {
        Some(last) => (Piece::Audit(entries), Place::AfterSequence(last)),
        None => (Piece::End { revision: snapshot.revision(), head: snapshot.audit_head().await? }, Place::Done),
    }))
}
