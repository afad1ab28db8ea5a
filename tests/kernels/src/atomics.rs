//! Atomics and fences.

use gridsync_device::{
    AcqRel, Acquire, Backoff, Block, Global, GpuScope, Grid, Input, Max, Min, Relaxed, Release,
    Shared, Space, Sum,
    atomic::{Atomic, AtomicScope, BlockScope},
    fence, kernel,
    ops::Scalar,
    wait_until,
};

/// Cells that each thread combines its value into: sum, minimum and maximum, without and with the
/// old value; then one that is exchanged, and one summed by compare-exchange.
pub const CELLS: usize = 8;

fn combine<T: Scalar + core::ops::Add<Output = T>, M: Space, S: AtomicScope>(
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
        if unsafe { payload.plain() }.get(0) != round - 1 {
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

/// In one block, each thread clears, sets and flips the bits of its `x` in three `cells`, in two ways.
/// `sizes` gets the sum, the minimum and the maximum of the threads' ranks, each shifted past 32 bits.
#[kernel]
pub unsafe fn bits_and_sizes(
    block: Block,
    x: Input<u64>,
    wide: Global<u64>,
    narrow: Global<i32>,
    sizes: Global<usize>,
) {
    let (bits, size) = (x.get(block.thread_rank()), (block.thread_rank() as usize + 1) << 32);
    wide.atomic(0).and(bits, Relaxed);
    wide.atomic(1).fetch_or(bits, AcqRel);
    wide.atomic(2).xor(bits, Release);
    narrow.atomic(0).fetch_and(bits as i32, Acquire);
    narrow.atomic(1).or(bits as i32, Relaxed);
    narrow.atomic(2).fetch_xor(bits as i32, Relaxed);
    let all =
        [block.all_reduce(size, Sum), block.all_reduce(size, Min), block.all_reduce(size, Max)];
    if block.thread_rank() == 0 {
        (0..3).for_each(|index| sizes.set(index, all[index]));
    }
}

/// The first thread of each block takes a lock, and adds to `words[1]` under it. Then the last thread of
/// the grid waits for `goal` releases of the lock, and copies the sum to `words[3]`.
#[kernel]
pub unsafe fn locks_and_waits(block: Block, words: Global<u32>, blocks: u32, goal: u32) {
    let (lock, sum, releases, copy) = (words.atomic(0), 1, words.atomic(2), 3);
    if block.thread_rank() == 0 {
        let backoff = Backoff::Exponential { first: 16, longest: 1024 };
        // Acquire: pairs with the release of the lock below.
        backoff.wait_until(|| lock.compare_exchange(0, 1, Acquire).is_ok());
        words.set(sum, words.get(sum) + block.rank());
        lock.store(0, Release);
        releases.add(1, Release);
    } else if block.rank() + 1 == blocks && block.thread_rank() + 1 == block.threads() {
        // Acquire: pairs with each add above.
        wait_until(|| releases.load(Acquire) == goal); // @own wait
        words.set(copy, words.get(sum));
    }
}

/// This file, for finding the marks.
#[cfg(not(target_arch = "nvptx64"))]
pub const SOURCE: &str = include_str!("atomics.rs");
