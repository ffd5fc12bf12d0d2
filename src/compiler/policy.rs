//! Policies, checked on a system's intents. They need nothing else, so a stored system is judged without compiling it.

use serde_json::{Value, json};

use super::{publish::check_rule, rules, view};
use crate::{
    catalog::Catalog,
    expr::{Budget, Expression, Scope},
    model::{
        Object,
        documents::{LiveSystem, Manifest, Policy},
        intent::Intent,
        limits,
        outline::Outline,
        policy::{PolicyRule, PolicySpec, Violation},
        problem::{Path, Problem},
    },
};

const ANY: &str = "component";

fn system_view(system: &LiveSystem, outline: &Outline) -> Value {
    let (metadata, fractal) = (&system.metadata, outline.fractal());
    json!({
        "group": metadata.group,
        "name": metadata.name,
        "labels": metadata.labels,
        "tags": system.spec.tags,
        "environment": system.spec.environment,
        "fractal": fractal.map(|fractal| format!("{}/{}", fractal.group, fractal.name)).unwrap_or_default(),
        "version": fractal.map(|fractal| fractal.version.to_string()).unwrap_or_default(),
    })
}

/// Everything that can be found wrong with a Policy before it meets a system.
pub fn check_policy(policy: &PolicySpec, catalog: &Catalog) -> Vec<Problem> {
    let system = super::publish::names(["group", "name", "labels", "tags", "environment", "fractal", "version"]);
    let (mut problems, mut budget) = (Vec::new(), Budget::default());
    if policy.rules.is_empty() {
        problems.push(Path::of("spec.rules").problem("a Policy needs at least one rule"));
    }
    for (index, rule) in policy.rules.iter().enumerate() {
        let at = Path::of("spec.rules").key(index);
        let mut shape = json!({"system": system, "resources": null, "components": null});
        match &rule.for_each {
            None => {}
            Some(any) if any.eq_ignore_ascii_case(ANY) => shape[ANY] = super::publish::names(view::FIELDS),
            Some(type_name) => match catalog.candidates(type_name) {
                Ok(offers) => shape[ANY] = super::publish::view_shape(&offers),
                Err(cause) => {
                    problems.push(at.key("forEach").problem(cause));
                    continue;
                }
            },
        }
        let explained = |cause: String| match cause.starts_with("`component` is not known") {
            true => "`component` needs `forEach`; add `forEach: component`, or a type".to_owned(),
            false => cause,
        };
        problems.extend(
            check_rule(&rule.check, &shape, &mut budget).err().map(|cause| at.key("check").problem(explained(cause))),
        );
        if problems.len() >= limits::PROBLEMS || budget.is_spent() {
            break;
        }
    }
    problems
}

/// A compiled system.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub system: &'a LiveSystem,
    pub intents: &'a [Intent],
    pub outline: &'a Outline,
}

/// A rule that cannot be evaluated counts as broken.
pub fn violations(policy: &Policy, subject: Subject, catalog: &Catalog) -> Vec<Violation> {
    let (spec, system) = (&policy.spec, subject.system);
    let declared = || subject.intents.iter().filter(|intent| intent.is_declared());
    let covered = || {
        declared().filter(|intent| spec.environments.as_ref().is_none_or(|sites| sites.contains(&intent.environment)))
    };
    if spec.groups.as_ref().is_some_and(|groups| !groups.contains(&system.metadata.group)) || covered().next().is_none()
    {
        return Vec::new();
    }
    let view = |intent: &Intent| view::component(intent, subject.outline, catalog);
    let judge = |rule: &PolicyRule, budget: &mut Budget| {
        let check = Expression::parse(&rule.check, budget)?;
        let mut scope =
            Scope::new(Object::from_iter([("system".to_owned(), system_view(system, subject.outline))]), budget)?;
        let uses = |variable: &str| check.references().iter().any(|path| path.0[0] == variable);
        if uses("components") {
            scope.set("components", declared().map(|intent| (intent.name.as_str(), view(intent))).collect(), budget)?;
        }
        if uses("resources") {
            scope.set("resources", declared().map(view).collect(), budget)?;
        }
        let Some(type_name) = &rule.for_each else {
            return Ok(Vec::from_iter(rules::failure(&check, &scope, budget).map(|cause| (None, cause))));
        };
        let is_meant = |intent: &&Intent| {
            type_name.eq_ignore_ascii_case(ANY) || catalog.offer(&intent.offer).is_ok_and(|offer| offer.is_a(type_name))
        };
        let mut failures = Vec::new();
        for intent in covered().filter(is_meant) {
            budget.allow_for_a_component();
            scope.set(ANY, view(intent), budget)?;
            failures.extend(rules::failure(&check, &scope, budget).map(|cause| (Some(intent.name.clone()), cause)));
        }
        Ok::<_, String>(failures)
    };
    let (mut found, mut budget) = (Vec::new(), Budget::default());
    for (position, rule) in spec.rules.iter().enumerate() {
        let failures = judge(rule, &mut budget).unwrap_or_else(|cause| vec![(None, cause)]);
        found.extend(failures.into_iter().map(|(component, cause)| Violation {
            policy: policy.full_name(),
            mode: spec.mode,
            rule: position,
            system: system.full_name(),
            component,
            message: format!("{} ({cause})", rule.message),
        }));
    }
    found
}
