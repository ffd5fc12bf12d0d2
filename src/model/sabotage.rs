//! Breaks one safety rule on this thread, to show that the simulation notices. It is compiled only into tests.

use std::cell::Cell;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sabotage {
    SkipConsent,
    RecreateLostData,
    WriteUnderHold,
    IgnorePauseMarker,
    StealLease,
    TrustClock,
    TrustSilence,
}

thread_local!(pub static SABOTAGE: Cell<Option<Sabotage>> = const { Cell::new(None) });

impl Sabotage {
    pub fn is_on(self) -> bool {
        SABOTAGE.get() == Some(self)
    }
}
