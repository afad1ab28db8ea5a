//! Running totals across blocks, in one trip through the L2 cache.
//!
//! 1. Each block scans its threads' values, and writes its total to its slot in the round's table.
//! 2. Its threads poll a slot each, and it scans those: a stretch at a time, if it has fewer threads
//!    than there are blocks.
//!
//! Every block reads every slot, as the tables' turns require.

use super::team::Team;
use crate::{
    instr::{self, Site},
    ops::{Operator, Scan},
};
use bytemuck::Pod;

impl Team {
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub(crate) fn scan<T: Pod, O: Operator<T>>(
        &mut self,
        value: T,
        operator: O,
        site: Site,
    ) -> Scan<T> {
        let _at = instr::attribute(site);
        let (scratch, thread, rank) = (self.watch.scratch, self.party().thread(), self.rank());
        self.begin_table_round(site);
        let of_block = scratch.running_totals(value, operator);
        let speaks = !scratch.is_leaving();
        self.heartbeat(instr::cycles());
        if self.blocks() == 1 {
            self.party().barrier();
            self.leave_if_told(site);
            return of_block;
        }
        let table = self.table::<T>();
        if speaks {
            table.publish::<T, false>(thread, rank, of_block.total);
        }

        let waiting = self.watch.begin_wait(self.wait, site);
        let (mut start, mut before, mut total) = (0, None, of_block.total);
        while start < self.blocks() {
            let count = (self.blocks() - start).min(self.party().threads());
            let slot =
                if thread < count { self.await_column(table, start + thread) } else { Some(total) };
            self.watch.leave_unless(slot.is_some());
            let mut running = scratch.running_totals(slot.unwrap_or(total), operator).inclusive;
            self.leave_if_told(site);
            if start > 0 {
                running = operator.combine(total, running);
            }
            if start < rank && rank <= start + count {
                before = Some(scratch.announce(rank - start - 1, || running));
            }
            total = scratch.announce(count - 1, || running);
            start += count;
        }
        waiting.end();
        of_block.within(before, total, operator)
    }
}
