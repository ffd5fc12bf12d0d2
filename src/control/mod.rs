//! The use cases: apply, run, delete, enroll, report. No HTTP.
//!
//! Each takes a [`Principal`] and passes [`access::Caller::require`]. Memory holds nothing that the store
//! cannot rebuild, and no lock guards correctness: a transaction that lost a race runs again.

mod accept;
mod access;
mod adoption;
mod alerts;
mod apply;
mod approvals;
mod assignments;
mod audit;
mod backups;
mod bundle;
mod ca;
mod census;
mod changes;
mod consent;
mod debt;
mod decommission;
mod delete;
mod drift;
mod enrollment;
mod errands;
mod escrow;
mod exports;
mod feed;
mod findings;
mod fractals;
mod governance;
mod history;
mod lease;
mod listing;
mod milestones;
mod news;
mod operations;
mod pages;
mod pauses;
mod peers;
mod placement;
mod receipts;
mod records;
mod recovery;
mod reports;
mod restore;
mod review;
mod rollouts;
mod settings;
pub mod signin;
mod sources;
mod status;
mod systems;
mod terms;
mod tokens;
mod transaction;
mod versions;
pub mod webhooks;

use std::sync::{Arc, Mutex};

use uuid::Uuid;

pub use access::{Principal, Proof};
pub use apply::{Depth, Trial};
pub use audit::Attempt;
pub use census::Census;
pub use changes::{Change, Changed};
#[cfg(test)]
pub use records::RECORDS;
pub use restore::Restoring;
pub use settings::{Audit as AuditSettings, Debt as DebtSettings, Settings};

use self::{access::Permission, records::Install, transaction::Transaction};
use crate::{
    model::{
        api::{Reason, Refusal},
        clock::{Clock, Random},
    },
    pki::authority::Authority,
    store::{Store, StoreError},
};

type Result<T> = std::result::Result<T, Refusal>;

pub struct Control {
    store: Arc<dyn Store>,
    clock: Clock,
    random: Random,
    install: Uuid,
    settings: Settings,
    refusals: Mutex<audit::Tally>,
    hasher: signin::Hasher,
    census: census::Kept,
    news: news::News,
    sightings: lease::Sightings,
}

/// Runs `$body` on a fresh transaction until it commits without a conflict.
macro_rules! transact {
    ($begin:expr, |$transaction:ident| $body:expr) => {{
        let mut attempts = 0;
        loop {
            let mut $transaction = $begin.await?;
            let result = $body;
            if $transaction.commit().await? {
                break Ok(result);
            }
            attempts += 1;
            if attempts == 100 {
                let busy = "other changes kept overtaking this one; try again";
                break Err($crate::model::api::Reason::Conflict.because(busy));
            }
        }
    }};
}
use transact;

impl Control {
    /// On an empty store this creates the install and its CA. On one that was just restored, it completes that.
    pub async fn open(store: Arc<dyn Store>, clock: Clock, random: Random, settings: Settings) -> Result<Self> {
        let install: Result<Install> =
            transact!(Transaction::begin(&store, &Principal::SERVER, clock()), |transaction| {
                restore::finish(&mut transaction).await?;
                match transaction.get(&records::install()).await? {
                    Some(install) => install,
                    None => {
                        let install =
                            Install { id: random.uuid(), ca: Authority::generate(clock())?, earlier: Vec::new() };
                        transaction.put(&records::install(), &install);
                        transaction.audit("install", crate::model::api::Kind::Audit, install.id, "created the CA");
                        install
                    }
                }
            });
        Ok(Self {
            sightings: lease::Sightings::default(),
            store,
            clock,
            random,
            install: install?.id,
            settings,
            refusals: Mutex::default(),
            hasher: Default::default(),
            census: Default::default(),
            news: Default::default(),
        })
    }

    /// The only way to the store, so that no use case can skip authorisation.
    async fn begin(&self, principal: &Principal, permission: Permission<'_>) -> Result<Transaction> {
        let transaction = Transaction::begin(&self.store, principal, (self.clock)()).await?;
        transaction.caller.require(permission)?;
        Ok(transaction)
    }
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        Reason::Unavailable.because(error.to_string())
    }
}
