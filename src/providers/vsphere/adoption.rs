//! VMs that nobody owns: listing them, marking one, and taking a mark off. And destroying orphans.

use serde_json::json;

use super::{
    Vsphere,
    entity::Entity,
    error::{Error, Result},
    inventory::is_on,
    machine::{PowerState, State},
    mark, port_group, tasks,
    vcenter::Vcenter,
    vm::{self, spec},
    xml::Element,
};
use crate::{
    agent::provider::{Fault, Job},
    catalog::vsphere::vm::{NAME, Power},
    model::{adoption::Unowned, names::ComponentId, problem::printable},
};

/// No install has marked it. A template is no machine to run.
pub fn is_free(vm: &State) -> bool {
    vm.option(mark::ID).is_empty() && !vm.is_template
}

pub async fn unowned(vcenter: &Vcenter) -> Result<Vec<Unowned>> {
    vcenter.read_layout().await?;
    let references = {
        let inventory = vcenter.inventory();
        let within = inventory.all().filter(|it| it.reference.is_vm() && inventory.may_adopt(it));
        Vec::from_iter(within.map(|vm| vm.reference.clone()))
    };
    vcenter.refresh(&references).await?;
    let inventory = vcenter.inventory();
    let described = |vm: &Entity| {
        let (state, uuid) = (vm.vm_state().filter(|state| is_free(state))?, &vm.machine()?.instance_uuid);
        let power = if state.power == PowerState::On { Power::On } else { Power::Off };
        let (cpus, memory) = (state.cpus, state.memory());
        let parameters = json!({"adopt": uuid, "cpus": cpus, "memory": memory, "power": power});
        Some(Unowned {
            kind: "VM".to_owned(),
            name: printable(&vm.plain_name()),
            id: uuid.clone(),
            detail: printable(&format!("{cpus} CPUs, {memory}, {power}, {}", inventory.path(vm))),
            offer: NAME.to_owned(),
            parameters: parameters.as_object()?.clone(),
        })
    };
    let vms = references.iter().filter_map(|it| inventory.get(it)).filter(|vm| inventory.may_adopt(vm));
    Ok(vms.filter_map(|vm| described(vm)).collect())
}

/// Only entries of `extraConfig`, which a running VM takes. It keeps its `instanceUuid`, which backups know it by.
pub fn marking(vcenter: &Vcenter, job: &Job, vm: &State) -> Element {
    let disks = Vec::from_iter(vm.disks.iter().map(|disk| disk.key.as_str())).join(",");
    let adopted = [(mark::ADOPTED, job.intent.adopts.clone().unwrap_or_default()), (mark::DISKS, disks)];
    let entries = mark::entries(&vcenter.site, job).into_iter().chain(adopted);
    spec::based_on(vm).with_all(entries.map(|(key, value)| spec::option(key, &value)))
}

/// What its guest was told stays, so that it goes on working.
pub fn unmarking(vm: &State) -> Element {
    spec::based_on(vm).with_all(vm.options.keys().filter(|key| mark::is_mark(key)).map(|key| spec::option(key, "")))
}

/// One step, waited for: no component is there to follow its task.
pub async fn prune(Vsphere { vcenter, .. }: &Vsphere, id: &ComponentId) -> Result<Option<String>> {
    let original = || vcenter.inventory().original(id).cloned();
    let Some(known) = original() else { return Ok(None) };
    let running = tasks::unfinished(&vcenter.session).await?;
    vcenter.read(&known.reference).await?;
    // A port group's copy would be next in line.
    let Some(orphan) = original().filter(|it| it.reference == known.reference) else { return Ok(None) };
    let label = orphan.label();
    if let Some(task) = running.iter().find(|task| task.is_on(&orphan.reference)) {
        return Ok(Some(task.waiting(&label)));
    }
    if orphan.mark.as_ref().is_some_and(|mark| mark.paused) {
        return Err(Error::refused(format!("{label} has the pause marker")));
    }
    let (harmed, runs) = if orphan.reference.is_vm() {
        let state = vm::readable(&orphan)?;
        vm::require_in_bounds(vcenter, &orphan, state).await?;
        (vm::disks::foreign(state, id), state.power != PowerState::Off)
    } else {
        let switch = vcenter.look_up(|inventory| inventory.switch()).await?;
        if !is_on(&orphan, &switch) {
            return Err(Error::refused(format!("{label} is not on the one switch that this agent may change")));
        }
        (port_group::users(vcenter, &orphan.reference).await?, false)
    };
    if !harmed.is_empty() {
        return Err(Fault::blocked(&label, &harmed).into());
    }
    let (method, verb) = if runs { ("PowerOffVM_Task", "power off") } else { ("Destroy_Task", "delete") };
    let purpose = format!("{verb} {label}");
    tasks::carry_out(vcenter, &Element::method(method, &orphan.reference), &purpose).await?;
    let is_gone = !runs && vcenter.read(&orphan.reference).await?.is_none();
    Ok((!is_gone).then(|| format!("asked vCenter to {purpose}")))
}
