//! A model's weights in the order in which the kernel streams them. See `kernels/src/layout.rs`.

use std::array;

use decode_kernels::Unit;
use half::bf16;

use crate::model::Model;

/// The units of all the weights, and then `padding` more.
pub(crate) fn pack(model: &Model, padding: usize) -> Vec<Unit> {
    let config = &model.config;
    let (hidden, head_dim, queries) =
        (config.hidden, config.head_dim, config.heads * config.head_dim);
    let mut units = Units(Vec::new());
    for layer in &model.layers {
        units.gains(&layer.attention_norm);
        let head = head_dim * hidden;
        let queries_of_keys = layer.q.chunks(config.heads / config.kv_heads * head);
        for ((q, k), v) in queries_of_keys.zip(layer.k.chunks(head)).zip(layer.v.chunks(head)) {
            for (low, high) in q.chunks(head).chain([k]).map(|rows| rows.split_at(head / 2)) {
                units.interleaved(low, high);
            }
            units.matrix(v.chunks(hidden));
        }
        units.halved(layer.o.chunks(queries));
        units.gains(&layer.mlp_norm);
        units.interleaved(&layer.gate, &layer.up);
        units.halved(layer.down.chunks(config.intermediate));
    }
    units.gains(&model.final_norm);
    units.matrix(model.output().chunks(hidden));
    units.0.resize(units.0.len() + padding, [0; 4]);
    units.0
}

struct Units(Vec<Unit>);

impl Units {
    fn gains(&mut self, gains: &[bf16]) {
        self.0.extend(gains.chunks(4).map(|four| array::from_fn(|i| four[i].to_f32().to_bits())));
    }

    /// Pairs each row of `first` with that of `second`.
    fn interleaved(&mut self, first: &[bf16], second: &[bf16]) {
        let columns = first.chunks(4).zip(second.chunks(4));
        self.0.extend(columns.map(|(low, high)| array::from_fn(|i| word(low[i], high[i]))));
    }

    /// Pairs the left of each row with its right.
    fn halved<'a>(&mut self, rows: impl Iterator<Item = &'a [bf16]>) {
        for (left, right) in rows.map(|row| row.split_at(row.len() / 2)) {
            self.interleaved(left, right);
        }
    }

    /// Pairs neighbouring rows. An odd last one is paired with itself.
    fn matrix<'a>(&mut self, mut rows: impl Iterator<Item = &'a [bf16]>) {
        while let Some(first) = rows.next() {
            self.interleaved(first, rows.next().unwrap_or(first));
        }
    }
}

fn word(low: bf16, high: bf16) -> u32 {
    u32::from(high.to_bits()) << 16 | u32::from(low.to_bits())
}
