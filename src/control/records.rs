//! What the store holds, and under which keys. Each value is JSON.
//!
//! This is the data format: a field may be added with a default, and anything else needs a migration.

use std::{collections::BTreeMap, marker::PhantomData, net::Ipv4Addr};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    model::{
        documents::{
            Environment, Fractal, LiveSystem, OfferDocument, Policy, ResourceGroup, ServiceAccount, Team, User,
        },
        fractal::Invocation,
        intent::Intent,
        names::{ComponentId, EnvironmentName, FractalRef, GroupName, SystemRef},
        outline::Outline,
        protocol::{Capabilities, LEASE},
        report::Report,
        selector::Lock,
    },
    pki::authority::Credential,
};

/// A key, or a prefix of keys, whose values are `T`.
pub struct Key<T>(pub String, PhantomData<fn() -> T>);

impl<T> Key<T> {
    /// The rest of `key`, if this prefix covers it.
    pub fn strip<'k>(&self, key: &'k str) -> Option<&'k str> {
        key.strip_prefix(&self.0)
    }
}

macro_rules! keys {
    ($($(#[$doc:meta])* $name:ident($($argument:ident),*): $record:ty = $format:literal;)+) => {
        $(
            $(#[$doc])*
            pub fn $name($($argument: impl std::fmt::Display),*) -> Key<$record> {
                Key(format!($format $(, $argument)*), PhantomData)
            }
        )+

        /// Each kind's key, and what is left of a value once it is read and written again.
        #[cfg(test)]
        pub const RECORDS: &[(&str, Reread)] =
            &[$(($format, |bytes| serde_json::from_slice::<$record>(bytes).map(crate::model::json))),+];
    };
}

#[cfg(test)]
type Reread = fn(&[u8]) -> serde_json::Result<serde_json::Value>;

// With `ALL` as its last argument, each gives the prefix of its kind.
pub const ALL: &str = "";
keys! {
    install(): Install = "install";
    last_backup(): crate::model::backup::LastBackup = "backup/last";
    /// Only until a server has opened the store.
    restoring(): super::Restoring = "restore/pending";
    restored(): crate::model::backup::Restored = "restore/last";
    /// Until the first start after a restore has written an `admin.yaml`.
    admin_due(): bool = "restore/admin";
    group(name): ResourceGroup = "group/{}";
    environment(name): Environment = "environment/{}";
    /// `group/name@version`
    fractal(full_name): Fractal = "fractal/{}";
    /// A deleted version, whose number stays bound to its content.
    retired(full_name): Fractal = "retired/{}";
    /// What to use instead of this version.
    deprecated(full_name): String = "deprecated/{}";
    /// A version whose Rollout has not completed, with that Rollout's name.
    unproven(full_name): String = "unproven/{}";
    /// In lower case.
    offer(name): OfferDocument = "offer/{}";
    policy(name): Policy = "policy/{}";
    /// `group/name`
    system(full_name): System = "system/{}";
    past(uid, revision): super::history::Past = "past/{}/{}";
    /// The last that was given to a Rollout or an Approval.
    number(kind): u64 = "number/{}";
    rollout(name): super::rollouts::Record = "rollout/{}";
    target(rollout, system): super::rollouts::Item = "target/{}/{}";
    approval(name): super::approvals::Record = "approval/{}";
    previewed(approval, index): crate::model::approval::Preview = "previewed/{}/{}";
    /// The request that an open approval is for.
    deferred(approval): super::approvals::Deferred = "deferred/{}";
    /// The open approval whose requester and previews have this digest.
    asked(digest): String = "asked/{}";
    /// Written whenever the system's intents in this environment change.
    placed(environment, uid): SystemRef = "placed/{}/{}";
    /// Never stored: its deletion tells the change log that the system's peers have news for this environment.
    woken(environment, uid): () = "woken/{}/{}";
    /// Written whenever the environment's agent has news. Only its revision is read.
    head(environment): () = "head/{}";
    epoch(environment): Epoch = "epoch/{}";
    unclaimed(environment): crate::model::protocol::Unclaimed = "unclaimed/{}";
    reported(environment, uid): Reported = "reported/{}/{}";
    /// Since when the system's components in this environment have not all matched their intents.
    unmatched(environment, uid): Timestamp = "unmatched/{}/{}";
    /// By the second that its interval starts at, in twelve digits.
    debt(start): super::debt::Sample = "debt/{}";
    cordon(environment): crate::model::decommission::Cordon = "cordon/{}";
    /// A static address that an intent or a tombstone holds.
    address(environment, address): Ipv4Addr = "address/{}/{}";
    /// By the system's full name. Some may have ended.
    pauses(full_name): Vec<crate::model::drift::Pause> = "pauses/{}";
    freeze(environment): crate::model::drift::Pause = "freeze/{}";
    errand(environment, id): crate::model::adoption::Errand = "errand/{}/{}";
    answer(environment, id): super::errands::Answered = "answer/{}/{}";
    lease(environment): Lease = "lease/{}";
    escrow(environment): crate::model::escrow::Escrow = "escrow/{}";
    pulse(environment): Pulse = "pulse/{}";
    token(id): JoinToken = "token/{}";
    holder(name): Holder = "holder/{}";
    /// Only during a rotation of the CA.
    adopted(caller): Adopted = "adopted/{}";
    user(name): User = "user/{}";
    team(name): Team = "team/{}";
    /// `group/name`
    service_account(full_name): ServiceAccount = "serviceaccount/{}";
    bearer(id): super::tokens::Bearer = "bearer/{}";
    /// The id of each bearer token that an account has, by the account's uid.
    held(uid, id): String = "signin/held/{}/{}";
    identity(uid): super::signin::Identity = "signin/identity/{}";
    /// The user, and its uid, that a directory's person is.
    subject(hash): (crate::model::names::UserName, Uuid) = "signin/subject/{}";
    failures(name_hash): super::signin::Failures = "signin/failures/{}";
    /// `group/name`
    alert_rule(full_name): crate::model::documents::AlertRule = "alertrule/{}";
    alert_memory(full_name): super::alerts::Memory = "alerted/{}";
    webhook(name): super::webhooks::Progress = "webhook/{}";
    /// By the digest of a caller and its idempotency key.
    receipt(id): super::receipts::Receipt = "receipt/{}";
}

/// What a commit may write without an audit entry.
pub fn is_bookkeeping(key: &str) -> bool {
    [pulse(ALL).0, debt(ALL).0, failures(ALL).0, webhook(ALL).0, receipt(ALL).0, "reported/".to_owned()]
        .iter()
        .any(|prefix| key.starts_with(prefix))
}

/// The record of a document of any kind. A system's has the document under `document`.
pub fn document(kind: crate::model::api::Kind, full_name: &str) -> Key<serde_json::Value> {
    Key(super::audit::edits::document_key(kind, full_name), PhantomData)
}

/// `group/`, to list one group's Fractals or systems.
pub fn within(group: Option<&GroupName>) -> String {
    group.map(|group| format!("{group}/")).unwrap_or_default()
}

#[derive(Serialize, Deserialize)]
pub struct Install {
    pub id: Uuid,
    pub ca: Credential,
    /// The CAs that are being rotated out, oldest first.
    #[serde(default)]
    pub earlier: Vec<Credential>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct System {
    pub uid: Uuid,
    pub document: LiveSystem,
    pub deleting: bool,
    pub intents: Vec<Intent>,
    #[serde(default)]
    pub outline: Option<Outline>,
    /// The list of operations before each of the latest runs, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Vec<Invocation>>,
    #[serde(default, skip_serializing_if = "crate::model::is_default")]
    pub versions: Lock,
    /// Of its latest entry in the history; 0 before the first.
    #[serde(default)]
    pub revision: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollback: Option<crate::model::history::Hold>,
}

impl System {
    /// The version that it is made from, unless it has a Blueprint of its own.
    pub fn fractal(&self) -> Option<FractalRef> {
        self.versions.resolve(self.document.spec.fractal.as_ref()?)
    }

    pub fn reference(&self) -> SystemRef {
        let metadata = &self.document.metadata;
        SystemRef { group: metadata.group.clone(), name: metadata.name.clone(), uid: self.uid }
    }

    pub fn intents_in<'a>(&'a self, environment: &'a EnvironmentName) -> impl Iterator<Item = &'a Intent> {
        self.intents.iter().filter(move |intent| intent.environment == *environment)
    }

    pub fn environments(&self) -> std::collections::BTreeSet<&EnvironmentName> {
        self.intents.iter().map(|intent| &intent.environment).collect()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Epoch {
    pub number: u64,
    /// Why agents may only observe.
    pub held: Option<String>,
    /// Until an agent has looked at all that runs, in this epoch or a later one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unsurveyed: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reported {
    /// The last batch taken.
    pub process: Uuid,
    pub sequence: u64,
    pub components: BTreeMap<ComponentId, Report>,
}

/// The environment's one writer. It changes rarely; [`Pulse`] says whether it is alive.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Lease {
    pub term: u64,
    pub agent: String,
    pub process: Uuid,
    pub seat: String,
    /// Its holder has stopped.
    pub released: bool,
    pub capabilities: Capabilities,
    /// Of the seed that the environment's passwords come from.
    pub seed_fingerprint: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pulse {
    pub at: Timestamp,
    /// By seat.
    pub standbys: BTreeMap<String, Standby>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Standby {
    pub agent: String,
    pub at: Timestamp,
}

/// A heartbeat from the future, after the server's clock was set back, expires too.
pub fn is_recent(at: Timestamp, now: Timestamp) -> bool {
    now.duration_since(at).unsigned_abs() < LEASE
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct JoinToken {
    pub id: String,
    pub hash: String,
    pub environment: EnvironmentName,
    pub expires_at: Timestamp,
    /// The hash of the key that it was spent on.
    pub spent_on: Option<String>,
    /// The fingerprint of the CA that it names.
    #[serde(default)]
    pub ca: String,
}

/// The CA that a caller was last seen to use, by its fingerprint.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Adopted {
    pub name: String,
    pub ca: String,
}

/// Whoever has a client certificate. Deleting the record revokes it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Holder {
    pub name: String,
    pub key_hash: String,
    /// An agent's. The admin has none.
    pub environment: Option<EnvironmentName>,
    pub enrolled_at: Timestamp,
    pub expires_at: Timestamp,
}
