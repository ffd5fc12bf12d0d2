//! A virtual machine on vSphere.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    offer::{Context, LinkRule, Offer, Parameters, Typed, require},
    port_group,
};
use crate::model::{
    documents::ProviderKind,
    fractal::LinkKind,
    keyword::keywords,
    problem::{Path, Problem, choices},
    quantity::Size,
};

pub static OFFER: Offer = Offer {
    name: "NetworkAndCompute.IaaS.VsphereVm",
    service: "NetworkAndCompute.IaaS.VirtualMachine",
    component: "NetworkAndCompute.VirtualMachine",
    aliases: &[],
    provider: ProviderKind::Vsphere,
    description: "A VM cloned from a template, with one NIC for each network Link.",
    holds_data: true,
    host: None,
    links: &[LinkRule { kind: LinkKind::Network, to: port_group::COMPONENT, injects: &[], needs: None }],
    outputs: &[("name", "The VM's name."), ("privateIp", "The address of its first NIC, once the guest reports one.")],
    typed: Typed::of::<Vm>(),
};

keywords!(Power { On = "on", Off = "off" });

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Vm {
    /// One of the Environment's `images`. The template behind it is pinned at creation.
    #[schemars(extend("x-impact" = "destructive"))]
    pub image: String,
    /// Virtual CPUs.
    #[schemars(extend("x-impact" = "restart"))]
    pub cpus: u16,
    /// Memory, in multiples of 4Mi.
    #[schemars(extend("x-impact" = "restart"))]
    pub memory: Size,
    /// Whether it runs.
    #[schemars(extend("x-impact" = "restart"))]
    pub power: Power,
}

impl Default for Vm {
    fn default() -> Self {
        Self { image: "linux".to_owned(), cpus: 2, memory: Size::gib(4), power: Power::On }
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VmFacts {
    /// The name or inventory path of the template or VM to clone.
    #[schemars(extend("x-impact" = "destructive"))]
    pub template: String,
    /// The existing port group of a VM that has no network Link.
    #[schemars(extend("x-impact" = "in-place"))]
    pub port_group: Option<String>,
}

impl Parameters for Vm {
    type Facts = VmFacts;

    fn check(&self) -> Vec<Problem> {
        let rules = [
            require((1..=768).contains(&self.cpus), "cpus", "must be between 1 and 768"),
            require(self.memory.mib.is_multiple_of(4), "memory", "must be a multiple of 4Mi"),
        ];
        rules.into_iter().flatten().collect()
    }

    fn place(&self, context: &Context, before: Option<(Self, VmFacts)>) -> Result<VmFacts, Problem> {
        const NICS: usize = 10;
        let (environment, images) = (&context.environment.metadata.name, &context.environment.spec.images);
        let pinned = before.filter(|(old, _)| old.image == self.image).map(|(_, facts)| facts.template);
        let template = pinned.or_else(|| images.get(&self.image).cloned()).ok_or_else(|| {
            let fix = choices(&self.image, images.keys());
            Path::of("image").problem(format!("Environment `{environment}` has no image `{}`; {fix}", self.image))
        })?;
        let port_group = match context.links.len() {
            0 => Some(context.network("default")?.port_group.clone().ok_or_else(|| {
                Path::default().problem(format!(
                    "the `default` network of Environment `{environment}` is a VLAN; link the VM to a `{}` component",
                    port_group::COMPONENT
                ))
            })?),
            1..=NICS => None,
            _ => return Err(Path::default().problem(format!("a VM has at most {NICS} NICs; remove a network Link"))),
        };
        Ok(VmFacts { template, port_group })
    }
}
