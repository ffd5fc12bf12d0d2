//! `fractald catalogue`: carrying Fractals from one install to another, as a signed bundle.
//!
//! Both directions use the ordinary routes, so the server's permissions, checks, gates and audit trail apply.

mod bundle;
mod export;
#[cfg(test)]
mod fuzz;
mod import;
mod selection;
#[cfg(test)]
mod tests;

use clap::Subcommand;

use super::Failure;
use crate::client::Client;

#[derive(Subcommand)]
pub enum Command {
    /// Write Fractals, with all that they need, to a signed bundle, and print the images to mirror
    #[command(after_help = "Example: fractald catalogue export three-tier --key catalogue.key --to shop.tar.gz")]
    Export(export::Options),
    /// Publish what a signed bundle holds: all of it or nothing
    #[command(after_help = "Example: fractald catalogue import shop.tar.gz --key catalogue.pub --dry-run")]
    Import(import::Options),
}

pub async fn run(client: &Client, command: Command) -> Result<(), Failure> {
    match command {
        Command::Export(options) => export::run(client, options).await,
        Command::Import(options) => import::run(client, options).await,
    }
}
