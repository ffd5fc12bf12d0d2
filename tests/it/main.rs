//! The real binary against real peers. One test binary, with a module for each topic.

mod support;
mod vsphere;
