//! Alert rules and webhooks.

use clap::Subcommand;
use serde_json::Value;

use super::{
    Failure,
    args::Format,
    get,
    output::{emit_rows, print, row},
};
use crate::{
    client::Client,
    model::{alert::AlertRuleView, api::List, names::DnsLabel, webhook::WebhookView},
};

#[derive(Subcommand)]
pub enum WebhookCommand {
    /// List them, with how far each is behind, and why
    List {
        #[arg(short, long, value_enum, ignore_case = true, default_value_t)]
        output: Format,
    },
    /// Give up on the event that an endpoint refuses, so that those behind it are sent
    Skip {
        /// As the server's configuration has it
        name: DnsLabel,
    },
}

pub async fn run(client: &Client, command: WebhookCommand) -> Result<(), Failure> {
    match command {
        WebhookCommand::List { output } => {
            let items = client.webhooks().await?;
            let header = ["NAME", "ENDPOINT", "STATE", "BEHIND", "DELIVERED", "MESSAGE"];
            let rows = items.iter().map(webhook_row).collect();
            emit_rows(output, List { items }, &header, rows, "No webhooks found.")
        }
        WebhookCommand::Skip { name } => {
            print(format!("Webhook {name} skips audit entry {}", client.skip_event(&name).await?))
        }
    }
}

fn webhook_row(WebhookView { name, origin, behind, delivered_at, stuck }: &WebhookView) -> Vec<String> {
    let message = stuck
        .as_ref()
        .map(|it| format!("entry {} since {:.0}, next try at {:.0}: {}", it.sequence, it.since, it.retry_at, it.cause));
    let delivered = delivered_at.map_or("never".to_owned(), |at| format!("{at:.0}"));
    row![name, origin, if stuck.is_some() { "failing" } else { "ok" }, behind, delivered, message.unwrap_or_default()]
}

pub fn tabulate_rules(items: Vec<Value>) -> Result<String, String> {
    let header = ["GROUP", "NAME", "ALERT", "SYSTEM", "OPERATION", "STATE", "RUNS", "LAST", "REFUSAL"];
    get::rows(&header, items, |AlertRuleView { document, status }| {
        let (metadata, spec, last) = (document.metadata, document.spec, status.last_attempt);
        row![
            metadata.group,
            metadata.name,
            format!("{} {}", spec.alert, spec.when),
            spec.system,
            spec.operation,
            status.held.map_or("armed", |held| held.as_str()),
            format!("{}/{} in {}", status.runs, spec.cap.runs, spec.cap.per),
            last.as_ref().map_or("never".to_owned(), |last| format!("{:.0}", last.at)),
            last.and_then(|last| last.refusal).unwrap_or_default()
        ]
    })
}
