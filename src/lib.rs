//! fractald: the control plane, its agents and its clients. `docs/architecture.md` is the map.

mod agent;
mod catalog;
mod diff;
mod model;
mod pki;
mod providers;
