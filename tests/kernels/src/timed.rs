//! The loops that the benchmarks time. Each has its twin in `benches/baselines`, and counts wrong
//! values in `faults`.

use gridsync_device::{
    Block, Cluster, Global, Grid, Max, Mbarrier, Mbarriers, Relaxed, Sum, kernel,
};

#[inline(always)]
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

/// Sums, each depending on the last.
#[kernel(max_threads = 1024)]
pub unsafe fn sums(grid: &mut Grid, rounds: u32, faults: Global<u32>) {
    sum_loop(grid, rounds, faults);
}

/// The same in 32 registers, for grids that fill the card.
#[kernel(max_threads = 1024, min_blocks = 2)]
pub unsafe fn dense_sums(grid: &mut Grid, rounds: u32, faults: Global<u32>) {
    sum_loop(grid, rounds, faults);
}

#[inline(always)]
fn sum_loop(grid: &mut Grid, rounds: u32, faults: Global<u32>) {
    let (threads, mut excess) = (grid.threads() as f32, 0.0);
    for _ in 0..rounds {
        excess = grid.all_reduce(excess + 1.0, Sum) - threads;
    }
    report(faults, excess != 0.0);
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

#[inline(always)]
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
