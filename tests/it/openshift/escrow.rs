//! The loss of an agent's machine.

use std::process::Command;

use super::*;
use crate::support::{
    lab::tools,
    site::{fractald, run},
};

#[test]
fn an_agent_whose_identity_directory_was_erased_is_recovered_and_no_password_changes() {
    let mut shop = Shop::three_tier("escrowed", Reads::Often);
    let (site, password) = (&shop.site, shop.password());
    let described = || site.cli("describe environment ocp").ok();
    let piped = |line: &str, stdin: &str| run(fractald(&site.path(".")).args(line.split(' ')), stdin.as_bytes());
    assert!(described().contains("not in escrow") && site.cli("seed export ocp").refused().contains("`seedEscrow`"));

    let age = |program: &str, arguments: &str, stdin: &str| {
        let mut command = Command::new(tools().join("proxy/usr/bin").join(program));
        run(command.current_dir(site.path(".")).args(arguments.split(' ')), stdin.as_bytes()).ok()
    };
    age("age-keygen", "-o ours", "");
    let (ours, stranger) = (age("age-keygen", "-y ours", ""), site.cli("seed keygen stranger").ok());
    assert!(site.cli("seed keygen ours").refused().contains("cannot create ours"));
    let config = format!("resyncInterval: 300ms\nseedEscrow: [{}]\n{}", ours.trim(), shop.user.config());
    shop.agent.stop();
    shop.agent = site.agent_named("ocp", "", &config);
    eventually("an escrow", described, |page| {
        page.contains(&format!("sealed to age1…{}", ours[ours.len() - 9..].trim()))
    });
    let seed = std::fs::read_to_string(site.path("identity-ocp/seed")).unwrap();
    let sealed = site.cli("seed export ocp").ok();

    // Its successor has another seed, and even another key.
    shop.agent.stop();
    std::fs::remove_dir_all(site.path("identity-ocp")).unwrap();
    shop.agent = site.agent("ocp", &config.replace(ours.trim(), stranger.trim()));
    eventually("another seed", described, |page| page.contains("has another seed"));
    assert_eq!(site.cli("seed export ocp").ok(), sealed);

    assert!(piped("seed open - --identity stranger", &sealed).refused().contains("not sealed to this key"));
    assert!(piped("seed import - --config ocp.yaml", &sealed).refused().contains("holds no seed"));
    let opened = piped("seed open - --identity ours", &sealed).ok();
    assert_eq!([&opened, &age("age", "-d -i ours", &sealed)], [&seed; 2]);
    piped("seed import - --config ocp.yaml", &opened).ok();
    let writes = shop.writes();
    shop.agent.stop();
    shop.agent.restart();
    eventually("the seed accepted", || site.get("environment ocp")["status"].take(), |status| status["message"] == "");
    shop.agent.wait_for_cycles(2);
    assert_eq!(shop.writes(), writes);

    // Only the right seed makes the same password again.
    shop.cluster.kubectl(&format!("delete --wait=false {}", shop.at("secret", "db")));
    eventually("the Secret", || shop.all("secret", "db").len(), |count| *count == 1);
    assert_eq!(shop.password(), password);
    site.assert_nowhere(seed.trim());
    site.assert_nowhere(ours.trim());
}
