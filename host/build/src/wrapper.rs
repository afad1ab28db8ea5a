//! The small packages that are generated around a kernel crate.

use crate::{Error, read, write};
use std::path::Path;
use toml::{Table, Value, toml};

/// A package that is generated around a kernel crate, so that the crate stays an ordinary library, and its workspace
/// is never written to. The builder makes its own; this is for other tools that compile the same crate.
#[derive(Clone, Debug)]
pub struct Wrapper<'a> {
    /// Its package's name.
    pub name: &'a str,
    /// What its `lib.rs` is compiled to, such as `cdylib`.
    pub crate_type: &'a str,
    /// The root of the workspace whose lock file and patches it takes, so that both get the same versions.
    pub workspace: &'a Path,
    /// The rest of its manifest, such as `dependencies`.
    pub tables: Table,
}

impl Wrapper<'_> {
    /// Writes its manifest and its lock file. Those that would not change are left alone, so cargo builds nothing for
    /// them.
    pub fn write(self, folder: &Path) -> Result<(), Error> {
        let (name, crate_type, mut patch) = (self.name, self.crate_type, self.patches()?);
        patch_unpacked_crates(&mut patch);
        let mut manifest = toml! {
            patch = patch
            [package]
            name = name
            edition = "2024"
            [lib]
            path = "lib.rs"
            crate-type = [crate_type]
            [workspace]
        };
        manifest.extend(self.tables);
        write(&folder.join("Cargo.toml"), &manifest.to_string())?;
        if let Ok(lock) = read(&self.workspace.join("Cargo.lock")) {
            // Cargo prunes the wrapper's copy, so a second one tells whether the original changed.
            let original = folder.join("workspace.lock");
            if read(&original).ok().as_ref() != Some(&lock) {
                write(&folder.join("Cargo.lock"), &lock)?;
                write(&original, &lock)?;
            }
        }
        Ok(())
    }

    /// The workspace's `[patch]` tables, with their paths made absolute.
    fn patches(&self) -> Result<Table, Error> {
        let mut root = manifest(&self.workspace.join("Cargo.toml"))?;
        let Some(Value::Table(mut patches)) = root.remove("patch") else { return Ok(Table::new()) };
        let sources = patches.iter_mut().filter_map(|(_, source)| source.as_table_mut());
        for (_, patch) in sources.flatten() {
            if let Some(Value::String(path)) = patch.get_mut("path") {
                *path = self.workspace.join(&path).to_string_lossy().into_owned();
            }
        }
        Ok(patches)
    }
}

/// If this crate is an unpacked package, has the nested build use those of gridsync that lie beside it.
/// They may have come from a registry that only the outer cargo knows, as in `cargo package`.
fn patch_unpacked_crates(patches: &mut Table) {
    for name in ["gridsync-device", "gridsync-macros"] {
        let folder = format!("{name}-{}", env!("CARGO_PKG_VERSION"));
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(folder);
        if folder.is_dir() {
            let path = folder.to_string_lossy().into_owned();
            if let Value::Table(registry) =
                patches.entry("crates-io").or_insert(Table::new().into())
            {
                registry.entry(name).or_insert(toml! { path = path }.into());
            }
        }
    }
}

pub(crate) fn manifest(path: &Path) -> Result<Table, Error> {
    let parsed = read(path)?.parse::<Table>();
    parsed.map_err(|error| Error::Manifest { path: path.into(), problem: error.to_string() })
}
