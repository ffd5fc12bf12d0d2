//! One server with ten thousand systems and five hundred agents, and with a tenth of each.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use crate::{
    agents::{self, Agents, environment},
    api::Api,
    support::{THREE_TIER, block_on},
    systems::{apply_all, name, scaled, system, timed, wait, wait_until_ready},
    table::{Table, percentiles, shown},
    usage,
};

const SYSTEMS_OF_AN_AGENT: usize = 20;
const GLANCE: Duration = Duration::from_millis(5);

struct Figures {
    create: Duration,
    reads: Vec<Duration>,
    list: Duration,
    preview: Duration,
    restart: Duration,
    agents_back: Duration,
    idle_share: f64,
    peak_mib: u64,
}

fn figures(count: usize) -> Figures {
    let (mut site, sites) = (agents::site(""), count / SYSTEMS_OF_AN_AGENT);
    let agents = Agents::enroll(&site, sites);
    let spec = |number| {
        format!(
            "fractal: platform/three-tier@^1, environment: {}, inputs: {{image: 'app:1'}}",
            environment(number % sites)
        )
    };
    let create = timed(|| {
        apply_all(&site, 0..count, |number| system(number, &spec(number)));
        wait_until_ready(&site, 0..count);
    });

    let admin = Api::admin(&site);
    let read = |sample: usize| {
        sleep(GLANCE);
        timed(|| drop(admin.get(&format!("livesystems/shop/{}", name(sample * 7919 % count)))))
    };
    let (started, used) = (Instant::now(), usage::cpu_time(site.server.id()));
    sleep(Duration::from_secs(8));
    let idle_share = 100.0 * (usage::cpu_time(site.server.id()) - used).div_duration_f64(started.elapsed());
    let reads = (0..2_000).map(read).collect();
    let median = |work: &dyn Fn()| percentiles(Vec::from_iter((0..3).map(|_| timed(work))), [50])[0];
    let list = median(&|| assert_eq!(site.cli("get systems").ok().lines().count(), count + 1));
    admin.get("metrics");
    let next = THREE_TIER.replace("version: 1.0.0", "version: 1.1.0").replace("port: 8080", "port: 8081");
    let preview =
        median(&|| assert!(site.try_apply(&next, "--dry-run").ok().contains(&format!("of {count}, {count} change"))));
    let peak_before = usage::peak_mib(site.server.id());

    site.server.kill();
    let killed = Instant::now();
    site.server.restart();
    let answers = || block_on(admin.send(reqwest::Method::GET, &format!("livesystems/shop/{}", name(0)), None)).is_ok();
    wait("the server answer", GLANCE, answers);
    let restart = killed.elapsed();
    wait("every agent back", GLANCE, || agents.are_back(killed));
    let agents_back = killed.elapsed();
    let peak_mib = usage::peak_mib(site.server.id()).max(peak_before);
    Figures { create, reads, list, preview, restart, agents_back, idle_share, peak_mib }
}

pub fn measure(table: &mut Table) {
    let count = scaled(10_000);
    let (small, large) = (figures(count / 10), figures(count));
    table.note(
        format!("{count} systems for {} agents, until all are `Ready`", count / SYSTEMS_OF_AN_AGENT),
        shown(large.create),
    );
    table.note("The server's CPU while only the agents call", format!("{:.0}% of a core", large.idle_share));
    table.p99("Read one system", large.reads, Duration::from_millis(20));
    table.note("List all systems", shown(large.list));
    table.time("Preview a new Fractal version for all", large.preview, Duration::from_secs(5));
    table.time("From `kill -9` to the first answer", large.restart, Duration::from_secs(2));
    table.time("From `kill -9` until all agents are back", large.agents_back, Duration::from_secs(30));
    table.memory("The server's peak memory over all of this", large.peak_mib, 256);
    for (work, small, large) in [
        ("create", small.create, large.create),
        ("list", small.list, large.list),
        ("preview", small.preview, large.preview),
    ] {
        table.ratio(format!("Against a tenth of the size: time to {work}"), large.div_duration_f64(small), 12.0);
    }
    table.ratio("Against a tenth of the size: peak memory", large.peak_mib as f64 / small.peak_mib as f64, 12.0);
}
