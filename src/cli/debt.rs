//! `fractald debt`.

use clap::{Args, ValueEnum};
use serde_json::json;

use super::{
    Failure,
    output::{joined, note, print, row, table, yaml},
};
use crate::{
    client::Client,
    model::{
        debt::{Debt, DebtQuery, Point, Summary, SystemDebt, owed},
        names::{EnvironmentName, GroupName},
    },
};

#[derive(Args)]
pub struct Options {
    /// List each system instead, the most indebted first
    #[arg(long, conflicts_with = "trend")]
    systems: bool,
    /// List the samples too, oldest first
    #[arg(long)]
    trend: bool,
    /// Only this Resource Group's systems
    #[arg(short, long)]
    group: Option<GroupName>,
    /// Only this Environment's systems
    #[arg(long, value_name = "NAME")]
    environment: Option<EnvironmentName>,
    /// `json` and `yaml` have the systems, the summaries and the samples
    #[arg(short, long, value_enum, ignore_case = true, default_value_t)]
    output: Format,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    #[default]
    Table,
    Json,
    Yaml,
    Csv,
}

const MEASURES: [&str; 7] = ["SYSTEMS", "UNMATCHED", "AVERAGE", "WORST", "OUTDATED", "AVERAGE", "WORST"];

pub async fn run(
    client: &Client,
    Options { systems, trend, group, environment, output }: Options,
) -> Result<(), Failure> {
    let debt = client.debt(&DebtQuery { group, environment, name: None }).await?;
    match output {
        Format::Json => print(format!("{:#}", json!(debt))),
        Format::Yaml => print(yaml(&json!(debt))?),
        Format::Csv if systems => {
            let header = "group,system,environment,unmatched_seconds,outdated_seconds,fractal,newest";
            let rows = debt.items.iter().map(|it| {
                let (fractal, newest) = (text(&it.fractal), text(&it.newest));
                row![it.group, it.name, it.environment, it.unmatched_seconds, it.outdated_seconds, fractal, newest]
            });
            csv(header, rows)
        }
        Format::Csv => csv(
            "scope,name,at,systems,unmatched_systems,unmatched_average_seconds,unmatched_worst_seconds,\
             outdated_systems,outdated_average_seconds,outdated_worst_seconds",
            points(&debt, trend, |seconds| seconds.to_string()),
        ),
        Format::Table if debt.items.is_empty() => {
            note("No livesystems found.");
            Ok(())
        }
        Format::Table if systems => print(tabulate(debt.items)),
        Format::Table if trend => {
            print(table(&[&["SCOPE", "NAME", "TIME"][..], &MEASURES].concat(), points(&debt, true, owed)))
        }
        Format::Table => {
            let cells = |it: &Summary| {
                let mut cells = [row![it.scope, joined([&it.name])], measures(&it.now, owed)].concat();
                cells.insert(6, it.movement(|point| point.unmatched));
                [cells, row![it.movement(|point| point.outdated)]].concat()
            };
            let header = [&["SCOPE", "NAME"][..], &MEASURES[..4], &["TREND"], &MEASURES[4..], &["TREND"]].concat();
            print(table(&header, debt.summaries.iter().map(cells)))
        }
    }
}

pub fn tabulate(systems: Vec<SystemDebt>) -> String {
    let cells = |it: SystemDebt| {
        let (unmatched, outdated) = (owed(it.unmatched_seconds), owed(it.outdated_seconds));
        row![it.group, it.name, it.environment, unmatched, outdated, joined(it.fractal), joined(it.newest)]
    };
    table(
        &["GROUP", "NAME", "ENVIRONMENT", "UNMATCHED", "OUTDATED", "FRACTAL", "NEWEST"],
        systems.into_iter().map(cells),
    )
}

fn text(value: &Option<impl ToString>) -> String {
    value.as_ref().map(ToString::to_string).unwrap_or_default()
}

fn measures(point: &Point, time: fn(u64) -> String) -> Vec<String> {
    let both = [point.unmatched, point.outdated];
    let cells = both.into_iter().flat_map(|it| row![it.systems, time(it.average_seconds), time(it.worst_seconds)]);
    [point.systems.to_string()].into_iter().chain(cells).collect()
}

fn points(debt: &Debt, with_trend: bool, time: fn(u64) -> String) -> impl Iterator<Item = Vec<String>> {
    debt.summaries.iter().flat_map(move |it| {
        let points = it.trend.iter().filter(move |_| with_trend).chain([&it.now]);
        points.map(move |point| [row![it.scope, it.name, format!("{:.0}", point.at)], measures(point, time)].concat())
    })
}

/// No cell can start a spreadsheet's formula: names start with a letter or a digit.
fn csv(header: &str, rows: impl Iterator<Item = Vec<String>>) -> Result<(), Failure> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in [header.split(',').map(str::to_owned).collect()].into_iter().chain(rows) {
        writer.write_record::<Vec<String>, _>(row).map_err(|cause| cause.to_string())?;
    }
    print(String::from_utf8_lossy(&writer.into_inner().map_err(|cause| cause.to_string())?))
}
