//! A component's tags as vSphere tags: the name is a category, and the value a tag in it.
//!
//! Categories and tags are made where they are missing, and never deleted. On a VM, only the categories
//! that the component names, or that its mark lists from earlier, are ours.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::super::{
    error::{Error, Result},
    machine::State,
    mark,
    rest::Rest,
    xml::MoRef,
};
use crate::{
    diff::change,
    model::{
        report::{Change, Impact},
        tags::Tags,
    },
};

const CATEGORY: &str = "com/vmware/cis/tagging/category";
const TAG: &str = "com/vmware/cis/tagging/tag";
const ASSOCIATION: &str = "com/vmware/cis/tagging/tag-association";
const READING: &str = "read vCenter's tags";
const VMS_PER_CALL: usize = 1000;

#[derive(Default)]
pub struct Tagging {
    /// The ids of each VM's tags.
    attached: BTreeMap<String, Vec<String>>,
    /// Tags and categories by id. A name takes a call of its own, so it is read once.
    known: BTreeMap<String, Named>,
}

#[derive(Clone, Deserialize)]
struct Named {
    name: String,
    #[serde(default)]
    category_id: String,
}

#[derive(Deserialize)]
struct Attached {
    object_id: Object,
    #[serde(default)]
    tag_ids: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Object {
    id: String,
}

pub struct Tag {
    id: String,
    category: String,
    name: String,
}

/// In this order, so that the mark lists a category for as long as a tag of ours is attached in it.
pub enum Step {
    Mark(String),
    Detach(Tag),
    Attach(String, String),
}

pub fn listed<'a>(categories: impl IntoIterator<Item = &'a String>) -> String {
    Vec::from_iter(BTreeSet::from_iter(categories).into_iter().cloned()).join(",")
}

fn object(vm: &MoRef) -> Value {
    json!({"type": vm.kind, "id": vm.id})
}

/// vCenter's names match in any letter case.
pub fn next(wanted: &Tags, vm: &State, attached: Vec<Tag>) -> Option<(Change, Step)> {
    let marked = Vec::from_iter(vm.option(mark::TAGS).split_terminator(',').map(str::to_owned));
    let all = listed(wanted.keys().chain(&marked));
    let remark = |to: String| {
        let found = vm.option(mark::TAGS);
        (to != found).then(|| (change(mark::TAGS, to.as_str(), found, Impact::InPlace), Step::Mark(to)))
    };
    let is = |tag: &Tag, (name, value): (&String, &String)| {
        tag.category.eq_ignore_ascii_case(name) && tag.name.eq_ignore_ascii_case(value)
    };
    let lacking = wanted.iter().find(|pair| !attached.iter().any(|tag| is(tag, *pair)));
    let ours = |tag: &Tag| all.split(',').any(|category| category.eq_ignore_ascii_case(&tag.category));
    let surplus = attached.into_iter().find(|tag| ours(tag) && !wanted.iter().any(|pair| is(tag, pair)));
    let detach = surplus.map(|tag| {
        let value = wanted.get(&tag.category).cloned();
        (change(&format!("tags.{}", tag.category), value, tag.name.as_str(), Impact::InPlace), Step::Detach(tag))
    });
    let attach = lacking.map(|(name, value)| {
        let missing = change(&format!("tags.{name}"), value.as_str(), Value::Null, Impact::InPlace);
        (missing, Step::Attach(name.clone(), value.clone()))
    });
    remark(all).or(detach).or(attach).or_else(|| remark(listed(wanted.keys())))
}

impl Tagging {
    pub fn forget(&mut self) {
        self.attached.clear();
    }

    pub fn knows(&self, vm: &MoRef) -> bool {
        self.attached.contains_key(&vm.id)
    }

    pub async fn read(&mut self, rest: &Rest, vms: &[MoRef]) -> Result<()> {
        for batch in vms.chunks(VMS_PER_CALL) {
            let body = json!({"object_ids": Vec::from_iter(batch.iter().map(object))});
            let found: Option<Vec<Attached>> =
                rest.post(READING, ASSOCIATION, Some("list-attached-tags-on-objects"), body).await?;
            self.attached.extend(batch.iter().map(|vm| (vm.id.clone(), Vec::new())));
            self.attached
                .extend(found.into_iter().flatten().map(|it| (it.object_id.id, it.tag_ids.unwrap_or_default())));
        }
        Ok(())
    }

    /// As last read.
    pub async fn of(&mut self, rest: &Rest, vm: &MoRef) -> Result<Vec<Tag>> {
        let mut tags = Vec::new();
        for id in self.attached.get(&vm.id).cloned().unwrap_or_default() {
            let Some(tag) = self.named(rest, TAG, &id).await? else { continue };
            let Some(category) = self.named(rest, CATEGORY, &tag.category_id).await? else { continue };
            tags.push(Tag { id, category: category.name, name: tag.name });
        }
        Ok(tags)
    }

    async fn named(&mut self, rest: &Rest, kind: &str, id: &str) -> Result<Option<Named>> {
        if !self.known.contains_key(id) {
            let found: Option<Named> = rest.get(READING, &format!("{kind}/id:{id}")).await?;
            self.known.extend(found.map(|named| (id.to_owned(), named)));
        }
        Ok(self.known.get(id).cloned())
    }

    /// The one of `ids` that has the name in `spec`, or else a new one.
    async fn ensure(&mut self, rest: &Rest, kind: &str, ids: Option<Vec<String>>, spec: Value) -> Result<String> {
        let name = spec["name"].as_str().unwrap_or_default();
        for id in ids.unwrap_or_default() {
            if self.named(rest, kind, &id).await?.is_some_and(|found| found.name.eq_ignore_ascii_case(name)) {
                return Ok(id);
            }
        }
        // If the name turns out to be taken, something was renamed.
        self.known.clear();
        let purpose = format!("create {} {name}", if kind == TAG { "tag" } else { "tag category" });
        rest.post(&purpose, kind, None, json!({"create_spec": spec})).await?.ok_or_else(|| Error::lacking("an id"))
    }

    /// Made where it is missing.
    pub async fn tag(&mut self, rest: &Rest, vm: &MoRef, category: &str, name: &str) -> Result<Tag> {
        const MADE: &str = "Created by fractald";
        let spec =
            json!({"name": category, "description": MADE, "cardinality": "SINGLE", "associable_types": [vm.kind]});
        let category_id = self.ensure(rest, CATEGORY, rest.get(READING, CATEGORY).await?, spec).await?;
        let path = format!("{TAG}/id:{category_id}");
        let ids = rest.post(READING, &path, Some("list-tags-for-category"), json!({})).await?;
        let id =
            self.ensure(rest, TAG, ids, json!({"name": name, "description": MADE, "category_id": category_id})).await?;
        Ok(Tag { id, category: category.to_owned(), name: name.to_owned() })
    }
}

/// `action` is `attach` or `detach`. The call holds no lock, so that one VM that hangs holds up no other.
pub async fn associate(tagging: &Mutex<Tagging>, rest: &Rest, vm: &MoRef, action: &str, tag: &Tag) -> Result<()> {
    let (purpose, path) = (format!("{action} tag {tag}"), format!("{ASSOCIATION}/id:{}", tag.id));
    let outcome = rest.post::<Value>(&purpose, &path, Some(action), json!({"object_id": object(vm)})).await;
    tagging.lock().await.attached.remove(&vm.id);
    outcome.map(drop)
}

impl std::fmt::Display for Tag {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}={}", self.category, self.name)
    }
}
