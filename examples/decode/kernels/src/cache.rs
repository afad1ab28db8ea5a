//! Rotary positions, and the cache of keys and values.

use crate::{MOST_HEAD_DIM, Model, Shape, Unit};
use gridsync_device::{Block, Global, Numeric, SharedSpace, Slice, bf16, math::fma};

/// One layer's cache at one position. It is in *pages* of 32 positions, and each key head has its own of each.
///
/// A page has the keys and then the values, as `bf16`. Keys come a unit at a time, and values a word, each with that of
/// every position, so a warp's load is of consecutive words.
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
        Self { shape, words: cache.row(layer, shape.cache_len()), position }
    }

    /// Where a key head's page starts.
    #[inline(always)]
    fn page(self, kv_head: u32, page: u32) -> u32 {
        32 * self.shape.head_dim * (page * self.shape.kv_heads + kv_head)
    }

    /// A key head's key at `position`, or zeros from the present one on.
    #[inline(always)]
    pub(crate) fn key<const UNITS: usize>(self, kv_head: u32, position: u32) -> [Unit; UNITS] {
        let mut key = [[0; 4]; UNITS];
        if position < self.position {
            let start = self.page(kv_head, position / 32) + 4 * (position % 32);
            let words = self.words.part(start, 16 * self.shape.head_dim as usize);
            for unit in 0..UNITS {
                key[unit] = words.whole_run_or(32 * unit, [0; 4]);
            }
        }
        key
    }

    /// One word of a key head's value at `position`, and at every 32nd after it, or zero from the present one on.
    #[inline(always)]
    pub(crate) fn values<const PAGES: usize>(
        self,
        kv_head: u32,
        word: u32,
        position: u32,
    ) -> [u32; PAGES] {
        let (mut values, within) = ([0; PAGES], position.min(self.position));
        let start =
            self.page(kv_head, within / 32) + 16 * self.shape.head_dim + 32 * word + within % 32;
        let (stride, pages) = (self.page(0, 1), (self.position - within).div_ceil(32));
        let words = self.words.part(start, (pages * stride).saturating_sub(stride - 1) as usize);
        for page in 0..PAGES {
            [values[page]] = words.whole_run_or(page * stride as usize, [0]);
        }
        values
    }

    /// The key head that an element of the queries, keys and values belongs to, and how many heads from the end of its
    /// elements it lies: 0 in the value, and 1 in the key.
    #[inline(always)]
    fn locate(self, row: usize) -> (u32, u32) {
        let (row, len) = (row as u32, self.shape.group_len());
        (row / len, (len - 1 - row % len) / self.shape.head_dim)
    }

    /// What that element and the other of its strand are multiplied by, which turns a query or a key and scales a query.
    #[inline(always)]
    pub(crate) fn turn(self, turns: Slice<[f32; 2], SharedSpace>, row: usize) -> [f32; 2] {
        let (pair, (_, head)) = ((row / 2) & (turns.len() - 1), self.locate(row));
        let [[cos, sin]] =
            turns.whole_run_or(if head == 0 { MOST_HEAD_DIM } else { pair }, [[1.0, 0.0]]);
        let scale = if head > 1 { self.shape.score_scale } else { 1.0 };
        [scale * cos, if row % 2 == 0 { -scale } else { scale } * sin]
    }

    /// Finishes that element, given its [`turn`](Self::turn) and its strand's two products, and passes it to `send`.
    /// A key or a value is rounded, and kept.
    #[inline(always)]
    pub(crate) fn turn_and_keep(
        self,
        [cos, sin]: [f32; 2],
        row: usize,
        (own, other): (f32, f32),
        send: impl FnOnce(f32),
    ) {
        let (head_dim, (kv_head, head)) = (self.shape.head_dim, self.locate(row));
        let (own, other) = (fma(other, sin, own * cos), fma(own, -sin, other * cos));
        let rounded = bf16::narrow(own);
        send(if head > 1 { own } else { rounded.widen() });
        if head <= 1 && row % 2 == 0 {
            let word = (row as u32 / 2) & (head_dim / 2 - 1);
            let (page, lane) = (self.page(kv_head, self.position / 32), self.position % 32);
            let within = if head == 1 {
                128 * (word / 4) + 4 * lane + word % 4
            } else {
                16 * head_dim + 32 * word + lane
            };
            self.words
                .set((page + within) as usize, bytemuck::cast([rounded, bf16::narrow(other)]));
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
