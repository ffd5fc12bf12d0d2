//! A process that is killed just before each of its writes, and again just after the write's next attempt.
//!
//! So every write that takes effect has had both crashes, and no reply to one ever arrives.

use std::{
    collections::BTreeSet,
    io,
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering},
    },
};

use crate::support::{eventually, process::Process};

/// No life cycle here needs nearly as many, so it is a write that is made without end.
const MOST_CRASHES: usize = 400;

/// How often the process had been killed when a connection was made.
#[derive(Clone, Copy, PartialEq)]
pub struct Life(usize);

#[derive(Default)]
pub struct Victim {
    /// Held from a write to the restart, so that no other write passes meanwhile.
    turn: tokio::sync::Mutex<()>,
    process: Mutex<Option<Process>>,
    kills: AtomicUsize,
    /// The writes that have had their first crash, and not yet their second.
    stopped: Mutex<BTreeSet<String>>,
    passed: Mutex<Vec<String>>,
}

/// Kills the process for good when it is dropped, on the test's thread, where a failure shows its log.
pub struct Armed<'a>(&'a Victim);

impl Drop for Armed<'_> {
    fn drop(&mut self) {
        let process = self.0.process.lock().unwrap().take();
        drop(process);
    }
}

impl Victim {
    /// `process` must have nothing to write yet.
    pub fn arm(&self, process: Process) -> Armed<'_> {
        *self.process.lock().unwrap() = Some(process);
        Armed(self)
    }

    pub fn is_armed(&self) -> bool {
        self.process.lock().unwrap().is_some()
    }

    pub fn life(&self) -> Life {
        Life(self.kills.load(Ordering::SeqCst))
    }

    /// The writes that took effect, oldest first.
    pub fn passed(&self) -> Vec<String> {
        let _no_write_is_under_way = self.turn.blocking_lock();
        self.passed.lock().unwrap().clone()
    }

    pub fn has_passed(&self, name: &str) -> bool {
        self.passed.lock().unwrap().iter().any(|passed| passed == name)
    }

    /// Gives the error that ends the write's connection.
    pub async fn crash_around(&self, life: Life, name: &str, write: impl Future<Output = io::Result<()>>) -> io::Error {
        let _turn = self.turn.lock().await;
        // Otherwise it was sent beside the write that the process died of, and is lost with it.
        if life == self.life() {
            if self.stopped.lock().unwrap().take(name).is_some() {
                write.await.unwrap();
                self.passed.lock().unwrap().push(name.to_owned());
            } else {
                self.stopped.lock().unwrap().insert(name.to_owned());
            }
            if let Some(process) = &mut *self.process.lock().unwrap() {
                assert!(process.is_running());
                process.kill();
                self.kills.fetch_add(1, Ordering::SeqCst);
                process.restart();
            }
        }
        io::ErrorKind::ConnectionAborted.into()
    }

    /// Like [`eventually`], with a new deadline after each crash.
    #[track_caller]
    pub fn wait<T: std::fmt::Debug>(&self, what: &str, look: impl Fn() -> T, accept: impl Fn(&T) -> bool) -> T {
        loop {
            let life = self.life();
            assert!(life.0 < MOST_CRASHES, "never saw {what}, after these writes: {:#?}", self.passed());
            let seen = eventually(what, &look, |seen| accept(seen) || self.life() != life);
            if accept(&seen) {
                return seen;
            }
            // A look starts a process, and the restarts need the cores.
            std::thread::sleep(std::time::Duration::from_millis(500));
        }
    }

    /// Fails unless the process was killed twice for each write that took effect.
    pub fn assert_crashed_around_each(&self) -> usize {
        let (writes, kills) = (self.passed().len(), self.life().0);
        assert!(writes > 0 && kills >= 2 * writes, "{kills} crashes for {writes} writes");
        kills
    }
}
