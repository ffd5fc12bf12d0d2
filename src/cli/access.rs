//! Who has which role.

use clap::Subcommand;
use serde_json::Value;

use super::{
    Failure,
    args::{Format, Group},
    get::{self, Versions, rows},
    output::{emit, joined, print, row, table},
};
use crate::{
    client::Client,
    model::{
        access::{Account, AccountSpec, Act, Identity, Question, ServiceAccountView, TeamView, UserView},
        api::{Kind, Reason},
    },
};

#[derive(Subcommand)]
pub enum AccessCommand {
    /// Show who the server takes you for, with your teams and roles
    Whoami {
        /// `yaml` and `json` are for scripts
        #[arg(short, long, value_enum, ignore_case = true, default_value_t)]
        output: Format,
    },
    /// Say whether roles allow something; the exit status is 0 only for yes
    #[command(after_help = "Examples:\n  fractald can-i apply fractal -g platform\n  \
                            fractald can-i run system storefront scale --as user:alice")]
    CanI {
        /// get, apply, delete or run
        act: Act,
        /// As for `get`
        kind: Kind,
        /// NAME or GROUP/NAME; left out, any in the group
        name: Option<String>,
        /// For `run`
        operation: Option<String>,
        #[command(flatten)]
        group: Group,
        /// Ask for `user:NAME` or `serviceaccount:GROUP/NAME`; for admins and auditors
        #[arg(long = "as", value_name = "ACCOUNT")]
        account: Option<Account>,
    },
}

pub async fn run(client: &Client, command: AccessCommand) -> Result<(), Failure> {
    match command {
        AccessCommand::Whoami { output } => emit(output, client.whoami().await?, |Identity { name, rights }| {
            let row = row![name, client.server(), joined(&rights.teams), rights.summary()];
            print(table(&["NAME", "SERVER", "TEAMS", "ROLES"], [row]))
        }),
        AccessCommand::CanI { act, kind, name, operation, group, account } => {
            let is_in_a_group = kind.is_grouped();
            let name = match (name, group.name) {
                (Some(name), _) if name.contains('/') || !is_in_a_group => name,
                (Some(name), Some(group)) => format!("{group}/{name}"),
                (Some(name), None) => get::full_name(client, kind, &name, None, Versions::Latest).await?,
                (None, group) => group.map(|group| group.to_string()).unwrap_or_default(),
            };
            let answer = client.can_i(&Question { act, kind, name, operation, account }).await?;
            print(if answer.allowed { "yes" } else { "no" })?;
            if answer.allowed { Ok(()) } else { Err(Reason::Forbidden.because(answer.reason).into()) }
        }
    }
}

pub fn tabulate(kind: Kind, items: Vec<Value>) -> Result<String, String> {
    let state = |spec: &AccountSpec| if spec.disabled { "disabled" } else { "active" };
    match kind {
        Kind::User => rows(&["NAME", "STATE", "TEAMS", "ROLES", "DESCRIPTION"], items, |it: UserView| {
            let (spec, rights) = (it.document.spec, it.status);
            row![
                it.document.metadata.name,
                state(&spec),
                joined(&rights.teams),
                rights.summary(),
                spec.description.trim()
            ]
        }),
        Kind::Team => rows(&["NAME", "MEMBERS", "DIRECTORY GROUPS", "ROLES", "DESCRIPTION"], items, |it: TeamView| {
            let spec = it.document.spec;
            let mapped = joined(spec.directory_groups);
            row![it.document.metadata.name, joined(spec.members), mapped, it.status.summary(), spec.description.trim()]
        }),
        _ => rows(&["GROUP", "NAME", "STATE", "ROLES", "DESCRIPTION"], items, |it: ServiceAccountView| {
            let (metadata, spec) = (it.document.metadata, it.document.spec);
            row![metadata.group, metadata.name, state(&spec), it.status.summary(), spec.description.trim()]
        }),
    }
}
