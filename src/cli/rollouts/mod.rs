//! `rollout`, `history`, `diff`, `rollback`, `approve` and `reject`.

mod args;
pub mod show;
pub mod wait;

pub use self::args::Command;
use super::{
    Failure,
    args::Group,
    change,
    get::{self, Versions},
    output::{emit, print},
};
use crate::{
    client::Client,
    model::{
        api::{Kind, List},
        approval::{Answer, Verdict},
        history::{Between, RollBack},
        names::FractalRef,
        rollout::{Goal, Order, RolloutState, Scope, Start, Steer},
        selector::Selector,
    },
};

pub async fn run(client: &Client, command: Command) -> Result<(), Failure> {
    match command {
        Command::Rollout(mut rollout) => match rollout.order.take() {
            Some(order) => steer(client, order).await,
            None => start(client, *rollout).await,
        },
        Command::History { system, group, output } => {
            let items = client.history(&change::system(client, &system, group).await?).await?;
            emit(output, List { items }, |list| print(show::history(&list.items)))
        }
        Command::Diff { system, from, to, group, output } => {
            let found = client.compare(&change::system(client, &system, group).await?, Between { from, to }).await?;
            emit(output, found, |found| print(show::comparison(&found)))
        }
        Command::Rollback { system, to, lift, group, change } => {
            let (system, options) = (change::system(client, &system, group).await?, change.options());
            let answer = match lift {
                true => client.lift(&system, &options).await,
                false => client.roll_back(&system, &RollBack { to, options }).await,
            };
            change::conclude_one(client, answer, &change).await
        }
        Command::Approve(given) => answer(client, Verdict::Approve, given).await,
        Command::Reject(given) => answer(client, Verdict::Reject, given).await,
    }
}

async fn answer(
    client: &Client,
    verdict: Verdict,
    args::Answer { name, comment }: args::Answer,
) -> Result<(), Failure> {
    let approval = client.answer(&name, verdict, &Answer { comment: comment.unwrap_or_default() }).await?;
    print(format!("Approval {name} is {}", approval.state))
}

async fn start(client: &Client, given: args::Rollout) -> Result<(), Failure> {
    let args::Rollout { fractal, reimage, environment, group, labels, from, pace, change, output, .. } = given;
    let mut scope = Scope { group, environment, labels: labels.into_iter().collect(), ..Scope::default() };
    for system in given.systems {
        scope.systems.push(change::system(client, &system, Group { name: scope.group.clone() }).await?);
    }
    let goal = match (fractal, &scope.environment) {
        (Some(name), _) => {
            let to = FractalRef::try_from(get::full_name(client, Kind::Fractal, &name, None, Versions::Latest).await?)?;
            scope.from = from.map(|versions| Selector { versions, ..to.clone().into() });
            Goal::Version(to)
        }
        (None, Some(environment)) if !reimage => Goal::Environment(environment.clone()),
        (None, _) => Goal::Reimage,
    };
    let outcomes =
        [client.start_rollout(&Start { goal, scope, strategy: pace.into(), options: change.options() }).await?];
    emit(output, &outcomes[0].rollout, |_| change::report(&outcomes, change.dry_run))?;
    if change.wait && !change.dry_run { wait::rollouts(client, &outcomes, change.timeout).await } else { Ok(()) }
}

async fn steer(client: &Client, given: args::Order) -> Result<(), Failure> {
    let (order, args::Steer { name, change }, system) = match given {
        args::Order::Pause(steer) => (Order::Pause, steer, None),
        args::Order::Resume(steer) => (Order::Resume, steer, None),
        args::Order::Abort(steer) => (Order::Abort, steer, None),
        args::Order::Undo(steer) => (Order::Undo, steer, None),
        args::Order::Skip { steer, system } => (Order::Skip, steer, system),
        args::Order::Confirm { steer, system } => (Order::Confirm, steer, Some(system)),
        args::Order::Wait { name, timeout } => {
            return wait::until(client, &name, RolloutState::Completed, timeout.0).await;
        }
    };
    let system = match system {
        Some(system) => Some(change::system(client, &system, Group { name: None }).await?),
        None => None,
    };
    let outcome = client.steer(&name, order, &Steer { system, options: change.options() }).await?;
    let Some(rollout) = outcome.rollout else { return Ok(()) };
    print(show::standing(&rollout) + if change.dry_run { " (dry run)" } else { "" })?;
    let wanted = match rollout.state {
        RolloutState::RollingBack => RolloutState::RolledBack,
        state @ (RolloutState::Paused | RolloutState::Aborted) if order != Order::Skip && order != Order::Confirm => {
            state
        }
        _ => RolloutState::Completed,
    };
    if change.wait && !change.dry_run { wait::until(client, &name, wanted, change.timeout).await } else { Ok(()) }
}
