//! Attention over the cache, in *parts*: each is [`PART`] elements of one head's result, and goes to one block.
//!
//! A *round* takes a page of the cache for each worker, in two steps. Each worker scores its page, with a lane to a
//! position. After a barrier, the first four add up two elements each of all those pages' values, with the
//! exponentials of the scores as weights. The highest score so far is subtracted from each, so that none overflows.

use crate::{
    MOST_HEAD_DIM, Place, Shape, WORKERS,
    cache::Cache,
    matrix::{Unit, halves},
};
use core::ops::Range;
use gridsync_device::{
    Max, SharedSpace, Slice, Sum, WarpGroup,
    math::{fast_exp, fast_recip, fma},
};

const PART: usize = 8;
/// The workers that add values up.
const ADDERS: u32 = PART as u32 / 2;
/// The units in a key, at most.
const UNITS: usize = MOST_HEAD_DIM / PART;
/// A lane's scores in a round: one from each worker, that of the present position, and padding.
const ROW: usize = (WORKERS + 1).next_multiple_of(4);
pub(crate) const SCORES: usize = 32 * ROW;

/// What a lane loads for a round: its key, and in an adder, two elements of its value in each page.
pub(crate) type Entry = ([Unit; UNITS], [u32; WORKERS]);

type Floats = Slice<f32, SharedSpace>;

/// What a lane of an adder has of the rounds so far.
struct Mean {
    /// The highest score of all the lanes.
    highest: f32,
    /// Of its two elements times their weights, and of the weights.
    sums: [f32; 3],
}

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

    /// The position that the caller scores in the round from `first`.
    #[inline(always)]
    fn scored(self, first: u32) -> u32 {
        first + 32 * self.place.worker + self.place.block.warp().lane()
    }

    /// Which two elements of the head an adder has.
    #[inline(always)]
    fn pair(self) -> u32 {
        ADDERS * self.unit + self.place.worker
    }

    /// The caller's entry for the round from the position `first`.
    #[inline(always)]
    pub(crate) fn load(self, first: u32) -> Entry {
        let (Self { place, cache, .. }, mut values) = (self, [0; WORKERS]);
        let (kv_head, lane) = (cache.shape.kv_head_of(self.head), place.block.warp().lane());
        let key = cache.key(kv_head, self.scored(first));
        if place.worker < ADDERS {
            values = cache.values(kv_head, self.pair(), first + lane);
        }
        (key, values)
    }

    /// Calls `emit` with each element of the part and its index among all the heads'. `qkv` has this position's
    /// queries, keys and values. Every thread of the crew calls it.
    #[inline(always)]
    pub(crate) fn attend(
        self,
        crew: &WarpGroup,
        entry: Entry,
        qkv: Floats,
        scores: Floats,
        emit: impl FnOnce(usize, f32),
    ) {
        let (Self { place, cache, .. }, warp) = (self, self.place.block.warp());
        // As a group, the warp adds up with one shuffle fewer.
        let (lane, lanes) = (warp.lane() as usize, warp.groups_of(32).in_step());
        let [query, key, value] =
            (cache.shape.rows_of(self.head)).map(|row| qkv.part(row, cache.shape.head_dim));
        let scores = scores.part(ROW * lane, ROW);

        // This position is not in the cache yet. The last worker scores it, as the likeliest to have no page.
        if place.backwards() == 0 {
            let [q, k] = [query, key].map(|row| row.whole_run_or(lane, [0.0; 4]));
            let own = fma(q[0], k[0], q[1] * k[1]) + fma(q[2], k[2], q[3] * k[3]);
            let score = lanes.all_reduce(own, Sum);
            scores.set(WORKERS, if lane == 0 { score } else { f32::NEG_INFINITY });
        }
        let mut mean = Mean { highest: f32::MIN, sums: [-0.0; 3] };
        // The first round stands apart, so that a short answer pays for no loop.
        self.round(crew, 0, entry, (query, Some(value)), scores, &mut mean);
        let mut first = 32 * place.workers;
        while first < cache.position {
            let entry = self.load(first);
            crew.sync();
            self.round(crew, first, entry, (query, None), scores, &mut mean);
            first += 32 * place.workers;
        }
        if place.worker < ADDERS {
            let [a, b, weight] = lanes.all_reduce(mean.sums, Sum);
            let index = (self.head * cache.shape.head_dim + 2 * self.pair()) as usize + lane;
            if lane < 2 {
                emit(index, if lane == 0 { a } else { b } * fast_recip(weight));
            }
        }
    }

    /// Takes the pages from the position `first` into `mean`, and the present position too if its value is given.
    /// `scores` are the lane's own.
    #[inline(always)]
    fn round(
        self,
        crew: &WarpGroup,
        first: u32,
        (key, values): Entry,
        (query, present): (Floats, Option<Floats>),
        scores: Floats,
        mean: &mut Mean,
    ) {
        let Self { place, cache, .. } = self;
        if place.worker < place.workers {
            let is_past = self.scored(first) < cache.position;
            let score = if is_past { dot(query, key) } else { f32::NEG_INFINITY };
            scores.set(place.worker, score);
        }
        crew.sync();
        if place.worker >= ADDERS {
            return;
        }
        let (row, mut own) = (scores.whole_run_or(0, [0.0; ROW]), [mean.highest; 2]);
        for i in 0..WORKERS {
            own[i % 2] = own[i % 2].max(row[i]);
        }
        let present = present.map(|value| value.whole_run_or(self.pair() as usize / 2, [0.0; 4]));
        if present.is_some() {
            own[0] = own[0].max(row[WORKERS]);
        }
        let highest = place.block.warp().all_reduce(own[0].max(own[1]), Max);
        let mut sums = mean.sums;
        if present.is_none() {
            sums = sums.map(|sum| sum * fast_exp(mean.highest - highest));
        }
        let mut add = |score: f32, [a, b]: [f32; 2]| {
            let weight = fast_exp(score - highest);
            sums = [fma(weight, a, sums[0]), fma(weight, b, sums[1]), sums[2] + weight];
        };
        for i in 0..WORKERS {
            add(row[i], halves(values[i]));
        }
        if let Some([a, b, c, d]) = present {
            add(row[WORKERS], if place.worker % 2 == 0 { [a, b] } else { [c, d] });
        }
        *mean = Mean { highest, sums };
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
fn dot(query: Floats, key: [Unit; UNITS]) -> f32 {
    let mut sums = [-0.0; 4];
    for unit in 0..UNITS {
        let query = query.whole_run_or(unit, [0.0; PART]);
        for i in 0..PART {
            sums[i % 4] = fma(query[i], halves(key[unit][i / 2])[i % 2], sums[i % 4])
        }
    }
    (sums[0] + sums[1]) + (sums[2] + sums[3])
}
