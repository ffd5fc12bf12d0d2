//! Gives each component its Environment, its Offer, and the stored intent that it continues.

use std::collections::{BTreeMap, BTreeSet};

use super::{Request, graph, leaf::Leaf};
use crate::{
    catalog::Offer,
    model::{
        documents::Environment,
        intent::{Intent, Role},
        limits,
        link::LinkKind,
        names::{ComponentPath, EnvironmentName},
        problem::{Path, Problem, choices, verdict},
    },
};

pub(super) struct Draft<'a> {
    /// The leaf's, followed by the number of a replica after the first.
    pub path: ComponentPath,
    /// `None` for an implicit host.
    pub leaf: Option<&'a Leaf>,
    pub environment: &'a Environment,
    pub offer: &'a Offer,
    /// Why it has this Offer.
    pub reason: String,
    pub role: Role,
    pub old: Option<&'a Intent>,
}

/// In dependency order, default hosts first.
pub(super) fn drafts<'a>(request: &'a Request, leaves: &'a [Leaf]) -> Result<Vec<Draft<'a>>, Vec<Problem>> {
    let by_path: BTreeMap<&ComponentPath, &Leaf> = leaves.iter().map(|leaf| (&leaf.path, leaf)).collect();
    let needs = leaves.iter().map(|leaf| (&leaf.path, leaf.dependencies().collect())).collect();
    let order =
        graph::order(needs).map_err(|cycle| vec![by_path[cycle[0]].origin.problem(graph::describe_cycle(&cycle))])?;
    let mut drafter = Drafter {
        request,
        current: &by_path,
        old: request.previous.iter().filter(|old| old.is_declared()).map(|old| (&old.name, old)).collect(),
        claimed: BTreeMap::new(),
        drafts: Vec::new(),
    };
    let mut problems = Vec::new();
    for path in order {
        problems.extend(drafter.add(by_path[path]).err());
        if drafter.drafts.len() > limits::COMPONENTS {
            return Err(vec![by_path[path].origin.problem(limits::too_many_components())]);
        }
    }
    let mut drafts = verdict(drafter.drafts, problems)?;
    choose_default_hosts(request, &mut drafts);
    Ok(drafts)
}

/// Keys of `placement` that name nothing.
pub(super) fn check_placement(
    placement: &BTreeMap<ComponentPath, EnvironmentName>,
    known: &BTreeSet<String>,
) -> Vec<Problem> {
    let unknown = placement.keys().filter(|name| !known.contains(name.as_str())).take(limits::PROBLEMS);
    let refuse = |name: &ComponentPath| {
        let fix = choices(name.as_str(), known);
        Path::of("spec.placement").key(name).problem(format!("there is no component `{name}`; {fix}"))
    };
    unknown.map(refuse).collect()
}

struct Drafter<'a, 'l> {
    request: &'a Request<'a>,
    current: &'l BTreeMap<&'a ComponentPath, &'a Leaf>,
    old: BTreeMap<&'a ComponentPath, &'a Intent>,
    /// Each stored component, and the one that continues it.
    claimed: BTreeMap<&'a ComponentPath, ComponentPath>,
    drafts: Vec<Draft<'a>>,
}

impl<'a> Drafter<'a, '_> {
    fn add(&mut self, leaf: &'a Leaf) -> Result<(), Problem> {
        let (spec, path) = (&self.request.system.spec, &leaf.path);
        // The innermost entry that covers the component.
        let entry = path.ancestors().find_map(|outer| spec.placement.get_key_value(outer));
        let (at, site) = match entry {
            Some((key, site)) => (Path::of("spec.placement").key(key), site),
            None => (Path::of("spec.environment"), &spec.environment),
        };
        let environment = &self.request.environments[site];
        let candidates = self.request.catalog.candidates(&leaf.r#type).map_err(|cause| leaf.origin.problem(cause))?;
        let old = self.predecessor(leaf, &candidates);
        let Some((offer, reason)) = choose(&candidates, environment, old) else {
            let others: BTreeSet<&str> = candidates.iter().filter_map(|offer| Some(offer.provider?.as_str())).collect();
            return Err(at.problem(format!(
                "component `{path}`: {} Environment `{site}` has no Offer for `{}`; place it on {}",
                environment.spec.provider,
                leaf.r#type,
                Vec::from_iter(others).join(" or ")
            )));
        };
        let replicas = leaf.parameters.get("replicas").and_then(|count| count.as_u64()).filter(|_| offer.replicated);
        for number in 1..=replicas.unwrap_or(1).clamp(1, limits::COMPONENTS as u64 + 1) {
            let old = old.and_then(|first| self.old.get(&first.name.replica(number)).copied());
            let (path, reason) = (path.replica(number), reason.clone());
            if let Some((old, other)) =
                old.and_then(|old| Some((&old.name, self.claimed.insert(&old.name, path.clone())?)))
            {
                return Err(leaf.origin.problem(format!(
                    "both `{other}` and `{path}` are moved from `{old}`; say which one is, as in `movedFrom: {{INNER: {old}}}`"
                )));
            }
            self.drafts.push(Draft { path, leaf: Some(leaf), environment, offer, reason, role: Role::Plain, old });
        }
        Ok(())
    }

    /// The intent of its own name, else one of its type that it was moved from.
    fn predecessor(&self, leaf: &Leaf, candidates: &[&Offer]) -> Option<&'a Intent> {
        let vacated = leaf.former.iter().filter(|path| !self.current.contains_key(path));
        let same_type = |old: &&&Intent| candidates.iter().any(|offer| offer.name == old.offer);
        self.old.get(&leaf.path).or_else(|| vacated.filter_map(|path| self.old.get(path)).find(same_type)).copied()
    }
}

/// The Offer that it has already, else the Environment's preference, else the catalogue's default.
fn choose<'a>(candidates: &[&'a Offer], site: &Environment, old: Option<&Intent>) -> Option<(&'a Offer, String)> {
    let (name, provider) = (&site.metadata.name, site.spec.provider);
    let fitting: Vec<&Offer> = candidates.iter().copied().filter(|offer| offer.fits(provider)).collect();
    let named = |wish: &String| fitting.iter().copied().find(|offer| offer.name.eq_ignore_ascii_case(wish));
    let others = |chosen: &Offer| {
        let names = fitting.iter().map(|offer| offer.name.as_str()).filter(|name| *name != chosen.name);
        Vec::from_iter(names).join(", ")
    };
    if let [only] = fitting[..] {
        return Some((only, format!("it is the only Offer of that type on {provider}")));
    }
    let kept = old.and_then(|old| named(&old.offer)).map(|offer| (offer, "it was chosen earlier".to_owned()));
    kept.or_else(|| {
        let offer = site.spec.prefer.iter().find_map(named)?;
        Some((offer, format!("Environment `{name}` prefers it to {}", others(offer))))
    })
    .or_else(|| {
        let offer = *fitting.first()?;
        Some((
            offer,
            format!("it is the default on {provider}, and Environment `{name}` does not prefer {}", others(offer)),
        ))
    })
}

/// In each environment one host takes the components without a `compute` Link. It keeps its
/// identity when a Blueprint adds, renames or drops its platform component, so data stays put.
fn choose_default_hosts<'a>(request: &'a Request, drafts: &mut Vec<Draft<'a>>) {
    let hosts: BTreeSet<&str> = request.catalog.offers().filter_map(|offer| offer.host).collect();
    for (site, environment) in request.environments {
        let old =
            request.previous.iter().find(|old| old.is_live() && old.role != Role::Plain && old.environment == *site);
        let here = || drafts.iter().enumerate().filter(|(_, draft)| draft.environment.metadata.name == *site);
        let platforms = || here().filter(|(_, draft)| hosts.contains(draft.offer.name.as_str()));
        let kept = platforms().find(|(_, draft)| draft.old.is_some_and(|own| Some(own) == old));
        let is_new =
            |draft: &Draft| draft.old.is_none_or(|own| own.offer != draft.offer.name || own.environment != *site);
        let chosen = kept.or_else(|| platforms().find(|(_, draft)| is_new(draft))).map(|(index, _)| index);
        let unhosted =
            |draft: &Draft| draft.leaf.iter().flat_map(|leaf| &leaf.links).all(|link| link.kind != LinkKind::Compute);
        let needed = here().filter(|(_, draft)| unhosted(draft)).find_map(|(_, draft)| draft.offer.host);
        if let Some(index) = chosen {
            (drafts[index].role, drafts[index].old) = (Role::DefaultHost, old);
        } else if let Some(offer) = needed.and_then(|name| request.catalog.offer(name).ok()) {
            let (path, reason) = ("namespace".parse().expect("a DNS label"), "what runs here needs one".to_owned());
            drafts.push(Draft { path, leaf: None, environment, offer, reason, role: Role::ImplicitHost, old });
        }
    }
    for draft in drafts.iter_mut().filter(|draft| draft.role == Role::Plain) {
        draft.old = draft.old.filter(|old| old.role == Role::Plain);
    }
    // A default host precedes everything in it, so it can itself depend on nothing that is.
    drafts.sort_by_key(|draft| draft.role == Role::Plain);
}
