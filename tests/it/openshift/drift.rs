//! What people change by hand is put back, and what the cluster adds is left alone.

use serde_json::{Value, json};

use super::{Reads, Shop, address, name, pod_spec, variables, webhook};
use crate::support::eventually;

/// `field` is the end of a path.
#[track_caller]
fn wait_for_repair(shop: &Shop, field: &str) {
    let repaired = |line: &String| line.contains(&format!("{field}: wanted")) && line.ends_with("repaired");
    eventually(field, || shop.site.drift(), |lines| lines.iter().any(repaired));
}

#[test]
fn a_scaled_or_deleted_deployment_is_put_back() {
    let shop = Shop::three_tier("scaled", Reads::Never);
    let web = shop.at("deployment", "web");
    for replicas in [5, 0] {
        shop.cluster.kubectl(&format!("scale {web} --replicas {replicas}"));
        shop.site.wait_for_drift(&format!("web spec.replicas: wanted 2, found {replicas}, repaired"));
        assert_eq!(shop.cluster.get(&web)["spec"]["replicas"], 2);
    }
    let drift = shop.site.get("drift");
    let first = drift["items"].as_array().unwrap().iter().find(|item| item["found"] == 5).unwrap();
    assert_eq!(first["resource"], format!("Deployment {}", name(&shop.cluster.get(&web))));
    assert_eq!(first["by"], "kubectl");

    shop.cluster.kubectl(&format!("delete {web} --wait=false"));
    shop.site.wait_for_drift("web exists: wanted true, found false, repaired");
    shop.wait_until_ready();
    assert_eq!(shop.cluster.get(&web)["status"]["availableReplicas"], 2);
}

#[test]
fn whatever_is_added_to_a_spec_by_hand_is_removed() {
    let shop = Shop::three_tier("added", Reads::Often);
    let password = super::decoded(&shop.the("secret", "web")["data"]["DB_PASSWORD"]);
    let pod = |spec: Value| json!({"spec": {"template": {"spec": spec}}});
    let append = |path: &str, value: Value| json!([{"op": "add", "path": format!("{path}/-"), "value": value}]);
    let env = "/spec/template/spec/containers/0/env";
    let edits = [
        ("deployment", "web", append(env, json!({"name": "TOKEN", "value": "typed-in-by-hand"})), "[web].env[TOKEN]"),
        ("deployment", "web", append(env, json!({"name": "LOG_LEVEL", "value": "twice"})), "[web].env[LOG_LEVEL]"),
        ("deployment", "web", json!([{"op": "add", "path": format!("{env}/0/value"), "value": password}]), "].value"),
        ("deployment", "web", pod(json!({"containers": [{"name": "shell", "image": "sh"}]})), "containers[shell]"),
        ("deployment", "web", json!({"spec": {"paused": true}}), "spec.paused"),
        ("statefulset", "db", pod(json!({"volumes": [{"name": "tmp", "emptyDir": {}}]})), "volumes[tmp]"),
        ("service", "db", json!({"spec": {"type": "NodePort"}}), "spec.type"),
        ("secret", "db", json!({"stringData": {"password": "typed-in-by-hand", "more": "x"}}), "data.password"),
        ("networkpolicy", "platform", json!({"spec": {"ingress": [{}]}}), "spec.ingress"),
        ("networkpolicy", "web", append("/spec/egress", json!({})), "spec.egress"),
        ("resourcequota", "platform", json!({"spec": {"hard": {"secrets": "9"}}}), "spec.hard.secrets"),
    ];
    for (kind, component, edit, field) in edits {
        let before = shop.the(kind, component);
        shop.cluster.patch(&address(&before), edit);
        wait_for_repair(&shop, field);
        let after = shop.cluster.get(&address(&before));
        assert!([&after["spec"], &after["data"]] == [&before["spec"], &before["data"]], "{field}: {after:#}");
    }
    shop.wait_until_ready();
    shop.assert_no_write(3, || ());
    shop.site.assert_nowhere(&password);
    shop.site.assert_nowhere("typed-in-by-hand");
}

#[test]
fn a_lost_label_or_erased_ownership_is_repaired_in_place() {
    let shop = Shop::three_tier("labels", Reads::Never);
    let before = shop.the("deployment", "web");
    let web = address(&before);
    for label in ["app.kubernetes.io/managed-by", "fractald/install", "fractald/id"] {
        shop.cluster.kubectl(&format!("label {web} {label}-"));
        let wanted = before["metadata"]["labels"][label].as_str().unwrap();
        shop.site.wait_for_drift(&format!("web metadata.labels.{label}: wanted {wanted}, found null, repaired"));
    }
    shop.cluster.patch(
        &web,
        json!([
            {"op": "replace", "path": "/metadata/managedFields", "value": [{}]},
            {"op": "add", "path": "/spec/minReadySeconds", "value": 1},
        ]),
    );
    let after = eventually("the old spec", || shop.cluster.get(&web), |now| now["spec"] == before["spec"]);
    assert_eq!(after["metadata"]["uid"], before["metadata"]["uid"]);
}

#[test]
fn a_rewritten_quantity_a_webhooks_addition_and_a_service_accounts_pull_secrets_are_not_drift() {
    let shop = Shop::new("admission", Reads::Often);
    webhook::install(&shop, "deployments", |deployment| {
        let container = &pod_spec(deployment)["containers"][0];
        let image = container["image"].as_str().unwrap().replace("registry.example.com", "mirror.example.com");
        let set = |path: &str, value: Value| json!({"op": "add", "path": format!("/spec/template/spec/{path}"), "value": value});
        let mut patch = vec![set("containers/0/image", json!(image)), set("nodeSelector", json!({"zone": "a"}))];
        if variables(deployment)["INJECTED"].is_null() {
            patch.push(set("containers/0/env/-", json!({"name": "INJECTED", "value": "yes"})));
        }
        patch
    });
    let quota = "type: Compute.PaaS.Kubernetes\n        parameters: {cpu: 1000}";
    shop.site.apply_until_ready(&shop.example().replace("type: Compute.PaaS.Kubernetes", quota));
    let (web, namespace) = (shop.at("deployment", "web"), shop.namespace());
    let container = || pod_spec(&shop.cluster.get(&web))["containers"][0].clone();
    assert_eq!(container()["image"], "mirror.example.com/shop/storefront:1.4.2");
    assert_eq!(shop.the("resourcequota", "platform")["spec"]["hard"]["requests.cpu"], "1k");

    shop.assert_no_write(10, || {
        let cluster = shop.cluster;
        // First, since its admission writes to the quota, and gives up if a rollout or an edit keeps doing so too.
        cluster.patch(&shop.at("pvc", "db"), json!({"spec": {"resources": {"requests": {"storage": "30Gi"}}}}));
        cluster.kubectl(&format!("rollout restart {web}"));
        cluster.kubectl(&format!("annotate namespace {namespace} openshift.io/sa.scc.uid-range=1000680000/10000"));
        let annotation = "openshift.io/internal-registry-pull-secret-ref=pull";
        cluster.kubectl(&format!("annotate serviceaccount default -n {namespace} {annotation}"));
        cluster.kubectl(&format!("label {web} team=checkout"));
        cluster
            .patch(&format!("serviceaccount default -n {namespace}"), json!({"imagePullSecrets": [{"name": "pull"}]}));
        cluster.patch(
            &shop.at("resourcequota", "platform"),
            json!({"spec": {"hard": {"requests.memory": "68719476736"}}}),
        );
    });
    assert_eq!(shop.site.drift(), [""; 0]);

    // A repair takes away the person's addition, and neither the webhook's nor the restart.
    let before = shop.cluster.get(&web);
    shop.cluster.kubectl(&format!("set env {web} DEBUG=1"));
    wait_for_repair(&shop, "[web].env[DEBUG]");
    assert_eq!(shop.cluster.get(&web)["spec"], before["spec"]);
    shop.wait_until_ready();
    shop.assert_no_write(3, || ());
}

#[test]
fn the_pause_marker_holds_repairs_until_it_is_removed() {
    let shop = Shop::three_tier("paused", Reads::Often);
    let (web, service) = (shop.at("deployment", "web"), shop.at("service", "web"));
    shop.assert_no_write(3, || {
        shop.cluster.kubectl(&format!("annotate {web} fractald/paused=true"));
        shop.cluster.kubectl(&format!("scale {web} --replicas 4"));
        shop.wait_for_component("web", "Drifted", "has the pause marker");
        shop.site.wait_for_drift("web spec.replicas: wanted 2, found 4, open");
        // Only now: Services have a watch of their own, which may be ahead of the one that brings the marker.
        shop.cluster.kubectl(&format!("delete --wait=false {service}"));
        shop.site.wait_for_drift("web exists: wanted true, found false, open");
    });
    shop.cluster.kubectl(&format!("annotate {web} fractald/paused-"));
    shop.wait_until_ready();
    assert_eq!(shop.cluster.get(&web)["spec"]["replicas"], 2);
    assert!(shop.cluster.get(&service).is_object());
}
