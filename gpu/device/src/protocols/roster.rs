//! A barrier from which blocks drop out.
//!
//! One 64-bit word counts arrivals in its high half, and departures in two fields of its low half.
//!
//! 1. A round needs an arrival from each block that was present when the last one ended.
//! 2. A block leaves by one add, which is both its arrival and its departure. It does not wait.
//! 3. Even and odd rounds count departures in different fields. No block is more than a round ahead,
//!    so a poll that sees a round complete also sees exactly who has left up to that round.
//! 4. The last block to leave zeroes the word.
//!
//! For an all-reduce, each block writes its total to its column of a table, crosses, and folds the columns of
//! those that remain. Two tables take turns. A block that leaves first notes how many all-reduces it stayed for.

use super::{annex, lanes::Lanes, round::Voice};
use crate::{
    abi::{Annex, Awaited, Launch, MAX_BLOCKS, MAX_WORDS, Wait, workspace},
    instr::{self, Acquire, Arithmetic, GpuScope, Relaxed, Release, Site, position},
    memory::{Atomic, Indices},
    ops::{Operator, words},
    wait::{Watch, failure},
};
use bytemuck::Pod;

const ARRIVAL: u64 = 1 << 32;

/// One thread's count of the blocks that remain.
#[derive(Debug)]
pub(crate) struct Attendance {
    pub(crate) watch: Watch,
    wait: Wait,
    /// The blocks that crossed the last barrier.
    pub(crate) present: u32,
    /// In thread 0: the arrivals of all the rounds so far. Wraps.
    arrivals: u32,
    /// In thread 0: the departures in rounds of the last round's parity.
    departed: u32,
    /// The all-reduces so far.
    reductions: u64,
}

#[cfg_attr(gpu, inlined)]
impl Attendance {
    /// Every thread of the grid calls it after a barrier, which follows the zeroing of the word by an
    /// earlier roster.
    pub(crate) fn begin(watch: Watch) -> Self {
        if position::thread() == 0 {
            failure::note_dropped_out(watch.launch(), false);
            // Relaxed: the first round publishes it.
            stays(watch.launch(), position::block()).write::<Relaxed>(u64::MAX);
        }
        let blocks = position::blocks();
        let wait = Wait { awaited: Awaited::Roster, round: 0, first: 0, blocks };
        Self { watch, wait, present: blocks, arrivals: 0, departed: 0, reductions: 0 }
    }

    pub(crate) fn sync(&mut self, site: Site) {
        self.wait.round = self.wait.round.wrapping_add(1);
        let (scratch, waiting) = (self.watch.scratch, self.watch.begin_wait(self.wait, site));
        self.present = scratch.announce(0, || Voice::of(scratch).say(|| self.cross()).unwrap_or(0));
        waiting.end();
        self.watch.leave_if_told(self.wait, site);
    }

    /// Every thread of the blocks that remain calls it.
    pub(crate) fn all_reduce<T: Pod, O: Operator<T>>(
        &mut self,
        value: T,
        operator: O,
        site: Site,
    ) -> T {
        let (scratch, launch) = (self.watch.scratch, *self.watch.launch());
        self.reductions += 1;
        let reductions = self.reductions;
        let slot = |word: usize, block: u32| {
            let row = (reductions % 2) * MAX_WORDS as u64 + word as u64;
            let offset =
                workspace::ROSTER_VALUES + 4 * (row * u64::from(MAX_BLOCKS) + u64::from(block));
            // SAFETY: within the annex, and only accessed through this closure.
            unsafe { Atomic::<u32>::at(annex::address(&launch, Annex::Roster) + offset) }
        };
        // Relaxed, here and below: the round between orders the writes before the reads.
        let total = scratch.reduce(value, operator);
        if position::thread() == 0 {
            for word in 0..words::count::<T>() {
                slot(word, position::block()).write::<Relaxed>(words::word(total, word));
            }
        }
        self.sync(site);

        let (warp, mut result) = (Lanes::current(), None);
        if warp.rank() == 0 {
            for block in Indices::new(warp.lane(), warp.size(), self.wait.blocks as usize) {
                let theirs: T = words::assemble(|word| slot(word, block as u32).read::<Relaxed>());
                if stays(&launch, block as u32).read::<Relaxed>() >= reductions {
                    result = Some(result.map_or(theirs, |mine| operator.combine(mine, theirs)));
                }
            }
            result = warp.fold_some(result, operator);
        }
        // The caller's own block is among those that remain, so there is a result.
        scratch.announce(0, || operator.finish(result.unwrap_or(total)))
    }

    /// Thread 0's part of a round. Gives the number of blocks that remain.
    fn cross(&mut self) -> u32 {
        let (word, goal) = (self.word(), self.arrivals.wrapping_add(self.present));
        // Release: publishes what the block wrote before its barrier. Pairs with the fence below.
        word.combine::<Release>(Arithmetic::Add, ARRIVAL);
        self.watch.heartbeat(instr::cycles(), self.wait, self.wait.round);
        let mut seen = 0;
        self.watch.leave_unless(self.watch.waiter.until(self.wait, || {
            seen = word.read::<Relaxed>();
            ((seen >> 32) as u32).wrapping_sub(goal) as i32 >= 0
        }));
        // Acquire: pairs with the releases above and in `leave`, whose adds form one sequence.
        instr::fence::<Acquire, GpuScope>();
        let departed = departures(seen, self.wait.round);
        self.arrivals = goal;
        // Wrapping: after a failure the word can hold anything.
        self.wait.blocks.wrapping_sub(departed + core::mem::replace(&mut self.departed, departed))
    }

    /// Every thread of the block calls it.
    pub(crate) fn leave(self, site: Site) {
        let _at = instr::attribute(site);
        instr::block_barrier();
        let depart = || {
            // Relaxed: the add publishes it. A block in an earlier round may see either value.
            stays(self.watch.launch(), position::block()).write::<Relaxed>(self.reductions);
            let departure = 1 << field(self.wait.round.wrapping_add(1));
            // Release: publishes what the block wrote before its barrier. Pairs with the fence in
            // `cross`.
            let old = self.word().fetch::<Release>(Arithmetic::Add, ARRIVAL + departure);
            if departures(old, 0) + departures(old, 1) + 1 == self.wait.blocks {
                // Relaxed: each block's last access to the word was the add that this one followed.
                self.word().write::<Relaxed>(0);
            }
            failure::note_dropped_out(self.watch.launch(), true);
        };
        if position::thread() == 0 {
            Voice::of(self.watch.scratch).say(depart);
        }
    }

    fn word(&self) -> Atomic<u64> {
        // SAFETY: the launcher provides the word, and it is only accessed through this function.
        unsafe { Atomic::at(self.watch.launch().workspace + workspace::ROSTER) }
    }
}

/// How many all-reduces the block stays for.
#[cfg_attr(gpu, inline(always))]
fn stays(launch: &Launch, block: u32) -> Atomic<u64> {
    let start = annex::address(launch, Annex::Roster);
    // SAFETY: within the annex, and only accessed through this function.
    unsafe { Atomic::at(start + workspace::ROSTER_STAYS + 8 * u64::from(block)) }
}

/// The lowest bit of the field that counts this round's departures.
#[cfg_attr(gpu, inline(always))]
fn field(round: u32) -> u32 {
    16 * (round % 2)
}

#[cfg_attr(gpu, inline(always))]
fn departures(word: u64, round: u32) -> u32 {
    word as u32 >> field(round) & 0xffff
}
