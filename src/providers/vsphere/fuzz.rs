//! vCenter's replies, from their XML to the inventory's entities, tasks and faults.

use super::{collector::Object, entity::Entity, error::MethodFault, mark, tasks::Task, xml::Element};
use crate::fuzz;

const FAULT: &str = r#"<Fault><faultstring>No &amp; no.</faultstring><detail><NoPermissionFault xsi:type="NoPermission">
<object type="Folder">group-1</object><privilegeId>System.Read</privilegeId><faultMessage><message><![CDATA[<é>]]></message>
</faultMessage></NoPermissionFault></detail></Fault>"#;
const DEVICES: &str = r#"<d xsi:type="ParaVirtualSCSIController"><key>1000</key><scsiCtlrUnitNumber>7</scsiCtlrUnitNumber></d>
<d xsi:type="VirtualDisk"><key>2000</key><controllerKey>1000</controllerKey><unitNumber>0</unitNumber><capacityInKB>1024</capacityInKB>
<backing><fileName>[ds] a/b.vmdk</fileName><parent><fileName>[ds] a/a.vmdk</fileName></parent></backing></d>
<d><key>4000</key><macAddress>0a</macAddress><backing><port><portgroupKey>pg-1</portgroupKey></port></backing></d>"#;

fn object(kind: &str, properties: &[(&str, &str)]) -> String {
    let property = |(name, value): &(&str, &str)| format!("<propSet><name>{name}</name><val>{value}</val></propSet>\n");
    let properties = String::from_iter(properties.iter().map(property));
    format!("<objects><obj type=\"{kind}\">o-1</obj>\n{properties}</objects>")
}

fn corpus() -> [String; 4] {
    let (site, keys) = (mark::tests::site(), ["fractald.install", "fractald.environment", mark::ID, mark::GENERATION]);
    let marks =
        Vec::from_iter(keys.into_iter().zip([site.install.to_string(), "dc1".into(), "abc".into(), "1".into()]));
    let options =
        String::from_iter(marks.iter().map(|(key, it)| format!("<o><key>{key}</key><value>{it}</value></o>\n")));
    let description = String::from_iter(marks.iter().map(|(key, it)| format!("{key}={it} ")));
    let vm = [
        ("name", "a%2fb"),
        ("runtime.connectionState", "connected"),
        ("runtime.powerState", "poweredOn"),
        ("config.hardware.numCPU", "2"),
        ("config.hardware.memoryMB", "1024"),
        ("config.hardware.device", DEVICES),
        ("config.extraConfig", &options),
        ("guest.net", "<n><macAddress>0A</macAddress><ipAddress>192.0.2.7</ipAddress></n>"),
    ];
    let vlan = "<vlan><vlanId>120</vlanId></vlan>";
    let group = [("config.description", &description[..]), ("config.defaultPortConfig", vlan)];
    let task = [("info.state", "error"), ("info.error", "<fault xsi:type=\"DuplicateName\"/>"), ("info.progress", "5")];
    [FAULT.to_owned(), object("VirtualMachine", &vm), object(super::entity::PORT_GROUP, &group), object("Task", &task)]
        .map(|body| format!("<?xml version=\"1.0\"?><s:Envelope><s:Body>{body}</s:Body></s:Envelope>"))
}

#[test]
fn soap_replies() {
    let words = [
        "<a/>",
        "<",
        "&#0;",
        "&#x110000;",
        "&lt;",
        "<!DOCTYPE a>",
        "<!--",
        "]]>",
        " a=\"b\"",
        " type=\"",
        "%",
        "=",
        "<missingSet><fault/></missingSet>",
        "<d xsi:type=\"ParaVirtualSCSIController\"><key>1</key></d>",
        "running",
    ];
    let site = mark::tests::site();
    fuzz::run(1_000, &corpus(), &words, |input| {
        let Ok(mut reply) = Element::parse(&fuzz::text(input)) else { return false };
        let Some(mut body) = reply.take("Body") else { return false };
        if let Some(fault) = body.at("Fault") {
            return !MethodFault::of_call(fault).explain("kim", ToString::to_string).is_empty();
        }
        let Some(Ok(Some(object))) = body.take("objects").map(Object::parse) else { return false };
        let entity = Entity::parse(&site, &object).map(|it| (it.label(), it.vm_state().map(|state| state.memory())));
        Task::parse(&object).is_ok() && entity.is_ok()
    });
}
