//! `apply`: all documents or none, in any order.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Serialize, de::DeserializeOwned};

use super::{
    Control, Permission, Principal, Result,
    bundle::Bundle,
    records::{self, ALL, Key},
    systems::{self, Sources},
    transact,
    transaction::Transaction,
};
use crate::{
    compiler,
    model::{
        api::{Apply, Kind, Options, Outcome, Verb},
        documents::{Environment, Fractal, LiveSystem, Manifest, Stamp},
        json, limits,
        names::GroupName,
        problem::{Diagnostic, Path, Problem, choices},
        source::{Origin, SourceFile},
    },
};

/// What `validate` found in order.
pub struct Validated {
    pub documents: usize,
    /// Documents that are referred to and were not given.
    pub assumed: BTreeSet<String>,
}

impl Control {
    pub async fn apply(&self, principal: &Principal, request: &Apply) -> Result<Vec<Outcome>> {
        self.begin(principal, Permission::Change).await?;
        let bundle = Bundle::read(&request.files);
        transact!(self.begin(principal, Permission::Change), |transaction| {
            Applying::new(self, &mut transaction, &bundle, &request.options, None).run().await?.0
        })
    }

    /// A dry run that takes a missing document to exist elsewhere.
    pub async fn validate(&self, principal: &Principal, files: &[SourceFile]) -> Result<Validated> {
        let mut transaction = self.begin(principal, Permission::Read).await?;
        let (bundle, options) = (Bundle::read(files), Options { dry_run: true, confirm: Vec::new() });
        let (_, assumed) =
            Applying::new(self, &mut transaction, &bundle, &options, Some(BTreeSet::new())).run().await?;
        let documents = bundle.groups.len() + bundle.environments.len() + bundle.fractals.len() + bundle.systems.len();
        Ok(Validated { documents, assumed })
    }
}

struct Applying<'a> {
    control: &'a Control,
    transaction: &'a mut Transaction,
    bundle: &'a Bundle,
    options: &'a Options,
    /// `None` makes a missing document an error.
    assumed: Option<BTreeSet<String>>,
    /// Of the request's systems so far.
    components: usize,
    outcomes: Vec<Outcome>,
    diagnostics: Vec<Diagnostic>,
}

impl<'a> Applying<'a> {
    fn new(
        control: &'a Control,
        transaction: &'a mut Transaction,
        bundle: &'a Bundle,
        options: &'a Options,
        assumed: Option<BTreeSet<String>>,
    ) -> Self {
        Self {
            control,
            transaction,
            bundle,
            options,
            assumed,
            components: 0,
            outcomes: Vec::new(),
            diagnostics: bundle.diagnostics.clone(),
        }
    }

    async fn run(mut self) -> Result<(Vec<Outcome>, BTreeSet<String>)> {
        let bundle = self.bundle;
        for (group, origin) in &bundle.groups {
            self.store(&records::group(group.full_name()), group, origin).await?;
        }
        let mut edited = Vec::new();
        for (environment, origin) in &bundle.environments {
            if self.store(&records::environment(environment.full_name()), environment, origin).await?
                == Verb::Configured
            {
                edited.push((environment, origin));
            }
        }
        for (fractal, origin) in &bundle.fractals {
            self.publish(fractal, origin).await?;
        }
        for (system, origin) in &bundle.systems {
            if self.diagnostics.len() < limits::PROBLEMS && self.components <= limits::COMPONENTS_IN_A_REQUEST {
                self.instantiate(system, origin).await?;
            }
        }
        let mut compiled = bundle.systems.iter().map(|(system, _)| system.full_name()).collect();
        for (environment, origin) in edited {
            self.follow(environment, origin, &mut compiled).await?;
        }
        if !self.diagnostics.is_empty() {
            return Err(self.diagnostics.into());
        }
        if self.options.dry_run {
            self.transaction.discard();
        }
        Ok((self.outcomes, self.assumed.unwrap_or_default()))
    }

    fn refuse(&mut self, origin: &Origin, problems: impl IntoIterator<Item = Problem>) {
        self.diagnostics.extend(problems.into_iter().map(|problem| origin.diagnose(problem)));
    }

    /// `given` with the server's part of the metadata. Refuses an edit of a copy that is out of date.
    fn stamp<D: Manifest>(&mut self, given: &D, stored: Option<&D>, origin: &Origin) -> D {
        let Some(stored) = stored else {
            let (uid, created_at) = (Some(self.control.random.uuid()), Some(self.transaction.now));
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
        let stored = self.transaction.get(key).await?;
        let document = self.stamp(given, stored.as_ref(), origin);
        let verb = systems::verb(stored.as_ref(), &document);
        if verb != Verb::Unchanged {
            self.transaction.put(key, &document);
            self.transaction.audit(verb.as_str(), D::KIND.into(), given.full_name(), "");
        }
        self.outcomes.push(Outcome { kind: D::KIND.into(), name: given.full_name(), verb, components: Vec::new() });
        Ok(verb)
    }

    /// A document that another refers to at `at`. `key` gives its key, and with a prefix its neighbours.
    async fn referred<D: Manifest + DeserializeOwned>(
        &mut self,
        key: fn(String) -> Key<D>,
        name: String,
        origin: &Origin,
        at: Path,
    ) -> Result<Option<D>> {
        let found = self.transaction.get(&key(name.clone())).await?;
        if found.is_some() || self.bundle.excuses(D::KIND, &name) {
            return Ok(found);
        }
        if let Some(assumed) = &mut self.assumed {
            assumed.insert(format!("{} `{name}`", D::KIND));
            return Ok(None);
        }
        let known = self.transaction.scan(&key(ALL.to_owned())).await?;
        let fix = if known.is_empty() {
            "apply it first, or with this one".to_owned()
        } else {
            choices(&name, known.iter().map(D::full_name))
        };
        self.refuse(origin, [at.problem(format!("there is no {} `{name}`; {fix}", D::KIND))]);
        Ok(None)
    }

    async fn require_group(&mut self, group: &GroupName, origin: &Origin) -> Result<()> {
        self.referred(records::group, group.to_string(), origin, Path::of("metadata.group")).await.map(drop)
    }

    async fn publish(&mut self, fractal: &Fractal, origin: &Origin) -> Result<()> {
        let (key, name) = (records::fractal(fractal.full_name()), fractal.full_name());
        self.require_group(&fractal.metadata.group, origin).await?;
        let published = self.transaction.get(&key).await?.or(self.transaction.get(&records::retired(&name)).await?);
        if let Some(published) = published.filter(|published| published.spec != fractal.spec) {
            let differences = crate::diff::diff(&json(&fractal.spec), &json(&published.spec), |_| {
                crate::model::report::Impact::InPlace
            });
            let example =
                differences.first().map(|change| format!(" (`spec.{}` differs)", change.field)).unwrap_or_default();
            let message = format!(
                "Fractal `{name}` was published with other content{example}; versions are immutable, so raise `version`"
            );
            self.refuse(origin, [Path::of("metadata.version").problem(message)]);
            return Ok(());
        }
        self.store(&key, fractal, origin).await.map(drop)
    }

    async fn instantiate(&mut self, given: &LiveSystem, origin: &Origin) -> Result<()> {
        let (spec, group) = (&given.spec, &given.metadata.group);
        self.require_group(group, origin).await?;
        let fractal =
            self.referred(records::fractal, spec.fractal.to_string(), origin, Path::of("spec.fractal")).await?;
        let placements =
            spec.placement.iter().map(|(component, site)| (site, Path::of("spec.placement").key(component)));
        let mut environments = BTreeMap::new();
        for (site, at) in
            placements.chain([(&spec.environment, Path::of("spec.environment"))]).collect::<BTreeMap<_, _>>()
        {
            let found = self.referred(records::environment, site.to_string(), origin, at).await?;
            environments.extend(found.map(|environment| (site.clone(), environment)));
        }
        let Some(fractal) = fractal else { return Ok(()) };
        self.components += fractal.spec.blueprint.components.len();
        if self.components > limits::COMPONENTS_IN_A_REQUEST {
            let limit = limits::COMPONENTS_IN_A_REQUEST;
            let message = format!("with this system the request is past the limit of {limit} components; split it");
            self.refuse(origin, [Path::of("metadata.name").problem(message)]);
            return Ok(());
        }

        let stored = self.transaction.get(&records::system(given.full_name())).await?;
        let old = stored.as_ref().map(|stored| &stored.document);
        // Ending a share keeps a team from starting on a Fractal, not from running what it has.
        if spec.fractal.group != *group && old.is_none_or(|old| old.spec.fractal != spec.fractal) {
            let owner = self.transaction.get(&records::group(&spec.fractal.group)).await?;
            if owner.is_some_and(|owner| !owner.spec.shares(&spec.fractal.name, group)) {
                let (owner, name) = (&spec.fractal.group, &spec.fractal.name);
                let message = format!(
                    "group `{owner}` does not share `{name}` with `{group}`; add it to `share` of ResourceGroup `{owner}`"
                );
                self.refuse(origin, [Path::of("spec.fractal").problem(message)]);
            }
        }
        if spec.environments().any(|site| !environments.contains_key(site)) {
            self.refuse(origin, compiler::check_without_environment(given, &fractal.spec).err().unwrap_or_default());
            return Ok(());
        }
        let mut document = given.clone();
        if let (None, Some(old)) = (&spec.operations, old) {
            self.refuse(origin, compiler::overridden_inputs(&fractal.spec, &old.spec, spec));
            document.spec.operations.clone_from(&old.spec.operations);
        }
        document.spec.operations.take_if(|list| list.is_empty());
        let document = self.stamp(&document, old, origin);
        match systems::revise(self.transaction, document, stored, &Sources { fractal, environments }, self.options)
            .await?
        {
            Ok(outcome) => self.outcomes.push(outcome),
            Err(problems) => self.refuse(origin, problems),
        }
        Ok(())
    }

    /// Compiles the systems of an edited Environment again, in the same commit.
    async fn follow(
        &mut self,
        environment: &Environment,
        origin: &Origin,
        compiled: &mut BTreeSet<String>,
    ) -> Result<()> {
        for placed in self.transaction.scan(&records::placed(environment.full_name(), ALL)).await? {
            let system = self.transaction.require(&records::system(&placed), Kind::LiveSystem, &placed).await?;
            if system.deleting || !compiled.insert(placed.to_string()) {
                continue;
            }
            let sources = Sources::load(self.transaction, &system.document).await?;
            match systems::revise(self.transaction, system.document.clone(), Some(system), &sources, self.options)
                .await?
            {
                Ok(outcome) => self.outcomes.extend((outcome.verb != Verb::Unchanged).then_some(outcome)),
                Err(problems) => {
                    let blame = |problem: Problem| {
                        Path::of("spec")
                            .problem(format!("this edit affects LiveSystem `{placed}`: {}", problem.message))
                    };
                    self.refuse(origin, problems.into_iter().map(blame));
                }
            }
        }
        Ok(())
    }
}
