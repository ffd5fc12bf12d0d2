//! The server's part: one step at a time, each decided from the store alone and committed whole.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Item, Mandate, RETENTION, goal,
    progress::{Progress, approval_state},
    survey::survey,
};
use crate::{
    control::{
        Control, Permission, Principal, Result, approvals,
        records::{self, ALL},
        transact,
        transaction::Transaction,
    },
    model::{
        approval::ApprovalState,
        documents::Manifest,
        rollout::{Goal, RolloutState, TargetState},
        strategy::{OnFailure, Stage},
    },
};

/// Steps of one Rollout in a row, before the others get their turn.
const STRIDE: usize = 10;

impl Control {
    /// Takes each Rollout as far as it can go now. One that fails to does not hold up the others.
    pub async fn advance_rollouts(&self, principal: &Principal) -> Result<()> {
        let mut look = self.begin(principal, Permission::Admin).await?;
        let (all, now, mut trouble) = (look.scan(&records::rollout(ALL)).await?, look.now, Ok(()));
        drop(look);
        for record in all {
            let is_moving =
                matches!(record.shown.state, RolloutState::Running | RolloutState::Waiting | RolloutState::RollingBack);
            if is_moving || record.shown.ended_at.is_some_and(|at| at + RETENTION < now) {
                trouble = trouble.and(self.advance(principal, record.name()).await);
            }
        }
        trouble
    }

    async fn advance(&self, principal: &Principal, name: &str) -> Result<()> {
        for _ in 0..STRIDE {
            let has_changed: Result<bool> = transact!(self.begin(principal, Permission::Admin), |transaction| {
                step(&mut transaction, name).await?
            });
            if !has_changed? {
                break;
            }
        }
        Ok(())
    }
}

async fn step(transaction: &mut Transaction, name: &str) -> Result<bool> {
    let mut progress = Progress::of(transaction, name).await?;
    match progress.record.shown.state {
        RolloutState::Running | RolloutState::Waiting => progress.forward(transaction).await?,
        RolloutState::RollingBack => progress.back(transaction).await?,
        _ if progress.record.shown.ended_at.is_some_and(|at| at + RETENTION < transaction.now) => {
            progress.forget(transaction);
            return Ok(false);
        }
        _ => {}
    }
    Ok(progress.save(transaction))
}

impl Progress {
    /// The one that it is in, from 1. After the last, only stragglers are left.
    fn wave(&self) -> usize {
        self.record.shown.waves_done + 1
    }

    fn stage(&self) -> Option<Stage> {
        self.record.shown.waves.get(self.record.shown.waves_done).cloned()
    }

    async fn forward(&mut self, transaction: &mut Transaction) -> Result<()> {
        if !self.may_start(transaction).await? {
            return Ok(());
        }
        let (wave, stage, soak) = (self.wave(), self.stage(), self.record.shown.strategy.soak());
        let is_soaked = self.record.soaking_since.is_some_and(|since| since + soak.0 <= transaction.now);
        // Before it goes further, everything that it has moved must still be well.
        self.observe(transaction, if is_soaked { 1 } else { wave }).await?;
        if let Some(cause) = stage.as_ref().and_then(|stage| self.failure(stage)) {
            return self.fail(transaction, cause).await;
        }
        if let Some(cause) = self.hear_answers(transaction).await? {
            self.turn(transaction, RolloutState::Halted, "halted", cause);
            return Ok(());
        }
        let is_untouched = self.items.iter().all(|it| it.shown.wave != Some(wave) || it.is(TargetState::Pending));
        if self.move_due(transaction, wave).await?.is_some() {
            if let Some(stage) = stage.filter(|_| is_untouched) {
                self.audit(transaction, "wave-started", format!("wave {wave}, of size {}", stage.systems));
            }
            self.enter(RolloutState::Running, "moving systems");
            self.record.soaking_since = None;
            return Ok(());
        }
        if let Some((state, message)) = self.obstacle(stage.is_none()) {
            self.enter(state, message);
            self.record.soaking_since = None;
            return Ok(());
        }
        let Some(stage) = stage else { return self.complete(transaction).await };
        let has_evidence = self.items.iter().any(|it| it.shown.wave == Some(wave) && it.is(TargetState::Healthy));
        if stage.canary && !has_evidence && self.choose_another_canary() {
            return Ok(());
        }
        if has_evidence && !is_soaked {
            let until = *self.record.soaking_since.get_or_insert(transaction.now) + soak.0;
            self.enter(RolloutState::Running, format!("wave {wave} is healthy, and soaks until {until:.0}"));
            return Ok(());
        }
        self.pass(transaction, &stage).await
    }

    async fn may_start(&mut self, transaction: &mut Transaction) -> Result<bool> {
        let Some(name) = self.record.approval.clone() else { return Ok(true) };
        match approval_state(transaction, &name).await? {
            ApprovalState::Pending => self.enter(RolloutState::Waiting, format!("it waits for Approval `{name}`")),
            ApprovalState::Approved => {
                approvals::close(transaction, &name, ApprovalState::Applied, "its Rollout has started").await?;
                self.record.approval = None;
            }
            state => {
                self.leave_the_rest("its Rollout was not approved");
                self.end(transaction, RolloutState::Aborted, format!("Approval `{name}` is {state}")).await?;
            }
        }
        Ok(self.record.approval.is_none() && self.record.shown.ended_at.is_none())
    }

    fn failure(&self, stage: &Stage) -> Option<String> {
        let counts =
            |item: &&Item| item.is(TargetState::Failed) && item.moved.as_ref().is_some_and(|it| !it.is_excused);
        let (failed, shown) = (self.items.iter().filter(counts).count(), &self.record.shown);
        let budget = shown.strategy.budget(shown.waves.iter().map(|wave| wave.systems).sum());
        match failed {
            0 => None,
            _ if stage.canary => Some("the canary failed".to_owned()),
            _ => (failed > budget)
                .then(|| format!("{failed} failed by wave {}, and the budget is {budget}", self.wave())),
        }
    }

    async fn fail(&mut self, transaction: &mut Transaction, cause: String) -> Result<()> {
        self.turn(transaction, RolloutState::Halted, "halted", cause.clone());
        if self.record.shown.strategy.on_failure == Some(OnFailure::RollBack)
            && let Err(obstacle) = self.turn_back(transaction, cause.clone()).await?
        {
            self.enter(RolloutState::Halted, format!("{cause}, and it cannot be rolled back: {obstacle}"));
        }
        Ok(())
    }

    /// Lets the systems go on whose approval has come. Returns a refusal, or a lapse, that someone must look at.
    async fn hear_answers(&mut self, transaction: &mut Transaction) -> Result<Option<String>> {
        let (mut states, mut trouble) = (BTreeMap::new(), None);
        for item in self.items.iter_mut().filter(|item| item.shown.state.is_unmoved()) {
            let Some(name) = item.shown.approval.clone() else { continue };
            if !states.contains_key(&name) {
                states.insert(name.clone(), approval_state(transaction, &name).await?);
            }
            match states[&name] {
                ApprovalState::Pending => {}
                ApprovalState::Approved if !item.is(TargetState::NeedsApproval) => {}
                ApprovalState::Approved => item.shown.state = TargetState::Pending,
                state => {
                    let cause = format!("Approval `{name}` is {state}");
                    match state {
                        ApprovalState::Expired => {
                            (item.shown.state, item.shown.approval) = (TargetState::Pending, None)
                        }
                        _ => item.set(TargetState::Skipped, &cause),
                    }
                    trouble = Some(cause);
                }
            }
        }
        Ok(trouble)
    }

    /// What keeps the present wave from being done.
    fn obstacle(&self, is_past_the_last: bool) -> Option<(RolloutState, String)> {
        let unanswered = self.items.iter().filter(|item| item.is(TargetState::NeedsApproval));
        let unanswered = Vec::from_iter(BTreeSet::from_iter(unanswered.filter_map(|it| it.shown.approval.as_deref())));
        let approvals = format!("waiting for approval ({})", unanswered.join(", "));
        // One team's undecided data holds up nobody else, once the change has been seen to work.
        let awaits_consent = is_past_the_last || self.count(TargetState::Healthy) == 0;
        let open = [
            (self.count(TargetState::Moved), "not ready yet"),
            (self.count(TargetState::Stalled), "offline or held back"),
            (self.count(TargetState::NeedsApproval), approvals.as_str()),
            (
                if awaits_consent { self.count(TargetState::NeedsConsent) } else { 0 },
                "waiting for consent to lose data",
            ),
        ];
        let told =
            Vec::from_iter(open.iter().filter(|(count, _)| *count > 0).map(|(count, why)| format!("{count} {why}")));
        let state = if open[0].0 > 0 { RolloutState::Running } else { RolloutState::Waiting };
        (!told.is_empty()).then(|| (state, told.join(", ")))
    }

    /// A canary that was skipped or has gone has shown nothing, so the next system takes its place.
    fn choose_another_canary(&mut self) -> bool {
        let waiting = self.items.iter_mut().filter(|item| item.is(TargetState::Pending));
        let Some(next) = waiting.min_by_key(|item| (item.shown.wave, item.lacks_consent())) else { return false };
        let waves = &mut self.record.shown.waves;
        next.shown.wave.replace(1).into_iter().for_each(|former| waves[former - 1].systems -= 1);
        waves[0].systems += 1;
        true
    }

    async fn pass(&mut self, transaction: &mut Transaction, stage: &Stage) -> Result<()> {
        let passed = format!("wave {} has passed", self.wave());
        self.turn(transaction, RolloutState::Running, "wave-passed", passed.clone());
        self.record.shown.waves_done += 1;
        if self.stage().is_none() {
            self.add_latecomers(transaction).await?;
        }
        if self.stage().is_none() {
            self.prove(transaction);
        } else if stage.pause {
            self.turn(transaction, RolloutState::Paused, "paused", format!("{passed}; it goes on when it is resumed"));
        }
        Ok(())
    }

    /// Followers that were created meanwhile got the earlier version. They get a wave of their own.
    async fn add_latecomers(&mut self, transaction: &mut Transaction) -> Result<()> {
        let (Goal::Version(to), true) = (&self.record.shown.goal, self.record.for_followers) else { return Ok(()) };
        let known = BTreeMap::from_iter(self.items.iter().map(|item| (item.shown.system.clone(), item.uid)));
        let late = |it: records::System| {
            let name = it.document.full_name();
            (known.get(&name) != Some(&it.uid) && goal::concerns(&it, to, false, None))
                .then_some((name, Mandate::FOLLOWER))
        };
        let late = transaction.gather(records::system(ALL), late).await?;
        let found = survey(transaction, &self.record, late).await?;
        let (wave, systems) = (Some(self.wave()), found.movable.len());
        self.record.shown.waves.extend((systems > 0).then(|| Stage { systems, ..Stage::default() }));
        for mut item in found.movable.into_iter().map(|it| it.item).chain(found.left_out) {
            item.shown.wave = wave.filter(|_| item.is(TargetState::Pending));
            self.include(item);
        }
        Ok(())
    }

    /// It takes the place of an earlier item of its name.
    pub fn include(&mut self, item: Item) {
        match self.items.iter_mut().find(|known| known.shown.system == item.shown.system) {
            Some(known) => *known = item,
            None => self.items.push(item),
        }
    }

    /// From now on new followers get its version.
    fn prove(&self, transaction: &mut Transaction) {
        if let (Goal::Version(to), true) = (&self.record.shown.goal, self.record.for_followers) {
            transaction.delete(&records::unproven(to));
        }
    }

    async fn complete(&mut self, transaction: &mut Transaction) -> Result<()> {
        self.prove(transaction);
        let left = [(TargetState::Failed, "failed"), (TargetState::Blocked, "could not be moved")];
        let left = left.into_iter().map(|(state, what)| (self.count(state), what)).filter(|(count, _)| *count > 0);
        let left = String::from_iter(left.map(|(count, what)| format!(", {count} {what}")));
        self.end(transaction, RolloutState::Completed, format!("{} healthy{left}", self.count(TargetState::Healthy)))
            .await
    }

    /// It goes back without waves or soaking: what it restores has run before.
    async fn back(&mut self, transaction: &mut Transaction) -> Result<()> {
        self.hear_answers(transaction).await?;
        let is_over = self.move_due(transaction, usize::MAX).await?.is_none()
            && !self.items.iter().any(|item| item.shown.state.is_unmoved());
        if is_over {
            let blocked = self.items.iter().filter(|it| it.is(TargetState::Blocked) && it.moved.is_some()).count();
            let left = if blocked > 0 { format!("; {blocked} could not go back") } else { String::new() };
            self.end(transaction, RolloutState::RolledBack, self.record.shown.message.clone() + &left).await?;
        }
        Ok(())
    }
}
