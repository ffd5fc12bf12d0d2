//! A client's configuration: which server, and who it is there.

use std::path::PathBuf;

use etcetera::BaseStrategy;
use serde::{Deserialize, Serialize};

use super::{Failure, files};
use crate::{
    client::{Client, ServerUrl},
    model::{api::Refusal, secret::Secret},
    pki::{authority::Credential, tls},
};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClientConfig {
    pub server: ServerUrl,
    pub ca: String,
    pub certificate: String,
    #[serde(serialize_with = "Secret::expose_to")]
    pub key: Secret,
}

pub fn connect() -> Result<Client, Failure> {
    let path = match std::env::var_os("FRACTAL_CONFIG").filter(|path| !path.is_empty()) {
        Some(path) => PathBuf::from(path),
        None => etcetera::choose_base_strategy()
            .map_err(|error| error.to_string())?
            .config_dir()
            .join("fractald/config.yaml"),
    };
    let file = files::read_one(&path)
        .map_err(|cause| format!("{cause}; set FRACTAL_CONFIG to a copy of the server's admin.yaml"))?;
    // The file holds a key, so an error never quotes its lines.
    let (ClientConfig { server, ca, certificate, key }, _) = file.config().map_err(Refusal::from)?;
    let tls = tls::client(&ca, &Credential { certificate, key })
        .map_err(|cause| format!("cannot use {}: {cause}", file.name))?;
    Ok(Client::new(server, tls)?)
}
