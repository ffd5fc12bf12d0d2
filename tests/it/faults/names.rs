//! Names that are as long as they get, and names that read alike once they are joined.

use super::{
    on_both,
    platform::{Platform, Rig},
};
use crate::support::{SETUP, document};

fn awkward_names<P: Platform>() {
    let (Rig { site, platform, .. }, _agent) = &Rig::<P>::start("1h");
    let long = format!("joined{}", "x".repeat(57));
    let systems = [("a-joined", "joined-c"), ("a", "joined-joined-c"), (&long, &long), ("a", &long)];
    let mut documents = SETUP.replace("groups: [shop]", &format!("groups: [a, a-joined, {long}]")) + "\n";
    for group in ["a", "a-joined", &long] {
        let blueprint = format!("blueprint: {{components: {{{}}}}}", P::SMALL);
        documents += &document("ResourceGroup", &format!("name: {group}"), "");
        documents += &document("Fractal", &format!("group: {group}, name: f, version: 1.0.0"), &blueprint);
    }
    for (group, name) in systems {
        let spec = format!("fractal: {group}/f@1.0.0, environment: {}", P::ENVIRONMENT);
        documents += &document("LiveSystem", &format!("group: {group}, name: {name}"), &spec);
    }
    site.apply_until_ready(&documents);
    assert_eq!(platform.resources("joined").len(), systems.len() * P::SMALL_RESOURCES);
}

#[test]
fn the_longest_names_and_names_that_join_alike_get_resources_of_their_own() {
    on_both!(awkward_names);
}
