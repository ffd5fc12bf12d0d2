//! A Live System to intents. Pure: the same call serves `apply`, `run`, preview and `validate`.
//!
//! Every choice is made here, down to identities; the agent makes none. Rules are checked on the
//! result, after operations, so no way in can get around them.

mod expand;
mod graph;
mod operations;
mod outputs;
mod place;
mod publish;
mod revise;
mod rules;
mod values;

use std::collections::{BTreeMap, BTreeSet};

use uuid::Uuid;

pub use operations::{overridden_inputs, prune};
pub use outputs::outputs;
pub use publish::check_fractal;
pub use revise::{Plan, removal};
pub use values::coerce;

use crate::{
    expr::Budget,
    model::{
        documents::{Environment, LiveSystem},
        fractal::FractalSpec,
        intent::Intent,
        names::{ComponentId, EnvironmentName},
        problem::Problem,
    },
};

pub struct Request<'a> {
    pub system: &'a LiveSystem,
    pub uid: Uuid,
    /// It has passed [`check_fractal`].
    pub fractal: &'a FractalSpec,
    /// Every Environment that the system names.
    pub environments: &'a BTreeMap<EnvironmentName, Environment>,
    /// The system's current intents, tombstones included.
    pub previous: &'a [Intent],
    /// Components to replace although nothing about them changed.
    pub renew: &'a BTreeSet<ComponentId>,
}

/// Problems are placed in the Live System's document, at the input or operation that caused them.
pub fn compile(request: &Request) -> Result<Plan, Vec<Problem>> {
    let mut budget = Budget::default();
    let expansion = expand::expand(&request.system.spec, request.fractal, &mut budget)?;
    let placed = place::place(request, &expansion)?;
    rules::check(request.fractal, &expansion, &placed, &mut budget)?;
    Ok(revise::revise(placed, request.previous))
}

/// What can be checked of a system whose Environment is not at hand.
pub fn check_without_environment(system: &LiveSystem, fractal: &FractalSpec) -> Result<(), Vec<Problem>> {
    let expansion = expand::expand(&system.spec, fractal, &mut Budget::default())?;
    let mut problems = Vec::new();
    for (name, component) in &fractal.blueprint.components {
        let offers = crate::catalog::candidates(&component.r#type).unwrap_or_default();
        let found = offers.iter().map(|offer| offer.check(expansion.parameters(name)).err().unwrap_or_default());
        problems.extend(found.min_by_key(Vec::len).into_iter().flatten().map(|problem| expansion.blame(name, problem)));
    }
    verdict((), problems)
}

fn verdict<T>(value: T, problems: Vec<Problem>) -> Result<T, Vec<Problem>> {
    if problems.is_empty() { Ok(value) } else { Err(problems) }
}

#[cfg(test)]
mod tests;
