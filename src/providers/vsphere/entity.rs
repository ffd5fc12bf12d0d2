//! The objects of a datacenter, and the properties that we read of each. Pure.

use serde_json::Value;

use super::{
    collector::{Object, Properties},
    error::Result,
    machine::{self, Machine, State},
    mark::Mark,
    xml::{Element, MoRef},
};
use crate::{agent::provider::Site, model::problem::printable};

pub const PORT_GROUP: &str = "DistributedVirtualPortgroup";

/// Of a VM, and then of everything else.
pub const ALL: Properties = &[
    ("VirtualMachine", machine::PROPERTIES),
    ("Datacenter", &["name", "vmFolder"]),
    ("Folder", &["name", "parent", "childEntity"]),
    ("ComputeResource", &["name", "parent", "resourcePool"]),
    ("Datastore", &["name", "parent"]),
    ("DistributedVirtualSwitch", &["name", "parent", "uuid"]),
    ("Network", &["name", "parent"]),
    (
        PORT_GROUP,
        &[
            "config.configVersion",
            "config.description",
            "config.defaultPortConfig",
            "config.distributedVirtualSwitch",
            "config.type",
        ],
    ),
];
pub const ALL_BUT_VMS: Properties = ALL.split_at(1).1;

#[derive(Clone, PartialEq)]
pub struct Entity {
    pub reference: MoRef,
    /// As vCenter spells it, with `%`, `/` and `\` escaped.
    pub name: String,
    pub parent: Option<MoRef>,
    pub mark: Option<Mark>,
    pub detail: Detail,
}

#[derive(Clone, PartialEq)]
pub enum Detail {
    Datacenter { vm_folder: Option<MoRef> },
    Folder,
    Cluster { pool: Option<MoRef> },
    Datastore,
    Switch { uuid: String },
    PortGroup(PortGroup),
    StandardNetwork,
    Vm(Box<Machine>),
    Other,
}

#[derive(Clone, PartialEq)]
pub struct PortGroup {
    pub switch: Option<MoRef>,
    pub config_version: String,
    pub description: String,
    /// How its ports are bound.
    pub binding: String,
    /// A number, or the kind of setting that it has instead.
    pub vlan: Value,
}

impl Entity {
    /// One VM on a lost host must not hide the others, so a VM alone may be known in part.
    pub fn parse(site: &Site, object: &Object) -> Result<Self> {
        let found = if object.reference.is_vm() { &object.properties } else { object.whole()? };
        let mut mark = None;
        let detail = match object.reference.kind.as_str() {
            "Datacenter" => Detail::Datacenter { vm_folder: found.reference_at("vmFolder") },
            "Folder" => Detail::Folder,
            "ClusterComputeResource" | "ComputeResource" => {
                Detail::Cluster { pool: found.reference_at("resourcePool") }
            }
            "Datastore" => Detail::Datastore,
            "VmwareDistributedVirtualSwitch" | "DistributedVirtualSwitch" => {
                Detail::Switch { uuid: found.text_at("uuid").to_owned() }
            }
            "Network" => Detail::StandardNetwork,
            PORT_GROUP => {
                mark = Mark::in_description(site, found.text_at("config.description"));
                Detail::PortGroup(PortGroup {
                    switch: found.reference_at("config.distributedVirtualSwitch"),
                    config_version: found.text_at("config.configVersion").to_owned(),
                    description: found.text_at("config.description").to_owned(),
                    binding: found.text_at("config.type").to_owned(),
                    vlan: found.at("config.defaultPortConfig/vlan").map_or(0.into(), vlan),
                })
            }
            "VirtualMachine" => {
                let machine;
                (machine, mark) = Machine::parse(site, object);
                Detail::Vm(Box::new(machine))
            }
            _ => Detail::Other,
        };
        let (name, parent) = (found.text_at("name").to_owned(), found.reference_at("parent"));
        Ok(Self { reference: object.reference.clone(), name, parent, mark, detail })
    }

    pub fn machine(&self) -> Option<&Machine> {
        if let Detail::Vm(machine) = &self.detail { Some(machine) } else { None }
    }

    /// `None` also while it cannot be known.
    pub fn vm_state(&self) -> Option<&State> {
        self.machine()?.state.as_ref().ok()
    }

    pub fn port_group(&self) -> Option<&PortGroup> {
        if let Detail::PortGroup(group) = &self.detail { Some(group) } else { None }
    }

    pub fn is_network(&self) -> bool {
        matches!(self.detail, Detail::PortGroup(_) | Detail::StandardNetwork)
    }

    /// Its name as people write it.
    pub fn plain_name(&self) -> String {
        self.name.replace("%2f", "/").replace("%2F", "/").replace("%5c", "\\").replace("%5C", "\\").replace("%25", "%")
    }

    pub fn is_named(&self, text: &str) -> bool {
        self.name == text || (self.name.contains('%') && self.plain_name() == text)
    }

    /// Its kind and name, for people.
    pub fn label(&self) -> String {
        let kind = match self.detail {
            Detail::Datacenter { .. } => "datacenter",
            Detail::Folder => "folder",
            Detail::Cluster { .. } => "cluster",
            Detail::Datastore => "datastore",
            Detail::Switch { .. } => "switch",
            Detail::PortGroup(_) | Detail::StandardNetwork => "port group",
            Detail::Vm(_) => "VM",
            Detail::Other => &self.reference.kind,
        };
        printable(&format!("{kind} {}", self.plain_name()))
    }
}

fn vlan(setting: &Element) -> Value {
    match setting.subtype.as_str() {
        "VmwareDistributedVirtualSwitchTrunkVlanSpec" => "trunk".into(),
        "VmwareDistributedVirtualSwitchPvlanSpec" => "private".into(),
        _ => setting.value_at::<u16>("vlanId").unwrap_or(0).into(),
    }
}
