//! What differs between two values. Pure; it serves preview, drift and apply alike.
//!
//! Callers first bring both sides to one form (defaults, spellings of a quantity) and keep only
//! the fields that we own. Here, `null`, `{}`, `[]` and a missing key all mean "not there".

use std::collections::BTreeSet;

use serde_json::Value;

use crate::model::report::{Change, Impact};

/// Every differing leaf, by dotted path. `impact` is asked about each path.
pub fn diff(wanted: &Value, found: &Value, impact: impl Fn(&str) -> Impact) -> Vec<Change> {
    let mut changes = Vec::new();
    walk("", wanted, found, &mut |field, wanted, found| {
        changes.push(change(field, wanted.clone(), found.clone(), impact(field)));
    });
    changes
}

pub fn change(field: &str, wanted: impl Into<Value>, found: impl Into<Value>, impact: Impact) -> Change {
    Change {
        resource: String::new(),
        field: field.to_owned(),
        wanted: wanted.into(),
        found: found.into(),
        impact,
        by: None,
    }
}

pub fn worst(changes: &[Change]) -> Option<Impact> {
    changes.iter().map(|change| change.impact).max()
}

fn walk(path: &str, wanted: &Value, found: &Value, differs: &mut impl FnMut(&str, &Value, &Value)) {
    if wanted == found || (is_nothing(wanted) && is_nothing(found)) {
        return;
    }
    match (wanted, found) {
        (Value::Object(_) | Value::Null, Value::Object(_) | Value::Null) => {
            let keys: BTreeSet<&String> =
                [wanted, found].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys()).collect();
            for key in keys {
                let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
                walk(&path, &wanted[key], &found[key], differs);
            }
        }
        (Value::Array(ours), Value::Array(theirs)) if ours.len() == theirs.len() => {
            for (index, (wanted, found)) in ours.iter().zip(theirs).enumerate() {
                walk(&format!("{path}[{index}]"), wanted, found, differs);
            }
        }
        _ => differs(path, wanted, found),
    }
}

fn is_nothing(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn changed_added_and_removed_leaves_are_found_and_emptiness_is_not() {
        let wanted = json!({"replicas": 2, "env": {"A": "1"}, "ports": [{"port": 80}], "labels": {}});
        let found = json!({"replicas": 5, "env": {"B": "2"}, "ports": [{"port": 81}], "args": []});
        let shown: Vec<_> = diff(&wanted, &found, |_| Impact::InPlace)
            .iter()
            .map(|change| format!("{} {} {}", change.field, change.wanted, change.found))
            .collect();
        assert_eq!(shown, [r#"env.A "1" null"#, r#"env.B null "2""#, "ports[0].port 80 81", "replicas 2 5"]);
    }
}
