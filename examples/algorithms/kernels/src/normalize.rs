//! `y = (x − mean) / standard deviation`, as a warp-specialised kernel for Hopper.

use gridsync_device::{
    Cluster, Grid, Input, Moments, Pipeline, Sum, TileOutput, kernel, math::sqrt,
};

/// Slots in the pipeline.
pub const STAGES: usize = 4;
/// A producer warp and sixteen consumer warps.
pub const THREADS: u32 = 17 * 32;

/// Gives `y` zero mean and unit variance. `x` and `y` have one length.
#[kernel(min_arch = 90, threads = THREADS)]
pub unsafe fn normalize(
    grid: &mut Grid,
    cluster: &mut Cluster,
    pipeline: &mut Pipeline<f32, STAGES>,
    x: Input<f32>,
    y: TileOutput<f32>,
) {
    run(grid, cluster, pipeline, x, y);
}

/// Its body. Every thread calls it. It is inline, so that it is not compiled for older cards.
#[inline]
pub fn run(
    grid: &mut Grid,
    cluster: &mut Cluster,
    pipeline: &mut Pipeline<f32, STAGES>,
    x: Input<f32>,
    y: TileOutput<f32>,
) {
    // One warp feeds the block's tiles to the others, which reduce them over their named barrier.
    let of_block = pipeline.run(
        |producer| producer.stream(x),
        |consumer, group| {
            let mut mine = Moments::default();
            while let Some(tile) = consumer.receive() {
                mine.extend(group.indices(tile.len()).map(|i| f64::from(tile.get(i))));
            }
            let all = group.all_reduce(mine, Sum);
            (group.thread_rank() == 0).then_some(all)
        },
    );

    // At each wider scope, one thread speaks for the scope below and the rest add nothing.
    let of_cluster = cluster.all_reduce(of_block.flatten().unwrap_or_default(), Sum);
    let speaks = cluster.rank() == 0 && grid.block().thread_rank() == 0;
    let all = grid.all_reduce(if speaks { of_cluster } else { Moments::default() }, Sum);

    let (mean, scale) = (all.mean(), 1.0 / sqrt(all.variance()));
    pipeline.run(
        |producer| producer.stream(x),
        |consumer, group| {
            while let Some(tile) = consumer.receive() {
                for i in group.indices(tile.len()) {
                    tile.set(i, ((f64::from(tile.get(i)) - mean) * scale) as f32);
                }
                tile.store(y);
            }
        },
    );
}
