//! The last atomic writes of one word, of which a load may get an old one.
//!
//! The writes stand in one order, PTX's *coherence order*, and memory holds the last. A thread's
//! *floor* is the last of them that happened before its present, or that some read which happened
//! before its present got. It may load that write or any later one, and its store may go anywhere
//! above it. Forgetting old writes only raises the floor, so the lists can be kept short.

use super::{
    knowledge::Moment,
    observer::{Observer, Published},
};
use gridsync_device::__machine::Site;
use std::collections::VecDeque;

/// The most writes that are kept.
const WRITES: usize = 16;
/// A write that more threads than this have read becomes the floor of all.
const READERS: usize = 16;

#[derive(Clone, Copy)]
pub(crate) struct Writer {
    pub(crate) moment: Moment,
    /// The launch's step, which orders the writes of one thread.
    pub(crate) step: u64,
    pub(crate) site: Site,
    /// Its block had made an atomic write before, which this one may be meant to announce.
    pub(crate) has_news: bool,
}

#[derive(Default)]
pub(crate) struct Write {
    pub(crate) bits: u64,
    /// `None` for what the word held before its first atomic write.
    pub(crate) by: Option<Writer>,
    pub(crate) published: Published,
    /// It is a read-modify-write, so nothing comes between it and the write before.
    pub(crate) chained: bool,
    readers: Vec<Moment>,
}

impl Write {
    pub(crate) fn new(bits: u64, by: Writer, published: Published, chained: bool) -> Self {
        Self { bits, by: Some(by), published, chained, readers: Vec::new() }
    }

    fn any_witness(&self, test: impl Fn(&Moment) -> bool) -> bool {
        self.by.iter().map(|by| &by.moment).chain(&self.readers).any(test)
    }
}

pub(crate) struct History {
    pub(crate) bytes: usize,
    /// The word had no value before its first atomic write.
    pub(crate) began_unwritten: bool,
    /// Never empty.
    writes: VecDeque<Write>,
}

impl History {
    pub(super) fn new(bytes: usize, bits: u64, began_unwritten: bool) -> Self {
        let mut writes = VecDeque::with_capacity(2);
        writes.push_back(Write { bits, ..Write::default() });
        Self { bytes, began_unwritten, writes }
    }

    /// The index of the write that memory holds.
    pub(crate) fn last(&self) -> usize {
        self.writes.len() - 1
    }

    /// A word that `is_internal` is the library's, which may count on more than its calls promise.
    pub(crate) fn floor(&self, observer: &Observer, is_internal: bool) -> usize {
        let follows = if is_internal { Observer::actually_follows } else { Observer::follows };
        let known = |&index: &usize| self[index].any_witness(|moment| follows(observer, moment));
        (1..=self.last()).rev().find(known).unwrap_or(0)
    }

    /// Notes a read of the write at `index`. The indices may then change.
    pub(crate) fn read(&mut self, index: usize, now: Moment) {
        let write = &mut self.writes[index];
        if index == 0 || write.any_witness(|moment| moment.precedes_in_block(&now)) {
            return;
        }
        if write.readers.len() < READERS {
            write.readers.push(now);
        } else {
            self.writes.drain(..index);
        }
    }

    /// Puts a write after the one at `index`. The indices may then change.
    pub(crate) fn insert_after(&mut self, index: usize, write: Write) {
        if self.writes.len() == WRITES {
            self.writes.pop_front();
            self.writes.insert(index, write);
        } else {
            self.writes.insert(index + 1, write);
        }
    }
}

impl std::ops::Index<usize> for History {
    type Output = Write;

    fn index(&self, index: usize) -> &Write {
        &self.writes[index]
    }
}
