//! The library's own shared memory, through which a block's collectives pass values.
//!
//! It holds tables with a row for each word of a value, and after them a few single words.

use super::Atomic;
use crate::{
    abi::{BINS, GATHERERS, MAX_WORDS, SCRATCH_WORDS},
    instr::{self, BlockScope, Party, Plain, Relaxed, SharedSpace},
    ops::words,
};
use bytemuck::Pod;

/// One of the tables: its first word, and its number of columns.
#[derive(Clone, Copy)]
pub(crate) struct Row(usize, usize);

impl Row {
    /// What each warp contributes. Written before a collective's first barrier.
    pub(crate) const PARTIALS: Self = Self(0, 32);
    /// What every thread takes away. Written between a collective's two barriers.
    pub(crate) const RESULTS: Self = Self(32 * MAX_WORDS, 32);
    /// The same, with a column for each warp group. One may write while others still read the block's.
    pub(crate) const GROUP_RESULTS: Self = Self(64 * MAX_WORDS, 8);
    /// What each warp that polls has found in other blocks, and then a second value for each. Written as [`RESULTS`](Self::RESULTS) is.
    pub(crate) const GATHERED: Self = Self(FLAGS + 8 + 4 * BINS as usize, 2 * GATHERERS as usize);
    /// What each bin held after its last round, for both turns.
    pub(crate) const BINS: Self = Self(FLAGS + 8, 2 * BINS as usize);
    /// The team's tag, as thread 0 passes it on.
    pub(crate) const TAG: Self = Self(FLAGS + 4, 1);
    /// Thread 0's alone: not zero while [`Flag::Division`] holds. Written whenever that is first set.
    pub(crate) const DIVIDED: Self = Self(FLAGS + 5, 1);
}

/// Four `u64`: the fields of [`Header`].
const HEADER: usize = 72 * MAX_WORDS;
/// Four `u32`: each [`Flag`].
const FLAGS: usize = HEADER + 8;
const _: () = assert!(Row::GATHERED.0 + Row::GATHERED.1 * MAX_WORDS == SCRATCH_WORDS);

/// What code with no handle needs to know of its launch: a panic, or a wait for a condition.
#[derive(Clone, Copy)]
pub(crate) struct Header {
    pub(crate) workspace: u64,
    pub(crate) mailbox: u64,
    pub(crate) deadline_ns: u64,
    pub(crate) must_trap: u64,
}

/// A word that is accessed atomically. The first four are zero when the block begins.
#[derive(Clone, Copy)]
pub(crate) enum Flag {
    /// Not zero once the block must leave the kernel. It then publishes nothing more.
    Leave,
    /// How the block is divided into warp groups, or last was.
    Division,
    /// Not zero once the block has been counted for its `LastBlock`,
    LastBlock,
    /// and for its `Tasks`.
    Tasks,
    /// While a timeline is recorded: the spans that the block has begun.
    Spans = 6,
    /// While the block has a crew: how many of the other threads have ended.
    Ended,
}

/// The scratch memory, and the threads that pass values through it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scratch {
    address: u64,
    pub(crate) party: Party,
}

#[cfg_attr(gpu, inlined)]
impl Scratch {
    /// Every thread calls this at the top of the entry. It takes no branch, so they all write the same
    /// values. It ends with a block barrier, or a slow thread could clear a flag that a fast one has set.
    pub(crate) fn declare(header: Header) -> Self {
        let this = Self { address: instr::declare_scratch(), party: Party::BLOCK };
        // SAFETY: within the array and aligned, and each word is only accessed atomically at this size.
        // Relaxed: the barrier orders them before every read.
        let write = |word, element, bits| unsafe {
            instr::store_vector::<SharedSpace, Relaxed, BlockScope>(this.at(word), element, bits)
        };
        write(HEADER, 8, [header.workspace, header.mailbox]);
        write(HEADER + 4, 8, [header.deadline_ns, header.must_trap]);
        write(FLAGS, 4, [0, 0]);
        instr::fetch_descriptor(header.workspace);
        instr::block_barrier();
        this
    }

    /// For code that has no handle, after the entry has declared it.
    pub(crate) fn again() -> Self {
        Self { address: instr::scratch(), party: Party::BLOCK }
    }

    /// The same memory, for other threads.
    pub(crate) fn of(self, party: Party) -> Self {
        Self { party, ..self }
    }

    pub(crate) fn header(self) -> Header {
        // SAFETY: as in `declare`.
        let read = |word| unsafe {
            instr::load_vector::<SharedSpace, Relaxed, BlockScope>(self.at(word), 8)
        };
        let ([workspace, mailbox], [deadline_ns, must_trap]) = (read(HEADER), read(HEADER + 4));
        Header { workspace, mailbox, deadline_ns, must_trap }
    }

    pub(crate) fn flag(self, flag: Flag) -> Atomic<u32, SharedSpace, BlockScope> {
        // SAFETY: as in `declare`.
        unsafe { Atomic::at(self.at(FLAGS + flag as usize)) }
    }

    /// On a card, a warp runs on past a block barrier until it next uses memory. After this, a clock gives a time from
    /// after the caller's last barrier.
    pub(crate) fn pass_barrier(self) {
        // SAFETY: as in `declare`.
        unsafe { instr::touch_shared(self.at(FLAGS + Flag::Leave as usize)) }
    }

    /// Whether the block must leave the kernel. After a block barrier, this is true if any of its threads
    /// has failed before.
    pub(crate) fn is_leaving(self) -> bool {
        // Relaxed: the barrier orders it.
        self.flag(Flag::Leave).read::<Relaxed>() != 0
    }

    fn at(self, word: usize) -> u64 {
        self.address + 4 * word as u64
    }

    fn address(self, Row(first, columns): Row, word: usize, column: u32) -> u64 {
        self.address + 4 * ((first + columns * word) as u64 + u64::from(column))
    }

    /// `column` is one of the table's, and a barrier separates this from any other access to it.
    pub(crate) fn put<T: Pod>(self, row: Row, column: u32, value: T) {
        for index in 0..words::count::<T>() {
            let (address, word) = (self.address(row, index, column), words::word(value, index));
            // SAFETY: within the array, and free of races by the rule on each row.
            unsafe { instr::write::<u32, SharedSpace, Plain>(address, 4, word) };
        }
    }

    /// `column` is one of the table's, and a barrier separates this from any write to it.
    pub(crate) fn get<T: Pod>(self, row: Row, column: u32) -> T {
        // SAFETY: within the array, and free of races by the rule on each row.
        words::assemble(|index| unsafe {
            instr::read::<u32, SharedSpace, Plain>(self.address(row, index, column), 4)
        })
    }
}
