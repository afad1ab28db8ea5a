//! The commands that run an iterative method on a matrix file.

use crate::{
    device::{self, Choice},
    input::Input,
    npy::{self, ArrayFile, Layout},
    output::OutputFile,
    progress,
};
use anyhow::{Context, Result, ensure};
use gridsync::{
    Device, Error, Ops,
    sparse::{MarketFile, Matrix, Report, Solver, Stop},
};
use std::{
    io::{self, BufRead, BufReader, Write},
    path::Path,
};

/// The most rows, and the most entries, that the simulator is given.
const SIMULATED_ROWS: usize = 1 << 19;
const SIMULATED_ENTRIES: usize = 1 << 22;
/// The most entries that a file for it may list. Zeros and repeats among them are dropped in reading.
const SIMULATED_LISTED: usize = 1 << 24;

#[derive(clap::Args)]
pub struct Iteration {
    /// The matrix, in Matrix Market format, plain or in gzip, or - for standard input.
    #[arg(value_name = "A.mtx")]
    matrix: Input,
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
        let (device, matrix) = self.read(device, output.as_ref())?;
        self.run(Method::Power, &device, &matrix, output, |solver, stop| {
            let pair = solver.power(stop)?;
            Ok(Answer {
                eigenvalue: Some(pair.eigenvalue),
                vector: pair.vector,
                report: pair.report,
            })
        })
    }

    pub fn solve(&self, device: Choice, rhs: Option<&Input>, output: &Path) -> Result<()> {
        ensure!(
            self.matrix.path().is_some() || rhs.is_none_or(|rhs| rhs.path().is_some()),
            "the matrix and the right-hand side cannot both be standard input"
        );
        let output = OutputFile::create(output)?;
        let (device, matrix) = self.read(device, Some(&output))?;
        let b = match rhs {
            Some(rhs) => read_vector(rhs, matrix.rows(), &output)?,
            None => matrix.multiply(&vec![1.0; matrix.columns()])?,
        };
        self.run(Method::Gradient, &device, &matrix, Some(output), |solver, stop| {
            let solution = solver.solve(&b, stop)?;
            Ok(Answer { eigenvalue: None, vector: solution.vector, report: solution.report })
        })
    }

    /// Makes every check that is quick before it reads the entries.
    fn read(&self, device: Choice, output: Option<&OutputFile>) -> Result<(Device, Matrix)> {
        output.map_or(Ok(()), |output| output.spare(&self.matrix))?;
        let file = match self.matrix.path() {
            Some(path) => MarketFile::open(path),
            None => MarketFile::from_stream(self.matrix.open()?),
        };
        let file = file.with_context(|| self.matrix.cannot_read())?;
        let device = device.open()?;
        device::check_size(&device, file.rows(), SIMULATED_ROWS, "rows")?;
        device::check_size(&device, file.entries() as usize, SIMULATED_LISTED, "listed entries")?;
        let matrix = file.read().with_context(|| self.matrix.cannot_read())?;
        device::check_size(&device, matrix.nonzeros(), SIMULATED_ENTRIES, "entries")?;
        Ok((device, matrix))
    }

    fn run(
        &self,
        method: Method,
        device: &Device,
        matrix: &Matrix,
        output: Option<OutputFile>,
        iterate: impl FnOnce(&Solver, Stop) -> gridsync::Result<Answer>,
    ) -> Result<()> {
        let stop = Stop::default().tolerance(self.tol).max_iterations(self.max_iterations);
        let waits = u64::from(self.max_iterations) * if method == Method::Power { 1 } else { 2 };
        let outcome = Ops::new(device)?
            .solver(matrix)
            .and_then(|solver| progress::watch(device, waits, || iterate(&solver, stop)));

        let takes_stdout = output.as_ref().is_some_and(OutputFile::is_stdout);
        if let (Ok(Answer { vector, .. }), Some(output)) = (&outcome, output) {
            output.finish(&Layout::vector(vector.len()), vector)?;
        }
        let printed = if takes_stdout {
            self.print(&mut io::stderr(), method, &outcome).or(Ok(()))
        } else {
            self.print(&mut io::stdout(), method, &outcome)
        };
        outcome?;
        Ok(printed?)
    }

    fn print(
        &self,
        out: &mut dyn Write,
        method: Method,
        outcome: &gridsync::Result<Answer>,
    ) -> io::Result<()> {
        let (report, eigenvalue) = match outcome {
            Ok(answer) => (Some(answer.report), answer.eigenvalue),
            Err(Error::Unsolved(unsolved)) => (Some(unsolved.report), None),
            Err(Error::Unfit(_)) => (None, None),
            Err(_) => return Ok(()),
        };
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

/// The `len` elements of a .npy or Matrix Market file.
fn read_vector(input: &Input, len: usize, output: &OutputFile) -> Result<Vec<f64>> {
    let check = |shape: &[u64]| {
        let elements = shape.iter().product::<u64>();
        let long_axes = shape.iter().filter(|&&extent| extent != 1).count();
        ensure!(long_axes <= 1, "{input} has the shape {shape:?}, and is not one vector");
        ensure!(elements == len as u64, "{input} has {elements} elements, and needs {len}");
        Ok(())
    };
    let mut stream = BufReader::new(input.open()?);
    if stream.fill_buf().with_context(|| input.cannot_read())?.first() == npy::MAGIC.first() {
        let file = ArrayFile::new(input, stream)?;
        check(file.shape())?;
        return Ok(file.read()?.1.into_f64());
    }

    output.spare(input)?;
    let context = || format!("cannot read {input} as .npy or as Matrix Market");
    let file = MarketFile::from_stream(stream).with_context(context)?;
    check(&[file.rows() as u64, file.columns() as u64])?;
    let mut vector = vec![0.0; len];
    for (row, column, value) in file.read().with_context(|| input.cannot_read())?.entries() {
        vector[row.max(column)] = value;
    }
    Ok(vector)
}
