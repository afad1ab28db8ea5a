//! The Rust installation that compiles the kernels, and what it can do.

use crate::{Error, error::OLDEST_RUST, run, write};
use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

/// Where an installation keeps the standard library's source.
pub(crate) const SOURCE: &str = "lib/rustlib/src/rust";

/// A Rust installation that can compile for the GPU.
pub(crate) struct Rust {
    pub(crate) cargo: PathBuf,
    pub(crate) rustc: PathBuf,
    pub(crate) sysroot: PathBuf,
    /// The folder of LLVM's programs.
    pub(crate) tools: PathBuf,
}

impl Rust {
    /// The installation in use if it is new enough and complete, or else the one in `GRIDSYNC_RUST`.
    pub(crate) fn find() -> Result<Self, Error> {
        println!("cargo::rerun-if-env-changed=GRIDSYNC_RUST");
        let tool = |variable, name: &str| env::var_os(variable).unwrap_or(name.into()).into();
        Self::check(tool("CARGO", "cargo"), tool("RUSTC", "rustc")).or_else(|error| {
            match env::var_os("GRIDSYNC_RUST").map(|root| Path::new(&root).join("bin")) {
                Some(bin) if bin.is_dir() => Self::check(bin.join("cargo"), bin.join("rustc")),
                _ => Err(error),
            }
        })
    }

    fn check(cargo: PathBuf, rustc: PathBuf) -> Result<Self, Error> {
        let ask = |question| {
            let printed = run(command(&rustc).arg(question))?.stdout;
            Ok::<_, Error>(String::from_utf8_lossy(&printed).trim().to_owned())
        };
        let version = ask("--version")?;
        if minor_version(&version).is_some_and(|minor| minor < OLDEST_RUST) {
            return Err(Error::OldRust { rustc, version });
        }
        let sysroot = PathBuf::from(ask("--print=sysroot")?);
        let bin =
            sysroot.join("lib/rustlib").join(env::var("HOST").unwrap_or_default()).join("bin");
        let program = |name: &str| bin.join(name).with_extension(env::consts::EXE_EXTENSION);
        let components = [
            ("rust-src", sysroot.join(SOURCE).join("library/core")),
            ("llvm-tools", program("llc")),
            ("llvm-bitcode-linker", program("self-contained/llvm-bitcode-linker")),
        ];
        let missing: Vec<_> =
            components.iter().filter(|(_, path)| !path.exists()).map(|(name, _)| *name).collect();
        if missing.is_empty() {
            Ok(Self { cargo, rustc, sysroot, tools: bin })
        } else {
            Err(Error::MissingComponents { sysroot, missing })
        }
    }

    /// Whether it compiles a call of an LLVM intrinsic, declared as `gridsync-device` declares its aligned
    /// barriers. That form is unstable, and a later Rust may refuse it.
    pub(crate) fn calls_intrinsics(&self, work: &Path) -> Result<bool, Error> {
        // A folder of its own: rustc makes files there, over which two build scripts would trip.
        let folder = work.join(format!("probe.{}", std::process::id()));
        let source = folder.join("intrinsic.rs");
        write(&source, CALLS_AN_INTRINSIC)?;
        // As far as LLVM's text, since rustc checks a call only when it generates the code.
        let flags = ["--edition=2024", "--crate-type=lib", "--emit=llvm-ir=-"];
        let mut rustc = command(&self.rustc);
        rustc.args(flags).arg(source).current_dir(&folder).env("RUSTC_BOOTSTRAP", "1");
        let compiles = run(&mut rustc)?.status.success();
        std::fs::remove_dir_all(&folder).map_err(|source| Error::File { path: folder, source })?;
        Ok(compiles)
    }
}

const CALLS_AN_INTRINSIC: &str = r#"#![no_std]
#![feature(link_llvm_intrinsics)]
unsafe extern "C" {
    #[link_name = "llvm.donothing"]
    fn nothing();
}
pub fn call() {
    unsafe { nothing() }
}
"#;

/// The 95 of `rustc 1.95.0 (...)`.
fn minor_version(printed: &str) -> Option<u32> {
    printed.strip_prefix("rustc 1.")?.split('.').next()?.parse().ok()
}

/// Cargo puts its own installation's libraries on a build script's search path. Another `rustc` of
/// the same version would load those, and take that installation for its own.
pub(crate) fn command(program: &Path) -> Command {
    let mut command = Command::new(program);
    let search = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let others = env::split_paths(&search).filter(|folder| !folder.join("rustlib").exists());
    if let Ok(search) = env::join_paths(others) {
        command.env("LD_LIBRARY_PATH", search);
    }
    command
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intrinsics_are_used_only_if_the_compiler_takes_them() {
        let work = env::temp_dir().join(format!("gridsync-intrinsics-{}", std::process::id()));
        let calls = |rustc: &str| {
            let (cargo, sysroot, tools) = Default::default();
            Rust { cargo, rustc: rustc.into(), sysroot, tools }.calls_intrinsics(&work).unwrap()
        };
        assert_eq!([calls("rustc"), calls("false")], [true, false]);
        std::fs::remove_dir_all(work).unwrap();
    }
}
