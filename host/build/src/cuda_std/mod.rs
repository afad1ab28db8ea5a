//! Compiles the registry's `cuda_std`, which was written for rust-cuda, with rustc's own GPU target.
//!
//! A copy in the builder's folder is edited, and takes the place of the original. [`runtime`] then supplies what
//! rust-cuda's compiler would.

pub(crate) mod runtime;

use crate::{Error, read, run, write};
use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

/// A text, and what replaces it wherever it stands in the crate's source.
type Edit = (&'static str, &'static str);

/// Has rustc say that an item "was configured out", and why. What `cuda_std` has for these is not valid PTX, or knows no
/// card after sm_80.
macro_rules! unsupported {
    ($item:literal) => {
        ($item, concat!("#[cfg(feature = \"unsupported_on_rustcs_back_end\")] ", $item))
    };
}

const LIBRARY: &[Edit] = &[
    // What Rust has dropped or moved since.
    ("register_attr,", ""),
    ("register_attr(nvvm_internal)", ""),
    ("#[nvvm_internal(addrspace(3))]", ""),
    (" asm!(", " core::arch::asm!("),
    ("#[panic_handler]", "#[cfg_attr(not(gridsync_panic_handler), panic_handler)]"),
    // Instructions that lack their end.
    ("brkpt\"", "brkpt;\""),
    ("%clock64\"", "%clock64;\""),
    ("%laneid\"", "%laneid;\""),
    ("_smem_size\"", "_smem_size;\""),
    (".u64 {}, {}\"", ".u64 {}, {};\""),
    ("nanosleep {}\"", "nanosleep.u32 {};\""),
    unsupported!("pub mod atomic"),
    unsupported!("pub mod cfg"),
    unsupported!("pub fn profiler_counter"),
    unsupported!("pub unsafe fn is_in_address_space"),
];

const MACROS: &[Edit] = &[
    ("nvvm_internal(kernel(#input))", "allow(unused_attributes)"),
    ("nvvm_internal(used)", "allow(unused_attributes)"),
    (
        "nvvm_internal(addrspace(#addrspace_num))",
        "link_section = concat!(\"addrspace\", #addrspace_num)",
    ),
    ("\"local\" => 5,", ""),
    ("extern \"C\"));", "extern \"ptx-kernel\"));"),
    (
        "item.to_token_stream()",
        concat!("(", include_str!("slices.rs.in"), ")(item).to_token_stream()"),
    ),
];

const CRATES: [(&str, &str, &[Edit]); 2] =
    [("cuda_std", "0.2.2", LIBRARY), ("cuda_std_macros", "0.2.0", MACROS)];

/// Writes the edited crates under `work`, and gives the arguments with which `cargo` then builds the package in `wrapper`.
/// There are none if that does not use `cuda_std`.
pub(crate) fn patch(
    cargo: &mut Command,
    wrapper: &Path,
    work: &Path,
) -> Result<Vec<String>, Error> {
    let path = wrapper.join("Cargo.toml");
    let problem = |problem| Error::Manifest { path: path.clone(), problem };
    cargo.args(["metadata", "--format-version=1", "--filter-platform=nvptx64-nvidia-cuda"]);
    let output = run(cargo.arg("--manifest-path").arg(&path))?;
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout)
        .map_err(|_| problem(String::from_utf8_lossy(&output.stderr).into_owned()))?;

    let mut arguments = Vec::new();
    for package in metadata["packages"].as_array().into_iter().flatten() {
        let Some((name, version, edits)) = CRATES.into_iter().find(|it| package["name"] == it.0)
        else {
            continue;
        };
        let is_released = package["source"].as_str().is_some_and(|it| !it.starts_with("git+"));
        if package["version"] != version || !is_released {
            return Err(problem(format!(
                "rustc's back end takes only the registry's {name} {version}, and the kernels use {}",
                package["id"]
            )));
        }
        let manifest = PathBuf::from(package["manifest_path"].as_str().unwrap_or_default());
        let copy = work.join(name);
        write(&copy.join("Cargo.toml"), &read(&manifest)?)?;
        edit(&manifest.with_file_name("src"), &copy.join("src"), edits)?;
        let copy = toml::Value::from(&*copy.to_string_lossy());
        arguments.push(format!("--config=patch.crates-io.{name}.path={copy}"));
    }
    Ok(arguments)
}

/// Copies the files of a folder with these edits. Only modules that are left out lie deeper.
fn edit(from: &Path, to: &Path, edits: &[Edit]) -> Result<(), Error> {
    let files = fs::read_dir(from).map_err(|source| Error::File { path: from.into(), source })?;
    for file in files.flatten().filter(|file| file.path().is_file()) {
        let text =
            edits.iter().fold(read(&file.path())?, |text, (old, new)| text.replace(old, new));
        write(&to.join(file.file_name()), &text)?;
    }
    Ok(())
}
