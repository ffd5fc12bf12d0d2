//! The infrastructure at its worst, within the contract of [`Provider`]: a write is conditional on what was seen, a
//! read reflects the process's own writes, and an absence that would cost something is never taken from a cache.

use std::sync::Arc;

use rand::RngExt;
use serde_json::Value;
use tokio::time::{Instant, sleep};
use uuid::Uuid;

use super::{hazards::Hazard, judge::Rule};
use crate::{
    agent::provider::{Changed, Fault, Job, Marked, Observed, Provider, Step},
    model::names::ComponentId,
    simulation::{
        Shared, World,
        infrastructure::{Infrastructure, Resource, observed},
    },
};

pub struct Hostile {
    pub plain: Arc<Infrastructure>,
    pub world: Shared,
    pub process: Uuid,
}

pub struct Seen {
    observed: Observed,
    /// It stands for a `resourceVersion`.
    state: Option<Value>,
}

impl World {
    /// Tells every watch.
    pub(super) fn announce(&mut self, id: &ComponentId) {
        if !self.strikes(Hazard::MissedEvent) {
            self.chaos.processes.values_mut().for_each(|process| process.tell(id));
        }
    }

    fn is_taken(&self, job: &Job) -> bool {
        self.chaos.foreign_name == Some(job.intent.name.as_str())
    }

    fn cached_or_fresh(&mut self, process: Uuid, job: &Job) -> Option<Resource> {
        let (id, intent) = (&job.intent.id, &job.intent);
        let fresh = self.resources.get(id).cloned();
        if !self.chaos.rates.contains_key(&Hazard::StaleRead) {
            return fresh;
        }
        let is_behind = |cached: &Option<Resource>| {
            cached.as_ref().map(|it| &it.state) != fresh.as_ref().map(|it| &it.state)
                && (cached.is_some() || (intent.is_live() && !intent.protected))
        };
        let cached = self.process(process).cache.remove(id).filter(is_behind);
        let answer = match cached.filter(|_| self.random.random_bool(0.7)) {
            Some(cached) => {
                self.count(Hazard::StaleRead);
                self.process(process).tell(id);
                cached
            }
            None => fresh,
        };
        self.process(process).cache.insert(id.clone(), answer.clone());
        answer
    }

    fn land(&mut self, plain: &Infrastructure, by: Uuid, job: &Job, step: Step, seen: &Seen) -> Result<(), Fault> {
        let id = &job.intent.id;
        self.chaos.writes_in_flight -= 1;
        if job.intent.name.as_str() == "web" && self.resources.contains_key(id) && self.strikes(Hazard::RacingEdit) {
            self.resources.get_mut(id).unwrap().state["replicas"] = self.random.random_range(10..99).into();
            self.announce(id);
        }
        self.process(by).cache.remove(id);
        if self.resources.get(id).map(|it| &it.state) != seen.state.as_ref() {
            self.count(Hazard::StaleWrite);
            return Err(Fault::Stale);
        }
        if step == Step::Create && self.is_taken(job) {
            return Err(Fault::Refused("its name is taken".to_owned()));
        }
        let is_alive = self.process(by).is_alive;
        if !is_alive {
            self.count(Hazard::WriteOutlivesAgent);
        }
        // Its successor may have confirmed already that nothing is there.
        if step == Step::Create && !is_alive {
            self.chaos.judge.unknowable.insert(id.clone());
        }
        // What the server cannot know of, it cannot put in order.
        if let Some(how) = plain.write(self, job, step)?.filter(|_| self.chaos.judge.unknowable.is_empty()) {
            self.broke(Rule::Convergence, how);
        }
        if step == Step::Create {
            let longest = if self.strikes(Hazard::LongTask) { 6_000 } else { 1 };
            self.resources.get_mut(id).unwrap().exists_from = Instant::now() + self.millis(0..longest);
        }
        self.announce(id);
        Ok(())
    }

    fn admit(&mut self, process: Uuid) -> Result<(), Fault> {
        let now = Instant::now();
        if self.strikes(Hazard::ProviderThrottles) {
            self.chaos.throttled_until = Some(now + self.millis(100..3_000));
        }
        let cause = if self.chaos.throttled_until > Some(now) {
            "too many requests"
        } else if self.strikes(Hazard::SessionExpires) {
            // The watch goes with the session.
            let process = self.process(process);
            process.news = Some(Changed::Everything);
            process.signal.notify_one();
            return Err(Fault::Refused("the session has expired".to_owned()));
        } else if self.strikes(Hazard::LostCall) {
            "timed out"
        } else {
            return Ok(());
        };
        Err(Fault::Unreachable(cause.to_owned()))
    }
}

impl Provider for Hostile {
    type Seen = Seen;

    fn offers(&self) -> Vec<&'static str> {
        super::stage::prepared().offers.iter().map(String::as_str).collect()
    }

    async fn survey(&self) -> Result<Vec<Marked>, Fault> {
        self.world.latency().await;
        let mut world = self.world.lock();
        world.admit(self.process)?;
        world.process(self.process).cache.clear();
        Ok([self.plain.marked(&world), world.chaos.copies.clone()].concat())
    }

    async fn changed(&self) -> Changed {
        let signal = self.world.lock().process(self.process).signal.clone();
        loop {
            signal.notified().await;
            self.world.latency().await;
            if let Some(news) = self.world.lock().process(self.process).news.take() {
                return news;
            }
        }
    }

    async fn observe(&self, job: &Job) -> Result<(Observed, Seen), Fault> {
        self.world.latency().await;
        let (mut world, id) = (self.world.lock(), &job.intent.id);
        world.admit(self.process)?;
        let resource = world.cached_or_fresh(self.process, job);
        let mut observed = observed(&mut world, job, resource.as_ref());
        match &mut observed {
            Observed::Absent if world.is_taken(job) => observed = Observed::Foreign("someone's".to_owned()),
            Observed::Ours(found) => {
                found.paused = world.chaos.marked.contains(id).then(|| id.to_string());
                let is_blocked = !job.intent.is_live() && world.chaos.blocked.contains(id);
                found.blockers.extend(is_blocked.then(|| "someone's disk".to_owned()));
            }
            _ => {}
        }
        Ok((observed.clone(), Seen { observed, state: resource.map(|it| it.state) }))
    }

    async fn apply(&self, job: &Job, step: Step, seen: Seen) -> Result<String, Fault> {
        let delay = {
            let mut world = self.world.lock();
            world.judge_write(self.process, job, step, &seen.observed);
            world.admit(self.process)?;
            let longest = if world.strikes(Hazard::SlowWrite) { 4_000 } else { 80 };
            let delay = world.millis(1..longest);
            world.expect_arrival(delay);
            world.chaos.writes_in_flight += 1;
            delay
        };
        let (world, plain, process, job) = (self.world.clone(), self.plain.clone(), self.process, job.clone());
        // A task of its own, because killing the agent does not call back what it has sent.
        let sent = tokio::spawn(async move {
            sleep(delay).await;
            world.lock().land(&plain, process, &job, step, &seen)
        });
        sent.await.unwrap()?;
        self.world.latency().await;
        if self.world.lock().strikes(Hazard::TimeoutAfterSuccess) {
            return Err(Fault::Unreachable("timed out".to_owned()));
        }
        Ok(format!("{step:?}"))
    }

    async fn close(&self) {}
}
