//! A system's outline, and its outputs from those of its components.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{expand::Expansion, leaf::Target, level::inputs_used};
use crate::{
    expr::{self, Budget, Scope},
    model::{
        Object,
        intent::Intent,
        json,
        names::ComponentPath,
        outline::{Exported, Outline, Part},
        problem::{Path, Problem, choices, verdict},
    },
};

pub(super) fn outline(expansion: &Expansion, intents: &[Intent]) -> Result<Outline, Vec<Problem>> {
    let mut outline = Outline::default();
    for level in &expansion.levels {
        let outputs = level.definition.blueprint.outputs.clone();
        let used = inputs_used(&json(&outputs), level.inputs.keys());
        let inputs =
            used.into_iter().filter_map(|name| Some((name.clone(), level.inputs.get(&name)?.clone()))).collect();
        let path = level.path.as_ref().map(ToString::to_string).unwrap_or_default();
        outline.parts.insert(path, Part { lineage: level.definition.lineage.clone(), outputs, inputs });
    }
    let (definition, mut problems) = (expansion.levels[0].definition, Vec::new());
    let exports = &definition.interface.exports;
    let live = intents.iter().filter(|intent| intent.is_declared());
    let by_name: BTreeMap<&ComponentPath, &Intent> = live.map(|intent| (&intent.name, intent)).collect();
    for (name, export) in exports {
        let reached =
            expansion.exported(0, name, export).map_err(|cause| vec![expansion.origin(None, None).problem(cause)])?;
        let behind = outline.exports.entry(name.clone()).or_default();
        for one in reached {
            let Target::Own(path) = &one.target else { continue };
            let replicas = (1..).map_while(|number| by_name.get(&path.replica(number)));
            behind.extend(replicas.map(|intent| Exported {
                id: intent.id.clone(),
                suffix: one.suffix.clone() + &intent.name.as_str()[path.as_str().len()..],
                bounds: one.bounds.clone(),
            }));
        }
    }
    for (index, grant) in
        expansion.spec.grants.iter().enumerate().filter(|(_, grant)| !exports.contains_key(&grant.export))
    {
        let (name, fix) = (&grant.export, choices(grant.export.as_str(), exports.keys()));
        let at = Path::of("spec.grants").key(index).key("export");
        problems.push(at.problem(format!("{} has no export `{name}`; {fix}", definition.title())));
    }
    verdict(outline, problems)
}

/// An output that cannot be evaluated yet, because a component has not published its part, is left out.
pub fn outputs<'a>(outline: &Outline, published: impl Iterator<Item = (&'a ComponentPath, &'a Object)>) -> Object {
    if outline.parts.get("").is_none_or(|own| own.outputs.is_empty()) {
        return Object::new();
    }
    // Each part's `components`.
    let mut seen: BTreeMap<String, Value> = BTreeMap::new();
    let publish = |seen: &mut BTreeMap<String, Value>, path: &ComponentPath, outputs: Value| {
        let outer = outline.around(path).next().map_or("", |(outer, _)| outer);
        let local = path.as_str()[outer.len()..].trim_start_matches('.');
        local.split('.').fold(seen.entry(outer.to_owned()).or_default(), |within, name| &mut within[name])["outputs"] =
            outputs;
    };
    published.for_each(|(path, outputs)| publish(&mut seen, path, json!(outputs)));
    let mut budget = Budget::default();
    // A path sorts after those that it is within, so the system's own part comes last.
    for (path, part) in outline.parts.iter().rev() {
        budget.allow_for_a_component();
        let outputs = evaluate(part, seen.remove(path).unwrap_or_else(|| json!({})), &mut budget);
        match path.parse() {
            Ok(path) => publish(&mut seen, &path, outputs.into()),
            Err(_) => return outputs,
        }
    }
    Object::new()
}

fn evaluate(part: &Part, components: Value, budget: &mut Budget) -> Object {
    let variables =
        Object::from_iter([("inputs".to_owned(), part.inputs.clone().into()), ("components".to_owned(), components)]);
    let Ok(scope) = Scope::new(variables, budget) else { return Object::new() };
    let rendered = part
        .outputs
        .iter()
        .filter_map(|(name, template)| Some((name.clone(), expr::render(template, &scope, budget).ok()?)));
    rendered.filter(|(_, value)| !value.is_null()).collect()
}
