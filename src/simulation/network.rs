//! Calls from an agent to `control`, delayed, and lost on the way there or back.

use std::sync::Arc;

use super::Shared;
use crate::{
    agent::ControlPlane,
    control::{Control, Principal},
    model::{
        api::{Reason, Refusal},
        names::EnvironmentName,
        protocol::{Assignments, Cursor, Heartbeat, Reports, Standing},
    },
};

pub(super) struct Network {
    pub world: Shared,
    pub principal: Principal,
    pub environment: EnvironmentName,
}

impl Network {
    async fn leg(&self, what: &str) -> Result<Arc<Control>, Refusal> {
        self.world.latency().await;
        let mut world = self.world.lock();
        world
            .control
            .clone()
            .filter(|_| !world.fails(what))
            .ok_or_else(|| Reason::Unavailable.because("the connection broke"))
    }

    /// An answer from a server that has stopped since never arrives.
    async fn answer<T>(&self, from: &Arc<Control>, answer: Result<T, Refusal>) -> Result<T, Refusal> {
        if Arc::ptr_eq(from, &self.leg("a reply").await?) {
            answer
        } else {
            Err(Reason::Unavailable.because("the server restarted"))
        }
    }
}

impl ControlPlane for Network {
    async fn heartbeat(&self, beat: Heartbeat) -> Result<Standing, Refusal> {
        let control = self.leg("a heartbeat").await?;
        self.answer(&control, control.heartbeat(&self.principal, &self.environment, &beat).await).await
    }

    async fn assignments(&self, cursor: Option<Cursor>) -> Result<Assignments, Refusal> {
        let control = self.leg("a poll").await?;
        self.answer(&control, control.assignments(&self.principal, &self.environment, cursor).await).await
    }

    async fn report(&self, batch: Reports) -> Result<(), Refusal> {
        let control = self.leg("a report").await?;
        self.answer(&control, control.report(&self.principal, &self.environment, &batch).await).await
    }
}
