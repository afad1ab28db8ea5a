//! A loop of "find the maximum, divide, update", in one launch.

#[cfg(feature = "entries")]
use crate::resident::{HALF_TURNS, REGISTER_TURNS, SHORT_TURNS, THREADS};
#[cfg(feature = "entries")]
use gridsync_device::{DynamicShared, Input, Output, kernel};
use gridsync_device::{
    Grid, Max, OnChip, Operator,
    math::{Float, fma},
};

pub(crate) fn rescale<T: Float>(value: T, largest: T) -> T {
    fma(value / largest, 0.75.into(), 0.5.into())
}

/// Repeats `a ← a / max(a) · 0.75 + 0.5`. `x` and `y` have one length. There is an instance for each size, so
/// that a short array does not pay for registers that it leaves empty. Only that of `HALF_TURNS` takes more than
/// fits in them.
#[cfg(feature = "entries")]
#[kernel(threads = THREADS, min_blocks = 1, instances(
    tiny_rescale_f32 = <f32, 4, 1>,
    short_rescale_f32 = <f32, 4, SHORT_TURNS>,
    full_rescale_f32 = <f32, 4, REGISTER_TURNS>,
    rescale_f32 = <f32, 4, HALF_TURNS>,
    tiny_rescale_f64 = <f64, 2, 1>,
    short_rescale_f64 = <f64, 2, SHORT_TURNS>,
    rescale_f64 = <f64, 2, HALF_TURNS>,
))]
pub unsafe fn rescale_array<T: Float, const RUN: usize, const HELD: usize>(
    grid: &mut Grid,
    x: Input<T>,
    y: Output<T, RUN>,
    iterations: u64,
    room: DynamicShared<[T; RUN]>,
) {
    if x.is_empty() {
        return;
    }
    let array: OnChip<T, RUN, HELD> = if HELD == HALF_TURNS {
        OnChip::load(x, y, Some(*room))
    } else {
        // Copies of an element change as it does, so never win alone.
        OnChip::load_padded(x, y, x.get(0))
    };
    repeat(grid, array, iterations, rescale);
}

/// Replaces every value with `update(value, largest)`, `iterations` times, and stores the array. Every thread of
/// the grid calls it.
pub fn repeat<T: Float, const RUN: usize, const HELD: usize>(
    grid: &mut Grid,
    mut array: OnChip<T, RUN, HELD>,
    iterations: u64,
    update: impl Fn(T, T) -> T,
) {
    let lowest = T::from(f32::NEG_INFINITY);
    let mut mine = array.reduce(lowest, Max);
    for _ in 0..iterations {
        let largest = grid.all_reduce(mine, Max);
        // Four maxima take turns, which shortens the chain of dependent instructions.
        let mut tops = (lowest, lowest, lowest, lowest);
        array.map(|value| {
            let value = update(value, largest);
            tops = (tops.1, tops.2, tops.3, Max.combine(tops.0, value));
            value
        });
        mine = Max.combine(Max.combine(tops.0, tops.1), Max.combine(tops.2, tops.3));
    }
    array.store();
}
