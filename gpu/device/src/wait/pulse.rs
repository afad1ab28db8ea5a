//! How a long wait tells a launch that is getting on from one that is stuck.
//!
//! Threads that come to new waits write the time to one word of the workspace, the *pulse*: at each heartbeat, and at
//! the first check of a wait that has none. A wait that has outlasted its deadline goes on for as long as the
//! pulse is younger than that. Once every thread is stuck, nobody writes it.
//!
//! A simulated wait ends only when no thread can run, so there is no pulse off the card.

use crate::{
    abi::{Launch, workspace},
    instr::Relaxed,
    memory::Atomic,
};

// Relaxed throughout: the word passes no data. Of two writes that race, either will do.
#[cfg_attr(gpu, inline(always))]
fn word(launch: &Launch) -> Atomic<u64> {
    // SAFETY: the launcher provides the word, and it is only accessed through this function.
    unsafe { Atomic::at(launch.workspace + workspace::PULSE) }
}

#[cfg_attr(gpu, inline(always))]
pub(super) fn beat(launch: &Launch, now: impl FnOnce() -> u64) {
    if cfg!(gpu) {
        word(launch).write::<Relaxed>(now());
    }
}

/// Whether there has been a beat within a little under the deadline. So of waits that began at about one time, the
/// first still gives up first, and is the one that is reported.
#[cfg_attr(gpu, inline(always))]
pub(super) fn is_recent(launch: &Launch, now: u64) -> bool {
    let deadline = launch.deadline_ns;
    cfg!(gpu) && now.saturating_sub(word(launch).read::<Relaxed>()) < deadline - deadline / 16
}
