//! What the agent shows of itself to probes and to Prometheus. The loop writes it, and never reads it.

use std::{
    sync::{Mutex, MutexGuard},
    time::Duration,
};

use jiff::Timestamp;
use prometheus_client::metrics::histogram::Histogram;
use tokio::time::Instant;

use super::provider::Fault;
use crate::{
    metrics::{Counters, Page, counters, durations},
    model::{keyword::keywords, names::EnvironmentName},
};

/// The loop turns at least for each heartbeat, whether or not anyone answers.
const STUCK: Duration = Duration::from_mins(2);
const OUTCOMES: [&str; 4] = ["done", "unreachable", "refused", "stale"];

keywords!(Role {
    /// It has not heard from the server yet.
    Starting = "starting",
    /// Another agent has the lease, or the identity.
    Standby = "standby",
    Active = "active",
    /// Its lease ran out while the server was away.
    RepairOnly = "repair-only",
    Held = "held",
});

/// The loop, after one turn.
pub(super) struct Turn {
    pub role: Role,
    pub queued: usize,
    pub running: usize,
}

pub struct Vitals {
    started: Timestamp,
    state: Mutex<State>,
    reconciles: Counters<1>,
    writes: Counters<1>,
    full_reads: Counters<1>,
    heartbeats: Counters<1>,
    write_time: Histogram,
}

#[derive(Default)]
struct State {
    environment: Option<EnvironmentName>,
    waits_for_identity: bool,
    turn: Option<(Turn, Instant)>,
    paused: bool,
    server: Contact,
    infrastructure: Contact,
}

#[derive(Default)]
struct Contact {
    answers: bool,
    last: Option<Timestamp>,
}

impl Contact {
    fn note(&mut self, answers: bool, now: Timestamp) {
        *self = Self { answers, last: if answers { Some(now) } else { self.last } };
    }
}

fn count<T>(counters: &Counters<1>, outcome: &Result<T, Fault>) {
    let outcome = match outcome {
        Ok(_) => "done",
        Err(Fault::Unreachable(_)) => "unreachable",
        Err(Fault::Refused(_)) => "refused",
        Err(Fault::Stale) => "stale",
    };
    counters.get_or_create(&[("outcome", outcome)]).inc();
}

impl Vitals {
    pub fn new(started: Timestamp) -> Self {
        Self {
            started,
            state: Mutex::default(),
            reconciles: counters("outcome", &OUTCOMES),
            writes: counters("outcome", &OUTCOMES),
            full_reads: counters("outcome", &OUTCOMES),
            heartbeats: counters("outcome", &["done", "failed"]),
            write_time: durations(),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics under this lock")
    }

    pub fn serves(&self, environment: EnvironmentName) {
        self.state().environment = Some(environment);
    }

    pub fn waits_for_identity(&self, waits: bool) {
        self.state().waits_for_identity = waits;
    }

    pub(super) fn turned(&self, turn: Turn) {
        self.state().turn = Some((turn, Instant::now()));
    }

    pub(super) fn heartbeat(&self, answered: bool, paused: bool, now: Timestamp) {
        self.heartbeats.get_or_create(&[("outcome", if answered { "done" } else { "failed" })]).inc();
        let mut state = self.state();
        state.server.note(answered, now);
        state.paused = paused;
    }

    pub(super) fn surveyed<T>(&self, outcome: &Result<T, Fault>, now: Timestamp) {
        count(&self.full_reads, outcome);
        self.state().infrastructure.note(outcome.is_ok(), now);
    }

    pub(super) fn observed<T>(&self, outcome: &Result<T, Fault>) {
        count(&self.reconciles, outcome);
    }

    pub(super) async fn writing<T>(&self, write: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
        let (started, outcome) = (Instant::now(), write.await);
        count(&self.writes, &outcome);
        self.write_time.observe(started.elapsed().as_secs_f64());
        outcome
    }

    /// It fails only for what a restart mends. A restart would lose the intents that are repaired while the server
    /// is away.
    pub fn liveness(&self) -> Result<(), &'static str> {
        let is_stuck = self.state().turn.as_ref().is_some_and(|(_, at)| at.elapsed() > STUCK);
        if is_stuck { Err("its loop is stuck") } else { Ok(()) }
    }

    /// Whether it could take over, so a standby is ready: the agent that it replaces keeps the lease until then.
    pub fn readiness(&self) -> Result<(), &'static str> {
        self.liveness()?;
        match &*self.state() {
            State { waits_for_identity: true, .. } => Ok(()),
            State { turn: None, .. } => Err("starting"),
            state if !state.server.answers => Err("the server does not answer"),
            state if !state.infrastructure.answers => Err("the infrastructure cannot be read"),
            _ => Ok(()),
        }
    }

    pub fn metrics(&self) -> String {
        let state = self.state();
        let mut page =
            state.environment.as_ref().map_or_else(Page::default, |it| Page::labelled("environment", it.to_string()));
        let turn = state.turn.as_ref().map(|(turn, _)| turn);
        let role = if state.waits_for_identity { Role::Standby } else { turn.map_or(Role::Starting, |it| it.role) };
        let roles = Role::ALL.iter().map(|own| ([own.to_string()], *own == role));
        page.gauges("fractald_agent_lease", "1 for the state that its lease is in", ["state"], roles);
        page.gauge("fractald_agent_paused", "Whether a local pause stops its writes", Some(state.paused));
        let (queued, running) = turn.map(|turn| (turn.queued, turn.running)).unzip();
        page.gauge("fractald_agent_queued", "Components that wait for a look, now or after a delay", queued);
        page.gauge("fractald_agent_running", "Components that it works on", running);
        let peers = [("server", &state.server), ("infrastructure", &state.infrastructure)];
        page.gauges(
            "fractald_agent_connected",
            "Whether its last heartbeat, or its last full read, succeeded",
            ["peer"],
            peers.iter().filter(|_| turn.is_some()).map(|(peer, it)| ([peer.to_string()], it.answers)),
        );
        page.gauges(
            "fractald_agent_last_contact_timestamp_seconds",
            "When a heartbeat, or a full read, last succeeded",
            ["peer"],
            peers.iter().filter_map(|(peer, it)| Some(([peer.to_string()], it.last?))),
        );
        drop(state);
        page.add("fractald_agent_reconciles", "Looks at a component", &self.reconciles);
        page.add("fractald_agent_writes", "Steps that it took to change a component", &self.writes);
        page.add("fractald_agent_write_duration_seconds", "How long such a step took", &self.write_time);
        page.add("fractald_agent_full_reads", "Reads of all of its infrastructure", &self.full_reads);
        page.add("fractald_agent_heartbeats", "Heartbeats that it sent", &self.heartbeats);
        page.add_process(self.started);
        page.text()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_a_stuck_loop_fails_liveness_and_a_standby_is_ready() {
        let (vitals, now) = (Vitals::new(Timestamp::UNIX_EPOCH), Timestamp::UNIX_EPOCH);
        tokio::time::advance(STUCK * 2).await;
        assert_eq!((vitals.liveness(), vitals.readiness()), (Ok(()), Err("starting")));
        vitals.turned(Turn { role: Role::Standby, queued: 0, running: 0 });
        vitals.heartbeat(true, false, now);
        vitals.surveyed(&Err::<(), _>(Fault::Unreachable(String::new())), now);
        assert_eq!((vitals.liveness(), vitals.readiness()), (Ok(()), Err("the infrastructure cannot be read")));
        vitals.surveyed(&Ok(()), now);
        assert_eq!(vitals.readiness(), Ok(()));
        vitals.heartbeat(false, false, now);
        assert_eq!((vitals.liveness(), vitals.readiness()), (Ok(()), Err("the server does not answer")));
        tokio::time::advance(STUCK * 2).await;
        assert_eq!(vitals.liveness(), Err("its loop is stuck"));
    }
}
