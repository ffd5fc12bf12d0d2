//! A system's list of operations: which entries still matter, and what they hide.

use std::collections::BTreeSet;

use serde_json::Value;

use super::expand::inputs_used;
use crate::expr;
use crate::model::{
    Object,
    documents::{Invocation, SystemSpec},
    fractal::{FractalSpec, Operation, Step, is_optional},
    names::ComponentName,
    problem::{Path, Problem},
};

/// What one run of an operation sets, in order. A parameter that only takes an optional argument
/// stays as it is when that argument is not given.
pub(super) fn assignments<'f>(
    operation: &'f Operation,
    given: &Object,
) -> Vec<(&'f ComponentName, &'f String, &'f Value)> {
    let may_be_absent = |schema: &Object| is_optional(schema) && !schema.contains_key("default");
    let is_absent =
        |name: &String| !given.contains_key(name) && operation.arguments.get(name).is_some_and(may_be_absent);
    let is_skipped = |template: &Value| {
        expr::sole_reference(template)
            .is_some_and(|path| matches!(&path.0[..], [root, name] if root == "args" && is_absent(name)))
    };
    let all = operation.steps.iter().flat_map(|Step::Modify(step)| {
        step.parameters.iter().map(|(name, template)| (&step.component, name, template))
    });
    all.filter(|(_, _, template)| !is_skipped(template)).collect()
}

/// The parameters that an entry writes, or `None` if the Interface does not have its operation.
fn writes<'f>(fractal: &'f FractalSpec, invocation: &Invocation) -> Option<Vec<(&'f ComponentName, &'f String)>> {
    let operation = fractal.interface.operations.get(&invocation.name)?;
    Some(
        assignments(operation, &invocation.arguments)
            .into_iter()
            .map(|(component, name, _)| (component, name))
            .collect(),
    )
}

/// Drops each entry whose every field a later entry overwrites.
pub fn prune(fractal: &FractalSpec, mut list: Vec<Invocation>) -> Vec<Invocation> {
    let mut written = BTreeSet::new();
    list.reverse();
    list.retain(|invocation| {
        writes(fractal, invocation).is_none_or(|fields| {
            let before = written.len();
            written.extend(fields);
            written.len() > before
        })
    });
    list.reverse();
    list
}

/// Inputs that `new` changes in vain, because one of `old`'s operations overrides what they set.
pub fn overridden_inputs(fractal: &FractalSpec, old: &SystemSpec, new: &SystemSpec) -> Vec<Problem> {
    let effective = |spec: &SystemSpec, input: &str| {
        spec.inputs.get(input).or_else(|| fractal.interface.inputs.get(input)?.get("default")).cloned()
    };
    let mut problems = Vec::new();
    for invocation in old.operations.iter().flatten() {
        for (component, parameter) in writes(fractal, invocation).unwrap_or_default() {
            let template =
                fractal.blueprint.components.get(component).and_then(|found| found.parameters.get(parameter));
            let used = template.map(inputs_used).unwrap_or_default();
            problems.extend(used.iter().filter(|input| effective(old, input) != effective(new, input)).map(|input| {
                Path::of("spec.inputs").key(input).problem(format!(
                    "the input `{input}` changed, but the operation `{0}` overrides `{parameter}` of `{component}`; \
                     remove it from `spec.operations` in what `get -o yaml` prints, or add `operations: []` to `spec` to \
                     drop them all",
                    invocation.name
                ))
            }));
        }
    }
    problems
}
