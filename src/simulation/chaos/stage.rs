//! The processes of one run: a server that is started again whenever it has stopped, agents, and an admin's calls.

use std::sync::{
    LazyLock,
    atomic::{AtomicI64, Ordering},
};

use tokio::sync::Notify;
use uuid::Uuid;

use super::{
    admin::{Model, SHAPES, Shape},
    hazards::Counts,
    judge::Judge,
    *,
};
use crate::{
    agent::provider::{Changed, Marked},
    model::{names::EnvironmentName, protocol::Cursor},
    store::Memory,
};

pub const RESYNC: Duration = Duration::from_secs(12);
const TICK: Duration = Duration::from_secs(1);

/// The part of the world that only these runs use.
#[derive(Default)]
pub struct State {
    pub(super) rates: BTreeMap<Hazard, f64>,
    pub(super) counts: Counts,
    pub(super) judge: Judge,
    pub(super) processes: BTreeMap<Uuid, Process>,
    pub(super) life: u64,
    pub(super) down_until: Option<Instant>,
    pub(super) commits: u64,
    /// The count of `commits` after the latest that was more than a heartbeat.
    pub(super) last_change: u64,
    /// With the number of its commit.
    pub(super) planned_stop: Option<(Hazard, u64)>,
    /// When the last of what is on its way will have arrived.
    pub(super) quiet_from: Option<Instant>,
    pub(super) writes_in_flight: u64,
    pub(super) throttled_until: Option<Instant>,
    pub(super) paused_at: Option<Instant>,
    /// The component whose resources' names someone else has taken.
    pub(super) foreign_name: Option<&'static str>,
    /// With the pause marker.
    pub(super) marked: BTreeSet<ComponentId>,
    /// With someone else's data in them.
    pub(super) blocked: BTreeSet<ComponentId>,
    pub(super) orphans: BTreeSet<ComponentId>,
    pub(super) copies: Vec<Marked>,
}

/// Of an agent.
#[derive(Default)]
pub struct Process {
    pub is_alive: bool,
    /// The Offer that its configuration leaves out.
    pub barred: Option<&'static String>,
    pub cut_until: Option<Instant>,
    /// When the server last gave it the lease.
    pub granted: Option<Instant>,
    pub term: Option<u64>,
    pub cursor: Option<Cursor>,
    /// The hold, and the paused systems, that it has been told of, and when.
    pub hold: Option<(u64, Instant)>,
    pub pauses: BTreeMap<Uuid, Instant>,
    pub(in crate::simulation) cache: BTreeMap<ComponentId, Option<infrastructure::Resource>>,
    pub news: Option<Changed>,
    pub signal: Arc<Notify>,
}

impl Process {
    pub fn tell(&mut self, id: &ComponentId) {
        if let Changed::Components(ids) = self.news.get_or_insert(Changed::Components(Vec::new())) {
            ids.push(id.clone());
        }
        self.signal.notify_one();
    }

    pub fn hear_of(&mut self, hold: Option<u64>) {
        if hold > self.hold.map(|(known, _)| known) {
            self.hold = hold.map(|hold| (hold, Instant::now()));
        }
    }
}

impl World {
    pub(super) fn process(&mut self, id: Uuid) -> &mut Process {
        self.chaos.processes.get_mut(&id).unwrap()
    }

    pub(super) fn expect_arrival(&mut self, delay: Duration) {
        self.chaos.quiet_from = self.chaos.quiet_from.max(Some(Instant::now() + delay));
    }
}

/// What every run starts from, made once: publishing and enrolling cost more than a run.
pub struct Prepared {
    store: Memory,
    pub site: EnvironmentName,
    pub agent: Principal,
    pub offers: Vec<String>,
}

pub fn prepared() -> &'static Prepared {
    static PREPARED: LazyLock<Prepared> = LazyLock::new(|| {
        on_virtual_time(async {
            let store = Arc::new(Memory::default());
            let simulation = Simulation::on(0, store.clone());
            simulation.start_server().await;
            let site = "{apiVersion: fractal/v1, kind: ResourceGroup, metadata: {name: shop}}\n---\n{apiVersion: \
                        fractal/v1, kind: Environment, metadata: {name: ocp}, spec: {provider: OpenShift, groups: [shop]}}";
            simulation.apply(site, &[]).await.unwrap();
            for shape in SHAPES {
                simulation.apply(&shape.fractal(0), &[]).await.unwrap();
            }
            let (agent, ready) = (simulation.enroll("ocp").await, store.copy());
            simulation.apply(&Shape::Linked.system("s", 1, "a"), &[]).await.unwrap();
            let system = store.snapshot().await.unwrap().get("system/shop/s").await.unwrap().unwrap().value;
            let system: serde_json::Value = serde_json::from_slice(&system).unwrap();
            let offers =
                system["intents"].as_array().unwrap().iter().map(|it| it["offer"].as_str().unwrap().to_owned());
            Prepared { store: ready, site: "ocp".parse().unwrap(), agent, offers: offers.collect() }
        })
    });
    &PREPARED
}

struct Seated {
    process: Uuid,
    task: Agent,
    stop: CancellationToken,
}

pub struct Stage {
    pub(in crate::simulation) simulation: Simulation,
    pub store: Arc<Memory>,
    /// How far the server's clock is off, in seconds.
    pub clock_error: Arc<AtomicI64>,
    seats: [Option<Seated>; 2],
    pub shape: Shape,
    pub model: Model,
    /// The latest minor version of the Fractal.
    pub published: u64,
}

impl Drop for Stage {
    /// The server and the world hold each other.
    fn drop(&mut self) {
        self.simulation.world.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner()).control = None;
    }
}

impl Stage {
    pub async fn new(seed: u64) -> Self {
        let store = Arc::new(prepared().store.copy());
        let (simulation, seats) = (Simulation::on(seed, store.clone()), [None, None]);
        let (clock_error, model) = Default::default();
        let mut stage = Self { simulation, store, clock_error, seats, shape: Shape::Linked, model, published: 0 };
        stage.revive_server().await;
        stage
    }

    pub(in crate::simulation) fn world(&self) -> std::sync::MutexGuard<'_, World> {
        self.simulation.world.lock()
    }

    pub fn roll(&self, sides: usize) -> usize {
        self.world().random.random_range(0..sides)
    }

    async fn revive_server(&mut self) {
        let is_due = |world: &World| world.control.is_none() && world.chaos.down_until <= Some(Instant::now());
        if !is_due(&self.world()) {
            return;
        }
        let (world, life) = (self.simulation.world.clone(), self.world().chaos.life);
        let (store, truth) = (store::Watched { inner: self.store.clone(), world, life }, self.simulation.clock.clone());
        let error = self.clock_error.clone();
        let clock = Arc::new(move || truth() + SignedDuration::from_secs(error.load(Ordering::Relaxed)));
        let opened = Control::open(Arc::new(store), clock, self.simulation.random(), Default::default()).await;
        self.world().control = opened.ok().map(Arc::new);
    }

    /// With the server's background work.
    pub async fn pass(&mut self, time: Duration) {
        let end = Instant::now() + time;
        while Instant::now() < end {
            tokio::time::sleep_until(end.min(Instant::now() + TICK)).await;
            self.revive_server().await;
            if let Some(control) = self.world().control.clone().filter(|_| self.published > 0) {
                tokio::spawn(async move { control.advance_rollouts(ADMIN).await });
            }
        }
    }

    /// Asks again until a server has lived to answer.
    pub async fn ask<T>(&mut self, call: impl AsyncFn(&Control) -> Result<T, Refusal>) -> Result<T, Refusal> {
        loop {
            let (control, life) = {
                let world = self.world();
                (world.control.clone(), world.chaos.life)
            };
            if let Some(control) = control {
                let answer = call(&control).await;
                if self.world().chaos.life == life {
                    return answer;
                }
            }
            self.pass(TICK).await;
        }
    }

    /// For a second at most.
    pub async fn await_a_write(&mut self) {
        let end = Instant::now() + TICK;
        while self.world().chaos.writes_in_flight == 0 && Instant::now() < end {
            self.pass(Duration::from_millis(20)).await;
        }
    }

    pub fn seated(&self, seat: usize) -> Option<Uuid> {
        self.seats[seat].as_ref().map(|seated| seated.process)
    }

    pub fn kill_agent(&mut self, seat: usize) {
        if let Some(Seated { process, .. }) = self.seats[seat].take() {
            self.world().process(process).is_alive = false;
        }
    }

    pub async fn stop_agent(&mut self, seat: usize) {
        if let Some(Seated { task, stop, .. }) = &mut self.seats[seat] {
            stop.cancel();
            (&mut task.0).await.unwrap().unwrap();
        }
        self.kill_agent(seat);
    }

    pub fn start_agent(&mut self, seat: usize) {
        self.kill_agent(seat);
        let (name, offers) = (["a", "b"][seat], &prepared().offers);
        let mut settings = Settings { resync: RESYNC, ..self.simulation.settings(name, 1) };
        if self.world().strikes(Hazard::ClockSkew) {
            let (truth, skew) = (settings.clock, SignedDuration::from_hours([-48, -1, 2, 48][self.roll(4)]));
            settings.clock = Arc::new(move || truth() + skew);
        }
        let is_bounded = self.world().strikes(Hazard::FewerOffers);
        let barred = is_bounded.then(|| &offers[self.roll(offers.len())]);
        settings.offers = barred.map(|barred| offers.iter().filter(|offer| *offer != barred).cloned().collect());
        let (world, process, stop) = (self.simulation.world.clone(), settings.process, CancellationToken::new());
        world.lock().chaos.processes.insert(process, Process { is_alive: true, barred, ..Process::default() });
        world.lock().note(format!("{name} starts"));
        let plain = Arc::new(Infrastructure::new(world.clone(), prepared().site.clone(), name));
        let (server, provider) =
            (network::Hostile { world: world.clone(), process }, provider::Hostile { plain, world, process });
        let task = Agent(tokio::spawn(agent::run(server, provider, settings, stop.clone())));
        self.seats[seat] = Some(Seated { process, task, stop });
    }

    /// Nothing that happens here may end an agent.
    pub fn has_lost_an_agent(&self) -> bool {
        self.seats.iter().flatten().any(|seated| seated.task.0.is_finished())
    }
}
