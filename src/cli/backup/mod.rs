//! `fractald backup` and `restore`, and what follows a restore. These comments are their `--help`.

mod file;
mod restore;
mod review;
mod schedule;

use std::path::PathBuf;

use clap::{Args, Subcommand};

pub use self::{file::looks_like_backup, restore::watch_over, schedule::Schedule};
use super::{
    Failure,
    args::Format,
    connected,
    output::{emit, note, print, row, table},
};
use crate::{
    client::Client,
    model::{backup::Resume, names::EnvironmentName, problem::printable},
    pki::escrow::{Recipient, Recipients},
    store::archive::Summary,
};

#[derive(Subcommand)]
pub enum Command {
    /// Write a backup of the running server, with its CA
    #[command(after_help = "Example: fractald backup fractald.backup.age --recipient age1…")]
    Backup {
        /// An earlier backup of this name is replaced once the new one is whole
        file: PathBuf,
        /// Encrypt it to this age public key; repeatable
        #[arg(short, long = "recipient", value_name = "KEY")]
        recipients: Vec<String>,
    },
    /// Check that a backup is whole and can be read, without a server
    VerifyBackup {
        #[command(flatten)]
        source: Source,
        /// How to show what it holds
        #[arg(short, long, value_enum, ignore_case = true, default_value_t)]
        output: Format,
    },
    /// Make a data directory from a backup, without a server
    ///
    /// Join tokens and sign-ins are voided, and agents change nothing until `review` and `resume`.
    Restore {
        #[command(flatten)]
        source: Source,
        /// It must have no store yet
        #[arg(long, value_name = "DIR")]
        data_dir: PathBuf,
        /// Restore into this empty PostgreSQL database, named as for `server --store`
        #[arg(long, value_name = "URL")]
        store: Option<String>,
    },
    /// After a restore: show how the server's intent differs from what runs, and the credentials to check
    Review {
        /// Only this Environment
        environment: Option<EnvironmentName>,
        /// How to show it
        #[arg(short, long, value_enum, ignore_case = true, default_value_t)]
        output: Format,
    },
    /// Let an Environment's agent only observe, as after a restore, so that forgotten systems can be taken back
    Hold {
        /// The Environment to hold
        environment: EnvironmentName,
    },
    /// Let an Environment's agent write again, after it was held because the server's data went back in time
    Resume {
        /// The Environment that is held
        environment: EnvironmentName,
        /// Agree to the differences that `review` has shown with this code
        #[arg(long, value_name = "CODE")]
        accept: Option<String>,
        /// Without a review, as for an Environment that has no agent
        #[arg(long, conflicts_with = "accept")]
        force: bool,
    },
}

#[derive(Args)]
pub struct Source {
    /// The backup
    file: PathBuf,
    /// The file of an age secret key, if it is encrypted; repeatable
    #[arg(short, long = "identity", value_name = "FILE")]
    identities: Vec<PathBuf>,
}

pub async fn run(command: Command, context: Option<&str>) -> Result<(), Failure> {
    match command {
        Command::Backup { file, recipients } => {
            connected(context, async |client| back_up(client, &file, &recipients).await).await
        }
        Command::VerifyBackup { source: Source { file, identities }, output } => {
            let verified = file::open(&file, &identities)?.verify();
            let summary = verified.map_err(|cause| format!("cannot use {}: {cause}", file.display()))?;
            emit(output, summary, |summary| print(describe(&summary)))
        }
        Command::Restore { source: Source { file, identities }, data_dir, store } => {
            let address = store.as_deref().map(super::server::store::address).transpose()?;
            restore::run(file::open(&file, &identities)?, &file, &data_dir, address).await
        }
        Command::Review { environment, output } => {
            connected(context, async |client| {
                let mut review = client.review().await?;
                if let Some(name) = environment {
                    review.environments.retain(|held| held.name == name);
                    if review.environments.is_empty() {
                        return Err(
                            format!("no Environment `{name}` is held; `fractald review` shows those that are").into()
                        );
                    }
                }
                emit(output, review, |review| print(review::page(&review)))
            })
            .await
        }
        Command::Hold { environment } => {
            connected(context, async |client| {
                client.call_environment::<()>(&environment, "hold", &()).await?;
                print(format!("Environment {environment} held"))
            })
            .await
        }
        Command::Resume { environment, accept, force } => {
            connected(context, async |client| {
                client.call_environment::<()>(&environment, "resume", &Resume { accept, force }).await?;
                print(format!("Environment {environment} resumed"))
            })
            .await
        }
    }
}

async fn back_up(client: &Client, path: &std::path::Path, recipients: &[String]) -> Result<(), Failure> {
    // clap would repeat a value that it refuses, and that may be the secret key.
    let recipients = recipients.iter().map(|key| Recipient::try_from(key.clone()));
    let recipients = recipients.collect::<Result<Vec<_>, _>>().and_then(Recipients::try_from);
    let encryptor = recipients.map_err(|cause| format!("--recipient: {cause}"))?.encryptor();
    let encryptor = encryptor.map_err(|cause| format!("cannot encrypt: {cause}"))?;
    let is_plain = encryptor.is_none();
    if is_plain && path.extension().is_some_and(|kind| kind == "age") {
        return Err(
            format!("{} is named as if it were encrypted; add --recipient, or name another", path.display()).into()
        );
    }
    file::check_target(path)?;
    let saved = file::save(client.backup().await?, path, encryptor).await?;
    if let Err(cause) = client.note_backup(&saved.last).await {
        note(&printable(&format!("The backup is whole, but the server has not recorded it: {cause}")));
    }
    if is_plain {
        note("It holds the CA's key, and is not encrypted; --recipient would do that.");
    }
    print(describe(&saved.summary))
}

fn describe(Summary { header, records, audit_entries, head }: &Summary) -> String {
    let rows = [
        row!["Taken at", format!("{:.0}", header.at)],
        row!["Install", header.install],
        row!["Release", header.release],
        row!["Records", records],
        row!["Audit entries", audit_entries],
        row!["Audit head", head],
    ];
    table(&[], rows)
}
