//! The block's barrier. It leaves the caller waiting, and the last to come wakes them all.

use super::{state::State, thread::Status};
use crate::{race::Knowledge, report::Step};
use gridsync_device::__machine::{Orders, Site};

impl State {
    pub(crate) fn block_barrier(&mut self, me: usize, site: Site) -> Step<()> {
        let seat = self.seat_of(me);
        if let Some(&first) = self.blocks[seat].waiting.first()
            && let Status::AtBarrier(other) = self.threads[first].status
        {
            self.same_place("an aligned barrier", (first, other), (me, site))?;
        }
        self.threads[me].status = Status::AtBarrier(site);
        self.threads[me].polls.meet_block();
        self.blocks[seat].waiting.push(me);
        self.open_block_barrier(seat);
        Ok(())
    }

    /// Lets the block through, if all of it that still counts has come.
    pub(super) fn open_block_barrier(&mut self, seat: usize) {
        let block = &mut self.blocks[seat];
        if block.waiting.is_empty() || block.waiting.len() + block.exited < self.threads_per_block {
            return;
        }
        let mut waiting = std::mem::take(&mut block.waiting);
        let site = self.threads[waiting[0]].site;
        block.divided = site.is_some_and(|site| site.what == "block.warp_groups");
        // A new phase could not be forgotten.
        let lasts = self.threads[waiting[0]].knew.is_none();
        let mut known = if lasts { self.pooled(&waiting) } else { self.released_by(&waiting) };
        if lasts {
            let now = self.threads[waiting[0]].observer.now;
            known.enter_phase(now.block, now.phase + 1);
        }
        for thread in waiting.drain(..) {
            let observer = &mut self.threads[thread].observer;
            observer.now.phase += u32::from(lasts);
            observer.now.clock += 1;
            observer.has_forgotten &= !lasts;
            observer.known = known.clone();
            self.wake(thread);
        }
        self.blocks[seat].waiting = waiting;
    }

    /// Holds the caller to a promise, and gives the last. In a call that orders nothing, barriers work as ever, and
    /// then the thread forgets what it has learnt at them.
    pub(crate) fn promise(&mut self, me: usize, orders: Orders) -> Orders {
        let (seat, thread) = (self.seat_of(me), &mut self.threads[me]);
        let observer = &mut thread.observer;
        if let Some(knew) = thread.knew.take() {
            if !observer.known.is(&knew) {
                observer.known = observer.known.promising(&knew);
                // The library's own array may rely on those barriers.
                self.blocks[seat].shared[1].forget_accesses();
            }
            observer.has_forgotten = true;
        }
        thread.knew = (orders == Orders::Nothing).then(|| observer.known.clone());
        std::mem::replace(&mut observer.orders, orders)
    }

    /// All that these threads know.
    fn pooled(&self, threads: &[usize]) -> Knowledge {
        // Most share what they learnt at their last barrier.
        let (mut all, mut taken) = (Knowledge::default(), Vec::<&Knowledge>::new());
        for known in threads.iter().map(|&thread| &self.threads[thread].observer.known) {
            if !taken.iter().rev().take(8).any(|other| other.is(known)) {
                taken.push(known);
                all.learn(known);
            }
        }
        all
    }

    /// All that these threads know and have done.
    pub(super) fn released_by(&mut self, threads: &[usize]) -> Knowledge {
        let mut all = self.pooled(threads);
        all.learn(&Knowledge::of(
            threads.iter().map(|&t| self.threads[t].observer.tick()).collect(),
        ));
        all
    }
}
