//! Requests to the API server. Each has a timeout, and each write is conditional.
//!
//! Replies are parsed here, not by the client, which would log one that it cannot parse: it may hold Secrets.

use std::{sync::Mutex, time::Duration};

use futures::{StreamExt, stream::BoxStream};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIResource, ListMeta};
use kube::{
    Client, Error,
    api::{
        DeleteParams, GetParams, ListParams, Patch, PatchParams, Preconditions, PropagationPolicy, ValidationDirective,
        WatchEvent, WatchParams,
    },
    core::Request,
};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use super::{
    config::{Connection, Credentials},
    fault::{self, Call},
    fields::MANAGER,
    object::{Key, Kind, Object, secrets},
};
use crate::{agent::provider::Fault, model::problem::Problem};

const TIMEOUT: Duration = Duration::from_secs(30);
/// At start all kinds are listed at once, and a page of Secrets can take megabytes.
const PAGE: u32 = 100;
/// The server ends each watch after this long, so one that lasts longer has gone silent.
pub const WATCH_SECONDS: u32 = 60;
/// No object has this version: it is that of an empty store. An apply that names it creates an object
/// that is absent and conflicts with one that is there, so it can never adopt someone else's.
const ONLY_IF_ABSENT: &str = "1";

pub type Events = BoxStream<'static, Result<WatchEvent<Value>, Fault>>;

pub struct Api {
    credentials: Credentials,
    connection: Mutex<Connection>,
    /// A namespace in which it gets, changes and deletes no object.
    closed: Option<String>,
}

impl Api {
    pub async fn new(credentials: Credentials) -> Result<Self, Problem> {
        Ok(Self { connection: Mutex::new(credentials.connect().await?), credentials, closed: None })
    }

    pub fn keeping_out_of(self, closed: Option<String>) -> Self {
        Self { closed, ..self }
    }

    fn collection(&self, key: &Key) -> Result<Request, Fault> {
        if self.closed.as_ref() == Some(&key.namespace) {
            return Err(Fault::Refused(format!(
                "namespace {} is the agent's own; no system may use it",
                key.namespace
            )));
        }
        Ok(Request::new(key.kind.path(Some(&key.namespace))))
    }

    /// Every group's versions, its preferred one first.
    pub async fn api_versions(&self) -> Result<Vec<String>, Fault> {
        let call = Call { verb: "get", resource: "/apis".into(), subject: "its APIs".into(), secrets: Vec::new() };
        let groups = self.send(&call, async |client| client.list_api_groups().await).await?.groups;
        let versions = groups.into_iter().flat_map(|group| group.preferred_version.into_iter().chain(group.versions));
        Ok(["v1".to_owned()].into_iter().chain(versions.map(|version| version.group_version)).collect())
    }

    /// Empty if that version is not served.
    pub async fn resources(&self, api_version: &str) -> Result<Vec<APIResource>, Fault> {
        let call = Call { verb: "get", resource: "/apis".into(), subject: api_version.into(), secrets: Vec::new() };
        let ask = async |client: Client| {
            let list = match api_version {
                "v1" => client.list_core_api_resources(api_version).await,
                _ => client.list_api_group_resources(api_version).await,
            };
            match list {
                Err(Error::Api(status)) if status.code == 404 => Ok(Vec::new()),
                list => list.map(|list| list.resources),
            }
        };
        self.send(&call, ask).await
    }

    pub async fn get(&self, key: &Key) -> Result<Option<Object>, Fault> {
        let (call, request) = (about("get", key), self.collection(key)?.get(&key.name, &GetParams::default()));
        let reply = self.send(&call, async |client| if_there(client.request_text(built(request)?).await)).await?;
        reply.map(|reply| self.object(key.kind, &reply)).transpose()
    }

    /// Every page, each object passed through `keep` at once to bound memory; and the list's version.
    pub async fn list<T>(
        &self,
        kind: Kind,
        namespace: Option<&str>,
        filter: ListParams,
        keep: impl Fn(Object) -> T,
    ) -> Result<(Vec<T>, String), Fault> {
        self.list_unparsed(kind, namespace, filter, |json| Ok(keep(Object::new(kind, serde_json::from_str(json)?))))
            .await
    }

    /// For a caller that need not parse every object.
    pub async fn list_unparsed<T>(
        &self,
        kind: Kind,
        namespace: Option<&str>,
        filter: ListParams,
        keep: impl Fn(&str) -> serde_json::Result<T>,
    ) -> Result<(Vec<T>, String), Fault> {
        let (mut kept, mut params) = (Vec::new(), filter.limit(PAGE));
        loop {
            let request = Request::new(kind.path(namespace)).list(&params);
            let call = about_all("list", kind);
            let reply = self.send(&call, async |client| client.request_text(built(request)?).await).await?;
            let Page { metadata, items } = serde_json::from_str(&reply).map_err(|_| self.not_kubernetes())?;
            let version = metadata.resource_version.filter(|it| !it.is_empty()).ok_or_else(|| self.not_kubernetes())?;
            for item in items {
                kept.push(keep(item.get()).map_err(|_| self.not_kubernetes())?);
            }
            match metadata.continue_.filter(|token| !token.is_empty()) {
                None => return Ok((kept, version)),
                Some(token) => params = params.continue_token(&token),
            }
        }
    }

    pub async fn watch(&self, kind: Kind, selector: &str, version: &str) -> Result<Events, Fault> {
        let params = WatchParams::default().labels(selector).timeout(WATCH_SECONDS);
        let request = Request::new(kind.path(None)).watch(&params, version);
        let (call, server) = (about_all("watch", kind), self.connection().server);
        let events = self.send(&call, async |client| client.request_events(built(request)?).await);
        let events = events.await?;
        Ok(events.map(move |event| event.map_err(|error| fault::from_error(&error, &call, &server))).boxed())
    }

    /// Whether this user may do it in every namespace. A subresource follows a `/`.
    pub async fn may(&self, verb: &str, group: &str, resource: &str) -> Result<bool, Fault> {
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        let review = json!({
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SelfSubjectAccessReview",
            "spec": {"resourceAttributes": {"verb": verb, "group": group, "resource": resource, "subresource": subresource}},
        });
        let reviews = Request::new("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews");
        let request = reviews.create(&Default::default(), review.to_string().into_bytes());
        let resource = "selfsubjectaccessreviews.authorization.k8s.io".to_owned();
        let call = Call { verb: "create", resource, subject: "a review of its own rights".into(), secrets: Vec::new() };
        let reply = self.send(&call, async |client| client.request_text(built(request)?).await).await?;
        let verdict = serde_json::from_str::<Value>(&reply).unwrap_or_default()["status"]["allowed"].as_bool();
        verdict.ok_or_else(|| self.not_kubernetes())
    }

    /// Server-side apply, on condition that the object is still `found`, or still absent.
    pub async fn apply(&self, wanted: &Object, found: Option<&Object>) -> Result<(), Fault> {
        let mut body = wanted.body.clone();
        body["metadata"]["resourceVersion"] = json!(found.map_or(ONLY_IF_ABSENT, Object::version));
        if let Some(found) = found {
            // Without the uid, an apply would bring back an object that was deleted a moment ago.
            body["metadata"]["uid"] = json!(found.uid());
        }
        let params = PatchParams::apply(MANAGER).force().validation(ValidationDirective::Strict);
        let request = self.collection(&wanted.key)?.patch(&wanted.key.name, &params, &Patch::Apply(body));
        let call = Call {
            secrets: [Some(wanted), found].into_iter().flatten().flat_map(secrets).collect(),
            ..about(if found.is_some() { "update" } else { "create" }, &wanted.key)
        };
        self.send(&call, async |client| client.request_text(built(request)?).await).await.map(drop)
    }

    /// Merges into the metadata of `found`, if that is unchanged.
    pub async fn patch_metadata(&self, found: &Object, metadata: Value) -> Result<Object, Fault> {
        self.merge(found, json!({"metadata": metadata})).await
    }

    /// Merges into `found`, if that is unchanged.
    pub async fn merge(&self, found: &Object, mut patch: Value) -> Result<Object, Fault> {
        patch["metadata"]["resourceVersion"] = json!(found.version());
        let params = PatchParams { field_manager: Some(MANAGER.to_owned()), ..PatchParams::default() };
        let request = self.collection(&found.key)?.patch(&found.key.name, &params, &Patch::Merge(patch));
        let call = Call { secrets: secrets(found), ..about("update", &found.key) };
        let reply = self.send(&call, async |client| if_there(client.request_text(built(request)?).await)).await?;
        self.object(found.key.kind, &reply.ok_or(Fault::Stale)?)
    }

    /// Deletes `found` if it is unchanged. What runs pods stays, terminating, until they are gone.
    pub async fn delete(&self, found: &Object) -> Result<(), Fault> {
        let key = &found.key;
        let params = DeleteParams {
            preconditions: Some(Preconditions {
                uid: Some(found.uid().to_owned()),
                resource_version: Some(found.version().to_owned()),
            }),
            propagation_policy: key.kind.runs_pods().then_some(PropagationPolicy::Foreground),
            ..DeleteParams::default()
        };
        let request = self.collection(key)?.delete(&key.name, &params);
        let call = Call { secrets: secrets(found), ..about("delete", key) };
        self.send(&call, async |client| if_there(client.request_text(built(request)?).await)).await.map(drop)
    }

    async fn send<T, F>(&self, call: &Call, request: impl FnOnce(Client) -> F) -> Result<T, Fault>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let Connection { client, server, version } = self.connection();
        let fault = match tokio::time::timeout(TIMEOUT, request(client)).await {
            Ok(Ok(reply)) => return Ok(reply),
            Ok(Err(error)) => fault::from_error(&error, call, &server),
            Err(_) => fault::unreachable(&server, &format!("no answer within {} s", TIMEOUT.as_secs())),
        };
        // The fix for many a fault is a new kubeconfig, and it should not take a restart.
        if self.credentials.version() != version {
            match self.credentials.connect().await {
                Ok(connection) => *self.connection.lock().expect("no holder of this lock panics") = connection,
                Err(problem) => tracing::debug!("keeping the earlier kubeconfig: {}", problem.message),
            }
        }
        Err(fault)
    }

    fn connection(&self) -> Connection {
        self.connection.lock().expect("no holder of this lock panics").clone()
    }

    fn object(&self, kind: Kind, reply: &str) -> Result<Object, Fault> {
        let object = Object::new(kind, serde_json::from_str(reply).unwrap_or_default());
        if object.version().is_empty() || object.key.name.is_empty() { Err(self.not_kubernetes()) } else { Ok(object) }
    }

    /// Such as a proxy's login page, which must not pass for an empty list.
    fn not_kubernetes(&self) -> Fault {
        fault::unreachable(&self.connection().server, "the reply is not from a Kubernetes API")
    }
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: ListMeta,
    #[serde(borrow)]
    items: Vec<&'a RawValue>,
}

fn built<T>(request: Result<T, kube::core::request::Error>) -> Result<T, Error> {
    request.map_err(Error::BuildRequest)
}

/// `None` only on the API server's own word that the object is not there: a proxy's 404 page is a fault,
/// and so is the 404 for an API that has gone, which names no object.
fn if_there(reply: Result<String, Error>) -> Result<Option<String>, Error> {
    match reply {
        Err(Error::Api(status))
            if status.reason == "NotFound" && status.details.as_ref().is_some_and(|it| !it.name.is_empty()) =>
        {
            Ok(None)
        }
        reply => reply.map(Some),
    }
}

fn about(verb: &'static str, key: &Key) -> Call {
    Call { subject: key.to_string(), ..about_all(verb, key.kind) }
}

fn about_all(verb: &'static str, kind: Kind) -> Call {
    Call { verb, resource: kind.resource(), subject: kind.resource(), secrets: Vec::new() }
}
