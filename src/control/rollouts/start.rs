//! The three ways in which a Rollout starts: a version is published, an Environment is edited, or someone asks.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Edit, Mandate, Record, goal,
    progress::Progress,
    survey::{self, Survey, survey},
};
use crate::{
    control::{
        Control, Permission, Principal, Result,
        access::sight,
        approvals::{self, Petition},
        consent,
        records::{self, ALL, System},
        systems::{Checked, unlocated},
        transact,
        transaction::{Each, Transaction},
    },
    model::{
        access::Role,
        api::{Kind, Options, Outcome, Reason, Verb},
        documents::{Environment, Fractal, Manifest},
        names::FractalRef,
        problem::{Path, Problem, verdict},
        rollout::{Goal, Rollout, RolloutState, Scope, Start, TargetState},
        status::Named,
        strategy::{OnFailure, Strategy},
    },
};

/// An Environment without a `rollout` of its own moves up to so many systems together with its edit.
const FEW: usize = 5;

impl Control {
    pub async fn start_rollout(&self, principal: &Principal, request: &Start) -> Result<Outcome> {
        let Start { goal, scope, strategy, options } = request;
        transact!(self.begin(principal, Permission::SignedIn), |transaction| {
            verdict((), strategy.check(&Path::default())).map_err(unlocated)?;
            check_scope(&mut transaction, goal, scope).await?;
            let (base, for_followers) = match goal {
                Goal::Version(to) => {
                    let is_publisher = transaction.caller.may(Permission::In(to.group.as_str(), Role::Engineer));
                    (wanted(&mut transaction, to).await?.spec.rollout, is_publisher && *scope == Scope::default())
                }
                Goal::Environment(name) => {
                    transaction.caller.require(Permission::Admin)?;
                    (
                        transaction.require(&records::environment(name), Kind::Environment, name).await?.spec.rollout,
                        false,
                    )
                }
                Goal::Reimage => (None, false),
            };
            let strategy = strategy.clone().or(base.unwrap_or_default());
            if strategy.on_failure == Some(OnFailure::RollBack) && !matches!(goal, Goal::Version(_)) {
                return Err(Reason::Invalid.because("this Rollout has nothing to go back to; let it halt on failure"));
            }
            let mut record = draft(&mut transaction, goal.clone(), strategy, options).await?;
            (record.for_followers, record.from) = (for_followers, scope.from.clone());
            let survey = fleet(&mut transaction, &record, scope, true).await?;
            let doubt = match goal {
                Goal::Version(to) => {
                    transaction.get(&records::unproven(to)).await?.filter(|_| survey.forecast.systems > 0)
                }
                _ => None,
            };
            let mut outcome = match survey.forecast.systems {
                0 => nothing_to_do(&mut transaction, &record).await?,
                _ => launch(&mut transaction, record, survey, options).await?.announce(&mut transaction),
            };
            outcome
                .warnings
                .extend(doubt.map(|earlier| format!("this version has not passed its Rollout `{earlier}`")));
            if options.dry_run {
                transaction.discard();
            }
            outcome
        })
    }
}

/// A publisher who has no follower left to move vouches for the version by asking.
async fn nothing_to_do(transaction: &mut Transaction, record: &Record) -> Result<Outcome> {
    transaction.discard();
    if let (Goal::Version(to), true) = (&record.shown.goal, record.for_followers)
        && transaction.get(&records::unproven(to)).await?.is_some()
    {
        transaction.delete(&records::unproven(to));
        transaction.audit("cleared", Kind::Fractal, to, "new followers get it from now on");
    }
    let warnings = vec![format!(
        "no system that you may move is behind {}; one whose range excludes a version is not moved to it",
        record.shown.goal
    )];
    Ok(Outcome { warnings, ..Outcome::of(Kind::Rollout, stem(&record.shown.goal), Verb::Unchanged) })
}

async fn wanted(transaction: &mut Transaction, name: &FractalRef) -> Result<Fractal> {
    let fractal = transaction.get(&records::fractal(name)).await?;
    let is_offered = sight::is_offered(transaction, &name.group, &name.name).await?;
    let fractal = fractal.filter(|_| is_offered).ok_or_else(|| Kind::Fractal.not_found(name, ""))?;
    match transaction.get(&records::deprecated(name)).await? {
        Some(advice) => Err(Reason::Invalid.because(format!("Fractal `{name}` is deprecated: {advice}"))),
        None => Ok(fractal),
    }
}

/// A misspelt name would make for a Rollout that leaves systems out.
async fn check_scope(transaction: &mut Transaction, goal: &Goal, scope: &Scope) -> Result<()> {
    if let Some(group) = &scope.group {
        transaction.caller.require(Permission::In(group.as_str(), Role::Developer))?;
        transaction.require(&records::group(group), Kind::ResourceGroup, group).await?;
    }
    for name in &scope.systems {
        transaction.caller.require(Permission::on(name, Role::Developer))?;
        transaction.require(&records::system(name), Kind::LiveSystem, name).await?;
    }
    if let Some(name) = &scope.environment {
        let site = transaction.get(&records::environment(name)).await?;
        site.filter(|site| transaction.caller.sees_environment(site))
            .ok_or_else(|| Kind::Environment.not_found(name, ""))?;
    }
    match (&scope.from, goal) {
        (None, _) => Ok(()),
        (Some(from), Goal::Version(to)) if from.is_of(to) => Ok(()),
        _ => Err(Reason::Invalid.because("`from` names versions of the Fractal that is rolled out")),
    }
}

/// Starts the Rollout of a new version, if any system follows it.
pub async fn after_publishing(
    transaction: &mut Transaction,
    fractal: &Fractal,
    options: &Options,
) -> Result<Option<Outcome>> {
    let (to, mark) = (fractal.reference(), transaction.mark());
    let strategy = fractal.spec.rollout.clone().unwrap_or_default();
    let record =
        Record { for_followers: true, ..draft(transaction, Goal::Version(to.clone()), strategy, options).await? };
    let survey = fleet(transaction, &record, &Scope::default(), false).await?;
    if survey.forecast.systems == 0 {
        transaction.rewind(mark);
        return Ok(None);
    }
    transaction.put(&records::unproven(&to), &record.name().to_owned());
    // A bare `--confirm db` is meant for the request's own systems, not for every follower's `db`.
    let confirm = options.confirm.iter().filter(|given| given.contains('/')).cloned().collect();
    let mut progress = launch(transaction, record, survey, &Options { confirm, ..options.clone() }).await?;
    Ok(Some(progress.announce(transaction)))
}

/// Starts the Rollout of an edit that affects systems. The edit is refused if one of them would no longer compile,
/// or would lose data unasked.
pub async fn after_edit(transaction: &mut Transaction, site: &Environment, options: &Options) -> Checked<Vec<Outcome>> {
    let (name, mark) = (&site.metadata.name, transaction.mark());
    let key = records::environment(name);
    let (before, after) = (transaction.committed(&key).await?, transaction.get(&key).await?);
    let strategy = site.spec.rollout.clone().unwrap_or_default();
    let mut record = draft(transaction, Goal::Environment(name.clone()), strategy, options).await?;
    record.edit = before.zip(after).map(|(old, new)| Edit { generation: new.metadata.generation, before: old.spec });
    let systems = survey::placed_in(transaction, name.as_str()).await?;
    let survey = survey(transaction, &record, systems).await?;
    let unasked = survey.movable.iter().flat_map(|it| {
        let missing = consent::missing(&it.outcome.name, &it.outcome.components, options);
        missing.into_iter().map(|problem| (it.outcome.name.clone(), problem.message))
    });
    let blame = |(system, cause)| Path::of("spec").problem(format!("this edit affects LiveSystem `{system}`: {cause}"));
    let problems: Vec<Problem> = survey.problems.iter().cloned().chain(unasked).map(blame).collect();
    if !problems.is_empty() || survey.movable.is_empty() {
        transaction.rewind(mark);
        return Ok(verdict(Vec::new(), problems));
    }
    let is_at_once = site.spec.rollout.is_none() && survey.movable.len() <= FEW;
    if is_at_once {
        record.shown.strategy = Strategy::at_once().or(record.shown.strategy);
    }
    let mut outcomes = Vec::from_iter(survey.movable.iter().filter(|_| options.dry_run).map(|it| it.outcome.clone()));
    let mut progress = launch(transaction, record, survey, options).await?;
    if is_at_once && !options.dry_run {
        outcomes.extend(progress.move_due(transaction, 1).await?.unwrap_or_default());
    }
    outcomes.push(progress.announce(transaction));
    Ok(Ok(outcomes))
}

fn stem(goal: &Goal) -> &str {
    match goal {
        Goal::Version(fractal) => fractal.name.as_str(),
        Goal::Environment(name) => name.as_str(),
        Goal::Reimage => "reimage",
    }
}

async fn draft(transaction: &mut Transaction, goal: Goal, strategy: Strategy, options: &Options) -> Result<Record> {
    let usual = if matches!(goal, Goal::Version(_)) { OnFailure::RollBack } else { OnFailure::Halt };
    let shown = Rollout {
        metadata: Named { name: format!("{}-{}", stem(&goal), transaction.next_number(Kind::Rollout).await?) },
        goal,
        strategy: Strategy { on_failure: strategy.on_failure.or(Some(usual)), ..strategy },
        by: transaction.caller.name.clone(),
        reason: options.reason.clone(),
        started_at: transaction.now,
        ended_at: None,
        state: RolloutState::Running,
        message: String::new(),
        preview: Default::default(),
        waves: Vec::new(),
        waves_done: 0,
        counts: BTreeMap::new(),
        systems: Vec::new(),
    };
    let (actor, groups) = (shown.by.clone(), BTreeSet::new());
    Ok(Record {
        shown,
        groups,
        for_followers: false,
        from: None,
        actor,
        approval: None,
        edit: None,
        soaking_since: None,
    })
}

/// Surveys the followers, if the Rollout is for them, and `with_own` the systems in scope that the caller may edit.
///
/// What it reads does not bind the commit, or no Rollout would start on a busy install. Each move reads again.
async fn fleet(transaction: &mut Transaction, record: &Record, scope: &Scope, with_own: bool) -> Result<Survey> {
    transaction.reads_bind = false;
    let (mut chosen, mut left_pinned, from) = (Vec::new(), 0, scope.from.as_ref());
    let mut systems = Each::of(records::system(records::within(scope.group.as_ref())));
    while let Some(system) = systems.next(transaction).await? {
        let may_edit = Permission::In(system.document.metadata.group.as_str(), Role::Developer);
        let is_own = with_own && transaction.caller.may(may_edit);
        let is_concerned = match &record.shown.goal {
            _ if system.deleting || !is_within(&system, scope) || !(is_own || record.for_followers) => false,
            Goal::Version(to) => {
                let is_concerned = goal::concerns(&system, to, is_own, from);
                left_pinned += usize::from(!is_concerned && goal::concerns(&system, to, true, from));
                is_concerned
            }
            Goal::Environment(name) => system.environments().contains(name),
            Goal::Reimage => true,
        };
        let role =
            transaction.caller.rights.role_in(system.document.metadata.group.as_str()).unwrap_or(Role::Developer);
        let mandate = Mandate { role: role.max(Role::Developer), moves_pins: is_own };
        chosen.extend(is_concerned.then(|| (system.document.full_name(), mandate)));
    }
    let mut survey = survey(transaction, record, chosen).await?;
    survey.forecast.left_pinned = left_pinned;
    transaction.reads_bind = true;
    Ok(survey)
}

fn is_within(system: &System, scope: &Scope) -> bool {
    let document = &system.document;
    scope.environment.as_ref().is_none_or(|name| system.environments().contains(name))
        && scope.labels.iter().all(|(key, value)| document.metadata.labels.get(key) == Some(value))
        && (scope.systems.is_empty() || scope.systems.contains(&document.full_name()))
}

async fn launch(
    transaction: &mut Transaction,
    mut record: Record,
    survey: Survey,
    options: &Options,
) -> Result<Progress> {
    let Survey { forecast, movable, left_out, .. } = survey;
    let (traits, rest): (Vec<_>, Vec<_>) = movable.into_iter().map(|it| (it.traits, (it.item, it.previews))).unzip();
    let (mut items, previews): (Vec<_>, Vec<_>) = rest.into_iter().unzip();
    let (waves, chosen) = record.shown.strategy.plan(&traits);
    for (item, wave) in items.iter_mut().zip(chosen) {
        item.shown.wave = Some(wave + 1);
        if transaction.caller.may(Permission::on(&item.shown.system, Role::Developer)) {
            item.take_consent(options);
        }
    }
    items.extend(left_out);
    (record.shown.waves, record.shown.preview) = (waves, forecast);
    let mut progress = Progress::new(record, items);
    let shown = &progress.record.shown;
    let because = if shown.reason.is_empty() { String::new() } else { format!("; reason: {}", shown.reason) };
    let detail = format!("to {}: {}; waves of {}{because}", shown.goal, shown.preview, shown.plan());
    progress.audit(transaction, "started", detail);
    progress.supersede_others(transaction).await?;
    progress.ask(transaction, previews.into_iter().enumerate().collect()).await?;
    progress.ask_to_start(transaction).await?;
    Ok(progress)
}

impl Progress {
    pub fn announce(&mut self, transaction: &mut Transaction) -> Outcome {
        self.save(transaction);
        let rollout = Some(Box::new(self.view(&transaction.caller)));
        Outcome { rollout, ..Outcome::of(Kind::Rollout, self.record.name(), Verb::Created) }
    }

    async fn ask_to_start(&mut self, transaction: &mut Transaction) -> Result<()> {
        if let Some(approvers) = self.record.shown.strategy.approvers.clone() {
            let usual = self.petition();
            let what = format!("{}: {}", usual.what, self.record.shown.preview);
            let asked = approvals::ask(transaction, Petition { what, approvers: Some(approvers), ..usual }).await?;
            self.record.approval = Some(asked.shown.metadata.name);
        }
        Ok(())
    }

    /// A system is in one Rollout of each Fractal and Environment: that of the highest version, else the latest.
    async fn supersede_others(&mut self, transaction: &mut Transaction) -> Result<()> {
        let (name, goal) = (self.record.name(), &self.record.shown.goal);
        let yields = |other: &Goal| match (other, goal) {
            (Goal::Version(theirs), Goal::Version(ours)) => {
                (&theirs.group, &theirs.name) == (&ours.group, &ours.name) && theirs.version <= ours.version
            }
            _ => other == goal,
        };
        let taken = self.items.iter().filter(|item| item.is(TargetState::Pending));
        let taken = BTreeSet::from_iter(taken.map(|item| &item.shown.system));
        // Rollouts that are under way write their records all the time.
        transaction.reads_bind = false;
        let others = transaction.scan(&records::rollout(ALL)).await?;
        transaction.reads_bind = true;
        for record in others.iter().filter(|it| it.is_under_way() && yields(&it.shown.goal)) {
            let mut other = Progress::of(transaction, record.name()).await?;
            let lost = other.items.iter_mut().filter(|item| item.shown.state.is_open() || item.is(TargetState::Failed));
            let mut count = 0;
            for item in lost.filter(|item| taken.contains(&item.shown.system)) {
                item.set(TargetState::Superseded, format!("Rollout `{name}` has taken over"));
                count += 1;
            }
            let is_same_edit = matches!(goal, Goal::Environment(_)) && self.record.edit.is_some();
            if is_same_edit || (count > 0 && !other.items.iter().any(|item| item.shown.state.is_open())) {
                other.leave_the_rest("its Rollout was superseded");
                other.end(transaction, RolloutState::Superseded, format!("Rollout `{name}` has taken over")).await?;
            } else if count > 0 {
                other.audit(transaction, "partly-superseded", format!("Rollout `{name}` has taken over {count}"));
            }
            other.save(transaction);
        }
        Ok(())
    }
}

impl Record {
    fn is_under_way(&self) -> bool {
        !self.shown.state.has_ended() && self.shown.state != RolloutState::RollingBack
    }
}
