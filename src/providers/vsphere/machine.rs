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
    "resourcePool",
    "snapshot.currentSnapshot",
    "runtime.connectionState",
    "runtime.powerState",
    "config.changeVersion",
    "config.instanceUuid",
    "config.template",
    "config.firmware",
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
    "guest.hostName",
    "guest.toolsRunningStatus",
];

const SCSI_CONTROLLERS: [&str; 4] = [
    "ParaVirtualSCSIController",
    "VirtualLsiLogicSASController",
    "VirtualLsiLogicController",
    "VirtualBusLogicController",
];

/// Entries of `extraConfig`. An empty value is no entry.
pub type Options = BTreeMap<String, String>;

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
    pub firmware: String,
    pub cpus: u16,
    pub cores_per_socket: u16,
    pub memory_mib: u64,
    pub hot_add: HotAdd,
    /// In the order of their slots.
    pub nics: Vec<Nic>,
    pub disks: Vec<Disk>,
    /// The datastore path of its `.vmx` file.
    pub home: String,
    /// The places on its SCSI controllers that no device has. `None` if it has no such controller.
    pub free_slots: Option<Vec<Slot>>,
    pub has_snapshot: bool,
    pub pool: Option<MoRef>,
    pub tools_run: bool,
    pub host_name: String,
    /// With keys in lower case. Of other people's VMs, only those that a clone must not inherit.
    pub options: Options,
}

/// A controller's key, and a unit on it.
pub type Slot = (i32, i32);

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
    /// As the guest reports it.
    pub address: Option<IpAddr>,
}

#[derive(Clone, Default, PartialEq)]
pub struct Disk {
    pub key: String,
    /// The file at the root of its snapshot chain.
    pub file: String,
    /// It outlasts snapshots and Storage vMotion.
    pub uuid: Option<String>,
    pub slot: Option<Slot>,
    pub kib: u64,
    pub device: Element,
    /// It has a life of its own, like a Kubernetes volume.
    pub first_class: bool,
    /// The VM was cloned with a disk in this slot.
    pub in_cloned_slot: bool,
}

impl State {
    pub fn memory(&self) -> Size {
        Size { mib: self.memory_mib }
    }

    /// Empty if there is none.
    pub fn option(&self, key: &str) -> &str {
        self.options.get(&key.to_ascii_lowercase()).map_or("", String::as_str)
    }

    /// The extra disk of this name.
    pub fn own_disk(&self, name: &str) -> Option<&Disk> {
        let recorded = self.option(&mark::disk(name));
        self.disks.iter().find(|disk| disk.is(recorded))
    }
}

impl Disk {
    /// A disk is recorded by its slot in the call that adds it, and by its uuid once it has one.
    pub fn is(&self, recorded: &str) -> bool {
        self.uuid.as_deref() == Some(recorded) || self.slot.is_some_and(|slot| mark::slot(slot) == recorded)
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
    let reported = |nic: Nic| Nic { address: address(vm, &nic.device).filter(|_| power == PowerState::On), ..nic };
    let mut nics: Vec<_> = devices.iter().filter_map(nic).map(reported).collect();
    let kept = |key: &str| extra.contains_key(mark::ID) || mark::is_own_key(key);
    let options = extra.iter().filter(|(key, value)| kept(key) && !value.is_empty());
    nics.sort_by_key(|nic| (nic.device.value_at::<i32>("unitNumber"), nic.device.value_at::<i32>("key")));
    let cloned_slots = extra.get(mark::DISKS).copied().unwrap_or_default();
    Some(State {
        change_version: vm.text_at("config.changeVersion").to_owned(),
        power,
        is_template: flag("config.template"),
        firmware: vm.text_at("config.firmware").to_owned(),
        cpus: vm.value_at("config.hardware.numCPU")?,
        cores_per_socket: vm.value_at("config.hardware.numCoresPerSocket").unwrap_or(1).max(1),
        memory_mib: vm.value_at("config.hardware.memoryMB")?,
        hot_add: HotAdd {
            cpus: flag("config.cpuHotAddEnabled"),
            memory: flag("config.memoryHotAddEnabled"),
            memory_limit_mib: amount("config.hotPlugMemoryLimit"),
            memory_step_mib: amount("config.hotPlugMemoryIncrementSize"),
        },
        nics,
        disks: devices.iter().filter_map(|device| disk(device, cloned_slots)).collect(),
        home: vm.text_at("config.files.vmPathName").to_owned(),
        free_slots: free_slots(devices),
        has_snapshot: vm.reference_at("snapshot.currentSnapshot").is_some(),
        pool: vm.reference_at("resourcePool"),
        tools_run: vm.text_at("guest.toolsRunningStatus") != "guestToolsNotRunning",
        host_name: vm.text_at("guest.hostName").to_owned(),
        options: options.map(|(key, value)| (key.clone(), (*value).to_owned())).collect(),
    })
}

fn slot(device: &Element) -> Option<Slot> {
    device.value_at("controllerKey").zip(device.value_at("unitNumber"))
}

fn free_slots(devices: &[Element]) -> Option<Vec<Slot>> {
    let controllers =
        Vec::from_iter(devices.iter().filter(|device| SCSI_CONTROLLERS.contains(&device.subtype.as_str())));
    let taken = Vec::from_iter(devices.iter().filter_map(slot));
    let slots = |controller: &&Element| {
        let (key, own) = (controller.value_at("key"), controller.value_at("scsiCtlrUnitNumber").unwrap_or(7));
        (0..16).filter(move |unit| *unit != own).filter_map(move |unit| Some((key?, unit)))
    };
    (!controllers.is_empty()).then(|| controllers.iter().flat_map(slots).filter(|it| !taken.contains(it)).collect())
}

fn nic(device: &Element) -> Option<Nic> {
    // Every model of card has these, and no other device does.
    device.at("macAddress").or(device.at("addressType"))?;
    let port_group = device.at("backing/port/portgroupKey");
    let network = port_group.map(|key| MoRef::new(super::entity::PORT_GROUP, &key.text));
    Some(Nic { network: network.or(device.reference_at("backing/network")), device: device.clone(), address: None })
}

fn disk(device: &Element, cloned_slots: &str) -> Option<Disk> {
    let key = device.text_at("key");
    let root = std::iter::successors(device.at("backing"), |backing| backing.at("parent")).last();
    (device.subtype == "VirtualDisk").then(|| Disk {
        key: key.to_owned(),
        file: root.map_or("", |backing| backing.text_at("fileName")).to_owned(),
        uuid: root.and_then(|backing| backing.at("uuid")).or(device.at("backing/uuid")).map(|uuid| uuid.text.clone()),
        slot: slot(device),
        kib: device.value_at("capacityInKB").unwrap_or(0),
        device: device.clone(),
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
        let primary = vm.text_at("guest.ipAddress");
        Vec::from_iter(primary.parse().is_ok_and(|address: IpAddr| !address.is_loopback()).then_some(primary))
    };
    let usable = |address: &IpAddr| match address {
        _ if address.is_unspecified() => false,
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
    use super::{super::error::MethodFault, *};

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
    fn a_vm_without_its_configuration_or_with_a_withheld_property_has_no_known_state() {
        let doubt = |properties: &Element, withheld: Option<MethodFault>| {
            let reference = MoRef::new("VirtualMachine", "vm-1");
            let object = Object { reference, properties: properties.clone(), withheld };
            Machine::parse(&mark::tests::site(), &object).0.state.err()
        };
        let bare =
            Element::new("vm").field("runtime.connectionState", "connected").field("runtime.powerState", "poweredOn");
        assert!(doubt(&bare, None).unwrap().contains("no configuration"));

        let sized = bare.field("config.hardware.numCPU", 1).field("config.hardware.memoryMB", 32);
        let whole = sized.with(Element::new("config.hardware.device"));
        assert_eq!(doubt(&whole, None), None);
        let fault = MethodFault { kind: "SystemError".to_owned(), message: String::new(), privileges: Vec::new() };
        assert!(doubt(&whole, Some(fault)).unwrap().contains("withholds"));
    }

    #[test]
    fn a_disk_under_a_snapshot_is_known_by_its_first_file() {
        let parent = Element::new("parent").field("fileName", "[ds] other/a.vmdk");
        let backing = Element::new("backing").field("fileName", "[ds] vm/a-000001.vmdk").with(parent);
        let found = disk(&Element::typed("d", "VirtualDisk").field("key", 2001).with(backing), "2000,2001").unwrap();
        assert_eq!((found.file.as_str(), found.in_cloned_slot), ("[ds] other/a.vmdk", true));
    }
}
