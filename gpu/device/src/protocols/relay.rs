//! The all-reduce of a large grid, in two levels. With one, the polls grow with the square of the grid.
//!
//! 1. Every block writes its total. The first of each 32, their relay, gathers those.
//! 2. The relays write their totals, and every block gathers those.
//!
//! A relay writes only when it has read, so the tables' turns hold as with one level. In the ordered
//! form it acquires and then releases, which passes its neighbours' writes on.

use super::{lanes::Lanes, table::Table, team::Team};
use crate::{
    instr::{self, Acquire, GpuScope},
    ops::Operator,
};
use bytemuck::Pod;

#[cfg_attr(gpu, inlined)]
impl Team {
    /// Takes the block's total in lane 0, and gives the grid's there. The first warp calls it.
    pub(super) fn relay<T: Pod, O: Operator<T>, const ORDERED: bool>(
        &mut self,
        mut total: T,
        operator: O,
        speaks: bool,
    ) -> T {
        self.heartbeat(instr::cycles());
        // A loop, so that both levels are one piece of code. Opaque, so that nothing in it takes a
        // register for the whole kernel.
        let mut level = instr::opaque(0);
        loop {
            let (warp, method) = (Lanes::within(self.party()), self.watch.launch().method);
            let (rank, log2) = (instr::opaque(self.rank()), u32::from(method.relay_log2));
            let (whole, within) = (self.table::<T>(), rank & ((1 << log2) - 1));
            let (table, column) = if level == 0 {
                (whole.around(rank, log2), within)
            } else {
                (whole.of_relays(log2), rank >> log2)
            };
            total = warp.shuffle(total, 0);
            if speaks && (level == 0 || within == 0) {
                table.publish::<T, ORDERED>(warp.lane(), column, total);
            }
            // The others also sit out the time that their relay takes to gather.
            let gathers = level != 0 || within == 0;
            instr::idle(instr::cycles(), method.reduce_delay >> u32::from(gathers));
            if gathers {
                let mine = self.poll_columns(table, warp, operator);
                // A relay whose wait has failed has no total to pass on.
                if warp.ballot(mine.is_none()) != 0 {
                    self.watch.leave_unless(false);
                    return total;
                }
                if ORDERED {
                    // Acquire: pairs with the release in `Table::publish` of each column that was read.
                    instr::fence::<Acquire, GpuScope>();
                    // The lanes that write next, and so release, must follow the others' acquires.
                    warp.sync();
                }
                total = warp.fold(table.columns.min(warp.size()), mine.unwrap_or(total), operator);
            }
            if level != 0 {
                return total;
            }
            level = instr::opaque(1);
        }
    }

    /// Folds the lane's share of the columns, one at a time. A lane with none reads the last.
    fn poll_columns<T: Pod, O: Operator<T>>(
        &self,
        table: Table,
        warp: Lanes,
        operator: O,
    ) -> Option<T> {
        let (mut mine, mut column) = (T::zeroed(), warp.lane());
        loop {
            let value = self.await_column(table, column.min(table.columns - 1))?;
            mine = if column == warp.lane() { value } else { operator.combine(mine, value) };
            column = instr::opaque(column + warp.size());
            if column >= table.columns {
                return Some(mine);
            }
        }
    }
}
