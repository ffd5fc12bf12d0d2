//! Which component to look at next. Each is queued once, the earliest time wins, and one that is
//! being worked on is not handed out again.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use tokio::time::Instant;

use crate::model::names::ComponentId;

/// Components worked on at once.
const CONCURRENCY: usize = 16;
/// A pass that takes longer no longer counts among those, so that calls that hang hold up no other component.
const STUCK_AFTER: Duration = Duration::from_secs(2);
/// With the stuck ones. It bounds the load on a peer that is slow for all.
const MOST_RUNNING: usize = 256;
/// How often something unfinished is looked at, should no signal come.
const RECHECK: Duration = Duration::from_secs(2);
/// With more that are unfinished, each waits longer, or looking at them would slow down what they wait for.
const UNFINISHED_OF_A_RECHECK: usize = 24;
const LONGEST_RECHECK: Duration = Duration::from_secs(16);

#[derive(Default)]
pub(super) struct Queue {
    due: BTreeMap<ComponentId, Instant>,
    /// `due` in time order, without the running ones.
    order: BTreeSet<(Instant, ComponentId)>,
    /// Since when.
    running: BTreeMap<ComponentId, Instant>,
    /// Those of `due` that wait for a recheck.
    unfinished: BTreeSet<ComponentId>,
}

impl Queue {
    pub fn add(&mut self, id: &ComponentId, at: Instant) {
        if self.due.get(id).is_some_and(|earlier| *earlier <= at) {
            return;
        }
        if let Some(later) = self.due.insert(id.clone(), at) {
            self.order.remove(&(later, id.clone()));
        }
        if !self.running.contains_key(id) {
            self.order.insert((at, id.clone()));
        }
    }

    /// Ends the pass of a component that is on its way.
    pub fn recheck(&mut self, id: &ComponentId, now: Instant) {
        self.finish(id);
        self.unfinished.insert(id.clone());
        let stretch = self.unfinished.len().div_ceil(UNFINISHED_OF_A_RECHECK) as u32;
        self.add(id, now + LONGEST_RECHECK.min(RECHECK * stretch));
    }

    /// When the next one is due and there is room for it, unless a pass ends before that.
    pub fn next_due(&self) -> Option<Instant> {
        let (due, _) = self.order.first().filter(|_| self.running.len() < MOST_RUNNING)?;
        let Some(surplus) = self.running.len().checked_sub(CONCURRENCY) else { return Some(*due) };
        let mut began = Vec::from_iter(self.running.values().copied());
        Some((*began.select_nth_unstable(surplus).1 + STUCK_AFTER).max(*due))
    }

    pub fn start(&mut self, now: Instant) -> Option<ComponentId> {
        self.next_due().filter(|at| *at <= now)?;
        let (_, id) = self.order.pop_first()?;
        self.due.remove(&id);
        self.unfinished.remove(&id);
        self.running.insert(id.clone(), now);
        Some(id)
    }

    pub fn finish(&mut self, id: &ComponentId) {
        self.running.remove(id);
        self.order.extend(self.due.get(id).map(|at| (*at, id.clone())));
    }

    pub fn waiting(&self) -> usize {
        self.order.len()
    }

    pub fn running(&self) -> usize {
        self.running.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rechecks_spread_out_only_while_many_are_unfinished() {
        let (mut queue, now) = (Queue::default(), Instant::now());
        let ids: Vec<ComponentId> = (0..1_000).map(|number| format!("c{number}").parse().unwrap()).collect();
        ids.iter().for_each(|id| queue.recheck(id, now));
        assert_eq!([0, 24, 999].map(|place| (queue.due[&ids[place]] - now).as_secs()), [2, 4, 16]);
        while let Some(id) = queue.start(now + LONGEST_RECHECK) {
            queue.finish(&id);
        }
        queue.recheck(&ids[999], now);
        assert_eq!(queue.next_due(), Some(now + RECHECK));
    }

    #[test]
    fn a_signal_during_a_pass_is_kept_and_blocks_no_other() {
        let (mut queue, now) = (Queue::default(), Instant::now());
        let [a, b]: [ComponentId; 2] = ["a", "b"].map(|id| id.parse().unwrap());
        queue.add(&a, now + Duration::from_secs(9));
        queue.add(&a, now);
        assert_eq!(queue.start(now), Some(a.clone()));
        queue.add(&a, now);
        queue.add(&b, now);
        assert_eq!([queue.start(now), queue.start(now)], [Some(b), None]);
        queue.finish(&a);
        assert_eq!([queue.start(now), queue.start(now + Duration::from_secs(9))], [Some(a), None]);
    }
}
