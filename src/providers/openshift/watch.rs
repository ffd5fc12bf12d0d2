//! One task per kind keeps the cache in step: list, watch, and list again whenever in doubt.
//!
//! No error ends a task. A survey's list runs in the same task as the watch, so the two cannot race.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use futures::StreamExt;
use kube::api::{ListParams, WatchEvent};
use tokio::{
    sync::{mpsc, oneshot},
    task::JoinHandle,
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
/// A site may withhold an optional kind for good, and its audit log should not fill with our attempts.
const LONGEST_DELAY_IF_WITHHELD: Duration = Duration::from_secs(60);

type Asker = oneshot::Sender<Result<(), Fault>>;

pub struct Watches {
    api: Arc<Api>,
    cache: Arc<Cache>,
    selector: String,
    tasks: Mutex<Tasks>,
}

type Tasks = BTreeMap<Kind, (mpsc::Sender<Asker>, JoinHandle<()>)>;

impl Watches {
    /// Of the core kinds.
    pub fn start(api: &Arc<Api>, cache: &Arc<Cache>, selector: &str) -> Self {
        let (api, cache, selector) = (api.clone(), cache.clone(), selector.to_owned());
        let watches = Self { api, cache, selector, tasks: Mutex::default() };
        Kind::CORE.iter().for_each(|kind| watches.add(*kind));
        watches
    }

    fn add(&self, kind: Kind) {
        self.tasks().entry(kind).or_insert_with(|| {
            self.cache.set_watch(kind, None);
            let (sender, surveys) = mpsc::channel(1);
            let (api, cache, selector) = (self.api.clone(), self.cache.clone(), self.selector.clone());
            let watch = Watch { kind, api, cache, selector, surveys, asker: None, in_step_since: None };
            (sender, tokio::spawn(watch.run()))
        });
    }

    /// From now on, watches exactly these.
    pub async fn keep_to(&self, kinds: &BTreeSet<Kind>) {
        kinds.iter().for_each(|kind| self.add(*kind));
        let ended: Vec<_> = self.tasks().extract_if(.., |kind, _| !kinds.contains(kind)).collect();
        for (kind, (_, task)) in ended {
            task.abort();
            // Its only outcome is that it was aborted.
            let _ = task.await;
            self.cache.forget(kind);
        }
    }

    /// Returns once the cache holds a live list of every kind that can be listed. Only a core kind must be.
    pub async fn list_again(&self) -> Result<(), Fault> {
        let watches: Vec<_> = self.tasks().iter().map(|(kind, (surveys, _))| (*kind, surveys.clone())).collect();
        // In turn: all at once would keep the API server from anything else, and hold a page of each in memory.
        for (kind, surveys) in watches {
            let (asker, answer) = oneshot::channel();
            surveys.send(asker).await.map_err(|_| stopped())?;
            let answer = answer.await.map_err(|_| stopped())?;
            if Kind::CORE.contains(&kind) {
                answer?;
            }
        }
        Ok(())
    }

    pub fn stop(&self) {
        self.tasks().values().for_each(|(_, task)| task.abort());
    }

    fn tasks(&self) -> MutexGuard<'_, Tasks> {
        self.tasks.lock().expect("no holder of this lock panics")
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
            let withheld = matches!(outcome, Err(Fault::Refused(_))) && !Kind::CORE.contains(&self.kind);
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
            delay = (delay * 2).clamp(FIRST_DELAY, if withheld { LONGEST_DELAY_IF_WITHHELD } else { LONGEST_DELAY });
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
        let (entries, version) =
            self.api.list_unparsed(self.kind, None, filter, |json| self.cache.listed(self.kind, json)).await?;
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
