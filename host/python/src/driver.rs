//! The driver's calls that sharing a card with another library takes, beyond those of `gridsync-launch`.

#![allow(non_snake_case, reason = "the driver's names")]

use gridsync_bridge::Failure;
use gridsync_launch::{__find_in_driver as find, Error, Result};
use std::{
    ffi::{CStr, c_char, c_void},
    ptr,
    sync::{Mutex, OnceLock, PoisonError},
};

/// A context, stream, event or graph.
pub(crate) type Handle = usize;

// The members of the enums in `cuda.h`, less their prefixes.
const INVALID_VALUE: u32 = 1;
const OUT_OF_MEMORY: u32 = 2;
const NOT_INITIALIZED: u32 = 3;
const STUB_LIBRARY: u32 = 34;
const NO_DEVICE: u32 = 100;
const NOT_FOUND: u32 = 500;
const NOT_READY: u32 = 600;
const DEVICE_ORDINAL: u32 = 9;
const PER_THREAD: Handle = 2;
const NON_BLOCKING: u32 = 1;
const DISABLE_TIMING: u32 = 2;
const CAPTURE_MODE_RELAXED: u32 = 2;
const CAPTURE_STATUS_ACTIVE: u32 = 1;
const NO_DESTRUCTOR_SYNC: u32 = 1;
const USER_OBJECT_MOVE: u32 = 1;

macro_rules! functions {
    ($($name:ident($($param:ident: $type:ty),*);)*) => {$(
        unsafe fn $name($($param: $type),*) -> u32 {
            static FUNCTION: OnceLock<Option<unsafe extern "C" fn($($type),*) -> u32>> = OnceLock::new();
            // SAFETY: the type is the one in `cuda.h`, and the caller keeps the function's contract.
            unsafe {
                let function = FUNCTION.get_or_init(|| find(stringify!($name)));
                function.map_or(NOT_FOUND, |function| function($($param),*))
            }
        }
    )*};
}

// Each name has the suffix that `cuda.h` gives it in CUDA 11.8, which lacks only `cuStreamGetId`.
functions! {
    cuInit(flags: u32);
    cuGetErrorString(status: u32, text: &mut *const c_char);
    cuDeviceGet(device: &mut i32, ordinal: i32);
    cuDevicePrimaryCtxRetain(context: &mut Handle, device: i32);
    cuCtxGetCurrent(context: &mut Handle);
    cuCtxGetDevice(device: &mut i32);
    cuCtxPushCurrent_v2(context: Handle);
    cuCtxPopCurrent_v2(context: &mut Handle);
    cuCtxSynchronize();
    cuThreadExchangeStreamCaptureMode(mode: &mut u32);
    cuPointerGetAttribute(value: &mut i32, attribute: u32, address: u64);
    cuMemAlloc_v2(address: &mut u64, bytes: usize);
    cuMemFree_v2(address: u64);
    cuMemcpyAsync(to: u64, from: u64, bytes: usize, stream: Handle);
    cuStreamCreate(stream: &mut Handle, flags: u32);
    cuStreamGetCtx(stream: Handle, context: &mut Handle);
    cuStreamGetId(stream: Handle, id: &mut u64);
    cuStreamSynchronize(stream: Handle);
    cuStreamGetCaptureInfo_v2(stream: Handle, status: &mut u32, id: &mut u64, graph: &mut Handle,
        dependencies: *mut c_void, count: *mut usize);
    cuEventCreate(event: &mut Handle, flags: u32);
    cuEventDestroy_v2(event: Handle);
    cuEventRecord(event: Handle, stream: Handle);
    cuEventQuery(event: Handle);
    cuEventSynchronize(event: Handle);
    cuUserObjectCreate(object: &mut Handle, pointer: *const (), destroy: unsafe extern "C" fn(*const ()),
        references: u32, flags: u32);
    cuGraphRetainUserObject(graph: Handle, object: Handle, references: u32, flags: u32);
}

fn check(code: u32, action: &'static str) -> Result<()> {
    if code == 0 {
        return Ok(());
    }
    let mut text = c"unknown error".as_ptr();
    // SAFETY: the driver points `text` at a static C string, or at nothing.
    let description = unsafe {
        cuGetErrorString(code, &mut text);
        if text.is_null() { c"unknown error" } else { CStr::from_ptr(text) }
    };
    let mut description = description.to_string_lossy().into_owned();
    if code == NOT_INITIALIZED {
        description += ". A process cannot use CUDA if it was forked from one that had: start workers, such as a \
                        DataLoader's, with the method \"spawn\"";
    }
    Err(Error::Driver { action, code, description })
}

/// Starts the driver. False if the machine has no driver, or no visible card.
pub(crate) fn start() -> Result<bool> {
    // SAFETY: the flags must be zero.
    match unsafe { cuInit(0) } {
        NOT_FOUND | STUB_LIBRARY | NO_DEVICE => Ok(false),
        status => check(status, "start the driver").map(|()| true),
    }
}

/// The card of the calling thread's context, if it has one.
pub(crate) fn current_card() -> Option<u32> {
    let mut device = 0;
    // SAFETY: writes one `int`. A device's handle is its ordinal.
    (unsafe { cuCtxGetDevice(&mut device) } == 0).then_some(device as u32)
}

/// The card on which this address was allocated, if any.
pub(crate) fn card_of(address: u64) -> Result<Option<u32>> {
    let mut ordinal = 0;
    // SAFETY: the flags must be zero, and this attribute is one `int`.
    unsafe {
        check(cuInit(0), "start the driver")?;
        match cuPointerGetAttribute(&mut ordinal, DEVICE_ORDINAL, address) {
            INVALID_VALUE => Ok(None),
            status => check(status, "look up an array").map(|()| u32::try_from(ordinal).ok()),
        }
    }
}

/// A recording of a stream in a graph, which the stream's owner has begun.
#[derive(Clone, Copy)]
pub(crate) struct Capture {
    /// No other capture in the process has it.
    pub(crate) id: u64,
    graph: Handle,
}

/// While it lives, a card's primary context is current, and the thread may allocate and load code during a
/// capture. The caller's own context and capture mode then come back.
pub(crate) struct Entered {
    pub(crate) card: u32,
    home: Home,
    mode: u32,
    /// Whether the primary context was not current already.
    pushed: bool,
    /// Whether another context of this card was, to which the caller's default streams then belong.
    displaced: bool,
}

/// What is kept of a card for good.
#[derive(Clone, Copy)]
struct Home {
    primary: Handle,
    /// A stream that is given no work.
    idle: Handle,
}

impl Entered {
    pub(crate) fn new(card: u32) -> Result<Self> {
        static HOMES: Mutex<Vec<(u32, Home)>> = Mutex::new(Vec::new());
        let mut homes = HOMES.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&(_, home)) = homes.iter().find(|known| known.0 == card) {
            return Self::at(card, home);
        }
        let (mut device, mut primary, action) = (0, 0, "use the card");
        // SAFETY: each call writes only through its references.
        unsafe {
            check(cuInit(0), action)?;
            check(cuDeviceGet(&mut device, card as i32), action)?;
            check(cuDevicePrimaryCtxRetain(&mut primary, device), action)?;
        }
        let mut entered = Self::at(card, Home { primary, idle: 0 })?;
        entered.home.idle = entered.new_stream()?;
        homes.push((card, entered.home));
        Ok(entered)
    }

    fn at(card: u32, home: Home) -> Result<Self> {
        let (mut current, mut mode, action) = (0, CAPTURE_MODE_RELAXED, "use the card");
        // SAFETY: each call writes only through its references, and the context is retained.
        unsafe {
            check(cuCtxGetCurrent(&mut current), action)?;
            let pushed = current != home.primary;
            let displaced = pushed && current_card() == Some(card);
            if pushed {
                check(cuCtxPushCurrent_v2(home.primary), action)?;
            }
            cuThreadExchangeStreamCaptureMode(&mut mode);
            Ok(Self { card, home, mode, pushed, displaced })
        }
    }

    /// A stream that lives for good, for a device whose work all goes to other streams.
    pub(crate) fn idle_stream(&self) -> Handle {
        self.home.idle
    }

    /// Waits for every stream of the card.
    pub(crate) fn synchronize(&self) -> Result<()> {
        // SAFETY: a context is current.
        check(unsafe { cuCtxSynchronize() }, "wait for the card")
    }

    pub(crate) fn allocate(&self, bytes: usize) -> Result<u64> {
        let mut address = 0;
        // SAFETY: writes one address.
        match unsafe { cuMemAlloc_v2(&mut address, bytes.max(1)) } {
            OUT_OF_MEMORY => Err(Error::OutOfMemory { bytes: bytes as u128 }),
            status => check(status, "allocate device memory").map(|()| address),
        }
    }

    /// Waits for the card, as its last user's work may still be queued, and frees it.
    ///
    /// # Safety
    /// It came from [`allocate`](Self::allocate), and nothing more will use it.
    pub(crate) unsafe fn free(&self, address: u64) -> Result<()> {
        // SAFETY: the caller's contract.
        check(unsafe { cuMemFree_v2(address) }, "free device memory")
    }

    /// A stream that lives for good, and neither waits for the default one nor holds it up.
    pub(crate) fn new_stream(&self) -> Result<Handle> {
        let mut stream = 0;
        // SAFETY: writes one handle.
        check(unsafe { cuStreamCreate(&mut stream, NON_BLOCKING) }, "make a stream")
            .map(|()| stream)
    }

    pub(crate) fn new_event(&self) -> Result<Event> {
        let mut event = 0;
        // SAFETY: writes one handle.
        check(unsafe { cuEventCreate(&mut event, DISABLE_TIMING) }, "make an event")?;
        Ok(Event(event))
    }

    /// The caller's stream, unless it is of another context than the primary one, where the kernels are loaded.
    ///
    /// # Safety
    /// The handle is a stream, which outlives the result.
    pub(crate) unsafe fn stream(&self, handle: Handle) -> Result<Stream<'_>, Failure> {
        let is_foreign = if handle <= PER_THREAD {
            self.displaced
        } else {
            let mut context = 0;
            // SAFETY: the caller's contract, and it writes one handle.
            check(unsafe { cuStreamGetCtx(handle, &mut context) }, "use the stream")?;
            context != self.home.primary
        };
        if is_foreign {
            let message = format!(
                "the call's stream belongs to a green context, or to another that is not the primary context of \
                 card {}. gridsync runs only in that one. To share the card, pass `leave_free`",
                self.card
            );
            return Err(Failure::new("Error", message));
        }
        Ok(Stream { handle, entered: self })
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        // SAFETY: undoes `at`.
        unsafe {
            cuThreadExchangeStreamCaptureMode(&mut self.mode);
            if self.pushed {
                cuCtxPopCurrent_v2(&mut 0);
            }
        }
    }
}

/// The caller's stream.
#[derive(Clone, Copy)]
pub(crate) struct Stream<'a> {
    pub(crate) handle: Handle,
    pub(crate) entered: &'a Entered,
}

impl Stream<'_> {
    /// A number that no other stream has. A handle is used again after its stream is destroyed, and that of the
    /// per-thread stream is the same in every thread, so it serves only before CUDA 12.
    /// To ask this of a stream that is being captured spoils the capture.
    pub(crate) fn id(self) -> Result<u64> {
        thread_local!(static THREAD: u8 = const { 0 });
        let mut id = 0;
        // SAFETY: the stream is live, and it writes one number.
        match unsafe { cuStreamGetId(self.handle, &mut id) } {
            NOT_FOUND if self.handle == PER_THREAD => {
                Ok(THREAD.with(|it| ptr::from_ref(it) as u64))
            }
            NOT_FOUND => Ok(self.handle as u64),
            status => check(status, "use the stream").map(|()| id),
        }
    }

    pub(crate) fn capture(self) -> Result<Option<Capture>> {
        let (mut status, mut id, mut graph) = (0, 0, 0);
        let (dependencies, count) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the stream is live, and the last two results are optional.
        let asked = unsafe {
            cuStreamGetCaptureInfo_v2(
                self.handle,
                &mut status,
                &mut id,
                &mut graph,
                dependencies,
                count,
            )
        };
        check(asked, "use the stream")?;
        Ok((status == CAPTURE_STATUS_ACTIVE).then_some(Capture { id, graph }))
    }

    /// Has the graph of this stream's `capture`, and every copy of it, hold `token`. A thread of the driver's
    /// drops it when they are all destroyed and their runs have ended.
    ///
    /// # Safety
    /// Dropping it calls nothing in the driver.
    pub(crate) unsafe fn tie<T: Send + 'static>(self, capture: Capture, token: T) -> Result<()> {
        unsafe extern "C" fn release<T>(token: *const ()) {
            // SAFETY: from `into_raw` below, and this is called once.
            drop(unsafe { Box::from_raw(token.cast::<T>().cast_mut()) });
        }
        let (mut object, action) = (0, "join the graph");
        let token = Box::into_raw(Box::new(token)).cast();
        // SAFETY: the graph lives until its capture ends, and the caller's contract is that of a user object.
        unsafe {
            let made = cuUserObjectCreate(&mut object, token, release::<T>, 1, NO_DESTRUCTOR_SYNC);
            check(made, action)?;
            check(cuGraphRetainUserObject(capture.graph, object, 1, USER_OBJECT_MOVE), action)
        }
    }

    /// Copies between any two kinds of memory, after the stream's earlier work. If `wait`, it waits.
    ///
    /// # Safety
    /// Both hold that many bytes, until the copy has ended.
    pub(crate) unsafe fn copy(self, to: u64, from: u64, bytes: usize, wait: bool) -> Result<()> {
        // SAFETY: the caller's contract, and the stream is live.
        check(unsafe { cuMemcpyAsync(to, from, bytes, self.handle) }, "copy an array")?;
        if wait { self.synchronize() } else { Ok(()) }
    }

    pub(crate) fn synchronize(self) -> Result<()> {
        // SAFETY: the stream is live.
        check(unsafe { cuStreamSynchronize(self.handle) }, "wait for the stream")
    }

    pub(crate) fn record(self, event: &Event) -> Result<()> {
        // SAFETY: both are live.
        check(unsafe { cuEventRecord(event.0, self.handle) }, "wait for the launch")
    }
}

pub(crate) struct Event(Handle);

impl Event {
    /// Whether the work before its last recording is over, well or not.
    pub(crate) fn has_passed(&self) -> bool {
        // SAFETY: it is live.
        unsafe { cuEventQuery(self.0) != NOT_READY }
    }

    /// Waits for that work. The driver then prints what its kernels printed.
    pub(crate) fn synchronize(&self) -> Result<()> {
        // SAFETY: it is live.
        check(unsafe { cuEventSynchronize(self.0) }, "finish the launch")
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: destroyed once. If that fails, the context has gone and taken it along.
        unsafe { cuEventDestroy_v2(self.0) };
    }
}
