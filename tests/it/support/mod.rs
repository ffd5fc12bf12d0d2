//! What tests share: a server with its CLI and agents, the lab, and waiting.
// The benchmark uses a part of this module.
#![allow(dead_code)]

pub mod lab;
pub mod process;
pub mod site;
pub mod vcenter;

use std::{
    fmt::Debug,
    sync::LazyLock,
    time::{Duration, Instant},
};

pub use site::Site;

/// The example documents in `assets/examples`.
pub const SETUP: &str = include_str!("../../../assets/examples/1-setup.yaml");
pub const THREE_TIER: &str = include_str!("../../../assets/examples/2-three-tier.yaml");
pub const APP_SERVER: &str = include_str!("../../../assets/examples/3-app-server.yaml");
const SYSTEMS: &str = include_str!("../../../assets/examples/4-systems.yaml");

/// The examples that make `shop/storefront` on `ocp`, as one text.
pub fn storefront() -> String {
    [SETUP, THREE_TIER, SYSTEMS.split("---\n").next().unwrap()].join("\n---\n")
}

/// The examples that make `shop/billing` on `dc1`, as one text.
pub fn billing() -> String {
    [SETUP, APP_SERVER, SYSTEMS.split("---\n").nth(1).unwrap()].join("\n---\n")
}

/// Only a bound for a test that is stuck. Speed is for the benchmark.
pub const DEADLINE: Duration = Duration::from_secs(90);

/// Polls `look` until `accept` takes what it sees, and returns that.
#[track_caller]
pub fn eventually<T: Debug>(what: &str, mut look: impl FnMut() -> T, accept: impl Fn(&T) -> bool) -> T {
    let deadline = Instant::now() + DEADLINE;
    loop {
        let seen = look();
        if accept(&seen) {
            return seen;
        }
        assert!(Instant::now() < deadline, "never saw {what}; the last look gave {seen:#?}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// Runs a call of an async client from a plain test.
pub fn block_on<T>(call: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| {
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        tokio::runtime::Runtime::new().unwrap()
    });
    RUNTIME.block_on(call)
}
