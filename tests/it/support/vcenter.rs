//! A vCenter simulator of a test's own, seen and disturbed through its `/lab/` controls. Those use
//! govmomi's client, which shares no code with ours.

use std::{collections::BTreeMap, process::Command};

use base64::{Engine, engine::general_purpose::STANDARD};
use reqwest::{Certificate, Client, RequestBuilder};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{
    block_on, eventually,
    lab::Lab,
    site::{Ran, run},
};

/// The VM that the examples clone.
pub const TEMPLATE: &str = "DC0_C0_RP0_VM0";

pub struct Vcenter {
    pub lab: Lab,
    http: Client,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Vm {
    pub name: String,
    pub moid: String,
    pub folder: String,
    pub cpus: u32,
    #[serde(rename = "memoryMiB")]
    pub memory_mib: u64,
    pub power_state: String,
    pub change_version: String,
    pub extra_config: BTreeMap<String, String>,
    pub networks: Vec<String>,
    pub addresses: Vec<String>,
    pub macs: Vec<String>,
    /// How often its power has changed.
    pub boots: u32,
    pub pool: String,
    pub policy: String,
    pub disks: Vec<Disk>,
    /// As in `team=shop`.
    pub tags: Vec<String>,
    pub customization: Value,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Disk {
    pub uuid: String,
    pub kib: u64,
    pub file: String,
    pub policy: String,
}

impl Vm {
    /// As in `4 CPUs, 16 GiB, poweredOn`.
    pub fn summary(&self) -> String {
        format!("{} CPUs, {} GiB, {}", self.cpus, self.memory_mib >> 10, self.power_state)
    }

    /// Decoded. `key` follows `guestinfo.`.
    #[track_caller]
    pub fn guestinfo(&self, key: &str) -> String {
        String::from_utf8(STANDARD.decode(&self.extra_config[&format!("guestinfo.{key}")]).unwrap()).unwrap()
    }

    /// In GiB, without the template's disk.
    pub fn extra_disks(&self) -> Vec<u64> {
        let mut sizes = Vec::from_iter(self.disks[1..].iter().map(|disk| disk.kib >> 20));
        sizes.sort_unstable();
        sizes
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct PortGroup {
    pub name: String,
    pub vlan: u16,
    pub description: String,
}

/// Unless it is known to leave the inventory alone.
pub fn is_write(method: &str) -> bool {
    const READS: [&str; 9] =
        ["Retrieve", "Find", "Query", "WaitFor", "Login", "Logout", "PropertyCollector", "CreateFilter", "Fetch"];
    !READS.iter().any(|read| method.contains(read))
}

impl Vcenter {
    pub fn start() -> Self {
        Self::with_flags(&[])
    }

    pub fn with_flags(flags: &[&str]) -> Self {
        let lab = Lab::up(&[&["vsphere"], flags].concat());
        let authority = Certificate::from_pem(lab.read("vcenter-ca.pem").as_bytes()).unwrap();
        let http = block_on(async { Client::builder().no_proxy().tls_certs_only([authority]).build().unwrap() });
        Self { lab, http }
    }

    /// Such as `127.0.0.1:40123`.
    pub fn address(&self) -> String {
        self.lab.read("vcenter-url").trim_start_matches("https://").trim_end_matches("/sdk").to_owned()
    }

    /// The provider's section of an agent's config, as in the examples.
    pub fn agent_config(&self) -> String {
        self.agent_config_with(json!({}))
    }

    /// `changes` replace its keys.
    pub fn agent_config_with(&self, changes: Value) -> String {
        let mut section = json!({
            "url": self.lab.read("vcenter-url"),
            "username": "user",
            "passwordFile": self.lab.path("vcenter-password"),
            "caFile": self.lab.path("vcenter-ca.pem"),
            "datacenter": "DC0",
            "cluster": "DC0_C0",
            "datastore": "LocalDS_0",
            "switch": "DVS0",
            "folder": "fractald",
        });
        section.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        section.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        format!("vsphere: {section}")
    }

    fn url(&self, control: &str) -> String {
        format!("https://{}/lab/{control}", self.address())
    }

    #[track_caller]
    fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> T {
        let (status, text) = block_on(async {
            let response = request.send().await.unwrap();
            (response.status(), response.text().await.unwrap())
        });
        assert!(status.is_success(), "the simulator refused: {text}");
        serde_json::from_str(&text).unwrap()
    }

    /// `POST /lab/CONTROL`; `docs/lab.md` lists them.
    #[track_caller]
    pub fn order(&self, control: &str) {
        self.send::<Value>(self.http.post(self.url(control)));
    }

    /// What an admin does to a VM, as in `rename&to=other`.
    #[track_caller]
    pub fn by_hand(&self, vm: &str, action: &str) {
        self.order(&format!("vm?name={vm}&action={action}"));
    }

    /// Makes every call of `method` end in `fault`, until [`Self::mend`].
    pub fn fail(&self, method: &str, fault: &str) {
        self.order(&format!("fail?method={method}&fault={fault}&times=1000000"));
    }

    pub fn mend(&self, method: &str) {
        self.order(&format!("fail?method={method}&fault=NoPermission&times=0"));
    }

    /// In vCenter, and not in the agent's file.
    pub fn set_password(&self, password: &str) {
        self.send::<Value>(self.http.post(self.url("password")).body(password.to_owned()));
    }

    pub fn sessions(&self) -> usize {
        self.send(self.http.get(self.url("sessions")))
    }

    #[track_caller]
    pub fn wait_for_sessions(&self, count: usize) {
        eventually(&format!("{count} sessions"), || self.sessions(), |sessions| *sessions == count);
    }

    /// The names of the VMs in each anti-affinity rule.
    pub fn rules(&self) -> Vec<Vec<String>> {
        self.send(self.http.get(self.url("rules")))
    }

    /// A file of a guest that the lab plays. Empty if there is none.
    pub fn guest_file(&self, vm: &Vm, path: &str) -> String {
        std::fs::read_to_string(self.lab.path(&format!("guests/{}{path}", vm.moid))).unwrap_or_default()
    }

    /// Runs a command in a guest that the lab plays.
    pub fn in_guest(&self, vm: &Vm, command: &[&str]) -> Ran {
        run(Command::new(self.lab.path(&format!("guests/{}/enter", vm.moid))).args(command), b"")
    }

    pub fn all_calls(&self) -> BTreeMap<String, usize> {
        self.send(self.http.get(self.url("calls")))
    }

    /// How often `method` has been called, refusals included.
    pub fn calls(&self, method: &str) -> usize {
        self.all_calls().remove(method).unwrap_or(0)
    }

    #[track_caller]
    pub fn wait_for_calls(&self, method: &str, count: usize) {
        eventually(&format!("{count} calls of {method}"), || self.calls(method), |calls| *calls >= count);
    }

    /// The calls of every method that [`is_write`].
    pub fn writes(&self) -> BTreeMap<String, usize> {
        let mut calls = self.all_calls();
        calls.retain(|method, _| is_write(method));
        calls
    }

    /// Every VM but those that the simulator starts with.
    pub fn vms(&self) -> Vec<Vm> {
        let all: Vec<Vm> = self.send(self.http.get(self.url("vms")));
        all.into_iter().filter(|vm| !vm.name.starts_with("DC0_")).collect()
    }

    pub fn all_port_groups(&self) -> Vec<PortGroup> {
        self.send(self.http.get(self.url("portgroups")))
    }

    /// Every port group but those that the simulator starts with.
    pub fn port_groups(&self) -> Vec<PortGroup> {
        let all = self.all_port_groups();
        all.into_iter().filter(|group| !group.name.starts_with("DC0_") && !group.name.starts_with("DVS0")).collect()
    }

    #[track_caller]
    pub fn only_vm(&self) -> Vm {
        let [vm] = self.vms().try_into().expect("exactly one VM");
        vm
    }

    #[track_caller]
    pub fn only_port_group(&self) -> PortGroup {
        let [group] = self.port_groups().try_into().expect("exactly one port group");
        group
    }

    #[track_caller]
    pub fn vm(&self, name: &str) -> Vm {
        self.vms().into_iter().find(|vm| vm.name == name).expect("a VM of that name")
    }

    /// The VM of a component, as in `billing-vm`.
    #[track_caller]
    pub fn vm_of(&self, stem: &str) -> Vm {
        let is_it = |vm: &Vm| vm.name.rsplit_once('-').is_some_and(|(own, _)| own == stem);
        self.vms().into_iter().find(is_it).expect("a VM of that component")
    }

    /// A running VM is `Ready` before its guest has an address.
    #[track_caller]
    pub fn booted(&self, name: &str) -> Vm {
        eventually("an address", || self.vm(name), |vm| !vm.addresses.is_empty())
    }

    /// Waits until the VM has this [`Vm::summary`].
    #[track_caller]
    pub fn wait_for_vm(&self, name: &str, summary: &str) {
        eventually(summary, || self.vm(name), |vm| vm.summary() == summary);
    }
}
