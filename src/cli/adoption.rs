//! `discover`, `import`, `release` and `prune`. The comments on the command are its `--help`.

use clap::Subcommand;
use serde_json::json;

use super::{
    Failure,
    args::{Change, Format, Group},
    change,
    output::{emit_rows, note, print, row, yaml},
};
use crate::{
    client::Client,
    model::{
        adoption::{Discover, Import, Prune},
        api::{Apply, Kind},
        names::{ComponentId, EnvironmentName, GroupName, SystemName},
        report::StrayKind,
        source::SourceFile,
        status::EnvironmentView,
    },
};

#[derive(Subcommand)]
pub enum Command {
    /// List the VMs or namespaces that nobody owns, within the bounds of an Environment's agent
    #[command(after_help = "Example: fractald discover dc1 erp")]
    Discover {
        /// The Environment whose agent is asked
        environment: EnvironmentName,
        /// Only those with this in their name
        text: Option<String>,
        /// `yaml` and `json` add the parameters that `import` would write
        #[arg(short, long, value_enum, ignore_case = true, default_value_t)]
        output: Format,
    },
    /// Print the draft of a Live System that adopts them; with --confirm, apply it
    ///
    /// They are marked and observed. Nothing is created, restarted or put back.
    #[command(after_help = "Example: fractald import dc1 erp-db --name erp -g shop --confirm erp-db --wait")]
    Import {
        /// The Environment that they are in
        environment: EnvironmentName,
        /// Each by its name or id, as `fractald discover` shows them
        #[arg(required = true)]
        resources: Vec<String>,
        /// The new system's name
        #[arg(long)]
        name: SystemName,
        /// The Resource Group that will own it
        #[arg(short, long)]
        group: GroupName,
        #[command(flatten)]
        change: Change,
    },
    /// Stop managing a Live System, and leave its resources as they are
    #[command(after_help = "Example: fractald release erp --wait")]
    Release {
        /// NAME or GROUP/NAME
        system: String,
        #[command(flatten)]
        group: Group,
        #[command(flatten)]
        change: Change,
    },
    /// List an Environment's orphans, or destroy those that are confirmed
    #[command(after_help = "Example: fractald prune dc1 --confirm 1f3a9c0b52de")]
    Prune {
        /// The Environment that they are in
        environment: EnvironmentName,
        /// Agree to destroy the orphan with this id, and its data; repeatable
        #[arg(long, value_name = "ID")]
        confirm: Vec<ComponentId>,
        /// How to print them
        #[arg(short, long, value_enum, ignore_case = true, default_value_t)]
        output: Format,
    },
}

pub async fn run(client: &Client, command: Command) -> Result<(), Failure> {
    match command {
        Command::Discover { environment, text, output } => {
            let found = client.discover(&environment, &Discover { matching: Vec::from_iter(text) }).await?;
            let rows = found.items.iter().map(|it| row![it.kind, it.name, it.id, it.detail]).collect();
            let none = "Nothing unowned is within the agent's bounds; `adoptFrom` in its config widens them.";
            emit_rows(output, &found, &["KIND", "NAME", "ID", "DETAIL"], rows, none)?;
            if found.omitted > 0 {
                note(&format!("{} more are not shown; add a part of their names to the command.", found.omitted));
            }
            Ok(())
        }
        Command::Import { environment, resources, name, group, change } => {
            let draft = client.draft_import(&environment, &Import { group, name, resources }).await?;
            let text = yaml(&json!(draft))?;
            if change.confirm.is_empty() && !change.dry_run {
                let names = draft.spec.blueprint.iter().flat_map(|blueprint| blueprint.components.keys());
                let flags = Vec::from_iter(names.map(|name| format!("--confirm {name}"))).join(" ");
                print(text)?;
                note(&format!("Nothing is adopted yet. Run this again, or apply the draft, with `{flags}`."));
                return Ok(());
            }
            let request =
                Apply { files: vec![SourceFile { name: "the draft".to_owned(), text }], options: change.options() };
            change::submit(client, request, &change).await
        }
        Command::Release { system, group, change } => {
            let answer = client.release(&change::system(client, &system, group).await?, change.options()).await;
            change::conclude_one(client, answer, &change).await
        }
        Command::Prune { environment, confirm, output } if confirm.is_empty() => {
            let site: EnvironmentView = client.get(Kind::Environment, environment.as_str()).await?;
            let orphans = Vec::from_iter(site.status.strays.iter().filter(|stray| stray.kind == StrayKind::Orphan));
            let rows = orphans.iter().map(|orphan| row![orphan.id, orphan.resource]).collect();
            emit_rows(output, json!({"items": orphans}), &["ID", "RESOURCE"], rows, "No orphans found.")?;
            if !orphans.is_empty() {
                note("Nothing was destroyed. To destroy one with its data, add `--confirm ID`.");
            }
            Ok(())
        }
        Command::Prune { environment, confirm, output } => {
            let pruned = client.prune(&environment, &Prune { confirm }).await?;
            let rows = pruned
                .iter()
                .map(|it| row![it.id, it.resources.join(", "), it.problem.as_deref().unwrap_or("destroyed")]);
            emit_rows(output, json!({"items": pruned}), &["ID", "RESOURCES", "OUTCOME"], rows.collect(), "")?;
            match pruned.iter().filter(|orphan| orphan.problem.is_some()).count() {
                0 => Ok(()),
                left => Err(format!("{left} of {} orphans were not destroyed", pruned.len()).into()),
            }
        }
    }
}
