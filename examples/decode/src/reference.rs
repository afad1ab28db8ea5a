//! The model on the CPU, written to be read. The kernel is checked against it.

use half::bf16;

use crate::model::{Layer, Model};
use crate::settings::Settings;

/// A model and the tokens that it has read. Activations are `f32`; keys and values are rounded to `bf16`.
pub struct Reference<'a> {
    model: &'a Model,
    frequencies: Vec<f32>,
    caches: Vec<Cache>,
    position: usize,
}

/// One layer's keys and values: `kv_heads * head_dim` of each for every position.
#[derive(Clone, Default)]
struct Cache {
    keys: Vec<bf16>,
    values: Vec<bf16>,
}

impl<'a> Reference<'a> {
    pub fn new(model: &'a Model) -> Self {
        let caches = vec![Cache::default(); model.layers.len()];
        Self { model, frequencies: model.config.frequencies(), caches, position: 0 }
    }

    /// Reads more tokens, at least one, and gives the logits of the token after them.
    pub fn read(&mut self, tokens: &[u32]) -> Vec<f32> {
        let x = tokens
            .iter()
            .fold(None, |_, &token| Some(self.step(token)))
            .expect("there is a token to read");
        multiply(self.model.output(), &self.normalize(&x, &self.model.final_norm))
    }

    /// The index of the highest score, or the lowest index of several.
    pub fn best(scores: &[f32]) -> u32 {
        (0..scores.len())
            .fold(0, |best, token| if scores[token] > scores[best] { token } else { best })
            as u32
    }

    /// Reads `prompt` and then `answer`, and judges each token of the answer by those before it. Gives the most by which
    /// one's score fell short of being chosen, which is 0 for the reference's own answer, and the last token's logits.
    ///
    /// Rounding may tip a close choice, and two right answers differ from there on. So they are compared in this way.
    pub fn judge(mut self, prompt: &[u32], settings: &Settings, answer: &[u32]) -> (f32, Vec<f32>) {
        let (mut shortfall, mut logits) = (0f32, Vec::new());
        let inputs = [prompt].into_iter().chain(answer.chunks(1));
        for (input, &token) in inputs.zip(answer) {
            logits = self.read(input);
            let scores = settings.scores(&logits, self.position as u32 - 1);
            let chosen = scores.get(token as usize).unwrap_or(&f32::NEG_INFINITY);
            shortfall = shortfall.max(scores[Self::best(&scores) as usize] - chosen);
        }
        (shortfall, logits)
    }

    /// The greatest difference between two lists of logits. Infinite if one has a NaN, or is shorter.
    pub fn distance(ours: &[f32], theirs: &[f32]) -> f32 {
        let greatest = ours.iter().zip(theirs).map(|(a, b)| (a - b).abs()).max_by(f32::total_cmp);
        greatest.filter(|gap| !gap.is_nan() && ours.len() == theirs.len()).unwrap_or(f32::INFINITY)
    }

    fn step(&mut self, token: u32) -> Vec<f32> {
        let model = self.model;
        let row = model
            .embedding
            .chunks(model.config.hidden)
            .nth(token as usize)
            .expect("the token is in the vocabulary");
        let mut x: Vec<f32> = row.iter().map(|&weight| widen(weight)).collect();
        for (index, layer) in model.layers.iter().enumerate() {
            let attended = self.attention(index, layer, &self.normalize(&x, &layer.attention_norm));
            add(&mut x, &attended);
            let mixed = mlp(layer, &self.normalize(&x, &layer.mlp_norm));
            add(&mut x, &mixed);
        }
        self.position += 1;
        x
    }

    fn attention(&mut self, index: usize, layer: &Layer, x: &[f32]) -> Vec<f32> {
        let config = &self.model.config;
        let (queries, key) =
            (self.rotate(multiply(&layer.q, x)), self.rotate(multiply(&layer.k, x)));
        let Cache { keys, values } = &mut self.caches[index];
        keys.extend(key.into_iter().map(bf16::from_f32));
        values.extend(multiply(&layer.v, x).into_iter().map(bf16::from_f32));

        let mut attended = vec![0.0; queries.len()];
        let size = config.head_dim;
        for (head, (query, sums)) in queries.chunks(size).zip(attended.chunks_mut(size)).enumerate()
        {
            let shared = head / (config.heads / config.kv_heads);
            let [keys, values] = [&*keys, &*values]
                .map(|all| all.chunks(size).skip(shared).step_by(config.kv_heads));
            let scores: Vec<f32> = keys.map(|key| dot(key, query) / (size as f32).sqrt()).collect();
            for (share, value) in softmax(&scores).into_iter().zip(values) {
                sums.iter_mut().zip(value).for_each(|(sum, &value)| *sum += share * widen(value));
            }
        }
        multiply(&layer.o, &attended)
    }

    fn rotate(&self, mut heads: Vec<f32>) -> Vec<f32> {
        for head in heads.chunks_mut(self.model.config.head_dim) {
            let (low, high) = head.split_at_mut(self.frequencies.len());
            for ((low, high), frequency) in low.iter_mut().zip(high).zip(&self.frequencies) {
                let (sin, cos) = (self.position as f32 * frequency).sin_cos();
                (*low, *high) = (*low * cos - *high * sin, *high * cos + *low * sin);
            }
        }
        heads
    }

    fn normalize(&self, x: &[f32], weights: &[bf16]) -> Vec<f32> {
        let mean_square = x.iter().map(|x| x * x).sum::<f32>() / x.len() as f32;
        let scale = (mean_square + self.model.config.norm_epsilon).sqrt().recip();
        x.iter().zip(weights).map(|(x, &weight)| x * scale * widen(weight)).collect()
    }
}

fn mlp(layer: &Layer, x: &[f32]) -> Vec<f32> {
    let gated = multiply(&layer.gate, x).into_iter().zip(multiply(&layer.up, x));
    multiply(
        &layer.down,
        &gated.map(|(gate, up)| gate / (1.0 + (-gate).exp()) * up).collect::<Vec<_>>(),
    )
}

fn softmax(scores: &[f32]) -> Vec<f32> {
    let highest = scores.iter().copied().fold(f32::MIN, f32::max);
    let powers = scores.iter().map(|score| (score - highest).exp());
    let total: f32 = powers.clone().sum();
    powers.map(|power| power / total).collect()
}

fn add(x: &mut [f32], change: &[f32]) {
    x.iter_mut().zip(change).for_each(|(x, change)| *x += change);
}

fn multiply(matrix: &[bf16], x: &[f32]) -> Vec<f32> {
    matrix.chunks(x.len()).map(|row| dot(row, x)).collect()
}

/// Keeps 16 separate sums, which lets the compiler use vector instructions.
fn dot(row: &[bf16], x: &[f32]) -> f32 {
    let ((row, row_rest), (x, x_rest)) = (row.as_chunks::<16>(), x.as_chunks::<16>());
    let mut sums = [0.0; 16];
    for (row, x) in row.iter().zip(x) {
        sums = std::array::from_fn(|lane| sums[lane] + widen(row[lane]) * x[lane]);
    }
    sums.into_iter().chain(row_rest.iter().zip(x_rest).map(|(&weight, x)| widen(weight) * x)).sum()
}

/// `bf16::to_f32` without its branch for NaN.
fn widen(value: bf16) -> f32 {
    f32::from_bits(u32::from(value.to_bits()) << 16)
}
