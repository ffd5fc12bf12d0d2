//! One agent with a thousand VMs on the vCenter simulator.

use std::{thread::sleep, time::Duration};

use crate::{
    api::Api,
    support::vcenter::Vcenter,
    systems::{self, apply_all, name, scaled, system, timed, wait, wait_until_ready},
    table::{Table, shown},
    usage,
};

pub fn measure(table: &mut Table) {
    let (count, site, vcenter) = (scaled(1_000), systems::site(), Vcenter::start());
    let mut agent = site.agent("dc1", &vcenter.agent_config());
    let created = timed(|| {
        apply_all(&site, 0..count, |number| system(number, "fractal: platform/vm@1.0.0, environment: dc1"));
        wait_until_ready(&site, 0..count);
    });
    table.note(format!("{count} systems of one VM, until all are `Ready`"), shown(created));

    let admin = Api::admin(&site);
    let drift = |number: usize| {
        let status = || admin.get(&format!("livesystems/shop/{}", name(number)))["status"].take();
        let vm = status()["components"]["vm"]["outputs"]["name"].as_str().unwrap().to_owned();
        let drift = format!("drift?group=shop&name={}", name(number));
        sleep(Duration::from_millis(100));
        timed(|| {
            vcenter.by_hand(&vm, "poweroff");
            wait("the repair", Duration::from_millis(10), || admin.get(&drift)["items"][0]["state"] == "repaired");
        })
    };
    table.p99("Find and repair one drifted VM", (0..count).step_by(10).map(drift).collect(), Duration::from_secs(5));
    table.note("The agent's peak memory", format!("{} MiB", usage::peak_mib(agent.id())));

    wait_until_ready(&site, 0..count);
    agent.stop();
    let agent = site.agent("dc1", &format!("resyncInterval: 3s\n{}", vcenter.agent_config()));
    agent.wait_for_cycles(1);
    let requests = || {
        vcenter.all_calls().into_iter().filter(|(method, _)| method != "WaitForUpdatesEx").map(|it| it.1).sum::<usize>()
    };
    // Halfway between two, so that it includes the look at each component that follows one.
    let after_a_read = || {
        agent.wait_for_cycles(1);
        sleep(Duration::from_secs(5));
        requests()
    };
    let (before, after) = (after_a_read(), after_a_read());
    table.check("Requests in a full read", after - before, 20, after - before <= 20);
}
