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
    round::{Parts, Round, each_step, each_turn},
    team::Team,
};
use crate::{
    abi::{Annex, MAX_BLOCKS, workspace},
    instr::{self, GlobalSpace, Number, Plain, Relaxed, SharedSpace, Site, each_below},
    memory::{Atomic, Slice},
    ops::{Bits, Numeric},
    tuning::{COUNTED_BATCH, LONGEST_COUNTED_ROUND, LONGEST_SPARSE_SUM},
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

/// Where a vector's words lie. Atomics on neighbouring lines queue up, so each *line* of them is on another page. It has
/// 16 words, or in a short vector, four.
#[derive(Clone, Copy, Debug)]
pub(super) struct Words {
    address: u64,
    first_line: u32,
    log2: u32,
    pitch: u32,
    /// If the lines are [`near`] ones instead: which page of each pair these are in.
    pages: Option<u64>,
}

#[cfg_attr(gpu, inlined)]
impl Words {
    /// So many lines are `pitch` bytes apart. The next follow them in their pages.
    pub(super) const SPREAD: u32 = 256;

    /// For this many `words`, in these `lines`.
    ///
    /// # Safety
    /// The lines hold the words, lie in the workspace, and are only accessed atomically, 64 bits at a time.
    pub(super) unsafe fn new(
        (address, pitch): (u64, u32),
        (first_line, lines): (u32, u32),
        words: u32,
    ) -> Self {
        Self { address, first_line, log2: Self::log2(words, lines), pitch, pages: None }
    }

    fn log2(words: u32, lines: u32) -> u32 {
        if words <= LONGEST_SPARSE_SUM.min(4 * lines) { 2 } else { 4 }
    }

    /// How many of those lines the words take.
    pub(super) fn lines(words: u32, lines: u32) -> u32 {
        words.div_ceil(1 << Self::log2(words, lines))
    }

    /// The same words in one copy of the [`near`] rows from `address`.
    ///
    /// # Safety
    /// As for [`new`](Self::new).
    pub(super) unsafe fn near(self, address: u64, pages: u64) -> Self {
        Self { address, pages: Some(pages), ..self }
    }

    pub(super) fn at(self, index: u32) -> Atomic<u64> {
        let (line, within) =
            (self.first_line + (index >> self.log2), index & ((1 << self.log2) - 1));
        let offset = match self.pages {
            Some(pages) => near::offset(line * near::LINE + 8 * within, pages),
            None => line % Self::SPREAD * self.pitch + line / Self::SPREAD * 128 + 8 * within,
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
        // A batch costs instructions for its idle turns too.
        if const { Fixed::<T>::WORDS == 1 } && vector.len() as u32 <= round.party().threads() {
            self.batches::<T, 1>(round, (vector, fixed), count, (before, after));
        } else {
            self.batches::<T, COUNTED_BATCH>(round, (vector, fixed), count, (before, after));
        }
    }

    /// The same, with `N` words in flight in each thread.
    fn batches<T: Numeric, const N: usize>(
        self,
        round: &Round<'_>,
        (vector, fixed): (Slice<T, SharedSpace>, Fixed<T>),
        count: u32,
        (before, after): (impl Fn(u32) -> u64, impl Fn(u32, u64)),
    ) {
        let (len, step, per) = (vector.len() as u32, round.party().threads(), Fixed::<T>::WORDS);
        each_step(
            round.party().thread()..len,
            (N / per) as u32 * step,
            N == 1 || len <= (N / per) as u32 * step,
            |first| {
                let element = |turn: usize| first + (turn / per) as u32 * step;
                let (index, is_wanted) = (
                    |turn: usize| element(turn) * per as u32 + (turn % per) as u32,
                    |turn| turn < per || element(turn) < len,
                );
                let (passed, added) = self.poll::<N>(
                    round,
                    (N, count),
                    |turn| (is_wanted(turn), index(turn)),
                    (&before, &after),
                );
                each_below!(turn in N => if is_wanted(turn) && turn % per == 0 {
                    let total = fixed.total([added[turn], added[(turn + per - 1) % N]]);
                    // SAFETY: in bounds.
                    unsafe { vector.set_unchecked(element(turn) as usize, total) };
                });
                passed
            },
        );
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
    let mut parts = Parts::of(vector, team.slots().min(LONGEST_COUNTED_ROUND) / per);
    loop {
        let part = parts.current();
        let mut round = team.begin(site);
        let (len, lines, is_first) =
            (part.len() as u32, round.launch().method.vector_slots / 16, round.rank() == 0);
        // A stretch of each page for each turn, and then the same for the sums that the first block keeps.
        let stretch = workspace::VECTOR_SLOTS * 8 / Words::SPREAD;
        let address =
            annex::address(round.launch(), Annex::Sums) + u64::from((round.tag & 1) * stretch);
        // SAFETY: the team's own lines of the annex.
        let words = unsafe {
            Words::new(
                (address, 4 * stretch),
                (round.wait.first * lines, round.blocks() * lines),
                len * per,
            )
        };
        let kept = |index| words.at(index).address() + u64::from(2 * stretch);

        party.barrier();
        let (voice, mut is_allowed) = (round.voice(), true);
        each_turn(party, len, |element| {
            // SAFETY: in bounds. A barrier of the block, or of the grid, has come since the sum was kept.
            unsafe {
                let value = part.one(element as usize);
                is_allowed = fixed.allows(value);
                each_below!(word in Fixed::<T>::WORDS => {
                    let index = element * per + word as u32;
                    let weight = match is_first {
                        true => (1 - i64::from(round.blocks())).wrapping_sub(instr::read::<i64, GlobalSpace, Plain>(kept(index), 8)),
                        false => 1,
                    };
                    voice.only_if(is_allowed).add::<Relaxed, _>(words.at(index), fixed.term(value, word).wrapping_add_signed(weight));
                });
            }
            is_allowed
        });
        Fixed::<T>::expect(is_allowed);
        round.listen();
        round.hold(instr::cycles(), round.launch().method.count_delay);
        let keep = |index, word| {
            if is_first {
                // SAFETY: only this block accesses it while the team lasts.
                unsafe { instr::write::<u64, GlobalSpace, Plain>(kept(index), 8, word) };
            }
        };
        words.collect(&round, (part, fixed), 0, (|_| 0, keep));
        round.end();
        if !parts.advance() {
            break;
        }
    }
}
