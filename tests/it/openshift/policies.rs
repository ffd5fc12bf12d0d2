//! Which pods may talk. The lab enforces nothing, so this evaluates the stored policies.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Reads, Shop, name, variables};

pub struct Network {
    pods: Vec<Pod>,
    policies: Vec<Value>,
}

struct Pod {
    name: String,
    labels: Value,
    namespace_labels: Value,
    ours: bool,
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn selects(selector: &Value, labels: &Value) -> bool {
    assert!(selector["matchExpressions"].is_null(), "not evaluated: {selector}");
    selector["matchLabels"].as_object().into_iter().flatten().all(|(name, value)| labels[name] == *value)
}

impl Pod {
    fn is_in_namespace_of(&self, policy: &Value) -> bool {
        self.namespace_labels["kubernetes.io/metadata.name"] == policy["metadata"]["namespace"]
    }

    /// No pod here has an address, so an `ipBlock` matches none.
    fn is(&self, peer: &Value, policy: &Value) -> bool {
        let namespace = match &peer["namespaceSelector"] {
            Value::Null => self.is_in_namespace_of(policy),
            selector => selects(selector, &self.namespace_labels),
        };
        peer["ipBlock"].is_null() && namespace && selects(&peer["podSelector"], &self.labels)
    }
}

impl Network {
    /// The system's real pods, named after their components, and every policy in its namespaces.
    pub fn of(shop: &Shop) -> Self {
        let mut network = Self { pods: Vec::new(), policies: Vec::new() };
        for namespace in shop.cluster.list(&format!("namespace -l fractald/system={}", shop.system)) {
            let list = |kind| shop.cluster.list(&format!("{kind} -n {}", name(&namespace)));
            network.policies.extend(list("networkpolicy"));
            network.pods.extend(list("pod").iter().map(|pod| Pod {
                name: pod["metadata"]["labels"]["fractald/component"].as_str().unwrap().to_owned(),
                labels: pod["metadata"]["labels"].clone(),
                namespace_labels: namespace["metadata"]["labels"].clone(),
                ours: true,
            }));
        }
        network
    }

    /// A pod in a namespace that has no policies.
    pub fn add_outsider(&mut self, name: &str, namespace_labels: Value, labels: Value) {
        self.pods.push(Pod { name: name.to_owned(), labels, namespace_labels, ours: false });
    }

    /// Every allowed TCP connection with one of our pods at an end, as in `web > db:5432`.
    pub fn open_paths(&self, ports: &[u16]) -> Vec<String> {
        let mut open = BTreeSet::new();
        for (from, to) in self.pods.iter().flat_map(|from| self.pods.iter().map(move |to| (from, to))) {
            let allowed = |port: &&u16| self.lets(from, "Egress", to, **port) && self.lets(to, "Ingress", from, **port);
            if (from.ours || to.ours) && !std::ptr::eq(from, to) {
                open.extend(ports.iter().filter(allowed).map(|port| format!("{} > {}:{port}", from.name, to.name)));
            }
        }
        Vec::from_iter(open)
    }

    fn lets(&self, pod: &Pod, direction: &str, peer: &Pod, port: u16) -> bool {
        let applies = |policy: &&Value| {
            pod.is_in_namespace_of(policy)
                && selects(&policy["spec"]["podSelector"], &pod.labels)
                && items(&policy["spec"]["policyTypes"]).contains(&json!(direction))
        };
        let allows = |policy: &Value| {
            items(&policy["spec"][direction.to_lowercase()]).iter().any(|rule| {
                let (peers, ports) =
                    (items(&rule[if direction == "Egress" { "to" } else { "from" }]), items(&rule["ports"]));
                (peers.is_empty() || peers.iter().any(|it| peer.is(it, policy)))
                    && (ports.is_empty() || ports.contains(&json!({"protocol": "TCP", "port": port})))
            })
        };
        let policies: Vec<&Value> = self.policies.iter().filter(applies).collect();
        policies.is_empty() || policies.into_iter().any(allows)
    }
}

#[test]
fn each_link_opens_its_own_path_and_no_other_even_across_namespaces() {
    let shop = Shop::new("paths", Reads::Never);
    let components = "{
        front: {type: NetworkAndCompute.ContainerPlatform},
        back: {type: NetworkAndCompute.ContainerPlatform},
        db: {type: Storage.RelationalDbms, links: [{to: back, kind: compute}]},
        api: {type: CustomWorkloads.Workload, parameters: {image: api, port: 9000, replicas: 2},
              links: [{to: back, kind: compute}, {to: db, kind: storage}]},
        web: {type: CustomWorkloads.Workload, parameters: {image: web, port: 8080},
              links: [{to: front, kind: compute}, {to: api, kind: network}]},
        idle: {type: CustomWorkloads.Workload, parameters: {image: idle}, links: [{to: back, kind: compute}]}}";
    shop.site.apply_until_ready(&shop.made_of(1, &components.replace('\n', " ")));

    let host = format!("{}.{}.svc", name(&shop.the("service", "api")), name(&shop.the("namespace", "back")));
    assert_eq!(variables(&shop.the("deployment", "web")), json!({"API_HOST": host, "API_PORT": "9000"}));

    let mut network = Network::of(&shop);
    network.add_outsider("dns", json!({"kubernetes.io/metadata.name": "kube-system"}), json!({}));
    let apis_labels = shop.all("pod", "api")[0]["metadata"]["labels"].clone();
    network.add_outsider("impostor", json!({"kubernetes.io/metadata.name": "elsewhere"}), apis_labels);
    assert_eq!(
        network.open_paths(&[53, 443, 5432, 8080, 9000]),
        ["api > db:5432", "api > dns:53", "db > dns:53", "idle > dns:53", "web > api:9000", "web > dns:53"]
    );
}
