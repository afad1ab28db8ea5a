//! The recent accesses to one element or cell, against which a new access is checked.

use super::{
    knowledge::{Knowledge, Moment},
    observer::{Observer, in_scope},
};
use crate::report::describe;
use gridsync_device::__machine::{Reach, Site};
use std::fmt;

/// One access.
#[derive(Clone, Copy)]
pub(crate) struct Record {
    pub(crate) moment: Moment,
    pub(crate) site: Site,
    pub(crate) writes: bool,
    /// Its scope, if it is an atomic that is meant to race.
    pub(crate) atomic: Option<Reach>,
}

impl Record {
    /// An ordinary write, which whatever comes later must follow.
    pub(super) fn overwrites(&self) -> bool {
        self.writes && self.atomic.is_none()
    }

    /// Whether whatever races with an `old` access of the same kind also races with this one.
    fn supersedes(&self, old: &Self) -> bool {
        let (old_moment, moment) = (old.moment, self.moment);
        // The copy engine's accesses are in no phase, so they supersede only those of their own job.
        let later_phase = old_moment.phase < moment.phase && moment.phase != Moment::ENGINE;
        old_moment.block == moment.block
            && (later_phase || old_moment.thread == moment.thread)
            && old.atomic == self.atomic
    }

    fn atomic_with(&self, other: &Self, cluster: u32) -> bool {
        let scope = |record: &Self| Some((record.atomic?, record.moment.block));
        scope(self).zip(scope(other)).is_some_and(|(a, b)| in_scope(a, b, cluster))
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.moment.phase {
            _ if self.moment.is_of_async_copy() => write!(
                f,
                "an asynchronous copy by thread {}",
                self.moment.thread - Moment::COPYING
            )?,
            Moment::ENGINE => write!(f, "a bulk copy")?,
            _ => write!(f, "thread {}", self.moment.thread)?,
        }
        let verb = if self.writes { "writes" } else { "reads" };
        write!(f, " of block {} {verb} it in {}", self.moment.block, describe(self.site))
    }
}

/// Accesses of one kind since the last ordinary write.
#[derive(Default)]
struct Accesses {
    records: Vec<Record>,
    /// The length at which the list is next thinned.
    thin_at: usize,
    /// Some are atomic in less than the whole card.
    narrow: bool,
    /// They come from more than one block.
    spread: bool,
    /// The block, phase and knowledge of threads that were found to follow them all. Without this,
    /// n atomic adds and then n reads would take n² steps.
    followers: Vec<(u32, u32, Knowledge)>,
}

impl Accesses {
    fn push(&mut self, record: Record) {
        self.followers.clear();
        self.narrow |= record.atomic.is_some_and(|reach| reach < Reach::Gpu);
        self.spread |=
            self.records.first().is_some_and(|old| old.moment.block != record.moment.block);
        if self.records.len() <= 8
            && let Some(old) = self.records.iter_mut().find(|old| record.supersedes(old))
        {
            *old = record;
            return;
        }
        self.records.push(record);
        if self.records.len() > self.thin_at.max(32) {
            self.thin();
        }
    }

    /// Keeps each thread's last access in its block's last phase. Whatever follows those follows
    /// the rest.
    fn thin(&mut self) {
        self.records.sort_unstable_by_key(|&Record { moment, atomic, .. }| {
            (atomic, moment.block, !moment.phase, moment.thread, !moment.clock)
        });
        self.records.dedup_by(|next, kept| kept.supersedes(next));
        self.thin_at = 2 * self.records.len();
    }

    fn clear(&mut self) {
        self.records.clear();
        self.followers.clear();
        (self.narrow, self.spread) = (false, false);
    }

    /// A record that races with `new`.
    #[inline]
    fn race(&mut self, new: &Record, observer: &Observer) -> Option<Record> {
        let first = self.records.first()?;
        let wide = |record: &Record| record.atomic.is_some_and(|reach| reach >= Reach::Gpu);
        let in_one_block = !self.spread && first.moment.block == new.moment.block;
        if new.atomic.and(first.atomic).is_some() && (in_one_block || wide(new) && !self.narrow) {
            return None;
        }
        if self.records.len() > 8 {
            let (Moment { block, phase, .. }, known) = (observer.now, &observer.known);
            let alike =
                |other: &(_, _, _)| (other.0, other.1) == (block, phase) && known.is(&other.2);
            if self.followers.iter().rev().any(alike) {
                return None;
            }
            if self.records.iter().all(|old| observer.follows_with_block(&old.moment)) {
                self.followers.push((block, phase, known.clone()));
                return None;
            }
        }
        self.records
            .iter()
            .find(|old| !old.atomic_with(new, observer.cluster) && !observer.follows(&old.moment))
            .copied()
    }
}

#[derive(Default)]
pub(super) struct Shadow {
    write: Option<Record>,
    /// One ordinary read. Most elements have no other between two writes.
    read: Option<Record>,
    others: Option<Box<Others>>,
}

#[derive(Default)]
struct Others {
    reads: Accesses,
    atomic_reads: Accesses,
    atomic_writes: Accesses,
}

impl Shadow {
    /// Returns an earlier access that races with this one.
    #[inline]
    pub(super) fn check(&mut self, new: &Record, observer: &Observer) -> Result<(), Record> {
        let follows = |old: &Option<Record>| match old {
            Some(old) if !observer.follows(&old.moment) => Err(*old),
            _ => Ok(()),
        };
        follows(&self.write)?;
        if new.writes {
            follows(&self.read)?;
        }
        let Some(others) = &mut self.others else { return Ok(()) };
        let mut race = others.atomic_writes.race(new, observer);
        if new.writes {
            race = race.or_else(|| others.reads.race(new, observer));
            race = race.or_else(|| others.atomic_reads.race(new, observer));
        }
        race.map_or(Ok(()), Err)
    }

    /// Notes an access that has passed `check`.
    #[inline]
    pub(super) fn note(&mut self, new: Record) {
        match (new.atomic, new.writes) {
            (None, true) => {
                self.clear();
                self.write = Some(new);
            }
            (None, false) if self.read.as_ref().is_none_or(|old| new.supersedes(old)) => {
                self.read = Some(new)
            }
            (None, false) => self.others.get_or_insert_default().reads.push(new),
            (Some(_), false) => self.others.get_or_insert_default().atomic_reads.push(new),
            (Some(_), true) => self.others.get_or_insert_default().atomic_writes.push(new),
        }
    }

    #[inline]
    pub(super) fn clear(&mut self) {
        (self.write, self.read) = (None, None);
        if let Some(others) = &mut self.others {
            others.reads.clear();
            others.atomic_reads.clear();
            others.atomic_writes.clear();
        }
    }
}
