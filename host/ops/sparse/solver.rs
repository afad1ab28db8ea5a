//! A matrix of the host's on a device, and what the methods on it share.

use super::{
    Cause, Matrix, Report, Stop, Unfit, Unsolved,
    banded::{Banded, Ended},
    bands::Bands,
};
use crate::{Error, Ops, Result, reference};
use gridsync_kernels::sparse::End;
use std::sync::OnceLock;

/// A square matrix on a device, from [`Ops::solver`]. Results have the same bits on every run.
#[derive(Debug)]
pub struct Solver<'a> {
    pub(super) matrix: &'a Matrix,
    /// The device has the matrix times this power of two, which keeps squares from overflowing.
    pub(super) scale: f64,
    pub(super) banded: Banded,
    /// The diagonal times `scale`, or why conjugate gradient cannot use the matrix. Found on first use.
    pub(super) diagonal: OnceLock<Result<Vec<f64>, Unfit>>,
}

impl Ops {
    /// Copies a square matrix to the device, for any number of runs of the methods of [`Solver`].
    pub fn solver<'a>(&self, matrix: &'a Matrix) -> Result<Solver<'a>> {
        let (rows, columns, device) = (matrix.rows(), matrix.columns(), self.device());
        if rows != columns || rows == 0 {
            return Err(Unfit::Shape { rows, columns }.into());
        }
        let scale = scale_for(matrix.entries().map(|entry| entry.2));
        let Bands { bands, columns, values } = Bands::of(matrix, scale);
        let banded =
            Banded::new(&self.module, &bands, device.upload(&columns)?, device.upload(&values)?)?;
        Ok(Solver { matrix, scale, banded, diagonal: OnceLock::new() })
    }
}

impl Stop {
    /// The tolerance for the kernel. It leaves room for the CPU's residual to round otherwise.
    pub(super) fn aim(self) -> Result<f64> {
        let valid = self.tolerance > 0.0 && self.tolerance < 1.0;
        valid.then_some(0.98 * self.tolerance).ok_or(Error::Tolerance(self.tolerance))
    }

    /// The report, if the kernel and the recomputed `residual` agree that it is of an answer. `limit` and `breakdown`
    /// are what those ends mean for the method.
    pub(super) fn judge(
        self,
        &Ended { outcome, time, .. }: &Ended,
        residual: f64,
        [limit, breakdown]: [Cause; 2],
    ) -> Result<Report> {
        let report = Report { iterations: outcome.iterations, residual, time };
        let ended = |end: End| outcome.end == end as u32;
        let cause = match report.residual {
            _ if ended(End::Breakdown) => breakdown,
            residual if residual <= self.tolerance => return Ok(report),
            _ if ended(End::Singular) => Cause::Singular,
            _ if ended(End::Limit) => limit,
            residual if ended(End::NotFinite) || !residual.is_finite() => Cause::NotFinite,
            _ => Cause::Stagnated,
        };
        Err(Unsolved { cause, report }.into())
    }
}

/// The power of two that brings the largest of these values near to 1.
pub(super) fn scale_for(values: impl Iterator<Item = f64>) -> f64 {
    let largest = values.fold(0.0, |largest, value| value.abs().max(largest));
    2f64.powi(if largest == 0.0 { 0 } else { -(largest.log2().clamp(-1000.0, 1000.0) as i32) })
}

/// The 2-norm, without overflow.
pub(super) fn norm(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let scale = scale_for(values.clone());
    reference::sum(values.map(|value| (value * scale).powi(2))).sqrt() / scale
}

/// `|wanted − actual| / |wanted|`, which is zero if they are equal.
pub(super) fn relative_error(actual: &[f64], wanted: impl Iterator<Item = f64> + Clone) -> f64 {
    let error = norm(wanted.clone().zip(actual).map(|(wanted, actual)| wanted - actual));
    if error == 0.0 { 0.0 } else { error / norm(wanted) }
}
