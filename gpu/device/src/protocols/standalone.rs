//! The [all-reduce](super::reduce) on a workspace of the user's, for code that keeps nothing from one call to the next.
//!
//! So each call must fetch its [tag](super::tagged), and one word for the whole grid would cost a trip through the L2 cache.
//! Each block therefore has a *note* of its own, which stays in its L1 cache: the last tag, and the grid's size then.
//!
//! A block that sat out a smaller grid has missed some rounds. So the first round of a grid of another size is special:
//! 1. Every block finds that its note is for another size, and takes the tag from a note that block 0 keeps for all.
//! 2. Block 0 erases the notes of the blocks that this grid lacks, so that step 1 holds when they come back.

use super::{
    lanes::Lanes,
    reduce,
    round::Round,
    wrap::{self, OWN_TABLES},
};
use crate::{
    abi::{Annex, Awaited, DEFAULT_DEADLINE_NS, MAX_BLOCKS, Method, Wait, workspace},
    instr::{self, BlockScope, Party, Relaxed, Site, position},
    memory::{
        Atomic, Global, GlobalSpace,
        scratch::{Flag, Row, Scratch},
    },
    ops::Operator,
    wait::{Backoff, Waiter, Watch, alarm},
};
use bytemuck::Pod;
use core::{panic::Location, time::Duration};

/// Byte offsets in the state. A `u32` by which a failure is printed only once,
const CLAIM: u64 = 0;
/// the note for all,
const COMMON_NOTE: u64 = workspace::SPACING;
/// those of the blocks,
const NOTES: u64 = 2 * workspace::SPACING;
/// and the start of a workspace as the launcher's, which the tables follow.
const WORKSPACE: u64 = NOTES + 8 * MAX_BLOCKS as u64;
const _: () = assert!(workspace::TAG < OWN_TABLES && workspace::COUNTER < OWN_TABLES);

/// Below this many blocks, a [`Method`] has one level, and one copy of the table. Any other number is correct.
const FEW_BLOCKS: u32 = 160;

/// An all-reduce for the whole grid, in any kernel, under any launcher.
///
/// Its state is [`BYTES`](Self::BYTES) bytes of global memory that were zeroed once. They then serve launch after launch,
/// of any shape. Under gridsync's launcher, [`Scope::all_reduce`](crate::Scope::all_reduce) is the same protocol, and needs
/// no state.
///
/// A wait that outlasts its deadline prints a line and traps, as at a [`GridBarrier`](crate::GridBarrier).
#[derive(Debug)]
pub struct GridReducer {
    address: u64,
    bytes: u32,
    deadline_ns: u64,
    once_for_each_block: bool,
}

#[cfg_attr(gpu, inlined)]
impl GridReducer {
    /// The size of its state.
    pub const BYTES: usize = (WORKSPACE + OWN_TABLES) as usize + Annex::Tables.bytes();

    /// Every thread of the grid calls it, and none waits.
    ///
    /// # Safety
    /// As for [`from_raw`](Self::from_raw).
    #[track_caller]
    pub unsafe fn new(state: Global<u64>) -> Self {
        // SAFETY: the caller's contract.
        unsafe { Self::from_raw(state.atomic(0).address() as *mut u64, 8 * state.len()) }
    }

    /// The same, for a kernel that is passed pointers.
    ///
    /// # Safety
    /// - `state` points to so many `bytes` of global memory. They were zeroed once, and since then only
    ///   reducers have used them, in one launch at a time, none of which failed.
    /// - There are [`BYTES`](Self::BYTES) or more. A reduction refuses fewer, though it may read a word past them first.
    /// - Every thread of the grid makes the same calls, as the [kernel contract](crate#the-kernel-contract) asks.
    /// - Under gridsync's launcher, no thread of the block has panicked, as a reduction forgets that.
    ///
    /// The blocks must also be resident at once, or the deadline passes.
    pub unsafe fn from_raw(state: *mut u64, bytes: usize) -> Self {
        Self {
            address: state as u64,
            bytes: bytes.try_into().unwrap_or(u32::MAX),
            deadline_ns: DEFAULT_DEADLINE_NS,
            once_for_each_block: false,
        }
    }

    /// The same reducer, whose wait may last this long. That is 10 seconds unless told.
    #[must_use]
    pub fn with_deadline(self, deadline: Duration) -> Self {
        Self { deadline_ns: deadline.as_nanos().try_into().unwrap_or(u64::MAX), ..self }
    }

    /// If `once`, each block brings one value, which all its threads pass.
    #[must_use]
    pub fn once_for_each_block(self, once: bool) -> Self {
        Self { once_for_each_block: once, ..self }
    }

    /// Gives every thread the combination of all their values. **Orders no memory.**
    #[track_caller]
    pub fn all_reduce<T: Pod, O: Operator<T>>(&mut self, value: T, operator: O) -> T {
        let site = Site::here("reducer.all_reduce");
        if (2..FEW_BLOCKS).contains(&position::blocks()) && position::threads() % 32 == 0 {
            return self.reduce(Lanes::current().whole(), value, operator, site);
        }
        // The same code, out of line. The shapes above then pass none of its tests, which no call can hoist from a loop.
        #[inline(never)]
        fn for_any_shape<T: Pod, O: Operator<T>>(
            (address, deadline_ns): (u64, u64),
            (bytes, once_for_each_block): (u32, bool),
            (value, operator): (T, O),
            location: &'static Location<'static>,
        ) -> T {
            let reducer = GridReducer { address, bytes, deadline_ns, once_for_each_block };
            reducer.reduce(
                Lanes::current(),
                value,
                operator,
                Site { location, ..Site::here("reducer.all_reduce") },
            )
        }
        let Self { address, bytes, deadline_ns, once_for_each_block } = *self;
        for_any_shape(
            (address, deadline_ns),
            (bytes, once_for_each_block),
            (value, operator),
            site.location,
        )
    }

    fn reduce<T: Pod, O: Operator<T>>(&self, warp: Lanes, value: T, operator: O, site: Site) -> T {
        let (_at, state, blocks) = (instr::attribute(site), self.address, position::blocks());
        // Relaxed: the note is from an earlier launch, or from before the last call's closing barrier.
        let note = own_note(state, position::block()).read::<Relaxed>();
        let scratch = Scratch::again();
        // Relaxed: the barrier orders it. No thread is still to read a failure, as this one would have seen that too.
        scratch.flag(Flag::Leave).write::<Relaxed>(0);
        if !self.once_for_each_block {
            scratch.deposit(warp, value, operator);
        }
        instr::block_barrier();

        let note = Note::from(note);
        let mut tag = note.next_tag();
        if (self.bytes < Self::BYTES as u32) | (note.blocks != blocks) {
            instr::rarely();
            tag = self.first_tag(note, site);
        }
        // By the last thread, as the first has the most to do.
        if Party::BLOCK.is_last() {
            // Relaxed: a barrier has ended the block's reads of its note. That for all is read as `first_tag` says.
            own_note(state, position::block()).write::<Relaxed>(Note { blocks, tag }.into());
            if position::block() == 0 {
                common_note(state).write::<Relaxed>(Note { blocks, tag }.into());
            }
        }

        let mut waiter = Waiter::without_host(blocks, Backoff::Spin, self.deadline_ns);
        waiter.launch.workspace = state + WORKSPACE;
        waiter.launch.annexes[Annex::Tables as usize] = state + WORKSPACE + OWN_TABLES;
        waiter.launch.method = Method::for_shape(blocks, position::threads());
        if blocks < FEW_BLOCKS {
            // Measured on Hopper. With the launcher's delay the first poll comes too soon, which costs 0.25 µs.
            waiter.launch.method.reduce_delay = 16 + 7 * blocks / 4;
        }
        let mut watch = Watch::new(waiter.launch, scratch);
        watch.waiter = waiter;
        // Not round 1, which would hold its poll back for blocks that are still starting.
        let wait = Wait { awaited: Awaited::Grid, round: 2, first: 0, blocks };
        let round = Round::new(&mut watch, wait, tag, site);
        let total = || {
            if self.once_for_each_block { value } else { scratch.collect_for_all(warp, operator) }
        };
        let (_, result) = reduce::conclude::<T, O, 0>(round, warp, (total, None), operator);
        if scratch.is_leaving() | (tag == u32::MAX) {
            fail_or_wrap(state, self.deadline_ns, site.location);
        }
        result
    }

    /// The tag of the first round in a grid of another size than the block's `note` is for. Every thread calls it.
    fn first_tag(&self, note: Note, site: Site) -> u32 {
        let (state, blocks) = (self.address, position::blocks());
        if (self.bytes < Self::BYTES as u32) | (blocks > MAX_BLOCKS) {
            refuse(state, self.bytes, site.location);
        }
        let mut absent = blocks + position::thread();
        while position::block() == 0 && absent < note.blocks {
            // Relaxed: for a later launch.
            own_note(state, absent).write::<Relaxed>(0);
            absent = instr::opaque(absent + position::threads());
        }
        if position::thread() == 0 {
            // Relaxed: it is the last launch's, or block 0 has begun this round. That cannot end it before this block has
            // spoken, with the tag that this read gives.
            let common = Note::from(common_note(state).read::<Relaxed>());
            let tag = if common.blocks == blocks { common.tag } else { common.next_tag() };
            Scratch::again().put(Row::TAG, 0, tag);
        }
        instr::block_barrier();
        Scratch::again().get(Row::TAG, 0)
    }
}

/// The last tag, and the blocks of the grid that used it.
#[derive(Clone, Copy)]
struct Note {
    blocks: u32,
    tag: u32,
}

#[cfg_attr(gpu, inlined)]
impl Note {
    /// The round with the last tag of all has cleared the tables.
    fn next_tag(self) -> u32 {
        self.tag.wrapping_add(1).max(1)
    }
}

#[cfg_attr(gpu, inlined)]
impl From<u64> for Note {
    fn from(bits: u64) -> Self {
        Self { blocks: (bits >> 32) as u32, tag: bits as u32 }
    }
}

#[cfg_attr(gpu, inlined)]
impl From<Note> for u64 {
    fn from(Note { blocks, tag }: Note) -> Self {
        u64::from(blocks) << 32 | u64::from(tag)
    }
}

#[cfg_attr(gpu, inline(always))]
fn claim(state: u64) -> Atomic<u32> {
    // SAFETY: by the contract of `from_raw`, it is there, and only accessed through this function.
    unsafe { Atomic::at(state + CLAIM) }
}

#[cfg_attr(gpu, inline(always))]
fn common_note(state: u64) -> Atomic<u64> {
    // SAFETY: as above.
    unsafe { Atomic::at(state + COMMON_NOTE) }
}

#[cfg_attr(gpu, inline(always))]
fn own_note(state: u64, block: u32) -> Atomic<u64, GlobalSpace, BlockScope> {
    // SAFETY: as above. In one launch, only one block accesses it: its own, or if there is none, block 0.
    unsafe { Atomic::at(state + NOTES + 8 * u64::from(block.min(MAX_BLOCKS - 1))) }
}

// The arguments of these two are all scalars, so that a caller needs no stack frame.

#[cold]
#[inline(never)]
fn refuse(state: u64, bytes: u32, at: &Location<'_>) -> ! {
    let text = c"gridsync: %s:%u: an all-reduce needs a state of %u bytes and at most %u blocks. It has %u bytes and %u\n";
    alarm::raise(
        claim(state),
        at,
        text,
        [GridReducer::BYTES as u32, MAX_BLOCKS, bytes, position::blocks()],
    )
}

/// Every thread calls it after a round that failed, or else had the last tag of all.
#[cold]
#[inline(never)]
fn fail_or_wrap(state: u64, deadline_ns: u64, at: &Location<'_>) {
    let (blocks, addresses) = (position::blocks(), (state + WORKSPACE, 0));
    let clear = || wrap::clear_slots(addresses, (deadline_ns, 0), (Awaited::Grid, 1), (0, blocks));
    if Scratch::again().is_leaving() || (position::thread() == 0 && !clear()) {
        let text = c"gridsync: %s:%u: block %u waited %u ms in an all-reduce. All %u blocks must be resident at once, and \
                     make the same calls\n";
        alarm::raise(
            claim(state),
            at,
            text,
            [position::block(), (deadline_ns / 1_000_000) as u32, blocks, 0],
        );
    }
    instr::block_barrier();
}
