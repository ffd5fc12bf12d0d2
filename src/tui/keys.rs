//! One table drives the keys and their hints.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::state::{Action, View};

struct Binding {
    keys: &'static [KeyCode],
    action: Action,
    /// The keys as shown, and what they do. Empty for one that another hint covers.
    hint: &'static str,
}

const BINDINGS: [Binding; 14] = {
    use KeyCode::*;
    [
        Binding { keys: &[Char('1')], action: Action::Show(View::Systems), hint: "1-3/tab view" },
        Binding { keys: &[Char('2')], action: Action::Show(View::Catalogue), hint: "" },
        Binding { keys: &[Char('3')], action: Action::Show(View::Drift), hint: "" },
        Binding { keys: &[Tab, Right, Char('l')], action: Action::Turn(1), hint: "" },
        Binding { keys: &[BackTab, Left, Char('h')], action: Action::Turn(-1), hint: "" },
        Binding { keys: &[Down, Char('j')], action: Action::Move(1), hint: "j/k move" },
        Binding { keys: &[Up, Char('k')], action: Action::Move(-1), hint: "" },
        Binding { keys: &[PageDown], action: Action::Move(10), hint: "" },
        Binding { keys: &[PageUp], action: Action::Move(-10), hint: "" },
        Binding { keys: &[Home, Char('g')], action: Action::Move(isize::MIN), hint: "g/G first/last" },
        Binding { keys: &[End, Char('G')], action: Action::Move(isize::MAX), hint: "" },
        Binding { keys: &[Enter], action: Action::Open, hint: "enter open" },
        Binding { keys: &[Esc], action: Action::Close, hint: "esc back" },
        Binding { keys: &[Char('q')], action: Action::Quit, hint: "q quit" },
    ]
};

pub(super) fn action(key: KeyEvent) -> Option<Action> {
    if key.modifiers.contains(KeyModifiers::CONTROL) {
        return (key.code == KeyCode::Char('c')).then_some(Action::Quit);
    }
    BINDINGS.iter().find(|binding| binding.keys.contains(&key.code)).map(|binding| binding.action)
}

pub(super) fn hints() -> String {
    BINDINGS.iter().map(|binding| binding.hint).filter(|hint| !hint.is_empty()).collect::<Vec<_>>().join("   ")
}
