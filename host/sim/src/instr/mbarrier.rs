//! Mbarriers. The word in shared memory holds the number of the phase, so that a wait polls it as it
//! would any atomic. The rest is kept beside it.

use super::{
    block::Mbarrier,
    locate::{Spot, word},
    polls::Read,
    state::State,
};
use crate::{
    race::{Knowledge, Observer},
    report::Step,
};
use gridsync_device::__machine::{Access, Arrive, Order, Phase, Reach, Site};

impl State {
    /// The mbarrier at a spot that [`reach_mbarrier`](Self::reach_mbarrier) has given, and the observer of `me`.
    pub(super) fn mbarrier(&mut self, me: usize, spot: Spot) -> (&mut Mbarrier, &mut Observer) {
        let found = spot.seat.and_then(|seat| self.blocks[seat].mbarriers.get_mut(&spot.place));
        (found.expect("it was found to be initialised"), &mut self.threads[me].observer)
    }

    pub(super) fn reach_mbarrier(
        &mut self,
        me: usize,
        access: &Access,
        writes: bool,
    ) -> Step<Spot> {
        let spot = self.reach(me, access, writes)?;
        match spot.seat.and_then(|seat| self.blocks[seat].mbarriers.get(&spot.place)) {
            Some(_) => Ok(spot),
            None => self.broken(me, access.site, "uses an mbarrier that is not initialised"),
        }
    }

    /// Initialises an mbarrier with `count`, or invalidates it.
    pub(crate) fn reset_mbarrier(
        &mut self,
        me: usize,
        address: u64,
        count: Option<u32>,
        site: Site,
    ) -> Step<()> {
        self.needs(80)?;
        let spot = self.reach(me, &word(address, Order::Plain, Reach::Block, site), true)?;
        let seat = spot.seat.unwrap_or(self.seat_of(me));
        let old = self.blocks[seat].mbarriers.remove(&spot.place);
        if old.is_some() == count.is_some() {
            let rule = "initialises a valid mbarrier, or invalidates an invalid one";
            return self.broken(me, site, rule);
        }
        if let Some((issuer, site)) = old.and_then(|old| old.load_in_flight()) {
            return self.broken(
                issuer,
                site,
                "began a load, whose mbarrier is invalidated before any wait for it",
            );
        }
        if let Some(count) = count {
            let new = Mbarrier { each_phase: count, pending: count, ..Mbarrier::default() };
            self.blocks[seat].mbarriers.insert(spot.place, new);
        }
        self.write_ordinary(me, spot, 8, [0, 0]);
        Ok(())
    }

    /// Gives the number of the phase in which it was counted.
    pub(crate) fn mbarrier_arrive(
        &mut self,
        me: usize,
        address: u64,
        how: Arrive,
        reach: Reach,
        site: Site,
    ) -> Step<u64> {
        if !matches!(how, Arrive::Once | Arrive::Leaving) {
            self.needs(90)?;
        }
        let spot = self.reach_mbarrier(me, &word(address, Order::Release, reach, site), true)?;
        let times = if let Arrive::Times(times) = how { times } else { 1 };
        let &mut Mbarrier { phase, pending, unseen, .. } = self.mbarrier(me, spot).0;
        if times > pending {
            return self.broken(
                me,
                site,
                "arrives on an mbarrier whose phase has had all its arrivals",
            );
        }
        if unseen {
            let rule = format!(
                "arrives in phase {phase} of an mbarrier, though no wait or test has seen phase {} \
                 complete. PTX requires that one does first",
                phase - 1
            );
            return self.broken(me, site, &rule);
        }
        self.threads[me].polls.interrupt();
        let (mbarrier, observer) = self.mbarrier(me, spot);
        mbarrier.phases.release(observer, reach);
        mbarrier.pending -= times;
        match how {
            Arrive::Leaving => mbarrier.each_phase -= 1,
            Arrive::Expecting(bytes) => mbarrier.bytes += i64::from(bytes),
            _ => {}
        }
        self.settle(me, spot);
        Ok(phase)
    }

    /// Counts the bytes that a copy has brought, and publishes its writes.
    pub(super) fn mbarrier_receive(
        &mut self,
        me: usize,
        spot: Spot,
        (bytes, writes): (u32, &Knowledge),
        site: Site,
    ) {
        let (mbarrier, observer) = self.mbarrier(me, spot);
        mbarrier.phases.add_copy(observer, writes);
        mbarrier.bytes -= i64::from(bytes);
        mbarrier.copies += 1;
        mbarrier.load = Some((me, site));
        self.settle(me, spot);
    }

    /// Ends the phase if it is complete.
    fn settle(&mut self, me: usize, spot: Spot) {
        let (mbarrier, observer) = self.mbarrier(me, spot);
        if mbarrier.pending == 0 && mbarrier.bytes == 0 {
            mbarrier.phase += 1;
            (mbarrier.pending, mbarrier.unseen) = (mbarrier.each_phase, true);
            mbarrier.phases.complete(observer);
            mbarrier.unseen_load = mbarrier.load.take();
            let phase = mbarrier.phase;
            self.write_ordinary(me, spot, 8, [phase, 0]);
        }
    }

    pub(crate) fn mbarrier_test(
        &mut self,
        me: usize,
        address: u64,
        phase: Phase,
        reach: Reach,
        site: Site,
    ) -> Step<bool> {
        let spot = self.reach_mbarrier(me, &word(address, Order::Relaxed, reach, site), false)?;
        let now = self.mbarrier(me, spot).0.phase;
        let over = match phase {
            Phase::Token(then) if now > then + 1 => {
                return self.broken(me, site, "waits with a token two phases old");
            }
            Phase::Token(then) => now > then,
            Phase::Parity(parity) => now % 2 != u64::from(parity),
        };
        self.threads[me].polls.note(Read { place: spot.place, bytes: 8, bits: now }, true, site);
        if over {
            let (mbarrier, observer) = self.mbarrier(me, spot);
            (mbarrier.unseen, mbarrier.unseen_load) = (false, None);
            mbarrier.phases.acquire(observer, reach);
        }
        Ok(over)
    }
}
