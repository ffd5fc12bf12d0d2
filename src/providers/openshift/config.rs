//! The `openshift:` section of an agent's config, and the client that it leads to.
//!
//! No message here quotes a kubeconfig or a credential plugin's output: both hold credentials.

use std::{
    path::{Path as FilePath, PathBuf},
    time::Duration,
};

use kube::{
    Client,
    config::{AuthInfo, KubeConfigOptions, Kubeconfig, KubeconfigError},
};
use serde::Deserialize;

use super::{
    bounds::{Bounds, NodePools, Prometheus, is_name, is_qualified_name},
    fault,
};
use crate::model::{
    digest,
    problem::{Path, Problem, choices},
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// It leaves room in a namespace's name for the identity, and for some of the system's name.
const LONGEST_PREFIX: usize = 30;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Config {
    /// Left out, the agent uses the service account of the pod that it runs in.
    pub kubeconfig: Option<PathBuf>,
    /// Left out, the kubeconfig's current context.
    pub context: Option<String>,
    /// What the name of every namespace of this agent starts with.
    pub namespace_prefix: Option<String>,
    /// What the names of namespaces that it may adopt start with, besides `namespacePrefix`.
    #[serde(default)]
    adopt_from: Vec<String>,
    /// The kinds that Offer documents may make. Left out, those of the shipped ones.
    kinds: Option<Vec<String>>,
    /// The Linux bridge on the nodes that carries the VLANs of VMs.
    vlan_bridge: Option<String>,
    /// Left out, there are none.
    node_pools: Option<NodePools>,
    #[serde(default)]
    prometheus: Prometheus,
    /// The namespace of `identitySecret`.
    #[serde(skip)]
    pub home: Option<String>,
}

impl Config {
    pub fn checked_prefix(&self) -> Result<String, Problem> {
        let prefix = self.namespace_prefix.clone().unwrap_or_default();
        let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
        let refuse = |why: String| Err(Path::of("namespacePrefix").problem(why));
        if prefix.len() > LONGEST_PREFIX || prefix.starts_with('-') || !prefix.chars().all(allowed) {
            return refuse(format!(
                "`{prefix}` cannot start a namespace's name: use at most {LONGEST_PREFIX} of a-z, 0-9 and `-`, as in `apps-`"
            ));
        }
        match reserved_prefix(&prefix) {
            Some(reserved) => {
                refuse(format!("names that start with `{reserved}` are the cluster's own; choose another"))
            }
            None => Ok(prefix),
        }
    }

    /// All that can be told without the cluster.
    pub fn check(&self) -> Result<(), Problem> {
        self.checked_prefix().and(self.bounds()).map(drop)
    }

    pub(super) fn bounds(&self) -> Result<Bounds, Problem> {
        let mut kinds = self.kinds.iter().flatten().enumerate();
        if let Some((index, kind)) = kinds.find(|(_, kind)| !is_qualified_name(kind)) {
            let message =
                format!("`{kind}` names no kind: write it with its group, as in `ConfigMap` or `Deployment.apps`");
            return Err(Path::of("kinds").key(index).problem(message));
        }
        let templates = self.node_pools.iter().flat_map(|pools| &pools.templates);
        let mut names = templates
            .map(|(key, name)| (Path::of("nodePools.templates").key(key), name))
            .chain(self.prometheus.namespace.iter().map(|name| (Path::of("prometheus.namespace"), name)));
        if let Some((at, name)) = names.find(|(_, name)| !is_name(name)) {
            return Err(at.problem(format!("`{name}` is no name in a cluster: use a-z, 0-9 and `-`")));
        }
        let is_interface = |name: &&String| name.len() <= 15 && crate::model::tags::check(name).is_ok();
        if let Some(name) = self.vlan_bridge.as_ref().filter(|name| !is_interface(name)) {
            return Err(Path::of("vlanBridge")
                .problem(format!("`{name}` cannot name a bridge: use at most 15 letters, digits and `-`")));
        }
        if let Some((index, prefix)) = self.adopt_from.iter().enumerate().find(|(_, it)| !is_name(&format!("{it}a"))) {
            let message = format!("`{prefix}` cannot start a namespace's name: use a-z, 0-9 and `-`, as in `legacy-`");
            return Err(Path::of("adoptFrom").key(index).problem(message));
        }
        let default = Bounds::default();
        Ok(Bounds {
            kinds: self.kinds.clone().map_or(default.kinds, FromIterator::from_iter),
            adopt_from: self.adopt_from.clone(),
            home: self.home.clone(),
            vlan_bridge: self.vlan_bridge.clone().unwrap_or(default.vlan_bridge),
            node_pools: self.node_pools.clone(),
            prometheus: self.prometheus.clone(),
        })
    }

    pub fn credentials(self, base: &FilePath) -> Result<Credentials, Problem> {
        match (self.kubeconfig, self.context) {
            (Some(file), context) => Ok(Credentials::File { file: base.join(file), context }),
            (None, None) => Ok(Credentials::Pod),
            (None, Some(_)) => Err(Path::of("context").problem("`context` needs a `kubeconfig` to choose from")),
        }
    }
}

/// Clusters give such namespaces privileges, and exempt them from policies.
pub fn reserved_prefix(namespace: &str) -> Option<&'static str> {
    ["kube-", "openshift-"].into_iter().find(|reserved| namespace.starts_with(reserved))
}

pub fn is_the_clusters(namespace: &str) -> bool {
    reserved_prefix(namespace).is_some() || ["default", "openshift"].contains(&namespace)
}

pub enum Credentials {
    /// The client reads the pod's token and CA again by itself as they rotate.
    Pod,
    File {
        file: PathBuf,
        context: Option<String>,
    },
}

#[derive(Clone)]
pub struct Connection {
    pub client: Client,
    /// Host and port, for messages.
    pub server: String,
    /// The version of the credentials that it was made from.
    pub version: Option<String>,
}

impl Credentials {
    /// It changes when the kubeconfig does, or a token that the client does not read again by itself.
    pub fn version(&self) -> Option<String> {
        match self {
            Self::Pod => None,
            Self::File { file, .. } => {
                let mut bytes = std::fs::read(file).ok()?;
                let users = Kubeconfig::read_from(file).map(|it| it.auth_infos).unwrap_or_default();
                let tokens = users.iter().filter_map(|user| trimmed_token(user.auth_info.as_ref()?));
                bytes.extend(tokens.flat_map(String::into_bytes));
                Some(digest(bytes))
            }
        }
    }

    /// Sends nothing to the cluster.
    pub async fn connect(&self) -> Result<Connection, Problem> {
        let version = self.version();
        let mut config = match self {
            Self::Pod => kube::Config::incluster().map_err(|cause| {
                Path::default().problem(format!("this agent does not run in a pod ({cause}); set `kubeconfig`"))
            })?,
            Self::File { file, context } => read(file, context.as_deref()).await?,
        };
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        let url = &config.cluster_url;
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        let server = format!("{}{port}", url.host().unwrap_or_default());
        let unusable = |cause: String| Path::of("kubeconfig").problem(format!("cannot use the credentials: {cause}"));
        // Building a client may run a credential plugin, and wait for it.
        let built = tokio::task::spawn_blocking(|| Client::try_from(config)).await;
        let client = built.map_err(|cause| unusable(cause.to_string()))?.map_err(|e| unusable(fault::cause(&e)))?;
        Ok(Connection { client, server, version })
    }
}

/// The token of a `tokenFile` that also has a line ending, which the client would put into its header.
fn trimmed_token(user: &AuthInfo) -> Option<String> {
    let file = user.token_file.as_ref().filter(|_| user.token.is_none())?;
    let text = std::fs::read_to_string(file).ok()?;
    let token = text.trim_start_matches('\u{feff}').trim();
    (token.len() < text.len()).then(|| token.to_owned())
}

async fn read(file: &FilePath, context: Option<&str>) -> Result<kube::Config, Problem> {
    let shown = file.display();
    let unusable = |error: KubeconfigError| {
        Path::of("kubeconfig").problem(match error {
            KubeconfigError::ReadConfig(cause, _) => format!("cannot read {shown}: {cause}"),
            KubeconfigError::Parse(_) => format!("{shown} is not a kubeconfig; check it with `kubectl config view`"),
            KubeconfigError::CurrentContextNotSet => format!("{shown} has no current context; set `context`"),
            KubeconfigError::ParseNoProxy(cause) => format!("cannot use NO_PROXY: {cause}"),
            other => format!("cannot use {shown}: {other}"),
        })
    };
    let kubeconfig = Kubeconfig::read_from(file).map_err(unusable)?;
    let known = || kubeconfig.contexts.iter().map(|context| context.name.as_str());
    if let Some(name) = context.filter(|name| !known().any(|known| known == *name)) {
        return Err(Path::of("context").problem(format!("{shown} has no context `{name}`; {}", choices(name, known()))));
    }
    let options = KubeConfigOptions { context: context.map(str::to_owned), ..Default::default() };
    let mut config = kube::Config::from_custom_kubeconfig(kubeconfig, &options).await.map_err(unusable)?;
    if let Some(token) = trimmed_token(&config.auth_info) {
        config.auth_info.token = Some(token.into());
    }
    // What is not encrypted goes through no proxy.
    let proxy = config.proxy_url.take().filter(|_| config.cluster_url.scheme_str() == Some("https"));
    config.proxy_url = match proxy.as_ref().map(|proxy| (proxy, proxy.scheme_str())) {
        None | Some((_, Some("http" | "https"))) => proxy,
        Some((bare, None)) => format!("http://{bare}").parse().ok(),
        // The client's own refusal would repeat the proxy's password.
        Some((_, Some(other))) => {
            let message =
                format!("the proxy for {shown} speaks {other}; give an HTTP one, or list the host in NO_PROXY");
            return Err(Path::of("kubeconfig").problem(message));
        }
    };
    Ok(config)
}

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_prefix_must_be_able_to_start_an_ordinary_namespace() {
        let check =
            |prefix: &str| Config { namespace_prefix: Some(prefix.into()), ..Config::default() }.checked_prefix();
        assert_eq!(check("apps-"), Ok("apps-".to_owned()));
        for bad in ["Apps", "-a", "a.b", "openshift-", "kube-x", &"a".repeat(31)] {
            assert_eq!(check(bad).unwrap_err().path, Path::of("namespacePrefix"), "{bad}");
        }
    }

    #[test]
    fn a_kind_is_listed_with_its_group_and_without_its_version() {
        let check =
            |kind: &str| Config { kinds: Some(vec![kind.into()]), ..Config::default() }.bounds().map(|it| it.kinds);
        assert_eq!(check("Deployment.apps"), Ok(["Deployment.apps".to_owned()].into()));
        for bad in ["deployments.apps", "apps/v1/Deployment", "*", "Deployment."] {
            assert_eq!(check(bad).unwrap_err().path, Path::of("kinds.0"), "{bad}");
        }
    }

    #[tokio::test]
    async fn a_token_file_may_end_in_a_newline_and_still_rotate() {
        let folder = tempfile::tempdir().unwrap();
        let (file, token) = (folder.path().join("kubeconfig"), folder.path().join("token"));
        let kubeconfig = json!({
            "current-context": "a",
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
            "clusters": [{"name": "a", "cluster": {"server": "http://cluster.test"}}],
            "users": [{"name": "a", "user": {"tokenFile": token}}],
        });
        std::fs::write(&file, kubeconfig.to_string()).unwrap();
        let (credentials, mut version) = (Credentials::File { file: file.clone(), context: None }, None);
        // The last is left to the client.
        for (text, inline) in [("one\n", Some("one")), ("\u{feff}two\r\n", Some("two")), ("three", None)] {
            std::fs::write(&token, text).unwrap();
            let user = read(&file, None).await.unwrap().auth_info;
            assert_eq!(user.token.as_ref().map(|it| it.expose_secret()), inline);
            assert_ne!(credentials.version(), version);
            version = credentials.version();
        }
    }

    #[tokio::test]
    async fn a_bad_kubeconfig_is_explained_and_never_quoted() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("kubeconfig");
        assert!(read(&file, None).await.unwrap_err().message.starts_with("cannot read"));

        std::fs::write(&file, "users: [{name: a, user: {token: hunter2}}, }").unwrap();
        let problem = read(&file, None).await.unwrap_err();
        assert!(problem.message.contains("is not a kubeconfig") && !problem.message.contains("hunter2"), "{problem:?}");

        std::fs::write(&file, "contexts: [{name: production, context: {cluster: a}}]").unwrap();
        let problem = read(&file, Some("prodution")).await.unwrap_err();
        assert!(problem.message.ends_with("did you mean `production`?"), "{problem:?}");
    }
}
