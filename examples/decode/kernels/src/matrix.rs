//! A block's rows of a matrix: how the producer sends them, and how the crew multiplies by them.

use crate::{STAGES, Tiles, residual::Residual};
use core::ops::Range;
use gridsync_device::{
    Block, Input, Producer, SharedSpace, Slice, Warp, bf16,
    math::{fma, rsqrt},
    unrolled,
};

/// Four columns of a *pair* of rows. Each word has the first row's `bf16` in its low half, and the second's in its
/// high half. So one load of the vector serves both.
pub type Unit = [u32; 4];

/// The two `bf16` of a word.
#[inline(always)]
pub(crate) fn halves(word: u32) -> [f32; 2] {
    [f32::from_bits(word << 16), f32::from_bits(word & 0xffff_0000)]
}

/// Where a warp of the crew is.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub(crate) block: Block,
    /// The warp's rank in the crew.
    pub(crate) rank: u32,
}

/// `value`, which is the same in every lane. After a shuffle ptxas knows that, and in a branch on it, lets
/// other shuffles overlap.
#[inline(always)]
pub(crate) fn uniform(block: Block, value: u32) -> u32 {
    block.warp().shuffle(value, 0)
}

/// Some pairs of rows of a matrix.
pub(crate) struct Matrix {
    /// The unit at which the whole matrix starts, in the first layer.
    start: usize,
    /// The units in a pair.
    width: u32,
    pairs: Range<u32>,
    /// The pairs that fill a slot of the pipeline.
    per_tile: u32,
}

impl Matrix {
    #[inline(always)]
    pub(crate) fn new(start: usize, columns: u32, pairs: Range<u32>, slot_len: usize) -> Self {
        let width = columns / 4;
        assert!(width as usize <= slot_len, "a pair of rows is longer than a slot");
        Self { start, width, pairs, per_tile: slot_len as u32 / width }
    }

    /// Calls `visit` with the first pair and the number of pairs of each tile.
    #[inline(always)]
    fn for_each_tile(&self, mut visit: impl FnMut(u32, u32)) {
        let mut first = self.pairs.start;
        while first < self.pairs.end {
            visit(first, self.per_tile.min(self.pairs.end - first));
            first += self.per_tile;
        }
    }

    #[inline(always)]
    pub(crate) fn send(
        &self,
        producer: &mut Producer<Unit, STAGES>,
        weights: Input<Unit>,
        offset: usize,
    ) {
        self.for_each_tile(
            #[inline(always)]
            |first, pairs| {
                let start = offset + self.start + first as usize * self.width as usize;
                producer.acquire().load(0, weights.part(start, (pairs * self.width) as usize));
            },
        );
    }

    /// Multiplies the rows by `x`. For each, one thread calls `emit` with its number, its product, and that of
    /// the other row of its pair. `LANES` lanes share a pair, and each has `BATCH` loads in flight.
    #[inline(always)]
    pub(crate) fn multiply<const LANES: u32, const BATCH: usize, X: Vector>(
        &self,
        Place { block, rank }: Place,
        tiles: Tiles,
        x: X,
        mut emit: impl FnMut(usize, f32, f32),
    ) {
        let (warp, warps) = (block.warp(), block.threads() / 32 - 1);
        let (lane, per_warp) = (warp.lane() % LANES, 32 / LANES);
        self.for_each_tile(
            #[inline(always)]
            |first, pairs| {
                let tile = tiles.receive().unwrap();
                // A whole warp goes on while its first lanes have a pair, as all must shuffle.
                let mut of_warp = rank * per_warp;
                while of_warp < pairs {
                    let pair = of_warp + warp.lane() / LANES;
                    let rows =
                        tile.part((pair.min(pairs - 1) * self.width) as usize, self.width as usize);
                    let (mut sums, mut squares) = ([0.0; 2], 0.0);
                    for start in (0..self.width).step_by(BATCH * LANES as usize) {
                        let mut batch = [([[0; 4]], [0.0; 4], [0; 2]); BATCH];
                        unrolled::<BATCH>(|i| {
                            let unit = (start + i as u32 * LANES + lane) as usize;
                            batch[i] =
                                (rows.whole_run_or(unit, [[0; 4]]), x.values(unit), x.gains(unit));
                        });
                        unrolled::<BATCH>(|i| {
                            unrolled::<4>(|column| {
                                let ([words], values, gains) = batch[i];
                                let ([a, b], value) = (halves(words[column]), values[column]);
                                let gained = value * halves(gains[column / 2])[column % 2];
                                sums = [fma(a, gained, sums[0]), fma(b, gained, sums[1])];
                                squares = fma(value, value, squares);
                            })
                        });
                    }
                    let (mut totals, count) =
                        ([sums[0], sums[1], squares], 2 + usize::from(X::IS_NORMED));
                    add_lanes::<LANES, 3>(warp, &mut totals, count);
                    let ([a, b, _], scale) = (totals, x.scale(totals[2]));
                    if lane < 2 && pair < pairs {
                        let (own, other) = if lane == 0 { (a, b) } else { (b, a) };
                        emit((2 * (first + pair) + lane) as usize, scale * own, scale * other);
                    }
                    of_warp += warps * per_warp;
                }
            },
        );
    }
}

/// Gives each of `LANES` neighbouring lanes the sums of the first `count` of their values.
#[inline(always)]
pub(crate) fn add_lanes<const LANES: u32, const N: usize>(
    warp: Warp,
    values: &mut [f32; N],
    count: usize,
) {
    unrolled::<5>(|step| {
        unrolled::<N>(|i| {
            if 1 << step < LANES && i < count {
                values[i] += warp.shuffle(values[i], warp.lane() ^ 1 << step);
            }
        })
    });
}

/// What a matrix multiplies, in units of four elements: a vector as it is, or the norm of the residual.
pub(crate) trait Vector: Copy {
    const IS_NORMED: bool = false;

    fn values(self, unit: usize) -> [f32; 4];

    /// Their factors, as four `bf16`.
    #[inline(always)]
    fn gains(self, _unit: usize) -> [u32; 2] {
        bytemuck::cast([bf16::ONE; 4])
    }

    /// The factor of the whole, given the sum of the values' squares.
    #[inline(always)]
    fn scale(self, _squares: f32) -> f32 {
        1.0
    }
}

impl Vector for Slice<f32, SharedSpace> {
    #[inline(always)]
    fn values(self, unit: usize) -> [f32; 4] {
        self.whole_run_or(unit, [0.0; 4])
    }
}

/// Each warp works the norm out along with its products, which is quicker than one more barrier.
impl Vector for Residual<'_> {
    const IS_NORMED: bool = true;

    #[inline(always)]
    fn values(self, unit: usize) -> [f32; 4] {
        self.values.values(unit)
    }

    #[inline(always)]
    fn gains(self, unit: usize) -> [u32; 2] {
        self.gains.whole_run_or(unit, [[0; 2]])[0]
    }

    #[inline(always)]
    fn scale(self, squares: f32) -> f32 {
        rsqrt(fma(squares, 1.0 / self.values.len() as f32, self.epsilon))
    }
}
