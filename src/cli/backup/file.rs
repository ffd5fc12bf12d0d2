//! A backup's file: encrypted or not, and under its name only once it is whole.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Cursor, Read, Write},
    path::{Path, PathBuf},
};

use futures::{StreamExt, stream::BoxStream};
use tokio::sync::mpsc;

use crate::{
    model::{api::Refusal, backup::LastBackup},
    store::archive::{Reader, Summary},
};

const AGE: &[u8] = b"age-encryption.org/";
/// Starts the name of a file that is being written.
pub const PARTIAL: &str = ".fractald-partial-";

/// Passes what it reads on to `out`.
struct Tee<W> {
    chunks: mpsc::Receiver<Vec<u8>>,
    chunk: Cursor<Vec<u8>>,
    out: W,
    failure: Option<String>,
}

impl<W: Write> Read for Tee<W> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.fill_buf()?.is_empty() {
            let Some(next) = self.chunks.blocking_recv() else { break };
            self.out.write_all(&next).inspect_err(|cause| self.failure = Some(cause.to_string()))?;
            self.chunk = Cursor::new(next);
        }
        self.chunk.read(buffer)
    }
}

fn copy_verified(chunks: mpsc::Receiver<Vec<u8>>, out: impl Write) -> io::Result<Summary> {
    let mut tee = Tee { chunks, chunk: Cursor::default(), out, failure: None };
    let verified = Reader::open(&mut tee).and_then(Reader::verify);
    verified.map_err(|cause| io::Error::other(tee.failure.unwrap_or_else(|| cause.to_string())))
}

fn write(chunks: mpsc::Receiver<Vec<u8>>, path: &Path, encryptor: Option<age::Encryptor>) -> io::Result<Saved> {
    let directory = path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
    let file = tempfile::Builder::new().prefix(PARTIAL).tempfile_in(directory)?;
    let summary = match encryptor {
        None => copy_verified(chunks, file.as_file())?,
        Some(encryptor) => {
            let mut out = encryptor.wrap_output(file.as_file())?;
            let summary = copy_verified(chunks, &mut out)?;
            out.finish()?;
            summary
        }
    };
    file.as_file().sync_all()?;
    let bytes = file.persist(path)?.metadata()?.len();
    File::open(directory)?.sync_all()?;
    Ok(Saved { last: LastBackup { at: summary.header.at, bytes }, summary })
}

pub struct Saved {
    pub summary: Summary,
    pub last: LastBackup,
}

/// Verifies the backup as it passes. The file has mode 0600, and is durable when this returns.
pub async fn save(
    mut chunks: BoxStream<'static, Result<Vec<u8>, Refusal>>,
    path: &Path,
    encryptor: Option<age::Encryptor>,
) -> Result<Saved, String> {
    let ((sender, receiver), target) = (mpsc::channel(4), path.to_owned());
    let writing = tokio::task::spawn_blocking(move || write(receiver, &target, encryptor));
    let mut broke = None;
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|cause| broke = Some(cause.to_string()));
        let Ok(chunk) = chunk else { break };
        if sender.send(chunk).await.is_err() {
            break;
        }
    }
    drop(sender);
    let written = writing.await.unwrap_or_else(|panic| Err(panic.into()));
    written.map_err(|cause| format!("cannot write {}: {}", path.display(), broke.unwrap_or_else(|| cause.to_string())))
}

/// By its start alone, so an empty file passes, and so does anything in age's binary form.
pub fn looks_like_backup(path: &Path) -> bool {
    let mut start = Vec::new();
    path.is_file()
        && File::open(path).and_then(|file| file.take(AGE.len() as u64).read_to_end(&mut start)).is_ok()
        && (start.is_empty() || start == AGE || open(path, &[]).is_ok())
}

/// A slip of the hand must not put a backup over a key, a device or the store.
pub fn check_target(path: &Path) -> Result<(), String> {
    if path == Path::new("-") || (path.exists() && !looks_like_backup(path)) {
        return Err(format!("{} is not a backup's file, and is left as it is; name another", path.display()));
    }
    Ok(())
}

pub type Backup = Reader<Box<dyn Read + Send>>;

/// `identities` are files with age secret keys.
pub fn open(path: &Path, identities: &[PathBuf]) -> Result<Backup, String> {
    let unusable = |cause: &dyn std::fmt::Display| format!("cannot use {}: {cause}", path.display());
    let mut file = BufReader::new(File::open(path).map_err(|cause| unusable(&cause))?);
    let bytes: Box<dyn Read + Send> = if file.fill_buf().map_err(|cause| unusable(&cause))?.starts_with(AGE) {
        if identities.is_empty() {
            return Err(unusable(&"it is encrypted; name the file of its age secret key with --identity"));
        }
        let mut keys = Vec::new();
        for identity in identities {
            let read = File::open(identity).and_then(|file| age::IdentityFile::from_buffer(BufReader::new(file)));
            let read = read.and_then(|file| file.into_identities().map_err(io::Error::other));
            keys.extend(read.map_err(|cause| format!("cannot use {}: {cause}", identity.display()))?);
        }
        let keys = keys.iter().map(|key| &**key as &dyn age::Identity);
        Box::new(age::Decryptor::new_buffered(file).and_then(|it| it.decrypt(keys)).map_err(|cause| match cause {
            age::DecryptError::NoMatchingKeys => unusable(&"it is encrypted to another key than those of --identity"),
            other => unusable(&format!("it cannot be decrypted: {other}")),
        })?)
    } else {
        Box::new(file)
    };
    Reader::open(bytes).map_err(|cause| unusable(&cause))
}
