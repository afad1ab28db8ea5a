//! The all-reduce across blocks, in one trip through the L2 cache.
//!
//! 1. Each block reduces its threads' values.
//! 2. It writes each word of its total to its slot in a table, in one 64-bit access together with
//!    the round's tag.
//! 3. Its first warps poll every block's slot until the tags match, and fold the values in an order
//!    that depends on the launch shape alone.
//! 4. After a block barrier, every thread folds those warps' results.
//!
//! A word and its tag arrive together, so the value needs no fence. Two tables take turns: a block
//! writes round r + 2 only after reading every block's r + 1, which each wrote after reading r.
//!
//! Tags carry over from launch to launch and only grow, so an old slot never matches. Before they
//! would wrap, the blocks clear both tables between two barriers, and start again from 1.

use super::{
    backoff::{Backoff, Waiter},
    barrier::Counters,
    team::Team,
};
use crate::{
    abi::{
        Launch, MAX_WORDS, Method,
        workspace::{self, ROUND, TABLE_SLOTS},
    },
    instr::{self, Acquire, Arithmetic, GpuScope, Relaxed, Release, Site, WarpOp},
    scopes::{
        memory::{Atomic, scratch::Row},
        position::{self, Indices},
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

/// Slot `index` of the two tables together.
#[inline(always)]
fn slot(workspace: u64, index: u32) -> Atomic<u64> {
    // SAFETY: within the workspace, by `Method::suits`, and only accessed through this function.
    unsafe { Atomic::at(workspace + workspace::TABLES + 8 * u64::from(index)) }
}

/// The tag of the last all-reduce.
#[inline(always)]
pub(super) fn tag_word(workspace: u64) -> Atomic<u32> {
    // SAFETY: the launcher provides the word, and it is only accessed through this function.
    unsafe { Atomic::at(workspace + workspace::TAG) }
}

/// One round's table: a row for each word of each copy, and a column for each block.
#[derive(Clone, Copy)]
struct Table {
    workspace: u64,
    tag: u32,
    /// The slot of the team's first block in the first row.
    origin: u32,
    pitch: u32,
    copies: u32,
}

impl Table {
    #[inline(always)]
    fn slot<T>(self, copy: u32, word: usize, rank: u32) -> Atomic<u64> {
        let row = copy * words::count::<T>() as u32 + word as u32;
        slot(self.workspace, self.origin + row * self.pitch + rank)
    }

    /// Step 2, for one copy. The tag makes the new word the larger, and under polling a `red` lands
    /// sooner than a store.
    #[inline(always)]
    fn publish<T: Pod, const ORDERED: bool>(self, copy: u32, rank: u32, total: T) {
        for word in 0..words::count::<T>() {
            let tagged = u64::from(self.tag) << 32 | u64::from(words::word(total, word));
            let slot = self.slot::<T>(copy, word, rank);
            if ORDERED && word == 0 {
                // Release: publishes what the block wrote before step 1's barrier. Pairs with the
                // fence in `Team::gather`.
                slot.combine::<Release>(Arithmetic::Max, tagged);
            } else {
                slot.combine::<Relaxed>(Arithmetic::Max, tagged);
            }
        }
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
        let (block, warp) = (self.block, self.block.warp());
        self.begin_round();
        if position::thread() == 0 && self.blocks > 1 {
            self.next_tag(site);
        }
        block.deposit(warp, value, operator);
        instr::block_barrier();

        let whole_warps = (position::threads() / 32).clamp(1, GATHERERS);
        let gatherers = self.blocks.div_ceil(32 * batch::<T>() as u32).min(whole_warps);
        if warp.rank() < gatherers {
            // Only the first warp needs the total. The others keep step with it this way, so that
            // they do not poll too early.
            let mut total = block.collect(warp, operator);
            if self.blocks > 1 {
                total = self.exchange::<T, O, ORDERED>(warp, total, operator, gatherers);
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
            result = operator.combine(result, block.scratch.get(Row::RESULTS, gatherer));
            gatherer = instr::opaque(gatherer + 1);
        }
        operator.finish(result)
    }

    /// Steps 2 and 3, in one polling warp. Lane 0 gets the fold of the warp's slots.
    #[inline(always)]
    fn exchange<T: Pod, O: Operator<T>, const ORDERED: bool>(
        &mut self,
        warp: Warp,
        mut total: T,
        operator: O,
        gatherers: u32,
    ) -> T {
        let launch = self.waiter.launch;
        let tag = self.block.scratch.tag();
        let table = Table {
            workspace: launch.workspace,
            tag,
            origin: (tag & 1) * TABLE_SLOTS + self.first,
            pitch: workspace::pitch(position::blocks()),
            copies: (launch.method.table_copies
                / const { words::count::<T>().next_power_of_two() as u32 })
            .max(1),
        };
        if table.copies > 1 {
            total = warp.exchange(WarpOp::From(0), total);
        }
        if warp.thread < table.copies {
            table.publish::<T, ORDERED>(warp.thread, self.rank(), total);
        }
        let since = instr::cycles();
        self.heartbeat(since);
        instr::idle(since, launch.method.reduce_delay);

        let mine =
            self.gather::<T, O, ORDERED>(table, operator, warp.thread, gatherers * warp.size());
        let with_slots = (self.blocks - 32 * warp.rank()).min(warp.size());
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
            let passed = self.waiter.until(self.round, || {
                for index in 0..MAX_WORDS {
                    if index < batch::<T>() * words::count::<T>() {
                        // A lane with no slot left reads the last one, which saves a branch.
                        let rank = (start + (index / words::count::<T>()) as u32 * step)
                            .min(self.blocks - 1);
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
                self.leave_unless(passed);
                break;
            }
            for turn in 0..batch::<T>() {
                let value = words::assemble(|word| seen[turn * words::count::<T>() + word] as u32);
                if turn == 0 && start == first {
                    mine = value;
                } else if start + turn as u32 * step < self.blocks {
                    mine = operator.combine(mine, value);
                }
            }
            start += batch::<T>() as u32 * step;
            if start >= self.blocks {
                break;
            }
        }
        if ORDERED {
            // Acquire: pairs with the release in `Table::publish` of each block that was read.
            instr::fence::<Acquire, GpuScope>();
        }
        mine
    }

    /// Leaves the last tag for the next launch. Every thread calls it, after its last all-reduce.
    #[inline(always)]
    pub(super) fn save_tag(&self) {
        if position::thread() == 0 && self.rank() == 0 {
            // Relaxed: if the tag has grown, every block has published, so has read the old one.
            tag_word(self.waiter.launch.workspace).combine::<Relaxed>(Arithmetic::Max, self.tag);
        }
    }

    /// Passes the round's tag to the block. Thread 0 calls it before the first barrier.
    #[inline(always)]
    fn next_tag(&mut self, site: Site) {
        if self.tag == u32::MAX {
            let Launch { workspace, mailbox, deadline_ns, .. } = self.waiter.launch;
            if !clear_tables((workspace, mailbox), deadline_ns, self.round) {
                self.leave_unless(false);
                self.leave(site);
            }
            self.tag = 0;
        }
        self.tag += 1;
        self.block.scratch.set_tag(self.tag);
    }
}

/// Happens once in 2³² rounds. Thread 0 of every block does it, while the rest wait at the barrier.
/// False if a wait failed.
#[cold]
#[inline(never)]
fn clear_tables((workspace, mailbox): (u64, u64), deadline_ns: u64, round: u32) -> bool {
    let launch = Launch { workspace, mailbox, deadline_ns, method: Method::for_shape(1, 1) };
    let waiter = Waiter { launch, backoff: Backoff::Spin };
    let (rank, blocks) = (position::block(), position::blocks());
    let counters = Counters::single(workspace + workspace::COUNTER + 4);
    let count = counters.resume(rank);
    let cross = |rounds: u32| {
        counters.signal(rank, blocks);
        counters.poll(rank, count.wrapping_add(rounds * ROUND), &waiter, round)
    };
    // The first barrier ends all use of the old slots. The second precedes any use of the new.
    if !cross(1) {
        return false;
    }
    for index in Indices::new(rank, blocks, 2 * TABLE_SLOTS as usize) {
        slot(workspace, index as u32).write::<Relaxed>(0);
    }
    if rank == 0 {
        tag_word(workspace).write::<Relaxed>(0);
    }
    cross(2)
}
