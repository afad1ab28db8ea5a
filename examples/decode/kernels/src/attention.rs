//! Attention over the cache, in *parts*: each is [`PART`] elements of one head's result, and goes to one block.
//!
//! A worker takes a page of the cache at a time, with a lane to a position. Values are added up with the exponentials
//! of their scores as weights. The highest score so far is subtracted from each, so that none overflows.

use crate::{
    MOST_HEAD_DIM, Place, Shape, WORKERS,
    cache::Cache,
    matrix::{Unit, add_lanes, halves},
};
use core::ops::Range;
use gridsync_device::{
    Max, SharedSpace, Slice, Warp, WarpGroup,
    math::{fast_exp, fast_recip, fma},
    unrolled,
};

pub(crate) const PART: usize = 8;
/// The units in a key, at most.
const UNITS: usize = MOST_HEAD_DIM / PART;

/// A position's key, and its value's elements of one part.
pub(crate) type Entry = ([Unit; UNITS], Unit);

/// A worker's result for one element: its highest score, its sum of weights, its weighted sum, and padding.
pub(crate) type Mean = [f32; 4];

/// Of no values.
const EMPTY: Mean = [f32::MIN, 0.0, 0.0, 0.0];

/// One part of one layer's attention, as a thread sees it.
#[derive(Clone, Copy)]
pub(crate) struct Part {
    place: Place,
    cache: Cache,
    head: u32,
    /// Which of the head's parts it is.
    unit: u32,
}

impl Part {
    #[inline(always)]
    pub(crate) fn new(place: Place, cache: Cache, number: u32) -> Self {
        let of_head = cache.shape.parts_of_head();
        Self { place, cache, head: number / of_head, unit: number % of_head }
    }

    /// Whether the caller's position of this page is in the cache.
    #[inline(always)]
    fn is_past(self, page: u32) -> bool {
        32 * page + self.place.block.warp().lane() < self.cache.position
    }

    /// The caller's entry of this page, or zeros.
    #[inline(always)]
    pub(crate) fn load(self, page: u32) -> Entry {
        let (shape, mut entry) = (self.cache.shape, Entry::default());
        if self.is_past(page) {
            let (keys, values) = self.cache.page(shape.kv_head_of(self.head), page);
            let lane = self.place.block.warp().lane() as usize;
            unrolled::<UNITS>(|unit| entry.0[unit] = keys.whole_run_or(32 * unit + lane, [0; 4]));
            entry.1 = values.whole_run_or(32 * self.unit as usize + lane, [0; 4]);
        }
        entry
    }

    /// Calls `emit` with each element of the part and its index among all the heads'. `qkv` has this position's
    /// queries, keys and values, and `entry` is of the worker's first page. Every thread of the crew calls it.
    #[inline(always)]
    pub(crate) fn attend(
        self,
        crew: &WarpGroup,
        entry: Entry,
        qkv: Slice<f32, SharedSpace>,
        of_workers: Slice<Mean, SharedSpace>,
        emit: impl FnOnce(usize, f32),
    ) {
        let (place, warp) = (self.place, self.place.block.warp());
        let (lane, of_workers) =
            (warp.lane() as usize, of_workers.part(0, PART * place.workers as usize));
        let has_work = 32 * place.worker < self.cache.position || place.first_job() == 0;
        let mean = if has_work { self.of_worker(entry, qkv) } else { EMPTY };
        if lane < PART && place.worker < place.workers {
            of_workers.set(PART * place.worker as usize + lane, mean);
        }
        crew.sync();

        if place.worker == 0 {
            // Four lanes share an element.
            const EACH: usize = WORKERS.div_ceil(4);
            let (mut means, mut highest, mut sums) = ([EMPTY; EACH], f32::MIN, [-0.0; 2]);
            unrolled::<EACH>(|i| [means[i]] = of_workers.whole_run_or(32 * i + lane, [EMPTY]));
            unrolled::<EACH>(|i| highest = highest.max(means[i][0]));
            let highest = warp.all_reduce(highest, Max);
            unrolled::<EACH>(|i| {
                let factor = fast_exp(means[i][0] - highest);
                sums = [fma(factor, means[i][1], sums[0]), fma(factor, means[i][2], sums[1])];
            });
            let [weight, sum] = add_lanes::<8, 32, 2>(warp, sums);
            if lane < PART {
                let first = self.head * self.cache.shape.head_dim + PART as u32 * self.unit;
                emit(first as usize + lane, sum * fast_recip(weight));
            }
        }
    }

    /// Over the caller's pages. Each lane gets the element `lane % PART`.
    #[inline(always)]
    fn of_worker(self, mut entry: Entry, qkv: Slice<f32, SharedSpace>) -> Mean {
        let (Self { place, cache, .. }, warp) = (self, self.place.block.warp());
        let [query, key, value] = (cache.shape.rows_of(self.head))
            .map(|row| qkv.part(row as usize, cache.shape.head_dim as usize));
        let (mut highest, mut weight, mut sums) = (f32::MIN, 0.0, [0.0; PART]);

        // This position is not in the cache yet. The last worker takes it, as the likeliest to have no page.
        if place.first_job() == 0 {
            let [q, k] = [query, key].map(|row| row.whole_run_or(warp.lane() as usize, [0.0; 2]));
            if warp.lane() == 0 {
                (weight, sums) = (1.0, value.whole_run_or(self.unit as usize, sums));
            }
            [highest] = add_lanes::<1, 32, 1>(warp, [fma(q[0], k[0], q[1] * k[1])]);
        }
        let mut page = place.worker;
        while 32 * page < cache.position {
            let score = if self.is_past(page) { dot(query, entry.0) } else { f32::NEG_INFINITY };
            let before = highest;
            highest = warp.all_reduce(highest.max(score), Max);
            let (fade, own) = (fast_exp(before - highest), fast_exp(score - highest));
            weight = fma(weight, fade, own);
            unrolled::<PART>(|i| sums[i] = fma(sums[i], fade, own * halves(entry.1[i / 2])[i % 2]));
            page += place.workers;
            if 32 * page >= cache.position {
                break;
            }
            entry = self.load(page);
        }
        let [weight] = add_lanes::<1, 32, 1>(warp, [weight]);
        [highest, weight, add_columns(warp, sums), 0.0]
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
        self.head_dim / PART as u32
    }

    /// The elements of the queries, keys and values that these parts need, of which there is at least one.
    #[inline(always)]
    pub(crate) fn needed_by(self, parts: Range<u32>) -> Range<usize> {
        let (group, len) = (|part| self.kv_head_of(part / self.parts_of_head()), self.group_len());
        let (first, last) = (group(parts.start), group(parts.end - 1));
        (first * len) as usize..(first * len) as usize + ((last - first + 1) * len) as usize
    }
}

#[inline(always)]
fn dot(query: Slice<f32, SharedSpace>, key: [Unit; UNITS]) -> f32 {
    let mut sums = [-0.0; 4];
    unrolled::<UNITS>(|unit| {
        let query = query.whole_run_or(unit, [0.0; PART]);
        unrolled::<PART>(|i| {
            sums[i % 4] = fma(query[i], halves(key[unit][i / 2])[i % 2], sums[i % 4])
        });
    });
    (sums[0] + sums[1]) + (sums[2] + sums[3])
}

/// Gives each lane the sum of all the lanes' element `lane % PART`. In each step a lane keeps half of what it has, and
/// gives the other half away.
#[inline(always)]
fn add_columns(warp: Warp, mut values: [f32; PART]) -> f32 {
    unrolled::<3>(|step| {
        let half = 4 >> step;
        unrolled::<4>(|i| {
            if i < half {
                let (low, high) = (values[i], values[i + half]);
                let (kept, given) =
                    if warp.lane() & half as u32 == 0 { (low, high) } else { (high, low) };
                values[i] = kept + warp.shuffle(given, warp.lane() ^ half as u32);
            }
        });
    });
    add_lanes::<8, 32, 1>(warp, [values[0]])[0]
}
