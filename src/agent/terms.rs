//! A component's drift policy, pauses and maintenance windows, applied at one moment. Pure.
//!
//! They only ever hold a write back: what `decide` forbids stays forbidden.

use jiff::{SignedDuration, Timestamp};

use super::{
    decide::Verdict,
    provider::{Found, Health, Leeway, Observed, Step},
};
use crate::model::{
    drift::{DriftMode, Terms},
    maintenance::next_open,
    report::{Change, Drift, Impact, Phase, Report},
};

const FIRST_TRUCE: SignedDuration = SignedDuration::from_secs(5);
const LONGEST_TRUCE: SignedDuration = SignedDuration::from_mins(5);

/// Why a write waits.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Hold {
    pub reason: String,
    /// `None` if only someone's decision ends it.
    pub until: Option<Timestamp>,
}

pub(super) struct Moment {
    pub terms: Terms,
    /// By the server's clock.
    pub now: Timestamp,
}

fn open(report: &Report) -> impl Iterator<Item = &Drift> {
    report.drift.iter().filter(|drift| drift.is_open())
}

impl Moment {
    /// The freeze or pause that ends last.
    pub fn pause(&self) -> Option<Hold> {
        let Terms { freeze, pauses, .. } = &self.terms;
        let frozen = freeze.iter().map(|it| ("its Environment is frozen", it));
        let all = frozen.chain(pauses.iter().map(|it| ("it is paused", it))).filter(|(_, it)| it.holds_at(self.now));
        let (what, pause) = all.max_by_key(|(_, it)| it.until.unwrap_or(Timestamp::MAX))?;
        Some(Hold { reason: format!("{what} {}", pause.terms()), until: pause.until })
    }

    /// What a write is to leave as it is. A component is first made as declared, unless it was adopted.
    pub fn leeway(&self, report: &Report, adopted: bool) -> Leeway {
        let ignored = if report.matched.is_some() || adopted { self.terms.ignore.clone() } else { Vec::new() };
        let spared = open(report).filter(|drift| self.spares(drift).is_some());
        Leeway { ignored, spared: spared.map(|drift| drift.change.clone()).collect() }
    }

    fn spares(&self, drift: &Drift) -> Option<Hold> {
        let window = || self.window().filter(|_| drift.change.impact == Impact::Restart);
        self.observing().or_else(window).or_else(|| self.truce(drift))
    }

    fn observing(&self) -> Option<Hold> {
        let reason = "its drift mode is `observe`";
        (self.terms.mode == DriftMode::Observe).then(|| Hold { reason: reason.to_owned(), until: None })
    }

    /// `None` while a restart may go ahead.
    fn window(&self) -> Option<Hold> {
        let (all, first) = (&self.terms.maintenance, self.terms.maintenance.first()?);
        let until = next_open(all, self.now);
        let reason = match until {
            Some(at) if at == self.now => return None,
            Some(at) => format!("a restart waits for the maintenance window at {}", first.local(at)),
            None => "a restart waits, and its maintenance windows never meet its Environment's".to_owned(),
        };
        Some(Hold { reason, until })
    }

    /// Each round of a fight is waited out for twice as long as the one before.
    fn truce(&self, drift: &Drift) -> Option<Hold> {
        let rounds = drift.relapses.checked_sub(Drift::FIGHT)?;
        let until = drift.detected_at + (FIRST_TRUCE * (1 << rounds.min(10))).min(LONGEST_TRUCE);
        let reason = format!("{}; the next repair is at {until:.0}", finding(&drift.change));
        (self.now < until).then_some(Hold { reason, until: Some(until) })
    }

    /// Why the verdict's write, or the repair of what it has spared, waits. `report` has this observation's drift.
    /// `urgent` says that what the component runs with has changed under it, such as a Link's password.
    pub fn hold(&self, verdict: &Verdict, observed: &Observed, report: &Report, urgent: bool) -> Option<Hold> {
        if verdict.step.is_none() && verdict.phase != Phase::Drifted {
            return None;
        }
        let soonest = |hold: &Hold| hold.until.unwrap_or(Timestamp::MAX);
        let concerns = |drift: &&Drift| match observed {
            Observed::Ours(found) if verdict.step.is_some() => found.changes.iter().any(|it| it.is_of(&drift.change)),
            _ => true,
        };
        let for_drift = || {
            let recorded = || open(report).filter(concerns).filter_map(|drift| self.spares(drift)).min_by_key(soonest);
            self.observing().or_else(recorded)
        };
        let restarts = |Found { changes, health, .. }: &Found| {
            // What has never worked, or has failed, has nobody to disturb.
            let serves = report.established && !matches!(health, Health::Failed(_));
            serves && !urgent && changes.iter().any(|change| change.impact == Impact::Restart)
        };
        match (verdict.step, observed) {
            (None, _) if !verdict.matches => None,
            _ if verdict.phase == Phase::Drifted => for_drift(),
            (Some(Step::Update), Observed::Ours(found)) if restarts(found) => self.window(),
            _ => None,
        }
    }
}

/// Names whoever keeps changing a field, as far as that is known.
pub(super) fn finding(change: &Change) -> String {
    let who = change.by.as_ref().map_or("something else".to_owned(), |by| format!("`{by}`"));
    format!("{who} keeps changing {} of {}; stop that, or ignore the field", change.field, change.resource)
}
