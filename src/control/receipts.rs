//! Idempotency keys. A request's answer commits together with its change, so no crash can part the two.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{
    Control, Permission, Principal, Proof, Result,
    records::{self, ALL},
    tokens, transact,
    transaction::Transaction,
};
use crate::model::{
    api::{Outcome, Reason, Refusal},
    digest, json,
};

const LIFETIME: SignedDuration = SignedDuration::from_hours(7 * 24);

#[derive(Serialize, Deserialize)]
pub struct Receipt {
    id: String,
    /// Its digest.
    request: String,
    at: Timestamp,
    pub outcomes: Vec<Outcome>,
    /// What was answered instead, if the change had to wait for an approval.
    held: Option<Refusal>,
}

impl Receipt {
    /// For a request of the transaction's caller, with no answer yet.
    pub(super) async fn blank(transaction: &mut Transaction, key: &str, request: impl Serialize) -> Result<Self> {
        // An account that is made again under an old name has keys of its own.
        let account = match transaction.proof.clone() {
            Proof::Token(token) | Proof::Client(_, token) => Some(tokens::verify(transaction, &token).await?.uid),
            _ => None,
        };
        let id = digest(json((&transaction.caller.name, account, key)).to_string());
        Ok(Self {
            id,
            request: digest(json(request).to_string()),
            at: transaction.now,
            outcomes: Vec::new(),
            held: None,
        })
    }

    /// What this same request was answered before.
    pub(super) async fn earlier(&self, transaction: &mut Transaction) -> Result<Option<Result<Vec<Outcome>>>> {
        match transaction.get(&records::receipt(&self.id)).await?.filter(|it| it.is_current(transaction.now)) {
            Some(earlier) if earlier.request != self.request => Err(Reason::Invalid.because(format!(
                "this idempotency key was used at {:.0} for another request; repeat that one unchanged, or take a new key",
                earlier.at
            ))),
            earlier => Ok(earlier.map(|earlier| earlier.held.map_or(Ok(earlier.outcomes), Err))),
        }
    }

    pub(super) fn keep(mut self, transaction: &mut Transaction, held: Option<&Refusal>) {
        if let Some(held) = held {
            (self.outcomes, self.held) = (Vec::new(), Some(held.clone()));
        }
        transaction.put(&records::receipt(&self.id), &self);
    }

    fn is_current(&self, now: Timestamp) -> bool {
        now < self.at + LIFETIME
    }
}

impl Control {
    pub async fn prune_receipts(&self, principal: &Principal) -> Result<()> {
        transact!(self.begin(principal, Permission::Admin), |transaction| {
            // Only those that go bind the commit, or a stream of new ones could keep it from ever happening.
            transaction.reads_bind = false;
            let (receipts, now) = (transaction.scan(&records::receipt(ALL)).await?, transaction.now);
            transaction.reads_bind = true;
            for key in receipts.iter().filter(|it| !it.is_current(now)).map(|it| records::receipt(&it.id)) {
                transaction.get(&key).await?;
                transaction.delete(&key);
            }
        })
    }
}
