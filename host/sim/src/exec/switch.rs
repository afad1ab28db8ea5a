//! The running thread's way back to the scheduler.

use crate::report::End;
use corosensei::Yielder;
use std::{
    cell::Cell,
    ptr,
    sync::atomic::{
        AtomicU64,
        Ordering::{Relaxed, SeqCst},
        compiler_fence,
    },
};

/// Why a thread gives control back.
pub(super) enum Pause {
    /// It is waiting, or is back among the ready.
    Switch,
    Exit,
    /// Its stack is full.
    Overflow,
    /// It has run for too long without a step.
    Silent,
    End(Box<End>),
}

pub(super) struct Switch {
    yielder: Cell<*const Yielder<(), Pause>>,
    /// The lowest address of the running thread's stack, where its guard page is. Zero if none runs.
    pub(super) limit: Cell<usize>,
    /// The watchdog's ticks since the last sign of life. Only this OS thread and its handlers use it.
    pub(super) silence: AtomicU64,
}

impl Switch {
    pub(super) fn new() -> Self {
        Self { yielder: Cell::new(ptr::null()), limit: Cell::new(0), silence: AtomicU64::new(0) }
    }

    /// Keeps the watchdog from cutting short what follows.
    #[inline]
    pub(super) fn show_life(&self) {
        self.silence.store(0, Relaxed);
        // Keeps what follows after the store, for the watchdog's handler.
        compiler_fence(SeqCst);
    }

    /// Each thread calls this first.
    pub(super) fn begin(&self, yielder: &Yielder<(), Pause>) {
        self.yielder.set(yielder);
    }

    /// The running thread calls this.
    pub(super) fn pause(&self, why: Pause) {
        let yielder = self.yielder.get();
        // SAFETY: each thread sets its own yielder whenever it begins to run, and it lives on that
        // thread's stack.
        unsafe { &*yielder }.suspend(why);
        self.yielder.set(yielder);
    }

    #[cold]
    pub(super) fn stop(&self, why: Pause) -> ! {
        self.pause(why);
        unreachable!("a thread that has ended is not resumed")
    }
}
