//! Making drift the intent. It finds the input or operation that a team could have used, by trying each, and the
//! result is then compiled like any other change.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    Control, Permission, Principal, Result,
    approvals::Deferred,
    records::{self, System},
    systems::{Reviser, Revision, unlocated},
    transact,
    transaction::Transaction,
    versions,
};
use crate::{
    catalog::day_two::parameter_behind,
    compiler::Wishes,
    model::{
        Object,
        access::Role,
        api::{Kind, Outcome, Reason, Refusal},
        documents::{LiveSystem, Manifest},
        drift::AcceptDrift,
        fractal::{Interface, Invocation},
        intent::Intent,
        json,
        names::ComponentPath,
        quantity::nanos,
        report::Change,
        status::plain,
    },
};

/// One drifted field, and the parameter behind it.
struct Finding {
    component: ComponentPath,
    parameter: &'static str,
    change: Change,
}

/// A document that may set a parameter to what was found.
struct Way {
    document: LiveSystem,
    /// As in "the input `size`".
    name: String,
    /// It looks meant for this parameter, so a refusal of it is worth telling.
    is_likely: bool,
}

fn same(a: &Value, b: &Value) -> bool {
    let (a, b) = (plain(a), plain(b));
    a == b || nanos(&a).is_some_and(|amount| Some(amount) == nanos(&b))
}

impl Finding {
    fn refusal(&self, why: &str) -> Refusal {
        refusal(&self.component, &self.change, why)
    }

    fn is_met_by(&self, intents: &[Intent]) -> bool {
        let own = intents.iter().find(|intent| intent.is_live() && intent.name == self.component);
        own.and_then(|intent| intent.parameters.get(self.parameter)).is_some_and(|it| same(it, &self.change.found))
    }

    /// Kubernetes writes as text what a schema may want as a number.
    fn spellings(&self) -> Vec<Value> {
        let number = self.change.found.as_str().and_then(|text| text.parse::<u64>().ok());
        [self.change.found.clone()].into_iter().chain(number.map(Value::from)).collect()
    }

    fn ways(&self, from: &LiveSystem, interface: &Interface, may_edit_blueprint: bool) -> Vec<Way> {
        let mut ways = Vec::new();
        let mut add = |name: String, is_likely: bool, edit: &dyn Fn(&mut LiveSystem, Value)| {
            for value in self.spellings() {
                let mut document = from.clone();
                edit(&mut document, value);
                ways.push(Way { document, name: name.clone(), is_likely });
            }
        };
        let outer = self.component.ancestors().last().unwrap_or_default();
        let written = from.spec.blueprint.as_ref().and_then(|blueprint| blueprint.components.get(outer));
        if let Some(written) = written.filter(|_| may_edit_blueprint) {
            let own = written.fractal.is_none().then(|| self.parameter.to_owned());
            for key in own.iter().chain(written.inputs.keys()).filter(|key| !written.locked.contains(key)) {
                add(format!("`{key}` of `{outer}` in its Blueprint"), key == self.parameter, &|document, value| {
                    let component = document.spec.blueprint.as_mut().and_then(|it| it.components.get_mut(outer));
                    let values = component.map(|it| if own.is_some() { &mut it.parameters } else { &mut it.inputs });
                    values.map(|values| values.insert(key.clone(), value));
                });
            }
        }
        for (input, schema) in &interface.inputs {
            let present = from.spec.inputs.get(input).or(schema.get("default"));
            let is_likely = input == self.parameter || present.is_some_and(|it| same(it, &self.change.wanted));
            add(format!("the input `{input}`"), is_likely, &|document, value| {
                document.spec.inputs.insert(input.clone(), value);
            });
        }
        for (name, operation) in &interface.operations {
            for argument in operation.arguments.keys() {
                add(format!("the operation `{name}`"), argument == self.parameter, &|document, value| {
                    let run =
                        Invocation { name: name.clone(), arguments: Object::from_iter([(argument.clone(), value)]) };
                    document.spec.operations.get_or_insert_default().push(run);
                });
            }
        }
        ways
    }
}

fn refusal(component: &ComponentPath, change: &Change, why: &str) -> Refusal {
    let (field, found) = (&change.field, plain(&change.found));
    Reason::Invalid.because(format!("`{component}` cannot keep `{field}` at {found}: {why}; nothing was changed"))
}

/// What else differs, as in "`cpus` of `vm.2`".
fn side_effect(before: &[Intent], after: &[Intent], findings: &[Finding]) -> Option<String> {
    let shown = |intents: &[Intent]| -> BTreeSet<(ComponentPath, String, String)> {
        let fields = |intent: &Intent| -> Vec<(ComponentPath, String, String)> {
            let mut fields = intent.parameters.clone();
            let others = [("id", json(&intent.id)), ("links", json(&intent.links)), ("tags", json(&intent.tags))];
            fields.extend(others.map(|(name, value)| (name.to_owned(), value)));
            Vec::from_iter(fields.into_iter().map(|(name, value)| (intent.name.clone(), name, value.to_string())))
        };
        intents.iter().filter(|intent| intent.is_live()).flat_map(fields).collect()
    };
    let (before, after) = (shown(before), shown(after));
    let is_meant =
        |name: &ComponentPath, field: &str| findings.iter().any(|it| it.component == *name && it.parameter == field);
    let (name, field, _) = before.symmetric_difference(&after).find(|(name, field, _)| !is_meant(name, field))?;
    Some(format!("`{field}` of `{name}`"))
}

async fn findings(transaction: &mut Transaction, system: &System, request: &AcceptDrift) -> Result<Vec<Finding>> {
    let within = |intent: &&Intent| request.component.as_ref().is_none_or(|given| intent.name.is_within(given));
    let mut findings = Vec::new();
    for intent in system.intents.iter().filter(|intent| intent.is_live()).filter(within) {
        let mut reported =
            transaction.get(&records::reported(&intent.environment, system.uid)).await?.unwrap_or_default();
        let drift = reported.components.remove(&intent.id).unwrap_or_default().drift;
        let open = drift.into_iter().filter(|drift| drift.is_open()).map(|drift| drift.change);
        for change in open.filter(|change| request.field.as_ref().is_none_or(|field| *field == change.field)) {
            let parameter = parameter_behind(&intent.offer, &change.field).filter(|_| !change.found.is_null());
            let why = "no parameter stands for that; name the component and the field of what you do accept";
            let parameter = parameter.ok_or_else(|| refusal(&intent.name, &change, why))?;
            findings.push(Finding { component: intent.name.clone(), parameter, change });
        }
    }
    if findings.is_empty() {
        return Err(Reason::Conflict.because(format!(
            "LiveSystem `{}` has no such open drift; `fractald get drift` lists the fields. To keep a change \
             from being put back, `fractald pause` first",
            system.document.full_name()
        )));
    }
    Ok(findings)
}

impl Reviser<'_> {
    /// The document that meets every finding, and how it does.
    async fn accepting(&mut self, stored: &System, findings: &[Finding]) -> Result<(LiveSystem, Vec<String>)> {
        let (mut document, mut notes) = (stored.document.clone(), Vec::new());
        self.library.lock.clone_from(&stored.versions);
        let loaded = versions::load(self.transaction, &mut self.library, document.spec.selectors()).await?;
        loaded.map_err(|cause| Reason::Invalid.because(cause))?;
        let interface = stored.fractal().and_then(|name| Some(self.library.get(&name)?.interface.clone()));
        let group = self.transaction.get(&records::group(&document.metadata.group)).await?;
        let (interface, inline) = (interface.unwrap_or_default(), group.is_some_and(|it| it.spec.inline_blueprints));
        let wishes = Wishes::default();
        let before = self.compile(&document, Some(stored), &wishes).await?.map_err(unlocated)?.plan.intents;
        let mut intents = before.clone();
        'findings: for finding in findings {
            if finding.is_met_by(&intents) {
                continue;
            }
            let mut obstacle = None;
            for way in finding.ways(&document, &interface, inline) {
                match self.compile(&way.document, Some(stored), &wishes).await?.map(|it| it.plan.intents) {
                    Ok(after) if finding.is_met_by(&after) => match side_effect(&before, &after, findings) {
                        Some(other) => obstacle = Some(format!("{} would also change {other}", way.name)),
                        None => {
                            notes.push(format!("{} is now {}", way.name, plain(&finding.change.found)));
                            (document, intents) = (way.document, after);
                            continue 'findings;
                        }
                    },
                    Err(problems) if way.is_likely => {
                        obstacle =
                            obstacle.or(problems.first().map(|it| format!("through {}, {}", way.name, it.message)));
                    }
                    _ => {}
                }
            }
            let none = || format!("no input or operation of {} sets `{}`", document.spec.source(), finding.parameter);
            return Err(finding.refusal(&obstacle.unwrap_or_else(none)));
        }
        Ok((document, notes))
    }
}

impl Control {
    pub async fn accept_drift(&self, principal: &Principal, name: &str, request: &AcceptDrift) -> Result<Outcome> {
        transact!(self.begin(principal, Permission::on(name, Role::Developer)), |transaction| {
            transaction.gated.request = Some(Deferred::AcceptDrift(name.to_owned(), request.clone()));
            let mut reviser = Reviser::new(&mut transaction, &request.options).await?.because("accept-drift");
            let stored = reviser.stored(name).await?;
            let findings = findings(reviser.transaction, &stored, request).await?;
            let (mut document, notes) = reviser.accepting(&stored, &findings).await?;
            document.metadata.generation = document.metadata.generation.map(|it| it + u64::from(!notes.is_empty()));
            reviser.transaction.audit("accept-drift", Kind::LiveSystem, name, notes.join(", "));
            let history = Some(super::operations::history_after_a_run(&stored));
            let revision = Revision { history, ..Revision::new(document, Some(stored), Wishes::default()) };
            let mut outcome = reviser.revise_alone(revision).await?;
            outcome.warnings.extend(notes.iter().map(|note| format!("{note}; keep that in the system's file too")));
            outcome
        })
    }
}
