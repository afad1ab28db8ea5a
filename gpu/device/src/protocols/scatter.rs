//! The reduction of a vector that every block has a copy of, in two trips.
//!
//! The vector is cut into *tiles* of a few [pieces](super::wire::Piece), and each block owns a run of tiles.
//!
//! 1. After a block barrier, each block sends its whole vector. A tile's copies stand together, in the order
//!    of their blocks. A short vector is tagged. A long one is plain, and the team's barrier follows.
//! 2. The owner loads all the copies of a tile, and folds them in an order that depends on the shapes alone.
//! 3. For an all-reduce, it sends the results as tagged words, and every block polls them all. Each result
//!    speaks for every block, so no acks are needed. For a reduce-scatter it keeps them, and waits for acks.
//!
//! A vector that is too long for the buffers takes several rounds.

use super::{
    lanes::Lanes,
    team::Team,
    wire::{Piece, Wire, element, len_of, piece_len, piece_words, set_element, words_of},
};
use crate::{
    abi::workspace::{PLAIN_PER_SLOT, pitch},
    instr::{self, SharedSpace, Site, each_below},
    memory::{
        Slice,
        scratch::{BOTH_WORDS, Row},
    },
    ops::{Numeric, Operator},
    tuning::{LONGEST_ROUND, LONGEST_TAGGED_SCATTER, VECTOR_BATCH},
};
use bytemuck::Zeroable;
use core::ops::Range;

/// The running totals of a piece's elements. Only the first `piece_len` are used.
type Totals<T> = [<T as Numeric>::Wide; 8];

/// Stands for the place of a thread that has no part in a tile.
const IDLE: u32 = 1 << 30;

/// How a round's vector is cut. The same in every thread of the team.
#[derive(Clone, Copy)]
struct Cut {
    /// A tile has two to this power of pieces.
    log2: u32,
    tiles: u32,
    /// The tiles that each block owns.
    each: u32,
    /// The piece at which the copies begin.
    origin: u32,
}

/// The largest power of two that is not above `n`, as its exponent.
#[cfg_attr(gpu, inline(always))]
fn floor_log2(n: u32) -> u32 {
    31 - (n | 1).leading_zeros()
}

/// The lanes of a warp that fold, and the warps that do.
#[cfg_attr(gpu, inline(always))]
fn workers(team: &Team) -> (u32, u32) {
    (1 << floor_log2(team.party().threads().min(32)), (team.party().threads() / 32).max(1))
}

#[cfg_attr(gpu, inlined)]
impl Cut {
    fn new<T: Numeric>(team: &Team, words: u32, plain: bool) -> Self {
        let ((lanes, warps), blocks) = (workers(team), team.blocks());
        let pieces = words.div_ceil(piece_words(plain));
        // Where the warps fold a tile together, each leaves a tile of totals in the block's scratch memory.
        let totals = (piece_len::<T>(plain) * size_of::<T::Wide>() / 4) as u32;
        let room = (BOTH_WORDS / totals) >> floor_log2(2 * warps - 1);
        let most = if blocks as usize <= VECTOR_BATCH { lanes } else { lanes.min(room) };
        let log2 = floor_log2((2 * team.per_block(pieces) - 1).min(most));
        let tiles = (pieces + (1 << log2) - 1) >> log2;
        // The results, or the acks, come first.
        let origin = if plain { 0 } else { pitch(words.max(blocks)) / 2 };
        Self { log2, tiles, each: team.per_block(tiles), origin }
    }

    fn owned(self, rank: u32) -> Range<u32> {
        (rank * self.each).min(self.tiles)..((rank + 1) * self.each).min(self.tiles)
    }
}

#[cfg_attr(gpu, inlined)]
impl Team {
    /// Replaces `vector` with its reduction over the blocks, and gives the range that it replaced: all of it,
    /// unless it may `scatter`. Every thread of the team calls it.
    #[track_caller]
    pub(crate) fn reduce_vector<T: Numeric, O: Operator<T::Wide>>(
        &mut self,
        vector: Slice<T, SharedSpace>,
        operator: O,
        scatter: bool,
        site: Site,
    ) -> Option<Range<usize>> {
        let (_at, len, blocks) = (instr::attribute(site), vector.len() as u32, self.blocks());
        // The copies fill a plain buffer at `PLAIN_PER_SLOT` blocks, and below that the results a tagged one.
        let most = (self.watch.launch().method.vector_slots * blocks.min(PLAIN_PER_SLOT))
            .min(LONGEST_ROUND);
        // The rounds are of one size, so that a loop around this call works the cut out once.
        let words = words_of::<T>(len).next_multiple_of(2).max(2).min(most);
        let tagged = Cut::new::<T>(self, words, false);
        let plain = words > LONGEST_TAGGED_SCATTER
            || 2 * (tagged.origin + (tagged.tiles << tagged.log2) * blocks) > self.slots();
        let cut = if plain { Cut::new::<T>(self, words, true) } else { tagged };
        let keeps = scatter && words_of::<T>(len) <= words;

        self.party().barrier();
        let mut start = 0;
        while start < len {
            let part = vector.part(start as usize, (len - start).min(len_of::<T>(words)) as usize);
            let tag = self.next_vector_tag(site, false, |_, _| {});
            let wire = self.wire(tag);
            let waiting = self.watch.begin_wait(self.wait, site);
            let since = if plain {
                self.scatter_round::<T, O, true>(wire, part, operator, (cut, keeps), site)
            } else {
                self.scatter_round::<T, O, false>(wire, part, operator, (cut, keeps), site)
            };
            let (acks, taken) = match keeps {
                _ if plain && self.watch.scratch.is_leaving() => (0, 0),
                true if plain => (0, 0),
                true => (blocks.div_ceil(2), 0),
                false => (0, part.len() as u32),
            };
            if !keeps {
                instr::idle(since, self.watch.launch().method.result_delay_for(words));
            }
            // SAFETY: the results and the acks fit before the copies, and the indices are within the part.
            unsafe {
                self.fetch_range::<T, false>(wire, (0, acks), 0, 0..taken, |i, value| {
                    part.set_unchecked(i, value)
                })
            };
            self.party().barrier();
            waiting.end();
            self.leave_if_told(site);
            start += len_of::<T>(words);
        }
        let (owned, per) = (cut.owned(self.rank()), piece_len::<T>(plain) << cut.log2);
        let end = |tile: u32| (tile as usize * per).min(vector.len());
        keeps.then(|| end(owned.start)..end(owned.end))
    }

    /// Steps 1 and 2, and the sending of step 3. Gives the cycle count as step 2 began.
    fn scatter_round<T: Numeric, O: Operator<T::Wide>, const PLAIN: bool>(
        &mut self,
        wire: Wire,
        vector: Slice<T, SharedSpace>,
        operator: O,
        (cut, keeps): (Cut, bool),
        site: Site,
    ) -> u32 {
        if !self.watch.scratch.is_leaving() {
            self.send_copy::<T, PLAIN>(wire, vector, cut);
            if keeps && !PLAIN && self.party().thread() == 0 {
                wire.ack(self.rank(), self.blocks());
            }
        }
        if PLAIN {
            // Orders every block's copy before the loads. If it fails, the fold delivers nothing.
            let since = self.arrive(site);
            self.wait_or_be_told(since, site);
        } else {
            // The vector has been read, so results can replace it.
            self.party().barrier();
        }
        let since = instr::cycles();
        self.heartbeat(since);
        let words = words_of::<T>(vector.len() as u32);
        self.fold_tiles::<T, O, PLAIN>(
            wire,
            cut,
            operator,
            #[inline(always)]
            |number, piece| {
                each_below!(offset in piece_len::<T>(PLAIN) => {
                    let index = number as usize * piece_len::<T>(PLAIN) + offset;
                    if keeps && index < vector.len() {
                        vector.set(index, element(piece, offset));
                    }
                });
                each_below!(offset in piece_words(PLAIN) => {
                    let index = number * piece_words(PLAIN) + offset as u32;
                    if !keeps && index < words + words % 2 {
                        // SAFETY: the results fit before the copies.
                        unsafe { wire.send::<false>(index, piece[offset]) };
                    }
                });
            },
        );
        since
    }

    /// Step 1. Copies of the last element fill the last tile, so an operator meets only real values.
    fn send_copy<T: Numeric, const PLAIN: bool>(
        &self,
        wire: Wire,
        vector: Slice<T, SharedSpace>,
        cut: Cut,
    ) {
        // SAFETY: the vector is not empty.
        let get = |index: u32| unsafe { vector.one(index.min(vector.len() as u32 - 1) as usize) };
        let load = |word: u32| {
            let mut piece = [0; 4];
            set_element(&mut piece, 0, get(len_of::<T>(word)));
            if const { size_of::<T>() == 2 } {
                set_element(&mut piece, 1, get(2 * word + 1));
            }
            if size_of::<T>() == 8 && word % 2 == 1 { piece[1] } else { piece[0] }
        };
        // A thread sends a tagged word at a time, or a plain piece. These count in those units.
        let (log2, origin) =
            if PLAIN { (cut.log2, cut.origin) } else { (cut.log2 + 1, 2 * cut.origin) };
        // The block's copy of the first tile, and the gap from there to its copy of the next.
        let (first, gap) = (origin + (self.rank() << log2), (self.blocks() - 1) << log2);
        let mut unit = self.party().thread();
        while unit < cut.tiles << log2 {
            let place = first + unit + (unit >> log2) * gap;
            // SAFETY: the round's size and method were chosen for the copies to fit. A wide load is of a whole run.
            unsafe {
                if PLAIN {
                    let mut piece = [0; 4];
                    if const { size_of::<T>() == 4 } && unit < vector.whole_runs::<4>() as u32 {
                        set_element(&mut piece, 0, vector.wide::<4>(4 * unit as usize));
                    } else {
                        each_below!(offset in 4 => piece[offset] = load(4 * unit + offset as u32));
                    }
                    wire.send_plain_piece(place, piece);
                } else {
                    wire.send::<false>(place, load(unit));
                }
            }
            // Opaque, as most threads take one turn, and a batch of turns would only delay that.
            unit = instr::opaque(unit + self.party().threads());
        }
    }

    /// Step 2. One thread calls `deliver` with the number and the results of each piece that the block owns.
    /// Every thread of the block calls it.
    ///
    /// A thread takes the same piece of several copies. Lanes with the same piece then fold by shuffles. If a
    /// tile's copies are too many for one warp, all work on it, and the first folds what the others leave.
    fn fold_tiles<T: Numeric, O: Operator<T::Wide>, const PLAIN: bool>(
        &self,
        wire: Wire,
        cut: Cut,
        operator: O,
        mut deliver: impl FnMut(u32, Piece),
    ) {
        let (warp, scratch, (lanes, warps)) =
            (Lanes::within(self.party()), self.watch.scratch, workers(self));
        let (width, all, owned) =
            (1 << cut.log2, self.blocks() << cut.log2, cut.owned(self.rank()));
        let together = warps > 1 && all > lanes * VECTOR_BATCH as u32;
        let (place, step) = if together { (warp.thread, 32 * warps) } else { (warp.lane(), lanes) };
        let place = if warp.rank() < warps && warp.lane() < lanes { place } else { IDLE };
        let folding = Folding::<T, O, PLAIN> { operator, totals: Zeroable::zeroed() };

        let mut tile = owned.start
            + if together {
                0
            } else if warp.rank() < warps {
                warp.rank()
            } else {
                IDLE
            };
        while tile < owned.end {
            let (mut mine, mut first) = (folding, place);
            while first < all {
                // SAFETY: the round's size and method were chosen for the copies to fit.
                let fetched = unsafe {
                    self.fetch::<PLAIN, VECTOR_BATCH>(
                        wire,
                        cut.origin + tile * all,
                        (first, step, all),
                        None,
                        false,
                    )
                };
                let (true, pieces) = fetched else { break };
                each_below!(turn in VECTOR_BATCH => if first + turn as u32 * step < all {
                    mine.take(turn == 0 && first == place, |index| element::<T>(pieces[turn], index).widen());
                });
                first = instr::opaque(first + VECTOR_BATCH as u32 * step);
            }
            // A lane whose wait has failed has told the block to leave.
            warp.sync();
            let mut speaks = !scratch.is_leaving();
            mine.across_lanes(warp, width..lanes, all.saturating_sub(place));
            if together {
                let column = |n: u32, index| {
                    (n * piece_len::<T>(PLAIN) as u32 + index as u32)
                        * (size_of::<T::Wide>() as u32 / 4)
                };
                if tile != owned.start {
                    self.party().barrier();
                }
                if warp.lane() < width && place < all {
                    each_below!(index in piece_len::<T>(PLAIN) => {
                        scratch.put(Row::BOTH, column(warp.rank() * width + warp.lane(), index), mine.totals[index]);
                    });
                }
                self.party().barrier();
                speaks = warp.rank() == 0 && !scratch.is_leaving();
                if warp.rank() == 0 {
                    let left = all.div_ceil(32).min(warps) * width;
                    let mut n = warp.lane();
                    while n < left {
                        mine.take(n < 32, |index| scratch.get(Row::BOTH, column(n, index)));
                        n = instr::opaque(n + 32);
                    }
                    mine.across_lanes(warp, width..32, left.saturating_sub(warp.lane()));
                }
            }
            if speaks && warp.lane() < width {
                deliver(tile * width + warp.lane(), mine.results());
            }
            tile += if together { 1 } else { warps };
        }
    }
}

/// One thread's totals of the copies of a piece.
#[derive(Clone, Copy)]
struct Folding<T: Numeric, O, const PLAIN: bool> {
    operator: O,
    totals: Totals<T>,
}

#[cfg_attr(gpu, inlined)]
impl<T: Numeric, O: Operator<T::Wide>, const PLAIN: bool> Folding<T, O, PLAIN> {
    /// Adds a copy, or if it is the `first`, starts from it.
    fn take(&mut self, first: bool, value: impl Fn(usize) -> T::Wide) {
        each_below!(index in piece_len::<T>(PLAIN) => {
            let value = value(index);
            self.totals[index] = if first { value } else { self.operator.combine(self.totals[index], value) };
        });
    }

    /// Gives the first `lanes.start` lanes the totals of those below `lanes.end`. From the caller on, `ahead`
    /// lanes have totals. Every lane calls it.
    fn across_lanes(&mut self, warp: Lanes, lanes: Range<u32>, ahead: u32) {
        if warp.all_full && lanes.end == 32 {
            // A branch costs more than a shuffle, so every step is taken.
            each_below!(step in 5 => {
                let distance = 1 << step;
                let takes = (lanes.start <= distance) & (distance < ahead) & (warp.lane() + distance < 32);
                each_below!(index in piece_len::<T>(PLAIN) => {
                    let (mine, above) = (self.totals[index], warp.down(self.totals[index], distance, 31));
                    self.totals[index] = if takes { self.operator.combine(mine, above) } else { mine };
                });
            });
            return;
        }
        let (mut distance, last) = (lanes.start, lanes.end.min(warp.size()) - 1);
        while distance < lanes.end {
            let mut above = self.totals;
            each_below!(index in piece_len::<T>(PLAIN) => above[index] = warp.down(above[index], distance, last));
            if distance < ahead && warp.lane() + distance < lanes.end {
                self.take(false, |index| above[index]);
            }
            distance = instr::opaque(2 * distance);
        }
    }

    fn results(self) -> Piece {
        let mut piece = [0; 4];
        each_below!(index in piece_len::<T>(PLAIN) => {
            set_element(&mut piece, index, T::narrow(self.operator.finish(self.totals[index])));
        });
        piece
    }
}
