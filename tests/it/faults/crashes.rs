//! A system is created, updated, rolled out to and deleted, with a crash before and after each write.

use serde_json::Value;

use super::{
    commits::Commits,
    on_both,
    platform::{Platform, Rig},
    victim::Victim,
};
use crate::support::{Site, document};

fn live<P: Platform>(Rig { site, platform, .. }: &Rig<P>, victim: &Victim, name: &str) {
    let fractal = |version: &str, gib: &str| {
        let interface = "interface: {inputs: {size: {type: integer}}}, rollout: {soak: 1s}";
        let spec = format!("{interface}, blueprint: {{components: {{{}}}}}", P::WHOLE.replace("GIB", gib));
        document("Fractal", &format!("group: shop, name: whole, version: {version}"), &spec)
    };
    let system = |size: u64| {
        let spec = format!("fractal: shop/whole@^1, environment: {}, inputs: {{size: {size}}}", P::ENVIRONMENT);
        document("LiveSystem", &format!("group: shop, name: {name}"), &spec)
    };
    // It is asked for until it is acknowledged, and never after that.
    let apply = |documents: String| victim.wait("an answer", || site.try_apply(&documents, ""), |ran| ran.success);
    let list = |kind: &str| {
        let listed = site.cli(&format!("get {kind} -o json")).stdout;
        serde_json::from_str::<Value>(&listed).unwrap_or_default()["items"].take()
    };
    let ready_at = |revision: u64| {
        let is_it = |status: &Value| status["phase"] == "Ready" && status["revision"] == revision;
        victim.wait(&format!("revision {revision} ready"), || list("systems")[0]["status"].clone(), is_it);
    };
    let mut earlier = 0;
    let mut step = || {
        let writes = victim.passed().split_off(earlier);
        earlier += writes.len();
        writes
    };

    apply(fractal("1.0.0", "1") + &system(2));
    ready_at(1);
    platform.assert_whole(name, 2, 1);
    let (resources, created) = (platform.resources(name), step());

    apply(system(1));
    ready_at(2);
    platform.assert_whole(name, 1, 1);
    let updated = step();

    apply(fractal("1.1.0", "2"));
    let rollouts = victim.wait("the Rollout's end", || list("rollouts"), |all| all[0]["state"] == "Completed");
    assert_eq!(rollouts.as_array().unwrap().len(), 1);
    ready_at(3);
    platform.assert_whole(name, 1, 2);
    assert_eq!(platform.resources(name), resources);
    victim.wait("no drift on record", || list("drift"), |drift| drift.as_array().is_some_and(Vec::is_empty));
    let rolled_out = step();

    let delete = || site.cli(&format!("delete system {name} {}", P::CONSENT));
    victim.wait("an answer", delete, |ran| ran.success || list("systems") == Value::Array(Vec::new()));
    victim.wait("no system", || list("systems"), |all| all.as_array().is_some_and(Vec::is_empty));
    assert_eq!(platform.resources(name), [""; 0]);
    victim.wait("a whole audit trail", || site.cli("audit verify"), |ran| ran.success);

    let (steps, kills) = ([created, updated, rolled_out, step()], victim.assert_crashed_around_each());
    println!("{name} on {}: {kills} crashes, around these writes: {steps:#?}", P::ENVIRONMENT);
    assert!(steps.iter().all(|writes| !writes.is_empty()));
}

fn agent_crashes<P: Platform>() {
    let (rig, agent) = Rig::<P>::start("1h");
    let _armed = rig.proxy.victim().arm(agent);
    live(&rig, rig.proxy.victim(), "agent-crashes");
    // The platform's own count shows that no write went by without its crashes.
    assert_eq!(rig.platform.writes(), rig.proxy.victim().passed().len());
}

#[test]
fn an_agent_that_is_killed_before_and_after_each_write_converges() {
    on_both!(agent_crashes);
}

fn server_crashes<P: Platform>() {
    let commits = Commits::start();
    let (mut rig, agent) = Rig::<P>::on(Site::with_server_options(&["--store", &commits.store()]), "1h");
    agent.wait_for_log("has the lease");
    rig.site.server.kill();
    let before = commits.revision();
    let _armed = commits.victim.arm(rig.site.spawn_server());
    live(&rig, &commits.victim, "server-crashes");

    // The store's own log shows that no commit but a heartbeat's went by without its crashes.
    let (written, crashed) = (commits.written_since(&before), commits.victim.passed().join(" "));
    assert!(!written.is_empty());
    for kind in &written {
        let crashes = crashed.split(' ').filter(|it| it == kind).count();
        assert!(crashes >= written.iter().filter(|it| *it == kind).count(), "a {kind} was written without a crash");
    }
}

#[test]
fn a_server_that_is_killed_before_and_after_each_commit_loses_nothing_and_converges() {
    on_both!(server_crashes);
}
