//! Many systems of the examples' Fractals, and waiting for them.

use std::{
    ops::Range,
    time::{Duration, Instant},
};

use crate::{
    api::Api,
    support::{SETUP, Site, THREE_TIER, document},
};

/// Systems in one request.
const BATCH: usize = 500;
/// Only a bound for a run that is stuck.
const DEADLINE: Duration = Duration::from_mins(20);

pub fn site() -> Site {
    let site = Site::start();
    publish(&site);
    site
}

pub fn publish(site: &Site) {
    let vm = "blueprint: {components: {vm: {type: NetworkAndCompute.VirtualMachine, parameters: {image: linux}}}}";
    site.apply(
        &[SETUP, THREE_TIER, &document("Fractal", "group: platform, name: vm, version: 1.0.0", vm)].join("\n---\n"),
    );
}

pub fn name(number: usize) -> String {
    format!("s{number:05}")
}

pub fn system(number: usize, spec: &str) -> String {
    document("LiveSystem", &format!("group: shop, name: {}", name(number)), spec)
}

/// `inputs` add to its image.
pub fn three_tier(number: usize, inputs: &str) -> String {
    system(
        number,
        &format!("fractal: platform/three-tier@1.0.0, environment: ocp, inputs: {{image: 'app:1', {inputs}}}"),
    )
}

pub fn apply_all(site: &Site, numbers: Range<usize>, text: impl Fn(usize) -> String) {
    for batch in Vec::from_iter(numbers).chunks(BATCH) {
        site.apply(&String::from_iter(batch.iter().map(|number| text(*number))));
    }
}

#[track_caller]
pub fn wait(what: &str, pause: Duration, mut is_over: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_over() {
        assert!(started.elapsed() < DEADLINE, "never saw {what}");
        std::thread::sleep(pause);
    }
}

pub fn wait_until_ready(site: &Site, numbers: Range<usize>) {
    let admin = Api::admin(site);
    for name in numbers.map(name) {
        let is_ready = || admin.get(&format!("livesystems/shop/{name}"))["status"]["phase"] == "Ready";
        wait(&format!("{name} ready"), Duration::from_millis(250), is_ready);
    }
}

pub fn timed(work: impl FnOnce()) -> Duration {
    let started = Instant::now();
    work();
    started.elapsed()
}

/// Less, for a quick try.
pub fn scaled(usual: usize) -> usize {
    usual / std::env::var("BENCH_DIVISOR").map_or(1, |it| it.parse().expect("BENCH_DIVISOR is a number"))
}
