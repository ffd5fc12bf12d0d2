//! `doctor`'s look at the cluster. A review of one's own access stores nothing.

use std::{collections::BTreeSet, path::Path};

use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};

use super::{
    Config,
    api::Api,
    discovery::{Apis, group_of},
    rights::{MANAGE, Need, RULES},
};
use crate::{
    agent::provider::Fault,
    model::{
        finding::{Finding, Outcome},
        problem::Problem,
    },
};

const RESOURCES_AT_ONCE: usize = 4;

struct Right {
    group: String,
    resource: String,
    verbs: &'static [&'static str],
    need: Need,
    purpose: String,
}

pub async fn examine(config: Config, base: &Path) -> Result<Vec<Finding>, Problem> {
    config.checked_prefix()?;
    let kinds = config.bounds()?.kinds;
    let api = Api::new(config.credentials(base)?).await?;
    let failed = |check, fault: Fault| Finding::of_error(check, fault, "check the agent's `openshift` section");
    let rights = match rights(&api, &kinds).await {
        Ok(rights) => rights,
        Err(fault) => return Ok(vec![failed("cluster", fault)]),
    };
    let mut findings = vec![Finding::ok("cluster", "its API server answers, and accepts the agent's credential")];
    let reviews = stream::iter(&rights).map(|right| lack(&api, right)).buffered(RESOURCES_AT_ONCE);
    match reviews.try_collect::<Vec<_>>().await {
        Ok(lacking) => {
            if lacking.iter().flatten().all(|finding| finding.result != Outcome::Failure) {
                findings.push(Finding::ok("privileges", "it has those that every agent needs"));
            }
            findings.extend(lacking.into_iter().flatten());
        }
        Err(fault) => findings.push(failed("privileges", fault)),
    }
    Ok(findings)
}

/// On the APIs that the cluster serves: our own, and those for the `kinds` of the agent's config.
async fn rights(api: &Api, kinds: &BTreeSet<String>) -> Result<Vec<Right>, Fault> {
    let versions = api.api_versions().await?;
    let is_served = |group: &str| versions.iter().any(|it| group_of(it) == group);
    let mut rights = Vec::new();
    for rule in RULES.iter().filter(|rule| rule.need == Need::Always || is_served(rule.group)) {
        rights.extend(rule.resources.iter().map(|resource| Right {
            group: rule.group.to_owned(),
            resource: (*resource).to_owned(),
            verbs: rule.verbs,
            need: rule.need,
            purpose: rule.purpose.to_owned(),
        }));
    }
    for kind in Apis::discover(api, kinds, None).await?.all_namespaced() {
        let name = kind.resource();
        let (resource, group) = name.split_once('.').unwrap_or((&name, ""));
        if !rights.iter().any(|it| it.group == group && it.resource == resource && it.verbs == MANAGE) {
            let (group, resource) = (group.to_owned(), resource.to_owned());
            let purpose = format!("Offers that make a {}", kind.name());
            rights.push(Right { group, resource, verbs: MANAGE, need: Need::Sometimes, purpose });
        }
    }
    Ok(rights)
}

async fn lack(api: &Api, Right { group, resource, verbs, need, purpose }: &Right) -> Result<Option<Finding>, Fault> {
    let allowed = try_join_all(verbs.iter().map(|verb| api.may(verb, group, resource))).await?;
    let missing = Vec::from_iter(verbs.iter().zip(allowed).filter(|(_, allowed)| !allowed).map(|(verb, _)| *verb));
    if missing.is_empty() {
        return Ok(None);
    }
    let (verbs, name) = (missing.join(", "), format!("{resource}.{group}"));
    let detail = format!("it may not {verbs} {} in all namespaces", name.trim_end_matches('.'));
    let fix = format!("add to its ClusterRole: {{apiGroups: [{group:?}], resources: [{resource}], verbs: [{verbs}]}}");
    Ok(Some(match need {
        Need::Always => Finding::failure("privileges", detail, fix),
        _ => Finding::warning("privileges", format!("{detail}, which is needed only for {purpose}"), fix),
    }))
}
