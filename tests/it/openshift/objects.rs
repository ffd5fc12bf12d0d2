//! What each Offer makes, and how it follows a change of intent.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Reads, Shop, name, pod_spec, variables};
use crate::support::kube::Cluster;

#[test]
fn the_three_tier_example_becomes_real_objects_and_then_costs_nothing() {
    let mut shop = Shop::three_tier("storefront", Reads::Often);
    let namespace = shop.the("namespace", "platform");
    assert!(name(&namespace).starts_with("shop-storefront-"));
    assert_eq!(namespace["metadata"]["labels"]["pod-security.kubernetes.io/enforce"], "restricted");
    assert_eq!(
        shop.the("resourcequota", "platform")["status"]["hard"],
        json!({"pods": "100", "requests.cpu": "16", "requests.memory": "64Gi", "requests.storage": "1Ti"})
    );

    let (web, secret) = (shop.the("deployment", "web"), shop.the("secret", "web"));
    let host = format!("{}.{}.svc", name(&shop.the("service", "db")), name(&namespace));
    assert_eq!(shop.site.status("storefront")["outputs"]["database"], host);
    assert_eq!(web["status"]["availableReplicas"], 2);
    assert_eq!(web["metadata"]["labels"]["app.kubernetes.io/managed-by"], "fractald");
    assert_eq!(web["metadata"]["labels"]["fractald/group"], "shop");
    assert_eq!(pod_spec(&web)["automountServiceAccountToken"], false);
    let username = variables(&web)["DB_USERNAME"].take();
    assert!(username.as_str().unwrap().starts_with("link"), "{username}");
    assert_eq!(
        variables(&web),
        json!({
            "LOG_LEVEL": "info", "DB_HOST": host, "DB_PORT": "5432", "DB_NAME": "app", "DB_USERNAME": username,
            "DB_PASSWORD": {"secretKeyRef": {"name": name(&secret), "key": "DB_PASSWORD"}},
        })
    );
    assert_ne!(secret["data"]["DB_PASSWORD"], shop.the("secret", "db")["data"]["password"]);
    assert_eq!(shop.the("service", "web")["spec"]["ports"][0]["port"], 8080);

    let (db, claim) = (shop.the("statefulset", "db"), shop.the("pvc", "db"));
    assert_eq!(db["status"]["readyReplicas"], 1);
    assert_eq!(claim["status"]["capacity"]["storage"], "10Gi");
    assert_eq!(pod_spec(&db)["volumes"][0]["persistentVolumeClaim"]["claimName"], name(&claim));

    assert_eq!(shop.writes().len(), 14, "one write for each object: {:#?}", shop.writes());
    shop.assert_no_write(10, || ());
    shop.agent.restart();
    shop.agent.wait_for_cycles(5);
    shop.wait_until_ready();
    assert_eq!(shop.writes().len(), 14, "the restarted agent wrote: {:#?}", shop.writes());
    assert_eq!(shop.site.drift(), [""; 0]);

    shop.site.assert_nowhere(&shop.password());
    shop.site.assert_nowhere(secret["data"]["DB_PASSWORD"].as_str().unwrap());
    shop.site.assert_nowhere(&shop.user.token);
}

#[test]
fn a_lone_workload_gets_a_namespace_and_variables_that_the_kubelet_does_not_expand() {
    let cluster = Cluster::shared();
    let shop = Shop::on(cluster, cluster.agent_user(), "lone", Reads::Often, "  namespacePrefix: apps-");
    let job = "{job: {type: CustomWorkloads.Workload, parameters: {image: job, env: {A: '$(HOME) for $$5', B: ''}}}}";
    shop.site.apply_until_ready(&shop.made_of(1, job));

    let job = shop.the("deployment", "job");
    let namespace = job["metadata"]["namespace"].as_str().unwrap();
    assert!(namespace.starts_with("apps-shop-lone-"), "{namespace}");
    assert_eq!(cluster.list(&format!("networkpolicy,resourcequota -n {namespace}")).len(), 2);
    assert_eq!(shop.all("service,secret", "job").len(), 0);
    // The kubelet turns each `$$` into `$`, and expands nothing else here.
    assert_eq!(variables(&job), json!({"A": "$$(HOME) for $$$$5", "B": null}));
    shop.assert_no_write(3, || ());
}

#[test]
fn another_prefix_neither_duplicates_nor_forgets_a_system() {
    let mut shop = Shop::three_tier("prefix", Reads::Never);
    let config = std::fs::read_to_string(shop.site.path("ocp.yaml")).unwrap();
    let before = shop.writes();
    shop.site.write("ocp.yaml", format!("{config}  namespacePrefix: new-\n"));
    shop.agent.restart();
    shop.wait_for_component("platform", "Failed", "set the prefix back");
    shop.site.write("ocp.yaml", config);
    shop.agent.restart();
    shop.wait_until_ready();
    assert_eq!(shop.writes(), before);
}

#[test]
fn the_longest_names_fit_and_what_is_no_longer_wanted_is_removed() {
    let shop = Shop::new("a-name-of-sixty-three-characters-which-is-the-most-that-it-gets", Reads::Never);
    let (web, db) = (format!("1{}", "w".repeat(62)), format!("2{}", "d".repeat(62)));
    let with = |parameters: &str, links: &str| {
        format!(
            "{{{db}: {{type: Storage.RelationalDbms, parameters: {{backup: {{schedule: '0 0 29 2 *'}}}}}},
              {web}: {{type: CustomWorkloads.Workload, parameters: {{image: web, {parameters}}}, links: [{links}]}}}}"
        )
        .replace('\n', " ")
    };
    let link = format!("{{to: {db}, kind: storage, prefix: DB}}");
    shop.site.apply_until_ready(&shop.made_of(1, &with("port: 80, env: {OLD: x}", &link)));
    assert_eq!(shop.all("service,secret,networkpolicy", &web).len(), 3);

    shop.site.apply_until_ready(&shop.made_of(2, &with("env: {NEW: x}", "")));
    assert_eq!(shop.all("service,secret,networkpolicy", &web).len(), 0);
    assert_eq!(super::policies::Network::of(&shop).open_paths(&[80, 5432]), [format!("roles > {db}:5432")]);
    assert_eq!(variables(&shop.the("deployment", &web)), json!({"NEW": "x"}));
    assert_eq!(shop.site.drift(), [""; 0]);
}

#[test]
fn a_workload_that_moves_to_another_namespace_leaves_the_old_one_only_once_it_is_ready() {
    let shop = Shop::new("moved", Reads::Often);
    let system = |version, home: &str, image: &str| {
        let platform = "{type: NetworkAndCompute.ContainerPlatform}";
        let web = format!("parameters: {{image: {image}, port: 80}}, links: [{{to: {home}, kind: compute}}]");
        shop.made_of(
            version,
            &format!("{{old: {platform}, new: {platform}, web: {{type: CustomWorkloads.Workload, {web}}}}}"),
        )
    };
    let homes = || {
        let objects = shop.all("deployment,service,networkpolicy", "web");
        BTreeSet::from_iter(objects.iter().map(|it| it["metadata"]["namespace"].as_str().unwrap().to_owned()))
    };
    shop.site.apply_until_ready(&system(1, "old", "good"));
    let [old, new] = ["old", "new"].map(|platform| name(&shop.the("namespace", platform)).to_owned());

    shop.site.apply(&system(2, "new", "never-ready"));
    shop.wait_for_component("web", "Progressing", "does not pass its readiness check");
    shop.agent.wait_for_cycles(3);
    assert_eq!((homes(), shop.all("deployment", "web").len()), ([old, new.clone()].into(), 2));

    shop.site.apply_until_ready(&system(3, "new", "good"));
    assert_eq!(homes(), [new].into());
}

#[test]
fn storage_grows_and_replicas_change_without_a_restart() {
    let shop = Shop::three_tier("grow", Reads::Never);
    let uids = |kind, component| shop.uids(kind, component);
    let (database, web) = (uids("pvc,pod", "db"), uids("pod", "web"));

    shop.site.apply_until_ready(&shop.example().replace("1.0.0", "1.1.0").replace("10Gi", "20Gi"));
    shop.site.cli("run grow scale replicas=3 --wait").ok();

    assert_eq!(shop.the("pvc", "db")["status"]["capacity"]["storage"], "20Gi");
    assert_eq!(uids("pvc,pod", "db"), database);
    let now = uids("pod", "web");
    assert!(now.len() == 3 && web.iter().all(|pod| now.contains(pod)), "{web:?} became {now:?}");
}

#[test]
fn on_openshift_the_cluster_chooses_the_user_and_default_deny_spares_dns_the_router_and_monitoring() {
    let cluster = Cluster::with_operators();
    let shop = Shop::on(cluster, cluster.agent_user(), "ocp", Reads::Never, "");
    shop.site.apply_until_ready(&shop.example());

    for object in [shop.the("deployment", "web"), shop.the("statefulset", "db"), shop.the("deployment", "db")] {
        let security = &pod_spec(&object)["securityContext"];
        assert_eq!([&security["runAsUser"], &security["fsGroup"]], [&Value::Null; 2]);
    }
    // The paths below are TCP's, and most look-ups use UDP.
    let to_dns = shop.the("networkpolicy", "platform")["spec"]["egress"][0]["ports"].take();
    assert!(to_dns.as_array().unwrap().contains(&json!({"protocol": "UDP", "port": 5353})), "{to_dns}");
    let mut network = super::policies::Network::of(&shop);
    network.add_outsider("router", json!({"policy-group.network.openshift.io/ingress": ""}), json!({}));
    network.add_outsider("prometheus", json!({"network.openshift.io/policy-group": "monitoring"}), json!({}));
    network.add_outsider("dns", json!({"kubernetes.io/metadata.name": "openshift-dns"}), json!({}));
    assert_eq!(
        network.open_paths(&[5353, 5432, 8080]),
        [
            "db > dns:5353",
            "prometheus > web:8080",
            "roles > db:5432",
            "roles > dns:5353",
            "router > web:8080",
            "web > db:5432",
            "web > dns:5353"
        ]
    );
}
