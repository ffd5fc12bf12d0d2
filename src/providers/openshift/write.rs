//! Carries out what `observe` planned.
//!
//! Each write holds only if its object is exactly as observed, so it cannot adopt, overwrite or delete
//! something that appeared since. The first failure ends the plan: a Deployment must not restart its
//! pods for a password that has not reached their Secret.

use serde_json::{Value, json};

use super::{
    api::Api,
    cache::Cache,
    fields::take_over,
    object::{Key, Kind, Object},
};
use crate::{agent::provider::Fault, model::names::ComponentId};

#[derive(Default)]
pub struct Plan(Vec<Write>);

pub(super) enum Write {
    Create(Object),
    Update {
        wanted: Object,
        found: Object,
        unwanted: Vec<Vec<String>>,
    },
    Delete(Object),
    /// `metadata` is a merge patch.
    Release {
        found: Object,
        metadata: Value,
    },
}

impl Plan {
    /// `writes` are in the order of the component's parts.
    pub(super) fn new(mut writes: Vec<Write>) -> Self {
        writes.sort_by_key(|write| match write {
            // A storage class may refuse to grow a claim for ever, and that must not hold up repairs.
            Write::Update { wanted, .. } if wanted.key.kind == Kind::PersistentVolumeClaim => 2,
            // An object goes once the pod template no longer needs it.
            Write::Delete(_) => 1,
            _ => 0,
        });
        Self(writes)
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = &Key> {
        self.0.iter().map(|write| write.describe().1)
    }

    pub(super) async fn carry_out(self, api: &Api, cache: &Cache, owner: &ComponentId) -> Result<String, Fault> {
        let mut done = Vec::new();
        for write in &self.0 {
            let (verb, key) = write.describe();
            let cached = cache.version(key);
            let outcome = write.send(api).await;
            if outcome.is_ok() && write.is_one_step_from(cached.as_deref()) {
                cache.await_event(key, owner, cached.as_deref());
            } else {
                cache.doubt(key, owner);
            }
            outcome?;
            done.push(format!("{verb} {key}"));
        }
        if done.is_empty() { Err(Fault::Stale) } else { Ok(done.join(", ")) }
    }
}

impl Write {
    fn describe(&self) -> (&'static str, &Key) {
        match self {
            Self::Create(wanted) => ("created", &wanted.key),
            Self::Update { wanted, .. } => ("updated", &wanted.key),
            Self::Delete(found) => ("deleted", &found.key),
            Self::Release { found, .. } => ("released", &found.key),
        }
    }

    /// Whether it is one request, which holds only for this version of the object.
    fn is_one_step_from(&self, version: Option<&str>) -> bool {
        match self {
            Self::Create(_) => version.is_none(),
            Self::Update { found, unwanted, .. } => unwanted.is_empty() && version == Some(found.version()),
            Self::Delete(_) | Self::Release { .. } => false,
        }
    }

    async fn send(&self, api: &Api) -> Result<(), Fault> {
        match self {
            Self::Create(wanted) => api.apply(wanted, None).await,
            Self::Update { wanted, found, unwanted } => match take_over(found, unwanted) {
                // After a crash between the two, the fields are ours and unwanted, which is still drift.
                Some(entries) => {
                    api.apply(wanted, Some(&api.patch_metadata(found, json!({"managedFields": entries})).await?)).await
                }
                None => api.apply(wanted, Some(found)).await,
            },
            Self::Delete(found) => api.delete(found).await,
            Self::Release { found, metadata } => api.patch_metadata(found, metadata.clone()).await.map(drop),
        }
    }
}
