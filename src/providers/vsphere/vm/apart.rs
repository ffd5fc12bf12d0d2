//! The DRS rule that keeps a component's replicas on different hosts.
//!
//! A rule needs two VMs, so each later replica adds itself and the first. A rule's members are replaced
//! whole, so the caller lets one change run at a time, from its read to the end of its task.

use std::collections::BTreeSet;

use super::super::{
    collector,
    error::{Error, Result},
    tasks,
    vcenter::Vcenter,
    xml::{Element, MoRef},
};
use crate::{agent::provider::Fault, model::names::ComponentId};

const PREFIX: &str = "fractald-apart-";

#[derive(Clone)]
pub struct Rule {
    key: String,
    pub name: String,
    pub enabled: bool,
    pub members: BTreeSet<MoRef>,
}

pub fn name(first: &ComponentId) -> String {
    format!("{PREFIX}{first}")
}

/// Those with our kind of name.
pub async fn read(vcenter: &Vcenter) -> Result<Vec<Rule>> {
    let cluster = vcenter.look_up(|inventory| inventory.cluster()).await?;
    let properties: collector::Properties = &[("ComputeResource", &["configurationEx"])];
    let found = collector::retrieve(&vcenter.session, properties, vec![collector::object(&cluster.reference)]).await?;
    let configuration = found.first().ok_or(Fault::Stale)?.whole()?.at("configurationEx");
    let rules = configuration.ok_or_else(|| Error::lacking("the cluster's configuration"))?.all("rule");
    let rule = |rule: &Element| Rule {
        key: rule.text_at("key").to_owned(),
        name: rule.text_at("name").to_owned(),
        enabled: rule.text_at("enabled") == "true",
        members: rule.all("vm").filter_map(Element::as_reference).collect(),
    };
    Ok(rules
        .filter(|rule| rule.subtype == "ClusterAntiAffinityRuleSpec")
        .map(rule)
        .filter(|it| it.name.starts_with(PREFIX))
        .collect())
}

pub async fn join(vcenter: &Vcenter, name: &str, vms: [MoRef; 2]) -> Result<()> {
    let rules = read(vcenter).await?;
    let own = rules.iter().find(|rule| rule.name == name);
    let members = own.iter().flat_map(|rule| &rule.members).chain(&vms).cloned().collect();
    // The rule of a first replica that has been replaced.
    let former = rules.iter().filter(|rule| rule.name != name).filter_map(|rule| without(rule, &vms[0]));
    let changes = former.chain([setting(own, name, &members)]).collect();
    reconfigure(vcenter, &format!("keep the replicas apart with rule {name}"), changes).await
}

/// `false` if it is in no rule.
pub async fn leave(vcenter: &Vcenter, vm: &MoRef) -> Result<bool> {
    let changes = Vec::from_iter(read(vcenter).await?.iter().filter_map(|rule| without(rule, vm)));
    if changes.is_empty() {
        return Ok(false);
    }
    reconfigure(vcenter, "take a replica out of its rule", changes).await.map(|()| true)
}

fn without(rule: &Rule, vm: &MoRef) -> Option<Element> {
    let mut members = rule.members.clone();
    members.remove(vm).then(|| match members.len() {
        0 | 1 => {
            let key = Element::typed("removeKey", "xsd:int").holding(&rule.key);
            Element::new("rulesSpec").field("operation", "remove").with(key)
        }
        _ => setting(Some(rule), &rule.name, &members),
    })
}

fn setting(rule: Option<&Rule>, name: &str, members: &BTreeSet<MoRef>) -> Element {
    let info = Element::typed("info", "ClusterAntiAffinityRuleSpec")
        .fields("key", rule.map(|rule| &rule.key))
        .field("enabled", true)
        .field("name", name)
        .references("vm", members);
    Element::new("rulesSpec").field("operation", if rule.is_some() { "edit" } else { "add" }).with(info)
}

async fn reconfigure(vcenter: &Vcenter, purpose: &str, changes: Vec<Element>) -> Result<()> {
    let cluster = vcenter.look_up(|inventory| inventory.cluster()).await?;
    // Without `modify`, all that the spec leaves out would be reset.
    let request = Element::method("ReconfigureComputeResource_Task", &cluster.reference)
        .with(Element::typed("spec", "ClusterConfigSpecEx").with_all(changes))
        .field("modify", true);
    tasks::carry_out(vcenter, &request, purpose).await
}
