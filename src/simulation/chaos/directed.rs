//! What only a rare seed comes across, each staged once.

use tokio::time::timeout;

use super::*;
use crate::model::protocol::{Cursor, HEARTBEAT, Heartbeat, LEASE, Reports};

#[test]
fn a_step_of_the_servers_clock_takes_no_live_lease_away() {
    stage::prepared();
    let takeovers = |sabotage| {
        SABOTAGE.set(sabotage);
        on_virtual_time(async {
            let mut stage = Stage::new(1).await;
            stage.start_agent(0);
            stage.pass(Duration::from_secs(2)).await;
            stage.start_agent(1);
            // The next heartbeat is the standby's.
            stage.pass(Duration::from_secs(23)).await;
            stage.clock_error.store(60, Ordering::Relaxed);
            stage.pass(Duration::from_secs(30)).await;
            stage.world().chaos.counts.get(&Hazard::Takeover).copied()
        })
    };
    assert_eq!([takeovers(Some(Sabotage::TrustClock)), takeovers(None)], [Some(1), None]);
}

/// A system is ready, and then its agent's last batch comes again, as many batches `ahead` and with that phase.
async fn stays_ready_after(begins_an_epoch: bool, arrivals: &[(u64, Phase)]) {
    let (simulation, last) = (Simulation::start(1).await, Arc::new(Mutex::new(None)));
    let tapped = last.clone();
    simulation.world.lock().wiretap = Some(Box::new(move |what, message| {
        if what == "reports" {
            *tapped.lock().unwrap() = Some(message.clone());
        }
    }));
    simulation.apply(&shop("s", 2), &[]).await.unwrap();
    let (principal, site) = (simulation.enroll("ocp").await, "ocp".parse().unwrap());
    let _agent = simulation.agent("ocp", &principal, "a", 1);
    simulation.expect(20, "s", Phase::Ready).await;
    let last = last.lock().unwrap().take().unwrap();
    if begins_an_epoch {
        simulation.control().hold(ADMIN, &site).await.unwrap();
        sleep(HEARTBEAT).await;
    }
    for (ahead, phase) in arrivals {
        let mut batch: Reports = serde_json::from_value(last.clone()).unwrap();
        batch.sequence += ahead;
        batch.systems.values_mut().flatten().for_each(|(_, report)| report.phase = *phase);
        simulation.control().report(&principal, &site, &batch).await.unwrap();
    }
    simulation.expect(0, "s", Phase::Ready).await;
}

#[tokio::test(start_paused = true)]
async fn a_late_report_does_not_undo_a_later_one_that_had_no_news() {
    stays_ready_after(false, &[(2, Phase::Ready), (1, Phase::Unknown)]).await;
}

#[tokio::test(start_paused = true)]
async fn a_report_from_before_a_new_epoch_is_overtaken_even_if_the_agent_has_no_news() {
    stays_ready_after(true, &[(1, Phase::Unknown)]).await;
}

#[tokio::test(start_paused = true)]
async fn a_store_that_goes_back_twice_begins_two_different_epochs() {
    let epoch_after = async |time| {
        let simulation = Simulation::start(1).await;
        let (agent, ahead) = (simulation.enroll("ocp").await, Cursor { epoch: 0, revision: 1 << 20, head: 0 });
        sleep(time).await;
        simulation.control().assignments(&agent, &"ocp".parse().unwrap(), Some(ahead)).await.unwrap().cursor.epoch
    };
    assert_ne!(epoch_after(Duration::ZERO).await, epoch_after(HEARTBEAT).await);
}

#[tokio::test(start_paused = true)]
async fn nothing_may_be_made_while_the_store_knows_of_no_lease() {
    let simulation = Simulation::start(1).await;
    let (agent, site, control) = (simulation.enroll("ocp").await, "ocp".parse().unwrap(), simulation.control());
    let before = control.assignments(&agent, &site, None).await.unwrap();
    control.heartbeat(&agent, &site, &beat(1)).await.unwrap();
    let after = timeout(HEARTBEAT, control.assignments(&agent, &site, Some(before.cursor))).await.unwrap().unwrap();
    assert_eq!([before.held.is_some(), after.held.is_some()], [true, false]);
}

fn beat(seat: u128) -> Heartbeat {
    let capabilities = serde_json::json!({"version": "0", "offers": [], "seedFingerprint": "", "strays": []});
    let process = uuid::Uuid::from_u128(seat);
    let beat = serde_json::json!({"process": process, "seat": seat.to_string(), "capabilities": capabilities});
    serde_json::from_value(beat).unwrap()
}

#[test]
fn a_system_deleted_during_a_replacement_loses_its_workload_before_the_database_that_it_still_uses() {
    stage::prepared();
    on_virtual_time(async {
        let mut stage = Stage::new(1).await;
        stage.start_agent(0);
        assert!(stage.apply("s", (1, "a"), false).await);
        stage.pass(Duration::from_secs(3)).await;
        assert!(stage.apply("s", (1, "b"), true).await && stage.delete("s", true).await);
        stage.settle().await;
        let world = stage.world();
        assert_eq!(world.violations, [""; 0]);
        let deleted = world.trace.iter().filter_map(|line| line.split_once(" a Delete ")?.1.split(' ').next());
        assert_eq!(Vec::from_iter(deleted), ["web", "db", "namespace"]);
    });
}

#[tokio::test(start_paused = true)]
async fn a_server_whose_clock_is_ahead_gives_away_only_a_lease_that_is_over() {
    let simulation = Simulation::start(1).await;
    let (principal, site, truth) = (simulation.enroll("ocp").await, "ocp".parse().unwrap(), simulation.clock.clone());
    let ahead = Arc::new(move || truth() + SignedDuration::from_mins(1));
    let other = Control::open(simulation.store.clone(), ahead, simulation.random(), Default::default()).await.unwrap();
    let has_lease =
        async |server: &Control, seat| server.heartbeat(&principal, &site, &beat(seat)).await.unwrap().term.is_some();
    for _ in 0..20 {
        tokio::time::sleep(HEARTBEAT).await;
        assert_eq!([has_lease(&simulation.control(), 1).await, has_lease(&other, 2).await], [true, false]);
    }
    tokio::time::sleep(LEASE).await;
    assert!(has_lease(&other, 2).await);
}
