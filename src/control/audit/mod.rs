//! Reading the audit trail, and keeping it bounded. `Transaction::audit` writes it.

pub(super) mod edits;
mod refusals;

use std::collections::BTreeMap;

use jiff::Timestamp;

pub use self::refusals::Attempt;
pub(super) use self::refusals::Tally;
use super::{
    Control, Permission, Principal, Result,
    records::{self, ALL},
    transact,
    transaction::Transaction,
};
use crate::{
    model::{
        access::Role,
        api::{Kind, Reason},
        audit::{
            AuditEntry, PAGE, Page, Query,
            chain::{Head, PRUNED},
        },
        names::GroupName,
        period::Period,
    },
    store::{Revision, Topic, Walk},
};

/// The most entries that one request looks at. A search that needs more goes on in the next.
const SEARCHED: usize = 20 * PAGE;
/// The most entries that one commit removes.
const PRUNED_AT_ONCE: usize = 5 * PAGE;
const EVENTS: usize = 200;

impl Control {
    pub async fn audit(&self, principal: &Principal, query: &Query) -> Result<Page> {
        page(&mut self.begin(principal, Permission::SignedIn).await?, query).await
    }

    pub async fn audit_head(&self, principal: &Principal) -> Result<Head> {
        Ok(self.begin(principal, Permission::Oversee).await?.snapshot.audit_head().await?)
    }

    /// The latest changes of a system since its creation, oldest first.
    pub async fn events(&self, principal: &Principal, name: &str) -> Result<Vec<AuditEntry>> {
        let transaction = &mut self.begin(principal, Permission::on(name, Role::Viewer)).await?;
        let system = transaction.require(&records::system(name), Kind::LiveSystem, name).await?;
        let walk = Walk { topic: Some(Topic::Subject(Kind::LiveSystem, name)), ..Walk::latest(EVENTS) };
        let is_over = |entry: &AuditEntry| Some(entry.at) < system.document.metadata.created_at;
        Ok(search(transaction, walk, |entry| !entry.is_refusal(), is_over).await?.items)
    }

    /// Removes the oldest entries that are past retention, and says in a new one where the trail now starts.
    pub async fn prune_audit(&self, principal: &Principal) -> Result<()> {
        while self.prune_some(principal).await? {}
        Ok(())
    }

    /// The same, but only once the trail is a tenth longer than it may be. So it can be asked for often.
    pub async fn bound_audit(&self, principal: &Principal) -> Result<()> {
        let most = u64::from(self.settings.audit.max_entries.get());
        let snapshot = self.begin(principal, Permission::Admin).await?.snapshot;
        let excess = snapshot.audit_expired(jiff::Timestamp::MIN, most + most / 10, 1).await?;
        drop(snapshot);
        if excess.is_some() { self.prune_audit(principal).await } else { Ok(()) }
    }

    /// Whether there may be more to remove.
    async fn prune_some(&self, principal: &Principal) -> Result<bool> {
        let (Period(retention), keep) = (self.settings.audit.retention, self.settings.audit.max_entries.get().into());
        transact!(self.begin(principal, Permission::Admin), |transaction| {
            let before = transaction.now - retention;
            let oldest = transaction.snapshot.audit(&Walk::after(0, 1)).await?.pop();
            match oldest.zip(transaction.snapshot.audit_expired(before, keep, PRUNED_AT_ONCE).await?) {
                None => false,
                Some((oldest, last)) => {
                    let detail = format!("entries {} to {}, by retention", oldest.sequence, last.sequence);
                    transaction.audit(PRUNED, Kind::Audit, "trail", detail).changes.push(last.as_start());
                    transaction.forget_audit_through(last.sequence);
                    last.sequence - oldest.sequence + 1 >= PRUNED_AT_ONCE as u64
                }
            }
        })
    }
}

/// Of those that the caller sees.
pub(super) async fn page(transaction: &mut Transaction, query: &Query) -> Result<Page> {
    let limit = query.limit.unwrap_or(PAGE);
    if !(1..=PAGE).contains(&limit) {
        return Err(Reason::Invalid.because(format!("`limit` must be from 1 to {PAGE}; `next` leads to more")));
    }
    if let Some(group) = &query.group {
        transaction.caller.require(Permission::In(group.as_str(), Role::Viewer))?;
    }
    let walk = Walk {
        topic: query.group.as_ref().map(Topic::Group),
        after: query.after.unwrap_or(0),
        before: query.before.unwrap_or(u64::MAX),
        newest_first: query.after.is_none(),
        limit,
    };
    search(transaction, walk, |entry| query.matches(entry), |_| false).await
}

/// The latest of the commits after `since` that the caller sees, oldest first.
pub(super) async fn committed_after(transaction: &mut Transaction, since: Revision) -> Result<Vec<AuditEntry>> {
    Ok(search(transaction, Walk::latest(PAGE), |_| true, |entry| entry.revision <= since).await?.items)
}

/// Up to `walk.limit` entries that are wanted and that the caller sees, short of the first for which it `is_over`.
async fn search(
    transaction: &mut Transaction,
    mut walk: Walk<'_>,
    is_wanted: impl Fn(&AuditEntry) -> bool,
    is_over: impl Fn(&AuditEntry) -> bool,
) -> Result<Page> {
    let (sight, mut page) = (Sight::of(transaction).await?, Page { items: Vec::new(), next: None });
    // A live view asks often, and mostly for a few entries.
    let (wanted, mut searched) = (std::mem::replace(&mut walk.limit, 8), 0);
    'search: loop {
        let entries = transaction.snapshot.audit(&walk).await?;
        if entries.is_empty() {
            break;
        }
        for entry in entries {
            if is_over(&entry) {
                break 'search;
            }
            let place = if walk.newest_first { &mut walk.before } else { &mut walk.after };
            if page.items.len() == wanted || searched == SEARCHED {
                page.next = Some(*place);
                break 'search;
            }
            (*place, searched) = (entry.sequence, searched + 1);
            page.items.extend(sight.show(entry).filter(&is_wanted));
        }
        walk.limit = (walk.limit * 2).min(256);
        // Reads never wait, and a long search would hold up the agents' heartbeats.
        tokio::task::yield_now().await;
    }
    if walk.newest_first {
        page.items.reverse();
    }
    Ok(page)
}

/// What a caller sees of the trail.
enum Sight {
    All,
    /// Each from its creation on, since an earlier group of its name was someone else's.
    Groups {
        own_name: String,
        since: BTreeMap<GroupName, Option<Timestamp>>,
    },
}

impl Sight {
    async fn of(transaction: &mut Transaction) -> Result<Self> {
        if transaction.caller.oversees() {
            return Ok(Self::All);
        }
        let groups = transaction.scan(&records::group(ALL)).await?.into_iter().map(|group| group.metadata);
        let seen = groups.filter(|group| transaction.caller.sees(&group.name));
        let since = seen.map(|group| (group.name, group.created_at)).collect();
        Ok(Self::Groups { own_name: transaction.caller.name.clone(), since })
    }

    fn show(&self, mut entry: AuditEntry) -> Option<AuditEntry> {
        let Self::Groups { own_name, since } = self else { return Some(entry) };
        since.get(entry.group.as_ref()?).filter(|created| Some(entry.at) >= **created)?;
        // A refusal was worded for its caller, who may see other groups.
        if entry.is_refusal() && entry.actor != *own_name {
            entry.detail.clear();
        }
        // With the hashes, a guess at what is hidden could be tested.
        Some(AuditEntry { previous: String::new(), hash: String::new(), ..entry })
    }
}
