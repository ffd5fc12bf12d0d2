//! Infrastructure debt. It is computed on read, from when each system stopped matching and from the catalogue.

mod totals;

use std::collections::{BTreeMap, btree_map::Entry};

use jiff::Timestamp;

pub(super) use self::totals::Sample;
use super::{
    Control, Permission, Principal, Result,
    listing::{self, Sites, Systems},
    records::{self, ALL, System},
    transaction::Transaction,
};
use crate::model::{
    access::Role,
    api::{Filter, Kind},
    debt::{Debt, DebtQuery, SystemDebt},
    intent::Intent,
    names::{ComponentId, EnvironmentName, FractalRef},
    report::Report,
    status::{Connection, EnvironmentStatus},
};

impl Control {
    /// Of the groups that the caller sees. Without `with_trend`, no sample is read.
    pub async fn debt(&self, principal: &Principal, query: &DebtQuery, with_trend: bool) -> Result<Debt> {
        let transaction = &mut self.begin(principal, Permission::SignedIn).await?;
        if let Some(group) = &query.group {
            transaction.caller.require(Permission::In(group.as_str(), Role::Viewer))?;
            transaction.require(&records::group(group), Kind::ResourceGroup, group).await?;
        }
        let is_there = |environment: &EnvironmentName| query.environment.as_ref().is_none_or(|own| own == environment);
        let mut items =
            of_systems(transaction, &Filter { group: query.group.clone(), name: query.name.clone() }).await?;
        items.retain(|system| is_there(&system.environment));
        let mut samples = Vec::new();
        if with_trend && query.name.is_none() {
            samples = transaction.scan(&records::debt(ALL)).await?;
        }
        for sample in &mut samples {
            sample.cells.retain(|cell| {
                let is_asked_for = query.group.as_ref().is_none_or(|group| *group == cell.group);
                is_asked_for && is_there(&cell.environment) && transaction.caller.sees(&cell.group)
            });
        }
        Ok(Debt { summaries: totals::summaries(&Sample::of(&items, transaction.now), &samples), items })
    }

    /// Takes the present interval's sample, unless it has one, and drops the oldest.
    pub async fn sample_debt(&self, principal: &Principal) -> Result<()> {
        let (mut transaction, settings) = (self.begin(principal, Permission::Admin).await?, &self.settings.debt);
        let (now, interval) = (transaction.now.as_second(), settings.sample_interval.0.as_secs() as i64);
        let key = records::debt(format!("{:012}", now - now % interval));
        if transaction.get(&key).await?.is_some() {
            return Ok(());
        }
        let sample = Sample::of(&of_systems(&mut transaction, &Filter::default()).await?, transaction.now);
        if sample.cells.is_empty() {
            return Ok(());
        }
        transaction.put(&key, &sample);
        let kept = transaction.snapshot.scan(&records::debt(ALL).0).await?;
        for old in kept.iter().rev().skip(usize::from(settings.samples.get()) - 1) {
            transaction.delete(&records::debt(records::debt(ALL).strip(&old.key).unwrap_or_default()));
        }
        // It is true of its moment, whatever has changed since.
        transaction.forget_reads();
        transaction.commit().await.map(drop)
    }
}

fn matches(intent: &Intent, report: Option<&Report>) -> bool {
    intent.is_live() && report.is_some_and(|report| report.is_ready(intent) && first_open_drift(report).is_none())
}

fn first_open_drift(report: &Report) -> Option<Timestamp> {
    report.drift.iter().filter(|drift| drift.is_open()).map(|drift| drift.detected_at).min()
}

pub(super) fn all_match(
    system: &System,
    environment: &EnvironmentName,
    reports: &BTreeMap<ComponentId, Report>,
) -> bool {
    system.intents_in(environment).all(|intent| matches(intent, reports.get(&intent.id)))
}

/// Starts or stops the system's clock in this Environment, by whether it matched before a report and after it.
pub(super) fn note_report(
    transaction: &mut Transaction,
    system: &System,
    environment: &EnvironmentName,
    matched: [bool; 2],
) {
    let (key, now) = (records::unmatched(environment, system.uid), transaction.now);
    match matched {
        [_, true] => transaction.delete(&key),
        // A change that needed no report may have left an earlier time behind.
        [true, false] => transaction.put(&key, &now),
        [false, false] => transaction.put_unless_present(&key, &now),
    }
}

/// Without a trend.
pub(super) async fn at_present(transaction: &mut Transaction) -> Result<Debt> {
    let items = of_systems(transaction, &Filter::default()).await?;
    Ok(Debt { summaries: totals::summaries(&Sample::of(&items, transaction.now), &[]), items })
}

/// The most indebted first.
pub(super) async fn of_systems(transaction: &mut Transaction, filter: &Filter) -> Result<Vec<SystemDebt>> {
    let (mut systems, mut sites) = (Systems::of(transaction, filter), Sites::new());
    let (mut catalogue, mut debts) = (Catalogue::default(), Vec::new());
    while let Some(system) = systems.next(transaction).await? {
        listing::add_sites(transaction, &system, &mut sites).await?;
        let (mut unmatched, mut outdated, mut newest) = (Vec::new(), Vec::new(), None);
        for environment in system.environments() {
            unmatched.extend(unmatched_since(transaction, &system, environment, sites.get(environment)).await?);
        }
        let fractal = system.fractal();
        if let Some(own) = fractal.as_ref().filter(|_| !system.deleting) {
            let newer = catalogue.newer(transaction, own).await?;
            newest = newer.iter().map(|(name, _)| name.version.clone()).max();
            outdated.extend(newer.iter().map(|(_, published)| *published));
        }
        // What a range within it stands for is behind only what that range admits.
        for (range, version) in system.versions.0.iter().filter(|_| !system.deleting) {
            let own = FractalRef { group: range.group.clone(), name: range.name.clone(), version: version.clone() };
            let newer = catalogue.newer(transaction, &own).await?;
            outdated.extend(newer.iter().filter(|(name, _)| range.admits(name)).map(|(_, published)| *published));
        }
        let (metadata, now) = (system.document.metadata, transaction.now);
        // No debt is older than its system, and any is at least a second.
        let seconds = |starts: Vec<Timestamp>| {
            let since = starts.into_iter().min().map(|since| since.max(metadata.created_at.unwrap_or(since)));
            since.map_or(0, |since| now.duration_since(since).as_secs().max(1).unsigned_abs())
        };
        debts.push(SystemDebt {
            unmatched_seconds: seconds(unmatched),
            outdated_seconds: seconds(outdated),
            group: metadata.group,
            name: metadata.name,
            environment: system.document.spec.environment,
            fractal,
            newest,
        });
    }
    debts.sort_by_key(|debt| std::cmp::Reverse(debt.worst_seconds()));
    Ok(debts)
}

/// Silence is never taken for a match: it counts from the last heartbeat.
async fn unmatched_since(
    transaction: &mut Transaction,
    system: &System,
    environment: &EnvironmentName,
    site: Option<&EnvironmentStatus>,
) -> Result<Option<Timestamp>> {
    let silent_since = site.filter(|site| site.connection == Connection::Silent).and_then(|site| site.last_seen);
    let reports = transaction.get(&records::reported(environment, system.uid)).await?.unwrap_or_default().components;
    if all_match(system, environment, &reports) {
        return Ok(silent_since);
    }
    // An agent may have found drift while the server was away.
    let noted = transaction.get(&records::unmatched(environment, system.uid)).await?;
    let since = reports.values().filter_map(first_open_drift).chain(noted).chain(silent_since).min();
    // A release that kept no such time leaves only that of the agent's last action.
    let last_action = || reports.values().filter_map(|report| Some(report.actions.last()?.at)).max();
    Ok(since.or_else(last_action).or(system.document.metadata.created_at))
}

/// The versions that a system could move to, by `group/name@`, each with when it was published.
#[derive(Default)]
struct Catalogue(BTreeMap<String, Vec<(FractalRef, Timestamp)>>);

impl Catalogue {
    /// A pre-release counts only for a system that is on one.
    async fn newer(
        &mut self,
        transaction: &mut Transaction,
        own: &FractalRef,
    ) -> Result<Vec<&(FractalRef, Timestamp)>> {
        let versions = match self.0.entry(format!("{}/{}@", own.group, own.name)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unread) => {
                let mut versions = Vec::new();
                for fractal in transaction.scan(&records::fractal(unread.key())).await? {
                    if transaction.get(&records::deprecated(fractal.reference())).await?.is_none() {
                        versions.push((fractal.reference(), fractal.metadata.created_at.unwrap_or_default()));
                    }
                }
                unread.insert(versions)
            }
        };
        let counts =
            |other: &semver::Version| *other > own.version && (other.pre.is_empty() || !own.version.pre.is_empty());
        Ok(versions.iter().filter(|(name, _)| counts(&name.version)).collect())
    }
}
