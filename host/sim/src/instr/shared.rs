//! Declaring shared arrays.

use super::state::State;
use crate::{
    memory::{ARRAY_SHIFT, Area},
    report::{End, Step, fault},
};
use gridsync_launch::{FindingKind, PlanError};

/// On every card.
pub(crate) const MOST_STATIC: usize = 48 << 10;

impl State {
    pub(crate) fn declare_shared(&mut self, me: usize, element: usize, len: usize) -> Step<u64> {
        self.threads[me].declared += 1;
        let (number, seat) = (self.threads[me].declared, self.seat_of(me));
        if number == self.blocks[seat].shared.len() {
            let earlier = self.blocks[seat].shared[1..].iter().map(|array| array.area.bytes);
            let fixed =
                earlier.chain([element * len]).map(|bytes| bytes.next_multiple_of(16)).sum();
            let (dynamic, most) = (self.plan.dynamic_shared, self.rules.shared_per_block);
            if fixed > MOST_STATIC {
                let report = format!(
                    "{fixed} bytes of static shared memory are too many: a block has at most \
                     {MOST_STATIC}"
                );
                return fault(FindingKind::Rule, &[], report);
            }
            if fixed + dynamic > most {
                return Err(Box::new(End::Refused(PlanError::SharedMemory {
                    dynamic,
                    fixed,
                    most,
                })));
            }
            for peer in self.cluster_of(me) {
                let area = Area::shared(number, element * len, element, &mut self.random);
                self.blocks[peer].shared.push(area.into());
            }
        }
        Ok((number as u64) << ARRAY_SHIFT)
    }

    pub(crate) fn dynamic_shared(&mut self, me: usize, element: usize) -> u64 {
        let seat = self.seat_of(me);
        self.blocks[seat].shared[0].area.element = element;
        0
    }
}
