//! Applying, reading and deleting documents, with no agent.

use serde_json::json;

use crate::support::{
    SETUP, Site, THREE_TIER, billing, eventually,
    site::{fractald, run},
    storefront,
};

#[test]
fn documents_apply_in_any_order_and_again_without_effect() {
    let site = Site::start();
    let reversed = Vec::from_iter(storefront().rsplit("---\n").map(str::to_owned)).join("---\n");
    assert_eq!(site.apply(&reversed).matches(" created\n").count(), 6);
    let audit = site.get("audit");
    assert_eq!(audit["items"].as_array().unwrap().iter().filter(|entry| entry["actor"] == "admin").count(), 6);

    assert_eq!(site.apply(&storefront()).matches(" unchanged\n").count(), 6);
    assert_eq!(site.get("audit"), audit);
    let status = site.status("storefront");
    assert_eq!(
        (&status["phase"], &status["components"]["db"]["offer"]),
        (&json!("Pending"), &json!("Storage.PaaS.OpenshiftPostgreSQL"))
    );
    // It can name a cause only if its first read ends within that second.
    let wait = || site.try_apply(&storefront(), "--wait --timeout 1s").refused();
    let timeout = eventually("a cause", wait, |timeout| timeout.contains(" is Pending"));
    assert!(timeout.contains("shop/storefront web is Pending: Environment `ocp` has no agent yet"), "{timeout}");
}

#[test]
fn all_errors_are_shown_together_and_nothing_is_stored() {
    let site = Site::start();
    std::fs::create_dir(site.path("docs")).unwrap();
    site.write(
        "docs/1.yaml",
        format!("{SETUP}---\napiVersion: fractal/v1\nkind: ResourceGroup\nmetadata: {{name: shop}}\n"),
    );
    site.write(
        "docs/2.yaml",
        billing()
            .split_once(SETUP)
            .unwrap()
            .1
            .replace("environment: dc1", "environment: dc1\n  inputs: {memory: 16GB}"),
    );
    site.write(
        "docs/3.yaml",
        storefront().split_once(SETUP).unwrap().1.replace("{LOG_LEVEL: info}", "{PORT: 8080}\n    replica: 3"),
    );
    site.write("docs/4.yaml", "apiVersion: fractal/v1\nkind: Environment\nmetadata: {name: My_Site}\nspec: {provder: vSphere, networks: {a: {vlan: 010}}}\n");
    site.write("docs/notes.txt", "not a document");
    let errors = site.cli("apply -f docs").refused();
    insta::assert_snapshot!(errors);
    assert_eq!(site.cli("validate -f docs").refused(), errors);
    assert_eq!(site.get("resourcegroups"), json!({"items": []}));
}

#[test]
fn what_yaml_reads_as_a_boolean_or_a_number_never_becomes_other_text() {
    let site = Site::start();
    let slips = [("{LOG_LEVEL: info}", "{DEBUG: true}"), ("version: 1.0.0", "version: 1.10"), (r#""16""#, "16.10")];
    for (right, slip) in slips {
        let refusal = site.try_apply(&storefront().replacen(right, slip, 1), "").refused();
        assert!(refusal.contains(slip) && refusal.contains("quotes"), "{refusal}");
    }
}

#[test]
fn validate_needs_no_server_and_says_what_it_could_not_check() {
    let directory = tempfile::tempdir().unwrap();
    let validate = |text: &str| run(fractald(directory.path()).args(["validate", "-f", "-"]), text.as_bytes());
    assert_eq!(validate(&storefront()).ok(), "6 documents are valid\n");
    let partial = storefront().split_once(SETUP).unwrap().1.to_owned();
    assert!(validate(&partial).stderr.contains("Environment `ocp` is not in these files"));
    assert!(
        validate(&partial.replace("    image: registry", "    imge: registry"))
            .refused()
            .contains("did you mean `image`?")
    );
    assert!(validate("# nothing\n---\n").refused().contains("no document in <stdin>"));
}

#[test]
fn a_published_version_is_immutable_and_needs_a_share() {
    let site = Site::start();
    site.apply(&storefront());
    let edited = site.try_apply(&THREE_TIER.replace("maximum: 6", "maximum: 9"), "").refused();
    assert!(edited.contains("versions are immutable") && edited.contains("replicas.maximum"), "{edited}");
    site.apply(&THREE_TIER.replace("1.0.0", "1.10.0"));
    site.apply(&THREE_TIER.replace("1.0.0", "1.9.0"));
    assert_eq!(site.get("FRACTAL three-tier")["metadata"]["version"], "1.10.0");
    site.cli("delete fractal three-tier@1.9.0").ok();
    let again = THREE_TIER.replace("1.0.0", "1.9.0");
    assert!(
        site.try_apply(&again.replace("maximum: 6", "maximum: 9"), "").refused().contains("versions are immutable")
    );
    assert!(site.apply(&again).contains("created"));
    let unshared = storefront().replace("with: [shop]", "with: []").replace("name: storefront", "name: second");
    assert!(site.try_apply(&unshared, "").refused().contains("does not share `three-tier` with `shop`"));
}

#[test]
fn what_get_prints_applies_again_unless_it_is_out_of_date() {
    let site = Site::start();
    let awkward =
        r#"{A: "no", B: "010", C: "1.10", D: "a: b\n#c ", E: "\e[2J", F: "${x}", G: "", H: "~", I: "1e3", J: "0x1F"}"#;
    site.apply(&storefront().replace("{LOG_LEVEL: info}", awkward));
    site.cli("run storefront scale replicas=3").ok();
    for what in ["system storefront", "systems", "fractals", "environments", "resourcegroups"] {
        for format in ["yaml", "json"] {
            let applied = site.apply(&site.cli(&format!("get {what} -o {format}")).ok());
            assert!(applied.lines().all(|line| line.ends_with("unchanged")), "{applied}");
        }
    }
    assert!(!site.cli("describe system storefront").ok().contains('\u{1b}'));
    let copy = site.cli("get system shop/storefront -o yaml").ok();
    site.cli("run storefront scale replicas=4").ok();
    assert!(site.try_apply(&copy, "").refused().contains("is at generation 3, and this is a copy of generation 2"));
}

#[test]
fn operations_are_previewed_governed_and_kept() {
    let site = Site::start();
    site.apply(&storefront());
    let operations = || site.get("system storefront -g shop")["spec"]["operations"].take();
    assert!(site.cli("run storefront scale replicas=4 --dry-run").ok().contains("replicas: 2 -> 4 (in-place)"));
    assert!(site.cli("run storefront scale replicas=7").refused().contains("at most six replicas"));
    assert!(site.cli("run storefront scale replicas=many").refused().contains("is not of type \"integer\""));
    assert!(site.cli("run storefront scael").refused().contains("did you mean `scale`?"));
    assert!(site.cli("run storefront scale").refused().contains("`replicas` is required"));
    assert_eq!(operations(), json!(null));

    site.cli("run storefront scale replicas=3").ok();
    site.cli("run storefront scale replicas=4").ok();
    site.apply(&storefront());
    assert_eq!(operations(), json!([{"name": "scale", "arguments": {"replicas": 4}}]));
    let edited = storefront().replace("    env: {LOG", "    replicas: 5\n    env: {LOG");
    assert!(site.try_apply(&edited, "").refused().contains("add `operations: []`"));
    assert!(site.apply(&format!("{edited}  operations: []\n")).contains("replicas: 4 -> 5"));
}

#[test]
fn deleting_needs_consent_for_data_and_is_refused_for_what_is_in_use() {
    let site = Site::start();
    site.apply(&storefront());
    for used in ["fractal three-tier", "environment ocp", "resourcegroup shop"] {
        assert!(site.cli(&format!("delete {used}")).refused().contains("in use by LiveSystem `shop/storefront`"));
    }
    assert!(site.cli("delete system storefront --dry-run").ok().contains("destructive, needs --confirm db"));
    assert!(site.cli("delete system storefront --confirm web").refused().contains("add `--confirm db`"));
    assert_eq!(site.status("storefront")["phase"], "Pending");
    // No agent has ever been told of it, so there is nothing to wait for.
    site.cli("delete system storefront --confirm db --wait").ok();
    for unused in ["fractal three-tier@1.0.0", "environment ocp", "resourcegroup shop"] {
        site.cli(&format!("delete {unused}")).ok();
        assert!(site.cli(&format!("get {unused}")).refused().contains("there is no"));
    }
}

#[test]
fn concurrent_writes_are_all_kept_and_survive_a_kill() {
    let mut site = Site::start();
    site.apply(&storefront());
    std::thread::scope(|scope| {
        for index in 0..8 {
            let site = &site;
            scope.spawn(move || site.apply(&storefront().replace("name: storefront", &format!("name: s{index}"))));
            scope.spawn(move || {
                site.apply(
                    &storefront().replace(":1.4.2", &format!(":2.{index}")).replace("name: storefront", "name: shared"),
                )
            });
        }
    });
    site.restart_server();
    assert_eq!(site.get("systems")["items"].as_array().unwrap().len(), 10);
    assert_eq!(site.get("system shared")["metadata"]["generation"], 8);
    assert!(site.cli("server --data-dir data --listen 127.0.0.1:0").refused().contains("another fractald server"));
    assert!(site.server.stop().success());
    assert!(site.cli("get systems").refused().contains("cannot reach the server"));
}

#[test]
fn input_past_a_limit_is_refused() {
    let site = Site::start();
    for (what, text, expected) in crate::support::past_limits() {
        let errors = site.try_apply(&text, "").refused();
        assert!(errors.contains(expected), "{what}: {errors}");
    }
    let components: String = (0..997).map(|n| format!("      c{n}: {{type: Compute.PaaS.Kubernetes}}\n")).collect();
    let large = storefront().replace("    components:\n", &format!("    components:\n{components}"));
    let system = large.rsplit("---\n").next().unwrap();
    let more: String = (0..20).map(|n| format!("---\n{}", system.replace("storefront}", &format!("s{n}}}")))).collect();
    assert!(site.try_apply(&format!("{large}{more}"), "").refused().contains("limit of 20000 components"));
}
