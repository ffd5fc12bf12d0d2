//! Offers that are documents: a site's own, and those shipped in `assets/offers`.
//!
//! `check` finds a document's mistakes when it is published, and `behaviour` compiles its components.
//! The agent renders the objects, from the definition that each intent carries in its facts.

mod behaviour;
mod check;
mod shapes;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use serde_json::{Value, json};

use self::behaviour::Custom;
pub use self::behaviour::{TARGETS, holds, settings};
use super::{LinkRule, Offer};
use crate::model::{
    Object,
    decode::decode,
    environment::ProviderKind,
    fractal::{Schemas, is_required},
    offer::OfferSpec,
    problem::{Path, Problem, verdict},
    report::Impact,
    source::SourceFile,
};

/// The output that every such Offer has, and that no template can set.
pub const NAMESPACE: &str = "namespace";

static SHIPPED: LazyLock<Vec<(String, OfferSpec)>> = LazyLock::new(|| {
    let texts = [
        include_str!("../../../assets/offers/kafka-broker.yaml"),
        include_str!("../../../assets/offers/kafka-topic.yaml"),
    ];
    let read = |text: &str| {
        let mut document = SourceFile { name: String::new(), text: text.to_owned() }.value()?;
        Some((document["metadata"]["name"].as_str()?.to_owned(), decode(document["spec"].take()).ok()?))
    };
    texts.into_iter().map(|text| read(text).expect("a test reads the shipped Offers")).collect()
});

/// Each one's name and definition.
pub fn shipped() -> &'static [(String, OfferSpec)] {
    &SHIPPED
}

/// A test checks them, so that no command pays for it at its start.
pub(super) fn offers() -> impl Iterator<Item = Offer> {
    shipped().iter().map(|(name, spec)| entry(name, spec))
}

impl Offer {
    /// A site's own Offer. Problems are placed from the document's root.
    pub fn custom(name: &str, spec: &OfferSpec) -> Result<Self, Vec<Problem>> {
        let mut problems = check::document(name, spec);
        if let Some(offer) = super::built_in().iter().find(|offer| offer.is_a(name)) {
            let message = format!("`{name}` already means the built-in Offer {}; choose another name", offer.name);
            problems.push(Path::of("metadata.name").problem(message));
        }
        verdict((), problems).map(|()| entry(name, spec))
    }
}

/// It has the form of an Offer's name, and is no slip for a built-in one.
pub fn may_be_a_sites(name: &str) -> bool {
    check::is_type(name, 3) && super::built_in().iter().all(|offer| !check::is_nearly(name, &offer.name))
}

/// A parameter's schema without our own keywords.
fn plain(parameters: &Schemas) -> Schemas {
    let mut schemas = parameters.clone();
    schemas.values_mut().for_each(|schema| schema.retain(|keyword, _| keyword != "change" && keyword != "growOnly"));
    schemas
}

fn entry(name: &str, spec: &OfferSpec) -> Offer {
    let rule = |kind, other: &str, remote, settings: &Schemas| LinkRule {
        settings: settings.keys().cloned().collect(),
        remote,
        ..LinkRule::new(kind, other)
    };
    let accepts = spec.accepts.values().map(|link| {
        let rule = rule(link.kind, &link.from, link.remote, &link.settings);
        // A workload gets each output as a variable, and every such Offer has this one.
        if link.from == super::components::WORKLOAD { rule.injects(&["NAMESPACE"]) } else { rule }
    });
    let without_model = name.split('.').step_by(2).collect::<Vec<_>>().join(".");
    let offer = Offer {
        name: name.to_owned(),
        service: spec.service.clone().unwrap_or_else(|| name.to_owned()),
        component: spec.component.clone().unwrap_or(without_model),
        aliases: Vec::new(),
        provider: Some(ProviderKind::OpenShift),
        description: spec.description.clone(),
        holds_data: spec.objects.values().any(|object| object.holds_data),
        host: None,
        replicated: false,
        links: spec.links.values().map(|link| rule(link.kind, &link.to, link.remote, &link.settings)).collect(),
        accepts: accepts.collect(),
        outputs: spec.outputs.iter().map(|(name, output)| (name.clone(), output.description.clone())).collect(),
        schema: parameters_schema(&spec.parameters),
        facts_schema: facts_schema(spec),
        behaviour: Box::new(Custom::new(spec)),
    };
    offer.in_namespace().output(NAMESPACE, "The namespace that its objects are in.")
}

fn parameters_schema(parameters: &Schemas) -> Value {
    let mut properties = plain(parameters);
    for (name, schema) in &mut properties {
        schema.remove("optional");
        schema.extend(parameters[name].get("change").map(|impact| ("x-impact".to_owned(), impact.clone())));
    }
    let required = parameters.iter().filter(|(_, schema)| is_required(schema));
    let required: Vec<&String> = required.map(|(name, _)| name).collect();
    json!({"type": "object", "additionalProperties": false, "properties": properties, "required": required})
}

fn facts_schema(spec: &OfferSpec) -> Value {
    let own = spec.facts.iter().map(|(name, fact)| (name.as_str(), fact.change.unwrap_or(Impact::InPlace)));
    let all = own.chain(behaviour::RESERVED_FACTS.map(|name| (name, Impact::InPlace)));
    let properties: Object = all.map(|(name, impact)| (name.to_owned(), json!({"x-impact": impact}))).collect();
    json!({"properties": properties})
}
