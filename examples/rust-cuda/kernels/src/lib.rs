//! A plain `cuda_std` kernel that waits for the whole grid.

#![cfg_attr(target_os = "cuda", no_std)]

use gridsync_device::{Global, Grid, Input, Launch, Sum};

/// Writes `x − mean(x)` to `y`, and then, after a barrier, the same reversed to `reversed`.
///
/// # Safety
/// `gridsync-launch` launches it, with a thread for each element or more.
#[cuda_std::kernel]
pub unsafe fn center_and_reverse(
    launch: Launch,
    x: Input<f32>,
    y: Global<f32>,
    reversed: Global<f32>,
) {
    let mut grid = Grid::new(launch);
    let i = grid.thread_rank();
    // rustc may copy the barriers below into both sides of this test. They stay correct.
    let mine = if i < x.len() { Some(x.get(i)) } else { None };
    let mean = grid.all_reduce(mine.unwrap_or(0.0), Sum) / x.len() as f32;
    if let Some(value) = mine {
        y.set(i, value - mean);
    }
    grid.sync();
    if mine.is_some() {
        reversed.set(i, y.get(x.len() - 1 - i));
    }
}
