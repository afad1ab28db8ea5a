//! Reading models, and refusing those that would run wrongly.

use std::fs;
use std::path::PathBuf;

use decode::{Config, Files, Model, RopeScaling};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{assert_says, refusal};

/// A seeded model, saved in a temporary folder.
pub struct Saved {
    model: Model,
    folder: TempDir,
}

impl Saved {
    pub fn new(config: Config) -> Self {
        let saved = Self { model: Model::seeded(config, 1), folder: TempDir::new().unwrap() };
        saved.model.save(&saved.path("")).unwrap();
        saved
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join("model").join(name)
    }

    pub fn write(&self, name: &str, json: Value) {
        fs::write(self.path(name), json.to_string()).unwrap();
    }

    fn load(&self) -> anyhow::Result<Model> {
        Model::load(&Files::in_folder(self.path("")))
    }

    /// Stores a tensor of zeros under this name.
    fn with_tensor(self, name: &str, dtype: Dtype, shape: &[usize]) -> Self {
        let bytes = fs::read(self.path("model.safetensors")).unwrap();
        let zeros = vec![0; shape.iter().product::<usize>() * dtype.bitsize() / 8];
        let mut tensors = SafeTensors::deserialize(&bytes).unwrap().tensors();
        tensors.retain(|(other, _)| other != name);
        tensors.push((name.into(), TensorView::new(dtype, shape.into(), &zeros).unwrap()));
        safetensors::serialize_to_file(tensors, None, &self.path("model.safetensors")).unwrap();
        self
    }
}

fn tiny_with(changes: Value) -> anyhow::Result<Config> {
    let mut file: Value = serde_json::from_str(&Config::tiny().to_json())?;
    file.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    Config::from_json(&file.to_string())
}

#[test]
fn a_saved_model_loads() {
    let rope_scaling = RopeScaling::Linear { factor: 2.0 };
    for config in
        [Config::tiny(), Config { tied: false, head_dim: 8, rope_scaling, ..Config::tiny() }]
    {
        let saved = Saved::new(config);
        assert!(saved.load().unwrap() == saved.model);
        assert_says(&refusal(saved.model.save(&saved.path(""))), &["exists"]);
    }
}

#[test]
fn shards_load() {
    let saved = Saved::new(Config::tiny());
    let bytes = fs::read(saved.path("model.safetensors")).unwrap();
    fs::remove_file(saved.path("model.safetensors")).unwrap();
    assert_says(&refusal(saved.load()), &["neither model.safetensors nor"]);

    let mut index = json!({});
    for (number, shard) in SafeTensors::deserialize(&bytes).unwrap().tensors().chunks(8).enumerate()
    {
        let file = format!("{number}.safetensors");
        safetensors::serialize_to_file(shard.to_vec(), None, &saved.path(&file)).unwrap();
        shard.iter().for_each(|(name, _)| index["weight_map"][name] = file.as_str().into());
    }
    saved.write("model.safetensors.index.json", index);
    assert!(saved.load().unwrap() == saved.model);

    fs::remove_file(saved.path("1.safetensors")).unwrap();
    assert_says(&refusal(saved.load()), &["has no 1.safetensors"]);
    saved.write(
        "model.safetensors.index.json",
        json!({"weight_map": {"x": "../model/0.safetensors"}}),
    );
    assert_says(&refusal(saved.load()), &["outside the model's folder"]);
}

#[test]
fn truncated_files_are_refused() {
    for (name, cause) in [("model.safetensors", "truncated"), ("config.json", "EOF")] {
        let saved = Saved::new(Config::tiny());
        let bytes = fs::read(saved.path(name)).unwrap();
        for length in [0, 5, 100, bytes.len() / 2, bytes.len() - 2] {
            fs::write(saved.path(name), &bytes[..length]).unwrap();
            assert_says(&refusal(saved.load()), &[name, cause]);
        }
    }
}

#[test]
fn weights_must_be_those_of_the_config() {
    let load = |name, dtype, shape: &[usize]| {
        Saved::new(Config::tiny()).with_tensor(name, dtype, shape).load()
    };
    for (name, dtype, shape, words) in [
        ("model.norm.weight", Dtype::F16, &[64][..], &["F16", "only BF16"][..]),
        ("model.norm.weight", Dtype::BF16, &[32], &["[32]", "[64]"]),
        ("model.layers.0.self_attn.q_proj.bias", Dtype::BF16, &[64], &["unused"]),
        ("lm_head.weight", Dtype::BF16, &[96, 64], &["unused"]),
    ] {
        assert_says(&refusal(load(name, dtype, shape)), &[&[name], words].concat());
    }
    assert!(load("model.layers.0.self_attn.rotary_emb.inv_freq", Dtype::F32, &[8]).is_ok());

    let saved = Saved::new(Config::tiny());
    fs::write(saved.path("config.json"), Config { layers: 3, ..Config::tiny() }.to_json()).unwrap();
    assert_says(&refusal(saved.load()), &["lack `model.layers.2."]);
}

#[test]
fn a_tied_model_may_store_only_its_head() {
    let saved = Saved::new(Config::tiny());
    let bytes = fs::read(saved.path("model.safetensors")).unwrap();
    let tensors = SafeTensors::deserialize(&bytes).unwrap().tensors().into_iter();
    let renamed = tensors.map(|(name, it)| (name.replace("model.embed_tokens", "lm_head"), it));
    safetensors::serialize_to_file(renamed, None, &saved.path("model.safetensors")).unwrap();
    assert!(saved.load().unwrap() == saved.model);

    fs::write(saved.path("config.json"), Config { tied: false, ..Config::tiny() }.to_json())
        .unwrap();
    assert_says(&refusal(saved.load()), &["lack `model.embed_tokens.weight`"]);
}

#[test]
fn absent_fields_take_the_defaults_of_transformers() {
    let llama = Config {
        hidden: 4096,
        intermediate: 11_008,
        layers: 32,
        heads: 32,
        kv_heads: 32,
        head_dim: 128,
        vocabulary: 32_000,
        trained_positions: 2048,
        tied: false,
        rope_theta: 10_000.0,
        rope_scaling: RopeScaling::Default,
        norm_epsilon: 1e-6,
        end_tokens: vec![2],
    };
    let read = |file: Value| Config::from_json(&file.to_string()).unwrap();
    assert_eq!(read(json!({"model_type": "llama"})), llama);
    assert_eq!(read(json!({"model_type": "llama", "eos_token_id": null})).end_tokens, [0; 0]);
    assert_eq!(
        read(json!({"model_type": "mistral", "sliding_window": null})),
        Config { intermediate: 14_336, kv_heads: 8, trained_positions: 131_072, ..llama }
    );
}

#[test]
fn the_generation_config_gives_the_end_tokens() {
    let saved = Saved::new(Config::tiny());
    for (given, ends) in [(json!(7), vec![7]), (json!([5, 9]), vec![5, 9]), (Value::Null, vec![2])]
    {
        saved.write("generation_config.json", json!({"eos_token_id": given}));
        assert_eq!(saved.load().unwrap().config.end_tokens, ends);
    }
}

#[test]
fn other_models_are_refused() {
    for (changes, cause) in [
        (json!({"model_type": "qwen2"}), "qwen2"),
        (json!({"attention_bias": true}), "biases"),
        (json!({"mlp_bias": true}), "biases"),
        (json!({"hidden_act": "gelu"}), "gelu"),
        (json!({"sliding_window": 4096}), "sliding_window"),
        (json!({"model_type": "mistral"}), "sliding window"),
        (json!({"quantization_config": {"bits": 4}}), "bf16"),
        (json!({"rope_parameters": {"partial_rotary_factor": 0.5}}), "whole head"),
        (json!({"rope_scaling": {"type": "yarn", "factor": 4}}), "yarn"),
        (json!({"rope_scaling": {"rope_type": "llama3", "factor": 4}}), "low_freq_factor"),
        (json!({"rope_theta": 0}), "rope_theta"),
        (json!({"num_key_value_heads": 3}), "cannot share"),
        (json!({"num_attention_heads": 0}), "`num_attention_heads` is 0"),
        (json!({"head_dim": 15}), "even"),
        (json!({"hidden_size": "64"}), "`hidden_size` is \"64\""),
        (json!({"vocab_size": null}), "`vocab_size` is null"),
    ] {
        assert_says(&refusal(tiny_with(changes)), &[cause]);
    }
}

#[test]
fn each_spelling_of_the_rotary_settings_is_read() {
    let expected = Config {
        rope_theta: 500.0,
        rope_scaling: RopeScaling::Linear { factor: 4.0 },
        ..Config::tiny()
    };
    for changes in [
        json!({"rope_theta": 500, "rope_scaling": {"type": "linear", "factor": 4}}),
        json!({"rope_theta": null, "rope_parameters": {"rope_type": "linear", "factor": 4.0, "rope_theta": 500.0}}),
    ] {
        assert_eq!(tiny_with(changes).unwrap(), expected);
    }
}
