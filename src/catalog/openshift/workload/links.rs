//! Which Links a workload can have and take, and that no two of them collide.

use std::collections::BTreeMap;

use super::{
    Port, Workload,
    checks::{check_mount, mounts, variables},
};
use crate::{
    catalog::{Context, LinkRule, Peer, components, link::is_sql, openshift::only_in_cluster},
    model::{
        link::{LinkKind, LinkSettings, MessagingRole, Protocol},
        problem::{Path, Problem},
    },
};

/// The variables that name a workload's certificate, its key and its issuer's certificate, each with its file.
pub const TLS_FILES: [(&str, &str); 3] =
    [("TLS_CERT_FILE", "tls.crt"), ("TLS_KEY_FILE", "tls.key"), ("TLS_CA_FILE", "ca.crt")];

const KAFKA: [&str; 14] = [
    "BOOTSTRAP_SERVERS",
    "TOPIC",
    "SECURITY_PROTOCOL",
    "SASL_MECHANISM",
    "USERNAME",
    "PASSWORD",
    "SSL_CA_LOCATION",
    "ACKS",
    "RETRIES",
    "ENABLE_IDEMPOTENCE",
    "TRANSACTIONAL_ID_PREFIX",
    "GROUP_ID",
    "ENABLE_AUTO_COMMIT",
    "ISOLATION_LEVEL",
];

pub(super) fn rules() -> Vec<LinkRule> {
    let endpoint = |component| {
        let rule = LinkRule::new(LinkKind::Network, component).injects(&["HOST", "PORT"]);
        rule.settings(&["protocol", "ports", "authentication"]).remote()
    };
    vec![
        LinkRule::new(LinkKind::Storage, components::DATABASE)
            .injects(&["HOST", "PORT", "NAME", "USERNAME", "PASSWORD"])
            .prefix("DB")
            .settings(&["access", "format", "consistency"])
            .remote(),
        LinkRule::new(LinkKind::Storage, components::VOLUME)
            .settings(&["mountPath", "access", "format", "consistency"])
            .on_one_host(),
        LinkRule::new(LinkKind::Messaging, components::TOPIC)
            .injects(&KAFKA)
            .prefix("KAFKA")
            .settings(&["role", "delivery", "consumerGroup"])
            .remote(),
        endpoint(components::WORKLOAD).needs("port"),
        endpoint(components::LOAD_BALANCER),
        endpoint(components::API_GATEWAY),
        endpoint(components::VIRTUAL_MACHINE),
        endpoint(components::UNMANAGED),
        LinkRule::new(LinkKind::Network, components::SECURITY_GROUP).on_one_host(),
    ]
}

/// The start of the URL that a `network` Link sets, if its protocol has one.
pub fn url_scheme(settings: &LinkSettings) -> Option<&'static str> {
    match settings.protocol? {
        Protocol::Http => Some("http"),
        Protocol::Https => Some("https"),
        Protocol::Tcp | Protocol::Udp | Protocol::Grpc => None,
    }
}

/// `bootstrapServers` as `BOOTSTRAP_SERVERS`.
pub fn variable_for(output: &str) -> String {
    let mut name = String::new();
    let mut in_word = false;
    for c in output.chars() {
        if in_word && c.is_ascii_uppercase() {
            name.push('_');
        }
        name.push(if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' });
        in_word = c.is_ascii_lowercase() || c.is_ascii_digit();
    }
    name
}

fn own_rule(target: &Peer) -> Option<LinkRule> {
    rules().into_iter().find(|rule| rule.kind == target.link.kind && rule.to == target.offer.component)
}

fn publishes(target: &Peer, output: &str) -> bool {
    target.offer.outputs.iter().any(|(name, _)| name == output)
}

fn is_build(target: &Peer) -> bool {
    target.offer.component == components::BUILD
}

/// The prefixes of the Links that only their targets declare. Each of their outputs becomes a variable.
pub(super) fn generic(links: &[Peer]) -> Vec<String> {
    let generic = links.iter().filter(|target| own_rule(target).is_none() && !is_build(target));
    generic.map(|target| target.link.prefix.clone()).collect()
}

/// Every variable that a Link may set, after its prefix.
fn injected(target: &Peer) -> Vec<String> {
    let (link, settings) = (target.link, &target.link.settings);
    let Some(LinkRule { mut injects, .. }) = own_rule(target) else {
        let login = ["USERNAME", "PASSWORD"].into_iter().filter(|_| link.kind != LinkKind::Network);
        let outputs = target.offer.outputs.iter().map(|(name, _)| variable_for(name));
        return outputs.chain(login.map(str::to_owned)).filter(|_| !is_build(target)).collect();
    };
    let is_database = target.offer.component == components::DATABASE;
    let optional = [
        ("SSLMODE", is_database && publishes(target, "sslMode")),
        ("SSLROOTCERT", is_database && publishes(target, "caCertificate")),
        ("URL", url_scheme(settings).is_some()),
    ];
    let optional = optional.into_iter().chain(TLS_FILES.map(|(name, _)| (name, settings.is_mutual())));
    injects.extend(optional.filter(|(_, is_set)| *is_set).map(|(name, _)| name.to_owned()));
    injects
}

pub(super) fn check(workload: &Workload, context: &Context) -> Result<(), Problem> {
    let refuse = |message: String| Path::default().problem(message);
    for target in context.links {
        let mistake = mistake_in(target, context);
        mistake.map_or(Ok(()), |cause| Err(refuse(format!("its Link to `{}` {cause}", target.link.peer_name))))?;
    }
    match (&workload.image, context.links.iter().filter(|target| is_build(target)).count()) {
        (Some(_), 0) | (None, 1) => {}
        (None, 0) => return Err(refuse("`image` is missing here; add it, or a Link to a build".to_owned())),
        _ => return Err(refuse("its image comes from `image` or from one Link to a build; keep one".to_owned())),
    }

    let by_link = |target: &Peer| format!("the `{}` Link to `{}`", target.link.kind, target.link.peer_name);
    let names = context.links.iter().flat_map(|target| {
        injected(target).into_iter().map(|suffix| (by_link(target), format!("{}_{suffix}", target.link.prefix)))
    });
    let own = variables(workload).map(|(list, name)| (format!("`{list}`"), name.clone()));
    distinct(own.chain(names), "remove one, or give the Link another `prefix`").map_err(refuse)?;

    let volumes = context.links.iter().filter_map(|it| Some((by_link(it), it.link.settings.mount_path.clone()?)));
    let own = mounts(workload).map(|(list, path)| (format!("`{list}`"), path.clone()));
    let paths = Vec::from_iter(own.chain(volumes));
    for file in workload.files.keys().chain(workload.secret_files.keys()) {
        if let Some((_, inner)) = paths.iter().find(|(_, path)| path.starts_with(&format!("{file}/"))) {
            return Err(refuse(format!("`{file}` is a file, so it cannot hold `{inner}`; move one")));
        }
    }
    distinct(paths, "move one").map_err(refuse)
}

/// `items` are each a source, and what it sets.
fn distinct(items: impl IntoIterator<Item = (String, String)>, fix: &str) -> Result<(), String> {
    let mut sources = BTreeMap::new();
    for (source, item) in items {
        if let Some(other) = sources.insert(item.clone(), source.clone()).filter(|other| *other != source) {
            return Err(format!("`{item}` is set by both {other} and {source}; {fix}"));
        }
    }
    Ok(())
}

/// What is wrong with the settings of one of its Links, to follow "its Link to `x`".
fn mistake_in(target: &Peer, context: &Context) -> Option<String> {
    let (settings, environment) = (&target.link.settings, context.environment);
    let is = |component: &str| own_rule(target).is_some_and(|rule| rule.to == component);
    let has_port =
        ["port", "ports"].iter().any(|name| target.parameters.contains_key(*name)) || !is(components::VIRTUAL_MACHINE);
    let mistake = if is(components::VOLUME) {
        let Some(path) = &settings.mount_path else { return Some("needs a `mountPath`; add one".to_owned()) };
        return check_mount(path).err().map(|cause| format!("has a bad `mountPath`: {cause}"));
    } else if is(components::DATABASE) && !settings.format.as_deref().is_none_or(is_sql) {
        "can have the `format` `sql` or `postgresql`; set one, or leave it out"
    } else if settings.role == Some(MessagingRole::Producer) && settings.consumer_group.is_some() {
        "is a producer's, and joins no `consumerGroup`; remove it"
    } else if settings.ports.as_ref().map_or(!has_port, Vec::is_empty) {
        "opens no port; list one in `ports`"
    } else if !settings.is_mutual() {
        return None;
    } else if !is(components::WORKLOAD) {
        "cannot honour `mutualTls`, which needs a workload at both ends; remove `authentication`"
    } else if matches!(settings.protocol, Some(Protocol::Http | Protocol::Udp)) {
        "asks for `mutualTls`; set its `protocol` to `https`, `grpc` or `tcp`"
    } else if environment.spec.issuer.is_none() {
        let name = &environment.metadata.name;
        return Some(format!(
            "asks for `mutualTls`, and Environment `{name}` has no `issuer` of certificates; add one"
        ));
    } else {
        return None;
    };
    Some(mistake.to_owned())
}

pub(super) fn admit(workload: &Workload, consumer: &Peer) -> Result<(), String> {
    let (settings, served) = (&consumer.link.settings, workload.ports());
    only_in_cluster(consumer).map_err(|cause| format!("{cause}, or link to a load balancer in front of it"))?;
    if let Some(port) = Port::opened(settings, workload.port).into_iter().find(|port| !served.contains(port)) {
        return Err(format!("it does not serve {port}; add that to its `extraPorts`"));
    }
    if settings.is_mutual() && consumer.offer.name != super::NAME {
        return Err("`mutualTls` needs a workload at both ends; remove `authentication`".to_owned());
    }
    match variables(workload).find(|(_, name)| settings.is_mutual() && TLS_FILES.iter().any(|(own, _)| own == name)) {
        Some((list, name)) => Err(format!("`mutualTls` sets `{name}`; remove that from its `{list}`")),
        None => Ok(()),
    }
}
