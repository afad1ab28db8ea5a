//! What is remembered of the vectors that pass between blocks.

use gridsync_device::__machine::{ChannelEnd, Site};
use rustc_hash::FxHashMap;
use std::{collections::BTreeMap, ops::Range};

/// One vector call, until every thread has begun to receive.
#[derive(Default)]
pub(super) struct Gather {
    /// The thread and the call that sent each element.
    pub(super) sent: FxHashMap<usize, (usize, Site)>,
    /// The first of each block, by its rank.
    pub(super) receivers: BTreeMap<u32, Receiver>,
    /// The threads that can send no more.
    pub(super) closed: u32,
}

#[derive(Clone)]
pub(super) struct Receiver {
    pub(super) thread: usize,
    pub(super) site: Site,
    pub(super) wanted: Range<usize>,
    pub(super) into: Range<u64>,
}

/// No sender is this many rounds ahead of a receiver.
pub(super) const KEPT: u64 = 8;

/// What one thread has done with a channel.
#[derive(Default)]
pub(super) struct Rounds {
    pub(super) sent: u64,
    pub(super) received: u64,
    /// What it is waiting for.
    pub(super) wanted: Option<(ChannelEnd, Site, Vec<Range<usize>>)>,
}

/// The last sends of an element, or of one block's term.
#[derive(Clone, Copy)]
pub(super) struct Sends {
    pub(super) thread: usize,
    pub(super) block: u32,
    pub(super) site: Site,
    pub(super) readers: (u32, u32),
    /// Each round, from 1, at its remainder.
    pub(super) rounds: [u64; KEPT as usize],
}

/// By the channel, the element, and for a term its block.
pub(super) type Sent = FxHashMap<(u32, usize, Option<u32>), Sends>;

/// The last round in which a block took a sum: by the channel, the element and the block.
pub(super) type Taken = FxHashMap<(u32, usize, u32), u64>;
