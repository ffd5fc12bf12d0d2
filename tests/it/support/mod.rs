//! What tests share: a server with its CLI and agents, the lab, and waiting.
// The benchmark uses a part of this module.
#![allow(dead_code)]

pub mod keys;
pub mod kube;
pub mod lab;
pub mod operators;
pub mod port;
pub mod postgres;
pub mod process;
pub mod relay;
pub mod site;
pub mod terminal;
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

/// It can be joined with others, before and after. `metadata` and `spec` are the insides of YAML mappings.
pub fn document(kind: &str, metadata: &str, spec: &str) -> String {
    format!("---\n{{apiVersion: fractal/v1, kind: {kind}, metadata: {{{metadata}}}, spec: {{{spec}}}}}\n---\n")
}

/// Only a bound for a test that is stuck. Speed is for the benchmark.
pub const DEADLINE: Duration = Duration::from_secs(90);

/// Polls `look` until `accept` takes what it sees, and returns that.
#[track_caller]
pub fn eventually<T: Debug>(what: &str, mut look: impl FnMut() -> T, accept: impl Fn(&T) -> bool) -> T {
    let deadline = Instant::now() + DEADLINE;
    loop {
        let (started, seen) = (Instant::now(), look());
        if accept(&seen) {
            return seen;
        }
        assert!(Instant::now() < deadline, "never saw {what}; the last look gave {seen:#?}");
        // A look often starts a process, and must leave the cores to what it waits for.
        std::thread::sleep((started.elapsed() * 3).clamp(Duration::from_millis(100), Duration::from_secs(1)));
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

/// For each stated limit: its name, documents past it, and a part of the refusal.
pub fn past_limits() -> [(&'static str, String, &'static str); 8] {
    let aliases: String = (1..40).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    let components: String = (0..1001).map(|n| format!("      c{n}: {{type: Storage.RelationalDbms}}\n")).collect();
    let list = format!("{:?}", Vec::from_iter(0..40));
    let loops = format!("check: '{}true{}'", format!("{list}.all(a, ").repeat(5), ")".repeat(5));
    let rule = "check: components.web.parameters.replicas <= 6";
    let doubling = |condition: &str| {
        let level = |n: usize| {
            let half = if n == 0 {
                "type: Compute.PaaS.Kubernetes".to_owned()
            } else {
                format!("fractal: shop/f{}@1.0.0{condition}", n - 1)
            };
            let spec = format!(
                "{{blueprint: {{components: {{a: {{{half}}}, b: {{{half}}}, c: {{{half}}}, d: {{{half}}}}}}}}}"
            );
            format!(
                "---\n{{apiVersion: fractal/v1, kind: Fractal, metadata: {{group: shop, name: f{n}, version: 1.0.0}}, spec: {spec}}}\n"
            )
        };
        let system = "{apiVersion: fractal/v1, kind: LiveSystem, metadata: {group: shop, name: s}, spec: {fractal: shop/f15@1.0.0, environment: ocp}}";
        format!("{SETUP}{}---\n{system}", String::from_iter((0..16).map(level)))
    };
    [
        ("exponential nesting, when published", doubling(""), "1 to 1000 components"),
        ("exponential nesting behind `when`", doubling(", when: '${true}'"), "limit of 1000 components"),
        ("request size", format!("{SETUP}# {}\n", "x".repeat(5 << 20)), "limit of 4 MiB"),
        ("nesting", "[".repeat(1 << 20), "32 levels of nesting"),
        ("alias expansion", format!("a0: &a0 [x]\n{aliases}"), "with aliases expanded"),
        (
            "expression length",
            storefront().replace(rule, &format!("check: {}true", "true && ".repeat(200))),
            "at most 1024 bytes",
        ),
        ("expression cost", storefront().replace(rule, &loops), "could cost more than the limit"),
        (
            "components",
            storefront().replace("    components:\n", &format!("    components:\n{components}")),
            "1 to 1000 components",
        ),
    ]
}

/// Reverts the server to before `act`, so that what that made are orphans, and resumes the Environment. Returns why
/// nothing could be pruned before that.
pub fn lose_systems_made_by(site: &mut Site, environment: &str, act: impl FnOnce(&Site)) -> String {
    let copy = |site: &mut Site, from: &str, to: &str| {
        site.server.kill();
        site::run(std::process::Command::new("cp").arg("-aT").args([site.path(from), site.path(to)]), b"").ok();
        site.restart_server();
    };
    copy(site, "data", "earlier");
    act(site);
    copy(site, "earlier", "data");
    eventually("a hold", || site.get(&format!("environment {environment}")), |it| it["status"]["connection"] == "Held");
    let refusal = site.cli(&format!("prune {environment} --confirm any")).refused();
    accept_review(site, environment);
    refusal
}

/// The review of an Environment that is held, once it is complete.
#[track_caller]
pub fn review(site: &Site, environment: &str) -> serde_json::Value {
    let look = || {
        let review = site.cli(&format!("review {environment} -o json")).ok();
        review.parse::<serde_json::Value>().unwrap()["environments"][0].take()
    };
    eventually("a complete review", look, |held| held["waiting"].is_null())
}

/// Resumes it, whatever differs.
#[track_caller]
pub fn accept_review(site: &Site, environment: &str) {
    let resume = || {
        let digest = review(site, environment)["digest"].take();
        site.cli(&format!("resume {environment} --accept {}", digest.as_str().unwrap()))
    };
    eventually("it resume", resume, |ran| ran.success);
}
