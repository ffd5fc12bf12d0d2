//! `fractald audit`.

mod export;
mod verify;

use std::path::PathBuf;

use clap::{Args, Subcommand};
use jiff::Timestamp;

use super::{
    Failure,
    args::Format,
    connected,
    output::{emit, joined, note, print, row, table},
};
use crate::{
    client::Client,
    model::{
        api::Kind,
        audit::{AuditEntry, PAGE, Page, Query, chain::Head},
        names::GroupName,
        period::Period,
        problem::printable,
    },
};

#[derive(Subcommand)]
pub enum AuditCommand {
    /// List the latest entries that match, oldest first
    #[command(after_help = "Example: fractald audit list --since 24h --action refused")]
    List(List),
    /// Show one entry, with each field's value before and after
    Show {
        /// Its number in the trail
        sequence: u64,
    },
    /// Print the trail's last sequence and hash, to be kept elsewhere
    Head,
    /// Check that no entry was edited, removed or added since it was written
    #[command(after_help = "Example: fractald audit verify --head \"$(cat last-week.head)\"")]
    Verify {
        /// Check an export instead, without a server; - is standard input
        #[arg(short, long, value_name = "PATH")]
        file: Option<PathBuf>,
        /// A head that was kept elsewhere; repeatable
        #[arg(long = "head", value_name = "SEQUENCE:HASH")]
        heads: Vec<Head>,
    },
    /// Write the trail as JSON Lines
    #[command(after_help = "Example: fractald audit export --to /var/log/fractald/audit.jsonl --follow")]
    Export(export::Export),
}

#[derive(Args)]
pub struct List {
    /// From this time: 2026-03-01T09:00:00Z, a date in UTC, or as long ago as 24h
    #[arg(long, value_name = "TIME", value_parser = moment)]
    since: Option<Timestamp>,
    /// Before this time
    #[arg(long, value_name = "TIME", value_parser = moment)]
    until: Option<Timestamp>,
    /// As in user:alice, admin or anonymous
    #[arg(long)]
    actor: Option<String>,
    /// As in created, configured or refused
    #[arg(long)]
    action: Option<String>,
    /// Of what the entry is about
    #[arg(long)]
    kind: Option<Kind>,
    /// Of what the entry is about, with or without its group
    #[arg(long)]
    name: Option<String>,
    /// Only entries about this Resource Group
    #[arg(short, long)]
    group: Option<GroupName>,
    /// The first entries after this one, instead of the latest
    #[arg(long, value_name = "SEQUENCE")]
    after: Option<u64>,
    /// Only entries before this one
    #[arg(long, value_name = "SEQUENCE")]
    before: Option<u64>,
    /// How many entries at most
    #[arg(long, default_value = "50")]
    limit: std::num::NonZeroUsize,
    #[arg(short, long, value_enum, ignore_case = true, default_value_t)]
    output: Format,
}

fn moment(text: &str) -> Result<Timestamp, String> {
    let date = || text.parse::<jiff::civil::DateTime>().ok()?.to_zoned(jiff::tz::TimeZone::UTC).ok();
    let ago = || text.parse().ok().map(|Period(ago)| Timestamp::now() - ago);
    let exact = text.parse().ok().or_else(|| date().map(|date| date.timestamp()));
    exact.or_else(ago).ok_or_else(|| "write it as in 2026-03-01T09:00:00Z, 2026-03-01 or 24h".to_owned())
}

pub async fn run(command: AuditCommand, context: Option<&str>) -> Result<(), Failure> {
    if let AuditCommand::Verify { file: Some(path), heads } = command {
        return verify::file(&path, heads);
    }
    let request = async |client: &Client| match command {
        AuditCommand::List(options) => list(client, options).await,
        AuditCommand::Show { sequence } => show(client, sequence).await,
        AuditCommand::Head => print(client.audit_head().await?.to_string()),
        AuditCommand::Verify { heads, .. } => verify::server(client, heads).await,
        AuditCommand::Export(options) => export::run(client, options).await,
    };
    connected(context, request).await
}

async fn list(client: &Client, options: List) -> Result<(), Failure> {
    let List { since, until, actor, action, kind, name, group, after, before, limit, output } = options;
    let mut query = Query { after, before, since, until, actor, action, kind, name, group, limit: None };
    let mut found = Page { items: Vec::<AuditEntry>::new(), next: None };
    loop {
        query.limit = Some(PAGE.min(limit.get() - found.items.len()));
        let page = client.audit(&query).await?;
        found.next = page.next;
        found.items.extend(page.items);
        *(if after.is_some() { &mut query.after } else { &mut query.before }) = page.next;
        if page.next.is_none() || found.items.len() >= limit.get() {
            break;
        }
    }
    found.items.sort_by_key(|entry| entry.sequence);
    emit(output, found, |Page { items, next }| {
        if items.is_empty() {
            note("No entry found.");
        } else {
            print(tabulate(items))?;
        }
        if let Some(next) = next {
            let flag = if after.is_some() { "after" } else { "before" };
            note(&format!("There may be more; go on with --{flag} {next}."));
        }
        Ok(())
    })
}

pub fn tabulate(entries: Vec<AuditEntry>) -> String {
    let cells = |entry: AuditEntry| {
        let (at, source, summary) = (format!("{:.0}", entry.at), joined(entry.source), entry.summary());
        row![entry.sequence, at, entry.actor, source, entry.action, entry.kind, entry.name, summary]
    };
    table(&["SEQ", "TIME", "ACTOR", "SOURCE", "ACTION", "KIND", "NAME", "DETAIL"], entries.into_iter().map(cells))
}

async fn show(client: &Client, sequence: u64) -> Result<(), Failure> {
    let query = Query { after: sequence.checked_sub(1), before: sequence.checked_add(1), ..Query::default() };
    let entry: Option<AuditEntry> = client.audit(&query).await?.items.pop().filter(|_| sequence < u64::MAX);
    let entry = entry.ok_or_else(|| format!("there is no entry {sequence}; `fractald audit list` shows the latest"))?;
    let facts = [
        row!["Time:", entry.at],
        row!["Actor:", entry.actor],
        row!["Source:", joined(entry.source)],
        row!["Action:", entry.action],
        row!["About:", format!("{} {}", entry.kind, entry.name)],
        row!["Group:", joined(&entry.group)],
        row!["Detail:", joined([&entry.detail])],
        row!["Hash:", joined([&entry.hash])],
    ];
    print(table(&[], facts))?;
    entry.changes.iter().try_for_each(|edit| print(format!("  {}", printable(&edit.to_string()))))
}
