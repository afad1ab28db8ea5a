//! The solvers, on matrices and vectors in the host's memory.

use crate::{
    driver::Entered,
    lanes::{Lane, Owner},
    place::{self, Place, blocking, failure},
    waiting::{Outcome, detached},
};
use gridsync_bridge::Failure;
use gridsync_ops::{
    Ops,
    sparse::{Matrix, Solver, Stop},
};
use pyo3::prelude::*;
use std::slice;

/// The side of a square matrix, its number of entries, and the addresses of their rows and columns, as `usize`,
/// and of their values.
type Entries = (usize, usize, usize, usize, usize);

/// The tolerance, and the most iterations.
type Goal = (f64, u32);

/// Solves for the right-hand side at `vector`, and leaves the answer there.
#[pyfunction]
pub(crate) fn solve(
    py: Python<'_>,
    entries: Entries,
    vector: usize,
    goal: Goal,
    place: Place,
    free: u32,
) -> PyResult<()> {
    // SAFETY: the module's contract.
    let vector = unsafe { slice::from_raw_parts_mut(vector as *mut f64, entries.0) };
    with_solver(py, entries, place, free, |solver| {
        solver.solve(vector, stop(goal)).map(|solution| vector.copy_from_slice(&solution.vector))
    })
}

/// Gives the dominant eigenvalue, and leaves its vector at `vector`.
#[pyfunction]
pub(crate) fn power(
    py: Python<'_>,
    entries: Entries,
    vector: usize,
    goal: Goal,
    place: Place,
    free: u32,
) -> PyResult<f64> {
    // SAFETY: the module's contract.
    let vector = unsafe { slice::from_raw_parts_mut(vector as *mut f64, entries.0) };
    with_solver(py, entries, place, free, |solver| {
        let pair = solver.power(stop(goal))?;
        vector.copy_from_slice(&pair.vector);
        Ok(pair.eigenvalue)
    })
}

fn stop((tolerance, iterations): Goal) -> Stop {
    Stop::default().tolerance(tolerance).max_iterations(iterations)
}

fn with_solver<T: Send>(
    py: Python<'_>,
    (side, count, rows, columns, values): Entries,
    place: Place,
    free: u32,
    work: impl FnOnce(&Solver<'_>) -> gridsync_ops::Result<T> + Send,
) -> PyResult<T> {
    // SAFETY: the module's contract.
    let (rows, columns, values) = unsafe {
        let indices = |address| slice::from_raw_parts(address as *const usize, count);
        (indices(rows), indices(columns), slice::from_raw_parts(values as *const f64, count))
    };
    let run = |ops: &Ops| -> Outcome<T> {
        let entries = (0..count).map(|i| (rows[i], columns[i], values[i]));
        let matrix = Matrix::from_entries(side, side, entries);
        let matrix = matrix.map_err(|error| Failure::new("ValueError", error))?;
        ops.solver(&matrix).and_then(|solver| work(&solver)).map_err(failure)
    };
    detached(py, |signals| match place {
        (Some(card), _) => {
            let lane = Lane::of(&Entered::new(card)?, Owner::Itself)?;
            let mut kit = signals.lock(&lane.kit)?;
            let ops = kit.ops(free).map_err(failure)?;
            blocking(&lane.device, signals, || run(&ops))
        }
        (None, seed) => {
            let device = place::simulator(seed)?.leaving_free(free)?;
            blocking(&device, signals, || run(&Ops::new(&device).map_err(failure)?))
        }
    })
}
