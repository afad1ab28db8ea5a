//! How a long wait tells a launch that is getting on from one that is stuck.
//!
//! Threads that come to new waits write the time to one word of the workspace, the *pulse*: at each heartbeat, and at
//! the first check of a wait that has none. A wait that has outlasted its deadline goes on for as long as the
//! pulse is younger than that. Once every thread is stuck, nobody writes it.
//!
//! A simulated wait ends only when no thread can run, so there is no pulse off the card.

use crate::{
    abi::{Launch, workspace},
    instr::{self, Relaxed},
    memory::Atomic,
};

/// The nanoseconds in the pulse's unit. It wraps after three days.
const TICK: u64 = 1 << 16;

// Relaxed throughout: the word passes no data. Of two writes that race, either will do.
#[cfg_attr(gpu, inline(always))]
fn word(launch: &Launch) -> Atomic<u32> {
    // SAFETY: the launcher provides the word, and it is only accessed through this function.
    unsafe { Atomic::at(launch.workspace + workspace::PULSE) }
}

#[cfg_attr(gpu, inline(always))]
pub(super) fn beat(launch: &Launch, now: impl FnOnce() -> u64) {
    if cfg!(gpu) {
        word(launch).write::<Relaxed>((now() / TICK) as u32);
    }
}

/// Whether there has been a beat within a little under the deadline. So of waits that began at about one time, the
/// first still gives up first, and is the one that is reported.
#[cfg_attr(gpu, inline(always))]
pub(super) fn is_recent(launch: &Launch) -> bool {
    if cfg!(not(gpu)) {
        return false;
    }
    // The clock is read anew, which spares the wait two registers. The beat may still come after it.
    let now = instr::nanoseconds();
    let age =
        (((now / TICK) as u32).wrapping_sub(word(launch).read::<Relaxed>()) as i32).unsigned_abs();
    // The age is scaled and not the deadline, which LLVM would do once, and keep in two registers.
    u64::from(age) * (TICK + TICK / 16) < launch.deadline_ns
}
