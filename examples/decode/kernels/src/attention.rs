//! Attention over the cache, in *parts*: each is [`PART`] elements of one head's result, and goes to one block.
//!
//! Eight lanes share a position. Each has eight elements of its key, and two of the part's elements of its value.

use crate::{
    Place, Shape, WARPS,
    cache::Cache,
    matrix::{add_lanes, halves},
};
use core::ops::Range;
use gridsync_device::{
    SharedSpace, Slice, Warp, WarpGroup,
    math::{fast_exp, fma},
    unrolled,
};

const PART: u32 = 16;
/// The positions that a lane loads at once.
const BATCH: usize = 6;

/// A lane's words of some positions' keys, and of their values.
pub(crate) type Batch = [([u32; 4], [u32; 1]); BATCH];

/// Values, added up with the exponentials of their scores as weights: the highest score, which is subtracted from
/// each so that none overflows, the sum of the weights, and the sums of two elements.
pub(crate) type Mean = [f32; 4];

/// Of no values.
const EMPTY: Mean = [f32::MIN, 0.0, 0.0, 0.0];

/// One part of one layer's attention, as a thread sees it.
#[derive(Clone, Copy)]
pub(crate) struct Part {
    place: Place,
    cache: Cache,
    head: u32,
    /// The thread's pair of elements of the head.
    pair: u32,
    /// False in lanes that only repeat another's pair, as the head is short.
    has_pair: bool,
}

impl Part {
    #[inline(always)]
    pub(crate) fn new(place: Place, cache: Cache, number: u32) -> Self {
        let (shape, lane) = (cache.shape, place.block.warp().lane() % 8);
        let (of_head, pairs) = (shape.parts_of_head(), shape.head_dim / 2);
        let pair = (number % of_head * PART / 2 + lane) & (pairs - 1);
        Self { place, cache, head: number / of_head, pair, has_pair: lane < pairs }
    }

    /// The position that the caller takes first in the batch from `first`. Its others follow in steps of four, so
    /// a warp's are consecutive, and in a short context most warps have none.
    #[inline(always)]
    fn position(self, first: u32) -> u32 {
        self.position_of_warp(first) + self.place.block.warp().lane() / 8
    }

    #[inline(always)]
    fn position_of_warp(self, first: u32) -> u32 {
        first + 4 * BATCH as u32 * self.place.warp
    }

    /// The caller's words of the batch from `first`. From the current position on it has zeros.
    #[inline(always)]
    pub(crate) fn load(self, first: u32) -> Batch {
        let (shape, mut batch) = (self.cache.shape, Batch::default());
        if self.position_of_warp(first) < self.cache.position {
            let (words, runs) = (shape.head_dim as usize, shape.head_dim / 8);
            let rest = self.cache.rows_from(shape.kv_head_of(self.head), self.position(first));
            let run = (self.place.block.warp().lane() & (runs - 1)) as usize;
            unrolled::<BATCH>(|i| {
                batch[i] = (
                    rest.whole_run_or(i * words + run, [0; 4]),
                    rest.whole_run_or(4 * i * words + words / 2 + self.pair as usize, [0]),
                );
            });
        }
        batch
    }

    /// Calls `emit` with each element of the part and its index among all the heads'. `qkv` has this position's
    /// queries, keys and values, and `batch` is the first. Every thread of the crew calls it.
    #[inline(always)]
    pub(crate) fn attend(
        self,
        crew: &WarpGroup,
        mut batch: Batch,
        qkv: Slice<f32, SharedSpace>,
        of_warps: Slice<Mean, SharedSpace>,
        emit: impl FnOnce(usize, f32),
    ) {
        let (Self { place, cache, head, .. }, warp) = (self, self.place.block.warp());
        let (lane, head_dim) = (warp.lane(), cache.shape.head_dim);
        let [query, key, value] =
            cache.shape.rows_of(head).map(|row| qkv.part(row as usize, head_dim as usize));
        let query = query.whole_run_or(lane as usize % 8, [0.0; 8]);

        // This position is not in the cache yet. The last warp takes it, as the likeliest to be idle.
        let mut mean = EMPTY;
        if place.warp == place.warps - 1 {
            let [score] = self.scores(query, |_| key.whole_run_or(lane as usize % 8, [0.0; 8]));
            let [a, b] = value.whole_run_or(self.pair as usize, [0.0; 2]);
            mean = if lane < 8 { [score, 1.0, a, b] } else { EMPTY };
        }
        let mut first = 0;
        while self.position_of_warp(first) < cache.position {
            if first > 0 {
                batch = self.load(first);
            }
            let scores = self.scores::<BATCH>(query, |i| bytemuck::cast(batch[i].0.map(halves)));
            mean = merged::<{ BATCH + 1 }>(|i| {
                let Some(&(_, [word])) = batch.get(i) else { return mean };
                let is_past = self.position(first) + 4 * (i as u32) < cache.position;
                [
                    if is_past { scores[i] } else { f32::NEG_INFINITY },
                    1.0,
                    halves(word)[0],
                    halves(word)[1],
                ]
            });
            first += 4 * BATCH as u32 * place.warps;
        }
        let (mean, of_warps) =
            (merged_in_warp(warp, mean), of_warps.part(0, 8 * place.warps as usize));
        if lane < 8 {
            of_warps.set((8 * place.warp + lane) as usize, mean);
        }
        crew.sync();

        if place.warp == 0 {
            let mean = merged::<{ WARPS.div_ceil(4) }>(|i| {
                of_warps.whole_run_or(32 * i + lane as usize, [EMPTY])[0]
            });
            let [_, weight, a, b] = merged_in_warp(warp, mean);
            if lane < 16 && self.has_pair {
                let index = head * head_dim + 2 * self.pair + lane / 8;
                emit(index as usize, if lane < 8 { a } else { b } / weight);
            }
        }
    }

    /// Eight lanes each give their elements of a query and of some keys, and all get the scores.
    #[inline(always)]
    fn scores<const N: usize>(self, query: [f32; 8], key: impl Fn(usize) -> [f32; 8]) -> [f32; N] {
        let mut sums = [0.0; N];
        unrolled::<N>(|n| {
            let key = key(n);
            unrolled::<8>(|i| sums[n] = fma(query[i], key[i], sums[n]));
        });
        add_lanes::<1, 8, N>(self.place.block.warp(), sums)
    }
}

impl Shape {
    /// The parts of a layer's attention.
    #[inline(always)]
    pub fn parts(self) -> u32 {
        self.heads * self.parts_of_head()
    }

    #[inline(always)]
    fn parts_of_head(self) -> u32 {
        self.head_dim.div_ceil(PART)
    }

    /// The elements of the queries, keys and values that these parts need, of which there is at least one.
    #[inline(always)]
    pub(crate) fn needed_by(self, parts: Range<u32>) -> Range<usize> {
        let (group, len) = (|part| self.kv_head_of(part / self.parts_of_head()), self.group_len());
        (group(parts.start) * len) as usize..((group(parts.end - 1) + 1) * len) as usize
    }
}

/// Of `N` means, which `mean` gives.
#[inline(always)]
fn merged<const N: usize>(mean: impl Fn(usize) -> Mean) -> Mean {
    let (mut means, mut all) = ([EMPTY; N], [f32::MIN, -0.0, -0.0, -0.0]);
    unrolled::<N>(|i| means[i] = mean(i));
    unrolled::<N>(|i| all[0] = all[0].max(means[i][0]));
    unrolled::<N>(|i| {
        let factor = fast_exp(means[i][0] - all[0]);
        unrolled::<3>(|sum| all[sum + 1] = fma(factor, means[i][sum + 1], all[sum + 1]));
    });
    all
}

/// Of the four lanes that have the same pair.
#[inline(always)]
fn merged_in_warp(warp: Warp, [own, weight, a, b]: Mean) -> Mean {
    let mut highest = own;
    unrolled::<2>(|step| highest = highest.max(warp.shuffle(highest, warp.lane() ^ 8 << step)));
    let factor = fast_exp(own - highest);
    let [weight, a, b] = add_lanes::<8, 32, 3>(warp, [factor * weight, factor * a, factor * b]);
    [highest, weight, a, b]
}
