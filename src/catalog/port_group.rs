//! A network on vSphere.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::offer::{Context, Offer, Parameters, Typed};
use crate::model::{documents::ProviderKind, problem::Problem};

pub const COMPONENT: &str = "NetworkAndCompute.VirtualNetwork";

pub static OFFER: Offer = Offer {
    name: "NetworkAndCompute.IaaS.VspherePortGroup",
    service: "NetworkAndCompute.IaaS.VirtualNetwork",
    component: COMPONENT,
    aliases: &[],
    provider: ProviderKind::Vsphere,
    description: "A distributed port group on the network's VLAN, or the existing port group that the network names.",
    holds_data: false,
    host: None,
    links: &[],
    outputs: &[("portGroup", "The port group's name."), ("vlan", "Its VLAN, if fractald made it.")],
    typed: Typed::of::<PortGroup>(),
};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PortGroup {
    /// One of the Environment's `networks`.
    #[serde(default = "default_network")]
    #[schemars(extend("x-impact" = "replace"))]
    pub network: String,
}

fn default_network() -> String {
    "default".to_owned()
}

/// Exactly one is set.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PortGroupFacts {
    /// The VLAN of a port group of our own.
    #[schemars(extend("x-impact" = "in-place"))]
    pub vlan: Option<u16>,
    /// A port group that exists already, and is never changed.
    #[schemars(extend("x-impact" = "replace"))]
    pub port_group: Option<String>,
}

impl Parameters for PortGroup {
    type Facts = PortGroupFacts;

    fn check(&self) -> Vec<Problem> {
        Vec::new()
    }

    fn place(&self, context: &Context, _: Option<(Self, PortGroupFacts)>) -> Result<PortGroupFacts, Problem> {
        let network = context.network(&self.network)?;
        Ok(PortGroupFacts { vlan: network.vlan, port_group: network.port_group.clone() })
    }
}
