//! Finds the last block to get somewhere. Nobody waits, so the grid can have any size.
//!
//! One word counts arrivals in its low half, and blocks that ended without one in its high half. The
//! block that completes the count zeroes it, so every block must be counted once. Each notes in a flag that
//! it has been, and the kernel's entry counts one that has not, even if its handle was forgotten.

use super::round::Voice;
use crate::{
    abi::{Launch, workspace},
    instr::{self, AcqRel, Arithmetic, Relaxed, position},
    memory::{
        Atomic,
        scratch::{Flag, Scratch},
    },
    wait::failure,
};

const ABSENT: u64 = 1 << 32;

/// A block's place in the count.
const EARLY: u32 = 0;
const LAST: u32 = 1;
/// Last, but some blocks arrived and some did not.
const MIXED: u32 = 2;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Tally {
    workspace: u64,
    of_tasks: bool,
}

#[cfg_attr(gpu, inlined)]
impl Tally {
    /// The one for `LastBlock`, or the one for `Tasks`.
    ///
    /// # Safety
    /// `launch` is the kernel's first parameter, and a block barrier has followed the entry's first handle.
    pub(crate) unsafe fn new(launch: &Launch, of_tasks: bool) -> Self {
        Self { workspace: launch.workspace, of_tasks }
    }

    /// Counts the block, and tells whether it is the last. Every thread of the block calls it, once. If
    /// the block has failed, or is the last of a launch that has, they end here.
    #[track_caller]
    pub(crate) fn arrive(self) -> bool {
        let scratch = Scratch::again();
        let place = scratch.announce(0, || self.count(1));
        if scratch.is_leaving() {
            instr::exit();
        }
        is_last(place)
    }

    /// Counts the block, unless it has been. Thread 0 calls it alone, and learns whether the block is the
    /// last. One that `arrives` in this way has written nothing that the last must see.
    #[track_caller]
    pub(crate) fn settle(self, arrives: bool) -> bool {
        // Relaxed: only this thread has written it since the entry's barrier.
        Scratch::again().flag(self.flag()).read::<Relaxed>() == 0
            && is_last(self.count(if arrives { 1 } else { ABSENT }))
    }

    /// Thread 0's part.
    fn count(self, mark: u64) -> u32 {
        let scratch = Scratch::again();
        // AcqRel: releases what the block wrote before its barrier to the later adds, and acquires
        // from the earlier ones, which form one sequence.
        let add = || self.word().fetch::<AcqRel>(Arithmetic::Add, mark) + mark;
        let Some(word) = Voice::of(scratch).say(add) else { return EARLY };
        scratch.flag(self.flag()).write::<Relaxed>(1);
        let (arrived, absent) = (word as u32, (word >> 32) as u32);
        if arrived.wrapping_add(absent) < position::blocks() {
            return EARLY;
        }
        // An earlier launch that failed has left its own count in the word.
        // Relaxed: the end of that launch ordered its write before this.
        if failure::status(self.workspace).read::<Relaxed>() != 0 {
            failure::stop_block();
            return EARLY;
        }
        // Relaxed: every other block's one access came before the add above.
        self.word().write::<Relaxed>(0);
        if arrived == 0 || absent == 0 { LAST } else { MIXED }
    }

    fn flag(self) -> Flag {
        if self.of_tasks { Flag::Tasks } else { Flag::LastBlock }
    }

    fn word(self) -> Atomic<u64> {
        let offset = if self.of_tasks { workspace::TASKS_LEFT } else { workspace::LAST_BLOCK };
        // SAFETY: the launcher provides the word, and it is only accessed through this function.
        unsafe { Atomic::at(self.workspace + offset) }
    }
}

#[cfg_attr(gpu, inline(always))]
#[track_caller]
fn is_last(place: u32) -> bool {
    assert!(place != MIXED, "some blocks ended without arriving at their `LastBlock`");
    place == LAST
}
