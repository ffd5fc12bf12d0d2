//! What is known of a Fractal outside its version: who uses it, and whether it is deprecated.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Control, Principal, Result,
    access::{documents, sight},
    records::{self, ALL},
    sources, transact,
    transaction::{Each, Transaction},
};
use crate::{
    compiler::Library,
    model::{
        api::{Deprecate, Kind, Outcome},
        documents::{Fractal, Manifest},
        names::FractalRef,
        status::{FractalStatus, FractalView, Users, WithStatus},
    },
};

impl Control {
    /// A deprecated version takes no new users. Those that it has carry on.
    pub async fn deprecate(&self, principal: &Principal, name: &str, request: &Deprecate) -> Result<Outcome> {
        transact!(self.begin(principal, documents::to_change(Kind::Fractal, name)), |transaction| {
            transaction.require(&records::fractal(name), Kind::Fractal, name).await?;
            let key = records::deprecated(name);
            let verb = super::systems::verb(Some(&transaction.get(&key).await?), &request.message);
            match &request.message {
                Some(message) => transaction.put(&key, message),
                None => transaction.delete(&key),
            }
            let action = if request.message.is_some() { "deprecated" } else { "reinstated" };
            transaction.audit(action, Kind::Fractal, name, request.message.clone().unwrap_or_default());
            Outcome::of(Kind::Fractal, name, verb)
        })
    }
}

pub(super) async fn users(transaction: &mut Transaction) -> Result<BTreeMap<FractalRef, Users>> {
    let mut users: BTreeMap<FractalRef, Users> = BTreeMap::new();
    let fractals = transaction.scan(&records::fractal(ALL)).await?;
    let published = Vec::from_iter(fractals.iter().map(Fractal::reference));
    for fractal in &fractals {
        for selector in fractal.spec.selectors() {
            // A range needs a version only while no other fits.
            let mut fitting = published.iter().filter(|name| selector.admits(name)).cloned();
            let needed = selector.exact().or_else(|| fitting.next().filter(|_| fitting.next().is_none()));
            needed.into_iter().for_each(|used| users.entry(used).or_default().fractals.push(fractal.reference()));
        }
    }
    let mut systems = Each::of(records::system(ALL));
    while let Some(system) = systems.next(transaction).await? {
        let pinned = system.document.spec.references().filter_map(|(selector, _)| selector.exact());
        for used in BTreeSet::from_iter(pinned.chain(system.versions.fractals())) {
            users.entry(used).or_default().systems.push(system.document.full_name());
        }
    }
    Ok(users)
}

/// Those that the caller is offered, or that its groups use still.
pub(super) async fn views(transaction: &mut Transaction, mut fractals: Vec<Fractal>) -> Result<Vec<FractalView>> {
    fractals.sort_by_key(Fractal::reference);
    let (mut users, mut library, mut views) = (users(transaction).await?, Library::default(), Vec::new());
    for document in fractals {
        let name = document.reference();
        let mut used_by = users.remove(&name).unwrap_or_default();
        used_by.systems.retain(|system| transaction.caller.sees_named(system));
        used_by.fractals.retain(|fractal| transaction.caller.sees(&fractal.group));
        if used_by == Users::default() && !sight::is_offered(transaction, &name.group, &name.name).await? {
            continue;
        }
        sources::load(transaction, &mut library, [&name]).await?;
        let status = FractalStatus {
            interface: library.get(&name).map(|definition| definition.interface.clone()).unwrap_or_default(),
            contains: document.spec.selectors(),
            used_by,
            deprecated: transaction.get(&records::deprecated(&name)).await?,
        };
        views.push(WithStatus { document, status });
    }
    Ok(views)
}
