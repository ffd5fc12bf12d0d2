//! What an agent found and did.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Object, intent::Intent, is_default, keyword::keywords, names::ComponentId};

keywords!(Phase {
    Pending = "Pending",
    Progressing = "Progressing",
    Ready = "Ready",
    Drifted = "Drifted",
    Failed = "Failed",
    Unknown = "Unknown",
    Deleting = "Deleting",
});

keywords!(
    /// How disruptive a change is, mildest first.
    Impact { InPlace = "in-place", Restart = "restart", Replace = "replace", Destructive = "destructive" }
);

/// One field that is not as wanted. `null` stands for "not there". It never holds a secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    /// The resource that has the field, such as `Deployment web-1f3a`. Empty in a preview.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub resource: String,
    pub field: String,
    pub wanted: Value,
    pub found: Value,
    pub impact: Impact,
    /// Who changed it, where that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
}

impl Change {
    /// Whether both are about one field.
    pub fn is_of(&self, other: &Self) -> bool {
        (&self.resource, &self.field) == (&other.resource, &other.field)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Drift {
    #[serde(flatten)]
    pub change: Change,
    pub detected_at: Timestamp,
    pub repaired_at: Option<Timestamp>,
    /// How often in a row it has come back soon after its repair.
    #[serde(default, skip_serializing_if = "is_default")]
    pub relapses: u32,
}

impl Drift {
    /// From this many relapses on, something is taken to be fighting over the field.
    pub const FIGHT: u32 = 4;

    pub fn is_open(&self) -> bool {
        self.repaired_at.is_none()
    }

    pub fn is_contested(&self) -> bool {
        self.is_open() && self.relapses >= Self::FIGHT
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Action {
    pub at: Timestamp,
    pub what: String,
}

/// A component's whole state. The server hands it back, so an agent needs no memory of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// The intent's generation that this is about.
    pub generation: u64,
    pub phase: Phase,
    pub message: String,
    pub outputs: Object,
    /// It has been ready once. From then on others may use it, and it may hold data.
    pub established: bool,
    /// A digest of the intent and wiring that it last matched. A difference under the same digest is drift.
    pub matched: Option<String>,
    pub condition: Option<Condition>,
    /// The latest, oldest first.
    pub drift: Vec<Drift>,
    pub actions: Vec<Action>,
    /// The public key that its Links' passwords are to be sealed to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recipient: Option<String>,
    /// The logins that it has given its consumers, and that work.
    #[serde(default, skip_serializing_if = "is_default")]
    pub credentials: BTreeMap<ComponentId, Credential>,
    /// A write is due, and is held back on purpose.
    #[serde(default, skip_serializing_if = "is_default")]
    pub held: bool,
    /// When a write that is held back by a pause, a window or a fight is due.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waits_until: Option<Timestamp>,
    /// Under maintenance windows, a digest of each Link's wiring and each secret that it last matched.
    #[serde(default, skip_serializing_if = "is_default")]
    pub supplies: BTreeMap<String, String>,
}

impl Default for Report {
    fn default() -> Self {
        Self {
            generation: 0,
            phase: Phase::Pending,
            message: String::new(),
            outputs: Object::new(),
            established: false,
            matched: None,
            condition: None,
            drift: Vec::new(),
            actions: Vec::new(),
            recipient: None,
            credentials: BTreeMap::new(),
            held: false,
            waits_until: None,
            supplies: BTreeMap::new(),
        }
    }
}

impl Report {
    pub fn is_ready(&self, intent: &Intent) -> bool {
        self.generation == intent.generation && self.phase == Phase::Ready
    }

    pub fn is_removed(&self, intent: &Intent) -> bool {
        !intent.is_live() && self.generation == intent.generation && self.condition == Some(Condition::Removed)
    }
}

/// One Link's login. Only the consumer's Environment can read the password.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Credential {
    pub username: String,
    pub rotation: u64,
    /// Changes with the password and with its recipient.
    pub version: String,
    pub sealed: String,
}

/// What the server must act on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Condition {
    /// Nothing is left and no task runs: the tombstone can go.
    Removed,
    /// Protected data has vanished.
    Lost,
    /// The resource's mark has this generation, which is newer than the server's.
    Ahead(u64),
}

keywords!(StrayKind {
    /// It has our mark, and the server does not know it.
    Orphan = "orphan",
    /// Someone copied one of our resources, mark and all.
    Copy = "copy",
});

/// A marked resource that the agent leaves alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stray {
    pub kind: StrayKind,
    pub resource: String,
    /// The identity in its mark.
    pub id: ComponentId,
}
