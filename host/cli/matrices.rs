//! The commands that run an iterative method on a matrix file.

use crate::{
    device::{self, Choice},
    npy::{self, Layout},
    output::OutputFile,
    progress,
};
use anyhow::{Context, Result, ensure};
use gridsync::{
    Error, Ops,
    sparse::{Matrix, Report, Solver, Stop},
};
use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

/// The most rows, and the most entries, that the simulator is given.
const SIMULATED_ROWS: usize = 1 << 19;
const SIMULATED_ENTRIES: usize = 1 << 22;

#[derive(clap::Args)]
pub struct Iteration {
    /// The matrix, in Matrix Market format, plain or in gzip.
    #[arg(value_name = "A.mtx")]
    matrix: PathBuf,
    /// The relative residual to reach.
    #[arg(long, default_value = "1e-10", allow_negative_numbers = true)]
    tol: f64,
    /// The most iterations.
    #[arg(long, value_name = "N", default_value_t = 100_000)]
    max_iterations: u32,
    /// Print the outcome as JSON, also when there is no answer.
    #[arg(long)]
    json: bool,
}

struct Answer {
    eigenvalue: Option<f64>,
    vector: Vec<f64>,
    report: Report,
}

#[derive(Clone, Copy, PartialEq)]
enum Method {
    Power,
    Gradient,
}

impl Iteration {
    pub fn power(&self, device: Choice, output: Option<&Path>) -> Result<()> {
        let output = output.map(OutputFile::create).transpose()?;
        self.run(Method::Power, device, &self.read()?, output, |solver, stop| {
            let pair = solver.power(stop)?;
            Ok(Answer {
                eigenvalue: Some(pair.eigenvalue),
                vector: pair.vector,
                report: pair.report,
            })
        })
    }

    pub fn solve(&self, device: Choice, rhs: Option<&Path>, output: &Path) -> Result<()> {
        let (output, matrix) = (OutputFile::create(output)?, self.read()?);
        let b = match rhs {
            Some(path) => read_vector(path)?,
            None => matrix.multiply(&vec![1.0; matrix.columns()])?,
        };
        self.run(Method::Gradient, device, &matrix, Some(output), |solver, stop| {
            let solution = solver.solve(&b, stop)?;
            Ok(Answer { eigenvalue: None, vector: solution.vector, report: solution.report })
        })
    }

    fn read(&self) -> Result<Matrix> {
        Matrix::read_market(&self.matrix)
            .with_context(|| format!("cannot read {}", self.matrix.display()))
    }

    fn run(
        &self,
        method: Method,
        device: Choice,
        matrix: &Matrix,
        output: Option<OutputFile>,
        iterate: impl FnOnce(&Solver<'_>, Stop) -> gridsync::Result<Answer>,
    ) -> Result<()> {
        let device = device.open()?;
        device::check_size(&device, matrix.rows(), SIMULATED_ROWS, "rows")?;
        device::check_size(&device, matrix.nonzeros(), SIMULATED_ENTRIES, "entries")?;
        let stop = Stop::default().tolerance(self.tol).max_iterations(self.max_iterations);
        let waits = u64::from(self.max_iterations) * if method == Method::Power { 1 } else { 2 };
        let outcome = Ops::new(&device)?
            .solver(matrix)
            .and_then(|solver| progress::watch(&device, waits, || iterate(&solver, stop)));

        if let (Ok(Answer { vector, .. }), Some(output)) = (&outcome, output) {
            output.finish(|file| npy::write(file, &Layout::vector(vector.len()), vector))?;
        }
        let printed = self.print(method, &outcome);
        outcome?;
        Ok(printed?)
    }

    fn print(&self, method: Method, outcome: &gridsync::Result<Answer>) -> io::Result<()> {
        let (report, eigenvalue) = match outcome {
            Ok(answer) => (Some(answer.report), answer.eigenvalue),
            Err(Error::Unsolved(unsolved)) => (Some(unsolved.report), None),
            Err(Error::Unfit(_)) => (None, None),
            Err(_) => return Ok(()),
        };
        let mut out = io::stdout().lock();
        if self.json {
            let mut json = serde_json::json!({
                "iterations": report.map_or(0, |report| report.iterations),
                "converged": outcome.is_ok(),
                "residual": report.map(|report| report.residual),
            });
            if method == Method::Power {
                json["eigenvalue"] = eigenvalue.into();
            }
            return writeln!(out, "{json}");
        }
        let Ok(Answer { report, .. }) = outcome else { return Ok(()) };
        if let Some(eigenvalue) = eigenvalue {
            writeln!(out, "eigenvalue   {eigenvalue:?}")?;
        }
        writeln!(out, "iterations   {}\nresidual     {:.2e}", report.iterations, report.residual)?;
        report.time.map_or(Ok(()), |time| writeln!(out, "GPU time     {time:.2?}"))
    }
}

fn read_vector(path: &Path) -> Result<Vec<f64>> {
    let (layout, values) = npy::read(path)?;
    let long_axes = layout.shape.iter().filter(|&&extent| extent != 1).count();
    ensure!(
        long_axes <= 1,
        "{} has the shape {:?}, and is not one vector",
        path.display(),
        layout.shape
    );
    Ok(values.into_f64())
}
