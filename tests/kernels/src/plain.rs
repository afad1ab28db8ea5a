//! Kernels as the manual teaches them, with nothing tuned. The benchmarks time them too.

use gridsync_device::{
    Block, DynamicShared, Global, Grid, Input, Max, Numeric, OnChip, Output, Sum, bf16, kernel,
    math, overlap, parameters,
};

/// The README's.
#[kernel]
pub unsafe fn plain_center(grid: &mut Grid, x: Input<f32>, y: Output<f32>) {
    let mean = grid.all_reduce(x.share().sum::<f32>(), Sum) / x.len() as f32;
    y.fill(|i| x.get(i) - mean);
}

/// Repeats: find the maximum, divide by it, update.
#[kernel(threads = 512)]
pub unsafe fn plain_rescale(grid: &mut Grid, x: Input<f32>, y: Output<f32, 4>, rounds: u32) {
    let mut a = OnChip::<f32, 4, 4>::load(x, y, None);
    for _ in 0..rounds {
        let largest = grid.all_reduce(a.reduce(f32::MIN, Max), Max);
        a.map(|value| value / largest * 0.75 + 0.5);
    }
    a.store();
}

/// The matrices of a layer, with a row for each element of their result.
#[parameters]
pub struct Weights {
    /// From the input to the hidden vector.
    pub up: Input<bf16>,
    /// From there to the output.
    pub down: Input<bf16>,
}

/// `y = down · max(up · x, 0)`, with a warp to a row.
#[kernel]
pub unsafe fn plain_mlp(
    grid: &mut Grid,
    weights: Weights,
    x: Input<bf16>,
    hidden: Global<bf16>,
    y: Global<bf16>,
) {
    let warp = grid.block().warp();
    for row in grid.warp_indices(hidden.len()) {
        let sum = warp.dot(weights.up.row(row, x.len()), x);
        if warp.lane() == 0 {
            hidden.set(row, bf16::narrow(sum.max(0.0)));
        }
    }
    grid.sync();
    for row in grid.warp_indices(y.len()) {
        let sum = warp.dot(weights.down.row(row, hidden.len()), hidden);
        if warp.lane() == 0 {
            y.set(row, bf16::narrow(sum));
        }
    }
}

/// Each thread adds to `sums` its share of `x` by every way of reading it.
/// `near` has the length of `x`, and `far` is a copy of it.
#[kernel]
pub unsafe fn shares(
    block: Block,
    x: Input<u32>,
    far: Global<u32>,
    sums: Global<u32>,
    near: DynamicShared<u32>,
) {
    let add = |index, sum: u32| sums.atomic(index).add(sum, gridsync_device::Relaxed);
    block.indices(x.len()).in_batches::<3, _>(|i| x.get(i), |i, value| near.set(i, value));
    block.sync();
    add(0, x.share().sum());
    add(1, block.share(x).sum());
    add(2, block.share(far).sum());
    add(3, block.share(near).sum());
    // One element is taken alone, which leaves the rest in the middle of a run.
    let mut rest = block.share(x);
    add(4, rest.next().unwrap_or(0) + rest.sum::<u32>());
    // `Input::share` keeps in step with the indices.
    let matched = block
        .grid_indices(x.len())
        .map(|i| x.get(i))
        .fold(0u32, |hash, value| hash.wrapping_mul(31) ^ value);
    add(5, u32::from(x.share().fold(0u32, |hash, value| hash.wrapping_mul(31) ^ value) != matched));
}

/// `y = [1 / √x, eˣ, 1 / x]`. It does its own waiting for the launch before.
#[kernel(waits_itself)]
pub unsafe fn rough_math(_: Block, x: Input<f32>, y: Output<[f32; 3]>) {
    overlap::let_next_launch_start();
    x.prefetch(x.len() / 2);
    x.prefetch(x.len());
    overlap::wait_for_previous_launch();
    y.fill(|i| [math::rsqrt(x.get(i)), math::fast_exp(x.get(i)), math::fast_recip(x.get(i))]);
}
