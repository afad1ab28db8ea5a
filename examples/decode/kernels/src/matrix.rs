//! The product of a block's rows of a matrix and a vector.

use crate::{Place, feed::Feed};
use core::ops::Range;
use gridsync_device::{
    SharedSpace, Slice, TilePart, Warp,
    math::{fma, rsqrt},
    unrolled,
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
/// A worker takes one *line* at a time, and each lane `BATCH` units of it at once. A line's words have one row in their
/// low halves and another in their high ones. A matrix that is not `NORMED` has few rows, so there a line has the
/// left and the right of one row.
pub(crate) struct Matrix<const NORMED: bool, const BATCH: usize> {
    /// The unit at which it starts, in the first layer.
    pub(crate) start: usize,
    /// The units in a line.
    pub(crate) width: u32,
    /// The lines of the whole matrix.
    pub(crate) lines: u32,
    /// The block has `each` lines from `first`, less any past the end.
    pub(crate) first: u32,
    pub(crate) each: u32,
}

impl<const NORMED: bool, const BATCH: usize> Matrix<NORMED, BATCH> {
    /// The units of its gains.
    #[inline(always)]
    pub(crate) fn gains_len(&self) -> u32 {
        if NORMED { self.width } else { 0 }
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
        let (tile, job) = (feed.peek()?, place.first_job());
        Some(if job < self.each { self.load(place, tile, job, 0) } else { [[[0.0; 2]; 4]; BATCH] })
    }

    /// The caller's weights of the line `job` of a tile, from its unit `start` on.
    #[inline(always)]
    fn load(&self, place: Place, tile: TilePart<Unit>, job: u32, start: u32) -> Held<BATCH> {
        let gains = tile.part(0, self.gains_len() as usize);
        let line = tile.part((self.gains_len() + job * self.width) as usize, self.width as usize);
        let mut held = [[[0.0; 2]; 4]; BATCH];
        unrolled::<BATCH>(|i| {
            let unit = (start + place.block.warp().lane()) as usize + 32 * i;
            let ([words], [gains]) =
                (line.whole_run_or(unit, [[0; 4]]), gains.whole_run_or(unit, [[0; 4]]));
            unrolled::<4>(|column| {
                let ([low, high], gain) = (halves(words[column]), f32::from_bits(gains[column]));
                held[i][column] = if NORMED { [gain * low, gain * high] } else { [low, high] };
            });
        });
        held
    }

    /// Multiplies the rows by `x`. For each, one thread calls `emit` with its number, its product, and if the
    /// matrix is `NORMED`, that of the other row of its line.
    #[inline(always)]
    pub(crate) fn multiply(
        &self,
        place: Place,
        feed: &mut Feed,
        ahead: Option<Held<BATCH>>,
        x: Slice<f32, SharedSpace>,
        mut emit: impl FnMut(usize, f32, f32),
    ) {
        let (warp, len) = (place.block.warp(), 4 * self.width as usize);
        let sides = [x.part(0, len), x.part(if NORMED { 0 } else { len }, len)];
        feed.for_each_tile(
            self,
            #[inline(always)]
            |tile, first, jobs| {
                let mut job = place.first_job();
                if job >= jobs {
                    return;
                }
                let mut held = ahead.unwrap_or_else(
                    #[inline(always)]
                    || self.load(place, tile, job, 0),
                );
                loop {
                    let (mut sums, mut start, line) = ([-0.0; 3], 0, first + job);
                    loop {
                        Self::accumulate(&mut sums, held, sides, start + warp.lane());
                        start += 32 * BATCH as u32;
                        if start >= self.width {
                            break;
                        }
                        held = self.load(place, tile, job, start);
                    }
                    if NORMED {
                        // Each warp works the norm out beside its products, which is quicker than one more barrier.
                        let [a, b, squares] = add_lanes::<1, 32, 3>(warp, sums);
                        let scale = rsqrt(fma(squares, 1.0 / len as f32, place.norm_epsilon));
                        let (own, other) = if warp.lane() == 0 { (a, b) } else { (b, a) };
                        if (warp.lane() < 2) & (line < self.lines) {
                            emit((2 * line + warp.lane()) as usize, scale * own, scale * other);
                        }
                    } else {
                        let [sum] = add_lanes::<1, 32, 1>(warp, [sums[0] + sums[1]]);
                        if (warp.lane() == 0) & (line < self.lines) {
                            emit(line as usize, sum, 0.0);
                        }
                    }
                    job += place.workers;
                    if job >= jobs {
                        break;
                    }
                    held = self.load(place, tile, job, 0);
                }
            },
        );
    }

    /// Adds the products of a batch's low halves to the first sum, those of its high halves to the second, and the
    /// squares of the vector to the third. `sides` has what each half multiplies.
    #[inline(always)]
    fn accumulate(
        sums: &mut [f32; 3],
        held: Held<BATCH>,
        sides: [Slice<f32, SharedSpace>; 2],
        unit: u32,
    ) {
        unrolled::<BATCH>(|i| {
            let load = |side: usize| sides[side].whole_run_or(unit as usize + 32 * i, [0.0; 4]);
            let left = load(0);
            let right = if NORMED { left } else { load(1) };
            unrolled::<4>(|column| {
                let ([low, high], x, [a, b, squares]) = (held[i][column], left[column], *sums);
                *sums = [fma(low, x, a), fma(high, right[column], b), fma(x, x, squares)];
            })
        });
    }
}

/// Gives each lane the sums over those lanes whose numbers differ from its own only in the bits from `FROM` up to
/// `TO`, which are powers of two.
#[inline(always)]
pub(crate) fn add_lanes<const FROM: u32, const TO: u32, const N: usize>(
    warp: Warp,
    mut values: [f32; N],
) -> [f32; N] {
    unrolled::<5>(|step| {
        if (FROM..TO).contains(&(1 << step)) {
            unrolled::<N>(|i| values[i] += warp.shuffle(values[i], warp.lane() ^ 1 << step));
        }
    });
    values
}
