//! The reduction of a vector that every block has a copy of, in two trips.
//!
//! The vector is cut into *units*, which are what one lane loads, and each block owns a run of them.
//!
//! 1. After a block barrier, each block sends its whole vector. The copies of each 32 bytes stand together, in the order of
//!    their blocks. A short vector goes to the [inbox](super::wire). A long one is plain, and the team's barrier follows.
//! 2. A warp of the owner takes two units, with half of its lanes to each. A lane folds every 16th copy, and the lanes then
//!    fold by shuffles. That order depends on the launch shape alone, and not on the vector's length.
//! 3. For an all-reduce, it sends the results, and every block polls them all. Each result speaks for every block, so no
//!    acks are needed. For a reduce-scatter it keeps them, and waits for acks.
//!
//! A vector that is too long for the buffers takes several rounds.

use super::{
    lanes::Lanes,
    round::{Round, Voice, each_turn},
    team::Team,
    wire::{Piece, Wire, element, len_of, set_element, words_of},
};
use crate::{
    abi::workspace::PLAIN_PER_SLOT,
    instr::{self, GlobalSpace, GpuScope, Relaxed, SharedSpace, Site, each_below},
    memory::Slice,
    ops::{Numeric, Operator},
    tuning::{FOLD_BATCH, LONGEST_ROUND, LONGEST_TAGGED_SCATTER},
};
use bytemuck::Zeroable;
use core::{marker::PhantomData, ops::Range};

/// Replaces `vector` with its reduction over the blocks: all of it, unless it may `scatter`, and then gives the range that
/// it replaced. Every thread of the team calls it.
#[cfg_attr(gpu, inline(always))]
#[track_caller]
pub(crate) fn reduce<T: Numeric, O: Operator<T::Wide>>(
    team: &mut Team,
    vector: Slice<T, SharedSpace>,
    operator: O,
    scatter: bool,
    site: Site,
) -> Option<Range<usize>> {
    let (_at, len, slots) =
        (instr::attribute(site), vector.len() as u32, team.watch.launch().method.vector_slots);
    // The copies fill a plain buffer at `PLAIN_PER_SLOT` blocks, and below that the results a tagged one.
    let most = (slots * team.blocks().min(PLAIN_PER_SLOT)).min(LONGEST_ROUND);
    // The rounds are of one size, so that a loop around this call works the cut out once.
    let words = words_of::<T>(len).next_multiple_of(4).max(4).min(most);
    let (keeps, mut start) = (scatter && words_of::<T>(len) <= words, 0);
    let plain = words > LONGEST_TAGGED_SCATTER || words > slots;
    let (tagged_cut, plain_cut) =
        (Cut::<T, false>::new(team, words), Cut::<T, true>::new(team, words));
    if len == 0 {
        team.party().barrier();
        return None;
    }
    loop {
        let part = vector.part(start as usize, (len - start).min(len_of::<T>(words)) as usize);
        team.begin_one_of_many(site);
        team.party().barrier();
        let (round, since) = match plain {
            true => plain_cut.reduce(team, part, operator, keeps, site),
            false => tagged_cut.reduce(team, part, operator, keeps, site),
        };
        let (wire, is_leaving) = (Wire::of(&round), round.scratch().is_leaving());
        if keeps && !plain {
            wire.await_acks(&round, 0);
        } else if !keeps && !is_leaving {
            instr::idle(since, round.launch().method.result_delay_for(words, plain));
            // SAFETY: the indices are within the part.
            wire.take::<T, false>(&round, 0..part.len() as u32, |index, value| unsafe {
                part.set_unchecked(index, value)
            });
        }
        round.end();
        start += len_of::<T>(words);
        if start >= len {
            break;
        }
    }
    let each = if plain {
        plain_cut.each(team) * Cut::<T, true>::LEN as u32
    } else {
        tagged_cut.each(team) * Cut::<T, false>::LEN as u32
    };
    let end = |rank: u32| (rank * each).min(len) as usize;
    keeps.then(|| end(team.rank())..end(team.rank() + 1))
}

/// How a round's vector is cut.
#[derive(Clone, Copy)]
struct Cut<T, const PLAIN: bool> {
    units: u32,
    blocks: u32,
    element: PhantomData<T>,
}

#[cfg_attr(gpu, inlined)]
impl<T: Numeric, const PLAIN: bool> Cut<T, PLAIN> {
    /// The words of a unit, and its elements.
    const WORDS: u32 = if PLAIN { 4 } else { words_of::<T>(1) };
    const LEN: usize = len_of::<T>(Self::WORDS) as usize;
    /// The words in 32 bytes.
    const SECTOR: u32 = if PLAIN { 8 } else { 4 };

    fn new(team: &Team, words: u32) -> Self {
        Self { units: words / Self::WORDS, blocks: team.blocks(), element: PhantomData }
    }

    /// The units that each block owns. Opaque, so that they take no register between rounds.
    fn each(self, team: &Team) -> u32 {
        2 * team.per_block(instr::opaque(self.units).div_ceil(2))
    }

    /// The word at which the block `rank` puts its copy of `unit`.
    fn place(self, unit: u32, rank: u32) -> u32 {
        let word = unit * Self::WORDS;
        (word / Self::SECTOR * self.blocks + rank) * Self::SECTOR + word % Self::SECTOR
    }

    /// A round that has begun, from after its first barrier until the owner has sent or kept its results. Beside it this gives
    /// the count of cycles as step 2 began.
    #[track_caller]
    fn reduce<'team, O: Operator<T::Wide>>(
        self,
        team: &'team mut Team,
        vector: Slice<T, SharedSpace>,
        operator: O,
        keeps: bool,
        site: Site,
    ) -> (Round<'team>, u32) {
        let round = team.round(site);
        let wire = Wire::of(&round);
        self.send(&round, wire, vector);
        if keeps && !PLAIN && round.party().is_last() {
            wire.results.post(round.voice(), round.rank(), 0u32);
        }
        // After either barrier the vector has been read, so results can replace it.
        let since = if PLAIN {
            // Orders every block's copy before the loads. If it fails, the results are not sent.
            let since = team.arrive(site);
            team.wait_or_be_told(since, site);
            team.watch.scratch.pass_barrier();
            instr::cycles()
        } else {
            round.meet()
        };
        let (each, rank, mut round) = (self.each(team), team.rank(), team.round(site));
        let wire = Wire::of(&round);
        round.listen();
        if !PLAIN {
            round.hold(since, round.launch().method.fold_delay);
        }
        self.fold(
            &round,
            wire,
            rank * each..((rank + 1) * each).min(self.units),
            operator,
            |voice, unit, piece| {
                each_below!(offset in Self::LEN => {
                    let index = unit as usize * Self::LEN + offset;
                    if keeps && index < vector.len() {
                        vector.set(index, element(piece, offset));
                    }
                });
                each_below!(word in Self::WORDS => if !keeps {
                    wire.results.post(voice, unit * Self::WORDS + word as u32, piece[word]);
                });
            },
        );
        (round, since)
    }

    /// Step 1. Copies of the last element fill the last units, so an operator meets only real values.
    fn send(self, round: &Round<'_>, wire: Wire, vector: Slice<T, SharedSpace>) {
        let voice = round.voice();
        each_turn(round.party(), self.units, |unit| {
            let (mut piece, place) = ([0; 4], self.place(unit, round.rank()));
            // SAFETY: the vector is not empty, and a wide load is of a whole run. The round's size and method were chosen
            // for the copies to fit. A plain piece needs no voice, as the barrier has one.
            unsafe {
                if const { PLAIN && size_of::<T>() == 4 } && unit < vector.whole_runs::<4>() as u32
                {
                    set_element(&mut piece, 0, vector.wide::<4>(4 * unit as usize));
                } else {
                    each_below!(offset in Self::LEN => {
                        let index = (unit * Self::LEN as u32 + offset as u32).min(vector.len() as u32 - 1);
                        set_element(&mut piece, offset, vector.one(index as usize));
                    });
                }
                if PLAIN {
                    let (address, bits) =
                        (wire.plain + u64::from(4 * place), bytemuck::must_cast(piece));
                    instr::store_vector::<GlobalSpace, Relaxed, GpuScope>(address, 4, bits);
                } else {
                    each_below!(word in Self::WORDS => wire.inbox.post(voice, place + word as u32, piece[word]));
                }
            }
            true
        });
    }

    /// Step 2. One thread calls `deliver` with each of the `owned` units and its results. Every thread of the block calls it.
    fn fold<O: Operator<T::Wide>>(
        self,
        round: &Round<'_>,
        wire: Wire,
        owned: Range<u32>,
        operator: O,
        deliver: impl Fn(Voice, u32, Piece),
    ) {
        let warp = Lanes::within(round.party());
        let (lanes, warps) = warp.workers();
        let (width, stride) = (lanes.min(2), lanes.div_ceil(2));
        let (column, leaf, leaves) =
            (warp.lane() & (width - 1), warp.lane() >> (width - 1), self.blocks.min(stride));
        let mut pair =
            if warp.rank() < warps { owned.start + width * warp.rank() } else { owned.end };
        while pair < owned.end {
            instr::no_unrolling();
            let (unit, mut first) = ((pair + column).min(owned.end - 1), leaf.min(leaves - 1));
            let mut totals: [T::Wide; 8] = Zeroable::zeroed();
            while first < self.blocks {
                instr::no_unrolling();
                let is_wanted =
                    |turn: usize| turn == 0 || first + turn as u32 * stride < self.blocks;
                let (start, gap) = (self.place(unit, first), stride * Self::SECTOR);
                let (passed, pieces) =
                    Self::load(round, wire, start, |turn| (is_wanted(turn), turn as u32 * gap));
                each_below!(turn in FOLD_BATCH => if passed & is_wanted(turn) {
                    each_below!(index in Self::LEN => {
                        let value = element::<T>(pieces[turn], index).widen();
                        totals[index] = if turn == 0 && first < stride { value } else { operator.combine(totals[index], value) };
                    });
                });
                first = if passed {
                    instr::opaque(first + FOLD_BATCH as u32 * stride)
                } else {
                    self.blocks
                };
            }
            // The lanes that speak must be mute if another's wait has failed.
            warp.sync();
            let voice = round.voice();
            // A branch costs more than a shuffle, so every step is taken.
            each_below!(step in 4 => each_below!(index in Self::LEN => {
                let (mine, above) = (totals[index], warp.down(totals[index], 2 << step, lanes - 1));
                totals[index] = if leaf + (1 << step) < leaves { operator.combine(mine, above) } else { mine };
            }));
            if leaf == 0 && pair + column < owned.end {
                let mut piece = [0; 4];
                each_below!(index in Self::LEN => set_element(&mut piece, index, T::narrow(operator.finish(totals[index]))));
                deliver(voice, unit, piece);
            }
            pair = instr::opaque(pair + width * warps);
        }
    }

    /// The copies at the words that are `wanted`, counted from `start`. False beside them if the wait failed.
    fn load(
        round: &Round<'_>,
        wire: Wire,
        start: u32,
        wanted: impl Fn(usize) -> (bool, u32),
    ) -> (bool, [Piece; FOLD_BATCH]) {
        let (inbox, mut pieces) = (wire.inbox.skip(start), [[0; 4]; FOLD_BATCH]);
        if PLAIN {
            return (true, wire.load_plain(start, wanted));
        }
        // Two halves travel as one word.
        let passed = if const { Self::WORDS == 1 } {
            let (passed, words) = inbox.poll::<u32, FOLD_BATCH>(round, FOLD_BATCH, wanted);
            each_below!(turn in FOLD_BATCH => pieces[turn][0] = words[turn]);
            passed
        } else {
            let (passed, pairs) = inbox.poll::<[u32; 2], FOLD_BATCH>(round, FOLD_BATCH, wanted);
            each_below!(turn in FOLD_BATCH => set_element(&mut pieces[turn], 0, pairs[turn]));
            passed
        };
        (passed, pieces)
    }
}
