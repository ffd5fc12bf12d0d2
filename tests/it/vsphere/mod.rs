//! The vSphere provider, as an operator and a vCenter admin meet it. Each test has its own simulator.

mod addresses;
mod adoption;
mod balancer;
mod connection;
mod crashes;
mod database;
mod disks;
mod drift;
mod faults;
mod guests;
mod lifecycle;
mod manifest;
mod ownership;
mod refusals;
mod reimage;
mod surroundings;

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    process::Command,
};

use serde_json::Value;

use crate::support::{
    SETUP, Site, billing, eventually,
    lab::tools,
    process::Process,
    site::run,
    vcenter::{TEMPLATE, Vcenter, Vm},
};

/// The example's VM, as [`crate::support::vcenter::Vm::summary`] puts it.
const AS_DECLARED: &str = "4 CPUs, 16 GiB, poweredOn";
const QUICK_CYCLES: &str = "resyncInterval: 200ms";
/// Longer than any test, so that whatever the agent notices, it has learnt from its watch.
const NO_CYCLES: &str = "resyncInterval: 1h";

struct Datacenter {
    agent: Process,
    site: Site,
    vcenter: Vcenter,
}

impl Datacenter {
    fn start(cycles: &str) -> Self {
        let vcenter = Vcenter::start();
        Self::with_config(&format!("{cycles}\n{}", vcenter.agent_config()), vcenter)
    }

    fn with_config(config: &str, vcenter: Vcenter) -> Self {
        let site = Site::start();
        site.apply(SETUP);
        Self { agent: site.agent("dc1", config), site, vcenter }
    }

    /// With the example `billing` ready, and the name of its VM.
    fn with_billing(cycles: &str) -> (Self, String) {
        let datacenter = Self::start(cycles);
        datacenter.site.apply_until_ready(&billing());
        let vm = datacenter.vcenter.only_vm().name;
        (datacenter, vm)
    }

    /// Waits until a component of `billing` is in `phase` and says `text`, and returns all that it says.
    #[track_caller]
    fn wait_for(&self, component: &str, phase: &str, text: &str) -> String {
        let message = |status: &Value| status["message"].as_str().unwrap_or_default().to_owned();
        let look = || self.site.status("billing")["components"][component].take();
        message(&eventually(text, look, |status| status["phase"] == phase && message(status).contains(text)))
    }

    fn delete_billing(&self) {
        self.site.cli("delete system billing --confirm vm").ok();
    }

    #[track_caller]
    fn wait_until_no_system_is_left(&self) {
        eventually(
            "no system",
            || self.site.get("systems")["items"].take(),
            |items| items.as_array().unwrap().is_empty(),
        );
    }

    #[track_caller]
    fn assert_no_writes_for_cycles(&self, cycles: usize, meanwhile: impl FnOnce(&Self)) {
        let before = self.vcenter.writes();
        meanwhile(self);
        self.agent.wait_for_cycles(cycles);
        assert_eq!(self.vcenter.writes(), before);
    }
}

/// A Live System of the group `shop`, and a Fractal for it with these components in YAML's flow style.
fn system(name: &str, components: &str) -> String {
    let fractal = format!("f{:x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(components));
    format!(
        "apiVersion: fractal/v1\nkind: Fractal\nmetadata: {{group: shop, name: {fractal}, version: 1.0.0}}\n\
         spec: {{blueprint: {{components: {{{components}}}}}}}\n---\n\
         apiVersion: fractal/v1\nkind: LiveSystem\nmetadata: {{group: shop, name: {name}}}\n\
         spec: {{fractal: shop/{fractal}@1.0.0, environment: dc1}}\n"
    )
}

/// The example's set-up, with more lines in the `spec` of `dc1`. Those indented by four continue `networks`.
fn setup_with(lines: &str) -> String {
    format!("{SETUP}{lines}\n")
}

/// One of the real programs that guests have.
fn guest_tool(name: &str) -> Command {
    Command::new(tools().join("guest/bin").join(name))
}

#[track_caller]
fn assert_valid_cloud_config(site: &Site, text: &str) {
    site.write("cloud-config", text);
    let said = run(guest_tool("cloud-init").args(["schema", "--config-file"]).arg(site.path("cloud-config")), b"").ok();
    assert!(said.starts_with("Valid cloud-config"), "{said}");
}

/// Neither as it is, nor inside a value in base64.
#[track_caller]
fn assert_not_in_vcenter(vcenter: &Vcenter, secret: &str) {
    use base64::{Engine, engine::general_purpose::STANDARD};
    for (key, value) in vcenter.vms().into_iter().flat_map(|vm| vm.extra_config) {
        let decoded = STANDARD.decode(&value).unwrap_or_default();
        assert!(!value.contains(secret) && !String::from_utf8_lossy(&decoded).contains(secret), "it is in {key}");
    }
}

/// A system with one VM on the default network.
fn lone_vm(name: &str, parameters: &str) -> String {
    system(name, &format!("vm: {{type: NetworkAndCompute.VirtualMachine, parameters: {{{parameters}}}}}"))
}
