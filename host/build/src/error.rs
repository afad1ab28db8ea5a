//! Why a kernel crate could not be compiled.

use std::{io, path::PathBuf};

/// The oldest Rust 1.x that compiles kernels for rustc's own GPU target.
pub(crate) const OLDEST_RUST: u32 = 95;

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
    /// A name in `GRIDSYNC_ARCHITECTURES`, or in the builder's list, is no architecture.
    #[error(
        "`{0}` is no architecture; expected one such as 75, 90 or 90a. GRIDSYNC_ARCHITECTURES takes a list, \
         such as 75,90, or `none` for the simulator alone"
    )]
    BadArchitectures(String),
    /// `GRIDSYNC_SOURCE_LINES` cannot be read.
    #[error("GRIDSYNC_SOURCE_LINES is `{0}`; expected 1 or 0")]
    BadSourceLines(String),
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
    /// The Rust installation is too old to compile kernels.
    #[error(
        "compiling kernels needs Rust 1.{OLDEST_RUST} or newer, and {} is {version}. Run `rustup \
         update`, or set GRIDSYNC_RUST to a newer installation, which then compiles the kernels alone. \
         With GRIDSYNC_ARCHITECTURES=none they run on the simulator, and this Rust will do",
        rustc.display()
    )]
    OldRust {
        /// The compiler.
        rustc: PathBuf,
        /// Its version.
        version: String,
    },
    /// The Rust installation cannot compile for GPUs.
    #[error(
        "compiling kernels needs Rust components that {} lacks. Run `rustup component add {}`, or \
         set GRIDSYNC_RUST to an installation that has them (conda-forge's `rust` with `rust-src`). \
         For the simulator alone, set GRIDSYNC_ARCHITECTURES=none",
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
    #[error("`{name}` does not compile for sm_{architecture}:\n\n{messages}{}", hint(messages))]
    Compile {
        /// The kernel crate.
        name: String,
        /// The architecture.
        architecture: u32,
        /// What the compiler printed.
        messages: String,
    },
    /// A kernel uses a function or variable that is declared and never defined, so no card would load it.
    #[error(
        "`{name}` uses `{}`, which sm_{architecture} does not have: a kernel is not linked with C's \
         libraries. Write it in Rust, or take it from `core`, `gridsync_device::math` or the `libm` crate",
        symbols.join("`, `")
    )]
    Undefined {
        /// The kernel crate.
        name: String,
        /// The architecture.
        architecture: u32,
        /// The names of what is missing.
        symbols: Vec<String>,
    },
}

/// Advice on the errors that a kernel crate gets only for the GPU, where there is no `std`.
fn hint(messages: &str) -> &'static str {
    let on_float = |line: &str| {
        line.contains("no method named") && (line.contains("`f32`") || line.contains("`f64`"))
    };
    if ["std", "alloc"]
        .iter()
        .any(|name| messages.contains(&format!("can't find crate for `{name}`")))
    {
        "\nhint: a kernel crate begins with `#![no_std]`, and so do its dependencies. If a cargo feature \
         needs more, and no kernel depends on that feature, name it in the builder's `host_only`"
    } else if messages.lines().any(on_float) {
        "\nhint: `core` lacks most float methods; use `gridsync_device::math`, or the `libm` crate"
    } else if messages.contains("Cannot select") || messages.contains("unsupported library call") {
        "\nhint: the card has no instruction for this operation; use `gridsync_device::math`, or the \
         `libm` crate"
    } else {
        ""
    }
}

#[cfg(test)]
mod tests {
    use super::hint;

    #[test]
    fn a_missing_float_method_points_to_math() {
        assert!(
            hint("error[E0599]: no method named `sqrt` found for type `f32` in the")
                .contains("::math")
        );
        assert_eq!(hint("error[E0599]: no method named `sqrt` found for type `u32` in the"), "");
    }
}
