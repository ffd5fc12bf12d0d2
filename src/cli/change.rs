//! `apply`, `run` and `delete`.

use super::{
    Failure,
    args::{Change, Files, Target},
    files,
    get::{self, Versions},
    output::print,
    wait,
};
use crate::{
    client::Client,
    model::{
        Object,
        api::{Apply, Kind, Outcome, Run, Verb},
        names::GroupName,
        problem::printable,
        status::plain,
    },
};

pub async fn apply(client: &Client, files: &Files, change: &Change) -> Result<(), Failure> {
    let request = Apply { files: files::read(&files.paths)?, options: change.options() };
    let outcomes = client.apply(&request).await.map_err(|refusal| Failure::in_files(refusal, request.files))?;
    conclude(client, &outcomes, change).await
}

pub async fn run(
    client: &Client,
    system: &str,
    group: Option<GroupName>,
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
    let name = get::full_name(client, Kind::LiveSystem, system, group, Versions::Only).await?;
    let outcome = client.run(&name, &Run { operation, arguments, options: change.options() }).await?;
    conclude(client, &[outcome], change).await
}

pub async fn delete(client: &Client, target: Target, change: &Change) -> Result<(), Failure> {
    let name = get::full_name(client, target.kind, &target.name, target.group.name, Versions::Only).await?;
    let outcome = client.delete(target.kind, &name, &change.options()).await?;
    conclude(client, &[outcome], change).await
}

async fn conclude(client: &Client, outcomes: &[Outcome], change: &Change) -> Result<(), Failure> {
    for outcome in outcomes {
        let (kind, name, verb) = (outcome.kind, &outcome.name, outcome.verb);
        print(format!("{kind} {name} {verb}{}", if change.dry_run { " (dry run)" } else { "" }))?;
        if change.dry_run || verb == Verb::Configured {
            details(outcome, change.dry_run).iter().try_for_each(|line| print(printable(line)))?;
        }
    }
    if change.wait && !change.dry_run { wait::until_done(client, outcomes, change.timeout).await } else { Ok(()) }
}

fn details(outcome: &Outcome, dry_run: bool) -> Vec<String> {
    let mut lines = Vec::new();
    for component in &outcome.components {
        let name = &component.name;
        let consent = if component.needs_consent && dry_run {
            format!(": destructive, needs --confirm {name}")
        } else {
            String::new()
        };
        lines.push(format!("  {} {name} ({}){consent}", component.effect, component.offer));
        for change in &component.changes {
            lines.push(format!(
                "    {}: {} -> {} ({})",
                change.field,
                plain(&change.found),
                plain(&change.wanted),
                change.impact
            ));
        }
    }
    lines
}
