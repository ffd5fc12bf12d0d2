//! `delete`. What is in use is refused, with its dependents.

use super::{
    Control, Permission, Principal, Result, enrollment,
    records::{self, ALL, System},
    systems, transact,
    transaction::Transaction,
};
use crate::model::{
    api::{Kind, Options, Outcome, Reason, Verb},
    documents::Manifest,
};

impl Control {
    pub async fn delete(&self, principal: &Principal, kind: Kind, name: &str, options: &Options) -> Result<Outcome> {
        transact!(self.begin(principal, Permission::Change), |transaction| {
            let outcome = if kind == Kind::LiveSystem {
                systems::delete(&mut transaction, name, options).await?
            } else {
                remove(&mut transaction, kind, name).await?;
                transaction.audit(Verb::Deleted.as_str(), kind, name, "");
                Outcome { kind, name: name.to_owned(), verb: Verb::Deleted, components: Vec::new() }
            };
            if options.dry_run {
                transaction.discard();
            }
            outcome
        })
    }
}

async fn remove(transaction: &mut Transaction, kind: Kind, name: &str) -> Result<()> {
    let dependents = match kind {
        Kind::Agent => return enrollment::revoke(transaction, name).await,
        Kind::Fractal => {
            let fractal = transaction.require(&records::fractal(name), kind, name).await?;
            let reference = fractal.reference();
            transaction.put(&records::retired(name), &fractal);
            transaction.delete(&records::fractal(name));
            systems_where(transaction, |system| system.document.spec.fractal == reference).await?
        }
        Kind::ResourceGroup => {
            let group = transaction.require(&records::group(name), kind, name).await?.metadata.name;
            transaction.delete(&records::group(name));
            let fractals = transaction.scan(&records::fractal(records::within(Some(&group)))).await?;
            let mut dependents = systems_where(transaction, |system| system.document.metadata.group == group).await?;
            dependents.extend(fractals.iter().map(|fractal| format!("Fractal `{}`", fractal.full_name())));
            dependents
        }
        Kind::Environment => {
            let site = transaction.require(&records::environment(name), kind, name).await?.metadata.name;
            enrollment::revoke_all(transaction, &site).await?;
            transaction.delete(&records::environment(name));
            transaction.delete(&records::lease(name));
            transaction.delete(&records::pulse(name));
            transaction.delete(&records::epoch(name));
            transaction.delete(&records::head(name));
            let uses = |system: &System| {
                system.document.spec.environments().chain(system.environments()).any(|used| *used == site)
            };
            systems_where(transaction, uses).await?
        }
        Kind::Policy => return Err(kind.not_found(name, "")),
        _ => return Err(Reason::Invalid.because(format!("{} can be listed, but not deleted", kind.plural()))),
    };
    const SHOWN: usize = 10;
    if dependents.is_empty() {
        return Ok(());
    }
    let more = dependents.len().checked_sub(SHOWN).filter(|more| *more > 0).map(|more| format!(" and {more} more"));
    let listed = dependents[..dependents.len().min(SHOWN)].join(", ") + &more.unwrap_or_default();
    Err(Reason::Conflict.because(format!("{kind} `{name}` is in use by {listed}; delete those first")))
}

async fn systems_where(transaction: &mut Transaction, uses: impl Fn(&System) -> bool) -> Result<Vec<String>> {
    let systems = transaction.scan(&records::system(ALL)).await?;
    Ok(systems
        .iter()
        .filter(|system| uses(system))
        .map(|system| format!("LiveSystem `{}`", system.reference()))
        .collect())
}
