//! Atomics and fences.

use gridsync_device::{
    AcqRel, Acquire, Atomic, Block, BlockScope, Global, GpuScope, Grid, Input, Relaxed, Release,
    Scalar, Scope, Shared, Space, fence, kernel,
};

/// Cells that each thread combines its value into: sum, minimum and maximum, without and with the
/// old value; then one that is exchanged, and one summed by compare-exchange.
pub const CELLS: usize = 8;

#[inline(always)]
fn combine<T: Scalar + core::ops::Add<Output = T>, M: Space, S: Scope>(
    cell: impl Fn(usize) -> Atomic<T, M, S>,
    value: T,
) -> T {
    cell(0).add(value, Relaxed);
    cell(1).min(value, Release);
    cell(2).max(value, Relaxed);
    cell(3).fetch_add(value, AcqRel);
    cell(4).fetch_min(value, Acquire);
    cell(5).fetch_max(value, Release);
    let mut seen = cell(7).load(Acquire);
    while let Err(now) = cell(7).compare_exchange(seen, seen + value, Relaxed) {
        seen = now;
    }
    cell(6).exchange(value, AcqRel)
}

macro_rules! atomics {
    ($($name:ident: $type:ty),*) => {$(
        /// In one block, combines `x` into four sets of [`CELLS`]: at block, GPU and system scope, and
        /// in shared memory. `swapped` gets what each thread's exchange at GPU scope returned.
        #[kernel]
        pub unsafe fn $name(
            block: Block,
            x: Input<$type>,
            cells: Global<$type>,
            swapped: Global<$type>,
            near: Shared<$type, CELLS>,
        ) {
            let me = block.thread_rank() as usize;
            block.indices(CELLS).for_each(|i| near.atomic(i).store(cells.get(3 * CELLS + i), Relaxed));
            block.sync();
            // SAFETY: the grid is one block.
            combine(|i| unsafe { cells.atomic(i).within(BlockScope) }, x.get(me));
            swapped.set(me, combine(|i| cells.atomic(CELLS + i), x.get(me)));
            combine(|i| cells.atomic(2 * CELLS + i).system_wide(), x.get(me));
            combine(|i| near.atomic(i), x.get(me));
            block.sync();
            block.indices(CELLS).for_each(|i| cells.set(3 * CELLS + i, near.get(i)));
        }
    )*};
}

atomics!(on_i32: i32, on_u32: u32, on_i64: i64, on_u64: u64, on_f32: f32, on_f64: f64);

/// By a release store and an acquire load.
pub const PASS_ORDERED: u32 = 0;
/// By relaxed accesses and fences.
pub const PASS_FENCED: u32 = 1;
/// By relaxed accesses alone, which is wrong.
pub const PASS_RELAXED: u32 = 2;
/// By a release and an acquire at block scope, which is wrong.
pub const PASS_NARROW: u32 = 3;

/// Two blocks of one thread pass a payload back and forth, each with a flag.
#[kernel]
pub unsafe fn pass_messages(
    grid: &mut Grid,
    payload: Global<u32>,
    flag: Global<u32>,
    rounds: u32,
    how: u32,
    faults: Global<u32>,
) {
    let (flag, me) = (flag.atomic(0), grid.block().rank());
    for round in (1..=rounds).filter(|round| round % 2 == me) {
        match how {
            PASS_ORDERED => while flag.load(Acquire) != round - 1 {},
            // SAFETY: not met. Only the simulator is given this case, and it reports the race.
            PASS_NARROW => while unsafe { flag.within(BlockScope) }.load(Acquire) != round - 1 {},
            _ => while flag.load(Relaxed) != round - 1 {},
        }
        if how == PASS_FENCED {
            fence(Acquire, GpuScope);
        }
        // SAFETY: ordered by the flag, in the cases that are meant to be right. A card is given a
        // wrong case only to show a stale value, which is compared and dropped.
        if unsafe { payload.read_plain(0) } != [round - 1] {
            faults.atomic(0).add(1, Relaxed);
        }
        payload.set(0, round);
        if how == PASS_FENCED {
            fence(Release, GpuScope);
        }
        match how {
            PASS_ORDERED | PASS_NARROW => flag.store(round, Release),
            _ => flag.store(round, Relaxed),
        }
    }
}
