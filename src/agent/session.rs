//! The real connection to the server: enrollment, mutual TLS, and unattended renewal and recovery.

use std::{
    sync::{Arc, RwLock},
    time::Duration,
};

use backon::{ExponentialBuilder, Retryable};
use serde::{Serialize, de::DeserializeOwned};

use super::{
    ControlPlane,
    identity::{Identity, Shelf},
    provider::Site,
};
use crate::{
    client::{Client, ServerUrl},
    model::{
        api::{Reason, Refusal},
        environment::ProviderKind,
        protocol::{Assignments, Cursor, Enroll, Enrolled, Heartbeat, Poll, Renew, Reports, Standing},
        secret::Secret,
    },
    pki::{authority::signing_request, tls, token::Token},
};

pub struct Session {
    shelf: Box<dyn Shelf>,
    /// As it is on the shelf.
    seed: Secret,
    identity: Identity,
    /// Replaced at each renewal.
    client: RwLock<Arc<Client>>,
    /// Several calls can find the certificate expired at once.
    recovering: tokio::sync::Mutex<()>,
}

fn unusable(shelf: &dyn Shelf) -> impl Fn(std::io::Error) -> Refusal {
    move |error| Reason::Invalid.because(format!("cannot use {shelf}: {error}"))
}

fn connect(server: ServerUrl, identity: &Identity) -> Result<Client, Refusal> {
    Client::new(server, tls::client(&identity.enrolled.ca, &identity.credential())?)
}

impl Session {
    /// Uses the stored identity, unless `token` is a new one that the server takes. The seed stays either way.
    pub async fn open(
        server: ServerUrl,
        shelf: Box<dyn Shelf>,
        seed: Secret,
        token: Option<Secret>,
        provider: ProviderKind,
    ) -> Result<Self, Refusal> {
        let token = token.map(|text| {
            Token::parse(&text).ok_or_else(|| {
                Reason::Invalid
                    .because("FRACTAL_TOKEN is not a join token; copy all that `fractald token create` prints")
            })
        });
        let identity = match (shelf.identity().await.map_err(unusable(&*shelf))?, token) {
            (None, Some(token)) => enroll(&server, &*shelf, &token?, provider).await?,
            (None, None) => {
                let fix = "set FRACTAL_TOKEN to what `fractald token create --environment NAME` prints";
                return Err(Reason::Invalid.because(format!("this agent has not enrolled yet; {fix}")));
            }
            (Some(stored), Some(Ok(token))) if token.id != stored.token_id => {
                enroll(&server, &*shelf, &token, provider).await.unwrap_or_else(|refusal| {
                    tracing::warn!("keeping the stored identity: {refusal}");
                    stored
                })
            }
            (Some(stored), _) => stored,
        };
        Ok(Self {
            client: RwLock::new(connect(server, &identity)?.into()),
            recovering: Default::default(),
            shelf,
            seed,
            identity,
        })
    }

    pub fn site(&self) -> Site {
        Site { install: self.identity.enrolled.install, environment: self.identity.enrolled.environment.clone() }
    }

    fn client(&self) -> Arc<Client> {
        self.client.read().expect("nothing panics under this lock").clone()
    }

    async fn call<T: DeserializeOwned>(&self, route: &str, body: impl Serialize + Send + Sync) -> Result<T, Refusal> {
        let (client, environment) = (self.client(), &self.identity.enrolled.environment);
        match client.call_environment(environment, route, &body).await {
            Err(refusal) if refusal.reason == Reason::Unauthenticated => self.recover(&client).await?,
            answer => return answer,
        }
        self.client().call_environment(environment, route, &body).await
    }

    fn signing_request(&self) -> Result<Renew, Refusal> {
        Ok(Renew { csr: signing_request(&self.identity.key)? })
    }

    async fn renew(&self) -> Result<(), Refusal> {
        self.take_up(self.call("certificate", self.signing_request()?).await?).await
    }

    /// Only the server can tell an expired certificate from a revoked one, and it refuses the latter again.
    async fn recover(&self, refused: &Arc<Client>) -> Result<(), Refusal> {
        let _alone = self.recovering.lock().await;
        if Arc::ptr_eq(refused, &self.client()) {
            self.take_up(refused.recover(&self.signing_request()?).await?).await?;
            tracing::info!("the certificate had expired; recovered with a new one");
        }
        Ok(())
    }

    /// The old certificate and CA stay until the new ones are known to work.
    async fn take_up(&self, enrolled: Enrolled) -> Result<(), Refusal> {
        let mut identity = self.identity.clone();
        identity.enrolled = enrolled;
        let client = connect(self.client().server().clone(), &identity)?;
        client.shake_hands().await?;
        self.shelf.renewed(&identity, &self.seed).await.map_err(unusable(&*self.shelf))?;
        *self.client.write().expect("nothing panics under this lock") = client.into();
        Ok(())
    }
}

/// Waits about a minute for a server that is still starting.
async fn enroll(
    server: &ServerUrl,
    shelf: &(dyn Shelf + 'static),
    token: &Token,
    provider: ProviderKind,
) -> Result<Identity, Refusal> {
    let client = Client::new(server.clone(), tls::enrolling_client(&token.ca_hash))?;
    let key = shelf.enrolling_key().await.map_err(unusable(shelf))?;
    // Another process on this shelf may have spent the token just now, on the key that was there before this one.
    if let Some(theirs) = shelf.identity().await.map_err(unusable(shelf))?.filter(|it| it.token_id == token.id) {
        return Ok(theirs);
    }
    let request = Enroll { token: token.text(), csr: signing_request(&key)?, provider: Some(provider) };
    let enrolled = (|| client.enroll(&request))
        .retry(ExponentialBuilder::new().with_max_delay(Duration::from_secs(4)).with_max_times(16))
        .when(|refusal| matches!(refusal.reason, Reason::Unavailable | Reason::Throttled))
        .notify(|refusal, _| tracing::warn!("{refusal}"))
        .await?;
    tracing::info!("enrolled as {} in Environment {}", enrolled.agent, enrolled.environment);
    let identity = Identity::new(token.id.clone(), enrolled, key);
    shelf.enrolled(&identity).await.map_err(unusable(shelf))?;
    Ok(identity)
}

impl ControlPlane for Session {
    async fn heartbeat(&self, beat: Heartbeat) -> Result<Standing, Refusal> {
        let standing: Standing = self.call("heartbeat", beat).await?;
        if standing.renew_certificate {
            // A failure keeps the old certificate, and the next heartbeat tries again.
            match self.renew().await {
                Ok(()) => tracing::info!("renewed the certificate"),
                Err(refusal) => tracing::warn!("cannot renew the certificate: {refusal}"),
            }
        }
        Ok(standing)
    }

    async fn assignments(&self, cursor: Option<Cursor>) -> Result<Assignments, Refusal> {
        let sent: Box<serde_json::value::RawValue> = self.call("assignments", Poll { cursor }).await?;
        Assignments::read(sent.get()).map_err(|cause| {
            Reason::Unavailable.because(format!("cannot read the server's assignments ({cause}); upgrade this agent"))
        })
    }

    async fn report(&self, batch: Reports) -> Result<(), Refusal> {
        self.call("reports", batch).await
    }
}
