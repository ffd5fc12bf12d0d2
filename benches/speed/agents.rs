//! A load generator: agents that enroll, beat, poll and report over mTLS as real ones do, and have no provider.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use reqwest::Method;
use serde_json::{Map, Value, json};
use tokio::{task::JoinSet, time::sleep};

use crate::{
    api::Api,
    support::{Site, block_on, document},
};

const HEARTBEAT: Duration = Duration::from_secs(4);
const RETRY: Duration = Duration::from_secs(1);

/// A server whose limits let all of them come from one address.
pub fn site(more: &str) -> Site {
    let config = tempfile::NamedTempFile::new().unwrap().keep().unwrap().1;
    std::fs::write(&config, format!("limits: {{connectionsPerAddress: 4096, publicRequestsPerMinute: 6000}}\n{more}"))
        .unwrap();
    let site = Site::with_server_options(&["--config", config.to_str().unwrap()]);
    crate::systems::publish(&site);
    site
}

pub fn environment(number: usize) -> String {
    format!("e{number:03}")
}

/// They stop when it is dropped.
pub struct Agents {
    all: Vec<Arc<Agent>>,
    _tasks: JoinSet<()>,
}

struct Agent {
    api: Api,
    path: String,
    beat: Value,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// When the last heartbeat that gave it the lease was sent.
    leased: Option<Instant>,
    /// When the poll was sent that is under way.
    polling: Option<Instant>,
    cursor: Value,
}

impl Agents {
    /// Each in an Environment of its own.
    pub fn enroll(site: &Site, count: usize) -> Self {
        let spec = "provider: OpenShift, groups: [shop]";
        site.apply(&String::from_iter(
            (0..count).map(|it| document("Environment", &format!("name: {}", environment(it)), spec)),
        ));
        let (admin, nobody) = (Api::admin(site), Api::of_site(site, None));
        let offers = admin.get("offers")["items"].take();
        let offers = Value::from_iter(offers.as_array().unwrap().iter().map(|offer| offer["metadata"]["name"].clone()));
        let enroll = |number: usize| {
            let (path, key) = (format!("environments/{}", environment(number)), rcgen::KeyPair::generate().unwrap());
            let token = admin.post(&format!("{path}/tokens"), &json!({"ttl": "1h"}))["token"].take();
            let csr = rcgen::CertificateParams::default().serialize_request(&key).unwrap().pem().unwrap();
            let certificate = nobody.post("enroll", &json!({"token": token, "csr": csr}))["certificate"].take();
            let api = Api::of_site(site, Some(&(key.serialize_pem() + certificate.as_str().unwrap())));
            let capabilities =
                json!({"version": env!("CARGO_PKG_VERSION"), "offers": offers, "seedFingerprint": path, "strays": []});
            let beat =
                json!({"process": uuid::Uuid::from_u128(number as u128), "seat": path, "capabilities": capabilities});
            Arc::new(Agent { api, path, beat, state: Mutex::default() })
        };
        let (all, mut tasks) = (Vec::from_iter((0..count).map(enroll)), JoinSet::new());
        block_on(async {
            for (number, agent) in all.iter().enumerate() {
                tasks.spawn(agent.clone().run(HEARTBEAT.mul_f64(number as f64 / count as f64)));
            }
        });
        Self { all, _tasks: tasks }
    }

    /// Whether each has its lease and is polling, by requests since then.
    pub fn are_back(&self, since: Instant) -> bool {
        self.all.iter().all(|agent| {
            let state = agent.state.lock().unwrap();
            state.leased.min(state.polling) > Some(since)
        })
    }
}

impl Agent {
    async fn post(&self, route: &str, body: Value) -> Result<Value, String> {
        self.api.send(Method::POST, &format!("{}/{route}", self.path), Some(&body)).await
    }

    async fn run(self: Arc<Self>, delay: Duration) {
        sleep(delay).await;
        self.beat().await;
        let beating = async {
            loop {
                sleep(HEARTBEAT).await;
                self.beat().await;
            }
        };
        tokio::join!(beating, self.poll());
    }

    /// Until one is answered.
    async fn beat(&self) {
        loop {
            let (sent, mut beat) = (Instant::now(), self.beat.clone());
            beat["cursor"] = self.state.lock().unwrap().cursor.clone();
            if self.post("heartbeat", beat).await.is_ok_and(|standing| standing["term"].is_u64()) {
                self.state.lock().unwrap().leased = Some(sent);
                return;
            }
            sleep(RETRY).await;
        }
    }

    async fn poll(&self) {
        for sequence in 1_u64.. {
            self.state.lock().unwrap().polling = Some(Instant::now());
            if self.report_what_is_assigned(sequence).await.is_err() {
                self.state.lock().unwrap().polling = None;
                sleep(RETRY).await;
            }
        }
    }

    async fn report_what_is_assigned(&self, sequence: u64) -> Result<(), String> {
        let cursor = self.state.lock().unwrap().cursor.clone();
        let mut assigned = self.post("assignments", json!({"cursor": cursor})).await?;
        let each = |list: &Value| list.as_array().unwrap().clone().into_iter();
        let systems = Map::from_iter(each(&assigned["systems"]).map(|system| {
            let reports =
                each(&system["intents"]).map(|intent| (intent["id"].as_str().unwrap().to_owned(), ready(&intent)));
            (system["system"]["uid"].as_str().unwrap().to_owned(), reports.collect())
        }));
        if !systems.is_empty() {
            self.post("reports", json!({"process": self.beat["process"], "sequence": sequence, "systems": systems}))
                .await?;
        }
        self.state.lock().unwrap().cursor = assigned["cursor"].take();
        Ok(())
    }
}

/// About as long as a real report.
fn ready(intent: &Value) -> Value {
    let (id, at) = (intent["id"].as_str().unwrap(), jiff::Timestamp::now());
    json!({
        "generation": intent["generation"],
        "phase": "Ready",
        "message": "",
        "outputs": {"host": format!("{id}.shop-{id}.svc"), "port": 8080, "namespace": format!("shop-{id}")},
        "established": true,
        "matched": id.repeat(3),
        "drift": [],
        "actions": [{"at": at, "what": format!("created Service {id}, ").repeat(5)}],
    })
}
