//! A join token: an id, a secret, and the CA's hash, so that an agent knows the server before it tells the secret.

use crate::model::{clock::Random, digest, secret::Secret};

const PREFIX: &str = "fractal1";

pub struct Token {
    pub id: String,
    secret: Secret,
    pub ca_hash: String,
}

impl Token {
    pub fn generate(random: &Random, ca_hash: String) -> Self {
        Self { id: hex::encode(random.bytes::<6>()), secret: hex::encode(random.bytes::<24>()).into(), ca_hash }
    }

    pub fn parse(text: &Secret) -> Option<Self> {
        let is_hex = |part: &str, length| part.len() == length && part.bytes().all(|byte| byte.is_ascii_hexdigit());
        match text.expose().trim().split('.').collect::<Vec<_>>()[..] {
            [PREFIX, id, secret, ca_hash] if is_hex(id, 12) && is_hex(secret, 48) && is_hex(ca_hash, 64) => {
                Some(Self { id: id.to_owned(), secret: secret.to_owned().into(), ca_hash: ca_hash.to_owned() })
            }
            _ => None,
        }
    }

    pub fn text(&self) -> Secret {
        format!("{PREFIX}.{}.{}.{}", self.id, self.secret.expose(), self.ca_hash).into()
    }

    /// What the store keeps. With 192 random bits in the secret, a plain hash is enough.
    pub fn hash(&self) -> String {
        digest(self.text().expose())
    }
}
