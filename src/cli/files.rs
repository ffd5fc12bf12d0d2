//! Reading the files that `-f` and `--config` name.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use super::Failure;
use crate::model::{
    api::Refusal,
    limits,
    problem::Diagnostic,
    source::{SourceFile, read_text},
};

pub fn read_one(path: &Path) -> Result<SourceFile, String> {
    let (name, text) = match path.to_str() {
        Some("-") => ("<stdin>".to_owned(), read_text(io::stdin())),
        _ => (path.display().to_string(), File::open(path).and_then(read_text)),
    };
    text.map_err(|cause| format!("cannot read {name}: {cause}")).map(|text| SourceFile { name, text })
}

/// A directory stands for the YAML and JSON files directly in it. A file named twice counts once.
pub fn read(paths: &[PathBuf]) -> Result<Vec<SourceFile>, Failure> {
    let (mut files, mut errors) = (Vec::new(), Vec::<Diagnostic>::new());
    let (mut seen, mut bytes) = (std::collections::BTreeSet::new(), 0);
    for path in paths {
        let listed = if path.is_dir() { documents_in(path) } else { Ok(vec![path.clone()]) };
        let listed = listed.unwrap_or_else(|cause| {
            errors.push(format!("cannot read {}: {cause}", path.display()).into());
            Vec::new()
        });
        for path in listed.into_iter().filter(|path| seen.insert(path.clone())) {
            match read_one(&path) {
                Ok(file) => {
                    bytes += file.text.len();
                    files.push(file);
                }
                Err(cause) => errors.push(cause.into()),
            }
            if bytes > limits::REQUEST_BYTES {
                return Err(Refusal::too_large().into());
            }
        }
    }
    if errors.is_empty() { Ok(files) } else { Err(Refusal::from(errors).into()) }
}

fn documents_in(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(directory)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    // Hidden files are editors' locks and macOS's resource forks.
    let hidden = |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let is_document = |path: &Path| {
        path.extension().is_some_and(|own| ["yaml", "yml", "json"].iter().any(|known| own.eq_ignore_ascii_case(known)))
    };
    paths.retain(|path| is_document(path) && !hidden(path) && !path.is_dir());
    paths.sort();
    if paths.is_empty() { Err(io::Error::other("it has no .yaml, .yml or .json file")) } else { Ok(paths) }
}
