//! An `OnChip` keeps a long array in its room and its output, so other writes to those are faults at every length.

use super::{state::State, thread::Claim};
use crate::report::{Step, describe, fault};
use gridsync_device::__machine::{Access, Region, Site};
use gridsync_launch::FindingKind;
use std::ops::Range;

impl State {
    /// A call of the `OnChip` that has this output.
    pub(super) fn hold(
        &mut self,
        me: usize,
        output: u64,
        room: Range<u64>,
        call: Site,
    ) -> Step<()> {
        let claims = &mut self.threads[me].claims;
        if call.what == "OnChip::load" {
            claims.retain(|claim| claim.output != output);
            for other in claims
                .iter_mut()
                .filter(|other| other.room.start < room.end && room.start < other.room.end)
            {
                other.intruder = Some((call, "room"));
            }
            claims.push(Claim {
                output,
                room: room.clone(),
                call,
                is_mapped: false,
                intruder: None,
            });
        }
        // Several that only fold may share an output.
        let Some(claim) =
            claims.iter_mut().find(|claim| (claim.output, &claim.room) == (output, &room))
        else {
            return Ok(());
        };
        (claim.call, claim.is_mapped) = (call, claim.is_mapped || call.what == "OnChip::map");
        let Some((intruder, part)) = claim.intruder else { return Ok(()) };
        let report = format!(
            "{} uses the {part} of an `OnChip` that is still needed in {}. A long array keeps values there",
            describe(intruder),
            describe(call),
        );
        fault(FindingKind::Rule, &[intruder, call], report)
    }

    /// Notes a write by a thread that has an `OnChip`.
    pub(super) fn intrude(&mut self, me: usize, &Access { region, address, site, .. }: &Access) {
        let is_global = region == Region::Global;
        let buffer = self
            .global
            .iter()
            .map(|buffer| &buffer.area)
            .find(|area| is_global && area.holds(address as usize, 1));
        for claim in
            self.threads[me].claims.iter_mut().filter(|claim| claim.call.location != site.location)
        {
            if !is_global && claim.room.contains(&address) {
                claim.intruder = Some((site, "room"));
            } else if claim.is_mapped
                && buffer.is_some_and(|area| area.holds(claim.output as usize, 1))
            {
                claim.intruder = Some((site, "output"));
            }
        }
    }
}
