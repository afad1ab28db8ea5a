//! The state of one simulated launch.

use crate::{
    area::Area,
    bulk::Stores,
    collectives::{BlockBarrier, WarpMeeting},
    mbarrier::Counts,
    memory::Place,
    named::{ClusterBarrier, NamedRound},
    polls::Polls,
    race::{Knowledge, Observer, Published},
    schedule::Schedule,
};
use gridsync_device::{__machine::Site, abi::Wait};
use gridsync_launch::{FindingKind, Plan};
use rustc_hash::FxHashMap;

/// Threads and blocks are indexed by where they are resident. A block that has ended gives its seat,
/// and its threads' indices, to the next.
pub(crate) struct State {
    pub(crate) plan: Plan,
    pub(crate) threads_per_block: usize,
    pub(crate) threads: Vec<Thread>,
    pub(crate) blocks: Vec<Block>,
    /// The ranks of the blocks that have not begun.
    pub(crate) unstarted: Vec<u32>,
    pub(crate) schedule: Schedule,
    /// The arguments, the workspace and the mailbox.
    pub(crate) global: Vec<Area>,
    pub(crate) mailbox: Place,
    pub(crate) published: FxHashMap<Place, Published>,
    pub(crate) mbarriers: FxHashMap<Place, Counts>,
    /// The threads to wake when a place changes, each with the number of its wait.
    pub(crate) watchers: FxHashMap<Place, Vec<(usize, u64)>>,
    /// The wall clock. It stands still until the deadline is let pass, and then leaps.
    pub(crate) nanoseconds: u64,
    pub(crate) leap: u64,
}

#[derive(Default)]
pub(crate) struct Thread {
    pub(crate) status: Status,
    pub(crate) observer: Observer,
    pub(crate) polls: Polls,
    /// How many static shared arrays it has declared.
    pub(crate) declared: usize,
    /// What the collective that woke it gave it.
    pub(crate) result: u64,
    /// The round of its last arrival at the cluster's barrier, and the id of what it knew then.
    pub(crate) cluster_arrival: (u32, u64),
    pub(crate) stores: Stores,
    /// The nanoseconds that it has slept, which its own clock shows.
    pub(crate) slept: u64,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Status {
    #[default]
    Ready,
    /// For other threads of its block.
    AtBarrier(Site),
    /// For other lanes of its warp.
    InWarp(Site),
    /// For memory to change: in a wait of the library's, or in a loop of the kernel's own.
    Polling(Site, Option<Wait>),
    Returned,
    /// It ended as part of a wind-down, and barriers no longer count it.
    Exited,
}

#[derive(Default)]
pub(crate) struct Block {
    pub(crate) rank: u32,
    /// Threads that have not ended.
    pub(crate) running: usize,
    pub(crate) exited: usize,
    /// The dynamic array, and then the static ones.
    pub(crate) shared: Vec<Area>,
    pub(crate) barrier: BlockBarrier,
    pub(crate) meetings: Vec<WarpMeeting>,
    pub(crate) named: FxHashMap<u32, NamedRound>,
    /// Used in a cluster's first block only.
    pub(crate) cluster: ClusterBarrier,
    /// What its proxy fences have covered.
    pub(crate) proxied: Knowledge,
}

/// A fault in the kernel, before the launch's name and seed are added.
pub(crate) struct Fault {
    pub(crate) kind: FindingKind,
    pub(crate) report: String,
    pub(crate) sites: Vec<Site>,
}

/// The outcome of an instruction.
pub(crate) type Step<T> = Result<T, Box<Fault>>;

pub(crate) fn fault<T>(kind: FindingKind, sites: &[Site], report: String) -> Step<T> {
    Err(Box::new(Fault { kind, report, sites: sites.into() }))
}

/// As in "`grid.sync` at src/lib.rs:12".
pub(crate) fn describe(site: Site) -> String {
    format!("`{}` at {}:{}", site.what, site.location.file(), site.location.line())
}

impl State {
    pub(crate) fn seat_of(&self, thread: usize) -> usize {
        thread / self.threads_per_block
    }

    pub(crate) fn threads_in(&self, seat: usize) -> std::ops::Range<usize> {
        seat * self.threads_per_block..(seat + 1) * self.threads_per_block
    }

    /// As in "thread 5 of block 2".
    pub(crate) fn name(&self, thread: usize) -> String {
        let now = self.threads[thread].observer.now;
        format!("thread {} of block {}", now.thread, now.block)
    }

    pub(crate) fn wake(&mut self, thread: usize) {
        self.threads[thread].status = Status::Ready;
        self.schedule.wake(thread);
    }
}
