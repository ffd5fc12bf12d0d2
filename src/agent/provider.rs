//! The seam between the agent and one kind of infrastructure.
//!
//! A provider looks and acts. Whether to act (ownership, protection, order, pauses, retries) is the
//! agent's decision.

use std::{collections::BTreeMap, future::Future};

use serde::de::DeserializeOwned;
use uuid::Uuid;

use crate::{
    model::{
        Object,
        adoption::Unowned,
        drift::Field,
        intent::{Intent, Link},
        names::{ComponentId, EnvironmentName, SystemRef},
        offer::Supply,
        report::Change,
        secret::{Secret, SecretRef},
    },
    pki::seed::Seed,
};

pub trait Provider: Send + Sync + 'static {
    /// What `observe` saw, handed to `apply` so that a write can be conditional on it.
    type Seen: Send;

    /// `changed` tells of whatever a survey finds changed, so looking at every component after one is only a safeguard.
    const SURVEY_SIGNALS: bool = false;

    /// The catalogue's Offers that it can supply now.
    fn offers(&self) -> Vec<&'static str>;

    /// The kinds that it can make now for Offers that are documents.
    fn supply(&self) -> Supply {
        Supply::default()
    }

    /// The outputs of the job's consumers that its wanted state is made from. It is given no others: when they
    /// changed, drift would pass for a change that is due.
    fn needs_of_consumers(&self, _: &Job) -> &'static [&'static str] {
        &[]
    }

    /// Reads everything in one batch, bypassing any cache, and lists what has this site's mark.
    /// The agent calls it at start and then periodically, to back up `changed`.
    fn survey(&self) -> impl Future<Output = Result<Vec<Marked>, Fault>> + Send;

    /// Waits until something changes. The agent calls it in a loop, and drops it only to stop.
    fn changed(&self) -> impl Future<Output = Changed> + Send;

    /// It may answer from a cache, but reflects every `apply` that has returned. A failed or partial
    /// read is an `Err`, never `Absent`. Under a tombstone, `Ours` means that something is left.
    fn observe(&self, job: &Job) -> impl Future<Output = Result<(Observed, Self::Seen), Fault>> + Send;

    /// Makes one step of progress, and says what it did, as in "powered on VM billing-vm". It need
    /// not finish: the agent observes again at once. It does not wait for a long task; if one
    /// fails late, later calls fail with its fault until the provider is ready to start it again.
    fn apply(&self, job: &Job, step: Step, seen: Self::Seen) -> impl Future<Output = Result<String, Fault>> + Send;

    /// What could be adopted: it has no install's mark, and is within the agent's bounds.
    fn discover(&self) -> impl Future<Output = Result<Vec<Unowned>, Fault>> + Send {
        async { Ok(Vec::new()) }
    }

    /// Makes one step towards destroying what has this id in its mark, copies excepted, and says what it did.
    /// `None` once nothing is left. It refuses to harm other people's resources, and heeds the pause marker.
    fn prune(&self, _: &ComponentId) -> impl Future<Output = Result<Option<String>, Fault>> + Send {
        async { Err(Fault::Refused("this kind of Environment cannot prune; remove it by hand".to_owned())) }
    }

    /// Ends its sessions.
    fn close(&self) -> impl Future<Output = ()> + Send;
}

/// Whose agent this is. It is part of every ownership mark.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    pub install: Uuid,
    pub environment: EnvironmentName,
}

/// One component to look at, wired to its peers.
#[derive(Clone)]
pub struct Job {
    pub system: SystemRef,
    pub intent: Intent,
    /// `intent.links`, each with its target's outputs. Empty under a tombstone.
    pub wires: Vec<Wire>,
    /// `intent.consumers`, each with what it has published so far of [`Provider::needs_of_consumers`]. Never wait
    /// for that: it may be waiting for this one to be ready. Empty under a tombstone.
    pub consumers: Vec<Wire>,
    /// The values of `intent.secrets`. Empty under a tombstone.
    pub secrets: BTreeMap<SecretRef, Secret>,
    /// `None` while this agent's seed is not the one that the server knows.
    pub seed: Option<Seed>,
    pub leeway: Leeway,
}

/// The differences that a write is to leave as they are. Where a provider cannot, it lists them as changes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Leeway {
    /// These are no differences at all.
    pub ignored: Vec<Field>,
    /// Drift that stays, for as long as the same is wanted of its field. It goes into [`Found::spared`].
    pub spared: Vec<Change>,
}

impl Leeway {
    pub fn ignores(&self, field: &str) -> bool {
        self.ignored.iter().any(|ignored| ignored.covers(field))
    }

    pub fn leaves(&self, change: &Change) -> bool {
        let is_it = |it: &Change| it.is_of(change) && it.wanted == super::history::short_value(&change.wanted);
        self.ignores(&change.field) || self.spared.iter().any(is_it)
    }
}

/// One end of a Link. The target is handed `username` and `password` first, and the consumer once the target
/// has been ready with them.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Wire {
    pub link: Link,
    /// The Offer at the other end.
    pub offer: String,
    pub outputs: Object,
    /// The Link's own login at its target: only a-z and 0-9, so it can name a role or a Kubernetes object.
    /// No other Link has it.
    pub username: String,
    /// Only a Link that [`Link::has_login`] has one. On `None`, keep the password that is there; if there
    /// is none, fail with [`Fault::other_seed`].
    #[serde(skip)]
    pub password: Option<Secret>,
}

impl Job {
    pub fn parameters<T: DeserializeOwned>(&self) -> Result<T, Fault> {
        typed(&self.intent.parameters)
    }

    pub fn facts<T: DeserializeOwned>(&self) -> Result<T, Fault> {
        typed(&self.intent.facts)
    }

    /// The password of a role of `component`, which is this one or a Link's target. On `None`, keep
    /// the password that is there; if there is none, fail with [`Fault::other_seed`].
    pub fn password(&self, component: &ComponentId, role: &str) -> Option<Secret> {
        self.seed.as_ref().map(|seed| seed.password(component, role, 0))
    }
}

fn typed<T: DeserializeOwned>(fields: &Object) -> Result<T, Fault> {
    T::deserialize(fields).map_err(|cause| {
        Fault::Refused(format!("this agent cannot read the component ({cause}); upgrade it to the server's version"))
    })
}

#[derive(Clone, Debug, PartialEq)]
pub enum Observed {
    /// Nothing of it exists, and no task is making it.
    Absent,
    /// A name that it needs belongs to a resource without its mark, named here.
    Foreign(String),
    /// The resource that it adopts, named here, has no mark yet and is within the agent's bounds.
    Unowned(String),
    /// A task is running on it, described here with its progress.
    Busy(String),
    Ours(Found),
}

/// The field of the change that reimages a VM.
pub const SYSTEM_DISK: &str = "systemDisk";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Found {
    /// The highest generation in its marks.
    pub generation: u64,
    /// Everything that `Step::Update` would change, an outdated mark included. A part that must be
    /// created again has the impact `Replace`.
    pub changes: Vec<Change>,
    /// What differs, and `Step::Update` would leave alone because of [`Leeway::spared`].
    pub spared: Vec<Change>,
    /// The changes replace its system disk.
    pub reimages: bool,
    pub health: Health,
    pub outputs: Object,
    /// The resource that someone has put the pause marker on.
    pub paused: Option<String>,
    /// What became of the part that holds its data, if that is gone or going: "claim db has vanished".
    pub missing_data: Option<String>,
    /// Under a tombstone: other people's resources that deleting it would destroy or cut off.
    pub blockers: Vec<String>,
}

impl Found {
    pub fn differences(&self) -> Vec<Change> {
        [&self.changes[..], &self.spared].concat()
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Health {
    #[default]
    Ready,
    /// What it is waiting for.
    Waiting(String),
    /// Why it will not become ready by itself.
    Failed(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Create,
    Update,
    Delete,
    /// Adds the mark, and changes nothing else.
    Adopt,
    /// Takes the mark off, and changes nothing else.
    Release,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Changed {
    Components(Vec<ComponentId>),
    /// The provider lost or regained its connection, or cannot tell what changed.
    Everything,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Marked {
    pub id: ComponentId,
    /// Its kind and name, for people.
    pub resource: String,
    /// It got the mark by being copied from ours.
    pub copy: bool,
    /// Whose it is, if its mark says so.
    pub system: Option<SystemRef>,
    /// The static addresses that it was given.
    pub addresses: Vec<std::net::Ipv4Addr>,
}

/// The text names the thing, the cause and the fix. The variant decides what the agent does.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Fault {
    /// No answer, or only part of one. The component is `Unknown`.
    #[error("{0}")]
    Unreachable(String),
    /// An answer of no, until someone fixes the cause. The component is `Failed`.
    #[error("{0}")]
    Refused(String),
    /// The resource changed after it was observed. The agent looks again, and reports nothing.
    #[error("the resource keeps changing while it is being updated")]
    Stale,
}

impl Fault {
    pub fn blocked(resource: &str, harmed: &[String]) -> Self {
        let harmed = harmed.join(", ");
        Self::Refused(format!(
            "deleting {resource} would harm {harmed}, which is in it or attached to it; move or remove that first"
        ))
    }

    pub fn other_seed() -> Self {
        Self::Refused(
            "it needs a password, and this agent's seed is not the environment's; copy the `seed` file of the \
             earlier agent, or run `fractald accept-seed` to change every generated password"
                .to_owned(),
        )
    }
}
