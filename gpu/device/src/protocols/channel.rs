//! A ring of buffers through which some blocks pass a vector to others, round after round.
//!
//! Round r has the tag r, and the buffer r mod 4. The grid clears the ring once, before a barrier.
//!
//! 1. The senders write the round's [tagged](super::tagged) elements, or add to its [counted](super::counted) words.
//! 2. A reader that begins round r writes r − 1 to its *ack*, and polls what it wants.
//! 3. After round r, a sender waits until each of its readers' acks is at least r − 3. Then round r + 1 overwrites nothing
//!    that is unread. The readers are seldom that far behind, so what it read a round before mostly shows that.
//!
//! A slot always has the same sender, so its stores land in order, and the tag may wrap. Sums are never reset: each reader
//! keeps what the words held after their last round.

use super::{
    annex,
    counted::{Fixed, Words},
    round::{Round, Voice, each_step},
    tagged::Slots,
    team::Team,
};
use crate::{
    abi::{Annex, Wait, workspace::PAGE},
    instr::{self, GlobalSpace, Plain, Relaxed, SharedSpace, Site, position},
    memory::{Atomic, Indices, Slice},
    ops::{Numeric, words},
    wait::{Watch, failure},
};
use bytemuck::Pod;

const DEPTH: u32 = 4;
/// The bytes from one block's ack to the next.
const ACK: u32 = 32;

#[cfg_attr(gpu, inline(always))]
fn acks_bytes() -> u32 {
    (ACK * position::blocks()).next_multiple_of(256)
}

/// The first slot of an element. The first words or pairs of 32 elements stand together, then their second, and so on.
#[cfg_attr(gpu, inline(always))]
fn slot_of<T>(index: u32) -> u32 {
    index / 32 * 32 * words::count::<T>() as u32 + index % 32 * (2 - words::count::<T>() as u32 % 2)
}

/// The channels that a grid has made, and the bytes that they take.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Made {
    channels: u32,
    bytes: u32,
}

/// One thread's end of a channel.
#[derive(Debug)]
pub(crate) struct Ring {
    watch: Watch,
    pub(crate) number: u32,
    pub(crate) len: u32,
    /// The acks, and after them the buffers.
    address: u64,
    /// The blocks that read what the caller's sends: so many from this rank, round the end of the grid.
    pub(crate) readers: (u32, u32),
    /// The rounds so far. They wrap.
    sent: u32,
    received: u32,
    /// The ack of the reader whose number is the thread's rank, as of the last round. Nothing has waited for its load.
    known: u32,
}

#[cfg_attr(gpu, inlined)]
impl Ring {
    /// For `len` elements, of which each takes `each` bytes beyond a `fixed` number. Every thread of the grid calls it.
    #[track_caller]
    fn new(
        (team, made): (&mut Team, &mut Made),
        (len, each, fixed): (usize, u32, u32),
        readers: (u32, u32),
        site: Site,
    ) -> Self {
        let (_at, fixed) = (instr::attribute(site), fixed + acks_bytes());
        let room = Annex::Channels.bytes() as u32 - made.bytes;
        let most = room.saturating_sub(fixed) / each;
        if len > most as usize || fixed > room {
            failure::refuse(team.watch.launch(), team.party(), len, most, site);
        }
        let (address, bytes) = (
            annex::address(team.watch.launch(), Annex::Channels) + u64::from(made.bytes),
            fixed + each * len as u32,
        );
        // Relaxed: the barrier publishes them. Only an earlier launch has used this part of the annex.
        for index in
            Indices::new(position::grid_thread(), position::grid_threads(), bytes as usize / 8)
        {
            // SAFETY: within the annex.
            unsafe { Atomic::<u64>::at(address + 8 * index as u64) }.write::<Relaxed>(0);
        }
        team.sync(site);
        *made = Made {
            channels: made.channels + 1,
            bytes: (made.bytes + bytes).next_multiple_of(PAGE),
        };
        Self {
            watch: team.watch,
            number: made.channels - 1,
            len: len as u32,
            address,
            readers,
            sent: 0,
            received: 0,
            known: 0,
        }
    }

    #[track_caller]
    pub(crate) fn of_elements<T>(
        grid: (&mut Team, &mut Made),
        len: usize,
        readers: (u32, u32),
        site: Site,
    ) -> Self {
        let each = DEPTH * 8 * words::count::<T>() as u32;
        Self::new(grid, (len, each, 32 * each), readers, site)
    }

    /// The buffers share some pages. After those, each reader keeps its last sums.
    #[track_caller]
    pub(crate) fn of_sums<T: Numeric>(
        grid: (&mut Team, &mut Made),
        len: usize,
        readers: (u32, u32),
        site: Site,
    ) -> Self {
        let (per, most) =
            (Fixed::<T>::WORDS as u32, Self::SUM_LINES * 16 / Fixed::<T>::WORDS as u32);
        if len > most as usize {
            failure::refuse(grid.0.watch.launch(), grid.0.party(), len, most, site);
        }
        Self::new(
            grid,
            (len, readers.1.max(1) * DEPTH * 8 * per, Self::sum_pages(len as u32 * per) * PAGE),
            readers,
            site,
        )
    }

    /// The lines of a buffer of sums.
    const SUM_LINES: u32 = Words::SPREAD * PAGE / DEPTH / 128;

    fn sum_pages(words: u32) -> u32 {
        words.div_ceil(4).min(Words::SPREAD)
    }

    fn buffers(&self) -> u64 {
        self.address + u64::from(acks_bytes())
    }

    fn slots<T>(&self, tag: u32) -> Slots {
        let first = tag % DEPTH * self.len.next_multiple_of(32) * words::count::<T>() as u32;
        // SAFETY: `of_elements` made room, and the users keep within the length.
        unsafe {
            Slots::new(
                self.buffers(),
                tag,
                (if words::count::<T>() % 2 == 0 { 64 } else { 32 }, true),
            )
        }
        .skip(first)
    }

    fn words<T: Numeric>(&self, tag: u32) -> Words {
        let address = self.buffers() + u64::from(tag % DEPTH * (PAGE / DEPTH));
        // SAFETY: `of_sums` made room, and the users keep within the length.
        unsafe {
            Words::new((address, PAGE), (0, Self::SUM_LINES), self.len * Fixed::<T>::WORDS as u32)
        }
    }

    fn ack(address: u64, block: u32) -> Atomic<u32> {
        // SAFETY: `new` made room, and after the barrier there every access is of this size.
        unsafe { Atomic::at(address + u64::from(ACK * block)) }
    }

    /// Step 1, for the element `index`, which is in bounds.
    pub(crate) fn put<T: Pod>(&self, index: u32, value: T) {
        self.slots::<T>(self.sent.wrapping_add(1)).store(
            Voice::of(self.watch.scratch),
            slot_of::<T>(index),
            value,
        );
    }

    /// Step 1, for a term of the element `index`, which is in bounds.
    #[track_caller]
    pub(crate) fn add<T: Numeric>(&self, fixed: Fixed<T>, index: u32, value: T) {
        let (words, voice) =
            (self.words::<T>(self.sent.wrapping_add(1)), Voice::of(self.watch.scratch));
        fixed.check(value);
        for word in 0..Fixed::<T>::WORDS {
            // Relaxed: the count proves the sum beside it, and nothing else.
            voice.add::<Relaxed, _>(
                words.at(index * Fixed::<T>::WORDS as u32 + word as u32),
                fixed.term(value, word) + 1,
            );
        }
    }

    /// Step 3. Every thread of the block calls it.
    pub(crate) fn await_room(&mut self, site: Site) {
        let (_at, address, (first, count)) = (instr::attribute(site), self.address, self.readers);
        self.sent = self.sent.wrapping_add(1);
        let mut round = Round::new(&mut self.watch, Wait::numbered(self.number), self.sent, site);
        let has_room = |ack: u32| (self.sent.wrapping_sub(ack) as i32) < DEPTH as i32;
        let read = |reader: u32| {
            let rank = first + reader;
            // Relaxed: the reader's write depends on its reads, and this block's next writes on this read.
            Self::ack(
                address,
                if rank < position::blocks() { rank } else { rank - position::blocks() },
            )
            .read::<Relaxed>()
        };
        round.listen();
        let (thread, threads) = (position::thread(), position::threads());
        let polled = if has_room(self.known) { thread + threads } else { thread };
        each_step(polled..count, threads, count <= threads, |reader| {
            round.until(|| has_room(read(reader)))
        });
        if thread < count {
            self.known = read(thread);
        }
        round.end();
    }

    /// Step 2, up to the polls. Every thread of the block calls it.
    fn begin_reading(&mut self, site: Site) -> Round<'_> {
        let (ack, read) = (Self::ack(self.address, position::block()), self.received);
        self.received = read.wrapping_add(1);
        let mut round =
            Round::new(&mut self.watch, Wait::numbered(self.number), self.received, site);
        round.party().barrier();
        if round.party().is_last() {
            // Relaxed: see `await_room`.
            ack.write::<Relaxed>(read);
        }
        round.listen();
        round.hold(instr::cycles(), 0);
        round
    }

    /// Step 2. Every thread of the block calls it, and polls in `read`.
    pub(crate) fn receive<T: Pod, R>(
        &mut self,
        site: Site,
        read: impl FnOnce(&Reading<'_, '_>) -> R,
    ) -> R {
        let (_at, slots) = (instr::attribute(site), self.slots::<T>(self.received.wrapping_add(1)));
        let round = self.begin_reading(site);
        let result = read(&Reading { round: &round, slots });
        round.end();
        result
    }

    /// Step 2 for sums of `terms` terms. Every thread of a reader calls it, with a vector of the channel's length.
    pub(crate) fn receive_sums<T: Numeric>(
        &mut self,
        into: (Slice<T, SharedSpace>, Fixed<T>),
        terms: u32,
        site: Site,
    ) {
        let (_at, tag, len) = (
            instr::attribute(site),
            self.received.wrapping_add(1),
            self.len * Fixed::<T>::WORDS as u32,
        );
        let own = ((position::block() - self.readers.0) * DEPTH + tag % DEPTH) * len;
        let (words, kept) = (
            self.words::<T>(tag),
            self.buffers() + u64::from(Self::sum_pages(len) * PAGE + 8 * own),
        );
        let kept = |index: u32| kept + u64::from(8 * index);
        // SAFETY: `of_sums` made room, and only this thread accesses the word.
        let before = |index| unsafe { instr::read::<u64, GlobalSpace, Plain>(kept(index), 8) };
        // SAFETY: the same.
        let after =
            |index, word| unsafe { instr::write::<u64, GlobalSpace, Plain>(kept(index), 8, word) };
        let round = self.begin_reading(site);
        words.collect(&round, into, terms, (before, after));
        round.end();
    }
}

/// A round of elements that a block is reading.
pub(crate) struct Reading<'a, 'watch> {
    round: &'a Round<'watch>,
    slots: Slots,
}

impl Reading<'_, '_> {
    /// As [`Slots::poll`], for elements that are in bounds.
    #[cfg_attr(gpu, inline(always))]
    pub(crate) fn poll<T: Pod, const N: usize>(
        &self,
        turns: usize,
        wanted: impl Fn(usize) -> (bool, u32),
    ) -> (bool, [T; N]) {
        self.slots.poll(self.round, turns, |turn| (wanted(turn).0, slot_of::<T>(wanted(turn).1)))
    }
}
