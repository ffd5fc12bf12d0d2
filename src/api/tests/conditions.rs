//! Entity tags and idempotency keys.

use std::time::Duration;

use super::*;

const STOREFRONT: &str = "/api/v1/livesystems/shop/storefront";
const CREATE: &str = "POST /api/v1/livesystems";

struct Reply {
    status: u16,
    tag: String,
    is_replayed: bool,
    body: Value,
}

impl Install {
    async fn with(&self, caller: &str, request: &str, header: (&str, &str), body: &Value) -> Reply {
        let response = self.respond(caller, request, &[header], body).await;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Reply {
            status,
            tag: headers.get("etag").map_or("", |tag| tag.to_str().unwrap()).to_owned(),
            is_replayed: headers.contains_key("idempotent-replayed"),
            body: serde_json::from_str(&text_of(response).await).unwrap_or_default(),
        }
    }

    async fn approve(&self, name: &str) {
        self.json("admin", &format!("POST /api/v1/approvals/{name}/approve"), json!({})).await;
        self.control.settle_approvals(&Principal::SERVER).await.unwrap();
    }

    async fn count(&self, list: &str) -> usize {
        self.json("admin", &format!("GET /api/v1/{list}"), Value::Null).await["items"].as_array().unwrap().len()
    }
}

fn ticket(image: &str) -> Value {
    let spec = json!({"fractal": "platform/three-tier@1.0.0", "environment": "ocp", "inputs": {"image": image}});
    json!({"group": "shop", "namePrefix": "web", "labels": {"ticket": "1"}, "spec": spec})
}

fn gated() -> String {
    document(
        "Environment",
        "name: gated",
        "provider: OpenShift, groups: [shop], approval: {approvers: {users: [admin]}}",
    )
}

fn scale(replicas: u8) -> Value {
    json!({"operation": "scale", "arguments": {"replicas": replicas}})
}

#[tokio::test(start_paused = true)]
async fn a_change_holds_to_the_edition_that_was_read_and_a_read_to_the_status_too() {
    let install = Install::start().await;
    let get = async |tag: &str| {
        install.with("shop/ci", &format!("GET {STOREFRONT}"), ("if-none-match", tag), &Value::Null).await
    };
    let Reply { tag, body: mut edited, .. } = get("\"none\"").await;
    assert_eq!(get(&format!("\"none\", W/{tag}")).await.status, 304);
    install.json("admin", &format!("POST {STOREFRONT}/pause"), json!({"reason": "r", "duration": "1h"})).await;
    assert_eq!(get(&tag).await.status, 200);

    edited["spec"]["inputs"]["image"] = json!("b");
    let changes = [
        (format!("PUT {STOREFRONT}"), edited),
        (format!("POST {STOREFRONT}/operations"), scale(3)),
        (format!("DELETE {STOREFRONT}?confirm=db"), Value::Null),
    ];
    let (mut current, mut stale) = (tag, "\"none\"".to_owned());
    for (request, body) in &changes {
        let refusal = install.with("shop/ci", request, ("if-match", &stale), body).await;
        assert_eq!((refusal.status, &refusal.body["reason"]), (412, &json!("PreconditionFailed")), "{request}");
        assert_eq!(install.with("other-owner", request, ("if-match", &stale), body).await.status, 403);
        let done = install.with("shop/ci", request, ("if-match", &current), body).await;
        assert_eq!(done.status, 200, "{}", done.body);
        stale = std::mem::replace(&mut current, get("").await.tag);
    }
}

#[tokio::test(start_paused = true)]
async fn a_put_writes_just_the_document_that_its_path_names() {
    let install = Install::start().await;
    let team = json!({"apiVersion": "fractal/v1", "kind": "Team", "metadata": {"name": "ops"}});
    let put = async |header| install.with("admin", "PUT /api/v1/teams/ops", header, &team).await;
    assert_eq!(put(("if-match", "*")).await.status, 412);
    assert_eq!(put(("if-none-match", "*")).await.body["verb"], "created");
    assert_eq!(put(("if-none-match", "*")).await.status, 412);
    assert_eq!(put(("if-match", "*")).await.body["verb"], "unchanged");
    for path in ["teams/web", "users/ops", "rollouts/ops"] {
        refused(install.call("admin", &format!("PUT /api/v1/{path}"), &team).await, 422, "make them agree");
    }
    refused(install.call("admin", "PUT /api/v1/teams/ops", &Value::Null).await, 422, "no document");
}

#[tokio::test(start_paused = true)]
async fn a_key_makes_one_system_of_any_number_of_tries() {
    let install = Install::start().await;
    let (key, request, mut dry) = (("idempotency-key", "REQ-1"), ticket("a"), ticket("a"));
    dry["options"] = json!({"dryRun": true});
    assert_eq!(install.with("shop/ci", CREATE, key, &dry).await.status, 200);
    let mut wrong = ticket("a");
    wrong["spec"]["inputs"]["replicas"] = json!(99);
    assert_eq!(install.with("shop/ci", CREATE, key, &wrong).await.status, 422, "neither spends the key");

    let tries = futures::future::join_all([(); 4].map(|()| install.with("shop/ci", CREATE, key, &request))).await;
    assert!(tries.iter().all(|reply| (reply.status, &reply.body) == (201, &tries[0].body)), "{}", tries[0].body);
    assert_eq!(tries.iter().filter(|reply| !reply.is_replayed).count(), 1);
    assert_eq!(install.count("livesystems?selector=ticket").await, 1);

    let other = install.with("shop/ci", CREATE, key, &ticket("b")).await;
    assert!(other.status == 422 && other.body["detail"].as_str().unwrap().contains("for another request"));
    assert!(!install.with("shop-developer", CREATE, key, &request).await.is_replayed, "a key is its caller's own");

    for (days, is_replayed) in [(6, true), (2, false)] {
        tokio::time::advance(Duration::from_hours(24 * days)).await;
        install.control.prune_receipts(&Principal::SERVER).await.unwrap();
        let conditions = crate::model::conditions::Conditions { key: Some("REQ-1".to_owned()), ..Default::default() };
        let ci = crate::control::Proof::Token(install.control.vouch_for("serviceaccount:shop/ci").await).into();
        let request = serde_json::from_value(request.clone()).unwrap();
        let changed = install.control.change(&ci, crate::control::Change::Create(&request), &conditions).await;
        assert_eq!(changed.unwrap().is_replayed, is_replayed);
    }
}

#[tokio::test(start_paused = true)]
async fn an_account_that_is_made_again_gets_no_answer_of_its_namesake() {
    let install = Install::start().await;
    for _ in 0..2 {
        install.set_up(&document("ServiceAccount", "group: shop, name: desk", "installRole: admin")).await;
        let secret = install.control.vouch_for("serviceaccount:shop/desk").await;
        let headers = [("x-clientid", "shop/desk"), ("x-clientsecret", secret.expose()), ("idempotency-key", "a")];
        for is_replayed in [false, true] {
            let response = install.respond("anonymous", CREATE, &headers, &ticket("a")).await;
            assert_eq!(response.status().as_u16(), 201);
            assert_eq!(response.headers().contains_key("idempotent-replayed"), is_replayed);
        }
        install.json("admin", "DELETE /api/v1/serviceaccounts/shop/desk", Value::Null).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_late_retry_undoes_no_later_change_and_asks_for_no_second_approval() {
    let install = Install::start().await;
    let run = async |key, replicas| {
        install
            .with("shop/ci", &format!("POST {STOREFRONT}/operations"), ("idempotency-key", key), &scale(replicas))
            .await
    };
    for (key, replicas, is_replayed) in [("a", 3, false), ("b", 4, false), ("a", 3, true)] {
        assert_eq!(run(key, replicas).await.is_replayed, is_replayed);
    }
    let stored = install.json("admin", &format!("GET {STOREFRONT}"), Value::Null).await;
    assert_eq!(stored["spec"]["operations"][0]["arguments"], json!({"replicas": 4}));
    let undo = install.with("shop/ci", &format!("POST {STOREFRONT}/undo"), ("idempotency-key", "c"), &json!({})).await;
    assert_eq!(undo.body["detail"], "this route does not take the header `idempotency-key`");
    let taken = json!({"group": "shop", "name": "storefront", "spec": ticket("b")["spec"]});
    refused(install.call("shop/ci", CREATE, &taken).await, 409, "exists already");

    install.set_up(&gated()).await;
    let mut request = ticket("a");
    request["spec"]["environment"] = json!("gated");
    for round in 0..3 {
        let reply = install.with("shop/ci", CREATE, ("idempotency-key", "d"), &request).await;
        assert_eq!((reply.status, &reply.body["approval"], reply.is_replayed), (409, &json!("change-1"), round > 0));
        if round == 1 {
            install.approve("change-1").await;
        }
    }
    assert_eq!((install.count("approvals").await, install.count("livesystems?selector=ticket").await), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn an_approved_creation_overwrites_no_system_that_came_meanwhile() {
    let install = Install::start().await;
    install.set_up(&gated()).await;
    for image in ["a", "b"] {
        let mut request = json!({"group": "shop", "name": "one", "spec": ticket(image)["spec"]});
        request["spec"]["environment"] = json!("gated");
        refused(install.call("shop/ci", CREATE, &request).await, 409, "NeedsApproval");
    }
    for name in ["change-1", "change-2"] {
        install.approve(name).await;
    }
    let second = install.json("admin", "GET /api/v1/approvals/change-2", Value::Null).await;
    assert!(second["message"].as_str().unwrap().contains("exists already"), "{second}");
    assert_eq!(install.count("approvals").await, 2);
}

#[tokio::test(start_paused = true)]
async fn a_put_tells_what_follows_from_it() {
    let install = Install::start().await;
    let mut site = install.json("admin", "GET /api/v1/environments/ocp", Value::Null).await;
    site["spec"]["images"] = json!({"postgresql-16": "registry.example.com/postgresql:16.9"});
    let outcome = install.json("admin", "PUT /api/v1/environments/ocp?dryRun=true", site).await;
    assert!(outcome["rollout"].is_object() && outcome["warnings"].to_string().contains("Rollout `ocp-1`"), "{outcome}");
}

#[tokio::test(start_paused = true)]
async fn a_replay_takes_the_role_that_the_change_took() {
    let install = Install::start().await;
    let request = files(&system("one", ""));
    let apply = async || install.with("shop/ci", "POST /api/v1/apply", ("idempotency-key", "a"), &request).await.status;
    assert_eq!(apply().await, 200);
    install.set_up(&document("ResourceGroup", "name: shop", "")).await;
    assert_eq!(apply().await, 403);
}

#[tokio::test(start_paused = true)]
async fn an_option_in_the_wrong_place_is_refused_and_changes_nothing() {
    let (install, path) = (Install::start().await, "/api/v1/livesystems/shop/storefront");
    let before = install.json("admin", &format!("GET {path}"), Value::Null).await;
    let scale = json!({"operation": "scale", "arguments": {"replicas": 5}});
    refused(install.call("admin", &format!("POST {path}/operations?dryRun=true"), &scale).await, 422, "a query");
    refused(install.call("admin", "POST /api/v1/apply?dryRun=true", &files(&system("new", ""))).await, 422, "a query");
    let dry = json!({"options": {"dryRun": true}});
    refused(install.call("admin", &format!("DELETE {path}?confirm=db"), &dry).await, 422, "a body");
    refused(install.call("admin", &format!("GET {path}?x=1"), &Value::Null).await, 422, "a query");
    refused(install.call("shop/ci", "GET /api/v1/livesystems/storefront", &Value::Null).await, 404, "GROUP/storefront");
    assert_eq!(install.json("admin", &format!("GET {path}"), Value::Null).await, before);
}

#[tokio::test(start_paused = true)]
async fn a_document_that_is_put_back_cannot_change_an_input_in_vain() {
    let (install, path) = (Install::start().await, "/api/v1/livesystems/shop/storefront");
    let scale = json!({"operation": "scale", "arguments": {"replicas": 5}});
    install.json("admin", &format!("POST {path}/operations"), scale).await;
    let mut read = install.json("admin", &format!("GET {path}"), Value::Null).await;
    read["spec"]["inputs"]["replicas"] = 1.into();
    refused(install.call("admin", &format!("PUT {path}"), &read).await, 422, "the operation `scale` overrides");
}
