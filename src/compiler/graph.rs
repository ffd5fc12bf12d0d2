//! Dependency order.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{
    fractal::{Blueprint, Component},
    names::ComponentName,
};

pub(super) fn dependencies(component: &Component) -> impl Iterator<Item = &ComponentName> {
    component.links.iter().map(|link| &link.to).chain(&component.depends_on)
}

/// Every component after those that it depends on, or one cycle, with its first member repeated last.
pub(super) fn order(blueprint: &Blueprint) -> Result<Vec<&ComponentName>, Vec<&ComponentName>> {
    let components = &blueprint.components;
    let mut waiting: BTreeMap<&ComponentName, BTreeSet<&ComponentName>> = BTreeMap::new();
    let mut dependents: BTreeMap<&ComponentName, Vec<&ComponentName>> = BTreeMap::new();
    for (name, component) in components {
        let needs: BTreeSet<_> = dependencies(component).filter(|target| components.contains_key(*target)).collect();
        needs.iter().for_each(|target| dependents.entry(target).or_default().push(name));
        waiting.insert(name, needs);
    }
    let mut free: BTreeSet<_> = waiting.iter().filter(|(_, needs)| needs.is_empty()).map(|(name, _)| *name).collect();
    let mut ordered = Vec::new();
    while let Some(name) = free.pop_first() {
        waiting.remove(name);
        ordered.push(name);
        for dependent in dependents.remove(name).unwrap_or_default() {
            if waiting.get_mut(dependent).is_some_and(|needs| needs.remove(name) && needs.is_empty()) {
                free.insert(dependent);
            }
        }
    }
    // Whatever still waits does so for something else that waits, so any walk ends in a cycle.
    let mut walk = Vec::new();
    let mut next = waiting.keys().next().copied();
    while let Some(name) = next {
        let seen = walk.iter().position(|earlier| *earlier == name);
        walk.push(name);
        if let Some(start) = seen {
            return Err(walk.split_off(start));
        }
        next = waiting[name].first().copied();
    }
    Ok(ordered)
}

pub(super) fn describe_cycle(cycle: &[&ComponentName]) -> String {
    let names: Vec<&str> = cycle.iter().map(|name| name.as_str()).collect();
    format!("these components wait for each other: {}; remove one Link or dependency", names.join(" -> "))
}
