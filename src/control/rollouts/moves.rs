//! Moving systems: each through [`Reviser::revise`], and taken back at once if it lacks a consent or an approval.

use std::collections::BTreeMap;

use super::{
    Before, Item, Moved, Record,
    goal::{self, Way},
    health::{self, Health},
    progress::{Progress, approval_state},
};
use crate::{
    control::{
        Result,
        access::Caller,
        approvals::{self, Petition},
        consent,
        listing::Sites,
        records::{self, System},
        systems::Reviser,
        transaction::Transaction,
        versions,
    },
    model::{
        access::{Rights, Role},
        api::{Options, Outcome, Reason, Verb},
        approval::{ApprovalState, Preview},
        digest, json,
        names::EnvironmentName,
        problem::Problem,
        rollout::{Goal, RolloutState, TargetState},
    },
};

/// How many systems move in one commit.
const BATCH: usize = 100;

pub(super) enum Attempt {
    /// It is written in the transaction.
    Made(Box<Made>),
    Blocked(Vec<String>),
    /// There is nothing to do, for this reason.
    Moot(String),
}

pub(super) struct Made {
    pub outcome: Outcome,
    /// Of it and of the systems that link to it, where they are behind a gate.
    pub previews: Vec<Preview>,
    before: Before,
}

/// The options of a Rollout's changes.
pub(super) struct Terms {
    /// For the system itself. A dry run asks for no consent, so that what would be lost can be told and judged.
    trial: Options,
    /// For the systems that link to it, which may lose nothing.
    strict: Options,
}

impl Terms {
    pub fn of(record: &Record) -> Self {
        let strict = Options { reason: record.shown.reason.clone(), ..Options::default() };
        Self { trial: Options { dry_run: true, ..strict.clone() }, strict }
    }
}

pub(super) struct Mover<'a> {
    pub reviser: Reviser<'a>,
    record: &'a Record,
    terms: &'a Terms,
}

impl<'a> Mover<'a> {
    pub async fn new(transaction: &'a mut Transaction, record: &'a Record, terms: &'a Terms) -> Result<Self> {
        let undo = if record.shown.state == RolloutState::RollingBack { " (undo)" } else { "" };
        let reviser =
            Reviser::new(transaction, &terms.trial).await?.because(format!("rollout {}{undo}", record.name()));
        Ok(Self { reviser, record, terms })
    }

    /// The caller rewinds the transaction unless it keeps the move.
    pub async fn attempt(&mut self, system: System, way: Way<'_>, role: Role) -> Result<Attempt> {
        tokio::task::coop::consume_budget().await;
        // It sees the system's group alone, so that what is noted on the system names no other group's.
        let rights = Rights { roles: [(system.reference().group, role)].into(), ..Rights::default() };
        let acting = Caller::acting(self.record.actor.clone(), rights);
        let caller = std::mem::replace(&mut self.reviser.transaction.caller, acting);
        let attempt = self.change(system, way).await;
        self.reviser.transaction.caller = caller;
        attempt.or_else(|refusal| match refusal.reason {
            Reason::Unavailable => Err(refusal),
            _ => Ok(Attempt::Blocked(vec![refusal.message])),
        })
    }

    async fn change(&mut self, system: System, way: Way<'_>) -> Result<Attempt> {
        let (reviser, goal) = (&mut self.reviser, &self.record.shown.goal);
        let blocked = |problems: Vec<Problem>| Attempt::Blocked(problems.into_iter().map(|it| it.message).collect());
        if let (Goal::Version(to), Way::Forward { .. }) = (goal, way) {
            let (group, is_named) =
                (system.reference().group, system.document.spec.references().any(|it| it.0.is_of(to)));
            if is_named && !versions::is_shared(reviser.transaction, &to.clone().into(), &group).await? {
                return Ok(Attempt::Moot(format!("`{}/{}` is no longer shared with `{group}`", to.group, to.name)));
            }
        }
        let (revision, before) = match goal::revision(goal, way, system) {
            Ok(wanted) => wanted,
            Err(cause) => return Ok(Attempt::Moot(cause)),
        };
        let others = reviser.transaction.gated.previews.len();
        reviser.start_afresh(&self.terms.trial);
        let outcome = match reviser.revise(revision).await? {
            Ok(outcome) => outcome,
            Err(problems) => return Ok(blocked(problems)),
        };
        reviser.options = &self.terms.strict;
        if let Err((_, problems)) = reviser.follow().await? {
            return Ok(blocked(problems));
        }
        let previews = reviser.transaction.gated.previews.split_off(others);
        Ok(Attempt::Made(Box::new(Made { outcome, previews, before })))
    }

    /// Moves one system, or says on it why not. Returns what was made, or what is to be approved.
    async fn advance(&mut self, item: &mut Item, sites: &mut Sites) -> Result<Option<Box<Made>>> {
        let (transaction, is_back) =
            (&mut *self.reviser.transaction, self.record.shown.state == RolloutState::RollingBack);
        let system = transaction.get(&records::system(&item.shown.system)).await?;
        let Some(system) = system.filter(|system| system.uid == item.uid) else {
            item.set(TargetState::Skipped, "it has been deleted");
            return Ok(None);
        };
        let health = health::of(transaction, &system, sites).await?;
        let (mark, earlier) = (transaction.mark(), item.moved.clone().map(|it| it.before).unwrap_or_default());
        let forward = Way::Forward { moves_pins: item.mandate.moves_pins, from: self.record.from.as_ref() };
        let complaint = earlier_trouble(&health);
        let made =
            match self.attempt(system, if is_back { Way::Back(&earlier) } else { forward }, item.mandate.role).await? {
                Attempt::Made(made) => self.admit(item, made).await?,
                Attempt::Blocked(causes) => {
                    item.set(TargetState::Blocked, causes.join("; "));
                    None
                }
                Attempt::Moot(cause) => {
                    item.set(TargetState::Skipped, cause);
                    None
                }
            };
        let transaction = &mut *self.reviser.transaction;
        match &made {
            Some(_) if item.is(TargetState::Moved) && is_back => item.set(TargetState::RolledBack, complaint),
            Some(made) if item.is(TargetState::Moved) => {
                item.moved = Some(Moved {
                    before: made.before.clone(),
                    since: transaction.now,
                    was_unready: matches!(health, Health::Unready(_) | Health::Failed(_) | Health::Drifted),
                    has_relapsed: false,
                    is_excused: false,
                });
            }
            _ => transaction.rewind(mark),
        }
        item.revision = transaction.get(&records::system(&item.shown.system)).await?.map_or(0, |it| it.revision);
        Ok(made)
    }

    /// Whether a move that compiles may stay.
    async fn admit(&mut self, item: &mut Item, made: Box<Made>) -> Result<Option<Box<Made>>> {
        if let Some((_, cause)) = self.reviser.exceeded_quotas().await?.pop() {
            item.set(TargetState::Blocked, cause);
            return Ok(None);
        }
        item.describe(&made.outcome);
        if item.lacks_consent() {
            item.shown.state = TargetState::NeedsConsent;
            return Ok(None);
        }
        let is_covered = item.preview_digest == preview_digest(&made.previews);
        let standing = match item.shown.approval.as_ref().filter(|_| is_covered) {
            _ if made.previews.is_empty() => ApprovalState::Approved,
            Some(name) => approval_state(self.reviser.transaction, name).await?,
            None => ApprovalState::Outdated,
        };
        item.shown.state =
            if standing == ApprovalState::Approved { TargetState::Moved } else { TargetState::NeedsApproval };
        item.shown.approval.take_if(|_| made.previews.is_empty() || !standing.is_open());
        Ok(Some(made))
    }
}

/// What was wrong with a system that is taken back, which would otherwise be lost with the change.
fn earlier_trouble(health: &Health) -> String {
    match health {
        Health::Unready(cause) | Health::Failed(cause) => format!("it was not ready: {cause}"),
        _ => String::new(),
    }
}

fn preview_digest(previews: &[Preview]) -> String {
    digest(json(previews).to_string())
}

impl Item {
    /// Notes what its move does and loses.
    pub(super) fn describe(&mut self, outcome: &Outcome) {
        let losses = Vec::from_iter(outcome.components.iter().filter(|change| change.needs_consent));
        self.shown.losses = losses.iter().map(|change| change.name.clone()).collect();
        self.loss_digest = if losses.is_empty() { String::new() } else { digest(json(losses).to_string()) };
        let changes = outcome.components.iter().map(|change| {
            let disk = if change.reimages() { ", replaces the system disk" } else { "" };
            let impact = change.impact.map(|impact| format!(" ({impact}{disk})")).unwrap_or_default();
            format!("{} {}{impact}", change.effect, change.name)
        });
        self.shown.message = Vec::from_iter(changes).join(", ");
    }

    pub(super) fn lacks_consent(&self) -> bool {
        !self.shown.losses.is_empty() && self.consent.as_ref() != Some(&self.loss_digest)
    }

    /// Takes `options` as consent, if they name all that it would lose.
    pub(super) fn take_consent(&mut self, options: &Options) -> bool {
        let is_whole = self.shown.losses.iter().all(|name| consent::confirms(options, &self.shown.system, name));
        if is_whole && !self.shown.losses.is_empty() {
            self.consent = Some(self.loss_digest.clone());
        }
        is_whole
    }
}

impl Progress {
    /// Moves one batch of the systems whose turn has come. Returns the changes, or `None` if none was due.
    pub async fn move_due(&mut self, transaction: &mut Transaction, wave: usize) -> Result<Option<Vec<Outcome>>> {
        self.reconsider(transaction).await?;
        let is_due = |(_, item): &(usize, &Item)| item.is(TargetState::Pending) && item.shown.wave <= Some(wave);
        let due = Vec::from_iter(self.items.iter().enumerate().filter(is_due).map(|(index, _)| index).take(BATCH));
        if due.is_empty() {
            return Ok(None);
        }
        let (terms, mut sites) = (Terms::of(&self.record), Sites::new());
        let (mut mover, mut outcomes, mut unasked) =
            (Mover::new(transaction, &self.record, &terms).await?, Vec::new(), Vec::new());
        for index in due {
            let item = &mut self.items[index];
            match mover.advance(item, &mut sites).await? {
                Some(made) if item.is(TargetState::NeedsApproval) => {
                    unasked.extend(item.shown.approval.is_none().then_some((index, made.previews)));
                }
                Some(made) if made.outcome.verb != Verb::Unchanged => outcomes.push(made.outcome),
                _ => {}
            }
        }
        self.ask(transaction, unasked).await?;
        Ok(Some(outcomes))
    }

    /// A system that waits for someone is tried again once it has changed or gone: its team may have settled it.
    async fn reconsider(&mut self, transaction: &mut Transaction) -> Result<()> {
        for item in
            self.items.iter_mut().filter(|it| it.is(TargetState::NeedsConsent) || it.is(TargetState::NeedsApproval))
        {
            tokio::task::coop::consume_budget().await;
            let system = transaction.get(&records::system(&item.shown.system)).await?;
            if system.is_none_or(|it| it.deleting || (it.uid, it.revision) != (item.uid, item.revision)) {
                item.shown.state = TargetState::Pending;
            }
        }
        Ok(())
    }

    /// Asks once for all the items, by position, that have the same gates.
    pub async fn ask(&mut self, transaction: &mut Transaction, wanted: Vec<(usize, Vec<Preview>)>) -> Result<()> {
        let mut by_gates: BTreeMap<Vec<EnvironmentName>, (Vec<usize>, Vec<Preview>)> = BTreeMap::new();
        for (index, previews) in wanted.into_iter().filter(|(_, previews)| !previews.is_empty()) {
            self.items[index].preview_digest = preview_digest(&previews);
            let together =
                by_gates.entry(previews.iter().flat_map(|it| it.environments.clone()).collect()).or_default();
            together.0.push(index);
            together.1.extend(previews);
        }
        for (indices, previews) in by_gates.into_values() {
            let name = approvals::ask(transaction, Petition { previews, ..self.petition() }).await?.shown.metadata.name;
            indices.into_iter().for_each(|index| self.items[index].shown.approval = Some(name.clone()));
        }
        Ok(())
    }

    pub fn petition(&self) -> Petition {
        let (shown, name) = (&self.record.shown, self.record.name());
        let undo = if shown.state == RolloutState::RollingBack { "undo " } else { "" };
        Petition {
            what: format!("{undo}rollout {name} to {}", shown.goal),
            by: self.record.actor.clone(),
            reason: shown.reason.clone(),
            rollout: Some(name.to_owned()),
            approvers: None,
            previews: Vec::new(),
        }
    }
}
