//! Imports point one way. `docs/architecture.md` has the picture.

use std::path::{Path, PathBuf};

/// Each module, and what it may use besides `model`. `cli`, and the tests in `simulation`, `fuzz` and `api`, assemble
/// the rest.
const MAY_USE: [(&str, &[&str]); 15] = [
    ("model", &[]),
    ("expr", &[]),
    ("diff", &[]),
    ("store", &[]),
    ("pki", &[]),
    ("client", &[]),
    ("metrics", &[]),
    ("catalog", &["diff", "expr"]),
    ("compiler", &["catalog", "diff", "expr"]),
    ("control", &["catalog", "compiler", "diff", "expr", "metrics", "pki", "store"]),
    ("api", &["control", "metrics", "pki"]),
    ("outbound", &["control", "pki"]),
    ("agent", &["catalog", "client", "diff", "metrics", "pki"]),
    ("providers", &["agent", "catalog", "diff", "expr", "pki"]),
    ("tui", &["client", "diff", "expr"]),
];
const PURE: [&str; 5] = ["model", "expr", "diff", "catalog", "compiler"];

pub fn files(directory: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

/// The first segment of every path from the crate's root, in `crate::a::b` and in `crate::{a::{b}, c}`.
fn roots(source: &str) -> Vec<&str> {
    let word = |text: &'_ str| text.trim_start().find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(0);
    let mut found = Vec::new();
    for rest in source.split("crate::").skip(1) {
        let (mut depth, mut starts) = (0, vec![0]);
        for (at, c) in rest.char_indices() {
            depth += i32::from(c == '{') - i32::from(c == '}');
            match c {
                _ if depth <= 0 => break,
                '{' | ',' if depth == 1 => starts.push(at + 1),
                _ => {}
            }
        }
        found.extend(
            starts.into_iter().map(|at| &rest[at..].trim_start()[..word(&rest[at..])]).filter(|name| !name.is_empty()),
        );
    }
    found
}

#[test]
fn modules_use_only_what_lies_below_them() {
    assert_eq!(roots("use crate::{\n a::{b, c},\n d,\n};\nfn f() { crate::e::g(h, i) }"), ["a", "d", "e"]);
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for file in files(&source).iter().filter(|file| file.extension().is_some_and(|kind| kind == "rs")) {
        let module = file.strip_prefix(&source).unwrap().iter().next().unwrap().to_str().unwrap();
        if ["cli", "fuzz", "simulation", "lib.rs", "main.rs"].contains(&module)
            || file.starts_with(source.join("api/tests"))
        {
            continue;
        }
        let (_, allowed) =
            MAY_USE.iter().find(|(name, _)| *name == module).expect("a new module needs its place in MAY_USE");
        let text = std::fs::read_to_string(file).unwrap();
        let is_test = file.ends_with("fuzz.rs") || file.ends_with("tests.rs");
        for used in roots(&text) {
            assert!(
                used == module || used == "model" || (used == "fuzz" && is_test) || allowed.contains(&used),
                "{} uses `{used}`",
                file.display()
            );
        }
        for io in ["tokio::", "std::fs", "TcpStream", "TcpListener", "UdpSocket", "ToSocketAddrs", "reqwest"]
            .iter()
            .filter(|_| PURE.contains(&module))
        {
            assert!(!text.contains(io), "{} is meant to be pure, and uses `{io}`", file.display());
        }
    }
}
