//! Links that cross Environments: order, credentials, and users' secrets.

use serde_json::Value;

use super::*;
use crate::model::api::Rotate;

pub(super) const PG: &str =
    "{apiVersion: fractal/v1, kind: Environment, metadata: {name: pg}, spec: {provider: PostgreSQL, groups: [shop]}}";

/// The example, with its database in `pg`.
pub(super) fn split(name: &str, replicas: u32) -> String {
    shop(name, replicas).replace("environment: ocp", "environment: ocp, placement: {db: pg}")
}

/// `shop/s`, of these components. `db` is in `pg`.
fn made_of(version: u32, components: &str) -> String {
    let fractal = format!("metadata: {{group: shop, name: f, version: {version}.0.0}}");
    format!(
        "{{apiVersion: fractal/v1, kind: Fractal, {fractal}, spec: {{blueprint: {{components: {{{components}}}}}}}}}\n---\n\
         {{apiVersion: fractal/v1, kind: LiveSystem, metadata: {{group: shop, name: s}}, \
         spec: {{fractal: shop/f@{version}.0.0, environment: ocp, placement: {{db: pg}}}}}}"
    )
}

/// `shop/data`, which exports a database in `site`.
pub(super) fn exporter(site: &str) -> String {
    format!(
        "{{apiVersion: fractal/v1, kind: Fractal, metadata: {{group: shop, name: data, version: 1.0.0}}, spec: \
         {{interface: {{exports: {{main: {{component: db}}}}}}, blueprint: {{components: {{{DB}}}}}}}}}\n---\n\
         {{apiVersion: fractal/v1, kind: LiveSystem, metadata: {{group: shop, name: data}}, spec: \
         {{fractal: shop/data@1.0.0, environment: {site}, grants: [{{export: main, groups: [shop]}}]}}}}"
    )
}

/// A system in `site` whose workload links to that export.
pub(super) fn importer(name: &str, site: &str) -> String {
    let web = workload("web", LINK);
    format!(
        "{{apiVersion: fractal/v1, kind: Fractal, metadata: {{group: shop, name: importer, version: 1.0.0}}, spec: \
         {{interface: {{imports: {{db: {{}}}}}}, blueprint: {{components: {{{web}}}}}}}}}\n---\n\
         {{apiVersion: fractal/v1, kind: LiveSystem, metadata: {{group: shop, name: {name}}}, spec: \
         {{fractal: shop/importer@1.0.0, environment: {site}, imports: {{db: shop/data/main}}}}}}"
    )
}

const DB: &str = "db: {type: Storage.PaaS.PostgreSQL}";
const LINK: &str = "links: [{to: db, kind: storage}]";

fn workload(name: &str, rest: &str) -> String {
    format!("{name}: {{type: CustomWorkloads.Workload, parameters: {{image: app}}, {rest}}}")
}

/// `ocp` is served from the seat `a`, and `pg` from `p`, each with a seed of its own.
struct Estate {
    simulation: Simulation,
    principals: [Principal; 2],
    agents: [Option<Agent>; 2],
}

const OCP: usize = 0;
const POSTGRES: usize = 1;

impl Estate {
    async fn with(documents: &str) -> Self {
        let simulation = Simulation::start(1).await;
        simulation.apply(&format!("{PG}\n---\n{documents}"), &[]).await.unwrap();
        let principals = [simulation.enroll("ocp").await, simulation.enroll("pg").await];
        let mut estate = Self { simulation, principals, agents: [None, None] };
        estate.start(OCP, 1);
        estate
    }

    async fn ready(documents: &str) -> Self {
        let mut estate = Self::with(documents).await;
        estate.start(POSTGRES, 2);
        estate.simulation.expect(20, "s", Phase::Ready).await;
        estate.simulation.writes();
        estate
    }

    fn start(&mut self, site: usize, seed: u8) {
        let agent = self.simulation.agent(["ocp", "pg"][site], &self.principals[site], ["a", "p"][site], seed);
        self.agents[site] = Some(agent);
    }

    async fn message(&self, component: &str) -> String {
        self.simulation.status("s").await.components[component].message.clone()
    }

    /// The password that `web` has, which must be the one that `db` admits.
    fn password(&self) -> String {
        let uses = self.simulation.field("web", "uses");
        let (username, password) = uses.as_object().unwrap().iter().next().unwrap();
        assert_eq!(self.simulation.field("db", "admits")[username], *password);
        password.as_str().unwrap().to_owned()
    }

    async fn assert_no_drift(&self) {
        assert_eq!(self.simulation.list::<Value>(Kind::Drift).await, [Value::Null; 0]);
    }
}

impl Simulation {
    pub(super) async fn assert_no_password_is_stored(&self) {
        let stored = self.store.snapshot().await.unwrap().scan("").await.unwrap();
        let text: String = stored.iter().map(|entry| String::from_utf8_lossy(&entry.value)).collect();
        let world = self.world.lock();
        assert!(!world.passwords.iter().any(|password| text.contains(password)));
    }

    pub(super) async fn rotate(&self, name: &str) -> Result<Outcome, Refusal> {
        let request = Rotate { component: None, target: None, options: Options::default() };
        self.control().rotate(ADMIN, &format!("shop/{name}"), &request).await
    }

    /// The keys written after `revision`, but for heartbeats.
    async fn stored_since(&self, revision: u64) -> BTreeSet<String> {
        let keys = self.store.snapshot().await.unwrap().changes(revision).await.unwrap().unwrap();
        keys.into_iter().filter(|key| !key.starts_with("pulse/")).collect()
    }

    async fn revision(&self) -> u64 {
        self.store.snapshot().await.unwrap().revision()
    }
}

#[tokio::test(start_paused = true)]
async fn order_holds_across_environments_and_whoever_waits_says_for_what() {
    for relation in [LINK, "dependsOn: [db]"] {
        let mut estate = Estate::with(&made_of(1, &format!("{DB}, {}", workload("web", relation)))).await;
        estate.simulation.expect(60, "s", Phase::Pending).await;
        assert_eq!(estate.message("web").await, "waiting for `db` in Environment `pg` to be ready");
        estate.start(POSTGRES, 2);
        estate.simulation.expect(15, "s", Phase::Ready).await;
        assert_eq!(estate.simulation.writes(), ["a Create namespace", "p Create db", "a Create web"]);

        estate.agents[OCP] = None;
        estate.simulation.delete("s").await.unwrap();
        estate.simulation.expect(60, "s", Phase::Deleting).await;
        assert_eq!(estate.message("db").await, "waiting for `web` in Environment `ocp` to be deleted");
        estate.start(OCP, 1);
        sleep(Duration::from_secs(3)).await;
        assert_eq!(estate.simulation.writes(), ["a Delete web", "a Delete namespace", "p Delete db"]);
        assert_eq!(estate.simulation.list::<Value>(Kind::LiveSystem).await.len(), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_password_crosses_sealed_and_a_restart_seals_nothing_again() {
    let mut estate = Estate::ready(&split("s", 2)).await;
    estate.password();
    estate.simulation.assert_no_password_is_stored().await;
    estate.start(OCP, 1);
    estate.start(POSTGRES, 2);
    let before = estate.simulation.revision().await;
    estate.simulation.expect(70, "s", Phase::Ready).await;
    assert_eq!(Vec::from_iter(estate.simulation.stored_since(before).await), ["lease/ocp", "lease/pg"]);
    assert_eq!(estate.simulation.writes(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_changed_output_rewires_only_its_consumers_and_other_news_wakes_nobody() {
    let estate = Estate::ready(&made_of(1, &[DB, &workload("web", LINK), &workload("other", "")].join(", "))).await;
    let simulation = &estate.simulation;
    simulation.world.lock().resources.values_mut().find(|it| it.name.as_str() == "db").unwrap().moves += 1;
    simulation.expect(10, "s", Phase::Ready).await;
    assert_eq!(simulation.writes(), ["a Update web"]);
    estate.assert_no_drift().await;

    let before = simulation.revision().await;
    simulation.world.lock().resources.values_mut().for_each(|resource| resource.state["replicas"] = 9.into());
    simulation.expect(10, "s", Phase::Ready).await;
    assert_eq!(simulation.writes().len(), 4);
    let stored = simulation.stored_since(before).await;
    assert!(stored.iter().all(|key| key.starts_with("reported/") || key.starts_with("unmatched/")), "{stored:?}");
}

#[tokio::test(start_paused = true)]
async fn a_new_link_waits_for_its_login_and_the_consumer_is_repaired_meanwhile() {
    let estate = Estate::ready(&made_of(1, &format!("{DB}, {}", workload("web", "")))).await;
    let simulation = &estate.simulation;
    simulation.world.lock().stuck.insert("db");
    simulation
        .apply(&made_of(2, &format!("{DB}, {}", workload("web", LINK).replace("app", "next"))), &[])
        .await
        .unwrap();
    sleep(Duration::from_secs(30)).await;
    simulation.scale_by_hand();
    simulation.expect(30, "s", Phase::Progressing).await;
    assert_eq!(estate.message("web").await, "waiting for `db` in Environment `pg` to give it a login");
    assert_eq!(simulation.writes(), ["p Update db", "a Update web"]);
    assert_eq!([simulation.field("web", "image"), simulation.field("web", "replicas")], [Value::from("app"), 1.into()]);

    simulation.world.lock().stuck.clear();
    simulation.expect(10, "s", Phase::Ready).await;
    assert_eq!(simulation.field("web", "image"), "next");
    let first = estate.password();

    simulation.apply(&made_of(1, &format!("{DB}, {}", workload("web", ""))), &[]).await.unwrap();
    simulation.expect(10, "s", Phase::Ready).await;
    assert_eq!(simulation.field("db", "admits"), serde_json::json!({}));
    simulation.apply(&made_of(3, &format!("{DB}, {}", workload("web", LINK))), &[]).await.unwrap();
    simulation.expect(10, "s", Phase::Ready).await;
    assert_ne!(estate.password(), first);
}

#[tokio::test(start_paused = true)]
async fn another_seed_at_either_end_changes_nothing_until_it_is_accepted() {
    for (site, name) in [(OCP, "ocp"), (POSTGRES, "pg")] {
        let mut estate = Estate::ready(&split("s", 2)).await;
        let first = estate.password();
        estate.start(site, 9);
        sleep(Duration::from_secs(30)).await;
        estate.simulation.scale_by_hand();
        estate.simulation.expect(30, "s", Phase::Ready).await;
        assert_eq!((estate.password(), estate.simulation.writes()), (first.clone(), vec!["a Update web".to_owned()]));

        estate.simulation.control().accept_seed(ADMIN, &name.parse().unwrap()).await.unwrap();
        estate.simulation.expect(10, "s", Phase::Ready).await;
        assert_eq!(estate.password() == first, site == OCP, "a password comes from its target's seed");
        // It can still be opened.
        estate.simulation.remove_by_hand("web");
        estate.simulation.expect(15, "s", Phase::Ready).await;
        estate.password();
    }
}

#[tokio::test(start_paused = true)]
async fn a_users_secret_is_read_on_a_timer_and_a_change_reaches_its_consumer() {
    let unmanaged = "db: {type: Storage.SaaS.Unmanaged, parameters: \
                     {host: db.test, port: 5432, database: erp, username: erp, password: 'file:erp'}}";
    let mut estate = Estate::with(&made_of(1, &format!("{unmanaged}, {}", workload("web", LINK)))).await;
    estate.start(POSTGRES, 2);
    let simulation = &estate.simulation;
    let store = |value: &str| {
        let mut world = simulation.world.lock();
        world.secrets.insert("shop file:erp".to_owned(), value.to_owned());
        world.passwords.insert(value.to_owned());
    };
    simulation.expect(20, "s", Phase::Failed).await;
    assert!(estate.message("web").await.ends_with("to be ready: shop file:erp is missing"));
    for (value, seconds) in [("first value", 15), ("second value", 32)] {
        store(value);
        simulation.expect(seconds, "s", Phase::Ready).await;
        assert_eq!(simulation.field("web", "uses"), serde_json::json!({"erp": value}));
    }
    assert_eq!(simulation.writes(), ["a Create namespace", "a Create web", "a Update web"]);
    estate.assert_no_drift().await;
    simulation.assert_no_password_is_stored().await;

    simulation.world.lock().secret_reads = 0;
    simulation.expect(300, "s", Phase::Ready).await;
    assert!((9..=10).contains(&simulation.world.lock().secret_reads));
    simulation.delete("s").await.unwrap();
    sleep(Duration::from_secs(40)).await;
    simulation.world.lock().secret_reads = 0;
    sleep(Duration::from_secs(100)).await;
    assert_eq!((simulation.list::<Value>(Kind::LiveSystem).await.len(), simulation.world.lock().secret_reads), (0, 0));
}

#[tokio::test(start_paused = true)]
async fn a_rotated_password_reaches_the_consumer_only_once_the_target_works_with_it() {
    let across = |site: &str| format!("{}\n---\n{}", exporter(site), importer("s", "ocp"));
    for documents in [shop("s", 2), split("s", 2), across("ocp"), across("pg")] {
        let mut estate = Estate::ready(&documents).await;
        let first = estate.password();
        estate.simulation.world.lock().stuck.insert("db");
        estate.simulation.rotate("s").await.unwrap();
        sleep(Duration::from_secs(10)).await;
        estate.start(OCP, 1);
        estate.simulation.remove_by_hand("web");
        sleep(Duration::from_secs(20)).await;
        assert!(estate.message("web").await.ends_with("to give it a new password"), "{documents}");
        assert!(estate.simulation.field("web", "uses").to_string().contains(&first));

        estate.simulation.world.lock().stuck.clear();
        estate.simulation.expect(5, "s", Phase::Ready).await;
        assert_ne!(estate.password(), first);
        estate.simulation.assert_no_password_is_stored().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_replaced_export_goes_only_after_the_other_system_is_ready_on_the_new_one() {
    let estate = Estate::ready(&format!("{}\n---\n{}", exporter("pg"), importer("s", "ocp"))).await;
    let simulation = &estate.simulation;
    simulation.world.lock().stuck.insert("web");
    simulation.apply(&exporter("ocp"), &["db"]).await.unwrap();
    let waiting = simulation.expect(60, "data", Phase::Progressing).await.message;
    assert_eq!(waiting, "db: waiting for `web` of `shop/s` in Environment `ocp` to be ready");
    assert_eq!(simulation.writes(), ["a Create namespace", "a Create db", "a Update web"]);
    simulation.world.lock().stuck.clear();
    simulation.expect(5, "data", Phase::Ready).await;
    assert_eq!(simulation.writes(), ["p Delete db"]);
    estate.password();
}

#[tokio::test(start_paused = true)]
async fn a_replaced_export_goes_once_a_system_that_has_dropped_its_link_is_ready() {
    let estate = Estate::ready(&format!("{}\n---\n{}", exporter("pg"), importer("s", "ocp"))).await;
    let simulation = &estate.simulation;
    simulation.world.lock().stuck.insert("web");
    simulation.apply(&exporter("ocp"), &["db"]).await.unwrap();
    simulation.expect(60, "data", Phase::Progressing).await;
    simulation.apply(&shop("s", 2), &[]).await.unwrap();
    simulation.expect(60, "data", Phase::Progressing).await;
    simulation.world.lock().stuck.clear();
    simulation.expect(60, "data", Phase::Ready).await;
}

#[tokio::test(start_paused = true)]
async fn a_system_deleted_while_its_database_moves_loses_its_workload_first() {
    let mut estate = Estate::ready(&split("s", 2)).await;
    estate.agents[OCP] = None;
    estate.simulation.apply(&shop("s", 2), &["db"]).await.unwrap();
    estate.simulation.delete("s").await.unwrap();
    sleep(Duration::from_secs(10)).await;
    assert!(estate.simulation.writes().is_empty());
    estate.start(OCP, 1);
    sleep(Duration::from_secs(30)).await;
    let world = estate.simulation.world.lock();
    assert!(world.resources.is_empty() && world.violations.is_empty(), "{:#?}", world.trace);
}

#[tokio::test(start_paused = true)]
async fn a_consumer_that_moves_keeps_its_login_until_it_is_gone() {
    let west = PG.replace("pg", "west").replace("PostgreSQL", "OpenShift");
    let own = |site: &str| split("s", 2).replace("ocp", site);
    let across = |site: &str| format!("{}\n---\n{}", exporter("pg"), importer("s", site));
    for documents in [own, across] {
        let estate = Estate::ready(&documents("ocp")).await;
        let (simulation, first) = (&estate.simulation, estate.password());
        simulation.apply(&format!("{west}\n---\n{}", documents("west")), &[]).await.unwrap();
        sleep(Duration::from_secs(30)).await;
        assert_eq!(estate.password(), first);
        let again = simulation.apply(&documents("west"), &[]).await.unwrap();
        assert!(again.iter().all(|outcome| outcome.components.is_empty()), "{again:#?}");

        let _west = simulation.agent("west", &simulation.enroll("west").await, "w", 3);
        simulation.expect(30, "s", Phase::Ready).await;
        assert_ne!(estate.password(), first);
        assert_eq!(simulation.field("db", "admits"), simulation.field("web", "uses"));
    }
}
