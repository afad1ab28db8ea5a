//! The checks on every access: its bounds, its races, and that what it reads has a value.

use super::{block::Block, state::State};
use crate::{
    memory::{ARRAY_SHIFT, PEER_SHIFT, Place, Role},
    race::{Moment, Observer, Record, Watched},
    report::{Step, describe, fault},
};
use gridsync_device::__machine::{Access, Order, Reach, Region, Site};
use gridsync_launch::FindingKind;

/// Where an access falls.
#[derive(Clone, Copy)]
pub(super) struct Spot {
    /// The block whose shared memory it is,
    pub(super) seat: Option<usize>,
    /// and the area's index there, or in global memory.
    index: usize,
    pub(super) place: Place,
    pub(super) role: Role,
}

impl Spot {
    pub(super) fn among<'a>(
        self,
        global: &'a mut [Watched],
        blocks: &'a mut [Block],
    ) -> &'a mut Watched {
        match self.seat {
            None => &mut global[self.index],
            Some(seat) => &mut blocks[seat].shared[self.index],
        }
    }
}

pub(crate) fn is_atomic(order: Order) -> bool {
    !matches!(order, Order::Plain | Order::Constant | Order::LastUse | Order::Guarded)
}

/// An access of eight bytes of shared memory.
pub(super) fn word(address: u64, order: Order, reach: Reach, site: Site) -> Access {
    Access { region: Region::Cluster, address, bytes: 8, order, reach, site, origin: site.location }
}

impl State {
    pub(super) fn watched(&mut self, spot: Spot) -> &mut Watched {
        spot.among(&mut self.global, &mut self.blocks)
    }

    /// Checks an access's bounds. One of more than 16 bytes is a side of a bulk copy.
    #[inline]
    pub(super) fn locate(&self, me: usize, access: &Access, writes: bool) -> Step<Spot> {
        let &Access { region, address, bytes, site, .. } = access;
        let found = if region == Region::Global {
            let holds = |(_, buffer): &(_, &Watched)| buffer.area.holds(address as Place, bytes);
            let found = self.global.iter().enumerate().find(holds);
            found.map(|(index, buffer)| (None, index, &buffer.area, address as Place))
        } else {
            let peer = (address >> PEER_SHIFT).checked_sub(1);
            let seat =
                peer.map_or_else(|| self.seat_of(me), |p| self.cluster_of(me).start + p as usize);
            let index = (address as u32 >> ARRAY_SHIFT) as usize;
            let block = self.blocks.get(seat).filter(|block| block.running > 0);
            block.and_then(|block| block.shared.get(index)).map(|Watched { area, .. }| {
                (Some(seat), index, area, area.start + address as usize % (1 << ARRAY_SHIFT))
            })
        };
        if let Some((seat, index, area, place)) = found
            && area.holds(place, bytes)
            && place & (bytes.min(16) - 1) == 0
            && !(writes && area.role == Role::Input)
        {
            return Ok(Spot { seat, index, place, role: area.role });
        }
        let report = format!(
            "{}, in {}, {} {bytes} bytes at {address:#x}, which is misaligned or in no buffer that \
             it may use so",
            self.name(me),
            describe(site),
            if writes { "writes" } else { "reads" },
        );
        fault(FindingKind::OutOfBounds, &[site], report)
    }

    /// Checks an access's bounds, and notes it for the race detector.
    pub(super) fn reach(&mut self, me: usize, access: &Access, writes: bool) -> Step<Spot> {
        self.reach_as(me, access, writes, None)
    }

    /// An access that the copy engine makes has a moment of its own, and may also have to follow what
    /// proxy fences covered.
    #[inline]
    pub(super) fn reach_as(
        &mut self,
        me: usize,
        access: &Access,
        writes: bool,
        engine: Option<(Moment, Option<&Observer>)>,
    ) -> Step<Spot> {
        let &Access { bytes, order, reach, site, .. } = access;
        let spot = self.locate(me, access, writes)?;
        if spot.seat.is_none() && !self.threads[me].has_waited {
            self.check_early(me, &self.global[spot.index].area, access, writes)?;
        }
        self.check_avoided(me, spot, access)?;
        // The library's flags are only ever accessed atomically.
        if spot.role == Role::Scratch && is_atomic(order) {
            return Ok(spot);
        }
        if writes && !self.threads[me].claims.is_empty() {
            self.intrude(me, access);
        }
        if spot.seat.is_some() && spot.index > 0 && self.threads[me].knew.is_some() {
            // The arrays through which a collective passes values do rely on the barriers that it forgets.
            self.watched(spot).forget_accesses();
        } else if spot.role.is_checked() {
            let observer = &self.threads[me].observer;
            let (moment, fenced) = engine.unwrap_or((observer.now, None));
            let new = Record { moment, site, writes, atomic: is_atomic(order).then_some(reach) };
            let watched = spot.among(&mut self.global, &mut self.blocks);
            if let Err((place, old)) = watched.access((spot.place, bytes), new, observer, fenced) {
                return self.race(me, Spot { place, ..spot }, &old, &new);
            }
        }
        Ok(spot)
    }

    /// Checks that the bytes which a thread reads have been written.
    #[inline]
    pub(super) fn expect_value(&mut self, me: usize, spot: Spot, access: &Access) {
        let area = &self.watched(spot).area;
        let (start, offset) = (area.start, spot.place - area.start);
        if let Some(offset) = area.unwritten.first_in(offset..offset + access.bytes) {
            self.read_unwritten(me, Spot { place: start + offset, ..spot }, access.site);
        }
    }

    #[cold]
    pub(super) fn read_unwritten(&mut self, me: usize, spot: Spot, site: Site) {
        if self.unwritten_read.is_none() {
            let area = &self.watched(spot).area;
            let cause = area.spoiled.iter().rfind(|spoiled| spoiled.0.contains(&spot.place));
            let why = cause.map_or("nobody has written before it".into(), |&(_, call)| {
                format!("{} has left unspecified", describe(call))
            });
            let rule = format!("reads {}, which {why}", area.element_at(spot.place));
            self.unwritten_read = self.broken::<()>(me, site, &rule).err();
        }
    }

    /// Notes that bytes have got a value.
    #[inline]
    pub(super) fn give_value(&mut self, me: usize, spot: Spot, bytes: usize) {
        let site = self.threads[me].site;
        let area = &mut self.watched(spot).area;
        let offset = spot.place - area.start;
        area.unwritten.remove(offset..offset + bytes);
        area.last_write = site;
    }
}
