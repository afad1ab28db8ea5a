//! The product of a block's rows of a matrix and a vector.

use crate::{Place, feed::Feed};
use core::ops::Range;
use gridsync_device::{
    SharedSpace, Slice, Warp,
    math::{fma, rsqrt},
    unrolled,
};

/// Four columns of a *pair* of rows. Each word has the first row's `bf16` in its low half, and the second's in its
/// high half, so one load of the vector serves both. Four gains of a norm, as `f32`, are a unit too.
pub type Unit = [u32; 4];

/// The two `bf16` of a word.
#[inline(always)]
pub(crate) fn halves(word: u32) -> [f32; 2] {
    [f32::from_bits(word << 16), f32::from_bits(word & 0xffff_0000)]
}

/// A block's pairs of rows of a matrix. If that is `NORMED`, it multiplies the RMS norm of a vector, and begins
/// with the norm's gains.
pub(crate) struct Matrix<const NORMED: bool> {
    /// The unit at which it starts, in the first layer.
    pub(crate) start: usize,
    /// The units in a pair.
    pub(crate) width: u32,
    pub(crate) pairs: Range<u32>,
}

impl<const NORMED: bool> Matrix<NORMED> {
    /// The units of its gains.
    #[inline(always)]
    pub(crate) fn gains_len(&self) -> u32 {
        if NORMED { self.width } else { 0 }
    }

    /// Multiplies the rows by `x`. For each, one thread calls `emit` with its number, its product, and that of
    /// the other row of its pair. `LANES` lanes share a pair, and each has `BATCH` units in flight.
    #[inline(always)]
    pub(crate) fn multiply<const LANES: u32, const BATCH: usize>(
        &self,
        place: Place,
        feed: &mut impl Feed,
        x: Slice<f32, SharedSpace>,
        mut emit: impl FnMut(usize, f32, f32),
    ) {
        let (warp, width, per_warp) = (place.block.warp(), self.width as usize, 32 / LANES);
        let (lane, x) = (warp.lane() % LANES, x.part(0, 4 * width));
        feed.for_each_tile(
            self,
            #[inline(always)]
            |gains, rows, pairs| {
                // The last warps get the first pairs, as the first warps have the keys and values to load.
                // A whole warp goes on while its first lanes have a pair, as all must shuffle.
                let (mut of_warp, count) =
                    ((place.warps - 1 - place.warp) * per_warp, pairs.end - pairs.start);
                while of_warp < count {
                    let pair = of_warp + warp.lane() / LANES;
                    let rows = rows.part((pair.min(count - 1) * self.width) as usize, width);
                    // Each warp works the norm out beside its products, which is quicker than one more barrier.
                    let [mut a, mut b, mut squares] = [0.0; 3];
                    for start in (0..width).step_by(BATCH * LANES as usize) {
                        let mut batch = [([[0; 4]], [0.0; 4], [[0; 4]]); BATCH];
                        unrolled::<BATCH>(|i| {
                            let (unit, (no_unit, no_x, _)) =
                                (start + i * LANES as usize + lane as usize, batch[i]);
                            let gains = gains.whole_run_or(unit, no_unit);
                            batch[i] = (
                                rows.whole_run_or(unit, no_unit),
                                x.whole_run_or(unit, no_x),
                                gains,
                            );
                        });
                        // Without this, ptxas waits for each load before it starts the next. Where a warp has
                        // several pairs there are loads enough.
                        if LANES == 32 {
                            warp.sync();
                        }
                        unrolled::<BATCH>(|i| {
                            unrolled::<4>(|column| {
                                let ([words], x, [gains]) = batch[i];
                                let (weights, x) = (halves(words[column]), x[column]);
                                let gained =
                                    if NORMED { x * f32::from_bits(gains[column]) } else { x };
                                (a, b) = (fma(weights[0], gained, a), fma(weights[1], gained, b));
                                squares = fma(x, x, squares);
                            })
                        });
                    }
                    if NORMED {
                        [a, b, squares] = add_lanes::<LANES, 3>(warp, [a, b, squares]);
                        let scale = rsqrt(fma(squares, 1.0 / x.len() as f32, place.norm_epsilon));
                        (a, b) = (scale * a, scale * b);
                    } else {
                        [a, b] = add_lanes::<LANES, 2>(warp, [a, b]);
                    }
                    if lane < 2 && pair < count {
                        let (own, other) = if lane == 0 { (a, b) } else { (b, a) };
                        emit((2 * (pairs.start + pair) + lane) as usize, own, other);
                    }
                    of_warp += place.warps * per_warp;
                }
            },
        );
    }
}

/// Gives each of `LANES` neighbouring lanes the sums of their values.
#[inline(always)]
pub(crate) fn add_lanes<const LANES: u32, const N: usize>(
    warp: Warp,
    mut values: [f32; N],
) -> [f32; N] {
    unrolled::<5>(|step| {
        if 1 << step < LANES {
            unrolled::<N>(|i| values[i] += warp.shuffle(values[i], warp.lane() ^ 1 << step));
        }
    });
    values
}
