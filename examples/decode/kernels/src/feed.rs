//! How a block's weights pass through the pipeline: a whole layer's in one tile, or each matrix in tiles of its own.

use crate::{
    STAGES,
    matrix::{Matrix, Unit},
};
use core::ops::Range;
use gridsync_device::{Consumer, Input, Producer, Tile, TilePart};

/// The crew's end of the pipeline.
pub(crate) type Tiles<'run> = Consumer<'run, Unit, STAGES>;

/// Where a crew gets its next weights.
pub(crate) enum Feed<'a, 'run> {
    /// From one tile that holds several matrices, of which so many units are used up.
    Whole(Tile<'a, 'run, Unit, STAGES>, usize),
    /// From the tiles to come.
    Tiles(&'a mut Tiles<'run>),
}

impl<'a, 'run> Feed<'a, 'run> {
    #[inline(always)]
    pub(crate) fn of_layer<const WHOLE: bool>(tiles: &'a mut Tiles<'run>) -> Self {
        if WHOLE { Self::Whole(tiles.receive().unwrap(), 0) } else { Self::Tiles(tiles) }
    }

    /// What comes next, if the next matrix is sure to be there whole.
    #[inline(always)]
    pub(crate) fn peek(&self) -> Option<TilePart<'_, Unit>> {
        let Self::Whole(tile, used) = self else { return None };
        Some(tile.part(*used, tile.len() - used))
    }

    /// Calls `visit` with a tile, which has the matrix's gains and then some of the block's pairs, and with the
    /// numbers of those, until it has had all.
    #[inline(always)]
    pub(crate) fn for_each_tile<const NORMED: bool, const BATCH: usize>(
        &mut self,
        matrix: &Matrix<NORMED, BATCH>,
        mut visit: impl FnMut(TilePart<Unit>, Range<u32>),
    ) {
        let Range { mut start, end } = matrix.pairs;
        match self {
            Self::Whole(tile, used) => {
                let len = (matrix.gains_len() + (end - start) * matrix.width) as usize;
                visit(tile.part(*used, len), start..end);
                *used += len;
            }
            Self::Tiles(tiles) => {
                while start < end {
                    let tile = tiles.receive().unwrap();
                    let pairs = (tile.len() as u32 - matrix.gains_len()) / matrix.width;
                    visit(tile.part(0, tile.len()), start..start + pairs);
                    start += pairs;
                }
            }
        }
    }
}

impl<const NORMED: bool, const BATCH: usize> Matrix<NORMED, BATCH> {
    /// Its gains and these pairs, in the layer whose weights are `offset` units after the first's.
    #[inline(always)]
    pub(crate) fn parts(
        &self,
        weights: Input<Unit>,
        offset: usize,
        pairs: Range<u32>,
    ) -> [Input<Unit>; 2] {
        let (start, gains, width) =
            (offset + self.start, self.gains_len() as usize, self.width as usize);
        let rows = weights.part(start + gains + pairs.start as usize * width, pairs.len() * width);
        [weights.part(start, gains), rows]
    }

    /// Sends the block's pairs in as many tiles as they need, each with the gains.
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
