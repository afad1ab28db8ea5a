//! Sums that say for themselves that they are complete, and a vector's sum in one trip.
//!
//! A *counted word* has a count in its low bits, and above them a sum of integers. One atomic add brings both a term and
//! its count, so a full count proves the sum, which has the same bits in any order. A float goes in as a fixed-point number.
//!
//! For a vector, two sets of words take turns, as [tagged](super::tagged) slots do:
//! 1. A thread adds its block's term to a word, with a count of one. The first block instead takes away the other blocks'
//!    counts, and the word's last sum, which it has kept. So nothing is ever reset.
//! 2. The thread polls the word until its count is zero. That is so only before the first add and after the last, and the
//!    thread's own has come before.

use super::{
    annex, near,
    round::{Parts, Round, each_step},
    team::Team,
};
use crate::{
    abi::{
        Annex, MAX_BLOCKS,
        workspace::{self, PITCH},
    },
    instr::{self, BlockScope, GlobalSpace, Number, Party, Relaxed, SharedSpace, Site, each_below},
    memory::{Atomic, Slice},
    ops::{Bits, Numeric},
    tuning::{COUNTED_BATCH, LONGEST_COUNTED_ROUND, LONGEST_SPREAD},
};
use core::marker::PhantomData;

pub(super) const COUNT_BITS: u32 = 13;
const _: () = assert!(MAX_BLOCKS < 1 << COUNT_BITS);

#[cfg_attr(gpu, inline(always))]
pub(super) fn count_of(word: u64) -> u32 {
    word as u32 % (1 << COUNT_BITS)
}

#[cfg_attr(gpu, inline(always))]
pub(super) fn sum_of(word: u64) -> i64 {
    word as i64 >> COUNT_BITS
}

/// How a `T` becomes the terms of one counted word, or for a 64-bit integer, of two.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fixed<T> {
    bound: f64,
    /// Adding this to a float leaves it in the low bits, rounded to the unit.
    shift: f64,
    element: PhantomData<T>,
}

#[cfg_attr(gpu, inlined)]
impl<T: Numeric> Fixed<T> {
    pub(super) const WORDS: usize =
        if matches!(T::Wide::NUMBER, Number::U64 | Number::I64) { 2 } else { 1 };

    /// For integers, which wrap.
    pub(crate) const EXACT: Self = Self { bound: 0.0, shift: 0.0, element: PhantomData };

    /// For floats up to `bound`. The unit is 2⁻³⁷ of the first power of two that is not below it.
    #[track_caller]
    pub(crate) fn within(bound: T::Wide) -> Self {
        let Some(bound) = Self::as_float(bound) else { return Self::EXACT };
        assert!((1e-300..=1e300).contains(&bound), "a sum's bound is positive and finite");
        let exponent = bound.to_bits().div_ceil(1 << 52) + 15;
        Self { bound, shift: f64::from_bits(exponent << 52 | 1 << 51), element: PhantomData }
    }

    fn as_float(value: T::Wide) -> Option<f64> {
        match T::Wide::NUMBER {
            Number::F32 => Some(f32::from_word(value.into_word()).into()),
            Number::F64 => Some(f64::from_word(value.into_word())),
            _ => None,
        }
    }

    pub(super) fn allows(self, term: T) -> bool {
        Self::as_float(term.widen()).is_none_or(|term| term.abs() <= self.bound)
    }

    #[track_caller]
    pub(super) fn expect(is_allowed: bool) {
        assert!(is_allowed, "a term of the sum is past its bound, or is not finite");
    }

    /// What a term that is within the bound adds to its word `index`, with no count.
    pub(super) fn term(self, value: T, index: usize) -> u64 {
        let amount = match Self::as_float(value.widen()) {
            Some(value) => (value + self.shift).to_bits().wrapping_sub(self.shift.to_bits()),
            None => u64::from((value.widen().into_word() >> (32 * index)) as u32),
        };
        amount << COUNT_BITS
    }

    pub(super) fn total(self, [low, high]: [u64; 2]) -> T {
        let float =
            f64::from_bits(self.shift.to_bits().wrapping_add_signed(sum_of(low))) - self.shift;
        T::narrow(T::Wide::from_word(match T::Wide::NUMBER {
            Number::F32 => (float as f32).into_word(),
            Number::F64 => float.into_word(),
            _ => sum_of(low).wrapping_add(sum_of(high) << 32) as u64,
        }))
    }
}

/// Where a vector's words lie: in *rows* of eight, which are half a line of the cache. Up to four sets of them are interleaved.
#[derive(Clone, Copy, Debug)]
pub(super) struct Words {
    address: u64,
    first_row: u32,
    place: Place,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Place {
    /// In lines that are [`PITCH`] apart, and after so many go round once more. If they are `spread`, every other row is left out.
    Laps { of: u32, spread: bool },
    /// A row in each of the [`near`] lines, on these pages of their pairs.
    Near { pages: u64 },
}

#[cfg_attr(gpu, inlined)]
impl Words {
    pub(super) const IN_ROW: u32 = 8;
    /// The bytes from one set to the next, unless they are near.
    pub(super) const SET: u32 = PITCH / 4;

    /// # Safety
    /// The rows lie in the workspace, and are only accessed atomically, 64 bits at a time.
    pub(super) unsafe fn new(address: u64, first_row: u32, place: Place) -> Self {
        Self { address, first_row, place }
    }

    pub(super) fn at(self, index: u32) -> Atomic<u64> {
        let (row, within) = (index / Self::IN_ROW, 8 * (index % Self::IN_ROW));
        let offset = match self.place {
            Place::Near { pages } => {
                near::offset((self.first_row + row) * near::LINE + within, pages)
            }
            Place::Laps { of, spread } => {
                let left_out = if spread { row } else { 0 };
                let (word, in_line) =
                    (index + (self.first_row + left_out) * Self::IN_ROW, 2 * Self::IN_ROW);
                let line = word / in_line;
                line % of * PITCH + line / of * near::LINE + word % in_line * 8
            }
        };
        // SAFETY: the contract of `new`.
        unsafe { Atomic::at(self.address + u64::from(offset)) }
    }

    /// Fills `vector` with the sums, each when its words have grown by `count` from what they were `before`. `after` is
    /// given each full word. Every thread calls it, and takes the elements that are its rank plus a multiple of their number.
    pub(super) fn collect<T: Numeric>(
        self,
        round: &Round<'_>,
        (vector, fixed): (Slice<T, SharedSpace>, Fixed<T>),
        count: u32,
        (before, after): (impl Fn(u32) -> u64, impl Fn(u32, u64)),
    ) {
        let per = Fixed::<T>::WORDS;
        each_batch::<T>(round.party(), vector.len() as u32, |batch| {
            let wanted = |turn: usize| (batch[turn].0, batch[turn].1);
            let (passed, added) = self.poll::<COUNTED_BATCH>(
                round,
                (COUNTED_BATCH, count),
                wanted,
                (&before, &after),
            );
            each_below!(turn in COUNTED_BATCH => if batch[turn].0 && turn % per == 0 {
                let total = fixed.total([added[turn], added[turn + per - 1]]);
                // SAFETY: in bounds.
                unsafe { vector.set_unchecked(batch[turn].1 as usize / per, total) };
            });
            passed
        });
    }

    /// Waits until up to `turns` words have grown by `count`, with all the loads in flight together. For each, `wanted` gives
    /// whether it is, and its index. This gives what [`Round::until`] did, and what was added to each word.
    pub(super) fn poll<const N: usize>(
        self,
        round: &Round<'_>,
        (turns, count): (usize, u32),
        wanted: impl Fn(usize) -> (bool, u32),
        (before, after): (impl Fn(u32) -> u64, impl Fn(u32, u64)),
    ) -> (bool, [u64; N]) {
        let (mut old, mut seen, mut added) = ([0; N], [[u64::from(count), 0]; N], [0; N]);
        each_below!(turn in N => if turn < turns && wanted(turn).0 { old[turn] = before(wanted(turn).1) });
        let passed = round.until(|| {
            each_below!(turn in N => if turn < turns {
                // SAFETY: the contract of `new`.
                unsafe { instr::reload(wanted(turn).0, self.at(wanted(turn).1).address(), (1, 8), &mut seen[turn]) };
            });
            let mut missing = 0;
            each_below!(turn in N => if N - 1 - turn < turns {
                let grown = seen[N - 1 - turn][0].wrapping_sub(old[N - 1 - turn]);
                missing = instr::or_difference(missing, grown as u32, count);
            });
            count_of(missing.into()) == 0
        });
        each_below!(turn in N => if turn < turns {
            added[turn] = seen[turn][0].wrapping_sub(old[turn]);
            if wanted(turn).0 {
                after(wanted(turn).1, seen[turn][0]);
            }
        });
        (passed, added)
    }
}

/// Calls `visit` with each batch of the caller's words of `len` elements, for as long as that gives true. For each turn, a batch
/// says whether there is a word, and its index. An element's words take consecutive turns.
#[cfg_attr(gpu, inline(always))]
fn each_batch<T: Numeric>(
    party: Party,
    len: u32,
    mut visit: impl FnMut([(bool, u32); COUNTED_BATCH]) -> bool,
) {
    let (step, per) = (party.threads(), Fixed::<T>::WORDS as u32);
    let stride = COUNTED_BATCH as u32 / per * step;
    each_step(party.thread()..len, stride, len <= stride, |first| {
        let mut batch = [(false, 0); COUNTED_BATCH];
        each_below!(turn in COUNTED_BATCH => {
            let (skipped, word) = (turn as u32 / per * step, turn as u32 % per);
            // The middle test is for ptxas, which then drops the turns that no thread has.
            let has = (turn as u32) < per || (skipped < instr::opaque(len)) & (first + skipped < len);
            batch[turn] = (has, (first + skipped) * per + word);
        });
        visit(batch)
    });
}

/// Replaces `vector` with its sum over the blocks. Every thread of the team calls it.
#[cfg_attr(gpu, inline(always))]
#[track_caller]
pub(crate) fn sum<T: Numeric>(
    team: &mut Team,
    vector: Slice<T, SharedSpace>,
    fixed: Fixed<T>,
    site: Site,
) {
    let (_at, per, party) = (instr::attribute(site), Fixed::<T>::WORDS as u32, team.party());
    // With no word, no block would hear from the others.
    if vector.is_empty() {
        return party.barrier();
    }
    // A block has a row for every 16 of its slots.
    const LAP: u32 = Annex::Sums.bytes() as u32 / PITCH;
    const { assert!(workspace::VECTOR_SLOTS / 16 <= 4 * LAP) };
    let most = (team.slots() / 16 * Words::IN_ROW).min(LONGEST_COUNTED_ROUND);
    let mut parts = Parts::of(vector, most / per);
    loop {
        let part = parts.current();
        let mut round = team.begin(site);
        let (len, rows, is_first) =
            (part.len() as u32, round.launch().method.vector_slots / 16, round.rank() == 0);
        // A set for each turn, and then the same for the sums that the first block keeps.
        let address =
            annex::address(round.launch(), Annex::Sums) + u64::from(round.tag % 2 * Words::SET);
        let place = Place::Laps { of: LAP, spread: len * per <= LONGEST_SPREAD.min(most / 2) };
        // SAFETY: the team's own rows of the annex.
        let words = unsafe { Words::new(address, round.wait.first * rows, place) };
        // SAFETY: only this block accesses it while the team lasts. Its scope lets the L1 cache serve it.
        let kept = |index| unsafe {
            Atomic::<u64, GlobalSpace, BlockScope>::at(
                words.at(index).address() + u64::from(2 * Words::SET),
            )
        };

        party.barrier();
        let (voice, mut is_allowed) = (round.voice(), true);
        each_batch::<T>(party, len, |batch| {
            let mut last = [0; COUNTED_BATCH];
            // Relaxed: a barrier of the block, or of the grid, has come since the sum was kept.
            each_below!(turn in COUNTED_BATCH => if is_first & batch[turn].0 {
                last[turn] = kept(batch[turn].1).read::<Relaxed>();
            });
            let count = if is_first { 1u64.wrapping_sub(round.blocks().into()) } else { 1 };
            each_below!(turn in COUNTED_BATCH => if let (true, index) = batch[turn] {
                // SAFETY: in bounds.
                let value = unsafe { part.one((index / per) as usize) };
                is_allowed &= fixed.allows(value);
                let amount = fixed.term(value, turn % per as usize).wrapping_add(count).wrapping_sub(last[turn]);
                voice.only_if(is_allowed).add::<Relaxed, _>(words.at(index), amount);
            });
            is_allowed
        });
        Fixed::<T>::expect(is_allowed);
        round.listen();
        round.hold(
            instr::cycles(),
            round.launch().method.count_delay_for((part.len() * Fixed::<T>::WORDS) as u32),
        );
        let keep = |index, word| {
            if is_first {
                kept(index).write::<Relaxed>(word);
            }
        };
        words.collect(&round, (part, fixed), 0, (|_| 0, keep));
        round.end();
        if !parts.advance() {
            break;
        }
    }
}
