//! How fast a run was, beside how fast the card can read its memory.

use std::fmt;
use std::ops::Range;
use std::time::Duration;

use gridsync_launch::DeviceInfo;

use crate::config::Config;

/// A rate of tokens, and the share of the card's peak memory bandwidth that it takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Speed {
    pub tokens_a_second: f64,
    /// From 0 to 1, or `None` on a simulator.
    pub bandwidth_share: Option<f64>,
}

impl Speed {
    /// For a run that read the tokens at `positions`, and chose a token after `choices` of them. It counts each byte
    /// of weights, keys and values once for each token that needs it.
    pub fn new(
        config: &Config,
        positions: Range<usize>,
        choices: usize,
        time: Duration,
        card: &DeviceInfo,
    ) -> Self {
        let Config { hidden, intermediate, layers, head_dim, .. } = *config;
        let (queries, keys) = (config.heads * head_dim, config.kv_heads * head_dim);
        let layer = hidden * (2 + 2 * queries + 2 * keys + 3 * intermediate);
        let read: usize =
            positions.clone().map(|position| hidden + layers * (layer + 2 * keys * position)).sum();
        let bytes = 2 * (read + choices * (1 + config.vocabulary) * hidden);
        let seconds = time.as_secs_f64();
        Self {
            tokens_a_second: positions.len() as f64 / seconds,
            bandwidth_share: card.memory_bandwidth.map(|peak| bytes as f64 / seconds / peak as f64),
        }
    }
}

impl fmt::Display for Speed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = if self.tokens_a_second < 100.0 { 2 } else { 0 };
        write!(f, "{:.digits$} tokens a second", self.tokens_a_second)?;
        self.bandwidth_share
            .map_or(Ok(()), |share| write!(f, ", {:.0}% of the memory bandwidth", 100.0 * share))
    }
}
