//! The forms that need no co-residency.

use crate::{hash, timed::report};
use gridsync_device::{Block, Global, LastBlock, Mbarriers, Relaxed, Sum, Tasks, kernel, sleep};

/// Each block writes `stamp`, and the last adds them all to `total`. Blocks from `present` up return
/// early. With `sync` zero, block 0 adds them in its place.
#[kernel]
pub unsafe fn last_adds(
    block: Block,
    last: LastBlock,
    slots: Global<u32>,
    total: Global<u32>,
    stamp: u32,
    present: u32,
    sync: u32,
) {
    if block.rank() >= present {
        return;
    }
    if block.thread_rank() + 1 == block.threads() {
        sleep(hash(stamp, block.rank()) % 2000);
        slots.set(block.rank(), stamp);
    }
    if if sync == 0 { block.rank() == 0 } else { last.arrive() } {
        let mine: u32 = block.indices(slots.len()).map(|i| slots.get(i)).sum();
        let all = block.all_reduce(mine, Sum);
        if block.thread_rank() == 0 {
            total.atomic(0).add(all, Relaxed);
        }
    }
}

/// The two tasks on which a task, other than the first, depends: a near one and any.
pub fn parents(task: u32) -> [u32; 2] {
    [task - 1 - hash(task, 0) % task.min(4), hash(task, 1) % task]
}

/// Each task hashes its parents' values. The task `rash` waits for itself or, if it is odd, for the
/// next. With `sync` zero, none waits.
#[kernel]
pub unsafe fn dependent(
    block: Block,
    tasks: Tasks,
    values: Global<u32>,
    seed: u32,
    rash: u32,
    sync: u32,
) {
    tasks.run(values.len() as u32, |task| {
        let (number, mut value) = (task.number(), seed);
        if number == rash {
            task.wait_for(number + rash % 2); // @rash
        }
        if number > 0 {
            let [near, far] = parents(number);
            if sync != 0 {
                task.wait_for_all(near..number);
                task.wait_for(far);
            }
            value = hash(values.get(near as usize), values.get(far as usize) ^ number);
        }
        if block.thread_rank() + 1 == block.threads() {
            values.set(number as usize, value);
        }
    });
}

/// Task 0 never finishes, as it waits on an mbarrier that nobody arrives on, after `late` long sleeps.
/// Task 1 can go on from what it published, and task 2 cannot.
#[kernel(min_arch = 80)]
pub unsafe fn stalls(
    block: Block,
    tasks: Tasks,
    room: Mbarriers<1>,
    late: u32,
    passed: Global<u32>,
) {
    let [mut never] = room.init(block, [1]);
    tasks.run(3, |task| match task.number() {
        0 => {
            task.publish();
            (0..late).for_each(|_| sleep(1_000_000));
            never.wait();
        }
        1 => {
            task.wait_for_published(0..1, 1);
            report(passed, block.thread_rank() == 0);
        }
        _ => task.wait_for(0),
    });
}

/// This file, for finding the marks.
#[cfg(not(target_arch = "nvptx64"))]
pub const SOURCE: &str = include_str!("tasks.rs");
