//! Tasks that begin in order, so that each can wait for earlier ones.

use crate::{
    abi::{Launch, Wait},
    instr::{self, Site, position},
    memory::scratch::Scratch,
    protocols::tickets::{FINISHED, Tickets},
    wait::Watch,
};
use core::ops::Range;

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
    ring: Tickets,
    number: u32,
    publications: u8,
}

#[cfg_attr(gpu, inlined)]
impl Tasks {
    /// The handle for a kernel that [`#[kernel]`](crate::kernel) did not make.
    ///
    /// # Safety
    /// Every thread calls this once, at the top of the entry function after `Block::new` or
    /// `Grid::new`, with the kernel's first parameter, and uses or drops the result.
    pub unsafe fn new(launch: Launch) -> Self {
        let mut watch = Watch::new(launch, Scratch::again());
        watch.begin();
        Self(Task { ring: Tickets { watch }, number: 0, publications: 0 })
    }

    /// Has the grid's blocks run `work` once for each task in `0..count`, and returns when there are
    /// none left to begin. Every thread calls it, with the same count.
    ///
    /// When `work` returns, the task has finished and what it wrote is published. A task does not
    /// begin before the one 4,096 earlier has finished.
    #[track_caller]
    pub fn run(mut self, count: u32, mut work: impl FnMut(&mut Task)) {
        let (task, site, mut running) = (&mut self.0, Site::here("tasks.run"), false);
        let _at = instr::attribute(site);
        loop {
            task.number = task.ring.watch.scratch.announce(0, || {
                if running {
                    task.ring.report(task.number, FINISHED);
                }
                task.ring.draw(count, site)
            });
            task.ring.watch.leave_if_told(Wait::numbered(task.number), site);
            if task.number >= count {
                return;
            }
            (running, task.publications) = (true, 0);
            work(task);
        }
    }
}

impl Drop for Tasks {
    #[cfg_attr(gpu, inline(always))]
    fn drop(&mut self) {
        if !instr::unwinding() {
            let _at = instr::attribute(Site::here("the end of the tasks"));
            self.0.ring.leave();
        }
    }
}

#[cfg_attr(gpu, inlined)]
impl Task {
    /// Its number.
    pub fn number(&self) -> u32 {
        self.number
    }

    /// Waits until the task `earlier` has finished. Every thread of the block calls it, with the same
    /// number. **Orders memory:** the block sees what that task did.
    ///
    /// # Panics
    /// If that task is not earlier than this one.
    #[track_caller]
    pub fn wait_for(&mut self, earlier: u32) {
        // The end saturates, and is then past this task too.
        self.wait(earlier..earlier.saturating_add(1), FINISHED, Site::here("task.wait_for"));
    }

    /// As [`wait_for`](Self::wait_for), for all these tasks at once.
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
    #[track_caller]
    pub fn publish(&mut self) {
        let _at = instr::attribute(Site::here("task.publish"));
        assert!(self.publications < FINISHED - 1, "a task publishes at most 254 times");
        self.publications += 1;
        instr::block_barrier();
        if position::thread() == 0 {
            self.ring.report(self.number, self.publications);
        }
    }

    /// As [`wait_for_all`](Self::wait_for_all), but only until each has [published](Self::publish)
    /// `times` times (at least once), or finished. The block sees what they did before that.
    #[track_caller]
    pub fn wait_for_published(&mut self, earlier: Range<u32>, times: u8) {
        self.wait(earlier, times.max(1), Site::here("task.wait_for_published"));
    }

    #[track_caller]
    fn wait(&mut self, earlier: Range<u32>, stage: u8, site: Site) {
        let _at = instr::attribute(site);
        assert!(earlier.end <= self.number, "a task can wait only for earlier tasks");
        self.ring.acquire(earlier, stage, site);
    }
}
