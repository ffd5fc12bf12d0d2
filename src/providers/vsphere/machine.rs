//! A VM as vCenter describes it. Pure.

use std::{collections::BTreeMap, net::IpAddr};

use super::{
    collector::Object,
    mark::{self, Mark},
    xml::{Element, MoRef},
};
use crate::{agent::provider::Site, model::quantity::Size};

pub const PROPERTIES: &[&str] = &[
    "name",
    "parent",
    "network",
    "runtime.connectionState",
    "runtime.powerState",
    "config.changeVersion",
    "config.instanceUuid",
    "config.template",
    "config.extraConfig",
    "config.files.vmPathName",
    "config.cpuHotAddEnabled",
    "config.memoryHotAddEnabled",
    "config.hotPlugMemoryLimit",
    "config.hotPlugMemoryIncrementSize",
    "config.hardware.numCPU",
    "config.hardware.numCoresPerSocket",
    "config.hardware.memoryMB",
    "config.hardware.device",
    "summary.config.instanceUuid",
    "guest.ipAddress",
    "guest.net",
];

#[derive(Clone, PartialEq)]
pub struct Machine {
    pub instance_uuid: String,
    pub networks: Vec<MoRef>,
    /// Or why it cannot be known now.
    pub state: Result<State, String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum PowerState {
    On,
    #[default]
    Off,
    Suspended,
}

#[derive(Clone, Default, PartialEq)]
pub struct State {
    pub change_version: String,
    pub power: PowerState,
    pub is_template: bool,
    pub cpus: u16,
    pub cores_per_socket: u16,
    pub memory_mib: u64,
    pub hot_add: HotAdd,
    /// In the order of their slots.
    pub nics: Vec<Nic>,
    pub disks: Vec<Disk>,
    /// The datastore path of its `.vmx` file.
    pub home: String,
    /// Of the first NIC.
    pub address: Option<IpAddr>,
    /// Its `extraConfig` has a pause marker, which a clone would inherit.
    pub has_pause_key: bool,
}

#[derive(Clone, Default, PartialEq)]
pub struct HotAdd {
    pub cpus: bool,
    pub memory: bool,
    pub memory_limit_mib: Option<u64>,
    pub memory_step_mib: Option<u64>,
}

#[derive(Clone, PartialEq)]
pub struct Nic {
    /// `None` on a network that no longer exists, or of a kind that we do not attach to.
    pub network: Option<MoRef>,
    /// As vCenter sent it, because an edit replaces the whole device.
    pub device: Element,
}

#[derive(Clone, Default, PartialEq)]
pub struct Disk {
    pub key: String,
    /// The file at the root of its snapshot chain.
    pub file: String,
    pub has_uuid: bool,
    /// It has a life of its own, like a Kubernetes volume.
    pub first_class: bool,
    /// The VM was cloned with a disk in this slot.
    pub in_cloned_slot: bool,
}

impl State {
    pub fn memory(&self) -> Size {
        Size { mib: self.memory_mib }
    }
}

impl Machine {
    pub fn parse(site: &Site, object: &Object) -> (Self, Option<Mark>) {
        let vm = &object.properties;
        // Keys match without regard to case, and the last value counts.
        let options = vm.items_at("config.extraConfig").iter();
        let extra: BTreeMap<String, &str> =
            options.map(|option| (option.text_at("key").to_ascii_lowercase(), option.text_at("value"))).collect();
        let state = match (vm.text_at("runtime.connectionState"), &object.withheld) {
            (_, Some(fault)) => Err(format!("vCenter withholds some of its properties ({})", fault.kind)),
            ("connected", _) => state(vm, &extra).ok_or_else(|| "vCenter has no configuration for it".to_owned()),
            ("disconnected", _) => Err("its host is disconnected from vCenter".to_owned()),
            (other, _) => Err(format!("vCenter lists it as {other}")),
        };
        // The summary outlasts the loss of the host.
        let uuid = vm.at("config.instanceUuid").or(vm.at("summary.config.instanceUuid"));
        let instance_uuid = uuid.map(|uuid| uuid.text.to_ascii_lowercase()).unwrap_or_default();
        let machine = Self { instance_uuid, networks: vm.references_at("network"), state };
        (machine, Mark::read(site, |key| extra.get(key).copied()))
    }
}

fn state(vm: &Element, extra: &BTreeMap<String, &str>) -> Option<State> {
    let power = match vm.text_at("runtime.powerState") {
        "poweredOn" => PowerState::On,
        "poweredOff" => PowerState::Off,
        "suspended" => PowerState::Suspended,
        _ => return None,
    };
    let flag = |path| vm.value_at(path).unwrap_or(false);
    let amount = |path| vm.value_at(path).filter(|mib| *mib > 0);
    let devices = &vm.at("config.hardware.device")?.children;
    let mut nics: Vec<_> = devices.iter().filter_map(nic).collect();
    nics.sort_by_key(|nic| (nic.device.value_at::<i32>("unitNumber"), nic.device.value_at::<i32>("key")));
    let cloned_slots = extra.get(mark::DISKS).copied().unwrap_or_default();
    Some(State {
        change_version: vm.text_at("config.changeVersion").to_owned(),
        power,
        is_template: flag("config.template"),
        cpus: vm.value_at("config.hardware.numCPU")?,
        cores_per_socket: vm.value_at("config.hardware.numCoresPerSocket").unwrap_or(1).max(1),
        memory_mib: vm.value_at("config.hardware.memoryMB")?,
        hot_add: HotAdd {
            cpus: flag("config.cpuHotAddEnabled"),
            memory: flag("config.memoryHotAddEnabled"),
            memory_limit_mib: amount("config.hotPlugMemoryLimit"),
            memory_step_mib: amount("config.hotPlugMemoryIncrementSize"),
        },
        address: nics.first().filter(|_| power == PowerState::On).and_then(|nic| address(vm, &nic.device)),
        nics,
        disks: devices.iter().filter_map(|device| disk(device, cloned_slots)).collect(),
        home: vm.text_at("config.files.vmPathName").to_owned(),
        has_pause_key: extra.contains_key(mark::PAUSED),
    })
}

fn nic(device: &Element) -> Option<Nic> {
    // Every model of card has these, and no other device does.
    device.at("macAddress").or(device.at("addressType"))?;
    let port_group = device.at("backing/port/portgroupKey");
    let network = port_group.map(|key| MoRef::new(super::entity::PORT_GROUP, &key.text));
    Some(Nic { network: network.or(device.reference_at("backing/network")), device: device.clone() })
}

fn disk(device: &Element, cloned_slots: &str) -> Option<Disk> {
    let key = device.text_at("key");
    let root = std::iter::successors(device.at("backing"), |backing| backing.at("parent")).last();
    (device.subtype == "VirtualDisk").then(|| Disk {
        key: key.to_owned(),
        file: root.map_or("", |backing| backing.text_at("fileName")).to_owned(),
        has_uuid: device.at("backing/uuid").is_some(),
        first_class: !device.text_at("vDiskId/id").is_empty(),
        in_cloned_slot: cloned_slots.split(',').any(|slot| slot == key),
    })
}

/// `guest.ipAddress` is often a container bridge's, so it counts only when no NIC has any address.
fn address(vm: &Element, nic: &Element) -> Option<IpAddr> {
    let reported = vm.items_at("guest.net");
    let same = |a: &str, b: &str| !a.is_empty() && a.eq_ignore_ascii_case(b);
    let ours = |entry: &&Element| {
        same(entry.text_at("macAddress"), nic.text_at("macAddress"))
            || same(entry.text_at("deviceConfigId"), nic.text_at("key"))
    };
    let candidates: Vec<&str> = if reported.iter().flat_map(addresses).next().is_some() {
        reported.iter().filter(ours).flat_map(addresses).collect()
    } else {
        vec![vm.text_at("guest.ipAddress")]
    };
    let usable = |address: &IpAddr| match address {
        _ if address.is_loopback() || address.is_unspecified() => false,
        IpAddr::V4(address) => !address.is_link_local(),
        IpAddr::V6(address) => !address.is_unicast_link_local(),
    };
    candidates.iter().filter_map(|text| text.parse().ok()).filter(usable).min_by_key(IpAddr::is_ipv6)
}

fn addresses(entry: &Element) -> impl Iterator<Item = &str> {
    let configured = entry.at("ipConfig").into_iter().flat_map(|config| config.all("ipAddress"));
    let listed = entry.all("ipAddress").map(|address| address.text.as_str());
    listed.chain(configured.map(|address| address.text_at("ipAddress")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(reported: &[(&str, &[&str])]) -> Option<String> {
        let entry = |(mac, ips): &(&str, &[&str])| Element::new("n").fields("ipAddress", *ips).field("macAddress", mac);
        let net = Element::new("guest.net").with_all(reported.iter().map(entry));
        let vm = Element::new("vm").field("guest.ipAddress", "172.17.0.1").with(net);
        address(&vm, &Element::new("nic").field("key", 4000).field("macAddress", "0A")).map(|ip| ip.to_string())
    }

    #[test]
    fn the_address_is_our_nics_and_routable() {
        let bridge = ("0b", &["172.17.0.1"][..]);
        assert_eq!(chosen(&[bridge, ("0a", &["fe80::1", "2001:db8::1", "192.0.2.7"])]).unwrap(), "192.0.2.7");
        assert_eq!(chosen(&[bridge, ("0a", &["169.254.1.1", "2001:db8::1"])]).unwrap(), "2001:db8::1");
        assert_eq!(chosen(&[bridge, ("0a", &["fe80::1"])]), None);
        assert_eq!(chosen(&[bridge]), None);
        assert_eq!(chosen(&[("0a", &[])]).unwrap(), "172.17.0.1");
    }

    #[test]
    fn a_disk_under_a_snapshot_is_known_by_its_first_file() {
        let parent = Element::new("parent").field("fileName", "[ds] other/a.vmdk");
        let backing = Element::new("backing").field("fileName", "[ds] vm/a-000001.vmdk").with(parent);
        let found = disk(&Element::typed("d", "VirtualDisk").field("key", 2001).with(backing), "2000,2001").unwrap();
        assert_eq!((found.file.as_str(), found.in_cloned_slot), ("[ds] other/a.vmdk", true));
    }
}
