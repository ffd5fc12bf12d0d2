//! What goes wrong is said in plain words, and clears by itself.

use serde_json::json;

use super::{Reads, Shop, address, webhook};
use crate::support::{
    SETUP,
    kube::{Cluster, printed_role},
    relay::Relay,
};

#[test]
fn a_forbidden_call_names_the_user_and_what_to_grant() {
    let cluster = Cluster::shared();
    let shop = Shop::on(cluster, cluster.user_without_rights(), "forbidden", Reads::Never, "");
    shop.site.apply(&shop.example());
    let user = &shop.user.name;
    shop.site.wait_for_description("forbidden", &format!("forbids user `{user}` to list"));

    let mut role = printed_role();
    role["metadata"]["name"] = json!("no-new-workloads");
    role["rules"][1]["verbs"] = json!(["get", "list", "watch", "patch"]);
    cluster.create(&role);
    cluster.grant(&shop.user, "no-new-workloads");
    shop.wait_for_component("db", "Failed", &format!("user `{user}` to create statefulsets.apps; grant it `create`"));

    cluster.grant(&shop.user, "fractald-agent");
    shop.wait_until_ready();
}

#[test]
fn an_unreachable_cluster_is_unknown_and_what_changed_meanwhile_is_found() {
    let cluster = Cluster::shared();
    let (relay, user) = (Relay::to(cluster.address()), cluster.agent_user());
    relay.cut();
    user.replace_in_kubeconfig(&cluster.address(), &relay.address);
    let shop = Shop::on(cluster, user, "unreachable", Reads::Never, "");
    let message = format!("cannot reach the Kubernetes API server at {}", relay.address);
    shop.site.apply(&shop.example());
    shop.site.wait_for_description("unreachable", &message);
    relay.restore();
    shop.wait_until_ready();

    relay.cut();
    shop.wait_for_component("web", "Unknown", &message);
    cluster.kubectl(&format!("scale {} --replicas 5", shop.at("deployment", "web")));
    relay.restore();
    shop.site.wait_for_drift("web spec.replicas: wanted 2, found 5, repaired");
    shop.wait_until_ready();
}

#[test]
fn a_renewed_kubeconfig_is_taken_up_without_a_restart() {
    let (cluster, expired) = (Cluster::shared(), "a-token-that-has-expired");
    let user = cluster.agent_user();
    user.replace_in_kubeconfig(&user.token, expired);
    let shop = Shop::on(cluster, user, "renewed", Reads::Never, "");
    shop.site.apply(&shop.example());
    shop.site.wait_for_description("renewed", "does not accept the agent's credentials");
    shop.user.replace_in_kubeconfig(expired, &shop.user.token);
    shop.wait_until_ready();
    shop.site.assert_nowhere(expired);
}

#[test]
fn a_rollout_that_cannot_finish_is_not_ready_and_says_why() {
    let shop = Shop::new("stuck", Reads::Never);
    let system = |version, image: &str, replicas: u16| {
        let web = format!("{{type: CustomWorkloads.Workload, parameters: {{image: {image}, replicas: {replicas}}}}}");
        let platform = "{type: NetworkAndCompute.ContainerPlatform, parameters: {pods: 3}}";
        shop.made_of(version, &format!("{{platform: {platform}, web: {web}}}"))
    };
    shop.site.apply_until_ready(&system(1, "good", 2));

    shop.site.apply(&system(2, "never-ready", 2));
    shop.wait_for_component("web", "Progressing", "0 of 2 new pods ready, and 2 old still running");
    shop.wait_for_component("web", "Progressing", "does not pass its readiness check");
    let pods = shop.all("pod", "web");
    let new = pods.iter().find(|pod| pod["spec"]["containers"][0]["image"] == "never-ready").unwrap();
    let waiting = json!({"waiting": {"reason": "ImagePullBackOff", "message": "manifest unknown"}});
    shop.cluster.patch(
        &format!("{} --subresource status", address(new)),
        json!([{"op": "replace", "path": "/status/containerStatuses/0/state", "value": waiting}]),
    );
    shop.wait_for_component("web", "Failed", "ImagePullBackOff: manifest unknown");

    shop.site.apply(&system(3, "good", 4));
    shop.wait_for_component("web", "Failed", "exceeded quota");
    shop.site.apply(&system(4, "good", 2));
    shop.wait_until_ready();
}

#[test]
fn pods_that_pod_security_refuses_are_a_failure_with_its_reason() {
    let shop = Shop::new("insecure", Reads::Never);
    // Our own pods pass, so it takes something that a site's webhook adds.
    webhook::install(&shop, "deployments", |_| {
        vec![json!({"op": "add", "path": "/spec/template/spec/hostPID", "value": true})]
    });
    shop.site.apply(&shop.made_of(1, "{web: {type: CustomWorkloads.Workload, parameters: {image: web}}}"));
    shop.wait_for_component("web", "Failed", "violates PodSecurity");
}

#[test]
fn a_database_that_cannot_start_says_why_and_can_be_corrected() {
    let shop = Shop::new("no-database", Reads::Never);
    let system = |version, memory: &str| {
        let platform = format!("{{type: NetworkAndCompute.ContainerPlatform, parameters: {{memory: {memory}}}}}");
        shop.made_of(version, &format!("{{platform: {platform}, db: {{type: Storage.RelationalDbms}}}}"))
    };
    let site = |image: &str| {
        let facts = format!("  storageClasses: {{default: late}}\n  images:\n    postgresql-16: {image}\n");
        SETUP.replacen("  images:\n", &facts, 1)
    };
    shop.site.apply(&format!("{}\n---{}", site("never-ready"), system(1, "1Mi")));
    shop.wait_for_component("db", "Failed", "exceeded quota");
    shop.site.apply(&system(2, "1Gi"));
    shop.wait_for_component("db", "Progressing", r#"storageclass.storage.k8s.io "late" not found"#);
    assert_eq!(shop.component("db")["outputs"]["port"], 5432);

    let metadata = json!({"name": "late"});
    let provisioner = shop.cluster.get("storageclass lab")["provisioner"].take();
    shop.cluster.create(
        &json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": metadata, "provisioner": provisioner}),
    );
    // The volume controller would look again only after 15 s.
    shop.cluster.kubectl(&format!("annotate {} look=again", shop.at("pvc", "db")));
    shop.wait_for_component("db", "Progressing", "does not pass its readiness check");

    shop.site.apply(&format!("{}\n---{}", site("good"), system(3, "1Gi")));
    shop.wait_until_ready();
}
