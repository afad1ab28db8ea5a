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

/// The crews pass two numbers for each thread round the grid on several channels, which are more than the near rows hold.
/// Every block adds them up on the way. A channel of the grid's follows, which must not take the crews' memory.
#[kernel]
pub unsafe fn crew_relay(grid: &mut Grid, rounds: u32, out: Global<u32>) {
    let (rank, blocks) = (grid.block().rank(), grid.blocks());
    let total = grid.crews_after(
        1,
        || (),
        |crews| {
            let (me, width, mut total) = (crews.group().thread_rank(), crews.group().threads(), 0);
            for _ in 0..5 {
                let mut pairs = crews.channel::<[u32; 2]>((blocks * width) as usize, 0..blocks);
                let mut sums =
                    crews.sum_channel::<u32>(width as usize + 1, 0..blocks, 0..blocks, 0);
                let own = [Some(me), (me == 3).then_some(width)];
                for round in 0..rounds {
                    pairs.send(|out| out.set(rank * width + me, [rank, round + me]));
                    let [pair, nothing] = pairs.receive_with(|input| {
                        input.get([Some((rank + 1) % blocks * width + me), None])
                    });
                    assert!(pair == [(rank + 1) % blocks, round + me] && nothing == [0; 2]);
                    sums.send(|out| out.add_each(own, [pair[1], 1]));
                    let [sum, count] = sums.receive_with(|input| input.get(own));
                    assert!(sum == blocks * (round + me));
                    total += count;
                }
            }
            total
        },
    );
    let mut totals = grid.channel::<u32>(blocks as usize, 0..blocks);
    let is_counter = grid.block().thread_rank() == 32 + 3;
    totals.send(|out| {
        total.filter(|_| is_counter).into_iter().for_each(|total| out.set(rank, total))
    });
    let [next] = totals.receive_at([(rank + 1) % blocks]);
    if is_counter {
        out.set(rank, next);
    }
}

/// This file, for finding the marks.
#[cfg(not(target_arch = "nvptx64"))]
pub const SOURCE: &str = include_str!("channels.rs");
