//! Rotary positions, the cache of keys and values, and attention over it.

use crate::{
    MOST_GATHERED, MOST_HEAD_DIM, Model, Place, Shape, WARPS,
    matrix::{add_lanes, halves},
};
use core::ops::Range;
use gridsync_device::{
    Block, Global, Max, Numeric, SharedSpace, Slice, WarpGroup, bf16,
    math::{fast_exp, fma},
    unrolled,
};

/// Eight lanes share a position, with eight elements each. They load this many positions at once.
const BATCH: usize = 6;
/// Each warp leaves its weighted values, its highest score and the sum of its weights.
const PARTIAL: usize = MOST_HEAD_DIM + 4;
/// The most elements in the queries, keys and values together. Those partial results follow them.
pub const MOST_QKV: usize = MOST_GATHERED - WARPS * PARTIAL;

/// A lane's part of some positions' keys, and of their values.
pub(crate) type Batch = [[[u32; 4]; 2]; BATCH];

/// One layer's cache at one position. It has a table for each key head, in which each position has its key and
/// then its value, as `bf16`.
#[derive(Clone, Copy)]
pub(crate) struct Cache {
    shape: Shape,
    words: Global<u32>,
    position: u32,
}

/// A sum of values weighted by the exponentials of their scores, less `highest` so that none overflows.
struct Mean {
    highest: f32,
    weight: f32,
    sum: [f32; 8],
}

/// The position that the caller takes at step `i` of the batch from `first`. A warp's are consecutive, so in a
/// short context most warps have none.
#[inline(always)]
fn row_of(place: Place, first: u32, i: usize) -> u32 {
    first + 4 * (place.warp * BATCH as u32 + i as u32) + place.block.warp().lane() / 8
}

impl Cache {
    #[inline(always)]
    pub(crate) fn new(Model { shape, cache, .. }: Model, layer: u32, position: u32) -> Self {
        let len = shape.kv_heads * shape.positions * shape.head_dim;
        Self { shape, words: cache.row(layer as usize, len as usize), position }
    }

    /// Finishes element `row` of the queries, keys and values, given its pair's two products: turns a query or a
    /// key, and rounds a key or a value and keeps it.
    #[inline(always)]
    pub(crate) fn turn_and_keep(
        self,
        turns: Slice<[f32; 2], SharedSpace>,
        row: usize,
        own: f32,
        other: f32,
    ) -> f32 {
        let Shape { heads, kv_heads, head_dim, positions, .. } = self.shape;
        let (head, pair) =
            (row as u32 >> head_dim.trailing_zeros(), row as u32 / 2 & (head_dim / 2 - 1));
        let is_value = head >= heads + kv_heads;
        let [[cos, sin]] =
            turns.whole_run_or(if is_value { MOST_HEAD_DIM } else { pair as usize }, [[1.0, 0.0]]);
        let sin = if row % 2 == 0 { -sin } else { sin };
        let (own, other) = (fma(other, sin, own * cos), fma(own, -sin, other * cos));
        if head < heads {
            return own;
        }
        let (own, other) = (bf16::narrow(own), bf16::narrow(other));
        if row % 2 == 0 {
            let (table, side) =
                if is_value { (head - heads - kv_heads, head_dim / 2) } else { (head - heads, 0) };
            let index = (table * positions + self.position) * head_dim + side + pair;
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

    /// The caller's part of the batch from `first`, for a query head. From this position on it has zeros.
    #[inline(always)]
    pub(crate) fn load(self, place: Place, head: u32, first: u32) -> Batch {
        if first + 4 * BATCH as u32 * place.warp >= self.position {
            return Batch::default();
        }
        let Shape { heads, kv_heads, head_dim, positions, .. } = self.shape;
        let (lane, runs, mut batch) =
            (place.block.warp().lane() % 8, head_dim / 8, Batch::default());
        let (table, len) =
            (head * kv_heads / heads * positions * head_dim, self.position * head_dim);
        let start =
            if lane < runs { len.min(row_of(place, first, 0) * head_dim + 4 * lane) } else { len };
        let rest = self.words.part((table + start) as usize, (len - start) as usize);
        unrolled::<BATCH>(|i| {
            unrolled::<2>(|side| {
                batch[i][side] = rest.whole_run_or((8 * i + side) * runs as usize, [0; 4]);
            })
        });
        batch
    }

    /// `qkv` has this position's queries, keys and values. Replaces the queries of `mine` with their results, and
    /// gives those. `batch` is the first head's first.
    #[inline(always)]
    pub(crate) fn attend(
        self,
        place: Place,
        crew: &WarpGroup,
        mine: Range<u32>,
        mut batch: Batch,
        qkv: Slice<f32, SharedSpace>,
    ) -> Slice<f32, SharedSpace> {
        let (Shape { heads, kv_heads, head_dim, teams, .. }, lane) =
            (self.shape, place.block.warp().lane());
        let row = |head: u32| qkv.part((head * head_dim) as usize, head_dim as usize);
        let part_of = |head| row(head).whole_run_or(lane as usize % 8, [0.0; 8]);
        for head in mine.clone() {
            let (query, kv_head) = (part_of(head), head * kv_heads / heads);
            let mut mean = Mean { highest: f32::MIN, weight: 0.0, sum: [0.0; 8] };
            // This position is not in the cache yet. The last warp takes it, as the likeliest to be idle.
            if place.warp == place.warps - 1 {
                let (key, value) = (part_of(heads + kv_head), part_of(heads + kv_heads + kv_head));
                [mean.highest] = self.scores(place, query, |_| key);
                if lane < 8 {
                    (mean.weight, mean.sum) = (1.0, value);
                }
            }
            let mut first = 0;
            while first + 4 * BATCH as u32 * place.warp < self.position {
                if first > 0 || head > mine.start {
                    batch = self.load(place, head, first);
                }
                self.add_batch(place, &mut mean, query, batch, first);
                first += 4 * BATCH as u32 * place.warps;
            }
            mean.merge(place, crew, qkv.part(MOST_QKV, place.warps as usize * PARTIAL), row(head));
        }
        qkv.part((mine.start * head_dim) as usize, (heads / teams * head_dim) as usize)
    }

    /// Eight lanes each give a part of a query and of some keys, and all get the scores.
    #[inline(always)]
    fn scores<const N: usize>(
        self,
        place: Place,
        query: [f32; 8],
        key: impl Fn(usize) -> [f32; 8],
    ) -> [f32; N] {
        let mut sums = [0.0; N];
        unrolled::<N>(|n| {
            unrolled::<8>(|i| sums[n] = fma(query[i], key(n)[i], sums[n]));
            sums[n] *= self.shape.score_scale;
        });
        add_lanes::<8, N>(place.block.warp(), sums)
    }

    /// Every lane's `mean` has one `highest`, before and after.
    #[inline(always)]
    fn add_batch(self, place: Place, mean: &mut Mean, query: [f32; 8], batch: Batch, first: u32) {
        let widen = |[a, b, c, d]: [u32; 4]| -> [f32; 8] {
            bytemuck::cast([halves(a), halves(b), halves(c), halves(d)])
        };
        let (mut scores, mut highest) =
            (self.scores::<BATCH>(place, query, |i| widen(batch[i][0])), mean.highest);
        unrolled::<BATCH>(|i| {
            if row_of(place, first, i) >= self.position {
                scores[i] = f32::NEG_INFINITY;
            }
            highest = highest.max(scores[i]);
        });
        let highest = place.block.warp().all_reduce(highest, Max);
        let factor = fast_exp(mean.highest - highest);
        (mean.highest, mean.weight) = (highest, mean.weight * factor);
        unrolled::<8>(|element| mean.sum[element] *= factor);
        unrolled::<BATCH>(|i| {
            let (weight, value) = (fast_exp(scores[i] - highest), widen(batch[i][1]));
            mean.weight += weight;
            unrolled::<8>(|element| {
                mean.sum[element] = fma(weight, value[element], mean.sum[element])
            });
        });
    }
}

impl Mean {
    /// Merges every thread's into `result`: within a warp by shuffles, and then across warps.
    #[inline(always)]
    fn merge(
        mut self,
        place: Place,
        crew: &WarpGroup,
        partials: Slice<f32, SharedSpace>,
        result: Slice<f32, SharedSpace>,
    ) {
        let warp = place.block.warp();
        // At each step a lane keeps half of its sums, and gives its partner the others.
        unrolled::<2>(|step| {
            let (partner, upper, half) =
                (warp.lane() ^ 8 << step, warp.lane() & 8 << step != 0, 4 >> step);
            self.weight += warp.shuffle(self.weight, partner);
            unrolled::<4>(|i| {
                if i < half {
                    let (low, high) = (self.sum[i], self.sum[i + half]);
                    self.sum[i] = if upper { high } else { low }
                        + warp.shuffle(if upper { low } else { high }, partner);
                }
            });
        });
        let own = partials.row(place.warp as usize, PARTIAL);
        let element = warp.lane() % 8 * 8 + (warp.lane() & 8) / 2 + (warp.lane() & 16) / 8;
        own.set_run(element as usize / 2, [self.sum[0], self.sum[1]]);
        if warp.lane() == 0 {
            own.set_run(MOST_HEAD_DIM / 4, [self.highest, self.weight, 0.0, 0.0]);
        }
        crew.sync();

        for element in crew.indices(result.len()) {
            let (mut parts, mut highest) = ([(0.0, 0.0, 0.0); WARPS], f32::MIN);
            unrolled::<WARPS>(|warp| {
                let [high, weight, ..] = partials
                    .whole_run_or((warp * PARTIAL + MOST_HEAD_DIM) / 4, [f32::MIN, 0.0, 0.0, 0.0]);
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
