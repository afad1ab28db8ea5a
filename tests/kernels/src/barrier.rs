//! The grid barrier.

use crate::meeting::Meeting;
use bytemuck::{Pod, Zeroable};
use gridsync_device::{
    Backoff, Block, Global, Grid, GridBarrier, Input, Output, Relaxed, Shared, Sum, kernel, sleep,
};

/// How to run [`ring`].
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Ring {
    /// The number of rounds.
    pub rounds: u32,
    /// Added to each round's number, so that a launch cannot pass on an earlier one's values.
    pub offset: u32,
    /// One of the `CROSS_` constants.
    pub crossing: u32,
    /// Nanoseconds for which a different block sleeps in each round.
    pub late_block: u32,
    /// Nanoseconds for which the last warp of each block sleeps.
    pub late_warp: u32,
    /// 0 spins, 1 sleeps, 2 backs off exponentially.
    pub backoff: u32,
}

/// By `sync`.
pub const CROSS_WHOLE: u32 = 0;
/// By `arrive` and `wait`, with a block reduction between.
pub const CROSS_SPLIT: u32 = 1;
/// By `all_reduce_and_sync`.
pub const CROSS_REDUCING: u32 = 2;
/// By a block barrier alone, which is wrong.
pub const CROSS_NOT: u32 = 3;

/// In round r each thread writes r to its slot, crosses, expects r in the next block's slot, and
/// crosses again. It reads by a plain load too, which the L1 cache could serve from the round before.
///
/// With no bound on its blocks, it has the all-reduce in two levels.
#[kernel(max_threads = 1024, min_blocks = 0)]
pub unsafe fn ring(grid: &mut Grid, slots: Global<u32>, faults: Global<u32>, how: Ring) {
    let (block, me) = (grid.block(), grid.thread_rank());
    let next = (me + block.threads() as usize) % grid.threads();
    grid.set_backoff(match how.backoff {
        0 => Backoff::Spin,
        1 => Backoff::Sleep { nanoseconds: 200 },
        _ => Backoff::Exponential { first: 32, longest: 4096 },
    });
    let mut wrong = 0;
    for step in 0..2 * how.rounds {
        let (round, writing) = (how.offset + step / 2 + 1, step % 2 == 0);
        if block.rank() == step % grid.blocks() && how.late_block > 0 {
            sleep(how.late_block);
        }
        if block.thread_rank() + 32 >= block.threads() && how.late_warp > 0 {
            sleep(how.late_warp);
        }
        if writing {
            slots.set(me, round);
        } else if how.crossing == CROSS_NOT {
            wrong += u32::from(slots.get(next) != round);
        } else {
            // SAFETY: a barrier stands between this and every write of the slot.
            let cached = unsafe { slots.plain() }.get(next);
            wrong += u32::from(cached != round || slots.get(next) != round);
        }
        match how.crossing {
            CROSS_WHOLE => grid.sync(),
            CROSS_SPLIT => {
                let arrival = grid.arrive();
                wrong += u32::from(block.all_reduce(1, Sum) != block.threads());
                arrival.wait();
            }
            CROSS_REDUCING => {
                wrong += u32::from(grid.all_reduce_and_sync(1u32, Sum) != grid.threads() as u32);
            }
            _ => block.sync(),
        }
    }
    if wrong > 0 {
        faults.atomic(0).add(wrong, Relaxed);
    }
}

/// Some of the blocks meet at a barrier of their own.
#[kernel]
pub unsafe fn meet(
    grid: &mut Grid,
    words: Global<u32>,
    slots: Global<u32>,
    faults: Global<u32>,
    how: Meeting,
) {
    let block = grid.block();
    // SAFETY: every thread is here, and the host passes words that only this kernel has used.
    let wrong = unsafe {
        how.attend(
            [block.rank(), block.thread_rank(), block.threads()],
            || GridBarrier::new(words, how.blocks),
            |slot, value| slots.set(slot, value),
            |slot| slots.get(slot),
        )
    };
    if wrong > 0 {
        faults.atomic(0).add(wrong, Relaxed);
    }
}

/// Counts the blocks, with the longest backoff, and ends at once. The last block comes late.
#[kernel]
pub unsafe fn count_and_exit(grid: &mut Grid, count: Global<u32>, faults: Global<u32>) {
    grid.set_backoff(Backoff::Sleep { nanoseconds: u32::MAX });
    let (block, blocks) = (grid.block(), grid.blocks());
    if block.thread_rank() == 0 {
        sleep(if block.rank() + 1 == blocks { 2000 } else { 0 });
        count.atomic(0).add(1, Relaxed);
    }
    grid.sync();
    if block.thread_rank() == 0 && count.get(0) % blocks != 0 {
        faults.atomic(0).add(1, Relaxed);
    }
}

/// The shape that makes rustc copy a barrier: a guarded load, the barrier, a guarded store.
#[kernel]
pub unsafe fn guarded_reverse(block: Block, x: Input<u32>, y: Global<u32>, tile: Shared<u32, 512>) {
    let (rank, first) = (block.thread_rank() as usize, block.rank() as usize * 512);
    let loaded = if first + rank < x.len() {
        tile.set(rank, x.get(first + rank));
        Some((x.len() - first).min(512))
    } else {
        None
    };
    block.sync();
    if let Some(count) = loaded {
        y.set(first + rank, tile.get(count - 1 - rank));
    }
}

/// The shape that makes LLVM copy a call, and with it a barrier: the same test on both sides of it.
#[kernel]
pub unsafe fn guarded_call(block: Block, y: Global<u32>) {
    #[inline(never)]
    fn meet(block: Block) {
        block.sync();
    }
    let is_odd = block.thread_rank() % 2 == 1;
    if is_odd {
        y.atomic(0).add(1, Relaxed);
    }
    meet(block);
    if is_odd {
        y.atomic(0).add(2, Relaxed);
    }
}

/// Each thread's position and the shapes, as the hardware gives them and as ranks.
#[kernel]
pub unsafe fn positions(grid: &mut Grid, out: Output<[[u32; 3]; 5]>) {
    let block = grid.block();
    let ranks = [block.warp().rank(), block.warp().lane(), block.warp().size()];
    out.fill(|_| [block.thread_position(), block.shape(), block.position(), grid.shape(), ranks]);
}
