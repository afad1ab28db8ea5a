//! Where the weights lie, and which of them a block multiplies by.

use crate::{
    STAGES, Shape,
    matrix::{Matrix, Unit},
};
use gridsync_device::{Input, pipeline::Producer};

/// The strands in a line of each matrix of a [`Layout`], in its order. See `matrix.rs`.
pub const WEAVES: [u32; 5] = [1, 2, 2, 1, 2];

/// Weights that stream are not loaded ahead, so they have no use for a longer batch, which would spill registers.
const STREAMED_BATCH: usize = 4;

/// One block's share of the weights. They lie in this order: four matrices for each layer, and then the last.
pub struct Layout {
    /// For each key head: its query heads, its key and its value. Rotary positions turn elements `i` and
    /// `i + head_dim / 2` of a query or a key together, so those rows share a strand.
    pub(crate) qkv: Matrix<true, 5, { WEAVES[0] }>,
    pub(crate) output: Matrix<false, 5, { WEAVES[1] }>,
    /// Each row of the gate shares a strand with its row of `up`.
    pub(crate) gate_up: Matrix<true, 9, { WEAVES[2] }>,
    pub(crate) down: Matrix<false, 6, { WEAVES[3] }>,
    pub(crate) logits: Matrix<true, 9, { WEAVES[4] }>,
    layer_len: usize,
}

/// The share of block `rank` of `blocks` in the matrix that starts at `end`, which moves past it.
#[inline(always)]
fn next<const NORMED: bool, const BATCH: usize, const WEAVE: u32>(
    end: &mut usize,
    (rows, columns): (u32, u32),
    (rank, blocks, whole): (u32, u32, bool),
) -> Matrix<NORMED, BATCH, WEAVE> {
    let (strands, units) =
        if NORMED { (rows.div_ceil(2), columns / 4) } else { (rows, columns / 8) };
    let (lines, width) = (strands.div_ceil(WEAVE), WEAVE * units);
    let each = lines.div_ceil(blocks);
    let batch = if whole { BATCH } else { STREAMED_BATCH };
    let matrix = Matrix { start: *end, width, lines, first: lines.min(rank * each), each, batch };
    *end += matrix.gains_len() as usize + lines as usize * width as usize;
    matrix
}

impl Layout {
    /// For block `rank` of `blocks`, which gets each layer `whole`, or else in tiles.
    #[inline(always)]
    pub fn new(shape: Shape, rank: u32, blocks: u32, whole: bool) -> Self {
        let Shape { hidden, intermediate, layers, heads, head_dim, vocabulary, .. } = shape;
        let (mut end, block) = (0, (rank, blocks, whole));
        Self {
            qkv: next(&mut end, (shape.qkv_len() as u32, hidden), block),
            output: next(&mut end, (hidden, heads * head_dim), block),
            gate_up: next(&mut end, (2 * intermediate, hidden), block),
            down: next(&mut end, (hidden, intermediate), block),
            logits: next(&mut (layers as usize * end), (vocabulary, hidden), block),
            layer_len: end,
        }
    }

    /// The units that a slot must hold: for one line of each matrix in turn, or for a `whole` layer.
    #[inline(always)]
    pub fn slot_len(&self, whole: bool) -> usize {
        let Self { qkv, output, gate_up, down, logits, .. } = self;
        if whole {
            return qkv.tile_len() + output.tile_len() + gate_up.tile_len() + down.tile_len();
        }
        let normed = qkv.gains_len() + qkv.width.max(gate_up.width).max(logits.width);
        normed.max(output.width).max(down.width) as usize
    }

    /// Sends the weights of a layer, in one tile if `WHOLE`. That has one length in every block: where a block
    /// has fewer lines, it gets what follows them, and makes nothing of it.
    #[inline(always)]
    pub(crate) fn send_layer<const WHOLE: bool>(
        &self,
        producer: &mut Producer<Unit, STAGES>,
        slot_len: u32,
        weights: Input<Unit>,
        layer: u32,
    ) {
        let (Self { qkv, output, gate_up, down, .. }, offset) =
            (self, layer as usize * self.layer_len);
        if WHOLE {
            let [gains, qkv] = qkv.parts(weights, offset, (qkv.first, qkv.each));
            let [_, output] = output.parts(weights, offset, (output.first, output.each));
            let [mlp_gains, gate_up] =
                gate_up.parts(weights, offset, (gate_up.first, gate_up.each));
            let [_, down] = down.parts(weights, offset, (down.first, down.each));
            // A burst of loads would hold up the all-gathers. Even with no pause, these take most of a layer's time.
            let slot = producer.acquire().paced(3072, 0);
            return slot.load_parts(0, [gains, qkv, output, mlp_gains, gate_up, down]);
        }
        qkv.send(producer, slot_len, weights, offset, false);
        output.send(producer, slot_len, weights, offset, false);
        gate_up.send(producer, slot_len, weights, offset, false);
        down.send(producer, slot_len, weights, offset, false);
    }
}
