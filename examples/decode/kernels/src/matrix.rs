//! The product of a block's rows of a matrix and a vector.

use crate::{Place, feed::Feed};
use core::ops::Range;
use gridsync_device::{
    SharedSpace, Slice, TilePart, Warp,
    math::{fma, rsqrt},
    unrolled,
};

/// Four columns of a *pair* of rows. Each word has the first row's `bf16` in its low half, and the second's in its
/// high half. Four gains of a norm, as `f32`, are a unit too.
pub type Unit = [u32; 4];

/// A lane's weights for `BATCH` units, ready to multiply by.
pub(crate) type Held<const BATCH: usize> = [[[f32; 2]; 4]; BATCH];

/// The two `bf16` of a word.
#[inline(always)]
pub(crate) fn halves(word: u32) -> [f32; 2] {
    [f32::from_bits(word << 16), f32::from_bits(word & 0xffff_0000)]
}

/// A block's pairs of rows of a matrix. If that is `NORMED`, it multiplies the RMS norm of a vector, and begins
/// with the norm's gains.
///
/// A warp takes one *job* at a time: a pair if the matrix is `NORMED`, or else a row, as those matrices have few.
/// Each lane takes `BATCH` units of it at once.
pub(crate) struct Matrix<const NORMED: bool, const BATCH: usize> {
    /// The unit at which it starts, in the first layer.
    pub(crate) start: usize,
    /// The units in a pair.
    pub(crate) width: u32,
    pub(crate) pairs: Range<u32>,
}

impl<const NORMED: bool, const BATCH: usize> Matrix<NORMED, BATCH> {
    const JOBS_IN_PAIR: u32 = if NORMED { 1 } else { 2 };

    /// The units of its gains.
    #[inline(always)]
    pub(crate) fn gains_len(&self) -> u32 {
        if NORMED { self.width } else { 0 }
    }

    /// The caller's first weights, if `feed` has them at hand. They do not depend on the vector, so they are
    /// best loaded while that is on its way.
    #[inline(always)]
    pub(crate) fn ahead(&self, place: Place, feed: &Feed) -> Option<Held<BATCH>> {
        let (tile, job) = (feed.peek()?, place.first_job());
        if job >= Self::JOBS_IN_PAIR * self.pairs.len() as u32 {
            return Some([[[0.0; 2]; 4]; BATCH]);
        }
        Some(self.load(place, tile, job, 0))
    }

    /// The caller's weights for a job of a tile, from the unit `start` of its pair on.
    #[inline(always)]
    fn load(&self, place: Place, tile: TilePart<Unit>, job: u32, start: u32) -> Held<BATCH> {
        let (gains_len, pair) = (self.gains_len(), job / Self::JOBS_IN_PAIR);
        let gains = tile.part(0, gains_len as usize);
        let rows = tile.part((gains_len + pair * self.width) as usize, self.width as usize);
        let mut held = [[[0.0; 2]; 4]; BATCH];
        unrolled::<BATCH>(|i| {
            let unit = (start + place.block.warp().lane()) as usize + 32 * i;
            let ([words], [gains]) =
                (rows.whole_run_or(unit, [[0; 4]]), gains.whole_run_or(unit, [[0; 4]]));
            unrolled::<4>(|column| {
                let (word, gain) = (words[column], f32::from_bits(gains[column]));
                held[i][column] = if NORMED {
                    [gain * halves(word)[0], gain * halves(word)[1]]
                } else {
                    [halves(word >> (job % 2 * 16))[0], 0.0]
                };
            });
        });
        held
    }

    /// Multiplies the rows by `x`. For each, one thread calls `emit` with its number, its product, and if the
    /// matrix is `NORMED`, that of the other row of its pair.
    #[inline(always)]
    pub(crate) fn multiply(
        &self,
        place: Place,
        feed: &mut Feed,
        ahead: Option<Held<BATCH>>,
        x: Slice<f32, SharedSpace>,
        mut emit: impl FnMut(usize, f32, f32),
    ) {
        let (warp, x) = (place.block.warp(), x.part(0, 4 * self.width as usize));
        feed.for_each_tile(
            self,
            #[inline(always)]
            |tile, pairs| {
                let (mut job, jobs) =
                    (place.first_job(), Self::JOBS_IN_PAIR * (pairs.end - pairs.start));
                if job >= jobs {
                    return;
                }
                let mut held = ahead.unwrap_or_else(
                    #[inline(always)]
                    || self.load(place, tile, job, 0),
                );
                loop {
                    let (mut sums, mut start) = ([0.0; 3], 0);
                    loop {
                        Self::accumulate(&mut sums, held, x, start + warp.lane());
                        start += 32 * BATCH as u32;
                        if start >= self.width {
                            break;
                        }
                        held = self.load(place, tile, job, start);
                    }
                    if NORMED {
                        // Each warp works the norm out beside its products, which is quicker than one more barrier.
                        let [a, b, squares] = add_lanes::<1, 32, 3>(warp, sums);
                        let scale = rsqrt(fma(squares, 1.0 / x.len() as f32, place.norm_epsilon));
                        let (own, other) = if warp.lane() == 0 { (a, b) } else { (b, a) };
                        if warp.lane() < 2 {
                            let row = 2 * (pairs.start + job) + warp.lane();
                            emit(row as usize, scale * own, scale * other);
                        }
                    } else {
                        let [sum] = add_lanes::<1, 32, 1>(warp, [sums[0] + sums[1]]);
                        if warp.lane() == 0 {
                            emit((2 * pairs.start + job) as usize, sum, 0.0);
                        }
                    }
                    job += place.warps;
                    if job >= jobs {
                        break;
                    }
                    held = self.load(place, tile, job, 0);
                }
            },
        );
    }

    /// Adds the products of a batch to the sums of two rows, or to two sums of one, and its squares to the third.
    #[inline(always)]
    fn accumulate(sums: &mut [f32; 3], held: Held<BATCH>, x: Slice<f32, SharedSpace>, unit: u32) {
        unrolled::<BATCH>(|i| {
            let x: [f32; 4] = x.whole_run_or(unit as usize + 32 * i, [0.0; 4]);
            unrolled::<4>(|column| {
                let ([first, second], x, [a, b, squares]) = (held[i][column], x[column], *sums);
                *sums = if NORMED {
                    [fma(first, x, a), fma(second, x, b), fma(x, x, squares)]
                } else {
                    [b, fma(first, x, a), 0.0]
                };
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
