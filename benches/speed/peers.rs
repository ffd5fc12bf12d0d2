//! The same objects, made and changed by fractald, kubectl and OpenTofu, each on a new cluster.

use std::{
    fmt::{self, Display, Formatter},
    process::Command,
    time::Duration,
};

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    api::Api,
    support::{
        kube::{Cluster, User},
        lab::tool,
        site::run,
    },
    systems::{self, apply_all, scaled, three_tier, wait, wait_until_ready},
    table::{self, Table, shown},
    tofu::Tofu,
};

/// The components that an agent works on at once.
const CONCURRENCY: usize = 16;
const TOFUS_OWN: usize = 10;
const SYSTEMS: usize = 200;
const KINDS: &str =
    "namespaces,resourcequotas,networkpolicies,secrets,persistentvolumeclaims,services,statefulsets,deployments";

/// One system's objects, its namespace first.
pub type Objects = Vec<Value>;

/// From a tool's start.
#[derive(Clone, Copy)]
struct Finish {
    /// The API server has answered its last write.
    written: Duration,
    /// Every workload is ready, too.
    ready: Duration,
}

impl Display for Finish {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", shown(self.written), shown(self.ready))
    }
}

struct Times {
    create: Finish,
    change: Finish,
}

/// By the audit log, in which the user must have `writes` or more.
fn finish(cluster: &Cluster, user: &User, writes: usize, work: impl FnOnce()) -> Finish {
    let started = Timestamp::now();
    work();
    settle(cluster);
    let ends = |name: &str, resources: fn(&Value) -> bool| {
        let events = cluster.write_events_of(name).into_iter().filter(|it| resources(&it["objectRef"]["resource"]));
        let done = events.filter(|event| event["responseStatus"]["code"].as_u64() < Some(300));
        let ends = done.map(|event| event["stageTimestamp"].as_str().unwrap().parse::<Timestamp>().unwrap());
        Vec::from_iter(ends.filter_map(|end| Duration::try_from(end.duration_since(started)).ok()))
    };
    let own = ends(&user.name, |_| true);
    assert!(own.len() >= writes, "{} writes, and {writes} are needed", own.len());
    let written = own.into_iter().max().unwrap();
    let statuses = ends("controllers", |resource| resource == "deployments" || resource == "statefulsets");
    Finish { written, ready: statuses.into_iter().fold(written, Duration::max) }
}

fn settle(cluster: &Cluster) {
    let api = Api::of_cluster(cluster);
    let is_ready = |it: &Value| {
        it["status"]["readyReplicas"] == it["spec"]["replicas"]
            && it["status"]["observedGeneration"] == it["metadata"]["generation"]
    };
    let are_ready = |kind| api.get(&format!("apis/apps/v1/{kind}"))["items"].as_array().unwrap().iter().all(is_ready);
    // Looking costs the API server time.
    wait("every workload ready", Duration::from_secs(4), || are_ready("statefulsets") && are_ready("deployments"));
}

/// What the agent has sent: the fields of `found` that `owned` names.
fn owned_part(found: &Value, owned: &Value) -> Value {
    let names = owned.as_object().unwrap().iter().filter(|(name, _)| *name != ".");
    if names.clone().next().is_none() {
        return found.clone();
    }
    match found.as_array() {
        Some(items) => Value::from_iter(items.iter().filter_map(|item| {
            let names_it = |name: &str| {
                let key: Value = serde_json::from_str(&name[2..]).unwrap();
                key.as_object().map_or(key == *item, |key| key.iter().all(|(field, value)| item[field] == *value))
            };
            names.clone().find(|(name, _)| names_it(name)).map(|(_, inner)| owned_part(item, inner))
        })),
        None => {
            names.filter_map(|(name, inner)| Some((&name[2..], owned_part(found.get(&name[2..])?, inner)))).collect()
        }
    }
}

fn as_applied(cluster: &Cluster) -> Vec<Objects> {
    let mut systems = std::collections::BTreeMap::<String, Objects>::new();
    for found in cluster.list(&format!("{KINDS} -A -l fractald/id --show-managed-fields")) {
        let (metadata, managers) = (&found["metadata"], found["metadata"]["managedFields"].as_array().unwrap());
        let ours = managers.iter().find(|it| it["manager"] == "fractald").unwrap();
        let mut object = owned_part(&found, &ours["fieldsV1"]);
        (object["apiVersion"], object["kind"]) = (found["apiVersion"].clone(), found["kind"].clone());
        for field in ["name", "namespace"].into_iter().filter(|field| metadata[field].is_string()) {
            object["metadata"][field] = metadata[field].clone();
        }
        systems.entry(metadata["labels"]["fractald/system"].to_string()).or_default().push(object);
    }
    systems.into_values().collect()
}

fn is_web(object: &Value) -> bool {
    object["kind"] == "Deployment" && object["metadata"]["labels"]["fractald/component"] == "web"
}

fn scaled_up(systems: &[Objects]) -> Vec<Objects> {
    let mut systems = systems.to_vec();
    systems.iter_mut().flatten().filter(|it| is_web(it)).for_each(|web| web["spec"]["replicas"] = 3.into());
    systems
}

fn by_fractald(count: usize) -> (Times, Vec<Objects>) {
    let (site, cluster) = (systems::site(), Cluster::start());
    let user = cluster.agent_user();
    let agent = site.agent("ocp", &user.config());
    agent.wait_for_cycles(1);
    let step = |inputs: &str| {
        finish(&cluster, &user, count, || {
            apply_all(&site, 0..count, |number| three_tier(number, inputs));
            wait_until_ready(&site, 0..count);
        })
    };
    let (create, objects) = (step(""), as_applied(&cluster));
    (Times { create, change: step("replicas: 3") }, objects)
}

/// Each of so many processes gets its share of the systems.
fn by_kubectl(systems: &[Objects], processes: usize) -> Finish {
    let (cluster, directory) = (Cluster::start(), tempfile::tempdir().unwrap());
    let user = cluster.agent_user();
    let files = Vec::from_iter(systems.chunks(systems.len().div_ceil(processes)).enumerate().map(|(index, share)| {
        let file = directory.path().join(format!("{index}.json"));
        std::fs::write(&file, json!({"apiVersion": "v1", "kind": "List", "items": share.concat()}).to_string())
            .unwrap();
        file
    }));
    let apply = |file: &std::path::Path, flags: &[&str]| {
        let mut command = Command::new(tool("kubectl"));
        command.env_clear().env("KUBECONFIG", &user.kubeconfig).env("KUBECACHEDIR", directory.path());
        run(command.args(["apply", "--server-side", "-f"]).arg(file).args(flags), b"")
    };
    // It fills the cache of the cluster's APIs, which a running agent has too.
    apply(&files[0], &["--dry-run=server", "--selector=fractald/id=none"]);
    finish(&cluster, &user, systems.concat().len(), || {
        std::thread::scope(|scope| files.iter().for_each(|file| drop(scope.spawn(|| apply(file, &[]).ok()))));
    })
}

/// Also how long it takes to put one Deployment back, at the agent's concurrency.
fn by_tofu(systems: &[Objects], parallelism: usize) -> (Times, Option<Duration>) {
    let cluster = Cluster::start();
    let user = cluster.agent_user();
    let tofu = Tofu::new(&user.kubeconfig, parallelism);
    let step = |systems: &[Objects], writes| {
        tofu.write(systems);
        finish(&cluster, &user, writes, || tofu.apply())
    };
    let times =
        Times { create: step(systems, systems.concat().len()), change: step(&scaled_up(systems), systems.len()) };
    if parallelism != CONCURRENCY {
        return (times, None);
    }
    let web = &systems[0].iter().find(|it| is_web(it)).unwrap()["metadata"];
    let web = format!("deployment/{} -n {}", web["name"].as_str().unwrap(), web["namespace"].as_str().unwrap());
    cluster.kubectl(&format!("scale --replicas 5 {web}"));
    let repair = finish(&cluster, &user, 1, || tofu.apply()).written;
    assert_eq!(cluster.get(&web)["spec"]["replicas"], 3);
    (times, Some(repair))
}

fn creating(systems: &[Objects]) -> String {
    format!("Create {} objects of {} systems", systems.concat().len(), systems.len())
}

pub fn beside_kubectl(table: &mut Table) {
    let (ours, systems) = by_fractald(scaled(SYSTEMS));
    table.note(format!("{}: fractald", creating(&systems)), ours.create);
    let floor = by_kubectl(&systems, CONCURRENCY);
    table.note(format!("kubectl, {CONCURRENCY} at once"), floor);
    table.note("kubectl by default, 1 at once", by_kubectl(&systems, 1));
    compare(table, "fractald against kubectl", ours.create, floor, 1.25);
}

fn compare(table: &mut Table, work: &str, ours: Finish, theirs: Finish, target: f64) {
    table.ratio(format!("{work}: written"), ours.written.div_duration_f64(theirs.written), target);
    table.ratio(format!("{work}: ready"), ours.ready.div_duration_f64(theirs.ready), target);
}

pub fn beside_tofu(table: &mut Table) {
    let (ours, systems) = by_fractald(scaled(SYSTEMS));
    table.note(format!("{}: fractald", creating(&systems)), ours.create);
    table.note("Change one field in each: fractald", ours.change);
    let [tofu, _] = [(CONCURRENCY, ""), (TOFUS_OWN, " by default")].map(|(parallelism, which)| {
        let (times, repair) = by_tofu(&systems, parallelism);
        let rows = [("Create", times.create), ("Change", times.change)].map(|(work, time)| (work, time.to_string()));
        for (work, time) in rows.into_iter().chain(repair.map(|time| ("Repair one object", shown(time)))) {
            table.note(format!("{work}: OpenTofu{which}, {parallelism} at once"), time);
        }
        times
    });
    compare(table, "Create, fractald against OpenTofu", ours.create, tofu.create, 0.33);
    compare(table, "Change, fractald against OpenTofu", ours.change, tofu.change, 0.2);
}

/// As [`beside_tofu`] last wrote it down.
pub fn tofus_repair() -> Duration {
    table::recorded(&format!("Repair one object: OpenTofu, {CONCURRENCY} at once"))
}
