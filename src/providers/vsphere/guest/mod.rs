//! What a Linux guest is told through guestinfo, and what it answers. Pure. `docs/vsphere-guests.md` is its manual.
//!
//! cloud-init runs once, and installs `launcher.py`. That runs `program/` on the wanted state, which can
//! change at any time. No clear password is in any of it, and the guest's report is believed only about itself.

mod access;
mod boot;
mod firewall;
mod haproxy;
mod postgres;

use std::collections::BTreeMap;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

pub use self::{boot::static_addresses, firewall::ADDRESS_OUTPUTS};
use super::{
    machine::{Options, State},
    shape::{Role, Shape},
};
use crate::{
    agent::provider::{Fault, Health, Job},
    model::{digest, problem::printable},
};

const STATE: &str = "guestinfo.fractald.state";
const PROGRAM: &str = "guestinfo.fractald.program";
pub const REPORT: &str = "guestinfo.fractald.report";
/// VMware Tools passes no longer message.
const LONGEST_VALUE: usize = 63 << 10;

macro_rules! modules {
    ($($name:literal),+) => { &[$(($name, include_str!(concat!("program/", $name)))),+] };
}

type Modules = &'static [(&'static str, &'static str)];
const COMMON: Modules = modules!("main.py", "host.py", "access.py", "firewall.py", "disks.py");
const POSTGRES: Modules = modules!("postgres.py", "backup.py");
const HAPROXY: Modules = modules!("haproxy.py");

#[derive(Default)]
pub struct Guest {
    /// What a running guest can take.
    pub live: Options,
    /// What it must be restarted for.
    pub boot: Options,
    /// The digest of the state that its report must name.
    expected: Option<String>,
    /// It has passwords to get, and has published no key for them yet.
    pub lacks_key: bool,
}

#[derive(Deserialize)]
struct Report {
    state: String,
    /// RSA, as a `SubjectPublicKeyInfo` in base64.
    key: Option<String>,
    waiting: Option<String>,
    error: Option<String>,
}

impl Guest {
    /// `vm` is `None` for one that is still to be cloned.
    pub fn wanted(job: &Job, shape: &Shape, vm: Option<&State>) -> Result<Self, Fault> {
        let (stored, report) = (decoded(vm, STATE).unwrap_or(Value::Null), decoded::<Report>(vm, REPORT));
        let asked = has_work(job, shape);
        // Without the stamp it would need a restart, which is not worth it until the guest is asked for something.
        if !asked && vm.is_some_and(|vm| vm.option(boot::BOOT).is_empty()) {
            return Ok(Self::default());
        }
        let (mut live, boot) = boot::options(job, shape, vm);
        if !asked && stored.is_null() {
            return Ok(Self { live, boot, ..Self::default() });
        }

        let access = access::wanted(job, shape, &stored["access"], report.as_ref().and_then(|it| it.key.as_deref()))?;
        let lacks_key = access.lacks_key();
        let mut state = json!({"access": access, "firewall": firewall::wanted(job, shape), "disks": disks(shape, vm)});
        let modules = match &shape.role {
            Role::Plain(_) => &[],
            Role::Postgres(parameters) => {
                state["postgres"] = postgres::wanted(job, parameters, &stored["postgres"])?;
                POSTGRES
            }
            Role::LoadBalancer(parameters) => {
                state["haproxy"] = haproxy::wanted(job, parameters);
                HAPROXY
            }
        };
        let program = json!(BTreeMap::from_iter(COMMON.iter().chain(modules).copied())).to_string();
        state["program"] = digest(&program).into();
        let state = state.to_string();
        live.extend([(PROGRAM.to_owned(), STANDARD.encode(program)), (STATE.to_owned(), STANDARD.encode(&state))]);
        if live.values().chain(boot.values()).any(|value| value.len() > LONGEST_VALUE) {
            let message = "its configuration is too large for guestinfo; give it fewer Links, keys or `userData`";
            return Err(Fault::Refused(message.to_owned()));
        }
        // What was taken away must be seen to go, but only by a guest that ever listened.
        let expected = (asked || report.is_some()).then(|| digest(state));
        Ok(Self { live, boot, expected, lacks_key })
    }

    /// Of a running VM whose guestinfo is as wanted.
    pub fn health(&self, vm: &State, label: &str) -> Health {
        let Some(expected) = &self.expected else { return Health::Ready };
        let said = |text: String| printable(&text.chars().take(600).collect::<String>());
        match decoded::<Report>(Some(vm), REPORT).filter(|_| vm.tools_run) {
            None => Health::Waiting(format!(
                "waiting for the guest of {label} to report; its template needs cloud-init and VMware Tools"
            )),
            Some(report) if report.state != *expected => {
                Health::Waiting(format!("waiting for the guest of {label} to apply its configuration"))
            }
            Some(Report { error: Some(cause), .. }) => Health::Failed(format!("in {label}: {}", said(cause))),
            Some(Report { waiting: Some(what), .. }) => Health::Waiting(format!("{label} waits for {}", said(what))),
            Some(_) => Health::Ready,
        }
    }
}

fn decoded<T: DeserializeOwned>(vm: Option<&State>, key: &str) -> Option<T> {
    serde_json::from_slice(&STANDARD.decode(vm?.option(key).trim()).ok()?).ok()
}

/// Whether anything was asked for that only the guest can do.
fn has_work(job: &Job, shape: &Shape) -> bool {
    shape.user_data().is_some()
        || !shape.ports().is_empty()
        || !shape.machine.ssh_keys.is_empty()
        || !shape.facts.addresses.is_empty()
        || shape.disks.values().any(|disk| disk.mount.is_some())
        || Shape::targets(job).next().is_some()
}

/// One that the VM lacks is listed too, so that nothing starts without it.
fn disks(shape: &Shape, vm: Option<&State>) -> Vec<Value> {
    let mounted = shape.disks.iter().filter_map(|(name, disk)| Some((name, disk.mount.as_ref()?)));
    let entry = |(name, mount): (&String, &String)| {
        let disk = vm.and_then(|vm| vm.own_disk(name));
        // With `disk.EnableUUID`, the uuid is the disk's World Wide Name.
        let id = disk.and_then(|disk| disk.uuid.as_ref()).map(|uuid| uuid.replace(['-', ' '], "").to_lowercase());
        json!({"name": name, "mount": mount, "id": id, "bytes": disk.map(|disk| disk.kib << 10)})
    };
    mounted.map(entry).collect()
}
