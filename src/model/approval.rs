//! Approval gates, and the changes that wait at them.

use std::{str::FromStr, time::Duration};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{
    access::{Account, Rights, ServiceAccountRef},
    api::Outcome,
    is_default,
    keyword::keywords,
    names::{EnvironmentName, TeamName, UserName},
    period::Period,
    problem::{Path, Problem},
    report::Change,
    status::Named,
};

pub const LIFETIME: Period = Period(Duration::from_hours(7 * 24));

/// No system in the Environment changes until one of the approvers has agreed to that very change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Gate {
    pub approvers: Approvers,
    /// How long a request waits for its answer. Left out, 7d.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_after: Option<Period>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, rename_all = "camelCase")]
pub struct Approvers {
    #[serde(skip_serializing_if = "is_default")]
    pub users: Vec<UserName>,
    #[serde(skip_serializing_if = "is_default")]
    pub teams: Vec<TeamName>,
    /// Each as `group/name`.
    #[serde(skip_serializing_if = "is_default")]
    pub service_accounts: Vec<ServiceAccountRef>,
}

impl Approvers {
    pub fn include(&self, account: Option<&Account>, rights: &Rights) -> bool {
        self.teams.iter().any(|team| rights.teams.contains(team))
            || account.is_some_and(|account| match account {
                Account::User(name) => self.users.contains(name),
                Account::Service(name) => self.service_accounts.contains(name),
            })
    }

    /// Each with its kind, as in `team:cab`.
    pub fn holders(&self) -> impl Iterator<Item = String> {
        let users = self.users.iter().cloned().map(Account::User);
        let accounts = users.chain(self.service_accounts.iter().cloned().map(Account::Service));
        accounts.map(|account| account.to_string()).chain(self.teams.iter().map(|team| format!("team:{team}")))
    }

    pub fn check(&self, at: &Path) -> Option<Problem> {
        is_default(self).then(|| at.problem("nobody could approve; name `users`, `teams` or `serviceAccounts`"))
    }
}

/// As in `user:alice, team:cab`.
impl std::fmt::Display for Approvers {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&Vec::from_iter(self.holders()).join(", "))
    }
}

impl FromStr for Approvers {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut all = Self::default();
        for one in text.split(',').map(str::trim) {
            match one.strip_prefix("team:") {
                Some(team) => all.teams.push(team.parse()?),
                None => match one.parse().map_err(|cause| format!("{cause}, or `team:NAME`"))? {
                    Account::User(name) => all.users.push(name),
                    Account::Service(name) => all.service_accounts.push(name),
                },
            }
        }
        Ok(all)
    }
}

keywords!(ApprovalState {
    Pending = "Pending",
    Approved = "Approved",
    /// The change has been made.
    Applied = "Applied",
    Rejected = "Rejected",
    Withdrawn = "Withdrawn",
    Expired = "Expired",
    /// When its turn came, the change was refused, or was no longer the one that had been approved.
    Outdated = "Outdated",
});

impl ApprovalState {
    pub fn is_open(self) -> bool {
        matches!(self, Self::Pending | Self::Approved)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Approval {
    pub metadata: Named,
    pub state: ApprovalState,
    pub message: String,
    /// What is asked for, in a few words that name no system.
    pub what: String,
    pub by: String,
    pub reason: String,
    pub requested_at: Timestamp,
    pub expires_at: Timestamp,
    pub rollout: Option<String>,
    /// Each must approve.
    pub gates: Vec<Checkpoint>,
    /// How many previews it covers.
    pub systems: usize,
    /// Those that the caller may see, and none in a list.
    #[serde(default, skip_serializing_if = "is_default")]
    pub previews: Vec<Preview>,
}

/// One gate that a change must pass.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Checkpoint {
    /// Without one, it is a Rollout's own.
    pub environment: Option<EnvironmentName>,
    pub approvers: Approvers,
    pub answer: Option<Answered>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ApprovalAnswered")]
pub struct Answered {
    pub verdict: Verdict,
    pub by: String,
    pub at: Timestamp,
    pub comment: String,
}

keywords!(Verdict { Approve = "approve", Reject = "reject" });

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(rename = "ApprovalAnswer")]
pub struct Answer {
    /// Such as a ticket's number.
    pub comment: String,
}

/// One system's change, as approvers see it. An approval covers this and nothing else.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Preview {
    #[serde(flatten)]
    pub outcome: Outcome,
    /// Of a system that exists.
    pub uid: Option<Uuid>,
    /// Its Environments that have a gate.
    pub environments: Vec<EnvironmentName>,
    /// What changes in its document and in the versions that it uses. `found` is the old value.
    pub document: Vec<Change>,
}

impl Checkpoint {
    pub fn title(&self) -> String {
        self.environment.as_ref().map_or_else(|| "the Rollout".to_owned(), |name| format!("Environment `{name}`"))
    }

    /// As in `approved by user:alice: CHG-12`.
    pub fn standing(&self) -> String {
        match &self.answer {
            None => format!("waits for {}", self.approvers),
            Some(Answered { verdict, by, comment, .. }) => {
                let done = if *verdict == Verdict::Approve { "approved" } else { "rejected" };
                format!("{done} by {by}{}{comment}", if comment.is_empty() { "" } else { ": " })
            }
        }
    }
}

impl Approval {
    pub fn environments(&self) -> Vec<&EnvironmentName> {
        self.gates.iter().filter_map(|gate| gate.environment.as_ref()).collect()
    }

    /// Labelled values, of which some may be empty.
    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let expires = (self.state == ApprovalState::Pending).then(|| format!("{:.0}", self.expires_at));
        let mut facts = vec![
            ("What", self.what.clone()),
            ("State", self.state.to_string()),
            ("Message", self.message.clone()),
            ("Requested", format!("{:.0} by {}", self.requested_at, self.by)),
            ("Reason", self.reason.clone()),
            ("Expires", expires.unwrap_or_default()),
        ];
        facts.extend(self.gates.iter().map(|gate| ("Gate", format!("{}: {}", gate.title(), gate.standing()))));
        facts
    }
}
