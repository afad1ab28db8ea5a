//! A gatherer's part in an [all-reduce or a scan](super::reduce): its steps 2 and 3.
//!
//! A large grid takes them in two levels. The first block of each tile, its *relay*, gathers that and writes the combination to a
//! second table, which every block gathers. A relay writes only when it has read, so the tables' turns hold as with one level.

use super::{
    lanes::{Lanes, fold_run},
    round::{Round, Voice},
    table::Table,
};
use crate::{
    abi::LONGEST_CELL,
    instr::{self, Acquire, GpuScope},
    ops::{Operator, words},
    tuning::{RELAY_DELAY, relay_time, table_delay},
};
use bytemuck::Pod;

/// The kinds of round, as bits. It orders memory, as the barrier does.
pub(super) const ORDERS: u8 = 1;
/// Step 2 is done.
pub(super) const POSTED: u8 = 2;
/// It is a scan.
pub(super) const SCANS: u8 = 4;

/// What a gatherer's first lane finds in some columns: the combination of all, and in a scan, that of any before the block's own.
#[derive(Clone, Copy)]
pub(super) struct Found<T> {
    pub(super) all: T,
    pub(super) before: T,
    /// Otherwise the wait has failed, and those mean nothing.
    pub(super) passed: bool,
}

/// Steps 2 and 3, in one level or two. Each gatherer calls it.
#[cfg_attr(gpu, inline(always))]
pub(super) fn exchange<T: Pod, O: Operator<T>, const KIND: u8>(
    round: &mut Round<'_>,
    (warp, mut voice): (Lanes, Voice),
    (relayed, gatherers): (bool, u32),
    total: impl FnOnce() -> T,
    operator: O,
) -> Found<T> {
    let (whole, rank) = (Table::of(round, words::count::<T>()), instr::opaque(round.rank()));
    let (mut table, mut column) = if relayed { whole.around(rank) } else { (whole, rank) };
    let place = table.place(warp.thread, column);
    let (own, orders) =
        (Found { all: total(), before: T::zeroed(), passed: true }, KIND & ORDERS != 0);
    let (mut delay, mut nearer) = (0, None);
    if KIND & POSTED == 0 {
        place.post(voice, own.all, orders);
        delay = table_delay(
            round.launch().method.reduce_delay_in(round.wait.round, orders),
            words::count::<T>(),
        );
    }
    if relayed {
        let (since, (relays, relay)) = (instr::cycles(), whole.of_relays(rank));
        if (column == 0) | (KIND & SCANS != 0) {
            let place = relays.place(if column == 0 { warp.thread } else { u32::MAX }, relay);
            delay = RELAY_DELAY;
            instr::idle(since, delay);
            let found = gather::<T, O, KIND>(round, warp, (table, column), 1, operator);
            // The lanes that speak, and so release, must follow the others' acquires.
            warp.sync();
            voice = voice.only_if(found.passed);
            place.post(voice, warp.shuffle(found.all, 0), orders);
            nearer = instr::some_if(KIND & SCANS != 0 && column > 0, found.before);
        } else {
            delay = relay_time(delay, words::count::<T>());
        }
        (table, column) = (relays, relay);
    }
    round.hold(instr::cycles(), delay);
    let mut found = gather::<T, O, KIND>(round, warp, (table, column), gatherers, operator);
    if let Some(nearer) = nearer.filter(|_| found.passed && warp.lane() == 0) {
        found.before = if column == 0 { nearer } else { operator.combine(found.before, nearer) };
    }
    found
}

/// Step 3, for the block's `own` column of a table.
#[cfg_attr(gpu, inline(always))]
fn gather<T: Pod, O: Operator<T>, const KIND: u8>(
    round: &Round<'_>,
    warp: Lanes,
    (table, own): (Table, u32),
    gatherers: u32,
    operator: O,
) -> Found<T> {
    let mut found = Found { all: T::zeroed(), before: T::zeroed(), passed: true };
    // A gatherer is a whole warp, or the only one.
    let (first, step) =
        (warp.thread - warp.lane(), gatherers * instr::opaque(round.party().threads()).min(32));
    let (mut start, is_single) = (first, instr::opaque((table.most_cells <= step).into()) != 0);
    loop {
        instr::no_unrolling();
        let (passed, values) =
            table.poll(round, start + warp.lane(), operator.neutral().unwrap_or(T::zeroed()));
        found.passed = warp.ballot(!passed) == 0;
        // A user's operator is not given what a failed poll has left.
        if !O::COMMUTES && !found.passed {
            return found;
        }
        if KIND & ORDERS != 0 {
            // Acquire: pairs with the release in `Place::post` of each column that was read.
            instr::fence::<Acquire, GpuScope>();
        }
        let (stretch, goes_on) =
            ((table, start, values), !is_single & (start != first) & (warp.lane() == 0));
        let extend = |so_far, more| if goes_on { operator.combine(so_far, more) } else { more };
        found.all = extend(found.all, fold_cells(warp, stretch, None, operator));
        if KIND & SCANS != 0 && start < table.cells(own) {
            found.before = extend(found.before, fold_cells(warp, stretch, Some(own), operator));
        }
        start = instr::opaque(start + step);
        if is_single | (start >= table.cells(table.columns)) | !found.passed {
            return found;
        }
    }
}

/// Gives lane 0 the combination of the warp's cells from `start`, or of their columns below an `end`. There are some.
#[cfg_attr(gpu, inline(always))]
fn fold_cells<T: Pod, O: Operator<T>>(
    warp: Lanes,
    (table, start, values): (Table, u32, [T; LONGEST_CELL]),
    end: Option<u32>,
    operator: O,
) -> T {
    // Past the table's end the values are neutral, if any is, and need no test.
    let (is_padded, end) =
        (end.is_none() && operator.neutral().is_some(), end.unwrap_or(table.columns));
    let has = |turn: usize| is_padded || (start + warp.lane()) * table.run() + (turn as u32) < end;
    let mine = fold_run(values, table.run() as usize, has, operator);
    let count = if is_padded { warp.size() } else { (table.cells(end) - start).min(warp.size()) };
    warp.fold_up_to(table.most_cells, count, mine, operator)
}
