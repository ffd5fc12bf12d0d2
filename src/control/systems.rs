//! Changing a Live System. Every way in ends in [`Reviser::revise`]: compile, ask for consent, store.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Result, access, approvals, consent, exports, governance, history,
    placement::{forget, save},
    records::{self, ALL, System},
    sources,
    transaction::Transaction,
    versions,
};
use crate::{
    catalog::Catalog,
    compiler::{self, Compiled, Library, Plan, Request, Subject, Wishes},
    model::{
        api::{Kind, Options, Outcome, Reason, Refusal, Verb},
        documents::{LiveSystem, Manifest, Policy},
        fractal::Invocation,
        history::{Entry, Hold},
        intent::Intent,
        limits,
        names::{ComponentPath, SystemRef},
        problem::{Diagnostic, Path, Problem},
        selector::Lock,
        system::SystemSpec,
    },
};

/// The inner error is the user's to fix.
pub(super) type Checked<T> = Result<std::result::Result<T, Vec<Problem>>>;

/// Changes systems within one transaction.
pub(super) struct Reviser<'a> {
    pub transaction: &'a mut Transaction,
    pub options: &'a Options,
    pub library: Library,
    pub catalog: Catalog,
    pub policies: Vec<Policy>,
    /// The way that its changes come in, for the history.
    cause: String,
    pub(super) growth: governance::Growth,
    /// Systems that link to one that has changed, each with that one's name.
    followers: BTreeMap<SystemRef, String>,
    /// Why each component has its Offer, by system.
    pub reasons: BTreeMap<String, BTreeMap<ComponentPath, String>>,
}

/// A system as it is wanted.
pub(super) struct Revision {
    /// Stamped.
    pub document: LiveSystem,
    pub stored: Option<System>,
    pub wishes: Wishes,
    /// The earlier lists of operations, if they are not to stay as they are.
    pub history: Option<Vec<Vec<Invocation>>>,
    /// What ranges are to stand for, if not for what they did.
    pub versions: Option<Lock>,
    /// Set if this is a rollback.
    pub rollback: Option<Hold>,
}

impl Revision {
    /// The same document once more.
    pub fn of(stored: System) -> Self {
        Self::new(stored.document.clone(), Some(stored), Wishes::default())
    }

    pub fn new(document: LiveSystem, stored: Option<System>, wishes: Wishes) -> Self {
        Self { document, stored, wishes, history: None, versions: None, rollback: None }
    }

    pub fn with_spec(mut self, spec: SystemSpec) -> Self {
        let metadata = &mut self.document.metadata;
        metadata.generation = metadata.generation.map(|generation| generation + u64::from(self.document.spec != spec));
        self.document.spec = spec;
        self
    }
}

pub(super) fn verb<T: PartialEq>(stored: Option<&T>, new: &T) -> Verb {
    match stored {
        None => Verb::Created,
        Some(stored) if stored == new => Verb::Unchanged,
        Some(_) => Verb::Configured,
    }
}

pub(super) fn unlocated(problems: Vec<Problem>) -> Refusal {
    problems.into_iter().map(|problem| Diagnostic::from(problem.message)).collect::<Vec<_>>().into()
}

impl<'a> Reviser<'a> {
    pub async fn new(transaction: &'a mut Transaction, options: &'a Options) -> Result<Self> {
        limits::check_remark("reason", &options.reason).map_err(|cause| Reason::Invalid.because(cause))?;
        Ok(Self {
            cause: "apply".to_owned(),
            catalog: sources::catalog(transaction).await?,
            policies: transaction.scan(&records::policy(ALL)).await?,
            transaction,
            options,
            library: Library::default(),
            growth: governance::Growth::default(),
            followers: BTreeMap::new(),
            reasons: BTreeMap::new(),
        })
    }

    pub fn because(self, cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), ..self }
    }

    /// Forgets the changes so far, which may have been taken back, and keeps what it has loaded.
    pub fn start_afresh(&mut self, options: &'a Options) {
        (self.options, self.growth) = (options, governance::Growth::default());
        self.followers.clear();
        self.reasons.clear();
    }

    pub async fn stored(&mut self, name: &str) -> Result<System> {
        self.transaction.require(&records::system(name), Kind::LiveSystem, name).await
    }

    /// One system's change with all that follows from it, for a request that has no file to point into.
    pub async fn revise_alone(mut self, revision: Revision) -> Result<Outcome> {
        let mut outcome = self.revise(revision).await?.map_err(unlocated)?;
        for other in self.follow().await?.map_err(|(_, problems)| unlocated(problems))? {
            outcome.warnings.push(format!("LiveSystem `{}` links to it, and changes too", other.name));
        }
        let exceeded = self.exceeded_quotas().await?;
        if !exceeded.is_empty() {
            return Err(Vec::from_iter(exceeded.into_iter().map(|(_, message)| Diagnostic::from(message))).into());
        }
        if self.options.dry_run {
            self.transaction.discard();
        }
        Ok(outcome)
    }

    pub async fn revise(
        &mut self,
        Revision { mut document, stored, mut wishes, history, versions, rollback }: Revision,
    ) -> Checked<Outcome> {
        let (name, uid) = (document.full_name(), document.metadata.uid.unwrap_or_default());
        let mut stored = stored;
        if let Some(stored) = &mut stored {
            if stored.deleting {
                let message = format!("LiveSystem `{name}` is being deleted; its name is free once that is done");
                return Ok(Err(vec![Path::of("metadata.name").problem(message)]));
            }
            if let Some(objection) = history::objection(stored, &document.spec).filter(|_| rollback.is_none()) {
                return Ok(Err(vec![objection]));
            }
            let outline = sources::outline(self.transaction, stored).await?;
            if stored.document == document && versions.is_none() {
                let subject = Subject { system: &stored.document, intents: &stored.intents, outline: &outline };
                let before =
                    self.policies.iter().flat_map(|policy| compiler::violations(policy, subject, &self.catalog));
                wishes.tolerated = before.collect();
            }
            stored.outline = Some(outline);
        }
        self.library.lock = versions.or_else(|| Some(stored.as_ref()?.versions.clone())).unwrap_or_default();
        let versions = match versions::load(self.transaction, &mut self.library, document.spec.selectors()).await? {
            Ok(used) => used,
            Err(cause) => return Ok(Err(vec![Path::of("spec").problem(cause)])),
        };
        wishes.unclaimed = super::findings::addresses(self.transaction, &document).await?;
        let Compiled { plan, outline, operations, reasons, violations } =
            match self.compile(&document, stored.as_ref(), &wishes).await? {
                Ok(compiled) => compiled,
                Err(problems) => return Ok(Err(problems)),
            };
        let before = stored.iter().flat_map(|stored| &stored.outline).flat_map(|outline| &outline.restricted);
        access::documents::authorize_runs(&self.transaction.caller, &name, before, &outline.restricted)?;
        let Plan { mut intents, mut changes, foreign } = plan;
        let mut refused = consent::missing(&name, &changes, self.options);
        refused.extend(super::decommission::cordoned(self.transaction, stored.as_ref(), &intents).await?);
        let (old, new) = (stored.as_ref(), (&document, &intents[..]));
        refused.extend(super::terms::refusals(self.transaction, old.map(|old| &old.document.spec), new).await?);
        refused.extend(super::findings::refusals(self.transaction, old, &intents).await?);
        refused.extend(super::pauses::escapes(self.transaction, old, &intents).await?);
        refused.extend(super::adoption::refusals(self.transaction, old, new, &mut changes, self.options).await?);
        if !refused.is_empty() {
            return Ok(Err(refused));
        }
        drop_unseen_tombstones(self.transaction, &mut intents).await?;
        document.spec.operations = Some(operations).filter(|list| !list.is_empty());
        let same_list = |stored: &&System| stored.document.spec.operations == document.spec.operations;
        let history = match stored.as_ref().filter(same_list) {
            // Only the list was given anew, and it came out the same.
            Some(stored) => {
                let restamped = document.clone().stamped(stored.document.stamp());
                document = if restamped == stored.document { restamped } else { document };
                stored.history.clone()
            }
            None => {
                // Compiling alone may have shortened the list, and a copy from before that is out of date.
                let next = stored.as_ref().and_then(|stored| stored.document.metadata.generation).map(|it| it + 1);
                document.metadata.generation = document.metadata.generation.max(next);
                history.unwrap_or_default()
            }
        };
        let (revision, outline) = (stored.as_ref().map_or(0, |stored| stored.revision), Some(outline));
        let rollback = rollback.or_else(|| stored.as_ref()?.rollback.clone());
        let system = System { uid, document, deleting: false, intents, outline, history, versions, revision, rollback };
        let (verb, warnings) = (verb(stored.as_ref(), &system), violations.iter().map(ToString::to_string).collect());
        let mut outcome = Outcome { components: changes, warnings, ..Outcome::of(Kind::LiveSystem, &name, verb) };
        if verb != Verb::Unchanged {
            self.store(stored.as_ref(), system, foreign, &mut outcome).await?;
            self.followers
                .extend(stored.iter().flat_map(exports::consumers).map(|other| (other.clone(), name.clone())));
        }
        self.reasons.insert(name, reasons);
        Ok(Ok(outcome))
    }

    pub(super) async fn compile(
        &mut self,
        document: &LiveSystem,
        stored: Option<&System>,
        wishes: &Wishes,
    ) -> Checked<Compiled> {
        let (spec, group) = (&document.spec, &document.metadata.group);
        let environments = sources::environments(self.transaction, spec.environments().collect()).await?;
        let (mut addresses, mut problems) = (BTreeMap::new(), Vec::new());
        for (site, environment) in &environments {
            if !environment.spec.groups.contains(group) {
                let message =
                    format!("group `{group}` may not use Environment `{site}`; add it to that Environment's `groups`");
                problems.push(Path::of("spec.environment").problem(message));
            }
            if environment.spec.networks.values().any(|network| network.subnet.is_some()) {
                addresses.insert(
                    site.clone(),
                    BTreeSet::from_iter(self.transaction.scan(&records::address(site, ALL)).await?),
                );
            }
        }
        let imports = match exports::imports(self.transaction, document, stored).await? {
            Ok(imports) => imports,
            Err(found) => return Ok(Err([problems, found].concat())),
        };
        let compiled = compiler::compile(&Request {
            system: document,
            uid: document.metadata.uid.unwrap_or_default(),
            library: &self.library,
            catalog: &self.catalog,
            policies: &self.policies,
            environments: &environments,
            imports: &imports,
            addresses: &addresses,
            previous: stored.map_or(&[], |stored| &stored.intents),
            wishes,
        });
        Ok(match compiled {
            Ok(compiled) => crate::model::problem::verdict(compiled, problems),
            Err(found) => Err([problems, found].concat()),
        })
    }

    /// With its history, its audit entry and, behind a gate, its preview for the approvers.
    pub(super) async fn store(
        &mut self,
        old: Option<&System>,
        mut new: System,
        foreign: exports::Foreign,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let (transaction, reason) = (&mut *self.transaction, &self.options.reason);
        let gates = approvals::note(transaction, old, &new, outcome).await?;
        if transaction.gated.cause.is_empty() {
            (transaction.gated.cause, transaction.gated.reason) = (self.cause.clone(), reason.clone());
        }
        let warn = |gate| format!("this change of `{}` needs an approval in Environment `{gate}`", outcome.name);
        outcome.warnings.extend(Vec::from_iter(gates.iter().filter(|_| self.options.dry_run).map(warn)));
        let changes = consent::summary(&outcome.components);
        let detail = if reason.is_empty() { changes.clone() } else { format!("{changes}; reason: {reason}") };
        if !new.deleting {
            if let Some(old) = old.filter(|old| old.revision == 0) {
                history::begin(transaction, old);
                new.revision = 1;
            }
            new.revision += 1;
            let (by, cause, reason) = (transaction.caller.name.clone(), self.cause.clone(), reason.clone());
            let entry = Entry {
                revision: new.revision,
                at: transaction.now,
                by,
                cause,
                reason,
                fractal: new.fractal(),
                changes,
            };
            history::keep(transaction, &new, entry);
        }
        save(transaction, old, &new);
        self.growth.note(old, &new, &self.catalog);
        exports::register(transaction, old, &new, foreign).await?;
        transaction.audit(outcome.verb.as_str(), Kind::LiveSystem, &outcome.name, detail.trim_start_matches("; "));
        Ok(())
    }

    /// Compiles again each system that links to a changed one. That is what keeps an export, and its grant,
    /// in place while it has consumers. An error comes with the name of the changed system.
    pub async fn follow(&mut self) -> Result<std::result::Result<Vec<Outcome>, (String, Vec<Problem>)>> {
        const ROUNDS: usize = 16;
        let (mut outcomes, mut rounds) = (Vec::new(), BTreeMap::<SystemRef, usize>::new());
        while let Some((follower, owner)) = self.followers.pop_first() {
            let is_seen = self.transaction.caller.sees(&follower.group);
            let blame = |cause: &str| {
                Path::of("spec").problem(if is_seen {
                    format!("LiveSystem `{follower}` links to `{owner}`, and would break: {cause}")
                } else {
                    format!("a LiveSystem of group `{}` links to `{owner}`, and would break", follower.group)
                })
            };
            let round = rounds.entry(follower.clone()).or_default();
            *round += 1;
            if *round > ROUNDS {
                return Ok(Err((owner.clone(), vec![blame("the two keep replacing each other's components")])));
            }
            let stored = self.stored(&follower.to_string()).await?;
            match self.revise(Revision::of(stored)).await? {
                Ok(outcome) => outcomes.extend((is_seen && outcome.verb != Verb::Unchanged).then_some(outcome)),
                Err(problems) => {
                    return Ok(Err((owner.clone(), problems.iter().map(|problem| blame(&problem.message)).collect())));
                }
            }
        }
        Ok(Ok(outcomes))
    }

    /// Tombstones every component. The record, and so the name, stays until the last is confirmed gone.
    pub async fn delete(&mut self, name: &str) -> Result<Outcome> {
        let stored = self.stored(name).await?;
        exports::require_unused(self.transaction, &stored)?;
        let Plan { mut intents, changes, foreign } = compiler::removal(&stored.intents, stored.uid, &self.catalog);
        drop_unseen_tombstones(self.transaction, &mut intents).await?;
        let refused = consent::missing(name, &changes, self.options);
        if !refused.is_empty() {
            return Err(unlocated(refused));
        }
        let mut outcome = Outcome { components: changes, ..Outcome::of(Kind::LiveSystem, name, Verb::Deleting) };
        if !stored.deleting {
            self.store(Some(&stored), System { deleting: true, intents, ..stored.clone() }, foreign, &mut outcome)
                .await?;
        }
        Ok(outcome)
    }
}

/// Where no agent has ever had the lease, nothing can exist, and nobody would confirm its removal.
pub(super) async fn drop_unseen_tombstones(transaction: &mut Transaction, intents: &mut Vec<Intent>) -> Result<()> {
    let tombstoned = intents.iter().filter(|intent| !intent.is_live()).map(|intent| intent.environment.clone());
    for environment in tombstoned.collect::<BTreeSet<_>>() {
        if transaction.get(&records::lease(&environment)).await?.is_none() {
            let unseen = intents.iter().filter(|intent| !intent.is_live() && intent.environment == environment);
            for id in Vec::from_iter(unseen.map(|intent| intent.id.clone())) {
                forget(intents, &id);
            }
        }
    }
    Ok(())
}
