//! Compiles a crate of kernels to PTX. The whole of a build script:
//!
//! ```no_run
//! gridsync_build::Builder::new("kernels").build();
//! ```
//!
//! The host crate also depends on the kernel crate, for its typed signatures, and embeds the PTX
//! with `gridsync_launch::include_ptx!("the-kernel-crate's-name")`.
//!
//! | variable | meaning |
//! |---|---|
//! | `GRIDSYNC_RUST` | A Rust installation to compile kernels with, if the one in use is older than 1.95, or lacks `rust-src`, `llvm-tools` or `llvm-bitcode-linker`. |
//! | `GRIDSYNC_ARCHITECTURES` | Names such as `90` or `75,90a`, which replace every builder's list. With `none` no PTX is built, and no GPU toolchain is needed: the kernels then run on the simulator alone. |
//! | `GRIDSYNC_SOURCE_LINES` | With `1`, every builder acts as if [`Builder::source_lines`] were called. |
//! | `GRIDSYNC_BUILD_DIR` | Where to build, in place of `OUT_DIR`. Builds that share it compile `core` once. |

mod architecture;
#[cfg_attr(feature = "nvvm", path = "nvvm.rs")]
#[cfg_attr(not(feature = "nvvm"), path = "builtin.rs")]
mod backend;
#[cfg(all(feature = "cuda_std", not(feature = "nvvm")))]
mod cuda_std;
mod error;
mod features;
mod index;
mod kernels;
#[cfg(not(feature = "nvvm"))]
mod lines;
#[cfg(not(feature = "nvvm"))]
mod link;
#[cfg(not(feature = "nvvm"))]
mod local;
#[cfg(not(feature = "nvvm"))]
mod lower;
#[cfg(not(feature = "nvvm"))]
mod optimise;
#[cfg(not(feature = "nvvm"))]
mod orderings;
mod ptx;
#[cfg(not(feature = "nvvm"))]
mod toolchain;
mod wrapper;

pub use error::Error;
pub use wrapper::Wrapper;

use architecture::Architecture;
use kernels::KernelCrate;
use std::{
    collections::{BTreeMap, BTreeSet},
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Output},
};

/// Stops rustc from copying a barrier into both sides of a divergent branch, and tells
/// `gridsync-device` that it may therefore use the faster, aligned barrier.
#[cfg(not(feature = "nvvm"))]
const ALIGNED_BARRIERS: [&str; 2] =
    ["-Zmir-enable-passes=-JumpThreading", "--cfg=gridsync_aligned_barriers"];

/// The back end's PTX file for each architecture.
type Compiled = BTreeMap<Architecture, PathBuf>;

/// How to compile one kernel crate.
#[derive(Clone, Debug)]
pub struct Builder {
    path: PathBuf,
    architectures: BTreeSet<Architecture>,
    /// A name among the caller's that is no architecture.
    misspelt: Option<String>,
    /// Whether the caller chose them. If not, sm_80 is added for a kernel that needs it.
    chosen: bool,
    features: Vec<String>,
    /// In place of the host's.
    exact_features: Option<Vec<String>>,
    host_only: Vec<String>,
    #[cfg_attr(feature = "nvvm", allow(dead_code))]
    panic_handler: bool,
    source_lines: bool,
    #[cfg_attr(feature = "nvvm", allow(dead_code))]
    warns_of_local_memory: bool,
}

impl Builder {
    /// For the `no_std` library crate in the folder `path`, relative to the caller's `Cargo.toml`.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self {
            path: path.as_ref().into(),
            architectures: [75, 90].map(Architecture::plain).into(),
            misspelt: None,
            chosen: false,
            features: Vec::new(),
            exact_features: None,
            host_only: Vec::new(),
            panic_handler: true,
            source_lines: false,
            warns_of_local_memory: true,
        }
    }

    /// The architectures to compile for, as numbers: 90 is sm_90. A card runs the highest that it
    /// can. The default is 75 and 90, which covers every card and uses Hopper's instructions. If
    /// a kernel has `min_arch = 80`, the default has 80 too.
    ///
    /// They may be strings too. With an `a`, as in `["75", "90a"]`, the PTX may have the instructions that later
    /// cards lack, and only a card of that very architecture runs it.
    #[must_use]
    pub fn architectures(mut self, architectures: impl IntoIterator<Item = impl ToString>) -> Self {
        let names: Vec<_> = architectures.into_iter().map(|name| name.to_string()).collect();
        self.architectures = names.iter().filter_map(|name| Architecture::parse(name)).collect();
        self.misspelt = names.into_iter().find(|name| Architecture::parse(name).is_none());
        self.chosen = true;
        self
    }

    /// Cargo features to enable in the kernel crate for the GPU, which the host need not have.
    ///
    /// The GPU gets the host's too: what the calling package and its dependencies turn on, or the default ones if it
    /// does not depend on the kernel crate. A kernel is refused at load if the two sides differ in any feature that
    /// neither this nor [`host_only`](Self::host_only) names.
    #[must_use]
    pub fn features(mut self, features: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.features = features.into_iter().map(Into::into).collect();
        self
    }

    /// Enables these cargo features in the kernel crate, in place of those that it has on the host. Its
    /// default ones are on only if `"default"` is listed.
    ///
    /// This is for features that a build script cannot learn of: those that the command line, a
    /// dev-dependency or a package above the caller turns on in the kernel crate itself. The host must have the
    /// same.
    ///
    /// ```no_run
    /// gridsync_build::Builder::new("kernels").exact_features(["default", "double"]).build();
    /// ```
    #[must_use]
    pub fn exact_features<'a>(mut self, features: impl IntoIterator<Item = &'a str>) -> Self {
        self.exact_features = Some(features.into_iter().map(Into::into).collect());
        self
    }

    /// Cargo features of the kernel crate that the host may have and the GPU does not get, such as one that needs
    /// `std`. No kernel may depend on them. Those called `std` and `alloc` are such anyway.
    #[must_use]
    pub fn host_only(mut self, features: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.host_only = features.into_iter().map(Into::into).collect();
        self
    }

    /// Leaves out gridsync's panic handler, for a kernel crate that has its own. Under rust-cuda
    /// the handler is always `cuda_std`'s.
    #[must_use]
    pub fn own_panic_handler(mut self) -> Self {
        self.panic_handler = false;
        self
    }

    /// Records in the PTX which line of Rust each instruction came from, so that Nsight Compute and
    /// compute-sanitizer name it. Code that is inlined from `core` or `gridsync-device` counts as the line
    /// that called it. The kernels are optimised as without this. It has no effect under rust-cuda.
    #[must_use]
    pub fn source_lines(mut self) -> Self {
        self.source_lines = true;
        self
    }

    /// Gives no warning for a kernel that keeps an array in local memory, or spills registers. Looking for those takes
    /// a part of the build's time too.
    #[must_use]
    pub fn allow_local_memory(mut self) -> Self {
        self.warns_of_local_memory = false;
        self
    }

    /// Compiles the crate, and has cargo run the build script again when its sources change. On an
    /// error, prints it and ends the build script.
    pub fn build(&self) {
        if let Err(error) = self.try_build() {
            eprintln!("error: {error}");
            std::process::exit(1);
        }
    }

    /// As [`build`](Self::build), but returns the error, or the PTX files from the oldest
    /// architecture up. With `GRIDSYNC_ARCHITECTURES=none` there are no files.
    ///
    /// A crate with no kernel is a library of its `#[no_mangle]` functions, for kernels in other languages to link.
    /// Beside each of its files lies the same as LLVM bitcode, with the extension `bc`, except under rust-cuda.
    pub fn try_build(&self) -> Result<Vec<PathBuf>, Error> {
        if env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|target| target == "nvptx64") {
            // This is the nested build of a crate that compiles itself. Another would wait for it for ever.
            return Ok(Vec::new());
        }
        let mut builder = self.clone();
        match setting("GRIDSYNC_ARCHITECTURES") {
            Some(list) if list.trim() == "none" => return self.skip(),
            Some(list) => builder = builder.architectures(list.split(',')),
            None => {}
        }
        match setting("GRIDSYNC_SOURCE_LINES").as_deref() {
            None | Some("" | "0") => builder.compile(),
            Some("1") => builder.source_lines().compile(),
            Some(other) => Err(Error::BadSourceLines(other.into())),
        }
    }

    /// Gives `include_ptx!` no text for the crate. Its sources are not watched, so an edit to them does
    /// not even run the build script.
    fn skip(&self) -> Result<Vec<PathBuf>, Error> {
        let kernels = KernelCrate::open(&folder("CARGO_MANIFEST_DIR")?, &self.path)?;
        println!("cargo::rerun-if-changed={}", kernels.folder.join("Cargo.toml").display());
        index::add(&folder("OUT_DIR")?, &kernels.name, Vec::new()).map(|()| Vec::new())
    }

    fn compile(&self) -> Result<Vec<PathBuf>, Error> {
        if let Some(name) = &self.misspelt {
            return Err(Error::BadArchitectures(name.clone()));
        }
        match self.architectures.first().map(|oldest| oldest.number) {
            None => return Err(Error::NoArchitecture),
            Some(oldest) if oldest < 75 => return Err(Error::OldArchitecture(oldest)),
            Some(_) => {}
        }
        let (host, out) = (folder("CARGO_MANIFEST_DIR")?, folder("OUT_DIR")?);
        println!("cargo::rerun-if-env-changed=GRIDSYNC_BUILD_DIR");
        let work = host.join(folder("GRIDSYNC_BUILD_DIR").unwrap_or_else(|_| out.join("gridsync")));
        let kernels = KernelCrate::open(&host, &self.path)?;

        let shared = match &self.exact_features {
            Some(features) => features.clone(),
            None => features::on_host(&kernels, &self.host_only, &out)?,
        };
        let compiled = self.compile_with(&kernels, &shared, &work)?;
        #[cfg(not(feature = "nvvm"))]
        self.warn_of_local_memory(&compiled, &|builder| {
            builder.compile_with(&kernels, &shared, &work)
        })?;
        let record = features::record(&kernels, &shared, &self.features, &self.host_only, &out)?;

        let mut names = Vec::new();
        for (&architecture, artifact) in &compiled {
            let text = ptx::with_wide_arithmetic(&ptx::with_launch_bounds(&read(artifact)?));
            let symbols = ptx::undefined_symbols(&text);
            if !symbols.is_empty() {
                let architecture = architecture.number;
                return Err(Error::Undefined { name: kernels.name, architecture, symbols });
            }
            ptx::check(&text).map_err(|messages| Error::Compile {
                name: kernels.name.clone(),
                architecture: architecture.number,
                messages,
            })?;
            let name = format!("{}.sm_{architecture}.ptx", kernels.name);
            write(&out.join(&name), &(record.clone() + &ptx::without_comments(&text)))?;
            if let Ok(bitcode) = fs::read(artifact.with_extension("bc")) {
                let path = out.join(&name).with_extension("bc");
                fs::write(&path, bitcode).map_err(|source| Error::File { path, source })?;
            }
            names.push(name);
        }
        let files = names.iter().map(|name| out.join(name)).collect();
        index::add(&out, &kernels.name, names)?;
        Ok(files)
    }

    /// Warns of what the newest of the `compiled` texts has in local memory.
    #[cfg(not(feature = "nvvm"))]
    fn warn_of_local_memory(
        &self,
        compiled: &Compiled,
        compile: &dyn Fn(&Self) -> Result<Compiled, Error>,
    ) -> Result<(), Error> {
        let Some((&newest, file)) = compiled.last_key_value() else { return Ok(()) };
        let findings = local::findings(&read(file)?);
        if !findings.is_empty() && !self.source_lines {
            // Only now is it worth the time to learn their lines.
            let with_lines = self.clone().architectures([newest]).source_lines();
            return with_lines.warn_of_local_memory(&compile(&with_lines)?, compile);
        }
        findings.iter().for_each(|finding| println!("cargo::warning={finding}"));
        Ok(())
    }

    fn compile_with(
        &self,
        kernels: &KernelCrate,
        features: &[String],
        work: &Path,
    ) -> Result<Compiled, Error> {
        let kernels = kernels.with(&[features, &self.features].concat(), self.source_lines);
        let files = backend::compile(self, &kernels, work)?;
        let mut compiled: Compiled = self.architectures.iter().copied().zip(files).collect();
        let entries = |file: &Path| read(file).map(|text| ptx::entries(&text));
        let [turing, ampere, hopper] = [75, 80, 90].map(Architecture::plain);
        // Only a crate with a kernel that sm_75 lacks pays for a third build.
        if !self.chosen && entries(&compiled[&turing])? != entries(&compiled[&hopper])? {
            let file =
                backend::compile(&self.clone().architectures([ampere]), &kernels, work)?.remove(0);
            if entries(&file)? != entries(&compiled[&turing])? {
                compiled.insert(ampere, file);
            }
        }
        compiled.values().for_each(|artifact| kernels.watch(artifact));
        Ok(compiled)
    }
}

/// One of the builder's variables. Cargo runs the build script again when it changes.
fn setting(variable: &str) -> Option<String> {
    println!("cargo::rerun-if-env-changed={variable}");
    env::var(variable).ok()
}

/// The folder that one of the build script's variables names.
fn folder(variable: &str) -> Result<PathBuf, Error> {
    env::var_os(variable).map(PathBuf::from).ok_or(Error::NotInBuildScript)
}

fn run(command: &mut Command) -> Result<Output, Error> {
    command.output().map_err(|source| Error::File { path: command.get_program().into(), source })
}

fn read(path: &Path) -> Result<String, Error> {
    fs::read_to_string(path).map_err(|source| Error::File { path: path.into(), source })
}

/// Leaves a file that already has this text alone, so that nothing is rebuilt for it.
fn write(path: &Path, text: &str) -> Result<(), Error> {
    if read(path).is_ok_and(|old| old == text) {
        return Ok(());
    }
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(path, text))
        .map_err(|source| Error::File { path: path.into(), source })
}
