//! The shared library of a built crate, which describes its kernels and runs them on the simulator.

use crate::{
    kernels::{Settings, shape},
    waiting::{Signals, detached},
};
use gridsync_bridge::{Describe, Failure, Host, Simulate};
use libloading::Library;
use pyo3::prelude::*;
use std::{ffi::c_void, path::PathBuf, slice};

/// It stays loaded for good, as its simulator installs a signal handler.
#[pyclass(frozen, module = "gridsync._native")]
pub(crate) struct Simulation {
    describe: Describe,
    simulate: Simulate,
}

#[pymethods]
impl Simulation {
    #[new]
    fn new(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        // SAFETY: the package built it, or has checked that its format is this one.
        let open = || unsafe {
            let library = Box::leak(Box::new(Library::new(&path)?));
            let describe = *library.get(b"gridsync_describe")?;
            Ok(Self { describe, simulate: *library.get(b"gridsync_simulate")? })
        };
        let refused = |error: libloading::Error| {
            Failure::new(
                "Error",
                format!("cannot load the kernels' simulator on this machine: {error}"),
            )
        };
        detached(py, |_| open().map_err(refused))
    }

    /// The description, in JSON.
    fn describe(&self, py: Python<'_>) -> PyResult<String> {
        // SAFETY: the host's functions accept its context.
        detached(py, |signals| Ok(ask(signals, |host| unsafe { (self.describe)(host) }).concat()))
    }

    /// Runs the kernel of this index, with the bytes of its tuple of parameters.
    fn launch(
        &self,
        py: Python<'_>,
        index: usize,
        values: &[u8],
        settings: Settings,
        seed: u64,
        free: u32,
    ) -> PyResult<()> {
        // SAFETY: the module's contract, and the host's functions accept its context.
        let run = |host: &Host| unsafe {
            (self.simulate)(index, values.as_ptr(), &shape(settings), free, seed, host)
        };
        detached(py, |signals| match &ask(signals, run)[..] {
            [class, message] => Err(Failure::new(class, message)),
            _ => Ok(()),
        })
    }
}

/// What the library answers during `call`.
fn ask(signals: &mut Signals, call: impl FnOnce(&Host)) -> Vec<String> {
    type Context<'a> = (&'a mut Signals, Vec<String>);

    unsafe extern "C" fn interrupted(context: *mut c_void) -> bool {
        // SAFETY: it is the one below, and the library calls back on this thread alone.
        unsafe { &mut *context.cast::<Context<'_>>() }.0.interrupted()
    }

    unsafe extern "C" fn answer(context: *mut c_void, text: *const u8, len: usize) {
        // SAFETY: as above, and the library passes that many bytes.
        let (context, text) =
            unsafe { (&mut *context.cast::<Context<'_>>(), slice::from_raw_parts(text, len)) };
        context.1.push(String::from_utf8_lossy(text).into_owned());
    }

    let mut context: Context<'_> = (signals, Vec::new());
    call(&Host { context: (&raw mut context).cast(), interrupted, answer });
    context.1
}
