//! One resident thread.

use super::{calls::Tally, passed::Rounds, polls::Polls};
use crate::{
    memory::Place,
    race::{Handover, Knowledge, Observer},
    report::StaleLoad,
};
use gridsync_device::{
    __machine::{Pool, Site},
    abi::Wait,
};
use std::{collections::BTreeMap, ops::Range};

#[derive(Default)]
pub(crate) struct Thread {
    pub(crate) status: Status,
    /// That of its last instruction.
    pub(crate) site: Option<Site>,
    pub(crate) observer: Observer,
    /// Within a collective that promises to order nothing: what it knew before.
    pub(super) knew: Option<Knowledge>,
    pub(super) handover: Option<Handover>,
    /// The shared addresses that it must not touch, and the call that says so.
    pub(super) avoids: Option<(Range<u64>, Site)>,
    pub(super) claims: Vec<Claim>,
    pub(crate) polls: Polls,
    /// Whether it has waited for the previous launch.
    pub(crate) has_waited: bool,
    /// How many static shared arrays it has declared.
    pub(super) declared: usize,
    /// What the collective that woke it gave it.
    pub(crate) result: u64,
    pub(super) calls: Tally,
    /// By the channel's number.
    pub(super) channels: BTreeMap<u32, Rounds>,
    /// The round of its last arrival at the cluster's barrier, and what it knew then.
    pub(super) cluster_arrival: (u32, Knowledge),
    pub(super) stores: Stores,
    /// The groups of asynchronous copies that it has committed.
    pub(super) copy_groups: u32,
    /// Its own operands for a pool, and then those of its whole warp.
    pub(crate) offered: [u32; 6],
    pub(crate) pool: Option<Pool>,
    /// Its last few stale loads, of places that it has not read again.
    pub(super) stale: Vec<(Place, StaleLoad)>,
    /// The nanoseconds that it has slept, which its own clock shows.
    pub(crate) slept: u64,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Status {
    #[default]
    Ready,
    /// For other threads of its block or its cluster.
    AtBarrier(Site),
    /// For other lanes of its warp.
    InWarp(Site),
    /// For memory to change, in a wait of the library's.
    Polling(Site, Wait),
    /// The same, it seems, in a loop of the kernel's own.
    Spinning(Site),
    Returned,
    /// It ended as part of a wind-down, and barriers no longer count it.
    Exited,
}

/// The bulk stores of one thread.
#[derive(Default)]
pub(super) struct Stores {
    pub(super) issued: u32,
    pub(super) read: u32,
    pub(super) last: Option<Site>,
}

impl Stores {
    /// The last store, if any may still be reading shared memory.
    pub(super) fn unread(&self) -> Option<Site> {
        self.last.filter(|_| self.read < self.issued)
    }
}

/// One of a thread's `OnChip`s.
pub(super) struct Claim {
    pub(super) output: u64,
    pub(super) room: Range<u64>,
    /// Its last call.
    pub(super) call: Site,
    /// It has been mapped, and so may have values in its output.
    pub(super) is_mapped: bool,
    /// A write that may have overwritten its values. That is harmless if it is never used again.
    pub(super) intruder: Option<(Site, &'static str)>,
}
