//! The barrier across blocks.
//!
//! 1. A block barrier, so that the whole block's writes precede step 2.
//! 2. One thread adds the block's weight to a counter, with release.
//! 3. It polls the counter until that has grown by a whole round, then takes an acquire fence.
//! 4. A block barrier, so that the whole block's reads follow step 3.
//!
//! The weights of all the blocks add up to [`ROUND`], whatever their number. So until a block has
//! arrived, the counter's whole rounds are the rounds before this one: a new launch of any shape
//! reads where to resume, and nothing is ever reset. No block gets more than one round ahead, so
//! comparing by wrapping difference is exact across overflow.
//!
//! A large grid would queue up at one counter. It splits its blocks into stripes, each with a
//! counter that a different lane polls, and keeps copies of each, which different lanes add to.

use super::team::Team;
use crate::{
    abi::{
        Awaited, Launch, Wait,
        workspace::{self, ROUND, SPACING},
    },
    instr::{self, Acquire, Arithmetic, GpuScope, Relaxed, Release, Site},
    scopes::{grid::backoff::Waiter, memory::Atomic, position},
};

/// The counters of one barrier. The launcher gives a block a thread for each stripe and each copy.
#[derive(Clone, Copy, Debug)]
pub(super) struct Counters {
    address: u64,
    stripes_log2: u32,
    copies: u32,
}

impl Counters {
    #[inline(always)]
    pub(super) fn of_grid(launch: &Launch) -> Self {
        let stripes_log2 = launch.method.stripes_log2;
        let offset = if stripes_log2 == 0 { workspace::COUNTER } else { workspace::STRIPES };
        Self {
            address: launch.workspace + offset,
            stripes_log2,
            copies: launch.method.counter_copies,
        }
    }

    /// Counter 0 or 1 of the blocks that `wait` is for, which thread 0 adds to and polls.
    #[inline(always)]
    pub(super) fn single(workspace: u64, wait: Wait, which: u64) -> Self {
        let offset = match wait.awaited {
            Awaited::Group => {
                workspace::GROUP_COUNTERS + u64::from(wait.first) * workspace::GROUP_SPACING
            }
            _ => workspace::COUNTER,
        };
        Self { address: workspace + offset + 4 * which, stripes_log2: 0, copies: 1 }
    }

    #[inline(always)]
    fn stripes(self) -> u32 {
        1 << self.stripes_log2
    }

    #[inline(always)]
    fn counter(self, copy: u32, stripe: u32) -> Atomic<u32> {
        let index = (copy << self.stripes_log2) + stripe;
        // SAFETY: within the workspace, by `Method::suits`, and only accessed through this function.
        unsafe { Atomic::at(self.address + u64::from(index * SPACING as u32)) }
    }

    /// The counter of `stripe` that the block of this rank polls.
    #[inline(always)]
    fn polled(self, rank: u32, stripe: u32) -> Atomic<u32> {
        self.counter((rank >> self.stripes_log2) & (self.copies - 1), stripe)
    }

    /// The count that a block starts from, in its polling threads. It is read from the block's own
    /// stripe, which cannot complete a round without the block.
    #[inline(always)]
    pub(super) fn resume(self, rank: u32) -> u32 {
        if position::thread() >= self.stripes() {
            return 0;
        }
        // Relaxed: the round before was completed by an earlier launch or an earlier acquire.
        self.polled(rank, rank & (self.stripes() - 1)).read::<Relaxed>()
    }

    /// Step 2.
    #[inline(always)]
    pub(super) fn signal(self, rank: u32, blocks: u32) {
        if position::thread() < self.copies {
            let stripe = rank & (self.stripes() - 1);
            let others = (blocks - 1 - stripe) >> self.stripes_log2;
            let weight = if rank == stripe { ROUND - others } else { 1 };
            // Release: publishes what the block wrote before step 1. Pairs with the fence in `poll`.
            self.counter(position::thread(), stripe).combine::<Release>(Arithmetic::Add, weight);
        }
    }

    /// Step 3, for the round that ends at `count`. The polling threads call it.
    #[inline(always)]
    pub(super) fn poll(self, rank: u32, count: u32, waiter: &Waiter, wait: Wait) -> bool {
        let (counter, goal) = (self.polled(rank, position::thread()), count & !(ROUND - 1));
        // Relaxed, then one fence: an acquiring load would empty the L1 cache on every poll.
        let passed =
            waiter.until(wait, || counter.read::<Relaxed>().wrapping_sub(goal) as i32 >= 0);
        // Acquire: pairs with every block's release in `signal`, whose adds form one sequence.
        instr::fence::<Acquire, GpuScope>();
        passed
    }
}

impl Team {
    /// The whole barrier.
    #[inline(always)]
    pub(super) fn sync(&mut self, site: Site) {
        let _at = instr::attribute(site);
        let since = self.arrive();
        self.wait(since, site);
    }

    /// Steps 1 and 2. Gives the polling threads the cycle count at the arrival.
    #[inline(always)]
    pub(super) fn arrive(&mut self) -> u32 {
        self.begin_round();
        instr::block_barrier();
        if self.blocks() > 1 {
            self.counters.signal(self.rank(), self.blocks());
        }
        if position::thread() < self.counters.stripes() { instr::cycles() } else { 0 }
    }

    /// Steps 3 and 4.
    #[inline(always)]
    pub(super) fn wait(&mut self, since: u32, site: Site) {
        if position::thread() < self.counters.stripes() {
            self.heartbeat(since);
            if self.blocks() > 1 {
                self.count = self.count.wrapping_add(ROUND);
                instr::idle(since, self.watch.launch().method.barrier_delay);
                let waiter = &self.watch.waiter;
                self.watch.leave_unless(self.counters.poll(
                    self.rank(),
                    self.count,
                    waiter,
                    self.wait,
                ));
            }
        }
        instr::block_barrier();
        self.leave_if_told(site);
    }
}
