//! Keeps a component's report up to date: its drift, and what was done to it. Pure.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::model::report::{Action, Change, Drift, Report};

const DRIFT_KEPT: usize = 20;
/// Drift that is back this soon after its repair is a relapse. Controllers that resync do so within minutes.
const RELAPSE: SignedDuration = SignedDuration::from_mins(10);
const ACTIONS_KEPT: usize = 10;
/// Longer values and messages are cut, so that a report always fits in a request.
const TEXT_KEPT: usize = 1_000;

pub(super) fn shortened(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(TEXT_KEPT)];
    if kept.len() < text.len() { format!("{kept}…") } else { text.to_owned() }
}

pub(super) fn short_value(value: &Value) -> Value {
    let text = value.to_string();
    if text.len() > TEXT_KEPT { shortened(&text).into() } else { value.clone() }
}

fn short(change: &Change) -> Change {
    Change { wanted: short_value(&change.wanted), found: short_value(&change.found), ..change.clone() }
}

/// Closes the drift that is gone and opens what is new. In mid-repair nothing is opened: a VM that
/// we have shut down to resize it has not drifted to "off".
pub(super) fn note_drift(report: &mut Report, changes: &[Change], repairing: bool, now: Timestamp) {
    for drift in report.drift.iter_mut().filter(|drift| drift.is_open()) {
        match changes.iter().find(|change| change.is_of(&drift.change)) {
            None => drift.repaired_at = Some(now),
            Some(change) if !repairing => {
                drift.change = Change { by: change.by.clone().or(drift.change.by.take()), ..short(change) };
            }
            Some(_) => {}
        }
    }
    for change in changes.iter().take(if repairing { 0 } else { DRIFT_KEPT }) {
        let relapses = match report.drift.iter().rfind(|drift| change.is_of(&drift.change)) {
            Some(Drift { repaired_at: None, .. }) => continue,
            Some(Drift { repaired_at: Some(at), relapses, .. }) if now.duration_since(*at) < RELAPSE => relapses + 1,
            _ => 0,
        };
        report.drift.push(Drift { change: short(change), detected_at: now, repaired_at: None, relapses });
    }
    while report.drift.len() > DRIFT_KEPT {
        let oldest_closed = report.drift.iter().position(|drift| drift.repaired_at.is_some());
        report.drift.remove(oldest_closed.unwrap_or(0));
    }
}

pub(super) fn note_action(report: &mut Report, what: &str, at: Timestamp) {
    report.actions.push(Action { at, what: shortened(what) });
    report.actions.drain(..report.actions.len().saturating_sub(ACTIONS_KEPT));
}
