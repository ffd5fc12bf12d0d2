//! One agent with a thousand systems on Kubernetes: how soon it acts, and what it costs while nothing happens.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use serde_json::json;

use crate::{
    api::Api,
    peers,
    support::kube::Cluster,
    systems::{self, apply_all, scaled, three_tier, timed, wait, wait_until_ready},
    table::{Table, shown},
    usage,
};

/// Between samples, in which the controllers replace the pods.
const PAUSE: Duration = Duration::from_millis(250);

pub fn measure(table: &mut Table) {
    let (count, site, cluster) = (scaled(1_000), systems::site(), Cluster::start());
    let (user, kube) = (cluster.agent_user(), Api::of_cluster(&cluster));
    let agent = site.agent("ocp", &user.config());
    let created = timed(|| {
        apply_all(&site, 0..count, |number| three_tier(number, ""));
        wait_until_ready(&site, 0..count);
    });
    table.note(format!("{count} three-tier systems, until all are `Ready`"), shown(created));

    let mut webs = kube.get("apis/apps/v1/deployments?labelSelector=fractald/component=web")["items"].take();
    let webs = Vec::from_iter(webs.as_array_mut().unwrap().iter().map(|web| {
        let [namespace, name] = ["namespace", "name"].map(|field| web["metadata"][field].as_str().unwrap());
        format!("apis/apps/v1/namespaces/{namespace}/deployments/{name}")
    }));
    // Each from its cause to a moment of the agent's one write, by the audit log.
    let samples = |first: usize, replicas: u32, moment: &str, cause: &dyn Fn(usize)| {
        let earlier = cluster.write_events(&user).len();
        let starts = Vec::from_iter((first..count).step_by(5).map(|number| {
            let started = Timestamp::now();
            cause(number);
            sleep(PAUSE);
            wait("the write", PAUSE, || kube.get(&webs[number])["spec"]["replicas"] == replicas);
            started
        }));
        let mut writes = cluster.write_events(&user).split_off(earlier);
        // A write that a controller has overtaken is made again.
        writes.retain(|write| write["responseStatus"]["code"] == 200);
        assert_eq!(writes.len(), starts.len());
        let ends = writes.iter().map(|write| write[moment].as_str().unwrap().parse::<Timestamp>().unwrap());
        Vec::from_iter(ends.zip(starts).map(|(end, start)| Duration::try_from(end.duration_since(start)).unwrap()))
    };
    let drift = |number: usize| drop(kube.patch(&webs[number], &json!({"spec": {"replicas": 1}})));
    let repair = table.p99(
        "Find and repair one drifted object",
        samples(0, 2, "stageTimestamp", &drift),
        Duration::from_secs(1),
    );
    table.ratio("That p99 against OpenTofu's repair among 200", repair.div_duration_f64(peers::tofus_repair()), 0.02);
    let change = |number: usize| drop(site.apply(&three_tier(number, "replicas: 3")));
    let changes = samples(1, 3, "requestReceivedTimestamp", &change);
    table.p99("From `apply` to the agent's first write", changes, Duration::from_millis(100));

    wait_until_ready(&site, 0..count);
    let (reads, admin) = (|| agent.log().matches("full read finished").count(), Api::admin(&site));
    let next_read = || {
        let before = reads();
        wait("a full read", Duration::from_secs(1), || reads() > before);
    };
    let writes = || (cluster.writes(&user).len(), admin.get("audit/head"));
    next_read();
    table.note("The agent's peak memory until here", format!("{} MiB", usage::peak_mib(agent.id())));
    usage::forget_peak(agent.id());
    let (started, used, written) = (Instant::now(), usage::cpu_time(agent.id()), writes());
    next_read();
    let (cycle, used) = (started.elapsed(), usage::cpu_time(agent.id()) - used);
    let (share, now) = (100.0 * used.div_duration_f64(cycle), writes());
    let work = format!("Quiet for {}, from one full read to the next: writes to the cluster", shown(cycle));
    table.check(work, now.0 - written.0, 0, now.0 == written.0);
    table.check(
        "Quiet: the audit trail",
        if now.1 == written.1 { "Unchanged" } else { "Longer" },
        "Unchanged",
        now.1 == written.1,
    );
    table.check("Quiet: the agent's CPU", format!("{share:.2}% of a core"), "1%", share < 1.0);
    table.memory("Quiet: the agent's peak memory", usage::peak_mib(agent.id()), 100);
    table.note("Of that, pages of the program's file", format!("{} MiB", usage::mapped_mib(agent.id())));
}
