//! What every Offer with a PersistentVolumeClaim must decide: its class is pinned, and it only grows.

use crate::{
    catalog::Context,
    model::{
        problem::{Path, Problem},
        quantity::Size,
    },
};

/// The cluster's name for a new claim's `storageClass`. `None` leaves the choice to the cluster.
pub(super) fn class(context: &Context, name: Option<&String>) -> Result<Option<String>, Problem> {
    match name {
        Some(name) => context.storage_class(name).map(Some),
        None => Ok(context.environment.spec.storage_classes.get("default").cloned()),
    }
}

pub(super) fn only_grows(before: Size, now: Size) -> Result<(), Problem> {
    if now < before {
        let message = format!("a volume cannot shrink from {before} to {now}; keep at least {before}");
        return Err(Path::of("storage").problem(message));
    }
    Ok(())
}
