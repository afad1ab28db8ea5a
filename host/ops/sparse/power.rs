//! Power iteration.

use super::{
    Cause, Eigenpair, Report, Solver, Stop,
    solver::{norm, relative_error},
};
use crate::Result;
use gridsync_kernels::sparse::power::power_iteration;

impl Solver<'_> {
    /// Finds the eigenvalue of largest magnitude and its vector, by power iteration from a fixed
    /// pseudo-random start. For a symmetric matrix, the eigenvalue's relative error is at most the
    /// residual; for another, it can be larger by the eigenvalue's condition number.
    ///
    /// # Errors
    /// [`Unsolved`](super::Unsolved), with the cause. An answer always meets the tolerance.
    pub fn power(&self, stop: Stop) -> Result<Eigenpair> {
        let (device, n) = (self.device(), self.matrix.rows());
        let (mut vectors, mut outcome) = (device.zeros(2 * n)?, device.zeros(1)?);
        let time = self.run(self.launcher(power_iteration())?.call((
            &self.bands,
            &self.columns,
            &self.values,
            &mut vectors,
            &mut outcome,
            stop.aim()?,
            stop.max_iterations,
        ))?)?;

        let (outcome, mut vector) = (outcome.to_vec()?[0], vec![0f64; n]);
        vectors.read(outcome.iterations.max(1) as usize % 2 * n, &mut vector)?;
        let largest = vector.iter().fold(0f64, |a, &b| if b.abs() > a.abs() { b } else { a });
        let length = norm(vector.iter().copied()).copysign(largest);
        vector.iter_mut().for_each(|element| *element /= length);

        let eigenvalue = outcome.eigenvalue / self.scale;
        let wanted = vector.iter().map(|element| element * eigenvalue);
        let residual = relative_error(&self.matrix.multiply(&vector)?, wanted);
        let report = Report { iterations: outcome.iterations, residual, time };
        let report = stop.judge(outcome, report, [Cause::NoDominance, Cause::Vanished])?;
        Ok(Eigenpair { eigenvalue, vector, report })
    }
}
