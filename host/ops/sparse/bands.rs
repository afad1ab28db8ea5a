//! Deals a matrix's rows out to warps. `gridsync_kernels::sparse` describes the layout.

use gridsync_kernels::sparse::{BATCH, Band};

/// The bands of `count` rows of these lengths, with the empty one at the end.
pub(super) fn cut(count: usize, length: impl Fn(usize) -> usize) -> Vec<Band> {
    let after = |band: &Band| {
        let (row, line) = ((band.row + band.rows) as usize, band.line + band.lines);
        (band.rows > 0).then(|| next_band(count, &length, row, line))
    };
    std::iter::successors(Some(next_band(count, &length, 0, 0)), after).collect()
}

/// The band from `row` with the fewest lanes for each row that give a lane one batch.
fn next_band(count: usize, length: impl Fn(usize) -> usize, row: usize, line: u32) -> Band {
    let with = |lanes_log2: u32| {
        let rows = (count - row).min(32 >> lanes_log2);
        let longest = (row..row + rows).map(&length).max().unwrap_or(0);
        let lines = longest.div_ceil(1 << lanes_log2) as u32;
        Band { line, lines, row: row as u32, rows: rows as u32, lanes_log2 }
    };
    (0..5).map(with).find(|band| band.lines as usize <= BATCH).unwrap_or_else(|| with(5))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_full_row_does_not_pad_the_others() {
        let n = 10_000;
        let bands = cut(n, |row| if row == n / 2 { n } else { 3 });
        let (room, entries) = (32 * bands[bands.len() - 1].line as usize, n + 3 * (n - 1));
        assert!((entries..entries * 102 / 100).contains(&room), "{room}");
    }
}
