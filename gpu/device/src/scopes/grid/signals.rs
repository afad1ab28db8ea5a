//! Flags and counting latches, from block to block.
//!
//! Each is one word. A block signals by a block barrier and one thread's release. It waits by one
//! thread's polls and acquire fence, and a block barrier.

use super::{
    Grid,
    watch::{Speakers, Watch},
};
use crate::{
    abi::Wait,
    instr::{self, Acquire, Arithmetic, GpuScope, Relaxed, Release, Site},
    scopes::{
        memory::{Atomic, Global},
        position,
    },
};

/// Numbered flags and latches, from [`Grid::signals`]. A number serves as one or the other.
#[derive(Debug)]
pub struct Signals {
    watch: Watch,
    words: Global<u32>,
    /// The block's waits so far. Wraps.
    waits: u32,
}

impl Grid {
    /// Makes a flag or a latch of each of `words`, and clears them all, so the host never has to.
    /// Every thread of the grid calls it. It begins and ends with a [`sync`](Self::sync).
    #[inline(always)]
    #[track_caller]
    pub fn signals(&mut self, words: Global<u32>) -> Signals {
        let site = Site::here("grid.signals");
        self.team.sync(site);
        for index in self.indices(words.len()) {
            words.set(index, 0);
        }
        self.team.sync(site);
        Signals { watch: self.team.watch, words, waits: 0 }
    }
}

impl Signals {
    /// The flag `number`. Any thread calls it alone.
    ///
    /// # Panics
    /// If there is no such word.
    #[inline(always)]
    #[track_caller]
    pub fn flag(&mut self, number: u32) -> Flag<'_> {
        Flag(self.latch(number, 1))
    }

    /// The latch `number`, which opens once it has been counted down `count` times in all. To use it
    /// again, ask for it with a higher count. Any thread calls it alone.
    ///
    /// # Panics
    /// If there is no such word.
    #[inline(always)]
    #[track_caller]
    pub fn latch(&mut self, number: u32, count: u32) -> Latch<'_> {
        Latch { word: self.words.atomic(number as usize), number, count, signals: self }
    }
}

/// A flag that one block sets and any wait for, from [`Signals::flag`].
#[derive(Debug)]
#[must_use = "a flag does nothing until it is set or waited for"]
pub struct Flag<'signals>(Latch<'signals>);

impl Flag<'_> {
    /// Sets it, and publishes what the block has done. Every thread of the block calls it. It waits
    /// for no other block.
    #[inline(always)]
    #[track_caller]
    pub fn set(self) {
        self.0.signal(Site::here("flag.set"));
    }

    /// Waits until it is set. Every thread of the block calls it. **Orders memory:** the block sees
    /// what the setter did before.
    #[inline(always)]
    #[track_caller]
    pub fn wait(self) {
        self.0.pass(Site::here("flag.wait"));
    }
}

/// A latch that blocks count down and any wait for, from [`Signals::latch`].
#[derive(Debug)]
#[must_use = "a latch does nothing until it is counted down or waited for"]
pub struct Latch<'signals> {
    signals: &'signals mut Signals,
    word: Atomic<u32>,
    number: u32,
    count: u32,
}

impl Latch<'_> {
    /// Counts once for the block, and publishes what it has done. Every thread of the block calls it.
    /// It waits for no other block.
    #[inline(always)]
    #[track_caller]
    pub fn count_down(self) {
        self.signal(Site::here("latch.count_down"));
    }

    /// Waits until it opens. Every thread of the block calls it. **Orders memory:** the block sees
    /// what those that counted did before.
    #[inline(always)]
    #[track_caller]
    pub fn wait(self) {
        self.pass(Site::here("latch.wait"));
    }

    #[inline(always)]
    fn signal(self, site: Site) {
        let _at = instr::attribute(site);
        instr::block_barrier();
        if position::thread() == 0 {
            // Release: publishes what the block wrote before the barrier. Pairs with the fence in `pass`.
            self.word.combine::<Release>(Arithmetic::Add, 1);
        }
    }

    #[inline(always)]
    fn pass(self, site: Site) {
        let _at = instr::attribute(site);
        let (Signals { watch, waits, .. }, wait) = (self.signals, Wait::numbered(self.number));
        *waits = waits.wrapping_add(1);
        // Slower warps must have read the leave flag of the last wait before this one can set it.
        instr::block_barrier();
        if position::thread() == 0 {
            watch.heartbeat(instr::cycles(), Speakers::InTurn, *waits);
            let open = || self.word.read::<Relaxed>().wrapping_sub(self.count) as i32 >= 0;
            watch.leave_unless(watch.waiter.until(wait, open));
            // Acquire: pairs with each release in `signal`, whose adds form one sequence.
            instr::fence::<Acquire, GpuScope>();
        }
        instr::block_barrier();
        watch.leave_if_told(wait, site);
    }
}
