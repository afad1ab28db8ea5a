#![no_std]

use gridsync_device::{Global, Grid, Input, Output, kernel};

/// Squares `x`, and then adds to each square its mirror image, which another block wrote.
#[kernel]
pub unsafe fn fold(grid: &mut Grid, x: Input<u32>, squares: Global<u32>, y: Output<u32>) {
    grid.indices(x.len()).for_each(|i| squares.set(i, x.get(i).pow(2)));
    grid.sync();
    y.fill(|i| squares.get(i) + squares.get(x.len() - 1 - i));
}
