//! Iterative methods on a sparse matrix, and the layout in which they take it.
//!
//! The rows are cut into *bands*, one warp's work each. A band gives each of its rows a power of two
//! of lanes, enough that a lane has at most [`BATCH`] entries, unless a whole warp is too few. Its
//! entries are stored in *lines* of 32, one for each lane, and padded with zeros.
//!
//! Each block has consecutive bands, and keeps as many of their lines in shared memory as fit.
//!
//! A row that would keep the grid waiting for one warp is cut into *pieces*. Each piece is one more row, after the last
//! of the matrix, and every vector has one more element for it. In place of its entries, the long row has a one in each
//! of those columns. So a product takes two steps: the pieces' sums go into the vector, and after a barrier the long row
//! adds them up, as any row would.

pub mod checks;
pub mod entries;
pub mod gradient;
pub mod layout;
pub mod power;
mod rows;

use bytemuck::{Pod, Zeroable};
use core::ops::Range;
use gridsync_device::{DynamicShared, Global, Grid, Input, Sum, Warp, math::fma, parameters};

/// The most threads in a block. It leaves each 128 registers. A spill would be costly, as every
/// ordering wait empties the L1 cache.
pub const THREADS: u32 = 512;
/// The same, where they keep their entries in registers too.
pub const HELD_THREADS: u32 = 256;
/// The entries that a lane loads at once.
pub const BATCH: usize = 6;

/// An entry in shared memory: the halves of its value, and its column.
pub type Entry = [u32; 3];

/// One band. After the last stands an empty one, which marks where they end.
#[derive(Clone, Copy, Debug)]
pub struct Band {
    /// Its first line.
    pub line: u32,
    /// Its number of lines.
    pub lines: u32,
    /// Its first row.
    pub row: u32,
    /// Its number of rows, up to 32.
    pub rows: u32,
    /// The base-two logarithm of the lanes for each row.
    pub lanes_log2: u32,
}

impl Band {
    /// The bands that are stored in so many words, less the empty one.
    pub fn count(words: usize) -> usize {
        words / 4 - 1
    }

    /// As it is stored.
    pub fn pack(self) -> [u32; 4] {
        [self.line, self.lines, self.row, self.rows << 8 | self.lanes_log2]
    }

    /// From that form.
    pub fn unpack([line, lines, row, shape]: [u32; 4]) -> Self {
        Self { line, lines, row, rows: shape >> 8, lanes_log2: shape & 7 }
    }

    /// Where a lane's entry in one of its lines lies, among those of the matrix.
    fn place(self, line: u32, lane: u32) -> usize {
        32 * (self.line + line) as usize + lane as usize
    }

    /// The row of this lane, and whether the lane is the one that speaks for it.
    fn row_of(self, lane: u32) -> (u32, bool) {
        let within = lane >> self.lanes_log2;
        let speaks = within < self.rows && within << self.lanes_log2 == lane;
        (self.row + within.min(self.rows - 1), speaks)
    }
}

/// A matrix in bands.
#[parameters]
pub struct Bands {
    /// Each [`Band`]. Those of the pieces come last.
    pub bands: Input<u32>,
    /// The band at which each block's rows start. If there are pieces, the same follows for those. Last is where they end.
    pub shares: Input<u32>,
    /// Each entry's column,
    pub columns: Input<u32>,
    /// and its value.
    pub values: Input<f64>,
}

impl Bands {
    fn band(self, index: u32) -> Band {
        Band::unpack(self.bands.whole_run(index).unwrap_or([0; 4]))
    }

    fn share(self, index: u32) -> Range<u32> {
        self.shares.get(index)..self.shares.get(index + 1)
    }

    /// A lane's entries in up to `left` lines from `line`.
    fn batch(self, lane: u32, line: u32, left: u32) -> Batch {
        let (first, len) = (32 * line as usize, 32 * left as usize);
        let (columns, values) = (self.columns.part(first, len), self.values.part(first, len));
        Batch::load(lane, len, |place| (columns.get(place), values.get(place)))
    }
}

/// Why an iteration ended.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// It met its tolerance.
    Converged = 1,
    /// It ran out of iterations.
    Limit,
    /// A number overflowed.
    NotFinite,
    /// The method cannot go on with this matrix.
    Breakdown,
    /// Rounding keeps the residual above the tolerance.
    Stagnated,
    /// The matrix takes the search direction to zero.
    Singular,
}

/// What a kernel leaves for the host.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Outcome {
    /// The eigenvalue, if one was sought.
    pub eigenvalue: f64,
    /// The number of iterations.
    pub iterations: u32,
    /// An [`End`].
    pub end: u32,
}

impl Outcome {
    fn leave(grid: &Grid, place: Global<Self>, end: End, iterations: u32, eigenvalue: f64) {
        if grid.thread_rank() == 0 {
            place.set(0, Self { eigenvalue, iterations, end: end as u32 });
        }
    }
}

/// The caller's block's part of the matrix.
struct Part {
    block: gridsync_device::Block,
    all: Bands,
    on_chip: DynamicShared<Entry>,
    own_bands: Range<u32>,
    /// The lines that are on chip.
    kept: Range<u32>,
    rows: Range<u32>,
}

impl Part {
    /// Copies what fits to shared memory. Every thread calls it, and a barrier follows.
    fn new(grid: &Grid, all: Bands, on_chip: DynamicShared<Entry>) -> Self {
        let (block, own_bands) = (grid.block(), all.share(grid.block().rank()));
        let (first, end) = (all.band(own_bands.start), all.band(own_bands.end));
        let kept = first.line..first.line + (end.line - first.line).min(on_chip.len() as u32 / 32);
        for index in block.indices(32 * kept.len()) {
            let entry = 32 * kept.start as usize + index;
            let bits = all.values.get(entry).to_bits();
            on_chip.set(index, [bits as u32, (bits >> 32) as u32, all.columns.get(entry)]);
        }
        Self { block, all, on_chip, own_bands, kept, rows: first.row..end.row }
    }

    /// The caller's share of the block's rows.
    fn rows(&self) -> impl Iterator<Item = usize> {
        let first = self.rows.start as usize;
        self.block.indices(self.rows.len()).map(move |offset| first + offset)
    }

    /// The first step of a product, if there are pieces: gives `store` the element and the sum of each, and then orders
    /// memory. Every thread of the grid calls it, with the vector as [`multiply`](Self::multiply) takes it.
    fn sum_pieces<L: Pod>(
        &self,
        grid: &mut Grid,
        load: impl Fn(usize) -> L,
        operand: impl Fn(L) -> f64,
        store: impl Fn(usize, f64),
    ) {
        if self.all.shares.len() > grid.blocks() as usize + 1 {
            let bands = self.all.share(grid.blocks() + self.block.rank());
            self.products(bands, |_| (), load, operand, |row, (), sum| store(row, sum));
            grid.sync();
        }
    }

    /// Multiplies the block's rows by the vector whose element `i` is `operand(load(i))`, where `load` gives
    /// zeros past the end. One thread calls `finish` for each row, with its number, its own operand and its product. Every
    /// thread of the block calls it.
    fn multiply<L: Pod>(
        &self,
        load: impl Fn(usize) -> L,
        operand: impl Fn(L) -> f64,
        mut finish: impl FnMut(usize, f64, f64),
    ) {
        let finish = |row, own, sum| finish(row, operand(own), sum);
        self.products(self.own_bands.clone(), &load, &load, &operand, finish);
    }

    /// The same for any of the block's `bands`, where `finish` gets what `before` gave for the row.
    fn products<L: Pod, B>(
        &self,
        bands: Range<u32>,
        before: impl Fn(usize) -> B,
        load: impl Fn(usize) -> L,
        operand: impl Fn(L) -> f64,
        mut finish: impl FnMut(usize, B, f64),
    ) {
        let (warp, warps) = (self.block.warp(), self.block.threads() / 32);
        let mut index = bands.start + warp.rank();
        let mut next = self.all.band(index);
        while index < bands.end {
            index += warps;
            // Loaded a turn early, which takes one of three trips to memory off each band's path.
            let band = core::mem::replace(&mut next, self.all.band(index));
            let (row, speaks) = band.row_of(warp.lane());
            let (own, mut sum, mut done) = (before(row as usize), 0.0, 0);
            while done < band.lines {
                let (line, left) = (band.line + done, band.lines - done);
                let batch = if line + left <= self.kept.end {
                    self.kept_batch(line, left)
                } else {
                    self.all.batch(warp.lane(), line, left)
                };
                sum = batch.add_products(warp, sum, &load, &operand);
                done += BATCH as u32;
            }
            sum = warp.groups_of(1 << band.lanes_log2).in_step().all_reduce(sum, Sum);
            if speaks {
                finish(row as usize, own, sum);
            }
        }
    }

    /// As [`Bands::batch`], for lines that are on chip.
    fn kept_batch(&self, line: u32, left: u32) -> Batch {
        let entries = self.on_chip.part(32 * (line - self.kept.start) as usize, 32 * left as usize);
        Batch::load(self.block.warp().lane(), entries.len(), |place| {
            let [low, high, column] = entries.get(place);
            (column, f64::from_bits(u64::from(high) << 32 | u64::from(low)))
        })
    }
}

/// The entries that a lane has in some lines, and then zeros in a column past the end.
struct Batch {
    columns: [u32; BATCH],
    values: [f64; BATCH],
}

impl Batch {
    const EMPTY: Self = Self { columns: [u32::MAX; BATCH], values: [0.0; BATCH] };

    /// The test against `len` is the one that `entry` makes, which leaves no branch between the loads.
    fn load(lane: u32, len: usize, entry: impl Fn(usize) -> (u32, f64)) -> Self {
        let Self { mut columns, mut values } = Self::EMPTY;
        for i in 0..BATCH {
            let place = (32 * i as u32 + lane) as usize;
            if place < len {
                (columns[i], values[i]) = entry(place);
            }
        }
        Self { columns, values }
    }

    /// `sum`, plus each value times `operand(load(column))`. Every lane calls it.
    fn add_products<L: Pod>(
        &self,
        warp: Warp,
        mut sum: f64,
        load: impl Fn(usize) -> L,
        operand: impl Fn(L) -> f64,
    ) -> f64 {
        let mut loaded = [L::zeroed(); BATCH];
        for i in 0..BATCH {
            loaded[i] = load(self.columns[i] as usize);
        }
        // All the loads go out before any is used. Without this, ptxas holds some back to save registers.
        warp.sync();
        for i in 0..BATCH {
            sum = fma(self.values[i], operand(loaded[i]), sum);
        }
        sum
    }
}

/// The power of two that brings this size near to 1, or NaN for NaN.
fn scale_for(size: f64) -> f64 {
    let exponent = if size == 0.0 { 1023 } else { (size.to_bits() >> 52).clamp(23, 2023) };
    if size.is_nan() { size } else { f64::from_bits((2046 - exponent) << 52) }
}

/// The `N` elements of `row` in a vector, or zeros past its end.
///
/// # Safety
/// Every write to the vector is ordered before or after this call.
#[track_caller]
unsafe fn gather<const N: usize>(vector: Global<f64>, row: usize) -> [f64; N] {
    // SAFETY: the caller's contract.
    unsafe { vector.plain() }.whole_run_or(row, [0.0; N])
}
