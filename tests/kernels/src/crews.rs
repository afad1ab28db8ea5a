//! Crews: some warps of each block in the grid's collectives.

use crate::timed::report;
use gridsync_device::{
    Global, Grid, Input, Pipeline, Relaxed, Shared, Sum, kernel, sleep, wait_until,
};

/// The grid, the crews after `warps` warps, and the grid again take turns at the collectives. The other warps
/// wait for their crew meanwhile. `slots` has two elements for each thread, and one for a latch.
#[kernel(max_threads = 512)]
pub unsafe fn crew_rounds(
    grid: &mut Grid,
    warps: u32,
    rounds: u32,
    slots: Global<u32>,
    faults: Global<u32>,
    vector: Shared<u32, 37>,
    done: Shared<u32, 1>,
) {
    let (block, blocks, mut wrong) = (grid.block(), grid.blocks(), false);
    for turn in 0..2 {
        if block.thread_rank() == 0 {
            done.set(0, 0);
        }
        wrong |= grid.all_reduce_and_sync(1, Sum) != grid.threads();
        // Updates, since racecheck takes an atomic load or store of shared memory for an ordinary one.
        let others = || wait_until(|| done.atomic(0).compare_exchange(1, 1, Relaxed).is_ok());
        let made = grid.crews_after(warps, others, |crews| {
            let (me, all, crew) = (crews.thread_rank(), crews.threads(), crews.group());
            let (neighbour, later) =
                ((me + crew.threads() as usize + 1) % all, slots.part(all, all));
            let mut signals = crews.signals(slots.part(2 * all, 1));
            for round in turn * rounds..(turn + 1) * rounds {
                if (block.rank(), crew.thread_rank()) == (round % blocks, crew.threads() - 1) {
                    sleep(2000);
                }
                slots.set(me, round);
                crews.sync();
                wrong |= slots.get(neighbour) != round;
                later.set(me, round + 1);
                let count = blocks * (round + 1 - turn * rounds);
                signals.latch(0, count).count_down();
                signals.latch(0, count).wait();
                wrong |= later.get(neighbour) != round + 1;
                wrong |= crews.all_reduce_and_sync(1, Sum) != all;
                wrong |= crews.scan(1, Sum).inclusive != me + 1;
                crews.all_gather(*vector, |index| round + index as u32);
                crews.all_reduce_vector(*vector, Sum);
                wrong |= vector.get(me % 37) != blocks * (round + me as u32 % 37);
            }
            done.atomic(0).max(1, Relaxed);
        });
        wrong |= made.is_some() != (block.warp().rank() >= warps);
        grid.sync();
    }
    report(faults, wrong);
}

/// `sums` gets the sum of each round of the blocks' tiles of `x`. Block `leaver` skips the second. If it
/// `strands`, the producer of the next block waits at a named barrier for its crew, which comes only at the end.
#[kernel(min_arch = 90, max_threads = 512)]
pub unsafe fn crew_pipeline(
    grid: &mut Grid,
    x: Input<u32>,
    sums: Global<u32>,
    leaver: u32,
    strands: u32,
    pipeline: &mut Pipeline<u32, 2>,
) {
    let block = grid.block();
    let meet = || {
        if strands != 0 && block.rank() == leaver + 1 {
            block.try_barrier(9, block.threads()).unwrap().sync();
        }
    };
    pipeline.run_with_crews(
        grid,
        |producer| {
            meet();
            producer.stream(x);
        },
        |tiles, crews| {
            for round in 0..sums.len() {
                if (block.rank(), round) == (leaver, 1) {
                    return;
                }
                let mine = if strands == 0 {
                    let tile = tiles.receive().unwrap();
                    let half = tile.len() / 2;
                    let second: u32 =
                        crews.group().indices(half).map(|i| tile.part(half, half).get(i)).sum();
                    let first: u32 = block.warp().share(tile.part(0, half)).sum();
                    second + if block.warp().rank() == 1 { first } else { 0 }
                } else {
                    0
                };
                let sum = crews.all_reduce(mine, Sum); // @reduce
                if crews.thread_rank() == 0 {
                    sums.set(round, sum);
                }
            }
            meet();
        },
    );
}

/// This file, for finding the marks.
#[cfg(not(target_arch = "nvptx64"))]
pub const SOURCE: &str = include_str!("crews.rs");
