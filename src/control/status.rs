//! Phases, computed on read from intents, reports and one heartbeat for each environment. Pure.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::records::{Epoch, Lease, Pulse, System, is_recent};
use crate::{
    compiler,
    model::{
        intent::{Intent, Role},
        names::{ComponentId, EnvironmentName},
        outline::Outline,
        report::{Phase, Report},
        status::{ComponentStatus, Connection, EnvironmentStatus, LinkView, SystemStatus},
    },
};

/// The phase that a system shows is the first of these that a component has.
const URGENCY: [Phase; 6] =
    [Phase::Failed, Phase::Unknown, Phase::Drifted, Phase::Progressing, Phase::Deleting, Phase::Pending];

pub(super) fn of_environment(
    name: &EnvironmentName,
    lease: Option<Lease>,
    pulse: &Pulse,
    epoch: Epoch,
    now: Timestamp,
) -> EnvironmentStatus {
    let Some(lease) = lease else {
        let message = format!(
            "Environment `{name}` has no agent yet; enroll one with `fractald token create --environment {name}`"
        );
        return EnvironmentStatus {
            connection: Connection::NoAgent,
            message,
            agent: None,
            last_seen: None,
            offers: Vec::new(),
            supply: Default::default(),
            strays: Vec::new(),
            cordon: None,
            freeze: None,
            escrow: None,
        };
    };
    let (agent, at) = (&lease.agent, pulse.at);
    let (connection, state) = match epoch.held {
        _ if lease.released => {
            (Connection::Silent, Some(format!("the agent of Environment `{name}` stopped at {at:.0}")))
        }
        _ if !is_recent(at, now) => {
            (Connection::Silent, Some(format!("the agent of Environment `{name}` has been silent since {at:.0}")))
        }
        Some(cause) => (Connection::Held, Some(cause)),
        None => (Connection::Connected, None),
    };
    let shares = |seat: &str| seat.split_once('/').zip(lease.seat.split_once('/')).is_some_and(|(a, b)| a.0 == b.0);
    let mut strangers = pulse.standbys.iter().filter(|(seat, _)| !shares(seat));
    let copied = strangers.any(|(_, standby)| standby.agent == *agent && is_recent(standby.at, now));
    let notes = [
        state,
        lease.capabilities.problem.clone().filter(|_| connection != Connection::Silent),
        lease.capabilities.paused.clone().filter(|_| connection != Connection::Silent),
        lease.has_other_seed().then(|| {
            format!(
                "agent `{agent}` has another seed, so it leaves generated passwords alone; give it the earlier agent's \
                 `seed` file or the one in escrow, or run `fractald accept-seed {name}` to change them all"
            )
        }),
        copied.then(|| format!("a second process has the identity of agent `{agent}`, and waits as standby")),
    ];
    EnvironmentStatus {
        connection,
        message: notes.into_iter().flatten().collect::<Vec<_>>().join(". "),
        agent: Some(lease.agent),
        last_seen: Some(at),
        offers: lease.capabilities.offers,
        supply: lease.capabilities.supply,
        strays: lease.capabilities.strays,
        cordon: None,
        freeze: None,
        escrow: None,
    }
}

fn of_component(intent: &Intent, report: Option<&Report>, site: &EnvironmentStatus) -> (Phase, String) {
    let (phase, message) = match (site.connection, report.filter(|report| report.generation == intent.generation)) {
        (Connection::NoAgent, _) => (Phase::Pending, site.message.clone()),
        #[cfg(test)]
        (_, Some(report)) if crate::model::sabotage::Sabotage::TrustSilence.is_on() => (report.phase, String::new()),
        (Connection::Silent, _) => (Phase::Unknown, site.message.clone()),
        _ if let Some(refusal) = site.supply.refusal(intent, &site.offers) => {
            (Phase::Pending, format!("the agent of Environment `{}` {refusal}", intent.environment))
        }
        (_, Some(report)) => (report.phase, report.message.clone()),
        (_, None) => (Phase::Progressing, "waiting for the agent to take up the change".to_owned()),
    };
    (if intent.is_live() { phase } else { Phase::Deleting }, message)
}

fn most_urgent(system: &System, mut states: Vec<(Phase, String)>) -> (Phase, String) {
    // Deletion starts with the last component, so that is the one to name.
    if system.deleting {
        states.reverse();
    }
    let urgent = URGENCY.iter().find_map(|phase| states.iter().find(|(found, _)| found == phase)).cloned();
    match urgent.unwrap_or((Phase::Ready, String::new())) {
        (Phase::Deleting, message) if !system.deleting => (Phase::Progressing, message),
        other => other,
    }
}

/// That of [`of_system`], at a fraction of the cost.
pub(super) fn phase_of(
    system: &System,
    reports: &BTreeMap<ComponentId, Report>,
    sites: &BTreeMap<EnvironmentName, EnvironmentStatus>,
) -> Phase {
    let state = |intent: &Intent| of_component(intent, reports.get(&intent.id), &sites[&intent.environment]);
    most_urgent(system, system.intents.iter().map(state).collect()).0
}

pub(super) fn of_system(
    system: &System,
    outline: &Outline,
    reports: &BTreeMap<ComponentId, Report>,
    sites: &BTreeMap<EnvironmentName, EnvironmentStatus>,
) -> SystemStatus {
    let shown = || system.intents.iter().filter(|intent| intent.role != Role::ImplicitHost);
    let names: BTreeMap<_, _> = shown().map(|intent| (&intent.id, &intent.name)).collect();
    let (mut components, mut states) = (BTreeMap::new(), Vec::new());
    for intent in &system.intents {
        let report = reports.get(&intent.id);
        let (phase, message) = of_component(intent, report, &sites[&intent.environment]);
        states.push((phase, format!("{}: {message}", intent.name)));
        if intent.role == Role::ImplicitHost {
            continue;
        }
        let taken = components.contains_key(intent.name.as_str());
        let status = ComponentStatus {
            phase,
            offer: intent.offer.clone(),
            environment: intent.environment.clone(),
            outputs: report.map(|report| report.outputs.clone()).unwrap_or_default(),
            message,
            protected: intent.protected,
            depends_on: intent.depends_on.iter().filter_map(|id| names.get(id).copied().cloned()).collect(),
            links: Vec::from_iter(intent.links.iter().map(|link| LinkView {
                to: link.peer_name.clone(),
                kind: link.kind,
                system: link.foreign_system(system.uid).map(ToString::to_string),
            })),
            actions: report.map(|report| report.actions.clone()).unwrap_or_default(),
            waits_until: report.filter(|it| it.generation == intent.generation).and_then(|it| it.waits_until),
            drift_mode: None,
            newer_image: None,
        };
        components
            .insert(if taken { format!("{}@{}", intent.name, intent.id) } else { intent.name.to_string() }, status);
    }
    let (phase, message) = most_urgent(system, states);
    let published = shown()
        .filter(|intent| intent.is_live())
        .filter_map(|intent| Some((&intent.name, &reports.get(&intent.id)?.outputs)));
    SystemStatus {
        phase,
        message,
        outputs: compiler::outputs(outline, published),
        components,
        versions: system.versions.clone(),
        revision: system.revision,
        rollback: system.rollback.clone(),
        pauses: Vec::new(),
    }
}
