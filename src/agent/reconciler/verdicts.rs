//! From an observation to a report, and to the write that may follow.

use tokio::time::Instant;

use super::{
    Event, Reconciler,
    components::{FREE_WRITES, LONGEST_READ_BACKOFF},
};
use crate::{
    agent::{
        ControlPlane, credentials,
        decide::{Authority, Verdict, decide},
        history,
        ledger::{Effort, Entry},
        provider::{Fault, Found, Health, Observed, Provider},
        terms::{self, Hold, Moment},
        wiring::Wired,
    },
    model::{
        drift::DriftMode,
        report::{Drift, Impact, Phase, Report},
    },
};

/// The entry's report with the drift that this observation shows.
fn with_drift(entry: &Entry, verdict: &Verdict, observed: &Observed, moment: &Moment, may_write: bool) -> Report {
    let (mut report, writes) = (entry.report.clone(), entry.effort.writes);
    let repairing = writes > 0 && report.matched.is_some() && may_write && moment.terms.mode == DriftMode::Enforce;
    match (&verdict.drift, observed) {
        (Some(changes), _) => history::note_drift(&mut report, changes, repairing, moment.now),
        // A new intent may have made the drift its own.
        (None, Observed::Ours(found)) if entry.intent.is_live() => {
            history::note_drift(&mut report, &found.differences(), true, moment.now);
        }
        (None, _) => {}
    }
    // Whoever undoes each repair before it is seen to have worked leaves no relapse to count.
    if let (true, Observed::Ours(found)) = (repairing && writes >= FREE_WRITES, observed) {
        let undone = |drift: &&mut Drift| found.changes.iter().any(|it| it.is_of(&drift.change) && it.by.is_some());
        let open = report.drift.iter_mut().filter(|drift| drift.is_open());
        open.filter(undone).for_each(|drift| drift.relapses = drift.relapses.max(Drift::FIGHT));
    }
    report
}

impl<C: ControlPlane, P: Provider> Reconciler<C, P> {
    pub(super) fn observed(&mut self, asked: Wired, outcome: Result<(Observed, Option<P::Seen>), Fault>) {
        self.settings.vitals.observed(&outcome);
        let (id, now, wiring) = (asked.job.intent.id.clone(), Instant::now(), asked.digest(&self.settings.seed));
        let moment = self.moment(&id);
        let current = moment.as_ref().and_then(|moment| self.wire(&id, moment)).and_then(Result::ok);
        let current =
            current.filter(|it| it.job.leeway == asked.job.leeway && it.digest(&self.settings.seed) == wiring);
        let (Some(wired), Some(moment), Some(entry)) = (current, moment, self.ledger.get(&id)) else {
            return self.look_again(&id, Some(now));
        };
        let (observed, seen) = match outcome {
            Ok(observation) => observation,
            Err(fault) => return self.unobserved(&id, &fault),
        };
        let pause = moment.pause();
        let authority = self.authority(&wired.job);
        let mut verdict = decide(&wired.job.intent, &entry.report, &wiring, &observed, &authority);
        let may_write = pause.is_none() && !matches!(authority, Authority::Observe(_));
        let mut report = with_drift(entry, &verdict, &observed, &moment, may_write);

        let windowed = !moment.terms.maintenance.is_empty();
        let supplies = if windowed { wired.supplies(&self.settings.seed) } else { Default::default() };
        let urgent = report.supplies.iter().any(|(name, was)| supplies.get(name).is_some_and(|is| is != was));
        let hold = pause.filter(|_| verdict.step.is_some());
        let hold = hold.or_else(|| moment.hold(&verdict, &observed, &report, urgent));
        // Waiting for a replica that is not ready is that replica's failure, and not on purpose.
        report.held = verdict.held || hold.is_some();
        let stops = |found: &Found| found.reimages && found.changes.iter().any(|it| it.impact == Impact::Restart);
        if let Some(Hold { reason, .. }) = &hold {
            verdict.hold(reason);
        } else if let (Some(_), Observed::Ours(found)) = (verdict.step, &observed) {
            if let Some(other) = self.ledger.unready_replica_before(entry).filter(|_| stops(found)) {
                verdict.hold(&format!("replicas are reimaged in turn, and `{other}` is not ready"));
            } else if let Some(drift) = report.drift.iter().find(|drift| drift.is_contested()) {
                verdict.message = format!("{}: {}", verdict.message, terms::finding(&drift.change));
            }
        }

        let Wired { job, recipients, awaiting, outdated } = wired;
        let Some(entry) = self.ledger.entry(&id) else { return };
        if !outdated {
            entry.earlier = None;
        }
        if verdict.matches {
            entry.effort = Effort::default();
            (report.matched, report.supplies) = (Some(wiring), supplies);
        }
        // While a write keeps failing, its cause stays on show.
        if let Some(failure) = entry.effort.failure.clone().filter(|_| verdict.step.is_some()) {
            (verdict.phase, verdict.message) = failure;
        }
        let backing_off = entry.effort.not_before.filter(|at| *at > now && verdict.step.is_some());
        (report.generation, report.phase, report.condition) =
            (entry.intent.generation, verdict.phase, verdict.condition);
        (report.message, report.waits_until) = (verdict.message, hold.as_ref().and_then(|hold| hold.until));
        // Drift that is left alone does not keep it from serving.
        let serves = verdict.matches && matches!(&observed, Observed::Ours(found) if found.health == Health::Ready);
        if serves {
            report.established = true;
            report.credentials = credentials::publish(&job, &recipients, &report.credentials);
            // A VM that restarts has no address for a while, and its consumers keep the last one.
            report.outputs.clear();
            if let Some(reason) = awaiting {
                (report.phase, report.message) = (Phase::Pending, reason);
            }
        }
        if let Observed::Ours(found) = observed {
            report.outputs.extend(found.outputs);
        }
        let spares_more = hold.is_some() && moment.leeway(&report, job.intent.adopts.is_some()) != job.leeway;
        self.edit(&id, |stored| *stored = Report { recipient: stored.recipient.take(), ..report });

        match (verdict.step.filter(|_| backing_off.is_none()).zip(seen), hold) {
            (Some((step, seen)), _) => {
                let (provider, vitals) = (self.provider.clone(), self.settings.vitals.clone());
                self.call(async move { Event::Applied(id, vitals.writing(provider.apply(&job, step, seen)).await) });
            }
            _ if spares_more => self.look_again(&id, Some(now)),
            // Any other end of a hold comes as a signal, or with the assignments.
            (_, Some(Hold { until, .. })) => {
                self.look_again(&id, until.map(|until| now + until.duration_since(moment.now).unsigned_abs()));
            }
            _ if verdict.phase == Phase::Ready => self.look_again(&id, None),
            _ if verdict.phase == Phase::Failed => {
                self.look_again(&id, backing_off.or(Some(now + LONGEST_READ_BACKOFF)));
            }
            _ if backing_off.is_some() => self.look_again(&id, backing_off),
            _ => self.queue.recheck(&id, now),
        }
    }
}
