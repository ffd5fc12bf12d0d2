//! `get`: finding things by name, and their tables.

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    Failure,
    args::Format,
    output::{emit, joined, note, print, row, table},
};
use crate::{
    client::Client,
    model::{
        api::{Filter, Kind, List, Reason},
        documents::Document,
        labels::LabelSelector,
        names::GroupName,
        page::ListQuery,
        status::{
            AgentView, DriftView, EnvironmentView, FractalView, GroupView, OfferView, PolicyView, SystemView, age,
            plain,
        },
    },
};

/// What a Fractal's name means without a version.
#[derive(PartialEq)]
pub enum Versions {
    Latest,
    /// It must have just one.
    Only,
}

pub async fn run(
    client: &Client,
    kind: Kind,
    name: Option<&str>,
    group: Option<GroupName>,
    selector: Option<LabelSelector>,
    format: Format,
) -> Result<(), Failure> {
    let items: Vec<Value> = match name {
        Some(name) if !matches!(kind, Kind::Drift | Kind::Pause | Kind::Debt) => {
            let item: Value = client.get(kind, &full_name(client, kind, name, group, Versions::Latest).await?).await?;
            return emit(format, item, |item| print(tabulate(kind, vec![item])?));
        }
        Some(system) => {
            let system = full_name(client, Kind::LiveSystem, system, group, Versions::Only).await?;
            client.list(kind, &filter(Some(&system), None)?).await?
        }
        None => client.select(kind, &ListQuery { group, selector, ..ListQuery::default() }).await?,
    };
    emit(format, List { items }, |List { items }| {
        if items.is_empty() {
            note(&format!("No {} found.", kind.plural()));
            return Ok(());
        }
        print(tabulate(kind, items)?)
    })
}

pub fn typed<T: DeserializeOwned>(value: Value) -> Result<T, String> {
    serde_json::from_value(value)
        .map_err(|cause| format!("cannot read the server's answer ({cause}); use the same release as the server"))
}

fn filter(name: Option<&str>, group: Option<GroupName>) -> Result<Filter, String> {
    let Some((own, name)) = name.and_then(|name| name.split_once('/')) else {
        return Ok(Filter { group, name: name.map(str::to_owned) });
    };
    if let Some(other) = group.filter(|group| group.as_str() != own) {
        return Err(format!("`{own}/{name}` is not in group `{other}`; give the group once"));
    }
    Ok(Filter { group: Some(own.parse()?), name: Some(name.to_owned()) })
}

/// Adds the group and version that a name leaves out, where that is unambiguous.
pub async fn full_name(
    client: &Client,
    kind: Kind,
    given: &str,
    group: Option<GroupName>,
    versions: Versions,
) -> Result<String, Failure> {
    if !kind.is_grouped() {
        return Ok(given.to_owned());
    }
    let (name, version) = given.split_once('@').map_or((given, None), |(name, version)| (name, Some(version)));
    let filter = filter(Some(name), group)?;
    let mut items: Vec<Value> = match (client.list(kind, &filter).await, &filter.group, &filter.name) {
        // The request itself is to be refused, and recorded, with the role that it needs.
        (Err(refusal), Some(group), Some(name)) if refusal.reason == Reason::Forbidden => {
            return Ok(format!("{group}/{name}"));
        }
        (listed, ..) => listed?,
    };
    items.retain(|item| version.is_none_or(|version| item["metadata"]["version"] == version));
    let one_group = items.iter().all(|item| item["metadata"]["group"] == items[0]["metadata"]["group"]);
    let mut names: Vec<String> = items.iter().filter_map(|item| Some(Document::identify(item)?.1)).collect();
    if names.len() > 1 && !(one_group && versions == Versions::Latest) {
        return Err(format!("`{given}` could be {}; name one of them", names.join(" or ")).into());
    }
    let place = filter.group.map(|group| format!(" in group `{group}`")).unwrap_or_default();
    names.pop().ok_or_else(|| kind.not_found(given, &place).into())
}

pub fn rows<T: DeserializeOwned>(
    header: &[&str],
    items: Vec<Value>,
    row: impl Fn(T) -> Vec<String>,
) -> Result<String, String> {
    Ok(table(header, typed::<Vec<T>>(items.into())?.into_iter().map(row)))
}

pub fn tabulate(kind: Kind, items: Vec<Value>) -> Result<String, String> {
    let now = Timestamp::now();
    match kind {
        Kind::LiveSystem => rows(
            &["GROUP", "NAME", "FRACTAL", "ENVIRONMENT", "PHASE", "READY", "AGE", "MESSAGE"],
            items,
            |view: SystemView| {
                let (metadata, spec, status) = (view.document.metadata, view.document.spec, view.status);
                row![
                    metadata.group,
                    metadata.name,
                    status.source(&spec),
                    spec.environment,
                    status.phase,
                    status.ready_count(),
                    age(metadata.created_at, now),
                    status.message
                ]
            },
        ),
        Kind::Fractal => rows(
            &["GROUP", "NAME", "VERSION", "TIER", "USED BY", "OPERATIONS", "DESCRIPTION"],
            items,
            |FractalView { document, status }| {
                let (metadata, spec, users) = (document.metadata, document.spec, status.used_by);
                let description = match status.deprecated {
                    Some(advice) => format!("Deprecated: {advice}"),
                    None => spec.description.trim().to_owned(),
                };
                let (users, operations) =
                    (users.systems.len() + users.fractals.len(), joined(status.interface.operations.keys()));
                row![metadata.group, metadata.name, metadata.version, joined(spec.tier), users, operations, description]
            },
        ),
        Kind::Environment => rows(
            &["NAME", "PROVIDER", "GROUPS", "STATE", "LAST SEEN", "OFFERS", "MESSAGE"],
            items,
            |view: EnvironmentView| {
                let (spec, status) = (view.document.spec, view.status);
                row![
                    view.document.metadata.name,
                    spec.provider,
                    joined(spec.groups),
                    status.connection,
                    age(status.last_seen, now),
                    status.offers.len(),
                    status.message
                ]
            },
        ),
        Kind::ResourceGroup => rows(
            &["NAME", "SHARES WITH", "CPU", "MEMORY", "STORAGE", "SYSTEMS", "AGE", "DESCRIPTION"],
            items,
            |GroupView { document, status }| {
                let (metadata, spec) = (document.metadata, document.spec);
                let [cpu, memory, storage, systems] = status.used.against(&spec.quota);
                let everyone = spec.share.iter().any(|share| share.everyone);
                let shares = if everyone {
                    "everyone".to_owned()
                } else {
                    joined(spec.share.iter().flat_map(|share| &share.with))
                };
                row![
                    metadata.name,
                    shares,
                    cpu,
                    memory,
                    storage,
                    systems,
                    age(metadata.created_at, now),
                    spec.description.trim()
                ]
            },
        ),
        Kind::Offer => {
            rows(&["NAME", "SERVICE", "COMPONENT", "PROVIDER", "ENVIRONMENTS"], items, |offer: OfferView| {
                row![
                    offer.metadata.name,
                    offer.service,
                    offer.component,
                    offer.provider.map_or("any", |provider| provider.as_str()),
                    joined(offer.environments)
                ]
            })
        }
        Kind::Agent => rows(
            &["NAME", "ENVIRONMENT", "STATE", "VERSION", "LAST SEEN", "CERTIFICATE EXPIRES"],
            items,
            |agent: AgentView| {
                let expires = format!("{:.0}", agent.certificate_expires_at);
                row![
                    agent.metadata.name,
                    agent.environment,
                    agent.state,
                    joined(agent.version),
                    age(agent.last_seen, now),
                    expires
                ]
            },
        ),
        Kind::Pause => super::drift::tabulate(items),
        Kind::Drift => rows(
            &["SYSTEM", "COMPONENT", "RESOURCE", "FIELD", "WANTED", "FOUND", "BY", "STATE", "AGE"],
            items,
            |drift: DriftView| {
                let (owner, change, component) = (drift.owner(), drift.change, joined(drift.component));
                let (wanted, found) = (plain(&change.wanted), plain(&change.found));
                row![
                    owner,
                    component,
                    joined([change.resource]),
                    change.field,
                    wanted,
                    found,
                    joined(change.by),
                    drift.state,
                    age(drift.detected_at, now)
                ]
            },
        ),
        Kind::AlertRule => super::integrations::tabulate_rules(items),
        Kind::User | Kind::Team | Kind::ServiceAccount => super::access::tabulate(kind, items),
        Kind::Rollout | Kind::Approval => super::rollouts::show::tabulate(kind, items),
        Kind::Debt => typed(items.into()).map(super::debt::tabulate),
        Kind::Audit => typed(items.into()).map(super::audit::tabulate),
        Kind::Policy => rows(
            &["NAME", "MODE", "GROUPS", "ENVIRONMENTS", "VIOLATIONS", "DESCRIPTION"],
            items,
            |PolicyView { document, status }| {
                let (spec, all) = (document.spec, || "all".to_owned());
                let (groups, environments) =
                    (spec.groups.map_or_else(all, joined), spec.environments.map_or_else(all, joined));
                row![
                    document.metadata.name,
                    spec.mode,
                    groups,
                    environments,
                    status.violations.len(),
                    spec.description.trim()
                ]
            },
        ),
    }
}
