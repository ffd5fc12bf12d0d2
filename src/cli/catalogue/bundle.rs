//! The files of a bundle. Pure.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::{
    cli::{Failure, output::yaml, signed::Files},
    model::{
        api::Refusal,
        documents::{Document, Fractal, OfferDocument},
        json, limits,
        problem::Path,
        source::SourceFile,
    },
};

const FORMAT: (&str, &str) = ("FORMAT", "fractald catalogue 1\n");
const DOCUMENTS: &str = "documents.yaml";
const IMAGES: &str = "images.txt";
/// Of a request, what is left for the groups and options that an import adds.
const HEADROOM: usize = 64 << 10;

/// One that was read.
pub struct Bundle {
    pub documents: SourceFile,
    pub fractals: Vec<Fractal>,
    pub images: Vec<String>,
}

/// It refuses here what an import would refuse only on the other side of the gap.
pub fn write(offers: &[OfferDocument], fractals: &[Fractal], images: &BTreeSet<String>) -> Result<Files, Failure> {
    fn texts(documents: &[impl Serialize]) -> impl Iterator<Item = Result<String, String>> {
        documents.iter().map(|document| yaml(&json(document)))
    }
    let documents = texts(offers).chain(texts(fractals)).collect::<Result<Vec<_>, _>>()?.join("---\n");
    let too_much = || "that is more than one request can import; export fewer Fractals at a time".to_owned();
    if json(&documents).to_string().len() > limits::REQUEST_BYTES - HEADROOM {
        return Err(too_much().into());
    }
    // What we wrote ourselves can fail only by the limit on values.
    SourceFile { name: DOCUMENTS.to_owned(), text: documents.clone() }.documents().map_err(|_| too_much())?;
    let images = String::from_iter(images.iter().map(|image| format!("{image}\n")));
    let files = [(FORMAT.0, FORMAT.1.to_owned()), (DOCUMENTS, documents), (IMAGES, images)];
    Ok(files.into_iter().map(|(name, text)| (name.to_owned(), text.into_bytes())).collect())
}

/// A signature vouches for the origin, and gives no right to add users, groups or systems.
pub fn read(mut files: Files) -> Result<Bundle, Failure> {
    let mut take = |name: &str| {
        let content = files.remove(name).ok_or(format!("it has no {name}, so it is not a catalogue bundle"))?;
        String::from_utf8(content).map_err(|_| format!("the bundle's {name} is not UTF-8"))
    };
    if take(FORMAT.0)? != FORMAT.1 {
        return Err("the bundle has a later format; import it with the release that exported it".to_owned().into());
    }
    let documents = SourceFile { name: DOCUMENTS.to_owned(), text: take(DOCUMENTS)? };
    let images = take(IMAGES)?.lines().map(str::to_owned).collect();
    if let Some(name) = files.keys().next() {
        return Err(format!("{name} does not belong in a catalogue bundle").into());
    }
    let (mut fractals, mut diagnostics) = (Vec::new(), Vec::new());
    for (value, origin) in documents.documents().map_err(Refusal::from)? {
        let problems = match Document::decode(value) {
            Ok(Document::Fractal(fractal)) => {
                fractals.push(fractal);
                continue;
            }
            Ok(Document::Offer(_)) => continue,
            Ok(_) => vec![Path::of("kind").problem("a bundle holds only Fractals and Offers")],
            Err(problems) => problems,
        };
        diagnostics.extend(problems.into_iter().map(|problem| origin.diagnose(problem)));
    }
    diagnostics.truncate(limits::PROBLEMS);
    if diagnostics.is_empty() {
        Ok(Bundle { documents, fractals, images })
    } else {
        Err(Failure::in_files(diagnostics, vec![documents]))
    }
}
