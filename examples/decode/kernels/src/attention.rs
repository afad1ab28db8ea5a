//! Rotary positions, the cache of keys and values, and attention over it.

use crate::{
    MOST_GATHERED, MOST_HEAD_DIM, Model, Shape, WARPS,
    matrix::{add_lanes, halves},
};
use core::ops::Range;
use gridsync_device::{
    Block, Crews, Global, Input, Numeric, SharedSpace, Slice, Warp, WarpGroup, bf16,
    math::{fast_exp, fma},
    unrolled,
};

/// Eight lanes share a position, with eight elements each. They load this many positions at once.
const BATCH: usize = 4;
/// Each warp leaves its weighted values, its highest score and the sum of its weights.
const PARTIAL: usize = MOST_HEAD_DIM + 4;
/// The most elements in the queries, keys and values together. Those partial results follow them.
pub const MOST_QKV: usize = MOST_GATHERED - WARPS * PARTIAL;

/// One layer's cache at one position. It has a table for each key head and then each value head, with a row of
/// `bf16` for each position.
#[derive(Clone, Copy)]
pub(crate) struct Cache {
    shape: Shape,
    words: Global<u32>,
    /// This position's cosines and sines.
    turns: Input<f32>,
    position: u32,
}

/// A lane's part of some positions' keys, and of their values.
type Batch = [[[u32; 4]; 2]; BATCH];

impl Cache {
    #[inline(always)]
    pub(crate) fn new(
        Model { shape, cache, turns, .. }: Model,
        layer: u32,
        position: usize,
    ) -> Self {
        let len = shape.kv_heads * shape.positions * shape.head_dim;
        let words = cache.row(layer as usize, len as usize);
        Self {
            shape,
            words,
            turns: turns.row(position, shape.head_dim as usize),
            position: position as u32,
        }
    }

    /// Finishes element `row` of the queries, keys and values, given its pair's two products: turns a query or a
    /// key, and rounds a key or a value and keeps it.
    #[inline(always)]
    pub(crate) fn turn_and_keep(self, row: usize, own: f32, other: f32) -> f32 {
        let Shape { heads, kv_heads, head_dim, positions, .. } = self.shape;
        let (head, element) =
            (row as u32 >> head_dim.trailing_zeros(), row as u32 & (head_dim - 1));
        let turn = if head < heads + kv_heads { element / 2 } else { u32::MAX };
        let [cos, sin] = self.turns.whole_run(turn as usize).unwrap_or([1.0, 0.0]);
        let sin = if row % 2 == 0 { -sin } else { sin };
        let (own, other) = (fma(other, sin, own * cos), fma(own, -sin, other * cos));
        if head < heads {
            return own;
        }
        let (own, other) = (bf16::narrow(own), bf16::narrow(other));
        if row % 2 == 0 {
            let index = (((head - heads) * positions + self.position) * head_dim + element) / 2;
            self.words
                .set(index as usize, u32::from(other.to_bits()) << 16 | u32::from(own.to_bits()));
        }
        own.widen()
    }

    /// Starts bringing the block's share of the rows to the L2 cache. Every lane of one warp calls it.
    #[inline(always)]
    pub(crate) fn prefetch(self, block: Block, blocks: u32) {
        let Shape { kv_heads, head_dim, positions, .. } = self.shape;
        for row in (block.rank() * 32 + block.warp().lane()..2 * kv_heads * self.position)
            .step_by(32 * blocks as usize)
        {
            self.words.prefetch(
                ((row / self.position * positions + row % self.position) * head_dim / 2) as usize,
            );
        }
    }

    /// The caller's part of the rows from `first` of one key head and its values. Rows from this position on
    /// are zeros.
    #[inline(always)]
    fn load(self, (thread, threads): (u32, u32), kv_head: u32, first: u32) -> Batch {
        let Shape { kv_heads, head_dim, positions, .. } = self.shape;
        let (lane, runs, mut batch) = (thread % 8, head_dim / 8, Batch::default());
        let len = if lane < runs { self.position * head_dim / 2 } else { 0 };
        unrolled::<2>(|side| {
            let start = (side as u32 * kv_heads + kv_head) * positions * (head_dim / 2);
            let table = self.words.part(start as usize, len as usize);
            unrolled::<BATCH>(|i| {
                let run = row_of((thread, threads), first, i) * runs + lane;
                batch[i][side] = table.whole_run_or(run as usize, [0; 4]);
            });
        });
        batch
    }
}

/// The position that the caller takes at step `i` of the batch from `first`.
#[inline(always)]
fn row_of((thread, threads): (u32, u32), first: u32, i: usize) -> u32 {
    first + (i as u32 * threads + thread) / 8
}

/// Attention with some query heads, whose first keys and values are on their way.
pub(crate) struct Attention<'a> {
    warp: Warp,
    /// The caller's rank in the crew, and the crew's threads.
    place: (u32, u32),
    crew: &'a WarpGroup,
    cache: Cache,
    heads: Range<u32>,
    batch: Batch,
}

/// A sum of values weighted by the exponentials of their scores, less `highest` so that none overflows.
struct Mean {
    highest: f32,
    weight: f32,
    sum: [f32; 8],
}

impl Mean {
    #[inline(always)]
    fn raise_to(&mut self, highest: f32) {
        let factor = fast_exp(self.highest - highest);
        (self.highest, self.weight) = (highest, self.weight * factor);
        unrolled::<8>(|i| self.sum[i] *= factor);
    }
}

impl<'a> Attention<'a> {
    #[inline(always)]
    pub(crate) fn begin(crews: &Crews<'a>, cache: Cache, heads: Range<u32>) -> Self {
        let (crew, warp) = (crews.group(), crews.block().warp());
        let place = (32 * (warp.rank() - 1) + warp.lane(), crew.threads());
        let batch = cache.load(place, heads.start * cache.shape.kv_heads / cache.shape.heads, 0);
        Self { warp, place, crew, cache, heads, batch }
    }

    /// `qkv` has this position's queries, keys and values. Replaces each query with its result, and gives those.
    #[inline(always)]
    pub(crate) fn finish(mut self, qkv: Slice<f32, SharedSpace>) -> Slice<f32, SharedSpace> {
        let (Shape { heads, kv_heads, head_dim, .. }, (thread, threads)) =
            (self.cache.shape, self.place);
        let row = |head: u32| qkv.part((head * head_dim) as usize, head_dim as usize);
        let mine = |head| row(head).whole_run_or(thread as usize % 8, [0.0; 8]);
        for head in self.heads.clone() {
            let kv_head = head * kv_heads / heads;
            let (query, key) = (mine(head), mine(heads + kv_head));
            // Every lane starts from this position's score, and the first eight from its value.
            let [highest] = self.scores(query, |_| key);
            let mut mean = Mean { highest, weight: 0.0, sum: [0.0; 8] };
            if thread < 8 {
                (mean.weight, mean.sum) = (1.0, mine(heads + kv_heads + kv_head));
            }
            let mut first = 0;
            while first < self.cache.position {
                if first > 0 || head > self.heads.start {
                    self.batch = self.cache.load(self.place, kv_head, first);
                }
                self.add_batch(&mut mean, query, first);
                first += BATCH as u32 * threads / 8;
            }
            self.merge(mean, qkv.part(MOST_QKV, threads as usize / 32 * PARTIAL), row(head));
        }
        qkv.part((self.heads.start * head_dim) as usize, self.heads.len() * head_dim as usize)
    }

    /// Eight lanes each give a part of a query and of some keys, and all get the scores.
    #[inline(always)]
    fn scores<const N: usize>(&self, query: [f32; 8], key: impl Fn(usize) -> [f32; 8]) -> [f32; N] {
        let (mut sums, scale) = ([0.0; N], self.cache.shape.score_scale);
        unrolled::<N>(|n| unrolled::<8>(|i| sums[n] = fma(query[i], key(n)[i], sums[n])));
        add_lanes::<8, N>(self.warp, &mut sums, N);
        unrolled::<N>(|n| sums[n] *= scale);
        sums
    }

    #[inline(always)]
    fn add_batch(&self, mean: &mut Mean, query: [f32; 8], first: u32) {
        let widen = |words: [u32; 4]| -> [f32; 8] {
            bytemuck::cast([halves(words[0]), halves(words[1]), halves(words[2]), halves(words[3])])
        };
        let (mut scores, mut highest) =
            (self.scores::<BATCH>(query, |i| widen(self.batch[i][0])), mean.highest);
        unrolled::<BATCH>(|i| {
            if row_of(self.place, first, i) >= self.cache.position {
                scores[i] = f32::NEG_INFINITY;
            }
            highest = highest.max(scores[i]);
        });
        mean.raise_to(highest);
        unrolled::<BATCH>(|i| {
            let (weight, value) = (fast_exp(scores[i] - highest), widen(self.batch[i][1]));
            mean.weight += weight;
            unrolled::<8>(|element| {
                mean.sum[element] = fma(weight, value[element], mean.sum[element])
            });
        });
    }

    /// Merges every thread's mean into `result`: within a warp by shuffles, and then across warps.
    #[inline(always)]
    fn merge(
        &self,
        mut mean: Mean,
        partials: Slice<f32, SharedSpace>,
        result: Slice<f32, SharedSpace>,
    ) {
        let (warp, crew, mut highest) = (self.warp, self.crew, mean.highest);
        let across = |value: f32, step: usize| warp.shuffle(value, warp.lane() ^ 8 << step);
        unrolled::<2>(|step| highest = highest.max(across(highest, step)));
        mean.raise_to(highest);
        unrolled::<2>(|step| {
            mean.weight += across(mean.weight, step);
            unrolled::<8>(|i| mean.sum[i] += across(mean.sum[i], step));
        });
        let own = partials.row(self.place.0 as usize / 32, PARTIAL);
        if warp.lane() < 8 {
            own.set_run(warp.lane() as usize, mean.sum);
        } else if warp.lane() == 8 {
            own.set_run(MOST_HEAD_DIM / 4, [mean.highest, mean.weight, 0.0, 0.0]);
        }
        crew.sync();

        for element in crew.indices(result.len()) {
            let (mut parts, mut highest) = ([(0.0, 0.0, 0.0); WARPS], f32::NEG_INFINITY);
            unrolled::<WARPS>(|warp| {
                let (ends, absent) =
                    ((warp * PARTIAL + MOST_HEAD_DIM) / 4, [f32::NEG_INFINITY, 0.0, 0.0, 0.0]);
                let [high, weight, ..] = partials.whole_run_or(ends, absent);
                let [sum] = partials.whole_run_or(warp * PARTIAL + element, [0.0]);
                parts[warp] = (high, weight, sum);
            });
            unrolled::<WARPS>(|warp| highest = highest.max(parts[warp].0));
            let (mut weight, mut sum) = (0.0, 0.0);
            unrolled::<WARPS>(|warp| {
                let factor = fast_exp(parts[warp].0 - highest);
                (weight, sum) =
                    (fma(factor, parts[warp].1, weight), fma(factor, parts[warp].2, sum));
            });
            result.set(element, sum / weight);
        }
        crew.sync();
    }
}
