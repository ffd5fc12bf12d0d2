//! The way from an agent to the server at its worst. It notes for the judge what each process has been told.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, sleep};
use uuid::Uuid;

use super::{hazards::Hazard, stage::prepared};
use crate::{
    agent::ControlPlane,
    control::Control,
    model::{
        api::{Reason, Refusal},
        protocol::{Assignments, Cursor, Heartbeat, Reports, Standing},
    },
    simulation::Shared,
};

pub struct Hostile {
    pub world: Shared,
    pub process: Uuid,
}

fn broken() -> Refusal {
    Reason::Unavailable.because("the connection broke")
}

impl Hostile {
    async fn leg(&self, loss: Hazard) -> Result<Arc<Control>, Refusal> {
        self.world.latency().await;
        let mut world = self.world.lock();
        let is_cut = world.process(self.process).cut_until > Some(Instant::now());
        world.control.clone().filter(|_| !is_cut && !world.strikes(loss)).ok_or_else(broken)
    }

    fn deliver_later<F: Future + Send>(&self, serve: impl FnOnce(Arc<Control>) -> F + Send + 'static) {
        let (world, process, delay) = (self.world.clone(), self.process, self.world.lock().delay());
        world.lock().expect_arrival(delay);
        tokio::spawn(async move {
            sleep(delay).await;
            let Some(control) = world.lock().control.clone() else { return };
            if !world.lock().process(process).is_alive {
                world.lock().count(Hazard::RequestOutlivesAgent);
            }
            serve(control).await;
        });
    }

    async fn exchange<T: Send, F: Future<Output = Result<T, Refusal>> + Send>(
        &self,
        serve: impl FnOnce(Arc<Control>) -> F + Clone + Send + 'static,
    ) -> Result<T, Refusal> {
        let strikes = |hazard| self.world.lock().strikes(hazard);
        let control = self.leg(Hazard::LostRequest).await?;
        if strikes(Hazard::ServerThrottles) {
            sleep(Duration::from_secs(1)).await;
            return Err(Reason::Throttled.because("too many requests"));
        }
        if strikes(Hazard::LateRequest) {
            self.deliver_later(serve);
            return Err(broken());
        }
        if strikes(Hazard::RepeatedRequest) {
            self.deliver_later(serve.clone());
        }
        let answer = serve(control.clone()).await;
        if strikes(Hazard::LateReply) {
            let delay = self.world.lock().delay();
            self.world.lock().expect_arrival(delay);
            sleep(delay).await;
        }
        // An answer from a server that has stopped since never arrives.
        if Arc::ptr_eq(&control, &self.leg(Hazard::LostReply).await?) { answer } else { Err(broken()) }
    }
}

impl ControlPlane for Hostile {
    async fn heartbeat(&self, beat: Heartbeat) -> Result<Standing, Refusal> {
        let world = self.world.clone();
        let serve = move |control: Arc<Control>| async move {
            let hold = world.lock().chaos.judge.hold;
            let standing = control.heartbeat(&prepared().agent, &prepared().site, &beat).await?;
            if standing.term.is_some() {
                world.lock().process(beat.process).granted = Some(Instant::now());
            }
            Ok((standing, hold))
        };
        let (standing, hold) = self.exchange(serve).await?;
        let mut world = self.world.lock();
        let process = world.process(self.process);
        process.hear_of(hold);
        if std::mem::replace(&mut process.term, standing.term) != standing.term {
            (process.cursor, process.pauses) = Default::default();
        }
        Ok(standing)
    }

    async fn assignments(&self, cursor: Option<Cursor>) -> Result<Assignments, Refusal> {
        let (world, term) = (self.world.clone(), self.world.lock().process(self.process).term);
        let serve = move |control: Arc<Control>| async move {
            let sent = control.assignments(&prepared().agent, &prepared().site, cursor).await?;
            Ok((sent, world.lock().chaos.judge.hold))
        };
        let (sent, hold) = self.exchange(serve).await?;
        let mut world = self.world.lock();
        let process = world.process(self.process);
        // An agent rightly drops the answer to a poll of an earlier term.
        if (process.term, process.cursor) == (term, cursor) {
            process.cursor = Some(sent.cursor);
            process.hear_of(hold);
            let paused = sent.systems.iter().filter(|it| !it.terms.pauses.is_empty());
            paused.for_each(|it| _ = process.pauses.entry(it.system.uid).or_insert_with(Instant::now));
        }
        for it in sent.systems.iter().filter(|it| it.terms.pauses.is_empty()) {
            process.pauses.remove(&it.system.uid);
        }
        Ok(sent)
    }

    async fn report(&self, batch: Reports) -> Result<(), Refusal> {
        self.exchange(|control| async move { control.report(&prepared().agent, &prepared().site, &batch).await }).await
    }
}
