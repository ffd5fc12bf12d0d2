//! What a process uses, by `/proc`.

use std::time::Duration;

fn read(process: u32, file: &str) -> String {
    std::fs::read_to_string(format!("/proc/{process}/{file}")).unwrap()
}

fn mib(process: u32, field: &str) -> u64 {
    let status = read(process, "status");
    let kib = status.split_once(field).unwrap().1.split_whitespace().next().unwrap();
    kib.parse::<u64>().unwrap().div_ceil(1024)
}

pub fn resident_mib(process: u32) -> u64 {
    mib(process, "VmRSS:")
}

/// The most that has been resident since it started.
pub fn peak_mib(process: u32) -> u64 {
    mib(process, "VmHWM:")
}

pub fn forget_peak(process: u32) {
    std::fs::write(format!("/proc/{process}/clear_refs"), "5").unwrap();
}

/// The part of what is resident that is the program's own file.
pub fn mapped_mib(process: u32) -> u64 {
    mib(process, "RssFile:")
}

pub fn open_files(process: u32) -> u64 {
    std::fs::read_dir(format!("/proc/{process}/fd")).unwrap().count() as u64
}

pub fn cpu_time(process: u32) -> Duration {
    let stat = read(process, "stat");
    let user_and_system = stat.rsplit(") ").next().unwrap().split(' ').skip(11).take(2);
    Duration::from_millis(10 * user_and_system.map(|ticks| ticks.parse::<u64>().unwrap()).sum::<u64>())
}
