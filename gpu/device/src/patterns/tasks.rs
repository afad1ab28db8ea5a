//! Tasks that begin in order, so that each can wait for earlier ones.
//!
//! 1. A block draws a ticket, runs that task, and draws again until none is left. Whoever holds an
//!    earlier ticket is running, so the earliest unfinished task never waits.
//! 2. Task t reports in slot t mod n of a ring, by raising it to its lap and its stage. It begins
//!    only when task t − n has finished, so a slot past t's lap also means that t has finished.
//! 3. The last block to leave zeroes the tickets and the ring.

use super::last_block::LastBlock;
use crate::{
    Atomic, Block, Launch,
    abi::{Wait, workspace},
    instr::{self, Acquire, Arithmetic, GpuScope, Relaxed, Release, Site},
    scopes::{
        grid::{Speakers, Watch},
        position,
    },
};
use core::ops::Range;

/// The stage of a task that has finished. Those below count its publications.
const FINISHED: u8 = u8::MAX;

/// A kernel parameter, for which the host passes nothing: numbered tasks, which may wait for earlier
/// ones. They finish whatever the size of the grid, and blocks need not be resident together.
///
/// Every thread of a block calls [`run`](Self::run), or drops it, together.
///
/// ```
/// use gridsync_device::{Block, Global, Tasks, kernel};
///
/// /// Each element becomes the sum of itself and all before it.
/// #[kernel]
/// pub unsafe fn chain(block: Block, tasks: Tasks, x: Global<u32>) {
///     tasks.run(x.len() as u32, |task| {
///         let Some(previous) = task.number().checked_sub(1) else { return };
///         task.wait_for(previous);
///         if block.thread_rank() == 0 {
///             let i = task.number() as usize;
///             x.set(i, x.get(i) + x.get(i - 1));
///         }
///     });
/// }
/// ```
#[derive(Debug)]
pub struct Tasks(Task);

/// The task that the caller's block is running, within [`Tasks::run`].
///
/// A wait that outlasts the launch's deadline ends the launch with an error that names the task.
#[derive(Debug)]
pub struct Task {
    watch: Watch,
    number: u32,
    publications: u8,
}

impl Tasks {
    /// The handle for a kernel that [`#[kernel]`](crate::kernel) did not make.
    ///
    /// # Safety
    /// Every thread calls this once, at the top of the entry function after `Block::new` or
    /// `Grid::new`, with the kernel's first parameter.
    #[inline(always)]
    pub unsafe fn new(launch: Launch) -> Self {
        let mut watch = Watch::new(launch, Block::again());
        if position::thread() == 0 {
            watch.begin();
        }
        Self(Task { watch, number: 0, publications: 0 })
    }

    /// Has the grid's blocks run `work` once for each task in `0..count`, and returns when there are
    /// none left to begin. Every thread calls it, with the same count.
    ///
    /// When `work` returns, the task has finished and what it wrote is published. A task does not
    /// begin before the one 4,096 earlier has finished.
    #[inline(always)]
    #[track_caller]
    pub fn run(mut self, count: u32, mut work: impl FnMut(&mut Task)) {
        let (task, site, mut running) = (&mut self.0, Site::here("tasks.run"), false);
        let _at = instr::attribute(site);
        loop {
            task.number = task.watch.block.announce(0, || {
                if running {
                    task.report(FINISHED);
                }
                task.draw(count, site)
            });
            task.watch.leave_if_told(Wait::numbered(task.number), site);
            if task.number >= count {
                return;
            }
            (running, task.publications) = (true, 0);
            work(task);
        }
    }
}

impl Drop for Tasks {
    #[inline(always)]
    fn drop(&mut self) {
        if instr::unwinding() {
            return;
        }
        let (task, launch) = (&self.0, self.0.watch.launch());
        // SAFETY: the launcher provides the word, and each block has one `Tasks`.
        let last = unsafe { LastBlock::at(launch.workspace + workspace::TASKS_LEFT) };
        if last.arrive() {
            // Relaxed: the arrivals have ordered every other access before these.
            for slot in task.watch.block.indices(1 << launch.method.task_slots_log2) {
                task.slot(slot as u32).write::<Relaxed>(0);
            }
            if position::thread() == 0 {
                task.tickets().write::<Relaxed>(0);
            }
        }
    }
}

impl Task {
    /// Its number.
    #[inline(always)]
    pub fn number(&self) -> u32 {
        self.number
    }

    /// Waits until the task `earlier` has finished. Every thread of the block calls it, with the same
    /// number. **Orders memory:** the block sees what that task did.
    ///
    /// # Panics
    /// If that task is not earlier than this one.
    #[inline(always)]
    #[track_caller]
    pub fn wait_for(&mut self, earlier: u32) {
        // The end saturates, and is then past this task too.
        self.wait(earlier..earlier.saturating_add(1), FINISHED, Site::here("task.wait_for"));
    }

    /// As [`wait_for`](Self::wait_for), for all these tasks at once.
    #[inline(always)]
    #[track_caller]
    pub fn wait_for_all(&mut self, earlier: Range<u32>) {
        self.wait(earlier, FINISHED, Site::here("task.wait_for_all"));
    }

    /// Publishes what the block has done so far, for
    /// [`wait_for_published`](Self::wait_for_published). Every thread of the block calls it. It waits
    /// for no other block.
    ///
    /// # Panics
    /// If the task has published 254 times.
    #[inline(always)]
    #[track_caller]
    pub fn publish(&mut self) {
        let _at = instr::attribute(Site::here("task.publish"));
        assert!(self.publications < FINISHED - 1, "a task publishes at most 254 times");
        self.publications += 1;
        instr::block_barrier();
        if position::thread() == 0 {
            self.report(self.publications);
        }
    }

    /// As [`wait_for_all`](Self::wait_for_all), but only until each has [published](Self::publish)
    /// `times` times (at least once), or finished. The block sees what they did before that.
    #[inline(always)]
    #[track_caller]
    pub fn wait_for_published(&mut self, earlier: Range<u32>, times: u8) {
        self.wait(earlier, times.max(1), Site::here("task.wait_for_published"));
    }

    #[inline(always)]
    #[track_caller]
    fn wait(&mut self, earlier: Range<u32>, stage: u8, site: Site) {
        let _at = instr::attribute(site);
        assert!(earlier.end <= self.number, "a task can wait only for earlier tasks");
        self.acquire(earlier, stage, site);
    }

    #[inline(always)]
    fn acquire(&mut self, earlier: Range<u32>, stage: u8, site: Site) {
        for offset in self.watch.block.indices(earlier.len()) {
            self.poll(earlier.start + offset as u32, stage, site);
            // Acquire: pairs with the release in `report`. Later laps continue its sequence.
            instr::fence::<Acquire, GpuScope>();
        }
        instr::block_barrier();
        self.watch.leave_if_told(Wait::numbered(earlier.start), site);
    }

    /// Thread 0's part of beginning a task. Gives its number, or `count` if there is none.
    #[inline(always)]
    fn draw(&mut self, count: u32, site: Site) -> u32 {
        // Relaxed: a ticket only has to be unique.
        let number = self.tickets().fetch::<Relaxed>(Arithmetic::Add, 1).min(count.into()) as u32;
        self.watch.heartbeat(instr::cycles(), Speakers::InTurn, number);
        let slots = 1 << self.watch.launch().method.task_slots_log2;
        if slots <= number && number < count {
            // No fence: this orders only the writes to the slot.
            self.poll(number - slots, FINISHED, site);
        }
        number
    }

    #[inline(always)]
    fn poll(&self, task: u32, stage: u8, site: Site) {
        let (slot, goal) = (self.slot(task), self.mark(task, stage));
        self.watch
            .waiter
            .until_or_end(Wait::numbered(task), site, || slot.read::<Relaxed>() >= goal);
    }

    #[inline(always)]
    fn report(&self, stage: u8) {
        // Release: publishes what the block wrote before its barrier. Pairs with the fence in `acquire`.
        self.slot(self.number).combine::<Release>(Arithmetic::Max, self.mark(self.number, stage));
    }

    /// What a slot holds when this task is at this stage.
    #[inline(always)]
    fn mark(&self, task: u32, stage: u8) -> u32 {
        (task >> self.watch.launch().method.task_slots_log2) << 8 | u32::from(stage)
    }

    #[inline(always)]
    fn slot(&self, task: u32) -> Atomic<u32> {
        let launch = self.watch.launch();
        let index = task & ((1 << launch.method.task_slots_log2) - 1);
        // SAFETY: within the workspace, by `Method::suits`, and only accessed through this function.
        unsafe { Atomic::at(launch.workspace + workspace::TASK_SLOTS + 4 * u64::from(index)) }
    }

    #[inline(always)]
    fn tickets(&self) -> Atomic<u64> {
        // SAFETY: the launcher provides the word, and it is only accessed through this function.
        unsafe { Atomic::at(self.watch.launch().workspace + workspace::TICKETS) }
    }
}
