//! Loads, stores and read-modify-writes.

use super::{
    atomic::Reader,
    locate::{Spot, is_atomic},
    state::State,
};
use crate::{
    memory::{Role, peek, poke},
    report::Step,
};
use gridsync_device::__machine::{Access, Arithmetic, Change, Number, Reach, Region, Update};

/// An atomic access of 16 bytes is two of 8, which PTX does not keep together.
fn halves(access: &Access) -> [Access; 2] {
    [0, 8].map(|offset| Access { address: access.address + offset, bytes: 8, ..*access })
}

impl State {
    pub(crate) fn load(&mut self, me: usize, access: &Access) -> Step<[u64; 2]> {
        if is_atomic(access.order) && access.bytes == 16 {
            self.locate(me, access, false)?;
            let [low, high] = halves(access);
            return Ok([self.load(me, &low)?[0], self.load(me, &high)?[0]]);
        }
        let spot = self.admit(me, access, false)?;
        self.expect_value(me, spot, access);
        if is_atomic(access.order) {
            return Ok([self.load_atomic(me, spot, access), 0]);
        }
        // An access that races is reported, so any other gets the last write.
        let polls = &mut self.threads[me].polls;
        match spot.role {
            Role::Scratch => {}
            Role::Shared => polls.note_other(),
            _ => polls.interrupt(),
        }
        // SAFETY: `reach` found the bytes in an area of this launch.
        Ok(unsafe { peek(spot.place, access.bytes) })
    }

    pub(crate) fn store(&mut self, me: usize, access: &Access, bits: [u64; 2]) -> Step<()> {
        if is_atomic(access.order) && access.bytes == 16 {
            self.locate(me, access, true)?;
            let [low, high] = halves(access);
            self.store(me, &low, [bits[0], 0])?;
            return self.store(me, &high, [bits[1], 0]);
        }
        let spot = self.admit(me, access, true)?;
        self.threads[me].polls.note_other();
        if !is_atomic(access.order) {
            self.write_ordinary(me, spot, access.bytes, bits);
        } else if self.record_write(me, spot, access, bits[0], false) {
            self.write(me, spot, access.bytes, bits);
        }
        Ok(())
    }

    pub(crate) fn update(
        &mut self,
        me: usize,
        access: &Access,
        change: Change,
        observed: bool,
    ) -> Step<u64> {
        let spot = self.admit(me, access, true)?;
        // An exchange may be used as a store.
        if change.update != Update::Exchange {
            self.expect_value(me, spot, access);
        }
        // SAFETY: `reach` found the bytes in an area of this launch.
        let [old, _] = unsafe { peek(spot.place, access.bytes) };
        let fails = matches!(change.update, Update::CompareExchange(expected) if expected != old);
        if observed {
            self.read_last(
                me,
                spot,
                access,
                old,
                if fails { Reader::FailedUpdate } else { Reader::Update },
            );
        }
        if !fails {
            let flushes = access.region == Region::Global
                && (change.update, change.number)
                    == (Update::Combine(Arithmetic::Add), Number::F32);
            let flush =
                |bits: u64| if flushes && bits & 0x7f80_0000 == 0 { bits & 1 << 31 } else { bits };
            let new = flush(Change { operand: flush(change.operand), ..change }.apply(flush(old)));
            self.record_write(me, spot, access, new, true);
            self.write(me, spot, access.bytes, [new, 0]);
        }
        Ok(old)
    }

    fn admit(&mut self, me: usize, access: &Access, writes: bool) -> Step<Spot> {
        if access.reach == Reach::Cluster {
            self.needs(90)?;
        }
        self.reach(me, access, writes)
    }

    pub(super) fn write_ordinary(&mut self, me: usize, spot: Spot, bytes: usize, bits: [u64; 2]) {
        self.watched(spot).end_histories(spot.place, bytes);
        self.write(me, spot, bytes, bits);
    }

    /// `spot` was found for a write of this size.
    fn write(&mut self, me: usize, spot: Spot, bytes: usize, bits: [u64; 2]) {
        self.give_value(me, spot, bytes);
        // SAFETY: `locate` found the bytes in a writable area of this launch.
        let changed = unsafe {
            let old = peek(spot.place, bytes);
            poke(spot.place, bytes, bits);
            old != peek(spot.place, bytes)
        };
        if changed {
            self.has_changed(me, spot);
        }
    }

    pub(super) fn has_changed(&mut self, me: usize, spot: Spot) {
        if !spot.role.is_internal() {
            self.last_work = self.steps;
        }
        self.changed(me, spot.place);
    }
}
