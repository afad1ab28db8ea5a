//! The rust-cuda back end. It uses only what `cuda_builder` has both in its registry release and in
//! its repository.
//!
//! It leaves `gridsync-device` its unaligned barriers. rust-cuda marks no function `convergent`, so its LLVM
//! copies a call that holds a barrier into both sides of a divergent branch.

use crate::{Builder, Error, architecture::Architecture, kernels::KernelCrate, read, write};
use cuda_builder::{CudaBuilder, NvvmOption};
use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};
use toml::{Table, Value, toml};

/// The PTX file for each of the builder's architectures.
pub(crate) fn compile(
    builder: &Builder,
    kernels: &KernelCrate,
    work: &Path,
) -> Result<Vec<PathBuf>, Error> {
    let work = work.join("nvvm");
    // The wrapper turns on the device crate's `nvvm` feature, so must name the very same package.
    let mut device = device_crate(&kernels.wrap(&work.join("plain"), Table::new())?)?;
    device.insert("features".into(), vec!["nvvm"].into());
    let wrapper = kernels.wrap(&work, toml! { gridsync-device = device })?;

    let compile_one = |&architecture: &Architecture| {
        let failed = |messages| Error::Compile {
            name: kernels.name.clone(),
            architecture: architecture.number,
            messages,
        };
        // By name, as the enum's variants differ between revisions.
        let Ok(NvvmOption::Arch(arch)) = format!("-arch=compute_{architecture}").parse() else {
            return Err(failed(
                "this revision of rust-cuda does not know that architecture".into(),
            ));
        };
        let cuda = CudaBuilder::new(&wrapper).arch(arch);
        let built =
            cuda.build().map_err(|error| failed(format!("{error} (see the messages above)")))?;
        // Every architecture is built to one path.
        let kept = work.join(format!("{}.sm_{architecture}", kernels.library()));
        let kept = |extension| PathBuf::from(format!("{}.{extension}", kept.display()));
        write(&kept("d"), &read(&built.with_extension("d")).unwrap_or_default())?;
        write(&kept("ptx"), &with_rustcs_constants(&read(&built)?)).map(|()| kept("ptx"))
    };
    builder.architectures.iter().map(compile_one).collect()
}

/// Names the nameless constants as rustc's own target does. The launcher takes any other for a variable that
/// the kernels share, and then has the driver compile them all to run one.
fn with_rustcs_constants(ptx: &str) -> String {
    ptx.replace("private$", "anon_$_")
}

/// A dependency on the `gridsync-device` that the package in `folder` uses.
fn device_crate(folder: &Path) -> Result<Table, Error> {
    let path = folder.join("Cargo.toml");
    let problem = |problem: String| Error::Manifest { path: path.clone(), problem };
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    let output = cargo.args(["metadata", "--format-version=1"]).current_dir(folder).output();
    let output = output.map_err(|source| Error::File { path: "cargo".into(), source })?;
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout)
        .map_err(|_| problem(String::from_utf8_lossy(&output.stderr).into_owned()))?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let device = packages.find(|package| package["name"] == "gridsync-device");
    let device = device.ok_or_else(|| problem("the kernels do not use gridsync-device".into()))?;

    let text = |key: &str| device[key].as_str().unwrap_or_default();
    let pairs = match text("source").strip_prefix("git+") {
        // git+URL?branch=NAME#COMMIT
        Some(source) => {
            let source = source.split('#').next().unwrap_or_default();
            let (url, query) = source.split_once('?').unwrap_or((source, ""));
            [("git", url)].into_iter().chain(query.split_once('=')).collect()
        }
        None if device["source"].is_null() => {
            vec![("path", text("manifest_path").trim_end_matches("Cargo.toml"))]
        }
        None => vec![("version", text("version"))],
    };
    Ok(pairs.into_iter().map(|(key, value)| (key.into(), Value::from(value))).collect())
}
