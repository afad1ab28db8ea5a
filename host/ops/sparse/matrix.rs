//! A sparse matrix on the host.

use crate::{Result, error::check_length, reference};

/// A sparse matrix of finite `f64`, in compressed rows. It has fewer than 2³² rows, columns and entries.
#[derive(Clone, Debug, PartialEq)]
pub struct Matrix {
    columns: usize,
    /// Where each row starts among the entries, and where the last ends.
    starts: Vec<u32>,
    /// Each entry's column. Within a row they ascend.
    indices: Vec<u32>,
    /// None is zero.
    values: Vec<f64>,
}

/// Why entries do not make a [`Matrix`]. Rows and columns count from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its fields are")]
pub enum MatrixError {
    /// The shape is too large.
    #[error("a matrix of {rows} × {columns} is too large to index or to hold")]
    TooLarge { rows: usize, columns: usize },
    /// An entry lies outside the shape.
    #[error("the entry at row {row}, column {column} (from 0) is outside the matrix")]
    Outside { row: usize, column: usize },
    /// An entry, or the sum of those in one place, is infinite or NaN.
    #[error("the value at row {row}, column {column} (from 0) is not finite")]
    NotFinite { row: usize, column: usize },
    /// In compressed rows, the starts or a row's columns do not ascend.
    #[error("the entries of row {row} (from 0) are out of order, or name a column twice")]
    Disordered { row: usize },
}

impl Matrix {
    /// The matrix with these entries, each a row and a column from 0, and a value. They may come in any
    /// order, and those in one place are summed.
    pub fn from_entries(
        rows: usize,
        columns: usize,
        entries: impl IntoIterator<Item = (usize, usize, f64)>,
    ) -> Result<Self, MatrixError> {
        let mut starts = Vec::new();
        if rows.max(columns) >= u32::MAX as usize || starts.try_reserve_exact(rows + 1).is_err() {
            return Err(MatrixError::TooLarge { rows, columns });
        }
        let checked = entries.into_iter().map(|(row, column, value)| {
            let inside = row < rows && column < columns;
            inside
                .then_some((row as u32, column as u32, value))
                .ok_or(MatrixError::Outside { row, column })
        });
        let mut sorted = checked.collect::<Result<Vec<_>, _>>()?;
        if sorted.len() >= u32::MAX as usize {
            return Err(MatrixError::TooLarge { rows, columns });
        }
        // Stable, so that duplicates are summed in the order given.
        sorted.sort_by_key(|&(row, column, _)| (row, column));

        let (mut indices, mut values) =
            (Vec::with_capacity(sorted.len()), Vec::with_capacity(sorted.len()));
        for same in sorted.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            let (row, column) = (same[0].0 as usize, same[0].1);
            let value: f64 = same.iter().map(|entry| entry.2).sum();
            if !value.is_finite() {
                return Err(MatrixError::NotFinite { row, column: column as usize });
            }
            starts.resize(row + 1, values.len() as u32);
            if value != 0.0 {
                indices.push(column);
                values.push(value);
            }
        }
        starts.resize(rows + 1, values.len() as u32);
        Ok(Self { columns, starts, indices, values })
    }

    /// The five-point Laplacian on a square of `side` × `side` points: 4 on the diagonal, and −1 for each
    /// neighbour.
    pub fn poisson(side: u16) -> Result<Self, MatrixError> {
        let side = usize::from(side);
        let stencil = |row: usize| {
            let (y, x) = (row / side, row % side);
            let entries = [
                (y > 0, row.wrapping_sub(side), -1.0),
                (x > 0, row.wrapping_sub(1), -1.0),
                (true, row, 4.0),
                (x + 1 < side, row + 1, -1.0),
                (y + 1 < side, row + side, -1.0),
            ];
            entries
                .into_iter()
                .filter(|entry| entry.0)
                .map(move |(_, column, value)| (row, column, value))
        };
        Self::from_entries(side * side, side * side, (0..side * side).flat_map(stencil))
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The number of entries that are not zero.
    pub fn nonzeros(&self) -> usize {
        self.values.len()
    }

    /// Those entries, as rows, columns and values, in that order.
    pub fn entries(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        let of_row = |row| self.row(row).map(move |(column, value)| (row, column, value));
        (0..self.rows()).flat_map(of_row)
    }

    /// The product with `x`, on the CPU, as if in twice the precision.
    pub fn multiply(&self, x: &[f64]) -> Result<Vec<f64>> {
        check_length("the vector", x.len(), self.columns)?;
        let exactly = |(column, value): (usize, f64)| {
            let product = value * x[column];
            [product, value.mul_add(x[column], -product)]
        };
        Ok((0..self.rows()).map(|row| reference::sum(self.row(row).flat_map(exactly))).collect())
    }

    /// The rows' starts, and the entries' columns and values.
    pub(super) fn compressed(&self) -> (&[u32], &[u32], &[f64]) {
        (&self.starts, &self.indices, &self.values)
    }

    fn row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let entries = self.starts[row] as usize..self.starts[row + 1] as usize;
        entries.map(|entry| (self.indices[entry] as usize, self.values[entry]))
    }
}
