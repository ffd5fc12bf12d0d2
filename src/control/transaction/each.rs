//! Reading records one at a time. Ten thousand systems, all parsed at once, would take most of the server's memory.

use std::{collections::BTreeMap, ops::Bound};

use serde::de::DeserializeOwned;

use super::{Key, Read, Result, Revision, Transaction, parse};

const PAGE: usize = 64;

/// The records under a prefix, in the order of their keys. Once it is read to its end, it binds the commit.
pub struct Each<T> {
    prefix: Key<T>,
    /// The key that the next page follows, while there is one.
    after: Option<String>,
    page: BTreeMap<String, Vec<u8>>,
    count: usize,
    newest: Revision,
}

impl<T: DeserializeOwned> Each<T> {
    pub fn of(prefix: Key<T>) -> Self {
        Self { after: Some(prefix.0.clone()), prefix, page: BTreeMap::new(), count: 0, newest: 0 }
    }

    /// Without those up to this key.
    pub fn after(self, last: Option<Key<T>>) -> Self {
        Self { after: self.after.max(last.map(|key| key.0)), ..self }
    }

    pub async fn next(&mut self, transaction: &mut Transaction) -> Result<Option<T>> {
        self.next_where(transaction, |_| true).await
    }

    /// Only a record whose key is wanted is parsed.
    pub async fn next_where(
        &mut self,
        transaction: &mut Transaction,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Option<T>> {
        loop {
            // Reads never wait, and thousands in a row would hold up the agents' heartbeats.
            tokio::task::coop::consume_budget().await;
            match self.page.pop_first() {
                Some((key, value)) if is_wanted(&key) => return parse(&key, &value).map(Some),
                Some(_) => {}
                None if self.turn_page(transaction).await? => {}
                None => return Ok(None),
            }
        }
    }

    /// Returns whether there was one more.
    async fn turn_page(&mut self, transaction: &mut Transaction) -> Result<bool> {
        let Some(after) = self.after.take() else { return Ok(false) };
        let mut stored = transaction.snapshot.page(&after, PAGE).await?;
        stored.retain(|entry| self.prefix.strip(&entry.key).is_some());
        self.after = stored.get(PAGE - 1).map(|last| last.key.clone());
        self.count += stored.len();
        self.newest = stored.iter().map(|entry| entry.revision).fold(self.newest, Revision::max);
        self.page.extend(stored.into_iter().map(|entry| (entry.key, entry.value)));

        let end = self.after.clone().map_or(Bound::Unbounded, Bound::Included);
        let written = transaction.writes.range((Bound::Excluded(after), end));
        for (key, value) in written.take_while(|(key, _)| self.prefix.strip(key).is_some()) {
            match value {
                Some(value) => self.page.insert(key.clone(), value.clone()),
                None => self.page.remove(key),
            };
        }
        if self.after.is_none() {
            transaction.bind(Read::Prefix { prefix: self.prefix.0.clone(), count: self.count, newest: self.newest });
        }
        Ok(true)
    }
}

impl Transaction {
    /// What `keep` makes of each record under a prefix.
    pub async fn gather<T: DeserializeOwned, Kept>(
        &mut self,
        prefix: Key<T>,
        mut keep: impl FnMut(T) -> Option<Kept>,
    ) -> Result<Vec<Kept>> {
        let (mut each, mut kept) = (Each::of(prefix), Vec::new());
        while let Some(record) = each.next(self).await? {
            kept.extend(keep(record));
        }
        Ok(kept)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::{
        control::{Principal, records},
        store::{Embedded, Store},
    };

    #[tokio::test]
    async fn pages_give_what_a_scan_gives_and_bind_the_commit_alike() {
        let store: Arc<dyn Store> = Arc::new(Embedded::in_memory().unwrap());
        let begin = async || Transaction::begin(&store, &Principal::SERVER, Default::default()).await.unwrap();
        let (key, all) = (|number: u64| records::number(format!("{number:03}")), || records::number(records::ALL));
        let commit = async |mut transaction: Transaction| {
            transaction.audit("test", crate::model::api::Kind::Audit, "", "");
            transaction.commit().await.unwrap()
        };
        for stored in [0, PAGE as u64 - 1, PAGE as u64, 2 * PAGE as u64 + 1] {
            let mut filling = begin().await;
            (1..=stored).for_each(|number| filling.put(&key(2 * number), &number));
            filling.put(&records::deprecated("before"), &String::new());
            filling.put(&records::unproven("after"), &String::new());
            assert!(commit(filling).await);

            let mut reader = begin().await;
            [1, 2 * PAGE as u64, 2 * PAGE as u64 + 1, 999].into_iter().for_each(|at| reader.put(&key(at), &at));
            reader.delete(&key(4));
            let gathered = reader.gather(all(), Some).await.unwrap();
            let bound = std::mem::take(&mut reader.prefixes_read);
            assert_eq!(gathered, reader.scan(&all()).await.unwrap());
            assert_eq!(bound, reader.prefixes_read);
        }
    }
}
