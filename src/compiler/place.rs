//! Gives each component its Environment, Offer, host and identity.

use std::collections::{BTreeMap, BTreeSet};

use super::{Request, expand::Expansion, graph, publish::prefix, verdict};
use crate::{
    catalog::{self, Context, Offer, Prepared},
    diff::{change, worst},
    model::{
        Object,
        documents::{Environment, EnvironmentSpec},
        fractal::{Component, LinkKind},
        intent::{Intent, Link, Role},
        names::{ComponentId, ComponentName, EnvironmentName},
        problem::{Path, Problem},
        report::{Change, Impact},
    },
};

/// An intent that still lacks its generation and its consumers.
pub(super) struct Placed<'a> {
    pub intent: Intent,
    /// What it continues, or replaces if the identities differ.
    pub old: Option<&'a Intent>,
    pub changes: Vec<Change>,
}

/// A component whose Offer is chosen.
#[derive(Clone)]
struct Draft<'a> {
    name: ComponentName,
    /// `None` for an implicit host.
    component: Option<&'a Component>,
    environment: &'a Environment,
    offer: &'static Offer,
    role: Role,
}

/// The Offer that it has already, else the Environment's preference, else the catalogue's default.
pub(super) fn choose(
    candidates: &[&'static Offer],
    site: &EnvironmentSpec,
    current: Option<&str>,
) -> Option<&'static Offer> {
    let mut fitting = candidates.iter().copied().filter(|offer| offer.provider == site.provider);
    let mut wishes = current.into_iter().chain(site.prefer.iter().map(String::as_str));
    wishes
        .find_map(|wish| fitting.clone().find(|offer| offer.name.eq_ignore_ascii_case(wish)))
        .or_else(|| fitting.next())
}

pub(super) fn place<'a>(request: &'a Request, expansion: &Expansion) -> Result<Vec<Placed<'a>>, Vec<Problem>> {
    let mut placer = Placer {
        request,
        expansion,
        old: BTreeMap::new(),
        old_hosts: BTreeMap::new(),
        taken: request.previous.iter().map(|intent| &intent.id).collect(),
        done: BTreeMap::new(),
        hosts: BTreeMap::new(),
    };
    for intent in request.previous.iter().filter(|intent| intent.is_live()) {
        match intent.role {
            Role::Plain => placer.old.insert(&intent.name, intent),
            _ => placer.old_hosts.insert(&intent.environment, intent),
        };
    }
    let mut drafts = placer.drafts()?;
    placer.choose_default_hosts(&mut drafts);
    let (mut placed, mut problems) = (Vec::new(), Vec::new());
    for draft in &drafts {
        match placer.place(draft) {
            Ok(one) => placed.push(one),
            Err(found) => problems.extend(found.into_iter().map(|problem| expansion.blame(&draft.name, problem))),
        }
    }
    verdict(placed, problems)
}

struct Placer<'a, 'e> {
    request: &'a Request<'a>,
    expansion: &'e Expansion<'e>,
    old: BTreeMap<&'a ComponentName, &'a Intent>,
    old_hosts: BTreeMap<&'a EnvironmentName, &'a Intent>,
    taken: BTreeSet<&'a ComponentId>,
    done: BTreeMap<ComponentName, ComponentId>,
    hosts: BTreeMap<&'a EnvironmentName, ComponentId>,
}

impl<'a> Placer<'a, '_> {
    /// In dependency order.
    fn drafts(&self) -> Result<Vec<Draft<'a>>, Vec<Problem>> {
        let (spec, blueprint) = (&self.request.system.spec, &self.request.fractal.blueprint);
        let site_of = |name: &ComponentName| spec.placement.get(name).unwrap_or(&spec.environment);
        let order = graph::order(blueprint)
            .map_err(|cycle| vec![Path::of("spec.fractal").problem(graph::describe_cycle(&cycle))])?;
        let (mut drafts, mut problems) = (Vec::new(), Vec::new());
        for name in order {
            let (component, site) = (&blueprint.components[name], site_of(name));
            let at = |name| {
                if spec.placement.contains_key(name) {
                    Path::of("spec.placement").key(name)
                } else {
                    Path::of("spec.environment")
                }
            };
            if let Some(target) = graph::dependencies(component).find(|target| site_of(target) != site) {
                problems.push(at(if spec.placement.contains_key(name) { name } else { target }).problem(format!(
                    "`{name}` in `{site}` depends on `{target}` in `{}`, and a Link cannot cross environments; place both in one",
                    site_of(target)
                )));
            }
            let environment = &self.request.environments[site];
            let candidates = catalog::candidates(&component.r#type).unwrap_or_default();
            match choose(&candidates, &environment.spec, self.old.get(name).map(|old| old.offer.as_str())) {
                Some(offer) => drafts.push(Draft {
                    name: name.clone(),
                    component: Some(component),
                    environment,
                    offer,
                    role: Role::Plain,
                }),
                None => {
                    let others: Vec<&str> = candidates.iter().map(|offer| offer.provider.as_str()).collect();
                    problems.push(at(name).problem(format!(
                        "component `{name}`: {} Environment `{site}` has no Offer for `{}`; place it on {}",
                        environment.spec.provider,
                        component.r#type,
                        others.join(" or ")
                    )));
                }
            }
        }
        verdict(drafts, problems)
    }

    /// In each environment one host takes the components without a `compute` Link. It keeps its
    /// identity when a Blueprint adds, renames or drops its platform component, so data stays put.
    fn choose_default_hosts(&self, drafts: &mut Vec<Draft<'a>>) {
        let is_host = |draft: &Draft| {
            catalog::OFFERS.iter().filter_map(|offer| offer.host).any(|host| host.name == draft.offer.name)
        };
        for (site, environment) in self.request.environments {
            let here = || drafts.iter().enumerate().filter(|(_, draft)| draft.environment.metadata.name == *site);
            let hosts = || here().filter(|(_, draft)| is_host(draft));
            let current = self.old_hosts.get(site).filter(|old| old.role == Role::DefaultHost);
            let kept = hosts().find(|(_, draft)| current.is_some_and(|old| old.name == draft.name));
            let chosen = kept.or_else(|| {
                hosts().find(|(_, draft)| self.old.get(&draft.name).is_none_or(|old| old.offer != draft.offer.name))
            });
            let needed =
                here().filter(|(_, draft)| draft.compute_link().is_none()).find_map(|(_, draft)| draft.offer.host);
            if let Some((index, _)) = chosen {
                drafts[index].role = Role::DefaultHost;
            } else if let Some(offer) = needed {
                let name = "namespace".parse().expect("a DNS label");
                drafts.push(Draft { name, component: None, environment, offer, role: Role::ImplicitHost });
            }
        }
        // A default host precedes everything in it, so it can itself depend on nothing that is.
        drafts.sort_by_key(|draft| draft.role == Role::Plain);
    }

    fn place(&mut self, draft: &Draft<'a>) -> Result<Placed<'a>, Vec<Problem>> {
        let (request, site) = (self.request, &draft.environment.metadata.name);
        let (old, first_id) = match draft.role {
            Role::Plain => (self.old.get(&draft.name), ComponentId::derive(request.uid, &draft.name)),
            _ => (self.old_hosts.get(site), ComponentId::of_default_host(request.uid, site)),
        };
        // No counter is involved, so the same change made again on a restored store finds the same resources.
        let mut new_id = old.map_or(first_id, |old| old.id.clone());
        while self.taken.contains(&new_id) {
            new_id = new_id.successor();
        }
        let outcome = self.intent(draft, old.copied(), new_id.clone());
        // Even after a mistake, so that its dependents are checked too.
        let id = outcome.as_ref().map_or(new_id, |placed| placed.intent.id.clone());
        if draft.role != Role::Plain {
            self.hosts.insert(site, id.clone());
        }
        if draft.component.is_some() {
            self.done.insert(draft.name.clone(), id);
        }
        outcome
    }

    fn intent(
        &self,
        draft: &Draft<'a>,
        old: Option<&'a Intent>,
        new_id: ComponentId,
    ) -> Result<Placed<'a>, Vec<Problem>> {
        let (offer, site) = (draft.offer, &draft.environment.metadata.name);
        let (host, links, depends_on) = self.connections(draft)?;
        let context =
            Context { environment: draft.environment, group: &self.request.system.metadata.group, links: &links };
        let given = draft.component.map_or_else(Object::new, |_| self.expansion.parameters(&draft.name));
        for link in &links {
            let (target, rules) = (self.expansion.parameters(&link.peer_name), offer.links.iter());
            for rule in rules.filter(|rule| rule.kind == link.kind) {
                rule.check(&link.prefix, &given, &link.peer_name, &target).map_err(|problem| vec![problem])?;
            }
        }
        let mut changes = old.map(|old| self.moves(old, draft, host.as_ref())).unwrap_or_default();
        let mut kept = None;
        if let Some(old) = old.filter(|_| changes.is_empty()) {
            let before = Prepared { parameters: old.parameters.clone(), facts: old.facts.clone() };
            let after = offer.prepare(given.clone(), &context, Some(&before))?;
            changes = offer.changes(&before, &after);
            kept = (worst(&changes) < Some(Impact::Replace)).then(|| (old.id.clone(), after));
        }
        let (id, Prepared { parameters, facts }) = match kept {
            Some(kept) => kept,
            None => (new_id, offer.prepare(given, &context, None)?),
        };
        let intent = Intent {
            id,
            name: draft.name.clone(),
            environment: site.clone(),
            offer: offer.name.to_owned(),
            generation: 1,
            role: draft.role,
            protected: draft.component.and_then(|component| component.protected).unwrap_or(offer.holds_data),
            parameters,
            facts,
            host,
            links,
            consumers: Vec::new(),
            depends_on,
            tombstone: None,
        };
        Ok(Placed { intent, old, changes })
    }

    /// Its host, its other Links, and everything that it depends on.
    fn connections(&self, draft: &Draft) -> Result<Connections, Vec<Problem>> {
        let id_of = |name: &ComponentName| {
            self.done.get(name).cloned().ok_or_else(|| {
                vec![
                    Path::default()
                        .problem(format!("a platform precedes everything else, so it cannot depend on `{name}`")),
                ]
            })
        };
        let host = match draft.compute_link() {
            Some(name) => Some(id_of(name)?),
            None => draft.offer.host.and_then(|_| self.hosts.get(&draft.environment.metadata.name).cloned()),
        };
        let mut links = Vec::new();
        for link in
            draft.component.iter().flat_map(|component| &component.links).filter(|link| link.kind != LinkKind::Compute)
        {
            links.push(Link {
                peer: id_of(&link.to)?,
                peer_name: link.to.clone(),
                kind: link.kind,
                prefix: prefix(link),
            });
        }
        let mut depends_on =
            draft.component.into_iter().flat_map(graph::dependencies).map(id_of).collect::<Result<Vec<_>, _>>()?;
        depends_on.extend(host.clone());
        depends_on.sort();
        depends_on.dedup();
        Ok((host, links, depends_on))
    }

    /// The differences that replace a component whatever its parameters are. Data does not move.
    fn moves(&self, old: &Intent, draft: &Draft, host: Option<&ComponentId>) -> Vec<Change> {
        let held_data = catalog::offer(&old.offer).ok().is_none_or(|offer| offer.holds_data);
        let impact = if held_data { Impact::Destructive } else { Impact::Replace };
        let fields = [
            change("offer", draft.offer.name, old.offer.as_str(), impact),
            change("environment", draft.environment.metadata.name.as_str(), old.environment.as_str(), impact),
            change("platform", host.map(ComponentId::as_str), old.host.as_ref().map(ComponentId::as_str), impact),
            change("exists", true, !self.request.renew.contains(&old.id), impact),
        ];
        fields.into_iter().filter(|field| field.wanted != field.found).collect()
    }
}

type Connections = (Option<ComponentId>, Vec<Link>, Vec<ComponentId>);

impl<'a> Draft<'a> {
    fn compute_link(&self) -> Option<&'a ComponentName> {
        self.component?.links.iter().find(|link| link.kind == LinkKind::Compute).map(|link| &link.to)
    }
}
