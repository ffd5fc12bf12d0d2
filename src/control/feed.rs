//! For live views: what has changed since a cursor.

use std::collections::BTreeSet;

use super::{
    Control, Permission, Principal, Result, audit, drift,
    listing::{self, Systems},
    records::{self, ALL, System},
    transaction::Transaction,
};
use crate::{
    model::{
        api::{Filter, Kind},
        digest,
        feed::{Bookmark, Cursor, Expiring, Feed},
        json,
        names::{EnvironmentName, SystemRef},
        status::{EnvironmentStatus, EnvironmentView, WithStatus},
    },
    pki::authority::DAY,
};

/// What the feed leaves to `list`.
const LISTED: &[Kind] = &[
    Kind::Fractal,
    Kind::Offer,
    Kind::ResourceGroup,
    Kind::Policy,
    Kind::User,
    Kind::Team,
    Kind::ServiceAccount,
    Kind::Rollout,
    Kind::Approval,
    Kind::AlertRule,
];

/// What some commits touched.
#[derive(Default)]
struct Touched {
    systems: BTreeSet<String>,
    lists: BTreeSet<Kind>,
}

impl Control {
    /// Waits as [`Control::changes`] does. The work is in proportion to what changed, not to the estate.
    pub async fn feed(&self, principal: &Principal, seen: Option<&Cursor>) -> Result<Feed> {
        self.changes(principal, seen.map(|seen| seen.revision)).await?;
        let transaction = &mut self.begin(principal, Permission::SignedIn).await?;
        let mut sites = listing::all_sites(transaction).await?;
        let (caller, environments) = (transaction.caller.clone(), listing::environments(transaction, &sites).await?);
        let cursor = cursor_of(transaction, &environments).await?;
        // With other roles, what was unseen may be in sight, and the reverse.
        let keys = match seen.filter(|seen| seen.rights == cursor.rights) {
            Some(seen) => transaction.snapshot.changes(seen.revision).await?,
            None => None,
        };
        let mut feed = Feed { caller: caller.name.clone(), now: transaction.now, environments, ..Feed::default() };
        let (names, since) = if let Some((seen, keys)) = seen.zip(keys) {
            let mut touched = touched_by(transaction, keys).await?;
            for (name, _) in cursor.environments.iter().filter(|(name, now)| seen.environments.get(*name) != Some(now))
            {
                touched.systems.extend(placed_in(transaction, name).await?);
                touched.lists.insert(Kind::Offer);
            }
            touched.systems.retain(|name| caller.sees_named(name));
            feed.relist = touched.lists.into_iter().collect();
            (Some(touched.systems), seen.revision)
        } else {
            (feed.complete, feed.relist) = (true, LISTED.into());
            (None, 0)
        };
        let (mut drift, mut all) = (drift::Found::new(&sites), Systems::of(transaction, &Filter::default()));
        let mut names = names.map(BTreeSet::into_iter);
        while let Some(system) = match &mut names {
            Some(names) => next_of(transaction, names, &mut feed.removed).await?,
            None => all.next(transaction).await?,
        } {
            let reports = listing::reports(transaction, &system).await?;
            let status = listing::status(transaction, &system, &reports, &mut sites).await?;
            drift.add(&system, reports);
            feed.systems.push(WithStatus { status, document: system.document });
        }
        feed.drift = drift.finish(false);
        feed.agents = listing::agents(transaction).await?;
        if caller.oversees() {
            feed.expiring = self.expiring(transaction).await?;
        }
        feed.audit = audit::committed_after(transaction, since).await?;
        Ok(Feed { cursor, ..feed })
    }

    /// The cursor that a bookmark stands for. If any Environment's state has changed since, all count as changed.
    pub async fn cursor_at(&self, principal: &Principal, bookmark: Option<&Bookmark>) -> Result<Option<Cursor>> {
        let transaction = &mut self.begin(principal, Permission::SignedIn).await?;
        let Some(bookmark) = bookmark else { return Ok(None) };
        let sites = listing::all_sites(transaction).await?;
        let environments = listing::environments(transaction, &sites).await?;
        Ok(Some(bookmark.cursor(cursor_of(transaction, &environments).await?)))
    }

    /// An agent renews after a third of its certificate's life, so at half something is wrong. The admin's is
    /// renewed by hand.
    async fn expiring(&self, transaction: &mut Transaction) -> Result<Vec<Expiring>> {
        let holders = transaction.scan(&records::holder(ALL)).await?;
        let overdue = holders.into_iter().filter(|holder| {
            let notice =
                if holder.environment.is_some() { self.settings.agent_certificate_lifetime / 2 } else { DAY * 30 };
            holder.expires_at < transaction.now + notice
        });
        Ok(overdue.map(|holder| Expiring { holder: holder.name, expires_at: holder.expires_at }).collect())
    }
}

async fn cursor_of(transaction: &mut Transaction, environments: &[EnvironmentView]) -> Result<Cursor> {
    // After a restore, revisions are given out again for other commits.
    let restored = transaction.get(&records::restored()).await?;
    let states = environments.iter().map(|it| (it.document.metadata.name.clone(), state_digest(&it.status)));
    Ok(Cursor {
        revision: transaction.snapshot.revision(),
        environments: states.collect(),
        rights: digest(json((&transaction.caller.rights, restored)).to_string())[..16].to_owned(),
    })
}

/// Of all that a system's status takes from its Environment, which is all but the time of the last heartbeat.
fn state_digest(site: &EnvironmentStatus) -> String {
    digest(json(EnvironmentStatus { last_seen: None, ..site.clone() }).to_string())[..16].to_owned()
}

async fn placed_in(transaction: &mut Transaction, environment: &EnvironmentName) -> Result<Vec<String>> {
    Ok(transaction.scan(&records::placed(environment, ALL)).await?.iter().map(SystemRef::to_string).collect())
}

async fn touched_by(transaction: &mut Transaction, keys: Vec<String>) -> Result<Touched> {
    let mut touched = Touched::default();
    for key in BTreeSet::from_iter(keys) {
        match key.split_once('/').unwrap_or((&key, "")) {
            ("system" | "alertrule" | "alerted", name) if !transaction.caller.sees_named(name) => {}
            ("alertrule" | "alerted", _) => _ = touched.lists.insert(Kind::AlertRule),
            ("system", name) => {
                touched.systems.insert(name.to_owned());
                // A group's usage and a Policy's violations come from systems.
                touched.lists.extend([Kind::ResourceGroup, Kind::Policy]);
            }
            ("pauses", name) => drop(touched.systems.insert(name.to_owned())),
            // Its drift policy and its images show in its systems' status.
            ("environment", name) => {
                let placed = transaction.scan(&records::placed(name, ALL)).await?;
                touched.systems.extend(placed.iter().map(SystemRef::to_string));
                touched.lists.extend(LISTED);
            }
            ("reported", place) => {
                let (environment, uid) = place.split_once('/').unwrap_or_default();
                let system = transaction.get(&records::placed(environment, uid)).await?;
                touched.systems.extend(system.as_ref().map(SystemRef::to_string));
            }
            ("rollout", _) => _ = touched.lists.insert(Kind::Rollout),
            ("approval", _) => _ = touched.lists.insert(Kind::Approval),
            ("past" | "number" | "target" | "previewed" | "deferred" | "asked" | "unproven", _) => {}
            // These come with a system's own key, or show in what every answer has.
            (
                "placed" | "head" | "address" | "pulse" | "lease" | "epoch" | "token" | "holder" | "adopted" | "bearer",
                _,
            ) => {}
            ("unmatched" | "debt" | "cordon" | "unclaimed" | "backup" | "restore", _) => {}
            ("signin" | "webhook" | "receipt" | "woken" | "errand" | "answer" | "escrow", _) => {}
            _ => touched.lists.extend(LISTED),
        }
    }
    Ok(touched)
}

/// The next of these that exists.
async fn next_of(
    transaction: &mut Transaction,
    names: impl Iterator<Item = String>,
    gone: &mut Vec<String>,
) -> Result<Option<System>> {
    for name in names {
        // Reads never wait, and thousands in a row would hold up the agents' heartbeats.
        tokio::task::coop::consume_budget().await;
        match transaction.get(&records::system(&name)).await? {
            None => gone.push(name),
            found => return Ok(found),
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests;
