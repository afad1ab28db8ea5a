//! A block divided into groups of consecutive warps, each with a barrier of its own.
//!
//! Group g has the barrier 1 + g, however the block is divided. So if it is divided again, the inner groups
//! take the barriers over until they have all ended. A flag tells which division has them.

use super::{
    block::Block,
    members::{Calls, Members, calls},
    named::{LAST_RESERVED, NamedBarrier},
    scope::Threads,
    span::TimelineSpan,
};
use crate::{
    instr::{self, Among, Meet, Relaxed, Site},
    memory::scratch::{Flag, Row},
    ops::{Operator, Scan},
    protocols::lanes::Lanes,
    wait::crew,
};
use bytemuck::Pod;

/// The caller's group of warps, within [`Block::warp_groups_of`] or [`Block::warp_groups_at`]. Groups go at
/// their own pace, and may run different code.
///
/// The whole block can be divided again within those calls. The inner call then ends with a block barrier,
/// and until it does, an outer group of several warps panics if it is used to wait.
pub type WarpGroup = Threads<OfWarps>;

/// The threads of a [`WarpGroup`].
#[derive(Clone, Copy, Debug)]
pub struct OfWarps {
    block: Block,
    rank: u32,
    first_warp: u32,
    threads: u32,
    /// Names the way in which the block is divided. Zero is single warps, which need no barriers.
    division: u32,
}

#[cfg_attr(gpu, inlined)]
impl Block {
    /// Divides the block into groups of `warps` warps (the last may have fewer), and runs `work` with
    /// the caller's. Every thread of the block calls it. It begins with a [`sync`](Self::sync).
    ///
    /// # Panics
    /// If `warps` is zero, or there would be more than 8 groups of several warps.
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
    #[track_caller]
    pub fn warp_groups_at<R>(self, warps: u32, work: impl FnOnce(&WarpGroup) -> R) -> R {
        // From the middle on, these are the same groups as those of `warps` warps each.
        let all = self.threads().div_ceil(32);
        let division = if warps.saturating_mul(2) >= all { warps.min(all) } else { 32 + 1 + warps };
        WarpGroup::either(self, warps, division).run(work)
    }
}

#[cfg_attr(gpu, inlined)]
impl WarpGroup {
    fn new(block: Block, rank: u32, first_warp: u32, most_warps: u32, division: u32) -> Self {
        let threads = (block.threads() - 32 * first_warp).min(32 * most_warps.min(32));
        Self(OfWarps { block, rank, first_warp, threads, division })
    }

    /// The first `warps` warps, or the rest.
    fn either(block: Block, warps: u32, division: u32) -> Self {
        // After a shuffle, ptxas knows that whole warps take each side, and needs no code for divergence.
        let warp = block.warp().0.0;
        let (rank, first, most) =
            if warp.shuffle(warp.rank(), 0) < warps { (0, 0, warps) } else { (1, warps, 32) };
        Self::new(block, rank, first, most, division)
    }

    /// As [`Block::warp_groups_at`], where the second group is a crew.
    #[track_caller]
    pub(crate) fn beside_crew<R>(block: Block, warps: u32, work: impl FnOnce(&Self) -> R) -> R {
        Self::either(block, warps, crew::DIVISION + warps).run(work)
    }

    /// Runs `work` while this division has the barriers.
    #[track_caller]
    fn run<R>(self, work: impl FnOnce(&Self) -> R) -> R {
        let (site, scratch) = (Site::here("block.warp_groups"), self.0.block.0.scratch);
        // Relaxed: the barriers of `announce` order each write against the groups' reads.
        let flag = scratch.flag(Flag::Division);
        let outer = {
            let _at = instr::attribute(site);
            instr::begin_collective::<(), ()>(Among::Block, "sync", self.0.division as usize);
            scratch.announce(0, || {
                let last = flag.read::<Relaxed>();
                let holds = last != 0 && scratch.get::<u32>(Row::DIVIDED, 0) != 0;
                if self.0.division != 0 {
                    flag.write::<Relaxed>(self.0.division);
                    scratch.put(Row::DIVIDED, 0, 1u32);
                }
                if holds { last } else { 0 }
            })
        };
        let result = work(&self);
        let _at = instr::attribute(site);
        if outer != 0 && self.0.division != 0 && self.0.division != outer {
            scratch.announce(0, || {
                flag.write::<Relaxed>(outer);
                outer
            });
        } else if outer == 0 && self.0.block.thread_rank() == 0 {
            // Other groups may still read the flag, so it stays.
            scratch.put(Row::DIVIDED, 0, 0u32);
        }
        result
    }

    /// The group's rank in the block.
    pub fn rank(&self) -> u32 {
        self.0.rank
    }

    /// Begins a span of the block's [timeline](TimelineSpan). Every thread of the group calls it, and none waits.
    #[track_caller]
    pub fn span(&self, name: &'static str) -> TimelineSpan {
        TimelineSpan::begin(self.0.block.0.tape, self.thread_rank() == self.threads() - 1, name)
    }
}

impl OfWarps {
    /// The group's barrier.
    #[cfg_attr(gpu, inline(always))]
    pub(crate) fn meet(&self) {
        if self.threads <= 32 {
            Lanes::current().sync();
        } else {
            let (id, threads) = (1 + self.rank, self.threads.next_multiple_of(32));
            NamedBarrier::new(id, threads).meet(Meet::Sync, false);
            instr::mark_repeatable(id, threads);
        }
    }
}

#[cfg_attr(gpu, inlined)]
impl Members for OfWarps {
    const CALLS: Calls = calls!("group");

    fn thread_rank(&self) -> u32 {
        self.block.thread_rank() - 32 * self.first_warp
    }

    fn threads(&self) -> u32 {
        self.threads
    }

    #[track_caller]
    fn begin<T, O>(&self, kind: &'static str, len: usize, _: Site) {
        let among = Among::Warps { first: self.first_warp, count: self.threads.div_ceil(32) };
        instr::begin_collective::<T, O>(among, kind, len);
        if self.threads > 32 {
            let holder = self.block.0.scratch.flag(Flag::Division).read::<Relaxed>();
            assert!(
                holder == self.division,
                "a warp group cannot wait while its block is divided into other groups"
            );
        }
    }

    fn barrier(&mut self, _: Site) {
        self.meet();
    }

    fn reduce<T: Pod, O: Operator<T>, const ORDERED: bool>(
        &mut self,
        value: T,
        operator: O,
        _: Site,
    ) -> T {
        let (scratch, warp) = (self.block.0.scratch, Lanes::current());
        if self.threads <= 32 {
            self.meet();
            return warp.all_reduce(value, operator);
        }
        // The steps of a block's reduction, on this group's columns and barrier.
        scratch.deposit(warp, value, operator);
        self.meet();
        if warp.rank() == self.first_warp {
            let total = scratch.collect_from(warp, self.first_warp, self.threads, operator);
            if warp.lane() == 0 {
                scratch.put(Row::GROUP_RESULTS, self.rank, operator.finish(total));
            }
        }
        self.meet();
        scratch.get(Row::GROUP_RESULTS, self.rank)
    }

    fn running_totals<T: Pod, O: Operator<T>>(
        &mut self,
        value: T,
        operator: O,
        _: Site,
    ) -> Scan<T> {
        let (scratch, warp) = (self.block.0.scratch, Lanes::current());
        let of_warp = scratch.deposit_running(warp, value, operator);
        self.meet();
        // A group has only one column of results, so each thread folds the partials itself, between the barriers.
        let totals = (0..self.threads.div_ceil(32))
            .map(|index| scratch.get(Row::PARTIALS, self.first_warp + index));
        let scan = of_warp.among(totals, warp.rank() - self.first_warp, operator);
        self.meet();
        scan
    }
}
