//! An output file that appears whole or not at all.

use crate::{
    format::{Format, Number},
    input::Input,
    interrupt,
    npy::Layout,
};
use anyhow::{Context, Result, bail, ensure};
use std::{
    fs::{self, File, Metadata},
    io::{self, BufWriter, ErrorKind, Write},
    os::{
        fd::{AsFd, BorrowedFd, RawFd},
        unix::{
            ffi::OsStrExt,
            fs::{MetadataExt, PermissionsExt},
        },
    },
    path::{Path, PathBuf},
};
use tempfile::TempPath;

pub struct OutputFile {
    /// As the user gave it.
    name: PathBuf,
    format: Format,
    /// Of the file that is there now.
    existing: Option<Metadata>,
    ending: Ending,
}

enum Ending {
    /// A temporary file takes the place of this path. It is made only once there is a result, so that a process which
    /// is killed at its work, as for want of memory, leaves nothing.
    Rename(PathBuf),
    /// A pipe, a device, or what the caller has open as a descriptor.
    Direct { file: File, stdout: bool },
}

impl OutputFile {
    /// Opened before the work, so that a bad path fails at once.
    pub fn create(name: &Path) -> Result<Self> {
        Self::open(name).with_context(|| cannot_write(name))
    }

    fn open(name: &Path) -> Result<Self> {
        let direct = |file: File, stdout| {
            let (existing, ending) = (Some(file.metadata()?), Ending::Direct { file, stdout });
            Ok(Self { name: name.into(), format: Format::of(name.extension())?, existing, ending })
        };
        if name.as_os_str() == "-" {
            return direct(io::stdout().as_fd().try_clone_to_owned()?.into(), true);
        }
        let existing = match fs::metadata(name) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            found => Some(found?),
        };
        ensure!(!existing.as_ref().is_some_and(Metadata::is_dir), "it is a folder");
        let path = match follow(name)? {
            Target::Descriptor(number, file) => return direct(file, number == 1),
            Target::Path(path) => path,
        };
        if let Some(metadata) = &existing {
            // A rename asks only the folder's leave, so the file's own is asked here.
            ensure!(!metadata.permissions().readonly(), "it is read-only");
            let file = File::options().write(true).open(&path)?;
            if !metadata.is_file() {
                return direct(file, false);
            }
        }

        let format = Format::of(name.extension().or(path.extension()))?;
        // Only to see that it can be made.
        drop(temporary_beside(&path)?);
        Ok(Self { name: name.into(), format, existing, ending: Ending::Rename(path) })
    }

    /// Fails if its format cannot hold an array of this shape.
    pub fn check(&self, shape: &[u64]) -> Result<()> {
        self.format.check(shape).with_context(|| cannot_write(&self.name))
    }

    /// Whether the output goes to standard output, where nothing else may then be printed.
    pub fn is_stdout(&self) -> bool {
        matches!(self.ending, Ending::Direct { stdout: true, .. })
    }

    /// Refuses to write over the Matrix Market file `input`, by whatever name.
    pub fn spare(&self, input: &Input) -> Result<()> {
        let identity = |file: &Metadata| file.is_file().then(|| (file.dev(), file.ino()));
        let input_is = input.metadata().as_ref().and_then(identity);
        ensure!(
            input_is.is_none() || input_is != self.existing.as_ref().and_then(identity),
            "{}: it is also read, as {input}, and would be lost. Give `-o` another file",
            cannot_write(&self.name)
        );
        Ok(())
    }

    /// Writes an array whose shape has been [checked](Self::check), or a vector.
    pub fn finish<T: Number>(self, layout: &Layout, values: &[T]) -> Result<()> {
        let write = |file: &File| {
            let mut writer = BufWriter::with_capacity(1 << 20, file);
            self.format.write(&mut writer, layout, values)?;
            writer.flush()
        };
        let steps = || -> Result<()> {
            let path = match &self.ending {
                Ending::Direct { file, .. } => return Ok(write(file)?),
                Ending::Rename(path) => path,
            };
            let (file, temporary) = temporary_beside(path)?;
            if let Some(metadata) = &self.existing {
                file.set_permissions(metadata.permissions())?;
            }
            write(&file)?;
            file.sync_all()?;
            let mut cleanup = interrupt::cleanup();
            temporary.persist(path).map_err(io::Error::from)?;
            cleanup.unfinished = None;
            Ok(())
        };
        steps().with_context(|| cannot_write(&self.name))
    }
}

/// A new file in the folder of `path`, which is removed when its name is dropped, or on a signal.
fn temporary_beside(path: &Path) -> Result<(File, TempPath)> {
    let mut cleanup = interrupt::cleanup();
    let (usual, folder) = (fs::Permissions::from_mode(0o666), path.with_file_name(""));
    let made =
        tempfile::Builder::new().prefix(".gridsync-").permissions(usual).tempfile_in(&folder);
    let (file, temporary) = made
        .map_err(|error| io::Error::from(error.kind()))
        .context("no file can be made in its folder")?
        .into_parts();
    cleanup.unfinished = Some(temporary.to_path_buf());
    Ok((file, temporary))
}

fn cannot_write(name: &Path) -> String {
    format!("cannot write {}", name.display())
}

/// Where a name leads.
enum Target {
    /// A name in a folder that exists. It is no symbolic link, and need not exist itself.
    Path(PathBuf),
    /// One of the caller's descriptors, as in `/dev/stdout`, and a copy of it. Opening its file anew would
    /// lose the caller's position, and the appending of `>>`.
    Descriptor(RawFd, File),
}

fn follow(name: &Path) -> Result<Target> {
    let (descriptors, mut path) = (fs::canonicalize("/proc/self/fd").ok(), name.to_path_buf());
    // As many links as Linux follows.
    for _ in 0..=40 {
        // `file_name` passes over a `/` or `/.` at the end.
        let is_last =
            |last: &&std::ffi::OsStr| path.as_os_str().as_bytes().ends_with(last.as_bytes());
        let last = path.file_name().filter(is_last).context("it names a folder, not a file")?;
        let folder = std::path::absolute(&path)?.with_file_name("").canonicalize();
        let folder = folder.ok().context("its folder does not exist")?;
        let Ok(link) = path.read_link() else { return Ok(Target::Path(folder.join(last))) };
        if Some(&folder) == descriptors.as_ref() {
            // Such a link's permissions are those that the descriptor was opened with.
            ensure!(
                !path.symlink_metadata()?.permissions().readonly(),
                "it is open for reading only"
            );
            let number = last.to_string_lossy().parse()?;
            // SAFETY: its link exists, so it is open, and no other thread closes descriptors.
            let descriptor = unsafe { BorrowedFd::borrow_raw(number) };
            return Ok(Target::Descriptor(number, descriptor.try_clone_to_owned()?.into()));
        }
        path = folder.join(link);
    }
    bail!("it leads through too many symbolic links")
}
