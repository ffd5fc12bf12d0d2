//! Where a VM's consumers connect from, and the nftables rules that let only them in.

use std::{collections::BTreeSet, net::IpAddr};

use ipnet::IpNet;
use serde_json::{Value, json};

use super::super::shape::{Role, Shape};
use crate::{
    agent::provider::{Job, Wire},
    catalog::vsphere::{load_balancer, vm},
    model::link::Protocol,
};

/// A VM's addresses if it has several, and its first.
pub const ADDRESS_OUTPUTS: [&str; 2] = ["addresses", "privateIp"];

/// Empty while a VM has no address yet.
pub fn sources(job: &Job, consumer: &Wire) -> Vec<IpNet> {
    let remote = consumer.link.remote.as_ref().filter(|remote| remote.environment != job.intent.environment);
    match remote {
        Some(remote) if !remote.egress.is_empty() => remote.egress.iter().map(IpNet::trunc).collect(),
        // The compiler lets such a Link through only if it has a password.
        Some(_) if ![vm::NAME, load_balancer::NAME].contains(&consumer.offer.as_str()) => {
            vec![IpNet::V4(Default::default()), IpNet::V6(Default::default())]
        }
        _ => {
            let [several, first] = ADDRESS_OUTPUTS.map(|name| consumer.outputs.get(name));
            let all = several.and_then(Value::as_array).into_iter().flatten().chain(first);
            let parsed = all.filter_map(|address| address.as_str()?.parse::<IpAddr>().ok()).map(IpNet::from);
            BTreeSet::from_iter(parsed).into_iter().collect()
        }
    }
}

pub fn wanted(job: &Job, shape: &Shape) -> Value {
    let served = shape.ports();
    let mut allowed = BTreeSet::new();
    for consumer in &job.consumers {
        let settings = &consumer.link.settings;
        let transport = if settings.protocol == Some(Protocol::Udp) { "udp" } else { "tcp" };
        let ports = settings.ports.as_ref().map_or(served.clone(), |ports| ports.iter().map(|it| it.get()).collect());
        allowed.extend(sources(job, consumer).into_iter().map(|source| accept(source, transport, &ports)));
    }
    if let Role::LoadBalancer(balancer) = &shape.role {
        allowed.extend(balancer.allow_from.iter().map(|source| accept(*source, "tcp", &served)));
    }

    // One transaction. A table can be deleted only if it exists.
    let mut rules = "table inet fractald\ndelete table inet fractald\n".to_owned();
    if !served.is_empty() {
        // Established connections get no pass, so the end of a Link cuts them.
        let first =
            ["type filter hook input priority -10; policy accept;", "iif lo accept", "ct direction reply accept"];
        let last = ["tcp", "udp"].map(|transport| format!("{transport} dport {} drop", set(&served)));
        let lines = Vec::from_iter(first.map(str::to_owned).into_iter().chain(allowed).chain(last)).join("\n    ");
        rules += &format!("table inet fractald {{\n  chain input {{\n    {lines}\n  }}\n}}\n");
    }
    json!({"ports": served, "rules": rules})
}

fn accept(source: IpNet, transport: &str, ports: &[u16]) -> String {
    let family = if source.addr().is_ipv4() { "ip" } else { "ip6" };
    format!("{family} saddr {source} {transport} dport {} accept", set(ports))
}

fn set(ports: &[u16]) -> String {
    format!("{{ {} }}", Vec::from_iter(BTreeSet::from_iter(ports).iter().map(ToString::to_string)).join(", "))
}
