//! The TUI in a real terminal.

use std::{
    io::Write,
    sync::{Arc, Mutex},
};

use portable_pty::{CommandBuilder, PtySize, native_pty_system};

use crate::support::{Site, eventually, storefront};

#[test]
fn it_follows_the_server_live_and_restores_the_terminal() {
    let mut site = Site::start();
    assert!(site.cli("tui").refused().contains("needs a terminal"));
    let terminal = native_pty_system().openpty(PtySize::default()).unwrap();
    let mut command = CommandBuilder::new(env!("CARGO_BIN_EXE_fractald"));
    command.env_clear();
    command.env("FRACTAL_CONFIG", site.path("data/admin.yaml"));
    command.cwd(site.path("."));
    command.arg("tui");
    let mut child = terminal.slave.spawn_command(command).unwrap();
    let (mut keyboard, mut output) =
        (terminal.master.take_writer().unwrap(), terminal.master.try_clone_reader().unwrap());
    let parser = Arc::new(Mutex::new(vt100::Parser::default()));
    let feeding = parser.clone();
    std::thread::spawn(move || {
        let mut bytes = [0; 4096];
        while let Ok(count @ 1..) = output.read(&mut bytes) {
            feeding.lock().unwrap().process(&bytes[..count]);
        }
    });
    let see =
        |text: &str| eventually(text, || parser.lock().unwrap().screen().contents(), |screen| screen.contains(text));

    see("No Live Systems yet");
    site.apply(&storefront());
    assert!(see("Storage.PaaS.OpenshiftPostgreSQL").contains("shop/storefront  Pending"));
    keyboard.write_all(b"2").unwrap();
    see("replicas: integer, default 2");
    site.server.kill();
    see("Reconnecting");
    site.restart_server();
    site.cli("delete system storefront --confirm db").ok();
    see("0 systems");
    keyboard.write_all(b"3").unwrap();
    see("No drift");

    keyboard.write_all(b"q").unwrap();
    assert!(eventually("the exit", || child.try_wait().unwrap(), Option::is_some).unwrap().success());
    eventually("the normal screen", || parser.lock().unwrap().screen().alternate_screen(), |alternate| !alternate);
}
