//! An iteration of conjugate gradient, beside cuSPARSE and cuBLAS.

use crate::{
    baseline::{Baselines, Request},
    cases::Bench,
};
use anyhow::{Context, Result, bail};
use gridsync::{
    Error,
    sparse::{Matrix, Solver, Stop},
};
use std::path::Path;

/// Too few for any of the matrices to converge. gridsync's time includes its set-up in the kernel.
const ITERATIONS: u32 = 200;

fn bcsstk13() -> Result<Matrix> {
    let folder = std::env::var_os("GRIDSYNC_MATRICES").context("GRIDSYNC_MATRICES is not set")?;
    Ok(Matrix::read_market(Path::new(&folder).join("bcsstk13.mtx"))?)
}

/// Microseconds for an iteration.
pub fn iteration_time(solver: &Solver, b: &[f64]) -> Result<f64> {
    match solver.solve(b, Stop::default().max_iterations(ITERATIONS)) {
        Err(Error::Unsolved(run))
            if run.report.iterations == ITERATIONS && run.report.residual < 1.0 =>
        {
            let time = run.report.time.context("the device has no timer")?;
            Ok(time.as_secs_f64() * 1e6 / f64::from(ITERATIONS))
        }
        other => bail!(
            "expected {ITERATIONS} iterations, not {:?}",
            other.map(|solution| solution.report)
        ),
    }
}

impl Bench<'_> {
    pub fn solvers(&mut self) -> Result<()> {
        let library = Baselines::open("solver_baselines");
        for (name, side, target) in [
            ("bcsstk13", None, 0.4),
            ("poisson-512", Some(512), 0.4),
            ("poisson-2048", Some(2048), 0.95),
        ] {
            let case = format!("solve/{name}");
            if self.wants(&case) {
                match (&library, &side.map_or_else(bcsstk13, |side| Ok(Matrix::poisson(side)?))) {
                    (Ok(library), Ok(matrix)) => self.solver(&case, target, matrix, library)?,
                    (Err(error), _) | (_, Err(error)) => eprintln!("{case} skipped: {error:#}"),
                }
            }
        }
        Ok(())
    }

    fn solver(
        &mut self,
        case: &str,
        target: f64,
        matrix: &Matrix,
        library: &Baselines,
    ) -> Result<()> {
        let (solver, b) = (self.ops.solver(matrix)?, matrix.multiply(&vec![1.0; matrix.rows()])?);
        let ours = || iteration_time(&solver, &b);
        library.set_matrix(matrix)?;
        let theirs =
            library.fastest("solve", Request { rounds: ITERATIONS, ..Request::default() })?;
        self.table.measure(case, target, &ours, ("cuSPARSE + cuBLAS, in a graph", &theirs));
        Ok(())
    }
}
