//! The loops that the benchmarks time. Each has its twin in `benches/baselines`, and counts wrong
//! values in `faults`.

use gridsync_device::{Global, Grid, Max, Relaxed, Sum, kernel};

#[inline(always)]
pub(crate) fn report(faults: Global<u32>, wrong: bool) {
    if wrong {
        faults.atomic(0).add(1, Relaxed);
    }
}

/// Barriers alone.
#[kernel(max_threads = 1024, min_blocks = FULL)]
pub unsafe fn barriers(grid: &mut Grid, rounds: u32) {
    for _ in 0..rounds {
        grid.sync();
    }
}

/// Blocks of 1024 threads that fill a multiprocessor of the benchmarks' cards. Older ones ignore it.
const FULL: u32 = 2;

/// Each thread writes a slot, crosses, and reads the next block's. Two sets of slots take turns.
#[kernel(max_threads = 1024, min_blocks = FULL)]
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
#[kernel(max_threads = 1024, min_blocks = FULL)]
pub unsafe fn sums(grid: &mut Grid, rounds: u32, faults: Global<u32>) {
    let (threads, mut excess) = (grid.threads() as f32, 0.0);
    for _ in 0..rounds {
        excess = grid.all_reduce(excess + 1.0, Sum) - threads;
    }
    report(faults, excess != 0.0);
}

/// Maxima, each one above the last, from below zero. A different thread has it each time.
#[kernel(max_threads = 1024, min_blocks = FULL)]
pub unsafe fn maxima(grid: &mut Grid, rounds: u32, faults: Global<u32>) {
    let (me, mut largest) = (grid.thread_rank() as u32, -100.0);
    for round in 0..rounds {
        let raised = me == round.wrapping_mul(37) % 4096;
        largest = grid.all_reduce(if raised { largest + 1.0 } else { largest }, Max);
    }
    report(faults, largest != rounds as f32 - 100.0);
}
