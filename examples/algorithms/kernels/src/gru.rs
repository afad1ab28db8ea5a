use core::array;
use gridsync_device::{
    Global, Grid, Input, Numeric, Shared, f16, kernel,
    mma::{A, B, C},
};

/// The sequences that run together: the columns of the tensor cores' product.
pub const BATCH: usize = 8;
/// The hidden units of a block: the rows of that product.
pub const UNITS: usize = 16;
const WARPS: usize = 4;

pub fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + (-x).exp())
}

/// A gated recurrent unit with `64 · K` hidden units, over a whole sequence. The grid has a block for each
/// [`UNITS`] of them.
///
/// `weights` is `[gate][unit][unit]`, for the reset, update and new gates. `inputs` is `[step][gate][batch][unit]`:
/// what each step's input adds to each gate. `states` gets `[step][batch][unit]`.
///
/// Each warp keeps a quarter of the columns of its block's weights in registers. In a step it multiplies them by
/// the last state, the block adds the four products up, and all the blocks gather the new state.
#[kernel(threads = 128, instances(gru_64 = <1>, gru_512 = <8>))]
pub unsafe fn gru<const K: usize>(
    grid: &mut Grid,
    weights: Input<f16>,
    inputs: Input<f32>,
    states: Global<f32>,
    // `[pair of units][batch]`, so that the lanes of a warp read neighbouring words.
    state: Shared<[f16; 2], K, { 32 * BATCH }>,
    sums: Shared<f32, { WARPS * 3 * UNITS * BATCH }>,
) {
    let (block, hidden) = (grid.block(), 64 * K);
    let (warp, me) = (block.warp(), block.thread_rank() as usize);
    let (first_unit, first_tile) = (block.rank() as usize * UNITS, warp.rank() as usize * K);
    let weights: [[A<f16>; K]; 3] = array::from_fn(|gate| {
        let rows = weights.row(gate, hidden * hidden).part(first_unit * hidden, UNITS * hidden);
        array::from_fn(|k| {
            A::from_fn(warp, |row, column| rows.get(row * hidden + 16 * (first_tile + k) + column))
        })
    });
    block.indices(state.len()).for_each(|i| state.set(i, [f16::ZERO; 2]));
    block.sync();

    // Each thread looks after one unit of one sequence.
    let (unit, batch, mut mine) = (first_unit + me / BATCH, me % BATCH, 0.0);
    for step in 0..states.len() / (BATCH * hidden) {
        let x =
            [0, 1, 2].map(|gate| inputs.get(((step * 3 + gate) * BATCH + batch) * hidden + unit));
        let mut products = [C::default(); 3];
        for k in 0..K {
            let tile = state.row(first_tile + k, 8 * BATCH);
            let last = B::from_pairs(warp, |pair, batch| tile.get(pair * BATCH + batch));
            products = array::from_fn(|gate| warp.mma(weights[gate][k], last, products[gate]));
        }
        let sums_of = |warp: usize, gate: usize| sums.row(warp * 3 + gate, UNITS * BATCH);
        for (gate, product) in products.into_iter().enumerate() {
            let part = sums_of(warp.rank() as usize, gate);
            product.for_each(warp, |row, batch, sum| part.set(row * BATCH + batch, sum));
        }
        block.sync();

        let [reset, update, new]: [f32; 3] =
            array::from_fn(|gate| (0..WARPS).map(|warp| sums_of(warp, gate).get(me)).sum());
        let new = (x[2] + sigmoid(x[0] + reset) * new).tanh();
        mine = new + sigmoid(x[1] + update) * (mine - new);
        states.set((step * BATCH + batch) * hidden + unit, mine);

        let next_unit = warp.shuffle(mine, warp.lane() ^ BATCH as u32);
        let mut gather = grid.begin_gather(state.len());
        if unit % 2 == 0 {
            gather.send(unit / 2 * BATCH + batch, [mine, next_unit].map(f16::narrow));
        }
        gather.receive(0, *state);
    }
}
