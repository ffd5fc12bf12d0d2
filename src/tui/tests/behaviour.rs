//! Moving about, and what updates do to the screen.

use super::*;
use crate::tui::{
    keys::{DIALOG_KEYS, KEYMAP},
    terminal::Terminal,
};

fn systems(names: impl IntoIterator<Item = String>) -> Vec<Value> {
    let ready = fixture()["feed"]["systems"][1].take();
    let named = |name: String| {
        let mut system = ready.clone();
        system["metadata"]["name"] = name.into();
        system
    };
    names.into_iter().map(named).collect()
}

fn selected_line(session: &Session) -> (usize, String) {
    let text = session.text();
    let (number, line) = text.lines().enumerate().find(|(_, line)| line.starts_with("│›")).unwrap();
    (number, line["│›".len()..].split(' ').next().unwrap().to_owned())
}

#[test]
fn an_update_keeps_the_selection_on_its_row_and_its_line() {
    let mut session = Session::new();
    session.feed(json!({"systems": systems((10..90).map(|number| format!("m{number}")))}));
    session.press("2").press(&"j".repeat(40)).press("kk");
    let before = selected_line(&session);
    assert_eq!(before.1, "shop/m47");
    session.feed(json!({"systems": systems(["a".to_owned(), "b".to_owned()]), "removed": ["shop/m46"]}));
    assert_eq!(selected_line(&session), before);
    session.feed(json!({"removed": ["shop/m47"]}));
    assert_eq!(selected_line(&session), (before.0, "shop/m48".to_owned()));
    session.press("12").send(Event::Wheel(1));
    assert_eq!(selected_line(&session).1, "shop/m51");
    session.shows("Systems 83]").shows("81 Ready");
}

#[test]
fn a_list_that_was_out_of_sight_opens_at_its_top() {
    let mut session = Session::new();
    session.feed(json!({"removed": ["finance/ledger"], "systems": systems(["a".to_owned()])}));
    session.feed(json!({"systems": systems(["0".to_owned()])})).press("2").shows("›shop/0 ");
}

#[test]
fn a_complete_answer_replaces_everything_and_ends_the_banner() {
    let mut session = Session::new();
    session.press("2").send(Event::Lost("gone".to_owned())).shows("This data is 0s old");
    session.feed(json!({"complete": true, "systems": systems(["only".to_owned()])}));
    session.lacks("Reconnecting").shows("Systems 1]").lacks("Failed").press("1").shows("0 open");
}

#[test]
fn lists_are_filtered_sorted_and_reached_by_command() {
    let mut session = Session::new();
    session.press("2/SHOP !ready").shows("Systems 1 of 3").shows("›shop/storefront").press("\x1b").shows("Systems 3]");
    for (filter, count) in [("env=dc1", 1), ("env=dc", 0), ("team=web", 1), ("group=shop", 2), ("phase=unknown", 1)] {
        session.press(&format!(":sys {filter}\r")).shows(&format!("Systems {count} of 3"));
    }
    session.press("\x1bo").shows("PHASE↓").shows("›shop/storefront").press("O").shows("›shop/search");
    session
        .press(":livesystem\r:policy\r")
        .shows("[Policies 1]")
        .press("s")
        .shows("›shop/search")
        .press(":agnets\r")
        .shows("did you mean `agents`?");
    session.press(":fr\t\rjs").shows("Systems 1  fractal=platform/web@1.1.0").press("D").shows("Drift 3  system=");
    session.press("\r\r").shows("LiveSystem shop/storefront").press("a").shows("Audit 2  ");
    session.press("\x1b\x1b\x1b\x1b\x1b").shows("[Fractals 3]").press(":q\r");
    assert_eq!(session.effects.last(), Some(&Effect::Quit));
}

#[test]
fn recurring_drift_stops_needing_attention_after_a_day() {
    Session::new().shows("Recurring").feed(json!({"now": "2026-03-03T12:00:00Z"})).lacks("Recurring");
}

#[test]
fn a_page_is_searched_follows_its_subject_and_copies_values_as_they_are() {
    let mut session = Session::new();
    session.press("2Gy/phase\r").shows("/phase: 1 of 4").press("nn").shows("3 of 4").press("N\x1b\x1b\rcdb.\r");
    assert_eq!(session.effects.last(), Some(&Effect::Copy("db-1f3a.shop.svc".to_owned())));
    session.feed(json!({"systems": systems(["storefront".to_owned()])})).shows("1/1 ready");
    assert_eq!(session.effects.last(), Some(&Effect::Ask(Request::Timeline("shop/storefront".to_owned()))));
    session.feed(json!({"removed": ["shop/storefront"]})).shows("is gone").lacks("d delete");
}

#[test]
fn escape_and_a_key_that_arrive_together_are_both_taken() {
    Session::new()
        .press("2d")
        .send(Event::Key(KeyEvent::new(KeyCode::Char('7'), KeyModifiers::ALT)))
        .shows("TIME (UTC)");
}

#[test]
fn the_manual_has_every_key() {
    let code = |keys: &mut dyn Iterator<Item = &str>| Vec::from_iter(keys.map(|key| format!("`{key}`"))).join(" ");
    let rows = KEYMAP.iter().map(|it| format!("| {} | {} |\n", code(&mut it.keys.iter().copied()), it.help));
    let of_dialogs = DIALOG_KEYS.iter().map(|(keys, help)| format!("| {} | {help} |\n", code(&mut keys.split(' '))));
    for table in [String::from_iter(rows), String::from_iter(of_dialogs)] {
        let table = format!("|---|---|\n{table}\n");
        assert!(include_str!("../../../docs/tui.md").contains(&table), "docs/tui.md should have\n{table}");
    }
}

/// Runs itself in a pseudo-terminal, where it panics.
#[test]
fn a_panic_restores_the_terminal_before_it_is_reported() {
    if std::env::var_os("PANIC_IN_TERMINAL").is_some() {
        let _terminal = Terminal::open().unwrap();
        panic!("on purpose");
    }
    let pair = portable_pty::native_pty_system().openpty(portable_pty::PtySize::default()).unwrap();
    let mut command = portable_pty::CommandBuilder::new(std::env::current_exe().unwrap());
    command.args(["a_panic_restores_the_terminal", "--nocapture"]);
    command.env("PANIC_IN_TERMINAL", "1");
    command.env("RUST_BACKTRACE", "0");
    let mut child = pair.slave.spawn_command(command).unwrap();
    drop(pair.slave);
    let (mut output, mut emulator) = (Vec::new(), vt100::Parser::default());
    // Reading ends in an error once the other side has closed.
    let _ = pair.master.try_clone_reader().unwrap().read_to_end(&mut output);
    assert!(!child.wait().unwrap().success());
    assert!(String::from_utf8_lossy(&output).contains("\x1b[?1049h"));
    emulator.process(&output);
    let screen = emulator.screen();
    assert!(screen.contents().contains("\non purpose") && !screen.alternate_screen(), "{}", screen.contents());
    assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
}

#[test]
fn a_group_that_shares_with_everyone_says_so() {
    let mut estate = fixture();
    estate["groups"][0]["spec"]["share"] = json!([{"everyone": true}]);
    Session::of(LARGE, &estate).press("6").shows("everyone").press("\r").shows("everyone  every Fractal");
}
