//! What a kernel is compiled from. `build.rs` has this file too.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::{fs, io, path::Path};

use walkdir::WalkDir;

/// The example's folder, where the program was built.
pub(crate) const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The kernel, the library that it calls, and what compiles them.
pub(crate) const FOLDERS: [&str; 5] =
    ["kernels/src", "ptx", "../../gpu/device/src", "../../gpu/macros/src", "../../host/build/src"];

/// A digest of the Rust files in those folders, as they are now.
pub(crate) fn digest() -> io::Result<String> {
    let mut hasher = DefaultHasher::new();
    for folder in FOLDERS {
        for entry in WalkDir::new(Path::new(ROOT).join(folder)).sort_by_file_name() {
            let path = entry?.into_path();
            if path.extension() == Some("rs".as_ref()) {
                fs::read(path)?.hash(&mut hasher);
            }
        }
    }
    Ok(format!("{:016x}", hasher.finish()))
}
