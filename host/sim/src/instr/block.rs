//! One resident block, and the state of its barriers.

use super::calls::{Ledger, Number};
use crate::{
    memory::Place,
    race::{Knowledge, Moment, Phases, Signals, Watched},
};
use gridsync_device::__machine::{Among, Meet, Site, WarpOp};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub(crate) struct Block {
    pub(crate) rank: u32,
    /// Threads that have not ended.
    pub(crate) running: usize,
    pub(super) exited: usize,
    /// The dynamic array, and then the static ones.
    pub(super) shared: Vec<Watched>,
    /// The threads at its barrier.
    pub(super) waiting: Vec<usize>,
    /// The last barrier that it passed was the one that divides it into warp groups, as a pipeline does.
    pub(super) divided: bool,
    pub(crate) meetings: Vec<WarpMeeting>,
    pub(super) named: [Option<Box<NamedRound>>; 16],
    /// Used in a cluster's first block only.
    pub(super) cluster: ClusterBarrier,
    /// What its proxy fences have covered.
    pub(super) proxied: Knowledge,
    pub(super) mbarriers: FxHashMap<Place, Mbarrier>,
    pub(super) signals: Signals,
    /// The lines at which it has had a first look at what may be a flag.
    pub(super) looked: Vec<Site>,
    /// The newest value that a load of its has got, by the word and the load's line, once it has waited.
    pub(super) fresh: FxHashMap<(Place, u32), u64>,
    /// The calls of its warps and itself, and in a cluster's first block, of the cluster.
    pub(super) calls: Ledger,
    /// The number of its crew's last call, if it has had a crew.
    pub(super) crew_calls: Option<Number>,
    /// The slot that its pipeline's producer last acquired.
    pub(super) slot: Option<u32>,
    /// The last call that has left part of its vector unspecified.
    pub(super) scattered: Option<(Among, Number)>,
}

impl Block {
    /// Whether some of it waits for the whole block, from within a group of warps as far as is known.
    pub(crate) fn waits_within_a_group(&self) -> bool {
        self.divided && !self.waiting.is_empty()
    }
}

/// The lanes that have come to one warp instruction.
pub(crate) struct WarpMeeting {
    /// The index of the warp's lane 0.
    pub(crate) base: usize,
    pub(crate) mask: u32,
    pub(crate) arrived: u32,
    pub(crate) site: Site,
    pub(super) ops: [WarpOp; 32],
    pub(super) values: [u32; 32],
}

/// The round in progress at one id.
#[derive(Default)]
pub(super) struct NamedRound {
    /// For each warp, its threads that are here, until all are.
    pub(super) gathering: Vec<Vec<(usize, Meet, bool)>>,
    /// The count, the kind and the place of the first call.
    pub(super) opened: Option<(u32, Meet, Site)>,
    pub(super) first_waiter: Option<usize>,
    /// A bit for each warp that has been counted.
    pub(super) warps: u32,
    pub(super) waiting: Vec<(usize, bool)>,
    pub(super) released: Knowledge,
}

/// The barrier of one cluster.
#[derive(Default)]
pub(super) struct ClusterBarrier {
    pub(super) arrived: Vec<(usize, Site)>,
    pub(super) moments: Vec<Moment>,
    pub(super) pooled: Knowledge,
    pub(super) waiting: Vec<usize>,
    pub(super) rounds: u32,
    /// What the last complete round published.
    pub(super) released: Knowledge,
}

/// What an mbarrier keeps beside its word.
#[derive(Default)]
pub(super) struct Mbarrier {
    pub(super) phase: u64,
    pub(super) each_phase: u32,
    pub(super) pending: u32,
    pub(super) bytes: i64,
    /// The copies that have completed on it.
    pub(super) copies: u32,
    pub(super) phases: Phases,
    /// A phase has ended, and no test has seen that.
    pub(super) unseen: bool,
    /// The thread and the call that began a bulk load in this phase, and in the unseen one.
    pub(super) load: Option<(usize, Site)>,
    pub(super) unseen_load: Option<(usize, Site)>,
}

impl Mbarrier {
    /// A bulk load whose end nobody has waited for.
    pub(super) fn load_in_flight(&self) -> Option<(usize, Site)> {
        self.unseen_load.or(self.load)
    }
}
