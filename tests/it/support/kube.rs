//! The lab's Kubernetes, as an administrator uses it.

use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::{
        LazyLock,
        atomic::{AtomicUsize, Ordering},
    },
};

use serde_json::{Value, json};

use super::{
    eventually,
    lab::{Lab, tool},
    site::{Ran, fractald, run},
};

static NEXT_USER: AtomicUsize = AtomicUsize::new(0);

pub struct Cluster {
    lab: Lab,
}

/// A service account for one agent, so that the audit log tells agents apart.
pub struct User {
    pub name: String,
    pub token: String,
    pub kubeconfig: PathBuf,
    account: String,
}

impl User {
    /// An agent's `openshift:` section.
    pub fn config(&self) -> String {
        format!("openshift:\n  kubeconfig: {}\n", self.kubeconfig.display())
    }

    /// Rewrites the kubeconfig, to lead to another address or to hold another token.
    pub fn replace_in_kubeconfig(&self, old: &str, new: &str) {
        let text = std::fs::read_to_string(&self.kubeconfig).unwrap();
        assert!(text.contains(old));
        std::fs::write(&self.kubeconfig, text.replace(old, new)).unwrap();
    }
}

/// The namespace, the account and the rights in what `fractald agent manifest` prints with these flags.
fn printed_account(flags: &str) -> Vec<Value> {
    let line = format!("agent manifest --server https://fractald.test {flags}");
    let manifest = run(fractald(Path::new("/")).args(line.split_whitespace()), b"").ok();
    let objects = manifest.split("\n---\n").map(|text| serde_saphyr::from_str::<Value>(text).unwrap());
    objects.filter(|object| object["kind"] != "ConfigMap" && object["kind"] != "Deployment").collect()
}

/// The ClusterRole `fractald-agent`.
pub fn printed_role() -> Value {
    printed_account("").into_iter().find(|object| object["kind"] == "ClusterRole").unwrap()
}

/// The first document of this kind in a page of the manual.
pub fn documented(page: &str, kind: &str) -> Value {
    let block = page.split("```yaml\n").find(|block| block.contains(&format!("kind: {kind}\n"))).unwrap();
    serde_saphyr::from_str(block.split("```").next().unwrap()).unwrap()
}

impl Cluster {
    /// One for all tests. Each has its own install, so none sees another's objects.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Cluster> = LazyLock::new(Cluster::start);
        &SHARED
    }

    /// Another for all tests. It is an OpenShift, with every operator's kinds and their published schemas.
    pub fn with_operators() -> &'static Self {
        static SHARED: LazyLock<Cluster> = LazyLock::new(|| {
            let cluster = Cluster::start();
            cluster.add_crds(&["all"]);
            cluster
        });
        &SHARED
    }

    /// `docs/lab.md` lists the sets. A stand-in gives their objects the status that an operator would.
    pub fn add_crds(&self, sets: &[&str]) {
        self.lab.add_crds(sets);
    }

    /// For a test that changes the cluster as a whole.
    pub fn start() -> Self {
        let cluster = Self { lab: Lab::up(&["kube"]) };
        cluster.create(&printed_role());
        cluster
    }

    /// `127.0.0.1:PORT`
    pub fn address(&self) -> String {
        self.lab.read("kubeconfig").split("https://").nth(1).unwrap().split('"').next().unwrap().to_owned()
    }

    /// An admin's.
    pub fn kubeconfig(&self) -> PathBuf {
        self.lab.path("kubeconfig")
    }

    pub fn try_kubectl(&self, arguments: &[&str], stdin: &str) -> Ran {
        self.kubectl_with(&self.kubeconfig(), arguments, stdin)
    }

    fn kubectl_with(&self, kubeconfig: &Path, arguments: &[&str], stdin: &str) -> Ran {
        let mut command = Command::new(tool("kubectl"));
        command.env_clear().env("KUBECONFIG", kubeconfig).env("KUBECACHEDIR", self.lab.path("cache"));
        run(command.args(arguments), stdin.as_bytes())
    }

    /// `line` is split at spaces.
    #[track_caller]
    pub fn kubectl(&self, line: &str) -> String {
        self.try_kubectl(&Vec::from_iter(line.split_whitespace()), "").ok()
    }

    /// `kubectl get WHAT`; `null` if it is not there.
    #[track_caller]
    pub fn get(&self, what: &str) -> Value {
        let text = self.kubectl(&format!("get {what} -o json --ignore-not-found"));
        if text.is_empty() { Value::Null } else { serde_json::from_str(&text).unwrap() }
    }

    #[track_caller]
    pub fn list(&self, what: &str) -> Vec<Value> {
        let items = self.get(what)["items"].as_array().cloned().unwrap_or_default();
        let install = |item: &Value| item["metadata"]["labels"]["fractald/install"].as_str().map(str::to_owned);
        let installs = std::collections::BTreeSet::from_iter(items.iter().filter_map(install));
        assert!(
            installs.len() < 2 || !what.contains("fractald/system="),
            "another test's system has this name: {what}"
        );
        items
    }

    #[track_caller]
    pub fn create(&self, object: &Value) {
        self.try_kubectl(&["create", "-f", "-"], &object.to_string()).ok();
    }

    /// For what several tests need.
    #[track_caller]
    pub fn apply(&self, object: &Value) {
        self.try_kubectl(&["apply", "--server-side", "-f", "-"], &object.to_string()).ok();
    }

    /// A list is a JSON patch, and a map a strategic merge patch.
    #[track_caller]
    pub fn patch(&self, what: &str, patch: Value) {
        let (kind, patch) = (if patch.is_array() { "json" } else { "strategic" }, patch.to_string());
        let arguments = ["patch", "--type", kind, "-p", &patch].into_iter().chain(what.split_whitespace());
        self.try_kubectl(&Vec::from_iter(arguments), "").ok();
    }

    /// The ServiceAccount of a new manifest.
    pub fn agent_user(&self) -> User {
        self.printed_user("", "pods")
    }

    /// Returns once the user may list `last`, which its last role must grant.
    pub fn printed_user(&self, flags: &str, last: &str) -> User {
        let name = format!("fractald-{}", NEXT_USER.fetch_add(1, Ordering::Relaxed));
        self.create(
            &json!({"apiVersion": "v1", "kind": "List", "items": printed_account(&format!("--name {name} {flags}"))}),
        );
        let user = self.user(&name, &name);
        self.wait_until_allowed(&user, last);
        user
    }

    pub fn user_without_rights(&self) -> User {
        let account = format!("fractald-{}", NEXT_USER.fetch_add(1, Ordering::Relaxed));
        self.kubectl(&format!("create serviceaccount {account}"));
        self.user("default", &account)
    }

    /// A new token of an account that exists, in a kubeconfig of its own.
    pub fn user(&self, namespace: &str, account: &str) -> User {
        let token = self.kubectl(&format!("create token {account} -n {namespace}")).trim().to_owned();
        let mut config: Value = serde_saphyr::from_str(&self.lab.read("kubeconfig")).unwrap();
        config["users"][0]["user"] = json!({"token": token});
        let kubeconfig = self.lab.path(&format!("{}.kubeconfig", NEXT_USER.fetch_add(1, Ordering::Relaxed)));
        std::fs::write(&kubeconfig, config.to_string()).unwrap();
        User {
            name: format!("system:serviceaccount:{namespace}:{account}"),
            token,
            kubeconfig,
            account: account.to_owned(),
        }
    }

    /// Returns once the user may at least list pods.
    pub fn grant(&self, user: &User, role: &str) {
        self.kubectl(&format!(
            "create clusterrolebinding {}-{role} --clusterrole {role} --user {}",
            user.account, user.name
        ));
        self.wait_until_allowed(user, "pods");
    }

    pub fn wait_until_allowed(&self, user: &User, resource: &str) {
        let ask = || self.kubectl_with(&user.kubeconfig, &["auth", "can-i", "list", resource, "-A"], "");
        eventually("the grant take effect", ask, |ran| ran.success);
    }

    /// The audit log's entries for the user's write requests, oldest first and refused ones included.
    pub fn write_events(&self, user: &User) -> Vec<Value> {
        self.write_events_of(&user.name)
    }

    pub fn write_events_of(&self, name: &str) -> Vec<Value> {
        let (log, name) = (self.lab.read("audit.log"), format!(r#""username":"{name}""#));
        let theirs = log.lines().filter(|line| line.contains(&name) && !line.contains("selfsubject"));
        // The last line may still be incomplete.
        theirs.filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    /// The same, as in `delete services web-1f3a`.
    pub fn writes(&self, user: &User) -> Vec<String> {
        let line = |event: Value| {
            let words = [&event["verb"], &event["objectRef"]["resource"], &event["objectRef"]["name"]];
            words.map(|word| word.as_str().unwrap_or_default()).join(" ")
        };
        self.write_events(user).into_iter().map(line).collect()
    }
}
