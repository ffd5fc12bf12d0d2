//! What the tests here need of a provider's infrastructure, which they see without the agent.

use super::proxy::{Fault, Peer, Proxy};
use crate::support::{SETUP, Site, document, process::Process};

pub trait Platform: Sized {
    const ENVIRONMENT: &str;
    /// The components of a system with every kind of write, in YAML's flow style. The input `size` starts at 2, and
    /// `GIB` is the size of its data.
    const WHOLE: &str;
    /// The flags that consent to deleting it.
    const CONSENT: &str;
    /// The least that has a field to drift.
    const SMALL: &str;
    const SMALL_RESOURCES: usize;
    /// One component that takes one write, or few.
    const PART: &str;
    const WATCH_FAULTS: &[Fault];

    fn start() -> Self;
    fn peer(&self) -> Peer;
    /// The provider's section of the config of an agent that calls `address`.
    fn config(&self, address: &str) -> String;
    /// How many writes have reached it from the agent, by its own count.
    fn writes(&self) -> usize;
    /// The resources of systems whose names start with `prefix`. One that is made again reads differently.
    fn resources(&self, prefix: &str) -> Vec<String>;
    /// Fails unless it has exactly one [`Self::WHOLE`] of this name, with these values.
    fn assert_whole(&self, system: &str, size: u64, gib: u64);
    /// Changes a [`Self::SMALL`] by hand, and gives the line that tells of its repair.
    fn drift(&self, system: &str, value: usize) -> String;
    /// Whether the events of this watch tell of that change.
    fn shows_drift(watch: &str) -> bool;
}

/// An install whose agent reaches its platform through a proxy.
pub struct Rig<P> {
    pub site: Site,
    pub proxy: Proxy,
    pub platform: P,
}

impl<P: Platform> Rig<P> {
    pub fn start(resync: &str) -> (Self, Process) {
        Self::on(Site::start(), resync)
    }

    pub fn on(site: Site, resync: &str) -> (Self, Process) {
        let platform = P::start();
        let proxy = Proxy::before(platform.peer());
        site.apply(SETUP);
        let config = format!("resyncInterval: {resync}\n{}", platform.config(&proxy.relay.address));
        let agent = site.agent(P::ENVIRONMENT, &config);
        (Self { site, proxy, platform }, agent)
    }

    /// Systems of these names, and one Fractal for them.
    pub fn systems(&self, names: &[&str], components: &str) -> String {
        let (fractal, environment) = (names[0], P::ENVIRONMENT);
        let blueprint = format!("blueprint: {{components: {{{components}}}}}");
        let spec = format!("fractal: shop/{fractal}@1.0.0, environment: {environment}");
        let systems = names.iter().map(|name| document("LiveSystem", &format!("group: shop, name: {name}"), &spec));
        document("Fractal", &format!("group: shop, name: {fractal}, version: 1.0.0"), &blueprint)
            + &String::from_iter(systems)
    }
}
