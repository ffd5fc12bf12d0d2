//! A bundle's documents, as if someone with the key had signed them.

use super::{bundle, import, tests::selected};
use crate::fuzz;

#[test]
fn bundles_past_their_signature() {
    let selection = selected("apps/shop-eu@1.0.0", "").unwrap();
    let files = bundle::write(&selection.offers, &selection.fractals, &selection.images.named).ok().unwrap();
    let words = ["&a ", "*a", "---\n", "User", "Offer", "extends: apps/shop@1.0.0", "{}", "[]", "${", "@^1", "base"];
    fuzz::run(100, &[&files["documents.yaml"]], &words, |input| {
        let mut files = files.clone();
        files.insert("documents.yaml".to_owned(), input.to_vec());
        bundle::read(files).map(|bundle| import::groups(&bundle.fractals)).is_ok()
    });
}
