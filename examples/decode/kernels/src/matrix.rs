//! The product of a block's rows of a matrix and a vector.

use crate::{Place, feed::Feed};
use core::ops::Range;
use gridsync_device::{
    SharedSpace, Slice, Sum,
    math::{fma, rsqrt},
    memory::InTile,
};

/// Eight `bf16`, two to a word. Four gains of a norm, as `f32`, are a unit too.
pub type Unit = [u32; 4];

/// A lane's weights for `BATCH` units, ready to multiply by.
pub(crate) type Held<const BATCH: usize> = [[[f32; 2]; 4]; BATCH];

/// The two `bf16` of a word.
#[inline(always)]
pub(crate) fn halves(word: u32) -> [f32; 2] {
    [f32::from_bits(word << 16), f32::from_bits(word & 0xffff_0000)]
}

/// A block's share of a matrix. If that is `NORMED`, it multiplies the RMS norm of a vector, and begins with the
/// norm's gains.
///
/// A worker takes one *line* at a time, and each lane a *batch* of its units at once. The units of a line come in turn
/// from `WEAVE` *strands*, whose lanes share their loads of the vector. A strand's words have one row in their low
/// halves and another in their high ones. A matrix that is not `NORMED` has few rows, so there a strand has the left
/// and the right of one row.
pub(crate) struct Matrix<const NORMED: bool, const BATCH: usize, const WEAVE: u32> {
    /// The unit at which it starts, in the first layer.
    pub(crate) start: usize,
    /// The units in a line.
    pub(crate) width: u32,
    /// The lines of the whole matrix.
    pub(crate) lines: u32,
    /// The block has `each` lines from `first`, less any past the end.
    pub(crate) first: u32,
    pub(crate) each: u32,
    /// The units in a batch: `BATCH` at most.
    pub(crate) batch: usize,
}

impl<const NORMED: bool, const BATCH: usize, const WEAVE: u32> Matrix<NORMED, BATCH, WEAVE> {
    /// The units of its gains.
    #[inline(always)]
    pub(crate) fn gains_len(&self) -> u32 {
        if NORMED { self.width / WEAVE } else { 0 }
    }

    /// The first of a tile's lines that the caller takes. Stages next to each other start from opposite ends of the
    /// crew, so that some workers can load for one while others compute the other.
    #[inline(always)]
    fn first_job(place: Place) -> u32 {
        if NORMED { place.backwards() } else { place.worker }
    }

    /// The block's lines.
    #[inline(always)]
    pub(crate) fn mine(&self) -> Range<u32> {
        self.first..self.lines.min(self.first + self.each)
    }

    /// The caller's first weights, if `feed` has them at hand. They do not depend on the vector, so they are
    /// best loaded while that is on its way.
    #[inline(always)]
    pub(crate) fn ahead(&self, place: Place, feed: &Feed) -> Option<Held<BATCH>> {
        let (tile, job) = (feed.peek()?, Self::first_job(place));
        if job < self.each {
            return Some(self.load(place, tile, job, 0));
        }
        // This keeps the zeros in their own branch. Otherwise every warp would write them first.
        place.block.warp().sync();
        Some([[[0.0; 2]; 4]; BATCH])
    }

    /// The caller's weights of the line `job` of a tile, from its unit `start` on.
    #[inline(always)]
    fn load(&self, place: Place, tile: Slice<Unit, InTile>, job: u32, start: u32) -> Held<BATCH> {
        let gains = tile.part(0, self.gains_len() as usize);
        let line = tile.part((self.gains_len() + job * self.width) as usize, self.width as usize);
        let mut held = [[[0.0; 2]; 4]; BATCH];
        for i in 0..self.batch {
            let unit = (start + place.block.warp().lane()) as usize + 32 * i;
            let ([words], [gains]) = (
                line.whole_run_or(unit, [[0; 4]]),
                gains.whole_run_or(unit / WEAVE as usize, [[0; 4]]),
            );
            for column in 0..4 {
                let ([low, high], gain) = (halves(words[column]), f32::from_bits(gains[column]));
                held[i][column] = if NORMED { [gain * low, gain * high] } else { [low, high] };
            }
        }
        held
    }

    /// Multiplies the rows by `x`. For each, one thread calls `emit` with its number, what `before` gave for that, its
    /// product, and if the matrix is `NORMED`, that of the other row of its strand. `before` runs ahead of the
    /// sums, which hide its loads, and may be given a number past the last row.
    #[inline(always)]
    pub(crate) fn multiply<P>(
        &self,
        place: Place,
        feed: &mut Feed,
        ahead: Option<Held<BATCH>>,
        x: Slice<f32, SharedSpace>,
        before: impl Fn(usize) -> P,
        mut emit: impl FnMut(usize, P, f32, f32),
    ) {
        let (warp, len) = (place.block.warp(), 4 * (self.width / WEAVE) as usize);
        let row_lanes = warp.interleaved_groups(WEAVE).in_step();
        let sides = [x.part(0, len), x.part(if NORMED { 0 } else { len }, len)];
        // Each of the first lanes finishes a row of its strand.
        let (rows, lane) = (if NORMED { 2 * WEAVE } else { WEAVE }, warp.lane());
        let (strand, half) = (lane % WEAVE, lane % rows / WEAVE);
        feed.for_each_tile(self, |tile, first, jobs| {
            let mut job = Self::first_job(place);
            if job >= jobs {
                return;
            }
            let mut held = ahead.unwrap_or_else(|| self.load(place, tile, job, 0));
            loop {
                let (mut sums, mut start, line) = ([-0.0; 3], 0, first + job);
                let row = (rows * line + rows / WEAVE * strand + half) as usize;
                let prepared = before(row);
                loop {
                    self.accumulate(&mut sums, held, sides, (start + lane) / WEAVE);
                    start += 32 * self.batch as u32;
                    if start >= self.width {
                        break;
                    }
                    held = self.load(place, tile, job, start);
                }
                let (own, other) = if NORMED {
                    // Each warp works the norm out beside its products, which is quicker than one more barrier.
                    let [a, b, squares] = row_lanes.all_reduce(sums, Sum);
                    let scale = rsqrt(fma(squares, 1.0 / len as f32, place.norm_epsilon));
                    if half == 0 { (scale * a, scale * b) } else { (scale * b, scale * a) }
                } else {
                    (row_lanes.all_reduce(sums[0] + sums[1], Sum), 0.0)
                };
                if (lane < rows) & (line < self.lines) {
                    emit(row, prepared, own, other);
                }
                job += place.workers;
                if job >= jobs {
                    break;
                }
                held = self.load(place, tile, job, 0);
            }
        });
    }

    /// Adds the products of a batch's low halves to the first sum, those of its high halves to the second, and the
    /// squares of the vector to the third. `sides` has what each half multiplies.
    #[inline(always)]
    fn accumulate(
        &self,
        sums: &mut [f32; 3],
        held: Held<BATCH>,
        sides: [Slice<f32, SharedSpace>; 2],
        unit: u32,
    ) {
        for i in 0..self.batch {
            let load = |side: usize| {
                sides[side].whole_run_or(unit as usize + 32 / WEAVE as usize * i, [0.0; 4])
            };
            let left = load(0);
            let right = if NORMED { left } else { load(1) };
            for column in 0..4 {
                let ([low, high], x, [a, b, squares]) = (held[i][column], left[column], *sums);
                *sums = [fma(low, x, a), fma(high, right[column], b), fma(x, x, squares)];
            }
        }
    }
}
