//! Where a model's files come from.

use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// The files of one model.
pub struct Files {
    folder: PathBuf,
    /// Where to get those that the folder lacks.
    #[cfg(feature = "hub")]
    hub: Option<crate::hub::Hub>,
}

impl Files {
    pub fn in_folder(folder: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into(),
            #[cfg(feature = "hub")]
            hub: None,
        }
    }

    /// The folder of this name if there is one, or else the model of this name on the Hugging Face hub.
    pub fn named(name: &str) -> Result<Self> {
        if Path::new(name).is_dir() {
            return Ok(Self::in_folder(name));
        }
        #[cfg(feature = "hub")]
        return crate::hub::Hub::open(name).map(|(folder, hub)| Self { folder, hub });
        #[cfg(not(feature = "hub"))]
        anyhow::bail!("{name:?} is no folder, and this program was built without the feature `hub`")
    }

    /// The path of a file, or `None` if the model has no such file.
    fn find(&self, name: &str) -> Result<Option<PathBuf>> {
        // An index of shards names files, and may come from anyone.
        let inside = Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
        ensure!(inside, "the file {name:?} is outside the model's folder");
        let path = self.folder.join(name);
        #[cfg(feature = "hub")]
        if let Some(hub) = self.hub.as_ref().filter(|_| !path.exists()) {
            hub.fetch(name, &path)?;
        }
        Ok(Some(path).filter(|path| path.exists()))
    }

    /// Gives the path of a file to `read`, and names the file in any error. `None` if the model has no such file.
    pub(crate) fn optional<T>(
        &self,
        name: &str,
        read: impl FnOnce(&Path) -> Result<T>,
    ) -> Result<Option<T>> {
        self.find(name)?
            .map(|path| read(&path).with_context(|| format!("cannot use {}", path.display())))
            .transpose()
    }

    /// The same for a file that the model must have.
    pub(crate) fn required<T>(
        &self,
        name: &str,
        read: impl FnOnce(&Path) -> Result<T>,
    ) -> Result<T> {
        self.optional(name, read)?
            .with_context(|| format!("{} has no {name}", self.folder.display()))
    }
}

pub(crate) fn read_json(path: &Path) -> Result<serde_json::Value> {
    Ok(serde_json::from_str(&fs::read_to_string(path)?)?)
}
