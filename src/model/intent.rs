//! What the compiler decides and the agent carries out.

use serde::{Deserialize, Serialize};

use super::{
    Object,
    fractal::LinkKind,
    names::{ComponentId, ComponentName, EnvironmentName},
};

/// One component, with every choice made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Intent {
    pub id: ComponentId,
    pub name: ComponentName,
    pub environment: EnvironmentName,
    pub offer: String,
    /// Rises whenever anything else here changes.
    pub generation: u64,
    pub role: Role,
    pub protected: bool,
    /// The Offer's parameters, with defaults applied.
    pub parameters: Object,
    /// What the Environment contributes: the template behind an image name, a network's VLAN.
    pub facts: Object,
    /// The component that this one runs in.
    pub host: Option<ComponentId>,
    /// Links from this component, other than to its host, in the Blueprint's order.
    pub links: Vec<Link>,
    /// Links to this component, other than from what runs in it.
    pub consumers: Vec<Link>,
    /// The host, every Link's target, and the Blueprint's `dependsOn`.
    pub depends_on: Vec<ComponentId>,
    /// The only thing that makes an agent delete.
    pub tombstone: Option<Tombstone>,
}

impl Intent {
    pub fn is_live(&self) -> bool {
        self.tombstone.is_none()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Role {
    Plain,
    /// Where components without a `compute` Link run. It keeps its identity under any name.
    DefaultHost,
    /// A default host that the Blueprint does not mention.
    ImplicitHost,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Link {
    /// The component at the other end.
    pub peer: ComponentId,
    pub peer_name: ComponentName,
    pub kind: LinkKind,
    /// What injected variables start with.
    pub prefix: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tombstone {
    /// Live components that must be ready first: its replacement, and its former dependents. The server
    /// takes one in another environment off the list once it is ready.
    pub after: Vec<ComponentId>,
}
