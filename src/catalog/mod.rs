//! Components, Services and Offers: what can be asked for, and what each parameter means. Pure.
//!
//! An Offer's schema, reference page and classes of change all come from its parameter type.

mod offer;
pub mod platform;
pub mod port_group;
pub mod postgres;
pub mod vm;
pub mod workload;

pub use offer::{Context, Offer, Prepared};

use crate::model::problem::choices;

/// Where several Offers fit and the Environment prefers none, the earliest is the default.
pub static OFFERS: [&Offer; 5] = [&platform::OFFER, &workload::OFFER, &postgres::OFFER, &port_group::OFFER, &vm::OFFER];

pub fn offer(name: &str) -> Result<&'static Offer, String> {
    let unknown = || format!("unknown Offer `{name}`; {}", choices(name, OFFERS.map(|offer| offer.name)));
    OFFERS.into_iter().find(|offer| offer.name.eq_ignore_ascii_case(name)).ok_or_else(unknown)
}

/// The Offers that a component's `type` covers, on any provider. Never empty.
pub fn candidates(type_name: &str) -> Result<Vec<&'static Offer>, String> {
    let covered = |offer: &&Offer| offer.type_names().any(|name| name.eq_ignore_ascii_case(type_name));
    let offers: Vec<_> = OFFERS.into_iter().filter(covered).collect();
    if offers.is_empty() {
        let known = OFFERS.iter().flat_map(|offer| offer.type_names());
        let part = known.clone().find(|name| name.to_lowercase().contains(&type_name.to_lowercase()));
        return Err(format!("unknown type `{type_name}`; {}", choices(part.unwrap_or(type_name), known)));
    }
    Ok(offers)
}
