//! The printed manifest, applied whole. The lab runs no container, so each pod is played from the stored Deployment.

use std::path::PathBuf;

use serde_json::json;

use super::*;
use crate::support::{
    block_on,
    port::Port,
    site::{fractald, run},
};

/// With `namespacePrefix: pod-`, this is also where the group `shop` would keep its secrets.
const HOME: &str = "pod-shop";

struct Pods<'a> {
    site: &'a Site,
    cluster: &'a Cluster,
    /// Of a proxy that `NO_PROXY` keeps the agent from using.
    proxy: Port,
}

impl Pods<'_> {
    fn apply_manifest(&self, token: &str) -> String {
        let mut command = fractald(&self.site.path("."));
        command.args([
            "agent",
            "manifest",
            "--config",
            "agent.yaml",
            "--name",
            HOME,
            "--image",
            "registry.test/fractald:1",
        ]);
        command.args([
            "--https-proxy",
            &format!("http://lab:hunter2@127.0.0.1:{}", self.proxy.number()),
            "--no-proxy",
            ".test,127.0.0.0/8",
        ]);
        let manifest = run(command.env("FRACTAL_TOKEN", token), b"").ok();
        assert!(!manifest.contains("hunter2"));
        let applied = self.cluster.try_kubectl(&["apply", "--warnings-as-errors", "-f", "-"], &manifest);
        applied.ok()
    }

    fn get(&self, what: &str) -> Value {
        self.cluster.get(&format!("{what} -n {HOME}"))
    }

    fn kubectl(&self, line: &str) -> String {
        self.cluster.kubectl(&format!("{line} -n {HOME}"))
    }

    fn kept(&self) -> Value {
        self.get("secret identity")["data"].take()
    }

    /// What differs from a real pod: its account's token comes in a kubeconfig, and it listens on loopback.
    fn start(&self, pod: &str) -> Process {
        let deployment = self.get(&format!("deployment {HOME}"));
        let (spec, root) = (pod_spec(&deployment), self.site.path(pod));
        let container = &spec["containers"][0];
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let inside = |path: &str| PathBuf::from(format!("{}{path}", root.display()));

        let files = self.get(&format!("configmap {}", text(&spec["volumes"][0]["configMap"]["name"])));
        let mut config: Value = serde_saphyr::from_str(&text(&files["data"]["agent.yaml"])).unwrap();
        assert_eq!(config["listen"], format!("0.0.0.0:{}", container["ports"][0]["containerPort"]));
        config["listen"] = json!("127.0.0.1:0");
        config["openshift"] =
            json!({"kubeconfig": self.cluster.user(HOME, &text(&spec["serviceAccountName"])).kubeconfig});
        let mount = inside(&text(&container["volumeMounts"][0]["mountPath"]));
        std::fs::create_dir_all(&mount).unwrap();
        std::fs::write(mount.join("agent.yaml"), config.to_string()).unwrap();

        let mut command = fractald(&root);
        let arguments = container["args"].as_array().unwrap().iter().map(text);
        command.args(arguments.map(|it| if it.starts_with('/') { inside(&it) } else { it.into() }));
        for (variable, source) in variables(&deployment).as_object().unwrap() {
            let reference = &source["secretKeyRef"];
            if reference.is_null() {
                command.env(variable, text(source));
            } else if let Some(data) = self.get(&format!("secret {}", text(&reference["name"]))).get("data") {
                command.env(variable, decoded(&data[text(&reference["key"])]));
            } else {
                assert_eq!(reference["optional"], true, "the pod would wait for {reference}");
            }
        }
        Process::start(command, self.site.path(&format!("{pod}.log")))
    }

    fn wait_for_probes(&self, pod: &Process) {
        pod.wait_for_log("on http://127.0.0.1");
        let log = pod.log();
        let address = log.split_whitespace().find(|word| word.starts_with("http://127.0.0.1")).unwrap();
        let http = block_on(async { reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap() });
        let deployment = self.get(&format!("deployment {HOME}"));
        for probe in ["livenessProbe", "readinessProbe"] {
            let path = pod_spec(&deployment)["containers"][0][probe]["httpGet"]["path"].as_str().unwrap();
            let ask = || {
                block_on(async {
                    http.get(format!("{address}{path}")).send().await.ok().map(|it| it.status().as_u16())
                })
            };
            eventually(probe, ask, |status| *status == Some(200));
        }
    }

    fn agents(&self) -> usize {
        self.site.get("agents")["items"].as_array().unwrap().len()
    }
}

#[test]
fn pods_share_one_identity_in_a_secret_that_no_system_reaches() {
    let (site, cluster) = (Site::start(), Cluster::shared());
    let pods = Pods { site: &site, cluster, proxy: Port::reserve() };
    site.apply(SETUP);
    let print = |section: &str| {
        site.write("agent.yaml", format!("server: {}\nopenshift: {{}}\n{section}", site.url));
        site.cli("agent manifest --config agent.yaml")
    };
    assert!(print("identitySecret: {namespace: a, name: b}").refused().contains("with --name"));
    assert!(print("secrets: {kubernetes: {namespacePrefix: a-, context: b}}").refused().contains("no kubeconfig"));
    site.write("seed", "");
    assert!(print("identityDir: '.'").stderr.contains("fractald seed import"));
    let login = "{role: a, tokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token}";
    site.write("ca.pem", crate::trust::admin(&site)["ca"].as_str().unwrap());
    let vault = format!("{{url: 'https://vault.test', caFile: ca.pem, mount: kv, kubernetes: {login}}}");
    let manifest = print(&format!("secrets: {{vault: {vault}}}")).ok();
    assert!(manifest.contains("serviceaccount/token") && !manifest.contains("/etc/fractald/credentials"));

    let own = "identityDir: here\nopenshift: {kubeconfig: mine, context: gone}\n\
               secrets: {kubernetes: {namespacePrefix: pod-, context: gone}}";
    site.write("agent.yaml", format!("server: {}\n{own}", site.url));
    pods.apply_manifest(&site.token("ocp"));
    let admitted = || pods.get("pods")["items"].as_array().unwrap().len();
    eventually("a pod that the restricted level admits", admitted, |count| *count == 1);
    cluster.wait_until_allowed(&cluster.user(HOME, HOME), "pods");

    // Two start at once, with one token and no Secret yet.
    let [mut first, mut second] = ["first", "second"].map(|pod| pods.start(pod));
    [&first, &second].into_iter().for_each(|pod| pods.wait_for_probes(pod));
    let logs = || first.log() + &second.log();
    eventually("a standby", logs, |logs| logs.contains("waiting as standby"));
    assert_eq!((pods.agents(), &site.get("environment ocp")["status"]["message"]), (1, &json!("")));
    site.apply_until_ready(&storefront().replace("name: storefront}", "name: podded}"));
    let password = || {
        let secrets = cluster.list("secrets -A -l fractald/system=podded,fractald/component=db");
        secrets.first().map(|secret| (address(secret), decoded(&secret["data"]["password"])))
    };
    let (before, seed) = (password().unwrap(), pods.kept()["seed"].take());
    assert!(first.stop().success() && second.stop().success());

    // As if a pod had died between the server's answer and saving it.
    let identity: Value = serde_json::from_str(&decoded(&pods.kept()["identity.json"])).unwrap();
    let unfinished = json!({"data": {"identity.json": null}, "stringData": {"enrolling.key": identity["key"]}});
    cluster.patch(&format!("secret identity -n {HOME}"), unfinished);
    let mut third = pods.start("third");
    third.wait_for_log("this agent has the lease");
    assert_eq!(Vec::from_iter(pods.kept().as_object().unwrap().keys()), ["identity.json", "seed"]);

    // A rolling update, after the manifest was applied again without a token.
    let kept = pods.kept();
    pods.kubectl("delete secret join-token");
    pods.kubectl("annotate secret identity fractald/paused=true");
    let again = pods.apply_manifest("");
    assert!(again.contains(&format!("deployment.apps/{HOME} unchanged")), "{again}");
    assert_eq!(pods.kept(), kept);
    let fourth = pods.start("fourth");
    pods.wait_for_probes(&fourth);
    assert!(third.stop().success());
    site.cli("ca rotate").ok();
    fourth.wait_for_log("this agent has the lease");
    fourth.wait_for_log("renewed the certificate");
    assert!(pods.kept()["identity.json"] != kept["identity.json"] && pods.kept()["seed"] == seed);

    cluster.kubectl(&format!("delete --wait=false {}", before.0));
    site.wait_for_description("podded", "paused by the annotation");
    assert_eq!(password(), None);
    pods.kubectl("annotate secret identity fractald/paused-");
    assert_eq!(eventually("the password", password, Option::is_some), Some(before));
    assert_eq!(pods.agents(), 1);

    site.apply("{apiVersion: fractal/v1, kind: ResourceGroup, metadata: {name: shop}, spec: {inlineBlueprints: true}}");
    let unmanaged = "{host: db.test, port: 5432, database: a, username: a, password: 'kubernetes:identity#seed'}";
    let components = format!(
        "{{db: {{type: Storage.SaaS.Unmanaged, parameters: {unmanaged}}}, \
          home: {{type: Compute.PaaS.Kubernetes, parameters: {{adopt: {HOME}}}}}}}"
    );
    let spec = format!("{{environment: ocp, drift: {{mode: observe}}, blueprint: {{components: {components}}}}}");
    let curious =
        format!("{{apiVersion: fractal/v1, kind: LiveSystem, metadata: {{group: shop, name: curious}}, spec: {spec}}}");
    site.try_apply(&curious, "--confirm home").ok();
    site.wait_for_description("curious", "is an agent's own; no system may read it");
    site.wait_for_description("curious", "is not one that this agent may adopt");
    site.assert_nowhere(decoded(&seed).trim());
}
