//! The agent's side of the conversation with the server: the lease, the long poll, and reports.

use std::{collections::BTreeMap, time::Duration};

use futures::FutureExt;
use jiff::Timestamp;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use uuid::Uuid;

use super::{Event, Reconciler};
use crate::{
    agent::{ControlPlane, decide::Authority, ledger::Ledger, provider::Provider, vitals::Role},
    model::{
        adoption::Answer,
        api::{Reason, Refusal},
        compatibility::PROTOCOL,
        drift::SiteTerms,
        names::ComponentId,
        offer::Supply,
        protocol::{Assignments, Capabilities, Cursor, HEARTBEAT, Heartbeat, LEASE, Reports, Standing},
    },
};

/// The agent stops writing this long before the server would give its lease away.
const LEASE_MARGIN: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_secs(1);
/// The pause after a batch, in which further reports gather.
const REPORT_DELAY: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(super) struct Link {
    /// `None` before the first answer, and as a standby.
    lease: Option<Lease>,
    standby: bool,
    away: bool,
    reporting: bool,
    sequence: u64,
    /// The time that the server last gave, and when that was. It runs on while the server is away.
    clock: Option<(Timestamp, Instant)>,
    terms: SiteTerms,
}

struct Lease {
    term: u64,
    until: Instant,
    seed_accepted: bool,
    /// As the last heartbeat gave it.
    epoch: u64,
    cursor: Option<Cursor>,
    held: Option<String>,
}

impl Link {
    pub fn is_assigned(&self) -> bool {
        self.cursor().is_some()
    }

    pub fn cursor(&self) -> Option<Cursor> {
        self.lease.as_ref()?.cursor
    }

    pub fn is_held(&self) -> bool {
        self.lease.as_ref().is_some_and(|lease| lease.held.is_some())
    }

    pub fn is_reporting(&self) -> bool {
        self.reporting
    }

    pub fn server_time(&self) -> Option<Timestamp> {
        self.clock.map(|(then, since)| then + since.elapsed())
    }

    pub fn terms(&self) -> &SiteTerms {
        &self.terms
    }

    pub fn is_standby(&self) -> bool {
        self.standby
    }

    pub fn seed_accepted(&self) -> bool {
        self.lease.as_ref().is_some_and(|lease| lease.seed_accepted)
    }

    pub fn role(&self) -> Role {
        match &self.lease {
            None if self.standby => Role::Standby,
            None => Role::Starting,
            Some(Lease { held: Some(_), .. }) => Role::Held,
            Some(lease) if Instant::now() < lease.until => Role::Active,
            Some(_) => Role::RepairOnly,
        }
    }

    pub fn authority(&self) -> Authority {
        match &self.lease {
            None => Authority::Observe("another agent has the lease".to_owned()),
            #[cfg(test)]
            Some(Lease { held: Some(_), .. }) if crate::model::sabotage::Sabotage::WriteUnderHold.is_on() => {
                Authority::Full
            }
            Some(Lease { held: Some(reason), .. }) => Authority::Observe(reason.clone()),
            Some(Lease { cursor: Some(cursor), epoch, .. }) if cursor.epoch < *epoch => {
                Authority::Observe("the server has begun a new epoch, as it does after a restore".to_owned())
            }
            Some(lease) if Instant::now() < lease.until => Authority::Full,
            Some(_) => Authority::RepairOnly,
        }
    }
}

impl<C: ControlPlane, P: Provider> Reconciler<C, P> {
    fn heartbeat(&self, leaving: bool) -> Heartbeat {
        let capabilities = Capabilities {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            offers: self.offers().into_iter().map(str::to_owned).collect(),
            supply: Supply { unread: self.ledger.unread().cloned().collect(), ..self.supply() },
            seed_fingerprint: self.settings.seed.fingerprint(),
            sealed_seed: self.settings.sealed_seed.clone(),
            problem: self.problem.clone(),
            paused: (self.settings.paused)(),
            strays: self.strays.clone(),
        };
        Heartbeat {
            process: self.settings.process,
            seat: self.settings.seat.clone(),
            capabilities,
            leaving,
            protocol: PROTOCOL,
            cursor: self.link.cursor(),
            findings: self.findings(),
        }
    }

    pub(super) fn beat(&self) {
        let (server, beat, sent) = (self.server.clone(), self.heartbeat(false), Instant::now());
        self.call(async move {
            let late = |_| Err(Reason::Unavailable.because("the server did not answer a heartbeat in time"));
            Event::Heartbeat { sent, reply: timeout(HEARTBEAT * 2, server.heartbeat(beat)).await.unwrap_or_else(late) }
        });
    }

    pub(super) fn heard(&mut self, sent: Instant, reply: Result<Standing, Refusal>) -> Result<(), Refusal> {
        self.settings.vitals.heartbeat(reply.is_ok(), (self.settings.paused)().is_some(), (self.settings.clock)());
        let next = if reply.is_ok() { sent + HEARTBEAT } else { Instant::now() + RETRY };
        self.call(sleep_until(next).map(|()| Event::HeartbeatDue));
        let Some(Standing { term, seed_accepted, epoch, .. }) = self.answered(reply)? else { return Ok(()) };
        let before = (self.link.authority(), self.link.seed_accepted());
        let until = sent + LEASE - LEASE_MARGIN;
        match (term, &mut self.link.lease) {
            (Some(term), Some(lease)) if lease.term == term => {
                (lease.until, lease.seed_accepted, lease.epoch) = (until, seed_accepted, epoch)
            }
            // Another agent may have worked meanwhile, so nothing in memory can be trusted.
            (Some(term), _) => {
                tracing::info!("this agent has the lease");
                if !seed_accepted {
                    tracing::warn!(
                        "this agent's seed is not the environment's, so it leaves generated passwords alone"
                    );
                }
                (self.ledger, self.inquiry.found) = (Ledger::default(), None);
                self.link.lease = Some(Lease { term, until, seed_accepted, epoch, cursor: None, held: None });
                self.poll(Duration::ZERO);
            }
            (None, _) if self.link.standby => {}
            (None, _) => {
                tracing::info!("another agent has the lease; waiting as standby");
                (self.ledger, self.link.lease) = (Ledger::default(), None);
            }
        }
        self.link.standby = term.is_none();
        if before != (self.link.authority(), self.link.seed_accepted()) {
            self.look_at_everything();
        }
        Ok(())
    }

    /// `Ok(None)` if trying again may help. A refused certificate ends the agent.
    fn answered<T>(&mut self, reply: Result<T, Refusal>) -> Result<Option<T>, Refusal> {
        let was_away = std::mem::replace(&mut self.link.away, reply.is_err());
        match &reply {
            Err(refusal) if refusal.reason == Reason::Unauthenticated => return Err(refusal.clone()),
            Err(refusal) if !was_away => tracing::warn!("{refusal}"),
            Ok(_) if was_away => tracing::info!("the server answers again"),
            _ => {}
        }
        Ok(reply.ok())
    }

    fn poll(&self, delay: Duration) {
        let Some(Lease { term, cursor, .. }) = self.link.lease else { return };
        let server = self.server.clone();
        self.call(async move {
            sleep(delay).await;
            Event::Assigned { term, reply: server.assignments(cursor).await }
        });
    }

    pub(super) fn assigned(&mut self, term: u64, reply: Result<Assignments, Refusal>) -> Result<(), Refusal> {
        let reply = self.answered(reply)?;
        let Some(lease) = self.link.lease.as_mut().filter(|lease| lease.term == term) else { return Ok(()) };
        let Some(mut assignments) = reply else {
            self.poll(RETRY);
            return Ok(());
        };
        let before = lease.cursor.replace(assignments.cursor);
        let epoch_changed = before.is_some_and(|before| before.epoch != assignments.cursor.epoch);
        let hold_changed = std::mem::replace(&mut lease.held, assignments.held.clone()) != assignments.held;
        let terms_changed = std::mem::replace(&mut self.link.terms, assignments.terms.clone()) != assignments.terms;
        self.link.clock = assignments.now.map(|now| (now, Instant::now()));
        let errands = std::mem::take(&mut assignments.errands);
        let is_complete = assignments.complete;
        let received = self.ledger.receive(assignments);
        if self.link.is_held() {
            self.inquire(&received, is_complete);
        }
        // Reports from an earlier term or epoch may still be on their way, and must be overtaken.
        if (before.is_none() || epoch_changed) && self.link.sequence > 0 {
            self.ledger.send_again(received.clone());
        }
        self.look_soon(&received);
        self.take_errands(errands);
        if epoch_changed || hold_changed || terms_changed {
            self.look_at_everything();
        }
        self.poll(Duration::ZERO);
        Ok(())
    }

    fn batch(&mut self) -> Reports {
        self.link.sequence += 1;
        // One answer may be as large as a batch of reports.
        let (systems, answers) = (self.ledger.take_unsent(), self.errands.unsent.pop_first().into_iter().collect());
        Reports { process: self.settings.process, sequence: self.link.sequence, systems, answers }
    }

    /// One batch is in flight at a time; what changes meanwhile goes into the next.
    pub(super) fn send_reports(&mut self) {
        if self.link.reporting || (!self.ledger.has_unsent() && self.errands.unsent.is_empty()) {
            return;
        }
        self.link.reporting = true;
        let (server, batch) = (self.server.clone(), self.batch());
        self.call(async move {
            let ids = batch.systems.values().flat_map(|reports| reports.keys().cloned()).collect();
            let answers = batch.answers.clone();
            let reply = server.report(batch).await;
            sleep(if reply.is_ok() { REPORT_DELAY } else { RETRY }).await;
            Event::Reported { ids, answers, reply }
        });
    }

    pub(super) fn reported(
        &mut self,
        ids: Vec<ComponentId>,
        answers: BTreeMap<Uuid, Answer>,
        reply: &Result<(), Refusal>,
    ) {
        self.link.reporting = false;
        if let Err(refusal) = reply {
            tracing::debug!("a report was not taken: {refusal}");
            self.ledger.send_again(ids);
            self.errands.unsent.extend(answers.into_iter().filter(|_| self.link.lease.is_some()));
        }
    }

    /// A last report, and the lease back. If either is lost, the next agent makes up for it.
    pub(super) async fn leave(&mut self) {
        if self.ledger.has_unsent() {
            let batch = self.batch();
            let _ = self.server.report(batch).await;
        }
        let goodbye = self.heartbeat(true);
        let _ = self.server.heartbeat(goodbye).await;
    }
}
