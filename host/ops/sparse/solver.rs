//! A matrix on a device, and the methods on it. Every check of the matrix and of an answer runs on the device too.

use super::{
    Cause, Eigenpair, Matrix, MatrixError, Report, Solution, Stop, Unfit, Unsolved,
    banded::{Banded, Ended},
    bands,
};
use crate::{Buffer, Error, Ops, Result, error::check_length};
use gridsync_device::Pod;
use gridsync_kernels::sparse::{
    End,
    compressed::{Survey, gauge, lay_out, miss, multiple},
};
use gridsync_launch::{Readable, View, Writable};

/// A square matrix on a device, from [`Ops::solver`] or [`Ops::solver_of_rows`]. Results have the same bits on every
/// run.
#[derive(Debug)]
pub struct Solver<'a> {
    /// The matrix as it was given, in compressed rows. Answers are checked against this.
    starts: Buffer<u32>,
    columns: Array<'a, u32>,
    values: Array<'a, f64>,
    banded: Banded,
    /// This and `banded` are scaled as `survey` says, which keeps squares from overflowing.
    diagonal: Buffer<f64>,
    survey: Survey,
}

#[derive(Debug)]
enum Array<'a, T> {
    Copied(Buffer<T>),
    Borrowed(View<'a, T>),
}

impl<T: Pod> Array<'_, T> {
    fn view(&self) -> Result<View<'_, T>> {
        match self {
            Self::Copied(buffer) => Ok(buffer.view(..)?),
            Self::Borrowed(view) => Ok(*view),
        }
    }
}

impl Ops {
    /// Copies a square matrix to the device, for any number of runs of the methods of [`Solver`].
    pub fn solver(&self, matrix: &Matrix) -> Result<Solver<'static>> {
        let (rows, columns, device) = (matrix.rows(), matrix.columns(), self.device());
        if rows != columns {
            return Err(Unfit::Shape { rows, columns }.into());
        }
        let (starts, columns, values) = matrix.compressed();
        let (columns, values) = (device.upload(columns)?, device.upload(values)?);
        self.lay_out(starts, Array::Copied(columns), Array::Copied(values))
    }

    /// As [`solver`](Self::solver), for a square matrix whose entries are on the device already, in compressed rows.
    /// `starts` says where each row starts among them, and where the last ends. Within a row the columns must ascend.
    pub fn solver_of_rows<'a>(
        &self,
        starts: &[u32],
        columns: View<'a, u32>,
        values: View<'a, f64>,
    ) -> Result<Solver<'a>> {
        self.lay_out(starts, Array::Borrowed(columns), Array::Borrowed(values))
    }

    fn lay_out<'a>(
        &self,
        starts: &[u32],
        columns: Array<'a, u32>,
        values: Array<'a, f64>,
    ) -> Result<Solver<'a>> {
        let (device, n) = (self.device(), starts.len().saturating_sub(1));
        if n == 0 {
            return Err(Unfit::Shape { rows: 0, columns: 0 }.into());
        }
        if let Some(row) = (0..n).find(|&row| starts[0] != 0 || starts[row] > starts[row + 1]) {
            return Err(MatrixError::Disordered { row }.into());
        }
        check_length("the list of columns", columns.view()?.len(), starts[n] as usize)?;
        check_length("the list of values", values.view()?.len(), starts[n] as usize)?;

        let bands = bands::cut(n, |row| (starts[row + 1] - starts[row]) as usize);
        let len = 32 * bands[bands.len() - 1].line as usize;
        let mut banded = Banded::new(&self.module, &bands, device.zeros(len)?, device.zeros(len)?)?;
        let (starts, mut diagonal, mut survey) =
            (device.upload(starts)?, device.zeros(n)?, device.zeros(1)?);
        banded.helper(lay_out(), len.max(n))?.launch((
            (&starts, columns.view()?, values.view()?),
            &banded.bands,
            &mut banded.columns,
            &mut banded.values,
            &mut diagonal,
            &mut survey,
        ))?;
        let survey: Survey = survey.to_vec()?[0];
        let (row, column) = (survey.row as usize, survey.column as usize);
        Err(match survey {
            _ if !survey.scale.is_nan() => {
                return Ok(Solver { starts, columns, values, banded, diagonal, survey });
            }
            _ if column >= n => MatrixError::Outside { row, column },
            _ if !survey.value.is_finite() => MatrixError::NotFinite { row, column },
            _ => MatrixError::Disordered { row },
        }
        .into())
    }
}

impl Solver<'_> {
    /// Solves `Ax = b` for a symmetric positive definite matrix, by conjugate gradient with a Jacobi
    /// preconditioner, from `x = 0`.
    ///
    /// # Errors
    /// [`Unfit`] or [`Unsolved`], with the cause. An answer always meets the tolerance.
    pub fn solve(&self, b: &[f64], stop: Stop) -> Result<Solution> {
        let mut x = self.banded.device().zeros(b.len())?;
        let report = self.solve_into(&self.banded.device().upload(b)?, &mut x, stop)?;
        Ok(Solution { vector: x.to_vec()?, report })
    }

    /// Finds the eigenvalue of largest magnitude and its vector, by power iteration from a fixed
    /// pseudo-random start. For a symmetric matrix, the eigenvalue's relative error is at most the
    /// residual; for another, it can be larger by the eigenvalue's condition number.
    ///
    /// # Errors
    /// [`Unsolved`], with the cause. An answer always meets the tolerance.
    pub fn power(&self, stop: Stop) -> Result<Eigenpair> {
        let mut vector = self.banded.device().zeros(self.diagonal.len())?;
        let (eigenvalue, report) = self.power_into(&mut vector, stop)?;
        Ok(Eigenpair { eigenvalue, vector: vector.to_vec()?, report })
    }

    /// [`solve`](Self::solve), with both vectors on the device. `x` is written last, and only with an answer.
    pub fn solve_into(
        &self,
        b: impl Readable<f64>,
        x: impl Writable<f64>,
        stop: Stop,
    ) -> Result<Report> {
        let (Survey { scale, row, column, value, mirrored }, aim) = (self.survey, stop.aim()?);
        check_length("the right-hand side", b.elements(), self.diagonal.len())?;
        check_length("the output", x.elements(), self.diagonal.len())?;
        let (b, [b_scale, squares, index, largest]) = self.gauge(b)?;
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

        let ended =
            self.banded.gradient(&self.diagonal, &b, aim * aim * squares, stop.max_iterations)?;
        let answer = self.multiple(&ended.vectors, scale / b_scale)?;
        let missed = self.miss(&answer, &b, [scale, b_scale / scale, 1.0])?;
        let residual = if missed == 0.0 { 0.0 } else { (missed / squares).sqrt() };
        self.deliver(
            &answer,
            x,
            stop.judge(&ended, residual, [Cause::Limit, Cause::NotPositiveDefinite])?,
        )
    }

    /// [`power`](Self::power), with the vector on the device. It is written last, and only with an answer.
    pub fn power_into(&self, vector: impl Writable<f64>, stop: Stop) -> Result<(f64, Report)> {
        let (n, scale) = (self.diagonal.len(), self.survey.scale);
        check_length("the output", vector.elements(), n)?;
        let ended @ Ended { outcome, .. } =
            &self.banded.power(n, stop.aim()?, stop.max_iterations)?;
        let (scaled, [_, squares, _, largest]) =
            self.gauge(View::of(&ended.vectors, ended.range.clone())?)?;
        let answer = self.multiple(&scaled, squares.sqrt().recip().copysign(largest))?;
        let residual = self.miss(&answer, &answer, [scale, 1.0, outcome.eigenvalue])?.sqrt();
        let report = stop.judge(ended, residual, [Cause::NoDominance, Cause::Vanished])?;
        Ok((outcome.eigenvalue / scale, self.deliver(&answer, vector, report)?))
    }

    fn gauge(&self, x: impl Readable<f64>) -> Result<(Buffer<f64>, [f64; 4])> {
        let device = self.banded.device();
        let (mut y, mut facts) = (device.zeros(x.elements())?, device.zeros(1)?);
        self.banded.helper(gauge(), y.len())?.launch((x, &mut y, &mut facts))?;
        Ok((y, facts.to_vec()?[0]))
    }

    fn multiple(&self, x: &Buffer<f64>, factor: f64) -> Result<Buffer<f64>> {
        let mut y = self.banded.device().zeros(x.len())?;
        self.banded.helper(multiple(), x.len())?.launch((x, &mut y, factor))?;
        Ok(y)
    }

    fn miss(&self, x: &Buffer<f64>, wanted: &Buffer<f64>, factors: [f64; 3]) -> Result<f64> {
        let (a, mut squares) = (
            (&self.starts, self.columns.view()?, self.values.view()?),
            self.banded.device().zeros(1)?,
        );
        self.banded.helper(miss(), x.len())?.launch((a, x, wanted, factors, &mut squares))?;
        Ok(squares.to_vec()?[0])
    }

    fn deliver(
        &self,
        answer: &Buffer<f64>,
        to: impl Writable<f64>,
        report: Report,
    ) -> Result<Report> {
        self.banded.helper(multiple(), answer.len())?.launch((answer, to, 1.0))?;
        Ok(report)
    }
}

impl Stop {
    /// The tolerance for the kernel. It leaves room for the recomputed residual to round otherwise.
    fn aim(self) -> Result<f64> {
        let valid = self.tolerance > 0.0 && self.tolerance < 1.0;
        valid.then_some(0.98 * self.tolerance).ok_or(Error::Tolerance(self.tolerance))
    }

    /// The report, if the kernel and the recomputed `residual` agree that it is of an answer. `limit` and `breakdown`
    /// are what those ends mean for the method.
    fn judge(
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
