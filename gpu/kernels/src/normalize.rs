//! `y = (x − mean) / standard deviation`, as a warp-specialised kernel for Hopper, and a plain one.

use gridsync_device::{
    Cluster, Grid, Input, Moments, Numeric, Pipeline, Sum, TileOutput, math::sqrt,
};

/// Slots in the pipeline.
pub const STAGES: usize = 4;
/// A producer warp and sixteen consumer warps.
pub const THREADS: u32 = 17 * 32;

/// Gives `y` zero mean and unit variance. `x` and `y` have one length.
#[cfg(feature = "entries")]
#[gridsync_device::kernel(min_arch = 90, threads = THREADS, instances(
    normalize_f32 = <f32>,
    normalize_f16 = <gridsync_device::f16>,
    normalize_bf16 = <gridsync_device::bf16>,
))]
pub unsafe fn normalize<T: Numeric<Wide = f32>>(
    grid: &mut Grid,
    cluster: &mut Cluster,
    pipeline: &mut Pipeline<T, STAGES>,
    x: Input<T>,
    y: TileOutput<T>,
) {
    run(grid, cluster, pipeline, x, y);
}

/// [`normalize`], for cards with no pipeline.
#[cfg(feature = "entries")]
#[gridsync_device::kernel(threads = 512, instances(
    plain_normalize_f32 = <f32>,
    plain_normalize_f16 = <gridsync_device::f16>,
    plain_normalize_bf16 = <gridsync_device::bf16>,
))]
pub unsafe fn plain_normalize<T: Numeric<Wide = f32>>(
    grid: &mut Grid,
    x: Input<T>,
    y: gridsync_device::Output<T>,
) {
    let mut mine = Moments::default();
    mine.extend(x.share().map(|value| f64::from(value.widen())));
    let all = grid.all_reduce(mine, Sum);
    let (mean, scale) = (all.mean(), 1.0 / sqrt(all.variance()));
    y.fill(|i| T::narrow(((f64::from(x.get(i).widen()) - mean) * scale) as f32));
}

/// The pipelined kernel's body. Every thread calls it.
pub fn run<T: Numeric<Wide = f32>>(
    grid: &mut Grid,
    cluster: &mut Cluster,
    pipeline: &mut Pipeline<T, STAGES>,
    x: Input<T>,
    y: TileOutput<T>,
) {
    // One warp feeds the block's tiles to the others, which reduce them over their named barrier.
    let of_block = pipeline.run(
        |producer| producer.stream(x),
        |consumer, group| {
            let mut mine = Moments::default();
            while let Some(tile) = consumer.receive() {
                mine.extend(group.indices(tile.len()).map(|i| f64::from(tile.get(i).widen())));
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
                    tile.set(
                        i,
                        T::narrow(((f64::from(tile.get(i).widen()) - mean) * scale) as f32),
                    );
                }
                tile.store(y);
            }
        },
    );
}
