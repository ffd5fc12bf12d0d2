//! The state of the whole estate in numbers, for monitoring. Every server of one store gives the same.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use tokio::{sync::Mutex, time::Instant};

use super::{
    Control, Permission, Principal, Result, approvals, ca, debt,
    listing::{self, Sites, Systems},
    records::{self, ALL},
    rollouts, status,
};
use crate::model::{
    access::Account,
    api::Filter,
    approval::ApprovalState,
    debt::Debt,
    names::EnvironmentName,
    report::{Phase, StrayKind},
    rollout::RolloutState,
    status::{AgentView, DriftState},
    webhook::WebhookView,
};

/// A census is kept this many times as long as it took, so that no number of scrapers keeps a core busy.
const REST: u32 = 20;
const LONGEST_REST: Duration = Duration::from_mins(1);

pub struct Census {
    pub debt: Debt,
    pub sites: Sites,
    /// By the Environment of their spec.
    pub phases: BTreeMap<(EnvironmentName, Phase), usize>,
    /// Without what has been repaired.
    pub drift: BTreeMap<(EnvironmentName, DriftState), usize>,
    pub agents: Vec<AgentView>,
    pub rollouts: Vec<RolloutState>,
    pub pending_approvals: usize,
    pub webhooks: Vec<WebhookView>,
    pub backed_up_at: Option<Timestamp>,
    pub ca_expires_at: Timestamp,
    pub admin_expires_at: Option<Timestamp>,
    /// When each service account's last secret expires, by `group/name`.
    pub secrets: BTreeMap<String, Timestamp>,
}

/// The latest, and until when it is given again.
#[derive(Default)]
pub(super) struct Kept(Mutex<Option<(Arc<Census>, Instant)>>);

impl Control {
    /// `None` for a caller who does not see everything.
    pub async fn census(&self, principal: &Principal) -> Result<Option<Arc<Census>>> {
        if !self.begin(principal, Permission::SignedIn).await?.caller.oversees() {
            return Ok(None);
        }
        let mut kept = self.census.0.lock().await;
        if kept.as_ref().is_none_or(|(_, until)| *until <= Instant::now()) {
            let started = Instant::now();
            let census = self.take_census(principal).await?;
            *kept = Some((Arc::new(census), Instant::now() + (started.elapsed() * REST).min(LONGEST_REST)));
        }
        Ok(kept.as_ref().map(|(census, _)| census.clone()))
    }

    async fn take_census(&self, principal: &Principal) -> Result<Census> {
        let (transaction, all) = (&mut self.begin(principal, Permission::Oversee).await?, &Filter::default());
        transaction.reads_bind = false;
        let (sites, mut systems) = (listing::all_sites(transaction).await?, Systems::of(transaction, all));
        let (mut phases, mut drift) = (BTreeMap::new(), BTreeMap::new());
        while let Some(system) = &systems.next(transaction).await? {
            let reports = listing::reports(transaction, system).await?;
            let phase = status::phase_of(system, &reports, &sites);
            *phases.entry((system.document.spec.environment.clone(), phase)).or_default() += 1;
            for intent in &system.intents {
                let found = reports.get(&intent.id).into_iter().flat_map(|report| &report.drift);
                for open in found.filter(|drift| drift.is_open()) {
                    let state = if open.is_contested() { DriftState::Contested } else { DriftState::Open };
                    *drift.entry((intent.environment.clone(), state)).or_default() += 1;
                }
            }
        }
        for (name, site) in &sites {
            for stray in &site.strays {
                let state = if stray.kind == StrayKind::Copy { DriftState::Copy } else { DriftState::Orphan };
                *drift.entry((name.clone(), state)).or_default() += 1;
            }
        }
        let mut secrets = BTreeMap::new();
        for bearer in transaction.scan(&records::bearer(ALL)).await? {
            if let Account::Service(account) = bearer.account {
                let latest = secrets.entry(account.to_string()).or_insert(bearer.expires_at);
                *latest = bearer.expires_at.max(*latest);
            }
        }
        let (holders, approvals) =
            (transaction.scan(&records::holder(ALL)).await?, approvals::list(transaction, all).await?);
        Ok(Census {
            debt: debt::at_present(transaction).await?,
            agents: listing::agents(transaction).await?,
            rollouts: rollouts::list(transaction, all).await?.iter().map(|rollout| rollout.state).collect(),
            pending_approvals: approvals.iter().filter(|approval| approval.state == ApprovalState::Pending).count(),
            webhooks: self.webhooks(principal).await?,
            backed_up_at: transaction.get(&records::last_backup()).await?.map(|backup| backup.at),
            ca_expires_at: ca::authority(transaction).await?.anchor.view.expires_at,
            admin_expires_at: holders.iter().find(|it| it.environment.is_none()).map(|admin| admin.expires_at),
            sites,
            phases,
            drift,
            secrets,
        })
    }

    /// Whether the store answers.
    pub async fn probe(&self) -> Result<()> {
        ca::install(&mut self.begin(&Principal::ANONYMOUS, Permission::Public).await?).await.map(drop)
    }
}
