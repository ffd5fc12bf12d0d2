//! Retiring an Environment: closing it to new systems, and giving up on one that is dead.

use super::{
    Control, Permission, Principal, Result, delete, listing, peers, placement,
    records::{self, ALL, System},
    transact,
    transaction::Transaction,
};
use crate::model::{
    api::{Kind, Options, Outcome, Reason, Verb},
    decommission::{Cordon, SetCordon},
    documents::Manifest,
    intent::Intent,
    names::{EnvironmentName, GroupName},
    problem::{Path, Problem},
    status::{Connection, plain},
};

const REASON_LENGTH: usize = 500;

impl Control {
    /// Kept apart from the Environment's document, so that applying that again does not lift it.
    pub async fn cordon(&self, principal: &Principal, site: &EnvironmentName, request: &SetCordon) -> Result<Outcome> {
        transact!(self.begin(principal, Permission::Admin), |transaction| {
            transaction.require(&records::environment(site), Kind::Environment, site).await?;
            if request.reason.chars().count() > REASON_LENGTH {
                return Err(Reason::Invalid.because(format!("a reason has at most {REASON_LENGTH} characters")));
            }
            let (key, reason) = (records::cordon(site), request.reason.clone());
            let is_unchanged =
                transaction.get(&key).await?.map(|old| old.reason) == request.cordoned.then(|| reason.clone());
            if !is_unchanged && request.cordoned {
                transaction.audit("cordoned", Kind::Environment, site, &reason);
                let cordon = Cordon { since: transaction.now, by: transaction.caller.name.clone(), reason };
                transaction.put(&key, &cordon);
            } else if !is_unchanged {
                transaction.audit("uncordoned", Kind::Environment, site, reason);
                transaction.delete(&key);
            }
            Outcome::of(Kind::Environment, site.as_str(), if is_unchanged { Verb::Unchanged } else { Verb::Configured })
        })
    }

    /// Deletes an Environment whose agent will not come back, with the systems that are only there. Nothing is
    /// removed from the infrastructure, and the audit trail says what may remain.
    pub async fn abandon(
        &self,
        principal: &Principal,
        site: &EnvironmentName,
        options: &Options,
    ) -> Result<Vec<Outcome>> {
        transact!(self.begin(principal, Permission::Admin), |transaction| {
            transaction.require(&records::environment(site), Kind::Environment, site).await?;
            refuse_unless_dead(&mut transaction, site).await?;
            let mut outcomes = Vec::new();
            for placed in transaction.scan(&records::placed(site, ALL)).await? {
                outcomes.push(forget(&mut transaction, site, &placed.to_string()).await?);
            }
            let warnings = delete::forget_environment(&mut transaction, site).await?;
            let detail = format!("systems affected: {}. {}", outcomes.len(), options.reason);
            transaction.audit("abandoned", Kind::Environment, site, detail.trim_end_matches(['.', ' ']));
            outcomes.push(Outcome { warnings, ..Outcome::of(Kind::Environment, site.as_str(), Verb::Deleted) });
            if options.dry_run {
                transaction.discard();
            }
            outcomes
        })
    }
}

/// A problem for each cordoned Environment in which `new` has components and `old` had none.
pub(super) async fn cordoned(
    transaction: &mut Transaction,
    old: Option<&System>,
    new: &[Intent],
) -> Result<Vec<Problem>> {
    let mut sites = Vec::from_iter(new.iter().filter(|intent| intent.is_live()).map(|intent| &intent.environment));
    sites.retain(|site| old.is_none_or(|old| !old.intents_in(site).any(Intent::is_live)));
    sites.sort();
    sites.dedup();
    let mut problems = Vec::new();
    for site in sites {
        problems.extend(transaction.get(&records::cordon(site)).await?.map(|cordon| {
            let fix = format!("choose another, or have an admin run `fractald uncordon {site}`");
            Path::of("spec.environment").problem(format!("Environment `{site}` is {cordon}; {fix}"))
        }));
    }
    Ok(problems)
}

async fn refuse_unless_dead(transaction: &mut Transaction, site: &EnvironmentName) -> Result<()> {
    if matches!(listing::site(transaction, site).await?.connection, Connection::Connected | Connection::Held) {
        return Err(Reason::Conflict.because(format!(
            "the agent of Environment `{site}` is connected, and can remove what is there: delete its systems, and then \
             the Environment; to leave everything running instead, stop the agent first"
        )));
    }
    let mut entangled = Vec::new();
    let is_there = |it: &System| it.document.spec.environments().chain(it.environments()).any(|own| own == site);
    for system in &transaction.gather(records::system(ALL), |it| (!it.deleting && is_there(&it)).then_some(it)).await? {
        // A tombstone elsewhere counts too: it may hold the data that was to move here.
        let is_split = system.document.spec.environments().any(|own| own == site)
            && system.intents.iter().any(|intent| intent.environment != *site);
        entangled.extend(is_split.then(|| system.document.full_name()));
        let consumers = system.intents_in(site).filter(|intent| intent.is_live()).flat_map(|intent| &intent.consumers);
        let elsewhere = consumers.filter_map(|link| link.remote.as_ref()).filter(|remote| remote.environment != *site);
        entangled.extend(elsewhere.map(|remote| remote.system.to_string()));
    }
    entangled.sort();
    entangled.dedup();
    if entangled.is_empty() {
        return Ok(());
    }
    let listed = transaction.caller.listed(&Vec::from_iter(entangled.into_iter().map(|name| (Kind::LiveSystem, name))));
    Err(Reason::Conflict.because(format!(
        "Environment `{site}` is needed by what also runs elsewhere: {listed}; move those out of it, or delete them, first"
    )))
}

/// Takes what a system has in `site` out of it, as if the agent had confirmed its removal.
async fn forget(transaction: &mut Transaction, site: &EnvironmentName, name: &str) -> Result<Outcome> {
    let stored = transaction.require(&records::system(name), Kind::LiveSystem, name).await?;
    let mut reports = transaction.get(&records::reported(site, stored.uid)).await?.unwrap_or_default().components;
    let (mut system, mut warnings) = (stored.clone(), Vec::new());
    for intent in stored.intents_in(site) {
        placement::forget(&mut system.intents, &intent.id);
        peers::release(transaction, &stored, intent).await?;
        let outputs = reports.remove(&intent.id).unwrap_or_default().outputs;
        let known = String::from_iter(outputs.iter().map(|(key, value)| format!(", {key} {}", plain(value))));
        let data = if intent.protected { ", with its data" } else { "" };
        warnings
            .push(format!("`{}` may remain in `{site}`{data}: {}, id {}{known}", intent.name, intent.offer, intent.id));
    }
    placement::save(transaction, Some(&stored), &system);
    for remains in &warnings {
        transaction.audit("abandoned", Kind::LiveSystem, name, remains);
    }
    let verb = if system.intents.is_empty() { Verb::Deleted } else { Verb::Configured };
    Ok(Outcome { warnings, ..Outcome::of(Kind::LiveSystem, name, verb) })
}

/// Warnings about the documents that name a group which is deleted. What they grant would pass to a namesake.
pub(super) async fn naming_group(transaction: &mut Transaction, group: &GroupName) -> Result<Vec<String>> {
    let mut naming = Vec::new();
    for site in transaction.scan(&records::environment(ALL)).await? {
        naming.extend(site.spec.groups.contains(group).then(|| (Kind::Environment, site.full_name())));
    }
    for other in transaction.scan(&records::group(ALL)).await? {
        let shares = other.spec.share.iter().any(|share| share.with.contains(group));
        naming.extend(shares.then(|| (Kind::ResourceGroup, other.full_name())));
    }
    for policy in transaction.scan(&records::policy(ALL)).await? {
        naming.extend(
            policy.spec.groups.iter().flatten().any(|own| own == group).then(|| (Kind::Policy, policy.full_name())),
        );
    }
    Ok(still_named(transaction, group.as_str(), &naming))
}

pub(super) async fn naming_environment(transaction: &mut Transaction, site: &EnvironmentName) -> Result<Vec<String>> {
    let mut policies = transaction.scan(&records::policy(ALL)).await?;
    policies.retain(|policy| policy.spec.environments.iter().flatten().any(|own| own == site));
    Ok(still_named(
        transaction,
        site.as_str(),
        &Vec::from_iter(policies.iter().map(|it| (Kind::Policy, it.full_name()))),
    ))
}

fn still_named(transaction: &Transaction, name: &str, naming: &[(Kind, String)]) -> Vec<String> {
    let listed = (!naming.is_empty()).then(|| transaction.caller.listed(naming));
    Vec::from_iter(
        listed.map(|listed| format!("`{name}` is still named in {listed}, which would apply to a new one of its name")),
    )
}
