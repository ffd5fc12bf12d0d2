//! Infrastructure that is slow, times out after succeeding, and notes each write that breaks a safety rule.

use std::{collections::BTreeMap, time::Duration};

use tokio::time::{Instant, sleep};

use super::{Shared, World};
use crate::{
    agent::provider::{Changed, Fault, Found, Health, Job, Marked, Observed, Provider, Step, Wire},
    agent::secrets::SecretSource,
    catalog,
    diff::diff,
    model::{
        json,
        names::{ComponentId, ComponentPath, EnvironmentName, GroupName, SystemRef},
        report::{Change, Impact},
        secret::{Secret, SecretRef},
    },
};

const CREATION: Duration = Duration::from_secs(3);

pub(super) type Resources = BTreeMap<ComponentId, Resource>;

#[derive(Clone)]
pub(super) struct Resource {
    pub name: ComponentPath,
    pub system: SystemRef,
    pub addresses: Vec<std::net::Ipv4Addr>,
    pub environment: EnvironmentName,
    pub state: serde_json::Value,
    pub depends_on: Vec<ComponentId>,
    pub exists_from: Instant,
    /// How often its address has changed.
    pub moves: u32,
}

pub(super) struct Infrastructure {
    world: Shared,
    environment: EnvironmentName,
    seat: String,
}

impl Infrastructure {
    pub fn new(world: Shared, environment: EnvironmentName, seat: &str) -> Self {
        Self { world, environment, seat: seat.to_owned() }
    }

    pub fn marked(&self, world: &World) -> Vec<Marked> {
        let own = world.resources.iter().filter(|(_, resource)| resource.environment == self.environment);
        own.map(|(id, resource)| Marked {
            id: id.clone(),
            resource: resource.name.to_string(),
            copy: false,
            system: Some(resource.system.clone()),
            addresses: resource.addresses.clone(),
        })
        .collect()
    }

    /// Returns how the write breaks a rule, if it does.
    pub fn write(&self, world: &mut World, job: &Job, step: Step) -> Result<Option<String>, Fault> {
        let (intent, now) = (&job.intent, Instant::now());
        let existing = world.resources.get(&intent.id);
        let is_unmanaged = |id: &ComponentId| {
            job.wires.iter().any(|it| it.link.peer == *id && it.offer == catalog::unmanaged::DATABASE)
        };
        let unmade = |id: &ComponentId| !world.made.contains(id) && !is_unmanaged(id);
        let premature = |wire: &Wire| {
            let unknown = |password: &Secret| !world.passwords.contains(password.expose());
            wire.offer != catalog::unmanaged::DATABASE && wire.password.as_ref().is_some_and(unknown)
        };
        let violation = match (step, existing) {
            (Step::Create, Some(_)) => Some("a duplicate"),
            (Step::Create, _) if intent.depends_on.iter().any(unmade) => Some("a creation out of order"),
            _ if job.wires.iter().any(premature) => Some("a password that its target has never had"),
            (Step::Delete, _) if intent.is_live() => Some("a deletion without a tombstone"),
            (Step::Delete, _) if world.resources.values().any(|other| other.depends_on.contains(&intent.id)) => {
                Some("a deletion out of order")
            }
            (_, Some(resource)) if now < resource.exists_from => Some("a write during a task"),
            (_, Some(resource)) if resource.state["generation"].as_u64() > Some(intent.generation) => {
                Some("an older generation")
            }
            _ => None,
        };
        let (mut state, exists_from) =
            (wanted(job, existing), existing.map_or(now + CREATION, |resource| resource.exists_from));
        for left in existing.into_iter().flat_map(|resource| differences(job, resource).1) {
            state[left.field] = left.found;
        }
        let resource = Resource {
            name: intent.name.clone(),
            system: job.system.clone(),
            addresses: intent.addresses.clone(),
            environment: self.environment.clone(),
            state,
            depends_on: intent.depends_on.clone(),
            exists_from,
            moves: existing.map_or(0, |resource| resource.moves),
        };
        match step {
            Step::Update if existing.is_none() => return Err(Fault::Stale),
            Step::Delete => world.resources.remove(&intent.id),
            _ => world.resources.insert(intent.id.clone(), resource),
        };
        world
            .passwords
            .extend(job.consumers.iter().filter_map(|wire| Some(wire.password.as_ref()?.expose().to_owned())));
        world.note(format!("{} {step:?} {} {}", self.seat, intent.name, intent.id));
        Ok(violation.map(|what| format!("{what}: {} {}", job.system, intent.name)))
    }

    async fn call(&self, what: &str) -> Result<(), Fault> {
        self.world.latency().await;
        if self.world.lock().fails(what) { Err(Fault::Unreachable("timed out".to_owned())) } else { Ok(()) }
    }
}

fn wanted(job: &Job, existing: Option<&Resource>) -> serde_json::Value {
    let mut state = json(&job.intent.parameters);
    state["generation"] = job.intent.generation.into();
    state["wires"] = json(&job.wires);
    let passwords = |field: &str, wires: &[Wire]| {
        let password = |wire: &Wire| match &wire.password {
            Some(password) => password.expose().into(),
            None => existing.map(|resource| resource.state[field][&wire.username].clone()).unwrap_or_default(),
        };
        wires.iter().filter(|wire| wire.link.has_login()).map(|wire| (wire.username.clone(), password(wire))).collect()
    };
    state["uses"] = passwords("uses", &job.wires);
    state["admits"] = passwords("admits", &job.consumers);
    if job.intent.protected {
        let password = job.password(&job.intent.id, "owner").map(|password| password.expose().into());
        state["password"] = password.or_else(|| Some(existing?.state["password"].clone())).unwrap_or_default();
    }
    state
}

/// What a write would change, and what it would leave.
fn differences(job: &Job, resource: &Resource) -> (Vec<Change>, Vec<Change>) {
    let impact =
        |field: &str| if field == "image" || field.starts_with("uses") { Impact::Restart } else { Impact::InPlace };
    let all = diff(&wanted(job, Some(resource)), &resource.state, impact).into_iter();
    all.map(|change| Change { by: Some("someone".to_owned()), ..change }).partition(|change| !job.leeway.leaves(change))
}

pub(super) fn observed(world: &mut World, job: &Job, resource: Option<&Resource>) -> Observed {
    let (changes, spared) = resource.map(|resource| differences(job, resource)).unwrap_or_default();
    let observed = match resource {
        None => Observed::Absent,
        Some(resource) if Instant::now() < resource.exists_from => Observed::Busy("creating".to_owned()),
        Some(resource) => Observed::Ours(Found {
            generation: resource.state["generation"].as_u64().unwrap(),
            changes,
            spared,
            health: if resource.state["image"] == "broken" || world.stuck.contains(resource.name.as_str()) {
                Health::Waiting("it crashes".to_owned())
            } else {
                Health::Ready
            },
            outputs: [("host".to_owned(), format!("{}{}", job.intent.id, resource.moves).into())].into_iter().collect(),
            ..Found::default()
        }),
    };
    if matches!(observed, Observed::Ours(_)) {
        world.made.insert(job.intent.id.clone());
    }
    observed
}

impl Provider for Infrastructure {
    type Seen = ();

    fn offers(&self) -> Vec<&'static str> {
        catalog::built_in().iter().filter(|offer| offer.provider.is_some()).map(|offer| offer.name.as_str()).collect()
    }

    async fn survey(&self) -> Result<Vec<Marked>, Fault> {
        self.call("a survey").await?;
        Ok(self.marked(&self.world.lock()))
    }

    async fn changed(&self) -> Changed {
        sleep(Duration::from_secs(5)).await;
        Changed::Everything
    }

    async fn observe(&self, job: &Job) -> Result<(Observed, ()), Fault> {
        self.call("a read").await?;
        let mut world = self.world.lock();
        let resource = world.resources.get(&job.intent.id).cloned();
        Ok((observed(&mut world, job, resource.as_ref()), ()))
    }

    async fn apply(&self, job: &Job, step: Step, (): ()) -> Result<String, Fault> {
        self.call("a write").await?;
        {
            let mut world = self.world.lock();
            let violation = self.write(&mut world, job, step)?;
            world.violations.extend(violation);
        }
        self.call("a write's answer").await.map(|()| format!("{step:?}"))
    }

    async fn close(&self) {}
}

#[async_trait::async_trait]
impl SecretSource for Shared {
    async fn read(&self, group: &GroupName, reference: &SecretRef) -> Result<Secret, Fault> {
        self.latency().await;
        let (mut world, name) = (self.lock(), format!("{group} {reference}"));
        world.secret_reads += 1;
        if world.fails("a secret") {
            return Err(Fault::Unreachable("timed out".to_owned()));
        }
        world.secrets.get(&name).cloned().map(Secret::from).ok_or_else(|| Fault::Refused(format!("{name} is missing")))
    }
}
