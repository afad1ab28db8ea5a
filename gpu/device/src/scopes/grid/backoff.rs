//! The one polling loop: its backoff, and its deadline.

use super::failure;
use crate::{
    abi::{Launch, Wait},
    instr::{self, Relaxed},
    scopes::{memory::scratch::Scratch, position},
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
#[inline(always)]
pub fn sleep(nanoseconds: u32) {
    instr::sleep(nanoseconds);
}

/// About how long a poll takes, in nanoseconds.
const POLL: u32 = 256;
/// About how often a waiting thread reads the clock and the status word, in nanoseconds. Counting
/// polls only spaces the checks: the deadline itself is read from the clock.
const CHECK_EVERY: u32 = 65_536;

/// A long wait asks the host whether it is cancelled every 2²⁷ nanoseconds.
const ASK_HOST_LOG2: u32 = 27;

/// What a wait needs to know of its launch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Waiter {
    pub(crate) launch: Launch,
    pub(crate) backoff: Backoff,
}

impl Waiter {
    /// Polls until `ready`. False if the deadline passed first, or the launch is ending.
    #[inline(always)]
    pub(crate) fn until(&self, wait: Wait, ready: impl FnMut() -> bool) -> bool {
        // Opaque, or libNVVM gives thread 0 a polling loop of its own, and a warp runs both in turn.
        self.poll(wait, ready, || instr::opaque(position::thread()) == 0, false)
    }

    /// `asks` tells whether the caller is one that asks the host. If `patient`, a wait of under 2²⁷
    /// nanoseconds is seen through even when the launch is ending.
    #[inline(always)]
    fn poll(
        &self,
        wait: Wait,
        mut ready: impl FnMut() -> bool,
        asks: impl Fn() -> bool,
        patient: bool,
    ) -> bool {
        let (mut nap, longest) = match self.backoff {
            Backoff::Spin => (0, 0),
            Backoff::Sleep { nanoseconds } => (nanoseconds, nanoseconds),
            Backoff::Exponential { first, longest } => (first.max(1).min(longest), longest),
        };
        let (mut unchecked, mut started) = (0, 0);
        while !ready() {
            instr::poll_failed(wait);
            unchecked = instr::opaque(unchecked + POLL + nap.min(CHECK_EVERY));
            if nap > 0 {
                instr::sleep(nap);
                nap = nap.saturating_mul(2).min(longest);
            }
            if unchecked >= CHECK_EVERY {
                unchecked = 0;
                if !self.check(&mut started, &asks, patient) {
                    return false;
                }
            }
        }
        true
    }

    /// Polls until `ready`, or else reports the wait and ends the caller. Its block follows at its
    /// next wait across blocks.
    #[inline(always)]
    pub(crate) fn until_or_end(&self, wait: Wait, site: instr::Site, ready: impl FnMut() -> bool) {
        // Where giving up costs the context, a failure elsewhere is not reason enough.
        let trap = self.launch.must_trap != 0;
        // Every thread asks. A test of its rank would make ptxas reconverge the warp after every wait.
        if !self.poll(wait, ready, || true, trap) {
            Scratch::again().leave_flag().write::<Relaxed>(1);
            failure::give_up(&self.launch, wait, site, trap);
        }
    }

    /// Whether to go on waiting. `started` is zero before the first check, and then its time. To
    /// spare a register, its low byte counts the times that the host was asked.
    #[inline(always)]
    fn check(&self, started: &mut u64, asks: impl Fn() -> bool, patient: bool) -> bool {
        let now = instr::nanoseconds();
        if *started == 0 {
            *started = now.max(256) & !255;
        }
        let waited = now.saturating_sub(*started);
        let due = waited >> ASK_HOST_LOG2 & 255;
        let ask_host = due != *started & 255 && asks();
        *started = *started & !255 | due;
        let stays = patient && waited >> ASK_HOST_LOG2 == 0;
        waited <= self.launch.deadline_ns && (stays || !failure::is_ending(&self.launch, ask_host))
    }
}
