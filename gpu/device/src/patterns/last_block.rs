//! The last block to arrive finishes the job. Nobody waits, so the grid can have any size.

use crate::{
    abi::Launch,
    instr::{self, Site, position},
    protocols::tally::Tally,
};

/// A kernel parameter, for which the host passes nothing: finds the last block to get somewhere.
/// Blocks need not be resident together.
///
/// Either every block calls [`arrive`](Self::arrive) or none does. Otherwise the launch fails with a
/// panic, as nobody could finish the job. Once a launch has failed, no block is told that it is the last.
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
pub struct LastBlock(Tally);

#[cfg_attr(gpu, inlined)]
impl LastBlock {
    /// The handle for a kernel that [`#[kernel]`](crate::kernel) did not make.
    ///
    /// # Safety
    /// Every thread calls this once, at the top of the entry function after `Block::new` or `Grid::new`,
    /// with the kernel's first parameter, and uses or drops the result.
    pub unsafe fn new(launch: Launch) -> Self {
        // SAFETY: the caller's contract. Making the first handle has crossed a barrier.
        Self(unsafe { Tally::new(&launch, false) })
    }

    /// Counts a block whose handle was forgotten.
    ///
    /// # Safety
    /// Every thread calls this at the end of an entry that called [`new`](Self::new) with this launch.
    pub(crate) unsafe fn settle(launch: Launch) {
        // SAFETY: as in `new`.
        drop(Self(unsafe { Tally::new(&launch, false) }));
    }

    /// Publishes what the block has done, and tells whether it is the last to do so. Every thread of
    /// the block calls it. **Orders memory:** the last block sees what every block did before.
    #[track_caller]
    #[must_use]
    pub fn arrive(self) -> bool {
        let _at = instr::attribute(Site::here("last.arrive"));
        core::mem::ManuallyDrop::new(self).0.arrive()
    }
}

impl Drop for LastBlock {
    #[cfg_attr(gpu, inline(always))]
    fn drop(&mut self) {
        if !instr::unwinding() && position::thread() == 0 {
            self.0.settle(false);
        }
    }
}
