//! A ring of buffers through which some blocks pass a vector to others, round after round.
//!
//! Round r has the tag r, and the buffer r mod 4. The grid clears the ring once, before a barrier.
//!
//! 1. The senders write the round's [tagged](super::tagged) elements, or add to its [counted](super::counted) words.
//! 2. A reader that begins round r writes r − 1 to its *ack*, and polls what it wants.
//! 3. After round r, a sender waits until each of its readers' acks is at least r − 3. Then round r + 1 overwrites nothing
//!    that is unread. The readers are seldom that far behind, so what it read in an earlier round mostly shows that.
//!
//! A slot always has the same sender, so its stores land in order, and the tag may wrap. Sums are never reset: each reader
//! keeps what the words held after their last round.
//!
//! The launch's first short channels have their buffers in the [`near`] lines. Each copy there follows these steps by itself.

use super::{
    annex,
    counted::{Fixed, Place, Words},
    near,
    round::{Round, Voice, each_step},
    tagged::Slots,
    team::Team,
};
use crate::{
    abi::{
        Annex, Wait,
        workspace::{NEAR_CHANNEL_PAGES, PAGE, PITCH},
    },
    instr::{
        self, GlobalSpace, Guarded, Orders, Party, Relaxed, SharedSpace, Site, each_below, position,
    },
    memory::{Atomic, Indices, Slice},
    ops::{Numeric, words},
    tuning::{LONGEST_SPREAD, are_sums_near},
    wait::{Watch, failure},
};
use bytemuck::{Pod, must_cast};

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

/// The channels that a grid has made, and the bytes and the near lines that they take.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Made {
    pub(crate) channels: u32,
    pub(crate) bytes: u32,
    pub(crate) lines: u32,
}

/// A channel's buffers in the [`near`] lines.
#[derive(Clone, Copy, Debug)]
struct Near {
    /// Where those start, and the first that is the channel's.
    address: u64,
    first_line: u32,
    /// Which page of each pair is the nearer.
    pages: u64,
}

#[cfg_attr(gpu, inlined)]
impl Near {
    fn buffer(self, tag: u32) -> u64 {
        self.address + u64::from(tag % DEPTH * near::LINE)
    }

    /// From there to a `byte` of the buffer, in the copy with these `pages`.
    fn offset(self, byte: u32, pages: u64) -> u32 {
        near::offset(self.first_line * near::LINE + byte, pages)
    }
}

/// One thread's end of a channel.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ring {
    watch: Watch,
    pub(crate) number: u32,
    pub(crate) len: u32,
    /// The acks, and after them the buffers.
    address: u64,
    /// If it has these, it uses no others.
    near: Option<Near>,
    /// The blocks that read what the caller's sends: so many from this rank, round the end of the grid.
    pub(crate) readers: (u32, u32),
    /// The rounds so far. They wrap.
    sent: u32,
    received: u32,
    /// The ack of the reader whose number is the thread's rank, as of a recent round. It is loaded a round before it is
    /// needed, so that nothing waits for the load.
    known: u32,
}

#[cfg_attr(gpu, inlined)]
impl Ring {
    /// For `len` elements, of which each takes `each` bytes beyond a `fixed` number. A buffer has so many `lines`, if it may
    /// be near. Every thread of the team calls it.
    #[track_caller]
    fn new(
        (team, made): (&mut Team, &mut Made),
        (len, each, fixed): (usize, u32, u32),
        (readers, lines): ((u32, u32), Option<u32>),
        site: Site,
    ) -> Self {
        let (_at, fixed, launch) =
            (instr::attribute(site), fixed + acks_bytes(), team.watch.launch());
        let room = Annex::Channels.bytes() as u32 - near::BYTES - made.bytes;
        let most = room.saturating_sub(fixed) / each;
        if len > most as usize || fixed > room {
            failure::refuse(launch, team.party(), len, most, site);
        }
        let (start, bytes) = (annex::address(launch, Annex::Channels), fixed + each * len as u32);
        let address = start + u64::from(near::BYTES + made.bytes);
        let lines = lines.filter(|&lines| lines <= near::LINES - made.lines);
        let near = lines.map(|_| Near {
            address: start,
            first_line: made.lines,
            // SAFETY: the launcher provides the tables, and has written them before any kernel that has the annex.
            pages: must_cast(
                NEAR_CHANNEL_PAGES
                    .map(|table| unsafe { instr::near_pages(launch.workspace + table) }),
            ),
        });

        let (thread, threads) = (team.party().thread(), team.party().threads());
        let share = |len: u32| {
            Indices::new(team.rank() * threads + thread, team.blocks() * threads, len as usize)
        };
        // SAFETY: within the annex. Relaxed: the barrier publishes them. Only an earlier launch has used these parts of it.
        let clear = |address| unsafe { Atomic::<u64>::at(address) }.write::<Relaxed>(0);
        share(bytes / 8).for_each(|index| clear(address + 8 * index as u64));
        if let (Some(near), Some(lines)) = (near, lines) {
            for index in share(lines * near::LINE / 8) {
                each_below!(tag in DEPTH as usize => {
                    let word = near.buffer(tag as u32) + u64::from(near.offset(8 * index as u32, 0));
                    clear(word);
                    clear(word + u64::from(PAGE));
                });
            }
        }
        team.sync(site);
        *made = Made {
            channels: made.channels + 1,
            bytes: (made.bytes + bytes).next_multiple_of(PAGE),
            lines: made.lines + lines.unwrap_or(0),
        };
        Self {
            watch: team.watch.after_wait(),
            number: made.channels - 1,
            len: len as u32,
            address,
            near,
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
        // A longer element takes several accesses, whose distance would differ there.
        let lines = (words::count::<T>() <= 2)
            .then(|| (each / DEPTH).wrapping_mul(len as u32).div_ceil(near::LINE));
        Self::new(grid, (len, each, 32 * each), (readers, lines), site)
    }

    /// The buffers share some pages. After those, each reader keeps its last sums.
    #[track_caller]
    pub(crate) fn of_sums<T: Numeric>(
        grid: (&mut Team, &mut Made),
        len: usize,
        (senders, readers): (u32, (u32, u32)),
        site: Site,
    ) -> Self {
        let (per, most) = (
            Fixed::<T>::WORDS as u32,
            4 * Self::SUM_LAP * Words::IN_ROW / Fixed::<T>::WORDS as u32,
        );
        if len > most as usize {
            failure::refuse(grid.0.watch.launch(), grid.0.party(), len, most, site);
        }
        let words = len as u32 * per;
        let lines = are_sums_near(words, senders, readers.1).then(|| words.div_ceil(Words::IN_ROW));
        Self::new(
            grid,
            (len, readers.1.max(1) * DEPTH * 8 * per, Self::sum_bytes(words)),
            (readers, lines),
            site,
        )
    }

    /// The lines after which a buffer of sums goes round its pages again.
    const SUM_LAP: u32 = 1024;

    fn sum_bytes(words: u32) -> u32 {
        words.div_ceil(Words::IN_ROW).min(Self::SUM_LAP) * PITCH
    }

    /// The threads of a block that send and receive.
    pub(crate) fn party(&self) -> Party {
        self.watch.scratch.party
    }

    fn buffers(&self) -> u64 {
        self.address + u64::from(acks_bytes())
    }

    /// Calls `write` with the pages of each copy.
    fn each_copy(&self, mut write: impl FnMut(u64)) {
        write(0);
        if self.near.is_some() {
            write(u64::MAX);
        }
    }

    /// The pages of the copy that the caller polls.
    fn polled(&self) -> u64 {
        self.near.map_or(0, |near| near.pages)
    }

    fn slots<T>(&self, tag: u32) -> Slots {
        let first = tag % DEPTH * self.len.next_multiple_of(32) * words::count::<T>() as u32;
        let address =
            self.near.map_or(self.buffers() + u64::from(8 * first), |near| near.buffer(tag));
        // SAFETY: `of_elements` made room, and the users keep within the length.
        unsafe {
            Slots::new(address, tag, (if words::count::<T>() % 2 == 0 { 64 } else { 32 }, true))
        }
    }

    /// The first slot of an element, in the copy with these `pages`.
    fn slot<T>(&self, index: u32, pages: u64) -> u32 {
        self.near
            .map_or(slot_of::<T>(index), |near| near.offset(8 * slot_of::<T>(index), pages) / 8)
    }

    fn words<T: Numeric>(&self, tag: u32, pages: u64) -> Words {
        let address = self.buffers() + u64::from(tag % DEPTH * Words::SET);
        let spread = self.len * Fixed::<T>::WORDS as u32 <= LONGEST_SPREAD;
        // SAFETY: `of_sums` made room, and the users keep within the length.
        unsafe {
            match self.near {
                Some(near) => Words::new(near.buffer(tag), near.first_line, Place::Near { pages }),
                None => Words::new(address, 0, Place::Laps { of: Self::SUM_LAP, spread }),
            }
        }
    }

    fn ack(address: u64, block: u32) -> Atomic<u32> {
        // SAFETY: `new` made room, and after the barrier there every access is of this size.
        unsafe { Atomic::at(address + u64::from(ACK * block)) }
    }

    /// Step 1, for the element `index`, which is in bounds.
    pub(crate) fn put<T: Pod>(&self, index: u32, value: T) {
        let (slots, voice) =
            (self.slots::<T>(self.sent.wrapping_add(1)), Voice::of(self.watch.scratch));
        self.each_copy(|pages| slots.store(voice, self.slot::<T>(index, pages), value));
    }

    /// Step 1, for terms of the elements that are `wanted`, which are in bounds.
    #[track_caller]
    pub(crate) fn add<T: Numeric, const N: usize>(
        &self,
        fixed: Fixed<T>,
        wanted: [(bool, u32); N],
        terms: [T; N],
    ) {
        let (tag, mut are_allowed) = (self.sent.wrapping_add(1), true);
        each_below!(turn in N => are_allowed &= !wanted[turn].0 | fixed.allows(terms[turn]));
        let voice = Voice::of(self.watch.scratch).only_if(are_allowed);
        each_below!(turn in N => each_below!(word in Fixed::<T>::WORDS => if wanted[turn].0 {
            let index = wanted[turn].1 * Fixed::<T>::WORDS as u32 + word as u32;
            // Relaxed: the count proves the sum beside it, and nothing else.
            self.each_copy(|pages| voice.add::<Relaxed, _>(self.words::<T>(tag, pages).at(index), fixed.term(terms[turn], word) + 1));
        }));
        Fixed::<T>::expect(are_allowed);
    }

    /// Step 3. Every thread of the party calls it.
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
        // Opaque, so that the addresses of the acks take no registers between rounds.
        let (thread, threads) = (instr::opaque(round.party().thread()), round.party().threads());
        let polled = if has_room(self.known) { thread + threads } else { thread };
        each_step(polled..count, threads, count <= threads, |reader| {
            round.until(|| has_room(read(reader)))
        });
        if thread < count && !has_room(self.known.wrapping_sub(1)) {
            self.known = read(thread);
        }
        round.end();
    }

    /// Step 2. Every thread of the party calls it, and polls in `read`. If that `only_polls`, the timeline counts it as
    /// one wait. Otherwise it counts each poll, to which every lane of a warp comes.
    pub(crate) fn receive<R>(
        &mut self,
        (site, only_polls): (Site, bool),
        read: impl FnOnce(&Reading<'_>) -> R,
    ) -> R {
        let done = self.received;
        self.received = done.wrapping_add(1);
        let ring = *self;
        let mut round =
            Round::new(&mut self.watch, Wait::numbered(ring.number), ring.received, site);
        round.by_warps = !only_polls;
        // For the simulator, to which anything else that `read` does is the kernel's own.
        let call = || (instr::attribute(site), instr::promise(Orders::EachBlock));
        {
            let _call = call();
            round.party().barrier();
            if round.party().is_last() {
                // Relaxed and opaque: see `await_room`.
                Self::ack(ring.address, instr::opaque(position::block())).write::<Relaxed>(done);
            }
            if only_polls {
                round.listen();
            }
            round.hold(instr::cycles(), 0);
        }
        let result = read(&Reading { round: &round, ring, site });
        let _call = call();
        round.end();
        result
    }
}

/// A round that a block is reading.
#[derive(Debug)]
pub(crate) struct Reading<'a> {
    round: &'a Round<'a>,
    pub(crate) ring: Ring,
    pub(crate) site: Site,
}

#[cfg_attr(gpu, inlined)]
impl Reading<'_> {
    /// Runs `poll` as a wait of the timeline.
    pub(crate) fn timed<R>(&self, poll: impl FnOnce() -> R) -> R {
        let waiting = self.ring.watch.begin_wait(self.round.wait, self.site);
        let result = poll();
        waiting.end_after_load();
        result
    }

    /// As [`Slots::poll`], for elements that are in bounds.
    pub(crate) fn poll<T: Pod, const N: usize>(
        &self,
        turns: usize,
        wanted: impl Fn(usize) -> (bool, u32),
    ) -> (bool, [T; N]) {
        let slots = self.ring.slots::<T>(self.round.tag);
        slots.poll(self.round, turns, |turn| {
            (wanted(turn).0, self.ring.slot::<T>(wanted(turn).1, self.ring.polled()))
        })
    }

    /// The same for sums of `terms` terms.
    pub(crate) fn poll_sums<T: Numeric, const N: usize>(
        &self,
        (fixed, terms): (Fixed<T>, u32),
        wanted: impl Fn(usize) -> (bool, u32),
    ) -> [T; N] {
        const { assert!(N * Fixed::<T>::WORDS <= 16, "a thread waits for at most 16 words at once") };
        let (per, mut sums) = (Fixed::<T>::WORDS, [T::zeroed(); N]);
        let word =
            |turn| (wanted(turn / per).0, wanted(turn / per).1 * per as u32 + (turn % per) as u32);
        let words = self.ring.words::<T>(self.round.tag, self.ring.polled());
        let (_, added) = words.poll::<16>(self.round, (N * per, terms), word, self.kept::<T>());
        each_below!(turn in N => sums[turn] = fixed.total([added[per * turn], added[per * turn + per - 1]]));
        sums
    }

    /// Fills a vector of the channel's length with sums of `terms` terms. Every thread of the party calls it.
    pub(crate) fn collect<T: Numeric>(&self, into: (Slice<T, SharedSpace>, Fixed<T>), terms: u32) {
        self.ring.words::<T>(self.round.tag, self.ring.polled()).collect(
            self.round,
            into,
            terms,
            self.kept::<T>(),
        );
    }

    /// A read and a write of what the block last saw in a word of this round's buffer.
    fn kept<T: Numeric>(&self) -> (impl Fn(u32) -> u64, impl Fn(u32, u64)) {
        let (ring, len) = (&self.ring, self.ring.len * Fixed::<T>::WORDS as u32);
        let own = ((position::block() - ring.readers.0) * DEPTH + self.round.tag % DEPTH) * len;
        let start = ring.buffers() + u64::from(Ring::sum_bytes(len) + 8 * own);
        let at = move |index: u32| start + u64::from(8 * index);
        // SAFETY: `of_sums` made room. Only this block accesses the words, all in this way, with a barrier between rounds.
        unsafe {
            (
                move |index| instr::read::<u64, GlobalSpace, Guarded>(at(index), 8),
                move |index, word| instr::write::<u64, GlobalSpace, Guarded>(at(index), 8, word),
            )
        }
    }
}
