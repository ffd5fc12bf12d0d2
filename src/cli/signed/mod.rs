//! Signed archives, the form of both a release and a catalogue bundle: a gzipped tar of one directory, in which
//! `SHA256SUMS` lists every other file and `SHA256SUMS.sig` signs that list.
//!
//! Nothing is ever unpacked to disk, and no content is handed out before all of it has been checked.

mod contents;
#[cfg(test)]
mod fuzz;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, io, path::Path};

use aws_lc_rs::digest::{SHA256, digest};
use flate2::{Compression, write::GzEncoder};

pub use self::contents::Purpose;
use self::contents::{Contents, Entry};
use super::files;
use crate::pki::{
    PkiError,
    signing::{SigningKey, VerifyingKey},
};

const SUMS: &str = "SHA256SUMS";
const SIGNATURE: &str = "SHA256SUMS.sig";

/// By their paths within the archive's directory.
pub type Files = BTreeMap<String, Vec<u8>>;

pub struct Verified {
    /// With their content, if that was the [`Purpose`].
    pub files: Files,
    /// The SHA-256 of `SHA256SUMS`, which names the content whoever signed it.
    pub digest: String,
}

pub fn key<K>(path: &Path, parse: fn(&str) -> Result<K, PkiError>) -> Result<K, String> {
    let file = files::read_one(path)?;
    parse(&file.text).map_err(|cause| format!("cannot use {}: {cause}", file.name))
}

/// `path` is an archive, or the directory that was unpacked from one.
pub fn open(path: &Path, key: &VerifyingKey, purpose: Purpose) -> Result<Verified, String> {
    let contents = Contents::read(path, purpose).map_err(|cause| cause.to_string());
    contents
        .and_then(|contents| verify(contents, key))
        .map_err(|cause| format!("{} is refused: {cause}", path.display()))
}

fn verify(contents: Contents, key: &VerifyingKey) -> Result<Verified, String> {
    let mut found = contents.entries;
    let sums = found.remove(SUMS).ok_or(format!("it has no {SUMS}, so it is neither a release nor a bundle"))?;
    let signature = found.remove(SIGNATURE).ok_or("it is not signed; ask for one that was made with `--key`")?;
    if !key.has_signed(&sums.content, &signature.content) {
        return Err(format!(
            "the key {} did not sign it; it was signed with another key, or changed afterwards",
            key.fingerprint()
        ));
    }
    let (mut files, again) = (Files::new(), "get a fresh copy");
    for (index, line) in String::from_utf8_lossy(&sums.content).lines().enumerate() {
        let malformed = || format!("line {} of {SUMS} is not as `sha256sum` prints it", index + 1);
        let (signed, name) = line.split_once("  ").ok_or_else(malformed)?;
        let Entry { digest, content } = found.remove(name).ok_or_else(|| format!("{name} is missing; {again}"))?;
        if digest != signed {
            return Err(format!("{name} was changed after it was signed; {again}"));
        }
        files.insert(name.to_owned(), content);
    }
    match found.keys().next() {
        Some(name) => Err(format!("{name} was added after it was signed; {again}")),
        None => Ok(Verified { files, digest: sums.digest }),
    }
}

/// The archive of `files` within `directory`.
pub fn seal(directory: &str, files: Files, key: &SigningKey) -> io::Result<Vec<u8>> {
    pack(directory, &with_signature(files, key)?)
}

fn with_signature(mut files: Files, key: &SigningKey) -> io::Result<Files> {
    let line = |(name, content): (&String, &Vec<u8>)| format!("{}  {name}\n", hex::encode(digest(&SHA256, content)));
    let sums = String::from_iter(files.iter().map(line)).into_bytes();
    files.insert(SIGNATURE.to_owned(), key.sign(&sums).map_err(io::Error::other)?);
    files.insert(SUMS.to_owned(), sums);
    Ok(files)
}

fn pack(directory: &str, files: &Files) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    let now = jiff::Timestamp::now().as_second().try_into().unwrap_or_default();
    for (name, content) in files {
        let mut header = tar::Header::new_ustar();
        header.set_entry_type(tar::EntryType::Regular);
        header.set_size(content.len() as u64);
        header.set_mode(0o644);
        header.set_mtime(now);
        archive.append_data(&mut header, format!("{directory}/{name}"), &content[..])?;
    }
    archive.into_inner()?.finish()
}
