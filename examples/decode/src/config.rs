//! A model's shapes and constants, and their form in `config.json`.

use std::f32::consts::TAU;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

/// The shapes and constants of a Llama-family model.
#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    /// The length of the vector that passes from layer to layer.
    pub hidden: usize,
    /// The length of the vector inside the gated MLP.
    pub intermediate: usize,
    pub layers: usize,
    /// The number of query heads, a multiple of `kv_heads`.
    pub heads: usize,
    /// The number of key and value heads. Query head `h` uses number `h / (heads / kv_heads)`.
    pub kv_heads: usize,
    /// The length of a head, which is even.
    pub head_dim: usize,
    pub vocabulary: usize,
    /// The most positions that the model was trained for.
    pub trained_positions: usize,
    /// Whether the embedding also serves as the output matrix.
    pub tied: bool,
    pub rope_theta: f32,
    pub rope_scaling: RopeScaling,
    pub norm_epsilon: f32,
    /// The tokens that end an answer.
    pub end_tokens: Vec<u32>,
}

/// How a model slows its rotary frequencies to reach further.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, serde::Serialize)]
#[serde(tag = "rope_type", rename_all = "lowercase")]
pub enum RopeScaling {
    /// It does not.
    Default,
    /// All are divided by `factor`.
    Linear { factor: f32 },
    /// Slow ones are divided by `factor`, fast ones are kept, and those between are blended.
    Llama3 {
        factor: f32,
        low_freq_factor: f32,
        high_freq_factor: f32,
        original_max_position_embeddings: u32,
    },
}

impl Config {
    /// A model small enough for the simulator.
    pub fn tiny() -> Self {
        let shapes = Self {
            hidden: 64,
            intermediate: 128,
            layers: 2,
            heads: 4,
            kv_heads: 2,
            ..Self::smol_135m()
        };
        Self { head_dim: 16, vocabulary: 96, rope_theta: 10_000.0, ..shapes }
    }

    /// The shapes of SmolLM2-135M.
    pub fn smol_135m() -> Self {
        Self {
            hidden: 576,
            intermediate: 1536,
            layers: 30,
            heads: 9,
            kv_heads: 3,
            head_dim: 64,
            vocabulary: 49_152,
            trained_positions: 8192,
            tied: true,
            rope_theta: 100_000.0,
            rope_scaling: RopeScaling::Default,
            norm_epsilon: 1e-5,
            end_tokens: vec![2],
        }
    }

    /// The shapes of SmolLM2-360M.
    pub fn smol_360m() -> Self {
        Self {
            hidden: 960,
            intermediate: 2560,
            layers: 32,
            heads: 15,
            kv_heads: 5,
            ..Self::smol_135m()
        }
    }

    /// The shapes of Llama-3.2-1B.
    pub fn llama_1b() -> Self {
        Self {
            hidden: 2048,
            intermediate: 8192,
            layers: 16,
            heads: 32,
            kv_heads: 8,
            vocabulary: 128_256,
            trained_positions: 131_072,
            rope_theta: 500_000.0,
            rope_scaling: RopeScaling::Llama3 {
                factor: 32.0,
                low_freq_factor: 1.0,
                high_freq_factor: 4.0,
                original_max_position_embeddings: 8192,
            },
            end_tokens: vec![128_001],
            ..Self::smol_135m()
        }
    }

    /// The `head_dim / 2` rotary frequencies. At position `p`, elements `i` and `i + head_dim / 2` of a query or key
    /// turn by `p * frequencies[i]` radians.
    pub fn frequencies(&self) -> Vec<f32> {
        let plain = (0..self.head_dim / 2)
            .map(|i| self.rope_theta.powf((2 * i) as f32 / self.head_dim as f32).recip());
        let scale = |frequency: f32| match self.rope_scaling {
            RopeScaling::Default => frequency,
            RopeScaling::Linear { factor } => frequency / factor,
            RopeScaling::Llama3 {
                factor,
                low_freq_factor,
                high_freq_factor,
                original_max_position_embeddings,
            } => {
                let turns = original_max_position_embeddings as f32 * frequency / TAU;
                let kept = ((turns - low_freq_factor) / (high_freq_factor - low_freq_factor))
                    .clamp(0.0, 1.0);
                kept * frequency + (1.0 - kept) * frequency / factor
            }
        };
        plain.map(scale).collect()
    }

    /// Reads the text of a `config.json`, and refuses a model that computes anything else than this example does.
    pub fn from_json(text: &str) -> Result<Self> {
        let file: Value = serde_json::from_str(text)?;
        refuse_other_models(&file)?;
        let file = with_defaults(file);
        let required =
            |name| field::<u32>(&file, name)?.with_context(|| format!("`{name}` is null"));
        let (hidden, heads) = (required("hidden_size")?, required("num_attention_heads")?);
        // Since version 5, `transformers` writes the base and the scaling together, as `rope_parameters`.
        let rope = if file["rope_scaling"].is_null() {
            &file["rope_parameters"]
        } else {
            &file["rope_scaling"]
        };
        let config = Self {
            hidden: hidden as usize,
            intermediate: required("intermediate_size")? as usize,
            layers: required("num_hidden_layers")? as usize,
            heads: heads as usize,
            kv_heads: field(&file, "num_key_value_heads")?.unwrap_or(heads) as usize,
            head_dim: field(&file, "head_dim")?.unwrap_or(hidden / heads.max(1)) as usize,
            vocabulary: required("vocab_size")? as usize,
            trained_positions: required("max_position_embeddings")? as usize,
            tied: field(&file, "tie_word_embeddings")?.unwrap_or(false),
            rope_theta: field(rope, "rope_theta")?
                .or(field(&file, "rope_theta")?)
                .unwrap_or(10_000.0),
            rope_scaling: rope_scaling(rope)?,
            norm_epsilon: field(&file, "rms_norm_eps")?.unwrap_or(1e-6),
            end_tokens: end_tokens(&file)?,
        };
        config.check()?;
        Ok(config)
    }

    /// The text of a `config.json` that `transformers` reads.
    pub fn to_json(&self) -> String {
        let file = json!({
            "architectures": ["LlamaForCausalLM"],
            "model_type": "llama",
            "hidden_size": self.hidden,
            "intermediate_size": self.intermediate,
            "num_hidden_layers": self.layers,
            "num_attention_heads": self.heads,
            "num_key_value_heads": self.kv_heads,
            "head_dim": self.head_dim,
            "vocab_size": self.vocabulary,
            "max_position_embeddings": self.trained_positions,
            "tie_word_embeddings": self.tied,
            "rope_theta": self.rope_theta,
            "rope_scaling": (self.rope_scaling != RopeScaling::Default).then_some(self.rope_scaling),
            "rms_norm_eps": self.norm_epsilon,
            "eos_token_id": self.end_tokens,
        });
        format!("{file:#}\n")
    }

    fn check(&self) -> Result<()> {
        let Self { heads, kv_heads, head_dim, rope_theta, norm_epsilon, .. } = *self;
        for (name, size) in [
            ("hidden_size", self.hidden),
            ("intermediate_size", self.intermediate),
            ("num_hidden_layers", self.layers),
            ("num_attention_heads", heads),
            ("num_key_value_heads", kv_heads),
            ("head_dim", head_dim),
            ("vocab_size", self.vocabulary),
        ] {
            const MOST: usize = 1 << 20;
            ensure!((1..=MOST).contains(&size), "`{name}` is {size}, but must be from 1 to {MOST}");
        }
        ensure!(
            heads % kv_heads == 0,
            "{heads} query heads cannot share {kv_heads} key and value heads equally"
        );
        ensure!(
            head_dim % 2 == 0,
            "`head_dim` is {head_dim}, but rotary positions need an even one"
        );
        ensure!(norm_epsilon > 0.0, "`rms_norm_eps` is {norm_epsilon}, but must be above 0");
        ensure!(
            self.frequencies().iter().all(|frequency| frequency.is_finite() && *frequency > 0.0),
            "`rope_theta` {rope_theta} with scaling {:?} gives no usable rotary frequencies",
            self.rope_scaling
        );
        Ok(())
    }
}

/// Gives absent fields the values that `transformers` does for the type of model.
fn with_defaults(mut file: Value) -> Value {
    let mistral = file["model_type"] == "mistral";
    for (name, value) in [
        ("vocab_size", Some(32_000)),
        ("hidden_size", Some(4096)),
        ("intermediate_size", Some(if mistral { 14_336 } else { 11_008 })),
        ("num_hidden_layers", Some(32)),
        ("num_attention_heads", Some(32)),
        ("num_key_value_heads", mistral.then_some(8)),
        ("max_position_embeddings", Some(if mistral { 131_072 } else { 2048 })),
        ("eos_token_id", Some(2)),
    ] {
        if file.get(name).is_none() {
            file[name] = json!(value);
        }
    }
    file
}

/// A field of a JSON object, or `None` if it is absent or null.
pub(crate) fn field<'a, T: Deserialize<'a>>(object: &'a Value, name: &str) -> Result<Option<T>> {
    object
        .get(name)
        .map_or(Ok(None), Option::deserialize)
        .with_context(|| format!("`{name}` is {}", object[name]))
}

/// The end tokens in a `config.json` or a `generation_config.json`: none, one, or a list.
pub(crate) fn end_tokens(file: &Value) -> Result<Vec<u32>> {
    const NAME: &str = "eos_token_id";
    Ok(if file[NAME].is_array() {
        field(file, NAME)?.unwrap_or_default()
    } else {
        Vec::from_iter(field(file, NAME)?)
    })
}

fn refuse_other_models(file: &Value) -> Result<()> {
    let kind: &str = field(file, "model_type")?.context("`model_type` is missing")?;
    ensure!(
        matches!(kind, "llama" | "mistral"),
        "`model_type` is {kind:?}, but only \"llama\" and \"mistral\" run here"
    );
    for (name, plain, need) in [
        ("attention_bias", json!(false), "matrices without biases"),
        ("mlp_bias", json!(false), "matrices without biases"),
        ("hidden_act", json!("silu"), "the activation \"silu\""),
        ("sliding_window", Value::Null, "attention over all positions"),
        ("quantization_config", Value::Null, "bf16 weights"),
        ("partial_rotary_factor", json!(1.0), "rotary positions on the whole head"),
        ("rope_interleaved", json!(false), "rotary positions that pair a head's two halves"),
    ] {
        for value in [&file[name], &file["rope_parameters"][name]] {
            let same = *value == plain || value.is_number() && value.as_f64() == plain.as_f64();
            ensure!(
                value.is_null() || same,
                "`{name}` is {value}, but this example runs only {need}"
            );
        }
    }
    ensure!(
        kind != "mistral" || file.get("sliding_window").is_some(),
        "a \"mistral\" model has a sliding window unless `sliding_window` is null, but this example runs only attention \
         over all positions"
    );
    Ok(())
}

fn rope_scaling(rope: &Value) -> Result<RopeScaling> {
    ensure!(
        rope.is_null() || rope.is_object(),
        "the rotary scaling is {rope}, but must be an object"
    );
    match field(rope, "rope_type")?.or(field(rope, "type")?) {
        None | Some("default") => Ok(RopeScaling::Default),
        Some(kind @ ("linear" | "llama3")) => {
            let mut rope = rope.clone();
            rope["rope_type"] = kind.into();
            serde_json::from_value(rope)
                .with_context(|| format!("the rotary scaling {kind:?} is incomplete"))
        }
        Some(kind) => {
            bail!("the rotary scaling is {kind:?}, but only \"linear\" and \"llama3\" run here")
        }
    }
}
