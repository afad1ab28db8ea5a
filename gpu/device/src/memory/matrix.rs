//! A slice as rows of one width.

use super::{Index, Memory, Slice};
use crate::instr::Space;
use bytemuck::Pod;

/// A [`Slice`] that is indexed by row and column, from [`Slice::matrix`]. Any thread calls any method alone. Each panics
/// if the row or the column is out of bounds.
///
/// ```
/// use gridsync_device::{Global, Grid, Input, kernel};
///
/// #[kernel]
/// pub unsafe fn transpose(grid: &mut Grid, x: Input<f32>, y: Global<f32>, rows: u32, columns: u32) {
///     let (from, to) = (x.matrix(columns), y.matrix(rows));
///     for (row, column) in grid.indices(x.len()).in_rows(columns) {
///         to.set(column, row, from.get(row, column));
///     }
/// }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Matrix<T, M: Memory> {
    elements: Slice<T, M>,
    width: usize,
}

impl<T: Pod, M: Memory> Slice<T, M> {
    /// The same elements, as rows of `width`.
    #[cfg_attr(gpu, inline(always))]
    pub fn matrix(self, width: impl Index) -> Matrix<T, M> {
        Matrix { elements: self, width: width.to_usize() }
    }
}

#[cfg_attr(gpu, inlined)]
impl<T: Pod, M: Memory> Matrix<T, M> {
    /// One row.
    #[track_caller]
    pub fn row(self, row: impl Index) -> Slice<T, M> {
        self.elements.row(row, self.width)
    }

    /// As [`Slice::get`].
    #[track_caller]
    pub fn get(self, row: impl Index, column: impl Index) -> T {
        self.row(row).get(column)
    }
}

impl<T: Pod, M: Space> Matrix<T, M> {
    /// As [`Slice::set`].
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn set(self, row: impl Index, column: impl Index, value: T) {
        self.row(row).set(column, value);
    }
}
