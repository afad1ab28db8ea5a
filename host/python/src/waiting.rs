//! Working without the GIL, while still hearing Ctrl-C.

use gridsync_bridge::{Failure, PATIENCE};
use pyo3::prelude::*;
use std::{
    sync::{Mutex, MutexGuard, TryLockError},
    thread,
    time::{Duration, Instant},
};

pub(crate) type Outcome<T = ()> = Result<T, Failure>;

/// The exception that a signal's handler has raised during some work, if any.
#[derive(Default)]
pub(crate) struct Signals(Option<PyErr>);

/// Runs `work` without the GIL. A handler's exception comes before the work's own outcome.
///
/// Work that runs out of memory has launched nothing that writes the caller's arrays. It gets a second try, with what
/// the caller's libraries had cached.
pub(crate) fn detached<T: Send>(
    py: Python<'_>,
    mut work: impl FnMut(&mut Signals) -> Outcome<T> + Send,
) -> PyResult<T> {
    let mut signals = Signals::default();
    let mut outcome = py.detach(|| work(&mut signals));
    if signals.0.is_none() && outcome.as_ref().is_err_and(|it| it.class == "MemoryError") {
        py.import("gridsync._libraries")?.call_method0("empty_caches")?;
        outcome = py.detach(|| work(&mut signals));
    }
    match (signals.0, outcome) {
        (Some(raised), _) => Err(raised),
        (None, Ok(value)) => Ok(value),
        (None, Err(Failure { class, message })) => {
            let class = py.import("gridsync._errors")?.call_method1("named", (class,))?;
            Err(PyErr::from_value(class.call1((message,))?))
        }
    }
}

impl Signals {
    /// Runs the handlers of the signals that have come. True once one of them has raised.
    pub(crate) fn interrupted(&mut self) -> bool {
        if self.0.is_none() {
            self.0 = Python::try_attach(|py| py.check_signals().err()).flatten();
        }
        self.0.is_some()
    }

    /// Polls until `ready`, which is told whether the wait has been interrupted.
    pub(crate) fn until<T>(&mut self, mut ready: impl FnMut(bool) -> Option<T>) -> T {
        if let Some(value) = ready(false) {
            return value;
        }
        let (began, mut ask_at) = (Instant::now(), PATIENCE);
        loop {
            if let Some(value) = ready(self.0.is_some()) {
                return value;
            }
            let waited = began.elapsed();
            if waited >= ask_at {
                self.interrupted();
                ask_at = waited + PATIENCE;
            }
            // A sleep adds at most about 1% to the wait.
            match waited < Duration::from_millis(10) {
                true => thread::yield_now(),
                false => thread::sleep((waited / 256).min(PATIENCE)),
            }
        }
    }

    /// Takes a lock that another thread may hold for the length of a kernel.
    pub(crate) fn lock<'a, T>(&mut self, mutex: &'a Mutex<T>) -> Outcome<MutexGuard<'a, T>> {
        self.until(|interrupted| match mutex.try_lock() {
            Ok(guard) => Some(Ok(guard)),
            Err(TryLockError::Poisoned(guard)) => Some(Ok(guard.into_inner())),
            Err(TryLockError::WouldBlock) => {
                interrupted.then(|| Err(Failure::new("Error", "interrupted")))
            }
        })
    }
}
