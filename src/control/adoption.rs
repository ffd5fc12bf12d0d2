//! `discover`, `import`, `release` and `prune`. Each crosses the line between what fractald owns and what it does
//! not, so each is the admins'.

use std::collections::BTreeMap;

use serde_json::json;

use super::{
    Control, Permission, Principal, Result,
    approvals::Deferred,
    consent, errands, exports,
    records::{self, ALL, System},
    systems::{Reviser, drop_unseen_tombstones},
    transact,
    transaction::Transaction,
};
use crate::{
    compiler::{self, Plan},
    model::{
        adoption::{Answer, Discover, Discovery, Import, Prune, Pruned, Task, Unowned, draft},
        api::{ComponentChange, Kind, Options, Outcome, Reason, Verb},
        documents::{LiveSystem, Manifest},
        drift::DriftMode,
        intent::Intent,
        names::EnvironmentName,
        problem::{Path, Problem, choices},
        report::{Stray, StrayKind},
        status::Connection,
    },
};

/// Why the components that `intents` newly adopt may not be. It also marks their `changes` as needing consent.
pub(super) async fn refusals(
    transaction: &mut Transaction,
    stored: Option<&System>,
    (document, intents): (&LiveSystem, &[Intent]),
    changes: &mut [ComponentChange],
    options: &Options,
) -> Result<Vec<Problem>> {
    let is_new = |intent: &Intent| stored.is_none_or(|old| old.intents.iter().all(|known| known.id != intent.id));
    let adopting =
        Vec::from_iter(intents.iter().filter_map(|it| Some((it, it.adopts.as_ref().filter(|_| is_new(it))?))));
    if adopting.is_empty() {
        return Ok(Vec::new());
    }
    let at = Path::of("spec");
    if let Err(refusal) = transaction.caller.require(Permission::Admin) {
        return Ok(vec![
            at.problem(format!("`{}` would take over an existing resource, and {refusal}", adopting[0].0.name)),
        ]);
    }
    let adopter = |it: System| it.intents.iter().any(|intent| intent.adopts.is_some()).then_some(it);
    let (system, all, mut problems) =
        (document.full_name(), transaction.gather(records::system(ALL), adopter).await?, Vec::new());
    for (intent, resource) in adopting {
        let name = &intent.name;
        changes.iter_mut().filter(|change| change.name == *name).for_each(|change| change.needs_consent = true);
        let claims =
            |it: &Intent| it.id != intent.id && it.environment == intent.environment && it.adopts == intent.adopts;
        let holder = all.iter().find(|other| other.intents.iter().any(claims)).map(|other| other.document.full_name());
        let holder = holder.or_else(|| intents.iter().any(claims).then(|| system.clone()));
        // So that no new version of a Fractal adopts anything, whoever rolls it out.
        let names_it = |it: &LiveSystem| json!(it.spec).to_string().contains(&json!(resource).to_string());
        let is_asked = stored.is_none_or(|old| names_it(document) && !names_it(&old.document));
        let cause = if let Some(holder) = holder {
            format!("LiveSystem `{holder}` has adopted that already; release it there first")
        } else if !is_asked {
            "only a new system, or an edit that names the resource, adopts it".to_owned()
        } else if document.spec.drift.of(name).mode != Some(DriftMode::Observe) {
            "it must start with `drift: {mode: observe}`, so that nothing about it is changed".to_owned()
        } else if !options.dry_run && !consent::confirms(options, &system, name) {
            format!("to go ahead, add `--confirm {name}`")
        } else {
            continue;
        };
        problems.push(at.problem(format!("`{name}` would take over `{resource}`: {cause}")));
    }
    Ok(problems)
}

/// The one resource that has this name or id.
fn named<'a>(site: &EnvironmentName, given: &str, found: &'a [Unowned]) -> Result<&'a Unowned> {
    match Vec::from_iter(found.iter().filter(|it| it.name == given || it.id == given))[..] {
        [only] => Ok(only),
        [] => Err(Reason::NotFound.because(format!(
            "Environment `{site}` has nothing unowned called `{given}` within its agent's bounds; `fractald discover \
             {site}` lists what it has"
        ))),
        ref several => {
            let ids = Vec::from_iter(several.iter().map(|it| format!("{} ({})", it.id, it.detail))).join(" or ");
            Err(Reason::Invalid.because(format!("`{given}` could be {ids}; name one by its id")))
        }
    }
}

impl Reviser<'_> {
    /// Like deleting, but each tombstone only takes the mark off.
    async fn release(&mut self, name: &str) -> Result<Outcome> {
        let stored = self.stored(name).await?;
        exports::require_unused(self.transaction, &stored)?;
        let Plan { mut intents, foreign, .. } = compiler::removal(&stored.intents, stored.uid, &self.catalog);
        let mut warnings = Vec::new();
        for intent in intents.iter_mut().filter(|intent| !intent.released) {
            (intent.released, intent.generation) = (true, intent.generation.saturating_add(1));
            let (own, links) = (&intent.name, intent.links.iter());
            let lost = links.filter_map(|link| Some((&link.peer_name, link.foreign_system(stored.uid)?)));
            warnings.extend(lost.map(|(peer, other)| format!("`{own}` loses its access to `{peer}` of `{other}`")));
            warnings.extend(intent.addresses.iter().map(|it| format!("{it} stays reserved for the VM of `{own}`")));
        }
        drop_unseen_tombstones(self.transaction, &mut intents).await?;
        let released = System { deleting: true, intents, ..stored.clone() };
        let mut outcome = Outcome { warnings, ..Outcome::of(Kind::LiveSystem, name, Verb::Releasing) };
        if released != stored {
            self.store(Some(&stored), released, foreign, &mut outcome).await?;
        }
        Ok(outcome)
    }
}

impl Control {
    pub async fn discover(
        &self,
        principal: &Principal,
        site: &EnvironmentName,
        request: &Discover,
    ) -> Result<Discovery> {
        let sent: Result<_> = transact!(self.begin(principal, Permission::Admin), |transaction| {
            errands::reachable(&mut transaction, site).await?;
            transaction.audit("discover", Kind::Environment, site, "");
            self.send(&mut transaction, site, vec![Task::Discover { matching: request.matching.clone() }]).await?
        });
        match self.answers(principal, site, &sent?).await?.pop().flatten() {
            Some(Answer::Discovered(found)) => Ok(found),
            Some(Answer::Failed(why)) => Err(Reason::Conflict.because(why)),
            _ => Err(Reason::Conflict.because(format!(
                "the agent of Environment `{site}` did not answer in time; check its log, and that it has the server's version"
            ))),
        }
    }

    /// It changes nothing: applying the draft, with consent, is what adopts.
    pub async fn draft_import(
        &self,
        principal: &Principal,
        site: &EnvironmentName,
        request: &Import,
    ) -> Result<LiveSystem> {
        let (mut transaction, name) =
            (self.begin(principal, Permission::Admin).await?, format!("{}/{}", request.group, request.name));
        transaction.require(&records::group(&request.group), Kind::ResourceGroup, &request.group).await?;
        // Applying the draft would remove whatever that system has.
        if transaction.get(&records::system(&name)).await?.is_some() {
            return Err(Reason::Conflict.because(format!("LiveSystem `{name}` exists already; choose another name")));
        }
        if request.resources.is_empty() {
            return Err(Reason::Invalid.because("name what to import; `fractald discover` lists what there is"));
        }
        drop(transaction);
        let found = self.discover(principal, site, &Discover { matching: request.resources.clone() }).await?;
        let resources = request.resources.iter().map(|given| named(site, given, &found.items).map(|it| (&it.id, it)));
        let resources = resources.collect::<Result<BTreeMap<_, _>>>()?;
        serde_json::from_value(draft(site, &request.group, &request.name, resources.into_values()))
            .map_err(|cause| Reason::Invalid.because(format!("cannot draft it: {cause}")))
    }

    pub async fn release(&self, principal: &Principal, name: &str, options: &Options) -> Result<Outcome> {
        transact!(self.begin(principal, Permission::Admin), |transaction| {
            transaction.gated.request = Some(Deferred::Release(name.to_owned(), options.clone()));
            let outcome = Reviser::new(&mut transaction, options).await?.because("release").release(name).await?;
            if options.dry_run {
                transaction.discard();
            }
            outcome
        })
    }

    /// Whether an orphan was protected went with its intent, so each counts as protected and must be named.
    pub async fn prune(&self, principal: &Principal, site: &EnvironmentName, request: &Prune) -> Result<Vec<Pruned>> {
        let sent: Result<_> = transact!(self.begin(principal, Permission::Admin), |transaction| {
            let status = errands::reachable(&mut transaction, site).await?;
            if status.connection == Connection::Held || status.freeze.is_some() {
                return Err(Reason::Conflict.because(format!("nothing can be pruned now: {}", status.message)));
            }
            let orphans = || status.strays.iter().filter(|stray| stray.kind == StrayKind::Orphan);
            let mut pruned = Vec::new();
            for id in std::collections::BTreeSet::from_iter(&request.confirm) {
                let resources = Vec::from_iter(orphans().filter(|it| it.id == *id).map(|it| it.resource.clone()));
                if resources.is_empty() {
                    let fix = choices(id.as_str(), orphans().map(|Stray { id, .. }| id));
                    return Err(Reason::NotFound.because(format!("Environment `{site}` has no orphan `{id}`; {fix}")));
                }
                transaction.audit(
                    "prune",
                    Kind::Environment,
                    site,
                    format!("{id}: {} (confirmed)", resources.join(", ")),
                );
                pruned.push(Pruned { id: id.clone(), resources, problem: None });
            }
            if pruned.is_empty() {
                return Err(Reason::Invalid.because("name each orphan to destroy in `confirm`"));
            }
            let tasks = pruned.iter().map(|orphan| Task::Prune(orphan.id.clone())).collect();
            (self.send(&mut transaction, site, tasks).await?, pruned)
        });
        let (errands, mut pruned) = sent?;
        for (orphan, answer) in pruned.iter_mut().zip(self.answers(principal, site, &errands).await?) {
            orphan.problem = match answer {
                Some(Answer::Pruned) => None,
                Some(Answer::Failed(why)) => Some(why),
                _ => Some("the agent is still at it; `fractald get audit` will have the outcome".to_owned()),
            };
        }
        Ok(pruned)
    }
}
