//! What operators' clients and the server say to each other.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Object,
    documents::DocumentKind,
    keyword::keywords,
    names::{ComponentPath, GroupName, SystemName},
    problem::Diagnostic,
    report::{Change, Impact},
    secret::Secret,
    source::SourceFile,
};

keywords!(
    /// What can be listed.
    Kind {
        LiveSystem = "LiveSystem" | "livesystems" | "systems" | "system",
        Fractal = "Fractal" | "fractals",
        Environment = "Environment" | "environments",
        ResourceGroup = "ResourceGroup" | "resourcegroups" | "groups" | "group",
        Offer = "Offer" | "offers",
        Agent = "Agent" | "agents",
        Policy = "Policy" | "policies",
        User = "User" | "users",
        Team = "Team" | "teams",
        ServiceAccount = "ServiceAccount" | "serviceaccounts" | "sa",
        Rollout = "Rollout" | "rollouts",
        Approval = "Approval" | "approvals",
        AlertRule = "AlertRule" | "alertrules",
        Drift = "Drift" | "drifts",
        Debt = "Debt" | "debts",
        Pause = "Pause" | "pauses",
        Audit = "Audit" | "audits",
    }
);

impl From<DocumentKind> for Kind {
    fn from(kind: DocumentKind) -> Self {
        match kind {
            DocumentKind::ResourceGroup => Self::ResourceGroup,
            DocumentKind::Environment => Self::Environment,
            DocumentKind::Fractal => Self::Fractal,
            DocumentKind::LiveSystem => Self::LiveSystem,
            DocumentKind::Policy => Self::Policy,
            DocumentKind::Offer => Self::Offer,
            DocumentKind::User => Self::User,
            DocumentKind::Team => Self::Team,
            DocumentKind::ServiceAccount => Self::ServiceAccount,
            DocumentKind::AlertRule => Self::AlertRule,
        }
    }
}

impl Kind {
    /// Whether its full name starts with a group.
    pub fn is_grouped(self) -> bool {
        matches!(self, Self::LiveSystem | Self::Fractal | Self::ServiceAccount | Self::AlertRule)
    }

    /// Whether it can be applied.
    pub fn is_document(self) -> bool {
        DocumentKind::ALL.iter().any(|own| Self::from(*own) == self)
    }

    /// As in routes.
    pub fn plural(self) -> &'static str {
        match self {
            Self::LiveSystem => "livesystems",
            Self::Fractal => "fractals",
            Self::Environment => "environments",
            Self::ResourceGroup => "resourcegroups",
            Self::Offer => "offers",
            Self::Agent => "agents",
            Self::Policy => "policies",
            Self::User => "users",
            Self::Team => "teams",
            Self::ServiceAccount => "serviceaccounts",
            Self::Rollout => "rollouts",
            Self::Approval => "approvals",
            Self::AlertRule => "alertrules",
            Self::Drift => "drift",
            Self::Debt => "debt",
            Self::Pause => "pauses",
            Self::Audit => "audit",
        }
    }

    /// `place` says where it was looked for, or is empty.
    pub fn not_found(self, name: impl std::fmt::Display, place: &str) -> Refusal {
        Reason::NotFound.because(format!(
            "there is no {self} `{name}`{place}; `fractald get {}` lists those that exist",
            self.plural()
        ))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "{T}List")]
pub struct List<T> {
    pub items: Vec<T>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Filter {
    pub group: Option<GroupName>,
    /// Without group or version. For drift, the system's.
    pub name: Option<String>,
}

/// What every change may carry.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, rename_all = "camelCase")]
pub struct Options {
    pub dry_run: bool,
    /// Protected components that this one change may destroy: `COMPONENT`, or `GROUP/SYSTEM/COMPONENT`.
    pub confirm: Vec<String>,
    /// Why, for the history and for approvers.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Apply {
    pub files: Vec<SourceFile>,
    #[serde(default)]
    pub options: Options,
}

/// A new Live System. Give `name` or `namePrefix`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct CreateSystem {
    pub group: GroupName,
    pub name: Option<SystemName>,
    /// The server adds `-` and eight characters.
    pub name_prefix: Option<SystemName>,
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    // It is read as any document's is, for the same errors.
    #[schemars(with = "super::system::SystemSpec")]
    pub spec: Object,
    #[serde(default)]
    pub options: Options,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Run {
    pub operation: String,
    /// Text given for an argument of another type is read as YAML.
    #[serde(default)]
    pub arguments: Object,
    #[serde(default)]
    pub options: Options,
}

/// Takes back the latest run, or the latest of the operation that is named.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Undo {
    pub operation: Option<String>,
    pub options: Options,
}

/// Changes the credentials of a system's Links: all of them, one component's, or its Link to one target.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Rotate {
    pub component: Option<ComponentPath>,
    pub target: Option<ComponentPath>,
    pub options: Options,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Deprecate {
    /// What to use instead. `None` ends the deprecation.
    pub message: Option<String>,
}

keywords!(Verb {
    Created = "created",
    Configured = "configured",
    Unchanged = "unchanged",
    Deleting = "deleting",
    Deleted = "deleted",
    Releasing = "releasing",
});

/// What a change did, or would do, to one document.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Outcome {
    pub kind: Kind,
    /// `name`, `group/name` or `group/name@version`.
    pub name: String,
    pub verb: Verb,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub components: Vec<ComponentChange>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// The Rollout that it is about, or that a `PUT` starts, as the request leaves it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollout: Option<Box<super::rollout::Rollout>>,
}

impl Outcome {
    pub fn of(kind: Kind, name: impl Into<String>, verb: Verb) -> Self {
        Self { kind, name: name.into(), verb, components: Vec::new(), warnings: Vec::new(), rollout: None }
    }
}

keywords!(Effect { Add = "add", Change = "change", Replace = "replace", Remove = "remove" });

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ComponentChange {
    pub name: ComponentPath,
    pub offer: String,
    pub effect: Effect,
    /// The worst that it does to what exists. Adding, and removing what holds no data, have none.
    #[serde(default)]
    pub impact: Option<Impact>,
    /// `found` is the old value.
    pub changes: Vec<Change>,
    /// It deletes, replaces or unprotects a protected component.
    pub needs_consent: bool,
}

impl ComponentChange {
    /// A VM stays, and gets a new system disk.
    pub fn reimages(&self) -> bool {
        self.effect == Effect::Change && self.changes.iter().any(|change| change.field == "systemDisk")
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TokenRequest {
    #[schemars(with = "super::period::Period")]
    pub ttl: SignedDuration,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IssuedToken {
    #[serde(serialize_with = "Secret::expose_to")]
    pub token: Secret,
    pub expires_at: jiff::Timestamp,
}

/// A point in the store's history.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Position {
    pub revision: Option<u64>,
}

keywords!(Reason {
    Invalid = "Invalid",
    TooLarge = "TooLarge",
    NotFound = "NotFound",
    Conflict = "Conflict",
    /// The document is not as `If-Match` or `If-None-Match` expected.
    PreconditionFailed = "PreconditionFailed",
    Unauthenticated = "Unauthenticated",
    Forbidden = "Forbidden",
    /// Too many requests. Trying again later helps.
    Throttled = "Throttled",
    /// All that was stored is a request for approval.
    NeedsApproval = "NeedsApproval",
    /// The server failed or cannot be reached. Trying again may help.
    Unavailable = "Unavailable",
});

/// Why a request was not carried out. Short of `Unavailable`, nothing of it was stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error, JsonSchema)]
#[error("{message}")]
pub struct Refusal {
    pub reason: Reason,
    /// The cause and its fix, for people.
    #[serde(rename = "detail")]
    pub message: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub diagnostics: Vec<Diagnostic>,
    /// What the change waits as.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<String>,
}

impl Reason {
    pub fn because(self, message: impl Into<String>) -> Refusal {
        Refusal { reason: self, message: message.into(), diagnostics: Vec::new(), approval: None }
    }
}

impl From<Vec<Diagnostic>> for Refusal {
    fn from(mut diagnostics: Vec<Diagnostic>) -> Self {
        diagnostics.sort();
        diagnostics.dedup();
        let message = match diagnostics.len() {
            1 => "1 error; nothing was changed".to_owned(),
            count if count < super::limits::PROBLEMS => format!("{count} errors; nothing was changed"),
            _ => format!("stopped after {} errors; nothing was changed", super::limits::PROBLEMS),
        };
        diagnostics.truncate(super::limits::PROBLEMS);
        Self { diagnostics, ..Reason::Invalid.because(message) }
    }
}

impl Refusal {
    /// Each thing that is wrong.
    pub fn causes(&self) -> Vec<&str> {
        let each = Vec::from_iter(self.diagnostics.iter().map(|diagnostic| diagnostic.message.as_str()));
        if each.is_empty() { vec![self.message.as_str()] } else { each }
    }

    /// For where there is room for only one.
    pub fn first_cause(&self) -> &str {
        self.causes()[0]
    }

    pub fn too_large() -> Self {
        Self::larger_than(super::limits::REQUEST_BYTES)
    }

    pub fn larger_than(bytes: usize) -> Self {
        let limit =
            if bytes.is_multiple_of(1 << 20) { format!("{} MiB", bytes >> 20) } else { format!("{} KiB", bytes >> 10) };
        Reason::TooLarge.because(format!("the request is larger than the limit of {limit}; apply fewer files at once"))
    }
}
