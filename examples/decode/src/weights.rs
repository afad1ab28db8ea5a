//! Models in the files that `transformers` reads and writes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use half::bf16;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensorError, SafeTensors};

use crate::config::{Config, end_tokens, field};
use crate::files::{Files, read_json};
use crate::model::Model;

const WEIGHTS: &str = "model.safetensors";
const EMBEDDING: &str = "model.embed_tokens.weight";
const HEAD: &str = "lm_head.weight";

/// Each tensor's shape and values, by name.
type Tensors = BTreeMap<String, (Vec<usize>, Vec<bf16>)>;

impl Config {
    /// Reads `config.json`, and the end tokens of `generation_config.json` if it has any.
    pub fn load(files: &Files) -> Result<Self> {
        let mut config =
            files.required("config.json", |path| Self::from_json(&fs::read_to_string(path)?))?;
        let ends =
            files.optional("generation_config.json", |path| end_tokens(&read_json(path)?))?;
        if let Some(ends) = ends.filter(|ends| !ends.is_empty()) {
            config.end_tokens = ends;
        }
        Ok(config)
    }
}

impl Model {
    /// Reads the config and the weights, which may be in one safetensors file or in several.
    pub fn load(files: &Files) -> Result<Self> {
        let config = Config::load(files)?;
        let mut tensors = match files.optional(WEIGHTS, read_tensors)? {
            Some(tensors) => tensors,
            None => read_shards(files)?,
        };
        // A tied model may store its one matrix under either name.
        if config.tied && !tensors.contains_key(EMBEDDING) {
            let head = tensors.remove(HEAD);
            tensors.extend(head.map(|head| (EMBEDDING.into(), head)));
        }
        let model = Self::assemble(config, |(name, expected)| {
            let (shape, values) =
                tensors.remove(name).with_context(|| format!("the weights lack `{name}`"))?;
            ensure!(
                shape == *expected,
                "`{name}` has the shape {shape:?}, but config.json implies {expected:?}"
            );
            Ok(values)
        })?;
        // Some tied models store the embedding twice.
        tensors.retain(|name, (_, values)| name != HEAD || *values != model.embedding);
        if let Some(name) = tensors.keys().next() {
            bail!(
                "the weights include `{name}`, which the plain Llama model of config.json would leave unused"
            );
        }
        Ok(model)
    }

    /// Writes `config.json` and `model.safetensors` into a new folder.
    pub fn save(&self, folder: &Path) -> Result<()> {
        let (mut values, mut views) = (self.tensors(), Vec::new());
        Self::assemble(self.config.clone(), |(name, shape)| {
            let bytes = bytemuck::cast_slice(
                values.next().with_context(|| format!("the model lacks `{name}`"))?,
            );
            views.push((name.clone(), TensorView::new(Dtype::BF16, shape.clone(), bytes)?));
            Ok(Vec::new())
        })?;
        fs::create_dir(folder)
            .with_context(|| format!("cannot make the folder {}", folder.display()))?;
        fs::write(folder.join("config.json"), self.config.to_json())?;
        let format = [("format".into(), "pt".into())].into();
        Ok(safetensors::serialize_to_file(views, Some(format), &folder.join(WEIGHTS))?)
    }
}

fn read_shards(files: &Files) -> Result<Tensors> {
    let index = files.optional("model.safetensors.index.json", |path| {
        field::<BTreeMap<String, String>>(&read_json(path)?, "weight_map")?
            .context("`weight_map` is missing")
    })?;
    let index = index
        .context("the model has neither model.safetensors nor model.safetensors.index.json")?;
    let mut tensors = Tensors::new();
    for shard in BTreeSet::from_iter(index.values()) {
        for (name, tensor) in files.required(shard, read_tensors)? {
            ensure!(
                tensors.insert(name.clone(), tensor).is_none(),
                "`{name}` is in {shard}, and in another shard"
            );
        }
    }
    Ok(tensors)
}

fn read_tensors(path: &Path) -> Result<Tensors> {
    let bytes = fs::read(path)?;
    let file = SafeTensors::deserialize(&bytes).map_err(|error: SafeTensorError| {
        anyhow!(
            "the file, of {} bytes, is truncated or is not in the safetensors format ({error})",
            bytes.len()
        )
    })?;
    // Old files store the rotary frequencies, which the config gives too.
    let weights = file.iter().filter(|(name, _)| !name.ends_with(".rotary_emb.inv_freq"));
    weights
        .map(|(name, tensor)| {
            let dtype = tensor.dtype();
            ensure!(
                dtype == Dtype::BF16,
                "`{name}` holds {dtype}, but this example runs only BF16 weights"
            );
            Ok((
                name.to_owned(),
                (tensor.shape().to_vec(), bytemuck::pod_collect_to_vec(tensor.data())),
            ))
        })
        .collect()
}
