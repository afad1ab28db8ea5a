//! Which cargo features the kernel crate has, on the host and on the GPU.
//!
//! Cargo tells a build script the features of its own package alone. So a small package is generated that
//! depends on the host package with just those, and `cargo tree` says what follows for the kernel crate.
//! That takes in `default-features = false`, and every path from the host package to the kernel crate.
//!
//! It misses what the command line or a package above turns on. So the PTX also lists the features that it was
//! compiled with, and the launcher compares them with those that `#[kernel]` saw on the host.

use crate::{Error, kernels::KernelCrate, run};
use std::{
    collections::BTreeSet,
    env,
    path::{Path, PathBuf},
    process::Command,
};
use toml::{Table, toml};

/// Features that may always be on the host alone. By cargo's custom, the first two only add what needs those
/// libraries, which a GPU lacks. The last is a name for others, which are compared themselves.
const FOR_THE_HOST: [&str; 3] = ["std", "alloc", "default"];

/// The kernel crate's features in the host package's build, or its default ones if it is no part of that. Those that
/// are for the host alone are left out, with `host_only`.
pub(crate) fn on_host(
    kernels: &KernelCrate,
    host_only: &[String],
    out: &Path,
) -> Result<Vec<String>, Error> {
    if !kernels.has_features() {
        return Ok(Vec::new());
    }
    let variable = |name| env::var(name).map_err(|_| Error::NotInBuildScript);
    let (name, path) = (variable("CARGO_PKG_NAME")?, kernels.host.to_string_lossy().into_owned());
    let features = list(&env::var("CARGO_CFG_FEATURE").unwrap_or_default());
    let host = toml! { package = name path = path default-features = false features = features };
    let probe = out.join("gridsync-features");
    kernels.generate(&probe, "gridsync-features", "lib", toml! { host = host })?;
    let packages = tree(kernels, &probe, &variable("TARGET")?).unwrap_or_else(|error| {
        println!(
            "cargo::warning=`{}` is compiled with its default features, as `cargo tree` cannot tell \
             the host's. List them with `Builder::exact_features`. {}",
            kernels.name,
            error.to_string().split_whitespace().collect::<Vec<_>>().join(" ")
        );
        Vec::new()
    });

    let folders = packages.iter().filter_map(|package| package.folder.as_deref());
    for folder in folders.filter(|&folder| folder != probe).chain([&*kernels.workspace]) {
        println!("cargo::rerun-if-changed={}", folder.join("Cargo.toml").display());
    }
    let found = match features_among(packages, kernels) {
        Some(features) => features,
        None => {
            features_among(for_gpu(kernels, &["default".into()], out)?, kernels).unwrap_or_default()
        }
    };
    let is_for_gpu = |name: &String| !FOR_THE_HOST.contains(&&**name) && !host_only.contains(name);
    Ok(found.into_iter().filter(is_for_gpu).collect())
}

fn features_among(packages: Vec<Package>, kernels: &KernelCrate) -> Option<Vec<String>> {
    let is_it = |package: &Package| {
        let elsewhere = |folder: &Path| folder.canonicalize().is_ok_and(|it| it != kernels.folder);
        package.name == kernels.name && !package.folder.as_deref().is_some_and(elsewhere)
    };
    let found = packages.into_iter().filter(is_it).max_by_key(|package| package.folder.is_some());
    found.map(|package| package.features)
}

/// The lines that open the PTX, one for each package, as any of them may hold kernels. The kernel crate is compiled
/// with `shared` and `gpu_only`. The host must have all that follows from the first, and may have `host_only` besides.
pub(crate) fn record(
    kernels: &KernelCrate,
    shared: &[String],
    gpu_only: &[String],
    host_only: &[String],
    out: &Path,
) -> Result<String, Error> {
    let all = for_gpu(kernels, &[shared, gpu_only].concat(), out)?;
    let needed = if gpu_only.is_empty() { all.clone() } else { for_gpu(kernels, shared, out)? };
    let line = |package: &Package| {
        let needed = needed.iter().filter(|it| it.id == package.id).flat_map(|it| &it.features);
        let must: BTreeSet<_> = needed.map(String::as_str).filter(|&it| it != "default").collect();
        let may = package.features.iter().chain(host_only).map(String::as_str).chain(FOR_THE_HOST);
        let [must, may] = [must, may.collect()].map(|names| Vec::from_iter(names).join(","));
        format!("// gridsync features {} must={must} may={may}\n", package.name)
    };
    // The first is the wrapper.
    Ok(all.iter().skip(1).map(line).collect::<BTreeSet<_>>().into_iter().collect())
}

/// The packages of a build for the GPU in which the kernel crate is given `features`.
fn for_gpu(kernels: &KernelCrate, features: &[String], out: &Path) -> Result<Vec<Package>, Error> {
    let wrapper = kernels.with(features, false).wrap(&out.join("gridsync-trees"), Table::new())?;
    tree(kernels, &wrapper, "nvptx64-nvidia-cuda")
}

/// The package in `folder`, and all that are linked with it for `target`.
fn tree(kernels: &KernelCrate, folder: &Path, target: &str) -> Result<Vec<Package>, Error> {
    let output = run(Command::new(env::var_os("CARGO").unwrap_or("cargo".into()))
        .current_dir(&kernels.host)
        .args(["tree", "--quiet", "--color=never", "--edges=normal,no-proc-macro"])
        .args(["--prefix=none", "--format={f}|{p}", "--target", target, "--manifest-path"])
        .arg(folder.join("Cargo.toml")))?;
    if !output.status.success() {
        let problem = String::from_utf8_lossy(&output.stderr).into_owned();
        return Err(Error::Manifest { path: kernels.folder.join("Cargo.toml"), problem });
    }
    Ok(String::from_utf8_lossy(&output.stdout).lines().filter_map(Package::parse).collect())
}

fn list(text: &str) -> Vec<String> {
    text.split(',').filter(|name| !name.is_empty()).map(String::from).collect()
}

/// A line from `cargo tree`.
#[derive(Clone)]
struct Package {
    features: Vec<String>,
    name: String,
    /// Its name, version and source.
    id: String,
    /// For one that is named by its path.
    folder: Option<PathBuf>,
}

impl Package {
    fn parse(line: &str) -> Option<Self> {
        let (features, id) = line.trim_end_matches(" (*)").split_once('|')?;
        let source = id.split_once(" (").and_then(|(_, source)| source.strip_suffix(')'));
        let folder = source.map(PathBuf::from).filter(|folder| folder.is_absolute());
        Some(Self {
            features: list(features),
            name: id.split(' ').next()?.into(),
            id: id.into(),
            folder,
        })
    }
}
