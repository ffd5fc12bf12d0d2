//! Pausing a system and freezing an Environment. Nothing has to run for either to end: each reader looks at the time.

use jiff::SignedDuration;

use std::collections::BTreeSet;

use super::{
    Control, Permission, Principal, Result, listing, peers,
    records::{self, ALL, System},
    terms, transact,
    transaction::Transaction,
};
use crate::model::{
    access::Role,
    api::{Filter, Kind, Reason},
    documents::Manifest,
    drift::{FreezeRequest, Pause, PauseRequest, PauseView, Unpause},
    intent::Intent,
    names::{ComponentPath, EnvironmentName, SystemRef},
    problem::{Path, Problem, choices},
};

const LONGEST_PAUSE: SignedDuration = SignedDuration::from_hours(7 * 24);
const LONGEST_FREEZE: SignedDuration = SignedDuration::from_hours(365 * 24);
const LONGEST_REASON: usize = 200;

/// Those that have not ended.
pub(super) async fn of_system(transaction: &mut Transaction, name: &str) -> Result<Vec<Pause>> {
    let mut pauses = transaction.get(&records::pauses(name)).await?.unwrap_or_default();
    pauses.retain(|pause| pause.holds_at(transaction.now));
    Ok(pauses)
}

/// A pause goes by name, so a new name would end it unasked.
pub(super) async fn escapes(
    transaction: &mut Transaction,
    old: Option<&System>,
    new: &[Intent],
) -> Result<Vec<Problem>> {
    let Some(old) = old else { return Ok(Vec::new()) };
    let mut problems = Vec::new();
    for pause in of_system(transaction, &old.reference().to_string()).await? {
        let was_covered = |new: &Intent| old.intents.iter().any(|it| it.id == new.id && pause.covers(&it.name));
        problems.extend(new.iter().find(|it| !pause.covers(&it.name) && was_covered(it)).map(|it| {
            Path::of("spec")
                .problem(format!("`{}` is paused under its earlier name; `fractald unpause` it first", it.name))
        }));
    }
    Ok(problems)
}

pub(super) async fn freeze_of(transaction: &mut Transaction, site: &EnvironmentName) -> Result<Option<Pause>> {
    Ok(transaction.get(&records::freeze(site)).await?.filter(|freeze| freeze.holds_at(transaction.now)))
}

/// Freezes first. They concern every system, so a filter keeps those of its systems' Environments.
pub(super) async fn list(transaction: &mut Transaction, filter: &Filter) -> Result<Vec<PauseView>> {
    let (mut systems, mut sites, mut paused) = (listing::Systems::of(transaction, filter), BTreeSet::new(), Vec::new());
    while let Some(system) = systems.next(transaction).await? {
        sites.extend(system.environments().into_iter().cloned());
        for pause in of_system(transaction, &system.document.full_name()).await? {
            let SystemRef { group, name, .. } = system.reference();
            paused.push(PauseView { environment: None, group: Some(group), system: Some(name), pause });
        }
    }
    let mut views = Vec::new();
    let is_filtered = filter.group.is_some() || filter.name.is_some();
    for environment in transaction.scan(&records::environment(ALL)).await? {
        let site = &environment.metadata.name;
        let concerns = !is_filtered || sites.contains(site);
        let freeze = freeze_of(transaction, site).await?;
        let shown = freeze.filter(|_| concerns && transaction.caller.sees_environment(&environment));
        views.extend(shown.map(|pause| PauseView {
            environment: Some(site.clone()),
            group: None,
            system: None,
            pause,
        }));
    }
    views.extend(paused);
    Ok(views)
}

fn beginning(
    transaction: &Transaction,
    reason: &str,
    duration: Option<SignedDuration>,
    longest: SignedDuration,
) -> Result<Pause> {
    let reason = reason.trim();
    if !(1..=LONGEST_REASON).contains(&reason.chars().count()) || reason.contains(char::is_control) {
        return Err(
            Reason::Invalid.because(format!("give a reason of one line, in at most {LONGEST_REASON} characters"))
        );
    }
    if duration.is_some_and(|duration| !duration.is_positive() || duration > longest) {
        let days = longest.as_hours() / 24;
        return Err(Reason::Invalid.because(format!("it must last for some time, and for at most {days} days")));
    }
    let (since, by) = (transaction.now, transaction.caller.name.clone());
    Ok(Pause { component: None, reason: reason.to_owned(), by, since, until: duration.map(|it| since + it) })
}

/// Where enforcement is demanded, only an admin may suspend it, or end an admin's pause.
async fn require_say(transaction: &mut Transaction, system: &System, pause: &Pause) -> Result<()> {
    for site in system.environments() {
        let is_covered = system.intents_in(site).any(|intent| pause.covers(&intent.name));
        let spec = terms::spec_of(transaction, site).await?;
        if is_covered && spec.is_some_and(|spec| spec.drift.demands_enforcement()) {
            transaction.caller.require(Permission::Admin).map_err(|refusal| {
                refusal.reason.because(format!("Environment `{site}` demands that drift is put back, so {refusal}"))
            })?;
        }
    }
    Ok(())
}

fn store(transaction: &mut Transaction, system: &System, pauses: &Vec<Pause>) {
    let key = records::pauses(system.document.full_name());
    if pauses.is_empty() {
        transaction.delete(&key)
    } else {
        transaction.put(&key, pauses)
    }
    system.environments().into_iter().for_each(|site| peers::wake(transaction, site, system.uid));
}

fn about(component: Option<&ComponentPath>) -> String {
    component.map(|name| format!("{name} ")).unwrap_or_default()
}

impl Control {
    /// It takes the place of an earlier pause of the same.
    pub async fn pause(&self, principal: &Principal, name: &str, request: &PauseRequest) -> Result<Pause> {
        transact!(self.begin(principal, Permission::on(name, Role::Developer)), |transaction| {
            let system = transaction.require(&records::system(name), Kind::LiveSystem, name).await?;
            let pause = beginning(&transaction, &request.reason, Some(request.duration), LONGEST_PAUSE)?;
            let pause = Pause { component: request.component.clone(), ..pause };
            let mut names = system.intents.iter().map(|intent| &intent.name);
            if let Some(given) = pause.component.as_ref().filter(|_| !names.any(|name| pause.covers(name))) {
                let fix = choices(given.as_str(), system.intents.iter().map(|intent| &intent.name));
                return Err(Reason::NotFound.because(format!("LiveSystem `{name}` has no component `{given}`; {fix}")));
            }
            require_say(&mut transaction, &system, &pause).await?;
            let mut pauses = of_system(&mut transaction, name).await?;
            pauses.retain(|other| other.component != pause.component);
            pauses.push(pause.clone());
            store(&mut transaction, &system, &pauses);
            transaction.audit("paused", Kind::LiveSystem, name, about(pause.component.as_ref()) + &pause.terms());
            pause
        })
    }

    pub async fn unpause(&self, principal: &Principal, name: &str, request: &Unpause) -> Result<()> {
        transact!(self.begin(principal, Permission::on(name, Role::Developer)), |transaction| {
            let system = transaction.require(&records::system(name), Kind::LiveSystem, name).await?;
            let is_meant = |pause: &Pause| request.component.is_none() || pause.component == request.component;
            let (ended, kept): (Vec<_>, Vec<_>) =
                of_system(&mut transaction, name).await?.into_iter().partition(is_meant);
            if ended.is_empty() {
                let of = request.component.as_ref().map(|it| format!(" of `{it}`")).unwrap_or_default();
                let message = format!("LiveSystem `{name}` has no pause{of}; `fractald get pauses` lists them");
                return Err(Reason::Conflict.because(message));
            }
            for pause in &ended {
                require_say(&mut transaction, &system, pause).await?;
                transaction.audit("unpaused", Kind::LiveSystem, name, about(pause.component.as_ref()) + &pause.terms());
            }
            store(&mut transaction, &system, &kept);
        })
    }

    pub async fn freeze(
        &self,
        principal: &Principal,
        site: &EnvironmentName,
        request: &FreezeRequest,
    ) -> Result<Pause> {
        transact!(self.begin(principal, Permission::Admin), |transaction| {
            transaction.require(&records::environment(site), Kind::Environment, site).await?;
            let freeze = beginning(&transaction, &request.reason, request.duration, LONGEST_FREEZE)?;
            transaction.put(&records::freeze(site), &freeze);
            transaction.put(&records::head(site), &());
            transaction.audit("frozen", Kind::Environment, site, freeze.terms());
            freeze
        })
    }

    pub async fn unfreeze(&self, principal: &Principal, site: &EnvironmentName) -> Result<()> {
        transact!(self.begin(principal, Permission::Admin), |transaction| {
            transaction.require(&records::environment(site), Kind::Environment, site).await?;
            let freeze = freeze_of(&mut transaction, site).await?;
            let freeze =
                freeze.ok_or_else(|| Reason::Conflict.because(format!("Environment `{site}` is not frozen")))?;
            transaction.delete(&records::freeze(site));
            transaction.put(&records::head(site), &());
            transaction.audit("unfrozen", Kind::Environment, site, freeze.terms());
        })
    }
}
