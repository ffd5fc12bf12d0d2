//! What the compiler decides and the agent carries out.

use std::net::Ipv4Addr;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::{
    Object, is_default,
    link::{LinkKind, LinkSettings},
    names::{ComponentId, ComponentPath, EnvironmentName, SystemRef},
    secret::SecretRef,
    tags::Tags,
};

/// One component, with every choice made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Intent {
    pub id: ComponentId,
    pub name: ComponentPath,
    /// The name that it was created under, once that differs. Its resources keep their names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub created_as: Option<ComponentPath>,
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
    #[serde(default, skip_serializing_if = "is_default")]
    pub tags: Tags,
    /// The static addresses that it holds.
    #[serde(default, skip_serializing_if = "is_default")]
    pub addresses: Vec<Ipv4Addr>,
    /// The users' secrets that its parameters refer to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub secrets: Vec<SecretRef>,
    /// For the second and later replicas of a component, the first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replica_of: Option<ComponentId>,
    /// The component that this one runs in.
    pub host: Option<ComponentId>,
    /// Links from this component, other than to its host, in the Blueprint's order.
    pub links: Vec<Link>,
    /// Links to this component, other than from what runs in it.
    pub consumers: Vec<Link>,
    /// The host, every Link's target, and the Blueprint's `dependsOn`, wherever they are.
    pub depends_on: Vec<ComponentId>,
    /// The only thing that makes an agent delete.
    pub tombstone: Option<Tombstone>,
    /// Under a tombstone: its resources lose their mark, and stay.
    #[serde(default, skip_serializing_if = "is_default")]
    pub released: bool,
    /// The existing resource that it takes over. It is never created.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adopts: Option<String>,
    /// The same of its host.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host_adopts: Option<String>,
}

impl Intent {
    pub fn is_live(&self) -> bool {
        self.tombstone.is_none()
    }

    /// It is live, and a Blueprint has it: one of the components that rules and Policies see.
    pub fn is_declared(&self) -> bool {
        self.is_live() && self.role != Role::ImplicitHost
    }

    /// It is to be deleted, but not before others are ready.
    pub fn is_awaiting(&self) -> bool {
        self.tombstone.as_ref().is_some_and(|tombstone| !tombstone.after.is_empty())
    }

    /// What its resources' names are made from: a DNS label that never changes.
    pub fn stem(&self) -> String {
        self.created_as.as_ref().unwrap_or(&self.name).label().replace('.', "-")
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
    pub peer_name: ComponentPath,
    pub kind: LinkKind,
    /// What injected variables start with.
    pub prefix: String,
    #[serde(flatten)]
    pub settings: LinkSettings,
    /// Rises whenever the Link's credential must change.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rotation: u64,
    /// Set if the other end is in another system or Environment.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remote: Option<Remote>,
}

impl Link {
    /// The system at the other end, unless that is the one with this uid.
    pub fn foreign_system(&self, own: uuid::Uuid) -> Option<&SystemRef> {
        self.remote.as_ref().map(|remote| &remote.system).filter(|system| system.uid != own)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Remote {
    pub system: SystemRef,
    pub environment: EnvironmentName,
    /// That Environment's `egress`, if it is another one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub egress: Vec<IpNet>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tombstone {
    /// Live components that must be ready first: its replacement, and its former dependents.
    pub after: Vec<ComponentId>,
}
