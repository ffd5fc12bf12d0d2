//! Heartbeats: one writer for each environment, and what that writer can do.

use std::{collections::BTreeMap, sync::Mutex, time::Duration};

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

/// Each Environment's latest heartbeat that this server knows of, and since when. No time of day decides that a lease
/// is over: a clock that steps, or differs from another server's, would make a live one look expired.
#[derive(Default)]
pub(super) struct Sightings(Mutex<BTreeMap<EnvironmentName, (Timestamp, Instant)>>);

impl Sightings {
    /// Notes the heartbeat, and tells for how long it has been the latest.
    fn age(&self, environment: &EnvironmentName, beat: Timestamp) -> Duration {
        let mut all = self.0.lock().expect("nothing panics under this lock");
        let known = all.get(environment).filter(|(known, _)| *known == beat);
        let since = known.map_or_else(Instant::now, |(_, since)| *since);
        all.insert(environment.clone(), (beat, since));
        since.elapsed()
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
            let agent = transaction.caller.name.clone();
            if let Some(objection) = compatibility::objection(PROTOCOL, beat.protocol) {
                return Err(Reason::Conflict.because(objection));
            }
            assignments::position(&mut transaction, environment, beat.cursor).await?;
            let lease = renew(&mut transaction, environment, &agent, beat, &self.sightings).await?;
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
    sightings: &Sightings,
) -> Result<Option<Lease>> {
    let now = transaction.now;
    let old = transaction.get(&records::lease(environment)).await?;
    let mut pulse = transaction.get(&records::pulse(environment)).await?.unwrap_or_default();
    pulse.standbys.retain(|seat, standby| is_recent(standby.at, now) && *seat != beat.seat);
    let holds = old.as_ref().is_some_and(|old| old.process == beat.process && old.agent == agent);
    let has_expired = sightings.age(environment, pulse.at) >= LEASE;
    #[cfg(test)]
    let has_expired =
        has_expired || (crate::model::sabotage::Sabotage::TrustClock.is_on() && !is_recent(pulse.at, now));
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
    if old.is_none() {
        // What was assigned before this is held.
        transaction.put(&records::head(environment), &());
    }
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
    sightings.age(environment, now);
    Ok(Some(lease))
}

/// A lease that has run out still counts, until another process takes it.
pub(super) async fn require(transaction: &mut Transaction, environment: &EnvironmentName, process: Uuid) -> Result<()> {
    match transaction.get(&records::lease(environment)).await? {
        Some(lease) if lease.process == process => Ok(()),
        _ => Err(Reason::Conflict.because(format!("another agent has the lease of Environment `{environment}`"))),
    }
}
