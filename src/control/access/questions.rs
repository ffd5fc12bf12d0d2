//! `whoami` and `can-i`.

use super::{Permission, accounts, documents, sight};
use crate::{
    compiler::Library,
    control::{Control, Principal, Result, listing, records, sources, transaction::Transaction},
    model::{
        access::{Act, Answer, Identity, Question, Role},
        api::{Kind, Reason},
        problem::choices,
    },
};

impl Control {
    pub async fn whoami(&self, principal: &Principal) -> Result<Identity> {
        Ok(self.begin(principal, Permission::SignedIn).await?.caller.identity())
    }

    /// Lets a front door that reads before it applies turn a caller away first.
    pub async fn may_apply(&self, principal: &Principal, kind: Kind, full_name: &str) -> Result<()> {
        self.begin(principal, documents::to_change(kind, full_name)).await.map(drop)
    }

    /// Whether roles allow it. Rules, quotas and consent are for a dry run to find.
    pub async fn can_i(&self, principal: &Principal, question: &Question) -> Result<Answer> {
        let transaction = &mut self.begin(principal, Permission::SignedIn).await?;
        let mut verdict = Ok(());
        if let Some(account) = &question.account {
            transaction.caller.require(Permission::Oversee)?;
            match accounts::caller(transaction, account.clone(), None, &[]).await {
                Ok(other) => transaction.caller = other,
                Err(refusal) => verdict = Err(refusal),
            }
        }
        if verdict.is_ok() {
            verdict = judge(transaction, question).await;
        }
        match verdict {
            Ok(()) => Ok(Answer { allowed: true, reason: String::new() }),
            Err(refusal) if matches!(refusal.reason, Reason::Forbidden | Reason::Unauthenticated) => {
                Ok(Answer { allowed: false, reason: refusal.message })
            }
            Err(refusal) => Err(refusal),
        }
    }
}

async fn judge(transaction: &mut Transaction, Question { act, kind, name, operation, .. }: &Question) -> Result<()> {
    let (kind, caller) = (*kind, transaction.caller.clone());
    if operation.is_some() && *act != Act::Run || *act == Act::Run && kind != Kind::LiveSystem {
        return Err(Reason::Invalid.because("an operation goes with `run`, and `run` with a Live System"));
    }
    let is_in_a_group = kind.is_grouped() || kind == Kind::ResourceGroup;
    if is_in_a_group && name.is_empty() {
        return Err(Reason::Invalid.because("roles are held in a Resource Group; name one, as with `-g GROUP`"));
    }
    let permission = match (act, kind) {
        (Act::Get, Kind::Fractal) => {
            let offered = sight::names(transaction, kind).await?;
            let covers = |own: &String| {
                own.strip_prefix(name.as_str()).is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '@']))
            };
            if offered.iter().any(covers) { Permission::SignedIn } else { Permission::on(name, Role::Viewer) }
        }
        (Act::Get, Kind::Agent) => Permission::Oversee,
        (Act::Get, _)
            if !name.is_empty()
                && (is_in_a_group || matches!(kind, Kind::Drift | Kind::Pause | Kind::Debt | Kind::Audit)) =>
        {
            Permission::on(name, Role::Viewer)
        }
        (Act::Get, _) if !name.is_empty() && !caller.oversees() => {
            let is_seen = listing::find(transaction, kind, name).await?.is_some();
            if is_seen { Permission::SignedIn } else { Permission::Oversee }
        }
        (Act::Get, _) => Permission::SignedIn,
        (Act::Apply | Act::Run, _) => documents::to_change(kind, name),
        (Act::Delete, _) => documents::to_delete(kind, name),
    };
    caller.require(permission)?;
    match (kind, name.clone().try_into(), operation) {
        (Kind::ServiceAccount, Ok(account), _) if *act != Act::Get => {
            accounts::require_control_of(transaction, &account).await
        }
        (_, _, Some(operation)) => caller.require(Permission::on(name, role_of(transaction, name, operation).await?)),
        _ => Ok(()),
    }
}

async fn role_of(transaction: &mut Transaction, system: &str, operation: &str) -> Result<Role> {
    let stored = transaction.require(&records::system(system), Kind::LiveSystem, system).await?;
    let (outline, mut library) = (sources::outline(transaction, &stored).await?, Library::default());
    let fractal = outline.fractal();
    sources::load(transaction, &mut library, fractal).await?;
    let definition = fractal.and_then(|name| library.get(name));
    let operations = definition.map(|it| it.interface.operations.clone()).unwrap_or_default();
    let unknown =
        || format!("LiveSystem `{system}` has no operation `{operation}`; {}", choices(operation, operations.keys()));
    Ok(operations.get(operation).ok_or_else(|| Reason::NotFound.because(unknown()))?.role.unwrap_or(Role::Developer))
}
