//! `delete`. What is in use is refused, with its dependents.

use super::{
    Control, Principal, Result,
    access::{accounts, documents},
    approvals::Deferred,
    decommission, enrollment, fractals,
    records::{self, ALL, System},
    systems::Reviser,
    transact,
    transaction::Transaction,
};
use crate::model::{
    api::{Kind, Options, Outcome, Reason, Verb},
    documents::Manifest,
    names::EnvironmentName,
};

impl Control {
    pub async fn delete(&self, principal: &Principal, kind: Kind, name: &str, options: &Options) -> Result<Outcome> {
        transact!(self.begin(principal, documents::to_delete(kind, name)), |transaction| {
            delete(&mut transaction, kind, name, options).await?
        })
    }
}

/// For a caller who may.
pub(super) async fn delete(
    transaction: &mut Transaction,
    kind: Kind,
    name: &str,
    options: &Options,
) -> Result<Outcome> {
    let outcome = if kind == Kind::LiveSystem {
        transaction.gated.request = Some(Deferred::Delete(name.to_owned(), options.clone()));
        Reviser::new(transaction, options).await?.because("delete").delete(name).await?
    } else {
        let warnings = remove(transaction, kind, name).await?;
        transaction.audit(Verb::Deleted.as_str(), kind, name, &options.reason);
        Outcome { warnings, ..Outcome::of(kind, name, Verb::Deleted) }
    };
    if options.dry_run {
        transaction.discard();
    }
    Ok(outcome)
}

/// With its agents, and all that is kept about it but its systems. Returns the warnings.
pub(super) async fn forget_environment(transaction: &mut Transaction, site: &EnvironmentName) -> Result<Vec<String>> {
    enrollment::revoke_all(transaction, site).await?;
    transaction.delete(&records::environment(site));
    transaction.delete(&records::lease(site));
    transaction.delete(&records::escrow(site));
    transaction.delete(&records::pulse(site));
    transaction.delete(&records::epoch(site));
    transaction.delete(&records::unclaimed(site));
    super::errands::forget(transaction, site).await?;
    transaction.delete(&records::freeze(site));
    transaction.delete(&records::head(site));
    transaction.delete(&records::cordon(site));
    decommission::naming_environment(transaction, site).await
}

/// Returns the warnings.
async fn remove(transaction: &mut Transaction, kind: Kind, name: &str) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    let dependents = match kind {
        Kind::Agent => return enrollment::revoke(transaction, name).await.map(|()| warnings),
        Kind::Fractal => {
            let fractal = transaction.require(&records::fractal(name), kind, name).await?;
            let users = fractals::users(transaction).await?.remove(&fractal.reference()).unwrap_or_default();
            transaction.delete(&records::deprecated(name));
            transaction.put(&records::retired(name), &fractal);
            transaction.delete(&records::fractal(name));
            let systems = users.systems.iter().map(|system| (Kind::LiveSystem, system.clone()));
            systems.chain(users.fractals.iter().map(|fractal| (Kind::Fractal, fractal.to_string()))).collect()
        }
        Kind::ResourceGroup => {
            let group = transaction.require(&records::group(name), kind, name).await?.metadata.name;
            transaction.delete(&records::group(name));
            warnings = decommission::naming_group(transaction, &group).await?;
            let fractals = transaction.scan(&records::fractal(records::within(Some(&group)))).await?;
            let mut dependents = systems_where(transaction, |system| system.document.metadata.group == group).await?;
            dependents.extend(fractals.iter().map(|fractal| (Kind::Fractal, fractal.full_name())));
            let accounts = transaction.scan(&records::service_account(records::within(Some(&group)))).await?;
            dependents.extend(accounts.iter().map(|account| (Kind::ServiceAccount, account.full_name())));
            let rules = transaction.scan(&records::alert_rule(records::within(Some(&group)))).await?;
            dependents.extend(rules.iter().map(|rule| (Kind::AlertRule, rule.full_name())));
            dependents
        }
        Kind::Environment => {
            let site = transaction.require(&records::environment(name), kind, name).await?.metadata.name;
            warnings = forget_environment(transaction, &site).await?;
            let uses = |system: &System| {
                system.document.spec.environments().chain(system.environments()).any(|used| *used == site)
            };
            systems_where(transaction, uses).await?
        }
        Kind::Offer => {
            let key = records::offer(name.to_lowercase());
            let missing = || {
                Reason::NotFound
                    .because(format!("`{name}` is not an Offer of this site's own, so it cannot be deleted"))
            };
            let offer = transaction.get(&key).await?.ok_or_else(missing)?.full_name();
            transaction.delete(&key);
            systems_where(transaction, |system| system.intents.iter().any(|intent| intent.offer == offer)).await?
        }
        Kind::Policy => {
            transaction.require(&records::policy(name), kind, name).await?;
            transaction.delete(&records::policy(name));
            Vec::new()
        }
        Kind::AlertRule => super::alerts::remove(transaction, name).await.map(|()| Vec::new())?,
        Kind::User | Kind::Team | Kind::ServiceAccount => accounts::remove(transaction, kind, name).await?,
        _ => return Err(Reason::Invalid.because(format!("{} can be listed, but not deleted", kind.plural()))),
    };
    if dependents.is_empty() {
        return Ok(warnings);
    }
    let is_account = matches!(kind, Kind::User | Kind::Team | Kind::ServiceAccount);
    let (listed, fix) = (
        transaction.caller.listed(&dependents),
        if is_account { "take it out of their `members` or `approvers`" } else { "delete those" },
    );
    let or = if kind == Kind::Environment { ", or if the site is dead, give it up with --abandon" } else { "" };
    Err(Reason::Conflict.because(format!("{kind} `{name}` is in use by {listed}; {fix} first{or}")))
}

async fn systems_where(transaction: &mut Transaction, uses: impl Fn(&System) -> bool) -> Result<Vec<(Kind, String)>> {
    let user = |system: System| uses(&system).then(|| (Kind::LiveSystem, system.document.full_name()));
    transaction.gather(records::system(ALL), user).await
}
