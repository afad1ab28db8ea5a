//! Where the weights lie, and which of them a block multiplies by.

use crate::{
    STAGES, Shape,
    matrix::{Matrix, Unit},
};
use core::ops::Range;
use gridsync_device::{Input, Producer};

/// One block's share of the weights. They lie in this order: the first, the next six for each layer, and the last.
pub(crate) struct Layout {
    /// The gains of the first layer's first norm. Every block takes a norm's gains whole, four `bf16` to a unit.
    first_gains: Matrix,
    /// Rotary positions turn elements `i` and `i + head_dim / 2` of a query or a key together, so those rows are a pair.
    pub(crate) qkv: Matrix,
    /// A matrix for each team, of its heads' columns.
    pub(crate) output: Matrix,
    mlp_gains: Matrix,
    /// Each row of the gate is paired with its row of `up`.
    pub(crate) gate_up: Matrix,
    pub(crate) down: Matrix,
    /// Those of the next layer's first norm, or of the last norm.
    next_gains: Matrix,
    pub(crate) logits: Matrix,
    /// The query heads of the block's team.
    pub(crate) heads: Range<u32>,
    layer_len: usize,
}

/// The part of `0..len` that falls to `rank`, of `ranks`.
#[inline(always)]
fn share(len: u32, rank: u32, ranks: u32) -> Range<u32> {
    let start = |rank: u32| len / ranks * rank + rank.min(len % ranks);
    start(rank)..start(rank + 1)
}

impl Layout {
    /// For block `rank` of `blocks`, where the pipeline's slots hold `slot_len` units.
    #[inline(always)]
    pub(crate) fn new(shape: Shape, rank: u32, blocks: u32, slot_len: usize) -> Self {
        let Shape { hidden, intermediate, heads, head_dim, teams, .. } = shape;
        let (members, team_heads) = (blocks / teams, heads / teams);
        let (team, of_team) = (rank / members, share(hidden / 2, rank % members, members));
        // Blocks that are left over sit attention out.
        let (heads, of_output) = if team < teams {
            let first = team * hidden / 2;
            (team * team_heads..(team + 1) * team_heads, first + of_team.start..first + of_team.end)
        } else {
            (0..0, 0..0)
        };

        let (gains_len, mut end) = (hidden as usize / 4, 0);
        let mut next = |pairs: u32, columns: u32, mine: Option<Range<u32>>| {
            let (start, mine) = (end, mine.unwrap_or(share(pairs, rank, blocks)));
            end += pairs as usize * (columns / 4) as usize;
            Matrix::new(gains_len + start, columns, mine, slot_len)
        };
        let qkv = next(shape.qkv_len() as u32 / 2, hidden, None);
        let output = next(teams * hidden / 2, team_heads * head_dim, Some(of_output));
        let mlp_gains = next(1, hidden, Some(0..1));
        let gate_up = next(intermediate, hidden, None);
        let down = next(hidden / 2, intermediate, None);
        let next_gains = next(1, hidden, Some(0..1));
        let of_logits = share(shape.vocabulary.div_ceil(2), rank, blocks);
        Self {
            first_gains: Matrix::new(0, hidden, 0..1, slot_len),
            qkv,
            output,
            mlp_gains,
            gate_up,
            down,
            next_gains,
            logits: Matrix::new(
                gains_len + shape.layers as usize * end,
                hidden,
                of_logits,
                slot_len,
            ),
            heads,
            layer_len: end,
        }
    }

    #[inline(always)]
    pub(crate) fn send_first_gains(
        &self,
        producer: &mut Producer<Unit, STAGES>,
        weights: Input<Unit>,
    ) {
        self.first_gains.send(producer, weights, 0);
    }

    #[inline(always)]
    pub(crate) fn send_layer(
        &self,
        producer: &mut Producer<Unit, STAGES>,
        weights: Input<Unit>,
        layer: u32,
    ) {
        let offset = layer as usize * self.layer_len;
        self.qkv.send(producer, weights, offset);
        self.output.send(producer, weights, offset);
        self.mlp_gains.send(producer, weights, offset);
        self.gate_up.send(producer, weights, offset);
        self.down.send(producer, weights, offset);
        self.next_gains.send(producer, weights, offset);
    }

    #[inline(always)]
    pub(crate) fn send_logits(&self, producer: &mut Producer<Unit, STAGES>, weights: Input<Unit>) {
        self.logits.send(producer, weights, 0);
    }
}
