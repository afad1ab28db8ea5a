//! One block's part in one exchange: it speaks, waits for the others, and leaves as one if that failed.

use super::lanes::Lanes;
use crate::{
    abi::{Awaited, Launch, Wait},
    instr::{self, Arithmetic, Party, SharedSpace, Site, StoreOrdering, position},
    memory::{Atomic, Slice, scratch::Scratch},
    ops::Integer,
    tuning::QUICK_POLLS,
    wait::{Backoff, Near, Watch, recorder::Stopwatch},
};
use bytemuck::Pod;
use core::ops::Range;

/// A round, as one thread of the block's [`Party`] sees it.
#[derive(Debug)]
pub(crate) struct Round<'watch> {
    watch: &'watch mut Watch,
    pub(super) wait: Wait,
    /// Tells its words from those of earlier rounds.
    pub(super) tag: u32,
    site: Site,
    waiting: Stopwatch,
    /// Whether every lane of a warp comes to each wait. They then leave it together, or else each shuffle after it may take several
    /// times as long.
    pub(super) by_warps: bool,
}

#[cfg_attr(gpu, inlined)]
impl<'watch> Round<'watch> {
    pub(super) fn new(watch: &'watch mut Watch, wait: Wait, tag: u32, site: Site) -> Self {
        Self { watch, wait, tag, site, waiting: Stopwatch::OFF, by_warps: false }
    }

    /// Which copy of each page is near the caller.
    pub(super) fn near(&self) -> Near {
        self.watch.near
    }

    pub(super) fn launch(&self) -> &Launch {
        self.watch.launch()
    }

    pub(super) fn scratch(&self) -> Scratch {
        self.watch.scratch
    }

    pub(super) fn party(&self) -> Party {
        self.watch.scratch.party
    }

    /// The rank of the caller's block among those of the round.
    pub(super) fn rank(&self) -> u32 {
        position::block() - self.wait.first
    }

    pub(super) fn blocks(&self) -> u32 {
        self.wait.blocks
    }

    /// The means to publish what the block has done up to its last barrier.
    pub(super) fn voice(&self) -> Voice {
        Voice::of(self.scratch())
    }

    /// Begins the wait, for the timeline. Every thread calls it.
    pub(super) fn listen(&mut self) {
        self.waiting = self.watch.begin_wait(self.wait, self.site);
    }

    /// Holds the first poll back until `cycles` after `since`, and meanwhile looks whether the launch is ending.
    /// Thread 0 calls it in every round, and others may. A block barrier has come since the last round's end, or a
    /// slow warp could leave from that one, alone.
    pub(super) fn hold(&mut self, since: u32, cycles: u32) {
        let is_numbered = matches!(self.wait.awaited, Awaited::Numbered);
        self.watch.heartbeat(
            since,
            self.wait,
            if is_numbered { self.tag } else { self.wait.round },
        );
        instr::idle(since, cycles);
    }

    /// A block barrier, and the count of cycles after it.
    pub(super) fn meet(&self) -> u32 {
        self.party().barrier();
        self.scratch().pass_barrier();
        instr::cycles()
    }

    /// Polls until `ready`. If that fails, this gives false, and the block leaves at the round's end.
    pub(super) fn until(&self, mut ready: impl FnMut() -> bool) -> bool {
        if self.by_warps && self.watch.waiter.backoff == Backoff::Spin {
            // A loop that the lanes leave together, and that checks nothing else, polls more often.
            let (warp, mut left) = (Lanes::within(self.party()), instr::opaque(QUICK_POLLS));
            // Each poll takes one branch.
            let missing = loop {
                instr::no_unrolling();
                let missing = warp.ballot(!ready());
                left -= 1;
                if instr::opaque(missing.min(left)) == 0 {
                    break missing;
                }
            };
            if missing == 0 {
                return true;
            }
        }
        self.watch.leave_unless(self.watch.waiter.until(self.wait, ready))
    }

    /// The same, for a whole warp whose lanes meet in `ready`.
    pub(super) fn together_until(&self, ready: impl FnMut() -> bool) -> bool {
        self.watch.leave_unless(self.watch.waiter.together_until(self.wait, ready))
    }

    /// The closing barrier. Every thread calls it, and none returns if the block must leave. With no launcher they all do,
    /// and the caller looks for itself.
    pub(super) fn end(self) {
        self.end_with(|| ());
    }

    /// The same, which has `read` fetch a result while it learns that.
    pub(super) fn end_with<R>(self, read: impl FnOnce() -> R) -> R {
        self.party().barrier();
        let (result, is_leaving) =
            (read(), self.watch.waiter.has_host && self.scratch().is_leaving());
        self.waiting.end_after_load();
        if is_leaving {
            self.watch.leave(self.wait, self.site);
        }
        result
    }
}

/// Calls `visit` with the caller's share of `0..len`, where the threads of `party` divide it, for as long as that gives true.
#[cfg_attr(gpu, inline(always))]
pub(super) fn each_turn(party: Party, len: u32, visit: impl FnMut(u32) -> bool) {
    each_step(party.thread()..len, party.threads(), len <= party.threads(), visit);
}

/// The same for every `step`th of `range`. Most threads take one turn, so the loop is hidden from both compilers, whose
/// batches of turns would only delay that. It goes if ptxas can tell that no thread takes more, by `is_single`.
#[cfg_attr(gpu, inline(always))]
pub(super) fn each_step(
    range: Range<u32>,
    step: u32,
    is_single: bool,
    mut visit: impl FnMut(u32) -> bool,
) {
    let (mut index, is_single) = (instr::opaque(range.start), instr::opaque(is_single.into()) != 0);
    while index < range.end {
        instr::no_unrolling();
        if !visit(index) | is_single {
            break;
        }
        index = instr::opaque(index + step);
    }
}

/// A vector that is not empty, in parts of at most `most` elements. Where ptxas can tell that one is all, a loop over them goes.
pub(super) struct Parts<T> {
    vector: Slice<T, SharedSpace>,
    most: u32,
    start: u32,
    is_whole: bool,
}

#[cfg_attr(gpu, inlined)]
impl<T: Pod> Parts<T> {
    pub(super) fn of(vector: Slice<T, SharedSpace>, most: u32) -> Self {
        let is_whole = instr::opaque(u32::from(vector.len() as u32 <= most)) != 0;
        Self { vector, most, start: 0, is_whole }
    }

    pub(super) fn current(&self) -> Slice<T, SharedSpace> {
        let len = self.vector.len() as u32;
        let (start, len) =
            if self.is_whole { (0, len) } else { (self.start, (len - self.start).min(self.most)) };
        Slice::at(self.vector.0.address_of(start as usize), len as usize)
    }

    /// Goes on to the next part, if there is one.
    pub(super) fn advance(&mut self) -> bool {
        self.start += self.most;
        !self.is_whole & (self.start < self.vector.len() as u32)
    }
}

/// The one way in which a block's work reaches other blocks. It is mute if a thread of the block has failed, so that
/// nobody goes on with what that left half done.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Voice {
    speaks: bool,
}

#[cfg_attr(gpu, inlined)]
impl Voice {
    /// It is good until the next block barrier.
    pub(super) fn of(scratch: Scratch) -> Self {
        Self { speaks: !scratch.is_leaving() }
    }

    /// The same voice, which is also mute unless the caller's own part `is_right`.
    pub(super) fn only_if(self, is_right: bool) -> Self {
        Self { speaks: self.speaks & is_right }
    }

    /// Adds to an unsigned word. It takes no branch: a mute voice adds zero.
    pub(super) fn add<O: StoreOrdering, T: Integer>(self, word: Atomic<T>, amount: T) {
        word.combine::<O>(Arithmetic::Add, if self.speaks { amount } else { T::zeroed() });
    }

    /// Raises an unsigned word to at least `mark`, in the same way.
    pub(super) fn raise<O: StoreOrdering, T: Integer>(self, word: Atomic<T>, mark: T) {
        word.combine::<O>(Arithmetic::Max, if self.speaks { mark } else { T::zeroed() });
    }

    /// The tag to store words with. A mute voice has one that no reader waits for any more.
    pub(super) fn tag(self, tag: u32) -> u32 {
        if self.speaks { tag } else { tag.wrapping_sub(4) }
    }

    /// Runs `publish`, unless it is mute.
    pub(super) fn say<R>(self, publish: impl FnOnce() -> R) -> Option<R> {
        self.speaks.then(publish)
    }
}
