//! The agent's loop. One task owns all state; every call, to the server or the infrastructure, is a
//! future whose result comes back as an [`Event`]. So there is no lock, and events have one order.

mod components;
mod errands;
mod findings;
mod secrets;
mod server;
mod verdicts;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use futures::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use jiff::Timestamp;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::{
    ControlPlane, Settings,
    ledger::Ledger,
    provider::{Changed, Fault, Marked, Observed, Provider},
    queue::Queue,
    secrets::{Key, Secrets},
    unmanaged,
    vitals::Turn,
    wiring::Wired,
};
use crate::model::{
    adoption::{Answer, Errand},
    api::Refusal,
    names::ComponentId,
    offer::Supply,
    protocol::{Assignments, Standing},
    report::{Stray, StrayKind},
    secret::Secret,
};

/// With more, full reads are as much further apart, so that their share of the time stays the same.
const COMPONENTS_OF_A_RESYNC: f64 = 200.0;
/// So that what no watch tells of is still found in a stated time.
const LONGEST_STRETCH: f64 = 15.0;
/// Between the looks at all components, so that one which has a signal need not wait behind them.
const STRIDE: Duration = Duration::from_millis(1);
/// The same after a full read, when nothing is known to have changed. A look takes up to a millisecond.
const LEISURELY_STRIDE: Duration = Duration::from_millis(8);
/// About how many are looked at after a full read that has itself signalled what changed. They take turns.
const ROUTINE_LOOKS: usize = 500;
const STRAYS_REPORTED: usize = 200;
const SURVEY_RETRY: Duration = Duration::from_secs(5);
/// How long each stage of stopping may take.
const GOODBYE: Duration = Duration::from_secs(3);

enum Event<Seen> {
    HeartbeatDue,
    Heartbeat {
        sent: Instant,
        reply: Result<Standing, Refusal>,
    },
    /// `term` tells whether the reply belongs to the current lease.
    Assigned {
        term: u64,
        reply: Result<Assignments, Refusal>,
    },
    Reported {
        ids: Vec<ComponentId>,
        answers: BTreeMap<Uuid, Answer>,
        reply: Result<(), Refusal>,
    },
    /// Nothing was `Seen` of what no provider manages.
    Observed(Box<Wired>, Result<(Observed, Option<Seen>), Fault>),
    Applied(ComponentId, Result<String, Fault>),
    Changed(Changed),
    SecretDue(Key),
    Secret(Key, Result<Secret, Fault>),
    ErrandDue(Errand),
    Errand(Errand, Result<Option<Answer>, Fault>),
    SurveyDue,
    /// `known` is what the server had assigned when the survey began.
    Surveyed {
        known: Option<BTreeSet<ComponentId>>,
        marked: Result<Vec<Marked>, Fault>,
    },
}

struct Reconciler<C, P: Provider> {
    server: Arc<C>,
    provider: Arc<P>,
    settings: Settings,
    ledger: Ledger,
    secrets: Secrets,
    queue: Queue,
    link: server::Link,
    problem: Option<String>,
    /// How many have ended.
    surveys: usize,
    strays: Vec<Stray>,
    errands: errands::Errands,
    inquiry: findings::Inquiry,
    calls: FuturesUnordered<BoxFuture<'static, Event<P::Seen>>>,
}

/// Runs until `stop`, or until the server refuses the agent's certificate.
pub async fn run<C: ControlPlane, P: Provider>(
    server: C,
    provider: P,
    settings: Settings,
    stop: CancellationToken,
) -> Result<(), Refusal> {
    let mut agent = Reconciler {
        server: Arc::new(server),
        provider: Arc::new(provider),
        settings,
        ledger: Ledger::default(),
        secrets: Secrets::default(),
        queue: Queue::default(),
        link: server::Link::default(),
        problem: None,
        surveys: 0,
        strays: Vec::new(),
        errands: errands::Errands::default(),
        inquiry: findings::Inquiry::default(),
        calls: FuturesUnordered::new(),
    };
    agent.beat();
    agent.survey();
    agent.watch();
    let outcome = stop.run_until_cancelled(agent.work()).await.unwrap_or(Ok(()));
    // The lease is given up only when no write can still be on its way.
    if outcome.is_ok() && timeout(GOODBYE, agent.drain()).await.is_ok() {
        let _ = timeout(GOODBYE, agent.leave()).await;
    }
    agent.calls.clear();
    let _ = timeout(GOODBYE, agent.provider.close()).await;
    outcome
}

impl<C: ControlPlane, P: Provider> Reconciler<C, P> {
    async fn work(&mut self) -> Result<(), Refusal> {
        loop {
            while let Some(id) = self.queue.start(Instant::now()) {
                self.look_at(id);
            }
            self.send_reports();
            let (role, queued, running) = (self.link.role(), self.queue.waiting(), self.queue.running());
            self.settings.vitals.turned(Turn { role, queued, running });
            let due = self.queue.next_due();
            tokio::select! {
                biased;
                Some(event) = self.calls.next() => self.handle(event)?,
                () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {}
            }
        }
    }

    /// Lets the writes in flight finish, and starts no other.
    async fn drain(&mut self) {
        while self.queue.running() > 0 {
            match self.calls.next().await {
                Some(Event::Observed(wired, _)) => self.queue.finish(&wired.job.intent.id),
                Some(Event::Applied(id, outcome)) => self.applied(&id, outcome),
                Some(Event::Reported { ids, .. }) => self.ledger.send_again(ids),
                _ => {}
            }
        }
    }

    fn handle(&mut self, event: Event<P::Seen>) -> Result<(), Refusal> {
        match event {
            Event::HeartbeatDue => self.beat(),
            Event::Heartbeat { sent, reply } => return self.heard(sent, reply),
            Event::Assigned { term, reply } => return self.assigned(term, reply),
            Event::Reported { ids, answers, reply } => self.reported(ids, answers, &reply),
            Event::Observed(wired, outcome) => self.observed(*wired, outcome),
            Event::Applied(id, outcome) => self.applied(&id, outcome),
            Event::Changed(changed) => {
                match changed {
                    Changed::Components(ids) => self.look_soon(&ids),
                    Changed::Everything => self.look_at_everything(),
                }
                self.watch();
            }
            Event::SecretDue(key) => self.secret_due(key),
            Event::Secret(key, answer) => self.secret_read(key, answer),
            Event::ErrandDue(errand) => self.run_errand(errand),
            Event::Errand(errand, outcome) => self.errand_stepped(errand, outcome),
            Event::SurveyDue => self.survey(),
            Event::Surveyed { known, marked } => self.surveyed(known, marked),
        }
        Ok(())
    }

    fn call(&self, call: impl Future<Output = Event<P::Seen>> + Send + 'static) {
        self.calls.push(call.boxed());
    }

    /// The server's time, once that is known: this machine's clock may be off.
    fn now(&self) -> Timestamp {
        self.link.server_time().unwrap_or_else(|| (self.settings.clock)())
    }

    fn look_soon(&mut self, ids: &[ComponentId]) {
        let now = Instant::now();
        ids.iter().for_each(|id| self.queue.add(id, now));
    }

    fn look_at_everything(&mut self) {
        self.look_at_a_share(1, STRIDE);
    }

    /// Of so many `shares`, the one whose turn it is.
    fn look_at_a_share(&mut self, shares: usize, stride: Duration) {
        let (now, ids) = (Instant::now(), self.ledger.ids().skip(self.surveys % shares).step_by(shares));
        ids.zip(0..).for_each(|(id, place)| self.queue.add(id, now + stride * place));
    }

    fn watch(&self) {
        let provider = self.provider.clone();
        self.call(async move { Event::Changed(provider.changed().await) });
    }

    fn survey(&mut self) {
        self.inquiry.began_in = self.link.cursor().map_or(0, |cursor| cursor.epoch);
        let (provider, known) =
            (self.provider.clone(), self.link.is_assigned().then(|| self.ledger.ids().cloned().collect()));
        self.call(async move { Event::Surveyed { known, marked: provider.survey().await } });
    }

    fn surveyed(&mut self, known: Option<BTreeSet<ComponentId>>, marked: Result<Vec<Marked>, Fault>) {
        self.settings.vitals.surveyed(&marked, (self.settings.clock)());
        let problem = marked.as_ref().err().map(ToString::to_string);
        let complete = problem.is_none() && known.is_some();
        match (&problem, marked, known) {
            (Some(cause), ..) if problem != self.problem => tracing::warn!("{cause}"),
            (_, Ok(marked), Some(mut known)) => {
                known.extend(self.ledger.ids().chain(self.ledger.unread()).cloned());
                self.note_findings(&marked, &known);
                let stray = |Marked { id, resource, copy, .. }| {
                    let kind = if copy { StrayKind::Copy } else { StrayKind::Orphan };
                    (copy || !known.contains(&id)).then_some(Stray { kind, resource, id })
                };
                self.strays = marked.into_iter().filter_map(stray).collect();
                self.strays.sort_by(|a, b| a.resource.cmp(&b.resource));
                self.strays.truncate(STRAYS_REPORTED);
                tracing::debug!("full read finished");
            }
            _ => {}
        }
        let pause = if complete || self.link.is_standby() {
            let stretch = self.ledger.ids().count() as f64 / COMPONENTS_OF_A_RESYNC;
            self.settings.resync.mul_f64(stretch.clamp(1.0, LONGEST_STRETCH))
        } else {
            self.settings.resync.min(SURVEY_RETRY)
        };
        let is_routine = std::mem::replace(&mut self.problem, problem).is_none() && complete;
        let shares =
            if is_routine && P::SURVEY_SIGNALS { self.ledger.ids().count().div_ceil(ROUTINE_LOOKS) } else { 1 };
        self.surveys += 1;
        self.look_at_a_share(shares.max(1), if is_routine { LEISURELY_STRIDE } else { STRIDE });
        let hurry = self.inquiry.hurry.clone();
        self.call(async move { timeout(pause, hurry.notified()).map(|_| Event::SurveyDue).await });
    }

    fn supply(&self) -> Supply {
        Supply { allowed_offers: self.settings.offers.clone(), ..self.provider.supply() }
    }

    fn offers(&self) -> Vec<&'static str> {
        let allowed =
            |offer: &&str| self.settings.offers.as_ref().is_none_or(|allowed| allowed.iter().any(|name| name == offer));
        self.provider.offers().into_iter().chain(unmanaged::OFFERS).filter(allowed).collect()
    }
}
