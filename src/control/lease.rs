//! Heartbeats: one writer for each environment, and what that writer can do.

use std::{sync::Mutex, time::Duration};

use jiff::Timestamp;
use tokio::time::Instant;
use uuid::Uuid;

use super::{
    Control, Permission, Principal, Result, assignments, findings,
    records::{self, ALL, Lease, Pulse, Standby, is_recent},
    transact,
    transaction::Transaction,
};
use crate::model::{
    api::{Kind, Reason},
    compatibility::{self, PROTOCOL},
    names::EnvironmentName,
    protocol::{Heartbeat, LEASE, Standing},
};

/// Less than half of the margin by which an agent stops writing early.
const SLIP: Duration = Duration::from_secs(2);

/// When this server started or its clock last stepped, by both clocks. A step makes a live lease look expired, and its
/// holder would go on writing.
pub(super) struct Steadiness(Mutex<(Instant, Timestamp)>);

impl Steadiness {
    pub fn new(now: Timestamp) -> Self {
        Self(Mutex::new((Instant::now(), now)))
    }

    /// Whether the clock has run evenly for long enough to tell that a lease is over.
    fn spans_a_lease(&self, now: Timestamp) -> bool {
        let mut since = self.0.lock().expect("nothing panics under this lock");
        if now.duration_since(since.1 + since.0.elapsed()).unsigned_abs() > SLIP {
            *since = (Instant::now(), now);
        }
        since.0.elapsed() >= LEASE
    }
}

impl Control {
    pub async fn heartbeat(
        &self,
        principal: &Principal,
        environment: &EnvironmentName,
        beat: &Heartbeat,
    ) -> Result<Standing> {
        transact!(self.begin(principal, Permission::Serve(environment)), |transaction| {
            let (agent, is_steady) = (transaction.caller.name.clone(), self.steadiness.spans_a_lease((self.clock)()));
            if let Some(objection) = compatibility::objection(PROTOCOL, beat.protocol) {
                return Err(Reason::Conflict.because(objection));
            }
            assignments::position(&mut transaction, environment, beat.cursor).await?;
            let lease = renew(&mut transaction, environment, &agent, beat, is_steady).await?;
            if let Some(found) = beat.findings.as_ref().filter(|_| lease.is_some()) {
                findings::take(&mut transaction, environment, found).await?;
            }
            Standing {
                term: lease.as_ref().map(|lease| lease.term),
                seed_accepted: lease.is_some_and(|lease| lease.seed_fingerprint == beat.capabilities.seed_fingerprint),
                epoch: transaction.get(&records::epoch(environment)).await?.unwrap_or_default().number,
                renew_certificate: self.renewal_is_due(principal, &mut transaction).await?,
            }
        })
    }
}

/// The lease, if this process has it now.
async fn renew(
    transaction: &mut Transaction,
    environment: &EnvironmentName,
    agent: &str,
    beat: &Heartbeat,
    is_steady: bool,
) -> Result<Option<Lease>> {
    let now = transaction.now;
    let old = transaction.get(&records::lease(environment)).await?;
    let mut pulse = transaction.get(&records::pulse(environment)).await?.unwrap_or_default();
    pulse.standbys.retain(|seat, standby| is_recent(standby.at, now) && *seat != beat.seat);
    let holds = old.as_ref().is_some_and(|old| old.process == beat.process && old.agent == agent);
    #[cfg(test)]
    let is_steady = is_steady || crate::model::sabotage::Sabotage::TrustClock.is_on();
    let has_expired = is_steady && !is_recent(pulse.at, now);
    let free = old.as_ref().is_none_or(|old| old.released || old.seat == beat.seat || has_expired);
    #[cfg(test)]
    let free = free || crate::model::sabotage::Sabotage::StealLease.is_on();
    if !holds && (!free || beat.leaving) {
        if !beat.leaving {
            pulse.standbys.insert(beat.seat.clone(), Standby { agent: agent.to_owned(), at: now });
        }
        transaction.put(&records::pulse(environment), &pulse);
        return Ok(None);
    }
    // A seed matters only while something that may have a password exists.
    let offered = &beat.capabilities.seed_fingerprint;
    let seed_fingerprint = match old.as_ref().map(|old| &old.seed_fingerprint).filter(|known| *known != offered) {
        Some(known) if !transaction.scan(&records::placed(environment, ALL)).await?.is_empty() => known.clone(),
        _ => offered.clone(),
    };
    let lease = Lease {
        term: old.as_ref().map_or(0, |old| old.term) + u64::from(!holds),
        agent: agent.to_owned(),
        process: beat.process,
        seat: beat.seat.clone(),
        released: beat.leaving,
        capabilities: beat.capabilities.clone(),
        seed_fingerprint,
    };
    if old.as_ref() != Some(&lease) {
        let action = if beat.leaving {
            "left"
        } else if holds {
            "capabilities"
        } else {
            "leased"
        };
        transaction.put(&records::lease(environment), &lease);
        transaction.audit(action, Kind::Environment, environment, "");
    }
    super::escrow::deposit(transaction, environment, &lease).await?;
    transaction.put(&records::pulse(environment), &Pulse { at: now, ..pulse });
    Ok(Some(lease))
}

/// A lease that has run out still counts, until another process takes it.
pub(super) async fn require(transaction: &mut Transaction, environment: &EnvironmentName, process: Uuid) -> Result<()> {
    match transaction.get(&records::lease(environment)).await? {
        Some(lease) if lease.process == process => Ok(()),
        _ => Err(Reason::Conflict.because(format!("another agent has the lease of Environment `{environment}`"))),
    }
}
