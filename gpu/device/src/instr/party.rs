//! The threads of a block that take part in a collective for it: all of them, or its crew.

use crate::{
    abi::CREW_BARRIER,
    instr::{block_barrier, crew_barrier, mark_repeatable, position},
};

/// A block's threads from some warp on. For a whole block the compiler drops every test of it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Party {
    pub(crate) is_crew: bool,
    /// The rank in the block of its first thread.
    pub(crate) first: u32,
}

impl Party {
    pub(crate) const BLOCK: Self = Self { is_crew: false, first: 0 };

    /// The caller's rank in it.
    #[inline(always)]
    pub(crate) fn thread(self) -> u32 {
        position::thread() - self.first
    }

    #[inline(always)]
    pub(crate) fn threads(self) -> u32 {
        position::threads() - self.first
    }

    #[inline(always)]
    pub(crate) fn is_last(self) -> bool {
        position::thread() == position::threads() - 1
    }

    /// Waits for its other threads, which all call it. Orders their memory accesses.
    #[inline(always)]
    pub(crate) fn barrier(self) {
        if !self.is_crew {
            return block_barrier();
        }
        let threads = self.threads().next_multiple_of(32);
        // SAFETY: the crew's warp group has this barrier, and by the kernel contract all its threads come here.
        unsafe { crew_barrier(threads) };
        mark_repeatable(CREW_BARRIER, threads);
    }
}
