//! One seed's story: its few hazards, and a dozen changes and mishaps.

use std::sync::atomic::Ordering;

use rand::seq::IndexedRandom;

use super::{
    admin::{Model, SHAPES},
    hazards::{OF_AGENTS, OF_CALLS, OF_STEPS},
    *,
};
use crate::{
    agent::provider::Marked,
    control::Restoring,
    model::{drift::PauseRequest, protocol::LEASE},
    store::{Memory, contents},
};

const STEPS: usize = 12;

struct Story {
    stage: Stage,
    names: &'static [&'static str],
    seats: usize,
    deleted: BTreeSet<&'static str>,
    earlier: Vec<(Memory, Model)>,
    /// Silence is measured on the server's clock and by the store's last heartbeat.
    is_time_true: bool,
}

pub async fn play(seed: u64) -> Stage {
    let mut stage = Stage::new(seed).await;
    let (calls, steps) = (stage.roll(5), 1 + stage.roll(4));
    let mishaps = {
        let world = &mut *stage.world();
        for hazard in Vec::from_iter(OF_CALLS.sample(&mut world.random, calls)) {
            let is_grave = matches!(hazard, Hazard::StopBeforeCommit | Hazard::StopAfterCommit);
            let rates = if is_grave { [0.02, 0.1] } else { [0.05, 0.25] };
            world.chaos.rates.insert(*hazard, *rates.choose(&mut world.random).unwrap());
        }
        for (hazard, share) in OF_AGENTS.iter().zip([0.4, 0.3, 0.1]) {
            world.chaos.rates.extend(world.random.random_bool(share).then_some((*hazard, 0.8)));
        }
        // A cache is behind only after someone else's write.
        let drift = world.chaos.rates.contains_key(&Hazard::StaleRead).then_some([Hazard::Drift; 2]);
        Vec::from_iter(OF_STEPS.sample(&mut world.random, steps).copied().chain(drift.into_iter().flatten()))
    };
    stage.shape = SHAPES[[0, 0, 1, 1, 1, 2][stage.roll(6)]];
    let names = &["s", "t"][..[1, 1, 1, 2][stage.roll(4)]];
    let seats = 1 + usize::from(stage.world().strikes(Hazard::TwoAgents));
    (0..seats).for_each(|seat| stage.start_agent(seat));
    let mut story = Story { stage, names, seats, deleted: BTreeSet::new(), earlier: Vec::new(), is_time_true: true };
    for step in 0..STEPS {
        story.earlier.push((story.stage.store.copy(), story.stage.model.clone()));
        if step == 0 || story.stage.roll(5) < 2 {
            story.change().await;
        } else {
            story.mishap(mishaps[story.stage.roll(mishaps.len())]).await;
        }
        let longest = [200, 200, 1_000, 1_000, 3_000, 3_000, 8_000, 30_000][story.stage.roll(8)];
        let time = story.stage.world().millis(1..longest);
        story.stage.pass(time).await;
        story.check_silence().await;
        if story.stage.roll(2) == 0 {
            story.stage.resume().await;
        }
        if !story.stage.world().violations.is_empty() {
            return story.stage;
        }
    }
    story.stage.heal(seats).await;
    story.stage.settle().await;
    story.stage
}

impl Story {
    fn name(&self) -> &'static str {
        self.names[self.stage.roll(self.names.len())]
    }

    async fn change(&mut self) {
        let (name, stage) = (self.name(), &mut self.stage);
        let (known, consents) = (stage.model.get(name).copied(), stage.roll(3) > 0);
        if known.is_some() && stage.roll(3) == 0 {
            self.deleted.extend(stage.delete(name, consents).await.then_some(name));
            return;
        }
        let other = ["a", "b"][stage.roll(2)];
        let database = known.filter(|_| stage.roll(2) == 0).map_or(other, |(_, database)| database);
        if stage.apply(name, (1 + stage.roll(5) as u64, database), consents).await && self.deleted.remove(name) {
            stage.world().count(Hazard::Recreated);
        }
    }

    async fn mishap(&mut self, hazard: Hazard) {
        if hazard == Hazard::AgentKilled && self.stage.roll(3) == 0 {
            self.change().await;
            self.stage.await_a_write().await;
        }
        let (seat, name, stage) = (self.stage.roll(self.seats), format!("shop/{}", self.name()), &mut self.stage);
        let has_happened = match (hazard, stage.seated(seat)) {
            (Hazard::AgentKilled | Hazard::AgentStopped | Hazard::AgentCutOff, None) => return stage.start_agent(seat),
            (Hazard::AgentKilled | Hazard::AgentStopped, _) => {
                if hazard == Hazard::AgentStopped {
                    stage.stop_agent(seat).await;
                }
                stage.kill_agent(seat);
                if stage.roll(3) > 0 {
                    stage.start_agent(seat);
                }
                true
            }
            (Hazard::AgentCutOff, Some(process)) => {
                let time = stage.world().millis(5_000..50_000);
                stage.world().process(process).cut_until = Some(Instant::now() + time);
                // Work that comes up while the lease runs out shows who still writes.
                if time > LEASE && stage.roll(2) == 0 {
                    stage.pass(LEASE - Duration::from_secs(4)).await;
                    self.meddle(Hazard::Drift).await;
                    self.change().await;
                }
                true
            }
            (Hazard::ServerStopped, _) => {
                let down = stage.world().delay();
                stage.world().stop_server(down);
                true
            }
            (Hazard::ClockSteps, _) => {
                stage.clock_error.store([-60, -18, 0, 18, 60, 600][stage.roll(6)], Ordering::Relaxed);
                self.is_time_true = false;
                true
            }
            (Hazard::Restore | Hazard::Revert, _) => self.go_back(hazard).await,
            (Hazard::Rollout, _) => !stage.model.is_empty() && stage.publish().await,
            (Hazard::SystemPaused, _) => {
                let duration = SignedDuration::from_hours(1);
                let request = PauseRequest { component: None, reason: "by hand".to_owned(), duration };
                !stage.unpause(&name).await
                    && stage.ask(async |it| it.pause(ADMIN, &name, &request).await).await.is_ok()
            }
            (Hazard::AgentPaused, _) => {
                let mut world = stage.world();
                (world.paused, world.chaos.paused_at) = (!world.paused, Some(Instant::now()));
                world.paused
            }
            (Hazard::ForeignName, _) => {
                let taken = [None, Some("web"), Some("db")][stage.roll(3)];
                stage.world().chaos.foreign_name = taken;
                taken.is_some()
            }
            _ => self.meddle(hazard).await,
        };
        if has_happened {
            self.stage.world().count(hazard);
        }
    }

    /// Someone's hand on one resource.
    async fn meddle(&mut self, hazard: Hazard) -> bool {
        let reports = self.stage.store.snapshot().await.unwrap().scan("reported/").await.unwrap();
        let world = &mut *self.stage.world();
        let ours = world.resources.iter().filter(|(id, _)| !world.chaos.orphans.contains(*id));
        let apt = ours.filter(|(_, it)| hazard != Hazard::Drift || it.name.as_str() == "web");
        let ours = Vec::from_iter(apt.map(|(id, _)| id.clone()));
        let Some(id) = ours.choose(&mut world.random) else { return false };
        let toggle = |set: &mut BTreeSet<ComponentId>| !set.remove(id) && set.insert(id.clone());
        let resource = world.resources.get_mut(id).unwrap();
        match hazard {
            Hazard::PauseMarker => _ = toggle(&mut world.chaos.marked),
            Hazard::ForeignData => _ = toggle(&mut world.chaos.blocked),
            Hazard::Drift if world.random.random_bool(0.7) => resource.state["replicas"] = 99.into(),
            Hazard::Drift => resource.state["image"] = "other".into(),
            Hazard::Vanishes => {
                let is_established = |entry: &crate::store::Entry| {
                    let reported: serde_json::Value = serde_json::from_slice(&entry.value).unwrap();
                    reported["components"][id.to_string()]["established"] == true
                };
                if resource.name.as_str() == "db" && reports.iter().any(is_established) {
                    world.chaos.judge.vanished.insert(id.clone());
                }
                world.resources.remove(id);
            }
            Hazard::Orphan => {
                let mut orphan = infrastructure::Resource { depends_on: Vec::new(), ..resource.clone() };
                orphan.system.uid = uuid::Uuid::from_u128(world.random.random());
                orphan.system.name = "unknown".parse().unwrap();
                let id = ComponentId::derive(orphan.system.uid, &orphan.name);
                world.chaos.orphans.insert(id.clone());
                world.resources.insert(id, orphan);
            }
            Hazard::Copy => {
                let (id, resource) = (id.clone(), format!("copy {}", world.chaos.copies.len()));
                world.chaos.copies.push(Marked { id, resource, copy: true, system: None, addresses: Vec::new() });
            }
            _ => unreachable!("{hazard:?} is no step"),
        }
        world.announce(id);
        true
    }

    async fn go_back(&mut self, hazard: Hazard) -> bool {
        let stage = &mut self.stage;
        let (earlier, model) = &self.earlier[stage.roll(self.earlier.len())];
        let store = Arc::new(if hazard == Hazard::Revert { earlier.copy() } else { Memory::default() });
        if hazard == Hazard::Restore {
            let restoring = Restoring { back_to: (stage.simulation.clock)(), needs_admin: false };
            let backup = contents(earlier.snapshot().await.unwrap());
            Control::restore(&(store.clone() as Arc<dyn Store>), &restoring, backup).await.unwrap();
        }
        let records = store.snapshot().await.unwrap().scan("").await.unwrap();
        (stage.store, stage.model, self.is_time_true) = (store, model.clone(), false);
        {
            let mut world = stage.world();
            let down = world.millis(0..3_000);
            world.stop_server(down);
            world.chaos.judge.go_back();
            world.chaos.judge.is_revert_unnoticed = hazard == Hazard::Revert;
            records.iter().for_each(|entry| world.judge_record(&entry.key, Some(&entry.value)));
            world.note(format!("back to {model:?}"));
        }
        if hazard == Hazard::Restore {
            stage.ask(async |_| Ok(())).await.unwrap();
            if stage.world().chaos.judge.hold.is_none() {
                stage.world().broke(Rule::Time, "a restore holds nothing");
            }
        }
        true
    }

    async fn check_silence(&mut self) {
        let control = self.stage.world().control.clone();
        let Some(control) = control.filter(|_| self.is_time_true) else { return };
        let last = self.stage.world().chaos.judge.last_beat;
        if last.is_none_or(|last| last.elapsed() <= LEASE) {
            return;
        }
        let systems = control.list(ADMIN, Kind::LiveSystem, &Filter::default()).await.unwrap();
        let mut world = self.stage.world();
        world.count(Hazard::Silence);
        if systems.iter().any(|system| system["status"]["phase"] == "Ready") {
            world.broke(Rule::Silence, "a system is Ready without a heartbeat");
        }
    }
}
