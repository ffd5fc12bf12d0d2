//! A few long runs on a larger estate, with Links across Environments and lost calls.

use super::*;
use crate::model::status::AuditEntry;

/// Returns all that happened: the trace, and the audit trail.
fn run(seed: u64) -> (Vec<String>, Vec<AuditEntry>) {
    on_virtual_time(async {
        let simulation = Simulation::start(seed).await;
        simulation.apply(links::PG, &[]).await.unwrap();
        let mut sites = Vec::new();
        for name in ["ocp", "dc1", "pg"] {
            sites.push((name, simulation.enroll(name).await));
        }
        let start = |site: usize, seat: &str| simulation.agent(sites[site].0, &sites[site].1, seat, site as u8);
        let mut agents = [start(0, "a"), start(1, "b"), start(2, "p")];
        let _standby = start(0, "c");
        simulation.world.lock().fault_rate = 0.1;
        for _ in 0..30 {
            let roll = |sides: u32| simulation.world.lock().random.random_range(0..sides);
            let name = format!("s{}", roll(3));
            match roll(11) {
                // Refused while the name is still being deleted, or when there is nothing to delete.
                0..=2 => {
                    let system = if roll(3) == 0 { shop } else { links::split };
                    drop(simulation.apply(&system(&name, 1 + roll(5)), &["db"]).await);
                }
                3 => drop(simulation.delete(&name).await),
                4 => drop(simulation.apply(&vm(roll(2) == 0), &[]).await.unwrap()),
                5 => {
                    let site = roll(3) as usize;
                    agents[site] = start(site, ["a", "b", "p"][site]);
                }
                6 => {
                    simulation.stop_server();
                    sleep(Duration::from_secs(roll(40).into())).await;
                    simulation.start_server().await;
                }
                7 => drop(simulation.rotate(&name).await),
                8 => drop(simulation.apply(&links::exporter(["ocp", "pg"][roll(2) as usize]), &["db"]).await.unwrap()),
                9 => drop(simulation.apply(&links::importer(&name, "ocp"), &["db"]).await),
                _ => simulation
                    .world
                    .lock()
                    .resources
                    .values_mut()
                    .for_each(|resource| resource.state["replicas"] = 99.into()),
            }
            sleep(Duration::from_millis(roll(4000).into())).await;
        }
        simulation.world.lock().fault_rate = 0.0;
        sleep(Duration::from_secs(120)).await;

        let (systems, audit) =
            (simulation.list::<SystemView>(Kind::LiveSystem).await, simulation.list(Kind::Audit).await);
        simulation.assert_no_password_is_stored().await;
        let world = simulation.world.lock();
        assert_eq!(world.violations, [""; 0], "seed {seed}");
        assert!(systems.iter().all(|system| system.status.phase == Phase::Ready), "seed {seed}: {systems:#?}");
        assert_eq!(
            world.resources.values().filter(|resource| resource.name.as_str() != "namespace").count(),
            systems.iter().map(|system| system.status.components.len()).sum::<usize>(),
            "seed {seed}"
        );
        assert!(world.resources.values().all(|resource| resource.state["replicas"] != 99), "seed {seed}");
        let logins = |field: &str| {
            let all = world.resources.values().flat_map(|resource| resource.state[field].as_object().unwrap());
            BTreeMap::from_iter(all)
        };
        assert_eq!(logins("uses"), logins("admits"), "seed {seed}");
        assert!(logins("uses").values().all(|password| password.is_string()), "seed {seed}");
        (world.trace.clone(), audit)
    })
}

fn vm(large: bool) -> String {
    let spec = format!(
        "{{fractal: platform/app-server@1.0.0, environment: dc1, inputs: {{cpus: {}}}}}",
        if large { 8 } else { 2 }
    );
    format!("{{apiVersion: fractal/v1, kind: LiveSystem, metadata: {{group: shop, name: vm}}, spec: {spec}}}")
}

#[test]
fn a_seed_replays_identically() {
    let first = run(7);
    assert!(first.0.iter().any(|line| line.contains("Create")) && first.0.iter().any(|line| line.contains("lost")));
    assert_eq!(first, run(7));
    assert_ne!(first, run(8));
}

#[test]
fn every_seed_converges_without_breaking_a_rule() {
    let seeds = variable("FRACTAL_ESTATE_SEEDS").unwrap_or(4);
    (100..100 + seeds).for_each(|seed| drop(run(seed)));
}
