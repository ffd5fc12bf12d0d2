//! Whether a system has come through its move.

use jiff::Timestamp;

use super::{Item, goal, progress::Progress};
use crate::{
    control::{
        Result,
        listing::{self, Sites},
        records::{self, System},
        transaction::Transaction,
    },
    model::{
        intent::Intent,
        period::Period,
        report::Phase,
        rollout::TargetState,
        status::{Connection, SystemStatus},
    },
};

#[derive(Clone, PartialEq)]
pub(super) enum Health {
    Ready,
    /// Someone's change by hand, which says nothing about the move.
    Drifted,
    Unready(String),
    Failed(String),
    /// Nothing can be known, or the change is held back on purpose. Neither is healthy, and neither is a failure.
    Stalled(String),
}

/// What it reads does not bind the commit: reports and heartbeats would keep overtaking it.
pub(super) async fn of(transaction: &mut Transaction, system: &System, sites: &mut Sites) -> Result<Health> {
    let environments = system.environments();
    let was_binding = std::mem::replace(&mut transaction.reads_bind, false);
    let read = async {
        let reports = listing::reports(transaction, system).await?;
        let is_held = |it: &Intent| reports.get(&it.id).is_some_and(|own| own.held && own.generation == it.generation);
        Result::Ok((system.intents.iter().any(is_held), listing::status(transaction, system, &reports, sites).await?))
    };
    let read = read.await;
    transaction.reads_bind = was_binding;
    let (is_held, SystemStatus { phase, message, components, .. }) = read?;
    let is_held = is_held || environments.iter().any(|name| sites[*name].freeze.is_some());
    let mut unready = components.values().filter(|it| it.phase != Phase::Ready).peekable();
    let is_only_observed =
        unready.peek().is_some() && unready.all(|it| it.phase == Phase::Drifted && it.drift_mode.is_some());
    let offline = environments.iter().map(|name| &sites[*name]).find(|site| site.connection != Connection::Connected);
    Ok(match (offline, phase) {
        (Some(site), _) => Health::Stalled(site.message.clone()),
        (_, Phase::Ready) => Health::Ready,
        (_, Phase::Unknown) => Health::Stalled(message),
        (_, Phase::Failed) => Health::Failed(message),
        _ if is_only_observed => Health::Ready,
        _ if is_held => Health::Stalled(message),
        (_, Phase::Drifted) => Health::Drifted,
        _ => Health::Unready(message),
    })
}

impl Progress {
    /// Looks at the systems that are not known to be healthy, and again at those of the waves from `recheck` on.
    pub async fn observe(&mut self, transaction: &mut Transaction, recheck: usize) -> Result<()> {
        let (limit, mut sites) = (self.record.shown.strategy.ready_within(), Sites::new());
        let canary = self.record.shown.waves.first().is_some_and(|first| first.canary).then_some(1);
        for item in &mut self.items {
            let is_watched = match item.shown.state {
                TargetState::Moved | TargetState::Stalled | TargetState::Failed => true,
                TargetState::Healthy => item.shown.wave >= Some(recheck),
                _ => false,
            };
            if !is_watched {
                continue;
            }
            tokio::task::coop::consume_budget().await;
            let system = transaction.get(&records::system(&item.shown.system)).await?;
            let Some(system) = system.filter(|system| system.uid == item.uid && !system.deleting) else {
                item.set(TargetState::Skipped, "it has been deleted");
                continue;
            };
            match (goal::has_left(&self.record.shown.goal, &system), &system.rollback) {
                // Whoever rolls a system back has judged the change.
                (true, Some(hold)) => item.set(TargetState::Failed, format!("it was {hold}")),
                (true, None) if item.is(TargetState::Failed) => {}
                (true, None) => item.set(TargetState::Skipped, "it has been moved to another version since"),
                (false, _) => {
                    let (revision, is_canary) = (system.revision, item.shown.wave == canary);
                    item.judge(
                        of(transaction, &system, &mut sites).await?,
                        revision,
                        transaction.now,
                        limit,
                        is_canary,
                    );
                }
            }
        }
        Ok(())
    }
}

impl Item {
    fn judge(&mut self, health: Health, revision: u64, now: Timestamp, limit: Period, is_canary: bool) {
        let (state, Some(moved)) = (self.shown.state, &mut self.moved) else { return };
        let is_edited = self.revision != revision;
        // Once it has been healthy, what a later edit does to it is that edit's affair.
        if state == TargetState::Healthy && (is_edited || health == Health::Drifted) {
            return;
        }
        let cause = match health {
            Health::Ready => {
                self.revision = revision;
                return self.set(TargetState::Healthy, "");
            }
            _ if state == TargetState::Failed => return,
            Health::Stalled(cause) => return self.set(TargetState::Stalled, cause),
            Health::Failed(cause) if !moved.was_unready => return self.set(TargetState::Failed, cause),
            Health::Drifted => "it has drifted".to_owned(),
            Health::Failed(cause) | Health::Unready(cause) => cause,
        };
        // Only its first relapse gives it more time, or a crash loop would never fail.
        let is_first_relapse = state == TargetState::Healthy && !std::mem::replace(&mut moved.has_relapsed, true);
        if is_edited || is_first_relapse || state == TargetState::Stalled {
            (moved.since, self.revision) = (now, revision);
        }
        if now >= moved.since + limit.0 {
            moved.is_excused = moved.was_unready && !is_canary;
            let before = if moved.was_unready { ", as before its move" } else { "" };
            self.set(TargetState::Failed, format!("not ready within {limit}{before}: {cause}"));
        } else if state != TargetState::Moved {
            self.set(TargetState::Moved, cause);
        }
    }
}
