//! The real `control` and `agent` in one process, on virtual time and seeded randomness.
//!
//! Only the infrastructure and the network are fakes, and they exist to inject faults. Test code.

mod chaos;
mod debt;
mod decommission;
mod drift;
mod fixture;
mod formats;
mod governance;
mod infrastructure;
mod links;
mod network;
mod restore;
mod rollouts;
mod rules;
mod trail;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use tokio::{
    task::JoinHandle,
    time::{Instant, sleep},
};
use tokio_util::sync::CancellationToken;

use self::{infrastructure::Infrastructure, network::Network};
use crate::{
    agent::{self, Settings},
    control::{Control, Principal, Proof},
    model::{
        api::{Apply, Filter, Kind, Options, Outcome, Refusal},
        backup::Resume,
        clock::{Clock, Random},
        names::ComponentId,
        protocol::Enroll,
        report::Phase,
        source::SourceFile,
        status::{SystemStatus, SystemView},
    },
    pki::{
        authority::{self, Peer},
        seed::Seed,
    },
    store::{Commit, Embedded, Store},
};

const ADMIN: &Principal = &Principal::SERVER;
const SETUP: &str = concat!(
    include_str!("../../assets/examples/1-setup.yaml"),
    "---\n",
    include_str!("../../assets/examples/2-three-tier.yaml"),
    "---\n",
    include_str!("../../assets/examples/3-app-server.yaml"),
);

/// A number from the environment, such as how many seeds to run.
pub fn variable(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

/// What the fakes share. Its lock is never held across an await.
struct World {
    started: Instant,
    random: StdRng,
    /// How often a call is lost, before or after it takes effect.
    fault_rate: f64,
    /// `None` while the server is down.
    control: Option<Arc<Control>>,
    resources: infrastructure::Resources,
    /// Whatever has been seen finished.
    made: BTreeSet<ComponentId>,
    /// Every password that a Link's target has ever had.
    passwords: BTreeSet<String>,
    /// The names of the components that are not becoming ready.
    stuck: BTreeSet<&'static str>,
    /// Users' secrets, as in `shop file:token`.
    secrets: BTreeMap<String, String>,
    secret_reads: usize,
    paused: bool,
    /// The `offers` of the agents started from now on.
    offers: Option<Vec<String>>,
    /// Every write to the infrastructure and every fault, with its time.
    trace: Vec<String>,
    violations: Vec<String>,
    wiretap: Option<network::Wiretap>,
    /// That of the agents started from now on.
    sealed_seed: Option<crate::model::escrow::SealedSeed>,
    chaos: chaos::State,
}

impl World {
    fn note(&mut self, what: String) {
        self.trace.push(format!("{:?} {what}", self.started.elapsed()));
    }

    fn fails(&mut self, what: &str) -> bool {
        let fails = self.random.random_bool(self.fault_rate);
        if fails {
            self.note(format!("lost {what}"));
        }
        fails
    }
}

#[derive(Clone)]
struct Shared(Arc<Mutex<World>>);

impl Shared {
    fn lock(&self) -> std::sync::MutexGuard<'_, World> {
        self.0.lock().unwrap()
    }

    async fn latency(&self) {
        let millis = self.lock().random.random_range(1..80);
        sleep(Duration::from_millis(millis)).await;
    }
}

struct Simulation {
    world: Shared,
    clock: Clock,
    store: Arc<dyn Store>,
}

/// An agent process. Dropping it is `kill -9`.
struct Agent(JoinHandle<Result<(), Refusal>>);

impl Drop for Agent {
    fn drop(&mut self) {
        self.0.abort();
    }
}

fn shop(name: &str, replicas: u32) -> String {
    format!(
        "{{apiVersion: fractal/v1, kind: LiveSystem, metadata: {{group: shop, name: {name}}}, spec: \
         {{fractal: platform/three-tier@1.0.0, environment: ocp, inputs: {{image: app, replicas: {replicas}}}}}}}"
    )
}

fn confirming(components: &[&str]) -> Options {
    Options { confirm: components.iter().map(ToString::to_string).collect(), ..Options::default() }
}

impl Simulation {
    async fn start(seed: u64) -> Self {
        let simulation = Self::on(seed, Arc::new(Embedded::in_memory().unwrap()));
        simulation.start_server().await;
        simulation.apply(SETUP, &[]).await.unwrap();
        simulation
    }

    /// With no server yet.
    fn on(seed: u64, store: Arc<dyn Store>) -> Self {
        let (started, epoch) = (Instant::now(), Timestamp::constant(1_900_000_000, 0));
        let (random, resources) = (StdRng::seed_from_u64(seed), Default::default());
        let world = World {
            started,
            random,
            fault_rate: 0.0,
            control: None,
            resources,
            made: BTreeSet::new(),
            passwords: BTreeSet::new(),
            stuck: BTreeSet::new(),
            secrets: BTreeMap::new(),
            secret_reads: 0,
            paused: false,
            offers: None,
            trace: vec![],
            violations: vec![],
            wiretap: None,
            sealed_seed: None,
            chaos: Default::default(),
        };
        let clock = Arc::new(move || epoch + started.elapsed());
        Self { world: Shared(Arc::new(Mutex::new(world))), clock, store }
    }

    fn random(&self) -> Random {
        Random::seeded(self.world.lock().random.random())
    }

    async fn start_server(&self) {
        let control =
            Control::open(self.store.clone(), self.clock.clone(), self.random(), Default::default()).await.unwrap();
        self.world.lock().control = Some(Arc::new(control));
    }

    fn stop_server(&self) {
        self.world.lock().control = None;
    }

    /// What a snapshot of the server's VM would hold.
    async fn copy_of_store(&self) -> Arc<dyn Store> {
        let (copy, entries) =
            (Embedded::in_memory().unwrap(), self.store.snapshot().await.unwrap().scan("").await.unwrap());
        let writes = entries.into_iter().map(|entry| (entry.key, Some(entry.value))).collect();
        copy.commit(Commit { writes, ..Commit::default() }).await.unwrap();
        Arc::new(copy)
    }

    fn control(&self) -> Arc<Control> {
        self.world.lock().control.clone().expect("the server is up")
    }

    async fn enroll(&self, environment: &str) -> Principal {
        let (control, ttl) = (self.control(), SignedDuration::from_hours(1));
        let token = control.create_token(ADMIN, &environment.parse().unwrap(), ttl).await.unwrap().token;
        let csr = authority::signing_request(&authority::generate_key().unwrap()).unwrap();
        let enrolled = control.enroll(&Principal::ANONYMOUS, &Enroll { token, csr, provider: None }).await.unwrap();
        Proof::Certificate(Peer::of(&CertificateDer::from_pem_slice(enrolled.certificate.as_bytes()).unwrap()).unwrap())
            .into()
    }

    /// `seat` names its machine, and `seed` fills its seed.
    fn settings(&self, seat: &str, seed: u8) -> Settings {
        let (world, switch) = (self.world.clone(), self.world.clone());
        let offers = world.lock().offers.clone();
        let sealed_seed = world.lock().sealed_seed.clone();
        Settings {
            process: self.random().uuid(),
            seat: seat.to_owned(),
            seed: Seed::new(&[seed; 32]),
            sealed_seed,
            secrets: Arc::new(world.clone()),
            clock: self.clock.clone(),
            offers,
            resync: Duration::from_secs(30),
            paused: Box::new(move || switch.lock().paused.then(|| "paused by hand".to_owned())),
            vitals: Arc::new(agent::vitals::Vitals::new((self.clock)())),
        }
    }

    fn agent(&self, environment: &str, principal: &Principal, seat: &str, seed: u8) -> Agent {
        let (world, settings) = (self.world.clone(), self.settings(seat, seed));
        let network =
            Network { world: world.clone(), principal: principal.clone(), environment: environment.parse().unwrap() };
        let infrastructure = Infrastructure::new(world, environment.parse().unwrap(), seat);
        Agent(tokio::spawn(agent::run(network, infrastructure, settings, CancellationToken::new())))
    }

    async fn apply(&self, text: &str, confirm: &[&str]) -> Result<Vec<Outcome>, Refusal> {
        let files = vec![SourceFile { name: "f.yaml".to_owned(), text: text.to_owned() }];
        self.control().apply(ADMIN, &Apply { files, options: confirming(confirm) }).await
    }

    /// Resumes an Environment whose review is complete, whatever differs.
    async fn accept(&self, environment: &str) {
        let held = self.control().review(ADMIN).await.unwrap().environments;
        let held = held.into_iter().find(|held| held.name.as_str() == environment).unwrap();
        self.control().resume(ADMIN, &held.name, &Resume { accept: Some(held.digest), force: false }).await.unwrap();
    }

    async fn delete(&self, name: &str) -> Result<Outcome, Refusal> {
        self.control().delete(ADMIN, Kind::LiveSystem, &format!("shop/{name}"), &confirming(&["db", "vm"])).await
    }

    async fn list<T: serde::de::DeserializeOwned>(&self, kind: Kind) -> Vec<T> {
        serde_json::from_value(self.control().list(ADMIN, kind, &Filter::default()).await.unwrap().into()).unwrap()
    }

    async fn status(&self, name: &str) -> SystemStatus {
        let view = self.control().get(ADMIN, Kind::LiveSystem, &format!("shop/{name}")).await.unwrap();
        serde_json::from_value::<SystemView>(view).unwrap().status
    }

    /// Lets `seconds` pass, and then the system must have this phase.
    async fn expect(&self, seconds: u64, name: &str, phase: Phase) -> SystemStatus {
        sleep(Duration::from_secs(seconds)).await;
        let status = self.status(name).await;
        assert_eq!(status.phase, phase, "{status:#?}\n{:#?}", self.world.lock().trace);
        assert_eq!(self.world.lock().violations, [""; 0]);
        status
    }

    fn field(&self, component: &str, field: &str) -> serde_json::Value {
        self.world.lock().resources.values().find(|resource| resource.name.as_str() == component).unwrap().state[field]
            .clone()
    }

    fn scale_by_hand(&self) {
        let mut world = self.world.lock();
        world.resources.values_mut().find(|resource| resource.name.as_str() == "web").unwrap().state["replicas"] =
            5.into();
    }

    /// The trace since the last call, without times and identities.
    fn writes(&self) -> Vec<String> {
        let trace = std::mem::take(&mut self.world.lock().trace);
        trace.iter().map(|line| line.split(' ').skip(1).take(3).collect::<Vec<_>>().join(" ")).collect()
    }
}
