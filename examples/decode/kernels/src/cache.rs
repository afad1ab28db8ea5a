//! Rotary positions, and the cache of keys and values.

use crate::{MOST_HEAD_DIM, Model, Shape};
use gridsync_device::{Block, Global, Numeric, SharedSpace, Slice, bf16, math::fma};

/// One layer's cache at one position. It is in *pages* of 32 positions, and each key head has its own of each.
///
/// A page has the keys and then the values, as `bf16`. Each comes a unit at a time, with that unit of every position,
/// so a warp's load is of consecutive words.
#[derive(Clone, Copy)]
pub(crate) struct Cache {
    pub(crate) shape: Shape,
    words: Global<u32>,
    pub(crate) position: u32,
}

impl Shape {
    /// The words in a layer's cache.
    #[inline(always)]
    pub fn cache_len(self) -> usize {
        (self.positions.next_multiple_of(32) * self.kv_heads * self.head_dim) as usize
    }
}

impl Cache {
    #[inline(always)]
    pub(crate) fn new(Model { shape, cache, .. }: Model, layer: u32, position: u32) -> Self {
        Self { shape, words: cache.row(layer as usize, shape.cache_len()), position }
    }

    /// The keys and the values of a page.
    #[inline(always)]
    pub(crate) fn page(self, kv_head: u32, page: u32) -> (Global<u32>, Global<u32>) {
        let len = 16 * self.shape.head_dim as usize;
        let words = self.words.row((page * self.shape.kv_heads + kv_head) as usize, 2 * len);
        (words.part(0, len), words.part(len, len))
    }

    /// Finishes element `row` of the queries, keys and values, given its line's two products, and passes it to `send`.
    /// It turns a query or a key, scales a query, and rounds a key or a value and keeps it.
    #[inline(always)]
    pub(crate) fn turn_and_keep(
        self,
        turns: Slice<[f32; 2], SharedSpace>,
        row: usize,
        (own, other): (f32, f32),
        send: impl FnOnce(f32),
    ) {
        let (Shape { head_dim, kv_heads, score_scale, .. }, group_len) =
            (self.shape, self.shape.group_len());
        let (kv_head, to_end) = (row as u32 / group_len, group_len - row as u32 % group_len);
        let (is_query, is_value) = (to_end > 2 * head_dim, to_end <= head_dim);
        let pair = (row as u32 / 2) & (head_dim / 2 - 1);
        let [[cos, sin]] =
            turns.whole_run_or(if is_value { MOST_HEAD_DIM } else { pair as usize }, [[1.0, 0.0]]);
        let sin = if row % 2 == 0 { -sin } else { sin };
        let (own, other) = (fma(other, sin, own * cos), fma(own, -sin, other * cos));
        let rounded = bf16::narrow(own);
        send(if is_query { own * score_scale } else { rounded.widen() });
        if !is_query && row % 2 == 0 {
            let word = pair + if is_value { head_dim / 2 } else { 0 };
            let (page, lane) = (self.position / 32 * kv_heads + kv_head, self.position % 32);
            let index = 32 * head_dim * page + 128 * (word / 4) + 4 * lane + word % 4;
            self.words.set(index as usize, bytemuck::cast([rounded, bf16::narrow(other)]));
        }
    }

    /// Starts bringing the block's share of the keys and values to the L2 cache. Every lane of one warp calls it.
    #[inline(always)]
    pub(crate) fn prefetch(self, block: Block, blocks: u32) {
        let Shape { kv_heads, head_dim, .. } = self.shape;
        let (mine, lines) = (
            block.rank() + blocks * block.warp().lane(),
            self.position.div_ceil(32) * kv_heads * head_dim,
        );
        for line in (mine..lines).step_by(32 * blocks as usize) {
            self.words.prefetch(32 * line as usize);
        }
    }
}
