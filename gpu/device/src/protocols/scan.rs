//! Running totals across blocks, in one trip through the L2 cache.
//!
//! 1. Each block scans its threads' values, and writes its total to its column of the round's [`Table`].
//! 2. Its threads poll a column each, and it scans those: a stretch at a time, if it has fewer threads
//!    than there are blocks.
//!
//! Every block reads every column, as the tables' turns require.

use super::{table::Table, team::Team};
use crate::{
    instr::{self, Site},
    ops::{Operator, Scan},
};
use bytemuck::Pod;

#[cfg_attr(gpu, inline(always))]
#[track_caller]
pub(crate) fn scan<T: Pod, O: Operator<T>>(
    team: &mut Team,
    value: T,
    operator: O,
    site: Site,
) -> Scan<T> {
    let (_at, mut round) = (instr::attribute(site), team.begin(site));
    let (scratch, party, rank, blocks) =
        (round.scratch(), round.party(), round.rank(), round.blocks());
    let (of_block, table) = (scratch.running_totals(value, operator), Table::of::<T>(&round));
    let (mut start, mut before, mut total) = (0, None, of_block.total);
    if blocks > 1 {
        table.post::<T, false>(round.voice(), (party.thread(), rank), total);
    }
    round.hold(instr::cycles(), round.launch().method.reduce_delay);
    round.listen();
    while start < blocks && blocks > 1 {
        let count = (blocks - start).min(party.threads());
        let wanted = |_| (party.thread() < count, start + party.thread());
        let (passed, [theirs]) = table.copy::<T>(rank).poll(&round, 1, wanted);
        let theirs = if passed && party.thread() < count { theirs } else { total };
        let mut running = scratch.running_totals(theirs, operator).inclusive;
        if scratch.is_leaving() {
            break;
        }
        if start > 0 {
            running = operator.combine(total, running);
        }
        if start < rank && rank <= start + count {
            before = Some(scratch.announce(rank - start - 1, || running));
        }
        total = scratch.announce(count - 1, || running);
        start += count;
    }
    round.end();
    of_block.within(before, total, operator)
}
