//! A block divided into groups of consecutive warps, each with a barrier of its own.
//!
//! Group g has the barrier 1 + g, however the block is divided. So if it is divided again, the inner groups
//! take the barriers over until they have all ended. A flag tells which division has them.

use super::{
    block::Block,
    named::{LAST_RESERVED, NamedBarrier},
    span::TimelineSpan,
};
use crate::{
    instr::{self, Among, Meet, Relaxed, Site},
    memory::{
        Indices,
        scratch::{Flag, Row},
    },
    ops::{Operator, Reducer, words},
    protocols::lanes::Lanes,
    wait::crew,
};
use bytemuck::Pod;

/// The caller's group of warps, within [`Block::warp_groups_of`] or [`Block::warp_groups_at`]. Groups go at
/// their own pace, and may run different code.
///
/// The whole block can be divided again within those calls. The inner call then ends with a block barrier,
/// and until it does, an outer group of several warps panics if it is used to wait.
#[derive(Debug)]
pub struct WarpGroup {
    block: Block,
    rank: u32,
    first_warp: u32,
    threads: u32,
    /// Names the way in which the block is divided. Zero is single warps, which need no barriers.
    division: u32,
}

impl Block {
    /// Divides the block into groups of `warps` warps (the last may have fewer), and runs `work` with
    /// the caller's. Every thread of the block calls it. It begins with a [`sync`](Self::sync).
    ///
    /// # Panics
    /// If `warps` is zero, or there would be more than 8 groups of several warps.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn warp_groups_of<R>(self, warps: u32, work: impl FnOnce(&WarpGroup) -> R) -> R {
        let all = self.threads().div_ceil(32);
        let fits = warps == 1 || warps.saturating_mul(LAST_RESERVED) >= all;
        assert!(warps > 0 && fits, "a block splits into at most 8 groups, or into single warps");
        let (rank, division) =
            (self.warp().rank() / warps, if warps == 1 { 0 } else { warps.min(all) });
        WarpGroup::new(self, rank, rank * warps, warps, division).run(work)
    }

    /// As [`warp_groups_of`](Self::warp_groups_of), into two groups: the first `warps` warps, and the rest.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn warp_groups_at<R>(self, warps: u32, work: impl FnOnce(&WarpGroup) -> R) -> R {
        // From the middle on, these are the same groups as those of `warps` warps each.
        let all = self.threads().div_ceil(32);
        let division = if warps.saturating_mul(2) >= all { warps.min(all) } else { 32 + 1 + warps };
        WarpGroup::either(self, warps, division).run(work)
    }

    /// The former name of [`warp_groups_of`](Self::warp_groups_of).
    #[deprecated(note = "renamed to `warp_groups_of`")]
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn split<R>(self, warps: u32, work: impl FnOnce(&WarpGroup) -> R) -> R {
        self.warp_groups_of(warps, work)
    }

    /// The former name of [`warp_groups_at`](Self::warp_groups_at).
    #[deprecated(note = "renamed to `warp_groups_at`")]
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn split_at<R>(self, warps: u32, work: impl FnOnce(&WarpGroup) -> R) -> R {
        self.warp_groups_at(warps, work)
    }
}

impl WarpGroup {
    #[cfg_attr(gpu, inline(always))]
    fn new(block: Block, rank: u32, first_warp: u32, most_warps: u32, division: u32) -> Self {
        let threads = (block.threads() - 32 * first_warp).min(32 * most_warps.min(32));
        Self { block, rank, first_warp, threads, division }
    }

    /// The first `warps` warps, or the rest.
    #[cfg_attr(gpu, inline(always))]
    fn either(block: Block, warps: u32, division: u32) -> Self {
        // After a shuffle, ptxas knows that whole warps take each side, and needs no code for divergence.
        let warp = block.warp().0;
        let (rank, first, most) =
            if warp.shuffle(warp.rank(), 0) < warps { (0, 0, warps) } else { (1, warps, 32) };
        Self::new(block, rank, first, most, division)
    }

    /// As [`Block::warp_groups_at`], where the second group is a crew.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub(crate) fn beside_crew<R>(block: Block, warps: u32, work: impl FnOnce(&Self) -> R) -> R {
        Self::either(block, warps, crew::DIVISION + warps).run(work)
    }

    /// Runs `work` while this division has the barriers.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    fn run<R>(self, work: impl FnOnce(&Self) -> R) -> R {
        let (site, scratch) = (Site::here("block.warp_groups"), self.block.scratch);
        // Relaxed: the barriers of `announce` order each write against the groups' reads.
        let flag = scratch.flag(Flag::Division);
        let outer = {
            let _at = instr::attribute(site);
            instr::begin_collective::<(), ()>(Among::Block, "sync", self.division as usize);
            scratch.announce(0, || {
                let last = flag.read::<Relaxed>();
                let holds = last != 0 && scratch.get::<u32>(Row::DIVIDED, 0) != 0;
                if self.division != 0 {
                    flag.write::<Relaxed>(self.division);
                    scratch.put(Row::DIVIDED, 0, 1u32);
                }
                if holds { last } else { 0 }
            })
        };
        let result = work(&self);
        let _at = instr::attribute(site);
        if outer != 0 && self.division != 0 && self.division != outer {
            scratch.announce(0, || {
                flag.write::<Relaxed>(outer);
                outer
            });
        } else if outer == 0 && self.block.thread_rank() == 0 {
            // Other groups may still read the flag, so it stays.
            scratch.put(Row::DIVIDED, 0, 0u32);
        }
        result
    }

    /// Begins a collective. Every thread of the group calls it.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    fn begin<T, O>(&self, kind: &'static str) {
        let among = Among::Warps { first: self.first_warp, count: self.threads.div_ceil(32) };
        instr::begin_collective::<T, O>(among, kind, 0);
        if self.threads > 32 {
            let holder = self.block.scratch.flag(Flag::Division).read::<Relaxed>();
            assert!(
                holder == self.division,
                "a warp group cannot wait while its block is divided into other groups"
            );
        }
    }

    /// The group's rank in the block.
    #[cfg_attr(gpu, inline(always))]
    pub fn rank(&self) -> u32 {
        self.rank
    }

    /// The caller's rank in the group.
    #[cfg_attr(gpu, inline(always))]
    pub fn thread_rank(&self) -> u32 {
        self.block.thread_rank() - 32 * self.first_warp
    }

    /// The number of threads in the group.
    #[cfg_attr(gpu, inline(always))]
    pub fn threads(&self) -> u32 {
        self.threads
    }

    /// The caller's share of `0..len`, when the threads of the group divide it among them.
    #[cfg_attr(gpu, inline(always))]
    pub fn indices(&self, len: usize) -> Indices {
        Indices::new(self.thread_rank(), self.threads, len)
    }

    /// Begins a span of the block's [timeline](TimelineSpan). Every thread of the group calls it, and none waits.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn span(&self, name: &'static str) -> TimelineSpan {
        TimelineSpan::begin(self.block.tape, self.thread_rank() == self.threads - 1, name)
    }

    /// Waits for the other threads of the group. Every thread of the group calls it. Orders their
    /// memory accesses.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn sync(&self) {
        let _at = instr::attribute(Site::here("group.sync"));
        self.begin::<(), ()>("sync");
        self.barrier();
    }

    /// Combines the `value` of every thread of the group, and gives each the result. Every thread of
    /// the group calls it. Orders memory as [`sync`](Self::sync) does.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn all_reduce<T: Pod, O: Reducer<T>>(&self, value: T, operator: O) -> T {
        const { words::check::<T>() };
        let (value, operator) = (O::to_wide(value), operator.as_operator());
        let _at = instr::attribute(Site::here("group.all_reduce"));
        self.begin::<T, O>("all_reduce");
        let (scratch, warp) = (self.block.scratch, Lanes::current());
        if self.threads <= 32 {
            self.barrier();
            return O::from_wide(warp.all_reduce(value, operator));
        }
        // The steps of a block's reduction, on this group's columns and barrier.
        scratch.deposit(warp, value, operator);
        self.barrier();
        if warp.rank() == self.first_warp {
            let total = scratch.collect_from(warp, self.first_warp, self.threads, operator);
            if warp.lane() == 0 {
                scratch.put(Row::GROUP_RESULTS, self.rank, operator.finish(total));
            }
        }
        self.barrier();
        O::from_wide(scratch.get(Row::GROUP_RESULTS, self.rank))
    }

    #[cfg_attr(gpu, inline(always))]
    pub(crate) fn barrier(&self) {
        if self.threads <= 32 {
            Lanes::current().sync();
        } else {
            let (id, threads) = (1 + self.rank, self.threads.next_multiple_of(32));
            NamedBarrier::new(id, threads).meet(Meet::Sync, false);
            instr::mark_repeatable(id, threads);
        }
    }
}
