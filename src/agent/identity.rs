//! All that an agent keeps: its identity and the environment's seed.
//!
//! Several processes may share a shelf, as pods do. So every write names what it replaces, and whoever loses a race
//! goes on with the winner's seed and key.

use std::{fmt::Display, io};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{
    model::{clock::Random, json, protocol::Enrolled, secret::Secret},
    pki::{
        authority::{self, Credential},
        seed::Seed,
    },
};

const FORMAT: u32 = 1;
const IDENTITY: &str = "identity.json";
pub const SEED: &str = "seed";
/// Written before the key is used, so that an enrollment whose reply is lost can be repeated.
const ENROLLING_KEY: &str = "enrolling.key";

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

    fn parse(text: &Secret) -> io::Result<Self> {
        match serde_json::from_str::<Self>(text.expose()) {
            Ok(identity) if identity.format == FORMAT => Ok(identity),
            _ => Err(io::Error::other(format!(
                "{IDENTITY} is damaged, or from a newer release; remove it and enroll again, keeping `{SEED}`"
            ))),
        }
    }

    fn text(&self) -> Secret {
        format!("{:#}\n", json(self)).into()
    }
}

/// Says why writes are paused, while they are.
pub type PauseSwitch = Box<dyn Fn() -> Option<String> + Send + Sync>;

/// Named texts that outlast the process. It displays as its place, for messages.
#[async_trait]
pub trait Shelf: Display + Send + Sync {
    async fn read(&self, name: &str) -> io::Result<Option<Secret>>;
    /// Writes or removes an entry, durably. `false` if it may no longer have been `old`, and nothing was done.
    async fn swap(&self, name: &str, old: Option<&Secret>, new: Option<&Secret>) -> io::Result<bool>;
    /// For this process's heartbeats.
    async fn seat(&self) -> io::Result<String>;
    async fn pause_switch(&self) -> io::Result<PauseSwitch>;
}

impl dyn Shelf {
    async fn read_or_create(&self, name: &str, fresh: &Secret) -> io::Result<Secret> {
        loop {
            match self.read(name).await? {
                Some(text) => return Ok(text),
                None => _ = self.swap(name, None, Some(fresh)).await?,
            }
        }
    }

    pub async fn identity(&self) -> io::Result<Option<Identity>> {
        self.read(IDENTITY).await?.as_ref().map(Identity::parse).transpose()
    }

    /// The text of the seed, which is made if there is none.
    pub async fn seed(&self, random: &Random) -> io::Result<Secret> {
        self.read_or_create(SEED, &format!("{}\n", hex::encode(random.bytes::<32>())).into()).await
    }

    pub async fn enrolling_key(&self) -> io::Result<Secret> {
        self.read_or_create(ENROLLING_KEY, &authority::generate_key().map_err(io::Error::other)?).await
    }

    pub async fn enrolled(&self, identity: &Identity) -> io::Result<()> {
        while !self.swap(IDENTITY, self.read(IDENTITY).await?.as_ref(), Some(&identity.text())).await? {}
        while let Some(key) = self.read(ENROLLING_KEY).await? {
            self.swap(ENROLLING_KEY, Some(&key), None).await?;
        }
        Ok(())
    }

    /// Keeps a new certificate, unless another process has enrolled anew. An emptied shelf gets `seed` back first,
    /// or the next start would make another.
    pub async fn renewed(&self, identity: &Identity, seed: &Secret) -> io::Result<()> {
        self.read_or_create(SEED, seed).await?;
        loop {
            let stored = self.read(IDENTITY).await?;
            let parsed = stored.as_ref().and_then(|text| Identity::parse(text).ok());
            let superseded = parsed.is_some_and(|stored| stored.key.expose() != identity.key.expose());
            if superseded || self.swap(IDENTITY, stored.as_ref(), Some(&identity.text())).await? {
                return Ok(());
            }
        }
    }

    /// Returns the name under which another seed was set aside, if there was one.
    pub async fn import_seed(&self, text: &Secret) -> io::Result<Option<String>> {
        let fingerprint = |text: &Secret| Seed::parse(text).map(|seed| seed.fingerprint());
        loop {
            let old = self.read(SEED).await?;
            let other = old.as_ref().and_then(fingerprint).filter(|old| Some(old) != fingerprint(text).as_ref());
            let aside = other.map(|other| format!("{SEED}.{}", &other[..8]));
            if let Some((name, old)) = aside.as_ref().zip(old.as_ref()) {
                self.read_or_create(name, old).await?;
            }
            if self.swap(SEED, old.as_ref(), Some(text)).await? {
                return Ok(aside);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{super::directory::Directory, *};

    fn identity(key: &str, certificate: &str) -> Identity {
        let (install, environment, certificate) = (uuid::Uuid::nil(), "ocp".parse().unwrap(), certificate.to_owned());
        let enrolled = Enrolled { install, environment, agent: "a".into(), certificate, ca: String::new() };
        Identity::new("token".into(), enrolled, key.to_owned().into())
    }

    #[tokio::test]
    async fn a_renewal_refills_an_emptied_shelf_and_never_undoes_a_later_enrollment() {
        let folder = tempfile::tempdir().unwrap();
        let shelf: &dyn Shelf = &Directory::open(folder.path()).unwrap();
        let seed = Secret::from("07".repeat(32));
        let stored = async || shelf.identity().await.unwrap().unwrap().enrolled.certificate;

        shelf.renewed(&identity("old", "first"), &seed).await.unwrap();
        assert_eq!(shelf.seed(&Random::from_os()).await.unwrap().expose(), seed.expose());
        shelf.renewed(&identity("old", "second"), &seed).await.unwrap();
        assert_eq!(stored().await, "second");

        shelf.enrolled(&identity("new", "successor's")).await.unwrap();
        shelf.renewed(&identity("old", "third"), &seed).await.unwrap();
        assert_eq!(stored().await, "successor's");
    }

    #[tokio::test]
    async fn a_restart_keeps_its_seat_and_a_copy_of_the_directory_gets_another() {
        let [original, copy] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let shelf: &dyn Shelf = &Directory::open(original.path()).unwrap();
        shelf.renewed(&identity("key", "certificate"), &Secret::from("07".repeat(32))).await.unwrap();
        let seat = shelf.seat().await.unwrap();
        for entry in std::fs::read_dir(original.path()).unwrap().map(|entry| entry.unwrap()) {
            std::fs::copy(entry.path(), copy.path().join(entry.file_name())).unwrap();
        }
        assert_eq!(Directory::open(original.path()).unwrap().seat().await.unwrap(), seat);
        assert_ne!(Directory::open(copy.path()).unwrap().seat().await.unwrap(), seat);
    }

    #[tokio::test]
    async fn an_imported_seed_destroys_none() {
        let folder = tempfile::tempdir().unwrap();
        let shelf: &dyn Shelf = &Directory::open(folder.path()).unwrap();
        let (own, imported) = (shelf.seed(&Random::from_os()).await.unwrap(), Secret::from("07".repeat(32)));
        let aside = shelf.import_seed(&imported).await.unwrap().unwrap();
        assert_eq!(shelf.import_seed(&imported).await.unwrap(), None);
        assert_eq!(shelf.read(&aside).await.unwrap().unwrap().expose(), own.expose());
        assert_eq!(shelf.read(SEED).await.unwrap().unwrap().expose(), imported.expose());
    }
}
