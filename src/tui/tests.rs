use crossterm::event::KeyCode;
use ratatui::{Terminal, backend::TestBackend};
use serde_json::{Value, json};

use super::{state::Estate, *};
use crate::model::{documents::Document, source::SourceFile};

const NOW: Timestamp = Timestamp::constant(1_900_000_000, 0);

fn system(name: &str, phase: &str, message: &str) -> Value {
    let component = json!({
        "phase": phase, "offer": "CustomWorkloads.CaaS.OpenshiftWorkload", "environment": "ocp", "outputs": {"port": 8080},
        "message": message, "protected": false, "dependsOn": [], "actions": [],
    });
    json!({
        "apiVersion": "fractal/v1", "kind": "LiveSystem", "metadata": {"group": "shop", "name": name},
        "spec": {"fractal": "platform/three-tier@1.0.0", "environment": "ocp"},
        "status": {"phase": phase, "message": message, "outputs": {}, "components": {"web": component}},
    })
}

fn loaded(systems: Vec<Value>) -> Event {
    let text = include_str!("../../assets/examples/2-three-tier.yaml").to_owned();
    let Ok(Document::Fractal(fractal)) = Document::decode(SourceFile { name: String::new(), text }.value().unwrap())
    else {
        panic!()
    };
    let drift = json!([{
        "environment": "ocp", "group": "shop", "system": "storefront", "component": "web", "state": "repaired",
        "resource": "Deployment web-1f3a", "field": "spec.replicas", "wanted": 2, "found": 5, "impact": "in-place",
        "by": "kubectl", "detectedAt": "2030-03-17T17:44:00Z", "repairedAt": "2030-03-17T17:44:01Z",
    }, {
        "environment": "ocp", "group": "shop", "system": "storefront", "component": "web", "state": "open",
        "field": "spec.template.spec.containers[0].image", "wanted": "registry.example.com/shop/storefront:1.4.2",
        "found": "registry.example.com/shop/storefront:debug", "impact": "restart", "detectedAt": "2030-03-17T17:40:00Z",
    }]);
    let (systems, drift) = (serde_json::from_value(systems.into()).unwrap(), serde_json::from_value(drift).unwrap());
    Event::Loaded(Estate { systems, fractals: vec![fractal], offers: Vec::new(), drift, read_at: NOW })
}

fn press(state: &mut State, key: KeyCode) {
    state.update(Event::Action(keys::action(key.into()).unwrap()));
}

fn screen(state: &State, width: u16, height: u16) -> String {
    let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
    terminal.draw(|frame| draw::screen(frame, state, NOW + std::time::Duration::from_secs(90))).unwrap();
    terminal.backend().to_string()
}

fn two_systems() -> State {
    let mut state = State::new("https://control.test:8443".to_owned());
    state.update(loaded(vec![system("billing", "Ready", ""), system("storefront", "Failed", "no \u{1b}[2J image")]));
    state
}

#[test]
fn each_view_fits_a_small_terminal() {
    let mut state = two_systems();
    press(&mut state, KeyCode::Down);
    for name in ["systems", "catalogue", "drift"] {
        insta::assert_snapshot!(name, screen(&state, 80, 24));
        screen(&state, 3, 2);
        press(&mut state, KeyCode::Tab);
    }
}

#[test]
fn an_update_keeps_the_selection() {
    let mut state = two_systems();
    press(&mut state, KeyCode::Char('j'));
    state.update(loaded(["a", "billing", "storefront", "z"].map(|name| system(name, "Ready", "")).into()));
    assert!(screen(&state, 80, 24).contains("> shop/storefront"));
    state.update(loaded(Vec::new()));
    assert!(screen(&state, 80, 24).contains("No Live Systems yet"));
}

#[test]
fn a_lost_server_leaves_the_data_on_show_with_its_age() {
    let mut state = two_systems();
    state.update(Event::Lost("refused".to_owned()));
    let screen = screen(&state, 80, 24);
    assert!(
        screen.contains("Reconnecting. This data is 1m old. (refused)") && screen.contains("shop/billing"),
        "{screen}"
    );
}
