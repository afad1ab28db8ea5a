//! `y = x − mean(x)`, reading once as much of `x` as fits on chip.

use crate::{
    few::Few,
    held,
    resident::{HALF_TURNS, REGISTER_TURNS, SHORT_TURNS, THREADS},
    total::{Compensated, Count, Total},
};
use gridsync_device::{
    Block, DynamicShared, Global, Grid, Input, Numeric, OnChip, Output, bf16, f16, kernel,
    math::Float, overlap,
};

/// `x` and `y` have the length `count`. A short array's launch takes only microseconds, so it has an instance
/// with less code to fetch.
#[kernel(threads = THREADS, min_blocks = 1, instances(
    center_f32 = <f32, f64, 4, REGISTER_TURNS>,
    center_f64 = <f64, Compensated, 2, REGISTER_TURNS>,
    center_f16 = <f16, f64, 8, HALF_TURNS>,
    center_bf16 = <bf16, f64, 8, HALF_TURNS>,
    short_center_f32 = <f32, f64, 4, SHORT_TURNS>,
    short_center_f64 = <f64, Compensated, 2, SHORT_TURNS>,
))]
pub unsafe fn center<
    T: Numeric<Wide: Float>,
    S: Total<T::Wide>,
    const RUN: usize,
    const HELD: usize,
>(
    grid: &mut Grid,
    x: Input<T>,
    y: Output<T, RUN>,
    count: Count,
    room: DynamicShared<[T; RUN]>,
) {
    overlap::let_next_launch_start();
    let add = |total: S, value: T| total.plus(S::of(value.widen()));
    let room = (HELD > SHORT_TURNS).then_some(*room);
    let (array, total) = OnChip::<T, RUN, HELD>::load_and_fold(x, y, room, S::zeroed(), add);
    array.map_and_store(less(total.over(grid).mean(count)));
}

/// The same for an array that one block holds.
#[kernel(max_threads = held::THREADS, waits_itself, instances(
    lone_center_f32 = <f32, f64>,
    lone_center_f64 = <f64, Compensated>,
    lone_center_f16 = <f16, f64>,
    lone_center_bf16 = <bf16, f64>,
))]
pub unsafe fn lone_center<T: Numeric<Wide: Float>, S: Total<T::Wide>>(
    block: Block,
    x: Input<T>,
    y: Global<T>,
    count: Count,
) {
    overlap::let_next_launch_start();
    let array = Few::load(block, x, y);
    let total =
        array.fold((T::widen, 0.0.into()), S::zeroed(), |total, term| total.plus(S::of(term)));
    array.map_and_store(less(total.over(&mut { block }).mean(count)));
}

/// Subtracts a mean, and what its rounding has left out.
fn less<T: Numeric<Wide: Float>>((mean, rest): (T::Wide, T::Wide)) -> impl Fn(T) -> T {
    move |value| T::narrow(value.widen() - mean - rest)
}
