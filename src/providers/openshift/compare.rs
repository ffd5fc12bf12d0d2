//! How a live object differs from the rendered one. Pure, so a quiet cluster gets no request.
//!
//! Values say what differs, and ownership (see `fields`) says whether it counts:
//! - A field that we render counts if it differs, unless it is still ours from a write of this very
//!   rendering. Then admission changed it, and would do so again.
//! - A field that we do not render counts if it is in a spec of ours, and we or an editor put it there.
//!
//! No `Change` holds a Secret's value, or a variable or argument that someone added by hand.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::{
    fields::{MANAGER, Owners},
    leave::{Left, Place},
    marks,
    object::{Kind, Object, items},
};
use crate::{
    agent::provider::Leeway,
    diff::{change, diff},
    model::{
        problem::printable,
        quantity::nanos,
        report::{Change, Impact},
    },
};

/// Besides these, whatever else we render at the top of an object.
const COMPARED: [&str; 3] = ["metadata", "spec", "data"];
const HIDDEN: &str = "(hidden)";
/// Others may set these: the record of a restart that someone asked for, and addresses kept by a restore.
const TOLERATED: [&str; 4] = [
    "spec.template.metadata.annotations.kubectl.kubernetes.io/restartedAt",
    "spec.template.metadata.annotations.openshift.openshift.io/restartedAt",
    "spec.clusterIP",
    "spec.clusterIPs",
];

#[derive(Default)]
pub struct Difference {
    pub changes: Vec<Change>,
    /// The places of the fields that must go, for [`super::fields::take_over`].
    pub unwanted: Vec<Vec<String>>,
    /// The drift among what is `left`.
    pub spared: Vec<Change>,
    pub left: Vec<Left>,
}

/// `secrets` are hidden wherever someone may have pasted them.
pub fn compare(wanted: &Object, found: &Object, secrets: &[String], leeway: &Leeway) -> Difference {
    let owners = Owners::of(found);
    let current = wanted.annotation(marks::DIGEST) == found.annotation(marks::DIGEST);
    let carried = found.annotation(marks::CARRIED).unwrap_or_default();
    let (place, difference) = Default::default();
    let mut walk = Walk { object: wanted, current, carried, secrets, leeway, place, difference };
    let rendered = wanted.body.as_object().into_iter().flat_map(Map::keys).map(String::as_str);
    let others = rendered.filter(|part| !["apiVersion", "kind"].contains(part) && !COMPARED.contains(part));
    for part in COMPARED.into_iter().chain(others) {
        walk.enter(Place::Field(part.to_owned()), part, &wanted.body[part], &found.body[part], &owners.field(part));
    }
    if !owners.include_us() {
        // Without our entry nothing can be told apart. One apply brings it back.
        let owners = owners.field("metadata").field("managedFields");
        walk.record("metadata.managedFields", &json!(MANAGER), &Value::Null, &owners);
    }
    let mut difference = walk.difference;
    // A digest differs whenever something else does, and then tells a reader nothing more.
    for digest in [marks::DIGEST, marks::REVISION] {
        if difference.changes.iter().any(|change| !change.field.ends_with(digest)) {
            difference.changes.retain(|change| !change.field.ends_with(digest));
        }
    }
    difference
}

/// The one change for an object that is missing, or is there and no longer wanted.
pub fn existence(object: &Object, wanted: bool) -> Change {
    let impact = if wanted { Impact::Replace } else { Impact::InPlace };
    Change { resource: object.key.to_string(), ..change("exists", wanted, !wanted, impact) }
}

/// Takes the present value of each field that is left to another controller. Leaving the field out
/// would reset it if it is still ours, and the write holds only while that value does.
pub fn keep_what_is_left(wanted: &mut Object, found: &Object) {
    for pointer in wanted.annotation(marks::LEFT).unwrap_or_default().to_owned().split_terminator(',') {
        // No autoscaler brings back what someone has scaled to zero.
        let theirs = found.body.pointer(pointer).filter(|it| !(pointer == "/spec/replicas" && **it == 0));
        let Some(((parent, field), theirs)) = pointer.rsplit_once('/').zip(theirs) else { continue };
        if let Some(Value::Object(fields)) = wanted.body.pointer_mut(parent) {
            fields.insert(field.replace("~1", "/").replace("~0", "~"), theirs.clone());
        }
    }
}

/// Yields to what a claim cannot take back: its class, its modes, and a size that someone has raised.
pub fn keep_what_is_fixed(wanted: &mut Object, found: &Object) {
    if wanted.key.kind != Kind::PersistentVolumeClaim {
        return;
    }
    let (ours, theirs) = (&mut wanted.body["spec"], &found.body["spec"]);
    for field in ["storageClassName", "accessModes"] {
        if !ours[field].is_null() && !theirs[field].is_null() {
            ours[field] = theirs[field].clone();
        }
    }
    let (size, found_size) =
        (&mut ours["resources"]["requests"]["storage"], &theirs["resources"]["requests"]["storage"]);
    if amount(found_size) > amount(size) {
        *size = found_size.clone();
    }
}

pub fn amount(quantity: &Value) -> Option<u128> {
    nanos(quantity.as_str()?)
}

struct Walk<'a> {
    object: &'a Object,
    /// Our last write was of the rendering that we want now.
    current: bool,
    /// See [`marks::CARRIED`].
    carried: &'a str,
    secrets: &'a [String],
    leeway: &'a Leeway,
    place: Vec<Place>,
    difference: Difference,
}

impl Walk<'_> {
    fn enter(&mut self, step: Place, path: &str, wanted: &Value, found: &Value, owners: &Owners) {
        if wanted != found {
            self.place.push(step);
            self.value(path, wanted, found, owners);
            self.place.pop();
        }
    }

    fn value(&mut self, path: &str, wanted: &Value, found: &Value, owners: &Owners) {
        match (wanted, found, owners.key_fields()) {
            (Value::Null, ..) => self.addition(path, found, owners),
            (Value::Object(ours), Value::Object(theirs), _) if !owners.is_atomic() => {
                for name in ours.keys().chain(theirs.keys()).collect::<BTreeSet<_>>() {
                    let step = Place::Field(name.clone());
                    self.enter(step, &format!("{path}.{name}"), &wanted[name], &found[name], &owners.field(name));
                }
            }
            (Value::Array(ours), Value::Array(theirs), Some(fields)) => self.list(path, ours, theirs, &fields, owners),
            _ if self.current && owners.include_us() && !self.carried.split(',').any(|it| it == path) => {}
            _ if is_quantity(path) && amount(wanted).is_some() && amount(wanted) == amount(found) => {}
            (_, Value::Null, _) if is_empty(wanted) => {}
            _ if self.record(path, wanted, found, owners) => {}
            _ => {
                let (path, place, found) = (path.to_owned(), self.place.clone(), found.clone());
                self.difference.left.push(Left { path, place, found });
            }
        }
    }

    /// Items are matched by key, so their order does not count.
    fn list(&mut self, path: &str, wanted: &[Value], found: &[Value], fields: &[String], owners: &Owners) {
        let key_of =
            |item: &Value| -> Map<String, Value> { fields.iter().map(|f| (f.clone(), item[f].clone())).collect() };
        let mut seen = Vec::new();
        for key in wanted.iter().chain(found).map(key_of) {
            if seen.contains(&key) {
                continue;
            }
            let label = key.values().next().map(|it| it.as_str().map_or_else(|| it.to_string(), str::to_owned));
            let path = format!("{path}[{}]", label.unwrap_or_default());
            let ours = wanted.iter().find(|item| key_of(item) == key).unwrap_or(&Value::Null);
            // The API lets a variable be listed twice, and then the later one wins.
            let mut theirs: Vec<Value> = found.iter().filter(|item| key_of(item) == key).cloned().collect();
            let theirs = if theirs.len() > 1 { Value::Array(theirs) } else { theirs.pop().unwrap_or_default() };
            self.enter(Place::Item(key.clone()), &path, ours, &theirs, &owners.item(&key));
            seen.push(key);
        }
    }

    fn addition(&mut self, path: &str, found: &Value, owners: &Owners) {
        // Anyone may label or annotate an object. A namespace's or a claim's spec is the cluster's to fill.
        let open = path.starts_with("metadata")
            || matches!(self.object.key.kind, Kind::Namespace | Kind::PersistentVolumeClaim)
            || TOLERATED.contains(&path);
        if !open
            && !is_empty(found)
            && (owners.include_us() || owners.editor().is_some())
            && self.record(path, &Value::Null, found, owners)
        {
            self.difference.unwanted.push(owners.steps.clone());
        }
    }

    /// `false` if the difference is to be left as it is.
    fn record(&mut self, path: &str, wanted: &Value, found: &Value, owners: &Owners) -> bool {
        let listed_twice = wanted.is_object() && found.is_array();
        let secret = self.object.key.kind == Kind::Secret && path.starts_with("data");
        let impact = if secret || path.starts_with("spec.template") { Impact::Restart } else { Impact::InPlace };
        let name = path.rsplit('.').next().unwrap_or(path);
        let (wanted, found) = if secret {
            (mask(wanted, "(the generated value)"), mask(found, "(another value)"))
        } else if wanted.is_string() {
            (wanted.clone(), self.hide("", found))
        } else {
            (wanted.clone(), self.hide(name, found))
        };
        // Within a value that is owned as a whole, such as a policy's rules, point at what differs.
        let mut changes = match (&wanted, &found) {
            (Value::Array(_), Value::Array(_)) | (Value::Object(_), Value::Object(_)) if owners.is_atomic() => {
                diff(&json!({path: wanted}), &json!({path: found}), |_| impact)
            }
            _ => Vec::new(),
        };
        if changes.is_empty() {
            changes.push(change(path, wanted, found, impact));
        }
        let (resource, by) = (self.object.key.to_string(), owners.rival().map(printable));
        let named = changes.into_iter().map(|change| Change { resource: resource.clone(), by: by.clone(), ..change });
        let named = Vec::from_iter(named);
        // What is wanted of a Secret is masked, so a new password could not be told from the old one.
        let can_leave = !secret && !listed_twice && !marks::is_own_field(path);
        let counts = !can_leave || !named.iter().all(|change| self.leeway.leaves(change));
        if counts {
            self.difference.changes.extend(named);
        } else {
            self.difference.spared.extend(named.into_iter().filter(|change| !self.leeway.ignores(&change.field)));
        }
        counts
    }

    /// People put credentials into variables and command lines, and a `Change` goes to the server.
    fn hide(&self, name: &str, value: &Value) -> Value {
        match value {
            _ if matches!(name, "value" | "args" | "command") => mask(value, HIDDEN),
            Value::String(text) if self.secrets.iter().any(|secret| text.contains(secret)) => json!(HIDDEN),
            Value::Array(_) => items(value).iter().map(|item| self.hide("", item)).collect(),
            Value::Object(fields) => fields.iter().map(|(name, it)| (name.clone(), self.hide(name, it))).collect(),
            _ => value.clone(),
        }
    }
}

fn mask(value: &Value, with: &str) -> Value {
    match value {
        Value::Null => Value::Null,
        Value::Object(fields) => fields.keys().map(|name| (name.clone(), json!(with))).collect(),
        _ => json!(with),
    }
}

fn is_quantity(path: &str) -> bool {
    path.contains(".resources.") || path.starts_with("spec.hard.")
}

fn is_empty(value: &Value) -> bool {
    *value == json!({}) || *value == json!([])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `owned` lists each manager's field set below `spec`.
    fn changes(wanted: Value, found: Value, owned: &[(&str, Value)]) -> Vec<String> {
        changes_since("same", wanted, found, owned)
    }

    fn changes_since(digest: &str, wanted: Value, found: Value, owned: &[(&str, Value)]) -> Vec<String> {
        let entry = |(manager, set): &(&str, Value)| json!({"manager": manager, "operation": "Apply", "fieldsV1": {"f:spec": set}});
        let wanted = json!({"metadata": {"annotations": {marks::DIGEST: "same"}}, "spec": wanted});
        let metadata =
            json!({"annotations": {marks::DIGEST: digest}, "managedFields": Value::from_iter(owned.iter().map(entry))});
        let [wanted, found] =
            [wanted, json!({"metadata": metadata, "spec": found})].map(|it| Object::new(Kind::Deployment, it));
        let changes = compare(&wanted, &found, &["hunter2".to_owned()], &Leeway::default()).changes;
        changes
            .iter()
            .map(|it| format!("{} {} {} {}", it.field, it.wanted, it.found, it.by.as_deref().unwrap_or("-")))
            .collect()
    }

    #[test]
    fn an_edit_counts_and_the_same_value_from_admission_does_not() {
        let (wanted, found, image) = (json!({"image": "a"}), json!({"image": "mirror/a"}), json!({"f:image": {}}));
        let edited = changes(wanted.clone(), found.clone(), &[(MANAGER, json!({"f:x": {}})), ("edit", image.clone())]);
        assert_eq!(edited, [r#"spec.image "a" "mirror/a" edit"#]);
        assert_eq!(changes(wanted.clone(), found.clone(), &[(MANAGER, image.clone())]), [""; 0]);
        assert_eq!(changes_since("older", wanted, found, &[(MANAGER, image)]), [r#"spec.image "a" "mirror/a" -"#]);
    }

    #[test]
    fn only_additions_with_an_editor_count_and_their_values_are_hidden() {
        let var = |name: &str| json!({"name": name, "value": "v"});
        let set = |name: &str| json!({"f:env": {format!(r#"k:{{"name":"{name}"}}"#): {".": {}, "f:value": {}}}});
        let found = json!({"env": [var("WEBHOOK"), var("HAND"), var("OURS"), var("OLD")], "dnsPolicy": "Default"});
        let owned = [(MANAGER, set("OURS")), (MANAGER, set("OLD")), ("edit", set("HAND"))];
        assert_eq!(
            changes(json!({"env": [var("OURS")]}), found, &owned),
            [
                r#"spec.env[HAND] null {"name":"HAND","value":"(hidden)"} edit"#,
                r#"spec.env[OLD] null {"name":"OLD","value":"(hidden)"} -"#
            ]
        );
    }

    #[test]
    fn an_empty_selector_in_a_rule_is_not_nothing() {
        let (wanted, found) = (json!({"from": [{"pod": "a"}]}), json!({"from": [{"pod": "a", "namespace": {}}]}));
        assert_eq!(changes(wanted, found, &[(MANAGER, json!({"f:x": {}})), ("edit", json!({"f:from": {}}))]).len(), 1);
    }

    #[test]
    fn a_quantity_counts_by_amount_and_a_pasted_password_is_hidden() {
        let owned = [(MANAGER, json!({"f:x": {}})), ("edit", json!({"f:url": {}}))];
        let wanted = json!({"hard": {"memory": "1Gi"}, "url": "a"});
        let found = json!({"hard": {"memory": "1073741824"}, "url": "app:hunter2@db"});
        assert_eq!(changes(wanted, found, &owned), [r#"spec.url "a" "(hidden)" edit"#]);
    }

    #[test]
    fn a_field_that_is_left_to_another_controller_keeps_its_value_unless_that_is_zero() {
        let kept = |replicas: u32| {
            let metadata = json!({"annotations": {marks::LEFT: "/spec/replicas,/spec/host"}});
            let mut wanted = Object::new(Kind::Deployment, json!({"metadata": metadata, "spec": {"replicas": 2}}));
            let found = json!({"spec": {"replicas": replicas, "host": "h", "paused": true}});
            keep_what_is_left(&mut wanted, &Object::new(Kind::Deployment, found));
            wanted.body["spec"].take()
        };
        assert_eq!([kept(7), kept(0)], [json!({"replicas": 7, "host": "h"}), json!({"replicas": 2, "host": "h"})]);
    }

    #[test]
    fn what_the_api_server_respells_fills_in_or_drops_as_empty_is_no_change() {
        let owned = [(MANAGER, json!({"f:x": {}}))];
        let found = json!({"hard": {"cpu": "1"}, "dnsPolicy": "ClusterFirst"});
        let wanted = |selector: Value| json!({"hard": {"cpu": "1000m"}, "nodeSelector": selector, "volumes": []});
        assert_eq!(changes(wanted(json!({})), found.clone(), &owned), [""; 0]);
        assert_eq!(changes(wanted(json!({"zone": "a"})), found, &owned).len(), 1);
    }

    #[test]
    fn erased_ownership_is_itself_a_change() {
        assert_eq!(changes(json!({}), json!({}), &[]), [r#"metadata.managedFields "fractald" null -"#]);
    }
}
