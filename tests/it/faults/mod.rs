//! Crashes, and faults of the infrastructure, on both providers alike. `docs/reliability.md` says what each promises.

mod commits;
mod crashes;
mod kube;
mod names;
mod peers;
mod platform;
mod proxy;
mod victim;
mod vsphere;

/// These tests mostly wait for the product's own timers, so they share one of the harness's threads.
fn side_by_side(tests: &[(&str, fn())]) {
    std::thread::scope(|threads| {
        for (name, test) in tests {
            std::thread::Builder::new().name((*name).to_owned()).spawn_scoped(threads, test).unwrap();
        }
    });
}

/// Runs a test that is generic in its [`platform::Platform`] on each.
macro_rules! on_both {
    ($test:ident) => {
        super::side_by_side(&[
            ("Kubernetes", $test::<super::kube::Kube>),
            ("vSphere", $test::<super::vsphere::Vsphere>),
        ])
    };
}
use on_both;
