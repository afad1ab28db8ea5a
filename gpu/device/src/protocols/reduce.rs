//! The all-reduce across blocks, in one trip through the L2 cache.
//!
//! 1. Each block reduces its threads' values.
//! 2. It writes its total to its slot in the round's [`Table`].
//! 3. Its first warps poll every block's slot until the tags match, and fold the values in an order
//!    that depends on the launch shape alone.
//! 4. After a block barrier, every thread folds those warps' results.
//!
//! A large grid takes steps 2 and 3 in [two levels](super::relay).

use super::{
    lanes::Lanes,
    table::Table,
    team::{Open, Team},
};
use crate::{
    abi::MAX_WORDS,
    instr::{self, Acquire, GpuScope, Relaxed, Site},
    memory::scratch::Row,
    ops::{Operator, words},
    tuning::{GATHERERS, poll_batch},
};
use bytemuck::Pod;

#[cfg_attr(gpu, inline(always))]
const fn batch<T>() -> usize {
    poll_batch(words::count::<T>())
}

#[cfg_attr(gpu, inlined)]
impl Team {
    /// The whole protocol. If `ORDERED`, it also orders memory as the barrier does.
    #[track_caller]
    pub(crate) fn all_reduce<T: Pod, O: Operator<T>, const ORDERED: bool>(
        &mut self,
        value: T,
        operator: O,
        site: Site,
    ) -> T {
        let _at = instr::attribute(site);
        let (scratch, warp) = (self.watch.scratch, Lanes::within(self.party()));
        self.begin_table_round(site);
        scratch.deposit(warp, value, operator);
        self.party().barrier();
        // Only the first warp needs the total. The others keep step with it this way, so that they
        // do not poll too early.
        self.conclude::<T, O, ORDERED, false>(
            warp,
            || scratch.collect(warp, operator),
            operator,
            site,
        )
    }

    /// Steps 1 and 2 of the ordered form. Gives the block's total.
    #[track_caller]
    pub(crate) fn post<T: Pod, O: Operator<T>>(&mut self, value: T, operator: O, site: Site) -> T {
        let _at = instr::attribute(site);
        self.begin_table_round(site);
        self.open = Open::Table;
        let total = self.watch.scratch.reduce(value, operator);
        if self.blocks() > 1 && !self.watch.scratch.is_leaving() {
            self.table::<T>().publish::<T, true>(self.party().thread(), self.rank(), total);
        }
        total
    }

    /// Steps 3 and 4, after [`post`](Self::post).
    pub(crate) fn pick_up<T: Pod, O: Operator<T>>(
        &mut self,
        total: T,
        operator: O,
        site: Site,
    ) -> T {
        let _at = instr::attribute(site);
        self.open = Open::Nothing;
        // Slower warps may still be reading the results of a reduction between the two halves.
        self.party().barrier();
        self.conclude::<T, O, true, true>(Lanes::within(self.party()), || total, operator, site)
    }

    /// Steps 2, unless `POSTED`, to 4. `total` gives the block's in lane 0.
    fn conclude<T: Pod, O: Operator<T>, const ORDERED: bool, const POSTED: bool>(
        &mut self,
        warp: Lanes,
        total: impl FnOnce() -> T,
        operator: O,
        site: Site,
    ) -> T {
        let (scratch, waiting) = (self.watch.scratch, self.watch.begin_wait(self.wait, site));
        let whole_warps = (self.party().threads() / 32).clamp(1, GATHERERS);
        // In the split form, a relay would hold up the others until its own block came to wait.
        let relayed = !POSTED && self.watch.launch().method.relay_log2 != 0;
        let most = if relayed { 1 } else { whole_warps };
        let gatherers = self.blocks().div_ceil(32 * batch::<T>() as u32).min(most);
        if warp.rank() < gatherers {
            // Read first, so that it arrives while the partials are folded.
            let speaks = !POSTED && !scratch.is_leaving();
            let mut total = total();
            if relayed {
                total = self.relay::<T, O, ORDERED>(total, operator, speaks);
            } else if self.blocks() > 1 {
                total = self
                    .exchange::<T, O, ORDERED, POSTED>(warp, total, operator, gatherers, speaks);
            } else {
                self.heartbeat(instr::cycles());
            }
            if warp.lane() == 0 {
                scratch.put(Row::RESULTS, warp.rank(), total);
            }
        }
        self.party().barrier();
        waiting.end();

        let mut result = scratch.get(Row::RESULTS, 0);
        self.leave_if_told(site);
        let mut gatherer = 1;
        while gatherer < gatherers {
            instr::no_unrolling();
            result = operator.combine(result, scratch.get(Row::RESULTS, gatherer));
            gatherer = instr::opaque(gatherer + 1);
        }
        operator.finish(result)
    }

    /// Steps 2 and 3, in one polling warp. Lane 0 gets the fold of the warp's slots. A block that is
    /// leaving never `speaks`.
    fn exchange<T: Pod, O: Operator<T>, const ORDERED: bool, const POSTED: bool>(
        &mut self,
        warp: Lanes,
        mut total: T,
        operator: O,
        gatherers: u32,
        speaks: bool,
    ) -> T {
        let table = self.table::<T>();
        if !POSTED {
            if table.copies > 1 {
                total = warp.shuffle(total, 0);
            }
            if speaks {
                table.publish::<T, ORDERED>(warp.thread, self.rank(), total);
            }
        }
        let since = instr::cycles();
        self.heartbeat(since);
        if !POSTED {
            instr::idle(
                since,
                self.watch.launch().method.reduce_delay_in(self.wait.round, ORDERED),
            );
        }

        let mine =
            self.gather::<T, O, ORDERED>(table, operator, warp.thread, gatherers * warp.size());
        let with_slots = (self.blocks() - 32 * warp.rank()).min(warp.size());
        warp.fold(with_slots, mine, operator)
    }

    /// Folds the slots whose rank is `first` plus a multiple of `step`.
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
