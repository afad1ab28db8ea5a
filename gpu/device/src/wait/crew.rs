//! How a block with a crew ends after a failure, without losing the context.
//!
//! When a wait across blocks fails, the crew leaves as one. The block's other threads are then most likely
//! waiting for the crew, and have been for longer, so:
//!
//! 1. One of them whose wait fails holds its report back for a while. If the crew leaves meanwhile, its report
//!    stands, which names the blocks that never came, and the thread counts itself and exits.
//! 2. The crew's first thread stays until all are counted. Should one be stuck at a barrier with a count of
//!    threads, which has no deadline, it traps.

use super::linger::within;
use crate::{
    instr::{self, Arithmetic, Relaxed, position},
    memory::scratch::{Flag, Scratch},
    tuning::ASK_HOST_LOG2,
};

// Relaxed throughout: these words pass no data, and only tell a thread how to end.

/// In [`Flag::Leave`]: the crew has left.
const GONE: u32 = 2;
/// In [`Flag::Division`]: the block has a crew, or last had. The crew's first warp is added to it.
pub(crate) const DIVISION: u32 = 128;

/// Thread 0 calls it before the barrier that begins a crew.
#[cfg_attr(gpu, inline(always))]
pub(crate) fn begin() {
    instr::mark_crews();
    Scratch::again().flag(Flag::Ended).write::<Relaxed>(0);
}

/// Each thread beside the crew calls it when it has no more to do.
#[cfg_attr(gpu, inline(always))]
pub(crate) fn count_ended() {
    Scratch::again().flag(Flag::Ended).combine::<Relaxed>(Arithmetic::Add, 1);
}

#[cfg_attr(gpu, inline(always))]
fn is_gone() -> bool {
    Scratch::again().flag(Flag::Leave).read::<Relaxed>() == GONE
}

/// Every thread that is left calls it after the barrier that ends a crew.
#[cfg_attr(gpu, inline(always))]
pub(crate) fn follow_if_gone() {
    if is_gone() {
        instr::exit();
    }
}

/// Step 1. Returns if the block has no crew, or that stays.
#[cfg_attr(gpu, inline(always))]
pub(super) fn follow_if_going() {
    let has_crew = Scratch::again().flag(Flag::Division).read::<Relaxed>() >= DIVISION;
    if has_crew && within(2 << ASK_HOST_LOG2, is_gone) {
        count_ended();
        instr::exit();
    }
}

/// Step 2, in every thread of the crew that begins with the thread `first`. Gives whether the caller must
/// trap, which it never does unless it `may`.
#[cfg_attr(gpu, inline(always))]
pub(super) fn leave(first: u32, may: bool) -> bool {
    let scratch = Scratch::again();
    scratch.flag(Flag::Leave).write::<Relaxed>(GONE);
    let all_ended = || scratch.flag(Flag::Ended).read::<Relaxed>() == first;
    may && position::thread() == first && !within(4 << ASK_HOST_LOG2, all_ended)
}
