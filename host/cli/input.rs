//! A file to read, or standard input.

use anyhow::{Context, Result};
use std::{
    ffi::OsString,
    fmt,
    fs::{File, Metadata},
    io,
    os::fd::AsFd,
    path::{Path, PathBuf},
};

/// A name from the command line, where `-` is standard input.
#[derive(Clone)]
pub struct Input(PathBuf);

impl From<OsString> for Input {
    fn from(name: OsString) -> Self {
        Self(name.into())
    }
}

impl Input {
    /// Its path, unless it is standard input.
    pub fn path(&self) -> Option<&Path> {
        (self.0.as_os_str() != "-").then_some(&self.0)
    }

    pub fn open(&self) -> Result<File> {
        // A copy of the descriptor keeps the caller's position, and works for a socket too.
        let stdin = || io::stdin().as_fd().try_clone_to_owned().map(File::from);
        self.path().map_or_else(stdin, File::open).with_context(|| self.cannot_read())
    }

    /// What is known of it without opening it, which would take a pipe's writer.
    pub fn metadata(&self) -> Option<Metadata> {
        self.path().map_or_else(|| self.open().ok()?.metadata().ok(), |path| path.metadata().ok())
    }

    /// The context of an error in it.
    pub fn cannot_read(&self) -> String {
        format!("cannot read {self}")
    }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path() {
            Some(path) => path.display().fmt(f),
            None => f.write_str("standard input"),
        }
    }
}
