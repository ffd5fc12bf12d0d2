//! A vCenter simulator as a [`Platform`].

use reqwest::Method;
use serde_json::json;

use super::{
    platform::Platform,
    proxy::{Call, Class, Fault, Peer, Request},
};
use crate::support::vcenter::{Vcenter, is_write};

pub struct Vsphere(Vcenter);

fn classify(Request { method, target, body, .. }: &Request) -> Call {
    let between = |start: &str, end: char| Some(body.split_once(start)?.1.split_once(end)?.0);
    if target.starts_with("/rest/") {
        let reads = *method == Method::GET || ["/session", "=list-", "=find"].iter().any(|it| target.contains(it));
        let class = if reads { Class::Read } else { Class::Write };
        return Call { class, kind: format!("REST {method}"), subject: format!("{target} {body}") };
    }
    let kind = between("<soapenv:Body><", ' ').unwrap_or("RetrieveVersions").to_owned();
    let class = match &*kind {
        "WaitForUpdatesEx" => Class::Watch,
        kind if is_write(kind) => Class::Write,
        _ => Class::Read,
    };
    let subject = [between("<_this ", '<'), between("<name>", '<')].map(Option::unwrap_or_default).join(" ");
    Call { class, kind, subject }
}

impl Platform for Vsphere {
    const ENVIRONMENT: &str = "dc1";
    const WHOLE: &str = "net: {type: NetworkAndCompute.VirtualNetwork, parameters: {network: apps}, tags: {v: vGIB}}, \
        vm: {type: NetworkAndCompute.VirtualMachine, tags: {team: shop}, links: [{to: net, kind: network}], \
             parameters: {replicas: 2, cpus: '${inputs.size}', disks: {data: {size: GIBGi}}}}";
    const CONSENT: &str = "--confirm vm --confirm vm.2";
    const SMALL: &str = "net: {type: NetworkAndCompute.VirtualNetwork, parameters: {network: apps}}, \
        vm: {type: NetworkAndCompute.VirtualMachine, protected: false, links: [{to: net, kind: network}]}";
    const SMALL_RESOURCES: usize = 2;
    const PART: &str = "{type: NetworkAndCompute.VirtualMachine}";
    const WATCH_FAULTS: &[Fault] = &[Fault::Status(410), Fault::HalfReply, Fault::Silence];

    fn start() -> Self {
        let vcenter = Vcenter::start();
        // So that an agent that is killed after the call finds the task still running.
        vcenter.order("clone-delay?ms=1500");
        Self(vcenter)
    }

    fn peer(&self) -> Peer {
        let [authority, certificate, key] =
            ["vcenter-ca.pem", "vcenter.pem", "vcenter.key"].map(|it| self.0.lab.path(it));
        Peer { address: self.0.address(), authority, certificate, key, classify }
    }

    fn config(&self, address: &str) -> String {
        self.0.agent_config_with(json!({"url": address}))
    }

    fn writes(&self) -> usize {
        self.0.writes().values().sum()
    }

    fn resources(&self, prefix: &str) -> Vec<String> {
        let vms =
            self.0.vms().into_iter().map(|vm| {
                format!("{} {} {:?}", vm.name, vm.moid, Vec::from_iter(vm.disks.iter().map(|disk| &disk.uuid)))
            });
        let rules = self.0.rules().into_iter().map(|members| members.join(" apart from "));
        let mut all = Vec::from_iter(vms.chain(self.0.port_groups().into_iter().map(|it| it.name)).chain(rules));
        all.retain(|line| line.starts_with(prefix) || line.is_empty());
        all.sort();
        all
    }

    fn assert_whole(&self, _: &str, size: u64, gib: u64) {
        let (network, vms) = (self.0.only_port_group().name, self.0.vms());
        for vm in &vms {
            assert_eq!((vm.summary(), vm.extra_disks()), (format!("{size} CPUs, 4 GiB, poweredOn"), vec![gib]));
            assert_eq!([&vm.networks[..], &vm.tags[..]].concat(), [&network, "team=shop"]);
        }
        assert_eq!((vms.len(), self.0.rules().concat().len()), (2, 2));
        // A second attempt at the same name would be refused, and leave no trace but here.
        assert_eq!(["CloneVM_Task", "AddDVPortgroup_Task"].map(|method| self.0.calls(method)), [2, 1]);
    }

    fn drift(&self, system: &str, value: usize) -> String {
        let network = self.0.port_groups().into_iter().find(|it| it.name.starts_with(system)).unwrap().name;
        self.0.order(&format!("portgroup?name={network}&action=setvlan&vlan={}", 900 + value));
        format!("net vlan: wanted 120, found {}, repaired", 900 + value)
    }

    fn shows_drift(_: &str) -> bool {
        true
    }
}
