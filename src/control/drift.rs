//! The list of drift, copies and orphans.

use std::collections::BTreeMap;

use super::{
    Result,
    listing::{self, Sites, Systems},
    records::System,
    transaction::Transaction,
};
use crate::{
    diff::change,
    model::{
        api::Filter,
        names::ComponentId,
        report::{Change, Drift, Impact, Report, StrayKind},
        status::{DriftState, DriftView},
    },
};

pub(super) async fn list(transaction: &mut Transaction, filter: &Filter) -> Result<Vec<DriftView>> {
    let (mut found, mut systems) =
        (Found::new(&listing::all_sites(transaction).await?), Systems::of(transaction, filter));
    while let Some(system) = systems.next(transaction).await? {
        found.add(&system, listing::reports(transaction, &system).await?);
    }
    Ok(found.finish(filter.group.is_none() && filter.name.is_none() && transaction.caller.oversees()))
}

pub(super) struct Found {
    views: Vec<DriftView>,
    /// The strays of no system so far, by the id in their mark.
    unowned: BTreeMap<ComponentId, Vec<DriftView>>,
}

impl Found {
    pub fn new(sites: &Sites) -> Self {
        let mut unowned = BTreeMap::<_, Vec<_>>::new();
        for (environment, stray) in sites.iter().flat_map(|(name, site)| site.strays.iter().map(move |it| (name, it))) {
            unowned.entry(stray.id.clone()).or_default().push(DriftView {
                environment: environment.clone(),
                group: None,
                system: None,
                component: None,
                state: if stray.kind == StrayKind::Copy { DriftState::Copy } else { DriftState::Orphan },
                change: Change {
                    resource: stray.resource.clone(),
                    ..change("exists", false, true, Impact::Destructive)
                },
                detected_at: None,
                repaired_at: None,
            });
        }
        Self { views: Vec::new(), unowned }
    }

    pub fn add(&mut self, system: &System, mut reports: BTreeMap<ComponentId, Report>) {
        let metadata = &system.document.metadata;
        for intent in &system.intents {
            let owner = || (Some(metadata.group.clone()), Some(metadata.name.clone()), Some(intent.name.clone()));
            for drift in reports.remove(&intent.id).into_iter().flat_map(|report| report.drift) {
                let open = if drift.is_contested() { DriftState::Contested } else { DriftState::Open };
                let (Drift { change, detected_at, repaired_at, .. }, (group, system, component)) = (drift, owner());
                self.views.push(DriftView {
                    environment: intent.environment.clone(),
                    group,
                    system,
                    component,
                    state: if repaired_at.is_some() { DriftState::Repaired } else { open },
                    change,
                    detected_at: Some(detected_at),
                    repaired_at,
                });
            }
            for stray in self.unowned.remove(&intent.id).unwrap_or_default() {
                let (group, system, component) = owner();
                self.views.push(DriftView { group, system, component, ..stray });
            }
        }
    }

    /// Strays first, then drift from the newest.
    pub fn finish(mut self, with_unowned: bool) -> Vec<DriftView> {
        self.views.extend(self.unowned.into_values().flatten().filter(|_| with_unowned));
        let stray =
            |it: &DriftView| it.detected_at.is_none().then(|| (it.environment.clone(), it.change.resource.clone()));
        self.views.sort_by_cached_key(|view| (view.detected_at.map(std::cmp::Reverse), stray(view)));
        self.views
    }
}
