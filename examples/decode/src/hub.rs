//! Models on the Hugging Face hub, in the cache that `transformers` and `hf download` use.
//!
//! The cache has a folder for each model. There, `snapshots/COMMIT` holds the files of one commit, and the file
//! `refs/main` names the latest.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use hf_hub::{HFClientSync, HFError, HFRepositorySync, RepoTypeModel};
use tempfile::TempDir;

/// The latest commit of one model there.
pub(crate) struct Hub {
    model: HFRepositorySync<RepoTypeModel>,
    commit: String,
    /// The model's, in the cache.
    folder: PathBuf,
}

impl Hub {
    /// The folder in the cache for the model's files, and the hub if it can be asked for those that are not there.
    pub fn open(name: &str) -> Result<(PathBuf, Option<Self>)> {
        let is_word = |part: &str| {
            let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
            part.starts_with(char::is_alphanumeric) && part.chars().all(allowed)
        };
        let parts = name.split_once('/').filter(|(owner, model)| is_word(owner) && is_word(model));
        let (owner, model) = parts.with_context(|| {
            format!("{name:?} is neither a folder, nor an OWNER/MODEL on the hub")
        })?;
        let folder = hf_hub::resolve_cache_dir().join(format!("models--{owner}--{model}"));
        let model = HFClientSync::new()?.model(owner, model);
        match latest_commit(&model) {
            Ok(commit) => {
                let snapshot = folder.join("snapshots").join(&commit);
                Ok((snapshot, Some(Self { model, commit, folder })))
            }
            Err(cause) => {
                let cached = model.snapshot_download().local_files_only(true).send();
                let absent =
                    format!("{name} is no folder, is not in the cache, and cannot be fetched");
                Ok((cached.map_err(|_| cause.context(absent))?, None))
            }
        }
    }

    /// Downloads a file to `path`, if the model has such a file.
    pub fn fetch(&self, file: &str, path: &Path) -> Result<()> {
        let steps = || -> Result<()> {
            // Not straight into the cache: there, the client would store an HTTP error's page as the file.
            fs::create_dir_all(self.folder.join("refs"))?;
            let aside = TempDir::new_in(&self.folder)?;
            let download = self.model.download_file().filename(file).revision(&self.commit);
            let fetched = match download.local_dir(aside.path()).send() {
                Err(HFError::EntryNotFound { .. }) => return Ok(()),
                fetched => fetched?,
            };
            fs::File::open(&fetched)?.sync_all()?;
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::rename(fetched, path)?;
            Ok(fs::write(self.folder.join("refs/main"), &self.commit)?)
        };
        steps().with_context(|| format!("cannot fetch {file} of {}", self.model.repo_path()))
    }
}

fn latest_commit(model: &HFRepositorySync<RepoTypeModel>) -> Result<String> {
    let offline = env::var("HF_HUB_OFFLINE").unwrap_or_default().to_ascii_lowercase();
    ensure!(!["1", "on", "yes", "true"].contains(&&*offline), "HF_HUB_OFFLINE is set");
    let commit = model.get_file_metadata().filepath("config.json").send()?.commit_hash;
    // It becomes a folder's name.
    let is_hash = !commit.is_empty() && commit.chars().all(|c| c.is_ascii_hexdigit());
    ensure!(is_hash, "the hub gave {commit:?} as its commit");
    Ok(commit)
}
