//! Calls that deal a buffer to the whole grid, made by a part of it.

use crate::rig::{assert_says, every_kind, finding, load};
use gridsync_device::{Block, Grid, Input, OnChip, Output, Sum, Tasks, kernel};
use gridsync_launch::{FindingKind, Result};

#[kernel(threads = 64)]
unsafe fn in_a_crew(grid: &mut Grid, call: u32, x: Input<u32>, y: Output<u32>) {
    // What the whole grid does is no excuse.
    let count = x.share().count();
    y.fill(|_| count as u32);
    let loaded = OnChip::<u32, 1, 2>::load(x, y, None);
    grid.crews_after(
        1,
        || {},
        |_| match call {
            0 => y.fill(|_| 1),                                              // @fill
            1 => y.update(|_, old| old + 1),                                 // @update
            2 => drop(OnChip::<u32, 1, 2>::load(x, y, None).reduce(0, Sum)), // @load
            3 => drop(OnChip::<u32, 1, 2>::load_padded(x, y, 0)),            // @padded
            4 => loaded.store(),                                             // @store
            _ => drop(x.share().sum::<u32>()),                               // @share
        },
    );
}

#[test]
fn a_crew_covers_only_part_however_the_buffer_was_made() -> Result<()> {
    for device in every_kind() {
        let launcher = load(&device, in_a_crew()).blocks(2);
        // The crews own nothing of the shorter.
        for len in [32, 128] {
            let x = device.zeros(len)?;
            let mut outputs =
                [device.zeros(len)?, device.upload(&vec![7; len])?, device.uninitialized(len)?];
            for (call, mark) in (0..).zip(["fill", "update", "load", "padded", "store", "share"]) {
                let found = finding(launcher.launch((call, &x, &mut outputs[call as usize % 3])));
                assert_eq!(found.kind, FindingKind::Rule);
                assert_says(&found, "first threads 0-31 of block 0", &[mark]);
            }
        }
    }
    Ok(())
}

#[kernel(threads = 8)]
unsafe fn in_a_task(_: Block, tasks: Tasks, y: Output<u32>) {
    tasks.run(1, |_| y.fill(|_| 1)); // @task
}

#[kernel(threads = 8)]
unsafe fn in_first_blocks(block: Block, blocks: u32, y: Output<u32, 2>) {
    if block.rank() < blocks {
        y.fill(|_| 1); // @blocks
    }
}

#[test]
fn a_task_or_some_blocks_cover_only_part() -> Result<()> {
    for device in every_kind() {
        let found = finding(load(&device, in_a_task()).blocks(3).launch((&mut device.zeros(99)?,)));
        assert_says(&found, "only part of `y` (argument 1)", &["task"]);
        let launcher = load(&device, in_first_blocks()).blocks(3);
        let found = finding(launcher.launch((2, &mut device.zeros(33)?)));
        assert_says(
            &found,
            "1 that have a share did not make the call, first thread 0 of block 2",
            &["blocks"],
        );
        // The others own nothing, and a kernel may leave an output alone.
        launcher.launch((2, &mut device.zeros(32)?))?;
        launcher.launch((0, &mut device.zeros(33)?))?;
    }
    Ok(())
}

/// Each thread writes its share, but not all in one way or equally often.
#[kernel(threads = 8)]
unsafe fn each_in_its_way(block: Block, y: Output<u32>) {
    match block.thread_rank() {
        0 => y.fill(|_| 1),
        rank => (0..rank).for_each(|_| y.update(|_, _| 1)),
    }
}

#[test]
fn threads_may_cover_their_shares_in_different_ways() -> Result<()> {
    for device in every_kind() {
        let mut y = device.zeros(99)?;
        load(&device, each_in_its_way()).launch((&mut y,))?;
        assert_eq!(y.to_vec()?, [1; 99]);
    }
    Ok(())
}
