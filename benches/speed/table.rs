//! Figures, their targets, and their place in the manual.

use std::{fmt::Display, time::Duration};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/performance.md");

#[derive(Default)]
pub struct Table {
    rows: String,
    has_missed: bool,
}

impl Table {
    /// A figure without a target of its own.
    pub fn note(&mut self, work: impl Display, measured: impl Display) {
        self.add(format!("| {work} | {measured} | | |"));
    }

    pub fn check(&mut self, work: impl Display, measured: impl Display, target: impl Display, is_met: bool) {
        self.add(format!("| {work} | {measured} | {target} | {} |", if is_met { "Met" } else { "**Missed**" }));
        self.has_missed |= !is_met;
    }

    pub fn time(&mut self, work: impl Display, measured: Duration, target: Duration) {
        self.check(work, shown(measured), shown(target), measured < target);
    }

    pub fn ratio(&mut self, work: impl Display, measured: f64, target: f64) {
        let digits = if measured < 0.01 { 4 } else { 2 };
        self.check(work, format!("{measured:.digits$}×"), format!("{target}×"), measured <= target);
    }

    pub fn p99(&mut self, work: impl Display, samples: Vec<Duration>, target: Duration) -> Duration {
        let (count, [median, p99]) = (samples.len(), percentiles(samples, [50, 99]));
        let measured = format!("p99 {}, median {}, of {count}", shown(p99), shown(median));
        self.check(work, measured, format!("p99 {}", shown(target)), p99 < target);
        p99
    }

    pub fn memory(&mut self, work: impl Display, mib: u64, target: u64) {
        self.check(work, format!("{mib} MiB"), format!("{target} MiB"), mib < target);
    }

    fn add(&mut self, row: String) {
        println!("{row}");
        self.rows += &(row + "\n");
    }

    /// Replaces the table that follows the part's marker. Returns whether every target was met.
    pub fn publish(self, part: &str) -> bool {
        let (page, marker) = (std::fs::read_to_string(PAGE).unwrap(), format!("<!-- {part} -->\n\n"));
        let (before, rest) = page.split_once(&marker).expect("the page has a marker for each part");
        let after = String::from_iter(rest.split_inclusive('\n').skip_while(|line| line.starts_with('|')));
        let head = "| Work | Measured | Target | |\n|---|---|---|---|\n";
        std::fs::write(PAGE, [before, &marker, head, &self.rows, &after].concat()).unwrap();
        !self.has_missed
    }
}

/// A time that another part has written.
pub fn recorded(work: &str) -> Duration {
    let page = std::fs::read_to_string(PAGE).unwrap();
    let (_, rest) = page.split_once(&format!("| {work} | ")).unwrap_or_else(|| panic!("no row has `{work}`"));
    rest.split(" |").next().unwrap().parse::<jiff::SignedDuration>().unwrap().unsigned_abs()
}

pub fn percentiles<const N: usize>(mut samples: Vec<Duration>, wanted: [usize; N]) -> [Duration; N] {
    samples.sort();
    wanted.map(|percent| samples[(samples.len() * percent).div_ceil(100) - 1])
}

pub fn shown(time: Duration) -> String {
    let (number, unit) = match time.as_secs_f64() {
        seconds if seconds < 1.0 => (seconds * 1e3, "ms"),
        seconds => (seconds, "s"),
    };
    let rounded = if number < 100.0 { (number * 10.0).round() / 10.0 } else { number.round() };
    format!("{rounded} {unit}")
}
