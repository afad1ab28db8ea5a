//! A card's primary context, entered from whatever context the caller is in.

use crate::{
    Error, Result,
    driver::api::{self, Handle, Status},
};
use std::{
    ffi::c_void,
    sync::{Mutex, PoisonError},
};

/// Starts the driver. False if the machine has no driver, or no visible card.
pub fn start() -> Result<bool> {
    // SAFETY: the flags must be zero.
    match unsafe { api::cuInit(0) } {
        Status::NOT_FOUND | Status::STUB_LIBRARY | Status::NO_DEVICE => Ok(false),
        status => status.to("start the driver").map(|()| true),
    }
}

/// The card of the calling thread's context, if it has one.
pub fn current_card() -> Option<u32> {
    let mut device = 0;
    // SAFETY: writes one `int`. A device's handle is its ordinal.
    (unsafe { api::cuCtxGetDevice(&mut device) } == Status::SUCCESS).then_some(device as u32)
}

/// The card on which this address was allocated, if any.
pub fn card_of(address: u64) -> Result<Option<u32>> {
    let (mut ordinal, attribute) = (0i32, api::POINTER_ATTRIBUTE_DEVICE_ORDINAL);
    // SAFETY: the flags must be zero, and this attribute is one `int`.
    unsafe {
        api::cuInit(0).to("start the driver")?;
        match api::cuPointerGetAttribute((&raw mut ordinal).cast(), attribute, address) {
            Status::INVALID_VALUE => Ok(None),
            status => status.to("look up an array").map(|()| u32::try_from(ordinal).ok()),
        }
    }
}

/// While it lives, a card's primary context is current, and the thread may allocate and load code during a
/// capture. The caller's own context and capture mode then come back.
pub struct Context {
    card: u32,
    pub(super) primary: Handle,
    idle: Handle,
    mode: u32,
    /// Whether the primary context was not current already.
    pushed: bool,
    /// Whether another context of this card was, to which the caller's default streams then belong.
    pub(super) displaced: bool,
    /// It must be dropped in the thread that it changed.
    thread: std::marker::PhantomData<*const ()>,
}

impl Context {
    /// Enters the primary context of the card with this number.
    pub fn enter(card: u32) -> Result<Self> {
        /// Each card's number, primary context and idle stream, which are kept for good.
        static KNOWN: Mutex<Vec<(u32, Handle, Handle)>> = Mutex::new(Vec::new());
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&(_, primary, idle)) = known.iter().find(|known| known.0 == card) {
            return Self::at(card, primary, idle);
        }
        let action = "use the card";
        // SAFETY: the flags must be zero, and each of the others writes one value.
        let primary = unsafe {
            api::cuInit(0).to(action)?;
            let device = api::get(action, |device| api::cuDeviceGet(device, card as i32))?;
            api::get(action, |context| api::cuDevicePrimaryCtxRetain(context, device))?
        };
        let mut entered = Self::at(card, primary, Handle::NULL)?;
        entered.idle = Handle(entered.new_stream()?);
        known.push((card, primary, entered.idle));
        Ok(entered)
    }

    fn at(card: u32, primary: Handle, idle: Handle) -> Result<Self> {
        let (mut mode, action) = (api::STREAM_CAPTURE_MODE_RELAXED, "use the card");
        // SAFETY: each call writes one value at most, and the context is retained.
        unsafe {
            let pushed = api::get(action, |current| api::cuCtxGetCurrent(current))? != primary;
            let displaced = pushed && current_card() == Some(card);
            if pushed {
                api::cuCtxPushCurrent_v2(primary).to(action)?;
            }
            let _ = api::cuThreadExchangeStreamCaptureMode(&mut mode);
            Ok(Self { card, primary, idle, mode, pushed, displaced, thread: Default::default() })
        }
    }

    /// The card's number.
    pub fn card(&self) -> u32 {
        self.card
    }

    /// A stream that lives for good, for a device whose work all goes to other streams.
    pub fn idle_stream(&self) -> *mut c_void {
        self.idle.0
    }

    /// A stream that lives for good, and neither waits for the default one nor holds it up.
    pub fn new_stream(&self) -> Result<*mut c_void> {
        // SAFETY: writes one handle.
        let create = |stream| unsafe { api::cuStreamCreate(stream, api::STREAM_NON_BLOCKING) };
        Ok(api::get("make a stream", create)?.0)
    }

    /// Waits for every stream of the card.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: a context is current.
        unsafe { api::cuCtxSynchronize() }.to("wait for the card")
    }

    /// The address of so many new bytes on the card, of any values.
    pub fn allocate(&self, bytes: usize) -> Result<u64> {
        let mut address = 0;
        // SAFETY: writes one address.
        match unsafe { api::cuMemAlloc_v2(&mut address, bytes.max(1)) } {
            Status::OUT_OF_MEMORY => Err(Error::OutOfMemory { bytes: bytes as u128 }),
            status => status.to("allocate device memory").map(|()| address),
        }
    }

    /// Waits for the card, as its last user's work may still be queued, and frees it.
    ///
    /// # Safety
    /// It came from [`allocate`](Self::allocate), and nothing more will use it.
    pub unsafe fn free(&self, address: u64) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe { api::cuMemFree_v2(address) }.to("free device memory")
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: undoes `at`.
        unsafe {
            let _ = api::cuThreadExchangeStreamCaptureMode(&mut self.mode);
            if self.pushed {
                let _ = api::cuCtxPopCurrent_v2(&mut Handle::default());
            }
        }
    }
}
