//! Lays a matrix out as the kernels take it. `gridsync_kernels::sparse` describes the layout.

use super::Matrix;
use gridsync_kernels::sparse::{BATCH, Band};

pub(super) struct Bands {
    /// With the empty one at the end.
    pub(super) bands: Vec<Band>,
    pub(super) columns: Vec<u32>,
    pub(super) values: Vec<f64>,
}

impl Bands {
    /// The layout of a square matrix times `scale`.
    pub(super) fn of(matrix: &Matrix, scale: f64) -> Self {
        let bands = cut(matrix.rows(), |row| matrix.row(row).len());
        let (mut columns, mut values) = (Vec::new(), Vec::new());
        for band in &bands {
            let row = band.row as usize;
            let lanes = 1 << band.lanes_log2;
            for slot in 0..32 * band.lines as usize {
                let (line, within, lane) = (slot / 32, slot % 32 / lanes, slot % lanes);
                let entries =
                    if within < band.rows as usize { matrix.row(row + within) } else { &[] };
                // Padding names a column that the band reads anyway.
                let (column, value) =
                    *entries.get(line * lanes + lane).unwrap_or(&(row as u32, 0.0));
                columns.push(column);
                values.push(value * scale);
            }
        }
        Self { bands, columns, values }
    }
}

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
        let arrow = (0..n).flat_map(|i| [(i, i, 1.0), (n / 2, i, 1.0), (i, n / 2, 1.0)]);
        let matrix = Matrix::from_entries(n, n, arrow).unwrap();
        let Bands { values, .. } = Bands::of(&matrix, 1.0);
        assert_eq!(values.iter().sum::<f64>(), 3.0 * n as f64);
        assert!(values.len() < matrix.nonzeros() * 102 / 100, "{}", values.len());
    }
}
