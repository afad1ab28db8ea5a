//! The last block to arrive finishes the job. Nobody waits, so the grid can have any size.
//!
//! One word counts arrivals in its low half, and blocks that ended without one in its high half. The
//! block that completes the count zeroes it.

use crate::{
    Atomic, Block, Launch,
    abi::workspace,
    instr::{self, AcqRel, Arithmetic, Relaxed, Site},
    scopes::position,
};
use core::mem::ManuallyDrop;

const ABSENT: u64 = 1 << 32;

/// A kernel parameter, for which the host passes nothing: finds the last block to get somewhere.
/// Blocks need not be resident together.
///
/// Either every block calls [`arrive`](Self::arrive) or none does. Otherwise the launch fails with a
/// panic, as nobody could finish the job.
///
/// ```
/// use gridsync_device::{Block, Global, Input, LastBlock, Sum, kernel};
///
/// /// `partials` has an element for each block. Its first gets the sum.
/// #[kernel]
/// pub unsafe fn sum(block: Block, last: LastBlock, x: Input<u32>, partials: Global<u32>) {
///     let of_block = block.all_reduce(x.share().sum::<u32>(), Sum);
///     if block.thread_rank() == 0 {
///         partials.set(block.rank() as usize, of_block);
///     }
///     if last.arrive() {
///         let mine: u32 = block.indices(partials.len()).map(|i| partials.get(i)).sum();
///         let all = block.all_reduce(mine, Sum);
///         if block.thread_rank() == 0 {
///             partials.set(0, all);
///         }
///     }
/// }
/// ```
#[derive(Debug)]
pub struct LastBlock(Atomic<u64>);

impl LastBlock {
    /// The handle for a kernel that [`#[kernel]`](crate::kernel) did not make.
    ///
    /// # Safety
    /// Every thread calls this once, after `Block::new` or `Grid::new`, with the kernel's first
    /// parameter.
    #[inline(always)]
    pub unsafe fn new(launch: Launch) -> Self {
        // SAFETY: the launcher provides the word, and the caller makes no other handle.
        unsafe { Self::at(launch.workspace + workspace::LAST_BLOCK) }
    }

    /// # Safety
    /// The address is of a zero `u64` that each block makes one handle to, and uses for nothing else.
    #[inline(always)]
    pub(super) unsafe fn at(address: u64) -> Self {
        // SAFETY: the caller's contract.
        Self(unsafe { Atomic::at(address) })
    }

    /// Publishes what the block has done, and tells whether it is the last to do so. Every thread of
    /// the block calls it. **Orders memory:** the last block sees what every block did before.
    #[inline(always)]
    #[track_caller]
    #[must_use]
    pub fn arrive(self) -> bool {
        let _at = instr::attribute(Site::here("last.arrive"));
        let this = ManuallyDrop::new(self);
        let place = Block::again().announce(0, || this.count(1));
        assert!(place != MIXED, "some blocks ended without arriving at their `LastBlock`");
        place == LAST
    }

    /// Thread 0's part: counts the block, and gives its place.
    #[inline(always)]
    fn count(&self, mark: u64) -> u32 {
        // AcqRel: releases what the block wrote before its barrier to the later adds, and acquires
        // from the earlier ones, which form one sequence.
        let word = self.0.fetch::<AcqRel>(Arithmetic::Add, mark) + mark;
        let (arrived, absent) = (word as u32, (word >> 32) as u32);
        if arrived + absent < position::blocks() {
            return EARLY;
        }
        // Relaxed: every other block's one access came before the add above.
        self.0.write::<Relaxed>(0);
        if arrived == 0 || absent == 0 { LAST } else { MIXED }
    }
}

const EARLY: u32 = 0;
const LAST: u32 = 1;
/// Last, but some blocks arrived and some did not.
const MIXED: u32 = 2;

impl Drop for LastBlock {
    #[inline(always)]
    fn drop(&mut self) {
        if !instr::unwinding() && position::thread() == 0 {
            let place = self.count(ABSENT);
            assert!(place != MIXED, "some blocks ended without arriving at their `LastBlock`");
        }
    }
}
