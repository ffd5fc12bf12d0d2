//! What the Offers that run on a VM share: its size, its place, and what the Environment adds.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    address::{self, Address},
    disk::{self, Disks},
    links,
};
use crate::{
    catalog::{Context, LinkRule, Offer, cloud_init, components, parameters::require},
    model::{
        environment::EnvironmentSpec,
        is_default,
        keyword::keywords,
        link::LinkKind,
        problem::{Path, Problem, choices},
        quantity::Usage,
    },
};

const MOST_NICS: usize = 10;

keywords!(Restart { WhenNeeded = "whenNeeded", Never = "never" });

/// Declares a parameter type with the parameters that every VM has, followed by its own and their defaults.
macro_rules! on_a_vm {
    ($(#[$meta:meta])* pub struct $name:ident { $($(#[$each:meta])* $field:ident: $type:ty = $default:expr,)* }) => {
        #[derive(Debug, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(default, rename_all = "camelCase")]
        $(#[$meta])*
        pub struct $name {
            /// One of the Environment's `images`. The template behind it is pinned at creation.
            #[schemars(extend("x-impact" = "destructive"))]
            pub image: String,
            /// Virtual CPUs.
            #[schemars(extend("x-impact" = "restart"))]
            pub cpus: u16,
            /// Memory, in multiples of 4Mi.
            #[schemars(extend("x-impact" = "restart"))]
            pub memory: $crate::model::quantity::Size,
            /// Whether the agent may shut the guest down for a change. With `never`, the change waits for you.
            #[schemars(extend("x-impact" = "in-place"))]
            pub restart: $crate::catalog::vsphere::machine::Restart,
            /// OpenSSH public keys for the template's default user.
            #[schemars(extend("x-impact" = "in-place"))]
            pub ssh_keys: Vec<String>,
            /// One of the Environment's `storageClasses`, which name storage policies. Left out: its `default`.
            #[serde(skip_serializing_if = "Option::is_none")]
            #[schemars(extend("x-impact" = "in-place"))]
            pub storage_class: Option<String>,
            /// A folder below the agent's own, as in `shop/prod`. It is created if missing.
            #[serde(skip_serializing_if = "Option::is_none")]
            #[schemars(extend("x-impact" = "in-place"))]
            pub folder: Option<String>,
            /// An existing resource pool below the agent's own, as in `shop/prod`.
            #[serde(skip_serializing_if = "Option::is_none")]
            #[schemars(extend("x-impact" = "in-place"))]
            pub resource_pool: Option<String>,
            $($(#[$each])* pub $field: $type,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self {
                    image: $crate::catalog::vsphere::machine::DEFAULT_IMAGE.to_owned(),
                    cpus: 2,
                    memory: $crate::model::quantity::Size::gib(4),
                    restart: $crate::catalog::vsphere::machine::Restart::WhenNeeded,
                    ssh_keys: Vec::new(),
                    storage_class: None,
                    folder: None,
                    resource_pool: None,
                    $($field: $default,)*
                }
            }
        }
    };
}
pub(super) use on_a_vm;

pub const DEFAULT_IMAGE: &str = "linux";

on_a_vm! {
    /// The common part of any such parameters.
    pub struct Machine {}
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MachineFacts {
    /// The name or inventory path of the template or VM to clone, or `library:LIBRARY/ITEM`.
    /// It changes by reimaging, or with a parameter that replaces the VM. An adopted VM has none.
    #[schemars(extend("x-impact" = "restart"))]
    pub template: String,
    /// Set once it has been reimaged, and says so in a preview.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-impact" = "restart"))]
    pub system_disk: Option<String>,
    /// The existing port group of a VM that has no Link to a network.
    #[schemars(extend("x-impact" = "in-place"))]
    pub port_group: Option<String>,
    /// Of the NICs that do not use DHCP.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("x-impact" = "restart"))]
    pub addresses: Vec<Address>,
    /// Those that it had before. Its guest may use them until it restarts, so nobody else gets them.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("x-impact" = "in-place"))]
    pub former_addresses: Vec<Address>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-impact" = "in-place"))]
    pub storage_policy: Option<String>,
    /// Of the disks that have a class of their own.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("x-impact" = "in-place"))]
    pub disk_policies: BTreeMap<String, String>,
}

/// What a VM was last compiled to, if that VM stays.
pub(super) struct Before {
    pub machine: Machine,
    pub facts: MachineFacts,
}

/// Adds the Links that give it NICs, and the outputs of every VM.
pub(super) fn offer(offer: Offer) -> Offer {
    offer
        .link(LinkRule::new(LinkKind::Network, components::VIRTUAL_NETWORK))
        .link(LinkRule::new(LinkKind::Network, components::SUBNET))
        .output("name", "The VM's name.")
        .output("privateIp", "The address of its first NIC: the static one, or the one that the guest reports.")
        .output("addresses", "The addresses of all its NICs, if it has several.")
}

impl Machine {
    pub(super) fn of(parameters: &impl Serialize) -> Self {
        Self::deserialize(crate::model::json(parameters)).expect("the macro gives both types these fields")
    }

    pub(super) fn check(&self) -> Vec<Problem> {
        const BELOW: &str = "must be names of up to 80 letters, digits, spaces and `._-`, joined by `/`";
        let rules = [
            require((1..=768).contains(&self.cpus), "cpus", "must be between 1 and 768"),
            require(self.memory.mib.is_multiple_of(4), "memory", "must be a multiple of 4Mi"),
            require(self.folder.as_deref().is_none_or(leads_down), "folder", BELOW),
            require(self.resource_pool.as_deref().is_none_or(leads_down), "resourcePool", BELOW),
        ];
        rules.into_iter().flatten().chain(cloud_init::check_ssh_keys(&self.ssh_keys)).collect()
    }

    /// The template's own disks are not counted: the server does not know their size.
    pub(super) fn usage(&self, disks: &Disks) -> Usage {
        let storage_mib = disks.values().map(|disk| disk.size.mib).sum();
        Usage { cpu_millis: u64::from(self.cpus) * 1000, memory_mib: self.memory.mib, storage_mib }
    }

    /// `special` names an image that is preferred to the default one.
    pub(super) fn place(
        &self,
        context: &Context,
        disks: &Disks,
        special: Option<&str>,
        before: Option<&Before>,
    ) -> Result<MachineFacts, Problem> {
        let (environment, images) = (&context.environment.metadata.name, &context.environment.spec.images);
        let pinned = before.filter(|_| !context.reimage).map(|old| &old.facts.template);
        let template = pinned.or(template(&context.environment.spec, &self.image, special)).ok_or_else(|| {
            let fix = choices(&self.image, images.keys());
            Path::of("image").problem(format!("Environment `{environment}` has no image `{}`; {fix}", self.image))
        })?;
        let system_disk = before.and_then(|Before { facts: old, .. }| {
            (old.template != *template).then(|| format!("replaced from {template}")).or(old.system_disk.clone())
        });
        let port_group = match links::nics(context).count() {
            0 => Some(context.network("default")?.port_group.clone().ok_or_else(|| {
                Path::default().problem(format!(
                    "the `default` network of Environment `{environment}` is a VLAN; link the VM to a `{}` component",
                    components::VIRTUAL_NETWORK
                ))
            })?),
            1..=MOST_NICS => None,
            _ => {
                let message = format!("a VM has at most {MOST_NICS} NICs; remove a Link to a network");
                return Err(Path::default().problem(message));
            }
        };
        let (addresses, former_addresses) = address::claim(context, before.map(|old| &old.facts))?;
        let storage_policy = match (&self.storage_class, before) {
            (Some(class), _) => Some(context.storage_class(class)?),
            // A default that the Environment gains later moves nobody's data.
            (None, Some(old)) if old.machine.storage_class.is_none() => old.facts.storage_policy.clone(),
            (None, _) => context.environment.spec.storage_classes.get("default").cloned(),
        };
        let disk_policies = disk::policies(context, disks)?;
        let template = template.clone();
        Ok(MachineFacts {
            template,
            system_disk,
            port_group,
            addresses,
            former_addresses,
            storage_policy,
            disk_policies,
        })
    }
}

/// What an image stands for at a site. `special` names one that is preferred to the default image.
pub fn template<'a>(site: &'a EnvironmentSpec, image: &str, special: Option<&str>) -> Option<&'a String> {
    special.filter(|_| image == DEFAULT_IMAGE).and_then(|name| site.images.get(name)).or(site.images.get(image))
}

fn leads_down(path: &str) -> bool {
    let plain = |name: &str| {
        name.len() <= 80
            && name.trim() == name
            && !name.trim_matches('.').is_empty()
            && name.chars().all(|c| c.is_ascii_alphanumeric() || " ._-".contains(c))
    };
    path.split('/').count() <= 8 && path.split('/').all(plain)
}
