//! Where work runs, and waiting for it there.

use crate::{
    lanes::Lane,
    waiting::{Outcome, Signals, detached},
};
use gridsync::Simulator;
use gridsync_bridge::{Failure, interruptible};
use gridsync_launch::{
    Device, Error, Result,
    foreign::{self, Context},
};
use pyo3::prelude::*;

/// A card and a stream on it, or with no card, a simulator's seed.
pub(crate) type Place = (Option<u32>, u64);

/// A simulator for the shipped operations, which end however long they take.
pub(crate) fn simulator(seed: u64) -> Result<Device> {
    Simulator::new().seed(seed).step_limit(u64::MAX).device()
}

/// Runs work that waits for `device` itself, and lets Ctrl-C cancel it.
pub(crate) fn blocking<T: Send>(
    device: &Device,
    signals: &mut Signals,
    work: impl FnOnce() -> Outcome<T> + Send,
) -> Outcome<T> {
    let outcome = interruptible(&[device], || signals.interrupted(), work);
    let cleared = device.finish();
    outcome.and_then(|value| Ok(cleared.map(|()| value)?))
}

/// The failure of an operation.
pub(crate) fn failure(error: gridsync::Error) -> Failure {
    match error {
        gridsync::Error::Launch(error) => error.into(),
        _ => Failure::new("ValueError", error),
    }
}

/// The card for arrays that are on the host: the calling thread's, or else the first. None if there is no GPU, and an
/// error if there is one that cannot be used.
#[pyfunction]
pub(crate) fn default_card(py: Python<'_>) -> PyResult<Option<u32>> {
    detached(py, |_| Ok(foreign::start()?.then(|| foreign::current_card().unwrap_or(0))))
}

/// How many workspaces there are, for tests.
#[pyfunction]
pub(crate) fn workspaces(py: Python<'_>) -> usize {
    py.detach(|| Lane::all().len())
}

/// Waits for one stream.
#[pyfunction]
pub(crate) fn wait_for(py: Python<'_>, card: u32, stream: usize) -> PyResult<()> {
    // SAFETY: the module's contract.
    detached(py, |_| Ok(unsafe { Context::enter(card)?.stream(stream as _)?.synchronize() }?))
}

/// Waits for every card that has been used, and raises the first failure that is not yet reported.
#[pyfunction]
pub(crate) fn synchronize(py: Python<'_>) -> PyResult<()> {
    detached(py, |signals| {
        let lanes = Lane::all();
        // In the list's order, which cannot change for lanes that are held.
        let _kits =
            lanes.iter().map(|lane| signals.lock(&lane.kit)).collect::<Outcome<Vec<_>>>()?;
        let mut cards: Vec<_> = lanes.iter().map(|lane| lane.card).collect();
        cards.sort_unstable();
        cards.dedup();
        let devices: Vec<_> = lanes.iter().map(|lane| &lane.device).collect();
        let wait = || cards.iter().try_for_each(|&card| Context::enter(card)?.synchronize());
        let waited = interruptible(&devices, || signals.interrupted(), wait);
        let outcomes = devices.iter().map(|device| device.finish()).chain([waited]);
        // A failure that ends the context leaves the other lanes with only the driver's error.
        let cause =
            outcomes.filter_map(Result::err).min_by_key(|it| matches!(it, Error::Driver { .. }));
        Ok(cause.map_or(Ok(()), Err)?)
    })
}
