//! Bulk copies.
//!
//! The data moves at once. For the race detector, though, the engine is another thread, which
//! follows only what a proxy fence has covered, and which others follow only by waiting for it.

use super::{locate::word, state::State};
use crate::{
    memory::transfer,
    race::{Knowledge, Moment, Observer},
    report::Step,
};
use gridsync_device::__machine::{Access, Order, Reach, Region, Site};

/// Ranks past any thread's, for the engine's three jobs.
const READING: u32 = 1 << 11;
const WRITING: u32 = 1 << 12;
const LOADING: u32 = 1 << 13;

/// One side of a copy, and the moment at which the engine accesses it.
type Side = (Region, u64, Moment);

impl State {
    pub(crate) fn proxy_fence(&mut self, me: usize) {
        let seat = self.seat_of(me);
        self.blocks[seat].proxied.learn(&self.threads[me].observer.snapshot());
    }

    pub(super) fn engine(&self, me: usize, job: u32, clock: u32) -> Moment {
        Moment { thread: job, phase: Moment::ENGINE, clock, ..self.threads[me].observer.now }
    }

    fn copy(&mut self, me: usize, to: Side, from: Side, bytes: u32, site: Site) -> Step<()> {
        self.needs(90)?;
        if bytes == 0 {
            return Ok(());
        }
        let block = self.threads[me].observer.now.block;
        let mut fenced = Observer::new(block, u32::MAX, self.plan.cluster);
        fenced.known = self.blocks[self.seat_of(me)].proxied.clone();
        self.transfer(me, (to, from), bytes, Some(&fenced), site)
    }

    /// Checks both sides of a copy, and moves its data. `fenced` knows what proxy fences have covered, if the copy
    /// needs them.
    pub(super) fn transfer(
        &mut self,
        me: usize,
        (to, from): (Side, Side),
        bytes: u32,
        fenced: Option<&Observer>,
        site: Site,
    ) -> Step<()> {
        let mut reach = |(region, address, moment): Side, writes| -> Step<_> {
            let plain = word(address, Order::Plain, Reach::Block, site);
            let access = Access { region, bytes: bytes as usize, ..plain };
            // Only shared memory passes between the two proxies here.
            let engine = Some((moment, fenced.filter(|_| region != Region::Global)));
            Ok((self.reach_as(me, &access, writes, engine)?, access))
        };
        let ((source, read), (destination, _)) = (reach(from, false)?, reach(to, true)?);
        self.expect_value(me, source, &read);
        self.watched(destination).end_histories(destination.place, read.bytes);
        self.give_value(me, destination, read.bytes);
        // SAFETY: `reach_as` found each side in an area of this launch, and only one in shared memory.
        if unsafe { transfer(destination.place, source.place, read.bytes) } {
            // Nobody waits for a later byte to change: such a poll would have raced with the copy.
            self.has_changed(me, destination);
        }
        Ok(())
    }

    pub(crate) fn bulk_load(
        &mut self,
        me: usize,
        (to, from, bytes): (u64, u64, u32),
        barrier: u64,
        site: Site,
    ) -> Step<()> {
        let spot =
            self.reach_mbarrier(me, &word(barrier, Order::Relaxed, Reach::Cluster, site), true)?;
        let number = self.mbarrier(me, spot).0.copies;
        // The barrier's array and index make the job its own.
        let moment = self.engine(me, LOADING + (barrier / 8) as u32, number);
        self.copy(me, (Region::Shared, to, moment), (Region::Global, from, moment), bytes, site)?;
        self.mbarrier_receive(me, spot, (bytes, &Knowledge::of_one(moment)), site);
        Ok(())
    }

    pub(crate) fn bulk_store(
        &mut self,
        me: usize,
        (to, from, bytes): (u64, u64, u32),
        site: Site,
    ) -> Step<()> {
        let thread = &mut self.threads[me];
        thread.stores.issued += 1;
        thread.stores.last = Some(site);
        let (rank, number) = (thread.observer.now.thread, thread.stores.issued);
        let (reading, writing) =
            (self.engine(me, READING + rank, number), self.engine(me, WRITING + rank, number));
        self.copy(me, (Region::Global, to, writing), (Region::Shared, from, reading), bytes, site)
    }

    pub(crate) fn bulk_wait(&mut self, me: usize, pending: u32, written: bool) {
        let (rank, done) = (
            self.threads[me].observer.now.thread,
            self.threads[me].stores.issued.saturating_sub(pending),
        );
        for job in
            [READING, WRITING].into_iter().take(if written { 2 } else { 1 }).filter(|_| done > 0)
        {
            let known = Knowledge::of_one(self.engine(me, job + rank, done));
            self.threads[me].observer.known.learn(&known);
        }
        self.threads[me].stores.read = self.threads[me].stores.read.max(done);
    }
}
