//! Work that is ready, and the ways to run it.

use crate::{
    Device, Error, Result,
    arguments::tracked::Moment,
    device::handle::Turn,
    launch::work::{Attendance, Work},
};
use std::{cell::RefCell, fmt, marker::PhantomData, sync::Arc, time::Duration};

/// A checked launch with its arguments, from [`Launcher::call`](crate::Launcher::call), or several
/// in a [graph](Device::graph). It borrows their buffers for `'a`, and any thread can run it.
#[derive(Clone)]
#[must_use = "a call does nothing until it is run or queued"]
pub struct Call<'a> {
    device: Device,
    work: Arc<Work>,
    borrows: PhantomData<&'a mut ()>,
}

impl Device {
    /// Runs `work`, which queues launches without waiting for each, and then waits for them all.
    /// Their buffers stay borrowed until then, whatever `work` does.
    ///
    /// After a launch fails, those queued behind it end at their first wait across blocks.
    pub fn scope<'env, R>(&self, work: impl FnOnce(&Queue<'_, 'env>) -> Result<R>) -> Result<R> {
        let queue = Queue::new(self.turn()?);
        let outcome = work(&queue);
        queue.finish()?;
        outcome
    }

    /// As [`scope`](Self::scope), and gives the time that the queued work took by the card's own
    /// timer. A simulator has no time to give.
    pub fn time<'env>(
        &self,
        mut work: impl FnMut(&Queue<'_, 'env>) -> Result<()>,
    ) -> Result<Option<Duration>> {
        self.scope(|queue| self.backend().time(&mut || work(queue)))
    }

    /// Records `calls` in a CUDA graph, and gives a call that runs them all in order, with less
    /// time between them. It can run any number of times: nothing needs resetting.
    pub fn graph<'a>(&self, calls: impl IntoIterator<Item = Call<'a>>) -> Result<Call<'a>> {
        let parts = calls.into_iter().map(|call| call.check_device(self).map(|()| call.work));
        Ok(Call::new(self.clone(), Work::graph(self.backend(), parts.collect::<Result<_>>()?)?))
    }
}

impl Call<'_> {
    pub(crate) fn new(device: Device, work: Work) -> Self {
        Self { device, work: Arc::new(work), borrows: PhantomData }
    }

    /// Runs it, and returns when it has ended.
    pub fn run(&self) -> Result<()> {
        // SAFETY: `finish` waits for the work while its buffers are still borrowed.
        self.device
            .turn()?
            .finish(unsafe { self.work.submit(self.device.backend(), Attendance::Awaited) })
    }

    /// Puts it on the device's stream, and returns at once. The call can then be dropped: the device
    /// keeps its code and its scratch memory. [`Device::is_idle`] says whether it has ended.
    ///
    /// Any library may be the one that waits for it. So if it panics or times out, its report is printed on standard
    /// error and it traps: every later wait for the card fails, [`Device::finish`] with [`Error::Trapped`]. The same
    /// holds for each run of a graph that captures it. A simulator runs it at once, and gives its failure here.
    ///
    /// The safe forms are [`Device::scope`] and, with the feature `cudarc`, `start`.
    ///
    /// # Safety
    /// Until the work has ended, its buffers stay allocated and are used only by work that the stream
    /// orders with it. If the caller is capturing the stream, this call outlives that graph's runs.
    pub unsafe fn enqueue(&self) -> Result<()> {
        if self.device.info().is_simulator() {
            return self.run();
        }
        let (turn, workspace) = (self.device.turn()?, self.device.workspace());
        // A launch behind one that has ended early would do so too, and tell nobody.
        if workspace.mailbox.is_cancelled() {
            return Err(Error::Cancelled);
        } else if workspace.mailbox.has_report() {
            turn.finish(Ok(()))?;
        }
        workspace.print_reports();
        // SAFETY: the caller's contract.
        let queued = unsafe { self.work.submit(self.device.backend(), Attendance::Unattended) };
        // SAFETY: this call was made for the device, and borrows its buffers.
        let left = unsafe { self.work.note(self.device.backend(), Moment::Left) };
        if left.is_err() {
            // Nothing holds back later uses of its buffers.
            return turn.finish(queued.and(left));
        }
        queued.and(turn.keep(&self.work))
    }

    /// [`enqueue`](Self::enqueue), for a call whose buffers are all cudarc's or scratch. It is safe, as
    /// cudarc holds back later uses of its memory, and its freeing, until the work has ended. Any other
    /// buffer gives [`Error::Untracked`].
    ///
    /// cudarc cannot do that for a `CudaView` or a `CudaViewMut`, so a call with one is [`run`](Self::run). To leave
    /// part of a slice on the stream, pass a [`View`](crate::View) or a [`ViewMut`](crate::ViewMut) of it.
    #[cfg(feature = "cudarc")]
    pub fn start(&self) -> Result<()> {
        if self.work.borrows_untracked {
            return Err(Error::Untracked);
        }
        if !self.work.holds_back_later_uses() {
            return self.run();
        }
        // SAFETY: cudarc's events order what follows, and the device keeps the scratch memory.
        unsafe { self.enqueue() }
    }

    /// As [`Stream::enqueue`](crate::foreign::Stream::enqueue).
    ///
    /// # Safety
    /// The same.
    #[cfg(feature = "driver")]
    pub(crate) unsafe fn enqueue_on(
        &self,
        stream: *mut std::ffi::c_void,
        attendance: Attendance,
    ) -> Result<()> {
        let _turn = self.device.turn()?;
        if attendance == Attendance::Unattended {
            self.device.workspace().print_reports();
        }
        // SAFETY: the caller's contract.
        unsafe { self.work.enqueue(self.device.backend(), stream, attendance) }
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
    in_flight: RefCell<Vec<Arc<Work>>>,
    /// Invariant, so that a shorter borrow cannot pass for `'env`.
    borrows: PhantomData<fn(&'env ()) -> &'env ()>,
}

impl<'device, 'env> Queue<'device, 'env> {
    fn new(turn: Turn<'device>) -> Self {
        Self { turn, in_flight: RefCell::default(), borrows: PhantomData }
    }

    /// Queues a call behind the earlier ones, and returns at once.
    pub fn push(&self, call: &Call<'env>) -> Result<()> {
        call.check_device(self.turn.device)?;
        let mut in_flight = self.in_flight.borrow_mut();
        if !in_flight.iter().rev().take(16).any(|work| Arc::ptr_eq(work, &call.work)) {
            in_flight.push(call.work.clone());
        }
        // SAFETY: the scope waits for the work before `'env` can end, even when it unwinds.
        unsafe { call.work.submit(call.device.backend(), Attendance::Awaited) }
    }

    fn finish(&self) -> Result<()> {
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
