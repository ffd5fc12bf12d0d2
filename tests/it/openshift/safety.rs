//! Crashes, other people's objects, and data.

use serde_json::{Value, json};

use super::{Reads, Shop, address, name, webhook::Gate};
use crate::support::{eventually, kube::Cluster};

pub const KINDS: &str = "namespace,resourcequota,networkpolicy,pvc,secret,service,statefulset,deployment";

/// Each kind and component that the system has an object of, once for each object.
pub fn inventory(cluster: &Cluster, system: &str) -> Vec<String> {
    let objects = cluster.list(&format!("{KINDS} -A -l fractald/system={system}"));
    let word = |value: &Value| value.as_str().unwrap().to_owned();
    let line = |it: &Value| format!("{} {}", word(&it["metadata"]["labels"]["fractald/component"]), word(&it["kind"]));
    let mut lines = Vec::from_iter(objects.iter().map(line));
    lines.sort();
    lines
}

pub const THREE_TIER: [&str; 14] = [
    "db Deployment",
    "db NetworkPolicy",
    "db NetworkPolicy",
    "db PersistentVolumeClaim",
    "db Secret",
    "db Service",
    "db StatefulSet",
    "platform Namespace",
    "platform NetworkPolicy",
    "platform ResourceQuota",
    "web Deployment",
    "web NetworkPolicy",
    "web Secret",
    "web Service",
];

#[test]
fn a_server_killed_in_mid_creation_converges_without_a_duplicate() {
    let mut shop = Shop::new("server-killed", Reads::Never);
    let gate = Gate::before(&shop, "services");
    shop.site.apply(&shop.example());
    gate.wait();
    shop.site.server.kill();
    drop(gate);

    shop.site.restart_server();
    shop.wait_until_ready();
    assert_eq!(inventory(shop.cluster, shop.system), THREE_TIER);
}

#[test]
fn a_foreign_object_is_untouched_even_if_it_takes_the_name_at_the_last_moment() {
    let shop = Shop::new("foreign", Reads::Often);
    let gate = Gate::before(&shop, "services");
    shop.site.apply(&shop.example());
    // The agent has seen that the name is free, and its request is on the way.
    let ours = gate.wait();
    let metadata = json!({"name": name(&ours), "namespace": ours["metadata"]["namespace"]});
    let theirs = json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"ports": [{"port": 1}]}});
    shop.cluster.create(&theirs);
    let before = shop.cluster.get(&address(&theirs));
    drop(gate);

    shop.wait_for_component("db", "Failed", &format!("taken by Service {}", name(&theirs)));
    shop.assert_no_write(3, || ());
    assert_eq!(shop.cluster.get(&address(&theirs)), before);

    shop.cluster.kubectl(&format!("delete {}", address(&theirs)));
    shop.wait_until_ready();
}

#[test]
fn a_vanished_claim_is_a_failure_and_is_not_made_again_without_consent() {
    let shop = Shop::three_tier("vanished", Reads::Often);
    let (claim, pod) = (shop.at("pvc", "db"), address(&shop.server()));
    shop.assert_no_write(5, || {
        shop.cluster.kubectl(&format!("delete {claim} --wait=false"));
        shop.wait_for_component("db", "Failed", "its files last while its pod runs");
        shop.cluster.kubectl(&format!("delete {pod} --wait=false"));
        eventually("the claim gone", || shop.cluster.get(&claim), Value::is_null);
    });
    shop.wait_for_component("db", "Failed", "has vanished");

    shop.site.try_apply(&shop.example(), "--confirm db").ok();
    shop.wait_until_ready();
    assert_eq!(shop.the("pvc", "db")["status"]["phase"], "Bound");
    assert_eq!(inventory(shop.cluster, shop.system), THREE_TIER);
}

#[test]
fn deletion_needs_consent_goes_in_reverse_spares_what_is_not_ours_and_names_a_finalizer() {
    let shop = Shop::three_tier("deleted", Reads::Often);
    let (cluster, namespace) = (shop.cluster, shop.namespace());
    // An administrator's copy of the claim, marks and all, and something that a finalizer holds.
    let original = shop.the("pvc", "db");
    let [labels, annotations] = ["labels", "annotations"].map(|part| {
        let all = original["metadata"][part].as_object().unwrap().clone();
        Value::from_iter(all.into_iter().filter(|(name, _)| name.starts_with("fractald/")))
    });
    let copy = json!({
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": "backup", "namespace": namespace, "labels": labels, "annotations": annotations},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": original["spec"]["resources"]},
    });
    cluster.create(&copy);
    let metadata = json!({"name": "held", "namespace": namespace, "finalizers": ["example.com/archive"]});
    let held = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
    cluster.create(&held);
    let reported = |drift: &Value| drift["items"][0]["state"] == "copy";
    let drift = eventually("the copy reported", || shop.site.get("drift"), reported);
    assert_eq!(drift["items"][0]["resource"], format!("PersistentVolumeClaim backup in namespace {namespace}"));

    shop.assert_no_write(3, || assert!(shop.site.cli("delete system deleted").refused().contains("--confirm db")));
    let earlier = shop.writes().len();
    shop.site.cli("delete system deleted --confirm db").ok();
    shop.wait_for_component("platform", "Deleting", "would harm PersistentVolumeClaim backup");
    assert!(cluster.get(&address(&copy))["metadata"]["deletionTimestamp"].is_null());

    cluster.kubectl(&format!("delete {} --wait=false", address(&copy)));
    shop.wait_for_component("platform", "Deleting", "example.com/archive");
    assert_eq!(cluster.get(&address(&held))["metadata"]["finalizers"], held["metadata"]["finalizers"]);
    cluster.patch(&address(&held), json!([{"op": "remove", "path": "/metadata/finalizers"}]));
    eventually("the system gone", || shop.site.get("systems"), |list| list["items"] == json!([]));
    assert_eq!(inventory(shop.cluster, shop.system), [""; 0]);

    // Without the ids, and without the attempts that found an object changed and were made again.
    let mut writes =
        Vec::from_iter(shop.writes()[earlier..].iter().map(|it| it.rsplit_once('-').unwrap().0.to_owned()));
    writes.dedup();
    let expected = [
        "deployments web",
        "services web",
        "networkpolicies from-web",
        "secrets web",
        "statefulsets db",
        "deployments roles-db",
        "services db",
        "networkpolicies to-db",
        "networkpolicies from-db",
        "secrets db",
        "persistentvolumeclaims db",
        "namespaces shop-deleted",
    ];
    assert_eq!(writes, expected.map(|object| format!("delete {object}")));
}
