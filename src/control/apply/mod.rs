//! `apply`: all documents or none, in any order.

mod alerts;
mod instantiate;
mod members;
mod offers;
mod publish;
mod rollouts;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Serialize, de::DeserializeOwned};

use super::{
    Control, Permission, Principal, Result,
    access::{self, sight},
    approvals::Deferred,
    bundle::Bundle,
    governance,
    records::{self, ALL, Key, System},
    systems::{self, Reviser},
    transact,
    transaction::Transaction,
};
use crate::{
    compiler,
    model::{
        api::{Apply, Kind, Options, Outcome, Verb},
        documents::{DocumentKind, Manifest, ResourceGroup, Stamp},
        intent::Intent,
        limits,
        names::GroupName,
        problem::{Diagnostic, Path, Problem, choices},
        source::{Origin, SourceFile},
    },
};

/// What a request would come to.
#[derive(Default)]
pub struct Trial {
    pub documents: usize,
    pub outcomes: Vec<Outcome>,
    /// The systems that could not be compiled without what is assumed.
    pub uncompiled: Vec<String>,
    /// Documents that are referred to and were not given.
    pub assumed: BTreeSet<String>,
    /// In dependency order.
    pub systems: BTreeMap<String, Vec<Rendered>>,
}

/// How much of a [`Trial`] is wanted.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    Verdict,
    /// Its `systems` too.
    Components,
}

/// One compiled component.
pub struct Rendered {
    /// As rules see it.
    pub view: serde_json::Value,
    /// Why it has its Offer.
    pub reason: String,
}

/// What a request makes of a document that is referred to and does not exist.
#[derive(Clone, Copy, PartialEq)]
enum Missing {
    Refuse,
    Assume,
}

impl Control {
    pub async fn apply(&self, principal: &Principal, request: &Apply) -> Result<Vec<Outcome>> {
        self.begin(principal, Permission::SignedIn).await?;
        let bundle = Bundle::read(&request.files);
        transact!(self.begin(principal, Permission::SignedIn), |transaction| {
            self.apply_in(&mut transaction, request, &bundle).await?
        })
    }

    /// `bundle` is what the request's files hold.
    pub(super) async fn apply_in(
        &self,
        transaction: &mut Transaction,
        request: &Apply,
        bundle: &Bundle,
    ) -> Result<Vec<Outcome>> {
        access::documents::authorize(transaction, bundle).await?;
        transaction.gated.request = Some(Deferred::Apply(request.clone()));
        let outcomes = Applying::run(self, transaction, bundle, &request.options, Missing::Refuse).await?.outcomes;
        if request.options.dry_run {
            transaction.discard();
        }
        Ok(outcomes)
    }

    /// A dry run of the last of `requests`, after the others. It takes a missing document to exist elsewhere.
    pub async fn try_out(&self, principal: &Principal, requests: &[&[SourceFile]], depth: Depth) -> Result<Trial> {
        let mut transaction = self.begin(principal, Permission::Admin).await?;
        let (options, mut trial) = (Options { dry_run: true, ..Options::default() }, Trial::default());
        for files in requests {
            let bundle = Bundle::read(files);
            let Applying { mut reviser, outcomes, assumed, broken, .. } =
                Applying::run(self, &mut transaction, &bundle, &options, Missing::Assume).await?;
            let mut systems = BTreeMap::new();
            for (name, reasons) in
                std::mem::take(&mut reviser.reasons).into_iter().filter(|_| depth == Depth::Components)
            {
                let System { intents, outline, .. } = reviser.stored(&name).await?;
                let outline = outline.unwrap_or_default();
                let render = |intent: &Intent| Rendered {
                    view: compiler::view(intent, &outline, &reviser.catalog),
                    reason: reasons.get(&intent.name).cloned().unwrap_or_default(),
                };
                let declared = intents.iter().filter(|intent| intent.is_declared());
                systems.insert(name, declared.map(render).collect());
            }
            let uncompiled = broken.into_iter().map(|(_, name)| name).collect();
            trial = Trial { documents: bundle.documents(), outcomes, uncompiled, assumed, systems };
        }
        Ok(trial)
    }
}

struct Applying<'a> {
    control: &'a Control,
    reviser: Reviser<'a>,
    bundle: &'a Bundle,
    missing: Missing,
    assumed: BTreeSet<String>,
    /// The request's documents that were not stored. What refers to one is not blamed as well.
    broken: BTreeSet<(DocumentKind, String)>,
    /// Of the request's systems so far.
    components: usize,
    outcomes: Vec<Outcome>,
    diagnostics: Vec<Diagnostic>,
}

impl<'a> Applying<'a> {
    async fn run(
        control: &'a Control,
        transaction: &'a mut Transaction,
        bundle: &'a Bundle,
        options: &'a Options,
        missing: Missing,
    ) -> Result<Self> {
        let mut applying = Self {
            control,
            reviser: Reviser::new(transaction, options).await?,
            bundle,
            missing,
            assumed: BTreeSet::new(),
            broken: bundle.broken.clone(),
            components: 0,
            outcomes: Vec::new(),
            diagnostics: bundle.diagnostics.clone(),
        };
        applying.apply().await?;
        if applying.diagnostics.is_empty() { Ok(applying) } else { Err(applying.diagnostics.into()) }
    }

    async fn apply(&mut self) -> Result<()> {
        let (bundle, mut edited) = (self.bundle, Vec::new());
        for (group, origin) in &bundle.groups {
            self.store(&records::group(group.full_name()), group, origin).await?;
        }
        self.store_accounts().await?;
        let edited_offers = self.store_offers().await?;
        for (environment, origin) in &bundle.environments {
            let unknown = |(index, name): (usize, &String)| {
                Some(Path::of("spec.prefer").key(index).problem(self.reviser.catalog.offer(name).err()?))
            };
            self.refuse(origin, Vec::from_iter(environment.spec.prefer.iter().enumerate().filter_map(unknown)));
            self.check_approvers(environment, origin).await?;
            let verb = self.store(&records::environment(environment.full_name()), environment, origin).await?;
            if verb == Verb::Configured {
                // Its agent must hear of its drift policy, even if no intent changes.
                self.reviser.transaction.put(&records::head(environment.full_name()), &());
                edited.push((environment, origin));
            }
        }
        self.store_policies().await?;
        self.publish_all().await?;
        self.instantiate_all().await?;
        self.store_alert_rules().await?;
        for (offer, origin) in edited_offers {
            self.follow_offer(offer, origin).await?;
        }
        if self.diagnostics.is_empty() {
            self.settle().await?;
        }
        if self.diagnostics.is_empty() {
            self.start_rollouts(&edited).await?;
            self.warn().await?;
        }
        Ok(())
    }

    async fn store_policies(&mut self) -> Result<()> {
        for (policy, origin) in &self.bundle.policies {
            // A misspelt scope would switch the Policy off.
            for (index, group) in policy.spec.groups.iter().flatten().enumerate() {
                self.referred(records::group, group.to_string(), origin, Path::of("spec.groups").key(index)).await?;
            }
            for (index, site) in policy.spec.environments.iter().flatten().enumerate() {
                self.referred(records::environment, site.to_string(), origin, Path::of("spec.environments").key(index))
                    .await?;
            }
            let problems = compiler::check_policy(&policy.spec, &self.reviser.catalog);
            if problems.is_empty() {
                self.store(&records::policy(policy.full_name()), policy, origin).await?;
            }
            self.refuse(origin, problems);
        }
        self.reviser.policies = self.reviser.transaction.scan(&records::policy(ALL)).await?;
        Ok(())
    }

    /// A new Policy or a lower quota destroys nothing, and says what is against it.
    async fn warn(&mut self) -> Result<()> {
        let Reviser { transaction, catalog, .. } = &mut self.reviser;
        let policies = Vec::from_iter(self.bundle.policies.iter().map(|(policy, _)| policy.clone()));
        let mut warnings = BTreeMap::new();
        for (policy, found) in policies.iter().zip(governance::violations(transaction, &policies, catalog).await?) {
            let mut shown: Vec<String> = found.iter().take(limits::PROBLEMS).map(ToString::to_string).collect();
            let (name, more) = (policy.full_name(), found.len() - shown.len());
            shown.extend((more > 0).then(|| format!("{more} more; `fractald describe policy {name}` lists them all")));
            warnings.insert((Kind::Policy, name), shown);
        }
        for (group, _) in self.bundle.groups.iter().filter(|(group, _)| group.spec.quota != Default::default()) {
            let (name, used) =
                (&group.metadata.name, governance::used(transaction, &group.metadata.name, catalog).await?);
            let exceeded = used.against(&group.spec.quota).into_iter().filter(|dimension| dimension.is_exceeded());
            let shown = exceeded
                .map(|it| format!("group `{name}` is past its quota of {}, at {it}, and can add no more", it.name));
            warnings.insert((Kind::ResourceGroup, group.full_name()), shown.collect());
        }
        for outcome in &mut self.outcomes {
            outcome.warnings.extend(warnings.remove(&(outcome.kind, outcome.name.clone())).unwrap_or_default());
        }
        Ok(())
    }

    fn refuse(&mut self, origin: &Origin, problems: impl IntoIterator<Item = Problem>) {
        self.diagnostics.extend(problems.into_iter().map(|problem| origin.diagnose(problem)));
    }

    /// `given` with the server's part of the metadata. Refuses an edit of a copy that is out of date.
    fn stamp<D: Manifest>(&mut self, given: &D, stored: Option<&D>, origin: &Origin) -> D {
        let Some(stored) = stored else {
            let (uid, created_at) = (Some(self.control.random.uuid()), Some(self.reviser.transaction.now));
            return given.clone().stamped(Stamp { uid, generation: Some(1), created_at });
        };
        let (read, current) = (given.stamp(), stored.stamp());
        let document = given.clone().stamped(current);
        if document == *stored {
            return document;
        }
        if let (Some(old), Some(new)) = (read.generation, current.generation)
            && read.uid == current.uid
            && old != new
        {
            let message = format!(
                "{} `{}` is at generation {new}, and this is a copy of generation {old}; get it again, or remove \
                 `generation` to overwrite the changes since",
                D::KIND,
                given.full_name()
            );
            self.refuse(origin, [Path::of("metadata.generation").problem(message)]);
        }
        document.stamped(Stamp { generation: current.generation.map(|generation| generation + 1), ..current })
    }

    async fn store<D: Manifest + Serialize + DeserializeOwned>(
        &mut self,
        key: &Key<D>,
        given: &D,
        origin: &Origin,
    ) -> Result<Verb> {
        let stored = self.reviser.transaction.get(key).await?;
        let document = self.stamp(given, stored.as_ref(), origin);
        let verb = systems::verb(stored.as_ref(), &document);
        if verb != Verb::Unchanged {
            self.reviser.transaction.put(key, &document);
            self.reviser.transaction.audit(
                verb.as_str(),
                D::KIND.into(),
                given.full_name(),
                &self.reviser.options.reason,
            );
        }
        self.outcomes.push(Outcome::of(D::KIND.into(), given.full_name(), verb));
        Ok(verb)
    }

    /// A document that another refers to at `at`.
    async fn referred<D: Manifest + DeserializeOwned>(
        &mut self,
        key: fn(String) -> Key<D>,
        name: String,
        origin: &Origin,
        at: Path,
    ) -> Result<Option<D>> {
        let found = self.reviser.transaction.get(&key(name.clone())).await?;
        if found.is_none() && !self.excuse(D::KIND, &name) {
            self.refuse_unknown(D::KIND, &name, origin, at).await?;
        }
        Ok(found)
    }

    /// Also for what the caller may not know of.
    async fn refuse_unknown(&mut self, kind: DocumentKind, name: &str, origin: &Origin, at: Path) -> Result<()> {
        let known = sight::names(self.reviser.transaction, kind.into()).await?;
        let fix = if known.is_empty() { "apply it first, or with this one".to_owned() } else { choices(name, known) };
        self.refuse(origin, [at.problem(format!("there is no {kind} `{name}`; {fix}"))]);
        Ok(())
    }

    /// Whether a missing document is no error of the one that refers to it.
    fn excuse(&mut self, kind: DocumentKind, name: &str) -> bool {
        if self.bundle.incomplete || self.broken.contains(&(kind, name.to_owned())) {
            return true;
        }
        self.assumed.extend((self.missing == Missing::Assume).then(|| format!("{kind} `{name}`")));
        self.missing == Missing::Assume
    }

    async fn require_group(&mut self, group: &GroupName, origin: &Origin) -> Result<Option<ResourceGroup>> {
        self.referred(records::group, group.to_string(), origin, Path::of("metadata.group")).await
    }
}
