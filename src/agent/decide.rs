//! The safety rules: from what was observed to what may be done. Pure.

use super::provider::{Found, Health, Observed, SYSTEM_DISK, Step};
use crate::{
    diff::{change, worst},
    model::{
        intent::Intent,
        report::{Change, Condition, Impact, Phase, Report},
    },
};

/// What this agent may write at this moment.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Authority {
    /// It has the lease.
    Full,
    /// The server is away, and another agent may have the lease by now.
    RepairOnly,
    /// Nothing, for this reason.
    Observe(String),
}

#[derive(Debug, PartialEq)]
pub(super) struct Verdict {
    pub phase: Phase,
    pub message: String,
    pub step: Option<Step>,
    pub condition: Option<Condition>,
    /// It is as the intent says.
    pub matches: bool,
    /// What has drifted, where this observation can tell.
    pub drift: Option<Vec<Change>>,
    /// It had a step, which must wait.
    pub held: bool,
}

impl Verdict {
    pub fn hold(&mut self, reason: &str) {
        (self.step, self.held) = (None, true);
        self.message = format!("on hold ({}): {reason}", self.message);
    }
}

fn verdict(phase: Phase, message: impl Into<String>) -> Verdict {
    Verdict { phase, message: message.into(), step: None, condition: None, matches: false, drift: None, held: false }
}

/// `digest` stands for the intent and its wiring. If `last` matched the same one, a difference is drift.
pub(super) fn decide(
    intent: &Intent,
    last: &Report,
    digest: &str,
    observed: &Observed,
    authority: &Authority,
) -> Verdict {
    // What an adopted resource was like before is no change that anyone has asked for.
    let as_adopted = |found: &Found| intent.adopts.is_some() && found.generation == intent.generation;
    let drifted = intent.is_live()
        && match (&last.matched, observed) {
            (Some(matched), _) => matched == digest,
            (None, Observed::Ours(found)) => as_adopted(found),
            (None, _) => false,
        };
    // A VM that was restored to its earlier disk stays so through every change but that to yet another template.
    let was_restored = |found: &Found| {
        let open = last.drift.iter().filter(|it| it.is_open() && it.change.field == SYSTEM_DISK);
        open.map(|it| &it.change)
            .any(|was| found.changes.iter().any(|it| it.field == was.field && it.wanted == was.wanted))
    };
    let mut verdict = match observed {
        Observed::Busy(task) if !intent.is_live() => verdict(Phase::Deleting, task),
        Observed::Busy(task) if last.phase == Phase::Drifted => verdict(Phase::Drifted, task),
        Observed::Busy(task) => verdict(Phase::Progressing, task),
        Observed::Ours(found) if found.generation > intent.generation => {
            let (mark, known) = (found.generation, intent.generation);
            let message = format!(
                "its resources are at generation {mark}, and the server knows only {known}; nothing is written"
            );
            Verdict {
                condition: Some(Condition::Ahead(mark)),
                ..verdict(Phase::Failed, message + &undone(&found.changes))
            }
        }
        Observed::Ours(_) if intent.released => {
            Verdict { step: Some(Step::Release), ..verdict(Phase::Deleting, "releasing it") }
        }
        _ if !intent.is_live() => remove(observed),
        Observed::Unowned(resource) if intent.adopts.is_some() && last.matched.is_none() => {
            Verdict { step: Some(Step::Adopt), ..verdict(Phase::Progressing, format!("adopting {resource}")) }
        }
        Observed::Unowned(resource) => verdict(
            Phase::Failed,
            format!("{resource} has lost its mark, so it is left alone; release the system, and import it again"),
        ),
        Observed::Absent if let Some(id) = &intent.adopts => Verdict {
            drift: drifted.then(|| vec![change("exists", true, false, Impact::Destructive)]),
            ..verdict(Phase::Failed, format!("`{id}`, which it adopts, does not exist; restore it, or remove `adopt`"))
        },
        Observed::Foreign(holder) if intent.adopts.is_some() => {
            verdict(Phase::Failed, format!("{holder} has another owner's mark, or is not one that can be adopted"))
        }
        Observed::Foreign(holder) => verdict(
            Phase::Failed,
            format!("its name is taken by {holder}, which fractald does not own; rename or remove that"),
        ),
        #[cfg(test)]
        Observed::Absent if crate::model::sabotage::Sabotage::RecreateLostData.is_on() => {
            write(Step::Create, Vec::new(), drifted, String::new())
        }
        Observed::Absent if intent.protected && last.established => lost(intent, "it has vanished", authority),
        Observed::Ours(Found { missing_data: Some(part), .. }) if intent.protected && last.established => {
            lost(intent, part, authority)
        }
        Observed::Absent => {
            let missing = vec![change("exists", true, false, Impact::Replace)];
            let what = if drifted { "it was deleted; creating it again" } else { "creating it" };
            write(Step::Create, missing, drifted, what.to_owned())
        }
        Observed::Ours(found) if found.changes.is_empty() => {
            let settled = match &found.health {
                Health::Failed(why) => verdict(Phase::Failed, why),
                Health::Ready if found.spared.is_empty() => verdict(Phase::Ready, ""),
                Health::Ready => verdict(Phase::Drifted, listed("putting back ", &found.spared)),
                Health::Waiting(what) => verdict(Phase::Progressing, what),
            };
            Verdict { matches: true, drift: Some(found.spared.clone()), ..settled }
        }
        // Only a change that someone has asked for replaces a disk.
        Observed::Ours(found) if found.reimages && (drifted || was_restored(found)) => Verdict {
            drift: Some(found.differences()),
            ..verdict(Phase::Failed, "its mark no longer names its template, so nothing is written; set that back")
        },
        Observed::Ours(found) => {
            let what = listed(if drifted { "putting back " } else { "changing " }, &found.changes);
            write(Step::Update, found.differences(), drifted, what)
        }
    };
    if let Some(reason) = verdict.step.and_then(|_| restraint(observed, authority, drifted)) {
        verdict.hold(&reason);
    }
    verdict
}

fn write(step: Step, changes: Vec<Change>, drifted: bool, what: String) -> Verdict {
    let phase = if drifted { Phase::Drifted } else { Phase::Progressing };
    Verdict { step: Some(step), drift: drifted.then_some(changes), ..verdict(phase, what) }
}

fn remove(observed: &Observed) -> Verdict {
    match observed {
        Observed::Ours(found) if found.blockers.is_empty() => {
            Verdict { step: Some(Step::Delete), ..verdict(Phase::Deleting, "deleting it") }
        }
        Observed::Ours(found) => {
            verdict(Phase::Deleting, super::provider::Fault::blocked("it", &found.blockers).to_string())
        }
        // Whatever has taken its name is not ours to remove.
        _ => Verdict { condition: Some(Condition::Removed), ..verdict(Phase::Deleting, "removed") },
    }
}

fn lost(intent: &Intent, what: &str, authority: &Authority) -> Verdict {
    let message = match authority {
        // A server that has gone back in time may not know that it was replaced, so giving it up is no advice.
        Authority::Observe(reason) => format!("{what}; meanwhile {reason}"),
        _ => format!("{what}. Restore its data, or give it up by applying the system with `--confirm {}`", intent.name),
    };
    let drift = Some(vec![change("exists", true, false, Impact::Destructive)]);
    Verdict { condition: Some(Condition::Lost), drift, ..verdict(Phase::Failed, message) }
}

/// Why a write must wait.
fn restraint(observed: &Observed, authority: &Authority, drifted: bool) -> Option<String> {
    match (authority, observed) {
        (Authority::Observe(reason), _) => Some(reason.clone()),
        #[cfg(test)]
        (Authority::Full, _) if crate::model::sabotage::Sabotage::IgnorePauseMarker.is_on() => None,
        (_, Observed::Ours(Found { paused: Some(resource), .. })) => Some(format!("{resource} has the pause marker")),
        (Authority::Full, _) => None,
        (Authority::RepairOnly, Observed::Ours(found)) if drifted && worst(&found.changes) == Some(Impact::InPlace) => {
            None
        }
        (Authority::RepairOnly, _) => Some("the agent has no lease while it cannot reach the server".to_owned()),
    }
}

fn undone(changes: &[Change]) -> String {
    let describe = |change: &Change| {
        format!("; resuming would change {} from {} to {}", change.field, change.found, change.wanted)
    };
    changes.iter().map(describe).collect()
}

fn listed(lead: &str, changes: &[Change]) -> String {
    const SHOWN: usize = 4;
    let mut fields: Vec<&str> = changes.iter().map(|change| change.field.as_str()).collect();
    fields.sort_unstable();
    fields.dedup();
    match fields.len() {
        0 => String::new(),
        1..=SHOWN => format!("{lead}{}", fields.join(", ")),
        count => format!("{lead}{} and {} more", fields[..SHOWN].join(", "), count - SHOWN),
    }
}

#[cfg(test)]
mod tests;
