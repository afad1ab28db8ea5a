//! The shared memory that a block's collectives pass values through: rows of 32 words, with a
//! column for each warp. A value takes one row for each of its words.

use crate::{
    abi::MAX_WORDS,
    instr::{self, BlockScope, Plain, SharedSpace},
    scopes::{memory::Atomic, reduce::words},
};
use bytemuck::Pod;

/// The first row of a value.
#[derive(Clone, Copy)]
pub(crate) struct Row(usize);

impl Row {
    /// What each warp contributes. Written before a collective's first barrier.
    pub(crate) const PARTIALS: Self = Self(0);
    /// What every thread takes away. Written between a collective's two barriers.
    pub(crate) const RESULTS: Self = Self(MAX_WORDS);
    /// Single words, in the columns below.
    const WORDS: Self = Self(2 * MAX_WORDS);
}

const TAG: u32 = 0;
const LEAVE: u32 = 1;
#[cfg(gridsync_panic_handler)]
const TRAP: u32 = 2;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Scratch(u64);

impl Scratch {
    #[inline(always)]
    pub(crate) fn declare() -> Self {
        Self(instr::declare_scratch())
    }

    /// For code that has no handle, after the entry has declared it.
    #[inline(always)]
    pub(crate) fn again() -> Self {
        Self(instr::scratch())
    }

    /// Passes on the tag of a grid all-reduce, before its first barrier.
    #[inline(always)]
    pub(crate) fn set_tag(self, tag: u32) {
        self.put(Row::WORDS, TAG, tag);
    }

    #[inline(always)]
    pub(crate) fn tag(self) -> u32 {
        self.get(Row::WORDS, TAG)
    }

    /// Not zero once the block must leave the kernel. It is read after each wait across blocks.
    #[inline(always)]
    pub(crate) fn leave_flag(self) -> Atomic<u32, SharedSpace, BlockScope> {
        // SAFETY: within the array, and only accessed through this function.
        unsafe { Atomic::at(self.address(Row::WORDS, 0, LEAVE)) }
    }

    /// Not zero if a panic must trap. The handler has no other way to the launch.
    #[cfg(gridsync_panic_handler)]
    #[inline(always)]
    pub(crate) fn trap_flag(self) -> Atomic<u32, SharedSpace, BlockScope> {
        // SAFETY: within the array, and only accessed through this function.
        unsafe { Atomic::at(self.address(Row::WORDS, 0, TRAP)) }
    }

    #[inline(always)]
    fn address(self, row: Row, word: usize, column: u32) -> u64 {
        self.0 + 4 * (32 * (row.0 + word) as u64 + u64::from(column))
    }

    /// `column` is below 32, and a barrier separates this from any other access to it.
    #[inline(always)]
    pub(crate) fn put<T: Pod>(self, row: Row, column: u32, value: T) {
        for index in 0..words::count::<T>() {
            let (address, word) = (self.address(row, index, column), words::word(value, index));
            // SAFETY: within the array, and free of races by the rule on each row.
            unsafe { instr::write::<u32, SharedSpace, Plain>(address, 4, word) };
        }
    }

    /// `column` is below 32, and a barrier separates this from any write to it.
    #[inline(always)]
    pub(crate) fn get<T: Pod>(self, row: Row, column: u32) -> T {
        // SAFETY: within the array, and free of races by the rule on each row.
        words::assemble(|index| unsafe {
            instr::read::<u32, SharedSpace, Plain>(self.address(row, index, column), 4)
        })
    }
}
