//! Making a VM: finding its template and its place, and telling whether a clone is already under way.

use std::sync::Arc;

use super::{
    super::{
        Vsphere, collector,
        config::names,
        entity::Entity,
        error::{Error, Result},
        events,
        inventory::Inventory,
        ledger::{Effect, Write},
        mark,
        shape::Shape,
        tasks::Task,
        vcenter::Vcenter,
        xml::{Element, MoRef},
    },
    library,
    plan::Wanted,
    readable, spec, surroundings, tags, windows,
};
use crate::{
    agent::provider::{Fault, Job},
    catalog::vsphere::machine::MachineFacts,
};

/// The clone is left powered off: that step, like every other, follows from what is then observed.
pub async fn write(provider: &Vsphere, job: &Job, shape: &Shape, wanted: &Wanted) -> Result<Write> {
    let vcenter = &provider.vcenter;
    let template = template(provider, &shape.facts.template).await?;
    let mut mark = mark::entries(&vcenter.site, job);
    mark.push((mark::TAGS, tags::listed(job.intent.tags.keys())));
    mark.push((mark::IMAGE, shape.facts.template.clone()));
    let addresses = Vec::from_iter(shape.facts.addresses.iter().map(|it| it.address.to_string())).join(",");
    mark.extend((shape.windows().is_some() && !addresses.is_empty()).then_some((mark::ADDRESSES, addresses)));
    let config =
        spec::for_clone(wanted, readable(&template)?, &mark::instance_uuid(&vcenter.site, &job.intent.id), mark);
    let customized = |it| windows::customization(job, it, wanted.networks.len(), &shape.facts.addresses);
    let customization = shape.windows().map(customized).transpose()?;
    let spec = Element::new("spec").with(location(provider, job, shape).await?).field("template", false).with(config);
    let name = mark::resource_name(job);
    let request = Element::method("CloneVM_Task", &template.reference)
        .reference("folder", &surroundings::folder(vcenter, &names(shape.machine.folder.as_deref())).await?)
        .field("name", &name)
        .with(spec.with_all(customization).field("powerOn", false));
    Ok(Write { request, effect: Effect::Creates, purpose: format!("clone VM {name} from {}", template.label()) })
}

/// The progress of a clone that is making this component's VM, and that this process did not start.
///
/// A clone's task belongs to the template, and only its events name the new VM. One that has no event
/// yet may be ours if our account started it; it counts only while our VM is not `found`.
pub async fn under_way(provider: &Vsphere, job: &Job, running: &[Task], found: bool) -> Result<Option<String>> {
    let Vsphere { vcenter, ledger, .. } = provider;
    let (name, login) = (mark::resource_name(job), vcenter.session.login().await?);
    let source = job.facts::<MachineFacts>()?.template;
    let clones = running.iter().filter(|task| task.operation.starts_with("VirtualMachine.clone"));
    for task in clones.filter(|task| task.is_by(&login.user) && !ledger.knows(&task.reference)) {
        let progress = task.progress();
        let of_another = || named(&vcenter.inventory(), &source).is_ok_and(|template| !task.is_on(&template.reference));
        match events::clone_target(&vcenter.session, task).await {
            Some(target) if target == name => {
                return Ok(Some(format!("waiting for vCenter to clone VM {name} ({progress})")));
            }
            None if !found && !of_another() => {
                return Ok(Some(format!("waiting for vCenter to finish a clone that may be VM {name} ({progress})")));
            }
            _ => {}
        }
    }
    Ok(None)
}

fn named(inventory: &Inventory, text: &str) -> Result<Arc<Entity>, Fault> {
    let matches = inventory.matching(text, |entity| entity.reference.is_vm());
    inventory.one(&matches, "template", text, "the Environment's `images`")
}

/// Freshly read, since the clone's spec is written against its devices.
pub async fn template(provider: &Vsphere, text: &str) -> Result<Arc<Entity>> {
    let vcenter = &provider.vcenter;
    if let Some(item) = text.strip_prefix(library::SCHEME) {
        let found = vcenter.read(&library::template(&provider.rest, item).await?).await?;
        return found
            .ok_or_else(|| Error::refused(format!("the agent's vCenter user cannot see the template of `{text}`")));
    }
    // A path may lead into another datacenter.
    let by_path = if text.contains('/') { vcenter.find_by_path(text).await?.filter(MoRef::is_vm) } else { None };
    let reference = match by_path {
        Some(reference) => reference,
        None => vcenter.look_up(|inventory| named(inventory, text)).await?.reference.clone(),
    };
    let still_it = |entity: &Arc<Entity>| text.contains('/') || entity.is_named(text);
    Ok(vcenter.read(&reference).await?.filter(still_it).ok_or(Fault::Stale)?)
}

async fn location(provider: &Vsphere, job: &Job, shape: &Shape) -> Result<Element> {
    let vcenter = &provider.vcenter;
    let (cluster, datastore) = vcenter.look_up(|inventory| Ok((inventory.cluster()?, inventory.datastore()?))).await?;
    let pool = provider.surroundings.pool(vcenter, shape.machine.resource_pool.as_deref(), true).await?;
    let host = host(vcenter, job, &cluster, &datastore).await?;
    Ok(Element::new("location")
        .reference("datastore", &datastore.reference)
        .reference("pool", &pool)
        .references("host", &host))
}

/// `None` where DRS chooses. Without it vCenter demands a host, and the identity spreads the VMs.
async fn host(vcenter: &Vcenter, job: &Job, cluster: &Entity, datastore: &Entity) -> Result<Option<MoRef>> {
    let properties: collector::Properties = &[
        ("ClusterComputeResource", &["configuration.drsConfig"]),
        ("HostSystem", &["runtime.connectionState", "runtime.inMaintenanceMode", "datastore"]),
    ];
    let hosts = collector::listed_by(&cluster.reference, "host");
    let objects = collector::retrieve(&vcenter.session, properties, vec![hosts]).await?;
    let automatic = |drs: &Element| drs.text_at("enabled") == "true" && drs.text_at("defaultVmBehavior") != "manual";
    if objects.iter().filter_map(|object| object.properties.at("configuration.drsConfig")).any(automatic) {
        return Ok(None);
    }
    let usable = |host: &Element| {
        host.text_at("runtime.connectionState") == "connected"
            && host.text_at("runtime.inMaintenanceMode") != "true"
            && host.references_at("datastore").contains(&datastore.reference)
    };
    let hosts: Vec<_> = objects.into_iter().filter(|host| usable(&host.properties)).collect();
    let spread: usize = job.intent.id.as_str().bytes().map(usize::from).sum();
    let chosen = spread.checked_rem(hosts.len()).ok_or_else(|| {
        let (cluster, datastore) = (cluster.label(), datastore.label());
        Error::refused(format!("{cluster} has no connected host with {datastore} that is out of maintenance mode"))
    })?;
    Ok(Some(hosts[chosen].reference.clone()))
}
