//! The rules of mbarriers and bulk copies.

use crate::rig::{assert_says, every_kind, finding, load};
use gridsync_device::{Block, Input, Mbarriers, Shared, bulk, kernel};
use gridsync_launch::{FindingKind, Result};

/// Loads two tiles in turn, and waits for the first `waits`.
#[kernel(min_arch = 90)]
unsafe fn loads(block: Block, room: Mbarriers<1>, tile: Shared<u32, 4>, x: Input<u32>, waits: u32) {
    let [mut landed] = room.init(block, [1]);
    for turn in 0..2 {
        if block.thread_rank() == 0 {
            // SAFETY: met if `waits` is 2. Otherwise the simulator reports it.
            unsafe { bulk::load(*tile, x, &landed) }; // @load
        }
        if turn < waits {
            landed.wait();
        }
        block.sync();
    }
}

#[test]
fn a_block_may_not_end_with_a_load_in_flight() -> Result<()> {
    for device in every_kind() {
        let (launcher, x) = (load(&device, loads()).blocks(2).threads(33), device.zeros(4)?);
        launcher.launch((&x, 2))?;
        let found = finding(launcher.launch((&x, 1)));
        assert_eq!(found.kind, FindingKind::Rule);
        assert_says(&found, "its block has ended without waiting", &["load"]);
    }
    Ok(())
}

/// Thread 0 completes two phases. If `looks`, another thread sees the first complete.
#[kernel(min_arch = 80)]
unsafe fn two_phases(block: Block, room: Mbarriers<1>, looks: u32) {
    let [barrier] = room.init(block, [1]);
    if block.thread_rank() == 0 {
        barrier.arrive();
    } else if looks != 0 {
        while !barrier.test() {}
    }
    block.sync();
    if block.thread_rank() == 0 {
        barrier.arrive(); // @again
    }
}

#[test]
fn someone_sees_each_phase_complete_before_the_next() -> Result<()> {
    for device in every_kind() {
        let launcher = load(&device, two_phases()).blocks(1).threads(2);
        launcher.launch((1,))?;
        let found = finding(launcher.launch((0,)));
        assert_eq!(found.kind, FindingKind::Rule);
        assert_says(&found, "no wait or test has seen phase 0 complete", &["again"]);
    }
    Ok(())
}
