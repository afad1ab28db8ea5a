//! How releases, acquires and fences pass knowledge from thread to thread, within their scopes.

use super::{
    knowledge::{Knowledge, Moment},
    trie::Trie,
};
use crate::memory::Place;
use gridsync_device::__machine::{Order, Orders, Reach};
use rustc_hash::FxHashMap;

/// The scopes that differ on one card: block, cluster, and the rest.
const LEVELS: usize = 3;

fn level(reach: Reach) -> usize {
    match reach {
        Reach::Block => 0,
        Reach::Cluster => 1,
        Reach::Gpu | Reach::System => 2,
    }
}

/// Numbers the instance of the scope at `level` that holds `block`, in clusters of `cluster`.
fn domain(level: usize, block: u32, cluster: u32) -> u32 {
    [block, block / cluster, 0][level]
}

/// Whether accesses with these scopes, from these blocks, are atomic with each other.
pub(super) fn in_scope(a: (Reach, u32), b: (Reach, u32), cluster: u32) -> bool {
    let level = level(a.0.min(b.0));
    domain(level, a.1, cluster) == domain(level, b.1, cluster)
}

/// What a sequence of releases has published to each instance of each scope. Cheap to clone.
#[derive(Clone, Default)]
pub(crate) struct Published([Trie<Knowledge>; LEVELS]);

impl Published {
    /// A release in any scope also reaches the narrowest.
    pub(crate) fn is_empty(&self) -> bool {
        self.0[0].is_empty()
    }

    /// The narrowest scope in which a thread of `block` can acquire `then` from it.
    pub(super) fn reach_of(&self, then: &Moment, block: u32, cluster: u32) -> Option<Reach> {
        [Reach::Block, Reach::Cluster, Reach::Gpu].into_iter().find(|&reach| {
            let known = self.0[level(reach)].get(domain(level(reach), block, cluster));
            known.is_some_and(|known| known.covers(then))
        })
    }

    /// Adds what a thread of `block` releases with this scope, in clusters of `cluster`.
    pub(super) fn add(&mut self, knowledge: &Knowledge, reach: Reach, block: u32, cluster: u32) {
        for (level, published) in self.0[..=level(reach)].iter_mut().enumerate() {
            published.absorb(&Trie::single(domain(level, block, cluster), knowledge.clone()));
        }
    }
}

/// What `knowledge` counts for when it passes through a release or an acquire of a call that `orders` this.
fn passed(knowledge: &Knowledge, orders: Orders) -> Knowledge {
    match orders {
        Orders::AsWritten => knowledge.clone(),
        _ => knowledge.promising(&Knowledge::default()),
    }
}

type ByLevel = [Knowledge; LEVELS];

/// PTX makes a release or an acquire of a *pattern*: a relaxed access, with a fence or a stronger
/// access of the same place. These are the first halves of a thread's patterns.
#[derive(Default)]
struct Patterns {
    /// What its relaxed reads have seen. An acquire fence makes all of it known, and an acquiring
    /// load that of its own place.
    seen: FxHashMap<Place, ByLevel>,
    /// What its last release fence lets any relaxed write publish.
    fenced: ByLevel,
    /// What its last release of a place lets a relaxed write of that place publish.
    released: FxHashMap<Place, ByLevel>,
}

/// One thread's place in the happens-before order.
#[derive(Default)]
pub(crate) struct Observer {
    pub(crate) now: Moment,
    pub(crate) known: Knowledge,
    /// The promise of the call that it is in.
    pub(crate) orders: Orders,
    /// Since its block's last barrier, it has been through a call that promises to order nothing.
    pub(crate) has_forgotten: bool,
    /// Blocks in a cluster.
    pub(super) cluster: u32,
    patterns: Option<Box<Patterns>>,
}

impl Observer {
    pub(crate) fn new(block: u32, thread: u32, cluster: u32) -> Self {
        Self { now: Moment { block, thread, phase: 0, clock: 0 }, cluster, ..Self::default() }
    }

    /// Whether `then` happened before the present.
    pub(crate) fn follows(&self, then: &Moment) -> bool {
        then.precedes_in_block(&self.now) || self.known.covers(then)
    }

    /// As `follows`, also by what no call has promised.
    pub(super) fn actually_follows(&self, then: &Moment) -> bool {
        then.precedes_in_block(&self.now) || self.known.actually_covers(then)
    }

    /// As `follows`, by what is also true for the block's other threads with the same knowledge.
    pub(super) fn follows_with_block(&self, then: &Moment) -> bool {
        (then.block == self.now.block && then.phase < self.now.phase) || self.known.covers(then)
    }

    /// The present moment, which is then over.
    pub(crate) fn tick(&mut self) -> Moment {
        let now = self.now;
        self.now.clock += 1;
        now
    }

    pub(crate) fn snapshot(&mut self) -> Knowledge {
        let mut all = Knowledge::of_one(self.tick());
        all.learn(&self.known);
        all
    }

    fn domain(&self, level: usize) -> u32 {
        domain(level, self.now.block, self.cluster)
    }

    pub(crate) fn acquire(&mut self, published: &Published, reach: Reach) {
        for level in (0..=level(reach)).rev() {
            if let Some(knowledge) = published.0[level].get(self.domain(level)) {
                self.known.learn(&passed(knowledge, self.orders));
            }
        }
    }

    fn publish_at(&self, level: usize, published: &mut Published, knowledge: &Knowledge) {
        if !knowledge.is_empty() {
            published.0[level].absorb(&Trie::single(self.domain(level), knowledge.clone()));
        }
    }

    /// An atomic read of a write that had published this.
    pub(crate) fn read(&mut self, place: Place, published: &Published, order: Order, reach: Reach) {
        if matches!(order, Order::Acquire | Order::AcqRel) {
            self.acquire(published, reach);
            if let Some(seen) = self.patterns.as_ref().and_then(|p| p.seen.get(&place)) {
                seen[..=level(reach)]
                    .iter()
                    .for_each(|seen| self.known.learn(&passed(seen, self.orders)));
            }
        } else if !published.is_empty() {
            let domains: [u32; LEVELS] = std::array::from_fn(|level| self.domain(level));
            let seen = self.patterns.get_or_insert_default().seen.entry(place).or_default();
            for level in 0..=level(reach) {
                if let Some(knowledge) = published.0[level].get(domains[level]) {
                    seen[level].learn(&passed(knowledge, self.orders));
                }
            }
        }
    }

    /// Whether a relaxed write of the thread's might publish something.
    pub(crate) fn may_publish(&self) -> bool {
        self.patterns.is_some()
    }

    /// An atomic write, which adds to what is published.
    pub(crate) fn write(
        &mut self,
        place: Place,
        published: &mut Published,
        order: Order,
        reach: Reach,
    ) {
        if matches!(order, Order::Release | Order::AcqRel) {
            let all = passed(&self.snapshot(), self.orders);
            published.add(&all, reach, self.now.block, self.cluster);
            let released = self.patterns.get_or_insert_default().released.entry(place).or_default();
            released[..=level(reach)].fill(all);
        } else if let Some(patterns) = &self.patterns {
            for earlier in patterns.released.get(&place).into_iter().chain([&patterns.fenced]) {
                for (level, knowledge) in earlier[..=level(reach)].iter().enumerate() {
                    self.publish_at(level, published, knowledge);
                }
            }
        }
    }

    pub(crate) fn fence(&mut self, order: Order, reach: Reach) {
        if let Some(patterns) = self.patterns.as_mut().filter(|_| order != Order::Release) {
            for seen in patterns.seen.values() {
                seen[..=level(reach)]
                    .iter()
                    .rev()
                    .for_each(|seen| self.known.learn(&passed(seen, self.orders)));
            }
            if level(reach) == LEVELS - 1 {
                let is_own = self.orders == Orders::AsWritten;
                patterns
                    .seen
                    .retain(|_, seen| !is_own && !seen.iter().all(Knowledge::promises_nothing));
            }
        }
        if order != Order::Acquire {
            let all = self.snapshot();
            for fenced in &mut self.patterns.get_or_insert_default().fenced[..=level(reach)] {
                *fenced =
                    all.promising(if self.orders == Orders::AsWritten { &all } else { fenced });
            }
        }
    }
}
