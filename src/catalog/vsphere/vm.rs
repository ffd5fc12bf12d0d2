//! A virtual machine on vSphere.

use std::num::NonZeroU16;

use super::{
    disk::{self, Disks},
    links,
    machine::{self, Before, Machine, MachineFacts, on_a_vm},
    windows::Windows,
};
use crate::{
    catalog::{
        Context, LinkRule, Offer, Peer, cloud_init, components,
        link::is_sql,
        parameters::{Parameters, require},
    },
    model::{
        environment::ProviderKind,
        keyword::keywords,
        link::LinkKind,
        problem::{Path, Problem},
        quantity::Usage,
        secret::SecretRef,
    },
};

pub const NAME: &str = "NetworkAndCompute.IaaS.VsphereVm";

pub(super) fn offer() -> Offer {
    let description = "A VM cloned from a template, with one NIC for each Link to a network or a subnet.";
    let (service, component) = ("NetworkAndCompute.IaaS.VirtualMachine", components::VIRTUAL_MACHINE);
    let database = LinkRule::new(LinkKind::Storage, components::DATABASE)
        .injects(&["HOST", "PORT", "NAME", "USERNAME", "PASSWORD", "SSLMODE", "SSLROOTCERT"])
        .prefix("DB")
        .settings(&["access", "format", "consistency"])
        .remote();
    let offer = machine::offer(Offer::new::<Vm>(NAME, service, component, ProviderKind::Vsphere, description))
        .holding_data()
        .link(database)
        .link(LinkRule::new(LinkKind::Network, components::UNMANAGED).injects(&["HOST", "PORT"]).remote())
        .output("host", "Its first address, if it has `ports`.")
        .output("port", "The first of its `ports`.");
    let traffic = |target| {
        let rule = LinkRule::new(LinkKind::Network, target).injects(&["HOST", "PORT"]);
        rule.settings(&["protocol", "ports", "authentication"]).remote()
    };
    let targets =
        [components::VIRTUAL_MACHINE, components::LOAD_BALANCER, components::API_GATEWAY, components::WORKLOAD];
    let offer = targets.into_iter().map(traffic).fold(offer, Offer::link);
    Offer { replicated: true, ..offer }
}

keywords!(Power { On = "on", Off = "off" });

on_a_vm! {
    #[serde(deny_unknown_fields)]
    pub struct Vm {
        /// Whether it runs.
        #[schemars(extend("x-impact" = "restart"))]
        power: Power = Power::On,
        /// How many such VMs there are. A DRS rule keeps them on different hosts.
        #[schemars(extend("x-impact" = "in-place"))]
        replicas: NonZeroU16 = NonZeroU16::MIN,
        /// More disks by name, as in `{data: {size: 50Gi, mount: /srv/data, storageClass: fast}}`. They only grow.
        #[schemars(extend("x-impact" = "in-place"))]
        disks: Disks = Disks::new(),
        /// The ports that it serves. The guest's firewall closes them to all but its Links.
        #[schemars(extend("x-impact" = "in-place"))]
        ports: Vec<NonZeroU16> = Vec::new(),
        /// cloud-init's user data, as text. After a change the VM restarts, and cloud-init runs again.
        #[serde(skip_serializing_if = "Option::is_none")]
        #[schemars(extend("x-impact" = "restart"))]
        user_data: Option<String> = None,
        /// Customizes a Windows template: `{adminPassword, productKey, timeZone, domain: {name, username, password}}`.
        /// The passwords and the key are secret references.
        #[serde(skip_serializing_if = "Option::is_none")]
        #[schemars(extend("x-impact" = "destructive"))]
        windows: Option<Windows> = None,
        /// The instance UUID of an existing VM to take over, in place of a clone. `fractald import` writes it.
        #[serde(skip_serializing_if = "Option::is_none")]
        #[schemars(extend("x-impact" = "destructive"))]
        adopt: Option<String> = None,
    }
}

impl Parameters for Vm {
    type Facts = MachineFacts;

    fn check(&self) -> Vec<Problem> {
        let rules =
            [cloud_init::check_user_data(self.user_data.as_deref()), self.windows.as_ref().and_then(Windows::check)];
        [Machine::of(self).check(), disk::check(&self.disks), rules.into_iter().flatten().collect()].concat()
    }

    fn usage(&self) -> Usage {
        Machine::of(self).usage(&self.disks)
    }

    fn secrets(&self) -> Vec<SecretRef> {
        self.windows.as_ref().map(Windows::secrets).unwrap_or_default()
    }

    fn place(&self, context: &Context, before: Option<(Self, MachineFacts)>) -> Result<MachineFacts, Problem> {
        let is_same = |old: &Self| (&old.image, &old.windows, &old.adopt) == (&self.image, &self.windows, &self.adopt);
        let before = before.filter(|(old, _)| is_same(old));
        before.iter().try_for_each(|(old, _)| disk::only_grow(&old.disks, &self.disks))?;
        if let Some(uuid) = &self.adopt {
            return self.adopting(uuid, context);
        }
        let before = before.map(|(old, facts)| Before { machine: Machine::of(&old), facts });
        links::targets(context).try_for_each(reachable).map_err(|cause| Path::default().problem(cause))?;
        let facts = Machine::of(self).place(context, &self.disks, None, before.as_ref())?;
        if self.windows.is_some() { self.on_windows(context, facts, before) } else { Ok(facts) }
    }

    fn admit(&self, _: &MachineFacts, consumer: &Peer) -> Result<(), String> {
        if self.windows.is_some() {
            return Err("the agent cannot set the firewall of a Windows guest; use `dependsOn`".to_owned());
        }
        if self.adopt.is_some() {
            return Err("the agent cannot set the firewall of an adopted VM; use `dependsOn`".to_owned());
        }
        if self.power == Power::Off && consumer.offer.component != components::LOAD_BALANCER {
            return Err("it has `power: off`, and so no address; remove the Link, or let it run".to_owned());
        }
        links::admit(&self.ports, consumer)
    }
}

impl Vm {
    /// Nothing of ours runs in the guest of an adopted VM, and it takes no default from its Environment.
    fn adopting(&self, uuid: &str, context: &Context) -> Result<MachineFacts, Problem> {
        const CLONED: &str = "needs a VM that fractald has made; remove it, or `adopt`";
        let is_uuid = uuid::Uuid::try_parse(uuid).is_ok_and(|parsed| parsed.to_string() == uuid);
        let mut links = context.links.iter().filter(|peer| peer.offer.component != components::VIRTUAL_NETWORK);
        let rules = [
            require(is_uuid, "adopt", "must be a VM's id as `fractald discover` shows it"),
            require(self.image == machine::DEFAULT_IMAGE, "image", CLONED),
            require(self.replicas.get() == 1, "replicas", CLONED),
            require(self.user_data.is_none(), "userData", CLONED),
            require(self.ssh_keys.is_empty(), "sshKeys", CLONED),
            require(self.ports.is_empty(), "ports", CLONED),
            require(self.windows.is_none(), "windows", CLONED),
            require(
                self.disks.values().all(|disk| disk.mount.is_none()),
                "disks",
                "cannot have a `mount` with `adopt`",
            ),
            links.next().map(|peer| Path::default().problem(format!("its Link to `{}` {CLONED}", peer.link.peer_name))),
        ];
        rules.into_iter().flatten().next().map_or(Ok(()), Err)?;
        Ok(MachineFacts {
            storage_policy: self.storage_class.as_ref().map(|class| context.storage_class(class)).transpose()?,
            disk_policies: disk::policies(context, &self.disks)?,
            ..MachineFacts::default()
        })
    }

    /// Windows is customized once, and nothing of ours runs in it.
    fn on_windows(
        &self,
        context: &Context,
        facts: MachineFacts,
        before: Option<Before>,
    ) -> Result<MachineFacts, Problem> {
        const LINUX: &str = "needs a Linux guest with cloud-init; remove it, or `windows`";
        let rules = [
            require(self.user_data.is_none(), "userData", LINUX),
            require(self.ssh_keys.is_empty(), "sshKeys", LINUX),
            require(self.ports.is_empty(), "ports", LINUX),
            require(self.disks.values().all(|disk| disk.mount.is_none()), "disks", "cannot have a `mount` on Windows"),
            links::targets(context)
                .next()
                .map(|peer| Path::default().problem(format!("its Link to `{}` {LINUX}", peer.link.peer_name))),
        ];
        if let Some(problem) = rules.into_iter().flatten().next() {
            return Err(problem);
        }
        let Some(old) = before.map(|old| old.facts) else { return Ok(facts) };
        if old.template != facts.template {
            let message = "a Windows VM is customized only once, so it cannot be reimaged; replace it instead";
            return Err(Path::default().problem(message));
        }
        let held = |facts: &MachineFacts| Vec::from_iter(facts.addresses.iter().map(|it| (it.nic, it.address)));
        if held(&old) != held(&facts) {
            let message = "a Windows VM gets its static addresses at creation only; keep its Links to subnets";
            return Err(Path::default().problem(message));
        }
        Ok(MachineFacts { addresses: old.addresses, ..facts })
    }
}

/// Whether a VM can use what it links to.
fn reachable(peer: &Peer) -> Result<(), String> {
    let (name, settings) = (&peer.link.peer_name, &peer.link.settings);
    links::without_certificates(settings)?;
    if let Some(format) = settings.format.as_ref().filter(|format| !is_sql(format)) {
        return Err(format!("`{name}` holds `sql`, not `{format}`; correct the Link's `format`"));
    }
    let is_entrance = [components::LOAD_BALANCER, components::API_GATEWAY].contains(&peer.offer.component.as_str());
    if peer.offer.provider == Some(ProviderKind::OpenShift) && !is_entrance {
        return Err(format!(
            "the address of `{name}` works only inside its cluster; link to a load balancer or a gateway in front of \
             it, or place it on vSphere"
        ));
    }
    Ok(())
}
