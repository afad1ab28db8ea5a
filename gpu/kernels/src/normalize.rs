//! `y = (x − mean) / standard deviation`, reading once as much of `x` as fits on chip.

use crate::{
    few::Few,
    held,
    resident::{HALF_TURNS, SHORT_TURNS, THREADS},
    total::Count,
};
use gridsync_device::{
    Block, DynamicShared, Global, Grid, Input, Numeric, OnChip, Output, Scope, Sum, bf16, f16,
    kernel,
    math::{Float, fma, sqrt},
    overlap,
};

/// Within this many standard deviations of the mean, squares lose no bit that an `f32` would keep.
const NEAR: f64 = 32.0;

/// `x` and `y` have the length `count`. Distances are summed from the first element.
#[kernel(threads = THREADS, min_blocks = 1, instances(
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
    let origin = first_of(x);
    let add_from = |origin: f64| move |sums, value| plus(sums, wide(value) - origin);
    let (mut array, mine) =
        OnChip::<T, RUN, HELD>::load_and_fold(x, y, Some(*room), [0.0; 2], add_from(origin));
    let again = |origin| array.fold([0.0; 2], add_from(origin));
    let standard = standard::<T>(grid, count, (origin, mine), again);
    array.map_and_store(|value| standard.apply(value));
}

/// The same for an array that one block holds.
#[kernel(max_threads = held::THREADS, waits_itself, instances(
    lone_normalize_f32 = <f32>,
    lone_normalize_f64 = <f64>,
    lone_normalize_f16 = <f16>,
    lone_normalize_bf16 = <bf16>,
))]
pub unsafe fn lone_normalize<T: Numeric<Wide: Float>>(
    block: Block,
    x: Input<T>,
    y: Global<T>,
    count: Count,
) {
    overlap::let_next_launch_start();
    let (array, origin) = (Few::load(block, x, y), first_of(x));
    let sums_from = |origin| array.fold((|value| wide(value) - origin, 0.0), [0.0; 2], plus);
    let standard = standard::<T>(&mut { block }, count, (origin, sums_from(origin)), sums_from);
    array.map_and_store(|value| standard.apply(value));
}

/// The sum of some distances, and that of their squares.
type Sums = [f64; 2];

fn plus([sum, squares]: Sums, distance: f64) -> Sums {
    [sum + distance, fma(distance, distance, squares)]
}

fn wide<T: Numeric<Wide: Float>>(value: T) -> f64 {
    value.widen().into()
}

fn first_of<T: Numeric<Wide: Float>>(x: Input<T>) -> f64 {
    wide(x.whole_run_or(0u32, [T::zeroed()])[0])
}

/// That of an array of `T`, given the caller's sums from `origin`. If that proves far from the mean, or every bit counts,
/// it has them summed `again` from the mean. Every thread of `scope` calls it.
fn standard<T>(
    scope: &mut impl Scope,
    count: Count,
    (mut origin, mine): (f64, Sums),
    again: impl FnOnce(f64) -> Sums,
) -> Standard {
    let mut moments = |mine: Sums| {
        let [offset, square] = scope.all_reduce(mine, Sum).map(|sum| count.share_of(sum));
        (offset, fma(-offset, offset, square))
    };
    let (mut offset, mut variance) = moments(mine);
    if size_of::<T>() == 8 || offset * offset > NEAR * NEAR * variance {
        origin += offset;
        (offset, variance) = moments(again(origin));
    }
    Standard { origin, offset, scale: 1.0 / sqrt(variance) }
}

/// The mean is `origin + offset`, and `scale` is one over the standard deviation.
#[derive(Clone, Copy)]
struct Standard {
    origin: f64,
    offset: f64,
    scale: f64,
}

impl Standard {
    fn apply<T: Numeric<Wide: Float>>(self, value: T) -> T {
        T::narrow(Float::from_f64((wide(value) - self.origin - self.offset) * self.scale))
    }
}
