//! Text that must not reach a log, an error or the store.

use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serializer};

/// No `Serialize` and no `Display`: a search for `expose` finds every way out.
#[derive(Clone, Debug, Deserialize)]
pub struct Secret(SecretString);

impl Secret {
    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }

    /// For `serialize_with`, on the few fields whose purpose is to carry a secret.
    pub fn expose_to<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.expose())
    }
}

impl From<String> for Secret {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}
