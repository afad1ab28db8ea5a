//! The shared memory that a block's collectives pass values through: rows of 32 words, with a
//! column for each warp. A value takes one row for each of its words.

use crate::{
    abi::MAX_WORDS,
    instr::{self, Plain, SharedSpace},
    scopes::reduce::words,
};
use bytemuck::Pod;

/// The first row of a value.
#[derive(Clone, Copy)]
pub(crate) struct Row(usize);

impl Row {
    /// What each warp contributes. Written before a collective's first barrier.
    pub(crate) const PARTIALS: Self = Self(0);
    /// The tag of a grid all-reduce. Written before its first barrier.
    pub(crate) const TAG: Self = Self(MAX_WORDS);
    /// What every thread takes away. Written between a collective's two barriers.
    pub(crate) const RESULTS: Self = Self(MAX_WORDS + 1);
    /// The last round that each polling warp saw complete. Written between the two barriers.
    pub(crate) const PASSED: Self = Self(2 * MAX_WORDS + 1);
}

const WORDS: usize = 32 * (Row::PASSED.0 + 1);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Scratch(u64);

impl Scratch {
    #[inline(always)]
    pub(crate) fn declare() -> Self {
        Self(instr::declare_shared::<u32, WORDS>())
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
