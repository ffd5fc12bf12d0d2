//! The rules of every Fractal in a system, checked on the finished components. One that cannot be evaluated refuses.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{expand::Expansion, flatten::split, level::Level, view};
use crate::{
    catalog::Catalog,
    expr::{Budget, Expression, Scope},
    model::{
        Object,
        intent::Intent,
        limits,
        names::ComponentPath,
        outline::Outline,
        problem::{Path, Problem, verdict},
    },
};

/// Why `check` is not true, if it is not.
pub(super) fn failure(check: &Expression, scope: &Scope, budget: &mut Budget) -> Option<String> {
    match check.evaluate(scope, budget) {
        Ok(Value::Bool(true)) => None,
        Ok(Value::Bool(false)) => Some(format!("the rule `{check}` does not hold{}", check.evidence(scope))),
        Ok(_) => Some(format!("the rule `{check}` gives neither true nor false")),
        Err(cause) => Some(cause),
    }
}

/// Why a test's expectation does not hold for the components with these views, if it does not.
pub fn unmet<'a>(check: &str, views: impl Iterator<Item = &'a Value> + Clone) -> Option<String> {
    let components = views.clone().map(|view| (view["name"].as_str().unwrap_or_default(), view.clone())).collect();
    let variables =
        Object::from_iter([("components".to_owned(), components), ("resources".to_owned(), views.cloned().collect())]);
    let mut budget = Budget::default();
    let prepared =
        Expression::parse(check, &mut budget).and_then(|check| Ok((check, Scope::new(variables, &mut budget)?)));
    prepared.map_or_else(Some, |(check, scope)| failure(&check, &scope, &mut budget))
}

pub(super) fn check(
    expansion: &Expansion,
    intents: &[Intent],
    outline: &Outline,
    catalog: &Catalog,
    budget: &mut Budget,
) -> Result<(), Vec<Problem>> {
    let declared = intents.iter().filter(|intent| intent.is_declared());
    let finished = Finished {
        expansion,
        intents: declared.map(|intent| (intent.name.as_str(), intent)).collect(),
        outline,
        catalog,
    };
    let mut problems = Vec::new();
    for level in expansion.levels.iter().filter(|level| !level.definition.rules.is_empty()) {
        budget.allow_for_a_component();
        let entry = level.parent.as_ref().and_then(|(outer, local)| expansion.levels[*outer].nodes[local].entry);
        let last_run = expansion.spec.operations.as_ref().and_then(|list| list.len().checked_sub(1));
        let anywhere = expansion.origin(level.path.as_ref(), entry.or(last_run));
        let refuse = |cause: String| vec![anywhere.problem(cause)];
        let rules = &level.definition.rules;
        let checks: Vec<Expression> = rules
            .iter()
            .map(|rule| Expression::parse(&rule.check, budget))
            .collect::<Result<_, _>>()
            .map_err(refuse)?;
        let used: Vec<Path> = checks.iter().flat_map(Expression::references).collect();
        let scope = Scope::new(finished.variables(level, &used), budget).map_err(refuse)?;
        for (rule, check) in rules.iter().zip(&checks) {
            let Some(cause) = failure(check, &scope, budget) else { continue };
            let source = check.references().iter().find_map(|path| finished.source(level, path));
            let within = level
                .path
                .as_ref()
                .map(|path| format!("; it is a rule of `{path}`, which is {}", level.definition.title()));
            let message = format!("{} ({cause}{})", rule.message, within.unwrap_or_default());
            problems.push(source.as_ref().unwrap_or(&anywhere).problem(message));
            if problems.len() >= limits::PROBLEMS || budget.is_spent() {
                return Err(problems);
            }
        }
    }
    verdict((), problems)
}

struct Finished<'a> {
    expansion: &'a Expansion<'a>,
    intents: BTreeMap<&'a str, &'a Intent>,
    outline: &'a Outline,
    catalog: &'a Catalog,
}

impl Finished<'_> {
    /// Only what the rules use, since a level may contain most of the system.
    fn variables(&self, level: &Level, used: &[Path]) -> Object {
        let named: Option<BTreeSet<&str>> =
            used.iter().filter(|path| path.0[0] == "components").map(|path| Some(path.0.get(1)?.as_str())).collect();
        let mut variables = Object::from_iter([
            ("inputs".to_owned(), level.inputs.clone().into()),
            ("components".to_owned(), self.components(level, named.as_ref(), level)),
        ]);
        if used.iter().any(|path| path.0[0] == "resources") {
            let prefix = level.path.as_ref().map(|path| format!("{path}.")).unwrap_or_default();
            let within = self.intents.range(prefix.as_str()..).take_while(|(name, _)| name.starts_with(&prefix));
            let views = within.map(|(_, intent)| self.view(intent, level));
            variables.insert("resources".to_owned(), views.collect());
        }
        variables
    }

    /// Names are relative to the level whose rule this is, so that a rule means the same wherever its Fractal is nested.
    fn view(&self, intent: &Intent, from: &Level) -> Value {
        let mut view = view::component(intent, self.outline, self.catalog);
        let prefix = from.path.as_ref().map(|path| format!("{path}.")).unwrap_or_default();
        let relative = |path: &str| path.strip_prefix(&prefix).map_or_else(|| format!("/{path}"), str::to_owned);
        view["name"] = json!(relative(intent.name.as_str()));
        for (seen, link) in view["links"].as_array_mut().into_iter().flatten().zip(&intent.links) {
            let is_own = self.intents.get(link.peer_name.as_str()).is_some_and(|peer| peer.id == link.peer);
            seen["to"] = json!(if is_own { relative(link.peer_name.as_str()) } else { format!("/{}", link.peer_name) });
        }
        view
    }

    fn components(&self, level: &Level, only: Option<&BTreeSet<&str>>, from: &Level) -> Value {
        let repeated = level.declared.iter().filter(|(_, repeated)| **repeated);
        let mut components: Value = repeated.map(|(name, _)| (name.as_str(), json!({}))).collect();
        for (local, node) in &level.nodes {
            let (name, key) = split(local.as_str());
            if only.is_some_and(|only| !only.contains(name)) {
                continue;
            }
            let view = match node.child.map(|child| &self.expansion.levels[child]) {
                Some(inner) => json!({"inputs": inner.inputs, "components": self.components(inner, None, from)}),
                None => self.view(self.intents[level.path_of(local).as_str()], from),
            };
            match key {
                Some(key) => components[name][key] = view,
                None => components[name] = view,
            }
        }
        components
    }

    /// The input or operation behind what a rule reads at `path`.
    fn source(&self, level: &Level, path: &Path) -> Option<Path> {
        let cause = match &path.0[..] {
            [root, input, ..] if root == "inputs" => level.causes.get(input)?,
            [_, name, _, value, ..] => &level.nodes.get(&name.parse::<ComponentPath>().ok()?)?.values.get(value)?.cause,
            _ => return None,
        };
        self.expansion.source(cause)
    }
}
