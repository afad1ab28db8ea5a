//! Conjugate gradient.

use super::{
    Cause, Matrix, Solution, Solver, Stop, Unfit,
    solver::{norm, relative_error, scale_for},
};
use crate::{Result, error::check_length};
use gridsync_kernels::sparse::compressed::ASYMMETRY;

impl Solver<'_> {
    /// Solves `Ax = b` for a symmetric positive definite matrix, by conjugate gradient with a Jacobi
    /// preconditioner, from `x = 0`.
    ///
    /// # Errors
    /// [`Unfit`] or [`Unsolved`](super::Unsolved), with the cause. An answer always meets the tolerance.
    pub fn solve(&self, b: &[f64], stop: Stop) -> Result<Solution> {
        let (device, n, aim) = (self.banded.device(), self.matrix.rows(), stop.aim()?);
        check_length("the right-hand side", b.len(), n)?;
        if let Some(row) = b.iter().position(|value| !value.is_finite()) {
            return Err(Unfit::RightHandSide { row, value: b[row] }.into());
        }
        let times = |values: &[f64], scale: f64| {
            values.iter().map(|value| value * scale).collect::<Vec<_>>()
        };
        let diagonal =
            self.diagonal.get_or_init(|| Ok(times(&checked_diagonal(self.matrix)?, self.scale)));
        let diagonal = device.upload(diagonal.as_ref().map_err(|&unfit| unfit)?)?;
        let b_scale = scale_for(b.iter().copied());
        let scaled = times(b, b_scale);
        let goal = (aim * norm(scaled.iter().copied())).powi(2);

        let ended =
            self.banded.gradient(&diagonal, &device.upload(&scaled)?, goal, stop.max_iterations)?;
        let vector = times(&ended.vectors.to_vec()?, self.scale / b_scale);
        let residual = relative_error(&self.matrix.multiply(&vector)?, b.iter().copied());
        let report = stop.judge(&ended, residual, [Cause::Limit, Cause::NotPositiveDefinite])?;
        Ok(Solution { vector, report })
    }
}

/// The diagonal, if it is positive and the matrix is symmetric.
fn checked_diagonal(matrix: &Matrix) -> Result<Vec<f64>, Unfit> {
    let diagonal: Vec<f64> = (0..matrix.rows()).map(|row| matrix.get(row, row)).collect();
    if let Some(row) = diagonal.iter().position(|&value| value <= 0.0) {
        return Err(Unfit::Diagonal { row, value: diagonal[row] });
    }
    for (row, column, value) in matrix.entries() {
        let mirrored = matrix.get(column, row);
        if (value - mirrored).abs() > ASYMMETRY * diagonal[row].sqrt() * diagonal[column].sqrt() {
            return Err(Unfit::NotSymmetric { row, column, value, mirrored });
        }
    }
    Ok(diagonal)
}
