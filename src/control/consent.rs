//! Data needs consent: `--confirm`, for one change.

use std::collections::BTreeSet;

use super::{
    Result,
    records::{self, System},
    transaction::Transaction,
};
use crate::model::{
    api::{ComponentChange, Effect, Options},
    documents::Manifest,
    names::{ComponentId, ComponentPath},
    problem::{Path, Problem},
    report::Condition,
};

pub(super) fn confirms(options: &Options, system: &str, component: &ComponentPath) -> bool {
    options.confirm.iter().any(|given| given == component.as_str() || *given == format!("{system}/{component}"))
}

/// Components whose data has vanished, and that the request agrees to create again empty.
pub(super) async fn confirmed_losses(
    transaction: &mut Transaction,
    system: &System,
    options: &Options,
) -> Result<BTreeSet<ComponentId>> {
    let (name, mut lost) = (system.document.full_name(), BTreeSet::new());
    for intent in system.intents.iter().filter(|intent| confirms(options, &name, &intent.name)) {
        let reported = transaction.get(&records::reported(&intent.environment, system.uid)).await?.unwrap_or_default();
        if reported.components.get(&intent.id).is_some_and(|report| report.condition == Some(Condition::Lost)) {
            lost.insert(intent.id.clone());
        }
    }
    Ok(lost)
}

/// A dry run needs no consent: it is how one learns what would be lost.
pub(super) fn missing(system: &str, changes: &[ComponentChange], options: &Options) -> Vec<Problem> {
    #[cfg(test)]
    let changes = if crate::model::sabotage::Sabotage::SkipConsent.is_on() { &[] } else { changes };
    let refuse = |change: &ComponentChange| {
        let fields: Vec<String> = change.changes.iter().map(|change| format!("`{}`", change.field)).collect();
        let harm = match change.effect {
            Effect::Replace => format!("would be replaced, losing its data, because of {}", fields.join(" and ")),
            Effect::Remove => "would be deleted with its data".to_owned(),
            Effect::Change if change.reimages() => "would lose its system disk, and has no other".to_owned(),
            Effect::Add | Effect::Change => "would lose its protection".to_owned(),
        };
        let name = &change.name;
        let is_heir = |other: &&ComponentChange| {
            change.effect == Effect::Remove && other.effect == Effect::Add && other.offer == change.offer
        };
        let renamed = changes
            .iter()
            .find(is_heir)
            .map(|heir| format!("; if it became `{}`, that needs `movedFrom: {name}` instead", heir.name));
        let partial = name.ancestors().skip(1).any(|outer| options.confirm.iter().any(|given| given == outer));
        let more = renamed.unwrap_or_default() + if partial { ", with its whole path" } else { "" };
        Path::of("spec").problem(format!(
            "the protected component `{name}` of `{system}` {harm}; to go ahead, add `--confirm {name}`{more}"
        ))
    };
    let unconfirmed = |change: &&ComponentChange| {
        change.needs_consent && !options.dry_run && !confirms(options, system, &change.name)
    };
    changes.iter().filter(unconfirmed).map(refuse).collect()
}

/// For the audit trail.
pub(super) fn summary(changes: &[ComponentChange]) -> String {
    let describe = |change: &ComponentChange| {
        format!("{} {}{}", change.effect, change.name, if change.needs_consent { " (confirmed)" } else { "" })
    };
    changes.iter().map(describe).collect::<Vec<_>>().join(", ")
}
