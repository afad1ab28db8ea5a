//! The buffers through which blocks exchange vectors, and the polling of them.
//!
//! A round has two buffers. In the *tagged* one, each 32-bit word is written in one 64-bit access with the
//! round's tag, as in the [tables](super::table). It needs no fence, and takes one trip through the L2 cache.
//! The *plain* one holds bare words, which are read after a barrier: half the bytes, and a second trip.
//!
//! Odd and even tags have buffers of their own. No block ends a round before it has heard from every block
//! in that round, and a block speaks only after it has ended the round before. So when a block writes round
//! r + 2, nobody is still reading r. One that has nothing to send speaks by an *ack*: a tagged word with no data.
//!
//! Each block brings an equal stretch of every buffer to its team, so groups never meet. The grid's rounds never
//! overlap with a group's, so it may use all of a buffer.

use super::{annex, team::Team};
use crate::{
    abi::{Annex, Launch, Wait, workspace},
    instr::{self, Arithmetic, GlobalSpace, GpuScope, Relaxed, each_below},
    memory::Atomic,
    tuning::{LONG_VECTOR_BATCH, SHORT_VECTOR_BATCH, VECTOR_BATCH},
};
use bytemuck::Pod;
use core::ops::Range;

/// What one load brings: two tagged words, or four plain ones.
pub(super) type Piece = [u32; 4];

/// The words in a piece.
#[cfg_attr(gpu, inline(always))]
pub(super) const fn piece_words(plain: bool) -> u32 {
    if plain { 4 } else { 2 }
}

/// The elements in a piece.
#[cfg_attr(gpu, inline(always))]
pub(super) const fn piece_len<T>(plain: bool) -> usize {
    4 * piece_words(plain) as usize / size_of::<T>()
}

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

/// Whether `first + offset` is below `end`, in a form that drops a turn which constants rule out.
#[cfg_attr(gpu, inline(always))]
fn is_below(first: u32, offset: u32, end: u32) -> bool {
    first < end.saturating_sub(offset)
}

/// One round's buffers, as far as they are the team's.
#[derive(Clone, Copy, Debug)]
pub(super) struct Wire {
    tagged: u64,
    plain: u64,
    tag: u32,
}

#[cfg_attr(gpu, inlined)]
impl Wire {
    fn new(launch: &Launch, wait: Wait, tag: u32) -> Self {
        let first = (tag & 1) * workspace::VECTOR_SLOTS + wait.first * launch.method.vector_slots;
        let start = annex::address(launch, Annex::Vectors);
        Self {
            tagged: start + workspace::VECTORS + u64::from(8 * first),
            plain: start
                + workspace::PLAIN_VECTORS
                + u64::from(4 * workspace::PLAIN_PER_SLOT * first),
            tag,
        }
    }

    /// # Safety
    /// The word is within the team's stretch of that buffer.
    pub(super) unsafe fn send<const PLAIN: bool>(self, index: u32, word: u32) {
        // SAFETY: the caller's contract. Every access to a buffer is atomic, and of one size.
        unsafe {
            if PLAIN {
                Atomic::<u32>::at(self.plain + u64::from(4 * index)).write::<Relaxed>(word);
            } else {
                // A maximum, as nothing orders this before a later round's word, on top of which a store could land.
                let slot = Atomic::<u64>::at(self.tagged + u64::from(8 * index));
                slot.combine::<Relaxed>(
                    Arithmetic::Max,
                    u64::from(self.tag) << 32 | u64::from(word),
                );
            }
        }
    }

    /// If `muted`, its tagged words have a tag that no round has, and so change nothing. It takes no branch.
    pub(super) fn muted_if(self, muted: bool) -> Self {
        Self { tag: if muted { 0 } else { self.tag }, ..self }
    }

    /// As [`send`](Self::send) of the four words of a plain piece.
    ///
    /// # Safety
    /// The same.
    pub(super) unsafe fn send_plain_piece(self, index: u32, piece: Piece) {
        let (address, bits) = (self.plain + u64::from(16 * index), bytemuck::must_cast(piece));
        // SAFETY: the caller's contract.
        unsafe { instr::store_vector::<GlobalSpace, Relaxed, GpuScope>(address, 4, bits) };
    }

    /// Whether all these pieces are this round's.
    fn has_all<const BATCH: usize>(self, seen: [[u64; 2]; BATCH], acked: [u64; 2]) -> bool {
        let differs = |so_far, [low, high]: [u64; 2]| {
            let so_far = instr::or_difference(so_far, (low >> 32) as u32, self.tag);
            instr::or_difference(so_far, (high >> 32) as u32, self.tag)
        };
        // Last load first, or ptxas holds a load back until an earlier one has been checked.
        let mut stale = differs(0, acked);
        each_below!(turn in BATCH => stale = differs(stale, seen[BATCH - 1 - turn]));
        stale == 0
    }

    /// One thread of each block calls it. The acks fill the first tagged pieces.
    pub(super) fn ack(self, rank: u32, blocks: u32) {
        // SAFETY: each block brings at least 16 slots.
        unsafe {
            self.send::<false>(rank, 0);
            if rank + 1 == blocks && blocks % 2 == 1 {
                self.send::<false>(blocks, 0);
            }
        }
    }
}

#[cfg_attr(gpu, inlined)]
impl Team {
    /// The buffers of the round with this tag.
    pub(super) fn wire(&self, tag: u32) -> Wire {
        Wire::new(self.watch.launch(), self.wait, tag)
    }

    /// The slots that the team has in a tagged buffer.
    pub(super) fn slots(&self) -> u32 {
        self.blocks() * self.watch.launch().method.vector_slots
    }

    /// The pieces `origin + n`, for those `n` of `first`, `first + step` and so on that are below `end`, up to
    /// `BATCH`. They are all in flight together. Tagged ones are polled until they have come, and so is the piece
    /// `ack`. If that fails, the block is told to leave, and this gives false beside them. The first poll may be
    /// `apart` from the loop, which makes it sooner.
    ///
    /// # Safety
    /// The pieces are within the team's stretch of that buffer.
    pub(super) unsafe fn fetch<const PLAIN: bool, const BATCH: usize>(
        &self,
        wire: Wire,
        origin: u32,
        (first, step, end): (u32, u32, u32),
        ack: Option<u32>,
        apart: bool,
    ) -> (bool, [Piece; BATCH]) {
        let (buffer, element) = if PLAIN { (wire.plain, 4) } else { (wire.tagged, 8) };
        let start = buffer + u64::from(16 * (origin + first));
        // SAFETY: the caller's contract, with the sizes that are sent.
        let load = |address| unsafe {
            instr::load_vector::<GlobalSpace, Relaxed, GpuScope>(address, element)
        };
        let (address, wanted) = (
            |turn| start + 16 * turn as u64 * u64::from(step),
            |turn| is_below(first, turn as u32 * step, end),
        );
        let mut pieces = [[0; 4]; BATCH];
        if PLAIN {
            each_below!(turn in BATCH => if wanted(turn) { pieces[turn] = bytemuck::must_cast(load(address(turn))) });
            return (true, pieces);
        }

        // What is not wanted counts as having come.
        let at_first = |wanted| [u64::from(if wanted { 0 } else { wire.tag }) << 32; 2];
        let (mut seen, mut acked) = ([[0; 2]; BATCH], at_first(ack.is_some()));
        each_below!(turn in BATCH => seen[turn] = at_first(wanted(turn)));
        let ack_address = wire.tagged + u64::from(16 * ack.unwrap_or(0));
        let passed = self.watch.waiter.until_soon(
            self.wait,
            apart,
            #[inline(always)]
            || {
                each_below!(turn in BATCH => if wanted(turn) { seen[turn] = load(address(turn)) });
                if ack.is_some() {
                    acked = load(ack_address);
                }
                wire.has_all(seen, acked)
            },
        );
        self.watch.leave_unless(passed);
        each_below!(turn in BATCH => pieces[turn] = [seen[turn][0] as u32, seen[turn][1] as u32, 0, 0]);
        (passed, pieces)
    }

    /// Calls `visit` with each element of `range` and its index, in one of the block's threads, where the vector
    /// starts at the piece `origin`. Also waits for the first `acks` pieces. Every thread of the block calls it.
    /// A batch of up to `apart` pieces has its first poll apart.
    ///
    /// # Safety
    /// As for [`fetch`](Self::fetch).
    pub(super) unsafe fn fetch_range<T: Pod, const PLAIN: bool>(
        &self,
        wire: Wire,
        (origin, acks): (u32, u32),
        apart: usize,
        range: Range<u32>,
        mut visit: impl FnMut(usize, T),
    ) {
        let (per, step) = (piece_len::<T>(PLAIN) as u32, self.party().threads());
        // From the length, which the compiler may know where it does not know the ends.
        let len = range.end - range.start;
        let count = if len == 0 { 0 } else { (range.start % per + len).div_ceil(per) };
        let (wanted, thread) =
            (&Wanted { wire, origin, count, acks, apart, range }, self.party().thread());
        let covers = |batch: usize| !PLAIN && count.div_ceil(batch as u32).max(acks) <= step;
        // SAFETY: the caller's contract.
        unsafe {
            // A batch costs instructions for its idle turns too, so a short vector takes a short one.
            if covers(1) {
                self.fetch_batch::<T, PLAIN, 1>(wanted, (thread, thread), visit);
            } else if covers(SHORT_VECTOR_BATCH) {
                self.fetch_batch::<T, PLAIN, SHORT_VECTOR_BATCH>(wanted, (thread, thread), visit);
            } else if covers(LONG_VECTOR_BATCH) && !covers(VECTOR_BATCH) {
                self.fetch_batch::<T, PLAIN, LONG_VECTOR_BATCH>(wanted, (thread, thread), visit);
            } else {
                let (mut first, mut ack) = (thread, thread);
                loop {
                    let passed = self.fetch_batch::<T, PLAIN, VECTOR_BATCH>(
                        wanted,
                        (first, ack),
                        &mut visit,
                    );
                    (first, ack) = (first + VECTOR_BATCH as u32 * step, ack + step);
                    if !(passed & ((first < count) | (ack < acks))) {
                        break;
                    }
                }
            }
        }
    }

    /// The caller's batch of [`fetch_range`](Self::fetch_range) from the piece `first`, and the piece `ack`. False if
    /// the wait failed.
    ///
    /// # Safety
    /// As for [`fetch`](Self::fetch).
    unsafe fn fetch_batch<T: Pod, const PLAIN: bool, const BATCH: usize>(
        &self,
        &Wanted { wire, origin, count, acks, apart, ref range }: &Wanted,
        (first, ack): (u32, u32),
        mut visit: impl FnMut(usize, T),
    ) -> bool {
        let (per, step) = (piece_len::<T>(PLAIN) as u32, self.party().threads());
        // Opaque, or in a loop with several rounds, the addresses of them all stay in registers.
        let (start, first) =
            (range.start / per, if BATCH > 1 { instr::opaque(first) } else { first });
        // SAFETY: the caller's contract.
        let (passed, pieces) = unsafe {
            self.fetch::<PLAIN, BATCH>(
                wire,
                origin + start,
                (first, step, count),
                (ack < acks).then_some(ack),
                BATCH <= apart,
            )
        };
        // Where the compiler knows that the range is of whole pieces, a piece takes one test.
        let whole = (range.start | range.end) % per == 0;
        each_below!(turn in BATCH => if passed & is_below(first, turn as u32 * step, count) {
            each_below!(offset in piece_len::<T>(PLAIN) => {
                // Summed as `usize`, so that the elements' addresses differ by constants.
                let index = ((start + first) * per) as usize + turn * (step * per) as usize + offset;
                if whole | range.contains(&(index as u32)) {
                    visit(index, element(pieces[turn], offset));
                }
            })
        });
        passed
    }
}

/// What a block takes from a round: `range` of a vector that begins at the piece `origin`, which lies in `count`
/// pieces, and the pieces of `acks`.
struct Wanted {
    wire: Wire,
    origin: u32,
    count: u32,
    acks: u32,
    apart: usize,
    range: Range<u32>,
}
