//! The sum of one number from each block of a large grid, in a few [counted](super::counted) words.
//!
//! 1. A block adds its total, whole, to one of the *bins*: a float to that of its exponent, as an integer.
//! 2. Its first warp polls the bins, a lane to each, until their counts come to the number of blocks.
//! 3. It adds up the bins.
//!
//! The adds are exact, so any order gives the same bits. Bins are never reset: a block keeps what they held after their
//! last round, and takes the difference. The first blocks leave that in the workspace too, for the next launch. Nobody
//! reads it late, as a block has read it before it adds.

use super::{
    counted::{COUNT_BITS, count_of, sum_of},
    lanes::Lanes,
    round::{Round, Voice, each_step},
};
use crate::{
    abi::{BINS, Launch, workspace},
    instr::{self, Acquire, GpuScope, Number, Relaxed, Release, each_below, position},
    memory::{Atomic, scratch::Row},
    ops::{Operator, Sum, words},
};
use bytemuck::Pod;

/// The exponents of `f32` that share a bin. Its sum then fits a counted word.
const SPAN: u32 = 14;
/// The bins after those of the finite numbers: for ∞, −∞, NaN and −0.
const INFINITE: u32 = 254 / SPAN + 1;
const _: () = assert!(INFINITE + 4 == BINS);

/// The blocks are dealt into two stripes, which spreads the adds. Each has this many copies, which spread the polls.
const COPIES: u32 = 4;
/// The areas of the two turns.
const AREAS: u32 = 4 * COPIES;
/// The word of each area from which it has a copy of the last totals. Reads of one line from every block would queue up.
const KEPT: u32 = workspace::PAGE / 16;

/// Whether bins can take this reduction.
#[cfg_attr(gpu, inline(always))]
pub(super) const fn take<T, O: Operator<T>>() -> bool {
    !matches!(O::ADDS, None | Some(Number::F64))
}

/// A word of the area `number`.
#[cfg_attr(gpu, inline(always))]
fn word(launch: &Launch, number: u32, index: u32) -> Atomic<u64> {
    let offset = number * workspace::BIN_SPACING + 8 * index;
    // SAFETY: within the workspace, and only accessed through this function.
    unsafe { Atomic::at(launch.workspace + workspace::BINS + u64::from(offset)) }
}

/// What the lane's bins of both turns held as the launch began. The first warp calls it before the block's first sum.
#[cfg_attr(gpu, inline(always))]
pub(super) fn resume(launch: &Launch, lane: u32) -> [u64; 2] {
    let kept = |turn| word(launch, position::block() % AREAS, KEPT + turn + lane.min(BINS - 1));
    // Relaxed: the end of the last launch ordered the writes before this.
    [0, BINS].map(|turn| kept(turn).read::<Relaxed>())
}

/// Steps 1 to 3. The first warp, which is whole, calls it with the block's total, and the first time with what it has
/// `resumed`. Lane 0 gets the grid's.
#[cfg_attr(gpu, inline(always))]
pub(super) fn sum<T: Pod, O: Operator<T>>(
    round: &mut Round<'_>,
    (voice, orders): (Voice, bool),
    (total, resumed): (T, Option<[u64; 2]>),
) -> T {
    let (warp, launch, turn) =
        (Lanes::within(round.party()).whole(), *round.launch(), round.tag & 1);
    let area = |copy: u32, stripe: u32| (turn * COPIES + copy) * 2 + stripe;
    let is_float = matches!(O::ADDS, Some(Number::F32));
    if let Some(totals) = resumed {
        if warp.lane() < BINS {
            each_below!(turn in 2 => round.scratch().put(Row::BINS, turn as u32 * BINS + warp.lane(), totals[turn]));
        }
        // The adds follow every lane's reads.
        warp.sync();
    }
    if warp.lane() < COPIES {
        if orders {
            // Release: publishes what the block wrote before its last barrier. Pairs with the fence below.
            instr::fence::<Release, GpuScope>();
        }
        // Each word of an integer has a bin.
        each_below!(index in words::count::<T>() => {
            let bits = words::word(total, index);
            let (bin, amount) = if is_float { binned(bits) } else { (index as u32, bits.into()) };
            let place = word(&launch, area(warp.lane(), round.rank() % 2), bin);
            voice.add::<Relaxed, _>(place, (amount << COUNT_BITS) as u64 + 1);
        });
    }
    round.hold(instr::cycles(), launch.method.reduce_delay_in(round.wait.round, orders));

    let (bin, has_bin, mut now) = (warp.lane().min(BINS - 1), warp.lane() < BINS, 0u64);
    let before: u64 = if has_bin { round.scratch().get(Row::BINS, turn * BINS + bin) } else { 0 };
    let read =
        |stripe| word(&launch, area(round.rank() / 2 % COPIES, stripe), bin).read::<Relaxed>();
    round.together_until(|| {
        now = read(0).wrapping_add(read(1));
        let count = if has_bin { count_of(now.wrapping_sub(before)) } else { 0 };
        warp.all_reduce(count, Sum) == round.blocks() * words::count::<T>() as u32
    });
    if orders {
        // Acquire: pairs with every block's release, as the adds to a word form one sequence.
        instr::fence::<Acquire, GpuScope>();
    }
    if has_bin {
        round.scratch().put(Row::BINS, turn * BINS + bin, now);
        each_step(round.rank()..AREAS, round.blocks(), false, |area| {
            word(&launch, area, KEPT + turn * BINS + bin).write::<Relaxed>(now);
            true
        });
    }

    let added = now.wrapping_sub(before);
    let bits = if is_float {
        let exponent = if bin < INFINITE { 1023 - 150 + SPAN * bin } else { 2047 };
        let part = sum_of(added) as f64 * f64::from_bits(u64::from(exponent) << 52);
        let counts = count_of(added) != 0 && warp.lane() < INFINITE + 3;
        u64::from((warp.fold(32, if counts { part } else { -0.0 }, Sum) as f32).to_bits())
    } else {
        sum_of(added).wrapping_add(warp.shuffle(sum_of(added), 1) << 32) as u64
    };
    words::assemble(|index| (bits >> (32 * index)) as u32)
}

/// The bin of the `f32` with these bits, and its value in that bin's unit. The unit of ∞ and NaN is ∞.
#[cfg_attr(gpu, inline(always))]
fn binned(bits: u32) -> (u32, i64) {
    let (negative, exponent, fraction) = (bits >> 31, bits >> 23 & 255, bits & 0x7f_ffff);
    let (bin, size) = match exponent {
        255 if fraction == 0 => (INFINITE + negative, 1),
        255 => (INFINITE + 2, 0),
        0 if bits == 1 << 31 => (INFINITE + 3, 0),
        0 => (0, i64::from(2 * fraction)),
        _ => (exponent / SPAN, i64::from(fraction | 1 << 23) << (exponent % SPAN)),
    };
    (bin, if negative == 1 { -size } else { size })
}
