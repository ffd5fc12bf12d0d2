//! Calls from an agent to `control`, delayed, and lost on the way there or back.

use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::Shared;
use crate::{
    agent::ControlPlane,
    control::{Control, Principal},
    model::{
        api::{Reason, Refusal},
        json,
        names::EnvironmentName,
        protocol::{Assignments, Cursor, Heartbeat, Reports, Standing},
    },
};

/// Sees each message as JSON, and may edit the server's assignments.
pub(super) type Wiretap = Box<dyn FnMut(&str, &mut Value) + Send>;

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

    fn tap(&self, what: &str, message: &impl Serialize) -> Option<Value> {
        let mut world = self.world.lock();
        let (wiretap, mut message) = (world.wiretap.as_mut()?, json(message));
        wiretap(what, &mut message);
        Some(message)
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
        self.tap("heartbeat", &beat);
        let standing =
            self.answer(&control, control.heartbeat(&self.principal, &self.environment, &beat).await).await?;
        self.tap("standing", &standing);
        Ok(standing)
    }

    async fn assignments(&self, cursor: Option<Cursor>) -> Result<Assignments, Refusal> {
        let control = self.leg("a poll").await?;
        let sent = self.answer(&control, control.assignments(&self.principal, &self.environment, cursor).await).await?;
        let read = |tapped: serde_json::Value| Assignments::read(&tapped.to_string()).unwrap();
        Ok(self.tap("assignments", &sent).map_or(sent, read))
    }

    async fn report(&self, batch: Reports) -> Result<(), Refusal> {
        let control = self.leg("a report").await?;
        self.tap("reports", &batch);
        self.answer(&control, control.report(&self.principal, &self.environment, &batch).await).await
    }
}
