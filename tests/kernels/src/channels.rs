//! Channels that are misused, and one of sums of floats.

use gridsync_device::{DynamicShared, Global, Grid, kernel};

/// Block 0 sends `sent` rounds to block 1, and the block `reader` receives `received`.
#[kernel]
pub unsafe fn lopsided(grid: &mut Grid, len: u64, sent: u32, reader: u32, received: u32) {
    let (block, mut channel) = (grid.block(), grid.channel::<u32>(len as usize, 1..2)); // @make
    for round in 0..if block.rank() == 0 { sent } else { 0 } {
        channel.send(|out| block.indices(1).for_each(|index| out.set(index, round))); // @send
    }
    for round in 0..if block.rank() == reader { received } else { 0 } {
        assert!(channel.receive_at([0]) == [round]); // @receive
    }
}

/// The first two blocks and the others pass a vector to and fro as sums, which gains a half in each round.
#[kernel]
pub unsafe fn stages(grid: &mut Grid, rounds: u32, out: Global<f32>, x: DynamicShared<f32>) {
    let (block, len, sides) = (grid.block(), x.len(), [0..2, 2..grid.blocks()]);
    let mut forth = grid.sum_channel(len, sides[0].clone(), sides[1].clone(), 1e6);
    let mut back = grid.sum_channel(len, sides[1].clone(), sides[0].clone(), 1e6);
    let share = 1.0 / sides[1].len() as f32;
    block.indices(len).for_each(|i| x.set(i, i as f32));
    for _ in 0..rounds {
        if block.rank() < 2 {
            forth.send(|out| block.indices(len).for_each(|i| out.add(i, x.get(i) / 2.0 + 0.25)));
            back.receive(*x);
        } else {
            forth.receive(*x);
            back.send(|out| block.indices(len).for_each(|i| out.add(i, x.get(i) * share)));
        }
    }
    if block.rank() == 0 {
        block.indices(len).for_each(|i| out.set(i, x.get(i)));
    }
}

/// This file, for finding the marks.
#[cfg(not(target_arch = "nvptx64"))]
pub const SOURCE: &str = include_str!("channels.rs");
