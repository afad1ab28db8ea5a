//! The stages of a softmax that run on one card. `x` is its shard: some columns of every row.

#![no_std]

use gridsync_device::{Global, Grid, Input, Max, Output, Sum, kernel, math::exp};

/// For each row of the shard, its largest element, and the sum of `exp(element − largest)`.
#[kernel(threads = 512)]
pub unsafe fn summarise(grid: &mut Grid, x: Input<f32>, summaries: Global<[f32; 2]>) {
    for row in 0..summaries.len() {
        let values = x.row(row, x.len() / summaries.len());
        // From the least finite number, so that a shard of nothing but −∞ sums to zero.
        let largest = grid.all_reduce(values.share().fold(f32::MIN, f32::max), Max);
        let mine: f32 = values.share().map(|value| exp(value - largest)).sum();
        let sum = grid.all_reduce(mine, Sum);
        if grid.thread_rank() == 0 {
            summaries.set(row, [largest, sum]);
        }
    }
}

/// Combines the summaries of every rank into `whole`, and then gives the shard's part of the softmax.
#[kernel(threads = 512)]
pub unsafe fn finish(
    grid: &mut Grid,
    x: Input<f32>,
    gathered: Input<[f32; 2]>,
    whole: Global<[f32; 2]>,
    y: Output<f32>,
) {
    let rows = whole.len();
    for row in grid.indices(rows) {
        let parts = || (0..gathered.len() / rows).map(|rank| gathered.get(rank * rows + row));
        let largest = parts().fold(f32::MIN, |largest, [most, _]| largest.max(most));
        whole.set(row, [largest, parts().map(|[most, sum]| sum * exp(most - largest)).sum()]);
    }
    grid.sync();
    y.fill(|i| {
        let [largest, sum] = whole.get(i / (x.len() / rows));
        exp(x.get(i) - largest) / sum
    });
}
