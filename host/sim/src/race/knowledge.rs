//! What a thread knows to have happened.
//!
//! A vector clock with an entry for each of 30,000 threads would be too slow. But most ordering
//! passes through block barriers, so one entry can stand for everything that a block did before its
//! n-th barrier. Only what is known beyond that takes an entry for a single thread.

use std::{
    cmp::Ordering,
    rc::Rc,
    sync::atomic::{self, AtomicU64},
};

/// A point in one thread's run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Moment {
    pub(crate) block: u32,
    pub(crate) thread: u32,
    /// The block barriers that its block had passed.
    pub(crate) phase: u32,
    /// The times that it had published its moment.
    pub(crate) clock: u32,
}

impl Moment {
    fn who(&self) -> (u32, u32) {
        (self.block, self.thread)
    }
}

/// Shared, and never changed. The default knows nothing.
#[derive(Clone, Default)]
pub(crate) struct Knowledge(Option<Rc<Facts>>);

struct Facts {
    id: u64,
    /// Sorted by block: everything in that block's earlier phases is known.
    phases: Vec<(u32, u32)>,
    /// Sorted by block and thread: everything up to that moment is known.
    moments: Vec<Moment>,
}

impl Knowledge {
    fn new(phases: Vec<(u32, u32)>, mut moments: Vec<Moment>) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        moments.retain(|moment| moment.phase >= phase_of(&phases, moment.block));
        // Relaxed: only uniqueness matters.
        let id = NEXT.fetch_add(1, atomic::Ordering::Relaxed);
        Self(Some(Rc::new(Facts { id, phases, moments })))
    }

    /// Knowledge of these moments, and of what their threads' blocks did in earlier phases.
    pub(crate) fn of(mut moments: Vec<Moment>) -> Self {
        moments.sort_unstable_by_key(|moment| (moment.who(), !moment.clock));
        moments.dedup_by_key(|moment| moment.who());
        let blocks = moments.chunk_by(|a, b| a.block == b.block);
        let latest =
            |of: &[Moment]| (of[0].block, of.iter().fold(0, |p, moment| p.max(moment.phase)));
        Self::new(blocks.map(latest).collect(), moments)
    }

    /// Knowledge of a moment of the copy engine, which says nothing of its block.
    pub(crate) fn of_engine(moment: Moment) -> Self {
        Self::new(Vec::new(), vec![moment])
    }

    /// Equal for the same knowledge, and never reused.
    pub(crate) fn id(&self) -> u64 {
        self.0.as_ref().map_or(0, |facts| facts.id)
    }

    pub(crate) fn covers(&self, then: &Moment) -> bool {
        self.0.as_ref().is_some_and(|facts| {
            then.phase < phase_of(&facts.phases, then.block)
                || (facts.moments.binary_search_by_key(&then.who(), Moment::who))
                    .is_ok_and(|index| facts.moments[index].clock >= then.clock)
        })
    }

    pub(crate) fn learn(&mut self, other: &Self) {
        match (&self.0, &other.0) {
            (None, _) => *self = other.clone(),
            (Some(mine), Some(theirs)) if mine.id != theirs.id => {
                let phases = merge(&mine.phases, &theirs.phases, |entry| entry.0, |entry| entry.1);
                let moments = merge(&mine.moments, &theirs.moments, Moment::who, |m| m.clock);
                // Keeping either as it is lets threads go on sharing it.
                if phases == theirs.phases && moments == theirs.moments {
                    *self = other.clone();
                } else if phases != mine.phases || moments != mine.moments {
                    *self = Self::new(phases, moments);
                }
            }
            _ => {}
        }
    }

    /// Drops the single moments that `block`'s entry into `phase` has made redundant.
    pub(crate) fn enter_phase(&mut self, block: u32, phase: u32) {
        if self.0.as_ref().is_some_and(|facts| facts.moments.iter().any(|m| m.block == block)) {
            self.learn(&Self::new(vec![(block, phase)], Vec::new()));
        }
    }
}

fn phase_of(phases: &[(u32, u32)], block: u32) -> u32 {
    phases.binary_search_by_key(&block, |entry| entry.0).map_or(0, |index| phases[index].1)
}

/// Merges two lists sorted by `key`. Of two entries with one key, the higher `rank` stays.
fn merge<T: Copy, K: Ord>(
    a: &[T],
    b: &[T],
    key: impl Fn(&T) -> K,
    rank: impl Fn(&T) -> u32,
) -> Vec<T> {
    let (mut merged, mut i, mut j) = (Vec::with_capacity(a.len().max(b.len()) + 1), 0, 0);
    while i < a.len() && j < b.len() {
        let order = key(&a[i]).cmp(&key(&b[j]));
        let from_a = order.then(rank(&b[j]).cmp(&rank(&a[i]))) != Ordering::Greater;
        merged.push(if from_a { a[i] } else { b[j] });
        i += usize::from(order != Ordering::Greater);
        j += usize::from(order != Ordering::Less);
    }
    merged.extend(a[i..].iter().chain(&b[j..]));
    merged
}
