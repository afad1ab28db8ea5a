//! Deals a matrix's rows out to warps and blocks. `gridsync_kernels::sparse` describes the layout.

use gridsync_kernels::sparse::{BATCH, Band};
use std::{iter::successors, ops::Range};

/// The entries that a warp loads at once.
const WARP_BATCH: u32 = 32 * BATCH as u32;
/// Up to this many, a row takes one warp less time than the barrier and the second step that pieces need.
const NEVER_CUT: u32 = 4 * WARP_BATCH;

/// A matrix's bands.
pub(super) struct Layout {
    /// Those of its rows, those of its pieces, and an empty one.
    pub(super) bands: Vec<Band>,
    /// The number of the first kind.
    of_rows: usize,
    /// The entry at which each piece starts, and that at which it ends.
    pub(super) pieces: Vec<[u32; 2]>,
}

impl Layout {
    /// For compressed rows with these `starts`, on a device of so many `warps`.
    pub(super) fn new(starts: &[u32], warps: u32) -> Self {
        let (n, longest) = (starts.len() - 1, NEVER_CUT.max(starts[starts.len() - 1] / warps / 2));
        let lengths = |rows: Range<usize>| {
            starts[rows.start + 1..=rows.end]
                .iter()
                .zip(&starts[rows])
                .map(|(end, start)| end - start)
        };
        // With the root of its length to a piece, neither step is long.
        let step = |len: u32| len.isqrt().next_multiple_of(WARP_BATCH);
        let mut pieces = Vec::new();
        // A call may take only a few iterations, so most rows are ruled out 32 at a time.
        let runs = (0..n).step_by(32).map(|row| row..n.min(row + 32));
        for rows in runs.filter(|rows| starts[rows.end] - starts[rows.start] > longest) {
            for (len, &start) in
                lengths(rows.clone()).zip(&starts[rows]).filter(|it| it.0 > longest)
            {
                let firsts = (start..start + len).step_by(step(len) as usize);
                pieces.extend(
                    firsts.map(|first| [first, first + step(len).min(start + len - first)]),
                );
            }
        }
        // A row that is cut has an entry for each piece.
        let kept = |len: u32| if len > longest { len.div_ceil(step(len)) } else { len };
        let mut bands = cut(0..n, 0, |rows| match lengths(rows.clone()).fold(0, u32::max) {
            len if len > longest => lengths(rows).map(kept).fold(0, u32::max),
            len => len,
        });
        let end = bands.pop().expect("the empty one is there");
        let of_rows = bands.len();
        bands.extend(cut(n..n + pieces.len(), end.line, |rows| {
            rows.map(|row| pieces[row - n][1] - pieces[row - n][0]).fold(0, u32::max)
        }));
        Self { bands, of_rows, pieces }
    }

    /// The most bands in one step of a product.
    pub(super) fn count(&self) -> u32 {
        self.of_rows.max(self.bands.len() - 1 - self.of_rows) as u32
    }

    /// The `shares` of `Bands`, which give `blocks` blocks about equal numbers of batches.
    pub(super) fn shares(&self, blocks: u32) -> Vec<u32> {
        let (blocks, mut shares) = (u64::from(blocks), vec![0]);
        let batches = |band: &Band| u64::from(band.lines.div_ceil(BATCH as u32).max(1));
        for step in [0..self.of_rows, self.of_rows..self.bands.len() - 1] {
            let total: u64 = self.bands[step.clone()].iter().map(batches).sum();
            let (mut index, mut dealt) = (step.start, 0);
            for block in (1..=blocks).filter(|_| total > 0) {
                while dealt < block * (total / blocks) + block.min(total % blocks) {
                    (index, dealt) = (index + 1, dealt + batches(&self.bands[index]));
                }
                shares.push(index as u32);
            }
        }
        shares
    }
}

/// The bands of these `rows`, from the line `line`, with an empty one at the end. `longest` gives the most entries in any of
/// some rows. Each band has the fewest lanes for a row that give a lane one batch.
fn cut(rows: Range<usize>, line: u32, longest: impl Fn(Range<usize>) -> u32) -> Vec<Band> {
    let from = |row: u32, line| {
        let with = |lanes_log2: u32| {
            let own = row as usize..rows.end.min(row as usize + (32 >> lanes_log2));
            let (rows, lines) = (own.len() as u32, longest(own).div_ceil(1 << lanes_log2));
            Band { line, lines, row, rows, lanes_log2 }
        };
        (0..5).map(with).find(|band| band.lines as usize <= BATCH).unwrap_or_else(|| with(5))
    };
    let after =
        |band: &Band| (band.rows > 0).then(|| from(band.row + band.rows, band.line + band.lines));
    successors(Some(from(rows.start as u32, line)), after).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// On a card of 132 multiprocessors.
    fn layout(lengths: impl IntoIterator<Item = u32>) -> Layout {
        let mut starts = vec![0];
        lengths.into_iter().for_each(|len| starts.push(starts[starts.len() - 1] + len));
        Layout::new(&starts, 132 * 16)
    }

    #[test]
    fn one_full_row_neither_pads_the_others_nor_falls_to_one_warp() {
        let n = 100_000;
        let Layout { bands, .. } = layout((0..n).map(|row| if row == n / 2 { n } else { 3 }));
        let (room, entries) = (32 * bands[bands.len() - 1].line, n + 3 * (n - 1));
        assert!((entries..entries * 102 / 100).contains(&room), "{room}");
        assert_eq!(bands.iter().map(|band| band.lines).max(), Some(12));
    }

    #[test]
    fn rows_that_are_all_long_stay_whole() {
        assert!(layout([5000; 5000]).pieces.is_empty());
    }

    #[test]
    fn blocks_get_equal_work_though_the_long_rows_come_first() {
        let layout = layout((0..200_000).map(|row| 2 + 300_000 / (row + 1)));
        let shares = layout.shares(132);
        assert_eq!((shares.len(), shares[264] as usize), (265, layout.bands.len() - 1));
        for step in [&shares[..=132], &shares[132..]] {
            let batches = step.windows(2).map(|share| {
                let bands = layout.bands[share[0] as usize..share[1] as usize].iter();
                bands.map(|band| band.lines.div_ceil(BATCH as u32)).sum::<u32>()
            });
            let (most, total) = (batches.clone().max().unwrap(), batches.sum::<u32>());
            assert!(most <= total / 132 + 5, "{most} of {total}");
        }
    }
}
