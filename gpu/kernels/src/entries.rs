//! One kernel for each operation and element type.

use crate::{
    center::{center, center_short},
    cumsum::{self, cumsum},
    normalize::{self, STAGES},
    rescale::{Loop, rescale, rescale_by_reciprocal},
    resident::THREADS,
    softmax::{self, Softmax},
    total::{Compensated, Count},
};
use gridsync_device::{
    Block, Cluster, DynamicShared, Global, Grid, Input, Output, Pipeline, Tasks, TileOutput, kernel,
};

macro_rules! entries {
    ($type:ty, $run:literal, $total:ty: $center:ident, $short:ident, $rescale:ident, $lone:ident) => {
        /// `y = x − mean(x)`. Both have the length `count`.
        #[kernel(max_threads = THREADS)]
        pub unsafe fn $center(
            grid: &mut Grid,
            x: Input<$type>,
            y: Output<$type, $run>,
            count: Count,
            stash: DynamicShared<[$type; $run]>,
        ) {
            center::<$type, $total, $run>(grid, x, y, count, stash);
        }

        /// The same, for an array of at most `SHORT_TURNS` turns.
        #[kernel(max_threads = THREADS)]
        pub unsafe fn $short(
            grid: &mut Grid,
            x: Input<$type>,
            y: Output<$type, $run>,
            count: Count,
        ) {
            center_short::<$type, $total, $run>(grid, x, y, count);
        }

        /// Repeats `a ← a / max(a) · 0.75 + 0.5`. `x` and `y` have one length.
        #[kernel(max_threads = THREADS)]
        pub unsafe fn $rescale(
            grid: &mut Grid,
            x: Input<$type>,
            y: Output<$type, $run>,
            iterations: u64,
            stash: DynamicShared<[$type; $run]>,
        ) {
            Loop { x, y, iterations, stash }.run(grid, rescale);
        }

        /// The same, for one block and at most `SHORT_TURNS` turns.
        #[kernel(max_threads = THREADS)]
        pub unsafe fn $lone(
            grid: &mut Grid,
            x: Input<$type>,
            y: Output<$type, $run>,
            iterations: u64,
            stash: DynamicShared<[$type; $run]>,
        ) {
            Loop { x, y, iterations, stash }.run_short(grid, rescale_by_reciprocal);
        }
    };
}

entries!(f32, 4, f64: center_f32, short_center_f32, rescale_f32, lone_rescale_f32);
entries!(f64, 2, Compensated: center_f64, short_center_f64, rescale_f64, lone_rescale_f64);

macro_rules! softmax_entries {
    ($type:ty, $blocks:literal: $wide:ident, $narrow:ident) => {
        /// Softmax over rows of `width`, with `blocks` blocks for each.
        #[kernel(max_threads = softmax::THREADS, min_blocks = $blocks)]
        pub unsafe fn $wide(
            grid: &mut Grid,
            x: Input<$type>,
            y: Global<$type>,
            width: u64,
            blocks: u32,
        ) {
            Softmax::<$type, { softmax::BATCH_BYTES / size_of::<$type>() }> {
                x,
                y,
                width: width as usize,
                lowest: <$type>::MIN,
            }
            .by_blocks(grid, blocks);
        }

        /// The same, with `lanes` lanes for each.
        #[kernel(max_threads = softmax::THREADS, min_blocks = $blocks)]
        pub unsafe fn $narrow(
            block: Block,
            x: Input<$type>,
            y: Global<$type>,
            width: u64,
            lanes: u32,
        ) {
            Softmax::<$type, { softmax::BATCH_BYTES / size_of::<$type>() }> {
                x,
                y,
                width: width as usize,
                lowest: <$type>::MIN,
            }
            .by_lanes(block, lanes);
        }
    };
}

softmax_entries!(f32, 3: wide_softmax_f32, narrow_softmax_f32);
softmax_entries!(f64, 2: wide_softmax_f64, narrow_softmax_f64);

macro_rules! cumsum_entry {
    ($type:ty, $total:ty: $name:ident) => {
        /// The running sums of `x`. `totals` has two elements for each tile.
        #[kernel(max_threads = cumsum::THREADS, min_blocks = 3)]
        pub unsafe fn $name(
            block: Block,
            tasks: Tasks,
            x: Input<$type>,
            y: Global<$type>,
            totals: Global<$total>,
        ) {
            cumsum::<$type, { cumsum::RUN_BYTES / size_of::<$type>() }>(block, tasks, x, y, totals);
        }
    };
}

cumsum_entry!(f32, f64: cumsum_f32);
cumsum_entry!(f64, f64: cumsum_f64);
cumsum_entry!(i64, i64: cumsum_i64);

/// Gives `y` zero mean and unit variance.
#[kernel(min_arch = 90, max_threads = normalize::THREADS)]
pub unsafe fn normalize(
    grid: &mut Grid,
    cluster: &mut Cluster,
    pipeline: &mut Pipeline<f32, STAGES>,
    x: Input<f32>,
    y: TileOutput<f32>,
) {
    normalize::run(grid, cluster, pipeline, x, y);
}
