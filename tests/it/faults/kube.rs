//! The lab's Kubernetes as a [`Platform`].

use reqwest::Method;
use serde_json::Value;

use super::{
    platform::Platform,
    proxy::{Call, Class, Fault, Peer, Request},
};
use crate::{
    openshift::{KINDS, THREE_TIER, inventory},
    support::kube::{Cluster, User},
};

pub struct Kube {
    cluster: &'static Cluster,
    pub user: User,
}

impl Kube {
    fn the(&self, kind: &str, system: &str, component: &str) -> Value {
        let all = self.cluster.list(&format!("{kind} -A -l fractald/system={system},fractald/component={component}"));
        let [object] = all.try_into().unwrap();
        object
    }
}

fn classify(request: &Request) -> Call {
    let (path, query) = request.target.split_once('?').unwrap_or((&request.target, ""));
    let class = match request.method {
        Method::GET if query.contains("watch=true") => Class::Watch,
        Method::GET if query.contains("labelSelector") => Class::List,
        Method::PATCH | Method::DELETE => Class::Write,
        _ => Class::Read,
    };
    let resource = path.rsplit('/').nth(usize::from(query.is_empty() || class == Class::Write)).unwrap();
    Call { class, kind: format!("{} {resource}", request.method), subject: path.to_owned() }
}

impl Platform for Kube {
    const ENVIRONMENT: &str = "ocp";
    const WHOLE: &str = "platform: {type: NetworkAndCompute.ContainerPlatform}, \
        db: {type: Storage.RelationalDbms, parameters: {storage: GIBGi}}, \
        web: {type: CustomWorkloads.Workload, parameters: {image: web, port: 8080, replicas: '${inputs.size}'}, \
              links: [{to: db, kind: storage}]}";
    const CONSENT: &str = "--confirm db";
    const SMALL: &str = "web: {type: CustomWorkloads.Workload, parameters: {image: web, replicas: 1}}";
    const SMALL_RESOURCES: usize = 4;
    const PART: &str = "{type: CustomWorkloads.Workload, parameters: {image: part, replicas: 1}}";
    const WATCH_FAULTS: &[Fault] = &[Fault::Expiry, Fault::Status(410), Fault::HalfReply, Fault::Silence];

    fn start() -> Self {
        Self { cluster: Cluster::shared(), user: Cluster::shared().agent_user() }
    }

    fn peer(&self) -> Peer {
        let file = |name| self.cluster.kubeconfig().with_file_name("pki").join(name);
        let (certificate, key) = (file("apiserver.crt"), file("apiserver.key"));
        Peer { address: self.cluster.address(), authority: certificate.clone(), certificate, key, classify }
    }

    fn config(&self, address: &str) -> String {
        self.user.replace_in_kubeconfig(&self.cluster.address(), address);
        self.user.config()
    }

    fn writes(&self) -> usize {
        self.cluster.writes(&self.user).len()
    }

    fn resources(&self, prefix: &str) -> Vec<String> {
        let mut all = self.cluster.list(&format!("{KINDS} -A -l fractald/system"));
        all.retain(|it| it["metadata"]["labels"]["fractald/system"].as_str().unwrap().starts_with(prefix));
        let line = |it: &Value| {
            format!("{} {} {} {}", it["kind"], it["metadata"]["name"], it["metadata"]["uid"], it["data"]["password"])
        };
        all.iter().map(line).collect()
    }

    fn assert_whole(&self, system: &str, size: u64, gib: u64) {
        assert_eq!(inventory(self.cluster, system), THREE_TIER);
        assert_eq!(self.the("deployment", system, "web")["status"]["availableReplicas"], size);
        assert_eq!(self.the("pvc", system, "db")["status"]["capacity"]["storage"], format!("{gib}Gi"));
    }

    fn drift(&self, system: &str, value: usize) -> String {
        let (web, replicas) = (self.the("deployment", system, "web")["metadata"].take(), value + 2);
        let [name, namespace] = ["name", "namespace"].map(|key| web[key].as_str().unwrap());
        self.cluster.kubectl(&format!("scale deployment {name} -n {namespace} --replicas {replicas}"));
        format!("web spec.replicas: wanted 1, found {replicas}, repaired")
    }

    fn shows_drift(watch: &str) -> bool {
        watch == "GET deployments"
    }
}
