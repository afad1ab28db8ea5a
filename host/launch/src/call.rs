//! Work that is ready, and the ways to run it.

use crate::{
    Device, Error, Plan, Result,
    backend::{Backend, BoundBuffer, Function, Job, Memory, Params, Recording},
    device::Turn,
};
use gridsync_device::Launch;
use std::{cell::RefCell, ffi::c_void, fmt, marker::PhantomData, rc::Rc, sync::Arc};

/// A checked launch with its arguments, from [`Launcher::call`](crate::Launcher::call), or several
/// in a [graph](Device::graph). It borrows their buffers for `'a`.
#[derive(Clone)]
#[must_use = "a call does nothing until it is run or queued"]
pub struct Call<'a> {
    device: Device,
    work: Rc<Work>,
    borrows: PhantomData<&'a mut ()>,
}

pub(crate) enum Work {
    Launch(Ready),
    Graph { recording: Option<Box<dyn Recording>>, parts: Vec<Rc<Work>> },
}

pub(crate) struct Ready {
    pub(crate) function: Arc<dyn Function>,
    pub(crate) plan: Plan,
    pub(crate) launch: Launch,
    pub(crate) params: Box<dyn Params>,
    pub(crate) buffers: Vec<BoundBuffer>,
    pub(crate) _owned: Vec<Box<dyn Memory>>,
}

impl Work {
    /// # Safety
    /// Unless this is only being recorded, the buffers stay valid until the work has ended.
    unsafe fn enqueue(&self, recorder: Option<*mut c_void>) -> Result<()> {
        // SAFETY: the parameters were typed by their kernels, and the caller keeps the buffers.
        unsafe {
            match self {
                Self::Launch(Ready { function, plan, launch, params, buffers, .. }) => {
                    let (plan, launch, params) = (*plan, *launch, &**params);
                    function.enqueue(&Job { recorder, plan, launch, params, buffers })
                }
                Self::Graph { recording: Some(graph), .. } if recorder.is_none() => graph.enqueue(),
                Self::Graph { parts, .. } => {
                    parts.iter().try_for_each(|part| part.enqueue(recorder))
                }
            }
        }
    }
}

impl Call<'_> {
    pub(crate) fn new(device: Device, work: Work) -> Self {
        Self { device, work: Rc::new(work), borrows: PhantomData }
    }

    pub(crate) fn graph(device: &Device, backend: &dyn Backend, calls: Vec<Self>) -> Result<Self> {
        calls.iter().try_for_each(|call| call.check_device(device))?;
        let parts: Vec<_> = calls.into_iter().map(|call| call.work).collect();
        let recording = backend.record(&mut |recorder| {
            // SAFETY: only recorded.
            parts.iter().try_for_each(|part| unsafe { part.enqueue(Some(recorder)) })
        })?;
        Ok(Self::new(device.clone(), Work::Graph { recording, parts }))
    }

    /// Runs it, and returns when it has ended.
    pub fn run(&self) -> Result<()> {
        // SAFETY: `finish` waits for the work while its buffers are still borrowed.
        self.device.turn()?.finish(unsafe { self.work.enqueue(None) })
    }

    /// Puts it on the device's stream, and returns at once. A failure is reported by the next thing
    /// that waits for the device, such as [`Device::finish`]. The safe form is [`Device::scope`].
    ///
    /// # Safety
    /// Until the work has ended, this call is not dropped, and its buffers stay allocated and are
    /// used only by work that the stream orders with it.
    pub unsafe fn enqueue(&self) -> Result<()> {
        let _turn = self.device.turn()?;
        // SAFETY: the caller's contract.
        unsafe { self.work.enqueue(None) }
    }

    fn check_device(&self, device: &Device) -> Result<()> {
        if device.id() == self.device.id() { Ok(()) } else { Err(Error::ForeignCall) }
    }
}

/// Takes calls without waiting for them, within [`Device::scope`]. Their buffers are borrowed for
/// `'env`, which outlasts the scope.
pub struct Queue<'device, 'env> {
    turn: Turn<'device>,
    /// Keeps the code and the scratch memory of the work in flight.
    in_flight: RefCell<Vec<Rc<Work>>>,
    /// Invariant, so that a shorter borrow cannot pass for `'env`.
    borrows: PhantomData<fn(&'env ()) -> &'env ()>,
}

impl<'device, 'env> Queue<'device, 'env> {
    pub(crate) fn new(turn: Turn<'device>) -> Self {
        Self { turn, in_flight: RefCell::default(), borrows: PhantomData }
    }

    /// Queues a call behind the earlier ones, and returns at once.
    pub fn push(&self, call: &Call<'env>) -> Result<()> {
        call.check_device(self.turn.device)?;
        let mut in_flight = self.in_flight.borrow_mut();
        if !in_flight.iter().rev().take(16).any(|work| Rc::ptr_eq(work, &call.work)) {
            in_flight.push(call.work.clone());
        }
        // SAFETY: the scope waits for the work before `'env` can end, even when it unwinds.
        unsafe { call.work.enqueue(None) }
    }

    pub(crate) fn finish(&self) -> Result<()> {
        let outcome = self.turn.finish(Ok(()));
        self.in_flight.borrow_mut().clear();
        outcome
    }
}

impl Drop for Queue<'_, '_> {
    fn drop(&mut self) {
        if !self.in_flight.get_mut().is_empty() {
            // The scope is unwinding, and its panic is the error that counts.
            self.finish().ok();
        }
    }
}

impl fmt::Debug for Call<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").field("device", &self.device).finish_non_exhaustive()
    }
}

impl fmt::Debug for Queue<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Queue").field("device", self.turn.device).finish_non_exhaustive()
    }
}
