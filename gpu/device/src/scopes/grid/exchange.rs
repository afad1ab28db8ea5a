//! The all-reduce across blocks, in one trip through the L2 cache.
//!
//! 1. Each block reduces its threads' values.
//! 2. It writes its total to its slot in the round's [`Table`].
//! 3. Its first warps poll every block's slot until the tags match, and fold the values in an order
//!    that depends on the launch shape alone.
//! 4. After a block barrier, every thread folds those warps' results.
//!
//! A large grid takes steps 2 and 3 in [two levels](super::relay).

use super::{table::Table, team::Team};
use crate::{
    abi::MAX_WORDS,
    instr::{self, Acquire, GpuScope, Relaxed, Site, WarpOp},
    scopes::{
        memory::scratch::Row,
        position,
        reduce::{Operator, words},
        warp::Warp,
    },
};
use bytemuck::Pod;

/// The most slots that a lane polls at once. Five let one warp cover a block on each of 160
/// multiprocessors; wider values take fewer, and more warps, to spare registers.
const BATCH: usize = 5;
/// The most warps that poll.
const GATHERERS: u32 = 8;

#[inline(always)]
const fn batch<T>() -> usize {
    match words::count::<T>() {
        1 => BATCH,
        2 => 3,
        _ => 1,
    }
}

impl Team {
    /// The whole protocol. If `ORDERED`, it also orders memory as the barrier does.
    #[inline(always)]
    pub(super) fn all_reduce<T: Pod, O: Operator<T>, const ORDERED: bool>(
        &mut self,
        value: T,
        operator: O,
        site: Site,
    ) -> T {
        let _at = instr::attribute(site);
        let (block, warp) = (self.watch.block, self.watch.block.warp());
        self.begin_table_round(site);
        block.deposit(warp, value, operator);
        instr::block_barrier();
        // Only the first warp needs the total. The others keep step with it this way, so that they
        // do not poll too early.
        self.conclude::<T, O, ORDERED, false>(
            warp,
            || block.collect(warp, operator),
            operator,
            site,
        )
    }

    /// Steps 1 and 2 of the ordered form. Gives the block's total.
    #[inline(always)]
    pub(super) fn post<T: Pod, O: Operator<T>>(&mut self, value: T, operator: O, site: Site) -> T {
        let _at = instr::attribute(site);
        self.begin_table_round(site);
        let total = self.watch.block.reduce(value, operator);
        if self.blocks() > 1 {
            self.table::<T>().publish::<T, true>(position::thread(), self.rank(), total);
        }
        total
    }

    /// Steps 3 and 4, after [`post`](Self::post).
    #[inline(always)]
    pub(super) fn pick_up<T: Pod, O: Operator<T>>(
        &mut self,
        total: T,
        operator: O,
        site: Site,
    ) -> T {
        let _at = instr::attribute(site);
        // Slower warps may still be reading the results of a reduction between the two halves.
        instr::block_barrier();
        self.conclude::<T, O, true, true>(self.watch.block.warp(), || total, operator, site)
    }

    /// Steps 2, unless `POSTED`, to 4. `total` gives the block's in lane 0.
    #[inline(always)]
    fn conclude<T: Pod, O: Operator<T>, const ORDERED: bool, const POSTED: bool>(
        &mut self,
        warp: Warp,
        total: impl FnOnce() -> T,
        operator: O,
        site: Site,
    ) -> T {
        let block = self.watch.block;
        let whole_warps = (position::threads() / 32).clamp(1, GATHERERS);
        // In the split form, a relay would hold up the others until its own block came to wait.
        let relayed = !POSTED && self.watch.launch().method.relay_log2 != 0;
        let most = if relayed { 1 } else { whole_warps };
        let gatherers = self.blocks().div_ceil(32 * batch::<T>() as u32).min(most);
        if warp.rank() < gatherers {
            let mut total = total();
            if relayed {
                total = self.relay::<T, O, ORDERED>(total, operator);
            } else if self.blocks() > 1 {
                total = self.exchange::<T, O, ORDERED, POSTED>(warp, total, operator, gatherers);
            } else {
                self.heartbeat(instr::cycles());
            }
            if warp.lane() == 0 {
                block.scratch.put(Row::RESULTS, warp.rank(), total);
            }
        }
        instr::block_barrier();

        let mut result = block.scratch.get(Row::RESULTS, 0);
        self.leave_if_told(site);
        let mut gatherer = 1;
        while gatherer < gatherers {
            instr::no_unrolling();
            result = operator.combine(result, block.scratch.get(Row::RESULTS, gatherer));
            gatherer = instr::opaque(gatherer + 1);
        }
        operator.finish(result)
    }

    /// Steps 2 and 3, in one polling warp. Lane 0 gets the fold of the warp's slots.
    #[inline(always)]
    fn exchange<T: Pod, O: Operator<T>, const ORDERED: bool, const POSTED: bool>(
        &mut self,
        warp: Warp,
        mut total: T,
        operator: O,
        gatherers: u32,
    ) -> T {
        let table = self.table::<T>();
        if !POSTED {
            if table.copies > 1 {
                total = warp.exchange(WarpOp::From(0), total);
            }
            table.publish::<T, ORDERED>(warp.thread, self.rank(), total);
        }
        let since = instr::cycles();
        self.heartbeat(since);
        if !POSTED {
            instr::idle(since, self.watch.launch().method.reduce_delay_in(self.wait.round));
        }

        let mine =
            self.gather::<T, O, ORDERED>(table, operator, warp.thread, gatherers * warp.size());
        let with_slots = (self.blocks() - 32 * warp.rank()).min(warp.size());
        warp.fold(with_slots, mine, operator)
    }

    /// Folds the slots whose rank is `first` plus a multiple of `step`.
    #[inline(always)]
    fn gather<T: Pod, O: Operator<T>, const ORDERED: bool>(
        &self,
        table: Table,
        operator: O,
        first: u32,
        step: u32,
    ) -> T {
        let copy = self.rank() & (table.copies - 1);
        let (mut mine, mut start) = (T::zeroed(), first);
        loop {
            let mut seen = [0; MAX_WORDS];
            let passed = self.watch.waiter.until(self.wait, || {
                for index in 0..MAX_WORDS {
                    if index < batch::<T>() * words::count::<T>() {
                        // A lane with no slot left reads the last one, which saves a branch.
                        let rank = (start + (index / words::count::<T>()) as u32 * step)
                            .min(self.blocks() - 1);
                        seen[index] = table
                            .slot::<T>(copy, index % words::count::<T>(), rank)
                            .read::<Relaxed>();
                    }
                }
                // Last load first. Otherwise ptxas saves a register by holding back a load until an
                // earlier one has been checked, which doubles the time of a poll.
                let mut stale = 0;
                for index in (0..MAX_WORDS).rev() {
                    if index < batch::<T>() * words::count::<T>() {
                        stale = instr::or_difference(stale, (seen[index] >> 32) as u32, table.tag);
                    }
                }
                stale == 0
            });
            if !passed {
                self.watch.leave_unless(passed);
                break;
            }
            for turn in 0..batch::<T>() {
                let value = words::assemble(|word| seen[turn * words::count::<T>() + word] as u32);
                if turn == 0 && start == first {
                    mine = value;
                } else if start + turn as u32 * step < self.blocks() {
                    mine = operator.combine(mine, value);
                }
            }
            start += batch::<T>() as u32 * step;
            if start >= self.blocks() {
                break;
            }
        }
        if ORDERED {
            // Acquire: pairs with the release in `Table::publish` of each block that was read.
            instr::fence::<Acquire, GpuScope>();
        }
        mine
    }
}
