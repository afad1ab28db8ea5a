//! How tokens are chosen, and when to stop.

use anyhow::{Result, ensure};
use decode_kernels::gumbel;

use crate::config::Config;

/// The choices for one answer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    /// The answer has at most this many tokens. It also ends when the cache is full.
    pub most_tokens: usize,
    /// At 0 the likeliest token is taken. Above it, tokens are drawn from `softmax(logits / temperature)`.
    pub temperature: f32,
    /// Decides the draws.
    pub seed: u64,
    /// Whether one of [`Config::end_tokens`] ends the answer. It is then the answer's last token.
    pub stop_at_end: bool,
}

impl Settings {
    /// Exactly this many tokens, each the likeliest.
    pub fn greedy(tokens: usize) -> Self {
        Self { most_tokens: tokens, temperature: 0.0, seed: 0, stop_at_end: false }
    }

    /// A score for each token that may follow the one at `position`. The highest is chosen.
    pub fn scores(&self, logits: &[f32], position: u32) -> Vec<f32> {
        if self.temperature == 0.0 {
            return logits.to_vec();
        }
        let score = |(token, logit): (u32, &f32)| {
            logit / self.temperature + gumbel(self.seed, position, token)
        };
        (0..).zip(logits).map(score).collect()
    }

    /// The most tokens that may follow `prompt` in a cache of `positions`, or why none can.
    ///
    /// The last token of an answer is never read, so it needs no position.
    pub fn room(&self, config: &Config, prompt: &[u32], positions: usize) -> Result<usize> {
        let Self { temperature, most_tokens, .. } = *self;
        // Below this, a logit over the temperature could overflow.
        const COLDEST: f32 = 1e-6;
        ensure!(
            temperature == 0.0 || (COLDEST..f32::INFINITY).contains(&temperature),
            "the temperature is {temperature}, but must be 0, or a finite number from {COLDEST} up"
        );
        ensure!(!prompt.is_empty(), "the prompt has no tokens");
        ensure!(
            prompt.len() <= positions,
            "the prompt has {} tokens, but the cache holds {positions} positions. Shorten it, or ask for more positions",
            prompt.len()
        );
        for &token in prompt {
            ensure!(
                (token as usize) < config.vocabulary,
                "the prompt has token {token}, but the model's vocabulary has {} tokens",
                config.vocabulary
            );
        }
        Ok(most_tokens.min(positions - prompt.len() + 1))
    }
}
