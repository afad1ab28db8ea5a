//! The buffers through which blocks exchange vectors.
//!
//! A round has three. Many blocks poll the *results*, so those are [tagged](super::tagged) slots on both sides of the L2
//! cache. A slot of the *inbox* has one reader. The *plain* buffer holds bare words, which are read after a barrier: half
//! the bytes, and a second trip.
//!
//! A block that may have nothing to send speaks by an *ack*: a result with no data.
//!
//! Each block brings an equal stretch of every buffer to its team, so groups never meet. The grid's rounds never
//! overlap with a group's, so it may use all of a buffer.

use super::{
    annex,
    lanes::Lanes,
    round::{Round, each_turn},
    tagged::Slots,
};
use crate::{
    abi::{Annex, workspace},
    instr::{self, each_below},
    tuning::{LARGE_BLOCK, LONG_VECTOR_BATCH, VECTOR_BATCH},
};
use bytemuck::Pod;
use core::ops::Range;

/// What one load brings: two tagged words, or four plain ones.
pub(super) type Piece = [u32; 4];

/// The words that `len` elements take.
#[cfg_attr(gpu, inline(always))]
pub(super) const fn words_of<T>(len: u32) -> u32 {
    if size_of::<T>() == 2 { len.div_ceil(2) } else { len * (size_of::<T>() as u32 / 4) }
}

/// The elements in this many words.
#[cfg_attr(gpu, inline(always))]
pub(super) const fn len_of<T>(words: u32) -> u32 {
    words * 4 / size_of::<T>() as u32
}

#[cfg_attr(gpu, inline(always))]
pub(super) fn element<T: Pod>(piece: Piece, index: usize) -> T {
    bytemuck::pod_read_unaligned(
        &bytemuck::bytes_of(&piece)[index * size_of::<T>()..][..size_of::<T>()],
    )
}

#[cfg_attr(gpu, inline(always))]
pub(super) fn set_element<T: Pod>(piece: &mut Piece, index: usize, value: T) {
    bytemuck::bytes_of_mut(piece)[index * size_of::<T>()..][..size_of::<T>()]
        .copy_from_slice(bytemuck::bytes_of(&value));
}

/// One round's buffers, as far as they are the team's. Its user keeps within that.
#[derive(Clone, Copy, Debug)]
pub(super) struct Wire {
    pub(super) results: Slots,
    pub(super) inbox: Slots,
    /// Every access to it is relaxed, and of 32 bits.
    pub(super) plain: u64,
}

#[cfg_attr(gpu, inlined)]
impl Wire {
    pub(super) fn of(round: &Round<'_>) -> Self {
        let first = round.wait.first * round.launch().method.vector_slots;
        Self::at(
            annex::address(round.launch(), Annex::Vectors),
            round.tag,
            first,
            round.near().vectors,
        )
    }

    /// That of the annex at `start`, from the slot `first`.
    pub(super) fn at(start: u64, tag: u32, first: u32, near: u32) -> Self {
        let turn = tag & 1;
        let slots = turn * workspace::VECTOR_SLOTS + first;
        // SAFETY: parts of the annex.
        unsafe {
            let results = Slots::new(start + u64::from(turn * 2 * workspace::PAGE), tag, (0, true));
            Self {
                results: results.on_both_sides(near >> turn).skip(first),
                inbox: Slots::new(start + workspace::INBOX, tag, (0, true)).skip(slots),
                plain: start
                    + workspace::PLAIN_VECTORS
                    + u64::from(4 * workspace::PLAIN_PER_SLOT * slots),
            }
        }
    }

    /// Waits for some acks. Every thread calls it.
    pub(super) fn await_acks(self, round: &Round<'_>, Acks { first, count }: Acks) {
        each_turn(round.party(), count, |rank| {
            self.results.poll::<u32, 1>(round, 1, |_| (true, first + rank)).0
        });
    }

    /// The plain pieces that are `wanted`, at so many words after `start`. Both are multiples of four.
    pub(super) fn load_plain<const N: usize>(
        self,
        start: u32,
        wanted: impl Fn(usize) -> (bool, u32),
    ) -> [Piece; N] {
        let mut pieces = [[0; 4]; N];
        // The first to be used is loaded last. Otherwise ptxas saves registers by using each before it loads the next.
        each_below!(step in N => {
            let turn = N - 1 - step;
            let ((is_wanted, word), mut bits) = (wanted(turn), [0; 2]);
            // SAFETY: within the buffer, and aligned.
            unsafe { instr::reload(is_wanted, self.plain + 4 * u64::from(start) + 4 * u64::from(word), (4, 4), &mut bits) };
            pieces[turn] = bytemuck::must_cast(bits);
        });
        pieces
    }

    /// Calls `visit` with each element of `range` and its index, in one of the block's threads. The vector is in the plain
    /// buffer, or else in the results. It also waits for any `acks`. Every thread of the block calls it.
    pub(super) fn take<T: Pod, const PLAIN: bool>(
        self,
        round: &Round<'_>,
        (range, acks): (Range<u32>, Option<Acks>),
        visit: impl FnMut(usize, T),
    ) {
        let (per, skew) = (
            len_of::<T>(if PLAIN { 4 } else { 2 }),
            if PLAIN { 0 } else { self.results.skew() / 2 },
        );
        // From the length, which the compiler may know where it does not know the ends.
        let len = range.end - range.start;
        let count = if len == 0 { 0 } else { (range.start % per + len).div_ceil(per) };
        let wanted = Wanted { first: skew + range.start / per, count, skew, range, acks };
        let (lanes, warps) = Lanes::within(round.party()).workers();
        let covers = |batch: usize| {
            !PLAIN
                && (wanted.first & (batch as u32 * lanes - 1)) + count
                    <= batch as u32 * lanes * warps
        };
        // A batch costs instructions for its idle turns too, so a short vector takes a short one.
        let is_large = round.party().threads() > LARGE_BLOCK;
        if covers(1) {
            self.batches::<T, PLAIN, 1>(round, wanted, false, visit);
        } else if covers(VECTOR_BATCH) | is_large {
            self.batches::<T, PLAIN, VECTOR_BATCH>(round, wanted, is_large, visit);
        } else {
            self.batches::<T, PLAIN, LONG_VECTOR_BATCH>(round, wanted, true, visit);
        }
        if let Some(Acks { first, count }) = acks.filter(|acks| acks.count > lanes * warps) {
            instr::rarely();
            self.await_acks(
                round,
                Acks { first: first + lanes * warps, count: count - lanes * warps },
            );
        }
    }

    /// A warp takes `N` pieces for each lane at once. They lie together in one page, so that one address serves for all.
    /// Unless it `repeats`, one batch covers them.
    /// Each lane's first batch brings an ack too, from the last lane backwards, as the last are the likeliest to be idle.
    fn batches<T: Pod, const PLAIN: bool, const N: usize>(
        self,
        round: &Round<'_>,
        Wanted { first, count, skew, range, acks }: Wanted,
        repeats: bool,
        mut visit: impl FnMut(usize, T),
    ) {
        let (warp, words) = (Lanes::within(round.party()), if PLAIN { 4 } else { 2 });
        let (per, (lanes, warps)) = (len_of::<T>(words), warp.workers());
        let mut piece =
            (first & !(N as u32 * lanes - 1)) + warp.rank() * N as u32 * lanes + warp.lane();
        let ack = (lanes * warps - 1).wrapping_sub(warp.rank() * lanes + warp.lane());
        let mut wants_ack = acks.is_some_and(|acks| ack < acks.count);
        let works = warp.lane() < lanes && (warp.all_full || warp.rank() < warps);
        while ((piece < first + count) | wants_ack) && works {
            instr::no_unrolling();
            let is_wanted = |turn: usize| (piece + turn as u32 * lanes).wrapping_sub(first) < count;
            let wanted = |turn: usize| (is_wanted(turn), turn as u32 * lanes * words);
            let (start, mut passed, mut taken) = (piece.wrapping_sub(skew), true, [[0; 4]; N]);
            if PLAIN {
                taken = self.load_plain(start * words, wanted);
            } else {
                let pairs: [[u32; 2]; N];
                let page = self.results.rest_of_page(start.wrapping_mul(words));
                let ack =
                    acks.map(|acks| (self.results, (wants_ack, acks.first.wrapping_add(ack))));
                (passed, pairs) = page.poll_beside(round, (N, [0; 2]), wanted, ack);
                each_below!(turn in N => set_element(&mut taken[turn], 0, pairs[turn]));
            }
            // Where the compiler knows that the range is of whole pieces, a piece takes one test.
            let whole = (range.start | range.end) % per == 0;
            each_below!(turn in N => each_below!(offset in len_of::<T>(if PLAIN { 4 } else { 2 }) => {
                // Summed as `isize`, so that the elements' addresses differ by constants.
                let index = start.wrapping_mul(per) as i32 as isize + (turn * (lanes * per) as usize + offset) as isize;
                if passed & if whole { is_wanted(turn) } else { range.contains(&(index as u32)) } {
                    visit(index as usize, element(taken[turn], offset));
                }
            }));
            if !repeats || !passed {
                break;
            }
            (piece, wants_ack) = (instr::opaque(piece + warps * N as u32 * lanes), false);
        }
    }
}

/// The `count` pieces that hold a `range` of elements. They are numbered from the start of a page, `skew` before the vector's.
struct Wanted {
    first: u32,
    count: u32,
    skew: u32,
    range: Range<u32>,
    acks: Option<Acks>,
}

/// So many acks, from the slot `first` of the results.
#[derive(Clone, Copy)]
pub(super) struct Acks {
    pub(super) first: u32,
    pub(super) count: u32,
}
