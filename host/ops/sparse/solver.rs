//! A matrix on a device, and the methods on it. Every check of the matrix and of an answer runs on the device too.

use super::{
    Cause, Eigenpair, Matrix, MatrixError, Report, Solution, Stop, Unfit, Unsolved,
    banded::{self, Banded, Ended},
};
use crate::{Buffer, Error, Ops, Result, error::check_length};
use gridsync_kernels::sparse::{
    End, Outcome,
    checks::{gauge, multiple},
    entries::Survey,
};
use gridsync_launch::{Readable, View, Writable};
use std::time::Duration;

/// A square matrix on a device, from [`Ops::solver`] or [`Ops::solver_of_rows`]. Results have the same bits on every
/// run.
#[derive(Debug)]
pub struct Solver {
    /// It is scaled as `survey` says, which keeps squares from overflowing.
    pub(super) banded: Banded,
    survey: Survey,
}

impl Ops {
    /// Copies a square matrix to the device, for any number of runs of the methods of [`Solver`].
    pub fn solver(&self, matrix: &Matrix) -> Result<Solver> {
        let (rows, columns, device) = (matrix.rows(), matrix.columns(), self.device().pooled());
        if rows != columns {
            return Err(Unfit::Shape { rows, columns }.into());
        }
        let (starts, columns, values) = matrix.compressed();
        let (starts, columns, values) =
            (device.upload(starts)?, device.upload(columns)?, device.upload(values)?);
        self.solver_of_rows(starts.view(..)?, columns.view(..)?, values.view(..)?)
    }

    /// As [`solver`](Self::solver), for a square matrix that is on the device already, in compressed rows.
    /// `starts` says where each row starts among them, and where the last ends. Within a row the columns must ascend.
    pub fn solver_of_rows(
        &self,
        starts: View<'_, u32>,
        columns: View<'_, u32>,
        values: View<'_, f64>,
    ) -> Result<Solver> {
        let n = starts.len().saturating_sub(1);
        if n == 0 {
            return Err(Unfit::Shape { rows: 0, columns: 0 }.into());
        }
        self.solvers_compiled.call_once(|| banded::compile(&self.module));
        let (banded, survey) = Banded::new(&self.module, (starts, columns, values))?;
        let (row, column) = (survey.row as usize, survey.column as usize);
        Err(match survey {
            _ if !survey.scale.is_nan() => return Ok(Solver { banded, survey }),
            _ if column >= n => MatrixError::Outside { row, column },
            _ if !survey.value.is_finite() => MatrixError::NotFinite { row, column },
            _ => MatrixError::Disordered { row },
        }
        .into())
    }
}

impl Solver {
    /// Solves `Ax = b` for a symmetric positive definite matrix, by conjugate gradient with a Jacobi
    /// preconditioner, from `x = 0`.
    ///
    /// # Errors
    /// [`Unfit`] or [`Unsolved`], with the cause. An answer always meets the tolerance.
    pub fn solve(&self, b: &[f64], stop: Stop) -> Result<Solution> {
        self.solution(b, None, stop)
    }

    /// [`solve`](Self::solve), from `x = start`. That may be the answer to a nearby system, or the
    /// [`vector`](Unsolved::vector) of a run that reached its limit.
    pub fn solve_from(&self, b: &[f64], start: &[f64], stop: Stop) -> Result<Solution> {
        self.solution(b, Some(self.banded.device().upload(start)?.view(..)?), stop)
    }

    fn solution(&self, b: &[f64], start: Option<View<'_, f64>>, stop: Stop) -> Result<Solution> {
        let mut x = self.room()?;
        let report =
            self.solve_into(&self.banded.device().upload(b)?, start, &mut x, stop, || ())?;
        Ok(Solution { vector: x.to_vec()?, report })
    }

    /// Finds the eigenvalue of largest magnitude and its vector, by power iteration from a fixed
    /// pseudo-random start. A symmetric matrix has an eigenvalue whose relative distance from the answer is at most the
    /// residual; for another, that can be larger by the eigenvalue's condition number. With a loose tolerance, the method can
    /// stop at the next largest eigenvalue.
    ///
    /// # Errors
    /// [`Unsolved`], with the cause. An answer always meets the tolerance.
    pub fn power(&self, stop: Stop) -> Result<Eigenpair> {
        let mut vector = self.room()?;
        let (eigenvalue, report) = self.power_into(&mut vector, stop, || ())?;
        Ok(Eigenpair { eigenvalue, vector: vector.to_vec()?, report })
    }

    /// [`solve`](Self::solve) or [`solve_from`](Self::solve_from), with the vectors on the device. `x` is written last,
    /// and only with an answer. `meanwhile` is called once the method is queued. It may wait for
    /// [`is_idle`](crate::Device::is_idle), and [`cancel`](crate::Device::cancel). The report's time ends no sooner than it does.
    pub fn solve_into(
        &self,
        b: impl Readable<f64>,
        start: Option<View<'_, f64>>,
        x: impl Writable<f64>,
        stop: Stop,
        meanwhile: impl FnMut(),
    ) -> Result<Report> {
        let (Survey { scale, row, column, value, mirrored, .. }, aim) = (self.survey, stop.aim()?);
        check_length("the right-hand side", b.elements(), self.banded.rows())?;
        check_length("the output", x.elements(), self.banded.rows())?;
        let mut wanted = self.room()?;
        let [b_scale, squares, index, largest] = self.gauge(b, &mut wanted)?;
        if b_scale.is_nan() {
            return Err(Unfit::RightHandSide { row: index as usize, value: largest }.into());
        }
        match (row as usize, column as usize) {
            _ if row == u32::MAX => {}
            (row, column) if row == column => return Err(Unfit::Diagonal { row, value }.into()),
            (row, column) => {
                return Err(Unfit::NotSymmetric { row, column, value, mirrored }.into());
            }
        }

        // The answer for a `b` of zeros is zeros, wherever it starts.
        let start = self.start(start, if squares == 0.0 { 0.0 } else { b_scale / scale })?;
        let Ended { vector, outcome, time } = self.banded.gradient(
            &wanted,
            start,
            aim * aim * squares,
            stop.max_iterations,
            meanwhile,
        )?;
        let mut answer = self.room()?;
        self.multiple(vector.view(..answer.len())?, &mut answer, scale / b_scale)?;
        let missed = self.banded.miss(&answer, &wanted, [b_scale / scale, 1.0])?;
        let residual = if missed == 0.0 { 0.0 } else { (missed / squares).sqrt() };
        let causes = [Cause::Limit, Cause::NotPositiveDefinite];
        self.deliver(&answer, x, None, stop.judge(outcome, time, residual, causes))
    }

    /// With the first x of conjugate gradient: `start` times `factor`, or else zeros.
    fn start(&self, start: Option<View<'_, f64>>, factor: f64) -> Result<Buffer<f64>> {
        let mut vector = self.banded.vector()?;
        if let Some(start) = start {
            check_length("the start", start.len(), self.banded.rows())?;
            let [scale, _, row, value] = self.gauge(start, &mut self.room()?)?;
            if scale.is_nan() {
                return Err(Unfit::Start { row: row as usize, value }.into());
            }
            self.multiple(start, vector.view_mut(..start.len())?, factor)?;
        }
        Ok(vector)
    }

    /// [`power`](Self::power), in the manner of [`solve_into`](Self::solve_into).
    pub fn power_into(
        &self,
        vector: impl Writable<f64>,
        stop: Stop,
        meanwhile: impl FnMut(),
    ) -> Result<(f64, Report)> {
        check_length("the output", vector.elements(), self.banded.rows())?;
        let Ended { vector: answer, outcome, time } =
            self.banded.power(stop.aim()?, stop.max_iterations, meanwhile)?;
        // What is checked is the number that is given, which may have overflowed or lost bits here.
        let eigenvalue = outcome.eigenvalue / self.survey.scale;
        let missed = self.banded.miss(&answer, &answer, [1.0, eigenvalue * self.survey.scale])?;
        let residual = if eigenvalue.is_infinite() { f64::INFINITY } else { missed.sqrt() };
        let verdict = stop.judge(outcome, time, residual, [Cause::NoDominance, Cause::Vanished]);
        Ok((eigenvalue, self.deliver(&answer, vector, Some(eigenvalue), verdict)?))
    }

    /// For an element of each row.
    fn room(&self) -> Result<Buffer<f64>> {
        Ok(self.banded.device().uninitialized(self.banded.rows())?)
    }

    fn gauge(&self, x: impl Readable<f64>, y: impl Writable<f64>) -> Result<[f64; 4]> {
        let mut facts = self.banded.device().uninitialized(1)?;
        self.banded.helper(gauge(), x.elements())?.launch((x, y, &mut facts))?;
        Ok(facts.to_vec()?[0])
    }

    fn multiple(&self, x: impl Readable<f64>, y: impl Writable<f64>, factor: f64) -> Result<()> {
        Ok(self.banded.helper(multiple(), x.elements())?.launch((x, y, factor))?)
    }

    /// Writes `vector` to `to`, or if the verdict has a cause, puts it in the error.
    fn deliver(
        &self,
        vector: &Buffer<f64>,
        to: impl Writable<f64>,
        eigenvalue: Option<f64>,
        (report, cause): (Report, Option<Cause>),
    ) -> Result<Report> {
        let Some(cause) = cause else { return self.multiple(vector, to, 1.0).map(|()| report) };
        Err(Unsolved { cause, report, vector: vector.to_vec()?, eigenvalue }.into())
    }
}

impl Stop {
    /// The tolerance for the kernel. It leaves room for the recomputed residual to round otherwise.
    fn aim(self) -> Result<f64> {
        let valid = self.tolerance > 0.0 && self.tolerance < 1.0;
        valid.then_some(0.98 * self.tolerance).ok_or(Error::Tolerance(self.tolerance))
    }

    /// The report, with a cause unless the kernel and the recomputed `residual` agree that it is of an answer. `limit` and
    /// `breakdown` are what those ends mean for the method.
    fn judge(
        self,
        outcome: Outcome,
        time: Option<Duration>,
        residual: f64,
        [limit, breakdown]: [Cause; 2],
    ) -> (Report, Option<Cause>) {
        let report = Report { iterations: outcome.iterations, residual, time };
        let ended = |end: End| outcome.end == end as u32;
        let cause = match report.residual {
            _ if ended(End::Breakdown) => breakdown,
            residual if residual <= self.tolerance => return (report, None),
            _ if ended(End::Singular) => Cause::Singular,
            _ if ended(End::Limit) => limit,
            residual if ended(End::NotFinite) || !residual.is_finite() => Cause::NotFinite,
            _ => Cause::Stagnated,
        };
        (report, Some(cause))
    }
}
