//! `y = (x − mean) / standard deviation`, reading once as much of `x` as fits on chip.

use crate::{
    resident::{HALF_TURNS, SHORT_TURNS, THREADS},
    total::Count,
};
use gridsync_device::{
    DynamicShared, Grid, Input, Numeric, OnChip, Output, Sum, bf16, f16, kernel,
    math::{Float, fma, sqrt},
    overlap,
};

/// Within this many standard deviations of the mean, squares lose no bit that an `f32` would keep.
const NEAR: f64 = 32.0;

/// `x` and `y` have the length `count`. Distances are summed from the first element. If that proves far from the mean, or
/// every bit counts, they are summed again from the mean.
#[kernel(threads = THREADS, instances(
    normalize_f32 = <f32, 4, HALF_TURNS>,
    normalize_f64 = <f64, 2, HALF_TURNS>,
    normalize_f16 = <f16, 8, SHORT_TURNS>,
    normalize_bf16 = <bf16, 8, SHORT_TURNS>,
))]
pub unsafe fn normalize<T: Numeric<Wide: Float>, const RUN: usize, const HELD: usize>(
    grid: &mut Grid,
    x: Input<T>,
    y: Output<T, RUN>,
    count: Count,
    room: DynamicShared<[T; RUN]>,
) {
    overlap::let_next_launch_start();
    let wide = |value: T| -> f64 { value.widen().into() };
    let add_from = |origin: f64| {
        move |[sum, squares]: [f64; 2], value: T| {
            let distance = wide(value) - origin;
            [sum + distance, fma(distance, distance, squares)]
        }
    };
    let mut moments = |mine: [f64; 2]| {
        let [offset, square] = grid.all_reduce(mine, Sum).map(|sum| count.share_of(sum));
        (offset, fma(-offset, offset, square))
    };

    let mut origin = wide(x.whole_run_or(0u32, [T::zeroed()])[0]);
    let (mut array, mine) =
        OnChip::<T, RUN, HELD>::load_and_fold(x, y, Some(*room), [0.0; 2], add_from(origin));
    let (mut offset, mut variance) = moments(mine);
    if size_of::<T>() == 8 || offset * offset > NEAR * NEAR * variance {
        origin += offset;
        (offset, variance) = moments(array.fold([0.0; 2], add_from(origin)));
    }
    let scale = 1.0 / sqrt(variance);
    array
        .map_and_store(|value| T::narrow(Float::from_f64((wide(value) - origin - offset) * scale)));
}
