//! The container platform: a namespace that is closed and bounded from the start.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::offer::{Context, NoFacts, Offer, Parameters, Typed, require};
use crate::model::{
    documents::ProviderKind,
    problem::Problem,
    quantity::{Cpu, Size},
};

pub const COMPONENT: &str = "NetworkAndCompute.ContainerPlatform";

pub static OFFER: Offer = Offer {
    name: "NetworkAndCompute.PaaS.OpenshiftNamespace",
    service: "NetworkAndCompute.PaaS.ContainerPlatform",
    component: COMPONENT,
    aliases: &["Compute.ContainerOrchestrator", "Compute.PaaS.Kubernetes"],
    provider: ProviderKind::OpenShift,
    description: "A namespace with a quota, restricted pod security and a default-deny network policy.",
    holds_data: false,
    host: None,
    links: &[],
    outputs: &[("namespace", "The namespace's name.")],
    typed: Typed::of::<Platform>(),
};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Platform {
    /// The CPU that its pods may request in total.
    #[schemars(extend("x-impact" = "in-place"))]
    pub cpu: Cpu,
    /// The memory that its pods may request in total.
    #[schemars(extend("x-impact" = "in-place"))]
    pub memory: Size,
    /// The storage that its claims may request in total.
    #[schemars(extend("x-impact" = "in-place"))]
    pub storage: Size,
    /// The most pods that it may hold.
    #[schemars(extend("x-impact" = "in-place"))]
    pub pods: u32,
}

impl Default for Platform {
    fn default() -> Self {
        Self { cpu: Cpu { millis: 16_000 }, memory: Size::gib(64), storage: Size::gib(1024), pods: 100 }
    }
}

impl Parameters for Platform {
    type Facts = NoFacts;

    fn check(&self) -> Vec<Problem> {
        Vec::from_iter(require(self.pods > 0, "pods", "must be at least 1"))
    }

    fn place(&self, _: &Context, _: Option<(Self, NoFacts)>) -> Result<NoFacts, Problem> {
        Ok(NoFacts {})
    }
}
