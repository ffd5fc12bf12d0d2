//! When the server and an environment disagree about the past: holds, and a lost seed.

use super::{
    Control, Permission, Principal, Result, placement,
    records::{self, ALL, Epoch, Lease},
    review, transact,
    transaction::Transaction,
};
use crate::model::{
    api::{Kind, Reason},
    backup::{Held, Resume},
    names::EnvironmentName,
    report::Condition,
};

const BECAUSE: &str = "is held, because ";
const ADVICE: &str = "; see `fractald review`";

/// Starts an epoch, later than `seen`, in which the environment's agents only observe. What they have reported so far
/// does not count for its review.
pub(super) async fn hold_anew(
    transaction: &mut Transaction,
    environment: &EnvironmentName,
    seen: u64,
    cause: &str,
) -> Result<()> {
    // The store may have been here before, and agents must not take this epoch for the one that began then.
    let by_time = (transaction.now.as_second() - 1_700_000_000).clamp(0, i32::MAX.into()).unsigned_abs();
    let last = transaction.get(&records::epoch(environment)).await?.unwrap_or_default().number;
    let number = last.max(seen).max(by_time) + 1;
    let held = Some(format!("Environment `{environment}` {BECAUSE}{cause}{ADVICE}"));
    transaction.put(&records::epoch(environment), &Epoch { number, held, unsurveyed: Some(number) });
    transaction.put(&records::head(environment), &());
    transaction.audit("held", Kind::Environment, environment, cause);
    Ok(())
}

/// Unless it is held already.
pub(super) async fn hold(transaction: &mut Transaction, environment: &EnvironmentName, cause: &str) -> Result<()> {
    match transaction.get(&records::epoch(environment)).await?.and_then(|epoch| epoch.held) {
        Some(_) => Ok(()),
        None => hold_anew(transaction, environment, 0, cause).await,
    }
}

/// In the text of a hold.
pub(super) fn cause_in(held: &str) -> &str {
    held.split_once(BECAUSE).map_or(held, |(_, cause)| cause.trim_end_matches(ADVICE))
}

fn check_reviewed(held: &Held, accept: Option<&str>) -> Result<()> {
    let name = &held.name;
    let objection = match (&held.waiting, accept) {
        (Some(why), _) => format!("{why}; try again shortly or, if no agent will come, add --force"),
        _ if held.differences.is_empty() || accept == Some(&held.digest) => return Ok(()),
        (_, Some(_)) => format!("its differences are not those that were accepted; run `fractald review {name}` again"),
        (_, None) => format!(
            "what runs there differs from the server's intent; `fractald review {name}` shows how, and the way to accept it"
        ),
    };
    Err(Reason::Conflict.because(format!("Environment `{name}` stays held: {objection}")))
}

impl Control {
    pub async fn hold(&self, principal: &Principal, environment: &EnvironmentName) -> Result<()> {
        transact!(self.begin(principal, Permission::Admin), |transaction| {
            transaction.require(&records::environment(environment), Kind::Environment, environment).await?;
            let cause = format!("`{}` asked for that", transaction.caller.name);
            hold(&mut transaction, environment, &cause).await?
        })
    }

    /// Ends a hold. The server's intent wins, so its generations are raised past the resources' marks.
    pub async fn resume(&self, principal: &Principal, environment: &EnvironmentName, request: &Resume) -> Result<()> {
        transact!(self.begin(principal, Permission::Admin), |transaction| {
            transaction.require(&records::environment(environment), Kind::Environment, environment).await?;
            let held = review::held(&mut transaction, environment).await?;
            let held =
                held.ok_or_else(|| Reason::Conflict.because(format!("Environment `{environment}` is not held")))?;
            if !request.force {
                check_reviewed(&held, request.accept.as_deref())?;
            }
            let epoch = transaction.get(&records::epoch(environment)).await?.unwrap_or_default();
            for name in transaction.scan(&records::placed(environment, ALL)).await? {
                let stored = transaction.require(&records::system(&name), Kind::LiveSystem, &name).await?;
                let reports =
                    transaction.get(&records::reported(environment, name.uid)).await?.unwrap_or_default().components;
                let mut system = stored.clone();
                for intent in &mut system.intents {
                    if let Some(Condition::Ahead(mark)) = reports.get(&intent.id).and_then(|report| report.condition) {
                        intent.generation = intent.generation.max(mark.saturating_add(1));
                    }
                }
                if system != stored {
                    placement::save(&mut transaction, Some(&stored), &system);
                }
            }
            transaction.put(&records::epoch(environment), &Epoch { held: None, ..epoch });
            transaction.put(&records::head(environment), &());
            let accepted = format!("differences accepted: {}", held.differences.len());
            let detail = if request.force { "without a review" } else { &accepted };
            transaction.audit("resumed", Kind::Environment, environment, detail);
        })
    }

    /// Makes the active agent's seed the environment's, which changes every generated password.
    pub async fn accept_seed(&self, principal: &Principal, environment: &EnvironmentName) -> Result<()> {
        transact!(self.begin(principal, Permission::Admin), |transaction| {
            transaction.require(&records::environment(environment), Kind::Environment, environment).await?;
            let lease = transaction.get(&records::lease(environment)).await?.filter(Lease::has_other_seed);
            let lease = lease.ok_or_else(|| {
                Reason::Conflict.because(format!("no agent of `{environment}` has offered another seed"))
            })?;
            let seed_fingerprint = lease.capabilities.seed_fingerprint.clone();
            transaction.audit("accepted-seed", Kind::Environment, environment, format!("of agent {}", lease.agent));
            transaction.put(&records::lease(environment), &Lease { seed_fingerprint, ..lease });
        })
    }
}

impl Lease {
    pub(super) fn has_other_seed(&self) -> bool {
        self.seed_fingerprint != self.capabilities.seed_fingerprint
    }
}
