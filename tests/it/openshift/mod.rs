//! The OpenShift provider, against a real API server and controllers.
//!
//! Every agent here runs as the ServiceAccount of a manifest that `fractald agent manifest` has printed.

mod adoption;
mod composition;
mod custom;
mod database;
mod drift;
mod entrances;
mod escrow;
mod faults;
mod kafka;
mod objects;
mod operators;
mod pod;
mod policies;
mod refusals;
mod safety;
mod webhook;
mod workloads;

use serde_json::Value;

pub use self::safety::{KINDS, THREE_TIER, inventory};
use crate::support::{
    SETUP, Site, eventually,
    kube::{Cluster, User},
    process::Process,
    storefront,
};

/// An install with one agent, and the one system that a test is about.
struct Shop<'a> {
    agent: Process,
    site: Site,
    cluster: &'a Cluster,
    user: User,
    /// Unique among the tests, so that it can select objects in the shared cluster.
    system: &'static str,
}

/// How often the agent reads everything.
#[derive(Clone, Copy)]
enum Reads {
    /// For tests that count cycles.
    Often,
    /// So whatever it notices, it notices through its watches.
    Never,
}

impl Shop<'static> {
    fn new(system: &'static str, reads: Reads) -> Self {
        Self::on(Cluster::shared(), Cluster::shared().agent_user(), system, reads, "")
    }

    /// The example, ready.
    fn three_tier(system: &'static str, reads: Reads) -> Self {
        let shop = Self::new(system, reads);
        shop.site.apply_until_ready(&shop.example());
        shop
    }
}

impl<'a> Shop<'a> {
    /// `settings` are more lines of the agent's `openshift:` section.
    fn on(cluster: &'a Cluster, user: User, system: &'static str, reads: Reads, settings: &str) -> Self {
        let site = Site::start();
        site.apply(SETUP);
        let interval = if matches!(reads, Reads::Often) { "300ms" } else { "1h" };
        let agent = site.agent("ocp", &format!("resyncInterval: {interval}\n{}{settings}", user.config()));
        Self { agent, site, cluster, user, system }
    }

    fn example(&self) -> String {
        storefront().replace("name: storefront}", &format!("name: {}}}", self.system))
    }

    /// The system, made of these components. Each change to them needs a new `version`.
    fn made_of(&self, version: u32, components: &str) -> String {
        system(self.system, version, components)
    }

    fn component(&self, name: &str) -> Value {
        self.site.status(self.system)["components"][name].take()
    }

    #[track_caller]
    fn wait_for_component(&self, name: &str, phase: &str, text: &str) {
        let fits = |it: &Value| it["phase"] == phase && it["message"].as_str().unwrap().contains(text);
        eventually(&format!("{name} {phase}: {text}"), || self.component(name), fits);
    }

    fn wait_until_ready(&self) {
        self.site.wait_for_phase(self.system, "Ready");
    }

    fn all(&self, kind: &str, component: &str) -> Vec<Value> {
        self.cluster.list(&format!("{kind} -A -l fractald/system={},fractald/component={component}", self.system))
    }

    /// The component's only object of this kind.
    #[track_caller]
    fn the(&self, kind: &str, component: &str) -> Value {
        let mut all = self.all(kind, component);
        assert_eq!(all.len(), 1, "{kind} of {component}");
        all.remove(0)
    }

    /// That object, as `kubectl` takes it.
    #[track_caller]
    fn at(&self, kind: &str, component: &str) -> String {
        address(&self.the(kind, component))
    }

    fn namespace(&self) -> String {
        name(&self.the("namespace", "platform")).to_owned()
    }

    fn writes(&self) -> Vec<String> {
        self.cluster.writes(&self.user)
    }

    /// `act`, and the full reads that follow it, make the agent write nothing.
    #[track_caller]
    fn assert_no_write(&self, cycles: usize, act: impl FnOnce()) {
        let before = self.writes();
        act();
        self.agent.wait_for_cycles(cycles);
        assert_eq!(self.writes(), before);
    }

    fn password(&self) -> String {
        decoded(&self.the("secret", "db")["data"]["password"])
    }

    fn uids(&self, kind: &str, component: &str) -> Vec<Value> {
        self.all(kind, component).iter().map(|it| it["metadata"]["uid"].clone()).collect()
    }

    /// The pod of the database's server, not that of a tool beside it.
    fn server(&self) -> Value {
        self.all("pod", "db").into_iter().find(|pod| name(pod).ends_with("-0")).unwrap()
    }
}

fn system(name: &str, version: u32, components: &str) -> String {
    let components = components.replace('\n', " ");
    format!(
        "
apiVersion: fractal/v1
kind: Fractal
metadata: {{group: shop, name: custom, version: {version}.0.0}}
spec: {{blueprint: {{components: {components}}}}}
---
apiVersion: fractal/v1
kind: LiveSystem
metadata: {{group: shop, name: {name}}}
spec: {{fractal: shop/custom@{version}.0.0, environment: ocp}}
"
    )
}

/// The example's groups and Environments, with more entries in the `spec` of `ocp`.
fn setup_with(facts: &[&str]) -> String {
    let lines: String = facts.iter().map(|fact| format!("  {fact}\n")).collect();
    SETUP.replacen("  images:\n", &format!("{lines}  images:\n"), 1)
}

fn decoded(entry: &Value) -> String {
    String::from_utf8(serde_json::from_value::<k8s_openapi::ByteString>(entry.clone()).unwrap().0).unwrap()
}

fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

fn address(object: &Value) -> String {
    let namespace = object["metadata"]["namespace"].as_str().unwrap_or("default");
    format!("{}/{} -n {namespace}", object["kind"].as_str().unwrap(), name(object))
}

fn pod_spec(object: &Value) -> &Value {
    &object["spec"]["template"]["spec"]
}

/// The variables of an object's first container, by name.
fn variables(object: &Value) -> Value {
    let env = pod_spec(object)["containers"][0]["env"].as_array().unwrap().iter();
    env.map(|it| (it["name"].as_str().unwrap(), it.get("valueFrom").unwrap_or(&it["value"]).clone())).collect()
}
