//! Reductions and scans within a block, through its scratch memory.
//!
//! A reduction takes two barriers:
//! 1. Each warp folds its lanes, and its first lane writes the partial to shared memory. Barrier.
//! 2. The first warp folds the partials and writes the result. Barrier.
//! 3. Every thread reads the result.
//!
//! Partials are read before the second barrier, and the next result is written after the next
//! reduction's first, so reductions can follow each other with nothing between them.
//! A scan takes the same steps, with a result for each warp.

use super::lanes::Lanes;
use crate::{
    memory::scratch::{Row, Scratch},
    ops::{Operator, Scan},
};
use bytemuck::Pod;

#[cfg_attr(gpu, inlined)]
impl Scratch {
    /// Between two barriers, the thread `from` runs `find`, and all get what it returns.
    pub(crate) fn announce<T: Pod>(self, from: u32, find: impl FnOnce() -> T) -> T {
        self.party.barrier();
        if self.party.thread() == from {
            self.put(Row::RESULTS, 0, find());
        }
        self.party.barrier();
        self.get(Row::RESULTS, 0)
    }

    /// Steps 1 to 3.
    pub(crate) fn reduce<T: Pod, O: Operator<T>>(self, value: T, operator: O) -> T {
        let warp = Lanes::within(self.party);
        self.deposit(warp, value, operator);
        self.party.barrier();
        if warp.rank() == 0 {
            let result = operator.finish(self.collect(warp, operator));
            if warp.lane() == 0 {
                self.put(Row::RESULTS, 0, result);
            }
        }
        self.party.barrier();
        self.get(Row::RESULTS, 0)
    }

    /// Step 1, up to its barrier. Every thread calls it.
    pub(crate) fn deposit<T: Pod, O: Operator<T>>(self, warp: Lanes, value: T, operator: O) {
        let partial = warp.fold_all(value, operator);
        if warp.lane() == 0 {
            self.put(Row::PARTIALS, warp.rank(), partial);
        }
    }

    /// The block's total, in lane 0. A warp with a lane for each partial calls it after the barrier.
    pub(crate) fn collect<T: Pod, O: Operator<T>>(self, warp: Lanes, operator: O) -> T {
        self.collect_from(warp, 0, self.party.threads(), operator)
    }

    /// The same for the `threads` threads from the warp `first`.
    pub(crate) fn collect_from<T: Pod, O: Operator<T>>(
        self,
        warp: Lanes,
        first: u32,
        threads: u32,
        operator: O,
    ) -> T {
        let warps = threads.div_ceil(32);
        warp.fold(warps, self.get(Row::PARTIALS, first + warp.lane().min(warps - 1)), operator)
    }

    pub(crate) fn running_totals<T: Pod, O: Operator<T>>(self, value: T, operator: O) -> Scan<T> {
        let (warp, warps) = (Lanes::within(self.party), self.party.threads().div_ceil(32));
        let of_warp = warp.running_totals(value, operator);
        if warp.lane() == 0 {
            self.put(Row::PARTIALS, warp.rank(), of_warp.total);
        }
        self.party.barrier();
        if warp.rank() == 0 {
            let partial: T = self.get(Row::PARTIALS, warp.lane().min(warps - 1));
            self.put(Row::RESULTS, warp.lane(), warp.inclusive(warps, partial, operator));
        }
        self.party.barrier();
        let before = (warp.rank() > 0).then(|| self.get(Row::RESULTS, warp.rank() - 1));
        of_warp.within(before, self.get(Row::RESULTS, warps - 1), operator)
    }
}
