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

use gridsync_device::{Block, Global, Grid, Mbarriers, Sum, kernel};
use kernels::*;

/// The mbarriers of those kernels need sm_90.
#[kernel(min_arch = 80)]
pub unsafe fn one_phase(block: Block, room: Mbarriers<1>) {
    let [mut barrier] = room.init(block, [block.threads()]);
    barrier.arrive();
    barrier.wait();
}

/// The benchmarks' own stands among many long kernels.
#[kernel(max_threads = 1024)]
pub unsafe fn sums(grid: &mut Grid, rounds: u32, out: Global<f32>) {
    let total = (0..rounds).fold(0.0, |total, _| grid.all_reduce(total + 1.0, Sum));
    out.set(grid.thread_rank(), total);
}
