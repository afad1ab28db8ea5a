//! A model's weights in the order in which the kernel streams them. See `kernels/src/layout.rs`.

use std::array;

use decode_kernels::{Unit, WEAVES};
use half::bf16;

use crate::model::Model;

/// The units of all the weights, and then `padding` more.
pub(crate) fn pack(model: &Model, padding: usize) -> Vec<Unit> {
    let config = &model.config;
    let (hidden, head_dim, queries) =
        (config.hidden, config.head_dim, config.heads * config.head_dim);
    let mut units = Units(Vec::new());
    let [qkv, output, gate_up, down, logits] = WEAVES.map(|strands| strands as usize);
    for layer in &model.layers {
        units.gains(&layer.attention_norm);
        let (head, mut strands) = (head_dim * hidden, Vec::new());
        let queries_of_keys = layer.q.chunks(config.heads / config.kv_heads * head);
        for ((q, k), v) in queries_of_keys.zip(layer.k.chunks(head)).zip(layer.v.chunks(head)) {
            for (low, high) in q.chunks(head).chain([k]).map(|rows| rows.split_at(head / 2)) {
                strands.extend(paired(low, high, hidden));
            }
            strands.extend(neighbours(v, hidden));
        }
        units.lines(qkv, strands);
        units.lines(output, halved(&layer.o, queries));
        units.gains(&layer.mlp_norm);
        units.lines(gate_up, paired(&layer.gate, &layer.up, hidden));
        units.lines(down, halved(&layer.down, config.intermediate));
    }
    units.gains(&model.final_norm);
    units.lines(logits, neighbours(model.output(), hidden));
    units.0.resize(units.0.len() + padding, [0; 4]);
    units.0
}

struct Units(Vec<Unit>);

impl Units {
    fn gains(&mut self, gains: &[bf16]) {
        self.0.extend(gains.chunks(4).map(|four| array::from_fn(|i| four[i].to_f32().to_bits())));
    }

    /// Weaves each `weave` strands into a line. A short last line repeats its strands.
    fn lines<'a>(&mut self, weave: usize, strands: impl IntoIterator<Item = Strand<'a>>) {
        for line in Vec::from_iter(strands).chunks(weave) {
            for column in (0..line[0].0.len()).step_by(4) {
                for (low, high) in line.iter().cycle().take(weave) {
                    self.0.push(array::from_fn(|i| word(low[column + i], high[column + i])));
                }
            }
        }
    }
}

/// What goes into the low and the high halves of some words.
type Strand<'a> = (&'a [bf16], &'a [bf16]);

/// Pairs each row of `first` with that of `second`.
fn paired<'a>(
    first: &'a [bf16],
    second: &'a [bf16],
    columns: usize,
) -> impl Iterator<Item = Strand<'a>> {
    first.chunks(columns).zip(second.chunks(columns))
}

/// Pairs the left of each row with its right.
fn halved(matrix: &[bf16], columns: usize) -> impl Iterator<Item = Strand<'_>> {
    matrix.chunks(columns).map(move |row| row.split_at(columns / 2))
}

/// Pairs neighbouring rows. An odd last one is paired with itself.
fn neighbours(matrix: &[bf16], columns: usize) -> impl Iterator<Item = Strand<'_>> {
    matrix.chunks(2 * columns).map(move |rows| (&rows[..columns], &rows[rows.len() - columns..]))
}

fn word(low: bf16, high: bf16) -> u32 {
    u32::from(high.to_bits()) << 16 | u32::from(low.to_bits())
}

/// An even number of values, two to a word.
pub(crate) fn words(values: &[bf16]) -> Vec<u32> {
    values.chunks(2).map(|pair| word(pair[0], pair[1])).collect()
}
