//! Which of the kinds that the agent may use the cluster serves. Asked again at each survey.
//!
//! A kind counts as gone only on the API server's own word. An API that does not answer keeps its kinds,
//! so reading them fails, and is never taken for absence.

use std::collections::BTreeSet;

use futures::future::join_all;

use super::{api::Api, kind::Kind, offers::Flavor};
use crate::{
    agent::provider::Fault,
    model::offer::{KindName, qualified},
};

#[derive(Clone, PartialEq)]
pub struct Apis {
    pub flavor: Flavor,
    /// In every version, a group's preferred one first.
    kinds: Vec<Kind>,
    /// Groups that are listed, and did not answer.
    silent: BTreeSet<String>,
}

pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

impl Apis {
    /// `wanted` are qualified names.
    pub async fn discover(api: &Api, wanted: &BTreeSet<String>, before: Option<&Self>) -> Result<Self, Fault> {
        let listed = api.api_versions().await?;
        // An API server that is starting may not list every group yet. So "OpenShift" is final, and
        // what was served before is asked for by name.
        let openshift = listed.iter().any(|it| group_of(it) == "security.openshift.io")
            || before.is_some_and(|before| before.flavor == Flavor::OpenShift);
        let earlier = before.map_or(&[][..], |before| &before.kinds);
        let groups: BTreeSet<&str> = wanted.iter().map(|it| it.split_once('.').map_or("", |it| it.1)).collect();
        let mut seen = BTreeSet::new();
        let versions = listed.iter().map(String::as_str).chain(earlier.iter().map(|kind| kind.api_version()));
        let versions: Vec<&str> = versions.filter(|it| groups.contains(group_of(it)) && seen.insert(*it)).collect();

        let flavor = if openshift { Flavor::OpenShift } else { Flavor::Kubernetes };
        let mut apis = Self { flavor, kinds: Vec::new(), silent: BTreeSet::new() };
        let answers = join_all(versions.iter().map(|version| api.resources(version))).await;
        for (version, answer) in versions.into_iter().zip(answers) {
            match answer {
                Ok(resources) => apis.kinds.extend(
                    resources
                        .iter()
                        .filter(|it| !it.name.contains('/') && wanted.contains(&qualified(&it.kind, version)))
                        .map(|it| Kind::discovered(version, &it.kind, &it.name, it.namespaced)),
                ),
                Err(fault) => {
                    tracing::debug!("{fault}");
                    let presumed = earlier.iter().copied().chain(Kind::declared());
                    apis.kinds.extend(presumed.filter(|it| it.api_version() == version).collect::<BTreeSet<_>>());
                    apis.silent.insert(group_of(version).to_owned());
                }
            }
        }
        Ok(apis)
    }

    pub fn serves(&self, kind: Kind) -> bool {
        Kind::CORE.contains(&kind) || self.kinds.contains(&kind)
    }

    /// The kind of this name, if it is served within namespaces.
    pub fn namespaced(&self, name: &KindName) -> Option<Kind> {
        self.all_namespaced().find(|kind| kind.api_version() == name.api_version && kind.name() == name.kind)
    }

    pub fn all_namespaced(&self) -> impl Iterator<Item = Kind> {
        self.kinds.iter().copied().filter(|kind| kind.is_namespaced())
    }

    pub fn is_silent_about(&self, api_version: &str) -> bool {
        self.silent.contains(group_of(api_version))
    }

    /// No object of this kind can exist, in any version.
    pub fn rules_out(&self, api_version: &str, name: &str) -> bool {
        let name = qualified(name, api_version);
        !self.is_silent_about(api_version) && !self.kinds.iter().any(|kind| kind.qualified() == name)
    }

    /// One version of each kind: the declared one, or else the preferred.
    pub fn to_watch(&self) -> BTreeSet<Kind> {
        let mut seen = BTreeSet::new();
        let kinds = Kind::declared().filter(|kind| self.serves(*kind)).chain(self.kinds.iter().copied());
        kinds.filter(|kind| seen.insert(kind.qualified())).collect()
    }
}

pub fn not_served(api_version: &str, name: &str) -> Fault {
    Fault::Refused(format!("the cluster does not serve {name} ({api_version}); install what provides that API"))
}

/// A cluster with every declared kind that its flavor can have, and those of a topic.
#[cfg(test)]
impl From<Flavor> for std::sync::Arc<Apis> {
    fn from(flavor: Flavor) -> Self {
        let fits = |kind: &Kind| flavor == Flavor::OpenShift || !kind.api_version().contains("openshift.io");
        let strimzi = [("KafkaTopic", "kafkatopics"), ("KafkaUser", "kafkausers")]
            .map(|(name, plural)| Kind::discovered("kafka.strimzi.io/v1", name, plural, true));
        Self::new(Apis {
            flavor,
            kinds: Kind::declared().filter(fits).chain(strimzi).collect(),
            silent: BTreeSet::new(),
        })
    }
}
