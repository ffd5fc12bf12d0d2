//! What the Offers' parameters mean for a resource that exists: which field each sets, what a component has
//! adopted, and whether its image is still the Environment's.

use super::{openshift, vsphere};
use crate::model::{Object, drift::covers, environment::EnvironmentSpec, intent::Intent};

const ON_A_VM: &[&str] = &[vsphere::vm::NAME, vsphere::postgres::NAME, vsphere::load_balancer::NAME];
const WORKLOAD: &[&str] = &[openshift::workload::NAME];
const IN_A_POD: &[&str] = &[openshift::workload::NAME, openshift::postgres::NAME];
const PLATFORM: &[&str] = &[openshift::platform::NAME];

/// The fields that hold a parameter's very value: the Offers, the field, and the parameter.
const FIELDS: [(&[&str], &str, &str); 13] = [
    (ON_A_VM, "cpus", "cpus"),
    (ON_A_VM, "memory", "memory"),
    (&[vsphere::vm::NAME], "power", "power"),
    (WORKLOAD, "spec.replicas", "replicas"),
    (WORKLOAD, "spec.minReplicas", "replicas"),
    (WORKLOAD, "spec.maxReplicas", "maxReplicas"),
    (WORKLOAD, "spec.template.spec.containers[*].image", "image"),
    (IN_A_POD, "spec.template.spec.containers[*].resources.requests.cpu", "cpuRequest"),
    (IN_A_POD, "spec.template.spec.containers[*].resources.requests.memory", "memoryRequest"),
    (PLATFORM, "spec.hard.requests.cpu", "cpu"),
    (PLATFORM, "spec.hard.requests.memory", "memory"),
    (PLATFORM, "spec.hard.requests.storage", "storage"),
    (PLATFORM, "spec.hard.pods", "pods"),
];

/// The parameter that decides a field, if one alone does.
pub fn parameter_behind(offer: &str, field: &str) -> Option<&'static str> {
    let fits = |(offers, known, _): &&(&[&str], &str, &str)| offers.contains(&offer) && covers(known, field);
    FIELDS.iter().find(fits).map(|(.., parameter)| *parameter)
}

/// The existing resource that these parameters name.
pub fn adopted(offer: &str, parameters: &Object) -> Option<String> {
    let can_adopt = [vsphere::vm::NAME, openshift::platform::NAME].contains(&offer);
    parameters.get("adopt").filter(|_| can_adopt)?.as_str().map(str::to_owned)
}

/// For an outdated VM, the template that a new one would be cloned from.
pub fn newer_image<'a>(intent: &Intent, site: &'a EnvironmentSpec) -> Option<&'a String> {
    if !ON_A_VM.contains(&intent.offer.as_str()) || intent.adopts.is_some() || !intent.is_live() {
        return None;
    }
    let text = |name: &str| intent.parameters.get(name).map(crate::model::status::plain);
    let special = match intent.offer.as_str() {
        vsphere::postgres::NAME => Some(vsphere::postgres::image(text("version")?)),
        vsphere::load_balancer::NAME => Some(vsphere::load_balancer::IMAGE.to_owned()),
        _ => None,
    };
    let present = vsphere::machine::template(site, &text("image")?, special.as_deref())?;
    (intent.facts.get("template")? != present).then_some(present)
}

/// Whether going from `old` to `new` replaces the only disk that a VM keeps data on.
pub fn wipes(old: &Intent, new: &Intent) -> bool {
    let has_data_disk = || new.parameters.get("disks").and_then(|it| it.as_object()).is_some_and(|it| !it.is_empty());
    new.offer == vsphere::vm::NAME && old.facts.get("template") != new.facts.get("template") && !has_data_disk()
}

#[cfg(test)]
mod tests {
    use super::FIELDS;
    use crate::catalog::Catalog;

    #[test]
    fn each_field_names_a_parameter_of_its_offers() {
        let catalog = Catalog::default();
        for (offers, _, parameter) in FIELDS {
            for name in offers {
                let is_known = catalog.offer(name).unwrap().parameter_names().any(|own| own == parameter);
                assert!(is_known, "{name} has no `{parameter}`");
            }
        }
    }
}
