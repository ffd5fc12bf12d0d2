//! What a team does to a running system: `run`, `run --undo` and `rotate`.

use std::collections::BTreeMap;

use super::{
    Control, Permission, Principal, Result,
    approvals::Deferred,
    records::System,
    sources,
    systems::{Reviser, Revision},
    transact,
    transaction::Transaction,
};
use crate::{
    expr::schema,
    model::{
        access::Role,
        api::{Kind, Outcome, Reason, Rotate, Run, Undo},
        fractal::{Invocation, Schemas},
        names::ComponentPath,
        problem::choices,
    },
};

/// How many runs can be undone to exactly the list before them.
const HISTORY: usize = 20;

fn list_of(system: &System) -> Vec<Invocation> {
    system.document.spec.operations.clone().unwrap_or_default()
}

pub(super) fn history_after_a_run(system: &System) -> Vec<Vec<Invocation>> {
    let kept = &system.history[system.history.len().saturating_sub(HISTORY - 1)..];
    kept.iter().cloned().chain([list_of(system)]).collect()
}

fn with_list(stored: System, list: Vec<Invocation>, history: Vec<Vec<Invocation>>) -> Revision {
    let mut revision = Revision { history: Some(history), ..Revision::of(stored) };
    let metadata = &mut revision.document.metadata;
    metadata.generation = metadata.generation.map(|generation| generation + 1);
    revision.document.spec.operations = Some(list);
    revision
}

/// The arguments of each operation that the system's Fractal has.
pub(super) async fn offered(reviser: &mut Reviser<'_>, system: &System) -> Result<BTreeMap<String, Schemas>> {
    let fractal = &system.fractal();
    reviser.library.lock.clone_from(&system.versions);
    sources::load(reviser.transaction, &mut reviser.library, fractal).await?;
    let operations =
        fractal.iter().filter_map(|name| reviser.library.get(name)).flat_map(|it| &it.interface.operations);
    Ok(operations.map(|(name, operation)| (name.clone(), operation.arguments.clone())).collect())
}

/// For a caller who may change the system.
pub(super) async fn run(transaction: &mut Transaction, name: &str, request: &Run) -> Result<Outcome> {
    transaction.audit("run", Kind::LiveSystem, name, &request.operation);
    transaction.gated.request = Some(Deferred::Run(name.to_owned(), request.clone()));
    let mut reviser = Reviser::new(transaction, &request.options).await?.because(format!("run {}", request.operation));
    let stored = reviser.stored(name).await?;
    let schemas = offered(&mut reviser, &stored).await?.remove(&request.operation).unwrap_or_default();
    let (mut list, history) = (list_of(&stored), history_after_a_run(&stored));
    list.push(Invocation {
        name: request.operation.clone(),
        arguments: schema::coerce(&schemas, request.arguments.clone()),
    });
    reviser.revise_alone(with_list(stored, list, history)).await
}

impl Control {
    /// Appends an operation to the system's list.
    pub async fn run(&self, principal: &Principal, name: &str, request: &Run) -> Result<Outcome> {
        transact!(self.begin(principal, Permission::on(name, Role::Developer)), |transaction| {
            run(&mut transaction, name, request).await?
        })
    }

    /// The result is compiled like any other list, so an undo cannot break a rule or lose data unasked.
    pub async fn undo(&self, principal: &Principal, name: &str, request: &Undo) -> Result<Outcome> {
        transact!(self.begin(principal, Permission::on(name, Role::Developer)), |transaction| {
            transaction.gated.request = Some(Deferred::Undo(name.to_owned(), request.clone()));
            let mut reviser = Reviser::new(&mut transaction, &request.options).await?.because("undo");
            let stored = reviser.stored(name).await?;
            let (mut list, mut history) = (list_of(&stored), stored.history.clone());
            let is_meant = |entry: &Invocation| request.operation.as_ref().is_none_or(|name| *name == entry.name);
            let position = list.iter().rposition(is_meant).ok_or_else(|| {
                let fix = request
                    .operation
                    .as_ref()
                    .map(|given| format!(" named `{given}`; {}", choices(given, list.iter().map(|entry| &entry.name))));
                Reason::Conflict
                    .because(format!("LiveSystem `{name}` has no operation to undo{}", fix.unwrap_or_default()))
            })?;
            reviser.transaction.audit("undo", Kind::LiveSystem, name, list.remove(position).name);
            // The latest run may have pushed earlier entries out, and they come back with the list before it.
            let is_last = position == list.len();
            if is_last {
                list = history.pop().unwrap_or(list);
            } else {
                history.clear();
            }
            reviser.revise_alone(with_list(stored, list, history)).await.map_err(|mut refusal| {
                refusal.message +=
                    if is_last { "" } else { "; if a later operation builds on this one, undo that first" };
                refusal
            })?
        })
    }

    pub async fn rotate(&self, principal: &Principal, name: &str, request: &Rotate) -> Result<Outcome> {
        transact!(self.begin(principal, Permission::on(name, Role::Developer)), |transaction| {
            transaction.gated.request = Some(Deferred::Rotate(name.to_owned(), request.clone()));
            let mut reviser = Reviser::new(&mut transaction, &request.options).await?.because("rotate");
            let stored = reviser.stored(name).await?;
            let live = stored.intents.iter().filter(|intent| intent.is_live());
            let links = live.flat_map(|intent| intent.links.iter().map(move |link| (intent, link)));
            let with_login = Vec::from_iter(links.filter(|(_, link)| link.has_login()));
            let covers = |given: &Option<ComponentPath>, path: &ComponentPath| {
                given.as_ref().is_none_or(|given| path.is_within(given))
            };
            let (mut chosen, mut others, mut rotate) = (Vec::new(), Vec::new(), std::collections::BTreeSet::new());
            for (from, link) in with_login {
                let is_meant = covers(&request.component, &from.name) && covers(&request.target, &link.peer_name);
                rotate.extend(is_meant.then(|| (from.id.clone(), link.peer.clone())));
                (if is_meant { &mut chosen } else { &mut others }).push(format!("{} {}", from.name, link.peer_name));
            }
            if rotate.is_empty() {
                return Err(Reason::NotFound.because(format!(
                    "LiveSystem `{name}` has no such Link with a credential; {}",
                    choices("", others)
                )));
            }
            reviser.transaction.audit("rotate", Kind::LiveSystem, name, chosen.join(", "));
            let mut revision = Revision::of(stored);
            revision.wishes.rotate = rotate;
            reviser.revise_alone(revision).await?
        })
    }
}
