//! Rollouts, history and approvals through the CLI, with a real server, agent and vCenter simulator.

use serde_json::Value;

use crate::support::{
    SETUP, Site, eventually,
    site::{fractald, run},
    vcenter::Vcenter,
};

const SYSTEMS: usize = 200;
const RECONFIGURE: &str = "ReconfigureDVPortgroup_Task";

/// A port group of its own, whose tag makes each version one write.
fn segment(version: &str, more: &str, rollout: &str) -> String {
    let net =
        format!("type: NetworkAndCompute.VirtualNetwork, parameters: {{network: apps}}, tags: {{release: v{version}}}");
    format!(
        "{{apiVersion: fractal/v1, kind: Fractal, metadata: {{group: platform, name: segment, version: {version}}}, \
         spec: {{rollout: {{{rollout}}}, blueprint: {{components: {{net: {{{net}}}, {more}}}}}}}}}\n---\n"
    )
}

fn system(name: &str, versions: &str) -> String {
    format!(
        "{{apiVersion: fractal/v1, kind: LiveSystem, metadata: {{group: shop, name: {name}}}, \
         spec: {{fractal: platform/segment@{versions}, environment: dc1}}}}\n---\n"
    )
}

/// How many systems are at each revision and version.
fn census(site: &Site) -> Vec<(String, usize)> {
    let mut census = std::collections::BTreeMap::new();
    for view in site.get("systems")["items"].as_array().unwrap().iter().map(|it| &it["status"]) {
        let version = view["versions"]["platform/segment@^1"].as_str().unwrap();
        *census.entry(format!("revision {} of {version}", view["revision"])).or_default() += 1;
    }
    census.into_iter().collect()
}

#[test]
fn a_good_version_reaches_200_systems_across_a_crash_and_a_bad_one_stops_at_the_canary() {
    let (vcenter, mut site) = (Vcenter::start(), Site::start());
    site.apply(SETUP);
    let _agent = site.agent("dc1", &format!("resyncInterval: 1h\n{}", vcenter.agent_config()));
    let followers = String::from_iter((0..SYSTEMS).map(|index| system(&format!("s{index:03}"), "^1")));
    site.apply(&(segment("1.0.0", "", "") + &followers));
    let is_ready = |list: &Value| list["items"].as_array().unwrap().iter().all(|it| it["status"]["phase"] == "Ready");
    vcenter.wait_for_calls("AddDVPortgroup_Task", SYSTEMS);
    eventually("all systems ready", || is_ready(&site.get("systems")), |ready| *ready);

    let waves = "soak: 1s, waves: [{size: 10%, pause: true}, {size: 60%, pause: true}]";
    let told = site.apply(&segment("1.1.0", "", waves));
    assert!(told.contains("of 200, 200 change") && told.contains("1 (canary), 20 (pause), 120 (pause), 59"), "{told}");
    let rollout = |site: &Site| site.get("rollouts")["items"][0].take();
    eventually("the first pause", || rollout(&site), |it| it["state"] == "Paused");
    assert_eq!(vcenter.calls(RECONFIGURE), 21);

    // The pause after this wave keeps the crash ahead of the last one, however slow this test is.
    site.cli("rollout resume segment-1").ok();
    eventually("the wave begin", || rollout(&site), |it| it["counts"]["Pending"] != 179);
    site.restart_server();
    eventually("the second pause", || rollout(&site), |it| it["state"] == "Paused" && it["wavesDone"] == 3);
    assert_eq!(census(&site), [("revision 1 of 1.0.0".to_owned(), 59), ("revision 2 of 1.1.0".to_owned(), 141)]);
    site.cli("rollout resume segment-1 --wait --timeout 90s").ok();
    assert_eq!(census(&site), [("revision 2 of 1.1.0".to_owned(), SYSTEMS)]);
    assert_eq!(vcenter.calls(RECONFIGURE), SYSTEMS);

    // The simulator plays no guest here, so the database never says that it is up.
    let database = "db: {type: Storage.PaaS.PostgreSQL, protected: false}";
    let told = site.try_apply(&segment("1.2.0", database, "readyWithin: 4s"), "--wait --timeout 90s").refused();
    assert!(
        told.contains("is RolledBack: the canary failed") && told.contains("shop/s000: it was not ready"),
        "{told}"
    );
    site.wait_for_phase("s000", "Ready");
    assert_eq!(census(&site), [("revision 2 of 1.1.0".to_owned(), SYSTEMS - 1), ("revision 4 of 1.1.0".to_owned(), 1)]);
    assert!(vcenter.vms().is_empty());
}

#[test]
fn an_operator_previews_moves_compares_rolls_back_and_meets_a_gate() {
    let site = Site::start();
    let documents = [SETUP, "\n---\n", &segment("1.0.0", "", ""), &segment("1.1.0", "", ""), &system("a", "1.0.0")];
    site.apply(&(documents.concat() + &system("b", "1.0.0")));
    let mut transcript = String::new();
    let mut show = |line: &str| {
        let ran = site.cli(line);
        transcript +=
            &format!("$ fractald {line}{}\n{}{}\n", if ran.success { "" } else { "  (fails)" }, ran.stdout, ran.stderr);
    };
    show("rollout segment --wave 0 --dry-run");
    show("rollout segment --from ^1 --soak 10m --dry-run");
    show("rollout segment@1.1.0 --reason CHG-1");
    eventually("a wait for the agent", || site.get("rollout segment-1"), |it| it["state"] == "Waiting");
    show("describe rollout segment-1");
    show("rollout abort segment-1 --reason no-agent");
    show("rollout wait segment-1");
    show("diff a");
    show("rollback a --reason mistake");
    show("history a");
    show("rollback a --lift");

    let user = "\n---\n{apiVersion: fractal/v1, kind: User, metadata: {name: cab}}";
    site.apply(
        &(SETUP.replace("provider: vSphere", "provider: vSphere\n  approval: {approvers: {users: [cab]}}") + user),
    );
    show("delete system b --reason retired");
    show("describe approval change-1");
    show("approve change-1");
    show("reject change-1");
    let times = regex::Regex::new(r"\d{4}-\d\d-\d\dT[\d:]{8}Z").unwrap();
    insta::assert_snapshot!(times.replace_all(&transcript, "YYYY-MM-DDThh:mm:ssZ"));
}

#[test]
fn a_change_waits_at_the_gate_until_a_service_account_answers() {
    let site = Site::start();
    site.apply(&[SETUP, "\n---\n", &segment("1.0.0", "", ""), &system("a", "1.0.0")].concat());
    let gate = "provider: vSphere\n  approval: {approvers: {serviceAccounts: [platform/tickets]}}";
    let account = "\n---\n{apiVersion: fractal/v1, kind: ServiceAccount, metadata: {group: platform, name: tickets}}";
    site.apply(&(SETUP.replace("provider: vSphere", gate) + account));
    let secret = site.cli("secret create platform/tickets").ok();
    let admin: Value = serde_saphyr::from_str(&std::fs::read_to_string(site.path("data/admin.yaml")).unwrap()).unwrap();
    site.write("ca.pem", admin["ca"].as_str().unwrap());
    for (name, change, verdict, systems_left) in [
        ("change-1", "release a", "reject", 1),
        ("change-2", "delete system a", "reject", 1),
        ("change-3", "delete system a", "approve", 0),
    ] {
        let waited = std::thread::scope(|scope| {
            let waiting = scope.spawn(|| site.cli(&format!("{change} --wait --timeout 90s")));
            eventually(name, || site.cli(&format!("get approval {name}")), |ran| ran.success);
            let mut answer = fractald(&site.path("."));
            answer.env_remove("FRACTAL_CONFIG").env("FRACTAL_SERVER", &site.url).env("FRACTAL_CA_FILE", "ca.pem");
            run(answer.env("FRACTAL_SECRET", secret.trim()).args([verdict, name, "--comment", "CHG-7"]), b"").ok();
            waiting.join().unwrap()
        });
        assert_eq!(waited.success, systems_left == 0, "{waited:?}");
        assert_eq!(waited.stderr.contains("rejected by serviceaccount:platform/tickets: CHG-7"), !waited.success);
        assert_eq!(site.get("systems")["items"].as_array().unwrap().len(), systems_left);
    }
}
