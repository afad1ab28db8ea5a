//! The reduction of a vector that every block has a copy of, in two trips.
//!
//! The vector is cut into [pieces](super::wire::Piece), and each block owns a run of them.
//!
//! 1. After a block barrier, each block sends its whole vector. The copies of each 64 bytes stand together, in the order of
//!    their blocks. A short vector goes to the [inbox](super::wire). A long one is plain, and the team's barrier follows.
//! 2. A warp of the owner takes two pieces, with half of its lanes to each. A lane folds every 16th copy, and the lanes then
//!    fold by shuffles. That order depends on the launch shape alone, and not on the vector's length.
//! 3. For an all-reduce, it sends the results, and every block polls them all. Each result speaks for every block, so no
//!    acks are needed. For a reduce-scatter it keeps them, and waits for acks.
//!
//! A vector that is too long for the buffers takes several rounds.

use super::{
    lanes::Lanes,
    round::{Parts, Round, Voice, each_step, each_turn},
    team::Team,
    wire::{Acks, Piece, Wire, element, len_of, set_element, words_of},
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
    let (keeps, plain) =
        (scatter && words_of::<T>(len) <= words, words > LONGEST_TAGGED_SCATTER || words > slots);
    let (tagged_cut, plain_cut) =
        (Cut::<T, false>::new(team, words), Cut::<T, true>::new(team, words));
    if len == 0 {
        team.party().barrier();
        return None;
    }
    let mut parts = Parts::of(vector, len_of::<T>(words));
    loop {
        let part = parts.current();
        let since = team.begin(site).meet();
        let (round, since) = match plain {
            true => plain_cut.reduce(team, part, operator, (keeps, since), site),
            false => tagged_cut.reduce(team, part, operator, (keeps, since), site),
        };
        let (wire, is_leaving) = (Wire::of(&round), round.scratch().is_leaving());
        if keeps && !plain {
            wire.await_acks(&round, Acks { first: 0, count: round.blocks() });
        } else if !keeps && !is_leaving {
            instr::idle(since, round.launch().method.result_delay_for(plain));
            // SAFETY: the indices are within the part.
            wire.take::<T, false>(&round, (0..part.len() as u32, None), |index, value| unsafe {
                part.set_unchecked(index, value)
            });
        }
        round.end();
        if !parts.advance() {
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
    pieces: u32,
    blocks: u32,
    element: PhantomData<T>,
}

#[cfg_attr(gpu, inlined)]
impl<T: Numeric, const PLAIN: bool> Cut<T, PLAIN> {
    /// The words of a piece, and its elements.
    const WORDS: u32 = if PLAIN { 4 } else { 2 };
    const LEN: usize = len_of::<T>(Self::WORDS) as usize;
    /// The words in 64 bytes.
    const RUN: u32 = 4 * Self::WORDS;

    fn new(team: &Team, words: u32) -> Self {
        Self { pieces: words / Self::WORDS, blocks: team.blocks(), element: PhantomData }
    }

    /// The pieces that each block owns. Opaque, so that they take no register between rounds.
    fn each(self, team: &Team) -> u32 {
        2 * team.per_block(instr::opaque(self.pieces).div_ceil(2))
    }

    /// Where the block `rank` puts its copy of a word. That does not depend on the length, so a slot has one writer.
    fn place(self, word: u32, rank: u32) -> u32 {
        (word / Self::RUN * self.blocks + rank) * Self::RUN + word % Self::RUN
    }

    /// A round, from its first barrier at the cycle count `since`, until the owner has sent or kept its results. Beside it
    /// this gives the count at the last barrier before step 2.
    #[track_caller]
    fn reduce<'team, O: Operator<T::Wide>>(
        self,
        team: &'team mut Team,
        vector: Slice<T, SharedSpace>,
        operator: O,
        (keeps, mut since): (bool, u32),
        site: Site,
    ) -> (Round<'team>, u32) {
        let round = team.round(site);
        self.send(&round, vector);
        // After a barrier the vector has been read, so results can replace it.
        if PLAIN {
            // Orders every block's copy before the loads. If it fails, the results are not sent.
            since = team.arrive(site);
            team.wait_or_be_told(since, site);
            team.watch.scratch.pass_barrier();
            since = instr::cycles();
        } else if keeps {
            if round.party().is_last() {
                Wire::of(&round).results.post(round.voice(), round.rank(), 0u32);
            }
            round.party().barrier();
        }
        let (each, rank, mut round) = (self.each(team), team.rank(), team.round(site));
        round.listen();
        if !PLAIN {
            round.hold(since, round.launch().method.fold_delay);
        }
        let (results, owned) =
            (Wire::of(&round).results, rank * each..((rank + 1) * each).min(self.pieces));
        self.fold(&round, owned, operator, |voice, number, piece| {
            each_below!(offset in Self::LEN => {
                let index = number as usize * Self::LEN + offset;
                if keeps && index < vector.len() {
                    vector.set(index, element(piece, offset));
                }
            });
            each_below!(word in Self::WORDS => if !keeps {
                results.post(voice, number * Self::WORDS + word as u32, piece[word]);
            });
        });
        if !PLAIN && !keeps {
            round.party().barrier();
        }
        (round, since)
    }

    /// Step 1. Copies of the last element fill the last pieces, so an operator meets only real values.
    fn send(self, round: &Round<'_>, vector: Slice<T, SharedSpace>) {
        let (wire, voice, len) = (Wire::of(round), round.voice(), len_of::<T>(Self::WORDS));
        each_turn(round.party(), self.pieces, |number| {
            let (mut piece, place) = ([0; 4], self.place(number * Self::WORDS, round.rank()));
            // SAFETY: the vector is not empty, and a wide load is of a whole run. The round's size and method were chosen
            // for the copies to fit. A plain piece needs no voice, as the barrier has one.
            unsafe {
                if const { PLAIN && size_of::<T>() == 4 }
                    && number < vector.whole_runs::<4>() as u32
                {
                    set_element(&mut piece, 0, vector.wide::<4>(4 * number as usize));
                } else {
                    each_below!(offset in len_of::<T>(Self::WORDS) => {
                        let index = (number * len + offset as u32).min(vector.len() as u32 - 1);
                        set_element(&mut piece, offset, vector.one(index as usize));
                    });
                }
                if PLAIN {
                    let (address, bits) =
                        (wire.plain + u64::from(4 * place), bytemuck::must_cast(piece));
                    instr::store_vector::<GlobalSpace, Relaxed, GpuScope>(address, 4, bits);
                } else {
                    wire.inbox.store(voice, place, [piece[0], piece[1]]);
                }
            }
            true
        });
    }

    /// Step 2. One thread calls `deliver` with each of the `owned` pieces and its results. Every
    /// thread of the block calls it.
    fn fold<O: Operator<T::Wide>>(
        self,
        round: &Round<'_>,
        owned: Range<u32>,
        operator: O,
        deliver: impl Fn(Voice, u32, Piece),
    ) {
        let (warp, wire) = (Lanes::within(round.party()), Wire::of(round));
        let (lanes, warps) = warp.workers();
        let (width, stride) = (lanes.min(2), lanes.div_ceil(2));
        let (column, leaf) = (warp.lane() & (width - 1), warp.lane() >> (width - 1));
        // The last warps, as the first have the most to send.
        let first = if warp.rank() < warps {
            owned.start + width * (warps - 1 - warp.rank())
        } else {
            owned.end
        };
        each_step(
            first..owned.end,
            width * warps,
            width == 2 && self.pieces <= 2 * warps * self.blocks,
            |pair| {
                let (number, mut totals) =
                    ((pair + column).min(owned.end - 1), <[T::Wide; 8]>::zeroed());
                each_step(
                    0..self.blocks,
                    FOLD_BATCH as u32 * stride,
                    self.blocks <= FOLD_BATCH as u32 * stride,
                    |start| {
                        let left = self.blocks - start;
                        // The first test is for ptxas, which may know the number of blocks.
                        let is_wanted = |turn: usize| {
                            ((turn as u32 + 1) * stride <= instr::opaque(left))
                                | (turn as u32 * stride + (leaf & (stride - 1)) < left)
                        };
                        let place = self.place(number * Self::WORDS, start + (leaf & (stride - 1)));
                        let (passed, copies) = Self::load(round, wire, place, |turn| {
                            (is_wanted(turn), turn as u32 * stride * Self::RUN)
                        });
                        each_below!(turn in FOLD_BATCH => if passed & is_wanted(turn) {
                            each_below!(index in Self::LEN => {
                                let value = element::<T>(copies[turn], index).widen();
                                totals[index] = if turn == 0 && start == 0 { value } else { operator.combine(totals[index], value) };
                            });
                        });
                        passed
                    },
                );
                // The lanes that speak must be mute if another's wait has failed.
                warp.sync();
                let voice = round.voice();
                // A branch costs more than a shuffle, so every step is taken.
                each_below!(step in 4 => each_below!(index in Self::LEN => {
                    let (mine, above) = (totals[index], warp.down(totals[index], 2 << step, lanes - 1));
                    totals[index] = if leaf + (1 << step) < self.blocks.min(stride) { operator.combine(mine, above) } else { mine };
                }));
                if leaf == 0 && pair + column < owned.end {
                    let mut piece = [0; 4];
                    each_below!(index in Self::LEN => set_element(&mut piece, index, T::narrow(operator.finish(totals[index]))));
                    deliver(voice, number, piece);
                }
                true
            },
        );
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
        let (passed, pairs) = inbox.poll::<[u32; 2], FOLD_BATCH>(round, FOLD_BATCH, wanted);
        each_below!(turn in FOLD_BATCH => set_element(&mut pieces[turn], 0, pairs[turn]));
        (passed, pieces)
    }
}
