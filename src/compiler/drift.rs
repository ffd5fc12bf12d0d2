//! A system's drift policy names only what exists, can be honoured, and hides nothing that is locked.

use std::collections::{BTreeMap, BTreeSet};

use super::{Request, expand::Expansion};
use crate::{
    catalog::day_two::parameter_behind,
    model::{
        drift::Field,
        intent::Intent,
        maintenance::Maintenance,
        names::ComponentPath,
        problem::{Path, Problem, choices},
    },
};

/// By component, its parameters that no operation may change.
type Locks<'a> = BTreeMap<ComponentPath, BTreeSet<&'a String>>;

pub(super) fn check(request: &Request, expansion: &Expansion, intents: &[Intent]) -> Vec<Problem> {
    let (spec, at) = (&request.system.spec, Path::of("spec.drift"));
    let mut problems = Vec::from_iter(spec.maintenance.iter().flat_map(Maintenance::check));
    if spec.drift.components.is_empty() && spec.drift.ignore.is_empty() {
        return problems;
    }
    let (mut known, locks) = (expansion.names(), locks(expansion));
    known.extend(intents.iter().filter(|it| it.is_declared()).map(|it| it.name.to_string()));
    let entries = spec.drift.components.iter().map(|(name, it)| (Some(name), &it.ignore));
    for (scope, fields) in entries.chain([(None, &spec.drift.ignore)]) {
        let at = scope.map_or(at.clone(), |name| at.key("components").key(name));
        if let Some(name) = scope.filter(|name| !known.contains(name.as_str())) {
            problems.push(at.problem(format!("there is no component `{name}`; {}", choices(name.as_str(), &known))));
        }
        let within = |it: &&Intent| scope.is_none_or(|name| it.name.is_within(name));
        let covered = Vec::from_iter(intents.iter().filter(|it| it.is_live()).filter(within));
        for (index, field) in fields.iter().enumerate() {
            let mistake = refusal(request, field, &covered, &locks);
            problems.extend(mistake.map(|cause| at.key("ignore").key(index).problem(cause)));
        }
    }
    problems
}

fn locks<'a>(expansion: &'a Expansion) -> Locks<'a> {
    let mut locks = Locks::new();
    for level in &expansion.levels {
        for (local, node) in level.nodes.iter().filter(|(_, node)| node.child.is_none()) {
            let names = node.values.keys().chain(&node.spec.locked);
            locks.insert(level.path_of(local), names.filter(|name| node.is_locked(name, &level.pinned)).collect());
        }
    }
    locks
}

/// Why these components may not ignore `field`.
fn refusal(request: &Request, field: &Field, covered: &[&Intent], locks: &Locks) -> Option<String> {
    let obstacle = |intent: &Intent| field.obstacle(request.environments[&intent.environment].spec.provider);
    if covered.iter().all(|intent| obstacle(intent).is_some()) {
        return obstacle(covered.first()?);
    }
    covered.iter().filter(|intent| obstacle(intent).is_none()).find_map(|intent| {
        // A replica has the locks of the first.
        let locked = intent.name.ancestors().find_map(|outer| locks.get(outer))?;
        let (name, field) = (&intent.name, field.as_str());
        match parameter_behind(&intent.offer, field) {
            Some(parameter) => locked
                .iter()
                .any(|it| *it == parameter)
                .then(|| format!("`{parameter}` of `{name}` is locked, so drift of `{field}` cannot be ignored")),
            None => locked.first().map(|one| {
                format!(
                    "`{one}` of `{name}` is locked, and ignoring `{field}` could hide its drift; name the field of \
                     one parameter that is not locked, or name another component under `components`"
                )
            }),
        }
    })
}
