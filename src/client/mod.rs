//! The typed API client of the CLI, the TUI and the agent.

mod access;
mod adoption;
mod audit;
mod backup;
mod ca;
mod clocks;
mod debt;
mod drift;
mod health;
mod rollouts;
mod servers;
mod signin;
mod webhooks;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use jiff::SignedDuration;
use reqwest::{Method, RequestBuilder, Response, StatusCode, header::CONTENT_TYPE};
use serde::{Serialize, de::DeserializeOwned};

pub use servers::ServerUrl;

use crate::model::{
    api::{
        Apply, Deprecate, Filter, IssuedToken, Kind, List, Options, Outcome, Position, Reason, Refusal, Rotate, Run,
        TokenRequest, Undo,
    },
    ca::ROTATING_HEADER,
    feed::{Cursor, Feed, Follow},
    json, limits,
    names::EnvironmentName,
    page::ListQuery,
    problem::causes,
    protocol::{Enroll, Enrolled, LONG_POLL},
    status::AuditEntry,
};

type Result<T> = std::result::Result<T, Refusal>;

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    server: ServerUrl,
    rotating: Arc<AtomicBool>,
    bearer: Option<Arc<signin::Bearer>>,
}

impl Client {
    pub fn new(server: ServerUrl, tls: rustls::ClientConfig) -> Result<Self> {
        let builder =
            reqwest::Client::builder().tls_backend_preconfigured(tls).redirect(reqwest::redirect::Policy::none());
        // Sooner than the server closes an idle connection, which could be just as a request goes out on it.
        let builder = builder.pool_idle_timeout(Duration::from_secs(5));
        let second = Duration::from_secs(1);
        let builder = match server.count() {
            1 => builder.connect_timeout(second * 10),
            // A machine that has lost power closes no connection, and another server is there to be asked.
            _ => builder
                .connect_timeout(second * 4)
                .tcp_keepalive(second * 2)
                .tcp_keepalive_interval(second)
                .tcp_user_timeout(second * 4),
        };
        let http = builder.timeout(LONG_POLL * 2).build();
        Ok(Self {
            http: http.map_err(|error| Reason::Invalid.because(causes(&error)))?,
            server,
            rotating: Arc::default(),
            bearer: None,
        })
    }

    pub fn server(&self) -> &ServerUrl {
        &self.server
    }

    pub async fn apply(&self, request: &Apply) -> Result<Vec<Outcome>> {
        self.post(["apply"], request).await.map(|list: List<Outcome>| list.items)
    }

    pub async fn list<T: DeserializeOwned>(&self, kind: Kind, filter: &Filter) -> Result<Vec<T>> {
        self.send(self.request(Method::GET, [kind.plural()]).query(filter)).await.map(|list: List<T>| list.items)
    }

    pub async fn select(&self, kind: Kind, query: &ListQuery) -> Result<Vec<serde_json::Value>> {
        self.send(self.request(Method::GET, [kind.plural()]).query(query)).await.map(|list: List<_>| list.items)
    }

    pub async fn get<T: DeserializeOwned>(&self, kind: Kind, full_name: &str) -> Result<T> {
        self.send(self.request(Method::GET, path(kind, full_name))).await
    }

    pub async fn delete(&self, kind: Kind, full_name: &str, options: &Options) -> Result<Outcome> {
        let query = [
            ("dryRun", options.dry_run.to_string()),
            ("confirm", options.confirm.join(",")),
            ("reason", options.reason.clone()),
        ];
        self.send(self.request(Method::DELETE, path(kind, full_name)).query(&query)).await
    }

    pub async fn run(&self, system: &str, request: &Run) -> Result<Outcome> {
        self.post(path(Kind::LiveSystem, system).chain(["operations"]), request).await
    }

    pub async fn undo(&self, system: &str, request: &Undo) -> Result<Outcome> {
        self.post(path(Kind::LiveSystem, system).chain(["undo"]), request).await
    }

    pub async fn rotate(&self, system: &str, request: &Rotate) -> Result<Outcome> {
        self.post(path(Kind::LiveSystem, system).chain(["rotate"]), request).await
    }

    pub async fn deprecate(&self, fractal: &str, request: &Deprecate) -> Result<Outcome> {
        self.post(path(Kind::Fractal, fractal).chain(["deprecation"]), request).await
    }

    pub async fn create_token(&self, environment: &EnvironmentName, ttl: SignedDuration) -> Result<IssuedToken> {
        self.call_environment(environment, "tokens", &TokenRequest { ttl }).await
    }

    /// Waits until something may have changed since `position`. The default position returns at once.
    pub async fn changes(&self, position: Position) -> Result<Position> {
        self.send(self.request(Method::GET, ["changes"]).query(&position)).await
    }

    /// Waits as `changes` does, and says what has changed. Without a cursor it gives everything, at once.
    pub async fn feed(&self, cursor: Option<Cursor>) -> Result<Feed> {
        self.post(["feed"], &Follow { cursor }).await
    }

    pub async fn events(&self, system: &str) -> Result<Vec<AuditEntry>> {
        let request = self.request(Method::GET, path(Kind::LiveSystem, system).chain(["events"]));
        self.send(request).await.map(|list: List<AuditEntry>| list.items)
    }

    pub async fn enroll(&self, request: &Enroll) -> Result<Enrolled> {
        self.post(["enroll"], request).await
    }

    /// One of the routes under an environment.
    pub async fn call_environment<T: DeserializeOwned>(
        &self,
        environment: &EnvironmentName,
        route: &str,
        body: &impl Serialize,
    ) -> Result<T> {
        self.post(path(Kind::Environment, environment.as_str()).chain([route]), body).await
    }

    fn request<'a>(&self, method: Method, segments: impl IntoIterator<Item = &'a str>) -> RequestBuilder {
        let request = self.http.request(method, self.server.at(["api", "v1"].into_iter().chain(segments)));
        match &self.bearer {
            Some(bearer) => request.bearer_auth(bearer.token().expose()),
            None => request,
        }
    }

    async fn post<'a, T: DeserializeOwned>(
        &self,
        segments: impl IntoIterator<Item = &'a str>,
        body: &impl Serialize,
    ) -> Result<T> {
        let body = json(body).to_string();
        // The server would close the connection in mid-upload, which hides its answer.
        if body.len() > limits::REQUEST_BYTES {
            return Err(Refusal::too_large());
        }
        self.send(self.request(Method::POST, segments).header(CONTENT_TYPE, "application/json").body(body)).await
    }

    /// Goes on to the next server if that is safe: a change that may have arrived is never sent twice.
    async fn deliver(&self, request: RequestBuilder) -> Result<Response> {
        let request = request.build().map_err(|error| Reason::Invalid.because(causes(&error)))?;
        let (only_reads, mut failures) = (request.method() == Method::GET, Vec::new());
        for (tried, turn) in self.server.turns().enumerate() {
            let mut request = request.try_clone().expect("no request's body is a stream");
            *request.url_mut() = turn.aim(request.url());
            match self.http.execute(request).await {
                Ok(response) if response.status() != StatusCode::SERVICE_UNAVAILABLE => {
                    turn.served();
                    return Ok(response);
                }
                Ok(_) if only_reads && tried + 1 < self.server.count() => {}
                Ok(unavailable) => return Ok(unavailable),
                Err(error) => {
                    failures.push(unreachable(turn.server(), &error));
                    if !only_reads && !error.is_connect() {
                        break;
                    }
                }
            }
        }
        let may_pass = failures.iter().any(|failure| failure.reason == Reason::Unavailable);
        let reason = if may_pass { Reason::Unavailable } else { Reason::Invalid };
        Err(reason.because(Vec::from_iter(failures.into_iter().map(|failure| failure.message)).join("\n")))
    }

    async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        self.read(self.response(request).await?).await
    }

    /// One that is no refusal, with its body still to come.
    async fn response(&self, request: RequestBuilder) -> Result<Response> {
        let response = self.deliver(request).await?;
        self.rotating.store(response.headers().contains_key(ROTATING_HEADER), Ordering::Relaxed);
        if response.status().is_success() { Ok(response) } else { Err(self.advised(self.read(response).await?)) }
    }

    async fn read<T: DeserializeOwned>(&self, response: Response) -> Result<T> {
        let status = response.status();
        let body = response.bytes().await.map_err(|error| self.unreachable(error))?;
        serde_json::from_slice(&body).map_err(|cause| {
            Reason::Unavailable.because(format!("{} answered {status}, but not as fractald does: {cause}", self.server))
        })
    }

    fn unreachable(&self, error: reqwest::Error) -> Refusal {
        unreachable(&self.server, &error)
    }
}

fn unreachable(server: impl std::fmt::Display, error: &reqwest::Error) -> Refusal {
    let cause = std::error::Error::source(error).map_or_else(|| error.to_string(), causes);
    // The TLS library's error arrives wrapped in I/O errors that hide its type.
    let (reason, fix) = if cause.contains("UnknownIssuer") || cause.contains("BadSignature") {
        (
            Reason::Invalid,
            "it is not the server that issued this token or certificate, or that CA has been retired; if so, \
                 take the new one from an admin's `fractald ca certificate`"
                .to_owned(),
        )
    } else if cause.contains("not valid for name") {
        (Reason::Invalid, "start the server with `--san` and this name".to_owned())
    } else if cause.contains("not valid yet") || cause.contains("certificate expired") {
        (Reason::Invalid, clocks::advice(&cause, jiff::Timestamp::now()))
    } else {
        (Reason::Unavailable, "check that it runs, and the address".to_owned())
    };
    reason.because(format!("cannot reach the server at {server}: {cause}; {fix}"))
}

fn path(kind: Kind, full_name: &str) -> impl Iterator<Item = &str> {
    [kind.plural()].into_iter().chain(full_name.split('/'))
}
