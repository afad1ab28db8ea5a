//! A model's weights.

use anyhow::Result;
use half::bf16;

use crate::config::Config;

/// A Llama-family model. Matrices are row-major, with a row for each output.
#[derive(Clone, PartialEq)]
pub struct Model {
    pub config: Config,
    /// `vocabulary` × `hidden`.
    pub embedding: Vec<bf16>,
    pub layers: Vec<Layer>,
    /// `hidden`.
    pub final_norm: Vec<bf16>,
    /// `vocabulary` × `hidden`, or `None` if the embedding serves.
    pub head: Option<Vec<bf16>>,
}

/// The weights of one layer.
#[derive(Clone, PartialEq)]
pub struct Layer {
    /// `hidden`.
    pub attention_norm: Vec<bf16>,
    /// `heads * head_dim` × `hidden`.
    pub q: Vec<bf16>,
    /// `kv_heads * head_dim` × `hidden`.
    pub k: Vec<bf16>,
    /// `kv_heads * head_dim` × `hidden`.
    pub v: Vec<bf16>,
    /// `hidden` × `heads * head_dim`.
    pub o: Vec<bf16>,
    /// `hidden`.
    pub mlp_norm: Vec<bf16>,
    /// `intermediate` × `hidden`.
    pub gate: Vec<bf16>,
    /// `intermediate` × `hidden`.
    pub up: Vec<bf16>,
    /// `hidden` × `intermediate`.
    pub down: Vec<bf16>,
}

/// A tensor's name in a safetensors file, and its shape.
pub(crate) type Label = (String, Vec<usize>);

impl Model {
    /// Random weights, the same for a seed on every machine. The logits have a spread of about 2.
    pub fn seeded(config: Config, seed: u64) -> Self {
        let (mut random, depth) = (fastrand::Rng::with_seed(seed), config.layers as f32);
        let tensor = |(name, shape): &Label| {
            let columns = shape[shape.len() - 1];
            // A matrix with this bound keeps the mean square of a vector.
            let keeping = (3.0 / columns as f32).sqrt();
            let (middle, bound) = match name.rsplit('.').nth(1) {
                // Negative, or a tied model would favour the token that it has just read.
                Some("norm") => (-1.0, 0.5),
                Some("input_layernorm" | "post_attention_layernorm") => (1.0, 0.25),
                Some("embed_tokens" | "lm_head") => (0.0, 2.0 * keeping),
                // Attention that picks some positions out, and does not drown the token in their mean.
                Some("q_proj") => (0.0, 2.0 * keeping),
                Some("o_proj") => (0.0, 1.5 * keeping / depth.sqrt()),
                _ => (0.0, keeping),
            };
            let weight = |_| bf16::from_f32(middle + bound * f32::from(random.i16(..)) / 32768.0);
            Ok((0..shape.iter().product()).map(weight).collect())
        };
        Self::assemble(config, tensor).expect("drawing numbers does not fail")
    }

    /// The matrix that gives the logits.
    pub fn output(&self) -> &[bf16] {
        self.head.as_ref().unwrap_or(&self.embedding)
    }

    /// Every tensor: the embedding, each layer's in the order of its fields, the final norm, and the head if any.
    pub fn tensors(&self) -> impl Iterator<Item = &[bf16]> {
        let layers = self.layers.iter().flat_map(
            |Layer { attention_norm, q, k, v, o, mlp_norm, gate, up, down }| {
                [attention_norm, q, k, v, o, mlp_norm, gate, up, down]
            },
        );
        [&self.embedding]
            .into_iter()
            .chain(layers)
            .chain([&self.final_norm])
            .chain(&self.head)
            .map(Vec::as_slice)
    }

    /// Asks `tensor` for each, in the order of [`tensors`](Self::tensors).
    pub(crate) fn assemble(
        config: Config,
        mut tensor: impl FnMut(&Label) -> Result<Vec<bf16>>,
    ) -> Result<Self> {
        let Config { hidden, intermediate, vocabulary, head_dim, .. } = config;
        let (queries, keys) = (config.heads * head_dim, config.kv_heads * head_dim);
        let mut take =
            |name: &str, shape: &[usize]| tensor(&(format!("{name}.weight"), shape.to_vec()));
        let embedding = take("model.embed_tokens", &[vocabulary, hidden])?;
        let layer = |index| {
            let mut take =
                |name, shape: &[usize]| take(&format!("model.layers.{index}.{name}"), shape);
            Ok(Layer {
                attention_norm: take("input_layernorm", &[hidden])?,
                q: take("self_attn.q_proj", &[queries, hidden])?,
                k: take("self_attn.k_proj", &[keys, hidden])?,
                v: take("self_attn.v_proj", &[keys, hidden])?,
                o: take("self_attn.o_proj", &[hidden, queries])?,
                mlp_norm: take("post_attention_layernorm", &[hidden])?,
                gate: take("mlp.gate_proj", &[intermediate, hidden])?,
                up: take("mlp.up_proj", &[intermediate, hidden])?,
                down: take("mlp.down_proj", &[hidden, intermediate])?,
            })
        };
        let layers = (0..config.layers).map(layer).collect::<Result<_>>()?;
        let final_norm = take("model.norm", &[hidden])?;
        let head = if config.tied { None } else { Some(take("lm_head", &[vocabulary, hidden])?) };
        Ok(Self { config, embedding, layers, final_norm, head })
    }
}
