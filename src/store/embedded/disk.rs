//! The store's file: opening it, copying it before a migration, and whether its disk has room.

use std::{
    fs::{File, OpenOptions},
    io,
    os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use redb::{Database, DatabaseError, StorageBackend, backends::FileBackend};

use crate::store::{StoreError, tables};

/// The kernel caches the file too.
const CACHE_BYTES: usize = 24 << 20;
/// Writes stop this far short of a full disk. A write that fails costs the reads that are in flight.
const RESERVE: u64 = 4 << 20;
/// Less than this is not worth a compaction.
const WASTE: u64 = if cfg!(test) { 4 << 20 } else { 64 << 20 };

pub fn database(backend: impl StorageBackend) -> Result<Database, StoreError> {
    Database::builder().set_cache_size(CACHE_BYTES).create_with_backend(backend).map_err(|error| match error {
        DatabaseError::DatabaseAlreadyOpen => StoreError::InUse,
        other => redb::Error::from(other).into(),
    })
}

pub struct StoreFile(pub PathBuf);

impl StoreFile {
    pub fn directory(&self) -> &Path {
        self.0.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."))
    }

    pub fn sync_directory(&self) -> io::Result<()> {
        File::open(self.directory())?.sync_all()
    }

    pub fn open(&self, create: bool) -> Result<Database, StoreError> {
        let file =
            OpenOptions::new().read(true).write(true).create(create).truncate(false).mode(0o600).open(&self.0)?;
        database(FileBackend::new(file))
    }

    /// A copy that the earlier release can open as it is. Nothing may be writing.
    pub fn keep_copy(&self, format: u64) -> Result<(), StoreError> {
        let path = self.0.with_added_extension(format!("format-{format}"));
        let copy = || {
            let mut copy = tempfile::NamedTempFile::new_in(self.directory())?;
            io::copy(&mut File::open(&self.0)?, copy.as_file_mut())?;
            copy.as_file().sync_all()?;
            copy.persist(&path)?;
            self.sync_directory()
        };
        copy().map_err(|cause: io::Error| StoreError::NoCopy(format!("{}: {cause}", path.display())))?;
        tracing::info!("migrating the store to format {}; {} is as it was before", tables::FORMAT, path.display());
        Ok(())
    }

    /// Whether so many bytes of records fit, with the pages that they displace.
    pub fn check_room(&self, bytes: u64) -> Result<(), StoreError> {
        // Some file systems give no figures, and there only a write can tell.
        let free = fs4::statvfs(&self.0).ok().filter(|it| it.total_space() > 0).map(|it| it.available_space());
        match free.filter(|free| *free < RESERVE.saturating_add(bytes.saturating_mul(4))) {
            Some(free) => Err(StoreError::Full(format!("{} KiB are free", free >> 10))),
            None => Ok(()),
        }
    }

    /// Tries on a scratch file what redb does when it grows, which is to double. That meets quotas and limits too.
    pub fn check_growth(&self) -> Result<(), StoreError> {
        let scratch = tempfile::tempfile_in(self.directory())?;
        Ok(scratch.write_all_at(&vec![1; 1 << 20], self.0.metadata()?.len() * 2)?)
    }

    /// Whether most of what it takes up on the disk is unused.
    pub fn is_wasteful(&self, database: &Database) -> Result<bool, StoreError> {
        let taken = self.0.metadata()?.blocks() * 512;
        if taken < WASTE {
            return Ok(false);
        }
        let stats = database.begin_write()?.stats()?;
        let used = stats.allocated_pages() * stats.page_size() as u64;
        Ok(taken.saturating_sub(used) > used.max(WASTE))
    }
}
