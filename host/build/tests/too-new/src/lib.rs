#![no_std]

use gridsync_device::{Block, Mbarriers, kernel};

#[kernel]
pub unsafe fn counts(block: Block, room: Mbarriers<1>) {
    let [barrier] = room.init(block, [2]);
    barrier.arrive_times(2);
}
