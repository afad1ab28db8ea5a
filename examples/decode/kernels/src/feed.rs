//! How a block's weights pass through the pipeline: a whole layer's in one tile, or each matrix in tiles of its own.

use crate::{
    STAGES, WORKERS,
    matrix::{Matrix, Unit},
};
use core::ops::Range;
use gridsync_device::{
    Input, Slice, Tile,
    memory::InTile,
    pipeline::{Consumer, Producer},
};

/// The crew's end of the pipeline.
pub(crate) type Tiles<'run> = Consumer<'run, Unit, STAGES>;

/// Where a crew gets its next weights.
pub(crate) enum Feed<'a, 'run> {
    /// From one tile that holds several matrices, of which these units are left.
    Whole(Tile<'a, 'run, Unit, STAGES>, Range<usize>),
    /// From the tiles to come.
    Tiles(&'a mut Tiles<'run>),
}

impl<'a, 'run> Feed<'a, 'run> {
    /// If the layer comes `WHOLE`, it has `len` units.
    #[inline(always)]
    pub(crate) fn of_layer<const WHOLE: bool>(tiles: &'a mut Tiles<'run>, len: usize) -> Self {
        if !WHOLE {
            return Self::Tiles(tiles);
        }
        let tile = tiles.receive().unwrap();
        assert!(tile.len() == len, "a whole layer has one length");
        Self::Whole(tile, 0..len)
    }

    /// What comes next, if the next matrix is sure to be there whole.
    #[inline(always)]
    pub(crate) fn peek(&self) -> Option<Slice<Unit, InTile<'_>>> {
        let Self::Whole(tile, rest) = self else { return None };
        Some(tile.part(rest.start, rest.end - rest.start))
    }

    /// Calls `visit` with a tile, which has the matrix's gains and then some of the block's lines, and with the first
    /// of those and their number, until it has had all.
    #[inline(always)]
    pub(crate) fn for_each_tile<const NORMED: bool, const BATCH: usize, const WEAVE: u32>(
        &mut self,
        matrix: &Matrix<NORMED, BATCH, WEAVE>,
        mut visit: impl FnMut(Slice<Unit, InTile>, u32, u32),
    ) {
        let Range { mut start, end } = matrix.mine();
        match self {
            Self::Whole(tile, rest) => {
                visit(tile.part(rest.start, matrix.tile_len()), start, matrix.each);
                rest.start += matrix.tile_len();
            }
            Self::Tiles(tiles) => {
                while start < end {
                    let tile = tiles.receive().unwrap();
                    let lines = (tile.len() as u32 - matrix.gains_len()) / matrix.width;
                    visit(tile.part(0, tile.len()), start, lines);
                    start += lines;
                }
            }
        }
    }
}

impl<const NORMED: bool, const BATCH: usize, const WEAVE: u32> Matrix<NORMED, BATCH, WEAVE> {
    /// The units of its gains and of `each` lines.
    #[inline(always)]
    pub(crate) fn tile_len(&self) -> usize {
        (self.gains_len() + self.each * self.width) as usize
    }

    /// Its gains, and `count` lines from `first`, in the layer whose weights are `offset` units after the first's.
    #[inline(always)]
    pub(crate) fn parts(
        &self,
        weights: Input<Unit>,
        offset: usize,
        (first, count): (u32, u32),
    ) -> [Input<Unit>; 2] {
        let (start, gains, width) =
            (offset + self.start, self.gains_len() as usize, self.width as usize);
        let lines = weights.part(start + gains + first as usize * width, count as usize * width);
        [weights.part(start, gains), lines]
    }

    /// Sends the block's lines in as many tiles as they need, each with the gains. If the first is `early`, it
    /// comes while the crews still gather, so it is paced.
    #[inline(always)]
    pub(crate) fn send(
        &self,
        producer: &mut Producer<Unit, STAGES>,
        slot_len: u32,
        weights: Input<Unit>,
        offset: usize,
        early: bool,
    ) {
        let fit = (slot_len - self.gains_len()) / self.width;
        // An equal number for each worker.
        let per_tile = if fit > WORKERS as u32 { fit - fit % WORKERS as u32 } else { fit };
        for first in self.mine().step_by(per_tile as usize) {
            let lines = (first, per_tile.min(self.mine().end - first));
            let slot = producer.acquire();
            let slot = if early && first == self.first { slot.paced(4096, 100) } else { slot };
            slot.load_parts(0, self.parts(weights, offset, lines));
        }
    }
}
