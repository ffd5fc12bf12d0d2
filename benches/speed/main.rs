//! Measures a release build, and writes each part's table into `docs/performance.md`, which has the methods.

mod agents;
mod api;
mod compiling;
mod estate;
mod fleet;
mod machines;
mod peers;
mod refusals;
mod soak;
#[path = "../../tests/it/support/mod.rs"]
mod support;
mod systems;
mod table;
mod tofu;
mod tui;
mod usage;

use std::process::ExitCode;

use table::Table;

type Measure = fn(&mut Table);

const PARTS: [(&str, Measure); 9] = [
    ("kubectl", peers::beside_kubectl),
    ("tofu", peers::beside_tofu),
    ("estate", estate::measure),
    ("machines", machines::measure),
    ("fleet", fleet::measure),
    ("refusals", refusals::measure),
    ("compiling", compiling::measure),
    ("tui", tui::measure),
    ("soak", soak::measure),
];

/// Arguments choose among the parts.
fn main() -> ExitCode {
    let chosen = Vec::from_iter(std::env::args().skip(1).filter(|argument| !argument.starts_with('-')));
    if let Some(unknown) = chosen.iter().find(|given| PARTS.iter().all(|(name, _)| name != given)) {
        eprintln!("there is no part `{unknown}`; choose among {}", PARTS.map(|(name, _)| name).join(", "));
        return ExitCode::FAILURE;
    }
    let mut is_met = true;
    for (name, measure) in PARTS.into_iter().filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|it| it == name))
    {
        let mut table = Table::default();
        measure(&mut table);
        is_met &= table.publish(name);
    }
    if is_met { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
