//! Lists by label, and in pages.

use serde::Serialize;
use serde_json::{
    Value,
    value::{RawValue, to_raw_value},
};

use super::{
    Control, Permission, Principal, Result,
    listing::{self, Sites, Systems},
};
use crate::model::{
    api::{Kind, Reason},
    digest,
    documents::Manifest,
    page::{ListQuery, Page, Place},
};

impl Control {
    pub async fn page(&self, principal: &Principal, kind: Kind, query: &ListQuery) -> Result<Page<Box<RawValue>>> {
        let (transaction, filter) = (&mut self.begin(principal, Permission::SignedIn).await?, query.filter());
        if query.selector.is_some() && !kind.is_document() {
            return Err(Reason::Invalid.because(format!("a {kind} has no labels; leave the selector out")));
        }
        let selector = query.selector.clone().unwrap_or_default();
        if kind != Kind::LiveSystem {
            let mut items = listing::list(transaction, kind, &filter).await?;
            items.retain(|item| selector.matches(|key| item["metadata"]["labels"][key].as_str()));
            let Page { items, next } = query.page(items, place);
            return Ok(Page { items: items.iter().map(written).collect(), next });
        }
        listing::check_group(transaction, kind, &filter).await?;
        let mut systems = Systems::of(transaction, &filter).after(query.cursor.as_ref().map(Place::key));
        let (mut sites, mut items, mut last) = (Sites::new(), Vec::new(), String::new());
        while let Some(system) = systems.next(transaction).await? {
            if selector.matches(|key| system.document.metadata.labels.get(key).map(String::as_str)) {
                if items.len() == query.size() {
                    return Ok(Page { items, next: Some(Place::of(last)) });
                }
                last = system.document.full_name();
                items.push(written(&listing::system_view(transaction, system, &mut sites).await?));
            }
        }
        Ok(Page { items, next: None })
    }
}

/// Text takes a tenth of the memory of a tree.
fn written(item: &impl Serialize) -> Box<RawValue> {
    to_raw_value(item).expect("our types have string keys and infallible serializers")
}

/// Its full name. Drift and pauses have none, and go by what they are about.
fn place(item: &Value) -> String {
    let joined = |of: &Value, fields: &[&str]| Vec::from_iter(fields.iter().filter_map(|it| of[it].as_str())).join("/");
    match item.get("metadata") {
        Some(metadata) => {
            let version = metadata["version"].as_str().map(|version| format!("@{version}"));
            joined(metadata, &["group", "name"]) + &version.unwrap_or_default()
        }
        None => {
            let identity = joined(item, &["environment", "component", "resource", "field", "detectedAt", "since"]);
            format!("{} {}", joined(item, &["group", "system"]), &digest(identity)[..16])
        }
    }
}
