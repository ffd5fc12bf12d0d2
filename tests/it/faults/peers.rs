//! The infrastructure throttles, fails, cuts connections, falls silent or hangs.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::{
    kube::Kube,
    on_both,
    platform::{Platform, Rig},
    proxy::{Call, Class, Fault},
    side_by_side,
    vsphere::Vsphere,
};
use crate::support::eventually;

const OUTAGES: [Fault; 4] = [Fault::Status(429), Fault::Status(503), Fault::Cut, Fault::HalfReply];

/// Whether one call has been made so often, which shows that the agent has met the fault and tried again.
fn is_repeated(served: &[(Fault, Call)], times: usize) -> bool {
    served.iter().any(|one| served.iter().filter(|other| *other == one).count() >= times)
}

fn wait_until_nothing_is_left<P: Platform>(rig: &Rig<P>, prefix: &str) {
    eventually("no system", || rig.site.get("systems"), |list| list["items"] == json!([]));
    assert_eq!(rig.platform.resources(prefix), [""; 0]);
}

fn outages<P: Platform>() {
    let (rig, _agent) = Rig::<P>::start("1h");
    let Rig { site, proxy, platform } = &rig;
    site.apply_until_ready(&rig.systems(&["outages"], P::SMALL));
    let resources = platform.resources("outages");
    assert!(!resources.is_empty());
    for (round, fault) in OUTAGES.into_iter().enumerate() {
        proxy.inject(move |_| Some(fault));
        proxy.relay.restore();
        let repair = platform.drift("outages", round);
        proxy.wait_until_served(|served| is_repeated(served, 3));
        // A client may wait out a status for a while before it gives up.
        if !matches!(fault, Fault::Status(_)) {
            site.wait_for_phase("outages", "Unknown");
        }
        assert!(!site.drift().contains(&repair));
        proxy.heal();
        site.wait_for_drift(&repair);
        site.wait_for_phase("outages", "Ready");
    }
    // What is taken for absent is made again, or is reported as drift.
    assert_eq!((platform.resources("outages"), site.drift().len()), (resources.clone(), OUTAGES.len()));

    // Under a tombstone it would be given up as deleted. The watches work here, so that the agent reads each object.
    for (round, fault) in OUTAGES.into_iter().rev().enumerate() {
        proxy.inject(move |call| (call.class == Class::Read).then_some(fault));
        if round == 0 {
            site.cli("delete system outages").ok();
        }
        proxy.wait_until_served(|served| is_repeated(served, 2));
        assert_eq!(site.status("outages")["phase"], "Deleting");
    }
    assert_eq!(platform.resources("outages"), resources);
    proxy.heal();
    wait_until_nothing_is_left(&rig, "outages");
}

#[test]
fn in_an_outage_nothing_is_taken_for_absent_and_drift_is_found_after_it() {
    on_both!(outages);
}

fn spoilt_writes<P: Platform>() {
    const FAULTS: [Fault; 5] = [Fault::Status(429), Fault::Status(503), Fault::Cut, Fault::LostReply, Fault::HalfReply];
    let (rig, _agent) = Rig::<P>::start("1h");
    let names = ["spoilt-a", "spoilt-b", "spoilt-c", "spoilt-d", "spoilt-e"];
    // The first attempt at each write fails. With a system for each fault, each kind of write meets them all.
    let mut subjects = BTreeMap::<String, BTreeSet<String>>::new();
    rig.proxy.inject(move |call| {
        let seen = subjects.entry(call.kind.clone()).or_default();
        let is_first = call.class == Class::Write && call.kind != "CreateFolder" && seen.insert(call.subject.clone());
        is_first.then(|| FAULTS[seen.len() % FAULTS.len()])
    });
    rig.site.apply(&rig.systems(&names, P::SMALL));
    // A component waits for a while for what a lost call may have made, and another waits for that one.
    rig.proxy.wait_until_served(|served| served.len() >= 2 * names.len());
    for name in names {
        rig.site.wait_for_phase(name, "Ready");
    }
    assert_eq!(rig.platform.resources("spoilt").len(), names.len() * P::SMALL_RESOURCES);
    assert_eq!(rig.site.drift(), [""; 0]);
    for name in names {
        rig.site.cli(&format!("delete system {name}")).ok();
    }
    wait_until_nothing_is_left(&rig, "spoilt");

    let served = rig.proxy.served();
    let kinds = BTreeSet::from_iter(served.iter().map(|(_, call)| &call.kind));
    assert!(kinds.len() >= 5, "{kinds:?}");
    for (kind, fault) in kinds.into_iter().flat_map(|kind| FAULTS.map(|fault| (kind, fault))) {
        assert!(served.iter().any(|it| (it.0, &it.1.kind) == (fault, kind)), "no {kind} met {fault:?}");
    }
}

#[test]
fn a_write_that_is_refused_cut_or_unanswered_makes_no_duplicate_and_no_leak() {
    on_both!(spoilt_writes);
}

/// No full read comes to help.
fn broken_watches<P: Platform>() {
    let (rig, _agent) = Rig::<P>::start("1h");
    let Rig { site, proxy, platform } = &rig;
    site.apply_until_ready(&rig.systems(&["watches"], P::SMALL));
    let resources = platform.resources("watches");
    for (round, &fault) in P::WATCH_FAULTS.iter().enumerate() {
        proxy.inject(move |call| (call.class == Class::Watch && P::shows_drift(&call.kind)).then_some(fault));
        let repair = platform.drift("watches", round);
        proxy.wait_until_served(|served| served.iter().any(|it| it.0 == fault));
        proxy.heal();
        if fault == Fault::Silence {
            eventually("the agent give the watch up", || proxy.abandoned(), |count| *count > 0);
        }
        site.wait_for_drift(&repair);
        site.wait_for_phase("watches", "Ready");
    }
    assert_eq!((platform.resources("watches"), site.drift().len()), (resources, P::WATCH_FAULTS.len()));
}

/// As the kubelet renews a pod's: the file changes, and the kubeconfig does not.
fn rotated_token() {
    let (rig, mut agent) = Rig::<Kube>::start("1h");
    let (site, user) = (&rig.site, &rig.platform.user);
    agent.wait_for_log("has the lease");
    site.write("token", "a-token-that-has-expired");
    user.replace_in_kubeconfig(
        &format!(r#""token":"{}""#, user.token),
        &format!(r#""tokenFile":{}"#, json!(site.path("token"))),
    );
    agent.restart();
    site.apply(&rig.systems(&["rotated"], Kube::SMALL));
    site.wait_for_description("rotated", "does not accept the agent's credentials");
    site.write("token", &user.token);
    eventually("a write", || rig.platform.writes(), |writes| *writes > 0);
    site.wait_for_phase("rotated", "Ready");
}

#[test]
fn drift_is_found_behind_a_watch_that_expires_breaks_or_falls_silent_and_a_token_may_rotate() {
    side_by_side(&[
        ("Kubernetes", broken_watches::<Kube>),
        ("vSphere", broken_watches::<Vsphere>),
        ("token", rotated_token),
    ]);
}

fn stuck_components<P: Platform>() {
    /// More than the agent works on at once.
    const STUCK: usize = 20;
    let (rig, _agent) = Rig::<P>::start("1h");
    let Rig { site, proxy, platform } = &rig;
    site.apply_until_ready(&rig.systems(&["bystander"], P::SMALL));
    proxy.inject(|call| (call.class == Class::Write && call.subject.contains("hangs")).then_some(Fault::Hang));
    let parts = String::from_iter((0..STUCK).map(|n| format!("hangs{n}: {}, ", P::PART)));
    site.apply(&rig.systems(&["blocked"], &format!("{parts} free: {}", P::PART)));
    eventually("the free one ready", || site.status("blocked"), |it| it["components"]["free"]["phase"] == "Ready");

    // A call that times out frees its worker. On a machine that stalls for so long, the round proves nothing.
    let is_repaired_while_all_hang = |round| {
        let look = || (proxy.served().len(), proxy.abandoned());
        let before = eventually("all of them hang", look, |(served, abandoned)| *served == abandoned + STUCK);
        site.wait_for_drift(&platform.drift("bystander", round));
        look() == before
    };
    assert!((0..3).any(is_repaired_while_all_hang), "each repair waited for a call to time out");
    proxy.heal();
    site.wait_for_phase("blocked", "Ready");
}

#[test]
fn components_whose_calls_hang_delay_no_other_even_if_they_outnumber_the_workers() {
    on_both!(stuck_components);
}

#[test]
fn a_vm_whose_tag_hangs_delays_no_other_vms_tag() {
    let (rig, _agent) = Rig::<Vsphere>::start("1h");
    let (tagged, mut is_first) = ("vm: {type: NetworkAndCompute.VirtualMachine, tags: {team: shop}}", true);
    rig.proxy.inject(move |call| {
        (call.subject.contains("action=attach") && std::mem::take(&mut is_first)).then_some(Fault::Hang)
    });
    rig.site.apply(&rig.systems(&["one", "other"], tagged));
    let ready = || ["one", "other"].into_iter().filter(|name| rig.site.status(name)["phase"] == "Ready").count();
    eventually("one of them ready", ready, |count| *count == 1);
    assert_eq!((rig.proxy.served().len(), rig.proxy.abandoned()), (1, 0), "it waited for the other's call to time out");
    rig.proxy.heal();
    eventually("both ready", ready, |count| *count == 2);
}
