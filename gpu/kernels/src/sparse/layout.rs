//! From compressed rows to [bands](super), in three launches. [`tally`] counts what the bands before each *stretch* of rows
//! will take, and the host makes room. [`place_bands`] says where each lies, and [`fill_bands`] writes and checks their entries.
//! If that finds the matrix not quite symmetric, or its diagonal not positive, [`find_unfit`] follows.
//!
//! A warp cuts 32 rows at a time. They are one band if that gives each lane one batch, or else each half is tried.

use super::{BATCH, Band, Batch, THREADS};
use crate::random::mixed;
use bytemuck::{Pod, Zeroable};
use core::ops::Range;
use gridsync_device::{
    Block, Global, Input, LastBlock, Max, Min, Operator, Relaxed, Sum, Warp, atomic::Atomic,
    kernel, math::sqrt, parameters,
};

/// How far two mirrored entries may differ, against their diagonals. Files round their values.
pub const ASYMMETRY: f64 = 1e-8;
/// The entries that a warp loads at once.
pub const WARP_BATCH: u32 = 32 * BATCH as u32;

/// The bands, the lines and the batches that some rows take, and then the same for their pieces.
pub type Counts = [u32; 6];

/// What [`tally`] finds in some rows.
#[repr(C, align(16))]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Tally {
    /// What they take.
    pub counts: Counts,
    /// Their entries.
    pub entries: u32,
    /// The first that ends before it starts, or is row 0 and starts late. `u32::MAX` if there is none.
    pub disordered: u32,
}

impl Tally {
    const NOTHING: Self = Self { counts: [0; 6], entries: 0, disordered: u32::MAX };

    fn plus(self, other: Self) -> Self {
        Self {
            counts: Sum.combine(self.counts, other.counts),
            entries: Sum.combine(self.entries, other.entries),
            disordered: self.disordered.min(other.disordered),
        }
    }
}

/// The words in which the launches pool what they find.
pub const POOLED: usize = 4;
/// The bits of the largest magnitude.
const LARGEST: u32 = 0;
/// The complement of the first fault. An entry that is not allowed has its index for a number. Then come the rows with a bad
/// diagonal, and then the entries with a bad mirror image.
const FAULT: u32 = 1;
const MOST_LINES: u32 = 2;
/// The sum of the entries' [`weight`]s.
const BALANCE: u32 = 3;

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

/// A square matrix in compressed rows, and how to cut it.
#[parameters]
pub struct Compressed {
    /// Where each row starts among the entries, and where the last ends.
    pub starts: Input<u32>,
    /// Each entry's column,
    pub columns: Input<u32>,
    /// and its value.
    pub values: Input<f64>,
    /// The most entries in a row that stays whole.
    pub longest: u32,
    /// The rows in a stretch, a multiple of 32.
    pub stretch: u32,
}

/// The fields of [`Bands`](super::Bands) and two more, yet to be written.
#[parameters]
#[allow(missing_docs, reason = "they are described there")]
pub struct Unwritten {
    pub bands: Global<u32>,
    pub shares: Global<u32>,
    pub columns: Global<u32>,
    pub values: Global<f64>,
    /// The matrix's diagonal, scaled as its values are.
    pub diagonal: Global<f64>,
    /// The row and the first entry of each piece.
    pub pieces: Global<[u32; 2]>,
}

/// One row's part in the bands.
struct Cut {
    /// The band that it is the first of, if any. Its line is not known yet.
    band: Option<Band>,
    entries: Range<u32>,
    counts: Counts,
}

/// The entries in a piece of a row of this length. With its root, neither step of a product is long.
fn piece_len(len: u32) -> u32 {
    (sqrt(len as f32) as u32).next_multiple_of(WARP_BATCH).max(1)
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

fn batches(lines: u32) -> u32 {
    lines.div_ceil(BATCH as u32).max(1)
}

impl Compressed {
    fn rows(self) -> u32 {
        self.starts.len() as u32 - 1
    }

    fn row(self, row: u32) -> Range<u32> {
        self.starts.get(row)..self.starts.get(row as usize + 1)
    }

    fn get(self, row: u32, column: u32) -> f64 {
        let entries = self.row(row);
        let at = first_not(entries.clone(), |entry| self.columns.get(entry) < column);
        if at < entries.end && self.columns.get(at) == column { self.values.get(at) } else { 0.0 }
    }

    /// Calls `visit` with the caller's row and its cut, for each 32 rows of a stretch. A whole warp calls it.
    fn cut(self, warp: Warp, stretch: usize, mut visit: impl FnMut(u32, Cut)) {
        let start = stretch as u32 * self.stretch;
        for skipped in (0..self.stretch.min(self.rows() - start)).step_by(32) {
            let (row, left) = (start + skipped + warp.lane(), self.rows() - start - skipped);
            let entries = if warp.lane() < left { self.row(row) } else { 0..0 };
            let len = entries.len() as u32;
            let in_pieces = if len > self.longest { len } else { 0 };
            let pieces = if len > self.longest { len.div_ceil(piece_len(len)) } else { 0 };
            // A row that is cut has an entry for each piece.
            let mut most = if pieces > 0 { pieces } else { len };
            let (mut lanes_log2, mut lines) = (5, most.div_ceil(32));
            for log2 in (0..5).rev() {
                most = most.max(warp.shuffle_xor(most, 16 >> log2));
                if most <= (BATCH as u32) << log2 {
                    (lanes_log2, lines) = (log2, most.div_ceil(1 << log2));
                }
            }
            let rows = (32 >> lanes_log2).min(left.saturating_sub(warp.lane()));
            let is_first = rows > 0 && warp.lane() % (32 >> lanes_log2) == 0;
            let [a, b, c] = if is_first { [1, lines, batches(lines)] } else { [0; 3] };
            let counts = [a, b, c, pieces, in_pieces.div_ceil(32), in_pieces.div_ceil(WARP_BATCH)];
            let band = is_first.then_some(Band { line: 0, lines, row, rows, lanes_log2 });
            visit(row, Cut { band, entries, counts });
        }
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

/// The first of `range` that is not `early`, or else its end. Those that are come first.
fn first_not(mut range: Range<u32>, early: impl Fn(u32) -> bool) -> u32 {
    while range.start < range.end {
        let middle = range.start + (range.end - range.start) / 2;
        if early(middle) { range.start = middle + 1 } else { range.end = middle }
    }
    range.start
}

/// Fills in the tally of the rows before each stretch, and then that of all. It zeroes `pooled`. A block has whole warps.
#[kernel(max_threads = THREADS)]
pub unsafe fn tally(
    block: Block,
    last: LastBlock,
    a: Compressed,
    before: Global<Tally>,
    pooled: Global<u64>,
) {
    let (warp, stretches) = (block.warp(), before.len() - 1);
    for stretch in block.grid_warp_indices(stretches) {
        let mut mine = Tally::NOTHING;
        a.cut(warp, stretch, |row, Cut { entries, counts, .. }| {
            let is_disordered = entries.end < entries.start || (row == 0 && entries.start != 0);
            let disordered = if is_disordered { row } else { u32::MAX };
            mine = mine.plus(Tally { counts, entries: entries.len() as u32, disordered });
        });
        let (counts, entries) =
            (warp.all_reduce(mine.counts, Sum), warp.all_reduce(mine.entries, Sum));
        let disordered = warp.all_reduce(mine.disordered, Min);
        if warp.lane() == 0 {
            before.set(stretch, Tally { counts, entries, disordered });
        }
    }
    if last.arrive() {
        let (each, thread) =
            (stretches.div_ceil(block.threads() as usize), block.thread_rank() as usize);
        let own = thread * each..((thread + 1) * each).min(stretches);
        let scan = block.scan(
            own.clone().map(|it| before.get(it)).fold(Tally::NOTHING, Tally::plus),
            Tally::plus,
        );
        let mut so_far = scan.exclusive.unwrap_or(Tally::NOTHING);
        for stretch in own {
            let added = before.get(stretch);
            before.set(stretch, so_far);
            so_far = so_far.plus(added);
        }
        if thread == 0 {
            before.set(stretches, scan.total);
        }
        block.indices(POOLED).for_each(|it| pooled.set(it, 0));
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
    fn blocks(self) -> u32 {
        (self.shares.len() as u32 - 1) >> u32::from(!self.pieces.is_empty())
    }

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

    /// Writes the band `index`, and the shares that end with it. It follows `before` of `all` the batches of its `step`, whose
    /// shares are those of so many `blocks`.
    fn put(self, index: u32, band: Band, (step, blocks): (u32, u32), (before, all): (u32, u32)) {
        self.bands.set_run(index, band.pack());
        // As exact as a division of 64-bit integers, and far quicker.
        let ended = |batches: u32| (f64::from(batches) * f64::from(blocks) / f64::from(all)) as u32;
        for block in ended(before)..ended(before + batches(band.lines)) {
            self.shares.set(step * blocks + block + 1, index + 1);
        }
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
                            // Relaxed: a barrier follows. A row that is not allowed may have two.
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

/// Raises one of the pooled words to the most of a warp's numbers. Every lane calls it.
fn raise(warp: Warp, word: Atomic<u64>, mine: u64) {
    let most = warp.all_reduce(mine, Max);
    if warp.lane() == 0 && most > 0 {
        // Relaxed: the last block or a later launch reads it.
        word.max(most, Relaxed);
    }
}

fn scale_of(pooled: Global<u64>) -> f64 {
    super::scale_for(f64::from_bits(pooled.get(LARGEST)))
}

/// Writes the bands and the shares, from what [`tally`] found `before` each stretch. A block has whole warps, as in those that follow.
#[kernel]
pub unsafe fn place_bands(
    block: Block,
    a: Compressed,
    before: Input<Tally>,
    to: Unwritten,
    pooled: Global<u64>,
) {
    let (warp, n, all) = (block.warp(), a.rows(), before.get(before.len() - 1).counts);
    let (blocks, pieces) = (to.blocks(), to.pieces);
    for stretch in block.grid_warp_indices(before.len() - 1) {
        let mut so_far = before.get(stretch).counts;
        a.cut(warp, stretch, |row, Cut { band, entries, counts }| {
            let scan = warp.scan(counts, Sum);
            let [index, line, batch, piece, piece_line, piece_batch] =
                Sum.combine(so_far, scan.exclusive.unwrap_or([0; 6]));
            so_far = Sum.combine(so_far, scan.total);
            if let Some(band) = band {
                to.put(index, Band { line, ..band }, (0, blocks), (batch, all[2]));
            }
            // The whole warp writes each long row's pieces.
            let own = [row, entries.start, entries.len() as u32, piece, piece_line, piece_batch];
            let mut long_rows = warp.ballot(counts[3] > 0);
            while long_rows != 0 {
                let [row, start, len, first, line, batch] =
                    warp.shuffle(own, long_rows.trailing_zeros());
                for number in warp.indices(len.div_ceil(piece_len(len))) {
                    let (piece, skipped) = (first + number as u32, number as u32 * piece_len(len));
                    let (line, left) = (all[1] + line + skipped / 32, len - skipped);
                    let lines = piece_len(len).min(left).div_ceil(32);
                    let band = Band { line, lines, row: n + piece, rows: 1, lanes_log2: 5 };
                    to.put(
                        all[0] + piece,
                        band,
                        (1, blocks),
                        (batch + skipped / WARP_BATCH, all[5]),
                    );
                    pieces.set(piece, [row, start + skipped]);
                }
                long_rows &= long_rows - 1;
            }
        });
    }
    if block.rank() == 0 && block.thread_rank() == 0 {
        let end = Band { line: all[1] + all[4], lines: 0, row: n + all[3], rows: 0, lanes_log2: 0 };
        to.bands.set_run(all[0] + all[3], end.pack());
        to.shares.set(0, 0);
    }
    raise(
        warp,
        pooled.atomic(LARGEST),
        a.values.share().map(|value| value.abs().to_bits()).fold(0, u64::max),
    );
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
    let bad_row = block.grid_indices(a.rows()).find(|&row| a.get(row as u32, row as u32) <= 0.0);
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
