//! What can go wrong. Each seed picks a few kinds, so that no kind always hides another.

use std::{collections::BTreeMap, ops::Range, time::Duration};

use rand::RngExt;

use crate::simulation::World;

macro_rules! hazards {
    ($($list:ident: $($(#[$doc:meta])* $name:ident),+;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Hazard { $($($(#[$doc])* $name,)+)+ }
        $(pub const $list: &[Hazard] = &[$(Hazard::$name),+];)+
    };
}

hazards! {
    OF_CALLS:
        LostRequest,
        LostReply,
        RepeatedRequest,
        /// Its sender has given up, and may be dead, when it arrives.
        LateRequest,
        LateReply,
        ServerThrottles,
        SlowCommit,
        StopBeforeCommit,
        StopAfterCommit,
        LostCall,
        TimeoutAfterSuccess,
        SlowWrite,
        LongTask,
        StaleRead,
        /// Someone edits a resource between the read and the write.
        RacingEdit,
        MissedEvent,
        ProviderThrottles,
        SessionExpires;
    OF_STEPS:
        AgentKilled,
        AgentStopped,
        AgentCutOff,
        ServerStopped,
        ClockSteps,
        Restore,
        /// The server's VM goes back to a snapshot, and nobody tells the server.
        Revert,
        Rollout,
        SystemPaused,
        AgentPaused,
        PauseMarker,
        Drift,
        Vanishes,
        ForeignName,
        ForeignData,
        Orphan,
        Copy;
    OF_AGENTS: TwoAgents, ClockSkew, FewerOffers;
    // Nobody picks these. They are counted to show that the others bite.
    CONSEQUENCES:
        Takeover,
        CommitConflict,
        StaleWrite,
        WriteOutlivesAgent,
        RequestOutlivesAgent,
        RepairWithoutLease,
        Silence,
        Recreated,
        ConsentRefused,
        LossConfirmed,
        Resumed,
        RolloutCompleted;
}

pub type Counts = BTreeMap<Hazard, u64>;

impl World {
    pub(super) fn count(&mut self, hazard: Hazard) {
        *self.chaos.counts.entry(hazard).or_default() += 1;
        self.note(format!("{hazard:?}"));
    }

    pub(super) fn strikes(&mut self, hazard: Hazard) -> bool {
        let strikes = self.chaos.rates.get(&hazard).is_some_and(|rate| self.random.random_bool(*rate));
        if strikes {
            self.count(hazard);
        }
        strikes
    }

    pub(super) fn millis(&mut self, range: Range<u64>) -> Duration {
        Duration::from_millis(self.random.random_range(range))
    }

    /// Mostly short, and at times longer than two leases.
    pub(super) fn delay(&mut self) -> Duration {
        let longest = if self.random.random_ratio(1, 4) { 45_000 } else { 5_000 };
        self.millis(100..longest)
    }
}
