//! The cache of keys and values.

use crate::{
    Model, Shape,
    tile::{TALL, Tile, WIDE, arrange, pack, row_of, word_of},
};
use gridsync_device::Global;

/// One layer's cache at one position. For each head of the keys, and then of the values, it has 64 `bf16` for each
/// position. A *page* is 32 positions.
#[derive(Clone, Copy)]
pub(crate) struct Cache {
    shape: Shape,
    words: Global<u32>,
    pub(crate) position: u32,
}

impl Shape {
    /// The words in a layer's cache.
    pub fn cache_len(self) -> usize {
        (2 * self.kv_heads * self.positions * 32) as usize
    }
}

impl Cache {
    pub(crate) fn new(Model { shape, cache, .. }: Model, layer: u32, position: u32) -> Self {
        Self { shape, words: cache.row(layer, shape.cache_len()), position }
    }

    /// Keeps a word of the present position. Other blocks read it only after that position's latch.
    pub(crate) fn set(self, head: u32, word: u32, value: u32) {
        self.words.set((head * self.shape.positions + self.position) * 32 + word, value);
    }

    /// The runs of `N` words at every `step`th from a head's word `first`, or zeros from the present position on.
    fn past<const N: usize>(self, head: u32, first: u32, step: usize) -> [[u32; N]; 8] {
        let first = first.min(32 * self.position);
        let words =
            self.words.part(32 * head * self.shape.positions + first, 32 * self.position - first);
        // SAFETY: these are of earlier positions, for whose latches the caller has waited.
        let (words, mut runs) = (unsafe { words.plain() }, [[0; N]; 8]);
        // The last comes first, so that a whole page takes one test.
        (0..8).rev().for_each(|i| runs[i] = words.whole_run_or(step / N * i, [0; N]));
        runs
    }

    /// A page of keys, as a wide tile with a row for each position.
    pub(crate) fn keys(self, kv_head: u32, page: u32, lane: u32) -> Tile {
        let corner = WIDE * row_of::<WIDE>(lane as usize, 0) + word_of(lane as usize, 0);
        let units = self.past::<4>(kv_head, 1024 * page + corner as u32, 16);
        arrange::<WIDE>(|row, word| units[2 * row + word / 4][word % 4])
    }

    /// Half of the elements of a page of values, as a square tile with a column for each position.
    pub(crate) fn values(self, (kv_head, half): (u32, u32), page: u32, lane: u32) -> Tile {
        let corner = 64 * word_of(lane as usize, 0) as u32 + 16 * half + lane / 4 * 2;
        let runs = self.past::<2>(self.shape.kv_heads + kv_head, 1024 * page + corner, 32);
        arrange::<TALL>(|row, word| {
            let [even, odd] = [0, 1].map(|i| runs[2 * word + i].get(row / 2).copied().unwrap_or(0));
            if row % 2 == 0 { even & 0xffff | odd << 16 } else { pack(even, odd) }
        })
    }

    /// Starts bringing every `step`th position from `first` to the L2 cache.
    pub(crate) fn prefetch(self, first: u32, step: u32) {
        for position in (first..self.position).step_by(step as usize) {
            for head in 0..2 * self.shape.kv_heads {
                self.words.prefetch((head * self.shape.positions + position) * 32);
            }
        }
    }
}
