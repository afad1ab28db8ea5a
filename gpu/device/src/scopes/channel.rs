//! Vectors that pass from some blocks to others, round after round, while the rest of the grid goes on.

use super::{
    collectives::InTeam,
    scope::Blocks,
    vectors::{bytes, declare_bound},
};
use crate::{
    instr::{
        self, Among, ChannelEnd, ChannelUse, Orders, Passing, SharedSpace, Site, each_below,
        position,
    },
    memory::{Index, Slice},
    ops::{Numeric, words},
    protocols::{
        channel::{Made, Reading, Ring},
        counted::Fixed,
        team::Team,
    },
    tuning::channel_batch,
};
use bytemuck::Pod;
use core::{marker::PhantomData, ops::Range};

/// Who meets in the [`Grid`](crate::Grid) or the [`Crews`](crate::Crews), which have all the blocks, and so make channels.
/// Only its crew sends and receives for a block on a channel that the crews have made.
pub trait AllBlocks: MakesChannels {}

impl<Who: MakesChannels> AllBlocks for Who {}

pub(crate) trait MakesChannels: InTeam {
    fn channels(&mut self) -> (&mut Team, &mut Made);
}

#[cfg_attr(gpu, inlined)]
impl<Who: AllBlocks> Blocks<Who> {
    /// Makes a channel of `len` elements, which any blocks send, and the blocks of the ranks `to` receive. Every thread of
    /// the grid calls it, with the same arguments. It ends with a [`sync`](Self::sync). `T` has at most 32 bytes.
    ///
    /// # Panics
    /// If there are no such blocks, or the launch's channels would take more than 32 MiB. This takes 32 bytes for every
    /// four of the vector's.
    #[track_caller]
    pub fn channel<T: Pod>(&mut self, len: usize, to: Range<u32>) -> Channel<T> {
        const { words::check::<T>() };
        let (site, readers) = (Site::here("grid.channel"), self.run_of(to));
        self.0.team().declare::<T, ()>("channel", len ^ digest(readers), site);
        self.of_elements(len, readers, site)
    }

    /// As [`channel`](Self::channel), for a stencil's halos. Every block receives, and takes elements only of blocks whose
    /// ranks are within `reach` of its own. The first block counts as next to the last.
    #[track_caller]
    pub fn neighbours<T: Pod>(&mut self, len: usize, reach: u32) -> Channel<T> {
        const { words::check::<T>() };
        let (site, blocks) = (Site::here("grid.neighbours"), self.blocks());
        self.0.team().declare::<T, ()>("neighbours", len ^ digest((reach, 0)), site);
        let reach = reach.min(blocks / 2);
        let readers = ((position::block() + blocks - reach) % blocks, blocks.min(2 * reach + 1));
        self.of_elements(len, readers, site)
    }

    /// As [`channel`](Self::channel), for sums, to which each block of the ranks `from` gives a term. Floats have a `bound`
    /// and a resolution, as in [`sum_vector_within`](Self::sum_vector_within).
    ///
    /// # Panics
    /// As those two do. This takes about 1 MiB, and 32 bytes for each element and receiver.
    #[track_caller]
    pub fn sum_channel<T: Numeric>(
        &mut self,
        len: usize,
        from: Range<u32>,
        to: Range<u32>,
        bound: T::Wide,
    ) -> SumChannel<T> {
        let (site, senders, readers) =
            (Site::here("grid.sum_channel"), self.run_of(from), self.run_of(to));
        self.0.team().declare::<T, ()>(
            "sum_channel",
            len ^ digest(readers) ^ digest(senders) >> 1,
            site,
        );
        declare_bound::<T>(self.0.team(), bound, site);
        let ring = Ring::of_sums::<T>(self.0.channels(), len, (senders.1, readers), site);
        SumChannel { ring, senders, fixed: Fixed::within(bound) }
    }

    #[track_caller]
    fn of_elements<T>(&mut self, len: usize, readers: (u32, u32), site: Site) -> Channel<T> {
        Channel {
            ring: Ring::of_elements::<T>(self.0.channels(), len, readers, site),
            element: PhantomData,
        }
    }

    /// The first of these blocks, and their number.
    #[track_caller]
    fn run_of(&self, ranks: Range<u32>) -> (u32, u32) {
        assert!(
            ranks.start < ranks.end && ranks.end <= self.blocks(),
            "a channel's ranks are those of one or more of the grid's blocks"
        );
        (ranks.start, ranks.end - ranks.start)
    }
}

/// For the simulator, which compares the blocks' arguments.
#[cfg_attr(gpu, inline(always))]
fn digest((first, count): (u32, u32)) -> usize {
    (first as usize) << 48 ^ (count as usize) << 33
}

/// Tells the simulator what the caller does with a channel, which carries sums if it has `senders`.
#[cfg_attr(gpu, inline(always))]
fn note(ring: &Ring, senders: Option<(u32, u32)>, site: Site, what: impl FnOnce() -> ChannelUse) {
    let (number, len, readers) = (ring.number, ring.len, ring.readers);
    let first_thread = ring.party().first;
    instr::pass(site, || {
        Passing::OnChannel(ChannelEnd { number, len, readers, senders, first_thread }, what())
    });
}

/// Has the simulator check that the whole block makes this call on one channel.
#[cfg_attr(gpu, inline(always))]
fn declare(ring: &Ring, site: Site) {
    let (_at, party) = (instr::attribute(site), ring.party());
    let crew = Among::Warps { first: party.first / 32, count: party.threads().div_ceil(32) };
    let among = if party.is_crew { crew } else { Among::Block };
    instr::begin_collective::<(), ()>(among, site.what, ring.number as usize);
}

/// Runs `read` in the block's next round of receiving. See [`Ring::receive`].
#[cfg_attr(gpu, inline(always))]
#[track_caller]
fn receive<R>(
    (ring, senders): (&mut Ring, Option<(u32, u32)>),
    fills: Option<(Range<usize>, Range<u64>)>,
    read: impl FnOnce(&Reading<'_>) -> R,
) -> R {
    assert!(is_among(ring.readers), "this block is not among the channel's receivers");
    let (site, only_polls) = (Site::here("channel.receive"), fills.is_some());
    let _at = only_polls.then(|| instr::attribute(site));
    declare(ring, site);
    if let Some((elements, bytes)) = fills {
        note(ring, senders, site, || ChannelUse::Fills(elements, bytes));
    }
    let result = ring.receive((site, only_polls), read);
    note(ring, senders, site, || ChannelUse::HasReceived);
    result
}

/// Whether the caller's block is among so many from a rank, round the end of the grid.
#[cfg_attr(gpu, inline(always))]
fn is_among((first, count): (u32, u32)) -> bool {
    let block = position::block();
    block.wrapping_sub(first) < count || block + position::blocks() - first < count
}

/// A vector that some blocks send and others receive, from [`channel`](Blocks::channel) or [`neighbours`](Blocks::neighbours).
///
/// In each *round*, every sending block calls [`send`](Self::send) once, and every receiving block one of the calls that
/// receive. An element is sent once a round, always by the same block. No other block waits. A sender may be two rounds
/// ahead of its receivers, and then waits for them. A channel **orders memory within the block only**.
///
/// ```
/// use gridsync_device::{Global, Grid, kernel};
///
/// /// Each thread has one number, and replaces it with the mean of those in the two neighbouring blocks.
/// #[kernel]
/// pub unsafe fn smooth(grid: &mut Grid, x: Global<f32>, steps: u32) {
///     let (me, all, width) = (grid.thread_rank(), grid.threads(), grid.block().threads() as usize);
///     let (mut halos, mut value) = (grid.neighbours(all, 1), x.get(me));
///     for _ in 0..steps {
///         halos.send(|out| out.set(me, value));
///         let [before, after] = halos.receive_at([(me + all - width) % all, (me + width) % all]);
///         value = (before + after) / 2.0;
///     }
///     x.set(me, value);
/// }
/// ```
#[derive(Debug)]
pub struct Channel<T> {
    ring: Ring,
    element: PhantomData<T>,
}

#[cfg_attr(gpu, inlined)]
impl<T: Pod> Channel<T> {
    /// Sends the block's elements of the next round: each thread sets any of them in `write`. Every thread of the block
    /// calls it. It ends with a block barrier.
    #[track_caller]
    pub fn send<R>(&mut self, write: impl FnOnce(Sending<'_, Self>) -> R) -> R {
        let (site, result) = (Site::here("channel.send"), write(Sending(self)));
        let _call = instr::promise(Orders::EachBlock);
        declare(&self.ring, site);
        self.ring.await_room(site);
        note(&self.ring, None, site, || ChannelUse::HasSent);
        result
    }

    /// Waits for the next round's elements from `start`, and fills `into` with them. Every thread of the block calls it,
    /// with the same arguments. It begins and ends with a block barrier.
    ///
    /// # Panics
    /// If they are out of bounds, or the block is not one that receives.
    #[track_caller]
    pub fn receive(&mut self, start: usize, into: Slice<T, SharedSpace>) {
        assert!(start.saturating_add(into.len()) <= self.ring.len as usize, "index out of bounds");
        let (batch, party, len) =
            (channel_batch(words::count::<T>()), self.ring.party(), into.len() as u32);
        receive(
            (&mut self.ring, None),
            Some((start..start + into.len(), bytes(into))),
            |reading| {
                let (mut first, step) = (party.thread(), party.threads());
                while first < len {
                    let offset = |turn: usize| first + turn as u32 * step;
                    let wanted = |turn| (offset(turn) < len, start as u32 + offset(turn));
                    let (passed, values) = reading.poll::<T, { channel_batch(1) }>(batch, wanted);
                    each_below!(turn in channel_batch(1) => if turn < batch && offset(turn) < len {
                        // SAFETY: in bounds.
                        unsafe { into.set_unchecked(offset(turn) as usize, values[turn]) };
                    });
                    first = if passed { instr::opaque(first + batch as u32 * step) } else { len };
                }
            },
        );
    }

    /// As [`receive`](Self::receive), into registers: each thread gets the elements at its own `indices`, of which there
    /// are at most 16.
    #[track_caller]
    #[must_use]
    pub fn receive_at<const N: usize>(&mut self, indices: [impl Index; N]) -> [T; N] {
        let indices = checked(&self.ring, indices.map(Some));
        receive((&mut self.ring, None), None, |reading| Receiving(reading, &()).elements(indices))
    }

    /// As [`receive`](Self::receive), where each thread [gets](Receiving::get) any elements in `read`, and can work on them
    /// there before the closing barrier.
    #[track_caller]
    pub fn receive_with<R>(&mut self, read: impl FnOnce(Receiving<'_, Self>) -> R) -> R {
        let channel = Self { ..*self };
        receive((&mut self.ring, None), None, |reading| read(Receiving(reading, &channel)))
    }
}

/// A vector of sums, from [`sum_channel`](Blocks::sum_channel). It has the rounds of a [`Channel`], and in each, every sending block gives
/// every element one term. The sums have the same bits on every run.
#[derive(Debug)]
pub struct SumChannel<T> {
    ring: Ring,
    senders: (u32, u32),
    fixed: Fixed<T>,
}

#[cfg_attr(gpu, inlined)]
impl<T: Numeric> SumChannel<T> {
    /// As [`Channel::send`], for the block's terms.
    ///
    /// # Panics
    /// If the block is not one that sends.
    #[track_caller]
    pub fn send<R>(&mut self, write: impl FnOnce(Sending<'_, Self>) -> R) -> R {
        assert!(is_among(self.senders), "this block is not among the channel's senders");
        let (site, result) = (Site::here("channel.send"), write(Sending(self)));
        let _call = instr::promise(Orders::EachBlock);
        declare(&self.ring, site);
        self.ring.await_room(site);
        note(&self.ring, Some(self.senders), site, || ChannelUse::HasSent);
        result
    }

    /// Waits for all the next round's sums, and fills `into` with them, as [`Channel::receive`] does.
    ///
    /// # Panics
    /// If `into` has another length than the channel, or the block is not one that receives.
    #[track_caller]
    pub fn receive(&mut self, into: Slice<T, SharedSpace>) {
        assert!(into.len() == self.ring.len as usize, "a channel's sums are received whole");
        let (fixed, senders) = (self.fixed, self.senders);
        receive((&mut self.ring, Some(senders)), Some((0..into.len(), bytes(into))), |reading| {
            reading.collect((into, fixed), senders.1)
        });
    }

    /// As [`Channel::receive_with`]. A block gets a sum at most once in a round, and only if it has in all earlier rounds.
    #[track_caller]
    pub fn receive_with<R>(&mut self, read: impl FnOnce(Receiving<'_, Self>) -> R) -> R {
        let channel = Self { ..*self };
        receive((&mut self.ring, Some(self.senders)), None, |reading| {
            read(Receiving(reading, &channel))
        })
    }
}

/// The round that a block is receiving on the channel `C`. Every lane of a warp calls its methods together, each with its own
/// indices.
#[derive(Debug)]
pub struct Receiving<'round, C>(&'round Reading<'round>, &'round C);

/// Whether each element is wanted, and its index.
#[cfg_attr(gpu, inline(always))]
#[track_caller]
fn checked<const N: usize>(ring: &Ring, indices: [Option<impl Index>; N]) -> [(bool, u32); N] {
    const { assert!(N <= 16, "a thread takes at most 16 elements at once") };
    let (mut wanted, mut in_bounds) = ([(false, 0); N], true);
    each_below!(turn in N => if let Some(index) = indices[turn] {
        in_bounds &= index.to_usize() < ring.len as usize;
        wanted[turn] = (true, index.to_usize() as u32);
    });
    assert!(in_bounds, "index out of bounds");
    wanted
}

#[cfg_attr(gpu, inlined)]
impl<C> Receiving<'_, C> {
    /// Runs `poll`, which waits for the elements that are `wanted`.
    fn wait<R>(
        &self,
        wanted: &[(bool, u32)],
        senders: Option<(u32, u32)>,
        poll: impl FnOnce() -> R,
    ) -> R {
        let (Reading { ring, site, .. }, _at) = (self.0, instr::attribute(self.0.site));
        instr::begin_collective::<(), ()>(Among::Warp, "get", 0);
        for &(_, index) in wanted.iter().filter(|wanted| wanted.0) {
            note(ring, senders, *site, || ChannelUse::Wants(index as usize));
        }
        self.0.timed(poll)
    }

    fn elements<T: Pod, const N: usize>(&self, wanted: [(bool, u32); N]) -> [T; N] {
        self.wait(&wanted, None, || self.0.poll(N, |turn| wanted[turn]).1)
    }
}

#[cfg_attr(gpu, inlined)]
impl<T: Pod> Receiving<'_, Channel<T>> {
    /// Waits for the elements at `indices`, of which there are at most 16. `None` gives zero. If the wait fails, the values
    /// are arbitrary, and the block ends at the closing barrier.
    ///
    /// # Panics
    /// If one is out of bounds.
    #[track_caller]
    #[must_use]
    pub fn get<const N: usize>(&self, indices: [Option<impl Index>; N]) -> [T; N] {
        self.elements(checked(&self.0.ring, indices))
    }
}

#[cfg_attr(gpu, inlined)]
impl<T: Numeric> Receiving<'_, SumChannel<T>> {
    /// The same for sums, of which there are at most 8 if they are integers of 64 bits.
    #[track_caller]
    #[must_use]
    pub fn get<const N: usize>(&self, indices: [Option<impl Index>; N]) -> [T; N] {
        let (wanted, &SumChannel { fixed, senders, .. }) = (checked(&self.0.ring, indices), self.1);
        // A sum has two addresses. Opaque, so that they are worked out before each wait, and take no registers meanwhile.
        let wanted = wanted.map(|(is_wanted, index)| (is_wanted, instr::opaque(index)));
        self.wait(&wanted, Some(senders), || {
            self.0.poll_sums((fixed, senders.1), |turn| wanted[turn])
        })
    }
}

/// The round that a block is sending on the channel `C`. Any thread calls its methods alone.
#[derive(Debug)]
pub struct Sending<'channel, C>(&'channel C);

impl<T: Pod> Sending<'_, Channel<T>> {
    /// Sends element `index`.
    ///
    /// # Panics
    /// If it is out of bounds.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn set(&self, index: impl Index, value: T) {
        let (_at, ring, index) =
            (instr::attribute(Site::here("channel.send")), &self.0.ring, index.to_usize());
        assert!(index < ring.len as usize, "index out of bounds");
        note(ring, None, Site::here("channel.send"), || ChannelUse::Puts(index));
        ring.put(index as u32, value);
    }
}

impl<T: Numeric> Sending<'_, SumChannel<T>> {
    /// Gives element `index` the block's term.
    ///
    /// # Panics
    /// If it is out of bounds, or the term is past the bound, or is not finite.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn add(&self, index: impl Index, term: T) {
        self.add_each([Some(index)], [term]);
    }

    /// The same for up to 16 elements, sooner than one by one. A term whose index is `None` is left out.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn add_each<const N: usize>(&self, indices: [Option<impl Index>; N], terms: [T; N]) {
        let (site, &SumChannel { ref ring, senders, fixed }) = (Site::here("channel.send"), self.0);
        let (_at, wanted) = (instr::attribute(site), checked(ring, indices));
        each_below!(turn in N => if wanted[turn].0 {
            note(ring, Some(senders), site, || ChannelUse::Puts(wanted[turn].1 as usize));
        });
        ring.add(fixed, wanted, terms);
    }
}
