//! Rotary positions, and the cache of keys and values.

use crate::{MOST_HEAD_DIM, Model, Shape};
use gridsync_device::{Block, Global, Numeric, SharedSpace, Slice, bf16, math::fma};

/// One layer's cache at one position. It has a table for each key head, in which each position has its key and
/// then its value, as `bf16`.
#[derive(Clone, Copy)]
pub(crate) struct Cache {
    pub(crate) shape: Shape,
    words: Global<u32>,
    pub(crate) position: u32,
}

impl Cache {
    #[inline(always)]
    pub(crate) fn new(Model { shape, cache, .. }: Model, layer: u32, position: u32) -> Self {
        let len = shape.kv_heads * shape.positions * shape.head_dim;
        Self { shape, words: cache.row(layer as usize, len as usize), position }
    }

    /// A key head's keys and values, from the position `first` up to the current one.
    #[inline(always)]
    pub(crate) fn rows_from(self, kv_head: u32, first: u32) -> Global<u32> {
        let (Shape { head_dim, positions, .. }, first) = (self.shape, first.min(self.position));
        let start = (kv_head * positions + first) * head_dim;
        self.words.part(start as usize, ((self.position - first) * head_dim) as usize)
    }

    /// Finishes element `row` of the queries, keys and values, given its pair's two products. It turns a query or
    /// a key, scales a query, and rounds a key or a value and keeps it.
    #[inline(always)]
    pub(crate) fn turn_and_keep(
        self,
        turns: Slice<[f32; 2], SharedSpace>,
        row: usize,
        own: f32,
        other: f32,
    ) -> f32 {
        let (Shape { head_dim, positions, score_scale, .. }, group_len) =
            (self.shape, self.shape.group_len());
        let (kv_head, to_end) = (row as u32 / group_len, group_len - row as u32 % group_len);
        let (is_query, is_value) = (to_end > 2 * head_dim, to_end <= head_dim);
        let pair = (row as u32 / 2) & (head_dim / 2 - 1);
        let [[cos, sin]] =
            turns.whole_run_or(if is_value { MOST_HEAD_DIM } else { pair as usize }, [[1.0, 0.0]]);
        let sin = if row % 2 == 0 { -sin } else { sin };
        let (own, other) = (fma(other, sin, own * cos), fma(own, -sin, other * cos));
        if is_query {
            return own * score_scale;
        }
        let (own, other) = (bf16::narrow(own), bf16::narrow(other));
        if row % 2 == 0 {
            let side = if is_value { head_dim / 2 } else { 0 };
            let index = (kv_head * positions + self.position) * head_dim + side + pair;
            self.words
                .set(index as usize, u32::from(other.to_bits()) << 16 | u32::from(own.to_bits()));
        }
        own.widen()
    }

    /// Starts bringing the block's share of the keys and values to the L2 cache. Every lane of one warp calls it.
    #[inline(always)]
    pub(crate) fn prefetch(self, block: Block, blocks: u32) {
        let Shape { kv_heads, head_dim, positions, .. } = self.shape;
        let mine = block.rank() + blocks * block.warp().lane();
        for index in (mine..2 * self.position * kv_heads).step_by(32 * blocks as usize) {
            let (table, half_row) = (index % kv_heads, index / kv_heads);
            self.words.prefetch(((2 * table * positions + half_row) * head_dim / 2) as usize);
        }
    }
}
