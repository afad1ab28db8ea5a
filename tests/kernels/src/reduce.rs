//! Reductions over warps, blocks and grids.

use crate::{hash, timed::report};
use bytemuck::{Pod, Zeroable};
use gridsync_device::{
    ArgMax, ArgMin, Block, DynamicShared, Global, Grid, Indexed, Input, Max, Min, Moments,
    Operator, Output, Relaxed, Scope, Sum, kernel, math::fma, ops::Scalar, sleep,
};
use gridsync_kernels::rescale::repeat;

/// The reduction over the caller's warp, block and grid.
#[inline(always)]
fn at_each_scope<T: Pod>(grid: &mut Grid, value: T, operator: impl Operator<T>) -> [T; 3] {
    let block = grid.block();
    let narrow = [block.warp().all_reduce(value, operator), block.all_reduce(value, operator)];
    [narrow[0], narrow[1], grid.all_reduce(value, operator)]
}

macro_rules! scalars {
    ($($name:ident: $type:ty),*) => {$(
        /// Gives each thread the sums, minima and maxima of `x`, which has a value for each thread.
        #[kernel(max_threads = 1024)]
        pub unsafe fn $name(grid: &mut Grid, x: Input<$type>, out: Output<[[$type; 3]; 3]>) {
            let v = x.get(grid.thread_rank());
            let all = [at_each_scope(grid, v, Sum), at_each_scope(grid, v, Min), at_each_scope(grid, v, Max)];
            out.fill(|_| all);
        }
    )*};
}

scalars!(of_i32: i32, of_u32: u32, of_i64: i64, of_u64: u64, of_f32: f32, of_f64: f64);

/// What [`of_structs`] gives each thread.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
pub struct Structs {
    /// At each scope.
    pub largest: [Indexed<f32>; 3],
    /// At each scope.
    pub smallest: [Indexed<f32>; 3],
    /// At each scope.
    pub moments: [Moments; 3],
    /// The widest value, summed by element: the thread's rank times 1, 2, 3 and 4.
    pub wide: [u64; 4],
    /// The narrowest: the largest rank modulo 251.
    pub narrow: u64,
}

/// Reductions of structs, and by closures.
#[kernel(max_threads = 1024)]
pub unsafe fn of_structs(grid: &mut Grid, x: Input<f32>, out: Output<Structs>) {
    let (value, index) = (x.get(grid.thread_rank()), grid.thread_rank() as u64);
    let add = |a: [u64; 4], b: [u64; 4]| [a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]];
    let all = Structs {
        largest: at_each_scope(grid, Indexed { value, index }, ArgMax),
        smallest: at_each_scope(grid, Indexed { value, index }, ArgMin),
        moments: at_each_scope(grid, Moments::of(value.into()), Sum),
        wide: grid.all_reduce([index, 2 * index, 3 * index, 4 * index], add),
        narrow: grid.all_reduce((index % 251) as u8, |a: u8, b: u8| a.max(b)).into(),
    };
    out.fill(|_| all);
}

/// Each warp's least and greatest, with their places, and then without.
#[kernel(threads = 32, instances(
    extremes_f32 = <f32>, extremes_f64 = <f64>, extremes_i64 = <i64>, extremes_u64 = <u64>,
))]
pub unsafe fn extremes<T: Scalar>(
    block: Block,
    x: Input<Indexed<T>>,
    out: Global<[Indexed<T>; 4]>,
) {
    let (warp, own) = (block.warp(), x.get(32 * block.rank() + block.thread_rank()));
    let plain = |value| Indexed { value, index: 0 };
    let all = [
        warp.all_reduce(own, ArgMin),
        warp.all_reduce(own, ArgMax),
        plain(warp.all_reduce(own.value, Min)),
        plain(warp.all_reduce(own.value, Max)),
    ];
    if warp.lane() == 31 {
        out.set(block.rank(), all);
    }
}

/// Sums of arrays over each warp and the block, which must have the bits of their elements' own sums.
#[kernel(max_threads = 1024)]
pub unsafe fn array_sums(block: Block, x: Input<f32>, faults: Global<u32>) {
    fn agrees<const N: usize>(scope: &mut impl Scope, values: [f32; N]) -> bool {
        let sums = scope.all_reduce(values, Sum);
        (0..N).fold(true, |right, i| {
            right & (sums[i].to_bits() == scope.all_reduce(values[i], Sum).to_bits())
        })
    }
    let [a, b, c, d, e, f, g, h] =
        core::array::from_fn(|i| x.get(8 * block.thread_rank() as usize + i));
    let right = agrees(&mut block.warp(), [a, b, c])
        & agrees(&mut block.warp(), [a, b, c, d, e, f, g, h])
        & agrees(&mut { block }, [a, b])
        & agrees(&mut { block }, [a, b, c, d, e]);
    report(faults, !right);
}

/// Two block reductions with nothing between them, over and over.
#[kernel]
pub unsafe fn back_to_back(block: Block, rounds: u32, faults: Global<u32>) {
    for _ in 0..rounds {
        let (largest, count) =
            (block.all_reduce(block.thread_rank(), Max), block.all_reduce(1, Sum));
        if largest != block.threads() - 1 || count != block.threads() {
            faults.atomic(0).add(1, Relaxed);
        }
    }
}

/// Puts a NaN in each thread in turn. Every minimum and maximum must be `NAN`.
#[kernel]
pub unsafe fn nan_everywhere(grid: &mut Grid, faults: Global<u32>) {
    for position in 0..grid.threads() {
        let me = grid.thread_rank();
        let value = if me == position { -f32::NAN } else { me as f32 - 7.0 };
        let narrow = [grid.all_reduce(value, Min), grid.all_reduce(value, Max)];
        let wide = [grid.all_reduce(f64::from(value), Min), grid.all_reduce(f64::from(value), Max)];
        if narrow.map(f32::to_bits) != [f32::NAN.to_bits(); 2]
            || !wide[0].is_nan()
            || !wide[1].is_nan()
        {
            faults.atomic(0).add(1, Relaxed);
        }
    }
}

/// The sum of `x`, with each warp delayed by a time that `seed` picks.
#[kernel]
pub unsafe fn delayed_sum(grid: &mut Grid, x: Input<f32>, seed: u32, out: Output<f32>) {
    let mine: f32 = x.share().sum();
    sleep(hash(seed, grid.thread_rank() as u32 / 32) % 3000);
    let sum = grid.all_reduce(mine, Sum);
    out.fill(|_| sum);
}

/// All-reduces of three widths in turn, each with its own expected value, and a block late.
#[kernel(max_threads = 1024)]
pub unsafe fn mixed_widths(grid: &mut Grid, rounds: u32, faults: Global<u32>) {
    let threads = grid.threads() as u32;
    let add = |a: [u32; 3], b: [u32; 3]| [a[0] + b[0], a[1].max(b[1]), a[2].min(b[2])];
    for round in 1..=rounds {
        if grid.block().rank() == round % grid.blocks() {
            sleep(hash(round, 1) % 1000);
        }
        let one = grid.all_reduce(round, Sum) == round.wrapping_mul(threads);
        let two = grid.all_reduce(u64::from(round) << 20, Sum)
            == (u64::from(round) * u64::from(threads)) << 20;
        let rank = grid.thread_rank() as u32 + round;
        let three = grid.all_reduce([1, rank, rank], add) == [threads, threads - 1 + round, round];
        if !(one && two && three) {
            faults.atomic(0).add(1, Relaxed);
        }
    }
}

/// An update that stretches and folds, so that an error in any round's maximum never fades.
#[inline(always)]
pub fn stir(value: f32, largest: f32) -> f32 {
    let stretched = fma(value, 3.3, largest * 977.0);
    stretched - (stretched as i32) as f32
}

/// The loop of `rescale`, with [`stir`] for its update.
#[kernel(max_threads = 512)]
pub unsafe fn stirred(
    grid: &mut Grid,
    x: Input<f32>,
    y: Output<f32, 4>,
    iterations: u64,
    stash: DynamicShared<[f32; 4]>,
) {
    repeat(grid, gridsync_device::OnChip::<f32, 4, 8>::load(x, y, Some(*stash)), iterations, stir);
}
