//! The state of one simulated launch.

use super::{
    block::Block,
    calls::{Ledger, Number},
    passed::{Gather, Sent, Taken},
    shares::Shares,
    thread::{Status, Thread},
};
use crate::{
    memory::{Place, Use},
    race::Watched,
    report::{End, StaleLoad, Step, describe, fault},
};
use gridsync_device::__machine::{Among, Site};
use gridsync_launch::{FindingKind, Plan};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

/// Threads and blocks are indexed by where they are resident. A block that has ended gives its seat,
/// and its threads' indices, to the next.
pub(crate) struct State {
    pub(crate) plan: Plan,
    pub(crate) rules: Rules,
    pub(crate) threads_per_block: usize,
    pub(crate) threads: Vec<Thread>,
    pub(crate) blocks: Vec<Block>,
    /// The ranks of the blocks that have not begun.
    pub(crate) unstarted: Vec<u32>,
    pub(super) random: fastrand::Rng,
    /// The threads that have become ready since the scheduler last looked, each with the
    /// nanoseconds that it sleeps first.
    pub(crate) woken: Vec<(usize, u32)>,
    /// The arguments, the workspace and the mailbox.
    pub(crate) global: Vec<Watched>,
    pub(crate) mailbox: Place,
    /// The threads to wake when a place changes, each with the number of its wait.
    pub(super) watchers: FxHashMap<Place, Vec<(usize, u64)>>,
    /// The waits so far.
    pub(super) waits: u64,
    pub(super) calls: Ledger,
    /// The vector calls that some thread has yet to receive.
    pub(super) gathers: FxHashMap<(Among, Number), Gather>,
    pub(super) sent: Sent,
    pub(super) taken: Taken,
    pub(crate) shares: Shares,
    /// The buffers of the launches that this one could overlap.
    pub(super) earlier: Vec<Use>,
    /// Whether a thread has let the next launch start before it had waited for those.
    pub(crate) released_early: bool,
    /// The blocks that have made an atomic write of the kernel's own.
    pub(super) atomic_writers: FxHashSet<u32>,
    /// The last few stale loads by threads that have ended.
    pub(super) stale: Vec<StaleLoad>,
    /// The first read of memory that had no value. It is held back, as the write may be yet to come,
    /// and the report of that race says more.
    pub(crate) unwritten_read: Option<Box<End>>,
    /// The instructions that all the threads have carried out,
    pub(crate) steps: u64,
    /// their number when memory last changed or a thread last ended,
    pub(super) last_progress: u64,
    /// and the same for memory that is the kernel's own and not the library's.
    pub(crate) last_work: u64,
    /// The wall clock. It stands still until the deadline is let pass, and then leaps.
    pub(crate) nanoseconds: u64,
    pub(crate) leap: u64,
}

/// What a launch's instructions are held to.
#[derive(Clone, Copy)]
pub(crate) struct Rules {
    pub(crate) architecture: u32,
    pub(crate) shared_per_block: usize,
    pub(crate) staleness: Staleness,
    pub(crate) first_looks: FirstLooks,
    /// Whether a stale load that follows a wait for its writer is a fault.
    pub(crate) reports_stale_loads: bool,
    /// Whether a hang is to end as on a card, by a timeout.
    pub(crate) deadlines_pass: bool,
}

/// Of eight atomic loads that could get an old value, the number that are offered one.
#[derive(Clone, Copy)]
pub(crate) struct Staleness(pub(crate) u8);

/// What a block gets at its first look, from each line, at a word that may be a relaxed flag.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FirstLooks {
    /// The old value, so that a loop has to go round, and shows itself to be a wait.
    Old,
    /// The new one, so that code which looks only once goes on to the data.
    New,
}

impl State {
    pub(crate) fn seat_of(&self, thread: usize) -> usize {
        thread / self.threads_per_block
    }

    pub(crate) fn threads_in(&self, seat: usize) -> Range<usize> {
        seat * self.threads_per_block..(seat + 1) * self.threads_per_block
    }

    /// The seats of the cluster that holds `thread`.
    pub(super) fn cluster_of(&self, thread: usize) -> Range<usize> {
        let (seat, size) = (self.seat_of(thread), self.plan.cluster as usize);
        seat - seat % size..seat - seat % size + size
    }

    /// As in "thread 5 of block 2".
    pub(crate) fn name(&self, thread: usize) -> String {
        let now = self.threads[thread].observer.now;
        format!("thread {} of block {}", now.thread, now.block)
    }

    /// Counts a step of `me`, and gives the launch's count.
    #[inline]
    pub(crate) fn count_step(&mut self, me: usize, site: Option<Site>) -> u64 {
        if site.is_some() {
            self.threads[me].site = site;
        }
        self.steps += 1;
        self.steps
    }

    pub(crate) fn wake(&mut self, thread: usize) {
        self.threads[thread].status = Status::Ready;
        self.woken.push((thread, 0));
    }

    /// Refuses an instruction that came with this architecture, if the card is older.
    pub(crate) fn needs(&self, architecture: u32) -> Step<()> {
        if self.rules.architecture < architecture {
            return Err(Box::new(End::Needs(architecture)));
        }
        Ok(())
    }

    pub(super) fn broken<T>(&self, me: usize, site: Site, rule: &str) -> Step<T> {
        let report = format!("{}, in {}, {rule}", self.name(me), describe(site));
        fault(FindingKind::Rule, &[site], report)
    }
}
