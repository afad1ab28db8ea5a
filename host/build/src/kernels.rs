//! A kernel crate, with the features that it is compiled with.

use crate::{
    Error, read,
    wrapper::{Wrapper, manifest},
    write,
};
use std::{
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
};
use toml::{Table, toml};

/// What the wrapper is compiled to. rust-cuda links by itself, and for rustc's target `link` does.
const CRATE_TYPE: &str = if cfg!(feature = "nvvm") { "cdylib" } else { "staticlib" };

#[derive(Clone)]
pub(crate) struct KernelCrate {
    pub(crate) name: String,
    pub(crate) folder: PathBuf,
    manifest: Table,
    /// All that are asked for: the default ones only if `default` is among them.
    features: Vec<String>,
    source_lines: bool,
    /// The folder of the package whose build script is running.
    pub(crate) host: PathBuf,
    /// The root of its workspace.
    pub(crate) workspace: PathBuf,
}

impl KernelCrate {
    pub(crate) fn open(host: &Path, path: &Path) -> Result<Self, Error> {
        let folder = host.join(path);
        let path = folder.join("Cargo.toml");
        let manifest = manifest(&path)?;
        let name = manifest
            .get("package")
            .and_then(|package| package.get("name")?.as_str().map(String::from))
            .ok_or_else(|| Error::Manifest { path, problem: "it names no package".into() })?;
        let locked = host.ancestors().find(|folder| folder.join("Cargo.lock").is_file());
        Ok(Self {
            name,
            folder: folder.canonicalize().unwrap_or(folder),
            manifest,
            features: Vec::new(),
            source_lines: false,
            host: host.into(),
            workspace: locked.unwrap_or(host).into(),
        })
    }

    /// Whether there is any feature to choose. An optional dependency is one.
    pub(crate) fn has_features(&self) -> bool {
        self.manifest.contains_key("features") || self.manifest.to_string().contains("optional")
    }

    /// `default`, if the crate has such a feature.
    fn default_features(&self) -> Vec<String> {
        let default = self.manifest.get("features").and_then(|table| table.get("default"));
        default.map(|_| "default".into()).into_iter().collect()
    }

    /// The crate with these features and no others, to be compiled with or without source lines.
    pub(crate) fn with(&self, features: &[String], source_lines: bool) -> Self {
        let exists = |name: &&String| *name != "default" || !self.default_features().is_empty();
        Self {
            features: features.iter().filter(exists).cloned().collect(),
            source_lines,
            ..self.clone()
        }
    }

    /// The name of the wrapper's library, and so of its PTX file. Builds that share a folder and differ
    /// get different ones.
    pub(crate) fn library(&self) -> String {
        let build = digest((&self.folder, &self.workspace, &self.features, self.source_lines));
        format!("{}_{build}", self.name.replace('-', "_"))
    }

    /// Writes the wrapper under `work`, with `dependencies` of its own, and returns its folder.
    pub(crate) fn wrap(&self, work: &Path, mut dependencies: Table) -> Result<PathBuf, Error> {
        let (library, folder) = (self.library(), work.join(self.library()));
        let (name, features) = (self.name.as_str(), self.features.clone());
        let path = self.folder.to_string_lossy().into_owned();
        let kernels =
            toml! { package = name path = path default-features = false features = features };
        dependencies.insert("kernels".into(), kernels.into());
        self.generate(&folder, &library, CRATE_TYPE, dependencies)?;
        Ok(folder)
    }

    /// Writes a package that sees the same versions as the host. Its library links `kernels`.
    pub(crate) fn generate(
        &self,
        folder: &Path,
        name: &str,
        crate_type: &str,
        dependencies: Table,
    ) -> Result<(), Error> {
        let tables = toml! { dependencies = dependencies profile.release.codegen-units = 1 };
        Wrapper { name, crate_type, workspace: &self.workspace, tables }.write(folder)?;
        write(&folder.join("lib.rs"), "#![no_std]\nextern crate kernels;\n")
    }

    /// The names of the packages that may lie in the workspace's folder.
    #[cfg(not(feature = "nvvm"))]
    pub(crate) fn local_packages(&self) -> std::collections::BTreeSet<String> {
        let lock = manifest(&self.workspace.join("Cargo.lock")).unwrap_or_default();
        let packages = lock.get("package").and_then(toml::Value::as_array).into_iter().flatten();
        let local = packages.filter(|package| package.get("source").is_none());
        let names = local.filter_map(|package| package.get("name")?.as_str());
        names.chain([self.name.as_str()]).map(String::from).collect()
    }

    /// Has cargo watch every source that went into `artifact`, the manifests, and each variable that an `env!` reads.
    pub(crate) fn watch(&self, artifact: &Path) {
        let listed = read(&artifact.with_extension("d")).unwrap_or_default();
        let manifests = [self.folder.join("Cargo.toml"), self.workspace.join("Cargo.lock")];
        for path in self.sources(&listed).chain(manifests).filter(|path| path.exists()) {
            println!("cargo::rerun-if-changed={}", path.display());
        }
        // Only rustc's own rules name the variables. Those of other crates in the folder do no harm.
        let files = artifact
            .with_file_name("deps")
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|it| it.path());
        let rules: String = files
            .filter(|path| path.extension() == Some("d".as_ref()))
            .flat_map(|it| read(&it))
            .collect();
        let variables =
            rules.lines().filter_map(|line| line.strip_prefix("# env-dep:")?.split('=').next());
        for variable in std::collections::BTreeSet::from_iter(variables) {
            println!("cargo::rerun-if-env-changed={variable}");
        }
    }

    /// The files that `rule` lists, but for the wrapper's own. That is written while the build script runs, which
    /// cargo would take for an edit, and build the host crate again the next time.
    fn sources(&self, rule: &str) -> impl Iterator<Item = PathBuf> {
        let generated = Path::new(&self.library()).join("lib.rs");
        prerequisites(rule).filter(move |path| !path.ends_with(&generated))
    }
}

/// A short name for `value`.
pub(crate) fn digest(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// The files after the colon of a Makefile rule.
fn prerequisites(rule: &str) -> impl Iterator<Item = PathBuf> {
    let files = rule.split_once(": ").map_or("", |(_, files)| files).replace("\\ ", "\0");
    let paths: Vec<_> = files.split_whitespace().map(|file| file.replace('\0', " ")).collect();
    paths.into_iter().map(PathBuf::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_with_spaces_stay_whole() {
        let paths: Vec<_> = prerequisites("/o/k.ptx: /my\\ kernels/lib.rs /b.rs\n").collect();
        assert_eq!(paths, [Path::new("/my kernels/lib.rs"), Path::new("/b.rs")]);
    }

    #[test]
    fn the_generated_source_is_not_watched() {
        let host = Path::new(env!("CARGO_MANIFEST_DIR"));
        let kernels = KernelCrate::open(host, Path::new("tests/too-new")).unwrap();
        let rule = format!("/o/k.ptx: /k/lib.rs /o/{}/lib.rs\n", kernels.library());
        assert_eq!(kernels.sources(&rule).collect::<Vec<_>>(), [Path::new("/k/lib.rs")]);
    }
}
