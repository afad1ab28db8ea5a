//! Barriers for some of a block's warps.
//!
//! Arrival is counted by warp: every thread of a warp that takes part makes the call, and a partial
//! warp counts as 32. Exactly the barrier's number of threads come to each round; a warp does not
//! come again before the round is over; and a round of `count`, `all` or `any` has no other call in
//! it. These are part of the kernel contract, and the simulator checks them.

use super::block::Block;
use crate::instr::{self, Collective, Meet, Site};
use core::fmt;

/// The ids up to this belong to the library: 0 to the block, and the others to warp groups.
pub(crate) const LAST_RESERVED: u32 = 8;

/// A hardware barrier with its number of threads, from [`Block::barrier`].
///
/// Its threads may reach it from divergent code and from different places.
#[derive(Clone, Copy, Debug)]
pub struct NamedBarrier<const ALIGNED: bool = false> {
    id: u32,
    threads: u32,
}

/// Why [`Block::try_barrier`] refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BarrierError {
    /// The id is past 15, or is one of the library's, 0 to 8.
    Id,
    /// The count is not a multiple of 32, or is zero, or is more than the block has.
    Threads,
}

impl fmt::Display for BarrierError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Id => "a named barrier's id is from 9 to 15",
            Self::Threads => "a named barrier counts whole warps of the block",
        })
    }
}

impl core::error::Error for BarrierError {}

#[cfg_attr(gpu, inlined)]
impl Block {
    /// The barrier `ID`, from 9 to 15, for `THREADS` threads, a multiple of 32. Other numbers do not
    /// compile. Any thread calls it alone.
    ///
    /// # Panics
    /// If the block has fewer warps than that.
    #[track_caller]
    pub fn barrier<const ID: u32, const THREADS: u32>(self) -> NamedBarrier {
        const {
            assert!(ID <= 15, "a named barrier's id is at most 15");
            assert!(ID > LAST_RESERVED, "barrier ids 0 to 8 are the library's; use 9 to 15");
            assert!(
                THREADS % 32 == 0 && THREADS >= 32 && THREADS <= 1024,
                "a named barrier's thread count is a multiple of 32, from 32 to 1024"
            );
        }
        assert!(
            self.try_barrier(ID, THREADS).is_ok(),
            "the block has too few warps for this barrier"
        );
        NamedBarrier::new(ID, THREADS)
    }

    /// As [`barrier`](Self::barrier), for numbers known only at run time.
    pub fn try_barrier(self, id: u32, threads: u32) -> Result<NamedBarrier, BarrierError> {
        if id <= LAST_RESERVED || id > 15 {
            Err(BarrierError::Id)
        } else if threads % 32 != 0 || threads == 0 || threads / 32 > self.threads().div_ceil(32) {
            Err(BarrierError::Threads)
        } else {
            Ok(NamedBarrier::new(id, threads))
        }
    }
}

#[cfg_attr(gpu, inlined)]
impl NamedBarrier {
    pub(crate) fn new(id: u32, threads: u32) -> Self {
        Self { id, threads }
    }

    /// The same barrier in its aligned form, which can be faster. All the threads that wait in a
    /// round must then do so at the same place in the code. Where the compiler could copy the call
    /// (under rust-cuda, or without `gridsync-build`), the unaligned form stands in.
    pub fn aligned(self) -> NamedBarrier<true> {
        NamedBarrier { id: self.id, threads: self.threads }
    }
}

#[cfg_attr(gpu, inlined)]
impl<const ALIGNED: bool> NamedBarrier<ALIGNED> {
    /// Waits for the barrier's other threads. Orders memory among them, and sees what those that
    /// only [`arrive`](Self::arrive) did before.
    #[track_caller]
    pub fn sync(self) {
        let _at = instr::attribute(Site::here("barrier.sync"));
        self.meet(Meet::Sync, false);
    }

    /// Counts the caller's warp without waiting. Publishes what it did to the threads that wait.
    #[track_caller]
    pub fn arrive(self) {
        let _at = instr::attribute(Site::here("barrier.arrive"));
        self.meet(Meet::Arrive, false);
    }

    /// As [`sync`](Self::sync), and gives the number of threads whose `vote` is true.
    #[track_caller]
    pub fn count(self, vote: bool) -> u32 {
        let _at = instr::attribute(Site::here("barrier.count"));
        self.meet(Meet::Count, vote)
    }

    /// As [`sync`](Self::sync), and tells whether every thread's `vote` is true.
    #[track_caller]
    pub fn all(self, vote: bool) -> bool {
        let _at = instr::attribute(Site::here("barrier.all"));
        self.meet(Meet::All, vote) != 0
    }

    /// As [`sync`](Self::sync), and tells whether any thread's `vote` is true.
    #[track_caller]
    pub fn any(self, vote: bool) -> bool {
        let _at = instr::attribute(Site::here("barrier.any"));
        self.meet(Meet::Any, vote) != 0
    }

    pub(crate) fn meet(self, meet: Meet, vote: bool) -> u32 {
        let Self { id, threads } = self;
        // SAFETY: the numbers are in range, and the kernel contract covers the rest.
        unsafe {
            instr::collective(Collective::Named { meet, aligned: ALIGNED, id, threads, vote })
                as u32
        }
    }
}
