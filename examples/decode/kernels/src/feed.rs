//! How a block's weights pass through the pipeline: a whole round's in one tile, or each matrix in tiles of its own.

use crate::{
    STAGES,
    matrix::{Matrix, Unit},
};
use core::ops::Range;
use gridsync_device::{Consumer, Input, Producer, TilePart};

/// Where a crew gets its next weights.
pub(crate) trait Feed {
    /// Calls `visit` with a tile, which has the matrix's gains and then some of the block's pairs, and with the
    /// numbers of those, until it has had all.
    fn for_each_tile<const NORMED: bool, const BATCH: usize>(
        &mut self,
        matrix: &Matrix<NORMED, BATCH>,
        visit: impl FnMut(TilePart<Unit>, Range<u32>),
    );

    /// What comes next, if the next matrix is sure to be there whole.
    fn peek(&self) -> Option<TilePart<'_, Unit>>;
}

/// What is left of a tile that holds several matrices.
impl Feed for TilePart<'_, Unit> {
    #[inline(always)]
    fn for_each_tile<const NORMED: bool, const BATCH: usize>(
        &mut self,
        matrix: &Matrix<NORMED, BATCH>,
        mut visit: impl FnMut(TilePart<Unit>, Range<u32>),
    ) {
        let pairs = matrix.pairs.clone();
        let own =
            self.part(0, (matrix.gains_len() + (pairs.end - pairs.start) * matrix.width) as usize);
        *self = self.part(own.len(), self.len() - own.len());
        visit(own, pairs);
    }

    #[inline(always)]
    fn peek(&self) -> Option<TilePart<'_, Unit>> {
        Some(*self)
    }
}

impl Feed for Consumer<'_, Unit, STAGES> {
    #[inline(always)]
    fn for_each_tile<const NORMED: bool, const BATCH: usize>(
        &mut self,
        matrix: &Matrix<NORMED, BATCH>,
        mut visit: impl FnMut(TilePart<Unit>, Range<u32>),
    ) {
        let mut first = matrix.pairs.start;
        while first < matrix.pairs.end {
            let tile = self.receive().unwrap();
            let end = first + (tile.len() as u32 - matrix.gains_len()) / matrix.width;
            visit(tile.part(0, tile.len()), first..end);
            first = end;
        }
    }

    #[inline(always)]
    fn peek(&self) -> Option<TilePart<'_, Unit>> {
        None
    }
}

impl<const NORMED: bool, const BATCH: usize> Matrix<NORMED, BATCH> {
    /// Its gains and these pairs, in the layer whose weights are `offset` units after the first's.
    #[inline(always)]
    fn parts(&self, weights: Input<Unit>, offset: usize, pairs: Range<u32>) -> [Input<Unit>; 2] {
        let (start, gains, width) =
            (offset + self.start, self.gains_len() as usize, self.width as usize);
        let rows = weights.part(start + gains + pairs.start as usize * width, pairs.len() * width);
        [weights.part(start, gains), rows]
    }

    /// The block's [`parts`](Self::parts), or two empty ones if there is no such layer.
    #[inline(always)]
    pub(crate) fn own_parts(
        &self,
        weights: Input<Unit>,
        offset: Option<usize>,
    ) -> [Input<Unit>; 2] {
        offset.map_or([weights.part(0, 0); 2], |offset| {
            self.parts(weights, offset, self.pairs.clone())
        })
    }

    /// Sends them in as many tiles as they need, each with the gains.
    #[inline(always)]
    pub(crate) fn send(
        &self,
        producer: &mut Producer<Unit, STAGES>,
        slot_len: u32,
        weights: Input<Unit>,
        offset: usize,
    ) {
        let per_tile = (slot_len - self.gains_len()) / self.width;
        for first in self.pairs.clone().step_by(per_tile as usize) {
            let pairs = first..self.pairs.end.min(first + per_tile);
            producer.acquire().load_parts(0, self.parts(weights, offset, pairs));
        }
    }
}
