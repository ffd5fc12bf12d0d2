//! The Offers that need an operator, against the published schemas.

use serde_json::{Value, json};

use super::{Reads, Shop, address, name, pod_spec};
use crate::support::{eventually, kube::Cluster, operators};

pub(super) fn shop(system: &'static str, settings: &str) -> Shop<'static> {
    let cluster = Cluster::with_operators();
    Shop::on(cluster, operators::user(cluster), system, Reads::Never, settings)
}

#[test]
fn the_app_server_example_runs_on_its_vlan_restarts_once_and_never_loses_its_disk_quietly() {
    let shop = shop("app-server", "");
    let system = |cpus: u8| {
        format!(
            "{}\n---\napiVersion: fractal/v1\nkind: LiveSystem\nmetadata: {{group: shop, name: app-server}}\n\
             spec: {{fractal: platform/app-server@1.0.0, environment: ocp, inputs: {{cpus: {cpus}}}}}",
            include_str!("../../../assets/examples/3-app-server.yaml")
        )
    };
    shop.site.apply_until_ready(&system(4));
    let (attachment, disk) = (shop.the("network-attachment-definitions", "net"), shop.the("datavolume", "vm"));
    let config: Value = serde_json::from_str(attachment["spec"]["config"].as_str().unwrap()).unwrap();
    assert_eq!([&config["vlan"], &config["bridge"]], [&json!(120), &json!("br1")]);
    assert_eq!(disk["spec"]["source"]["registry"]["url"], "docker://registry.example.com/vm/linux:9");
    let running = || shop.the("virtualmachineinstance", "vm")["spec"].take();
    assert_eq!(running()["networks"], json!([{"name": "nic0", "multus": {"networkName": name(&attachment)}}]));
    assert_eq!(running()["domain"]["memory"]["guest"], "16Gi");
    eventually("its address", || shop.component("vm"), |vm| vm["outputs"]["privateIp"] == "192.0.2.10");

    shop.site.apply_until_ready(&system(8));
    assert_eq!(running()["domain"]["cpu"]["sockets"], 8);
    assert_eq!(shop.writes().iter().filter(|it| it.starts_with("delete virtualmachineinstances")).count(), 1);

    shop.cluster.kubectl(&format!("delete {} --wait=false --cascade=foreground", shop.at("virtualmachine", "vm")));
    shop.site.wait_for_drift("vm exists: wanted true, found false, repaired");
    shop.wait_until_ready();
    assert_eq!(shop.the("datavolume", "vm")["metadata"]["uid"], disk["metadata"]["uid"]);

    shop.cluster.kubectl(&format!("delete {}", address(&disk)));
    shop.wait_for_component("vm", "Failed", &format!("DataVolume {} has vanished", name(&disk)));
    assert_eq!(shop.all("datavolume", "vm"), [Value::Null; 0]);
}

#[test]
fn a_workload_runs_what_was_built_and_keeps_it_while_a_build_fails() {
    let shop = shop("built", "");
    let system = |version, repository: &str| {
        let build = format!(
            "{{type: CustomWorkloads.Build, parameters: {{repository: 'https://git.example.com:8443/{repository}'}}}}"
        );
        let web = "{type: CustomWorkloads.Workload, parameters: {port: 8080}, links: [{to: source, kind: storage}]}";
        let scrape = "{type: Observability.Monitoring, links: [{to: web, kind: network}]}";
        shop.made_of(version, &format!("{{source: {build}, web: {web}, scrape: {scrape}}}"))
    };
    let image = || pod_spec(&shop.the("deployment", "web"))["containers"][0]["image"].clone();
    shop.site.apply_until_ready(&system(1, "web"));
    let first = image();
    assert!(first.as_str().unwrap().contains("@sha256:") && first == shop.component("source")["outputs"]["image"]);
    let ports = shop.the("networkpolicy", "source")["spec"]["egress"][0]["ports"].take();
    assert!(ports.as_array().unwrap().contains(&json!({"protocol": "TCP", "port": 8443})), "{ports}");

    let selector = shop.the("servicemonitor", "scrape")["spec"]["selector"]["matchLabels"].take();
    assert_eq!(selector, json!({"fractald/id": shop.the("service", "web")["metadata"]["labels"]["fractald/id"]}));
    let mut network = super::policies::Network::of(&shop);
    network.add_outsider(
        "prometheus",
        json!({"kubernetes.io/metadata.name": "openshift-user-workload-monitoring"}),
        json!({}),
    );
    assert_eq!(network.open_paths(&[8080, 9090]), ["prometheus > web:8080"]);

    shop.site.apply(&system(2, "broken"));
    shop.wait_for_component("source", "Failed", "Failed to fetch the input source");
    assert_eq!(shop.component("source")["outputs"]["image"], first);

    shop.site.apply_until_ready(&system(3, "other"));
    eventually("the new image", image, |now| *now != first);
    assert_eq!(shop.all("buildconfig", "source").len(), 1);
}

#[test]
fn a_node_pool_leaves_its_size_to_the_autoscaler_and_keeps_to_the_agents_config() {
    let shop = shop("pool", &operators::node_pools(Cluster::with_operators()));
    let system = |version, more: &str| {
        shop.made_of(
            version,
            &format!("{{nodes: {{type: NetworkAndCompute.NodePool, parameters: {{replicas: 2, cpus: 6, {more}}}}}}}"),
        )
    };
    let replicas = || shop.the("machineset", "nodes")["spec"]["replicas"].take();
    shop.site.apply_until_ready(&system(1, "maxReplicas: 5"));
    let set = shop.the("machineset", "nodes");
    let provider = &set["spec"]["template"]["spec"]["providerSpec"]["value"];
    assert_eq!(
        [&provider["template"], &provider["numCPUs"], &provider["numCoresPerSocket"]],
        [&json!("rhcos"), &json!(6), &json!(1)]
    );
    assert_eq!(set["spec"]["selector"]["matchLabels"]["machine.openshift.io/cluster-api-machineset"], name(&set));
    assert_eq!(shop.the("machineautoscaler", "nodes")["spec"]["scaleTargetRef"]["name"], name(&set));

    shop.cluster.patch(&address(&set), json!([{"op": "replace", "path": "/spec/replicas", "value": 4}]));
    shop.site.apply_until_ready(&system(2, "maxReplicas: 6"));
    assert_eq!((replicas(), shop.site.drift()), (json!(4), Vec::new()));

    shop.site.apply(&system(3, "maxReplicas: 9"));
    shop.wait_for_component("nodes", "Failed", "`nodePools.maxNodes` is 8");
    assert_eq!(shop.the("machineautoscaler", "nodes")["spec"]["maxReplicas"], 6);

    shop.site.apply_until_ready(&system(4, ""));
    assert_eq!((replicas(), shop.all("machineautoscaler", "nodes")), (json!(2), Vec::new()));
}
