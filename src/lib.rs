//! fractald: the control plane, its agents and its clients. `docs/architecture.md` is the map.

mod agent;
mod api;
mod catalog;
mod cli;
mod client;
mod compiler;
mod control;
mod diff;
mod expr;
#[cfg(test)]
mod fuzz;
mod metrics;
mod model;
mod outbound;
mod pki;
mod providers;
#[cfg(test)]
mod simulation;
mod store;
mod tui;

pub use cli::main;
