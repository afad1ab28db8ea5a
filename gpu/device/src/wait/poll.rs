//! The one polling loop: its backoff, and its deadline.

use super::{
    failure::{self, Leaving},
    pulse,
};
use crate::{
    abi::{Annex, Awaited, Launch, Method, Tape, Wait},
    instr::{self, Party, Site},
    memory::scratch::{Header, Scratch},
    tuning::{ASK_HOST_LOG2, CHECK_EVERY, POLL},
};

/// What a waiting thread does between polls. A sleep lasts from no time to twice what was asked,
/// and at most a millisecond.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backoff {
    /// Polls again at once. Fastest when the blocks arrive together.
    #[default]
    Spin,
    /// Sleeps for the same time after each poll.
    Sleep {
        /// The time.
        nanoseconds: u32,
    },
    /// Doubles the sleep after each poll. Leaves memory bandwidth to blocks that are far behind.
    Exponential {
        /// The first sleep, in nanoseconds.
        first: u32,
        /// The longest sleep, in nanoseconds.
        longest: u32,
    },
}

/// Sleeps for anything from no time to twice `nanoseconds`, and at most a millisecond. Any thread
/// calls it alone. Orders nothing.
#[cfg_attr(gpu, inline(always))]
pub fn sleep(nanoseconds: u32) {
    instr::sleep(nanoseconds);
}

/// Polls until `ready` gives true. Any thread calls it alone.
///
/// Unlike a bare loop, it cannot hang a card. If the launch's deadline passes, the caller ends and the
/// host gets a timeout with the caller's line. It also ends if the launch is cancelled or fails elsewhere. In a kernel
/// that another library launched, it traps after 10 seconds.
///
/// It **orders nothing** itself: what `ready` does decides that. `ready` should depend only on the atomics
/// that it reads, as the simulator calls it again only when one of those has changed.
///
/// ```
/// use gridsync_device::{Acquire, Global, Grid, Release, kernel, wait_until};
///
/// /// `words` is zero at the start. The first thread passes 7 to the last.
/// #[kernel]
/// pub unsafe fn hand_over(grid: &mut Grid, words: Global<u32>) {
///     let (flag, data, copy) = (words.atomic(0), 1, 2);
///     if grid.thread_rank() == 0 {
///         words.set(data, 7);
///         flag.store(1, Release); // Pairs with the acquire below.
///     } else if grid.thread_rank() == grid.threads() - 1 {
///         wait_until(|| flag.load(Acquire) == 1);
///         words.set(copy, words.get(data));
///     }
/// }
/// ```
#[cfg_attr(gpu, inline(always))]
#[track_caller]
pub fn wait_until(ready: impl FnMut() -> bool) {
    Backoff::Spin.wait_until(ready);
}

impl Backoff {
    /// As [`wait_until`], with this backoff between polls.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn wait_until(self, mut ready: impl FnMut() -> bool) {
        let site = Site::here("wait_until");
        let _at = instr::attribute(site);
        if ready() {
            return;
        }
        let mut header = Scratch::again().header();
        if header.workspace == 0 {
            // The entry called `Block::new`, which is not given the launch.
            (header.workspace, header.mailbox) = instr::panic_addresses();
        }
        let has_host = header.workspace != 0;
        let waiter = Waiter { backoff: self, has_host, ..Waiter::without_handle(header) };
        waiter.until_or_end(Wait::THREADS, site, ready);
    }
}

/// What a wait needs to know of its launch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Waiter {
    pub(crate) launch: Launch,
    pub(crate) backoff: Backoff,
    /// Its first thread asks the host whether the launch is cancelled.
    pub(crate) party: Party,
    /// False if another library launched the kernel, so that there is no workspace and no mailbox.
    pub(crate) has_host: bool,
}

#[cfg_attr(gpu, inlined)]
impl Waiter {
    pub(crate) fn new(launch: Launch) -> Self {
        Self { launch, backoff: Backoff::Spin, party: Party::BLOCK, has_host: true }
    }

    pub(crate) fn without_handle(header: Header) -> Self {
        let Header { workspace, mailbox, deadline_ns, must_trap } = header;
        let (method, timeline) = (Method::for_shape(1, 1), Tape::NONE);
        let annexes = [0; Annex::ALL.len()];
        Self::new(Launch { workspace, mailbox, deadline_ns, method, must_trap, timeline, annexes })
    }

    /// For a barrier of this many `blocks` that knows nothing of its launch.
    pub(crate) fn without_host(blocks: u32, backoff: Backoff, deadline_ns: u64) -> Self {
        let header = Header { workspace: 0, mailbox: 0, deadline_ns, must_trap: 0 };
        let mut waiter = Self { backoff, has_host: false, ..Self::without_handle(header) };
        waiter.launch.method = Method::for_shape(blocks, 1);
        waiter
    }

    /// Polls until `ready`. False if the deadline passed first, or the launch is ending.
    pub(crate) fn until(&self, wait: Wait, ready: impl FnMut() -> bool) -> bool {
        // Opaque, or libNVVM gives thread 0 a polling loop of its own, and a warp runs both in turn.
        self.poll(wait, ready, || instr::opaque(self.party.thread()) == 0, false, |own| own)
    }

    /// As [`until`](Self::until), for the party's first warp, which is whole. Its lanes poll equally often.
    pub(crate) fn together_until(&self, wait: Wait, ready: impl FnMut() -> bool) -> bool {
        let of_first_lane = |own| instr::shuffle_from(u32::MAX, own, 0);
        self.poll(wait, ready, || self.party.thread() == 0, false, of_first_lane)
    }

    /// `asks` tells whether the caller is one that asks the host. If `patient`, a wait of under 2²⁷
    /// nanoseconds is seen through even when the launch is ending. `agreed` gives the number that counts, for the caller's own.
    fn poll(
        &self,
        wait: Wait,
        mut ready: impl FnMut() -> bool,
        asks: impl Fn() -> bool,
        patient: bool,
        agreed: impl Fn(u32) -> u32,
    ) -> bool {
        let (mut nap, longest) = match self.backoff {
            Backoff::Spin => (0, 0),
            Backoff::Sleep { nanoseconds } => (nanoseconds, nanoseconds),
            Backoff::Exponential { first, longest } => (first.max(1).min(longest), longest),
        };
        // A wait with no heartbeat has its first check at a random poll, so that a run of short ones has a pulse too.
        let beats = matches!(wait.awaited, Awaited::Threads);
        let head_start = if beats && cfg!(gpu) { instr::cycles() % CHECK_EVERY } else { 0 };
        let (mut unchecked, mut started) = (head_start, 0);
        while !ready() {
            instr::poll_failed(wait);
            unchecked = instr::opaque(unchecked + POLL + agreed(nap).min(CHECK_EVERY));
            if nap > 0 {
                instr::sleep(nap);
                nap = nap.saturating_mul(2).min(longest);
            }
            if unchecked >= CHECK_EVERY {
                unchecked = 0;
                if agreed(self.check(&mut started, &asks, patient, beats).into()) == 0 {
                    return false;
                }
            }
        }
        true
    }

    /// Polls until `ready`, or else reports the wait and ends the caller. Its block follows at its
    /// next wait across blocks.
    pub(crate) fn until_or_end(&self, wait: Wait, site: Site, ready: impl FnMut() -> bool) {
        // Where giving up costs the context, a failure elsewhere is not reason enough.
        let trap = failure::counts_threads(self.launch.must_trap);
        // Every thread asks. A test of its rank would make ptxas reconverge the warp after every wait.
        if !self.poll(wait, ready, || true, trap, |own| own) {
            if !self.has_host {
                instr::trap();
            }
            failure::give_up(&self.launch, wait, site, Leaving::Alone, trap);
        }
    }

    /// Whether to go on waiting. `started` is zero before the first check, and then its time. To
    /// spare a register, its low byte counts the times that the host was asked.
    fn check(
        &self,
        started: &mut u64,
        asks: impl Fn() -> bool,
        patient: bool,
        beats: bool,
    ) -> bool {
        let now = instr::nanoseconds();
        if *started == 0 {
            *started = now.max(256) & !255;
            if beats && self.has_host {
                pulse::beat(&self.launch, || now);
            }
        }
        let waited = now.saturating_sub(*started);
        if !self.has_host {
            return waited <= self.launch.deadline_ns;
        }
        let due = waited >> ASK_HOST_LOG2 & 255;
        let ask_host = due != *started & 255 && asks();
        *started = *started & !255 | due;
        let stays = patient && waited >> ASK_HOST_LOG2 == 0;
        let in_time = waited <= self.launch.deadline_ns;
        (stays || !failure::is_ending(&self.launch, ask_host))
            && (in_time || pulse::is_recent(&self.launch))
    }
}
