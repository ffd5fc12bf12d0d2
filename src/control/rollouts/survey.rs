//! The fleet-wide preview: each system's move is made, noted and taken back.

use std::{collections::BTreeMap, thread::available_parallelism};

use tokio::task::JoinSet;

use super::{
    Item, Mandate, Record,
    goal::Way,
    health::{self, Health},
    moves::{Attempt, Mover, Terms},
};
use crate::{
    control::{
        Result,
        listing::Sites,
        records::{self, ALL, System},
        transaction::Transaction,
    },
    model::{
        api::{Outcome, Verb},
        approval::Preview,
        documents::Manifest,
        rollout::{Forecast, Target, TargetState},
        strategy::Traits,
    },
};

/// Fewer systems than this are not worth a core of their own.
const LEAST_SHARE: usize = 64;

#[derive(Default)]
pub(super) struct Survey {
    pub forecast: Forecast,
    /// The best canaries first.
    pub movable: Vec<Movable>,
    /// Those that stay as they are.
    pub left_out: Vec<Item>,
    /// Why systems no longer compile, each with its name.
    pub problems: Vec<(String, String)>,
}

pub(super) struct Movable {
    pub item: Item,
    pub traits: Traits,
    pub outcome: Outcome,
    pub previews: Vec<Preview>,
    is_ready: bool,
}

/// A system that would not change is not part of the result.
///
/// Quotas are left to the moves, since what is free depends on what has moved before.
pub(super) async fn survey(
    transaction: &mut Transaction,
    record: &Record,
    systems: Vec<(String, Mandate)>,
) -> Result<Survey> {
    let size = systems.len().div_ceil(available_parallelism().map_or(1, usize::from)).max(LEAST_SHARE);
    let (mut shares, mut others) = (systems.chunks(size), JoinSet::new());
    let own = shares.next().unwrap_or_default();
    for (place, share) in shares.enumerate() {
        let (mut fork, record, share) = (transaction.fork(), record.clone(), share.to_vec());
        others.spawn(async move { (place, try_moves(&mut fork, &record, &share).await, fork) });
    }
    let mut survey = Survey::default();
    try_moves(transaction, record, own).await?.into_iter().for_each(|trial| survey.note(trial));
    let mut others = others.join_all().await;
    others.sort_by_key(|(place, ..)| *place);
    for (_, trials, fork) in others {
        transaction.join(fork);
        trials?.into_iter().for_each(|trial| survey.note(trial));
    }
    survey.forecast.systems = survey.movable.len() + survey.left_out.len();
    // A canary tells most if it changes, was well before, and need not wait for anyone.
    survey.movable.sort_by_key(|it| {
        (it.outcome.components.is_empty(), !it.item.shown.losses.is_empty(), !it.previews.is_empty(), !it.is_ready)
    });
    Ok(survey)
}

/// One system's move, and how the system was before.
struct Trial {
    item: Item,
    traits: Traits,
    is_ready: bool,
    is_held: bool,
    attempt: Attempt,
}

async fn try_moves(
    transaction: &mut Transaction,
    record: &Record,
    systems: &[(String, Mandate)],
) -> Result<Vec<Trial>> {
    let (terms, mut trials, mut sites) = (Terms::of(record), Vec::new(), Sites::new());
    let environments = transaction.scan(&records::environment(ALL)).await?;
    let labels = BTreeMap::from_iter(environments.into_iter().map(|it| (it.metadata.name, it.metadata.labels)));
    let mut mover = Mover::new(transaction, record, &terms).await?;
    for (name, mandate) in systems {
        let system = mover.reviser.stored(name).await?;
        let (item, environment) = (Item::new(&system, *mandate), system.document.spec.environment.clone());
        let mut traits = Traits { labels: labels.get(&environment).cloned().unwrap_or_default(), environment };
        traits.labels.extend(system.document.metadata.labels.clone());
        let is_ready = health::of(mover.reviser.transaction, &system, &mut sites).await? == Health::Ready;
        let (mark, is_held) = (mover.reviser.transaction.mark(), system.rollback.is_some());
        let way = Way::Forward { moves_pins: mandate.moves_pins, from: record.from.as_ref() };
        let attempt = mover.attempt(system, way, mandate.role).await?;
        mover.reviser.transaction.rewind(mark);
        trials.push(Trial { item, traits, is_ready, is_held, attempt });
    }
    Ok(trials)
}

impl Survey {
    fn note(&mut self, Trial { mut item, traits, is_ready, is_held, attempt }: Trial) {
        match attempt {
            Attempt::Made(made) if made.outcome.verb == Verb::Unchanged => {}
            Attempt::Made(made) => {
                item.describe(&made.outcome);
                self.forecast.count(&made.outcome.components);
                self.movable.push(Movable { item, traits, outcome: made.outcome, previews: made.previews, is_ready });
            }
            Attempt::Blocked(causes) => {
                item.set(TargetState::Blocked, causes.join("; "));
                self.forecast.blocked += 1;
                self.problems.extend(causes.into_iter().map(|cause| (item.shown.system.clone(), cause)));
                self.left_out.push(item);
            }
            Attempt::Moot(cause) => {
                item.set(TargetState::Skipped, cause);
                self.forecast.held += usize::from(is_held);
                self.left_out.push(item);
            }
        }
    }
}

impl Item {
    fn new(system: &System, mandate: Mandate) -> Self {
        let shown = Target {
            system: system.document.full_name(),
            wave: None,
            state: TargetState::Pending,
            message: String::new(),
            losses: Vec::new(),
            approval: None,
        };
        let (loss_digest, preview_digest) = Default::default();
        Self {
            shown,
            uid: system.uid,
            revision: system.revision,
            mandate,
            loss_digest,
            consent: None,
            preview_digest,
            moved: None,
        }
    }
}

/// Those with a component there, and that are not being deleted.
pub(super) async fn placed_in(transaction: &mut Transaction, environment: &str) -> Result<Vec<(String, Mandate)>> {
    let mut systems = Vec::new();
    for placed in transaction.scan(&records::placed(environment, ALL)).await? {
        let system = transaction.get(&records::system(&placed)).await?;
        systems.extend(system.is_some_and(|system| !system.deleting).then(|| placed.to_string()));
    }
    systems.sort();
    Ok(systems.into_iter().map(|system| (system, Mandate::ADMIN)).collect())
}
