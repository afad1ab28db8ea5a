//! Kernels that are wrong, each in one way. A comment `// @name` marks a line that a test expects
//! in a report.

use gridsync_device::{
    Block, Global, Grid, Input, Mbarriers, Output, Relaxed, Shared, Sum, atomic::Atomic, kernel,
};

/// This file, for finding the marks.
#[cfg(not(target_arch = "nvptx64"))]
pub const SOURCE: &str = include_str!("failure.rs");

/// The block `skipper` makes one barrier fewer than the three that the others make.
#[kernel]
pub unsafe fn skips_a_barrier(grid: &mut Grid, skipper: u32) {
    grid.sync();
    grid.sync();
    if grid.block().rank() != skipper {
        grid.sync(); // @third
    }
}

/// The block `leaver` returns before an all-reduce.
#[kernel]
pub unsafe fn returns_early(grid: &mut Grid, leaver: u32, out: Output<u32>) {
    if grid.block().rank() != leaver {
        let count = grid.all_reduce(1, Sum); // @reduce
        out.fill(|_| count);
    }
}

/// One thread reads past the end, and then all go round a loop that only a failure can end.
#[kernel]
pub unsafe fn reads_too_far(grid: &mut Grid, x: Input<u32>, culprit: u32) {
    let index = if grid.thread_rank() == culprit as usize { x.len() } else { 0 };
    let value = x.get(index); // @index
    while grid.all_reduce(value, Sum) != u32::MAX {
        grid.sync();
    }
}

/// Crosses barriers until it is stopped.
#[kernel]
pub unsafe fn runs_for_ever(grid: &mut Grid) {
    loop {
        grid.sync();
    }
}

/// Two stages, with or without the barrier between them.
#[kernel]
pub unsafe fn two_stages(grid: &mut Grid, slots: Global<u32>, out: Output<u32>, barrier: u32) {
    slots.set(grid.thread_rank(), 7); // @write
    match barrier {
        0 => grid.sync(),
        1 => drop(grid.all_reduce(0u32, Sum)),
        _ => {}
    }
    out.fill(|i| slots.get(slots.len() - 1 - i)); // @read
}

/// Reads a neighbour's shared element with no barrier.
#[kernel]
pub unsafe fn races_in_shared(block: Block, tile: Shared<u32, 64>) {
    tile.set(block.thread_rank(), 1);
    block.warp().sync();
    tile.get(63 - block.thread_rank() as usize);
}

/// Reads a counter that other threads may still be adding to.
#[kernel]
pub unsafe fn reads_a_live_counter(_: Block, counter: Global<u32>) {
    counter.atomic(0).add(1, Relaxed);
    counter.get(0);
}

/// Half a block takes one barrier, and half another.
#[kernel]
#[allow(clippy::if_same_then_else)]
pub unsafe fn diverges(block: Block) {
    if block.thread_rank() < 32 {
        block.sync(); // @left
    } else {
        block.sync(); // @right
    }
}

/// The second warp of block 1 returns before a block barrier.
#[kernel]
pub unsafe fn half_returns(block: Block) {
    if block.rank() != 1 || block.thread_rank() < 32 {
        block.sync(); // @half
    }
}

/// Shuffles from lane `from`, after the lanes from `present` up have returned.
#[kernel]
pub unsafe fn shuffles(block: Block, present: u32, from: u32) {
    if block.thread_rank() < present {
        block.warp().shuffle(1u32, from);
    }
}

/// Spins on a flag that nobody sets.
#[kernel]
pub unsafe fn spins(_: Block, flag: Global<u32>) {
    while flag.atomic(0).load(Relaxed) == 0 {} // @spin
}

/// Writes through an address that is in no buffer.
#[kernel]
pub unsafe fn writes_anywhere(_: Block, address: u64) {
    // SAFETY: not met. Only the simulator is given this kernel, and it checks the address.
    unsafe { Atomic::<u32>::at(address) }.store(1, Relaxed);
}

/// In block 1, the second warp fails, and the first waits for it at a named barrier. If `x` is empty
/// it panics, and otherwise it waits for an arrival that never comes.
#[kernel(min_arch = 80)]
pub unsafe fn strands_a_warp(block: Block, room: Mbarriers<1>, x: Input<u32>) {
    let [mut never] = room.init(block, [1]);
    if block.rank() == 1 && block.warp().rank() == 1 {
        x.get(0); // @stranding index
        never.wait(); // @stranding wait
    }
    block.barrier::<9, 64>().sync();
}
