//! Kernels in which some threads wait for long, while others pass many waits of their own.

use gridsync_device::{
    Acquire, Block, Global, Grid, Input, Pipeline, Release, kernel, sleep, wait_until,
};

/// The nanoseconds of work between two of those waits.
const WORK: u32 = 500_000;

/// The crews cross `rounds` barriers while they hold their first tile, and the producer waits for its slot.
#[kernel(min_arch = 90, threads = 64)]
pub unsafe fn crew_holds_a_tile(
    grid: &mut Grid,
    x: Input<u32>,
    rounds: u32,
    pipeline: &mut Pipeline<u32, 2>,
) {
    pipeline.run_with_crews(
        grid,
        |producer| producer.stream(x),
        |tiles, crews| {
            let _held = tiles.receive();
            for _ in 0..rounds {
                sleep(WORK);
                crews.sync();
            }
        },
    );
}

/// The first group of two blocks crosses `rounds` barriers, and then the grid one. Unless it `joins`, that group
/// returns instead.
#[kernel(threads = 32)]
pub unsafe fn slow_group(grid: &mut Grid, rounds: u32, joins: u32) {
    let is_slow = grid.groups_of(2, |group| {
        for _ in 0..if group.rank() == 0 { rounds } else { 0 } {
            sleep(WORK);
            group.sync();
        }
        group.rank() == 0
    });
    if !is_slow || joins != 0 {
        grid.sync();
    }
}

/// Two blocks take turns to raise a word to `turns`, with no work between, and a third waits for the end.
#[kernel(threads = 1)]
pub unsafe fn quick_turns(block: Block, word: Global<u32>, turns: u32) {
    // Each release pairs with the next acquire.
    let word = word.atomic(0);
    if block.rank() == 2 {
        return wait_until(|| word.load(Acquire) == turns);
    }
    for turn in (block.rank()..turns).step_by(2) {
        wait_until(|| word.load(Acquire) == turn);
        word.store(turn + 1, Release);
    }
}
