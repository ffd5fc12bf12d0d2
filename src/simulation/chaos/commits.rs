//! The server stops just before, and just after, each commit of a create, an update, a Rollout and a delete.

use super::{admin::Shape, *};

#[derive(Clone, Copy, Debug)]
enum Work {
    Create,
    Update,
    Rollout,
    Delete,
}

/// Returns how many commits there were until the last that was more than a heartbeat.
async fn run(work: Work, stop: Option<(Hazard, u64)>) -> u64 {
    let mut stage = Stage::new(1).await;
    stage.shape = Shape::Linked;
    stage.start_agent(0);
    let names: &[&str] = match work {
        Work::Create => &[],
        Work::Rollout => &["s", "t"],
        _ => &["s"],
    };
    for name in names {
        assert!(stage.apply(name, (1, "a"), false).await);
    }
    stage.pass(Duration::from_secs(3)).await;
    let first = stage.world().chaos.commits;
    stage.world().chaos.planned_stop = stop.map(|(hazard, number)| (hazard, first + number));
    stage.world().trace.clear();
    let is_acknowledged = match work {
        Work::Create => stage.apply("s", (2, "a"), false).await,
        Work::Update => stage.apply("s", (3, "b"), true).await,
        Work::Rollout => stage.publish().await,
        Work::Delete => stage.delete("s", true).await,
    };
    stage.settle().await;

    let world = stage.world();
    let context = format!("{work:?} {stop:?}\n{}", world.trace.join("\n"));
    assert!(is_acknowledged && world.violations.is_empty(), "{context}");
    assert_eq!(world.chaos.life, u64::from(stop.is_some()), "{context}");
    let count = |what: &str| world.trace.iter().filter(|line| line.contains(what)).count();
    let once = match work {
        Work::Create => [3, 0, 0],
        Work::Update => [1, 1, 0],
        Work::Rollout => [0, 0, 2],
        Work::Delete => [0, 3, 0],
    };
    let moved = world.resources.values().filter(|it| it.state["image"] == "app:1").count();
    assert_eq!([count(" a Create "), count(" a Delete "), moved], once, "{context}");
    world.chaos.last_change - first
}

#[test]
fn a_server_that_stops_around_any_commit_loses_and_repeats_nothing() {
    stage::prepared();
    for work in [Work::Create, Work::Update, Work::Rollout, Work::Delete] {
        let commits = on_virtual_time(run(work, None));
        assert!(commits > 3, "{work:?}");
        for number in 0..commits {
            for hazard in [Hazard::StopBeforeCommit, Hazard::StopAfterCommit] {
                on_virtual_time(run(work, Some((hazard, number))));
            }
        }
        println!("{work:?}: {commits} commits");
    }
}
