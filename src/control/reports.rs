//! Agents' reports. One about another creation, generation or environment is dropped.

use std::collections::BTreeMap;

use uuid::Uuid;

use super::{
    Control, Permission, Principal, Result, debt, errands, lease, milestones, peers, placement,
    records::{self, Reported},
    recovery, transact,
    transaction::Transaction,
};
use crate::model::{
    api::Kind,
    names::{ComponentId, EnvironmentName},
    protocol::Reports,
    report::{Condition, Report},
};

impl Control {
    pub async fn report(&self, principal: &Principal, environment: &EnvironmentName, batch: &Reports) -> Result<()> {
        transact!(self.begin(principal, Permission::Serve(environment)), |transaction| {
            lease::require(&mut transaction, environment, batch.process).await?;
            errands::take_answers(&mut transaction, environment, &batch.answers).await?;
            for (uid, reports) in &batch.systems {
                take(&mut transaction, environment, *uid, batch, reports).await?;
            }
        })
    }
}

async fn take(
    transaction: &mut Transaction,
    environment: &EnvironmentName,
    uid: Uuid,
    batch: &Reports,
    reports: &BTreeMap<ComponentId, Report>,
) -> Result<()> {
    let Some(name) = transaction.get(&records::placed(environment, uid)).await? else { return Ok(()) };
    let stored = transaction.require(&records::system(&name), Kind::LiveSystem, &name).await?;
    let before = transaction.get(&records::reported(environment, uid)).await?.unwrap_or_default();
    if before.process == batch.process && before.sequence >= batch.sequence {
        return Ok(());
    }
    let had_matched = debt::all_match(&stored, environment, &before.components);
    let (mut system, mut components, mut notes) = (stored.clone(), before.components.clone(), Vec::new());
    for intent in stored.intents_in(environment) {
        let current =
            |report: &&Report| report.generation == intent.generation && components.get(&intent.id) != Some(report);
        let Some(report) = reports.get(&intent.id).filter(current) else { continue };
        let known = components.remove(&intent.id).unwrap_or_default();
        peers::announce(transaction, &stored, intent, &known, report).await?;
        if report.is_removed(intent) {
            placement::forget(&mut system.intents, &intent.id);
            peers::release(transaction, &stored, intent).await?;
            notes.push(format!("{} {}", intent.name, if intent.released { "released" } else { "removed" }));
            continue;
        }
        if matches!(report.condition, Some(Condition::Ahead(_))) {
            let cause = format!("the resources of `{}` in `{name}` are newer than this server's intent", intent.name);
            recovery::hold(transaction, environment, &cause).await?;
        }
        components.insert(intent.id.clone(), report.clone());
        notes.extend(
            report.actions.iter().filter(|action| !known.actions.contains(action)).map(|action| action.what.clone()),
        );
        notes.push(format!("{} {}", intent.name, report.phase));
    }
    if notes.is_empty() {
        // It may have overtaken a batch that says otherwise, which must not count when it arrives.
        if reports.iter().any(|(id, report)| components.get(id) == Some(report)) {
            let taken = Reported { process: batch.process, sequence: batch.sequence, components };
            transaction.put(&records::reported(environment, uid), &taken);
        }
        return Ok(());
    }
    let matches = debt::all_match(&system, environment, &components);
    debt::note_report(transaction, &system, environment, [had_matched, matches]);
    transaction.put(
        &records::reported(environment, uid),
        &Reported { process: batch.process, sequence: batch.sequence, components: components.clone() },
    );
    if system != stored {
        placement::save(transaction, Some(&stored), &system);
    }
    transaction.audit("reported", Kind::LiveSystem, name, notes.join(", "));
    milestones::note(transaction, environment, (&stored, &before.components), (&system, &components)).await
}
