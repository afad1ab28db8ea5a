//! One kernel for each operation and element type.

use crate::{
    center::{center, center_short},
    rescale::{Loop, rescale},
    resident::THREADS,
    total::Compensated,
};
use gridsync_device::{DynamicShared, Grid, Input, Output, kernel};

macro_rules! entries {
    ($type:ty, $run:literal, $total:ty: $center:ident, $short:ident, $rescale:ident) => {
        /// `y = x − mean(x)`. The two have one length.
        #[kernel(max_threads = THREADS)]
        pub unsafe fn $center(
            grid: &mut Grid,
            x: Input<$type>,
            y: Output<$type, $run>,
            stash: DynamicShared<[$type; $run]>,
        ) {
            center::<$type, $total, $run>(grid, x, y, stash);
        }

        /// The same, for an array of at most `SHORT_TURNS` turns.
        #[kernel(max_threads = THREADS)]
        pub unsafe fn $short(grid: &mut Grid, x: Input<$type>, y: Output<$type, $run>) {
            center_short::<$type, $total, $run>(grid, x, y);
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
    };
}

entries!(f32, 4, f64: center_f32, short_center_f32, rescale_f32);
entries!(f64, 2, Compensated: center_f64, short_center_f64, rescale_f64);
