//! The parsers that the whole crate can reach. What one accepts is then used, or written and read again.

use std::{
    fmt::{Debug, Display},
    sync::Arc,
};

use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{gzipped, run, text};
use crate::{
    control::{Control, Depth, Principal, Proof},
    expr::{self, Budget, Scope},
    model::{
        api::{Apply, Kind},
        audit::AuditEntry,
        clock::Random,
        digest,
        labels::LabelSelector,
        period::Period,
        quantity::{self, Cpu, Size},
        selector::Selector,
        source::{SourceFile, read_text},
    },
    pki::token::Token,
    store::{Commit, Embedded, Memory, Store, archive, contents},
};

const ADMIN: &Principal = &Principal::SERVER;
const NOW: Timestamp = Timestamp::constant(1_900_000_000, 0);
const SETUP: &str = include_str!("../../assets/examples/1-setup.yaml");

/// A store in memory never waits.
fn now<T>(work: impl Future<Output = T>) -> T {
    tokio::task::unconstrained(work).now_or_never().unwrap()
}

fn file(text: &str) -> Vec<SourceFile> {
    vec![SourceFile { name: "f.yaml".to_owned(), text: text.to_owned() }]
}

fn server(documents: &str) -> Control {
    let store = Arc::new(Memory::default());
    let control = now(Control::open(store, Arc::new(|| NOW), Random::seeded(1), Default::default())).unwrap();
    now(control.apply(ADMIN, &Apply { files: file(documents), options: Default::default() })).unwrap();
    control
}

/// Whether it is a `T`. If so, it must read back as it is written.
fn round_trip<T: DeserializeOwned + Display + PartialEq + Debug>(input: &[u8]) -> Option<T> {
    let read = T::deserialize(Value::from(text(input))).ok()?;
    assert_eq!(T::deserialize(Value::from(read.to_string())).unwrap(), read);
    Some(read)
}

#[test]
fn join_tokens() {
    let valid = Token::generate(&Random::seeded(1), digest("ca")).text();
    run(2_000, &[valid.expose()], &[".", "fractal1", "A", "g", "\t"], |input| {
        let token = Token::parse(&text(input).into());
        token.inspect(|token| assert_eq!(token.text().expose(), text(input).trim())).is_some()
    });
}

#[test]
fn bearer_tokens() {
    let control = server("{apiVersion: fractal/v1, kind: User, metadata: {name: kim}}");
    let valid = now(control.vouch_for("user:kim"));
    run(2_000, &[valid.expose()], &[".", "fractald1", "/", "../install", "A"], |input| {
        let is_admitted = now(control.admit(&Proof::Token(text(input).into()).into())).is_ok();
        assert_eq!(is_admitted, input == valid.expose().as_bytes());
        is_admitted
    });
}

#[test]
fn quantities_and_periods() {
    let words = ["Ki", "Ti", "Ei", "m", "n", "E", "e127", "e-128", ".", "9", "0", "h", "d", "w", "s", "-", "PT"];
    run(3_000, &["16Gi", "1.5Ti", "500m", "0.25", "12e3", "30s", "1h30m"], &words, |input| {
        let period = round_trip::<Period>(input).inspect(|period| assert!(NOW.checked_add(period.0).is_ok()));
        let typed = [round_trip::<Size>(input).is_some(), round_trip::<Cpu>(input).is_some(), period.is_some()];
        quantity::nanos(&text(input)).is_some() || typed.contains(&true)
    });
}

#[test]
fn label_selectors() {
    let corpus = ["tier in (db, web), itsm/ticket == REQ-1,!gone", "a!=b", "a notin (x),b="];
    run(3_000, &corpus, &[",", "(", ")", " in ", " notin ", "=", "!=", "!", "a,"], |input| {
        round_trip::<LabelSelector>(input)
            .map(|selector| selector.matches(|key| key.get(1..).and(Some("web"))))
            .is_some()
    });
}

#[test]
fn version_ranges() {
    let (corpus, version) = (["shop/app@1.2.3-rc.1+b", "a/b@^1", "a/b@>=1.2, <3", "a/b@1.*"], "1.4.0".parse().unwrap());
    run(3_000, &corpus, &["@", "/", "^", "~", "*", ".x", ", >1", "=", "-a", ".0", "+"], |input| {
        round_trip::<Selector>(input).map(|selector| selector.admits(&selector.at(&version))).is_some()
    });
}

#[test]
fn expressions() {
    let corpus = [
        "a-${inputs.name}-$${b}-${inputs.count * 2 + 1}",
        "${inputs.list.map(x, inputs.list.filter(y, y < x)).exists(z, size(z) > 1)}",
        "${inputs.list.map(x, inputs.name + string(x)).map(x, [x, x + x])}",
        "${has(inputs.map.a) ? {'k': inputs.map['a'], \"}\": [1.5, 2u, null]} : {}}",
        "${inputs.name.matches('^(a|b+)*[a-z]{1,9}$') && quantity('16Gi') >= 1e9}",
        "${int('7') / inputs.list[1] % 3 - -inputs.count in inputs.list}",
        "${string(timestamp('2030-01-01T00:00:00Z') + duration('1h')).startsWith('2') || b'a' == bytes('a')}",
    ];
    let words = [
        "${",
        "}",
        "'",
        "\\",
        "inputs",
        "inputs.list",
        " + inputs.name",
        ".map(x, [x, x])",
        ".map(x, x + x)",
        ".map(x, inputs.list)",
        ".all(x, true)",
        ".map(x, string(x))",
        "[0]",
        ".a",
        " ? 1 : 2",
        "double",
        "uint",
        "dyn",
        "type",
        "r'''",
        "{99}",
        "?",
    ];
    let inputs =
        json!({"name": "ab".repeat(200), "count": 3, "list": Vec::from_iter(0..12), "map": {"a": [{"b": true}]}});
    let scope = Scope::new([("inputs".to_owned(), inputs)].into_iter().collect(), &mut Budget::default()).unwrap();
    run(1_500, &corpus, &words, |input| {
        let value = Value::from(text(input));
        _ = (expr::references(&value), expr::sole_reference(&value));
        let rendered = expr::render(&value, &scope, &mut Budget::default());
        rendered.inspect(|it| assert!(expr::weight(it) <= crate::model::limits::EXPRESSION_COST)).is_ok()
    });
}

#[test]
fn documents() {
    let system = |fractal: &str, rest: &str| {
        format!(
            "---\napiVersion: fractal/v1\nkind: LiveSystem\nmetadata: {{group: shop, name: s, labels: {{a: b}}}}\nspec:\n  \
             fractal: platform/{fractal}@1.0.0\n  {rest}\n"
        )
    };
    let operated = "environment: ocp\n  inputs: {image: &a app, env: {A: *a}}";
    let corpus = [
        SETUP.to_owned(),
        include_str!("../../assets/examples/2-three-tier.yaml").to_owned() + &system("three-tier", operated),
        include_str!("../../assets/examples/3-app-server.yaml").to_owned() + &system("app-server", "environment: dc1"),
        include_str!("../../assets/offers/kafka-topic.yaml").replace("StrimziKafkaTopic", "OwnTopic"),
    ];
    // Comments would take most of the mutations.
    let bare = |line: &str| line.split('#').next().unwrap().to_owned() + "\n";
    let corpus = corpus.map(|text| String::from_iter(text.lines().map(bare)));
    let words = [
        "&a ",
        "*a",
        "<<: *a",
        "&b [*a, *a]",
        "---\n",
        "? ",
        "!!binary ",
        "|\n",
        "\t",
        "\"",
        "{}",
        "[]",
        "~",
        "true",
        "\u{feff}",
        "${inputs}",
        "${components.web}",
        "web",
        "db",
        "net",
        "array",
        "object",
        "$ref: '#'",
        ".inf",
        "\r",
    ];
    let control = server(SETUP);
    run(150, &corpus, &words, |input| {
        read_text(input).is_ok_and(|text| now(control.try_out(ADMIN, &[&file(&text)], Depth::Components)).is_ok())
    });
}

fn sample_commit() -> Commit {
    let entry = |at| AuditEntry::new(at, "kim".into(), "created", Kind::LiveSystem, "shop/s".into(), "é".into());
    let writes = ["a", "b/c"].map(|key| (key.to_owned(), Some(b"{\"n\":1}".to_vec()))).into();
    Commit { writes, audit: vec![entry(NOW), entry(NOW + SignedDuration::from_secs(1))], ..Commit::default() }
}

fn backup() -> Vec<u8> {
    let (store, header) = (Memory::default(), archive::Header::new(uuid::Uuid::nil(), NOW));
    now(store.commit(sample_commit())).unwrap();
    now(archive::write(header, contents(now(store.snapshot()).unwrap())).try_concat()).unwrap()
}

fn unzipped(backup: &[u8]) -> String {
    std::io::read_to_string(flate2::read::MultiGzDecoder::new(backup)).unwrap()
}

/// What is restored must be a store that goes on.
fn restores(backup: &[u8]) -> bool {
    if archive::Reader::open(backup).and_then(archive::Reader::verify).is_err() {
        return false;
    }
    let store = Embedded::in_memory().unwrap();
    now(store.fill(stream::iter(archive::Reader::open(backup).unwrap()).boxed())).unwrap();
    assert!(now(store.commit(sample_commit())).unwrap().is_some());
    true
}

#[test]
fn backups() {
    let valid = backup();
    run(500, &[&valid], &["\u{1f}", "\0\0\0\0"], |input| {
        let is_restored = restores(input);
        assert!(!is_restored || unzipped(input) == unzipped(&valid));
        is_restored
    });
}

#[test]
fn backups_past_their_checksum() {
    let lines = unzipped(&backup());
    let words = ["record", "audit", "end", "sha256", "\\ud800", "\\u0000", "{}", "[]", ",", "18446744073709551615"];
    run(300, &[&lines[..lines.find("{\"sha256\"").unwrap()]], &words, |input| {
        let lines = text(input);
        restores(&gzipped(format!("{lines}{{\"sha256\":\"{}\"}}\n", digest(&lines)).as_bytes()))
    });
}
