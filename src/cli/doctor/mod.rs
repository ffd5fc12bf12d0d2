//! `fractald doctor`. It changes nothing, so it may run beside a server or an agent, or before their first start.

pub(super) mod disk;
pub(super) mod remote;

use std::path::PathBuf;

use clap::Args;
use serde::Serialize;
use serde_json::json;

use super::{
    Failure, agent,
    args::Format,
    config,
    output::{emit, print, row, table},
    server,
};
use crate::model::finding::{Finding, Outcome};

/// What to examine, if not the client.
#[derive(Args)]
pub struct Subjects {
    /// Examine the server that has this configuration
    #[arg(long, value_name = "FILE")]
    pub server_config: Option<PathBuf>,
    /// Examine the server that has this data directory
    #[arg(long, value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    /// Examine the agent that has this configuration, and its privileges
    #[arg(long, value_name = "FILE")]
    pub agent_config: Option<PathBuf>,
    /// For a vSphere agent, a template of the Environment's `images`; repeatable
    #[arg(long = "image", value_name = "TEMPLATE", requires = "agent_config")]
    pub images: Vec<String>,
    /// For a vSphere agent, an existing port group of the Environment's `networks`; repeatable
    #[arg(long = "port-group", value_name = "NAME", requires = "agent_config")]
    pub port_groups: Vec<String>,
}

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    subjects: Subjects,
    /// `json` and `yaml` are for programs
    #[arg(short, long, value_enum, ignore_case = true, default_value_t)]
    output: Format,
}

#[derive(Serialize)]
pub struct Item {
    /// `client`, `server` or `agent`.
    part: &'static str,
    #[serde(flatten)]
    finding: Finding,
}

impl Subjects {
    pub fn has_server(&self) -> bool {
        self.server_config.is_some() || self.data_dir.is_some()
    }

    pub fn server_flags(&self) -> super::args::Server {
        super::args::Server {
            config: self.server_config.clone(),
            data_dir: self.data_dir.clone(),
            ..Default::default()
        }
    }

    pub async fn examine(&self, context: Option<&str>) -> Vec<Item> {
        let of = |part, findings: Vec<Finding>| findings.into_iter().map(move |finding| Item { part, finding });
        let mut items = Vec::new();
        if self.has_server() {
            items.extend(of("server", server::examine(&self.server_flags()).await));
        }
        if let Some(path) = &self.agent_config {
            items.extend(of("agent", agent::examine(path, &self.images, &self.port_groups).await));
        }
        if items.is_empty() {
            items.extend(of("client", client(context).await));
        }
        items
    }
}

/// For a configuration that cannot be used, which ends the examination.
pub(super) fn misconfigured(failure: &Failure) -> Finding {
    Finding::of_error("config", failure.summary(), "correct the file")
}

async fn client(context: Option<&str>) -> Vec<Finding> {
    match config::connect(context).and_then(|client| Ok((client, config::certificate(context)?))) {
        Ok((client, certificate)) => remote::as_operator(&client, certificate.as_deref()).await,
        Err(failure) => vec![misconfigured(&failure)],
    }
}

pub async fn run(options: Options, context: Option<&str>) -> Result<(), Failure> {
    let items = options.subjects.examine(context).await;
    emit(options.output, json!({"items": items}), |_| {
        print(table(&["RESULT", "PART", "CHECK", "DETAIL"], items.iter().flat_map(rows)))
    })?;
    match items.iter().filter(|item| item.finding.result == Outcome::Failure).count() {
        0 => Ok(()),
        failed => Err(format!("{failed} of {} checks failed", items.len()).into()),
    }
}

fn rows(Item { part, finding }: &Item) -> impl Iterator<Item = Vec<String>> {
    let fix = finding.fix.as_ref().map(|fix| row!["", "", "", format!("fix: {fix}")]);
    [row![finding.result, part, finding.check, finding.detail]].into_iter().chain(fix)
}
