//! Writes the entries of bands that have been [placed](super::layout), and checks them. If [`fill_bands`] finds the matrix not
//! quite symmetric, or its diagonal not positive, [`find_unfit`] follows. The blocks of both have whole warps.

use super::{
    BATCH, Band, Batch,
    layout::{BALANCE, Compressed, FAULT, LARGEST, MOST_LINES, Unwritten, raise},
};
use crate::random::mixed;
use bytemuck::{Pod, Zeroable};
use core::ops::Range;
use gridsync_device::{Block, Global, LastBlock, Min, Operator, Relaxed, Sum, kernel, math::sqrt};

/// How far two mirrored entries may differ, against their diagonals. Files round their values.
pub const ASYMMETRY: f64 = 1e-8;

/// What the launches leave for the host.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Survey {
    /// The power of two that the matrix was multiplied by. NaN if the entry below is not allowed.
    pub scale: f64,
    /// That entry, or else the first that does not suit conjugate gradient. `u32::MAX` if there is none.
    pub row: u32,
    /// Its column,
    pub column: u32,
    /// its value,
    pub value: f64,
    /// and that of its mirror image.
    pub mirrored: f64,
    /// The most lines of rows that a block has.
    pub most_lines: u32,
    /// Not zero if conjugate gradient may be unsuited, though no such entry has been sought.
    pub is_doubtful: u32,
}

/// Equal mirror images have opposite weights, which look random, and a positive diagonal has one. So if the weights add up to the
/// number of rows, no entry's image need be sought. One in 2⁶⁴ other matrices passes too, and its residual is still checked.
fn weight(row: u32, column: u32, value: f64) -> u64 {
    let place = u64::from(row.min(column)) << 32 | u64::from(row.max(column));
    let weight = mixed(mixed(place) ^ value.to_bits());
    if row == column {
        (value > 0.0).into()
    } else if row < column {
        weight
    } else {
        weight.wrapping_neg()
    }
}

/// The first of `range` that is not `early`, or else its end. Those that are come first.
fn first_not(mut range: Range<u32>, early: impl Fn(u32) -> bool) -> u32 {
    while range.start < range.end {
        let middle = range.start + (range.end - range.start) / 2;
        if early(middle) { range.start = middle + 1 } else { range.end = middle }
    }
    range.start
}

fn scale_of(pooled: Global<u64>) -> f64 {
    super::scale_for(f64::from_bits(pooled.get(LARGEST)))
}

impl Compressed {
    fn get(self, row: u32, column: u32) -> f64 {
        let entries = self.row(row);
        let at = first_not(entries.clone(), |entry| self.columns.get(entry) < column);
        if at < entries.end && self.columns.get(at) == column { self.values.get(at) } else { 0.0 }
    }

    /// Whether an entry of this row is too far from its mirror image. All entries are allowed.
    fn is_lopsided(self, row: u32, entry: u32) -> bool {
        let (column, root) = (self.columns.get(entry), |row| sqrt(self.get(row, row)));
        let gap = (self.values.get(entry) - self.get(column, row)).abs();
        gap > 0.0 && gap > ASYMMETRY * root(row) * root(column)
    }

    fn survey(self, pooled: Global<u64>, is_doubtful: bool) -> Survey {
        let fault = !pooled.get(FAULT);
        let (kind, at) = (fault >> 32, fault as u32);
        let (row, column, value) = match kind {
            0 | 2 => {
                let row = first_not(0..self.rows(), |row| self.starts.get(row) <= at) - 1;
                (row, self.columns.get(at), self.values.get(at))
            }
            1 => (at, at, self.get(at, at)),
            _ => (u32::MAX, 0, 0.0),
        };
        let mirrored = if kind == 2 { self.get(column, row) } else { 0.0 };
        let scale = if kind == 0 { f64::NAN } else { scale_of(pooled) };
        let (most_lines, is_doubtful) = (pooled.get(MOST_LINES) as u32, is_doubtful.into());
        Survey { scale, row, column, value, mirrored, most_lines, is_doubtful }
    }
}

/// What one lane of a band takes of a row.
struct Lane {
    row: u32,
    /// Its entry in the first line, and the end of the row. If that is cut, these are the columns of its pieces.
    entries: Range<u32>,
    is_cut: bool,
    /// From one line's entry to the next.
    step: u32,
}

impl Lane {
    fn of(band: Band, lane: u32, a: Compressed, pieces: Global<[u32; 2]>) -> Self {
        let (within, step, n) = (lane >> band.lanes_log2, 1 << band.lanes_log2, a.rows());
        let first_piece = |row| n + first_not(0..pieces.len() as u32, |it| pieces.get(it)[0] < row);
        let row = band.row + within;
        let (row, entries, is_cut) = match row.checked_sub(n) {
            _ if within >= band.rows => (0, 0..0, false),
            Some(piece) => {
                let [row, start] = pieces.get(piece);
                (row, start..a.row(row).end, false)
            }
            None if a.row(row).len() as u32 <= a.longest => (row, a.row(row), false),
            None => (row, first_piece(row)..first_piece(row + 1), true),
        };
        Self { row, entries: entries.start.saturating_add(lane % step)..entries.end, is_cut, step }
    }

    /// Its entry in a line, if it has one.
    fn entry(&self, line: u32) -> Option<u32> {
        (line * self.step < self.entries.len() as u32)
            .then(|| self.entries.start + line * self.step)
    }
}

impl Unwritten {
    fn band(self, index: usize) -> Band {
        Band::unpack(self.bands.run(index, 0))
    }

    /// The bands of the caller's warp, with what its lane takes.
    fn own_bands(self, block: Block, a: Compressed) -> impl Iterator<Item = (Band, Lane)> {
        let bands = block
            .grid_warp_indices(Band::count(self.bands.len()))
            .map(move |index| self.band(index));
        bands.map(move |band| (band, Lane::of(band, block.warp().lane(), a, self.pieces)))
    }

    /// Writes the caller's lane of a band, from `a` times `scale`, and any of the diagonal that is in it. Gives the first
    /// of those entries that is not allowed, or `u64::MAX`, and the sum of their weights.
    fn fill(self, band: Band, (lane, own): (u32, Lane), a: Compressed, scale: f64) -> (u64, u64) {
        let (row, start, mut fault, mut balance) = (own.row, a.starts.get(own.row), u64::MAX, 0u64);
        for first in (0..band.lines).step_by(BATCH) {
            let (Batch { mut columns, mut values }, mut left) = (Batch::EMPTY, [0; BATCH]);
            for i in 0..BATCH {
                let entry = own.entry(first + i as u32).filter(|_| !own.is_cut).unwrap_or(u32::MAX);
                [columns[i]] = a.columns.whole_run_or(entry, [0]);
                [values[i]] = a.values.whole_run_or(entry, [0.0]);
                [left[i]] = a.columns.whole_run_or(entry.wrapping_sub(1), [0]);
            }
            for i in (0..BATCH).take_while(|&i| first + (i as u32) < band.lines) {
                let (line, column, value) = (first + i as u32, columns[i], values[i]);
                let (column, value) = match own.entry(line) {
                    Some(piece) if own.is_cut => (piece, 1.0),
                    Some(entry) => {
                        let ascends = entry == start || left[i] < column;
                        if !(ascends && column < a.rows() && value.is_finite()) {
                            fault = fault.min(entry.into());
                        } else if column == row {
                            // Relaxed: a later launch reads it. A row that is not allowed may have two.
                            self.diagonal.atomic(row).store(scale * value, Relaxed);
                        }
                        balance = balance.wrapping_add(weight(row, column, value));
                        (column, scale * value)
                    }
                    // Any column whose element is written before the product begins.
                    None => (band.row.min(a.rows() - 1), 0.0),
                };
                self.columns.set(band.place(line, lane), column);
                self.values.set(band.place(line, lane), value);
            }
        }
        (fault, balance)
    }
}

/// Writes the entries and the diagonal, scaled, as the methods take them. An entry is allowed if it is finite, and its column
/// is in the matrix and after that of the one before.
#[kernel]
pub unsafe fn fill_bands(
    block: Block,
    last: LastBlock,
    a: Compressed,
    to: Unwritten,
    pooled: Global<u64>,
    survey: Global<Survey>,
) {
    let (warp, scale, mut fault, mut balance) = (block.warp(), scale_of(pooled), u64::MAX, 0);
    for (band, own) in to.own_bands(block, a) {
        let (first, weights) = to.fill(band, (warp.lane(), own), a, scale);
        (fault, balance) = (fault.min(first), Sum.combine(balance, weights));
    }
    let balance = block.all_reduce(balance, Sum);
    if block.thread_rank() == 0 {
        // Relaxed: as in `raise`.
        pooled.atomic(BALANCE).add(balance, Relaxed);
    }
    let line = |share: usize| to.band(to.shares.get(share) as usize).line;
    let lines = block.grid_indices(to.blocks()).map(|share| line(share + 1) - line(share));
    raise(warp, pooled.atomic(MOST_LINES), lines.fold(0, u32::max).into());
    raise(warp, pooled.atomic(FAULT), !fault);
    if last.arrive() && block.thread_rank() == 0 {
        survey.set(0, a.survey(pooled, pooled.get(BALANCE) != a.rows().into()));
    }
}

/// Seeks the first entry that does not suit conjugate gradient. All are allowed.
#[kernel]
pub unsafe fn find_unfit(
    block: Block,
    last: LastBlock,
    a: Compressed,
    to: Unwritten,
    pooled: Global<u64>,
    survey: Global<Survey>,
) {
    let mut weak = block.grid_indices(a.rows()).filter(|&row| a.get(row as u32, row as u32) <= 0.0);
    let bad_row = weak.find(|&row| {
        // A row of zeros, as a graph's lone node has, takes no part. Any positive number serves to divide it by.
        to.diagonal.set(row, 1.0);
        a.row(row as u32).any(|entry| a.values.get(entry) != 0.0)
    });
    let mut fault =
        block.warp().all_reduce(bad_row.map_or(u64::MAX, |row| 1 << 32 | row as u64), Min);
    let mut bands = to.own_bands(block, a);
    // Only an earlier fault matters, so a matrix that is far from symmetric takes little time.
    while let Some((band, own)) = (fault >= 2 << 32).then(|| bands.next()).flatten() {
        let entries = (0..band.lines).map_while(|line| own.entry(line)).filter(|_| !own.is_cut);
        let mut earlier =
            entries.map(|entry| 2 << 32 | u64::from(entry)).take_while(|&it| it < fault);
        let found = earlier.find(|&it| a.is_lopsided(own.row, it as u32));
        fault = block.warp().all_reduce(found.unwrap_or(fault), Min);
    }
    raise(block.warp(), pooled.atomic(FAULT), !fault);
    if last.arrive() && block.thread_rank() == 0 {
        survey.set(0, a.survey(pooled, false));
    }
}
