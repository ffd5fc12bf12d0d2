//! A Live System to intents. Pure: the same call serves `apply`, `run`, preview, `render` and `validate`.
//!
//! Every choice is made here, down to identities; the agent makes none. Rules and Policies are checked on
//! the result, after nesting and operations, so no way in can get around them.

mod compatibility;
mod draft;
mod drift;
mod expand;
mod extract;
mod flatten;
pub mod graph;
mod images;
mod leaf;
mod level;
mod library;
mod links;
mod operations;
mod outputs;
mod place;
mod policy;
mod publish;
mod revise;
mod rules;
mod view;

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    net::Ipv4Addr,
};

use uuid::Uuid;

pub use compatibility::check_succession;
pub use extract::{Lift, extract};
pub use images::{Images, images};
pub use library::{Definition, Library};
pub use links::{Imported, Imports};
pub use outputs::outputs;
pub use policy::{Subject, check_policy, violations};
pub use publish::{check_fractal, check_inline};
pub use revise::{Plan, removal};
pub use rules::unmet;
pub use view::component as view;

use self::{expand::Expansion, leaf::Leaf};
use crate::{
    catalog::{Catalog, Offer},
    expr::Budget,
    model::{
        documents::{Environment, LiveSystem, Policy},
        fractal::Invocation,
        intent::Intent,
        names::{ComponentId, ComponentPath, EnvironmentName, SystemRef},
        outline::Outline,
        policy::{Mode, Violation},
        problem::{Path, Problem, verdict},
        system::SystemSpec,
    },
};

pub struct Request<'a> {
    /// An inline Blueprint in it has passed [`check_inline`].
    pub system: &'a LiveSystem,
    pub uid: Uuid,
    pub library: &'a Library,
    pub catalog: &'a Catalog,
    pub policies: &'a [Policy],
    /// Every Environment that the system names.
    pub environments: &'a BTreeMap<EnvironmentName, Environment>,
    pub imports: &'a Imports,
    /// The static addresses in use in each Environment.
    pub addresses: &'a BTreeMap<EnvironmentName, BTreeSet<Ipv4Addr>>,
    /// The system's current intents, tombstones included.
    pub previous: &'a [Intent],
    pub wishes: &'a Wishes,
}

/// What one change asks for, beyond its document.
#[derive(Default)]
pub struct Wishes {
    /// Components to replace although nothing about them changed.
    pub renew: BTreeSet<ComponentId>,
    /// Links whose credential must change, by their two ends.
    pub rotate: BTreeSet<(ComponentId, ComponentId)>,
    /// The stored spec, if the document leaves `operations` out or repeats the stored list.
    pub inherited: Option<SystemSpec>,
    /// Violations that do not refuse, because the system had them before and its document is as it was.
    pub tolerated: Vec<Violation>,
    /// Outdated VMs get a new system disk from the template that their image stands for now.
    pub reimage: bool,
    /// Addresses that no intent has, each with the id in the mark of what is using it. Only that one may get it.
    pub unclaimed: BTreeMap<EnvironmentName, BTreeMap<Ipv4Addr, ComponentId>>,
}

pub struct Compiled {
    pub plan: Plan,
    pub outline: Outline,
    /// The system's list, without the entries that no longer matter.
    pub operations: Vec<Invocation>,
    /// Why each component has its Offer.
    pub reasons: BTreeMap<ComponentPath, String>,
    /// Those that only warn, or are tolerated.
    pub violations: Vec<Violation>,
}

/// Problems are placed in the Live System's document, at the input or operation that caused them.
pub fn compile(request: &Request) -> Result<Compiled, Vec<Problem>> {
    let (spec, mut budget) = (&request.system.spec, Budget::default());
    let definition = definition(spec, request.library)?;
    let explained = |mut problems: Vec<Problem>| {
        let stored = |problem: &&mut Problem| {
            request.wishes.inherited.is_some() && problem.path.0.get(1).is_some_and(|field| field == "operations")
        };
        for problem in problems.iter_mut().filter(stored) {
            problem.message += " (the system has run this operation: edit the `spec.operations` that `get -o yaml` prints, and apply that)";
        }
        problems
    };
    let (expansion, leaves) = leaves(spec, &definition, request.library, &mut budget).map_err(explained)?;
    verdict((), request.wishes.inherited.iter().flat_map(|old| changed_in_vain(&expansion, old)).collect())?;
    let placed = place::place(request, &leaves)?;
    let reasons = placed.iter().map(|placed| (placed.intent.name.clone(), placed.reason.clone())).collect();
    let plan = revise::revise(placed, request.previous, request.uid, request.catalog);
    let mut outline = outputs::outline(&expansion, &plan.intents)?;
    let mut problems =
        rules::check(&expansion, &plan.intents, &outline, request.catalog, &mut budget).err().unwrap_or_default();
    problems.extend(drift::check(request, &expansion, &plan.intents));

    let subject = Subject { system: request.system, intents: &plan.intents, outline: &outline };
    let found = request.policies.iter().flat_map(|policy| violations(policy, subject, request.catalog));
    let tolerated = BTreeSet::from_iter(request.wishes.tolerated.iter().map(Violation::identity));
    let (violations, refusing): (Vec<_>, Vec<_>) =
        found.partition(|violation| violation.mode == Mode::Warn || tolerated.contains(&violation.identity()));
    problems.extend(refusing.iter().map(|violation| {
        let leaf = leaves.iter().find(|leaf| Some(&leaf.path) == violation.component.as_ref());
        let read = |(name, _): &(&String, &Path)| violation.message.contains(&format!("parameters.{name}"));
        let source = leaf.map(|leaf| leaf.sources.iter().find(read).map_or(&leaf.origin, |(_, source)| source).clone());
        source.unwrap_or_else(|| expansion.origin(None, None)).problem(violation.to_string())
    }));
    let (kept, runs) = (expansion.journal.kept(), &expansion.journal.restricted);
    let operations = kept.iter().filter_map(|entry| spec.operations.as_ref()?.get(*entry)).cloned().collect();
    let lasting = runs.iter().filter(|(entry, _)| entry.is_none_or(|entry| kept.contains(&entry)));
    outline.restricted = lasting.map(|(_, run)| run.clone()).collect();
    verdict(Compiled { plan, outline, operations, reasons, violations }, problems)
}

/// What can be checked of a system whose Environment, or a system that it imports from, is not at hand.
pub fn check_alone(spec: &SystemSpec, library: &Library, catalog: &Catalog) -> Result<(), Vec<Problem>> {
    let (definition, mut problems) = (definition(spec, library)?, Vec::new());
    for leaf in leaves(spec, &definition, library, &mut Budget::default())?.1 {
        let offers = catalog.candidates(&leaf.r#type).unwrap_or_default();
        let check = |offer: &Offer| offer.behaviour.check(leaf.parameters.clone()).err().unwrap_or_default();
        problems.extend(
            publish::against_likeliest(&offers, &leaf.parameters, check).into_iter().map(|problem| leaf.blame(problem)),
        );
    }
    verdict((), problems)
}

/// The outline of a stored system whose record has none.
pub fn outline_of(spec: &SystemSpec, intents: &[Intent], library: &Library) -> Result<Outline, Vec<Problem>> {
    let definition = definition(spec, library)?;
    outputs::outline(&expand::expand(spec, &definition, library, &mut Budget::default())?, intents)
}

fn definition<'a>(spec: &SystemSpec, library: &'a Library) -> Result<Cow<'a, Definition>, Vec<Problem>> {
    let at = Path::of("spec.fractal");
    match (&spec.fractal, &spec.blueprint) {
        (Some(name), None) => library
            .find(name)
            .map(Cow::Borrowed)
            .ok_or_else(|| vec![at.problem(format!("there is no Fractal `{name}`"))]),
        (None, Some(blueprint)) => Ok(Cow::Owned(library.inline(blueprint, spec))),
        _ => Err(vec![at.problem("a system needs either `fractal: group/name@version` or a `blueprint` of its own")]),
    }
}

fn leaves<'a>(
    spec: &'a SystemSpec,
    definition: &'a Definition,
    library: &'a Library,
    budget: &mut Budget,
) -> Result<(Expansion<'a>, Vec<Leaf>), Vec<Problem>> {
    let expansion = expand::expand(spec, definition, library, budget)?;
    verdict((), draft::check_placement(&spec.placement, &expansion.names()))?;
    let leaves = expansion.leaves(budget)?;
    Ok((expansion, leaves))
}

/// Inputs that differ from `old`'s, although an operation overrides what they set.
fn changed_in_vain(expansion: &Expansion, old: &SystemSpec) -> Vec<Problem> {
    let (new, schemas) = (expansion.spec, &expansion.levels[0].definition.interface.inputs);
    let effective =
        |spec: &SystemSpec, input: &str| spec.inputs.get(input).or_else(|| schemas.get(input)?.get("default")).cloned();
    let changed =
        expansion.journal.overridden.iter().filter(|(input, ..)| effective(old, input) != effective(new, input));
    let refuse = |(input, entry, value): &(String, usize, String)| {
        Path::of("spec.inputs").key(input).problem(format!(
            "the input `{input}` changed, but the operation `{0}` overrides {value}; take it back with \
             `fractald run SYSTEM {0} --undo`, or add `operations: []` to `spec` to drop them all",
            new.operations.as_deref().unwrap_or_default()[*entry].name
        ))
    };
    changed.map(refuse).collect()
}

impl Request<'_> {
    fn reference(&self) -> SystemRef {
        let metadata = &self.system.metadata;
        SystemRef { group: metadata.group.clone(), name: metadata.name.clone(), uid: self.uid }
    }
}

#[cfg(test)]
mod tests;
