//! Who is asking, and whether they may. What is not granted here is denied.

use std::fmt;

use super::{Control, Result, records, transaction::Transaction};
use crate::{
    model::{api::Reason, names::EnvironmentName},
    pki::authority::Peer,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Principal {
    /// The process itself, which has the data directory.
    Server,
    Anonymous,
    Certificate(Peer),
}

#[derive(Clone, Copy)]
pub(super) enum Permission<'a> {
    /// The token in the request is the credential.
    Enroll,
    /// Any valid certificate.
    Connect,
    Read,
    Change,
    /// Act as this environment's agent.
    Serve(&'a EnvironmentName),
}

impl fmt::Display for Principal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Server => "server",
            Self::Anonymous => "anonymous",
            Self::Certificate(peer) => &peer.name,
        })
    }
}

/// Reads the holder's record within the transaction, so a revocation stops even a request in flight.
pub(super) async fn authorize(
    transaction: &mut Transaction,
    principal: &Principal,
    permission: Permission<'_>,
) -> Result<()> {
    let peer = match (principal, permission) {
        (Principal::Server, _) | (_, Permission::Enroll) => return Ok(()),
        (Principal::Anonymous, _) => {
            return Err(Reason::Unauthenticated.because("this route needs a client certificate"));
        }
        (Principal::Certificate(peer), _) => peer,
    };
    let Peer { name, key_hash, expires_at } = peer;
    // A connection can outlive the certificate that opened it.
    if *expires_at < transaction.now {
        return Err(Reason::Unauthenticated.because(format!("the certificate of `{name}` expired at {expires_at}")));
    }
    let holder = transaction.get(&records::holder(name)).await?.filter(|holder| holder.key_hash == *key_hash);
    let holder =
        holder.ok_or_else(|| Reason::Unauthenticated.because(format!("the certificate of `{name}` is revoked")))?;
    match (&holder.environment, permission) {
        (_, Permission::Connect) | (None, Permission::Read | Permission::Change) => Ok(()),
        (Some(own), Permission::Serve(environment)) if own == environment => Ok(()),
        (Some(own), _) => Err(Reason::Forbidden.because(format!("agent `{name}` may only serve Environment `{own}`"))),
        (None, _) => Err(Reason::Forbidden.because("this route is for agents")),
    }
}

impl Control {
    /// Lets the transport turn a caller away before it reads a request's body.
    pub async fn admit(&self, principal: &Principal) -> Result<()> {
        self.begin(principal, Permission::Connect).await.map(drop)
    }
}
