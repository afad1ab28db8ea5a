//! An output file that appears whole or not at all.

use crate::interrupt;
use anyhow::{Context, Result, ensure};
use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};
use tempfile::TempPath;

pub struct OutputFile {
    path: PathBuf,
    file: File,
    /// Absent for a pipe or a device, which is written directly.
    temporary: Option<TempPath>,
}

impl OutputFile {
    /// Opened before the work, so that a bad path fails at once.
    pub fn create(path: &Path) -> Result<Self> {
        Self::open(path).with_context(|| format!("cannot write {}", path.display()))
    }

    fn open(path: &Path) -> Result<Self> {
        let existing = fs::metadata(path).ok();
        ensure!(!existing.as_ref().is_some_and(fs::Metadata::is_dir), "it is a folder");
        if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
            return Ok(Self { path: path.into(), file: File::create(path)?, temporary: None });
        }
        // Through a symbolic link, the file that it names is replaced.
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().filter(|folder| folder.is_dir());
        let folder = folder.context("its folder does not exist")?;

        let mut cleanup = interrupt::cleanup();
        let usual = fs::Permissions::from_mode(0o666);
        let made =
            tempfile::Builder::new().prefix(".gridsync-").permissions(usual).tempfile_in(folder);
        let (file, temporary) = made.map_err(|error| io::Error::from(error.kind()))?.into_parts();
        cleanup.unfinished = Some(temporary.to_path_buf());
        if let Some(metadata) = existing {
            file.set_permissions(metadata.permissions())?;
        }
        Ok(Self { path, file, temporary: Some(temporary) })
    }

    pub fn finish(self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let Self { path, file, temporary } = self;
        let steps = || -> Result<()> {
            let mut writer = BufWriter::with_capacity(1 << 20, &file);
            write(&mut writer)?;
            writer.flush()?;
            if let Some(temporary) = temporary {
                file.sync_all()?;
                let mut cleanup = interrupt::cleanup();
                temporary.persist(&path)?;
                cleanup.unfinished = None;
            }
            Ok(())
        };
        steps().with_context(|| format!("cannot write {}", path.display()))
    }
}
