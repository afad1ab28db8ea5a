//! The promise of `#[kernel(waits_itself)]`.
//!
//! Simulated launches never overlap. So a thread that has yet to wait for the previous one is held to what it could do
//! if they did, whatever the schedule.

use super::state::State;
use crate::{
    memory::{Area, Place},
    report::{Step, describe, fault},
};
use gridsync_device::__machine::Access;
use gridsync_launch::FindingKind;

impl State {
    /// Checks an access to global memory by a thread that has not waited.
    #[cold]
    pub(super) fn check_early(
        &self,
        me: usize,
        area: &Area,
        access: &Access,
        writes: bool,
    ) -> Step<()> {
        let (start, end) = (access.address as Place, access.address as Place + access.bytes);
        let mut overlapping =
            self.earlier.iter().filter(|it| it.bytes.start < end && start < it.bytes.end);
        let Some(earlier) = overlapping.find(|earlier| earlier.wrote || writes) else {
            return Ok(());
        };
        let report = format!(
            "a race with an earlier launch, which {} this buffer: {}, in {}, {} {} before it has \
             called `wait_for_previous_launch`",
            if earlier.wrote { "wrote" } else { "read" },
            self.name(me),
            describe(access.site),
            if writes { "writes" } else { "reads" },
            area.element_at(start.max(earlier.bytes.start)),
        );
        fault(FindingKind::Race, &[access.site], report)
    }

    /// Checks a thread that returns.
    pub(super) fn check_has_waited(&self, me: usize) -> Step<()> {
        if self.threads[me].has_waited {
            return Ok(());
        }
        let report = format!(
            "{} has ended without calling `wait_for_previous_launch`, so later launches may not wait \
             for that one either. In a kernel that is marked `waits_itself`, every thread calls it",
            self.name(me),
        );
        fault(FindingKind::Rule, &[], report)
    }
}
