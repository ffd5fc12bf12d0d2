//! The server's work that no request starts. [`start`] lists all of it.
//!
//! A job only calls a use case that is safe to run twice, and to drop at any `await`.

use std::{fmt::Display, sync::Arc, time::Duration};

use tokio::{sync::watch, task::JoinSet};

use crate::{
    api::ServingTls,
    control::{Control, Principal},
    store::Embedded,
};

const SERVER: &Principal = &Principal::SERVER;
const HOUR: Duration = Duration::from_hours(1);

pub fn start(control: &Arc<Control>, tls: &Arc<ServingTls>, leading: watch::Receiver<bool>) -> Background {
    let mut background = Background { control: control.clone(), turn: watch::channel(true).1, tasks: JoinSet::new() };
    let tls = tls.clone();
    background
        .every(Duration::from_secs(2), "reload the serving certificate", move |_| std::future::ready(tls.reload()));
    background.every(HOUR, "sum up refusals", |control| async move { control.sum_up_refusals(SERVER).await });

    // Of several servers, only the leader does the rest.
    background.turn = leading;
    background.every(HOUR, "prune the audit trail", |control| async move { control.prune_audit(SERVER).await });
    background.every(Duration::from_mins(1), "bound the audit trail", |control| async move {
        control.bound_audit(SERVER).await
    });
    background.every(
        Duration::from_secs(1),
        "sample the debt",
        |control| async move { control.sample_debt(SERVER).await },
    );
    background.every(Duration::from_secs(1), "settle approvals", |control| async move {
        control.settle_approvals(SERVER).await
    });
    background.every(Duration::from_secs(1), "advance Rollouts", |control| async move {
        let started = tokio::time::Instant::now();
        let done = control.advance_rollouts(SERVER).await;
        // Thousands of systems that wait for days must not keep a core busy.
        tokio::time::sleep((started.elapsed() * 3).min(Duration::from_secs(10))).await;
        done
    });
    background.every(HOUR, "prune expired tokens", |control| async move { control.prune_sign_ins(SERVER).await });
    background.every(HOUR, "prune idempotency keys", |control| async move { control.prune_receipts(SERVER).await });
    // A job each, so that a slow endpoint holds up no other.
    for name in control.webhook_names() {
        background.every(Duration::from_secs(1), "send events", move |control| {
            let name = name.clone();
            async move { control.deliver(SERVER, &name).await }
        });
    }
    background
}

pub struct Background {
    control: Arc<Control>,
    /// The jobs that are added next run only while this is true.
    turn: watch::Receiver<bool>,
    tasks: JoinSet<()>,
}

impl Background {
    /// Runs `job` at once, and again `pause` after each run. A failure is logged as "cannot `what`", and the
    /// next run is its retry.
    fn every<Run, Error>(
        &mut self,
        pause: Duration,
        what: &'static str,
        mut job: impl FnMut(Arc<Control>) -> Run + Send + 'static,
    ) where
        Run: Future<Output = Result<(), Error>> + Send,
        Error: Display,
    {
        let (control, mut turn) = (self.control.clone(), self.turn.clone());
        self.tasks.spawn(async move {
            while turn.wait_for(|is_ours| *is_ours).await.is_ok() {
                let lost = async { turn.wait_for(|is_ours| !is_ours).await.is_ok() };
                let failure = tokio::select! {
                    done = job(control.clone()) => done.err().map(|cause| tracing::warn!("cannot {what}: {cause}")),
                    true = lost => continue,
                };
                crate::metrics::server::PROCESS.job_ran(what, failure.is_some());
                tokio::time::sleep(pause).await;
            }
        });
    }

    /// On every server that is configured for it.
    pub fn back_up(&mut self, schedule: crate::cli::backup::Schedule) {
        self.turn = watch::channel(true).1;
        let schedule = Arc::new(schedule);
        self.every(schedule.pause(), "take a backup", move |control| {
            let schedule = schedule.clone();
            async move { schedule.run(&control).await }
        });
    }

    /// So that a copy which was taken while the server ran is noticed too.
    pub fn keep_witness_fresh(&mut self, store: &Arc<Embedded>) {
        let store = store.clone();
        self.every(Duration::from_mins(1), "renew the store's witness", move |_| {
            std::future::ready(tokio::task::block_in_place(|| store.keep_witness_fresh()))
        });
    }

    /// Returns only if a job has panicked. A server must not go on without it.
    pub async fn failure(&mut self) -> String {
        let cause = self.tasks.join_next().await.and_then(Result::err);
        format!("background work has stopped: {}", cause.map(|cause| cause.to_string()).unwrap_or_default())
    }

    pub async fn stop(mut self) {
        self.tasks.shutdown().await;
    }
}
