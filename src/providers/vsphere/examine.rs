//! `doctor`'s look at vCenter. It only reads.

use std::sync::Arc;

use jiff::Timestamp;

use super::{
    Vsphere,
    entity::Entity,
    error::{Error, Result},
    inventory::Inventory,
    privileges::{CLONE, DEPLOY, NEEDS, Need, Place},
    session::Login,
    vm,
    xml::{Element, MoRef},
};
use crate::model::finding::{Finding, Outcome};

/// An object on which the privileges of its place are needed.
struct Target {
    place: Place,
    reference: MoRef,
    label: String,
    is_plain_vm: bool,
}

impl Target {
    fn of(place: Place, entity: &Entity) -> Self {
        let is_plain_vm = entity.vm_state().is_some_and(|state| !state.is_template);
        Self { place, reference: entity.reference.clone(), label: entity.label(), is_plain_vm }
    }
}

/// `folder`, and one of its VMs, which shows whether the permission is propagated. While it is missing, the folder
/// that it will inherit from.
fn folder_targets(inventory: &Inventory) -> Result<Vec<Target>> {
    let Some(own) = inventory.own_folder() else {
        let parent = inventory.folders(&[]).pop().ok_or_else(|| Error::lacking("the datacenter's VM folder"))?;
        return Ok(vec![Target::of(Place::FolderParent, parent), Target::of(Place::Folder, parent)]);
    };
    let inside = inventory.all().find(|it| it.reference.is_vm() && inventory.is_within(it, own));
    Ok([own].into_iter().chain(inside).map(|entity| Target::of(Place::Folder, entity)).collect())
}

/// The switch shows whether its folder's permission is propagated.
fn network_targets(inventory: &Inventory) -> Result<Vec<Target>> {
    let switch = inventory.switch()?;
    let folder = switch.parent.as_ref().and_then(|parent| inventory.get(parent));
    Ok(folder.into_iter().chain([&switch]).map(|entity| Target::of(Place::NetworkFolder, entity)).collect())
}

impl Vsphere {
    /// `images` and `port_groups` are named as in the Environment, which only the server has.
    pub async fn examine(&self, images: &[String], port_groups: &[String]) -> Vec<Finding> {
        let login = match self.vcenter.session.login().await {
            Ok(login) => login,
            Err(error) => return vec![self.failed("vcenter", error)],
        };
        let mut findings = vec![Finding::ok("vcenter", format!("logged in as {}", login.user))];
        findings.push(self.clock().await.unwrap_or_else(|error| self.failed("clock", error).at_most_a_warning()));
        if let Err(error) = self.vcenter.load().await {
            findings.push(self.failed("inventory", error));
            return findings;
        }
        let mut targets = Vec::new();
        for found in self.targets(&login.services.root, images, port_groups).await {
            match found {
                Ok(found) => targets.extend(found),
                Err(error) => findings.push(self.failed("inventory", error)),
            }
        }
        let mut lacking = Vec::new();
        for need in NEEDS {
            for target in targets.iter().filter(|target| target.place == need.place) {
                match self.lacks(need, target).await {
                    Ok(missing) if missing.is_empty() => continue,
                    Ok(missing) => lacking.extend(missing.into_iter().map(|id| lack(need, id, target, &login.user))),
                    Err(error) if need.only_for.is_none() => lacking.push(self.failed("privileges", error)),
                    Err(error) => lacking.push(self.failed("privileges", error).at_most_a_warning()),
                }
                // The next target of this place inherits from this one.
                if matches!(need.place, Place::Folder | Place::NetworkFolder) {
                    break;
                }
            }
        }
        lacking.dedup();
        if lacking.iter().all(|finding| finding.result != Outcome::Failure) {
            findings.push(Finding::ok("privileges", "it has those that every agent needs, on all that was found"));
        }
        findings.extend(lacking);
        if images.is_empty() {
            let fix = "name each of the Environment's `images` with --image";
            findings.push(Finding::warning("privileges", "no template was checked", fix));
        }
        findings
    }

    fn failed(&self, check: &'static str, error: Error) -> Finding {
        Finding::of_error(check, self.vcenter.read_fault(error), "check the agent's `vsphere` section, and vCenter")
    }

    async fn clock(&self) -> Result<Finding> {
        let (request, before) =
            (Element::method("CurrentTime", &MoRef::new("ServiceInstance", "ServiceInstance")), Timestamp::now());
        let theirs = self.vcenter.session.call(&request).await?.value_at("returnval");
        Ok(Finding::of_clock("vCenter", theirs.ok_or_else(|| Error::lacking("its time"))?, [before, Timestamp::now()]))
    }

    async fn targets(&self, root: &MoRef, images: &[String], port_groups: &[String]) -> Vec<Result<Vec<Target>>> {
        let named = |place, reference, label: &str| {
            vec![Target { place, reference, label: label.to_owned(), is_plain_vm: false }]
        };
        let one = |place, entity: Arc<Entity>| vec![Target::of(place, &entity)];
        let mut found = vec![
            Ok(named(Place::Global, root.clone(), "the vCenter")),
            self.vcenter.datacenter().await.map(|it| named(Place::Datacenter, it, "the datacenter")),
        ];
        let cluster = self.vcenter.inventory().cluster();
        if cluster.is_ok() {
            let pool = self.surroundings.pool(&self.vcenter, None, true).await;
            found.push(pool.map(|pool| named(Place::Pool, pool, "the resource pool")));
        }
        found.push(cluster.map(|it| one(Place::Cluster, it)).map_err(Error::from));
        for image in images {
            found.push(vm::template(self, image).await.map(|it| one(Place::Template, it)));
        }
        let inventory = self.vcenter.inventory();
        found.push(inventory.datastore().map(|it| one(Place::Datastore, it)).map_err(Error::from));
        found.extend([folder_targets(&inventory), network_targets(&inventory)]);
        found.extend(port_groups.iter().map(|name| Ok(one(Place::PortGroup, inventory.network(name)?))));
        found
    }

    /// The call asks about this very session, and needs no more than the Read-only role.
    async fn lacks(&self, need: &Need, target: &Target) -> Result<Vec<&'static str>> {
        let as_needed = |id: &&'static str| if *id == DEPLOY && target.is_plain_vm { CLONE } else { *id };
        let ids = &Vec::from_iter(need.privileges.iter().map(as_needed));
        let ask = |login: Arc<Login>| async move {
            let manager = login.services.authorization.as_ref().ok_or_else(|| Error::lacking("its authorization"))?;
            let request = Element::method("HasPrivilegeOnEntities", manager).reference("entity", &target.reference);
            login.call(&request.field("sessionId", &login.key).fields("privId", ids)).await
        };
        let reply = self.vcenter.session.run(ask).await?;
        let verdict = |id: &str| {
            let of_it = reply.at("returnval")?.all("privAvailability").find(|it| it.text_at("privId") == id)?;
            Some(["true", "1"].contains(&of_it.text_at("isGranted")))
        };
        let mut missing = Vec::new();
        for id in ids {
            let is_granted = verdict(id).ok_or_else(|| Error::lacking(&format!("a verdict on {id}")))?;
            missing.extend((!is_granted).then_some(*id));
        }
        Ok(missing)
    }
}

fn lack(need: &Need, privilege: &str, target: &Target, user: &str) -> Finding {
    let detail = format!("{privilege} is missing on {}", target.label);
    let fix = format!("in vCenter, give {user} a role with it on {}", need.place.described());
    match need.only_for {
        None => Finding::failure("privileges", detail, fix),
        Some(purpose) => Finding::warning("privileges", format!("{detail}, and needed only for {purpose}"), fix),
    }
}
