//! `apply`, `run` and `delete`, and the end of any change: its approval, its report and `--wait`.

use super::{
    Failure,
    args::{Change, Files, Group, Target},
    files,
    get::{self, Versions},
    output::{note, print},
    rollouts, wait,
};
use crate::{
    client::Client,
    model::{
        Object,
        api::{Apply, Effect, Kind, Outcome, Refusal, Run, Verb},
        problem::printable,
        status::plain,
    },
};

pub async fn apply(client: &Client, files: &Files, change: &Change) -> Result<(), Failure> {
    submit(client, Apply { files: files::read(&files.paths)?, options: change.options() }, change).await
}

pub async fn submit(client: &Client, request: Apply, change: &Change) -> Result<(), Failure> {
    let answer = rollouts::wait::approval(client, client.apply(&request).await, change).await;
    let outcomes = answer.map_err(|refusal| Failure::in_files(refusal, request.files))?;
    conclude(client, &outcomes, change).await
}

/// A system's full name.
pub async fn system(client: &Client, given: &str, group: Group) -> Result<String, Failure> {
    get::full_name(client, Kind::LiveSystem, given, group.name, Versions::Only).await
}

pub async fn run(
    client: &Client,
    system: &str,
    operation: String,
    given: Vec<(String, String)>,
    change: &Change,
) -> Result<(), Failure> {
    let mut arguments = Object::new();
    for (name, value) in given {
        if arguments.insert(name.clone(), value.into()).is_some() {
            return Err(format!("the argument `{name}` is given twice; keep one").into());
        }
    }
    conclude_one(client, client.run(system, &Run { operation, arguments, options: change.options() }).await, change)
        .await
}

pub async fn delete(client: &Client, target: Target, change: &Change) -> Result<(), Failure> {
    let name = get::full_name(client, target.kind, &target.name, target.group.name, Versions::Only).await?;
    conclude_one(client, client.delete(target.kind, &name, &change.options()).await, change).await
}

pub async fn conclude_one(client: &Client, answer: Result<Outcome, Refusal>, change: &Change) -> Result<(), Failure> {
    let outcomes = rollouts::wait::approval(client, answer.map(|outcome| vec![outcome]), change).await?;
    conclude(client, &outcomes, change).await
}

async fn conclude(client: &Client, outcomes: &[Outcome], change: &Change) -> Result<(), Failure> {
    report(outcomes, change.dry_run)?;
    if change.wait && !change.dry_run {
        wait::until_done(client, outcomes, change.timeout).await?;
        rollouts::wait::rollouts(client, outcomes, change.timeout).await?;
    }
    Ok(())
}

pub fn report(outcomes: &[Outcome], dry_run: bool) -> Result<(), Failure> {
    for outcome in outcomes {
        let (kind, name, verb) = (outcome.kind, &outcome.name, outcome.verb);
        print(format!("{kind} {name} {verb}{}", if dry_run { " (dry run)" } else { "" }))?;
        if dry_run || verb == Verb::Configured {
            components(outcome, dry_run, dry_run).iter().try_for_each(|line| print(printable(line)))?;
        }
        outcome.rollout.iter().flat_map(|it| rollouts::show::started(it, dry_run)).try_for_each(print)?;
        warn(outcome);
    }
    Ok(())
}

pub fn warn(outcome: &Outcome) {
    outcome.warnings.iter().for_each(|warning| note(&format!("warning: {}", printable(warning))));
}

/// `in_full` adds the fields of what comes and goes.
pub fn components(outcome: &Outcome, in_full: bool, dry_run: bool) -> Vec<String> {
    let mut lines = Vec::new();
    for component in &outcome.components {
        let (name, effect) = (&component.name, component.effect);
        let impact = component.impact.map(|impact| format!(": {impact}")).unwrap_or_default();
        let consent = (component.needs_consent && dry_run).then(|| format!(", needs --confirm {name}"));
        lines.push(format!("  {effect} {name} ({}){impact}{}", component.offer, consent.unwrap_or_default()));
        lines.extend(component.changes.iter().filter_map(|change| {
            let (field, found, wanted) = (&change.field, plain(&change.found), plain(&change.wanted));
            match effect {
                Effect::Add => in_full.then(|| format!("    + {field}: {wanted}")),
                Effect::Remove => in_full.then(|| format!("    - {field}: {found}")),
                Effect::Change | Effect::Replace => {
                    Some(format!("    {field}: {found} -> {wanted} ({})", change.impact))
                }
            }
        }));
    }
    lines
}
