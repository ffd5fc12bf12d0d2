//! What a real API server will not do on request: expire a watch, fall silent, or answer with a web page.

use std::{convert::Infallible, sync::Mutex};

use axum::{
    Router,
    body::Body,
    extract::State,
    http::{StatusCode, Uri},
};
use futures::stream;
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::Notify};

use super::*;
use crate::{
    agent::provider::Changed,
    providers::openshift::{config::Credentials, marks, object::Key},
};

/// It has only Services, lists one to a page, and never sends an event about them.
#[derive(Default)]
struct Server {
    services: Mutex<Vec<&'static str>>,
    expire: Notify,
    /// How many more watches of Services to refuse.
    refusals: Mutex<u32>,
}

async fn answer(State(server): State<Arc<Server>>, uri: Uri) -> (StatusCode, Body) {
    let (query, of_services) = (uri.query().unwrap_or_default(), uri.path().ends_with("/services"));
    let status = |code: u16| json!({"kind": "Status", "status": "Failure", "code": code, "message": "no"});
    if uri.path().contains("/namespaces/") {
        return (StatusCode::NOT_FOUND, "<html>no route</html>".into());
    }
    if query.contains("watch=true") {
        if of_services && *server.refusals.lock().unwrap() > 0 {
            *server.refusals.lock().unwrap() -= 1;
            return (StatusCode::FORBIDDEN, status(403).to_string().into());
        }
        let expiry = stream::once(async move {
            if of_services {
                server.expire.notified().await
            } else {
                std::future::pending().await
            }
            Ok::<_, Infallible>(format!("{}\n", json!({"type": "ERROR", "object": status(410)})))
        });
        return (StatusCode::OK, Body::from_stream(expiry));
    }
    let names = if of_services { server.services.lock().unwrap().clone() } else { Vec::new() };
    let page = query.split_once("continue=").map_or(0, |(_, rest)| rest[..1].parse().unwrap());
    let item = |name| json!({"metadata": {"name": name, "namespace": "n", "resourceVersion": "2", "labels": {marks::ID: name}}});
    let next = if page + 1 < names.len() { (page + 1).to_string() } else { String::new() };
    let items = Value::from_iter(names.get(page).map(item));
    (StatusCode::OK, json!({"metadata": {"resourceVersion": "2", "continue": next}, "items": items}).to_string().into())
}

async fn watching(server: &Arc<Server>) -> (Arc<Api>, Arc<Cache>, Watches) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let kubeconfig = json!({
        "current-context": "a",
        "contexts": [{"name": "a", "context": {"cluster": "a"}}],
        "clusters": [{"name": "a", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}}],
    });
    tokio::spawn(axum::serve(listener, Router::new().fallback(answer).with_state(server.clone())).into_future());
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, kubeconfig.to_string()).unwrap();
    let api = Arc::new(Api::new(Credentials::File { file: file.path().into(), context: None }).await.unwrap());
    let cache = Arc::new(Cache::default());
    let watches = Watches::start(&api, &cache, "a=b");
    (api, cache, watches)
}

fn ids(names: &[&str]) -> Changed {
    Changed::Components(names.iter().map(|name| name.parse().unwrap()).collect())
}

#[tokio::test]
async fn what_an_expired_or_silent_watch_missed_is_found_on_every_page() {
    let server = Arc::new(Server::default());
    let (_, cache, watches) = watching(&server).await;
    cache.in_step(Kind::CORE).await.unwrap();

    *server.services.lock().unwrap() = vec!["a", "b", "c"];
    server.expire.notify_one();
    assert_eq!(cache.changed().await, ids(&["a", "b", "c"]));

    *server.services.lock().unwrap() = vec!["a", "c"];
    watches.list_again().await.unwrap();
    assert_eq!(cache.changed().await, ids(&["b"]));
    assert_eq!(cache.marked().len(), 2);
}

#[tokio::test]
async fn a_silent_watch_lists_again_by_itself_after_75_seconds() {
    let server = Arc::new(Server::default());
    let (_, cache, _watches) = watching(&server).await;
    cache.in_step(Kind::CORE).await.unwrap();

    *server.services.lock().unwrap() = vec!["a"];
    // Only for the jump: a paused clock would run on to each request's timeout.
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(75)).await;
    tokio::time::resume();
    let changed = tokio::time::timeout(Duration::from_secs(30), cache.changed()).await;
    assert_eq!(changed.unwrap(), ids(&["a"]));
}

#[tokio::test]
async fn one_refusal_goes_unnoticed_and_more_are_a_fault_that_clears() {
    let (_, cache, _watches) = watching(&Arc::new(Server { refusals: 1.into(), ..Server::default() })).await;
    assert_eq!(cache.in_step(Kind::CORE).await, Ok(()));

    let (_, cache, _watches) = watching(&Arc::new(Server { refusals: 2.into(), ..Server::default() })).await;
    assert_eq!(
        cache.in_step(Kind::CORE).await,
        Err(Fault::Refused("the cluster refused to watch services: no".into()))
    );
    while cache.in_step(Kind::CORE).await.is_err() {
        assert_eq!(cache.changed().await, Changed::Everything);
    }
}

#[tokio::test]
async fn a_proxys_404_is_not_absence() {
    let (api, ..) = watching(&Arc::default()).await;
    assert!(matches!(api.get(&Key::namespace("n")).await, Err(Fault::Unreachable(_))));
}
