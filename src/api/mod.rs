//! The HTTP face of `control`: routes, and the TLS listener. It decides nothing.

mod routes;

use std::{io, net::TcpListener, sync::Arc, time::Duration};

use axum_server::{Handle, tls_rustls::RustlsConfig};
use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use crate::{
    control::Control,
    pki::{authority::DAY, tls},
};

/// The serving certificate exists only in memory. It is made at each start and again every day.
const CERTIFICATE_LIFETIME: Duration = DAY.saturating_mul(90);
const DRAIN: Duration = Duration::from_secs(10);

/// Serves until `stop`, then lets the requests in flight finish. `names` go into the certificate.
pub async fn serve(
    control: Arc<Control>,
    listener: TcpListener,
    names: &[String],
    stop: CancellationToken,
) -> io::Result<()> {
    let settings = || {
        let authority = control.authority();
        let own = authority.issue_server(names, Timestamp::now(), CERTIFICATE_LIFETIME);
        own.and_then(|own| tls::server(authority.certificate(), &own)).map(Arc::new).map_err(io::Error::other)
    };
    let (config, handle) = (RustlsConfig::from_config(settings()?), Handle::new());
    listener.set_nonblocking(true)?;
    let acceptor = axum_server::tls_rustls::RustlsAcceptor::new(config.clone())
        .acceptor(axum_server::accept::NoDelayAcceptor::new());
    let server = axum_server::from_tcp(listener)?.acceptor(acceptor).handle(handle.clone());
    let serving = server.serve(routes::router(control.clone(), stop.clone()).into_make_service());
    let upkeep = async {
        while stop.run_until_cancelled(tokio::time::sleep(DAY)).await.is_some() {
            config.reload_from_config(settings()?);
        }
        handle.graceful_shutdown(Some(DRAIN));
        Ok(())
    };
    tokio::try_join!(serving, upkeep).map(drop)
}
