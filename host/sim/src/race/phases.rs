//! What the phases of an mbarrier pass from those who arrive to those who wait.
//!
//! Every thread of a pipeline arrives and waits for every tile, and most of them know the same. So the
//! arrivals of a phase are published together when it ends, and the waiters share what they learn.

use super::{
    knowledge::{Knowledge, Moment},
    observer::{Observer, Published},
};
use gridsync_device::__machine::Reach;

#[derive(Default)]
pub(crate) struct Phases {
    /// What was released up to the end of the last phase. Anything later would hide races in this one.
    completed: Published,
    arrivals: Vec<Arrivals>,
    last_wait: Option<Waited>,
}

/// Those of one block and one scope, in the phase that is under way.
struct Arrivals {
    side: (u32, Reach),
    moments: Vec<Moment>,
    /// All that they knew, and what the last of them knew.
    pooled: Knowledge,
    last: Knowledge,
}

/// What a waiter of this block and scope knew before and after.
struct Waited {
    side: (u32, Reach),
    before: Knowledge,
    after: Knowledge,
}

impl Phases {
    fn arrivals(&mut self, side: (u32, Reach)) -> &mut Arrivals {
        let index = self.arrivals.iter().position(|some| some.side == side).unwrap_or_else(|| {
            let (pooled, last) = Default::default();
            self.arrivals.push(Arrivals { side, moments: Vec::new(), pooled, last });
            self.arrivals.len() - 1
        });
        &mut self.arrivals[index]
    }

    pub(crate) fn release(&mut self, observer: &mut Observer, reach: Reach) {
        let arrivals = self.arrivals((observer.now.block, reach));
        arrivals.moments.push(observer.tick());
        if !arrivals.last.is(&observer.known) {
            arrivals.pooled.learn(&observer.known);
            arrivals.last = observer.known.clone();
        }
    }

    /// Releases a copy's `writes` to the block of the thread that began it.
    pub(crate) fn add_copy(&mut self, issuer: &Observer, writes: &Knowledge) {
        self.arrivals((issuer.now.block, Reach::Block)).pooled.learn(writes);
    }

    /// Ends a phase, by an instruction of the thread `last`.
    pub(crate) fn complete(&mut self, last: &Observer) {
        for Arrivals { side: (block, reach), moments, mut pooled, .. } in self.arrivals.drain(..) {
            pooled.learn(&Knowledge::of(moments));
            self.completed.add(&pooled, reach, block, last.cluster);
        }
        self.last_wait = None;
    }

    pub(crate) fn acquire(&mut self, observer: &mut Observer, reach: Reach) {
        let side = (observer.now.block, reach);
        match &self.last_wait {
            Some(last) if last.side == side && last.before.is(&observer.known) => {
                observer.known = last.after.clone();
            }
            _ => {
                let before = observer.known.clone();
                observer.acquire(&self.completed, reach);
                self.last_wait = Some(Waited { side, before, after: observer.known.clone() });
            }
        }
    }
}
