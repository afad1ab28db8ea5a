//! The [tagged](super::tagged) table through which blocks exchange their totals. Each block has a *column*.
//!
//! A lane polls a *cell*: the slots of a few neighbouring columns. A warp polls a *tile* of 32 cells, which is one page, so that one
//! address serves for all of a lane's loads. The page has a row for each slot of a cell, and the odd tags have its second half:
//!
//! ```text
//! values of two words    lane 0             lane 1             ...
//! rows 0 and 1           column 0's words   column 2's words
//! rows 2 and 3           column 1's words   column 3's words
//! ```
//!
//! Each tile is kept twice, on both sides of the L2 cache. A group's cells begin at its first block's number, so groups never meet.

use super::{
    annex,
    round::{Round, Voice},
    tagged::Slots,
};
use crate::{
    abi::{
        Annex, LONGEST_CELL, MAX_WORDS, Method, cell_columns, tiles_for,
        workspace::{PAGE, TILE},
    },
    instr::{self, GpuScope, Release, each_below},
    memory::Indices,
    ops::words,
};
use bytemuck::Pod;

const _: () = assert!(2 * 8 * TILE * MAX_WORDS as u32 == PAGE);

/// Calls `visit` with each slot of a `cell` of the tables at `address`, for both turns and both sides.
pub(super) fn each_slot(address: u64, cell: u32, visit: impl Fn(Slots, usize)) {
    let table =
        Table { address, tag: 0, words: 1, origin: 0, columns: 0, most_cells: 0, copies: 1 };
    for index in Indices::new(0, TILE, 2 * PAGE as usize / 8) {
        visit(table.cell(0, cell, 0), index);
    }
}

/// One round's table. It may have several copies, which spread the polls.
#[derive(Clone, Copy)]
pub(super) struct Table {
    address: u64,
    tag: u32,
    /// The words of each value.
    words: u32,
    /// The first copy's first cell.
    origin: u32,
    pub(super) columns: u32,
    /// A bound on its cells that is the same in every block, and so a constant in a known grid.
    pub(super) most_cells: u32,
    copies: u32,
}

#[cfg_attr(gpu, inlined)]
impl Table {
    /// The table with a column for each block of the round, for values of so many `words`.
    pub(super) fn of(round: &Round<'_>, words: usize) -> Self {
        let (address, words) = (annex::address(round.launch(), Annex::Tables), words as u32);
        // Opaque, so that what follows from them takes no registers between rounds.
        let (method, blocks) = (round.launch().method, instr::opaque(round.blocks()));
        let copies =
            Method { table_copies: instr::opaque(method.table_copies), ..method }.copies_for(words);
        let origin = round.wait.first;
        Self { address, tag: round.tag, words, origin, columns: 0, most_cells: 0, copies }
            .with_columns(blocks)
    }

    fn with_columns(self, columns: u32) -> Self {
        Self { columns, most_cells: self.cells(columns), ..self }
    }

    /// The columns in each cell.
    pub(super) fn run(self) -> u32 {
        cell_columns(self.words)
    }

    /// The cells that hold the first so many `columns`.
    pub(super) fn cells(self, columns: u32) -> u32 {
        columns.div_ceil(self.run())
    }

    /// The first level of two: one copy of the tile that has this `column`, and its place there.
    pub(super) fn around(self, column: u32) -> (Self, u32) {
        let (tile, most) = (column / (TILE * self.run()), TILE * self.run());
        let columns = (self.columns - tile * most).min(most);
        (
            Self { origin: tile * TILE, columns, most_cells: TILE, copies: 1, ..self },
            column - tile * most,
        )
    }

    /// The second level, with a column for each tile, and that of the tile that has this `column`. Only the grid has one.
    pub(super) fn of_relays(self, column: u32) -> (Self, u32) {
        let tiles = tiles_for(self.columns, self.words);
        (Self { origin: tiles * TILE, ..self }.with_columns(tiles), column / (TILE * self.run()))
    }

    /// A cell of the copy that any `number` picks. Bit n of `sides` picks the page of tile n.
    fn cell(self, number: u32, cell: u32, sides: u32) -> Slots {
        self.at(self.offset(number, cell, sides))
    }

    fn offset(self, number: u32, cell: u32, sides: u32) -> u32 {
        let cell = self.origin
            + (number & (self.copies - 1)) * tiles_for(self.columns, self.words) * TILE
            + cell;
        let page = cell / TILE * 2 + (sides.wrapping_shr(cell / TILE) & 1);
        page * PAGE + (self.tag & 1) * (PAGE / 2) + cell % TILE * 8
    }

    fn at(self, offset: u32) -> Slots {
        // SAFETY: within the annex, by `Method::suits`.
        unsafe { Slots::new(self.address + u64::from(offset), self.tag, (TILE, false)) }
    }

    /// A `column` in one copy, if there is such a copy. It is worked out here, so that nothing is left to do when its total is ready.
    pub(super) fn place(self, copy: u32, column: u32) -> Place {
        let offset =
            self.offset(copy, column / self.run(), 0) + 8 * self.index(column % self.run());
        Place { slots: self.at(instr::opaque(offset)), exists: copy < self.copies }
    }

    /// Waits for those columns of a `cell` that there are, as [`Slots::poll`] does. The others are `absent`.
    pub(super) fn poll<T: Pod>(
        self,
        round: &Round<'_>,
        cell: u32,
        absent: T,
    ) -> (bool, [T; LONGEST_CELL]) {
        let (run, slots) = (
            cell_columns(words::count::<T>() as u32),
            self.cell(round.rank(), cell, round.near().tables),
        );
        let wanted = |turn| (cell * run + (turn as u32) < self.columns, self.index(turn as u32));
        slots.poll_beside(round, (run as usize, absent), wanted, None)
    }

    /// Whether the first word of a `column` has come.
    pub(super) fn has(self, column: u32) -> bool {
        self.cell(0, column / self.run(), 0).has(self.index(column % self.run()))
    }

    /// From a cell's first slot to that of its column of this `turn`.
    fn index(self, turn: u32) -> u32 {
        turn * self.words * TILE
    }
}

/// Where one lane writes a block's total.
#[derive(Clone, Copy)]
pub(super) struct Place {
    slots: Slots,
    exists: bool,
}

#[cfg_attr(gpu, inlined)]
impl Place {
    /// Writes it on both sides. The round may be one that `orders` memory.
    pub(super) fn post<T: Pod>(self, voice: Voice, total: T, orders: bool) {
        if self.exists {
            // Release: publishes what the block wrote before its last barrier. Pairs with the fence in `gatherer::gather`.
            if orders {
                instr::fence::<Release, GpuScope>();
            }
            each_below!(side in 2 => self.slots.post(voice, side as u32 * PAGE / 8, total));
        }
    }
}
