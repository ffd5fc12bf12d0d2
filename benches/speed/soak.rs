//! Half an hour of churn on both providers, in which nothing may keep growing.

use std::{
    collections::BTreeMap,
    os::unix::fs::MetadataExt,
    time::{Duration, Instant},
};

use crate::{
    agents::{self, Agents},
    support::{kube::Cluster, vcenter::Vcenter},
    systems::{name, scaled, system, three_tier, wait_until_ready},
    table::Table,
    usage,
};

const STEP: Duration = Duration::from_secs(2);
/// Systems of each provider at any time.
const ALIVE: usize = 10;
/// Their heartbeats take the store's log to its full length within the first third.
const OTHER_AGENTS: usize = 500;
/// How much the last third may exceed the one before.
const GROWTH: f64 = 1.1;

pub fn measure(table: &mut Table) {
    let site = agents::site("audit: {maxEntries: 2000}");
    let (cluster, vcenter, _others) = (Cluster::start(), Vcenter::start(), Agents::enroll(&site, OTHER_AGENTS));
    let agents = [site.agent("ocp", &cluster.agent_user().config()), site.agent("dc1", &vcenter.agent_config())];
    let processes =
        [("server", site.server.id()), ("OpenShift agent", agents[0].id()), ("vSphere agent", agents[1].id())];
    let (length, started) = (Duration::from_secs(scaled(1_800) as u64), Instant::now());
    let (mut peaks, mut rounds) = (BTreeMap::<String, [u64; 3]>::new(), 0);

    // Even numbers are on Kubernetes, and odd ones VMs.
    while started.elapsed() < length {
        let (number, began) = (rounds, Instant::now());
        let vm = || system(number, "fractal: platform/vm@1.0.0, environment: dc1");
        site.apply(&if number % 2 == 0 { three_tier(number, "") } else { vm() });
        if let Some(older) = number.checked_sub(ALIVE) {
            wait_until_ready(&site, older..older + 1);
            if older % 2 == 0 {
                site.cli(&format!("run {} scale replicas=3", name(older))).ok();
                cluster.kubectl(&format!("delete service -A --wait=false -l fractald/system={}", name(older)));
            } else {
                vcenter.by_hand(
                    site.status(&name(older))["components"]["vm"]["outputs"]["name"].as_str().unwrap(),
                    "poweroff",
                );
            }
        }
        if let Some(oldest) = number.checked_sub(2 * ALIVE) {
            site.cli(&format!("delete system {} --confirm db --confirm vm", name(oldest))).ok();
        }
        let third = ((3.0 * began.duration_since(started).div_duration_f64(length)) as usize).min(2);
        let mut note = |what: String, value: u64| {
            let peak = &mut peaks.entry(what).or_default()[third];
            *peak = value.max(*peak);
        };
        for (process, id) in processes {
            note(format!("Memory of the {process}, MiB"), usage::resident_mib(id));
            note(format!("Open files of the {process}"), usage::open_files(id));
        }
        note(
            "Size of the store, MiB".to_owned(),
            (site.path("data/store.redb").metadata().unwrap().blocks() / 2048).max(1),
        );
        rounds += 1;
        std::thread::sleep(STEP.saturating_sub(began.elapsed()));
    }

    table.note(format!("Systems created, disturbed and deleted in {} minutes", length.as_secs() / 60), rounds);
    for (what, [first, second, last]) in peaks {
        // A count of a few moves by more than a tenth with one connection.
        let limit = ((second as f64 * GROWTH) as u64).max(second + 3);
        table.check(what, format!("{first}, {second}, {last}"), limit, last <= limit);
    }
}
