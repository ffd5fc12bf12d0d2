//! One catalogue entry, and the wrapper that erases its parameter type.

use std::{collections::BTreeMap, sync::LazyLock};

use schemars::{JsonSchema, schema_for};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    diff::diff,
    model::{
        Object,
        decode::decode,
        documents::{Environment, Network, ProviderKind},
        fractal::LinkKind,
        intent::Link,
        json,
        names::{ComponentName, GroupName},
        problem::{Path, Problem, choices},
        report::{Change, Impact},
    },
};

pub struct Offer {
    pub name: &'static str,
    pub service: &'static str,
    pub component: &'static str,
    /// Other spellings of the Service or the Component.
    pub aliases: &'static [&'static str],
    pub provider: ProviderKind,
    pub description: &'static str,
    /// It holds data, so it is protected unless the Blueprint says otherwise.
    pub holds_data: bool,
    /// The Offer that it runs in. A system that names none gets one implicitly.
    pub host: Option<&'static Offer>,
    pub links: &'static [LinkRule],
    /// Each output's name and meaning.
    pub outputs: &'static [(&'static str, &'static str)],
    pub(super) typed: Typed,
}

/// A Link that an Offer can honour.
pub struct LinkRule {
    pub kind: LinkKind,
    /// The Component at the other end.
    pub to: &'static str,
    /// The variables that it injects, each after the Link's prefix and `_`.
    pub injects: &'static [&'static str],
    /// A parameter that the other end must have.
    pub needs: Option<&'static str>,
}

impl LinkRule {
    /// Checks the parameters at both ends. The problem's path is relative to `own`.
    pub fn check(&self, prefix: &str, own: &Object, target: &ComponentName, theirs: &Object) -> Result<(), Problem> {
        if let Some(needed) = self.needs.filter(|needed| !theirs.contains_key(*needed)) {
            return Err(Path::default()
                .problem(format!("`{target}` has no `{needed}`, which a `{}` Link to it needs; add one", self.kind)));
        }
        let is_given = |name: &String| own.get("env").is_some_and(|env| env.get(name).is_some());
        match self.injects.iter().map(|suffix| format!("{prefix}_{suffix}")).find(is_given) {
            Some(name) => Err(Path::of("env")
                .key(&name)
                .problem(format!("`{name}` is set by the Link to `{target}`; remove it from `env`"))),
            None => Ok(()),
        }
    }
}

/// Where a component is being placed.
pub struct Context<'a> {
    pub environment: &'a Environment,
    pub group: &'a GroupName,
    pub links: &'a [Link],
}

/// Parameters with defaults applied, and what the Environment adds to them.
#[derive(Clone, Debug, PartialEq)]
pub struct Prepared {
    pub parameters: Object,
    pub facts: Object,
}

/// An Offer's parameters. Each field, here and in `Facts`, states its worst class of change as `x-impact`.
pub(super) trait Parameters: Serialize + DeserializeOwned + JsonSchema {
    type Facts: Serialize + DeserializeOwned + JsonSchema;

    /// What the field types alone do not catch.
    fn check(&self) -> Vec<Problem>;

    /// `before` is what this component was last compiled to, for what is pinned or may only grow.
    fn place(&self, context: &Context, before: Option<(Self, Self::Facts)>) -> Result<Self::Facts, Problem>;
}

/// For an Offer that takes nothing from its Environment.
#[derive(Serialize, serde::Deserialize, JsonSchema)]
pub(super) struct NoFacts {}

type Outcome<T> = Result<T, Vec<Problem>>;

pub(super) struct Typed {
    schemas: fn() -> [Value; 2],
    check: fn(Object) -> Outcome<()>,
    prepare: fn(Object, &Context, Option<&Prepared>) -> Outcome<Prepared>,
}

impl Typed {
    pub(super) const fn of<P: Parameters>() -> Self {
        Self {
            schemas: || [schema_for!(P).to_value(), schema_for!(P::Facts).to_value()],
            check: |given| checked::<P>(given).map(drop),
            prepare: prepare::<P>,
        }
    }
}

fn checked<P: Parameters>(given: Object) -> Outcome<P> {
    let parameters: P = decode(given.into())?;
    let problems = parameters.check();
    if problems.is_empty() { Ok(parameters) } else { Err(problems) }
}

fn prepare<P: Parameters>(given: Object, context: &Context, before: Option<&Prepared>) -> Outcome<Prepared> {
    let parameters: P = checked(given)?;
    let before = match before {
        Some(before) => Some((decode(json(&before.parameters))?, decode(json(&before.facts))?)),
        None => None,
    };
    let facts = parameters.place(context, before).map_err(|problem| vec![problem])?;
    let fields = |value: Value| value.as_object().cloned().unwrap_or_default();
    Ok(Prepared { parameters: fields(json(parameters)), facts: fields(json(facts)) })
}

impl Offer {
    pub fn type_names(&self) -> impl Iterator<Item = &'static str> + Clone {
        [self.component, self.service, self.name].into_iter().chain(self.aliases.iter().copied())
    }

    /// The JSON Schema of its parameters.
    pub fn schema(&self) -> &'static Value {
        &self.schemas()[0]
    }

    /// Of its parameters and its facts, generated once.
    fn schemas(&self) -> &'static [Value; 2] {
        static SCHEMAS: LazyLock<BTreeMap<&str, [Value; 2]>> =
            LazyLock::new(|| super::OFFERS.iter().map(|offer| (offer.name, (offer.typed.schemas)())).collect());
        &SCHEMAS[self.name]
    }

    /// Checks what can be checked without an Environment. Paths are relative to the parameters.
    pub fn check(&self, given: Object) -> Outcome<()> {
        (self.typed.check)(given)
    }

    pub fn prepare(&self, given: Object, context: &Context, before: Option<&Prepared>) -> Outcome<Prepared> {
        (self.typed.prepare)(given, context, before)
    }

    pub fn changes(&self, before: &Prepared, after: &Prepared) -> Vec<Change> {
        if before == after {
            return Vec::new();
        }
        let [parameters, facts] = self.schemas();
        let compare = |schema: &Value, wanted: &Object, found: &Object| {
            diff(&json(wanted), &json(found), |path| {
                let field = path.split(['.', '[']).next().unwrap_or(path);
                let stated = schema["properties"][field]["x-impact"].as_str();
                stated.and_then(|impact| impact.parse().ok()).unwrap_or(Impact::Destructive)
            })
        };
        [compare(parameters, &after.parameters, &before.parameters), compare(facts, &after.facts, &before.facts)]
            .concat()
    }
}

impl Context<'_> {
    /// The Environment's network of this name, if the group may use it.
    pub(super) fn network(&self, name: &str) -> Result<&Network, Problem> {
        let (environment, networks) = (&self.environment.metadata.name, &self.environment.spec.networks);
        let refuse = |message: String| Path::of("network").problem(message);
        let network = networks.get(name).ok_or_else(|| {
            refuse(format!("Environment `{environment}` has no network `{name}`; {}", choices(name, networks.keys())))
        })?;
        if network.groups.as_ref().is_some_and(|groups| !groups.contains(self.group)) {
            let group = self.group;
            return Err(refuse(format!(
                "group `{group}` may not use network `{name}`; add it to `networks.{name}.groups` of Environment `{environment}`"
            )));
        }
        Ok(network)
    }
}

/// A problem with `parameter` unless `holds`.
pub(super) fn require(holds: bool, parameter: &str, rule: &str) -> Option<Problem> {
    (!holds).then(|| Path::of(parameter).problem(format!("`{parameter}` {rule}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_parameter_and_fact_states_its_impact() {
        for offer in crate::catalog::OFFERS {
            for schema in offer.schemas() {
                for (name, field) in schema["properties"].as_object().into_iter().flatten() {
                    let stated = field["x-impact"].as_str().unwrap_or_default();
                    assert!(stated.parse::<Impact>().is_ok(), "{} {name}", offer.name);
                }
            }
        }
    }
}
