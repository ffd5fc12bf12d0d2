//! `/livesystems`: Live Systems.

use std::collections::BTreeSet;

use axum::{Json, extract::Path, http::StatusCode};
use serde_json::{Value, json};

use super::{
    Answer, Door,
    edge::Failure,
    translate::{
        blueprint, status,
        system::{self, Protection},
    },
    wire::{self, SystemId, refuse},
};
use crate::model::{
    api::{ComponentChange, Effect, Kind, Outcome, Reason, Refusal},
    names::ComponentPath,
    report::Impact,
    status::{EnvironmentView, FractalView, SystemView},
};

pub async fn read(door: Door, id: Path<SystemId>) -> Answer<Json<Value>> {
    show(&door, &id).await
}

pub async fn create(door: Door, Json(body): Json<Value>) -> Answer<Json<Value>> {
    let Proposal { id, document, .. } = propose(&door, None, body).await?;
    door.apply(&document, false).await?;
    show(&door, &id).await
}

pub async fn update(door: Door, id: Path<SystemId>, Json(body): Json<Value>) -> Answer<(StatusCode, Json<Value>)> {
    door.apply(&propose(&door, Some(&id), body).await?.document, false).await?;
    Ok((StatusCode::ACCEPTED, show(&door, &id).await?))
}

pub async fn validate_new(door: Door, Json(body): Json<Value>) -> Answer<Json<Value>> {
    verdict(propose(&door, None, body).await)
}

pub async fn validate_update(door: Door, id: Path<SystemId>, Json(body): Json<Value>) -> Answer<Json<Value>> {
    verdict(propose(&door, Some(&id), body).await)
}

pub async fn delete(door: Door, id: Path<SystemId>) -> Answer<()> {
    let name = id.full_name();
    let preview = [door.delete(Kind::LiveSystem, &name, true).await?];
    let owed = door.control.owed_protection(&door.principal, &name).await?;
    if let Some((components, flags)) = at_risk(&preview, &owed) {
        let cause = format!(
            "the protected {components} would be deleted, and this client cannot confirm that; run `fractald delete \
             system {name} {flags}`"
        );
        return Err(Reason::Invalid.because(cause).into());
    }
    door.delete(Kind::LiveSystem, &name, false).await.map(drop)
}

async fn show(door: &Door, id: &SystemId) -> Answer<Json<Value>> {
    Ok(Json(status::view(id, &door.get(Kind::LiveSystem, &id.full_name()).await?)))
}

/// A document whose dry run has passed.
struct Proposal {
    id: SystemId,
    document: Value,
    warnings: Vec<String>,
}

/// `existing` is what the path of an update names.
async fn propose(door: &Door, existing: Option<&SystemId>, body: Value) -> Answer<Proposal> {
    let given: wire::System = wire::read(body)?;
    let id = SystemId::parse(&given.live_system_id).map_err(|cause| refuse([cause]))?;
    let name = id.full_name();
    if let Some(other) = existing.map(SystemId::full_name).filter(|other| *other != name) {
        return Err(refuse([format!("the path names `{other}`, and `liveSystemId` names `{name}`; send one")]).into());
    }
    door.may_apply(Kind::LiveSystem, &name).await?;
    let stored: Option<SystemView> = match existing {
        Some(_) => Some(door.get(Kind::LiveSystem, &name).await?),
        None if door.find::<Value>(Kind::LiveSystem, &name).await?.is_none() => None,
        None => return Err(Reason::Conflict.because(format!("LiveSystem `{name}` exists; change it by `PUT`")).into()),
    };
    let fractal = wire::fractal_of(&given.fractal_id).map_err(|cause| refuse([cause]))?;
    let published: FractalView = door.find(Kind::Fractal, &fractal.to_string()).await?.ok_or_else(|| {
        Failure::dangling(Kind::Fractal, format!("there is no blueprint `{fractal}`; publish it first"))
    })?;
    let sites: Vec<EnvironmentView> = door.list(Kind::Environment, None).await?;
    let wanted = &given.environment.id.short_name;
    let home = sites.iter().find(|site| site.document.metadata.name == *wanted).ok_or_else(|| {
        Failure::dangling(Kind::Environment, Kind::Environment.not_found(wanted, " for your groups").message)
    })?;
    let request = system::Request {
        id: &id,
        given: &given,
        fractal: &fractal,
        blueprint: &blueprint::sent(&published.document)?,
        home: &home.document,
        sites: sites.iter().map(|site| &site.document).collect(),
        stored: stored.as_ref().map(|stored| &stored.document),
    };
    // A Policy may have come after the system.
    let owed = match stored {
        Some(_) => door.control.owed_protection(&door.principal, &name).await?,
        None => BTreeSet::new(),
    };
    let protection = if owed.is_empty() { request.protection() } else { Protection::Data };
    let (document, preview) = try_out(door, &request, protection).await?;
    if let Some(server) = changes(&preview).find(|change| renames_database(change)) {
        return Err(refuse([format!(
            "component `{}`: it has one database, and another name for that would replace it, losing its data; keep \
             the database as it is, or add a server",
            server.name
        )])
        .into());
    }
    if let Some((components, flags)) = at_risk(&preview, &owed) {
        let cause = format!(
            "the protected {components} would be deleted, replaced or unprotected, and this client cannot confirm \
             that; make the change with `fractald apply {flags}`, or start again after `fractald delete system {name} \
             {flags}`"
        );
        return Err(Reason::Invalid.because(cause).into());
    }
    Ok(Proposal { id, document, warnings: preview.into_iter().flat_map(|outcome| outcome.warnings).collect() })
}

/// Only a Policy tells two documents apart that differ in nothing but protection, so the second try finds out
/// whether one asks for it.
async fn try_out(
    door: &Door,
    request: &system::Request<'_>,
    protection: Protection,
) -> Result<(Value, Vec<Outcome>), Refusal> {
    let document = request.document(protection)?;
    match door.apply(&document, true).await {
        Err(first) if first.reason == Reason::Invalid && protection == Protection::Locked => {
            let document = request.document(Protection::Data)?;
            let fewer = |second: Refusal| if second.causes().len() < first.causes().len() { second } else { first };
            let preview = door.apply(&document, true).await.map_err(fewer)?;
            Ok((document, preview))
        }
        preview => Ok((document, preview?)),
    }
}

fn changes(preview: &[Outcome]) -> impl Iterator<Item = &ComponentChange> {
    preview.iter().flat_map(|outcome| &outcome.components)
}

/// To these clients a database is a component, and adding one loses nothing.
fn renames_database(change: &ComponentChange) -> bool {
    change.effect == Effect::Replace && change.changes.iter().any(|it| it.field == "database")
}

/// The components that need consent, or would if those `owed` protection had it: for a sentence, and as flags.
fn at_risk(preview: &[Outcome], owed: &BTreeSet<ComponentPath>) -> Option<(String, String)> {
    let is_lost = |it: &ComponentChange| it.impact == Some(Impact::Destructive) && owed.contains(&it.name);
    let names = Vec::from_iter(changes(preview).filter(|it| it.needs_consent || is_lost(it)).map(|it| &it.name));
    let joined = |show: fn(&&ComponentPath) -> String, with| Vec::from_iter(names.iter().map(show)).join(with);
    (!names.is_empty()).then(|| (joined(|it| format!("`{it}`"), ", "), joined(|it| format!("--confirm {it}"), " ")))
}

fn verdict(proposal: Answer<Proposal>) -> Answer<Json<Value>> {
    let issue = |code: &str, message: &str, blocking: bool| {
        let severity = if blocking { "error" } else { "warn" };
        json!({"code": code, "message": message, "severity": severity, "blocking": blocking})
    };
    let (errors, warnings): (Vec<Value>, Vec<Value>) = match proposal {
        Ok(Proposal { warnings, .. }) => (Vec::new(), warnings.iter().map(|it| issue("Warning", it, false)).collect()),
        Err(failure) if matches!(failure.refusal.reason, Reason::Invalid | Reason::Conflict) => {
            (failure.refusal.causes().iter().map(|cause| issue(failure.code(), cause, true)).collect(), Vec::new())
        }
        Err(failure) => return Err(failure),
    };
    let (valid, summary) = (errors.is_empty(), json!({"errors": errors.len(), "warnings": warnings.len()}));
    let issues = [errors, warnings].concat();
    Ok(Json(
        json!({"valid": valid, "enforced": true, "summary": summary, "liveSystemIssues": issues, "components": []}),
    ))
}
