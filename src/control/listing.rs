//! Reading: `get`, and waiting for something to change.

use std::collections::BTreeMap;

use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::{
    Control, Permission, Principal, Result,
    access::accounts,
    approvals, fractals, governance,
    records::{self, ALL, System, is_recent, within},
    rollouts, sources, status,
    transaction::{Each, Transaction},
};
use crate::{
    catalog::{Catalog, LinkRule},
    model::{
        access::Role,
        api::{Filter, Kind},
        audit::Query,
        documents::{Environment, OfferDocument},
        json,
        names::{ComponentId, EnvironmentName},
        protocol::HEARTBEAT,
        report::Report,
        status::{
            AgentState, AgentView, EnvironmentStatus, EnvironmentView, GroupStatus, Named, OfferLink, OfferView,
            PolicyStatus, SystemStatus, SystemView, WithStatus,
        },
    },
};

pub(super) type Sites = BTreeMap<EnvironmentName, EnvironmentStatus>;

impl Control {
    pub async fn list(&self, principal: &Principal, kind: Kind, filter: &Filter) -> Result<Vec<Value>> {
        list(&mut self.begin(principal, Permission::SignedIn).await?, kind, filter).await
    }

    /// By full name: `name`, `group/name` or `group/name@version`.
    pub async fn get(&self, principal: &Principal, kind: Kind, name: &str) -> Result<Value> {
        let transaction = &mut self.begin(principal, Permission::SignedIn).await?;
        match kind {
            Kind::LiveSystem => {
                transaction.caller.require(Permission::on(name, Role::Viewer))?;
                let system = transaction.require(&records::system(name), kind, name).await?;
                Ok(json(system_view(transaction, system, &mut Sites::new()).await?))
            }
            Kind::Fractal => {
                let fractal = transaction.require(&records::fractal(name), kind, name).await?;
                fractals::views(transaction, vec![fractal])
                    .await?
                    .pop()
                    .map(json)
                    .ok_or_else(|| kind.not_found(name, ""))
            }
            Kind::Rollout => rollouts::view(transaction, name).await.map(json),
            Kind::Approval => approvals::view(transaction, name).await.map(json),
            Kind::Drift | Kind::Pause | Kind::Debt | Kind::Audit => Err(kind.not_found(name, "")),
            _ => find(transaction, kind, name).await?.ok_or_else(|| kind.not_found(name, "")),
        }
    }

    /// The store's revision, once more than a heartbeat has been committed after `since`. It also
    /// returns after a heartbeat's time, because silence changes phases without any commit.
    pub async fn changes(&self, principal: &Principal, since: Option<u64>) -> Result<u64> {
        let (deadline, pulses) = (Instant::now() + HEARTBEAT, records::pulse(ALL));
        loop {
            let snapshot = self.begin(principal, Permission::SignedIn).await?.snapshot;
            let revision = snapshot.revision();
            let Some(since) = since else { return Ok(revision) };
            let quiet =
                snapshot.changes(since).await?.is_some_and(|keys| keys.iter().all(|key| pulses.strip(key).is_some()));
            drop(snapshot);
            if !quiet || timeout_at(deadline, self.store.wait_past(revision)).await.is_err() {
                return Ok(revision);
            }
        }
    }
}

/// The group that a list is of must exist, and be in the caller's sight.
pub(super) async fn check_group(transaction: &mut Transaction, kind: Kind, filter: &Filter) -> Result<()> {
    match &filter.group {
        Some(group) if transaction.caller.sees(group) => {
            transaction.require(&records::group(group), Kind::ResourceGroup, group).await.map(drop)
        }
        // A group's shared Fractals are for outsiders too.
        Some(group) if kind != Kind::Fractal => {
            transaction.caller.require(Permission::In(group.as_str(), Role::Viewer))
        }
        _ => Ok(()),
    }
}

pub(super) async fn list(transaction: &mut Transaction, kind: Kind, filter: &Filter) -> Result<Vec<Value>> {
    check_group(transaction, kind, filter).await?;
    let caller = transaction.caller.clone();
    let mut items = match kind {
        Kind::LiveSystem => {
            let (mut systems, mut sites, mut views) = (Systems::of(transaction, filter), Sites::new(), Vec::new());
            while let Some(system) = systems.next(transaction).await? {
                views.push(json(system_view(transaction, system, &mut sites).await?));
            }
            views
        }
        Kind::Fractal => {
            let stored = transaction.scan(&records::fractal(within(filter.group.as_ref()))).await?;
            fractals::views(transaction, stored).await?.iter().map(json).collect()
        }
        Kind::ResourceGroup => {
            let (catalog, mut views) = (sources::catalog(transaction).await?, Vec::new());
            let groups = transaction.scan(&records::group(ALL)).await?;
            for document in groups.into_iter().filter(|group| caller.sees(&group.metadata.name)) {
                let used = governance::used(transaction, &document.metadata.name, &catalog).await?;
                views.push(json(WithStatus { document, status: GroupStatus { used } }));
            }
            views
        }
        Kind::Environment => {
            let sites = all_sites(transaction).await?;
            environments(transaction, &sites).await?.iter().map(json).collect()
        }
        Kind::Offer => {
            let (catalog, sites) = (sources::catalog(transaction).await?, all_sites(transaction).await?);
            let seen = environments(transaction, &sites).await?;
            let sites = seen.into_iter().map(|site| (site.document.metadata.name, site.status)).collect();
            let documents = transaction.scan(&records::offer(ALL)).await?;
            let with_document = |view: OfferView| {
                let document = documents.iter().find(|document| document.metadata.name == view.metadata.name);
                let parts = [json(view), json(document)];
                parts.into_iter().filter_map(|part| part.as_object().cloned()).flatten().collect()
            };
            offers(&catalog, &documents, &sites).map(with_document).collect()
        }
        Kind::Agent => agents(transaction).await?.iter().map(json).collect(),
        Kind::Policy => {
            let (policies, catalog) =
                (transaction.scan(&records::policy(ALL)).await?, sources::catalog(transaction).await?);
            let policies = Vec::from_iter(policies.into_iter().filter_map(|policy| caller.policy(policy)));
            let found = governance::violations(transaction, &policies, &catalog).await?;
            let view = |(document, violations)| json(WithStatus { document, status: PolicyStatus { violations } });
            policies.into_iter().zip(found).map(view).collect()
        }
        Kind::AlertRule => super::alerts::views(transaction, filter).await?,
        Kind::User | Kind::Team | Kind::ServiceAccount => accounts::views(transaction, kind, filter).await?,
        Kind::Rollout => rollouts::list(transaction, filter).await?.iter().map(json).collect(),
        Kind::Approval => approvals::list(transaction, filter).await?.iter().map(json).collect(),
        Kind::Pause => return Ok(super::pauses::list(transaction, filter).await?.iter().map(json).collect()),
        Kind::Drift => return Ok(super::drift::list(transaction, filter).await?.iter().map(json).collect()),
        Kind::Debt => return Ok(super::debt::of_systems(transaction, filter).await?.iter().map(json).collect()),
        Kind::Audit => {
            let query = Query { group: filter.group.clone(), name: filter.name.clone(), ..Query::default() };
            return Ok(super::audit::page(transaction, &query).await?.items.iter().map(json).collect());
        }
    };
    if let Some(name) = &filter.name {
        items.retain(|item| item["metadata"]["name"].as_str().is_some_and(|own| own.eq_ignore_ascii_case(name)));
    }
    Ok(items)
}

/// One of a kind that is short enough to list, by its full name.
pub(super) async fn find(transaction: &mut Transaction, kind: Kind, name: &str) -> Result<Option<Value>> {
    let (group, own) = name.split_once('/').map_or((None, name), |(group, own)| (group.parse().ok(), own));
    if group.is_some() != matches!(kind, Kind::ServiceAccount | Kind::AlertRule) {
        return Ok(None);
    }
    Ok(list(transaction, kind, &Filter { group, name: Some(own.to_owned()) }).await?.pop())
}

/// The systems that the caller sees, in the order of their full names.
pub(super) struct Systems {
    /// The next one last.
    groups: Vec<Each<System>>,
    /// How a wanted key ends.
    ending: String,
}

impl Systems {
    pub fn of(transaction: &Transaction, filter: &Filter) -> Self {
        let mut prefixes = if transaction.caller.oversees() || filter.group.is_some() {
            vec![within(filter.group.as_ref())]
        } else {
            transaction.caller.rights.roles.keys().map(|group| within(Some(group))).collect()
        };
        prefixes.sort();
        let groups = prefixes.into_iter().rev().map(|prefix| Each::of(records::system(prefix))).collect();
        Self { groups, ending: filter.name.as_ref().map(|name| format!("/{name}")).unwrap_or_default() }
    }

    /// Without those up to this full name.
    pub fn after(self, last: Option<&str>) -> Self {
        Self { groups: self.groups.into_iter().map(|each| each.after(last.map(records::system))).collect(), ..self }
    }

    pub async fn next(&mut self, transaction: &mut Transaction) -> Result<Option<System>> {
        while let Some(group) = self.groups.last_mut() {
            match group.next_where(transaction, |key| key.ends_with(&self.ending)).await? {
                None => drop(self.groups.pop()),
                found => return Ok(found),
            }
        }
        Ok(None)
    }
}

pub(super) async fn site(transaction: &mut Transaction, name: &EnvironmentName) -> Result<EnvironmentStatus> {
    let lease = transaction.get(&records::lease(name)).await?;
    let pulse = transaction.get(&records::pulse(name)).await?.unwrap_or_default();
    let epoch = transaction.get(&records::epoch(name)).await?.unwrap_or_default();
    let mut site = status::of_environment(name, lease, &pulse, epoch, transaction.now);
    site.cordon = transaction.get(&records::cordon(name)).await?;
    let escrow = super::escrow::current(transaction, name).await?;
    site.escrow = escrow.map(|it| crate::model::escrow::Escrowed { keys: it.seed.keys, at: it.at });
    site.freeze = super::pauses::freeze_of(transaction, name).await?;
    if let Some(freeze) = &site.freeze {
        let more = if site.message.is_empty() { "" } else { ". " };
        site.message = format!("{}{more}Environment `{name}` is frozen {}", site.message, freeze.terms());
    }
    for offer in transaction.scan(&records::offer(ALL)).await? {
        let name = offer.metadata.name;
        site.offers.extend(site.supply.obstacle(&name, &offer.spec.kinds()).is_none().then_some(name));
    }
    Ok(site)
}

pub(super) async fn all_sites(transaction: &mut Transaction) -> Result<Sites> {
    let mut sites = Sites::new();
    for environment in transaction.scan(&records::environment(ALL)).await? {
        let status = site(transaction, &environment.metadata.name).await?;
        sites.insert(environment.metadata.name, status);
    }
    Ok(sites)
}

/// Those that the caller sees.
pub(super) async fn environments(transaction: &mut Transaction, sites: &Sites) -> Result<Vec<EnvironmentView>> {
    let documents = transaction.scan(&records::environment(ALL)).await?.into_iter();
    let view = |document: Environment| {
        let mut status = sites[&document.metadata.name].clone();
        if let Some(cordon) = &status.cordon {
            status.message = format!("it is {cordon}. {}", status.message).trim_end_matches(['.', ' ']).to_owned();
        }
        transaction.caller.environment(document, status)
    };
    Ok(documents.filter_map(view).collect())
}

pub(super) async fn reports(transaction: &mut Transaction, system: &System) -> Result<BTreeMap<ComponentId, Report>> {
    let mut reports = BTreeMap::new();
    for environment in system.environments() {
        reports
            .extend(transaction.get(&records::reported(environment, system.uid)).await?.unwrap_or_default().components);
    }
    Ok(reports)
}

/// Adds those of the system's Environments that are not there yet.
pub(super) async fn add_sites(transaction: &mut Transaction, system: &System, sites: &mut Sites) -> Result<()> {
    for environment in system.environments() {
        if !sites.contains_key(environment) {
            sites.insert(environment.clone(), site(transaction, environment).await?);
        }
    }
    Ok(())
}

/// `sites` keeps the environments' states between calls.
pub(super) async fn system_view(
    transaction: &mut Transaction,
    system: System,
    sites: &mut Sites,
) -> Result<SystemView> {
    let reports = reports(transaction, &system).await?;
    Ok(WithStatus { status: status(transaction, &system, &reports, sites).await?, document: system.document })
}

pub(super) async fn status(
    transaction: &mut Transaction,
    system: &System,
    reports: &BTreeMap<ComponentId, Report>,
    sites: &mut Sites,
) -> Result<SystemStatus> {
    add_sites(transaction, system, sites).await?;
    let outline = sources::outline(transaction, system).await?;
    let mut status = status::of_system(system, &outline, reports, sites);
    super::terms::show(transaction, system, &mut status).await?;
    Ok(status)
}

fn offers(catalog: &Catalog, documents: &[OfferDocument], sites: &Sites) -> impl Iterator<Item = OfferView> {
    let link = |rule: &LinkRule| OfferLink {
        kind: rule.kind,
        to: rule.to.clone(),
        injects: rule.injects.clone(),
        settings: rule.settings.clone(),
        remote: rule.remote,
    };
    // An agent reports the built-in Offers by name, and a site's own by the kinds that they need.
    let supplies =
        |site: &EnvironmentStatus, name: &String| match documents.iter().find(|own| own.metadata.name == *name) {
            Some(own) => site.supply.obstacle(name, &own.spec.kinds()).is_none(),
            None => site.offers.contains(name),
        };
    catalog.offers().map(move |offer| OfferView {
        metadata: Named { name: offer.name.to_owned() },
        component: offer.component.to_owned(),
        service: offer.service.to_owned(),
        provider: offer.provider,
        description: offer.description.to_owned(),
        aliases: offer.aliases.clone(),
        protected: offer.holds_data,
        links: offer.links.iter().map(link).collect(),
        accepts: offer.accepts.iter().map(link).collect(),
        parameters: offer.schema.clone(),
        outputs: offer.outputs.iter().cloned().collect(),
        environments: sites
            .iter()
            .filter(|(_, site)| supplies(site, &offer.name))
            .map(|(name, _)| name.clone())
            .collect(),
    })
}

/// Only admins and auditors see any.
pub(super) async fn agents(transaction: &mut Transaction) -> Result<Vec<AgentView>> {
    let mut views = Vec::new();
    if !transaction.caller.oversees() {
        return Ok(views);
    }
    for holder in transaction.scan(&records::holder(ALL)).await? {
        let Some(environment) = holder.environment else { continue };
        let lease = transaction.get(&records::lease(&environment)).await?.filter(|lease| lease.agent == holder.name);
        let pulse = transaction.get(&records::pulse(&environment)).await?.unwrap_or_default();
        let waiting =
            pulse.standbys.values().filter(|standby| standby.agent == holder.name).map(|standby| standby.at).max();
        let state = match &lease {
            Some(lease) if !lease.released && is_recent(pulse.at, transaction.now) => AgentState::Active,
            _ if waiting.is_some_and(|at| is_recent(at, transaction.now)) => AgentState::Standby,
            _ => AgentState::Silent,
        };
        views.push(AgentView {
            metadata: Named { name: holder.name },
            environment,
            state,
            last_seen: lease.as_ref().map(|_| pulse.at).max(waiting),
            version: lease.map(|lease| lease.capabilities.version),
            enrolled_at: holder.enrolled_at,
            certificate_expires_at: holder.expires_at,
        });
    }
    Ok(views)
}
