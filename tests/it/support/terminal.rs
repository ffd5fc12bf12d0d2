//! `fractald tui` in a pseudo-terminal, seen through a terminal emulator.

use std::{
    io::Write,
    sync::mpsc::{Receiver, channel},
    time::Instant,
};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use super::{DEADLINE, Site, eventually};

pub const ENTER: &str = "\r";
pub const ESC: &str = "\x1b";
pub const TAB: &str = "\t";

/// Killed when it is dropped.
pub struct Tui {
    child: Box<dyn Child + Send + Sync>,
    master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    output: Receiver<(Instant, Vec<u8>)>,
    emulator: vt100::Parser,
    /// All that it has written.
    pub raw: Vec<u8>,
    arrived: Instant,
}

fn positive(length: u16) -> std::num::NonZeroU16 {
    length.try_into().unwrap()
}

impl Tui {
    /// Each of `settings` is a flag or `VARIABLE=value`.
    pub fn open(site: &Site, (cols, rows): (u16, u16), settings: &[&str]) -> Self {
        let pair = native_pty_system().openpty(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        let mut command = CommandBuilder::new(env!("CARGO_BIN_EXE_fractald"));
        command.env_clear();
        command.env("FRACTAL_CONFIG", site.path("data/admin.yaml"));
        command.env("PATH", "/usr/bin:/bin");
        command.cwd(site.path("."));
        command.arg("tui");
        for setting in settings {
            match setting.split_once('=') {
                Some((name, value)) => command.env(name, value),
                None => command.arg(setting),
            }
        }
        let child = pair.slave.spawn_command(command).unwrap();
        let (mut reader, (sender, output)) = (pair.master.try_clone_reader().unwrap(), channel());
        std::thread::spawn(move || {
            let mut bytes = [0; 1 << 16];
            while let Ok(count @ 1..) = reader.read(&mut bytes) {
                let _ = sender.send((Instant::now(), bytes[..count].to_vec()));
            }
        });
        let (keyboard, emulator) =
            (pair.master.take_writer().unwrap(), vt100::Parser::new(positive(rows), positive(cols), 0));
        let mut tui =
            Self { child, master: pair.master, keyboard, output, emulator, raw: Vec::new(), arrived: Instant::now() };
        tui.see("fractald");
        tui
    }

    pub fn id(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    pub fn screen(&self) -> &vt100::Screen {
        self.emulator.screen()
    }

    pub fn text(&self) -> String {
        Vec::from_iter(self.screen().rows(0, u16::MAX)).join("\n")
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn resize(&mut self, (cols, rows): (u16, u16)) {
        self.emulator.screen_mut().set_size(positive(rows), positive(cols));
        self.master.resize(PtySize { rows, cols, ..PtySize::default() }).unwrap();
    }

    /// Takes in the output until `accept` holds, and returns when the last of it arrived.
    #[track_caller]
    pub fn wait(&mut self, what: &str, accept: impl Fn(&Self) -> bool) -> Instant {
        let deadline = Instant::now() + DEADLINE;
        while !accept(self) {
            let Ok((at, bytes)) = self.output.recv_timeout(deadline.saturating_duration_since(Instant::now())) else {
                panic!("never saw {what}; the screen is\n{}", self.text());
            };
            self.emulator.process(&bytes);
            self.raw.extend(bytes);
            self.arrived = at;
        }
        self.arrived
    }

    /// Waits for a whole frame that `accept` takes. Each ends by hiding, or by showing and placing, the cursor.
    #[track_caller]
    pub fn frame(&mut self, what: &str, accept: impl Fn(&str) -> bool) -> Instant {
        let is_whole = |raw: &[u8]| raw[raw.len().saturating_sub(16)..].windows(5).any(|bytes| bytes == b"\x1b[?25");
        self.wait(what, |tui| is_whole(&tui.raw) && accept(&tui.text()))
    }

    #[track_caller]
    pub fn see(&mut self, text: &str) -> &mut Self {
        self.see_line(&[text])
    }

    /// One line with all of `parts`.
    #[track_caller]
    pub fn see_line(&mut self, parts: &[&str]) -> &mut Self {
        let has = |line: &str| parts.iter().all(|part| line.contains(part));
        self.frame(&format!("{parts:?}"), |screen| screen.lines().any(has));
        self
    }

    #[track_caller]
    pub fn see_no(&mut self, text: &str) -> &mut Self {
        self.frame(&format!("the end of {text}"), |screen| !screen.contains(text));
        self
    }

    /// It ends with status 0, and leaves the terminal as it found it.
    #[track_caller]
    pub fn assert_ends_cleanly(&mut self) {
        assert!(eventually("the exit", || self.child.try_wait().unwrap(), Option::is_some).unwrap().success());
        self.wait("the terminal restored", |tui| {
            let screen = tui.screen();
            let mouse = screen.mouse_protocol_mode() != vt100::MouseProtocolMode::None;
            !(screen.alternate_screen() || screen.hide_cursor() || screen.bracketed_paste() || mouse)
        });
        let modes = format!("{:?}", self.master.get_termios().unwrap().local_flags);
        assert!(modes.contains("ICANON") && modes.contains("ECHO "), "{modes}");
    }
}

impl Drop for Tui {
    fn drop(&mut self) {
        if self.child.try_wait().is_ok_and(|status| status.is_none()) {
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
    }
}
