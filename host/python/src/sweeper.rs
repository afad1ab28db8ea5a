//! A thread that frees what a destroyed graph leaves, as the driver's own thread may not call the driver.

use crate::waiting::detached;
use pyo3::prelude::*;
use std::{
    sync::{
        LazyLock, Mutex,
        mpsc::{self, Sender},
    },
    thread,
};

type Work = Box<dyn FnOnce() + Send>;

/// Whether the thread still takes work. It holds the lock while it works.
static OPEN: Mutex<bool> = Mutex::new(true);

/// Work that goes to the thread when this is dropped.
pub(crate) struct Errand(Option<Work>, Sender<Work>);

impl Errand {
    pub(crate) fn new(work: impl FnOnce() + Send + 'static) -> Self {
        static QUEUE: LazyLock<Sender<Work>> = LazyLock::new(|| {
            let (queue, errands) = mpsc::channel::<Work>();
            thread::spawn(move || {
                for work in errands {
                    if let Ok(open) = OPEN.lock()
                        && *open
                    {
                        work();
                    }
                }
            });
            queue
        });
        Self(Some(Box::new(work)), QUEUE.clone())
    }
}

impl Drop for Errand {
    fn drop(&mut self) {
        // The thread is gone only if it has panicked, and said so.
        self.0.take().map(|work| self.1.send(work));
    }
}

/// Keeps the thread out of the driver from now on. It is for the program's exit, when the driver takes itself apart.
#[pyfunction]
pub(crate) fn stop_sweeping(py: Python<'_>) -> PyResult<()> {
    detached(py, |signals| signals.lock(&OPEN).map(|mut open| *open = false))
}
