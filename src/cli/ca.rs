//! `fractald ca`, and a client's own move to a new CA.

use std::path::{Path, PathBuf};

use clap::Subcommand;

use super::{
    Failure,
    args::Format,
    config, files,
    output::{emit, note, print, row, table},
};
use crate::{
    client::Client,
    model::{
        ca::{Adopt, Adoption, CaStatus, CaView, RetireCa, RotateCa},
        problem::printable,
    },
    pki::authority::signing_request,
};

#[derive(Subcommand)]
pub enum CaCommand {
    /// Show the CAs, and who has yet to move to the newest
    Status {
        #[arg(short, long, value_enum, ignore_case = true, default_value_t)]
        output: Format,
    },
    /// Print the certificates of the CAs in use, for other tools to trust
    Certificate,
    /// Start to issue from a new CA; agents and clients move to it by themselves
    #[command(after_help = "Example: fractald ca rotate --certificate intermediate.pem --key intermediate.key")]
    Rotate {
        /// Use this CA instead of making one: its certificate in PEM, then those above it
        #[arg(long, value_name = "FILE", requires = "key")]
        certificate: Option<PathBuf>,
        /// That CA's key in PEM, without a passphrase
        #[arg(long, value_name = "FILE", requires = "certificate")]
        key: Option<PathBuf>,
    },
    /// End a rotation: stop accepting the earlier CAs
    Retire {
        /// Lock out those who have not moved
        #[arg(long)]
        force: bool,
    },
}

pub async fn run(client: &Client, command: CaCommand, context: Option<&str>) -> Result<(), Failure> {
    match command {
        CaCommand::Status { output } => emit(output, client.ca_status().await?, show),
        CaCommand::Certificate => {
            let CaStatus { current, earlier, .. } = client.ca_status().await?;
            print(String::from_iter([current].into_iter().chain(earlier).map(|ca| ca.certificate)))
        }
        CaCommand::Rotate { certificate, key } => {
            let read = |path: Option<&Path>| path.map(|path| files::read_one(path).map(|file| file.text)).transpose();
            let request =
                RotateCa { certificate: read(certificate.as_deref())?, key: read(key.as_deref())?.map(Into::into) };
            client.rotate_ca(&request).await?;
            show(adopt(client, context).await?.ca_status().await?)
        }
        CaCommand::Retire { force } => show(adopt(client, context).await?.retire_ca(&RetireCa { force }).await?),
    }
}

fn show(CaStatus { current, earlier, waiting }: CaStatus) -> Result<(), Failure> {
    let cells = |state: &str, ca: &CaView| row![state, ca.fingerprint, format!("{:.0}", ca.expires_at), ca.subject];
    let rows = [cells("current", &current)].into_iter().chain(earlier.iter().map(|ca| cells("earlier", ca)));
    print(table(&["STATE", "FINGERPRINT", "EXPIRES", "SUBJECT"], rows))?;
    if !waiting.is_empty() {
        let rows = waiting.into_iter().map(|straggler| row![straggler.kind, straggler.name]);
        print(format!("\nNot yet on the current CA:\n{}", table(&["KIND", "NAME"], rows)))?;
    }
    if !earlier.is_empty() {
        note("When all have moved, an admin ends the rotation with `fractald ca retire`.");
    }
    Ok(())
}

/// After any command, so that whoever works during a rotation is not locked out by its end.
pub async fn keep_up(client: &Client, context: Option<&str>) {
    let follow = async || -> Result<Client, Failure> { adopt(&config::connect(context)?, context).await };
    if client.saw_rotation()
        && let Err(failure) = follow().await
    {
        let cause = printable(failure.message());
        note(&format!("warning: the server's CA is being rotated, and this configuration cannot follow it: {cause}"));
    }
}

/// Brings the configuration up to date, and returns a client that uses it.
async fn adopt(client: &Client, context: Option<&str>) -> Result<Client, Failure> {
    let request = || -> Result<Adopt, Failure> {
        // One that goes by the machine's CAs names none of ours, and so has nothing to move.
        let (trusts, key) = config::trust(context)?.unwrap_or_default();
        let unusable = |cause| format!("cannot use the configuration: {cause}");
        Ok(Adopt { trusts, csr: key.as_ref().map(signing_request).transpose().map_err(unusable)? })
    };
    let adoption = client.adopt_ca(&request()?).await?;
    if adoption == Adoption::default() {
        return Ok(client.clone());
    }
    let moved = config::adopt(context, adoption).await?;
    moved.adopt_ca(&request()?).await?;
    note("This configuration has moved to the server's new CA.");
    Ok(moved)
}
