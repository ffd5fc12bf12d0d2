//! Recording requests that were refused, within a budget, so that a flood of them cannot fill the store.

use std::{collections::BTreeMap, sync::MutexGuard};

use super::edits::clip;
use crate::{
    control::{Control, Permission, Principal, Result, transact},
    model::{
        api::{Kind, Reason, Refusal},
        audit::REFUSED,
    },
};

const NAME_LENGTH: usize = 200;
const DETAIL_LENGTH: usize = 600;
/// How many origins are counted apart, and how many of them a summary names.
const COUNTED: usize = 1_000;
const NAMED: usize = 10;

/// What a request tried.
pub struct Attempt {
    /// As in `POST /api/v1/apply`.
    pub request: String,
    /// What its path names.
    pub subject: Option<(Kind, String)>,
    /// It is neither a read nor a dry run.
    pub is_change: bool,
}

/// The refusals since the last summary. Each server has its own.
#[derive(Default)]
pub(in crate::control) struct Tally {
    /// By caller, or by address for those who are not known.
    recorded: BTreeMap<String, u32>,
    anonymous: u32,
    wrong_passwords: u32,
    left_out: BTreeMap<String, u64>,
}

impl Tally {
    /// Whether there is room for an entry. All anonymous callers share one budget, and an address gets a quarter.
    fn admit(&mut self, origin: String, is_known: bool, budget: u32) -> bool {
        let own = self.recorded.get(&origin).copied().unwrap_or(0);
        if if is_known { own < budget } else { own < budget.div_ceil(4) && self.anonymous < budget } {
            self.anonymous += u32::from(!is_known);
            self.recorded.insert(origin, own + 1);
            return true;
        }
        let is_apart = is_known || self.left_out.len() < COUNTED || self.left_out.contains_key(&origin);
        *self.left_out.entry(if is_apart { origin } else { "other addresses".to_owned() }).or_default() += 1;
        false
    }

    fn summary(self) -> Option<String> {
        let mut counts = Vec::from_iter(self.left_out);
        counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        let total: u64 = counts.iter().map(|(_, count)| count).sum();
        let named = Vec::from_iter(counts.iter().take(NAMED).map(|(origin, count)| format!("{count} from {origin}")));
        (total > 0).then(|| format!("{total} more requests than were recorded one by one: {}", named.join(", ")))
    }
}

impl Control {
    fn tally(&self) -> MutexGuard<'_, Tally> {
        self.refusals.lock().expect("counting does not panic")
    }

    /// Whether an existing user's wrong password gets an entry of its own. They have a budget apart, so that
    /// no other flood hides them, and a flood that knows every user's name cannot fill the store either.
    pub(in crate::control) fn has_room_for_wrong_password(&self) -> bool {
        let mut tally = self.tally();
        tally.wrong_passwords = tally.wrong_passwords.saturating_add(1);
        tally.wrong_passwords <= self.settings.audit.refusals_per_hour.saturating_mul(4)
    }

    /// Records a lack of credentials or rights, and an operator's change that was not accepted.
    pub async fn record_refusal(&self, principal: &Principal, attempt: &Attempt, refusal: &Refusal) -> Result<()> {
        let (mut transaction, is_known) = match self.begin(principal, Permission::Connect).await {
            Ok(transaction) => (transaction, true),
            Err(_) => {
                let stranger = Principal { source: principal.source, ..Principal::ANONYMOUS };
                (self.begin(&stranger, Permission::Public).await?, false)
            }
        };
        let is_notable = match refusal.reason {
            Reason::Unauthenticated | Reason::Forbidden | Reason::Throttled => true,
            Reason::Invalid | Reason::Conflict | Reason::PreconditionFailed => {
                attempt.is_change && transaction.caller.may(Permission::SignedIn)
            }
            Reason::TooLarge | Reason::NotFound | Reason::NeedsApproval | Reason::Unavailable => false,
        };
        let address = principal.source.filter(|_| !is_known);
        let origin = address.map_or_else(|| transaction.caller.name.clone(), |address| address.to_string());
        if !is_notable || !self.tally().admit(origin, is_known, self.settings.audit.refusals_per_hour) {
            return Ok(());
        }
        // A stranger does not get to write into a group's part of the trail.
        let (kind, name) = attempt.subject.clone().filter(|_| is_known).unwrap_or((Kind::Audit, "request".to_owned()));
        let detail = format!("{}: {}", clip(&attempt.request, NAME_LENGTH), clip(&cause(refusal), DETAIL_LENGTH));
        transaction.audit(REFUSED, kind, clip(&name, NAME_LENGTH), detail);
        transaction.forget_reads();
        transaction.commit().await.map(drop)
    }

    /// Counts in one entry the refusals that had none, and starts a new budget.
    pub async fn sum_up_refusals(&self, principal: &Principal) -> Result<()> {
        self.begin(principal, Permission::Admin).await?;
        let Some(summary) = std::mem::take(&mut *self.tally()).summary() else { return Ok(()) };
        transact!(self.begin(principal, Permission::Admin), |transaction| {
            transaction.audit(REFUSED, Kind::Audit, "summary", &summary);
        })
    }
}

/// Without what stands in double quotes, which is how an error repeats a value from the request.
fn cause(refusal: &Refusal) -> String {
    let unquoted = |message: &str| match (message.split_once('"'), message.rsplit_once('"')) {
        (Some((before, _)), Some((_, after))) => format!("{before}\"…\"{after}"),
        _ => message.to_owned(),
    };
    Vec::from_iter(refusal.causes().into_iter().map(unquoted)).join(". ")
}
