//! The agents' long poll: what changed in one environment since a cursor.

use std::collections::BTreeSet;

use tokio::time::{Instant, timeout_at};
use uuid::Uuid;

use super::{
    Control, Permission, Principal, Result, errands, peers,
    records::{self, ALL, Epoch},
    recovery, terms,
    transaction::Transaction,
};
use crate::model::{
    api::{Kind, Reason},
    names::{EnvironmentName, SystemRef},
    protocol::{Assignment, Assignments, Cursor, LONG_POLL},
};

impl Control {
    pub async fn assignments(
        &self,
        principal: &Principal,
        environment: &EnvironmentName,
        cursor: Option<Cursor>,
    ) -> Result<Assignments> {
        let deadline = Instant::now() + LONG_POLL;
        loop {
            let mut transaction = self.begin(principal, Permission::Serve(environment)).await?;
            let Some((now, epoch)) = position(&mut transaction, environment, cursor).await? else {
                transaction.commit().await?;
                continue;
            };
            let cursor = cursor.filter(|cursor| cursor.epoch == now.epoch);
            let changed = match cursor {
                Some(cursor) if cursor.head != now.head => transaction.snapshot.changes(cursor.revision).await?,
                Some(_) if Instant::now() >= deadline => {
                    Some(peers::awaiting_others(&mut transaction, environment).await?)
                }
                Some(_) => {
                    // An open snapshot would keep the store from reusing space.
                    drop(transaction);
                    let head = records::head(environment).0;
                    timeout_at(deadline, self.news.wait(&*self.store, &head, now.revision)).await.unwrap_or(Ok(()))?;
                    continue;
                }
                None => None,
            };
            let complete = changed.is_none();
            let (placed, gone) = placements(&mut transaction, environment, changed).await?;
            let mut systems = Vec::new();
            for system in placed {
                let record = transaction.require(&records::system(&system), Kind::LiveSystem, &system).await?;
                let reports =
                    transaction.get(&records::reported(environment, system.uid)).await?.unwrap_or_default().components;
                let peers = peers::of(&mut transaction, &record, environment).await?;
                let (releases, intents) = record.intents_in(environment).cloned().partition(|it| it.released);
                let terms = terms::of_system(&mut transaction, &record).await?;
                systems.push(Assignment { system, intents, reports, peers, releases, terms });
            }
            // A store that has gone back to before the first lease takes it that nothing can have been made.
            let is_unleased = transaction.get(&records::lease(environment)).await?.is_none();
            let unleased = is_unleased.then(|| "the server has not yet heard the agent's heartbeat".to_owned());
            return Ok(Assignments {
                cursor: now,
                complete,
                systems,
                gone,
                held: epoch.held.or(unleased),
                terms: terms::of_site(&mut transaction, environment).await?,
                errands: errands::open(&mut transaction, environment).await?,
                now: Some((self.clock)()),
                unread: Default::default(),
            });
        }
    }
}

/// Where the Environment stands. If its agent is further, this holds it instead.
pub(super) async fn position(
    transaction: &mut Transaction,
    environment: &EnvironmentName,
    agent: Option<Cursor>,
) -> Result<Option<(Cursor, Epoch)>> {
    // The next epoch must exceed the cursor's, and leave room for all later ones.
    if agent.is_some_and(|cursor| cursor.epoch > u32::MAX.into()) {
        return Err(Reason::Invalid.because("no server has issued this cursor; restart the agent"));
    }
    let epoch = transaction.get(&records::epoch(environment)).await?.unwrap_or_default();
    let head = transaction.snapshot.get(&records::head(environment).0).await?.map_or(0, |entry| entry.revision);
    let now = Cursor { epoch: epoch.number, revision: transaction.snapshot.revision(), head };
    let Some(ahead) = agent.filter(|cursor| is_ahead(*cursor, now)) else { return Ok(Some((now, epoch))) };
    let cause = "its agent knows of changes that this server does not";
    recovery::hold_anew(transaction, environment, ahead.epoch, cause).await.map(|()| None)
}

/// Only a store that has gone back in time, as on a reverted VM, can be behind an agent's cursor.
fn is_ahead(agent: Cursor, store: Cursor) -> bool {
    agent.epoch > store.epoch
        || (agent.epoch == store.epoch && (agent.revision > store.revision || agent.head > store.head))
}

/// The systems that the changed keys name (all of them for `None`), and those that have left.
async fn placements(
    transaction: &mut Transaction,
    environment: &EnvironmentName,
    changed: Option<Vec<String>>,
) -> Result<(Vec<SystemRef>, Vec<Uuid>)> {
    let prefix = records::placed(environment, ALL);
    let Some(keys) = changed else { return Ok((transaction.scan(&prefix).await?, Vec::new())) };
    let woken = records::woken(environment, ALL);
    let uids: BTreeSet<Uuid> =
        keys.iter().filter_map(|key| prefix.strip(key).or(woken.strip(key))?.parse().ok()).collect();
    let (mut placed, mut gone) = (Vec::new(), Vec::new());
    for uid in uids {
        match transaction.get(&records::placed(environment, uid)).await? {
            Some(system) => placed.push(system),
            None => gone.push(uid),
        }
    }
    Ok((placed, gone))
}
