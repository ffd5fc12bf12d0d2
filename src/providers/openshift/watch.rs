//! One task per kind keeps the cache in step: list, watch, and list again whenever in doubt.
//!
//! No error ends a task. A survey's list runs in the same task as the watch, so the two cannot race.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, future::join_all};
use kube::api::{ListParams, WatchEvent};
use tokio::{
    sync::{mpsc, oneshot},
    task::AbortHandle,
    time::{Instant, sleep, sleep_until},
};

use super::{
    api::{Api, Events, WATCH_SECONDS},
    cache::{Cache, Entries, entry},
    object::{Kind, Object},
};
use crate::agent::provider::Fault;

/// A watch that the server has not ended by now is stuck, most often behind a load balancer.
const SILENT_AFTER: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 15);
/// A watch that lasts this long has worked, and the next failure is a first one again.
const STEADY_AFTER: Duration = Duration::from_secs(2);
const FIRST_DELAY: Duration = Duration::from_millis(250);
const LONGEST_DELAY: Duration = Duration::from_secs(8);

type Asker = oneshot::Sender<Result<(), Fault>>;

pub struct Watches(Vec<(mpsc::Sender<Asker>, AbortHandle)>);

impl Watches {
    pub fn start(api: &Arc<Api>, cache: &Arc<Cache>, selector: &str) -> Self {
        let start = |kind| {
            let (sender, surveys) = mpsc::channel(1);
            let (api, cache, selector) = (api.clone(), cache.clone(), selector.to_owned());
            let watch = Watch { kind, api, cache, selector, surveys, asker: None, in_step_since: None };
            (sender, tokio::spawn(watch.run()).abort_handle())
        };
        Self(Kind::WATCHED.map(start).into())
    }

    /// Returns once the cache holds a live list of every kind.
    pub async fn list_again(&self) -> Result<(), Fault> {
        let answers = join_all(self.0.iter().map(|(surveys, _)| async move {
            let (asker, answer) = oneshot::channel();
            surveys.send(asker).await.map_err(|_| stopped())?;
            answer.await.map_err(|_| stopped())?
        }));
        answers.await.into_iter().collect()
    }

    pub fn stop(&self) {
        self.0.iter().for_each(|(_, task)| task.abort());
    }
}

impl Drop for Watches {
    fn drop(&mut self) {
        self.stop();
    }
}

fn stopped() -> Fault {
    Fault::Unreachable("the agent has stopped watching the cluster".to_owned())
}

struct Watch {
    kind: Kind,
    api: Arc<Api>,
    cache: Arc<Cache>,
    selector: String,
    surveys: mpsc::Receiver<Asker>,
    /// The survey that waits for the list in progress.
    asker: Option<Asker>,
    in_step_since: Option<Instant>,
}

/// However its task ends, a cache that nobody keeps must not pass for the truth.
impl Drop for Watch {
    fn drop(&mut self) {
        self.cache.set_watch(self.kind, Some(Err(stopped())));
    }
}

impl Watch {
    async fn run(mut self) {
        let mut delay = Duration::ZERO;
        loop {
            let outcome = self.follow().await;
            if self.in_step_since.take().is_some_and(|since| since.elapsed() >= STEADY_AFTER) {
                delay = Duration::ZERO;
            }
            match outcome {
                // A dropped connection or a passing 403 gets one more try before anyone hears of it.
                Err(fault) if !delay.is_zero() || self.asker.is_some() => {
                    tracing::debug!("cannot watch {}: {fault}", self.kind.resource());
                    self.cache.set_watch(self.kind, Some(Err(fault.clone())));
                    self.answer(Err(fault));
                }
                _ => self.cache.set_watch(self.kind, None),
            }
            tokio::select! {
                () = sleep(delay) => {}
                Some(asker) = self.surveys.recv() => self.asker = Some(asker),
            }
            delay = (delay * 2).clamp(FIRST_DELAY, LONGEST_DELAY);
        }
    }

    /// Returns when it has lost its place, and must list again.
    async fn follow(&mut self) -> Result<(), Fault> {
        let (listed, mut version) = self.list().await?;
        let (mut events, mut opened) = self.open(&version).await?;
        self.cache.replace(self.kind, listed);
        self.in_step_since = Some(opened);
        loop {
            self.answer(Ok(()));
            tokio::select! {
                event = events.next() => match event.transpose()? {
                    Some(WatchEvent::Added(body) | WatchEvent::Modified(body)) => {
                        let object = Object::new(self.kind, body);
                        object.version().clone_into(&mut version);
                        let (key, entry) = entry(object);
                        self.cache.set(key, Some(entry));
                    }
                    Some(WatchEvent::Deleted(body)) => {
                        let object = Object::new(self.kind, body);
                        object.version().clone_into(&mut version);
                        self.cache.set(object.key, None);
                    }
                    Some(WatchEvent::Bookmark(bookmark)) => version = bookmark.metadata.resource_version,
                    // Most often 410: the server no longer has the events since our version.
                    Some(WatchEvent::Error(_)) => return Ok(()),
                    None if opened.elapsed() < STEADY_AFTER => return Ok(()),
                    None => (events, opened) = self.open(&version).await?,
                },
                Some(asker) = self.surveys.recv() => {
                    self.asker = Some(asker);
                    let (listed, listed_version) = self.list().await?;
                    if !self.cache.agrees_with(self.kind, &listed) {
                        version = listed_version;
                        (events, opened) = self.open(&version).await?;
                        self.cache.replace(self.kind, listed);
                    }
                }
                () = sleep_until(opened + SILENT_AFTER) => return Ok(()),
            }
        }
    }

    async fn list(&self) -> Result<(Entries, String), Fault> {
        let filter = ListParams::default().labels(&self.selector);
        let (entries, version) = self.api.list(self.kind, None, filter, entry).await?;
        Ok((entries.into_iter().collect(), version))
    }

    async fn open(&self, version: &str) -> Result<(Events, Instant), Fault> {
        Ok((self.api.watch(self.kind, &self.selector, version).await?, Instant::now()))
    }

    fn answer(&mut self, outcome: Result<(), Fault>) {
        if let Some(asker) = self.asker.take() {
            // A survey that was dropped needs no answer.
            let _ = asker.send(outcome);
        }
    }
}

#[cfg(test)]
mod tests;
