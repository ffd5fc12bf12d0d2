//! Lists in pages. A cursor names a place in an order, so a page holds though items come and go before it.

use std::{fmt, num::NonZeroU32};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{api::Filter, keyword::written_as_text, labels::LabelSelector, names::GroupName};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListQuery {
    /// Only what belongs to this Resource Group.
    pub group: Option<GroupName>,
    /// Without group or version. For drift and pauses, the system's.
    pub name: Option<String>,
    /// Requirements on labels, as in `tier=web,env in (test,prod),!legacy`.
    pub selector: Option<LabelSelector>,
    /// The most items in the answer. Without it, there is one page.
    pub limit: Option<NonZeroU32>,
    /// The `next` of the page before.
    pub cursor: Option<Place>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "{T}Page")]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Set if there are more: the next request's `cursor`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<Place>,
}

/// What the last item of a page is ordered by.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Place(String);

/// So that other text is unlikely to pass for a cursor.
const MARK: &str = "after ";

impl ListQuery {
    pub fn filter(&self) -> Filter {
        Filter { group: self.group.clone(), name: self.name.clone() }
    }

    /// The most items in a page.
    pub fn size(&self) -> usize {
        self.limit.map_or(usize::MAX, |limit| limit.get() as usize)
    }

    /// No two items may have the same `key`. A list that is not cut keeps its own order.
    pub fn page<T>(&self, mut items: Vec<T>, key: impl Fn(&T) -> String) -> Page<T> {
        if let Some(Place(after)) = &self.cursor {
            items.retain(|item| key(item) > *after);
        } else if self.limit.is_none() {
            return Page { items, next: None };
        }
        items.sort_by_cached_key(&key);
        let limit = self.size();
        let next = (items.len() > limit).then(|| Place(key(&items[limit - 1])));
        items.truncate(limit);
        Page { items, next }
    }
}

impl Place {
    pub fn of(key: String) -> Self {
        Self(key)
    }

    pub fn key(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Place {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let decoded = BASE64_URL_SAFE_NO_PAD.decode(text).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        let key = decoded.as_deref().and_then(|text| text.strip_prefix(MARK));
        key.map(|key| Self(key.to_owned())).ok_or("this is no cursor; send the `next` of the page before, unchanged")
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&BASE64_URL_SAFE_NO_PAD.encode(format!("{MARK}{}", self.0)))
    }
}

written_as_text!(Place: "cursor");
