//! Models on the Hugging Face hub.

use std::path::PathBuf;

use anyhow::{Context, Result};
use hf_hub::{HFClientSync, HFError, HFRepositorySync, RepoTypeModel};

/// One model there. Its files are kept in the cache that `transformers` uses.
pub(crate) struct Hub(HFRepositorySync<RepoTypeModel>);

impl Hub {
    pub fn new(name: &str) -> Result<Self> {
        let is_word = |part: &str| {
            let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
            part.starts_with(char::is_alphanumeric) && part.chars().all(allowed)
        };
        let parts = name.split_once('/').filter(|(owner, model)| is_word(owner) && is_word(model));
        let (owner, model) = parts.with_context(|| {
            format!("{name:?} is neither a folder, nor an OWNER/MODEL on the hub")
        })?;
        Ok(Self(HFClientSync::new()?.model(owner, model)))
    }

    /// The path of a file, after downloading it if need be, or `None` if the model has no such file.
    pub fn fetch(&self, file: &str) -> Result<Option<PathBuf>> {
        match self.0.download_file().filename(file).send() {
            Err(HFError::EntryNotFound { .. }) => Ok(None),
            fetched => fetched.map(Some).with_context(|| {
                format!("{} is no folder, and the hub did not give its {file}", self.0.repo_path())
            }),
        }
    }
}
