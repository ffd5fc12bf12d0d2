//! How the intent of a server that went back in time differs from what runs, and whose credentials it brought back.

use jiff::Timestamp;

use super::{
    Control, Permission, Principal, Result, listing,
    records::{self, ALL, System},
    signin::Identity,
    transaction::Transaction,
};
use crate::model::{
    access::Account,
    api::Kind,
    backup::{Difference, Held, Review, Revived},
    digest, json,
    names::EnvironmentName,
    protocol::Unclaimed,
    report::{Phase, Report, StrayKind},
};

impl Control {
    pub async fn review(&self, principal: &Principal) -> Result<Review> {
        let transaction = &mut self.begin(principal, Permission::Oversee).await?;
        let (restored, mut environments) = (transaction.get(&records::restored()).await?, Vec::new());
        for environment in transaction.scan(&records::environment(ALL)).await? {
            environments.extend(held(transaction, &environment.metadata.name).await?);
        }
        let credentials = match &restored {
            Some(restored) => revived(transaction, restored.at).await?,
            None => Vec::new(),
        };
        Ok(Review { restored, environments, credentials })
    }
}

/// `None` unless it is held.
pub(super) async fn held(transaction: &mut Transaction, site: &EnvironmentName) -> Result<Option<Held>> {
    let epoch = transaction.get(&records::epoch(site)).await?.unwrap_or_default();
    let Some(hold) = epoch.held else { return Ok(None) };
    let status = listing::site(transaction, site).await?;
    let unclaimed = transaction.get(&records::unclaimed(site)).await?.unwrap_or_default();
    let (mut differences, mut matching, mut unseen) = (Vec::new(), 0, 0);
    // Until then the reports are as old as the backup.
    let placed =
        if epoch.unsurveyed.is_some() { Vec::new() } else { transaction.scan(&records::placed(site, ALL)).await? };
    for name in placed {
        let system = transaction.require(&records::system(&name), Kind::LiveSystem, &name).await?;
        let reports = transaction.get(&records::reported(site, name.uid)).await?.unwrap_or_default().components;
        let before = (differences.len(), unseen);
        differences.extend(clashes(&system, site, &unclaimed));
        for intent in system.intents_in(site) {
            let report = reports.get(&intent.id).filter(|report| report.generation == intent.generation);
            let message = match (status.supply.refusal(intent, &status.offers), report) {
                (Some(refusal), _) => format!("the agent {refusal}"),
                (_, Some(report)) if report.phase == Phase::Ready => continue,
                (_, Some(report)) => finding(report, &hold),
                (_, None) => {
                    unseen += 1;
                    continue;
                }
            };
            differences.push(Difference { system: name.to_string(), component: intent.name.to_string(), message });
        }
        matching += usize::from(before == (differences.len(), unseen));
    }
    differences.sort_by(|a, b| a.system.cmp(&b.system));
    let waiting = match (epoch.unsurveyed, unseen) {
        (Some(_), _) => Some("its agent has not yet looked at what runs there".to_owned()),
        (None, 0) => None,
        (None, _) => Some(format!("its agent has not yet looked at the latest changes ({unseen} left)")),
    };
    Ok(Some(Held {
        name: site.clone(),
        cause: super::recovery::cause_in(&hold).to_owned(),
        waiting,
        matching,
        digest: digest(json((site, &differences)).to_string())[..8].to_owned(),
        differences,
        forgotten: unclaimed.systems.into_iter().collect(),
        orphans: status.strays.into_iter().filter(|stray| stray.kind == StrayKind::Orphan).collect(),
        addresses: unclaimed.addresses.into_keys().collect(),
    }))
}

/// The agent's message, without the text of the hold.
fn finding(report: &Report, hold: &str) -> String {
    let message = report.message.replace(&format!("; meanwhile {hold}"), "");
    let held = message.strip_prefix("on hold (").and_then(|rest| rest.strip_suffix(&format!("): {hold}")));
    let message = held.map_or(message.clone(), |what| format!("resuming starts this: {what}"));
    let open = report.drift.iter().filter(|drift| drift.is_open() && drift.change.field != "exists");
    open.fold(message, |text, it| {
        format!("{text}; {} is {}, wanted {}", it.change.field, it.change.found, it.change.wanted)
    })
}

/// Where a system and something that the server has forgotten would get in each other's way.
fn clashes(system: &System, site: &EnvironmentName, unclaimed: &Unclaimed) -> Vec<Difference> {
    let (own, mut found) = (system.reference(), Vec::new());
    let mut add = |component: String, message| found.push(Difference { system: own.to_string(), component, message });
    if unclaimed.systems.iter().any(|it| (&it.group, &it.name) == (&own.group, &own.name) && it.uid != own.uid) {
        let message = "another creation of it has resources here; to take those back, delete it and apply it again";
        add(String::new(), message.to_owned());
    }
    for intent in system.intents_in(site) {
        for address in &intent.addresses {
            if let Some(other) = unclaimed.addresses.get(address).filter(|other| **other != intent.id) {
                add(intent.name.to_string(), format!("its address {address} is in use by the resources of `{other}`"));
            }
        }
    }
    found
}

async fn revived(transaction: &mut Transaction, restored_at: Timestamp) -> Result<Vec<Revived>> {
    let mut all = Vec::new();
    let mut add = |kind: &str, name: String, end: String| {
        all.push(Revived { kind: kind.to_owned(), name, end: format!("fractald {end}") });
    };
    for holder in transaction.scan(&records::holder(ALL)).await? {
        match holder.environment {
            _ if holder.enrolled_at > restored_at => {}
            Some(_) => add("agent", holder.name.clone(), format!("delete agent {}", holder.name)),
            None => add("admin certificate", holder.name, "server --reset-admin".to_owned()),
        }
    }
    for bearer in transaction.scan(&records::bearer(ALL)).await? {
        if let Account::Service(account) = &bearer.account
            && bearer.issued_at <= restored_at
            && bearer.expires_at > transaction.now
        {
            add("secret", format!("{account} {}", bearer.id), format!("secret revoke {account} {}", bearer.id));
        }
    }
    for user in transaction.scan(&records::user(ALL)).await? {
        let (name, uid) = (user.metadata.name, user.metadata.uid.unwrap_or_default());
        if user.metadata.created_at <= Some(restored_at) {
            let has_password = matches!(transaction.get(&records::identity(uid)).await?, Some(Identity::Password(_)));
            add(
                if has_password { "user with password" } else { "user" },
                name.to_string(),
                format!("delete user {name}"),
            );
        }
    }
    Ok(all)
}
