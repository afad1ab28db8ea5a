//! The barrier across blocks: that of the grid, of a group, of the crews, and of a [`GridBarrier`](crate::GridBarrier).
//!
//! 1. A block barrier, so that the whole block's writes precede step 2.
//! 2. One thread takes a release fence, and adds the block's weight to a counter.
//! 3. It polls the counter until that has grown by a whole round, then takes an acquire fence.
//! 4. A block barrier, so that the whole block's reads follow step 3.
//!
//! The weights of all the blocks add up to [`ROUND`], whatever their number. So until a block has
//! arrived, the counter's whole rounds are the rounds before this one: a new launch of any shape
//! reads where to resume, and nothing is ever reset. No block gets more than one round ahead, so
//! comparing by wrapping difference is exact across overflow.
//!
//! A large grid would queue up at one counter. It splits its blocks into stripes, each with a
//! counter that a different lane polls, and keeps copies of each, which different lanes add to. A block
//! resumes from one counter and trusts the others to agree, so each such arrangement has counters of its own.

use crate::{
    abi::{
        Awaited, Launch, Wait,
        workspace::{self, ROUND, SPACING},
    },
    instr::{self, Acquire, Arithmetic, GpuScope, Party, Relaxed, Release},
    memory::Atomic,
    wait::Waiter,
};

/// What a block heeds while it waits, beside the counter. Its polling threads call it.
pub(crate) trait Lookout {
    fn waiter(&self) -> &Waiter;
    /// While the first poll is held back. `now` is a recent count of cycles.
    fn before_polls(&mut self, now: u32, wait: Wait);
    /// Unless the wait `passed`, the block must not go on from step 4.
    fn after_polls(&self, passed: bool);
}

/// A block's place in the rounds of one barrier.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Barrier {
    pub(super) counters: Counters,
    /// In polling threads: the counters' value at the end of the last round. Only its whole rounds mean anything.
    pub(super) count: u32,
}

#[cfg_attr(gpu, inlined)]
impl Barrier {
    /// Goes on from the last round that the counters completed.
    pub(crate) fn resume(counters: Counters, rank: u32) -> Self {
        Self { counters, count: counters.resume(rank) }
    }

    /// Steps 1 and 2. Gives the polling threads the cycle count at the arrival.
    pub(crate) fn arrive(&self, rank: u32, blocks: u32, leaving: impl FnOnce() -> bool) -> u32 {
        self.counters.party.barrier();
        if blocks > 1 {
            self.counters.signal(rank, blocks, leaving);
        }
        if self.counters.party.thread() < self.counters.stripes() { instr::cycles() } else { 0 }
    }

    /// Steps 3 and 4.
    pub(crate) fn wait(
        &mut self,
        (rank, blocks): (u32, u32),
        since: u32,
        wait: Wait,
        lookout: &mut impl Lookout,
    ) {
        if self.counters.party.thread() < self.counters.stripes() {
            lookout.before_polls(since, wait);
            if blocks > 1 {
                self.count = self.count.wrapping_add(ROUND);
                instr::idle(since, lookout.waiter().launch.method.barrier_delay);
                lookout.after_polls(self.counters.poll(rank, self.count, lookout.waiter(), wait));
            }
        }
        self.counters.party.barrier();
    }
}

/// The counters of one barrier. The launcher gives a block a thread for each stripe and each copy.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Counters {
    address: u64,
    stripes_log2: u32,
    copies: u32,
    /// Its first threads add and poll.
    pub(super) party: Party,
}

#[cfg_attr(gpu, inlined)]
impl Counters {
    pub(crate) fn of_grid(launch: &Launch) -> Self {
        let (stripes_log2, copies) = (launch.method.stripes_log2, launch.method.counter_copies);
        // A power of two up to 32, plus at most its logarithm: no two arrangements get the same word.
        let word = (copies << stripes_log2) + stripes_log2;
        let offset = if stripes_log2 == 0 {
            workspace::COUNTER as u32
        } else {
            workspace::STRIPES as u32 + 4 * word
        };
        Self {
            address: launch.workspace + u64::from(offset),
            stripes_log2,
            copies,
            party: Party::BLOCK,
        }
    }

    /// Counter 0 or 1 of the blocks that `wait` is for.
    pub(crate) fn single(workspace: u64, wait: Wait, which: u64) -> Self {
        let offset = match wait.awaited {
            Awaited::Group => {
                workspace::GROUP_COUNTERS + u64::from(wait.first) * workspace::GROUP_SPACING
            }
            _ => workspace::COUNTER,
        };
        Self::at(workspace + offset + 4 * which)
    }

    /// The one counter at `address`, which thread 0 adds to and polls.
    pub(crate) fn at(address: u64) -> Self {
        Self { address, stripes_log2: 0, copies: 1, party: Party::BLOCK }
    }

    fn stripes(self) -> u32 {
        1 << self.stripes_log2
    }

    fn counter(self, copy: u32, stripe: u32) -> Atomic<u32> {
        let index = (copy << self.stripes_log2) + stripe;
        // SAFETY: within the workspace, by `Method::suits`, or the word of a `GridBarrier`. It is only accessed atomically.
        unsafe { Atomic::at(self.address + u64::from(index * SPACING as u32)) }
    }

    /// The counter of `stripe` that the block of this rank polls.
    fn polled(self, rank: u32, stripe: u32) -> Atomic<u32> {
        self.counter((rank >> self.stripes_log2) & (self.copies - 1), stripe)
    }

    /// The count that a block starts from, in its polling threads. It is read from the block's own
    /// stripe, which cannot complete a round without the block.
    pub(crate) fn resume(self, rank: u32) -> u32 {
        let counter = self.polled(rank, rank & (self.stripes() - 1)).address();
        // SAFETY: a counter, which is only accessed atomically.
        // Relaxed: the round before was completed by an earlier launch or an earlier acquire.
        unsafe { instr::load_state(self.party.thread() < self.stripes(), counter, 1)[0] }
    }

    /// Step 2. A block that is `leaving` adds nothing.
    pub(crate) fn signal(self, rank: u32, blocks: u32, leaving: impl FnOnce() -> bool) {
        self.signal_by(rank, blocks, leaving, |counter, weight| {
            counter.combine::<Relaxed>(Arithmetic::Add, weight);
        });
    }

    /// Step 2 on a lone counter, for a block that has not resumed. Thread 0 calls it, and gets the count that its add found.
    ///
    /// If ptxas can tell that `thread` is zero, it takes every lane to add to one word. It then shares one result among
    /// them, and waits for that at once.
    pub(crate) fn signal_and_count(self, thread: u32, rank: u32, blocks: u32) -> u32 {
        let (counter, mut count) = (self.counter(thread, 0), 0);
        let add = |_, weight| count = counter.fetch::<Relaxed>(Arithmetic::Add, weight);
        self.signal_by(rank, blocks, || false, add);
        count
    }

    fn signal_by(
        self,
        rank: u32,
        blocks: u32,
        leaving: impl FnOnce() -> bool,
        add: impl FnOnce(Atomic<u32>, u32),
    ) {
        if self.party.thread() < self.copies {
            let (leaving, stripe) = (leaving(), rank & (self.stripes() - 1));
            let others = (blocks - 1 - stripe) >> self.stripes_log2;
            let weight = if rank == stripe { ROUND - others } else { 1 };
            // Release: with the add, publishes what the block wrote before step 1. Pairs with the fence in `poll_until`.
            // A releasing add would have to wait for `leaving` before it began to wait for those writes.
            instr::fence::<Release, GpuScope>();
            let weight = if leaving { 0 } else { weight };
            add(self.counter(self.party.thread(), stripe), weight);
        }
    }

    /// Step 2 on a single counter, for a block that will not wait. Tells whether it completes the round.
    pub(super) fn completes(self, rank: u32, blocks: u32) -> bool {
        let weight = if rank == 0 { ROUND - (blocks - 1) } else { 1 };
        // AcqRel: releases what the block wrote before step 1 to the later adds, and acquires from the earlier ones.
        let old = self.counter(0, 0).fetch::<instr::AcqRel>(Arithmetic::Add, weight);
        old.wrapping_add(weight) % ROUND == 0
    }

    /// Step 3, for the round that ends at `count`. The polling threads call it.
    pub(crate) fn poll(self, rank: u32, count: u32, waiter: &Waiter, wait: Wait) -> bool {
        let goal = count & !(ROUND - 1);
        self.poll_until(rank, waiter, wait, |seen| seen.wrapping_sub(goal) as i32 >= 0)
    }

    /// Step 3, after [`signal_and_count`](Self::signal_and_count) gave `count`.
    pub(crate) fn poll_past(self, rank: u32, count: u32, waiter: &Waiter, wait: Wait) -> bool {
        // Nothing is computed from `count` alone, so the first poll starts while the add is still on its way back.
        self.poll_until(rank, waiter, wait, |seen| seen ^ count >= ROUND)
    }

    fn poll_until(
        self,
        rank: u32,
        waiter: &Waiter,
        wait: Wait,
        ends_round: impl Fn(u32) -> bool,
    ) -> bool {
        let counter = self.polled(rank, self.party.thread());
        // Relaxed, then one fence: an acquiring load would empty the L1 cache on every poll.
        let passed = waiter.until(wait, || ends_round(counter.read::<Relaxed>()));
        // Acquire: pairs with every block's release in `signal_by`, as the adds form one sequence.
        instr::fence::<Acquire, GpuScope>();
        passed
    }
}
