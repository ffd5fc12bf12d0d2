//! Pauses, freezes and accepting drift.

use super::{Client, Result, path};
use crate::model::{
    api::{Kind, Outcome},
    drift::{AcceptDrift, FreezeRequest, Pause, PauseRequest, Unpause},
    names::EnvironmentName,
};

impl Client {
    pub async fn pause(&self, system: &str, request: &PauseRequest) -> Result<Pause> {
        self.post(path(Kind::LiveSystem, system).chain(["pause"]), request).await
    }

    pub async fn unpause(&self, system: &str, request: &Unpause) -> Result<()> {
        self.post(path(Kind::LiveSystem, system).chain(["unpause"]), request).await
    }

    pub async fn accept_drift(&self, system: &str, request: &AcceptDrift) -> Result<Outcome> {
        self.post(path(Kind::LiveSystem, system).chain(["accept-drift"]), request).await
    }

    pub async fn freeze(&self, environment: &EnvironmentName, request: &FreezeRequest) -> Result<Pause> {
        self.call_environment(environment, "freeze", request).await
    }

    pub async fn unfreeze(&self, environment: &EnvironmentName) -> Result<()> {
        self.call_environment(environment, "unfreeze", &()).await
    }
}
