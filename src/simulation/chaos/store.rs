//! One server process's way to the store. It shows each commit to the judge, and can stop the server around it.

use std::sync::Arc;

use async_trait::async_trait;
use tokio::time::{Instant, sleep};

use super::hazards::Hazard;
use crate::{
    simulation::{Shared, World},
    store::{Commit, Contents, Memory, Revision, Snapshot, Store, StoreError},
};

pub struct Watched {
    pub inner: Arc<Memory>,
    pub world: Shared,
    /// How many servers had stopped before this one started.
    pub life: u64,
}

impl World {
    pub(super) fn stop_server(&mut self, down: std::time::Duration) {
        (self.control, self.chaos.down_until) = (None, Some(Instant::now() + down));
        self.chaos.life += 1;
    }
}

impl Watched {
    fn check_life(&self) -> Result<(), StoreError> {
        let is_alive = self.world.lock().chaos.life == self.life;
        if is_alive { Ok(()) } else { Err(StoreError::Failed("the server has stopped".to_owned())) }
    }

    fn may_stop(&self, hazard: Hazard, number: u64) -> Result<(), StoreError> {
        let mut world = self.world.lock();
        let is_planned = world.chaos.planned_stop.take_if(|planned| *planned == (hazard, number)).is_some();
        if is_planned || world.strikes(hazard) {
            let down = world.millis(0..2_000);
            world.stop_server(down);
        }
        drop(world);
        self.check_life()
    }
}

#[async_trait]
impl Store for Watched {
    async fn snapshot(&self) -> Result<Box<dyn Snapshot>, StoreError> {
        self.check_life()?;
        self.inner.snapshot().await
    }

    async fn commit(&self, commit: Commit) -> Result<Option<Revision>, StoreError> {
        if self.world.lock().strikes(Hazard::SlowCommit) {
            let delay = self.world.lock().millis(1..900);
            sleep(delay).await;
        }
        self.check_life()?;
        let (number, writes) = (self.world.lock().chaos.commits, commit.writes.clone());
        self.may_stop(Hazard::StopBeforeCommit, number)?;
        let said = Vec::from_iter(commit.audit.iter().map(|it| format!("{} {} {}", it.action, it.name, it.detail)));
        let Some(revision) = self.inner.commit(commit).await? else {
            self.world.lock().count(Hazard::CommitConflict);
            return Ok(None);
        };
        {
            let mut world = self.world.lock();
            world.chaos.commits += 1;
            if !said.is_empty() {
                world.chaos.last_change = world.chaos.commits;
            }
            world.chaos.judge.is_revert_unnoticed &= !said.iter().any(|line| line.starts_with("held "));
            said.into_iter().for_each(|line| world.note(line));
            writes.iter().for_each(|(key, value)| world.judge_record(key, value.as_deref()));
        }
        self.may_stop(Hazard::StopAfterCommit, number).map(|()| Some(revision))
    }

    async fn wait_past(&self, revision: Revision) {
        self.inner.wait_past(revision).await;
    }

    async fn fill(&self, contents: Contents<'_>) -> Result<(), StoreError> {
        self.inner.fill(contents).await
    }
}
