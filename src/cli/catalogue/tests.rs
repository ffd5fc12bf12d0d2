use serde_json::json;

use super::{
    bundle, import,
    selection::{Selection, select},
};
use crate::model::{
    documents::{Document, Manifest},
    source::SourceFile,
    status::{FractalStatus, FractalView},
};

const ESTATE: &str = include_str!("estate.yaml");

pub(super) fn selected(wanted: &str, hidden: &str) -> Result<Selection, String> {
    let (mut published, mut offers) = (Vec::new(), Vec::new());
    for (value, _) in (SourceFile { name: String::new(), text: ESTATE.to_owned() }).documents().unwrap() {
        match Document::decode(value).unwrap() {
            Document::Fractal(document) if document.full_name() != hidden => {
                let deprecated = (document.full_name() == "base/job@1.2.0").then(String::new);
                let (interface, contains, used_by) = Default::default();
                published
                    .push(FractalView { document, status: FractalStatus { interface, contains, used_by, deprecated } });
            }
            Document::Offer(offer) => offers.push(offer),
            _ => {}
        }
    }
    select(&[wanted.to_owned().try_into().unwrap()], &published, &offers)
}

fn names(documents: &[impl Manifest]) -> Vec<String> {
    let mut names = Vec::from_iter(documents.iter().map(Manifest::full_name));
    names.sort();
    names
}

#[test]
fn a_fractal_takes_along_what_it_extends_contains_and_can_add_and_nothing_else() {
    let selection = selected("apps/shop-eu@1.0.0", "").unwrap();
    assert_eq!(
        names(&selection.fractals),
        ["apps/shop-eu@1.0.0", "apps/shop@1.0.0", "base/cache@1.0.0", "base/job@1.1.0"]
    );
    assert_eq!(names(&selection.offers), ["Storage.CaaS.Valkey"]);
    assert!(selected("base/job@1.0.0", "").unwrap().offers.is_empty());
    let refusal = selected("apps/shop-eu@1.0.0", "base/cache@1.0.0").err().unwrap();
    assert!(refusal.contains("in `apps/shop@1.0.0`: `base/cache@1.0.0` is not among"), "{refusal}");
}

#[test]
fn images_are_followed_through_inputs_choices_copies_operations_and_offers() {
    let images = selected("apps/shop-eu@1.0.0", "").unwrap().images;
    assert_eq!(
        Vec::from_iter(images.named),
        [
            "example.com/exporter:3",
            "example.com/job-mail:1",
            "example.com/job-print:1",
            "example.com/shop:eu",
            "example.com/shop:next",
            "example.com/valkey:8",
            "quay.io/sclorg/postgresql-15-c9s:c9s",
            "quay.io/sclorg/postgresql-16-c9s:c9s",
        ]
    );
    assert!(images.unknown.is_empty(), "{:?}", images.unknown);
    let images = selected("apps/shop@1.0.0", "").unwrap().images;
    assert_eq!(Vec::from_iter(images.unknown), ["`web` in `apps/shop@1.0.0`"]);
}

#[test]
fn a_new_group_shares_only_what_the_bundle_builds_on() {
    let groups = import::groups(&selected("apps/shop-eu@1.0.0", "").unwrap().fractals);
    assert_eq!(
        json!(groups),
        json!({"apps": {}, "base": {"share": [{"with": ["apps"], "fractals": ["cache", "job"]}]}})
    );
}

#[test]
fn a_bundle_is_read_as_it_was_written_and_holds_nothing_else() {
    let Selection { fractals, offers, images } = selected("apps/shop-eu@1.0.0", "").unwrap();
    let files = bundle::write(&offers, &fractals, &images.named).ok().unwrap();
    let read = bundle::read(files.clone()).ok().unwrap();
    assert_eq!((read.fractals, read.images), (fractals, Vec::from_iter(images.named)));
    for (name, content, refusal) in [
        ("documents.yaml", "{apiVersion: fractal/v1, kind: User, metadata: {name: eve}}", "1 error"),
        ("FORMAT", "fractald catalogue 2\n", "a later format"),
        ("run.sh", "", "run.sh does not belong"),
    ] {
        let mut files = files.clone();
        files.insert(name.to_owned(), content.into());
        let failure = bundle::read(files).err().unwrap();
        assert!(failure.message().contains(refusal), "{}", failure.message());
    }
}

#[test]
fn what_could_not_be_imported_is_not_exported() {
    let mut fractal = selected("base/job@1.0.0", "").unwrap().fractals.remove(0);
    fractal.spec.description = "x".repeat(4 << 20);
    let failure = bundle::write(&[], &[fractal], &Default::default()).err().unwrap();
    assert!(failure.message().contains("export fewer"));
}
