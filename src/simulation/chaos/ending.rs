//! The end of a run: the faults stop, an admin does what the server advises, and then all must be as acknowledged
//! and stay so at no cost.

use super::{stage::RESYNC, *};
use crate::model::{
    report::StrayKind,
    rollout::{Order, Rollout, RolloutState, Steer},
    status::EnvironmentView,
};

/// A Rollout may have to soak until the server's clock is where it once was.
const PATIENCE: Duration = Duration::from_mins(15);

impl Stage {
    pub async fn unpause(&mut self, name: &str) -> bool {
        self.ask(async |control| control.unpause(ADMIN, name, &Default::default()).await).await.is_ok()
    }

    pub async fn heal(&mut self, seats: usize) {
        {
            let mut world = self.world();
            world.note("the faults end".to_owned());
            world.paused = false;
            let chaos = &mut world.chaos;
            (chaos.rates, chaos.foreign_name, chaos.marked, chaos.blocked) = Default::default();
            chaos.processes.values_mut().for_each(|process| process.cut_until = None);
        }
        if self.world().chaos.judge.is_revert_unnoticed {
            self.pass(Duration::from_secs(10)).await;
        }
        let is_misled = self.world().chaos.judge.is_revert_unnoticed;
        for seat in 0..seats {
            if is_misled || self.seated(seat).is_none_or(|process| self.world().process(process).barred.is_some()) {
                self.start_agent(seat);
            }
        }
        for name in ["shop/s", "shop/t"] {
            self.unpause(name).await;
        }
    }

    pub async fn settle(&mut self) {
        let (deadline, mut wait) = (Instant::now() + PATIENCE, Duration::from_secs(2));
        let in_flight = self.world().chaos.quiet_from.map(|at| at.duration_since(Instant::now()));
        self.pass(in_flight.unwrap_or_default()).await;
        let mut was_disturbed = false;
        while self.world().violations.is_empty() {
            self.pass(wait).await;
            self.resume().await;
            if let Err(lack) = self.compare().await {
                if Instant::now() > deadline {
                    self.world().broke(Rule::Convergence, lack);
                }
                wait = RESYNC.min(wait * 3 / 2);
                continue;
            }
            let before = self.world().chaos.judge.writes;
            self.pass(RESYNC + Duration::from_secs(1)).await;
            if self.world().chaos.judge.writes == before {
                break;
            }
            // Until its first full read after the faults, an agent may have something left to say.
            if std::mem::replace(&mut was_disturbed, true) {
                self.world().broke(Rule::SteadyState, "writes go on after all has converged");
            }
        }
        if self.has_lost_an_agent() {
            self.world().broke(Rule::Convergence, "an agent has ended");
        }
    }

    /// The error is what is still amiss.
    async fn compare(&mut self) -> Result<(), String> {
        let rollouts: Vec<Rollout> = if self.published > 0 { self.list(Kind::Rollout).await } else { Vec::new() };
        for rollout in rollouts.iter().filter(|it| it.state == RolloutState::Paused) {
            let (name, steer) =
                (rollout.metadata.name.to_string(), Steer { system: None, options: Options::default() });
            _ = self.ask(async |control| control.steer(ADMIN, &name, Order::Resume, &steer).await).await;
        }
        let systems: Vec<SystemView> = self.list(Kind::LiveSystem).await;
        for SystemView { document, status } in &systems {
            let is_lost = status.components.values().any(|it| it.message.contains("--confirm db"));
            if let Some((&name, &wanted)) =
                self.model.get_key_value(document.metadata.name.as_str()).filter(|_| is_lost)
            {
                self.apply(name, wanted, true).await;
                self.world().count(Hazard::LossConfirmed);
            }
        }
        if let Some(SystemView { status, .. }) = systems.iter().find(|it| it.status.phase != Phase::Ready) {
            return Err(format!("a system is {}: {}", status.phase, status.message));
        }
        if let Some(open) = rollouts.iter().find(|it| !it.state.has_ended() && it.state != RolloutState::Halted) {
            return Err(format!("a Rollout is {}: {}", open.state, open.message));
        }
        self.compare_resources(&systems)?;
        self.compare_strays().await?;
        if rollouts.iter().any(|it| it.state == RolloutState::Completed) {
            self.world().count(Hazard::RolloutCompleted);
        }
        Ok(())
    }

    fn compare_resources(&self, systems: &[SystemView]) -> Result<(), String> {
        let world = self.world();
        if world.chaos.judge.hold.is_some() {
            return Err("the Environment is held".to_owned());
        }
        let names = Vec::from_iter(systems.iter().map(|system| system.document.metadata.name.as_str()));
        if !names.iter().eq(self.model.keys()) {
            return Err(format!("the server has {names:?}, and acknowledged {:?}", self.model));
        }
        for it in world.chaos.judge.components() {
            let resource = world.resources.get(&it.id).ok_or_else(|| format!("{} does not exist", it.id))?;
            let (system, state) = (resource.system.name.as_str(), &resource.state);
            let (replicas, database) = self.model[system];
            let versions = &systems[names.iter().position(|name| *name == system).unwrap()].status.versions;
            let image = format!("app:{}", versions.0.values().next().unwrap().minor);
            let is_as_asked = match resource.name.as_str() {
                "web" => state["replicas"] == replicas && state["image"] == image,
                "db" => state["database"] == database,
                _ => true,
            };
            if !is_as_asked || state["generation"] != it.generation {
                return Err(format!("{} is {state}, and {:?} with {image} was acknowledged", it.id, self.model));
            }
        }
        let logins = |field: &str| {
            let states = world.chaos.judge.components().map(|it| &world.resources[&it.id].state);
            BTreeMap::from_iter(states.flat_map(|state| state[field].as_object().unwrap()))
        };
        if logins("uses") == logins("admits") { Ok(()) } else { Err("a login is not admitted".to_owned()) }
    }

    async fn compare_strays(&mut self) -> Result<(), String> {
        let reported = self.list::<EnvironmentView>(Kind::Environment).await.remove(0).status.strays;
        let world = self.world();
        let (chaos, judge) = (&world.chaos, &world.chaos.judge);
        let left = Vec::from_iter(world.resources.keys().filter(|id| judge.components().all(|it| it.id != **id)));
        if let Some(id) =
            left.iter().copied().find(|id| !chaos.orphans.contains(*id) && !judge.unknowable.contains(*id))
        {
            return Err(format!("{id} has leaked"));
        }
        let of = |kind| BTreeSet::from_iter(reported.iter().filter(|it| it.kind == kind).map(|it| &it.id));
        let is_told = of(StrayKind::Orphan) == left.iter().copied().chain(&chaos.orphans).collect()
            && of(StrayKind::Copy) == chaos.copies.iter().map(|it| &it.id).collect();
        if is_told { Ok(()) } else { Err(format!("{left:?} are left over, and the server shows {reported:?}")) }
    }
}
