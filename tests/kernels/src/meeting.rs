//! Rounds of a `GridBarrier`. `../bare` has this file too, for an entry that gridsync does not launch.

use core::time::Duration;
use gridsync_device::{Backoff, GridBarrier, sleep};

/// Which blocks meet, and how.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
pub struct Meeting {
    /// The first block,
    pub first: u32,
    /// how many there are,
    pub blocks: u32,
    /// and how many others stand between each two.
    pub gap: u32,
    /// How many rounds they make.
    pub rounds: u32,
    /// One of the `BY_` constants.
    pub crossing: u32,
    /// How many of the last blocks never come.
    pub absent: u32,
    /// The deadline.
    pub milliseconds: u32,
}

/// By `sync`, spinning.
pub const BY_SYNC: u32 = 0;
/// By `arrive` and `wait`, with an exponential backoff.
pub const BY_HALVES: u32 = 1;
/// With an arrival more, which is forgotten.
pub const BY_FORGETTING: u32 = 2;
/// Not at all, which is wrong.
pub const BY_NOTHING: u32 = 3;

/// This file's text.
pub const SOURCE: &str = include_str!("meeting.rs");

impl Meeting {
    /// The part of one thread, which gives its number of wrong values. In each round it sets its slot to the round's number,
    /// crosses, and expects that in a slot of the next block. Two sets of slots take turns, and a different block is late
    /// each time.
    ///
    /// # Safety
    /// Every thread of the grid calls it, and `barrier` gives one for `self.blocks` blocks.
    pub unsafe fn attend(
        self,
        [block, thread, threads]: [u32; 3],
        barrier: impl FnOnce() -> GridBarrier,
        set: impl Fn(usize, u32),
        get: impl Fn(usize) -> u32,
    ) -> u32 {
        let (place, step) = (block.wrapping_sub(self.first), self.gap.saturating_add(1));
        let rank = place / step;
        if block < self.first || place % step != 0 || rank >= self.blocks - self.absent {
            return 0;
        }
        let mut barrier = barrier().with_deadline(Duration::from_millis(self.milliseconds.into()));
        if self.gap > 0 {
            // SAFETY: each of the blocks has a different one.
            barrier = unsafe { barrier.with_rank(rank) };
        }
        if self.crossing == BY_HALVES {
            barrier = barrier.with_backoff(Backoff::Exponential { first: 32, longest: 4096 });
        }
        let mut wrong = 0;
        for round in 1..self.rounds + 1 {
            let slot = |rank| (((round % 2 * self.blocks) + rank) * threads + thread) as usize;
            if rank == round % self.blocks {
                sleep(2000);
            }
            set(slot(rank), round);
            match self.crossing {
                BY_SYNC => barrier.sync(), // @sync
                BY_HALVES => {
                    let arrival = barrier.arrive();
                    wrong += u32::from(get(slot(rank)) != round);
                    arrival.wait();
                }
                BY_FORGETTING => {
                    core::mem::forget(barrier.arrive());
                    barrier.sync();
                }
                _ => {}
            }
            wrong += u32::from(get(slot((rank + 1) % self.blocks)) != round);
        }
        wrong
    }
}
