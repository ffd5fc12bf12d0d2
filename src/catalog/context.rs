//! Where a component is being placed: its Environment, its Links' targets, and the free addresses.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    net::Ipv4Addr,
};

use ipnet::Ipv4AddrRange;

use super::Offer;
use crate::model::{
    Object,
    documents::Environment,
    environment::{AddressRange, Network},
    intent::Link,
    names::GroupName,
    problem::{Path, Problem, choices},
};

pub struct Context<'a> {
    pub environment: &'a Environment,
    pub group: &'a GroupName,
    /// Its Links other than to its host, in order.
    pub links: &'a [Peer<'a>],
    pub addresses: &'a Addresses<'a>,
    /// A VM moves to the template that its image stands for now.
    pub reimage: bool,
}

/// The compiled component at the other end of a Link.
pub struct Peer<'a> {
    /// As seen from this end.
    pub link: &'a Link,
    pub offer: &'a Offer,
    pub parameters: &'a Object,
    pub facts: &'a Object,
    pub environment: &'a Environment,
    /// Whether that is another Environment than this end's.
    pub is_elsewhere: bool,
}

/// Gives one component static addresses. What it claims is stored with its intent, and is free
/// again only once no intent or tombstone in the Environment has it.
pub struct Addresses<'a> {
    taken: &'a BTreeSet<Ipv4Addr>,
    own: &'a [Ipv4Addr],
    /// In use though no intent has them, each with whether it is this component's resources that use it.
    unclaimed: BTreeMap<Ipv4Addr, bool>,
    claimed: RefCell<Vec<Ipv4Addr>>,
}

impl<'a> Addresses<'a> {
    /// `taken` is every address in use in the Environment, and `own` those that this component has.
    pub fn new(taken: &'a BTreeSet<Ipv4Addr>, own: &'a [Ipv4Addr], unclaimed: BTreeMap<Ipv4Addr, bool>) -> Self {
        Self { taken, own, unclaimed, claimed: RefCell::default() }
    }

    /// `current` if the component has it already, else one that its resources use, else the pool's first free address.
    pub(super) fn claim(&self, pool: &[AddressRange], current: Option<Ipv4Addr>) -> Option<Ipv4Addr> {
        let mut claimed = self.claimed.borrow_mut();
        let kept = current.filter(|address| self.own.contains(address) && !claimed.contains(address));
        let is_free = |address: &Ipv4Addr| !self.taken.contains(address) && !claimed.contains(address);
        let is_pooled = |address: &Ipv4Addr| pool.iter().any(|range| (range.from..=range.to).contains(address));
        let mut used = self.unclaimed.iter().filter(|(_, is_own)| **is_own).map(|(address, _)| *address);
        let mut all = pool.iter().flat_map(|range| Ipv4AddrRange::new(range.from, range.to));
        let address = kept
            .or_else(|| used.find(|it| is_pooled(it) && is_free(it)))
            .or_else(|| all.find(|it| is_free(it) && !self.unclaimed.contains_key(it)))?;
        claimed.push(address);
        Some(address)
    }

    pub fn claimed(self) -> Vec<Ipv4Addr> {
        self.claimed.into_inner()
    }
}

impl Context<'_> {
    /// The Environment's network of this name, if the group may use it.
    pub(super) fn network(&self, name: &str) -> Result<&Network, Problem> {
        let (environment, networks) = (&self.environment.metadata.name, &self.environment.spec.networks);
        let refuse = |message: String| Path::of("network").problem(message);
        let network = networks.get(name).ok_or_else(|| {
            refuse(format!("Environment `{environment}` has no network `{name}`; {}", choices(name, networks.keys())))
        })?;
        if network.groups.as_ref().is_some_and(|groups| !groups.contains(self.group)) {
            let group = self.group;
            return Err(refuse(format!(
                "group `{group}` may not use network `{name}`; add it to `networks.{name}.groups` of Environment `{environment}`"
            )));
        }
        Ok(network)
    }

    /// What one of the Environment's `storageClasses` stands for: a class in a cluster, or a policy on vSphere.
    pub(super) fn storage_class(&self, name: &str) -> Result<String, Problem> {
        let (environment, classes) = (&self.environment.metadata.name, &self.environment.spec.storage_classes);
        classes.get(name).cloned().ok_or_else(|| {
            let fix = choices(name, classes.keys());
            Path::of("storageClass")
                .problem(format!("Environment `{environment}` has no storage class `{name}`; {fix}"))
        })
    }

    /// A container image's name as this Environment pulls it. The longest mirror that ends at a boundary wins.
    pub(super) fn mirrored(&self, image: &str) -> String {
        let replaced = |image: &str| {
            self.environment.spec.mirrors.iter().rev().find_map(|(source, mirror)| {
                let rest = image.strip_prefix(source.trim_end_matches('/'))?;
                let ends =
                    rest.is_empty() || rest.starts_with(['/', '@']) || (rest.starts_with(':') && !rest.contains('/'));
                ends.then(|| format!("{}{rest}", mirror.trim_end_matches('/')))
            })
        };
        replaced(image).or_else(|| replaced(&in_full(image))).unwrap_or_else(|| image.to_owned())
    }
}

/// A name without a registry is Docker Hub's.
fn in_full(image: &str) -> String {
    match image.split_once('/') {
        None => format!("docker.io/library/{image}"),
        Some((first, _)) if first.contains(['.', ':']) || first == "localhost" => image.to_owned(),
        Some(_) => format!("docker.io/{image}"),
    }
}
