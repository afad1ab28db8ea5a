//! From compressed rows to [bands](super), in three launches. [`tally`] counts what the bands before each *stretch* of rows
//! will take, and the host makes room. [`place_bands`] says where each lies. The third writes their [entries](super::entries).
//!
//! A warp cuts 32 rows at a time. They are one band if that gives each lane one batch, or else each half is tried.

use super::{BATCH, Band, THREADS};
use bytemuck::{Pod, Zeroable};
use core::ops::Range;
use gridsync_device::{
    Block, Global, Input, LastBlock, Max, Min, Operator, Relaxed, Sum, Warp, atomic::Atomic,
    kernel, math::sqrt, parameters,
};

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
pub(super) const LARGEST: u32 = 0;
/// The complement of the first fault. An entry that is not allowed has its index for a number. Then come the rows with a bad
/// diagonal, and then the entries with a bad mirror image.
pub(super) const FAULT: u32 = 1;
pub(super) const MOST_LINES: u32 = 2;
/// The sum of the entries' weights.
pub(super) const BALANCE: u32 = 3;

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

fn batches(lines: u32) -> u32 {
    lines.div_ceil(BATCH as u32).max(1)
}

impl Compressed {
    pub(super) fn rows(self) -> u32 {
        self.starts.len() as u32 - 1
    }

    pub(super) fn row(self, row: u32) -> Range<u32> {
        self.starts.get(row)..self.starts.get(row as usize + 1)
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

impl Unwritten {
    pub(super) fn blocks(self) -> u32 {
        (self.shares.len() as u32 - 1) >> u32::from(!self.pieces.is_empty())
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
}

/// Raises one of the pooled words to the most of a warp's numbers. Every lane calls it.
pub(super) fn raise(warp: Warp, word: Atomic<u64>, mine: u64) {
    let most = warp.all_reduce(mine, Max);
    if warp.lane() == 0 && most > 0 {
        // Relaxed: the last block or a later launch reads it.
        word.max(most, Relaxed);
    }
}

/// Writes the bands and the shares, from what [`tally`] found `before` each stretch. A block has whole warps.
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
