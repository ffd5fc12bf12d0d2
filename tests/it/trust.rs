//! Tokens, certificates and who may do what, over real TLS.

use std::os::unix::fs::PermissionsExt;

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{SETUP, Site, billing, block_on, eventually, process::Process, storefront};

/// An agent whose vCenter (for `ocp`, cluster) is this install's own server: it enrolls, and builds nothing.
pub fn agent(site: &Site, name: &str, token: &str) -> Process {
    if name == "ocp" {
        site.write("ca.pem", admin(site)["ca"].as_str().unwrap());
        let kubeconfig = json!({
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c"}}],
            "clusters": [{"name": "c", "cluster": {"server": site.url, "certificate-authority": site.path("ca.pem")}}],
        });
        site.write("kubeconfig", kubeconfig.to_string());
        return site.agent_named(name, token, "openshift: {kubeconfig: kubeconfig}");
    }
    site.write("password", "unused");
    let place = "datacenter: d, cluster: c, datastore: s, switch: w, folder: f";
    let section =
        format!("url: '{}', username: u, passwordFile: password, thumbprint: '{}', {place}", site.url, "ab".repeat(32));
    site.agent_named(name, token, &format!("vsphere: {{{section}}}"))
}

pub fn enrolled(site: &Site, environment: &str) -> Process {
    let process = agent(site, environment, &site.token(environment));
    process.wait_for_log("has the lease");
    process
}

pub fn refusal(mut agent: Process) -> String {
    assert!(!agent.exit_status().success());
    agent.log()
}

/// A caller that shares no code with the product's own client.
pub struct Caller {
    http: reqwest::Client,
    url: String,
}

impl Caller {
    /// `identity` has `certificate` and `key`, or is null.
    pub fn new(site: &Site, identity: &Value) -> Self {
        let ca = reqwest::Certificate::from_pem(admin(site)["ca"].as_str().unwrap().as_bytes()).unwrap();
        let mut builder = reqwest::Client::builder().no_proxy().tls_certs_only([ca]);
        if let (Some(certificate), Some(key)) = (identity["certificate"].as_str(), identity["key"].as_str()) {
            builder = builder.identity(reqwest::Identity::from_pem(format!("{certificate}{key}").as_bytes()).unwrap());
        }
        Self { http: block_on(async { builder.build().unwrap() }), url: site.url.clone() }
    }

    pub fn text(&self, path: &str) -> String {
        block_on(async { self.http.get(format!("{}{path}", self.url)).send().await.unwrap().text().await.unwrap() })
    }

    /// The status is 0 if the connection is refused.
    pub fn call(&self, route: &str, body: &Value) -> (u16, Value) {
        let (method, path) = route.split_once(' ').unwrap();
        let request =
            self.http.request(Method::from_bytes(method.as_bytes()).unwrap(), format!("{}{path}", self.url)).json(body);
        block_on(async {
            match request.send().await {
                Ok(reply) => (reply.status().as_u16(), reply.json().await.unwrap_or_default()),
                Err(error) => (0, error.to_string().into()),
            }
        })
    }
}

pub fn admin(site: &Site) -> Value {
    serde_saphyr::from_str(&std::fs::read_to_string(site.path("data/admin.yaml")).unwrap()).unwrap()
}

pub fn identity(site: &Site, name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(site.path(&format!("identity-{name}/identity.json"))).unwrap()).unwrap()
}

pub fn csr() -> String {
    rcgen::CertificateParams::default().serialize_request(&rcgen::KeyPair::generate().unwrap()).unwrap().pem().unwrap()
}

fn heartbeat(process: u128) -> Value {
    let capabilities = json!({"version": "0", "offers": [], "seedFingerprint": "f", "strays": []});
    json!({"process": uuid::Uuid::from_u128(process), "seat": "seat", "capabilities": capabilities})
}

/// Every route that needs a certificate, with a valid body. The last four are an agent's, for `ocp`.
fn routes() -> Vec<(&'static str, Value)> {
    vec![
        ("POST /api/v1/apply", json!({"files": [{"name": "f", "text": SETUP}]})),
        ("GET /api/v1/changes", json!(null)),
        ("POST /api/v1/feed", json!({})),
        ("GET /api/v1/livesystems/shop/storefront/events", json!(null)),
        ("GET /api/v1/livesystems", json!(null)),
        ("GET /api/v1/audit", json!(null)),
        ("GET /api/v1/environments/ocp", json!(null)),
        ("GET /api/v1/livesystems/shop/storefront", json!(null)),
        ("DELETE /api/v1/resourcegroups/shop", json!(null)),
        ("DELETE /api/v1/livesystems/shop/storefront?confirm=db", json!(null)),
        ("POST /api/v1/livesystems/shop/storefront/operations", json!({"operation": "scale"})),
        ("POST /api/v1/livesystems/shop/storefront/undo", json!({})),
        ("POST /api/v1/livesystems/shop/storefront/rotate", json!({})),
        ("POST /api/v1/fractals/platform/three-tier@1.0.0/deprecation", json!({"message": "old"})),
        ("POST /api/v1/environments/ocp/tokens", json!({"ttl": "1h"})),
        ("POST /api/v1/environments/ocp/resume", json!(null)),
        ("POST /api/v1/environments/ocp/accept-seed", json!(null)),
        ("POST /api/v1/environments/ocp/heartbeat", heartbeat(1)),
        ("POST /api/v1/environments/ocp/assignments", json!({})),
        ("POST /api/v1/environments/ocp/reports", json!({"process": uuid::Uuid::nil(), "sequence": 1, "systems": {}})),
        ("POST /api/v1/environments/ocp/certificate", json!({"csr": csr()})),
    ]
}

#[test]
fn only_health_and_enrollment_are_open_and_each_caller_keeps_to_its_own_routes() {
    let (site, elsewhere) = (Site::start(), Site::start());
    site.apply(&storefront());
    drop(enrolled(&site, "dc1"));
    let [anonymous, stranger, other_agent, operator] =
        [json!(null), admin(&elsewhere), identity(&site, "dc1"), admin(&site)]
            .map(|identity| Caller::new(&site, &identity));
    assert_eq!(anonymous.call("GET /healthz", &json!(null)).0, 200);
    assert_eq!(anonymous.call("GET /no/such/route", &json!(null)).0, 401);
    for (route, body) in routes() {
        assert_eq!(
            [&anonymous, &stranger, &other_agent].map(|caller| caller.call(route, &body).0),
            [401, 0, 403],
            "{route}"
        );
    }
    for (route, body) in routes().iter().rev().take(4) {
        assert_eq!(operator.call(route, body).0, 403, "{route}");
    }
    let oversize = operator.call("POST /api/v1/apply", &json!({"files": [{"name": "f", "text": "#".repeat(4 << 20)}]}));
    assert_eq!((oversize.0, &oversize.1["reason"]), (413, &json!("TooLarge")));
    for file in ["data/admin.yaml", "data/store.redb", "identity-dc1/identity.json", "identity-dc1/seed"] {
        assert_eq!(site.path(file).metadata().unwrap().permissions().mode() & 0o777, 0o600, "{file}");
    }
}

/// With the lease, as process 1.
fn in_the_agents_place(site: &Site, environment: &str) -> Caller {
    assert!(enrolled(site, environment).stop().success());
    let caller = Caller::new(site, &identity(site, environment));
    // An agent that is slow to stop lets its lease run out.
    let beat = || caller.call(&format!("POST /api/v1/environments/{environment}/heartbeat"), &heartbeat(1)).1;
    eventually("the lease", beat, |standing| standing["term"].is_u64());
    caller
}

#[test]
fn late_reports_about_a_deleted_system_do_not_touch_its_namesake() {
    let site = Site::start();
    site.apply(&billing());
    let agent = in_the_agents_place(&site, "dc1");
    let call = |route: &str, body: Value| agent.call(&format!("POST /api/v1/environments/dc1/{route}"), &body);
    let assigned = || call("assignments", json!({})).1["systems"][0].take();
    let mut sequence = 0;
    // Of each component, that it is `Ready`; or of each tombstone, that nothing is left.
    let mut report = |system: &Value, phase: &str, condition: Value| {
        let reports = system["intents"].as_array().unwrap().iter().map(|intent| {
            let report = json!({
                "generation": intent["generation"], "phase": phase, "condition": condition, "message": "",
                "outputs": {"told": true}, "established": true, "drift": [], "actions": [],
            });
            (intent["id"].as_str().unwrap(), report)
        });
        sequence += 1;
        let systems = json!({system["system"]["uid"].as_str().unwrap(): Value::from_iter(reports)});
        let answer =
            call("reports", json!({"process": uuid::Uuid::from_u128(1), "sequence": sequence, "systems": systems}));
        assert_eq!(answer.0, 200, "{answer:?}");
    };
    let first = assigned();
    site.cli("delete system billing --confirm vm").ok();
    let tombstones = assigned();
    report(&tombstones, "Deleting", json!("removed"));

    site.apply(&billing());
    let (second, before) = (assigned(), site.status("billing")["components"].take());
    assert!(
        second["intents"].as_array().unwrap().iter().all(|it| !first.to_string().contains(it["id"].as_str().unwrap()))
    );
    report(&first, "Ready", Value::Null);
    report(&tombstones, "Deleting", json!("removed"));
    assert_eq!((&assigned()["intents"], site.status("billing")["components"].take()), (&second["intents"], before));
    report(&second, "Ready", Value::Null);
    assert_eq!(site.status("billing")["components"]["vm"]["outputs"], json!({"told": true}));
}

#[test]
fn a_token_may_end_in_a_newline() {
    let site = Site::start();
    site.apply(SETUP);
    agent(&site, "dc1", &format!("{}\r\n", site.token("dc1"))).wait_for_log("has the lease");
}

#[test]
fn an_agent_neither_reads_nor_reports_on_another_environment() {
    let site = Site::start();
    site.apply(&storefront());
    site.apply(&billing());
    let [ocp, dc1] = ["ocp", "dc1"].map(|name| in_the_agents_place(&site, name));
    let theirs = ocp.call("POST /api/v1/environments/ocp/assignments", &json!({})).1["systems"][0].take();
    let cursor = json!({"cursor": {"epoch": u64::MAX, "revision": u64::MAX, "head": 0}});
    assert_eq!(dc1.call("POST /api/v1/environments/dc1/assignments", &cursor).0, 422);
    let own = dc1.call("POST /api/v1/environments/dc1/assignments", &json!({})).1.to_string();
    assert!(own.contains("billing") && !own.contains("storefront"), "{own}");

    let report = json!({"generation": 1, "phase": "Ready", "message": "", "outputs": {"namespace": "forged"}, "established": true, "drift": [], "actions": []});
    let (uid, id) = (theirs["system"]["uid"].as_str().unwrap(), theirs["intents"][0]["id"].as_str().unwrap());
    let batch = json!({"process": uuid::Uuid::from_u128(1), "sequence": 1, "systems": {uid: {id: report}}});
    let outputs = || site.status("storefront")["components"]["platform"]["outputs"].take();
    assert_eq!(dc1.call("POST /api/v1/environments/ocp/reports", &batch).0, 403);
    dc1.call("POST /api/v1/environments/dc1/reports", &batch);
    assert_eq!(outputs(), json!({}));
    assert_eq!(ocp.call("POST /api/v1/environments/ocp/reports", &batch).0, 200);
    assert_eq!(outputs(), json!({"namespace": "forged"}));
}

#[test]
fn a_spent_expired_forged_or_foreign_token_is_refused() {
    let (site, elsewhere) = (Site::start(), Site::start());
    site.apply(SETUP);
    elsewhere.apply(SETUP);
    let token = site.token("dc1");
    let secret = token.split('.').nth(2).unwrap();
    assert!(refusal(agent(&site, "forged", &token.replace(secret, &"0".repeat(48)))).contains("is not known"));
    assert!(refusal(agent(&site, "cut", &token[..40])).contains("is not a join token"));
    assert!(refusal(agent(&site, "none", "")).contains("has not enrolled yet"));
    assert!(
        refusal(agent(&site, "foreign", &elsewhere.token("dc1"))).contains("not the server that issued this token")
    );
    assert!(refusal(agent(&site, "ocp", &token)).contains("is for the vSphere Environment `dc1`"));
    let brief = site.cli("token create --environment dc1 --ttl 1ns").ok();
    assert!(refusal(agent(&site, "late", &brief)).contains("expired at"));

    let first = agent(&site, "first", &format!("{token}\n"));
    first.wait_for_log("has the lease");
    assert!(refusal(agent(&site, "second", &token)).contains("has been used"));
    assert_eq!(site.get("agents")["items"].as_array().unwrap().len(), 1);
    site.assert_nowhere(secret);
    site.assert_nowhere(std::fs::read_to_string(site.path("identity-first/seed")).unwrap().trim());
}

#[test]
fn an_enrollment_whose_reply_was_lost_can_be_repeated_with_the_same_key_until_it_is_revoked() {
    let site = Site::start();
    site.apply(SETUP);
    let (anonymous, request) = (Caller::new(&site, &json!(null)), json!({"token": site.token("dc1"), "csr": csr()}));
    let [first, again] = [(); 2].map(|()| anonymous.call("POST /api/v1/enroll", &request));
    assert_eq!((first.0, again.0, &first.1["agent"]), (200, 200, &again.1["agent"]));
    site.cli(&format!("delete agent {}", first.1["agent"].as_str().unwrap())).ok();
    assert_eq!(anonymous.call("POST /api/v1/enroll", &request).0, 401);
}

#[test]
fn a_revoked_agent_is_refused_on_its_open_connection_and_can_enroll_again_with_its_seed() {
    let site = Site::start();
    site.apply(SETUP);
    let running = enrolled(&site, "dc1");
    let (caller, seed) =
        (Caller::new(&site, &identity(&site, "dc1")), || std::fs::read(site.path("identity-dc1/seed")).unwrap());
    let (poll, before) = (|| caller.call("POST /api/v1/environments/dc1/assignments", &json!({})).0, seed());
    assert_eq!(poll(), 200);
    site.cli(&format!("delete agent {}", identity(&site, "dc1")["agent"].as_str().unwrap())).ok();
    assert_eq!(poll(), 401);
    assert!(refusal(running).contains("is revoked"));

    let _again = agent(&site, "dc1", &site.token("dc1"));
    eventually("an active agent", || site.get("agents"), |agents| agents["items"][0]["state"] == "Active");
    assert_eq!(seed(), before);
}

#[test]
fn an_agent_renews_its_certificate_and_outlives_the_first() {
    let mut site = Site::with_server_options(&["--agent-certificate-ttl", "15s"]);
    site.apply(SETUP);
    let mut running = enrolled(&site, "dc1");
    let first = identity(&site, "dc1");
    let poll = || Caller::new(&site, &first).call("POST /api/v1/environments/dc1/assignments", &json!({})).0;
    eventually("the first certificate refused", poll, |status| [0, 401].contains(status));
    assert_ne!(identity(&site, "dc1")["certificate"], first["certificate"]);

    site.restart_server();
    running.restart();
    eventually("a second lease", || running.log(), |log| log.matches("this agent has the lease").count() == 2);
}

#[test]
fn a_reset_admin_config_replaces_the_earlier_one() {
    let mut site = Site::with_server_options(&["--reset-admin"]);
    let earlier = Caller::new(&site, &admin(&site));
    assert_eq!(earlier.call("GET /api/v1/offers", &json!(null)).0, 200);
    site.restart_server();
    assert_eq!(Caller::new(&site, &admin(&site)).call("GET /api/v1/offers", &json!(null)).0, 200);
    eventually(
        "the earlier one refused",
        || earlier.call("GET /api/v1/offers", &json!(null)).0,
        |status| *status == 401,
    );
}
