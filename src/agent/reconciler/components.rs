//! One component's pass: wire, observe, apply, and how soon to try again. `verdicts` has the part in between.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use tokio::time::Instant;

use super::{Event, Reconciler};
use crate::{
    agent::{
        ControlPlane,
        decide::Authority,
        history,
        provider::{Fault, Job, Provider},
        terms::Moment,
        unmanaged,
        wiring::{Wired, Wiring},
    },
    model::{
        drift::Terms,
        intent::Link,
        names::ComponentId,
        problem::printable,
        report::{Phase, Report},
    },
};

/// Reads cost little, so a fixed fault clears soon.
pub(super) const LONGEST_READ_BACKOFF: Duration = Duration::from_secs(8);
const LONGEST_WRITE_BACKOFF: Duration = Duration::from_secs(30);
/// Writes in a row that may leave a component unmatched before they slow down. A VM needs several.
pub(super) const FREE_WRITES: u32 = 8;

fn backoff(attempts: u32, longest: Duration) -> Duration {
    let delays =
        ExponentialBuilder::new().with_min_delay(Duration::from_millis(500)).with_max_delay(longest).with_max_times(10);
    delays.build().nth(attempts.saturating_sub(1) as usize).unwrap_or(longest)
}

fn shown(fault: &Fault) -> (Phase, String) {
    (if matches!(fault, Fault::Unreachable(_)) { Phase::Unknown } else { Phase::Failed }, fault.to_string())
}

impl<C: ControlPlane, P: Provider> Reconciler<C, P> {
    pub(super) fn moment(&self, id: &ComponentId) -> Option<Moment> {
        let entry = self.ledger.get(id)?;
        Some(Moment { terms: Terms::of(self.link.terms(), self.ledger.terms(entry), &entry.intent), now: self.now() })
    }

    /// The component's job, or what it waits for. `None` if there is nothing to do or say yet: it is forgotten, its
    /// secrets are on their way, or this agent does not supply its Offer, which the server knows and says.
    pub(super) fn wire(&mut self, id: &ComponentId, moment: &Moment) -> Option<Result<Wired, (Phase, String)>> {
        let (entry, seed) = (self.ledger.get(id)?, self.link.seed_accepted().then_some(&self.settings.seed));
        let mut wired = match (Wiring { ledger: &self.ledger, entry, seed }).wire() {
            Ok(wired) if self.may_observe(&wired.job) => wired,
            Ok(_) => {
                self.inquiry.unseen.remove(id);
                return None;
            }
            Err(waiting) => return Some(Err(waiting)),
        };
        let needed = self.provider.needs_of_consumers(&wired.job);
        for consumer in &mut wired.job.consumers {
            consumer.outputs.retain(|name, _| needed.contains(&name.as_str()));
        }
        wired.job.leeway = moment.leeway(&entry.report, entry.intent.adopts.is_some());
        self.secrets.want(&wired.job).into_iter().for_each(|key| self.read_secret(key));
        let completed = self.secrets.values(&wired.job)?.and_then(|values| {
            wired.job.secrets = values;
            unmanaged::share_login(&mut wired.job)
        });
        if let Err(fault) = completed {
            return Some(Err(shown(&fault)));
        }
        // An earlier intent is only ever put back, never carried out.
        if wired.outdated && entry.report.matched != Some(wired.digest(&self.settings.seed)) {
            return wired.awaiting.map(|reason| Err((Phase::Pending, reason)));
        }
        Some(Ok(wired))
    }

    pub(super) fn look_at(&mut self, id: ComponentId) {
        match self.moment(&id).and_then(|moment| self.wire(&id, &moment)) {
            Some(Ok(wired)) => {
                let provider = self.provider.clone();
                return self.call(async move {
                    let outcome = match unmanaged::observe(&wired.job) {
                        Some(observed) => Ok((observed, None)),
                        None => provider.observe(&wired.job).await.map(|(observed, seen)| (observed, Some(seen))),
                    };
                    Event::Observed(Box::new(wired), outcome)
                });
            }
            Some(Err(waiting)) => self.say(&id, waiting),
            None => {}
        }
        self.queue.finish(&id);
    }

    /// A tombstone of an Offer that is not supplied is still looked at, so that one that was never made can go.
    fn may_observe(&self, job: &Job) -> bool {
        !job.intent.is_live() || self.supply().refusal(&job.intent, &self.offers()).is_none()
    }

    pub(super) fn authority(&self, job: &Job) -> Authority {
        let excluded = self.supply().obstacle(&job.intent.offer, &[]).is_some();
        let excluded = excluded.then(|| "the agent's `offers` do not include it".to_owned());
        excluded.or_else(&self.settings.paused).map_or_else(|| self.link.authority(), Authority::Observe)
    }

    pub(super) fn edit(&mut self, id: &ComponentId, edit: impl FnOnce(&mut Report)) {
        self.inquiry.unseen.remove(id);
        let has_login = self.ledger.get(id).is_some_and(|entry| entry.intent.links.iter().any(Link::has_login));
        let key = (has_login && self.link.seed_accepted()).then(|| self.settings.seed.sealing_key().public());
        let affected = self.ledger.update(id, |report| {
            report.recipient = key.map(str::to_owned).or(report.recipient.take());
            edit(report);
        });
        self.look_soon(&affected);
    }

    /// Reports on the current generation, without having seen the resources.
    fn say(&mut self, id: &ComponentId, (phase, message): (Phase, String)) {
        let Some(generation) = self.ledger.entry(id).map(|entry| entry.intent.generation) else { return };
        self.edit(id, |report| {
            report.condition = report.condition.filter(|_| report.generation == generation);
            (report.generation, report.phase, report.message) = (generation, phase, message);
            (report.held, report.waits_until) = (false, None);
        });
    }

    pub(super) fn look_again(&mut self, id: &ComponentId, at: Option<Instant>) {
        self.queue.finish(id);
        at.into_iter().for_each(|at| self.queue.add(id, at));
    }

    pub(super) fn unobserved(&mut self, id: &ComponentId, fault: &Fault) {
        let Some(entry) = self.ledger.entry(id) else { return self.look_again(id, None) };
        let (now, effort) = (Instant::now(), &mut entry.effort);
        effort.failures += 1;
        let again = now + backoff(effort.failures, LONGEST_READ_BACKOFF);
        if *fault != Fault::Stale {
            self.say(id, shown(fault));
        }
        self.look_again(id, Some(again));
    }

    pub(super) fn applied(&mut self, id: &ComponentId, outcome: Result<String, Fault>) {
        let Some(entry) = self.ledger.entry(id) else { return self.look_again(id, None) };
        let (now, effort, name) =
            (Instant::now(), &mut entry.effort, format!("{} {}", entry.system, entry.intent.name));
        let attempts = match &outcome {
            Ok(_) => {
                (effort.writes, effort.failure) = (effort.writes + 1, None);
                effort.writes.saturating_sub(FREE_WRITES)
            }
            Err(Fault::Stale) if effort.failures < FREE_WRITES => {
                effort.failures += 1;
                0
            }
            Err(fault) => {
                let known = effort.failure.replace(shown(fault));
                if known != effort.failure {
                    tracing::warn!("{name}: {}", printable(&fault.to_string()));
                }
                effort.failures += 1;
                effort.failures
            }
        };
        effort.not_before = (attempts > 0).then(|| now + backoff(attempts, LONGEST_WRITE_BACKOFF));
        if let Ok(what) = outcome {
            tracing::info!("{name}: {}", printable(&what));
            let at = self.now();
            self.edit(id, |report| history::note_action(report, &what, at));
        }
        self.look_again(id, Some(now));
    }
}
