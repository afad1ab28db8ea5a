//! Tickets for tasks that begin in order, and the ring in which they report.
//!
//! 1. A block draws a ticket, runs that task, and draws again until none is left. Whoever holds an
//!    earlier ticket is running, so the earliest unfinished task never waits.
//! 2. Task t reports in slot t mod n of a ring, by raising it to its lap and its stage. It begins
//!    only when task t − n has finished, so a slot past t's lap also means that t has finished.
//! 3. The last block to leave zeroes the tickets and the ring.

use super::{round::Voice, tally::Tally};
use crate::{
    abi::{Launch, Wait, workspace},
    instr::{self, Acquire, Arithmetic, GpuScope, Relaxed, Release, Site, position},
    memory::{Atomic, Indices},
    wait::Watch,
};
use core::ops::Range;

/// The stage of a task that has finished. Those below count its publications.
pub(crate) const FINISHED: u8 = u8::MAX;

#[derive(Debug)]
pub(crate) struct Tickets {
    pub(crate) watch: Watch,
}

#[cfg_attr(gpu, inlined)]
impl Tickets {
    /// Thread 0's part of beginning a task. Gives its number, or `count` if there is none.
    pub(crate) fn draw(&mut self, count: u32, site: Site) -> u32 {
        let launch = *self.watch.launch();
        // Relaxed: a ticket only has to be unique.
        let number = drawn(&launch).fetch::<Relaxed>(Arithmetic::Add, 1).min(count.into()) as u32;
        self.watch.heartbeat(instr::cycles(), Wait::numbered(number), number);
        let slots = 1 << launch.method.task_slots_log2;
        if slots <= number && number < count {
            // No fence: this orders only the writes to the slot.
            self.poll(number - slots, FINISHED, site);
        }
        number
    }

    /// Thread 0 calls it after a block barrier.
    pub(crate) fn report(&self, task: u32, stage: u8) {
        // Release: publishes what the block wrote before its barrier. Pairs with the fence in `acquire`.
        Voice::of(self.watch.scratch)
            .raise::<Release, _>(slot(self.watch.launch(), task), self.mark(task, stage));
    }

    /// Waits until these tasks have reached `stage`. Every thread of the block calls it.
    pub(crate) fn acquire(&mut self, earlier: Range<u32>, stage: u8, site: Site) {
        let waiting = self.watch.begin_wait(Wait::numbered(earlier.start), site);
        for offset in Indices::new(position::thread(), position::threads(), earlier.len()) {
            self.poll(earlier.start + offset as u32, stage, site);
            // Acquire: pairs with the release in `report`. Later laps continue its sequence.
            instr::fence::<Acquire, GpuScope>();
        }
        instr::block_barrier();
        waiting.end();
        self.watch.leave_if_told(Wait::numbered(earlier.start), site);
    }

    /// Step 3. Every thread of the block calls it.
    pub(crate) fn leave(&self) {
        // SAFETY: the launch is the kernel's, and its entry began with a barrier.
        if unsafe { Tally::new(self.watch.launch(), true) }.arrive() {
            clear(self.watch.launch(), position::threads());
        }
    }

    /// Step 3 for a block that has forgotten its handle, and so has run no task. Any other does nothing.
    ///
    /// # Safety
    /// As for [`Tally::new`]. Every thread calls it, at the end of the entry.
    pub(crate) unsafe fn settle(launch: &Launch) {
        // SAFETY: the caller's contract.
        if position::thread() == 0 && unsafe { Tally::new(launch, true) }.settle(true) {
            clear(launch, 1);
        }
    }

    fn poll(&self, task: u32, stage: u8, site: Site) {
        let (slot, goal) = (slot(self.watch.launch(), task), self.mark(task, stage));
        self.watch
            .waiter
            .until_or_end(Wait::numbered(task), site, || slot.read::<Relaxed>() >= goal);
    }

    /// What a slot holds when this task is at this stage.
    fn mark(&self, task: u32, stage: u8) -> u32 {
        (task >> self.watch.launch().method.task_slots_log2) << 8 | u32::from(stage)
    }
}

/// The first `threads` threads of the last block call it.
#[cfg_attr(gpu, inline(always))]
fn clear(launch: &Launch, threads: u32) {
    // Relaxed: the arrivals have ordered every other access before these.
    for index in Indices::new(position::thread(), threads, 1 << launch.method.task_slots_log2) {
        slot(launch, index as u32).write::<Relaxed>(0);
    }
    if position::thread() == 0 {
        drawn(launch).write::<Relaxed>(0);
    }
}

#[cfg_attr(gpu, inline(always))]
fn slot(launch: &Launch, task: u32) -> Atomic<u32> {
    let index = task & ((1 << launch.method.task_slots_log2) - 1);
    // SAFETY: within the workspace, by `Method::suits`, and only accessed through this function.
    unsafe { Atomic::at(launch.workspace + workspace::TASK_SLOTS + 4 * u64::from(index)) }
}

#[cfg_attr(gpu, inline(always))]
fn drawn(launch: &Launch) -> Atomic<u64> {
    // SAFETY: the launcher provides the word, and it is only accessed through this function.
    unsafe { Atomic::at(launch.workspace + workspace::TICKETS) }
}
