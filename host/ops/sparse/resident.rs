//! The methods on a matrix and vectors that are already on the device, and stay there.

use super::{
    Cause, MatrixError, Report, Stop, Unfit,
    banded::{Banded, Ended},
    bands,
};
use crate::{Buffer, Ops, Result, error::check_length};
use gridsync_kernels::sparse::compressed::{Survey, gauge, lay_out, miss, multiple};
use gridsync_launch::{Readable, View, Writable};

/// As [`Solver`](super::Solver), but every check runs on the device. For the project's own crates.
#[doc(hidden)]
#[derive(Debug)]
pub struct ResidentSolver<C, V> {
    starts: Buffer<u32>,
    columns: C,
    values: V,
    banded: Banded,
    /// This and `banded` are scaled as `survey` says.
    diagonal: Buffer<f64>,
    survey: Survey,
}

impl Ops {
    /// For the square matrix with these compressed rows. Within a row the columns must ascend.
    #[doc(hidden)]
    pub fn resident_solver<C: Readable<u32> + Copy, V: Readable<f64> + Copy>(
        &self,
        starts: &[u32],
        columns: C,
        values: V,
    ) -> Result<ResidentSolver<C, V>> {
        let (device, n) = (self.device(), starts.len().saturating_sub(1));
        if n == 0 {
            return Err(Unfit::Shape { rows: 0, columns: 0 }.into());
        }
        if let Some(row) = (0..n).find(|&row| starts[0] != 0 || starts[row] > starts[row + 1]) {
            return Err(MatrixError::Disordered { row }.into());
        }
        check_length("the list of columns", columns.elements(), starts[n] as usize)?;
        check_length("the list of values", values.elements(), starts[n] as usize)?;

        let bands = bands::cut(n, |row| (starts[row + 1] - starts[row]) as usize);
        let len = 32 * bands[bands.len() - 1].line as usize;
        let mut banded = Banded::new(&self.module, &bands, device.zeros(len)?, device.zeros(len)?)?;
        let (starts, mut diagonal, mut survey) =
            (device.upload(starts)?, device.zeros(n)?, device.zeros(1)?);
        self.module.kernel(lay_out())?.launch((
            (&starts, columns, values),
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
                return Ok(ResidentSolver { starts, columns, values, banded, diagonal, survey });
            }
            _ if column >= n => MatrixError::Outside { row, column },
            _ if !survey.value.is_finite() => MatrixError::NotFinite { row, column },
            _ => MatrixError::Disordered { row },
        }
        .into())
    }
}

impl<C: Readable<u32> + Copy, V: Readable<f64> + Copy> ResidentSolver<C, V> {
    /// As [`Solver::solve`](super::Solver::solve). `x` is written last, and only with an answer.
    pub fn solve(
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

    /// As [`Solver::power`](super::Solver::power). It gives the eigenvalue, and writes `vector` as `solve` does `x`.
    pub fn power(&self, vector: impl Writable<f64>, stop: Stop) -> Result<(f64, Report)> {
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
        self.banded.module.kernel(gauge())?.launch((x, &mut y, &mut facts))?;
        Ok((y, facts.to_vec()?[0]))
    }

    fn multiple(&self, x: &Buffer<f64>, factor: f64) -> Result<Buffer<f64>> {
        let mut y = self.banded.device().zeros(x.len())?;
        self.banded.module.kernel(multiple())?.launch((x, &mut y, factor))?;
        Ok(y)
    }

    fn miss(&self, x: &Buffer<f64>, wanted: &Buffer<f64>, factors: [f64; 3]) -> Result<f64> {
        let (a, mut squares) =
            ((&self.starts, self.columns, self.values), self.banded.device().zeros(1)?);
        self.banded.module.kernel(miss())?.launch((a, x, wanted, factors, &mut squares))?;
        Ok(squares.to_vec()?[0])
    }

    fn deliver(
        &self,
        answer: &Buffer<f64>,
        to: impl Writable<f64>,
        report: Report,
    ) -> Result<Report> {
        self.banded.module.kernel(multiple())?.launch((answer, to, 1.0))?;
        Ok(report)
    }
}
