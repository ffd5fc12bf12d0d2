//! Agents and servers of different releases. `docs/upgrades.md` states the rules.

use std::collections::BTreeMap;

use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};

use super::{
    Object,
    adoption::Errand,
    drift::SiteTerms,
    json,
    protocol::{Assignment, Assignments},
};

/// Rises when a message changes by more than a new field or keyword. The server must then go on serving the one
/// before, for as long as the release before has it.
pub const PROTOCOL: u32 = 1;

pub(super) fn first_protocol() -> u32 {
    1
}

/// Why a server does not serve an agent, by their protocols.
pub fn objection(server: u32, agent: u32) -> Option<String> {
    let fix = match server.checked_sub(agent) {
        Some(0 | 1) => return None,
        Some(_) => "upgrade the agent",
        None => "upgrade the server first",
    };
    Some(format!("the agent speaks protocol {agent}, and the server {server}; {fix}"))
}

/// Whether `kept` has every field of `sent`.
pub fn covers(kept: &Value, sent: &Value) -> bool {
    match (kept, sent) {
        (_, Value::Object(sent)) => sent.iter().all(|(name, sent)| covers(&kept[name], sent)),
        (Value::Array(kept), Value::Array(sent)) => kept.iter().zip(sent).all(|(kept, sent)| covers(kept, sent)),
        _ => sent.is_null() || !kept.is_null(),
    }
}

fn is_understood<T: Serialize + DeserializeOwned>(sent: &Value) -> bool {
    T::deserialize(sent).is_ok_and(|read| covers(&json(read), sent))
}

/// Reports and peers only inform, so what is new in them can be ignored. Everything else is an order.
fn assignment(sent: &Value) -> Option<Assignment> {
    let read: Assignment = serde::Deserialize::deserialize(sent).ok()?;
    let kept = json(&read);
    let mut orders = sent.as_object()?.iter().filter(|(name, _)| !["reports", "peers"].contains(&name.as_str()));
    orders.all(|(name, sent)| covers(&kept[name], sent)).then_some(read)
}

impl Assignments {
    /// An order of which this release would miss a part is not carried out at all, and holds up no other.
    pub fn read(sent: &str) -> serde_json::Result<Self> {
        // Thousands of systems, all parsed at once, would take most of an agent's memory.
        let mut fields: BTreeMap<String, &RawValue> = serde_json::from_str(sent)?;
        let systems: Vec<&RawValue> = serde_json::from_str(fields.remove("systems").unwrap_or(RawValue::NULL).get())?;
        let mut sent: Object = serde_json::from_value(json(fields))?;
        sent.insert("systems".into(), json([(); 0]));
        if let Some(Value::Array(errands)) = sent.get_mut("errands") {
            errands.retain(is_understood::<Errand>);
        }
        if sent.get("terms").is_some_and(|terms| !is_understood::<SiteTerms>(terms)) {
            sent.remove("terms");
            let why = "the agent cannot read the terms of its Environment; upgrade it to the server's version";
            sent.insert("held".into(), why.into());
        }
        let mut read: Self = serde_json::from_value(json(sent))?;
        for system in systems {
            let system: Value = serde_json::from_str(system.get())?;
            if let Some(assignment) = assignment(&system) {
                read.systems.push(assignment);
                continue;
            }
            let intents = ["intents", "releases"].into_iter().filter_map(|list| system[list].as_array()).flatten();
            let ids = intents.map(|intent| serde_json::from_value(intent["id"].clone()));
            read.unread
                .insert(serde_json::from_value(system["system"]["uid"].clone())?, ids.collect::<Result<_, _>>()?);
        }
        Ok(read)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_serves_its_own_protocol_and_the_one_before() {
        assert_eq!([objection(3, 3), objection(3, 2)], [None, None]);
        assert!(objection(3, 1).unwrap().ends_with("upgrade the agent"));
        assert!(objection(3, 4).unwrap().ends_with("upgrade the server first"));
    }
}
