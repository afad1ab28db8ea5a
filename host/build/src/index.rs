//! The file that `gridsync_launch::include_ptx!` includes: a constant expression that gives the texts
//! of the kernel crate called `NAME`, or fails with the names that there are.

use crate::{Error, write};
use std::{
    collections::BTreeMap,
    path::Path,
    sync::{Mutex, PoisonError},
};

/// The PTX files of each crate that this run of the build script has compiled. What earlier runs left in
/// `OUT_DIR` may be out of date, and is not listed.
static COMPILED: Mutex<BTreeMap<String, Vec<String>>> = Mutex::new(BTreeMap::new());

/// Lists `files`, which lie in `out`, as the PTX of the crate `name`.
pub(crate) fn add(out: &Path, name: &str, files: Vec<String>) -> Result<(), Error> {
    let mut compiled = COMPILED.lock().unwrap_or_else(PoisonError::into_inner);
    compiled.insert(name.into(), files);
    let mut text = String::from("match NAME.as_bytes() {\n");
    for (name, files) in compiled.iter() {
        let texts: Vec<_> = files.iter().map(|file| format!("include_str!({file:?})")).collect();
        text += &format!("    {:?} => &[{}],\n", name.as_bytes(), texts.join(", "));
    }
    let names: Vec<_> = compiled.keys().map(|name| format!("`{name}`")).collect();
    let message = format!(
        "`include_ptx!` takes the package name of a kernel crate that build.rs compiles: {}",
        names.join(", ")
    );
    write(&out.join("gridsync-ptx.rs"), &format!("{text}    _ => panic!({message:?}),\n}}\n"))
}
