#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(asm_experimental_arch))]

#[path = "../src"]
pub mod kernels {
    pub mod atomics;
    pub mod barrier;
    pub mod instructions;
    pub mod meeting;
    pub mod memory;
    pub mod timed;
}

use gridsync_device::{Block, Mbarriers, kernel};
use kernels::*;

/// The mbarriers of those kernels need sm_90.
#[kernel(min_arch = 80)]
pub unsafe fn one_phase(block: Block, room: Mbarriers<1>) {
    let [mut barrier] = room.init(block, [block.threads()]);
    barrier.arrive();
    barrier.wait();
}
