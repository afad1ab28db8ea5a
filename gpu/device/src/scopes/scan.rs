//! Running totals over a warp and a block. A block's takes the steps of its reduction, with a result
//! for each warp.

use super::{block::Block, memory::scratch::Row, reduce::Operator, warp::Warp};
use crate::instr::{self, Site, WarpOp};
use bytemuck::Pod;

/// What a scan gives one thread. Values are combined in the order of their threads' ranks, so the
/// operator need not be commutative. The bits depend on the launch shape alone.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Scan<T> {
    /// The combination over the threads of lower rank. `None` in the first thread.
    pub exclusive: Option<T>,
    /// The same, with the caller's own value.
    pub inclusive: T,
    /// The combination over all the threads. The same in each.
    pub total: T,
}

impl<T: Pod> Scan<T> {
    /// The same scan as part of a wider one, in which `before` precedes it.
    #[inline(always)]
    pub(crate) fn within<O: Operator<T>>(self, before: Option<T>, total: T, operator: O) -> Self {
        let extend = |value| before.map_or(value, |before| operator.combine(before, value));
        Self {
            exclusive: self.exclusive.map(extend).or(before).map(|value| operator.finish(value)),
            inclusive: operator.finish(extend(self.inclusive)),
            total: operator.finish(total),
        }
    }
}

impl Warp {
    /// The running totals of every lane's `value`. Every lane calls it. Orders no memory.
    #[inline(always)]
    #[track_caller]
    pub fn scan<T: Pod, O: Operator<T>>(self, value: T, operator: O) -> Scan<T> {
        let _at = instr::attribute(Site::here("warp.scan"));
        let scan = self.running_totals(value, operator);
        scan.within(None, scan.total, operator)
    }

    #[inline(always)]
    fn running_totals<T: Pod, O: Operator<T>>(self, value: T, operator: O) -> Scan<T> {
        let inclusive = self.inclusive(self.size(), value, operator);
        let below = self.exchange(WarpOp::From(self.lane().saturating_sub(1)), inclusive);
        let total = self.exchange(WarpOp::From(self.size() - 1), inclusive);
        Scan { exclusive: (self.lane() > 0).then_some(below), inclusive, total }
    }

    /// Gives each of the first `count` lanes the combination up to itself. Every lane calls it.
    #[inline(always)]
    fn inclusive<T: Pod, O: Operator<T>>(self, count: u32, mut value: T, operator: O) -> T {
        let mut distance = 1;
        while distance < count {
            let below = self.exchange(WarpOp::From(self.lane().saturating_sub(distance)), value);
            if self.lane() >= distance {
                value = operator.combine(below, value);
            }
            distance = instr::opaque(2 * distance);
        }
        value
    }
}

impl Block {
    /// The running totals of every thread's `value`. Every thread of the block calls it. Orders
    /// memory as [`sync`](Self::sync) does.
    #[inline(always)]
    #[track_caller]
    pub fn scan<T: Pod, O: Operator<T>>(self, value: T, operator: O) -> Scan<T> {
        let _at = instr::attribute(Site::here("block.scan"));
        self.running_totals(value, operator)
    }

    #[inline(always)]
    pub(crate) fn running_totals<T: Pod, O: Operator<T>>(self, value: T, operator: O) -> Scan<T> {
        let (warp, warps) = (self.warp(), self.threads().div_ceil(32));
        let of_warp = warp.running_totals(value, operator);
        if warp.lane() == 0 {
            self.scratch.put(Row::PARTIALS, warp.rank(), of_warp.total);
        }
        instr::block_barrier();
        if warp.rank() == 0 {
            let partial: T = self.scratch.get(Row::PARTIALS, warp.lane().min(warps - 1));
            self.scratch.put(Row::RESULTS, warp.lane(), warp.inclusive(warps, partial, operator));
        }
        instr::block_barrier();
        let before = (warp.rank() > 0).then(|| self.scratch.get(Row::RESULTS, warp.rank() - 1));
        of_warp.within(before, self.scratch.get(Row::RESULTS, warps - 1), operator)
    }
}
