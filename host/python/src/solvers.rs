//! The solvers.

use crate::{
    lanes::Lane,
    place::{self, Place, blocking, failure},
    waiting::detached,
};
use gridsync::{Ops, sparse::Stop};
use gridsync_launch::{RawBuffer, View, foreign::Context};
use pyo3::prelude::*;
use std::slice;

/// A square matrix in compressed rows: its side, its number of entries, the address on the host of the rows' starts,
/// and the addresses on the device of the columns and the values. Indices are `u32`.
type Rows = (usize, usize, usize, u64, u64);

/// Solves for the right-hand side at `b`, or with none, gives the dominant eigenvalue. The vector goes to `out`.
#[pyfunction]
pub(crate) fn iterate(
    py: Python<'_>,
    rows: Rows,
    b: Option<u64>,
    out: u64,
    goal: (f64, u32),
    place: Place,
    free: u32,
) -> PyResult<Option<f64>> {
    let ((side, count, starts, columns, values), (tolerance, iterations)) = (rows, goal);
    let stop = Stop::default().tolerance(tolerance).max_iterations(iterations);
    // SAFETY: the module's contract. The vectors may be one, as no launch takes both.
    let (starts, columns, values, b, mut out) = unsafe {
        let vector = |address| RawBuffer::<f64>::new(address, side);
        let starts = slice::from_raw_parts(starts as *const u32, side + 1);
        (
            starts,
            RawBuffer::new(columns, count),
            RawBuffer::new(values, count),
            b.map(vector),
            vector(out),
        )
    };
    let mut run = |ops: &Ops| {
        let solver = ops.solver_of_rows(starts, View::of(&columns, ..)?, View::of(&values, ..)?)?;
        match &b {
            Some(b) => solver.solve_into(b, &mut out, stop).map(|_| None),
            None => solver.power_into(&mut out, stop).map(|(eigenvalue, _)| Some(eigenvalue)),
        }
    };
    detached(py, |signals| match place {
        (Some(card), _) => {
            let lane = Lane::own(&Context::enter(card)?)?;
            let mut kit = signals.lock(&lane.kit)?;
            let ops = kit.ops(free).map_err(failure)?;
            blocking(&lane.device, signals, || run(&ops).map_err(failure))
        }
        (None, seed) => {
            let device = place::simulator(seed)?.leaving_free(free)?;
            blocking(&device, signals, || {
                Ops::new(&device).and_then(|ops| run(&ops)).map_err(failure)
            })
        }
    })
}
