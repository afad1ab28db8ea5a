//! A word that blocks count up and others wait for: a flag or a latch.
//!
//! A block signals by a block barrier and one thread's release. It waits by one
//! thread's polls and acquire fence, and a block barrier.

use super::round::{Round, Voice};
use crate::{
    abi::Wait,
    instr::{self, Acquire, GpuScope, Relaxed, Release, Site},
    memory::Atomic,
    wait::Watch,
};

/// Every thread of the party calls it.
#[cfg_attr(gpu, inline(always))]
pub(crate) fn count_down(watch: &Watch, word: Atomic<u32>, site: Site) {
    let (_at, party) = (instr::attribute(site), watch.scratch.party);
    party.barrier();
    if party.thread() == 0 {
        // Release: publishes what the block wrote before the barrier. Pairs with the fence in `pass`.
        Voice::of(watch.scratch).add::<Release, _>(word, 1);
    }
}

/// Waits until the latch `number` has been counted `count` times. Every thread of the party calls it.
#[cfg_attr(gpu, inline(always))]
pub(crate) fn pass(
    watch: &mut Watch,
    word: Atomic<u32>,
    (number, count): (u32, u32),
    progress: u32,
    site: Site,
) {
    let (_at, mut round) =
        (instr::attribute(site), Round::new(watch, Wait::numbered(number), progress, site));
    round.party().barrier();
    round.listen();
    if round.party().thread() == 0 {
        round.hold(instr::cycles(), 0);
        round.until(|| word.read::<Relaxed>().wrapping_sub(count) as i32 >= 0);
        // Acquire: pairs with each release in `count_down`, whose adds form one sequence.
        instr::fence::<Acquire, GpuScope>();
    }
    round.end();
}
