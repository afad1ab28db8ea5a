//! Where the weights lie, and which of them a block multiplies by.

use crate::{
    STAGES, Shape,
    matrix::{Matrix, Unit},
};
use core::ops::Range;
use gridsync_device::{Input, Producer};

/// One block's share of the weights. They lie in this order: four matrices for each layer, and then the last.
pub struct Layout {
    /// For each key head: its query heads, its key and its value. Rotary positions turn elements `i` and
    /// `i + head_dim / 2` of a query or a key together, so those rows are a pair.
    pub(crate) qkv: Matrix<true, 5>,
    pub(crate) output: Matrix<false, 5>,
    /// Each row of the gate is paired with its row of `up`.
    pub(crate) gate_up: Matrix<true, 5>,
    pub(crate) down: Matrix<false, 12>,
    pub(crate) logits: Matrix<true, 5>,
    layer_len: usize,
}

/// The part of `0..len` that falls to `rank`, of `ranks`.
#[inline(always)]
pub(crate) fn share(len: u32, rank: u32, ranks: u32) -> Range<u32> {
    let start = |rank: u32| len / ranks * rank + rank.min(len % ranks);
    start(rank)..start(rank + 1)
}

/// The pairs `mine` of the matrix of `pairs` × `columns` that starts at `end`, which moves past it.
#[inline(always)]
fn next<const NORMED: bool, const BATCH: usize>(
    end: &mut usize,
    (pairs, columns): (u32, u32),
    mine: Range<u32>,
) -> Matrix<NORMED, BATCH> {
    let matrix = Matrix { start: *end, width: columns / 4, pairs: mine };
    *end += matrix.gains_len() as usize + pairs as usize * matrix.width as usize;
    matrix
}

impl Layout {
    /// For block `rank` of `blocks`.
    #[inline(always)]
    pub fn new(shape: Shape, rank: u32, blocks: u32) -> Self {
        let Shape { hidden, intermediate, layers, heads, head_dim, .. } = shape;
        let (mut end, mine) = (0, |pairs| share(pairs, rank, blocks));
        let (qkv_pairs, logit_pairs) = (shape.qkv_len() as u32 / 2, shape.vocabulary.div_ceil(2));
        Self {
            qkv: next(&mut end, (qkv_pairs, hidden), mine(qkv_pairs)),
            output: next(&mut end, (hidden / 2, heads * head_dim), mine(hidden / 2)),
            gate_up: next(&mut end, (intermediate, hidden), mine(intermediate)),
            down: next(&mut end, (hidden / 2, intermediate), mine(hidden / 2)),
            logits: next(&mut (layers as usize * end), (logit_pairs, hidden), mine(logit_pairs)),
            layer_len: end,
        }
    }

    /// The units that a slot must hold: for one pair of each matrix in turn, or for a `whole` layer.
    pub fn slot_len(&self, whole: bool) -> usize {
        let Self { qkv, output, gate_up, down, .. } = self;
        let matrices = [
            (&qkv.pairs, qkv.width, 1),
            (&output.pairs, output.width, 0),
            (&gate_up.pairs, gate_up.width, 1),
            (&down.pairs, down.width, 0),
        ];
        let lens = matrices.map(|(pairs, width, gains)| {
            (gains + if whole { pairs.len() } else { 1 }) * width as usize
        });
        lens.into_iter().fold(0, |all, len| if whole { all + len } else { all.max(len) })
    }

    /// Sends the weights of a layer, in one tile if `WHOLE`.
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
            let [gains, qkv] = qkv.parts(weights, offset, qkv.pairs.clone());
            let [_, output] = output.parts(weights, offset, output.pairs.clone());
            let [mlp_gains, gate_up] = gate_up.parts(weights, offset, gate_up.pairs.clone());
            let [_, down] = down.parts(weights, offset, down.pairs.clone());
            // A burst of loads would hold up the all-gathers. Only the first two layers are needed at once.
            let slot = producer.acquire().paced(2048, if layer < 2 { 0 } else { 100 });
            return slot.load_parts(0, [gains, qkv, output, mlp_gains, gate_up, down]);
        }
        qkv.send(producer, slot_len, weights, offset);
        output.send(producer, slot_len, weights, offset);
        gate_up.send(producer, slot_len, weights, offset);
        down.send(producer, slot_len, weights, offset);
    }
}
