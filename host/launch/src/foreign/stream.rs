//! The caller's stream, and events on it.

use super::{Attendance, Context};
use crate::{
    Call, Error, Result,
    driver::api::{self, Handle, Status},
};
use std::{ffi::c_void, ptr};

impl Context {
    /// The caller's `CUstream`, unless it is of another context than the primary one, where the kernels are loaded.
    ///
    /// # Safety
    /// The handle is a stream, which outlives the result.
    pub unsafe fn stream(&self, handle: *mut c_void) -> Result<Stream<'_>> {
        let handle = Handle(handle);
        let is_elsewhere = if [Handle::NULL, Handle::LEGACY, Handle::PER_THREAD].contains(&handle) {
            self.displaced
        } else {
            // SAFETY: the caller's contract, and it writes one handle.
            let find = |context| unsafe { api::cuStreamGetCtx(handle, context) };
            api::get("use the stream", find)? != self.primary
        };
        if is_elsewhere {
            let reason = "it belongs to a green context, or to another that is not the primary context of \
                          its card. gridsync runs only in that one. To share the card, leave \
                          multiprocessors free";
            return Err(Error::UnfitStream { reason });
        }
        Ok(Stream { handle, context: self })
    }

    /// An event that has not been recorded.
    pub fn new_event(&self) -> Result<Event> {
        // SAFETY: writes one handle.
        let create = |event| unsafe { api::cuEventCreate(event, api::EVENT_DISABLE_TIMING) };
        api::get("make an event", create).map(Event)
    }
}

/// The caller's stream, from [`Context::stream`].
#[derive(Clone, Copy)]
pub struct Stream<'a> {
    handle: Handle,
    context: &'a Context,
}

/// A recording of a stream in a graph, which the stream's owner has begun.
#[derive(Clone, Copy)]
pub struct Capture {
    /// No other capture in the process has it.
    pub id: u64,
    graph: Handle,
}

impl<'a> Stream<'a> {
    /// The `CUstream`.
    pub fn handle(self) -> *mut c_void {
        self.handle.0
    }

    /// The context that it is used in.
    pub fn context(self) -> &'a Context {
        self.context
    }

    /// Queues `call` here in place of its device's stream, and keeps nothing of it.
    ///
    /// # Safety
    /// As for [`Call::enqueue`], and its buffers are raw or this crate's. The caller orders it with its device's other
    /// work, keeps its module and its scratch memory until it has ended, and until then neither waits for the device
    /// nor drops it.
    pub unsafe fn enqueue(self, call: &Call<'_>, attendance: Attendance) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe { call.enqueue_on(self.handle.0, attendance) }
    }

    /// A number that no other stream has. A handle is used again after its stream is destroyed, and that of the
    /// per-thread stream is the same in every thread, so it serves only before CUDA 12.
    /// To ask this of a stream that is being captured spoils the capture.
    pub fn id(self) -> Result<u64> {
        thread_local!(static THREAD: u8 = const { 0 });
        let mut id = 0;
        // SAFETY: the stream is live, and it writes one number.
        match unsafe { api::cuStreamGetId(self.handle, &mut id) } {
            Status::NOT_FOUND if self.handle == Handle::PER_THREAD => {
                Ok(THREAD.with(|it| ptr::from_ref(it) as u64))
            }
            Status::NOT_FOUND => Ok(self.handle.0 as u64),
            status => status.to("use the stream").map(|()| id),
        }
    }

    /// The capture that it is in, if any.
    pub fn capture(self) -> Result<Option<Capture>> {
        let (mut id, mut graph, nodes, count) = (0, Handle::NULL, ptr::null_mut(), ptr::null_mut());
        // SAFETY: the stream is live, and the last two results are optional.
        let status = api::get("use the stream", |status| unsafe {
            api::cuStreamGetCaptureInfo_v2(self.handle, status, &mut id, &mut graph, nodes, count)
        })?;
        Ok((status == api::STREAM_CAPTURE_STATUS_ACTIVE).then_some(Capture { id, graph }))
    }

    /// Has the graph of this stream's `capture`, and every copy of it, hold `token`. A thread of the driver's
    /// drops it when they are all destroyed and their runs have ended.
    ///
    /// # Safety
    /// The capture has not ended, and dropping the token calls nothing in the driver.
    pub unsafe fn tie<T: Send + 'static>(self, capture: Capture, token: T) -> Result<()> {
        unsafe extern "C" fn release<T>(token: *mut c_void) {
            // SAFETY: from `into_raw` below, and this is called once.
            drop(unsafe { Box::from_raw(token.cast::<T>()) });
        }
        let (token, action) = (Box::into_raw(Box::new(token)).cast(), "join the graph");
        let flags = api::USER_OBJECT_NO_DESTRUCTOR_SYNC;
        // SAFETY: the graph lives until its capture ends, and the caller's contract is that of a user object.
        unsafe {
            let create = |object| api::cuUserObjectCreate(object, token, release::<T>, 1, flags);
            let object = api::get(action, create)?;
            api::cuGraphRetainUserObject(capture.graph, object, 1, api::GRAPH_USER_OBJECT_MOVE)
                .to(action)
        }
    }

    /// Queues a copy between any two kinds of memory.
    ///
    /// # Safety
    /// Both hold that many bytes, until the copy has ended.
    pub unsafe fn copy(self, to: u64, from: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's contract, and the stream is live.
        unsafe { api::cuMemcpyAsync(to, from, bytes, self.handle) }.to("copy an array")
    }

    /// Waits for all that it holds.
    pub fn synchronize(self) -> Result<()> {
        // SAFETY: the stream is live.
        unsafe { api::cuStreamSynchronize(self.handle) }.to("wait for the stream")
    }

    /// Makes `event` stand for all that it holds.
    pub fn record(self, event: &Event) -> Result<()> {
        // SAFETY: both are live.
        unsafe { api::cuEventRecord(event.0, self.handle) }.to("wait for the launch")
    }
}

/// A place in a stream, from [`Context::new_event`].
pub struct Event(Handle);

impl Event {
    /// Whether the work before its last recording is over, well or not.
    pub fn has_passed(&self) -> bool {
        // SAFETY: it is live.
        unsafe { api::cuEventQuery(self.0) != Status::NOT_READY }
    }

    /// Waits for that work. The driver then prints what its kernels printed.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: it is live.
        unsafe { api::cuEventSynchronize(self.0) }.to("finish the launch")
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: destroyed once. If that fails, the context has gone and taken it along.
        let _ = unsafe { api::cuEventDestroy_v2(self.0) };
    }
}
