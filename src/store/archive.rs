//! A store's [`Contents`] as a backup: lines of JSON under gzip. `docs/backup.md` states the format.

use std::io::{BufRead, BufReader, Read, Write};

use aws_lc_rs::digest::{Context, SHA256};
use flate2::{Compression, read::MultiGzDecoder, write::GzEncoder};
use futures::{StreamExt, stream::BoxStream};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use super::{Contents, Entry, Piece, Revision, StoreError, contents::PAGE, tables};
use crate::model::audit::{AuditEntry, chain::Head};

const FORMAT: u64 = 1;
/// Far more than the largest record.
const LONGEST_LINE: u64 = 256 << 20;
const LONGEST_HEADER: u64 = 64 << 10;
/// A piece ends once its lines have so many bytes.
const PIECE_BYTES: usize = 4 << 20;
/// Every back end can count on from here.
const HIGHEST_NUMBER: u64 = 1 << 62;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    format: u64,
    /// That of the records.
    store_format: u64,
    pub release: String,
    pub install: Uuid,
    /// When its snapshot was taken.
    pub at: Timestamp,
}

impl Header {
    pub fn new(install: Uuid, at: Timestamp) -> Self {
        Self {
            format: FORMAT,
            store_format: tables::FORMAT,
            release: env!("CARGO_PKG_VERSION").to_owned(),
            install,
            at,
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Line {
    FractaldBackup(Header),
    Record {
        key: String,
        revision: Revision,
        value: String,
    },
    Audit(Box<AuditEntry>),
    End {
        revision: Revision,
        head: Head,
    },
    /// Of all the lines before it.
    Sha256(String),
}

struct Writer {
    gzip: GzEncoder<Vec<u8>>,
    hash: Context,
    header: Option<Header>,
}

impl Writer {
    fn line(&mut self, line: &Line) -> Result<(), StoreError> {
        let mut bytes = serde_json::to_vec(line)?;
        bytes.push(b'\n');
        self.hash.update(&bytes);
        Ok(self.gzip.write_all(&bytes)?)
    }

    fn take(&mut self, piece: Piece) -> Result<Vec<u8>, StoreError> {
        if let Some(header) = self.header.take() {
            self.line(&Line::FractaldBackup(header))?;
        }
        match piece {
            Piece::Entries(entries) => {
                for Entry { key, revision, value } in entries {
                    let damaged = |_| StoreError::Failed(format!("the record `{key}` is damaged"));
                    let value = String::from_utf8(value).map_err(damaged)?;
                    self.line(&Line::Record { key, revision, value })?;
                }
            }
            Piece::Audit(entries) => entries.into_iter().try_for_each(|entry| self.line(&Line::Audit(entry.into())))?,
            Piece::End { revision, head } => {
                self.line(&Line::End { revision, head })?;
                self.line(&Line::Sha256(hex::encode(self.hash.clone().finish())))?;
                self.gzip.try_finish()?;
            }
        }
        Ok(std::mem::take(self.gzip.get_mut()))
    }
}

/// The bytes of a backup, a piece at a time.
pub fn write(header: Header, contents: Contents<'static>) -> BoxStream<'static, Result<Vec<u8>, StoreError>> {
    let gzip = GzEncoder::new(Vec::new(), Compression::fast());
    let mut writer = Writer { gzip, hash: Context::new(&SHA256), header: Some(header) };
    contents.map(move |piece| writer.take(piece?)).boxed()
}

/// What a backup that is whole holds.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    #[serde(flatten)]
    pub header: Header,
    pub records: usize,
    pub audit_entries: usize,
    /// Of the audit trail.
    pub head: String,
}

fn damaged(cause: impl std::fmt::Display) -> StoreError {
    StoreError::Contents(format!("it is damaged or cut short ({cause}); use another backup"))
}

struct Lines<R> {
    text: BufReader<MultiGzDecoder<R>>,
    hash: Context,
    number: u64,
    bytes: usize,
}

impl<R: Read> Lines<R> {
    fn next(&mut self) -> Result<Line, StoreError> {
        let line = self.read(LONGEST_LINE)?;
        let highest = match &line {
            Line::Record { revision, .. } => *revision,
            Line::Audit(entry) => entry.revision.max(entry.sequence),
            Line::End { revision, head } => head.sequence.max(*revision),
            _ => 0,
        };
        if highest > HIGHEST_NUMBER {
            return Err(damaged(format!("line {} has a number that no store reaches", self.number)));
        }
        Ok(line)
    }

    fn read<T: serde::de::DeserializeOwned>(&mut self, longest: u64) -> Result<T, StoreError> {
        let mut line = Vec::new();
        self.text.by_ref().take(longest).read_until(b'\n', &mut line).map_err(damaged)?;
        self.hash.update(&line);
        (self.number, self.bytes) = (self.number + 1, self.bytes + line.len());
        // The parser's message could quote the CA's key.
        serde_json::from_slice(&line).map_err(|_| damaged(format!("line {} cannot be read", self.number)))
    }

    fn check_end(&mut self) -> Result<(), StoreError> {
        let hash = hex::encode(self.hash.clone().finish());
        match self.next()? {
            Line::Sha256(stated) if stated != hash => Err(damaged("its checksum does not match")),
            Line::Sha256(_) if self.text.fill_buf().map_err(damaged)?.is_empty() => Ok(()),
            _ => Err(damaged("something follows its end")),
        }
    }
}

/// Gives [`Piece::End`] only once the checksum has held.
pub struct Reader<R> {
    pub header: Header,
    lines: Lines<R>,
    /// `None` after the end, or an error.
    ahead: Option<Line>,
}

impl<R: Read> Reader<R> {
    pub fn open(bytes: R) -> Result<Self, StoreError> {
        let text = BufReader::new(MultiGzDecoder::new(bytes));
        let mut lines = Lines { text, hash: Context::new(&SHA256), number: 0, bytes: 0 };
        let foreign = || StoreError::Contents("it is not a backup of fractald, or its start is damaged".to_owned());
        let first: Value = lines.read(LONGEST_HEADER).map_err(|_| foreign())?;
        let header = &first["fractaldBackup"];
        for (field, known) in [("format", FORMAT), ("storeFormat", tables::FORMAT)] {
            if let Some(found) = header[field].as_u64().filter(|found| *found > known) {
                return Err(StoreError::Contents(format!(
                    "its `{field}` is {found}, and this fractald reads up to {known}; use release {}, which wrote it, \
                     or a later one",
                    header["release"].as_str().unwrap_or_default()
                )));
            }
        }
        let header = Header::deserialize(header).map_err(|_| foreign())?;
        Ok(Self { header, ahead: Some(lines.next()?), lines })
    }

    fn piece(&mut self, mut line: Line) -> Result<Piece, StoreError> {
        let (mut records, mut audit) = (Vec::new(), Vec::new());
        let start = self.lines.bytes;
        loop {
            let has_room = records.len() + audit.len() < PAGE && self.lines.bytes - start < PIECE_BYTES;
            match line {
                Line::Record { key, revision, value } if audit.is_empty() && has_room => {
                    records.push(Entry { key, revision, value: value.into_bytes() });
                }
                Line::Audit(entry) if records.is_empty() && has_room => audit.push(*entry),
                Line::End { revision, head } if records.is_empty() && audit.is_empty() => {
                    return self.lines.check_end().map(|()| Piece::End { revision, head });
                }
                Line::FractaldBackup(_) | Line::Sha256(_) => {
                    return Err(damaged(format!("line {} is out of place", self.lines.number)));
                }
                other => {
                    self.ahead = Some(other);
                    return Ok(if records.is_empty() { Piece::Audit(audit) } else { Piece::Entries(records) });
                }
            }
            line = self.lines.next()?;
        }
    }

    /// Reads all of it.
    pub fn verify(self) -> Result<Summary, StoreError> {
        let mut summary = Summary { header: self.header.clone(), records: 0, audit_entries: 0, head: String::new() };
        for piece in self {
            match piece? {
                Piece::Entries(entries) => summary.records += entries.len(),
                Piece::Audit(entries) => summary.audit_entries += entries.len(),
                Piece::End { head, .. } => summary.head = head.to_string(),
            }
        }
        Ok(summary)
    }
}

impl<R: Read> Iterator for Reader<R> {
    type Item = Result<Piece, StoreError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.ahead.take().map(|line| self.piece(line))
    }
}

#[cfg(test)]
mod tests;
