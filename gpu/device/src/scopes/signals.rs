//! Flags and counting latches, from block to block.

use super::{channel::AllBlocks, scope::Blocks};
use crate::{
    instr::Site,
    memory::{Atomic, Global},
    protocols::latch,
    wait::Watch,
};

/// Numbered flags and latches, from [`signals`](Blocks::signals). A number serves as one or the other. Of those that the
/// [`Crews`](crate::Crews) have made, only its crew signals and waits for a block.
#[derive(Debug)]
pub struct Signals {
    watch: Watch,
    words: Global<u32>,
    /// The block's waits so far. Wraps.
    waits: u32,
}

impl<Who: AllBlocks> Blocks<Who> {
    /// Makes a flag or a latch of each of `words`, and clears them all, so the host never has to.
    /// Every thread of the grid calls it. It begins and ends with a [`sync`](Self::sync).
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn signals(&mut self, words: Global<u32>) -> Signals {
        let site = Site::here("grid.signals");
        self.0.team().declare::<(), ()>("signals", words.len(), site);
        self.0.team_mut().sync(site);
        for index in self.indices(words.len()) {
            words.set(index, 0);
        }
        self.0.team_mut().sync(site);
        Signals { watch: self.0.team().watch, words, waits: 0 }
    }
}

#[cfg_attr(gpu, inlined)]
impl Signals {
    /// The flag `number`. Any thread calls it alone.
    ///
    /// # Panics
    /// If there is no such word.
    #[track_caller]
    pub fn flag(&mut self, number: u32) -> Flag<'_> {
        Flag(self.latch(number, 1))
    }

    /// The latch `number`, which opens once it has been counted down `count` times in all. To use it
    /// again, ask for it with a higher count. Any thread calls it alone.
    ///
    /// # Panics
    /// If there is no such word.
    #[track_caller]
    pub fn latch(&mut self, number: u32, count: u32) -> Latch<'_> {
        Latch { word: self.words.atomic(number as usize), number, count, signals: self }
    }
}

/// A flag that one block sets and any wait for, from [`Signals::flag`].
#[derive(Debug)]
#[must_use = "a flag does nothing until it is set or waited for"]
pub struct Flag<'signals>(Latch<'signals>);

#[cfg_attr(gpu, inlined)]
impl Flag<'_> {
    /// Sets it, and publishes what the block has done. Every thread of the block calls it. It waits
    /// for no other block.
    #[track_caller]
    pub fn set(self) {
        self.0.signal(Site::here("flag.set"));
    }

    /// Waits until it is set. Every thread of the block calls it. **Orders memory:** the block sees
    /// what the setter did before.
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

#[cfg_attr(gpu, inlined)]
impl Latch<'_> {
    /// Counts once for the block, and publishes what it has done. Every thread of the block calls it.
    /// It waits for no other block.
    #[track_caller]
    pub fn count_down(self) {
        self.signal(Site::here("latch.count_down"));
    }

    /// Waits until it opens. Every thread of the block calls it. **Orders memory:** the block sees
    /// what those that counted did before.
    #[track_caller]
    pub fn wait(self) {
        self.pass(Site::here("latch.wait"));
    }

    fn signal(self, site: Site) {
        latch::count_down(&self.signals.watch, self.word, site);
    }

    fn pass(self, site: Site) {
        let Signals { watch, waits, .. } = self.signals;
        *waits = waits.wrapping_add(1);
        latch::pass(watch, self.word, (self.number, self.count), *waits, site);
    }
}
