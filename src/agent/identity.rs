//! The agent's only lasting files: its identity and the environment's seed.

use std::{
    fs::{self, File},
    io::{self, ErrorKind},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::{
    model::{clock::Random, digest, json, protocol::Enrolled, secret::Secret},
    pki::{
        authority::{self, Credential},
        files::{create_private_directory, write_private},
        seed::Seed,
    },
};

const FORMAT: u32 = 1;
const IDENTITY: &str = "identity.json";
const SEED: &str = "seed";
/// Written before the key is used, so that an enrollment whose reply is lost can be repeated.
const ENROLLING_KEY: &str = "enrolling.key";
const PAUSE: &str = "pause";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Identity {
    format: u32,
    /// Of the token that it came from.
    pub token_id: String,
    #[serde(flatten)]
    pub enrolled: Enrolled,
    #[serde(serialize_with = "Secret::expose_to")]
    pub key: Secret,
}

impl Identity {
    pub fn new(token_id: String, enrolled: Enrolled, key: Secret) -> Self {
        Self { format: FORMAT, token_id, enrolled, key }
    }

    pub fn credential(&self) -> Credential {
        Credential { certificate: self.enrolled.certificate.clone(), key: self.key.clone() }
    }
}

/// The identity directory, locked for this process.
pub struct Directory {
    path: PathBuf,
    lock: File,
}

impl Directory {
    /// Waits while another process has it.
    pub async fn lock(path: &Path) -> io::Result<Self> {
        create_private_directory(path)?;
        let (lock, mut announced) = (File::open(path)?, false);
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(Self { path: path.to_owned(), lock }),
                Err(fs::TryLockError::Error(error)) => return Err(error),
                Err(fs::TryLockError::WouldBlock) if announced => {
                    tokio::time::sleep(std::time::Duration::from_millis(500)).await
                }
                Err(fs::TryLockError::WouldBlock) => {
                    tracing::info!("another agent is using {}; waiting as standby", path.display());
                    announced = true;
                }
            }
        }
    }

    /// Names the lock: the same for the next process here, and different for any copy of the directory or the VM.
    pub fn seat(&self) -> io::Result<String> {
        let (boot, directory) = (fs::read_to_string("/proc/sys/kernel/random/boot_id")?, self.lock.metadata()?);
        Ok(digest(format!("{boot}/{}/{}", directory.dev(), directory.ino()))[..16].to_owned())
    }

    /// Says why writes are paused, whenever a file named `pause` exists.
    pub fn pause_switch(&self) -> impl Fn() -> Option<String> + use<> {
        let file = self.path.join(PAUSE);
        move || file.exists().then(|| format!("the agent is paused by the file {}", file.display()))
    }

    fn read(&self, name: &str) -> io::Result<Option<String>> {
        match fs::read_to_string(self.path.join(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            other => other.map(Some),
        }
    }

    fn read_or_create(&self, name: &str, create: impl FnOnce() -> io::Result<Secret>) -> io::Result<Secret> {
        if let Some(text) = self.read(name)? {
            return Ok(text.into());
        }
        let created = create()?;
        write_private(&self.path, name, created.expose()).map(|()| created)
    }

    pub fn identity(&self) -> io::Result<Option<Identity>> {
        let Some(text) = self.read(IDENTITY)? else { return Ok(None) };
        match serde_json::from_str::<Identity>(&text) {
            Ok(identity) if identity.format == FORMAT => Ok(Some(identity)),
            _ => Err(io::Error::other(format!(
                "{IDENTITY} is damaged, or from a newer release; remove it and enroll again, keeping `{SEED}`"
            ))),
        }
    }

    pub fn save(&self, identity: &Identity) -> io::Result<()> {
        write_private(&self.path, IDENTITY, &format!("{:#}\n", json(identity)))
    }

    pub fn enrolling_key(&self) -> io::Result<Secret> {
        self.read_or_create(ENROLLING_KEY, || authority::generate_key().map_err(io::Error::other))
    }

    pub fn finish_enrolling(&self) -> io::Result<()> {
        fs::remove_file(self.path.join(ENROLLING_KEY))
    }

    pub fn seed(&self, random: &Random) -> io::Result<Seed> {
        let text = self.read_or_create(SEED, || Ok(format!("{}\n", hex::encode(random.bytes::<32>())).into()))?;
        let bytes = hex::FromHex::from_hex(text.expose().trim());
        bytes
            .map(|bytes| Seed::new(&bytes))
            .map_err(|_| io::Error::other(format!("`{SEED}` is not 64 hexadecimal digits; restore it from a copy")))
    }
}
