//! What is not in a VM's own configuration: its folder, resource pool, tags and DRS rule.
//!
//! The watch reports none of the last three, so what was read of them lasts until the next survey. They are
//! seen to once the VM itself is as wanted, so that no trouble with them keeps it from running.

use std::collections::BTreeMap;

use tokio::sync::Mutex;

use super::{
    super::{
        Vsphere,
        config::names,
        entity::{Detail, Entity},
        error::{Error, Result},
        ledger::{Effect, Write},
        machine::State,
        mark,
        shape::Shape,
        vcenter::Vcenter,
        xml::{Element, MoRef},
    },
    apart::{self, Rule},
    spec,
    tags::{self, Tagging},
};
use crate::{
    agent::provider::{Fault, Job},
    diff::change,
    model::report::{Change, Impact},
};

#[derive(Default)]
pub struct Surroundings {
    pools: Mutex<BTreeMap<Vec<String>, MoRef>>,
    tagging: Mutex<Tagging>,
    rules: Mutex<Option<Vec<Rule>>>,
}

pub enum Chore {
    Move(Vec<String>),
    Pool(MoRef),
    Tag(tags::Step),
    KeepApart(String, MoRef),
    /// Its rule needs the first replica.
    AwaitFirst,
}

/// One VM, and whether what is known of its surroundings must be read again.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub job: &'a Job,
    pub shape: &'a Shape,
    pub vm: &'a Entity,
    pub state: &'a State,
    pub afresh: bool,
}

impl Surroundings {
    /// It passes over what is in use, so that a REST call that hangs does not hold up the survey.
    pub fn forget(&self) {
        self.pools.try_lock().into_iter().for_each(|mut pools| pools.clear());
        self.tagging.try_lock().into_iter().for_each(|mut tagging| tagging.forget());
        self.rules.try_lock().into_iter().for_each(|mut rules| *rules = None);
    }

    /// The resource pool at `path` below the agent's own.
    pub async fn pool(&self, vcenter: &Vcenter, path: Option<&str>, afresh: bool) -> Result<MoRef> {
        let path = [vcenter.inventory().placement().pool.clone(), names(path)].concat();
        let mut pools = self.pools.lock().await;
        if let Some(pool) = pools.get(&path).filter(|_| !afresh) {
            return Ok(pool.clone());
        }
        let cluster = vcenter.look_up(|inventory| inventory.cluster()).await?;
        let Detail::Cluster { pool: Some(mut pool) } = cluster.detail.clone() else {
            return Err(Error::lacking("the cluster's resource pool"));
        };
        for name in &path {
            let search = Element::method("FindChild", &vcenter.session.login().await?.services.search);
            let reply = vcenter.session.call(&search.reference("entity", &pool).field("name", name)).await?;
            pool = reply.reference_at("returnval").filter(|child| child.kind == "ResourcePool").ok_or_else(|| {
                let (path, cluster) = (path.join("/"), cluster.label());
                Error::refused(format!("{cluster} has no resource pool {path}; create it, or correct `resourcePool`"))
            })?;
        }
        pools.insert(path, pool.clone());
        Ok(pool)
    }

    /// `false` if it is in no rule.
    pub async fn leave_rule(&self, vcenter: &Vcenter, vm: &MoRef) -> Result<bool> {
        let mut rules = self.rules.lock().await;
        *rules = None;
        apart::leave(vcenter, vm).await
    }
}

/// The first thing that is not as wanted.
pub async fn next(provider: &Vsphere, subject: Subject<'_>) -> Result<Option<(Change, Chore)>> {
    let (Vsphere { vcenter, surroundings, .. }, Subject { shape, vm, state, afresh, .. }) = (provider, subject);
    if let Some(path) = shape.machine.folder.as_deref() {
        let below = names(Some(path));
        if afresh {
            vcenter.read_folders(&below).await?;
        }
        let inventory = vcenter.inventory();
        if inventory.folder(&below).is_none_or(|folder| Some(&folder.reference) != vm.parent.as_ref()) {
            let found =
                vm.parent.as_ref().and_then(|parent| inventory.get(parent)).map(|parent| inventory.path(parent));
            return Ok(Some((change("folder", path, found, Impact::InPlace), Chore::Move(below))));
        }
    }
    if let Some(path) = shape.machine.resource_pool.as_deref() {
        let pool = surroundings.pool(vcenter, Some(path), afresh).await?;
        if state.pool.as_ref() != Some(&pool) {
            let found = state.pool.as_ref().map(|pool| pool.id.clone());
            return Ok(Some((change("resourcePool", path, found, Impact::InPlace), Chore::Pool(pool))));
        }
    }
    match tagging(provider, subject).await? {
        Some((change, step)) => Ok(Some((change, Chore::Tag(step)))),
        None => keeping_apart(provider, subject).await,
    }
}

async fn tagging(provider: &Vsphere, subject: Subject<'_>) -> Result<Option<(Change, tags::Step)>> {
    let (Vsphere { vcenter, rest, surroundings, .. }, Subject { job, vm, state, afresh, .. }) = (provider, subject);
    let is_tagged = |state: &State| !state.option(mark::TAGS).is_empty();
    if job.intent.tags.is_empty() && !is_tagged(state) {
        return Ok(None);
    }
    let mut tagging = surroundings.tagging.lock().await;
    if afresh || !tagging.knows(&vm.reference) {
        let mut vms = vec![vm.reference.clone()];
        if !afresh {
            let inventory = vcenter.inventory();
            let others = inventory.all().filter(|it| it.mark.is_some() && it.vm_state().is_some_and(is_tagged));
            vms.extend(others.map(|it| it.reference.clone()).filter(|it| *it != vm.reference && !tagging.knows(it)));
        }
        tagging.read(rest, &vms).await?;
    }
    Ok(tags::next(&job.intent.tags, state, tagging.of(rest, &vm.reference).await?))
}

async fn keeping_apart(provider: &Vsphere, subject: Subject<'_>) -> Result<Option<(Change, Chore)>> {
    let (Vsphere { vcenter, surroundings, .. }, Subject { job, vm, afresh, .. }) = (provider, subject);
    let Some(first) = &job.intent.replica_of else { return Ok(None) };
    let (name, mut rules) = (apart::name(first), surroundings.rules.lock().await);
    if afresh || rules.is_none() {
        *rules = Some(apart::read(vcenter).await?);
    }
    let rule = rules.iter().flatten().find(|rule| rule.name == name && rule.enabled);
    let holds = |vm: &MoRef| rule.is_some_and(|rule| rule.members.contains(vm));
    let first = vcenter.inventory().original(first).map(|first| first.reference.clone());
    if holds(&vm.reference) && first.as_ref().is_none_or(holds) {
        return Ok(None);
    }
    let lacking = change("antiAffinity", true, false, Impact::InPlace);
    Ok(Some((lacking, first.map_or(Chore::AwaitFirst, |first| Chore::KeepApart(name, first)))))
}

/// Says what it did.
pub async fn perform(provider: &Vsphere, subject: Subject<'_>, chore: Chore) -> Result<String> {
    let (Vsphere { vcenter, rest, ledger, surroundings, .. }, Subject { job, vm, state, .. }) = (provider, subject);
    let (label, own) = (vm.label(), &vm.reference);
    let (request, purpose) = match chore {
        Chore::Move(below) => {
            let request = Element::method("MoveIntoFolder_Task", &folder(vcenter, &below).await?);
            (request.reference("list", own), format!("move {label} to folder {}", below.join("/")))
        }
        Chore::Pool(pool) => {
            let request = Element::method("MoveIntoResourcePool", &pool).reference("list", own);
            (request, format!("move {label} to its resource pool"))
        }
        Chore::Tag(tags::Step::Mark(categories)) => {
            let spec = spec::based_on(state).with(spec::option(mark::TAGS, &categories));
            (Element::method("ReconfigVM_Task", own).with(spec), format!("note the tags of {label}"))
        }
        Chore::Tag(tags::Step::Detach(tag)) => {
            tags::associate(&surroundings.tagging, rest, own, "detach", &tag).await?;
            return Ok(format!("detached tag {tag} from {label}"));
        }
        Chore::Tag(tags::Step::Attach(category, name)) => {
            let tag = surroundings.tagging.lock().await.tag(rest, own, &category, &name).await?;
            tags::associate(&surroundings.tagging, rest, own, "attach", &tag).await?;
            return Ok(format!("attached tag {category}={name} to {label}"));
        }
        Chore::KeepApart(name, first) => {
            let mut rules = surroundings.rules.lock().await;
            *rules = None;
            apart::join(vcenter, &name, [own.clone(), first]).await?;
            return Ok(format!("put {label} in rule {name}"));
        }
        Chore::AwaitFirst => return Err(Fault::Stale.into()),
    };
    ledger.send(vcenter, job, Write { request, effect: Effect::Changes, purpose }).await
}

/// A folder `below` the agent's own, after making whatever part of its path is missing.
pub async fn folder(vcenter: &Vcenter, below: &[String]) -> Result<MoRef> {
    vcenter.read_folders(below).await?;
    let names = vcenter.inventory().placement().folder.clone();
    for (depth, name) in names.iter().chain(below).enumerate() {
        let existing = || Vec::from_iter(vcenter.inventory().folders(below).iter().map(|it| it.reference.clone()));
        let folders = existing();
        if folders.len() > depth + 1 {
            continue;
        }
        let parent = folders.get(depth).ok_or_else(|| Error::lacking("the datacenter's VM folder"))?;
        let outcome = vcenter.session.call(&Element::method("CreateFolder", parent).field("name", name)).await;
        vcenter.read_layout().await?;
        // Another component may have made it first.
        if existing().len() <= depth + 1 {
            let error = outcome.err().unwrap_or_else(|| Error::lacking("the new folder"));
            return Err(vcenter.fault(&format!("create folder {name}"), error).into());
        }
    }
    Ok(vcenter.inventory().folder(below).ok_or(Fault::Stale)?.reference.clone())
}
