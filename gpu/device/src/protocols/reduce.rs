//! The all-reduce across blocks, in one trip through the L2 cache.
//!
//! 1. Each block reduces its threads' values.
//! 2. It writes its total to its column of the round's [`Table`].
//! 3. Its first warps poll every column, and fold the values in an order that depends on the launch shape alone.
//! 4. After a block barrier, every thread folds those warps' results.
//!
//! Those polls grow with the square of the grid. So in a large one a sum goes to [`bins`], and anything else takes steps 2
//! and 3 in two levels: the first block of each 32, their *relay*, gathers their totals and writes the combination, and
//! every block gathers those. A relay writes only when it has read, so the tables' turns hold as with one level.

use super::{
    bins,
    lanes::Lanes,
    round::Round,
    table::Table,
    team::{Open, Team},
};
use crate::{
    abi::Method,
    instr::{self, Acquire, GpuScope, Site, each_below},
    memory::scratch::Row,
    ops::{Operator, words},
    tuning::{GATHERERS, poll_batch},
};
use bytemuck::Pod;

/// The whole protocol. If `ORDERED`, it also orders memory as the barrier does.
#[cfg_attr(gpu, inline(always))]
#[track_caller]
pub(crate) fn all_reduce<T: Pod, O: Operator<T>, const ORDERED: bool>(
    team: &mut Team,
    value: T,
    operator: O,
    site: Site,
) -> T {
    let (_at, warp, mut resumed) = (instr::attribute(site), Lanes::within(team.party()), [0; 2]);
    let is_first = bins::take::<T, O>() && !core::mem::replace(&mut team.has_binned, true);
    if is_first && (team.watch.launch().method.has_bins != 0) & (warp.rank() == 0) {
        instr::rarely();
        resumed = bins::resume(team.watch.launch(), warp.lane());
    }
    let round = team.begin(site);
    let scratch = round.scratch();
    scratch.deposit(warp, value, operator);
    round.party().barrier();
    // Only the first warp needs the total. The others keep step with it this way, so that they do not poll too early.
    conclude::<T, O, ORDERED, false>(
        round,
        warp,
        (|| scratch.collect(warp, operator), instr::some_if(is_first, resumed)),
        operator,
    )
}

/// Steps 1 and 2 of the ordered form. Gives the block's total.
#[cfg_attr(gpu, inline(always))]
#[track_caller]
pub(crate) fn post<T: Pod, O: Operator<T>>(
    team: &mut Team,
    value: T,
    operator: O,
    site: Site,
) -> T {
    let (_at, round) = (instr::attribute(site), team.begin(site));
    let total = round.scratch().reduce(value, operator);
    if round.blocks() > 1 {
        let place = (round.party().thread(), round.rank());
        Table::of::<T>(&round).post::<T, true>(round.voice(), place, total);
    }
    team.open = Open::Table;
    total
}

/// Steps 3 and 4, after [`post`].
#[cfg_attr(gpu, inline(always))]
pub(crate) fn pick_up<T: Pod, O: Operator<T>>(
    team: &mut Team,
    total: T,
    operator: O,
    site: Site,
) -> T {
    team.open = Open::Nothing;
    let (_at, round) = (instr::attribute(site), team.round(site));
    // Slower warps may still be reading the results of a reduction between the two halves.
    round.party().barrier();
    let warp = Lanes::within(round.party());
    conclude::<T, O, true, true>(round, warp, (|| total, None), operator)
}

/// Steps 2, unless `POSTED`, to 4. `total` gives the block's in lane 0.
#[cfg_attr(gpu, inline(always))]
pub(super) fn conclude<T: Pod, O: Operator<T>, const ORDERED: bool, const POSTED: bool>(
    mut round: Round<'_>,
    warp: Lanes,
    (total, resumed): (impl FnOnce() -> T, Option<[u64; 2]>),
    operator: O,
) -> T {
    instr::mark_reduce();
    round.listen();
    let (scratch, method, blocks) = (round.scratch(), round.launch().method, round.blocks());
    // In the split form, a relay would hold up the others until its own block came to wait.
    let binned = !POSTED && bins::take::<T, O>() && method.has_bins != 0;
    let relayed = !POSTED && !bins::take::<T, O>() && takes_relays::<T>(method);
    let most =
        if binned || relayed { 1 } else { (round.party().threads() / 32).clamp(1, GATHERERS) };
    let gatherers = blocks.div_ceil(32 * poll_batch(words::count::<T>()) as u32).min(most);
    if warp.rank() < gatherers {
        // Read first, so that it arrives while the partials are folded.
        let voice = round.voice();
        let (mut total, table) = (total(), Table::of::<T>(&round));
        // One branch passes all that a small grid does not need.
        if !POSTED && (binned | relayed | (table.copies > 1)) {
            total = warp.shuffle(total, 0);
            if instr::opaque(binned.into()) != 0 && bins::take::<T, O>() {
                total = bins::sum::<T, O, ORDERED>(&mut round, voice, (total, resumed));
            } else if instr::opaque(relayed.into()) != 0 && !bins::take::<T, O>() {
                total = relay::<T, O, ORDERED>(&mut round, total, operator);
            }
        }
        let is_tabled = !(binned | relayed) & (blocks > 1);
        if !POSTED {
            table.post::<T, ORDERED>(
                voice,
                (if is_tabled { warp.thread } else { u32::MAX }, round.rank()),
                total,
            );
        }
        let since = instr::cycles();
        if is_tabled {
            round.hold(
                since,
                if POSTED { 0 } else { method.reduce_delay_in(round.wait.round, ORDERED) },
            );
            let mine = gather::<T, O, ORDERED, 5>(
                &round,
                table,
                operator,
                (warp.thread, gatherers * warp.size()),
            );
            total = warp.fold((blocks - 32 * warp.rank()).min(warp.size()), mine, operator);
        } else if blocks == 1 {
            round.hold(since, 0);
        }
        if warp.lane() == 0 {
            scratch.put(Row::RESULTS, warp.rank(), total);
        }
    }
    let (mut result, mut gatherer) = (round.end_with(|| scratch.get(Row::RESULTS, 0)), 1);
    while gatherer < gatherers {
        // A wide value has several gatherers in any grid. If ptxas knows their number, it then loads all the results at once.
        if poll_batch(words::count::<T>()) > 1 {
            instr::no_unrolling();
        }
        result = operator.combine(result, scratch.get(Row::RESULTS, gatherer));
        gatherer = instr::opaque(gatherer + 1);
    }
    operator.finish(result)
}

#[cfg_attr(gpu, inline(always))]
fn takes_relays<T>(Method { relay_log2, relay_words, .. }: Method) -> bool {
    // LLVM works out the first test if a kernel never has relays. It makes that one in 64 bits, which ptxas does not work out for
    // a known grid. So the others are opaque.
    (relay_log2 != 0)
        & (instr::opaque(relay_log2.into()) != 0)
        & (instr::opaque(relay_words.into()) <= words::count::<T>() as u32)
}

/// Steps 2 and 3 in two levels. The first warp calls it with the block's total, and lane 0 gets the grid's.
#[cfg_attr(gpu, inline(always))]
fn relay<T: Pod, O: Operator<T>, const ORDERED: bool>(
    round: &mut Round<'_>,
    mut total: T,
    operator: O,
) -> T {
    // A loop, so that both levels are one piece of code. Opaque, so that nothing in it takes a register for the whole kernel.
    let mut level = instr::opaque(0);
    while level < 2 {
        let (warp, method) = (Lanes::within(round.party()), round.launch().method);
        let (rank, log2) = (instr::opaque(round.rank()), u32::from(method.relay_log2));
        let (whole, within) = (Table::of::<T>(round), rank & ((1 << log2) - 1));
        let (table, column) = match level {
            0 => (whole.around(rank, log2), within),
            _ => (whole.of_relays(log2), rank >> log2),
        };
        total = warp.shuffle(total, 0);
        if level == 0 || within == 0 {
            table.post::<T, ORDERED>(round.voice(), (warp.lane(), column), total);
        }
        // The others also sit out the time that their relay takes to gather.
        let gathers = level != 0 || within == 0;
        round.hold(instr::cycles(), method.reduce_delay >> u32::from(gathers));
        if gathers {
            let mine =
                gather::<T, O, ORDERED, 1>(round, table, operator, (warp.lane(), warp.size()));
            // The lanes that speak next, and so release, must follow the others' acquires.
            warp.sync();
            if warp.ballot(round.scratch().is_leaving()) != 0 {
                break;
            }
            total = warp.fold(table.columns.min(warp.size()), mine, operator);
        }
        level = instr::opaque(level + 1);
    }
    total
}

/// Folds the columns `first` plus a multiple of `step`, up to `N` at once. A lane with none reads the last.
#[cfg_attr(gpu, inline(always))]
fn gather<T: Pod, O: Operator<T>, const ORDERED: bool, const N: usize>(
    round: &Round<'_>,
    table: Table,
    operator: O,
    (first, step): (u32, u32),
) -> T {
    let (slots, batch) = (table.copy::<T>(round.rank()), poll_batch(words::count::<T>()).min(N));
    let (mut mine, mut start) = (T::zeroed(), first);
    loop {
        let column = |turn: usize| start + turn as u32 * step;
        let wanted = |turn| (true, column(turn).min(table.columns - 1));
        let (passed, values) = slots.poll::<T, N>(round, batch, wanted);
        if !passed {
            break;
        }
        each_below!(turn in N => if turn == 0 && start == first {
            mine = values[0];
        } else if turn < batch && column(turn) < table.columns {
            mine = operator.combine(mine, values[turn]);
        });
        start += batch as u32 * step;
        if start >= table.columns {
            break;
        }
    }
    if ORDERED {
        // Acquire: pairs with the release in `Table::post` of each column that was read.
        instr::fence::<Acquire, GpuScope>();
    }
    mine
}
