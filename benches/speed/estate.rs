//! One agent with a thousand systems on Kubernetes: how soon it acts, and what it costs while nothing happens.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use serde_json::json;

use crate::{
    api::Api,
    peers,
    support::kube::Cluster,
    systems::{self, apply_all, scaled, three_tier, timed, wait, wait_until_ready},
    table::{Table, shown},
    usage,
};

const GLANCE: Duration = Duration::from_millis(2);
/// Between samples, in which the controllers replace the pods.
const PAUSE: Duration = Duration::from_millis(300);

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
    let until_scaled = |number: usize, replicas: u32, cause: &dyn Fn()| {
        sleep(PAUSE);
        timed(|| {
            cause();
            wait("the write", GLANCE, || kube.get(&webs[number])["spec"]["replicas"] == replicas);
        })
    };
    let drift =
        |number: usize| until_scaled(number, 2, &|| drop(kube.patch(&webs[number], &json!({"spec": {"replicas": 1}}))));
    let repair = table.p99(
        "Find and repair one drifted object",
        (0..count).step_by(5).map(drift).collect(),
        Duration::from_secs(1),
    );
    table.ratio("That p99 against OpenTofu's repair among 200", repair.div_duration_f64(peers::tofus_repair()), 0.02);
    let change = |number: usize| until_scaled(number, 3, &|| drop(site.apply(&three_tier(number, "replicas: 3"))));
    table.p99(
        "From `apply` to the agent's write",
        (1..count).step_by(5).map(change).collect(),
        Duration::from_millis(100),
    );

    wait_until_ready(&site, 0..count);
    let (reads, admin) = (|| agent.log().matches("full read finished").count(), Api::admin(&site));
    let next_read = || {
        let before = reads();
        wait("a full read", Duration::from_secs(1), || reads() > before);
    };
    let writes = || (cluster.writes(&user).len(), admin.get("audit/head"));
    next_read();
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
    table.memory("The agent's peak memory over all of this", usage::peak_mib(agent.id()), 100);
}
