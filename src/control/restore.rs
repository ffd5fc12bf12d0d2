//! What follows when the store goes back in time: nothing that it remembers is acted on until someone has looked.

use std::sync::Arc;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Control, Principal, Result, approvals, errands,
    records::{self, ALL},
    recovery, rollouts, tokens, transact,
    transaction::Transaction,
};
use crate::{
    model::{access::Account, api::Kind, approval::ApprovalState, backup::Restored, json},
    store::{Contents, Entry, Piece, Store, Walk},
};

const WHY: &str = "the server was restored";

/// Stored together with a backup's contents, so that no server can start on those without knowing what they are.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Restoring {
    /// When the backup was taken.
    pub back_to: Timestamp,
    /// No `admin.yaml` is at hand, so the next start is to write one.
    pub needs_admin: bool,
}

impl Control {
    /// Fills an empty store from a backup. [`Control::open`] does the rest.
    pub async fn restore(store: &Arc<dyn Store>, restoring: &Restoring, contents: Contents<'_>) -> Result<()> {
        let note = Entry { key: records::restoring().0, revision: 1, value: json(restoring).to_string().into_bytes() };
        Ok(store.fill(stream::iter([Ok(Piece::Entries(vec![note]))]).chain(contents).boxed()).await?)
    }

    /// For a store that is an earlier copy of itself.
    pub async fn note_put_back(store: &Arc<dyn Store>, now: Timestamp) -> Result<()> {
        transact!(Transaction::begin(store, &Principal::SERVER, now), |transaction| {
            let last = transaction.snapshot.audit(&Walk::latest(1)).await?.pop().map_or(now, |entry| entry.at);
            go_back(&mut transaction, last, "a copy of the data directory").await?
        })
    }
}

pub(super) async fn finish(transaction: &mut Transaction) -> Result<()> {
    let Some(Restoring { back_to, needs_admin }) = transaction.get(&records::restoring()).await? else { return Ok(()) };
    transaction.delete(&records::restoring());
    if needs_admin {
        transaction.put(&records::admin_due(), &true);
    }
    go_back(transaction, back_to, "a backup").await
}

async fn go_back(transaction: &mut Transaction, back_to: Timestamp, source: &str) -> Result<()> {
    let (at, head) = (transaction.now, transaction.snapshot.audit_head().await?);
    let joins = transaction.scan(&records::token(ALL)).await?;
    joins.iter().for_each(|token| transaction.delete(&records::token(&token.id)));
    let mut sessions = transaction.scan(&records::bearer(ALL)).await?;
    sessions.retain(|bearer| matches!(bearer.account, Account::User(_)));
    sessions.iter().for_each(|bearer| tokens::revoke(transaction, bearer));
    let gap = format!(
        "from {source} whose trail ends at {head}; what happened from {back_to:.0} until {at:.0} is not in this \
         trail; voided join tokens: {}, sign-ins: {}",
        joins.len(),
        sessions.len()
    );
    transaction.audit("restored", Kind::Audit, "store", gap);
    transaction.put(&records::restored(), &Restored { at, back_to });

    let cause = format!("the server was restored to {back_to:.0}");
    for environment in transaction.scan(&records::environment(ALL)).await? {
        recovery::hold_anew(transaction, &environment.metadata.name, 0, &cause).await?;
        errands::forget(transaction, &environment.metadata.name).await?;
    }
    // Each may have been refused, or carried out, since.
    for approval in transaction.scan(&records::approval(ALL)).await? {
        approvals::close(transaction, &approval.shown.metadata.name, ApprovalState::Expired, WHY).await?;
    }
    rollouts::pause_all(transaction, WHY).await
}
