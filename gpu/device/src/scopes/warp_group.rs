//! A block divided into groups of consecutive warps, each with a barrier of its own.

use super::{
    block::Block,
    memory::scratch::Row,
    named::{LAST_RESERVED, NamedBarrier},
    position::Indices,
    reduce::Operator,
};
use crate::instr::{self, Meet, Site, WarpOp};
use bytemuck::Pod;

/// Groups leave their results from this column on, clear of the block's and the grid's.
const FIRST_COLUMN: u32 = 16;

/// The caller's group of warps, within [`Block::split`] or [`Block::split_at`]. Groups go at their
/// own pace, and may run different code.
#[derive(Debug)]
pub struct WarpGroup {
    block: Block,
    rank: u32,
    first_warp: u32,
    threads: u32,
}

impl Block {
    /// Divides the block into groups of `warps` warps (the last may have fewer), and runs `work` with
    /// the caller's. Every thread of the block calls it. It begins with a [`sync`](Self::sync).
    ///
    /// # Panics
    /// If `warps` is zero, or there would be more than 8 groups of several warps.
    #[inline(always)]
    #[track_caller]
    pub fn split<R>(self, warps: u32, work: impl FnOnce(&WarpGroup) -> R) -> R {
        let fits = warps == 1 || warps.saturating_mul(LAST_RESERVED) >= self.threads().div_ceil(32);
        assert!(warps > 0 && fits, "a block splits into at most 8 groups, or into single warps");
        let rank = self.warp().rank() / warps;
        self.sync();
        work(&WarpGroup::new(self, rank, rank * warps, warps))
    }

    /// As [`split`](Self::split), into two groups: the first `warps` warps, and the rest.
    #[inline(always)]
    #[track_caller]
    pub fn split_at<R>(self, warps: u32, work: impl FnOnce(&WarpGroup) -> R) -> R {
        let (rank, first, most) =
            if self.warp().rank() < warps { (0, 0, warps) } else { (1, warps, 32) };
        self.sync();
        work(&WarpGroup::new(self, rank, first, most))
    }
}

impl WarpGroup {
    #[inline(always)]
    fn new(block: Block, rank: u32, first_warp: u32, most_warps: u32) -> Self {
        let threads = (block.threads() - 32 * first_warp).min(32 * most_warps.min(32));
        Self { block, rank, first_warp, threads }
    }

    /// The group's rank in the block.
    #[inline(always)]
    pub fn rank(&self) -> u32 {
        self.rank
    }

    /// The caller's rank in the group.
    #[inline(always)]
    pub fn thread_rank(&self) -> u32 {
        self.block.thread_rank() - 32 * self.first_warp
    }

    /// The number of threads in the group.
    #[inline(always)]
    pub fn threads(&self) -> u32 {
        self.threads
    }

    /// The caller's share of `0..len`, when the threads of the group divide it among them.
    #[inline(always)]
    pub fn indices(&self, len: usize) -> Indices {
        Indices::new(self.thread_rank(), self.threads, len)
    }

    /// Waits for the other threads of the group. Every thread of the group calls it. Orders their
    /// memory accesses.
    #[inline(always)]
    #[track_caller]
    pub fn sync(&self) {
        let _at = instr::attribute(Site::here("group.sync"));
        self.barrier();
    }

    /// Combines the `value` of every thread of the group, and gives each the result. Every thread of
    /// the group calls it. Orders memory as [`sync`](Self::sync) does.
    #[inline(always)]
    #[track_caller]
    pub fn all_reduce<T: Pod, O: Operator<T>>(&self, value: T, operator: O) -> T {
        let _at = instr::attribute(Site::here("group.all_reduce"));
        let (block, warp) = (self.block, self.block.warp());
        if self.threads <= 32 {
            self.barrier();
            return warp.all_reduce(value, operator);
        }
        // The steps of a block's reduction, on this group's columns and barrier.
        block.deposit(warp, value, operator);
        self.barrier();
        if warp.rank() == self.first_warp {
            let total = block.collect_from(warp, self.first_warp, self.threads, operator);
            if warp.lane() == 0 {
                block.scratch.put(Row::RESULTS, FIRST_COLUMN + self.rank, operator.finish(total));
            }
        }
        self.barrier();
        block.scratch.get(Row::RESULTS, FIRST_COLUMN + self.rank)
    }

    #[inline(always)]
    pub(crate) fn barrier(&self) {
        if self.threads <= 32 {
            self.block.warp().execute(WarpOp::Sync, 0);
        } else {
            let (id, threads) = (1 + self.rank, self.threads.next_multiple_of(32));
            NamedBarrier::new(id, threads).meet(Meet::Sync, false);
            instr::mark_repeatable(id, threads);
        }
    }
}
