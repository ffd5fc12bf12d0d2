//! Backups and restores, a disk that fills up, and clocks that are wrong.

mod clocks;
mod disk;
mod running;

use std::{os::unix::fs::PermissionsExt, process::Command};

use serde_json::Value;

use crate::support::{
    SETUP, Site, eventually,
    lab::tools,
    process::Process,
    site::{fractald, run},
};

/// A command of the system's, in the site's directory.
#[track_caller]
fn shell(site: &Site, script: &str) -> String {
    let path = format!("{}:/usr/bin:/bin", tools().join("proxy/usr/bin").display());
    run(
        Command::new("bash").args(["-euo", "pipefail", "-c", script]).env("PATH", path).current_dir(site.path(".")),
        b"",
    )
    .ok()
}

fn json(text: &str) -> Value {
    text.parse().unwrap()
}

#[test]
fn an_encrypted_backup_opens_with_age_and_restores_the_ca_with_both_admin_files() {
    let mut site = Site::start();
    site.apply(SETUP);
    let public = shell(&site, "age-keygen -o key; age-keygen -o other; age-keygen -y key");
    let secret = shell(&site, "grep AGE-SECRET key");
    assert!(!site.cli(&format!("backup b -r {secret}")).refused().contains(secret.trim()));
    assert!(site.cli("backup key").refused().contains("is not a backup's file"));
    assert!(site.cli("backup b.age").refused().contains("add --recipient"));
    shell(&site, "gzip --keep other");
    assert!(site.cli("backup other.gz").refused().contains("is not a backup's file"));
    site.cli(&format!("backup b -r {public}")).ok();
    assert_eq!(site.path("b").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(site.cli("get audit").ok().contains("backed-up"));

    // As `docs/backup.md` says that it can be read and checked.
    let sum = shell(&site, "age -d -i key b >plain; zcat plain | head -n -1 | sha256sum");
    assert_eq!(json(&shell(&site, "zcat plain | tail -n 1"))["sha256"], sum[..64]);
    let summary = site.cli("verify-backup b -i key -o json").ok();
    assert_eq!(site.cli("verify-backup plain -o json").ok(), summary);
    assert!(site.cli("verify-backup b").refused().contains("--identity"));
    assert!(site.cli("verify-backup b -i other").refused().contains("another key"));
    for file in ["b", "plain"] {
        assert!(site.cli(&format!("seed open {file} -i key")).refused().contains("looks like a backup"));
    }
    shell(&site, "head -c -1 plain >short; head -c -1 b >short.age");
    for file in ["short", "short.age", "key"] {
        site.cli(&format!("verify-backup {file} -i key")).refused();
        site.cli(&format!("restore {file} -i key --data-dir new")).refused();
        assert!(!site.path("new/store.redb").exists());
    }
    assert!(site.cli("restore b -i key --data-dir data").refused().contains("writes over nothing"));

    site.server.kill();
    shell(&site, "mv data lost");
    // As on a new machine, where the server was started before anyone thought of the restore.
    site.restart_server();
    site.server.kill();
    shell(&site, "rm data/store.redb");
    assert!(site.cli("restore b -i key --data-dir data").ok().contains("admin certificate"));
    site.restart_server();
    let earlier_admin = |site: &Site| {
        run(fractald(&site.path(".")).env("FRACTAL_CONFIG", "lost/admin.yaml").args(["get", "environments"]), b"")
    };
    assert!(earlier_admin(&site).ok().contains("dc1"));
    site.cli(&format!("audit verify --head {}", json(&summary)["head"].as_str().unwrap())).ok();
    assert!(site.cli("resume dc1").refused().contains("--force"));
    site.cli("resume dc1 --force").ok();
    // A restart is no restore.
    site.restart_server();
    assert!(site.cli("review dc1").refused().contains("no Environment `dc1` is held"));
    assert!(site.cli("review").ok().contains("Environment ocp is held"));

    // A copy from while the server ran, written back over the files, which keeps the witness that is there.
    let signal = format!("kill -STOP {0}; cp data/store.redb copy; kill -CONT {0}", site.server.id());
    shell(&site, &signal);
    site.server.stop();
    shell(&site, "cp copy data/store.redb");
    site.restart_server();
    assert!(site.cli("review dc1").ok().contains("Environment dc1 is held"));
}

#[test]
fn a_server_takes_its_own_backups_and_keeps_the_latest() {
    let directory = tempfile::tempdir().unwrap();
    let (config, backups) = (directory.path().join("server.yaml"), directory.path().join("backups"));
    std::fs::write(&config, "backups: {directory: backups, keep: 0}").unwrap();
    let options = ["server", "--data-dir", "data", "--listen", "127.0.0.1:0", "--config", config.to_str().unwrap()];
    let refusal = run(fractald(directory.path()).args(options), b"").refused();
    assert!(refusal.contains("at least 1 backup") && refusal.contains("server.yaml:1"), "{refusal}");

    let public = run(fractald(directory.path()).args(["seed", "keygen", "key"]), b"").ok();
    std::fs::write(
        &config,
        format!("backups: {{directory: backups, every: 1s, keep: 2, recipients: [{}]}}", public.trim()),
    )
    .unwrap();
    let mut site = Site::with_server_options(&options[5..]);
    std::fs::write(backups.join("by-hand.backup"), "").unwrap();
    let written = || site.server.log().matches("wrote the backup").count();
    let files = || Vec::from_iter(backups.read_dir().unwrap().map(|it| it.unwrap().file_name().into_string().unwrap()));
    let own = || Vec::from_iter(files().into_iter().filter(|name| name.starts_with("fractald-")));
    eventually("four backups", written, |count| *count >= 4);
    eventually("two kept", own, |names| names.len() == 2);
    site.server.kill();
    assert!(files().contains(&"by-hand.backup".to_owned()));
    for name in own() {
        assert!(name.ends_with(".backup.age"));
        run(fractald(directory.path()).args(["verify-backup", "-i", "key"]).arg(backups.join(name)), b"").ok();
    }
}
