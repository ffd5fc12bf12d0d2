//! Waiting for a write of one key. Were each of 500 long polls to look at every commit, heartbeats alone would keep
//! the server busy. So one of the waiters reads the log, and wakes those whose keys it has.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard},
};

use tokio::sync::Notify;

use crate::store::{Revision, Store, StoreError};

/// Further behind than so many commits, it costs less to wake everyone than to read them.
const LONGEST_READ: Revision = 1_000;

#[derive(Default)]
pub(super) struct News {
    /// One for each Environment that has had an agent.
    bells: Mutex<BTreeMap<String, Arc<Notify>>>,
    /// How far the log has been read. Whoever holds this reads on.
    read: tokio::sync::Mutex<Revision>,
}

impl News {
    /// Returns once `key` may have been written after `since`.
    pub async fn wait(&self, store: &dyn Store, key: &str, since: Revision) -> Result<(), StoreError> {
        let bell = self.bells().entry(key.to_owned()).or_default().clone();
        let rung = bell.notified();
        // It may have rung just before.
        if store.snapshot().await?.get(key).await?.is_some_and(|entry| entry.revision > since) {
            return Ok(());
        }
        tokio::select! {
            biased;
            () = rung => Ok(()),
            failure = self.read_on(store) => failure,
        }
    }

    /// Returns only with an error.
    async fn read_on(&self, store: &dyn Store) -> Result<(), StoreError> {
        let mut read = self.read.lock().await;
        loop {
            let snapshot = store.snapshot().await?;
            let is_near = snapshot.revision().saturating_sub(*read) <= LONGEST_READ;
            let written = if is_near { snapshot.changes(*read).await? } else { None };
            let rung = match written {
                Some(keys) => Vec::from_iter(keys.iter().filter_map(|key| self.bells().get(key).cloned())),
                None => self.bells().values().cloned().collect(),
            };
            rung.iter().for_each(|bell| bell.notify_waiters());
            *read = snapshot.revision();
            // An open snapshot would keep the store from reusing space.
            drop(snapshot);
            store.wait_past(*read).await;
        }
    }

    fn bells(&self) -> MutexGuard<'_, BTreeMap<String, Arc<Notify>>> {
        self.bells.lock().expect("no holder of this lock panics")
    }
}

#[cfg(test)]
mod tests {
    use futures::poll;

    use super::*;
    use crate::store::{Commit, Embedded};

    #[tokio::test]
    async fn a_waiter_is_woken_by_its_own_key_alone_whoever_reads_the_log() {
        let (store, news) = (Embedded::in_memory().unwrap(), News::default());
        let write = async |key: &str| {
            store
                .commit(Commit { writes: vec![(key.to_owned(), Some(Vec::new()))], ..Commit::default() })
                .await
                .unwrap()
        };
        let [mut a, mut b, mut c] = ["a", "b", "c"].map(|key| Box::pin(news.wait(&store, key, 0)));
        let mut woken = async || [poll!(&mut a), poll!(&mut b)].map(|outcome| outcome.is_ready());
        assert_eq!(woken().await, [false, false]);
        write("other").await;
        assert_eq!(woken().await, [false, false]);
        assert!(poll!(&mut c).is_pending());
        write("b").await;
        assert_eq!(woken().await, [false, true]);

        drop(a);
        write("c").await;
        c.await.unwrap();
        news.wait(&store, "b", 0).await.unwrap();
    }
}
