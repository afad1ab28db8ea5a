//! Power iteration.

use super::{
    Cause, Eigenpair, Solver, Stop,
    solver::{norm, relative_error},
};
use crate::Result;

impl Solver<'_> {
    /// Finds the eigenvalue of largest magnitude and its vector, by power iteration from a fixed
    /// pseudo-random start. For a symmetric matrix, the eigenvalue's relative error is at most the
    /// residual; for another, it can be larger by the eigenvalue's condition number.
    ///
    /// # Errors
    /// [`Unsolved`](super::Unsolved), with the cause. An answer always meets the tolerance.
    pub fn power(&self, stop: Stop) -> Result<Eigenpair> {
        let mut vector = vec![0f64; self.matrix.rows()];
        let ended = self.banded.power(vector.len(), stop.aim()?, stop.max_iterations)?;
        ended.vectors.read(ended.range.start, &mut vector)?;
        let largest = vector.iter().fold(0f64, |a, &b| if b.abs() > a.abs() { b } else { a });
        let length = norm(vector.iter().copied()).copysign(largest);
        vector.iter_mut().for_each(|element| *element /= length);

        let eigenvalue = ended.outcome.eigenvalue / self.scale;
        let wanted = vector.iter().map(|element| element * eigenvalue);
        let residual = relative_error(&self.matrix.multiply(&vector)?, wanted);
        let report = stop.judge(&ended, residual, [Cause::NoDominance, Cause::Vanished])?;
        Ok(Eigenpair { eigenvalue, vector, report })
    }
}
