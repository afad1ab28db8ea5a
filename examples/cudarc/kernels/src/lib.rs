#![no_std]

use gridsync_device::{Grid, Input, Output, Sum, kernel};

/// `y = x − mean(x)`.
#[kernel]
pub unsafe fn center(grid: &mut Grid, x: Input<f32>, y: Output<f32>) {
    let mean = grid.all_reduce(x.share().sum::<f32>(), Sum) / x.len() as f32;
    y.fill(|i| x.get(i) - mean);
}
