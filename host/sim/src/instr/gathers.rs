//! The rules of the calls that pass a vector between blocks, whichever protocol carries it.

use super::{
    calls::Number,
    locate::{Spot, word},
    passed::{Gather, Receiver},
    state::State,
};
use crate::report::{Step, describe, fault};
use gridsync_device::__machine::{Access, Among, Order, Passing, Reach, Region, Site};
use gridsync_launch::{FindingKind, backend::ranges};
use std::ops::Range;

impl State {
    pub(crate) fn pass(&mut self, me: usize, what: Passing, site: Site) -> Step<()> {
        match what {
            Passing::Sends(index) => {
                let Some((first, there)) = self
                    .gathers
                    .entry(self.vector_call(me))
                    .or_default()
                    .sent
                    .insert(index, (me, site))
                else {
                    return Ok(());
                };
                let report = format!(
                    "element {index} is sent twice:\n  by {} in {}\n  by {} in {}",
                    self.name(first),
                    describe(there),
                    self.name(me),
                    describe(site),
                );
                return fault(FindingKind::Rule, &[there, site], report);
            }
            Passing::Receives { len, wanted, into, of } => self.receive(
                self.vector_call(me),
                Receiver { thread: me, site, wanted, into },
                len,
                of,
            )?,
            Passing::Keeps { vector, part } => {
                // Only the first to return: the block may have written the vector again before the last does.
                let (call, seat) = (self.threads[me].calls.across, self.seat_of(me));
                if std::mem::replace(&mut self.blocks[seat].scattered, call) != call {
                    self.spoil(me, vector.start..part.start, site)?;
                    self.spoil(me, part.end..vector.end, site)?;
                }
            }
            Passing::OnChannel(end, how) => self.use_channel(me, end, how, site)?,
            Passing::Acquires { slot, number } => {
                // Only the first lane, as it may write before the last has come.
                let seat = self.seat_of(me);
                if self.blocks[seat].slot.replace(number) != Some(number) {
                    self.spoil(me, slot, site)?;
                }
            }
            Passing::Holds { output, room } => self.hold(me, output, room, site)?,
            Passing::Avoids(bytes) => {
                self.threads[me].avoids = (!bytes.is_empty()).then_some((bytes, site))
            }
        }
        Ok(())
    }

    fn vector_call(&self, me: usize) -> (Among, Number) {
        self.threads[me].calls.across.expect("a vector call is a collective")
    }

    /// Checks one of the `threads` of a call, whose `len` elements are sent one by one.
    pub(super) fn receive(
        &mut self,
        call: (Among, Number),
        new: Receiver,
        len: usize,
        threads: u32,
    ) -> Step<()> {
        let block = self.threads[new.thread].observer.now.block;
        let gather = self.gathers.entry(call).or_default();
        gather.closed += 1;
        let is_last = gather.closed == threads;
        let first = gather.receivers.entry(block).or_insert_with(|| new.clone()).clone();
        if (first.site, &first.wanted, &first.into) != (new.site, &new.wanted, &new.into) {
            let report = format!(
                "a mismatch in what a block receives:\n  {}\n  {}\nAll its threads make one call, with the same arguments.",
                self.tell(&first),
                self.tell(&new),
            );
            return fault(FindingKind::DivergentBarrier, &[first.site, new.site], report);
        }
        let gather = if is_last { self.gathers.remove(&call) } else { None };
        let Some(Gather { sent, receivers, .. }) = gather.filter(|_| !self.rules.deadlines_pass)
        else {
            return Ok(());
        };
        // Elements travel in pieces, so a block may wait for one that it does not take.
        let unsent: Vec<_> = (0..len).filter(|index| !sent.contains_key(index)).collect();
        let Some(first) = unsent.first() else { return Ok(()) };
        let takers = receivers.values().filter(|receiver| !receiver.wanted.is_empty());
        let Some(&Receiver { site, .. }) = takers.min_by_key(|taker| !taker.wanted.contains(first))
        else {
            return Ok(());
        };
        let report = format!(
            "no thread has sent {}, of the {len} that {} is to take from. Each element is sent once",
            ranges("element", unsent.iter().map(|&index| index as u32)),
            describe(site),
        );
        fault(FindingKind::Rule, &[site], report)
    }

    fn tell(&mut self, Receiver { thread, site, wanted, into }: &Receiver) -> String {
        let mut text = format!("{} is in {}", self.name(*thread), describe(*site));
        if !wanted.is_empty() {
            text += &format!(", for elements {wanted:?}");
        }
        if let Ok(spot) = self.shared_byte(*thread, into.start, *site)
            && !into.is_empty()
        {
            text +=
                &format!(", with a slice from {}", self.watched(spot).area.element_at(spot.place));
        }
        text
    }

    fn shared_byte(&self, me: usize, address: u64, site: Site) -> Step<Spot> {
        self.locate(
            me,
            &Access { bytes: 1, ..word(address, Order::Plain, Reach::Block, site) },
            false,
        )
    }

    fn spoil(&mut self, me: usize, bytes: Range<u64>, site: Site) -> Step<()> {
        if !bytes.is_empty() {
            let (spot, len) = (self.shared_byte(me, bytes.start, site)?, bytes.count());
            self.watched(spot).end_histories(spot.place, len);
            self.watched(spot).area.spoil(spot.place..spot.place + len, site);
        }
        Ok(())
    }

    #[inline]
    pub(super) fn check_avoided(&mut self, me: usize, spot: Spot, access: &Access) -> Step<()> {
        match self.threads[me].avoids {
            Some((ref bytes, call))
                if access.region == Region::Shared && bytes.contains(&access.address) =>
            {
                let element = self.watched(spot).area.element_at(spot.place);
                self.broken(
                    me,
                    access.site,
                    &format!("touches {element}, which {} is filling meanwhile", describe(call)),
                )
            }
            _ => Ok(()),
        }
    }
}
