//! What is done about drift, and when an agent holds back: modes, ignored fields, pauses and freezes.
//!
//! None of it is part of an intent, so changing it writes nothing to the infrastructure.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    api::Options,
    environment::{EnvironmentSpec, ProviderKind},
    intent::Intent,
    is_default,
    keyword::keywords,
    maintenance::Maintenance,
    names::{ComponentPath, EnvironmentName, GroupName, SystemName},
    system::SystemSpec,
};

keywords!(DriftMode { Enforce = "enforce", Observe = "observe" });

/// The fields of a VM that can be left as they are found.
pub const VM_FIELDS: [&str; 4] = ["cpus", "memory", "networks", "power"];

/// Of an Environment, or of one component.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct DriftPolicy {
    /// An Environment that says `enforce` demands it of its systems.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<DriftMode>,
    /// Fields that are neither put back nor reported, written as `fractald get drift` shows them.
    #[serde(skip_serializing_if = "is_default")]
    pub ignore: Vec<Field>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct SystemDrift {
    /// Left out, it is the Environment's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<DriftMode>,
    /// Fields that are neither put back nor reported, written as `fractald get drift` shows them.
    #[serde(skip_serializing_if = "is_default")]
    pub ignore: Vec<Field>,
    /// For components, with all that is in them.
    #[serde(skip_serializing_if = "is_default")]
    pub components: BTreeMap<ComponentPath, DriftPolicy>,
}

impl DriftPolicy {
    /// Of an Environment.
    pub fn demands_enforcement(&self) -> bool {
        self.mode == Some(DriftMode::Enforce)
    }
}

impl SystemDrift {
    /// What the system says of one component: the innermost mode, and every ignored field.
    pub fn of(&self, component: &ComponentPath) -> DriftPolicy {
        let entries = || component.ancestors().filter_map(|outer| self.components.get(outer));
        DriftPolicy {
            mode: entries().find_map(|entry| entry.mode).or(self.mode),
            ignore: entries().flat_map(|entry| &entry.ignore).chain(&self.ignore).cloned().collect(),
        }
    }
}

/// A field with all that is in it. `[*]` stands for any item of a list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline)]
pub struct Field(String);

impl TryFrom<String> for Field {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let plain = text.chars().all(|c| c.is_ascii_graphic()) && !text.replace("[*]", "").contains('*');
        let whole = !text.ends_with(['.', '[']) && text.matches('[').count() == text.matches(']').count();
        if plain && whole && (1..=300).contains(&text.len()) {
            return Ok(Self(text));
        }
        Err(format!(
            "`{text}` names no field; write it as `fractald get drift` does, with `[*]` for any item of a list"
        ))
    }
}

impl Field {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn covers(&self, field: &str) -> bool {
        covers(&self.0, field)
    }

    /// Why no resource of this provider could have it ignored.
    pub fn obstacle(&self, provider: ProviderKind) -> Option<String> {
        let field = self.as_str();
        match provider {
            ProviderKind::Vsphere if VM_FIELDS.contains(&field) => None,
            ProviderKind::Vsphere => {
                Some(format!("`{field}` cannot be ignored on vSphere; a VM's {} can", VM_FIELDS.join(", ")))
            }
            ProviderKind::OpenShift if field.contains("fractald/") && !field.contains("tags.fractald/") => {
                Some(format!("`{field}` is part of the ownership mark, which is always kept"))
            }
            ProviderKind::OpenShift if ["spec", "data", "metadata"].iter().any(|part| covers(part, field)) => None,
            ProviderKind::OpenShift => {
                Some(format!("`{field}` is no field of an object; start it with `spec`, `data` or `metadata`"))
            }
            ProviderKind::Postgres => Some("no field of a database can be ignored; use `mode: observe`".to_owned()),
        }
    }
}

/// Whether `field` is what `pattern` names, or within it.
pub fn covers(pattern: &str, field: &str) -> bool {
    let mut parts = pattern.split("[*]");
    let start = parts.next().and_then(|first| field.strip_prefix(first));
    let rest = parts.fold(start, |rest, part| rest?.strip_prefix('[')?.split_once(']')?.1.strip_prefix(part));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

/// While it lasts, agents look and report, and write nothing. That of a whole Environment is a freeze.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pause {
    /// With all that is in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub component: Option<ComponentPath>,
    pub reason: String,
    pub by: String,
    pub since: Timestamp,
    /// By the server's clock. Only a freeze may have no end.
    pub until: Option<Timestamp>,
}

impl Pause {
    pub fn holds_at(&self, now: Timestamp) -> bool {
        self.until.is_none_or(|until| now < until)
    }

    pub fn covers(&self, component: &ComponentPath) -> bool {
        self.component.as_ref().is_none_or(|own| component.is_within(own))
    }

    /// As in "by kim until 2030-03-31T01:00:00Z (disk swap)".
    pub fn terms(&self) -> String {
        let until = self.until.map(|until| format!(" until {until:.0}")).unwrap_or_default();
        format!("by {}{until} ({})", self.by, self.reason)
    }
}

/// A pause of a system, or the freeze of an Environment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PauseView {
    pub environment: Option<EnvironmentName>,
    pub group: Option<GroupName>,
    pub system: Option<SystemName>,
    #[serde(flatten)]
    pub pause: Pause,
}

impl PauseView {
    /// `group/system`, or the Environment's name in brackets.
    pub fn owner(&self) -> String {
        match (&self.group, &self.system, &self.environment) {
            (Some(group), Some(system), _) => format!("{group}/{system}"),
            (.., environment) => format!("({})", environment.as_ref().map_or("", EnvironmentName::as_str)),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PauseRequest {
    pub component: Option<ComponentPath>,
    pub reason: String,
    pub duration: SignedDuration,
}

/// Without a component, it ends every pause of the system.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Unpause {
    pub component: Option<ComponentPath>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FreezeRequest {
    pub reason: String,
    /// Left out, it lasts until it is ended.
    pub duration: Option<SignedDuration>,
}

/// Makes what was found the intent: all of a system's open drift, one component's, or one field of that.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct AcceptDrift {
    pub component: Option<ComponentPath>,
    pub field: Option<String>,
    pub options: Options,
}

/// What an Environment asks of its agent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SiteTerms {
    pub drift: DriftPolicy,
    pub maintenance: Option<Maintenance>,
    pub freeze: Option<Pause>,
}

/// What a system asks of its agents.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SystemTerms {
    pub drift: SystemDrift,
    pub maintenance: Option<Maintenance>,
    pub pauses: Vec<Pause>,
}

impl From<&EnvironmentSpec> for SiteTerms {
    fn from(spec: &EnvironmentSpec) -> Self {
        Self { drift: spec.drift.clone(), maintenance: spec.maintenance.clone(), freeze: None }
    }
}

impl From<&SystemSpec> for SystemTerms {
    fn from(spec: &SystemSpec) -> Self {
        Self { drift: spec.drift.clone(), maintenance: spec.maintenance.clone(), pauses: Vec::new() }
    }
}

/// What holds for one component.
#[derive(Clone, Debug, PartialEq)]
pub struct Terms {
    pub mode: DriftMode,
    pub ignore: Vec<Field>,
    /// A restart needs a window of each.
    pub maintenance: Vec<Maintenance>,
    pub freeze: Option<Pause>,
    pub pauses: Vec<Pause>,
}

impl Terms {
    /// Where enforcement is demanded, a system's own wishes count only for what it has adopted. The server lets
    /// only an admin state those, or pause there.
    pub fn of(site: &SiteTerms, system: &SystemTerms, intent: &Intent) -> Self {
        let heard = !site.drift.demands_enforcement() || intent.adopts.is_some();
        let own = if heard { system.drift.of(&intent.name) } else { DriftPolicy::default() };
        Self {
            mode: own.mode.or(site.drift.mode).unwrap_or(DriftMode::Enforce),
            ignore: [own.ignore, site.drift.ignore.clone()].concat(),
            maintenance: site.maintenance.iter().chain(system.maintenance.iter().filter(|_| heard)).cloned().collect(),
            freeze: site.freeze.clone(),
            pauses: system.pauses.iter().filter(|pause| pause.covers(&intent.name)).cloned().collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_covers_what_is_in_it_and_no_namesake() {
        let image = "spec.containers[web].image";
        for pattern in ["spec", "spec.containers", "spec.containers[*]", "spec.containers[*].image", image] {
            assert!(covers(pattern, image), "{pattern}");
        }
        for pattern in ["spe", "spec.containers[db]", "spec.containers[*].imagePullPolicy", "spec[*]", "image"] {
            assert!(!covers(pattern, image), "{pattern}");
        }
        for bad in ["", "spec.*", "spec.", "a[b", "a b"] {
            assert!(Field::try_from(bad.to_owned()).is_err(), "{bad}");
        }
    }
}
