//! `render`: what the Live Systems in some files compile to.

use serde_json::{Value, json};

use super::{Depth, Failure, Files, Sandbox, files, note_findings, print};
use crate::{
    cli::{
        args::Format,
        output::{emit, table},
    },
    diff::diff,
    model::{report::Impact, status::plain},
};

pub async fn run(files: &Files, format: Format) -> Result<(), Failure> {
    let files = files::read(&files.paths)?;
    let trial = Sandbox::open()
        .await?
        .try_out(&[&files], Depth::Components)
        .await
        .map_err(|refusal| Failure::in_files(refusal, files))?;
    note_findings(&trial);
    if let Some(name) = trial.uncompiled.first() {
        return Err(
            format!("LiveSystem `{name}` cannot be compiled without what is missing; add that with `-f`").into()
        );
    }
    if trial.systems.is_empty() {
        return Err("there is no LiveSystem in these files; add one, with its Environment".to_owned().into());
    }
    let mut items = Vec::new();
    for (name, mut components) in trial.systems {
        components.iter_mut().for_each(|component| component.view["why"] = json!(component.reason));
        items.push(json!({"name": name, "components": Value::from_iter(components.into_iter().map(|component| component.view))}));
    }
    emit(format, json!({"items": items}), |rendered| print(text(&rendered)))
}

fn text(rendered: &Value) -> String {
    let mut sections = Vec::new();
    for system in rendered["items"].as_array().into_iter().flatten() {
        sections.push(format!("LiveSystem {}", plain(&system["name"])));
        for component in system["components"].as_array().into_iter().flatten() {
            let [name, offer, site, why] =
                ["name", "offer", "environment", "why"].map(|field| plain(&component[field]));
            let shown =
                Value::from_iter(["parameters", "tags", "links"].map(|field| (field, component[field].clone())));
            let fields =
                diff(&shown, &Value::Null, |_| Impact::InPlace).into_iter().map(|it| vec![it.field, plain(&it.wanted)]);
            let body = table(&[], [vec!["why".to_owned(), why]].into_iter().chain(fields)).replace('\n', "\n    ");
            sections.push(format!("  {name}: {offer} on {site}\n    {body}"));
        }
    }
    sections.join("\n\n")
}
