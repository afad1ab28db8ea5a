//! A model's weights in the order in which the kernel takes them. See `roles.rs` and `tile.rs` in `kernels/src`.

use std::{array::from_fn, thread};

use decode_kernels::tile::{TALL, Unit, WIDE, arrange, row_of, word_of};
use half::bf16;

use crate::{
    config::Config,
    model::{Layer, Model},
};

/// The units of all the matrices. The layers are packed at the same time.
pub(crate) fn weights(model: &Model) -> Vec<Unit> {
    let config = &model.config;
    let parts: Vec<_> = thread::scope(|scope| {
        let layers: Vec<_> =
            model.layers.iter().map(|layer| scope.spawn(move || of_layer(config, layer))).collect();
        let mut logits = Sweeps { units: Vec::new(), hidden: config.hidden };
        for rows in model.output().chunks(32 * config.hidden) {
            logits.rows(|row| rows.chunks(config.hidden).nth(row));
        }
        layers
            .into_iter()
            .map(|layer| layer.join().expect("a layer has the shapes of its config"))
            .chain([logits.units])
            .collect()
    });
    parts.into_iter().flatten().collect()
}

fn of_layer(config: &Config, layer: &Layer) -> Vec<Unit> {
    let (hidden, head_dim, inner) = (config.hidden, config.head_dim, config.intermediate);
    let mut sweeps = Sweeps { units: Vec::new(), hidden };
    for (matrix, turns) in [(&layer.q, true), (&layer.k, true), (&layer.v, false)] {
        for head in matrix.chunks(head_dim * hidden) {
            // Rotary positions turn the rows `i` and `i + head_dim / 2` together, so those become neighbours.
            let source = |row| if turns { row / 2 + row % 2 * head_dim / 2 } else { row };
            for first in [0, 32] {
                sweeps.rows(|row| {
                    (first + row < head_dim)
                        .then(|| &head[source(first + row) * hidden..][..hidden])
                });
            }
        }
    }
    let queries = config.heads * head_dim;
    for head in (0..queries).step_by(head_dim) {
        for first in [0, head_dim.min(32)] {
            sweeps.columns(|row| &layer.o[row * queries + head..][first..head_dim]);
        }
    }
    for first in (0..inner).step_by(32) {
        for matrix in [&layer.gate, &layer.up] {
            sweeps.rows(|row| matrix.chunks(hidden).nth(first + row));
        }
        sweeps.columns(|row| &layer.down[row * inner..][first..inner]);
    }
    sweeps.units
}

struct Sweeps {
    units: Vec<Unit>,
    hidden: usize,
}

impl Sweeps {
    /// Adds a sweep of wide tiles, from 32 rows of a matrix. Any that it lacks are zeros.
    fn rows<'a>(&mut self, row: impl Fn(usize) -> Option<&'a [bf16]>) {
        let rows: [_; 32] = from_fn(|i| row(i).unwrap_or_default());
        for strip in 0..self.hidden.div_ceil(64) {
            self.tile::<WIDE>(|row, index| word(rows[row], 32 * strip + index));
        }
    }

    /// Adds a sweep of tall tiles, from the first 32 columns of each `row`.
    fn columns<'a>(&mut self, row: impl Fn(usize) -> &'a [bf16]) {
        for first in (0..self.hidden).step_by(64) {
            let rows: [_; 64] =
                from_fn(|i| if first + i < self.hidden { row(first + i) } else { &[] });
            self.tile::<TALL>(|row, index| word(rows[row], index));
        }
    }

    fn tile<const WORDS: usize>(&mut self, word: impl Fn(usize, usize) -> u32) {
        let lanes: [_; 32] = from_fn(|lane| {
            arrange::<WORDS>(|row, index| word(row_of::<WORDS>(lane, row), word_of(lane, index)))
        });
        (0..8).for_each(|unit| self.units.extend(lanes.iter().map(|tile| tile[unit])));
    }
}

/// Two neighbouring values, or zeros past the end.
fn word(values: &[bf16], index: usize) -> u32 {
    let bits = |i: usize| values.get(i).map_or(0, |value| u32::from(value.to_bits()));
    bits(2 * index + 1) << 16 | bits(2 * index)
}

/// Rows of the residual's length, each padded to whole strips.
pub(crate) fn padded<'a>(rows: impl Iterator<Item = &'a [bf16]>) -> Vec<u32> {
    rows.flat_map(|row| (0..32 * row.len().div_ceil(64)).map(|index| word(row, index))).collect()
}

/// Those of each norm in turn.
pub(crate) fn gains(model: &Model) -> Vec<u32> {
    let layers = model.layers.iter().flat_map(|layer| [&layer.attention_norm, &layer.mlp_norm]);
    padded(layers.chain([&model.final_norm]).map(Vec::as_slice))
}
