//! Memory of the package's own: for results that the caller's library cannot allocate, and for copies of host arrays.

use crate::waiting::detached;
use gridsync_launch::{
    Error, Result,
    foreign::{self, Context},
};
use pyo3::prelude::*;
use std::{
    alloc::{self, Layout},
    sync::Arc,
};

/// As on a card, and as DLPack asks.
const ALIGNMENT: usize = 256;

pub(crate) struct Allocation {
    pub(crate) address: u64,
    /// None for the host.
    pub(crate) card: Option<u32>,
    layout: Layout,
}

impl Allocation {
    fn new(card: Option<u32>, bytes: usize) -> Result<Self> {
        let refused = || Error::OutOfMemory { bytes: bytes as u128 };
        let layout = Layout::from_size_align(bytes.max(1), ALIGNMENT).map_err(|_| refused())?;
        let address = match card {
            Some(card) => Context::enter(card)?.allocate(bytes)?,
            // SAFETY: the size is not zero.
            None => unsafe { alloc::alloc_zeroed(layout) as u64 },
        };
        if address == 0 { Err(refused()) } else { Ok(Self { address, card, layout }) }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: allocated so in `new`, and freed once. If that fails, the context has gone and taken it along.
        unsafe {
            match self.card {
                Some(card) => drop(Context::enter(card).and_then(|it| it.free(self.address))),
                None => alloc::dealloc(self.address as *mut u8, self.layout),
            }
        }
    }
}

/// Bytes on a card, or on the host.
#[pyclass(frozen, module = "gridsync._native")]
pub(crate) struct Memory(pub(crate) Arc<Allocation>);

#[pymethods]
impl Memory {
    #[new]
    fn new(py: Python<'_>, card: Option<u32>, size: usize) -> PyResult<Self> {
        detached(py, |_| Ok(Self(Arc::new(Allocation::new(card, size)?))))
    }

    #[getter]
    fn address(&self) -> u64 {
        self.0.address
    }
}

/// The card whose memory holds this address, if any does.
#[pyfunction]
pub(crate) fn card_of(py: Python<'_>, address: u64) -> PyResult<Option<u32>> {
    detached(py, |_| Ok(foreign::card_of(address)?))
}

/// Copies to or from a card, after the stream's earlier work.
#[pyfunction]
#[pyo3(signature = (card, stream, to, source, size, wait = true))]
pub(crate) fn copy(
    py: Python<'_>,
    card: u32,
    stream: usize,
    to: u64,
    source: u64,
    size: usize,
    wait: bool,
) -> PyResult<()> {
    // SAFETY: the module's contract.
    detached(py, |_| unsafe {
        let context = Context::enter(card)?;
        let stream = context.stream(stream as _)?;
        stream.copy(to, source, size)?;
        if wait { Ok(stream.synchronize()?) } else { Ok(()) }
    })
}
