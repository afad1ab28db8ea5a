//! What a thread knows to have happened.
//!
//! A vector clock with an entry for each of 30,000 threads would be too slow. But most ordering
//! passes through block barriers, so one entry can stand for everything that a block did before its
//! n-th barrier. Only what is known beyond that takes an entry for a single thread. Where there are
//! many of those, the threads that know them share them.
//!
//! A call of the library's may order more than it promises. What a thread learns in that way counts for the library's
//! own words, and not for the kernel's memory.

use super::trie::{Join, Joined, Trie};

/// A point in one thread's run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Moment {
    pub(crate) block: u32,
    pub(crate) thread: u32,
    /// The block barriers that its block had passed, or [`Self::ENGINE`].
    pub(crate) phase: u32,
    /// The times that it had published its moment.
    pub(crate) clock: u32,
}

impl Moment {
    /// No block barrier waits for the copy engine, so its moments belong to no phase.
    pub(crate) const ENGINE: u32 = u32::MAX;

    /// The engine's job for a thread's asynchronous copies is this plus the thread's rank. Bulk copies have higher ones.
    pub(crate) const COPYING: u32 = 1 << 10;

    pub(crate) fn is_of_async_copy(&self) -> bool {
        self.phase == Self::ENGINE && self.thread / Self::COPYING == 1
    }

    /// Whether this precedes a `later` moment by the order of one thread, or by a block barrier.
    pub(super) fn precedes_in_block(&self, later: &Self) -> bool {
        self.block == later.block && (self.phase < later.phase || self.thread == later.thread)
    }
}

/// Cheap to clone. The default knows nothing.
#[derive(Clone, Default)]
pub(crate) struct Knowledge {
    promised: Trie<OfBlock>,
    /// All that is known, if that may be more.
    actual: Option<Trie<OfBlock>>,
}

#[derive(Clone, Default)]
struct OfBlock {
    /// Everything in earlier phases is known,
    phase: u32,
    /// and in this one, what the threads of each of these warps did.
    threads: Trie<Clocks>,
    /// What each of these jobs of the copy engine did, up to this clock.
    copies: Trie<u32>,
}

/// For each lane of a warp, the first clock that is not known.
#[derive(Clone, Default)]
struct Clocks([u32; 32]);

impl Clocks {
    /// The warp of these moments, of which there is at least one, and knowledge of them.
    fn of(lanes: &[Moment]) -> (u32, Self) {
        let mut clocks = Self::default();
        for moment in lanes {
            let clock = &mut clocks.0[moment.thread as usize % 32];
            *clock = (moment.clock + 1).max(*clock);
        }
        (lanes[0].thread / 32, clocks)
    }
}

impl Join for Clocks {
    fn join(&self, other: &Self) -> Joined<Self> {
        let both = std::array::from_fn(|lane| self.0[lane].max(other.0[lane]));
        match (both == self.0, both == other.0) {
            (true, true) => Joined::Either,
            (true, false) => Joined::First,
            (false, true) => Joined::Second,
            (false, false) => Joined::New(Self(both)),
        }
    }
}

impl Join for OfBlock {
    fn join(&self, other: &Self) -> Joined<Self> {
        let threads = match self.phase.join(&other.phase) {
            Joined::Either => self.threads.join(&other.threads),
            Joined::First => Joined::First,
            _ => Joined::Second,
        };
        threads.and(self.copies.join(&other.copies), |threads, copies| Self {
            phase: self.phase.max(other.phase),
            threads: threads.value(&self.threads, &other.threads),
            copies: copies.value(&self.copies, &other.copies),
        })
    }
}

impl Join for Knowledge {
    fn join(&self, other: &Self) -> Joined<Self> {
        let promised = self.promised.join(&other.promised);
        if self.actual.is_none() && other.actual.is_none() {
            return promised.map(Self::new);
        }
        promised.and(self.actual().join(other.actual()), |promised, actual| Self {
            promised: promised.value(&self.promised, &other.promised),
            actual: Some(actual.value(self.actual(), other.actual())),
        })
    }
}

impl OfBlock {
    fn covers(&self, &Moment { thread, phase, clock, .. }: &Moment) -> bool {
        if phase == Moment::ENGINE {
            return self.copies.get(thread).is_some_and(|&known| known >= clock);
        }
        let is_known = |clocks: &Clocks| clocks.0[thread as usize % 32] > clock;
        phase < self.phase || self.threads.get(thread / 32).is_some_and(is_known)
    }
}

impl Knowledge {
    fn new(promised: Trie<OfBlock>) -> Self {
        Self { promised, actual: None }
    }

    fn actual(&self) -> &Trie<OfBlock> {
        self.actual.as_ref().unwrap_or(&self.promised)
    }

    /// The same, of which only `part` is promised.
    pub(crate) fn promising(&self, part: &Self) -> Self {
        let is_more = !self.actual().is(&part.promised);
        Self { promised: part.promised.clone(), actual: is_more.then(|| self.actual().clone()) }
    }

    /// Knowledge of a moment. That of a thread includes what its block did in earlier phases.
    pub(crate) fn of_one(moment: Moment) -> Self {
        let (Moment { block, thread, phase, clock }, none) = (moment, OfBlock::default());
        let facts = if phase == Moment::ENGINE {
            OfBlock { copies: Trie::single(thread, clock), ..none }
        } else {
            let (warp, clocks) = Clocks::of(&[moment]);
            OfBlock { phase, threads: Trie::single(warp, clocks), ..none }
        };
        Self::new(Trie::single(block, facts))
    }

    /// The same for several moments of threads.
    pub(crate) fn of(mut moments: Vec<Moment>) -> Self {
        moments.sort_unstable_by_key(|moment| (moment.block, moment.phase, moment.thread));
        let mut all = Self::default();
        for peers in moments.chunk_by(|a, b| (a.block, a.phase) == (b.block, b.phase)) {
            let warps = peers.chunk_by(|a, b| a.thread / 32 == b.thread / 32);
            let clocks: Vec<_> = warps.map(Clocks::of).collect();
            let (phase, threads) = (peers[0].phase, Trie::from_sorted(&clocks));
            let facts = OfBlock { phase, threads, copies: Trie::default() };
            all.promised.absorb(&Trie::single(peers[0].block, facts));
        }
        all
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.actual().is_empty()
    }

    pub(super) fn promises_nothing(&self) -> bool {
        self.promised.is_empty()
    }

    /// Whether one is a clone of the other.
    pub(crate) fn is(&self, other: &Self) -> bool {
        self.promised.is(&other.promised) && self.actual().is(other.actual())
    }

    pub(crate) fn covers(&self, then: &Moment) -> bool {
        self.promised.get(then.block).is_some_and(|facts| facts.covers(then))
    }

    pub(super) fn actually_covers(&self, then: &Moment) -> bool {
        self.actual().get(then.block).is_some_and(|facts| facts.covers(then))
    }

    pub(crate) fn learn(&mut self, other: &Self) {
        if self.actual.is_some() || other.actual.is_some() {
            self.actual.get_or_insert_with(|| self.promised.clone()).absorb(other.actual());
        }
        self.promised.absorb(&other.promised);
    }

    /// Drops the single moments that `block`'s entry into `phase` has made redundant.
    pub(crate) fn enter_phase(&mut self, block: u32, phase: u32) {
        if self.actual().get(block).is_some_and(|facts| !facts.threads.is_empty()) {
            self.learn(&Self::new(Trie::single(block, OfBlock { phase, ..OfBlock::default() })));
        }
    }
}
