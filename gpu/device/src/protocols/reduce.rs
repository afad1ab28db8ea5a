//! The all-reduce and the scan across blocks, in one trip through the L2 cache.
//!
//! 1. Each block combines its threads' values.
//! 2. It writes its total to its column of the round's [`Table`].
//! 3. Its first warps, the *gatherers*, poll a tile each, and fold its columns in order. For a scan they also fold those
//!    before the block's own.
//! 4. After a block barrier, every thread folds the gatherers' results.
//!
//! Those polls grow with the square of the grid. So in a large one a sum goes to [`bins`], and anything else takes
//! [two levels](super::gatherer).

use super::{
    bins,
    gatherer::{Found, ORDERS, POSTED, SCANS, exchange},
    lanes::Lanes,
    round::Round,
    table::Table,
    team::{Open, Team},
};
use crate::{
    abi::{GATHERERS, tiles_for},
    instr::{self, Site, each_below},
    memory::scratch::{Row, Scratch},
    ops::{Operator, Scan, words},
};
use bytemuck::Pod;

/// One more kind of round: it may go to bins, as its block keeps what those held.
const BINS: u8 = 8;

/// The whole all-reduce. If `ORDERED`, it also orders memory.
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
    let total = (|| scratch.collect_for_all(warp, operator), instr::some_if(is_first, resumed));
    if ORDERED {
        conclude::<T, O, { BINS | ORDERS }>(round, warp, total, operator).1
    } else {
        conclude::<T, O, BINS>(round, warp, total, operator).1
    }
}

/// The whole scan.
#[cfg_attr(gpu, inline(always))]
#[track_caller]
pub(crate) fn scan<T: Pod, O: Operator<T>>(
    team: &mut Team,
    value: T,
    operator: O,
    site: Site,
) -> Scan<T> {
    let (_at, warp) = (instr::attribute(site), Lanes::within(team.party()));
    let round = team.begin(site);
    let scratch = round.scratch();
    let of_warp = scratch.deposit_running(warp, value, operator);
    round.party().barrier();
    let total = || warp.shuffle(scratch.collect_running(warp, operator), scratch.warps() - 1);
    let (before, total) = conclude::<T, O, SCANS>(round, warp, (total, None), operator);
    let before = match (before, scratch.before(warp)) {
        (Some(blocks), Some(warps)) => Some(operator.combine(blocks, warps)),
        (blocks, warps) => blocks.or(warps),
    };
    of_warp.within(before, total, operator)
}

/// Steps 1 and 2 of the ordered all-reduce. Gives the block's total.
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
        let place =
            Table::of(&round, words::count::<T>()).place(round.party().thread(), round.rank());
        place.post(round.voice(), total, true);
    }
    team.open = Open::Table { words: words::count::<T>() as u8 };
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
    // Slower warps may still be finding out whether to leave from a wait between the two halves.
    round.party().barrier();
    let warp = Lanes::within(round.party());
    conclude::<T, O, { ORDERS | POSTED }>(round, warp, (|| total, None), operator).1
}

/// Steps 2 to 4 of a round of this `KIND`. `total` gives a gatherer's lanes the block's. This gives the combination over the
/// earlier blocks, if it is a scan and there are any, and that over all.
#[cfg_attr(gpu, inline(always))]
pub(super) fn conclude<T: Pod, O: Operator<T>, const KIND: u8>(
    mut round: Round<'_>,
    warp: Lanes,
    (total, resumed): (impl Fn() -> T, Option<[u64; 2]>),
    operator: O,
) -> (Option<T>, T) {
    round.listen();
    round.by_warps = true;
    let (scratch, method, count) =
        (round.scratch(), round.launch().method, words::count::<T>() as u32);
    let may_bin = KIND & BINS != 0 && bins::take::<T, O>();
    let binned = may_bin && method.has_bins != 0;
    // In the split form, a relay would hold up the others until its own block came to wait.
    let relayed = !may_bin && KIND & POSTED == 0 && method.relay_words.wrapping_sub(1) < count;
    let (tiles, most) =
        (tiles_for(round.blocks(), count), (round.party().threads() / 32).min(GATHERERS));
    // With too few warps, each takes several tiles. Only one alone takes them in order, as a scan needs.
    let is_alone = binned | relayed | (KIND & SCANS != 0 && tiles > most);
    let gatherers = if is_alone { 1 } else { tiles.min(most.max(1)) };
    if warp.rank() < gatherers {
        // Read first, so that it arrives while the partials are folded.
        let voice = round.voice();
        // Each way below overlaps its addresses with a short fold. A long one gets only one copy of the code.
        let once = (!O::COMMUTES || count > 1).then(&total);
        let total = || once.unwrap_or_else(&total);
        let found = if instr::opaque((binned | (round.blocks() == 1)).into()) != 0 {
            let mut all = total();
            if may_bin && instr::opaque(binned.into()) != 0 {
                all = bins::sum::<T, O>(&mut round, (voice, KIND & ORDERS != 0), (all, resumed));
            } else {
                round.hold(instr::cycles(), 0);
            }
            Found { all, before: all, passed: true }
        } else {
            exchange::<T, O, KIND>(&mut round, (warp, voice), (relayed, gatherers), total, operator)
        };
        if warp.lane() == 0 {
            scratch.put(Row::GATHERED, warp.rank(), found.all);
            if KIND & SCANS != 0 {
                scratch.put(Row::GATHERED, GATHERERS + warp.rank(), found.before);
            }
        }
    }
    let earlier = if KIND & SCANS != 0 { tiles_for(round.rank(), count).min(gatherers) } else { 0 };
    // A user's operator is not given what a failed round has left.
    if O::COMMUTES {
        round.end_with(|| fold_results(scratch, (earlier, gatherers), operator))
    } else {
        round.end();
        fold_results(scratch, (earlier, gatherers), operator)
    }
}

/// Step 4, for so many `gatherers`, of which the `earlier` have found columns before the block's own.
#[cfg_attr(gpu, inline(always))]
fn fold_results<T: Pod, O: Operator<T>>(
    scratch: Scratch,
    (earlier, gatherers): (u32, u32),
    operator: O,
) -> (Option<T>, T) {
    let fold = |first: u32, count: u32| {
        let mut result = scratch.get(Row::GATHERED, first);
        if count > 1 {
            each_below!(next in GATHERERS => if (1..count).contains(&(next as u32)) {
                result = operator.combine(result, scratch.get(Row::GATHERED, first + next as u32));
            });
        }
        result
    };
    let before = if earlier > 0 { fold(GATHERERS, earlier) } else { T::zeroed() };
    (instr::some_if(earlier > 0, before), operator.finish(fold(0, gatherers)))
}
