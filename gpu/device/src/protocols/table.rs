//! The tables through which blocks exchange values.
//!
//! Each 32-bit word of a value is written in one 64-bit access together with the round's tag, so it
//! needs no fence. Two tables take turns: a block writes round r + 2 only after reading every block's
//! r + 1, which each wrote after reading r.
//!
//! Tags carry over from launch to launch and only grow, so an old slot never matches. Before they
//! would wrap, the blocks clear their slots between two barriers, and start again from 1. Groups use
//! their own columns and count their own tags, and the grid goes on from the highest.

use super::{annex, counter::Counters};
use crate::{
    abi::{
        Awaited, Launch, MAX_WORDS, Wait,
        workspace::{self, RELAY_SLOTS, ROUND, TABLE_SLOTS, VECTOR_SLOTS},
    },
    instr::{Arithmetic, Party, Relaxed, Release, position},
    memory::{Atomic, Indices, scratch::Header},
    ops::words,
    wait::Waiter,
};
use bytemuck::Pod;

/// Slot `index` of the two tables together.
#[cfg_attr(gpu, inline(always))]
fn slot(workspace: u64, index: u32) -> Atomic<u64> {
    // SAFETY: within the workspace, by `Method::suits`, and only accessed through this function.
    unsafe { Atomic::at(workspace + workspace::TABLES + 8 * u64::from(index)) }
}

/// The tag of the last all-reduce.
#[cfg_attr(gpu, inline(always))]
pub(super) fn tag_word(workspace: u64) -> Atomic<u32> {
    // SAFETY: the launcher provides the word, and it is only accessed through this function.
    unsafe { Atomic::at(workspace + workspace::TAG) }
}

/// One round's table: a row for each word of each copy, and a column for each block.
#[derive(Clone, Copy)]
pub(super) struct Table {
    workspace: u64,
    pub(super) tag: u32,
    /// The first column's slot in the first row.
    origin: u32,
    pub(super) columns: u32,
    pitch: u32,
    pub(super) copies: u32,
}

#[cfg_attr(gpu, inlined)]
impl Table {
    /// The table for values of `T` among the blocks that `wait` is for.
    pub(super) fn new<T>(launch: &Launch, wait: Wait, tag: u32) -> Self {
        Self {
            workspace: launch.workspace,
            tag,
            origin: (tag & 1) * TABLE_SLOTS + wait.first,
            columns: wait.blocks,
            pitch: workspace::pitch(position::blocks()),
            copies: (launch.method.table_copies
                / const { words::count::<T>().next_power_of_two() as u32 })
            .max(1),
        }
    }

    /// The first level of a relay: one copy of the `1 << log2` columns that hold `rank`'s.
    pub(super) fn around(self, rank: u32, log2: u32) -> Self {
        let first = rank >> log2 << log2;
        Self {
            origin: self.origin + first,
            columns: (self.columns - first).min(1 << log2),
            copies: 1,
            ..self
        }
    }

    /// The second level, with a column for each `1 << log2` blocks. Only the grid has one.
    pub(super) fn of_relays(self, log2: u32) -> Self {
        let columns = ((self.columns - 1) >> log2) + 1;
        Self {
            origin: self.origin + TABLE_SLOTS - RELAY_SLOTS,
            columns,
            pitch: workspace::pitch(columns),
            ..self
        }
    }

    pub(super) fn slot<T>(self, copy: u32, word: usize, rank: u32) -> Atomic<u64> {
        let row = copy * words::count::<T>() as u32 + word as u32;
        slot(self.workspace, self.origin + row * self.pitch + rank)
    }

    /// One column's value, if it has all come.
    pub(super) fn read<T: Pod>(self, copy: u32, column: u32) -> Option<T> {
        let mut stale = 0;
        let value = words::assemble(|word| {
            let seen = self.slot::<T>(copy, word, column).read::<Relaxed>();
            stale |= (seen >> 32) as u32 ^ self.tag;
            seen as u32
        });
        (stale == 0).then_some(value)
    }

    /// Writes the block's slot in one copy, if there is such a copy. The tag makes the new word the
    /// larger, and under polling a `red` lands sooner than a store.
    pub(super) fn publish<T: Pod, const ORDERED: bool>(self, copy: u32, rank: u32, total: T) {
        if copy >= self.copies {
            return;
        }
        for word in 0..words::count::<T>() {
            let tagged = u64::from(self.tag) << 32 | u64::from(words::word(total, word));
            let slot = self.slot::<T>(copy, word, rank);
            if ORDERED && word == 0 {
                // Release: publishes what the block wrote before its last barrier. Pairs with the
                // fence in `Team::gather` or `Team::relay`.
                slot.combine::<Release>(Arithmetic::Max, tagged);
            } else {
                slot.combine::<Relaxed>(Arithmetic::Max, tagged);
            }
        }
    }
}

/// Happens once in 2³² rounds. Thread 0 of each of the team's blocks does it, while the rest wait at
/// the barrier. False if a wait failed. The arguments are all scalars, so a caller needs no stack.
#[cold]
#[inline(never)]
pub(super) fn clear_slots(
    (workspace, mailbox): (u64, u64),
    (deadline_ns, vector_slots): (u64, u32),
    (awaited, round): (Awaited, u32),
    (first, blocks): (u32, u32),
) -> bool {
    let header = Header { workspace, mailbox, deadline_ns, must_trap: 0 };
    // The caller is the first thread of its party.
    let party = Party { is_crew: false, first: position::thread() };
    let waiter = Waiter { party, ..Waiter::without_handle(header) };
    let (wait, rank) = (Wait { awaited, round, first, blocks }, position::block() - first);
    let mut counters = Counters::single(workspace, wait, 1);
    counters.party = party;
    let count = counters.resume(rank);
    let cross = |rounds: u32| {
        counters.signal(rank, blocks, || false);
        counters.poll(rank, count.wrapping_add(rounds * ROUND), &waiter, wait)
    };
    // The first barrier ends all use of the old slots. The second precedes any use of the new.
    if !cross(1) {
        return false;
    }
    // The grid clears every slot, as another launch may have another shape. In a group, each block
    // clears its column of the one copy.
    let whole = matches!(awaited, Awaited::Grid);
    let pitch = workspace::pitch(position::blocks());
    let (step, end) = if whole { (blocks, TABLE_SLOTS) } else { (pitch, MAX_WORDS as u32 * pitch) };
    for index in Indices::new(position::block(), step, end as usize) {
        slot(workspace, index as u32).write::<Relaxed>(0);
        slot(workspace, TABLE_SLOTS + index as u32).write::<Relaxed>(0);
    }
    // The same for the tagged buffers of vectors, of which each block of a group has a stretch.
    let vectors = annex::vectors_if_any(mailbox);
    let (start, step, end) = match position::block() * vector_slots {
        _ if vectors == 0 => (0, 1, 0),
        _ if whole => (rank, blocks, VECTOR_SLOTS),
        start => (start, 1, start + vector_slots),
    };
    for index in Indices::new(start, step, end as usize) {
        for buffer in 0..2 {
            let offset = workspace::VECTORS + 8 * (buffer * u64::from(VECTOR_SLOTS) + index as u64);
            // SAFETY: within the annex, where every access is atomic and of this size.
            unsafe { Atomic::<u64>::at(vectors + offset) }.write::<Relaxed>(0);
        }
    }
    if whole && rank == 0 {
        tag_word(workspace).write::<Relaxed>(0);
    }
    cross(2)
}
