//! A word that blocks count up and others wait for: a flag or a latch.
//!
//! A block signals by a block barrier and one thread's release. It waits by one
//! thread's polls and acquire fence, and a block barrier.

use crate::{
    abi::Wait,
    instr::{self, Acquire, Arithmetic, GpuScope, Relaxed, Release, Site, position},
    memory::Atomic,
    wait::{Speakers, Watch},
};

/// Every thread of the block calls it.
#[cfg_attr(gpu, inline(always))]
pub(crate) fn count_down(watch: &Watch, word: Atomic<u32>, site: Site) {
    let _at = instr::attribute(site);
    instr::block_barrier();
    if position::thread() == 0 && !watch.scratch.is_leaving() {
        // Release: publishes what the block wrote before the barrier. Pairs with the fence in `pass`.
        word.combine::<Release>(Arithmetic::Add, 1);
    }
}

/// Waits until the latch `number` has been counted `count` times. Every thread of the block calls it.
#[cfg_attr(gpu, inline(always))]
pub(crate) fn pass(
    watch: &mut Watch,
    word: Atomic<u32>,
    (number, count): (u32, u32),
    progress: u32,
    site: Site,
) {
    let (_at, wait) = (instr::attribute(site), Wait::numbered(number));
    // Slower warps must have read the leave flag of the last wait before this one can set it.
    instr::block_barrier();
    let waiting = watch.begin_wait(wait, site);
    if position::thread() == 0 {
        watch.heartbeat(instr::cycles(), Speakers::InTurn, progress);
        let open = || word.read::<Relaxed>().wrapping_sub(count) as i32 >= 0;
        watch.leave_unless(watch.waiter.until(wait, open));
        // Acquire: pairs with each release in `count_down`, whose adds form one sequence.
        instr::fence::<Acquire, GpuScope>();
    }
    instr::block_barrier();
    waiting.end();
    watch.leave_if_told(wait, site);
}
