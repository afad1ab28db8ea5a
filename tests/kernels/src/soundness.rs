//! Safe code that uses the library in ways that it was not meant for.

use crate::timed::report;
use core::mem::forget;
use gridsync_device::{
    Block, Cluster, Global, Grid, Input, LastBlock, Pipeline, Sum, Tasks, TileOutput, WarpGroup,
    kernel, sleep,
};

/// Groups of two warps are divided again, into groups of four. The first inner group is quick, and goes
/// back to its outer groups while the others are still at work. With `both`, it uses them meanwhile.
#[kernel(max_threads = 1024)]
pub unsafe fn nested_groups(block: Block, both: u32, faults: Global<u32>) {
    let count = |group: &WarpGroup, rounds| {
        for round in 1..=rounds {
            report(faults, group.all_reduce(round, Sum) != round * group.threads());
        }
    };
    block.warp_groups_of(block.threads() / 256, |outer| {
        block.warp_groups_of(block.threads() / 128, |inner| {
            count(inner, 1 + 3 * inner.rank());
            count(outer, both);
        });
        // A scan's last read must not meet a group's first result.
        report(faults, block.scan(1, Sum).inclusive != block.thread_rank() + 1);
        count(outer, 3);
    });
}

/// The token of a barrier is forgotten, and another barrier follows.
pub const FORGET_AND_GO_ON: u32 = 0;
/// It is forgotten at the kernel's end.
pub const FORGET_BARRIER: u32 = 1;
/// Block 0 forgets the token of a reduction at the kernel's end.
pub const FORGET_REDUCTION: u32 = 2;

/// Forgets a token. The sum is of sevens, unlike that of any other test.
#[kernel]
pub unsafe fn forgets_an_arrival(grid: &mut Grid, how: u32) {
    if how == FORGET_REDUCTION {
        let first = grid.block().rank() == 0;
        let reduction = grid.arrive_with(7u32, Sum);
        return if first { forget(reduction) } else { drop(reduction) };
    }
    forget(grid.arrive());
    if how == FORGET_AND_GO_ON {
        grid.sync(); // @second arrival
    }
}

/// Each block writes, forgets its arrival, and after the next barrier reads what the other block wrote.
#[kernel(min_arch = 90)]
pub unsafe fn forgets_in_a_cluster(
    block: Block,
    cluster: &mut Cluster,
    slots: Global<u32>,
    faults: Global<u32>,
) {
    forget(cluster.arrive());
    if block.thread_rank() == 0 {
        sleep(2000 * cluster.rank());
        slots.set(block.rank(), 1);
    }
    cluster.sync();
    report(faults, slots.get(block.rank() as usize ^ 1) != 1);
    forget(cluster.arrive());
}

/// Block 1 forgets its handles. The others drop the first, and run the tasks.
#[kernel]
pub unsafe fn forgets_its_handles(block: Block, last: LastBlock, tasks: Tasks) {
    if block.rank() == 1 {
        return forget((last, tasks));
    }
    tasks.run(9, |_| {});
}

/// Stores tiles of 1, 2, 3 and so on, all with turn 0. Their lengths take the engine and the tail in turn.
#[kernel(min_arch = 90)]
pub unsafe fn repeats_a_turn(
    block: Block,
    pipeline: &mut Pipeline<u32, 4>,
    tiles: u32,
    y: TileOutput<u32>,
) {
    let room = pipeline.slot_len();
    pipeline.run(
        |producer| {
            for tile in 1..=tiles {
                let slot = producer.acquire();
                for index in (block.thread_rank() as usize..room).step_by(32) {
                    slot.set(index, tile);
                }
                slot.publish(0, room - (tiles - tile) as usize % 2);
            }
        },
        |consumer, _| {
            while let Some(tile) = consumer.receive() {
                tile.store(y);
            }
        },
    );
}

/// The ways in which [`fails_before_publishing`] publishes.
pub const PUBLICATIONS: u32 = 7;

/// The last thread of block 1 panics, as `x` is empty. Any block that then gets past a wait for block 1
/// counts itself in `passed`.
#[kernel]
pub unsafe fn fails_before_publishing(
    grid: &mut Grid,
    x: Input<u32>,
    how: u32,
    words: Global<u32>,
    passed: Global<u32>,
) {
    let block = grid.block();
    let work = || {
        if block.rank() == 1 && block.thread_rank() + 1 == block.threads() {
            x.get(0);
        }
    };
    if how < 4 {
        work();
    }
    match how {
        0 => grid.sync(),
        1 => drop(grid.all_reduce(1, Sum)),
        2 => drop(grid.scan(1, Sum)),
        3 => drop(grid.arrive_with(1, Sum)),
        4 => {
            let mut signals = grid.signals(words);
            work();
            if block.rank() == 1 {
                signals.flag(0).set();
            }
            signals.flag(0).wait();
        }
        // Block 1 stays for the round, or leaves before it.
        _ => grid.roster(|roster| {
            work();
            if how == 5 || block.rank() != 1 {
                roster.sync();
            }
        }),
    }
    report(passed, block.rank() != 1);
}

/// The same for the forms that need no co-residency: task 0 fails if `in_task`, and otherwise block 1.
#[kernel]
pub unsafe fn fails_before_finishing(
    block: Block,
    last: LastBlock,
    tasks: Tasks,
    x: Input<u32>,
    in_task: u32,
    passed: Global<u32>,
) {
    let fail_if = |chosen: bool| {
        if chosen && block.thread_rank() + 1 == block.threads() {
            x.get(0);
        }
    };
    tasks.run(in_task * 4, |task| {
        fail_if(task.number() == 0);
        if task.number() > 0 {
            task.wait_for(0);
            report(passed, true);
        }
    });
    fail_if(block.rank() == 1);
    report(passed, last.arrive());
}

/// This file, for finding the marks.
#[cfg(not(target_arch = "nvptx64"))]
pub const SOURCE: &str = include_str!("soundness.rs");
