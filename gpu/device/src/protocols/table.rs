//! The [tagged](super::tagged) table through which blocks exchange their totals. Groups use their own columns.

use super::{
    round::{Round, Voice},
    tagged::Slots,
};
use crate::{
    abi::workspace::{self, RELAY_SLOTS, TABLE_SLOTS},
    instr::{self, GpuScope, Release, position},
    ops::words,
};
use bytemuck::Pod;

/// One round's table: a row for each word of each copy, and a column for each block. The copies spread the polls.
#[derive(Clone, Copy)]
pub(super) struct Table {
    address: u64,
    tag: u32,
    /// The first column's slot in the first row.
    origin: u32,
    pub(super) columns: u32,
    pitch: u32,
    pub(super) copies: u32,
}

#[cfg_attr(gpu, inlined)]
impl Table {
    /// The table for values of `T`.
    pub(super) fn of<T>(round: &Round<'_>) -> Self {
        let rows = const { words::count::<T>().next_power_of_two() as u32 };
        Self {
            address: round.launch().workspace + workspace::TABLES,
            tag: round.tag,
            origin: (round.tag & 1) * TABLE_SLOTS + round.wait.first,
            columns: round.blocks(),
            pitch: workspace::pitch(position::blocks()),
            copies: (round.launch().method.table_copies / rows).max(1),
        }
    }

    /// The first level of a relay: one copy of the `1 << log2` columns that hold `rank`'s.
    pub(super) fn around(self, rank: u32, log2: u32) -> Self {
        let first = rank >> log2 << log2;
        let columns = (self.columns - first).min(1 << log2);
        Self { origin: self.origin + first, columns, copies: 1, ..self }
    }

    /// The second level, with a column for each `1 << log2` blocks. Only the grid has one.
    pub(super) fn of_relays(self, log2: u32) -> Self {
        let (origin, columns) =
            (self.origin + TABLE_SLOTS - RELAY_SLOTS, ((self.columns - 1) >> log2) + 1);
        Self { origin, columns, pitch: workspace::pitch(columns), ..self }
    }

    /// One of the copies, which any number picks. A value's index is its column.
    pub(super) fn copy<T>(self, number: u32) -> Slots {
        let row = (number & (self.copies - 1)) * words::count::<T>() as u32;
        // SAFETY: within the workspace, by `Method::suits`.
        unsafe { Slots::new(self.address, self.tag, (self.pitch, false)) }
            .skip(self.origin + row * self.pitch)
    }

    /// Writes a block's total to one copy, if there is such a copy.
    pub(super) fn post<T: Pod, const ORDERED: bool>(
        self,
        voice: Voice,
        (copy, column): (u32, u32),
        total: T,
    ) {
        if copy < self.copies {
            // Release: publishes what the block wrote before its last barrier. Pairs with the fence in `reduce::gather`.
            if ORDERED {
                instr::fence::<Release, GpuScope>();
            }
            self.copy::<T>(copy).post(voice, column, total);
        }
    }
}
