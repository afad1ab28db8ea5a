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

use super::lanes::{Lanes, fold_run};
use crate::{
    instr::{self, each_below},
    memory::scratch::{Row, Scratch},
    ops::{Operator, Scan, words},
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

    /// The same, in every lane.
    pub(crate) fn collect_for_all<T: Pod, O: Operator<T>>(self, warp: Lanes, operator: O) -> T {
        if O::COMMUTES && warp.all_full {
            self.collect(warp.whole(), operator)
        } else {
            warp.shuffle(self.collect(warp, operator), 0)
        }
    }

    /// As [`collect`](Self::collect), for the `threads` threads from the warp `first`. If the operator commutes, every lane of a whole
    /// warp gets the total.
    pub(crate) fn collect_from<T: Pod, O: Operator<T>>(
        self,
        warp: Lanes,
        first: u32,
        threads: u32,
        operator: O,
    ) -> T {
        // Opaque, so that what follows from it takes no registers between calls.
        let warps = instr::opaque(threads.div_ceil(32));
        let partial = |index: u32| self.get(Row::PARTIALS, first + index.min(warps - 1));
        let Some(neutral) = operator.neutral().filter(|_| O::COMMUTES && warp.all_full) else {
            return warp.fold(warps, partial(warp.lane()), operator);
        };
        let or_neutral = |index| {
            let partial = partial(index);
            if index < warps { partial } else { neutral }
        };
        if let Some(total) = operator.in_one_step(or_neutral(warp.lane())) {
            return total;
        }
        // A lane loads a run of partials in the time of one shuffle, and so saves up to three.
        let run = [8, 8, 2, 2, 1, 1, 1, 1][words::count::<T>() - 1];
        let runs = (8 << (u32::from(warps > 8) + u32::from(warps > 16))) / run as u32;
        let mut values = [neutral; 8];
        each_below!(turn in 8 => if turn < run {
            values[turn] = or_neutral((warp.lane() & (runs - 1)) * run as u32 + turn as u32);
        });
        warp.butterfly(runs, fold_run(values, run, |_| true, operator), operator)
    }

    /// The party's warps.
    pub(super) fn warps(self) -> u32 {
        self.party.threads().div_ceil(32)
    }

    /// Steps 1 to 3 of a scan.
    pub(crate) fn running_totals<T: Pod, O: Operator<T>>(self, value: T, operator: O) -> Scan<T> {
        let warp = Lanes::within(self.party);
        let of_warp = self.deposit_running(warp, value, operator);
        self.party.barrier();
        if warp.rank() == 0 {
            self.collect_running(warp, operator);
        }
        self.party.barrier();
        of_warp.within(self.before(warp), self.get(Row::RESULTS, self.warps() - 1), operator)
    }

    /// Its step 1, up to the barrier. Gives the scan of the warp.
    pub(crate) fn deposit_running<T: Pod, O: Operator<T>>(
        self,
        warp: Lanes,
        value: T,
        operator: O,
    ) -> Scan<T> {
        let of_warp = warp.running_totals(value, operator);
        if warp.lane() == warp.size() - 1 {
            self.put(Row::PARTIALS, warp.rank(), of_warp.inclusive);
        }
        of_warp
    }

    /// Its step 2. Gives lane n the total up to the end of warp n. Other warps than the first may call it too.
    pub(super) fn collect_running<T: Pod, O: Operator<T>>(self, warp: Lanes, operator: O) -> T {
        let partial: T = self.get(Row::PARTIALS, warp.lane().min(self.warps() - 1));
        let running = warp.inclusive(self.warps(), partial, operator);
        if warp.rank() == 0 {
            self.put(Row::RESULTS, warp.lane(), running);
        }
        running
    }

    /// Its step 3: the total of the warps before the caller's.
    pub(super) fn before<T: Pod>(self, warp: Lanes) -> Option<T> {
        (warp.rank() > 0).then(|| self.get(Row::RESULTS, warp.rank() - 1))
    }
}
