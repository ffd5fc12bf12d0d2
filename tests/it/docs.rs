//! The pages that are generated from the binary, which `./just docs` writes again, and those that name tests.

use std::path::Path;

use serde_json::Value;

use crate::{layout::files, support::Site, trust::Caller};

fn assert_current(page: &str, generated: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs").join(page);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, generated).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == generated, "docs/{page} is out of date; run `./just docs`");
}

fn section(title: &str, body: &str) -> String {
    format!("\n## {title}\n\n```text\n{}\n```\n", Vec::from_iter(body.trim_end().lines().map(str::trim_end)).join("\n"))
}

#[test]
fn the_command_reference_is_current() {
    let site = Site::start();
    let mut page = "# Commands\n\nGenerated from `--help` by `./just docs`.\n".to_owned();
    let mut open = vec![String::new()];
    while let Some(command) = open.pop() {
        let (title, flag) = if command.is_empty() { ("fractald", "--help") } else { (command.trim(), "-h") };
        let help = site.cli(&format!("{command} {flag}")).ok();
        page += &section(title, &help);
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
        let names = listed.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next());
        let inner = Vec::from_iter(names.filter(|name| *name != "help").map(|name| format!("{command} {name}")));
        open.extend(inner.into_iter().rev());
    }
    assert_current("commands.md", &page);
}

#[test]
fn the_openapi_document_is_current() {
    let site = Site::start();
    assert_current("openapi.json", &Caller::new(&site, &Value::Null).text("/api/v1/openapi.json"));
}

#[test]
fn the_offer_reference_is_current() {
    let site = Site::start();
    let mut page =
        "# Offers\n\nGenerated from `fractald describe offer` by `./just docs`. A component's `type` may name the \
                    Offer, its Service or its Component.\n"
            .to_owned();
    for offer in site.get("offers")["items"].as_array().unwrap() {
        let name = offer["metadata"]["name"].as_str().unwrap();
        page += &section(name, &site.cli(&format!("describe offer {name}")).ok());
    }
    assert_current("offers.md", &page);
    assert_current("offers.json", &site.cli("get offers -o json").ok());
}

#[test]
fn every_test_that_a_page_names_exists() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut sources = [files(&root.join("src")), files(&root.join("tests"))].concat();
    sources.retain(|file| file.extension().is_some_and(|kind| kind == "rs"));
    let code = String::from_iter(sources.iter().map(|file| std::fs::read_to_string(file).unwrap()));
    let is_in_name = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
    let functions = Vec::from_iter(code.split("fn ").filter_map(|rest| rest.split(|c: char| !is_in_name(c)).next()));
    for page in ["docs/failure-cases.md", "docs/reliability.md"] {
        let text = std::fs::read_to_string(root.join(page)).expect(page);
        let quoted = text.split('`').skip(1).step_by(2);
        let names = quoted.filter(|name| name.chars().all(is_in_name) && name.split('_').count() >= 4);
        let missing = Vec::from_iter(names.filter(|name| !functions.contains(name)));
        assert!(missing.is_empty(), "{page} names tests that do not exist: {missing:?}");
    }
}
