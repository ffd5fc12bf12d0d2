//! What holds across systems: quotas, and the Policies that stored systems break.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Control, Permission, Principal, Result,
    listing::Systems,
    records::{self, ALL, System, within},
    sources,
    systems::Reviser,
    transaction::Transaction,
};
use crate::{
    catalog::Catalog,
    compiler::{self, Subject},
    model::{
        access::Role,
        api::{Filter, Kind},
        documents::{Manifest, Policy},
        group::{Quota, Totals},
        intent::Intent,
        names::{ComponentPath, GroupName},
        policy::{Mode, Violation},
    },
};

/// What a system asks for. What is being deleted no longer counts.
fn totals(system: &System, catalog: &Catalog) -> Totals {
    let live = system.intents.iter().filter(|intent| intent.is_live());
    let usages = live.filter_map(|intent| Some(catalog.offer(&intent.offer).ok()?.behaviour.usage(&intent.parameters)));
    let own = Totals { systems: u64::from(!system.deleting), ..Totals::default() };
    usages.fold(own, |sum, usage| sum.plus(Totals { usage, systems: 0 }))
}

/// It reads all of the group's systems, so of two requests that race for the same room one runs again.
pub(super) async fn used(transaction: &mut Transaction, group: &GroupName, catalog: &Catalog) -> Result<Totals> {
    let each =
        transaction.gather(records::system(within(Some(group))), |system| Some(totals(&system, catalog))).await?;
    Ok(each.into_iter().fold(Totals::default(), Totals::plus))
}

/// What one transaction's systems took before it and take after it, by group.
#[derive(Default)]
pub(super) struct Growth(BTreeMap<GroupName, Changed>);

#[derive(Default)]
struct Changed {
    before: Totals,
    after: Totals,
    /// For each dimension, the last system that grew in it.
    culprits: [String; 4],
}

impl Growth {
    pub fn note(&mut self, old: Option<&System>, new: &System, catalog: &Catalog) {
        let (before, after) = (old.map(|old| totals(old, catalog)).unwrap_or_default(), totals(new, catalog));
        let changed = self.0.entry(new.document.metadata.group.clone()).or_default();
        (changed.before, changed.after) = (changed.before.plus(before), changed.after.plus(after));
        for (culprit, _) in changed.culprits.iter_mut().zip(grown(before, after)).filter(|(_, grew)| *grew) {
            *culprit = new.document.full_name();
        }
    }
}

fn grown(before: Totals, after: Totals) -> impl Iterator<Item = bool> {
    let none = Quota::default();
    before.against(&none).into_iter().zip(after.against(&none)).map(|(before, after)| after.used > before.used)
}

impl Reviser<'_> {
    /// Each quota that this transaction grows past, with a system that grew. A group that is over its quota
    /// may still do whatever does not add to it.
    pub async fn exceeded_quotas(&mut self) -> Result<Vec<(String, String)>> {
        let mut exceeded = Vec::new();
        for (group, Changed { before, after, culprits }) in std::mem::take(&mut self.growth).0 {
            let quota =
                self.transaction.get(&records::group(&group)).await?.map(|group| group.spec.quota).unwrap_or_default();
            if quota == Quota::default() || !grown(before, after).any(|grew| grew) {
                continue;
            }
            let dimensions = used(self.transaction, &group, &self.catalog).await?.against(&quota);
            for ((dimension, grew), culprit) in dimensions.into_iter().zip(grown(before, after)).zip(culprits) {
                if grew && dimension.is_exceeded() {
                    let name = dimension.name;
                    let message = format!(
                        "with `{culprit}`, group `{group}` would be past its quota of {name}, at {dimension}; ask for \
                         less, or raise `quota.{name}` of ResourceGroup `{group}`"
                    );
                    exceeded.push((culprit, message));
                }
            }
        }
        Ok(exceeded)
    }
}

/// For each Policy, what the systems that the caller sees break.
pub(super) async fn violations(
    transaction: &mut Transaction,
    policies: &[Policy],
    catalog: &Catalog,
) -> Result<Vec<Vec<Violation>>> {
    let mut found = vec![Vec::new(); policies.len()];
    if policies.is_empty() {
        return Ok(found);
    }
    let mut systems = Systems::of(transaction, &Filter::default());
    while let Some(system) = systems.next(transaction).await? {
        let outline = sources::outline(transaction, &system).await?;
        let subject = Subject { system: &system.document, intents: &system.intents, outline: &outline };
        for (policy, found) in policies.iter().zip(&mut found) {
            found.extend(compiler::violations(policy, subject, catalog));
        }
    }
    Ok(found)
}

impl Control {
    /// The components of a system that break an enforced Policy only by not being protected.
    pub async fn owed_protection(&self, principal: &Principal, name: &str) -> Result<BTreeSet<ComponentPath>> {
        let transaction = &mut self.begin(principal, Permission::on(name, Role::Viewer)).await?;
        let system = transaction.require(&records::system(name), Kind::LiveSystem, name).await?;
        let (outline, catalog) = (sources::outline(transaction, &system).await?, sources::catalog(transaction).await?);
        let policies = transaction.scan(&records::policy(ALL)).await?;
        let broken = |intents: &[Intent]| {
            let subject = Subject { system: &system.document, intents, outline: &outline };
            let enforced = policies.iter().filter(|policy| policy.spec.mode == Mode::Enforce);
            let found = enforced.flat_map(|policy| compiler::violations(policy, subject, &catalog));
            BTreeSet::from_iter(found.map(|violation| violation.identity()))
        };
        let protected = Vec::from_iter(system.intents.iter().map(|it| Intent { protected: true, ..it.clone() }));
        let mended = &broken(&system.intents) - &broken(&protected);
        // A rule over the whole system names no component.
        let is_blamed =
            |it: &&Intent| mended.iter().any(|(.., named)| named.as_ref().is_none_or(|name| *name == it.name));
        Ok(system.intents.iter().filter(is_blamed).map(|intent| intent.name.clone()).collect())
    }
}
