//! Seeded runs under hostile conditions. `docs/reliability.md` says what they check, and how to replay one.

mod admin;
mod commits;
mod directed;
mod ending;
mod estate;
mod hazards;
mod judge;
mod network;
mod provider;
mod stage;
mod steps;
mod store;

use std::{
    ops::Range,
    panic::catch_unwind,
    sync::atomic::{AtomicU64, Ordering},
};

pub(super) use self::stage::State;
use self::{
    hazards::{CONSEQUENCES, Counts, Hazard, OF_AGENTS, OF_CALLS, OF_STEPS},
    judge::Rule,
    stage::Stage,
};
use super::*;
use crate::model::sabotage::{SABOTAGE, Sabotage};

const SEEDS_IN_CI: u64 = 300;
/// So many failures end a long run early.
const FAILURES_SHOWN: usize = 20;

#[derive(Debug, Default, PartialEq)]
struct Record {
    trace: Vec<String>,
    violations: Vec<String>,
    counts: Counts,
}

fn on_virtual_time<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap().block_on(work)
}

fn run(seed: u64) -> Record {
    // It needs a runtime of its own.
    stage::prepared();
    let play = async move {
        let stage = steps::play(seed).await;
        let world = &mut *stage.world();
        let (trace, violations) = (std::mem::take(&mut world.trace), std::mem::take(&mut world.violations));
        Record { trace, violations, counts: std::mem::take(&mut world.chaos.counts) }
    };
    catch_unwind(std::panic::AssertUnwindSafe(|| on_virtual_time(play)))
        .unwrap_or_else(|_| Record { violations: vec!["it panicked".to_owned()], ..Record::default() })
}

/// On all of the machine's threads. Returns how often each hazard struck, and the failures.
fn run_all(seeds: Range<u64>) -> (Counts, Vec<String>) {
    let (next, outcome) = (AtomicU64::new(seeds.start), Mutex::new((Counts::new(), Vec::new())));
    let work = || {
        while let Some(seed) = Some(next.fetch_add(1, Ordering::Relaxed)).filter(|seed| seeds.contains(seed)) {
            let record = run(seed);
            let (counts, failures) = &mut *outcome.lock().unwrap();
            record.counts.into_iter().for_each(|(hazard, count)| *counts.entry(hazard).or_default() += count);
            failures.extend(record.violations.first().map(|first| format!("FRACTAL_SEED={seed} {first}")));
            if failures.len() >= FAILURES_SHOWN {
                break;
            }
        }
    };
    std::thread::scope(|scope| {
        (0..std::thread::available_parallelism().unwrap().get()).for_each(|_| _ = scope.spawn(work));
    });
    outcome.into_inner().unwrap()
}

#[test]
fn every_seed_keeps_the_rules_and_converges() {
    if let Some(seed) = variable("FRACTAL_SEED") {
        let record = run(seed);
        println!("{}", record.trace.join("\n"));
        return assert_eq!(record.violations, [""; 0]);
    }
    let (first, count) =
        (variable("FRACTAL_FIRST_SEED").unwrap_or(0), variable("FRACTAL_SEEDS").unwrap_or(SEEDS_IN_CI));
    let (counts, failures) = run_all(first..first + count);
    println!("{count} seeds from {first}: {counts:?}");
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    let all = [OF_CALLS, OF_STEPS, OF_AGENTS, CONSEQUENCES].concat();
    let missing = Vec::from_iter(all.iter().filter(|hazard| !counts.contains_key(hazard)));
    assert!(count < SEEDS_IN_CI || missing.is_empty(), "no seed had {missing:?}");
}

#[test]
fn a_seed_replays_exactly() {
    let records = Vec::from_iter((0..12).map(run));
    assert_eq!(records, std::thread::spawn(|| Vec::from_iter((0..12).map(run))).join().unwrap());
    assert!(records.windows(2).all(|pair| pair[0].trace != pair[1].trace));
}

#[test]
fn the_seeds_of_ci_catch_each_sabotage() {
    // The search starts at a seed that is known to notice, and goes on should the runs change.
    for (sabotage, rule, first) in [
        (Sabotage::SkipConsent, Rule::Consent, 4),
        (Sabotage::RecreateLostData, Rule::Consent, 33),
        (Sabotage::WriteUnderHold, Rule::Time, 17),
        (Sabotage::IgnorePauseMarker, Rule::Bounds, 16),
        (Sabotage::StealLease, Rule::OneWriter, 3),
        (Sabotage::TrustSilence, Rule::Silence, 265),
    ] {
        SABOTAGE.set(Some(sabotage));
        let breaks = |seed: &u64| run(*seed).violations.iter().any(|it| it.starts_with(&format!("{rule:?}:")));
        let seed = (first..SEEDS_IN_CI).chain(0..first).find(breaks);
        let seed = seed.unwrap_or_else(|| panic!("no seed notices {sabotage:?}"));
        SABOTAGE.set(None);
        assert_eq!(run(seed).violations, [""; 0]);
        println!("{sabotage:?}: seed {seed}");
    }
}
