//! `fractald server`.

use std::{
    net::{Ipv4Addr, SocketAddr, TcpListener},
    sync::Arc,
};

use rustls::pki_types::ServerName;
use tokio_util::sync::CancellationToken;

use super::{Failure, args::Server, config::ClientConfig};
use crate::{
    api,
    control::{Control, Principal},
    model::{
        api::Reason,
        clock::{Random, system_clock},
    },
    pki::{
        authority::Credential,
        files::{create_private_directory, write_private},
    },
    store::Embedded,
};

const STORE: &str = "store.redb";
const ADMIN: &str = "admin.yaml";

pub async fn run(options: Server, stop: CancellationToken) -> Result<(), Failure> {
    if let Some(name) = options.san.iter().find(|name| ServerName::try_from(name.as_str()).is_err()) {
        return Err(
            format!("--san `{name}` is neither a DNS name nor an address; give it without scheme and port").into()
        );
    }
    let unusable = |cause: &dyn std::fmt::Display| format!("cannot use {}: {cause}", options.data_dir.display());
    create_private_directory(&options.data_dir).map_err(|cause| unusable(&cause))?;
    let store = Embedded::open(&options.data_dir.join(STORE)).map_err(|cause| unusable(&cause))?;
    let control =
        Control::open(Arc::new(store), system_clock(), Random::from_os(), options.agent_certificate_ttl).await?;
    let listener = TcpListener::bind(&options.listen)
        .map_err(|cause| format!("cannot listen on {}: {cause}; choose another --listen", options.listen))?;
    let bound = listener.local_addr()?;
    let local =
        if bound.ip().is_unspecified() { SocketAddr::new(Ipv4Addr::LOCALHOST.into(), bound.port()) } else { bound };

    if options.reset_admin || !control.has_admin(&Principal::Server).await? {
        let (server, ca) = (format!("https://{local}").try_into()?, control.authority().certificate().to_owned());
        let keep = |Credential { certificate, key }| {
            let text =
                serde_saphyr::to_string(&ClientConfig { server, ca, certificate, key }).map_err(std::io::Error::other);
            text.and_then(|text| write_private(&options.data_dir, ADMIN, &text))
                .map_err(|cause| Reason::Invalid.because(unusable(&cause)))
        };
        control.issue_admin(&Principal::Server, keep).await?;
        tracing::info!("wrote {}; point FRACTAL_CONFIG at it", options.data_dir.join(ADMIN).display());
    }

    let mut names = vec!["localhost".to_owned(), "127.0.0.1".to_owned(), "::1".to_owned(), local.ip().to_string()];
    names.extend(options.san);
    names.sort();
    names.dedup();
    tracing::info!("listening on https://{bound} as {}", names.join(", "));
    api::serve(Arc::new(control), listener, &names, stop).await?;
    tracing::info!("stopped");
    Ok(())
}
