//! Seeded mutation of valid input, for the parsers that we wrote. Test code.
//!
//! A target runs in a process of its own. So its memory can be measured, and a stack overflow or a hang still names
//! its case. Targets for private parsers are in a `fuzz.rs` beside them.

mod mutate;
mod targets;

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
    sync::mpsc::{self, RecvTimeoutError},
    time::{Duration, Instant},
};

use crate::simulation::variable;

/// What a target's peak may grow by over all of its cases, so a leak counts too.
const MOST_MIB: u64 = 256;
/// For one case.
const WATCHDOG: Duration = Duration::from_mins(2);
const IS_CHILD: &str = "FRACTAL_FUZZ_CHILD";
const CASE: &str = "case ";
const DONE: &str = "done: ";

/// `parse` is a closure of the test's own function, and says whether it accepted the input. `words` are what its
/// grammar gives a meaning.
pub fn run(cases: u64, corpus: &[impl AsRef<[u8]>], words: &[&str], mut parse: impl FnMut(&[u8]) -> bool) {
    let corpus = Vec::from_iter(corpus.iter().map(AsRef::as_ref));
    if let Some(case) = variable("FRACTAL_FUZZ_CASE") {
        let input = mutate::case(case, &corpus, words);
        println!("{}", input.escape_ascii());
        return println!("accepted: {}", parse(&input));
    }
    if variable(IS_CHILD).is_none() {
        let path = std::any::type_name_of_val(&parse).split_once("::").unwrap().1;
        return supervise(path.trim_end_matches("::{{closure}}"));
    }
    corpus.iter().for_each(|valid| assert!(parse(valid), "the corpus has {}", valid.escape_ascii()));
    let before = peak_mib();
    let check_memory = move || {
        if peak_mib() - before > MOST_MIB {
            eprintln!("it took more than {MOST_MIB} MiB");
            std::process::exit(1);
        }
    };
    std::thread::spawn(move || {
        loop {
            std::thread::sleep(Duration::from_millis(50));
            check_memory();
        }
    });
    let end = Instant::now() + Duration::from_secs(variable("FRACTAL_FUZZ_SECONDS").unwrap_or(0));
    let (mut case, mut accepted) = (0, 0);
    while case < cases || Instant::now() < end {
        println!("{CASE}{case}");
        accepted += u64::from(parse(&mutate::case(case, &corpus, words)));
        case += 1;
    }
    check_memory();
    assert!(0 < accepted && accepted < case, "{accepted} of {case} were accepted, so one way was never taken");
    println!("{DONE}{case} cases, {accepted} accepted, {} MiB", peak_mib() - before);
}

/// For a parser of text.
pub fn text(input: &[u8]) -> String {
    String::from_utf8_lossy(input).into_owned()
}

pub fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, bytes).unwrap();
    encoder.finish().unwrap()
}

fn peak_mib() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    peak.trim_end_matches("kB").trim().parse::<u64>().unwrap() >> 10
}

fn supervise(test: &str) {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([test, "--exact", "--nocapture"]).env(IS_CHILD, "1").stdout(Stdio::piped());
    let (mut child, (sender, lines)) = (command.spawn().unwrap(), mpsc::channel());
    let output = BufReader::new(child.stdout.take().unwrap());
    std::thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
    let (mut case, mut summary) = (String::new(), None);
    let end = loop {
        match lines.recv_timeout(WATCHDOG) {
            Ok(line) => match line.strip_prefix(CASE) {
                Some(number) => number.clone_into(&mut case),
                None => summary = summary.or(line.strip_prefix(DONE).map(str::to_owned)),
            },
            Err(end) => break end,
        }
    };
    let hangs = end == RecvTimeoutError::Timeout;
    if hangs {
        child.kill().unwrap();
    }
    let status = child.wait().unwrap();
    let how = if hangs { "it hangs".to_owned() } else { status.to_string() };
    let summary = summary.filter(|_| status.success());
    println!("{test}: {}", summary.unwrap_or_else(|| panic!("FRACTAL_FUZZ_CASE={case} {test}: {how}")));
}
