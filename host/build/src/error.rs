//! Why a kernel crate could not be compiled.

use std::{io, path::PathBuf};

/// Why a kernel crate could not be compiled.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The builder was called outside a build script.
    #[error("kernels are built from a build script: OUT_DIR or CARGO_MANIFEST_DIR is not set")]
    NotInBuildScript,
    /// The list of architectures is empty.
    #[error("no architecture to compile for; give at least one, such as 75")]
    NoArchitecture,
    /// `GRIDSYNC_ARCHITECTURES` cannot be read.
    #[error("GRIDSYNC_ARCHITECTURES is `{0}`; expected numbers such as 75,90")]
    BadArchitectures(String),
    /// An architecture is older than sm_75.
    #[error("cannot compile for sm_{0}: gridsync needs sm_75 or newer")]
    OldArchitecture(u32),
    /// A file could not be read, written or run.
    #[error("{}: {source}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// The system's reason.
        source: io::Error,
    },
    /// A `Cargo.toml` is not usable.
    #[error("{}: {problem}", path.display())]
    Manifest {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        problem: String,
    },
    /// The Rust installation cannot compile for GPUs.
    #[error(
        "compiling kernels needs Rust components that {} lacks. Run `rustup component add {}`, or \
         set GRIDSYNC_RUST to an installation that has them (conda-forge's `rust` with `rust-src`)",
        sysroot.display(),
        missing.join(" ")
    )]
    MissingComponents {
        /// The installation.
        sysroot: PathBuf,
        /// The components' names.
        missing: Vec<&'static str>,
    },
    /// The compiler rejected the crate.
    #[error("`{name}` does not compile for sm_{architecture}:\n\n{messages}")]
    Compile {
        /// The kernel crate.
        name: String,
        /// The architecture.
        architecture: u32,
        /// What the compiler printed.
        messages: String,
    },
}
