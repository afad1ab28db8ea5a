//! A card's primary context, and the objects that live in it.

use super::api::{self, Handle, Status};
use crate::{DeviceInfo, Error, Result};
use std::{env, ffi::CStr, sync::Arc};

pub(super) struct Card {
    pub(super) context: Handle,
    pub(super) info: DeviceInfo,
    /// The newest release of CUDA that the driver supports: 12070 is 12.7.
    pub(super) driver: u32,
}

impl Card {
    /// Opens the card, and makes its context current, so that the caller's own calls go to it.
    ///
    /// The context is never released. The last release would reset it, and free what those calls have allocated.
    pub(super) fn open(ordinal: u32) -> Result<Arc<Self>> {
        let absent = |reason| Error::NoGpu { reason };
        api::library().map_err(|why| absent(format!("cannot open NVIDIA's driver ({why})")))?;
        // SAFETY: the flags must be zero.
        let started = unsafe { api::cuInit(0) }.to("start the driver");
        started.map_err(|error| absent(error.to_string()))?;
        // SAFETY: writes one `int`.
        let count = api::get("count the cards", |count| unsafe { api::cuDeviceGetCount(count) })?;
        if ordinal >= count as u32 {
            return Err(absent(format!("card {ordinal} was asked for, and {count} are visible")));
        }
        // SAFETY: writes one `int`.
        let find = |device| unsafe { api::cuDeviceGet(device, ordinal as i32) };
        let device = api::get("find the card", find)?;
        let mut info = describe(device, ordinal)?;
        if info.architecture < 75 {
            let DeviceInfo { name, architecture, .. } = info;
            return Err(absent(format!("{name} is sm_{architecture}, older than sm_75")));
        }
        info.architecture = info.architecture.min(ceiling()?);
        // SAFETY: writes one `int`.
        let version = |version| unsafe { api::cuDriverGetVersion(version) };
        let driver = api::get("describe the driver", version)? as u32;
        // SAFETY: writes one handle.
        let retain = |context| unsafe { api::cuDevicePrimaryCtxRetain(context, device) };
        let card = Self { context: api::get("open the card", retain)?, info, driver };
        // SAFETY: the context is retained.
        unsafe { api::cuCtxSetCurrent(card.context) }.to("open the card")?;
        Ok(Arc::new(card))
    }

    /// Runs `work` with this card's context current, and puts back the caller's.
    pub(super) fn enter<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        struct Pop;
        impl Drop for Pop {
            fn drop(&mut self) {
                // SAFETY: undoes the push below.
                let _ = unsafe { api::cuCtxPopCurrent_v2(&mut Handle::default()) };
            }
        }
        // SAFETY: writes one handle.
        if api::get("use the card", |now| unsafe { api::cuCtxGetCurrent(now) })? == self.context {
            return work();
        }
        // SAFETY: the context is retained.
        unsafe { api::cuCtxPushCurrent_v2(self.context) }.to("use the card")?;
        let _pop = Pop;
        work()
    }

    /// As [`enter`](Self::enter), for work that is no part of any stream's, such as allocating. The driver would
    /// otherwise refuse it while a graph is being captured, and spoil that capture.
    pub(super) fn enter_aside<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        struct Restore(u32);
        impl Drop for Restore {
            fn drop(&mut self) {
                // SAFETY: undoes the exchange below.
                let _ = unsafe { api::cuThreadExchangeStreamCaptureMode(&mut self.0) };
            }
        }
        self.enter(|| {
            let mut mode = api::STREAM_CAPTURE_MODE_RELAXED;
            // SAFETY: reads and writes one enum.
            unsafe { api::cuThreadExchangeStreamCaptureMode(&mut mode) }.to("use the card")?;
            let _restore = Restore(mode);
            work()
        })
    }
}

/// The newest architecture that a card may pass for.
fn ceiling() -> Result<u32> {
    let name = "GRIDSYNC_MAX_ARCH";
    let Some(value) = env::var_os(name) else { return Ok(u32::MAX) };
    let value = value.to_string_lossy().into_owned();
    let number = value.parse().ok().filter(|&number| number >= 75);
    number.ok_or(Error::Variable { name, value, wanted: "an architecture from 75 up, such as 80" })
}

fn describe(device: i32, ordinal: u32) -> Result<DeviceInfo> {
    let action = "describe the card";
    let attribute = |which| {
        // SAFETY: writes one `int`.
        let read = |value| unsafe { api::cuDeviceGetAttribute(value, which, device) };
        api::get(action, read).map(|value| value as u32)
    };
    let mut name = [0u8; 256];
    // SAFETY: writes at most that many bytes, which leaves the last one zero.
    unsafe { api::cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32 - 1, device) }
        .to(action)?;
    // SAFETY: writes one `size_t`.
    let memory = api::get(action, |bytes| unsafe { api::cuDeviceTotalMem_v2(bytes, device) })?;
    // The clock is in kHz, and the bus moves data twice in a cycle.
    let bandwidth = 2000
        * u64::from(attribute(api::DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE).unwrap_or(0))
        * u64::from(attribute(api::DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)? / 8);
    Ok(DeviceInfo {
        name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned(),
        ordinal: Some(ordinal),
        architecture: 10 * attribute(api::DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
            + attribute(api::DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        multiprocessors: attribute(api::DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        shared_per_block: attribute(api::DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?
            as usize,
        memory: Some(memory),
        memory_bandwidth: (bandwidth > 0).then_some(bandwidth),
        watchdog: attribute(api::DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT)? != 0,
    })
}

/// An object of the driver's, which is destroyed within its context.
pub(super) struct Owned {
    pub(super) raw: Handle,
    destroy: unsafe fn(Handle) -> Status,
    pub(super) card: Arc<Card>,
}

impl Owned {
    /// The object that `make` writes through its argument, with the card's context current.
    ///
    /// # Safety
    /// `destroy` is the driver's function for destroying such an object.
    pub(super) unsafe fn new(
        card: &Arc<Card>,
        action: &'static str,
        make: impl FnOnce(*mut Handle) -> Status,
        destroy: unsafe fn(Handle) -> Status,
    ) -> Result<Self> {
        Ok(Self { raw: card.enter_aside(|| api::get(action, make))?, destroy, card: card.clone() })
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: owned, and destroyed once. On failure the context is lost, and the object with it.
        let _ =
            self.card.enter_aside(|| unsafe { (self.destroy)(self.raw) }.to("destroy an object"));
    }
}
