//! The loops that the benchmarks time. Each has its twin in `benches/baselines`, and counts wrong
//! values in `faults`.

use gridsync_device::{
    ArgMax, Block, Cluster, Global, Grid, Indexed, Input, Max, Mbarrier, Mbarriers, Relaxed, Sum,
    kernel, unrolled,
};

pub(crate) fn report(faults: Global<u32>, wrong: bool) {
    if wrong {
        faults.atomic(0).add(1, Relaxed);
    }
}

/// Barriers alone.
#[kernel(max_threads = 1024, min_blocks = 2)]
pub unsafe fn barriers(grid: &mut Grid, mut rounds: u32) {
    // Around a barrier, LLVM leaves a few more instructions in a `for` loop than nvcc does.
    while rounds > 0 {
        rounds -= 1;
        grid.sync();
    }
}

/// Barriers at which a different block is `late` cycles late each time.
#[kernel(max_threads = 1024, min_blocks = 2)]
pub unsafe fn skewed_barriers(grid: &mut Grid, mut rounds: u32, late: u32) {
    let mut turn = grid.block().rank();
    while rounds > 0 {
        rounds -= 1;
        if turn == 0 {
            turn = grid.blocks();
            spin(late);
        }
        turn -= 1;
        grid.sync();
    }
}

/// A sleep is too rough for this.
pub(crate) fn spin(cycles: u32) {
    #[cfg(target_arch = "nvptx64")]
    {
        let clock = || {
            let now: u32;
            // SAFETY: reads a register.
            unsafe { core::arch::asm!("mov.u32 {}, %clock;", out(reg32) now, options(nostack)) };
            now
        };
        let start = clock();
        while clock().wrapping_sub(start) < cycles {}
    }
    #[cfg(not(target_arch = "nvptx64"))]
    gridsync_device::sleep(cycles / 2);
}

/// Keeps LLVM from moving a use of `value` back past a barrier.
pub(crate) fn pinned(value: u32) -> u32 {
    #[cfg(target_arch = "nvptx64")]
    // SAFETY: no instruction.
    let value = unsafe {
        let mut value = value;
        core::arch::asm!("// {}", inout(reg32) value, options(nostack));
        value
    };
    value
}

/// Barriers across which every warp but the first has four loads of `x` in flight. Its runs are a power of two.
#[kernel(max_threads = 1024)]
pub unsafe fn loaded_barriers(grid: &mut Grid, rounds: u32, x: Input<u32>, faults: Global<u32>) {
    let (mask, all) = ((x.len() / 4 - 1) as u32, grid.threads() as u32);
    let (mut next, mut seen) = (grid.thread_rank() as u32, 0);
    // Puts the first warp's runs out of bounds, with no branch.
    let idle = if grid.block().thread_rank() < 32 { u32::MAX } else { 0 };
    for _ in 0..rounds {
        let mut runs = [[0; 4]; 4];
        unrolled::<4>(|i| {
            let run = (next + i as u32 * all) & mask | idle;
            runs[i] = x.whole_run(run as usize).unwrap_or([0; 4])
        });
        grid.sync();
        unrolled::<16>(|i| seen |= pinned(runs[i / 4][i % 4]));
        next = next.wrapping_add(4 * all) & mask;
    }
    report(faults, seen != 0);
}

/// Each thread writes a slot, crosses, and reads the next block's. Two sets of slots take turns.
#[kernel(max_threads = 1024, min_blocks = 2)]
pub unsafe fn payload(grid: &mut Grid, rounds: u32, slots: Global<u32>, faults: Global<u32>) {
    let (me, all) = (grid.thread_rank() as u32, grid.threads() as u32);
    let (next, mut wrong) = ((me + grid.block().threads()) % all, false);
    for round in 0..rounds {
        let set = round % 2 * all;
        slots.set((set + me) as usize, round);
        grid.sync();
        wrong |= slots.get((set + next) as usize) != round;
    }
    report(faults, wrong);
}

/// Sums that also order memory.
#[kernel(max_threads = 1024)]
pub unsafe fn ordered_sums(grid: &mut Grid, rounds: u32, faults: Global<u32>) {
    let (threads, mut excess) = (grid.threads() as f32, 0.0);
    for _ in 0..rounds {
        excess = grid.all_reduce_and_sync(excess + 1.0, Sum) - threads;
    }
    report(faults, excess != 0.0);
}

/// Sums of `f64`.
#[kernel(max_threads = 1024)]
pub unsafe fn wide_sums(grid: &mut Grid, rounds: u32, faults: Global<u32>) {
    let (threads, mut excess) = (grid.threads() as f64, 0.0);
    for _ in 0..rounds {
        excess = grid.all_reduce(excess + 1.0, Sum) - threads;
    }
    report(faults, excess != 0.0);
}

/// Scans of ones, each depending on the last.
#[kernel(max_threads = 1024)]
pub unsafe fn running_counts(grid: &mut Grid, rounds: u32, faults: Global<u32>) {
    let (expected, mut excess) = ((grid.thread_rank() + 1 + grid.threads()) as u32, 0u32);
    for _ in 0..rounds {
        let scan = grid.scan(excess + 1, Sum);
        excess = (scan.inclusive + scan.total).wrapping_sub(expected);
    }
    report(faults, excess != 0);
}

/// Maxima, each one above the last, from below zero. A different thread has it each time.
#[kernel(max_threads = 1024)]
pub unsafe fn maxima(grid: &mut Grid, rounds: u32, faults: Global<u32>) {
    let (me, mut largest) = (grid.thread_rank() as u32, -100.0);
    for round in 0..rounds {
        let raised = me == round.wrapping_mul(37) % 4096;
        largest = grid.all_reduce(if raised { largest + 1.0 } else { largest }, Max);
    }
    report(faults, largest != rounds as f32 - 100.0);
}

/// The same, which also find that thread.
#[kernel(max_threads = 1024)]
pub unsafe fn arg_maxima(grid: &mut Grid, rounds: u32, faults: Global<u32>) {
    let (me, mut largest, mut wrong) = (grid.thread_rank() as u32, -100.0, false);
    for round in 0..rounds {
        let raised = round.wrapping_mul(37) % 4096;
        let value = if me == raised { largest + 1.0 } else { largest };
        let best = grid.all_reduce(Indexed { value, index: me.into() }, ArgMax);
        (largest, wrong) = (best.value, wrong | (best.index as u32 != raised));
    }
    report(faults, wrong || largest != rounds as f32 - 100.0);
}

/// Named barriers alone.
#[kernel(max_threads = 1024)]
pub unsafe fn named_rounds(block: Block, mut rounds: u32) {
    let barrier = block.barrier::<9, 256>();
    while rounds > 0 {
        rounds -= 1;
        barrier.sync();
    }
}

/// Mbarriers alone. `rounds` is a multiple of 8: as in its twin, the loop is unrolled.
#[kernel(min_arch = 90, max_threads = 1024)]
pub unsafe fn mbarrier_rounds(block: Block, room: Mbarriers<1>, mut rounds: u32) {
    let [mut barrier] = room.init(block, [block.threads()]);
    while rounds > 0 {
        rounds = rounds.saturating_sub(8);
        four_rounds(&mut barrier);
        four_rounds(&mut barrier);
    }
}

fn four_rounds(barrier: &mut Mbarrier) {
    barrier.arrive();
    barrier.wait();
    barrier.arrive();
    barrier.wait();
    barrier.arrive();
    barrier.wait();
    barrier.arrive();
    barrier.wait();
}

/// Cluster barriers alone.
#[kernel(min_arch = 90, max_threads = 1024)]
pub unsafe fn cluster_rounds(_: Block, cluster: &mut Cluster, mut rounds: u32) {
    while rounds > 0 {
        rounds -= 1;
        cluster.sync();
    }
}
