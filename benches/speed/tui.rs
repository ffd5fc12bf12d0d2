//! The TUI with a large estate: the time from a key to the last byte of its frame, and what idling costs.
//!
//! The real binary runs in a pseudo-terminal of 160×50 against a real server, on which one system changes
//! five times a second while the keys are timed.

use std::time::{Duration, Instant};

use crate::{
    support::terminal::{ENTER, ESC, Tui},
    systems::{self, apply_all, scaled, three_tier},
    table::{Table, shown},
    usage,
};

const KEY_TO_FRAME: Duration = Duration::from_millis(16);
const IDLE: Duration = Duration::from_secs(20);
const ROUNDS: usize = 100;

/// Until the first whole frame that has `expected`, which the screen does not have before.
fn time(tui: &mut Tui, key: &str, expected: &str) -> Duration {
    assert!(!tui.text().contains(expected), "{expected} is there before {key:?}");
    // A quick typist's pace, which spreads the keys over the server's updates.
    std::thread::sleep(Duration::from_millis(10));
    let pressed = Instant::now();
    tui.press(key).frame(expected, |screen| screen.contains(expected)) - pressed
}

/// Each kind of key with its samples.
fn keys(tui: &mut Tui, count: usize) -> [(&'static str, Vec<Duration>); 5] {
    let [mut moving, mut opening, mut switching, mut filtering, mut sorting] = [const { Vec::new() }; 5];
    let selected = |number: usize| format!("›shop/s{number:05}");
    for _ in 0..ROUNDS {
        moving.extend(
            [("G", count - 1), ("k", count - 2), ("g", 0), ("j", 1), ("k", 0)]
                .map(|(key, row)| time(tui, key, &selected(row))),
        );
        opening
            .extend([(ENTER, "$ fractald describe"), (ESC, "$ fractald get")].map(|(key, text)| time(tui, key, text)));
        switching.extend(
            [("1", "ATTENTION"), ("7", "TIME (UTC)"), ("2", "SYSTEM↓")].map(|(key, text)| time(tui, key, text)),
        );
        let typed = [("/", "enter keep"), ("s", "  /s "), ("0", "  /s0 "), ("0", "  /s00 "), (ESC, "enter open")];
        filtering.extend(typed.map(|(key, text)| time(tui, key, text)));
        sorting.push(time(tui, "O", "SYSTEM↑"));
        sorting.extend(
            ["PHASE↓", "READY↓", "ENV↓", "FRACTAL↓", "AGE↓", "WHY↓", "SYSTEM↓"].map(|text| time(tui, "o", text)),
        );
    }
    [
        ("move", moving),
        ("open and close", opening),
        ("change the view", switching),
        ("filter", filtering),
        ("sort", sorting),
    ]
}

pub fn measure(table: &mut Table) {
    let (count, site) = (scaled(10_000), systems::site());
    apply_all(&site, 0..count, |number| three_tier(number, ""));
    let (started, mut tui) = (Instant::now(), Tui::open(&site, (160, 50), &[]));
    let loaded = tui.press("2").frame("every system", |screen| screen.contains(&format!("Systems {count}]"))) - started;

    let samples = std::thread::scope(|scope| {
        let timing = scope.spawn(|| keys(&mut tui, count));
        for tag in (1_usize..).take_while(|_| !timing.is_finished()) {
            site.apply(&three_tier(tag * 37 % count, &format!("env: {{ROUND: '{tag}'}}")));
            std::thread::sleep(Duration::from_millis(200));
        }
        timing.join().unwrap()
    });
    table.note(format!("From its start to the list of {count} systems"), shown(loaded));
    for (what, samples) in samples {
        table.p99(format!("Key to frame: {what}"), samples, KEY_TO_FRAME);
    }
    let before = usage::cpu_time(tui.id());
    std::thread::sleep(IDLE);
    let share = 100.0 * (usage::cpu_time(tui.id()) - before).div_duration_f64(IDLE);
    table.check("Idle", format!("{share:.1}% of a core"), "1%", share < 1.0);
    tui.press("q").assert_ends_cleanly();
}
