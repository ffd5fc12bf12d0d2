//! `fractald seed`: the way of an escrowed seed from the server, past an offline key, to a new agent.

use std::{
    fs::OpenOptions,
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use clap::Subcommand;

use super::{
    Failure,
    agent::{Config, Place},
    backup, connected, files,
    output::{note, print},
};
use crate::{
    agent::{
        directory::Directory,
        identity::{SEED, Shelf},
    },
    model::{
        api::Refusal,
        escrow::Escrow,
        names::EnvironmentName,
        problem::{self, printable},
        secret::Secret,
        source::SourceFile,
    },
    pki::{escrow, seed::Seed},
};

#[derive(Subcommand)]
pub enum Command {
    /// Write a new private key to a file, and print its public key for an agent's `seedEscrow`
    Keygen {
        /// Keep it offline
        file: PathBuf,
    },
    /// Print an Environment's seed as the server keeps it: sealed
    #[command(after_help = "Example: fractald seed export dc1 > dc1.age")]
    Export { environment: EnvironmentName },
    /// Print the seed that `export` printed sealed, without a server
    #[command(after_help = "Example: fractald seed open dc1.age --identity escrow.key > seed")]
    Open {
        /// `-` is standard input
        file: PathBuf,
        /// The private key, from `keygen` or `age-keygen`
        #[arg(short = 'i', long = "identity", value_name = "FILE")]
        key: PathBuf,
    },
    /// Give a seed to an agent, which uses it from its next start
    #[command(after_help = "Example: fractald seed import seed --config agent.yaml")]
    Import {
        /// `-` is standard input
        file: PathBuf,
        /// The agent's configuration
        #[arg(long, value_name = "FILE")]
        config: PathBuf,
    },
}

pub async fn run(command: Command, context: Option<&str>) -> Result<(), Failure> {
    match command {
        Command::Keygen { file } => {
            let (public, private) = escrow::generate();
            let created = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&file);
            let written = created.and_then(|mut it| it.write_all(private.expose().as_bytes()).and(it.sync_all()));
            written.map_err(|cause| format!("cannot create {}: {cause}", file.display()))?;
            print(public)
        }
        Command::Export { environment } => {
            connected(context, async |client| {
                let kept: Escrow = client.call_environment(&environment, "export-seed", &()).await?;
                let file = escrow::armored(&kept.seed).ok_or("the server's copy of the seed is damaged".to_owned())?;
                note(&printable(&format!("seed {}, sealed to {}", kept.fingerprint, kept.seed.keys.join(", "))));
                print(file)
            })
            .await
        }
        Command::Open { file, key } => {
            let (sealed, key) = (read_sealed(&file)?, files::read_one(&key)?.text.into());
            let seed =
                escrow::open(&sealed.text, &key).map_err(|cause| format!("cannot open {}: {cause}", sealed.name))?;
            note(&format!("seed {}", fingerprint(&seed, &sealed.name)?));
            print(seed.expose())
        }
        Command::Import { file, config } => import(&file, &config).await,
    }
}

/// A backup is easily taken for one: it holds the sealed seeds, and may have the same key.
fn read_sealed(path: &Path) -> Result<SourceFile, String> {
    files::read_one(path).map_err(|cause| {
        if !backup::looks_like_backup(path) {
            return cause;
        }
        let fix = "restore it, start its server, and open what `fractald seed export` prints";
        format!("{} looks like a backup, not a sealed seed; {fix}", path.display())
    })
}

fn fingerprint(seed: &Secret, file: &str) -> Result<String, String> {
    let seed = Seed::parse(seed).map(|seed| seed.fingerprint());
    seed.ok_or_else(|| {
        format!("{file} holds no seed, which is the 64 hexadecimal digits that `fractald seed open` prints")
    })
}

async fn import(file: &Path, path: &Path) -> Result<(), Failure> {
    let file = files::read_one(file)?;
    let seed = Secret::from(format!("{}\n", file.text.trim()));
    let fingerprint = fingerprint(&seed, &file.name)?;
    let (config, origin) = Config::read(path)?;
    let refuse = |problem: problem::Problem| Refusal::from(vec![origin.diagnose(problem)]);
    let base = path.parent().unwrap_or(Path::new("."));
    let put = async |shelf: &(dyn Shelf + 'static)| {
        let aside = shelf.import_seed(&seed).await.map_err(|cause| format!("cannot use {shelf}: {cause}"))?;
        let kept = aside.map(|name| format!(", and keeps its earlier one as `{name}`")).unwrap_or_default();
        Ok::<_, String>(format!("{shelf} has seed {fingerprint}{kept}; restart the agent if it runs"))
    };
    match config.place(base).await.map_err(refuse)? {
        Place::Secret(secret) => print(put(&secret).await?),
        Place::Directory(path) => {
            let unusable = |cause| format!("cannot use the identity directory {}: {cause}", path.display());
            let directory = Directory::open(&path).map_err(unusable)?;
            let done = put(&directory).await?;
            directory.hand_to_owner(SEED).map_err(unusable)?;
            print(done)
        }
    }
}
