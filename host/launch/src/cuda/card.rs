//! A card's primary context.

use super::driver::{self, Outcome};
use crate::{DeviceInfo, Error, Result};
use cust::{CudaFlags, context::Context, device::Device};
use std::{mem::ManuallyDrop, ops::Deref, sync::Arc};

pub(super) struct Card {
    context: Context,
    pub(super) info: DeviceInfo,
}

impl Card {
    /// Opens the card, and makes its context current, as `cust` does.
    pub(super) fn open(ordinal: u32) -> Result<Arc<Self>> {
        let absent = |reason| Error::NoGpu { reason };
        driver::library().map_err(|why| absent(format!("cannot open NVIDIA's driver ({why})")))?;
        let started = cust::init(CudaFlags::empty()).to("start the driver");
        started.map_err(|error| absent(error.to_string()))?;
        let count = Device::num_devices().to("count the cards")?;
        if ordinal >= count {
            return Err(absent(format!("card {ordinal} was asked for, and {count} are visible")));
        }
        let device = Device::get_device(ordinal).to("find the card")?;

        // By number, as `cust` lacks the newer attributes.
        let attribute = |number| {
            let mut value = 0;
            // SAFETY: writes one `int`.
            unsafe { driver::cuDeviceGetAttribute(&mut value, number, device.as_raw()) }
                .to("describe the card")
                .map(|()| value as u32)
        };
        let (multiprocessors, major, minor, shared_opt_in) = (16, 75, 76, 97);
        let info = DeviceInfo {
            name: device.name().to("describe the card")?,
            ordinal: Some(ordinal),
            architecture: 10 * attribute(major)? + attribute(minor)?,
            multiprocessors: attribute(multiprocessors)?,
            shared_per_block: attribute(shared_opt_in)? as usize,
            memory: Some(device.total_memory().to("describe the card")?),
        };
        if info.architecture < 75 {
            let DeviceInfo { name, architecture, .. } = info;
            return Err(absent(format!("{name} is sm_{architecture}, older than sm_75")));
        }
        Ok(Arc::new(Self { context: Context::new(device).to("open the card")?, info }))
    }

    /// Runs `work` with this card's context current, and puts back the caller's.
    pub(super) fn enter<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        struct Pop;
        impl Drop for Pop {
            fn drop(&mut self) {
                // SAFETY: undoes the push below.
                unsafe { driver::cuCtxPopCurrent_v2(&mut std::ptr::null_mut()) };
            }
        }
        // SAFETY: the context lives as long as `self`.
        unsafe { driver::cuCtxPushCurrent_v2(self.context.as_raw().cast()) }.to("use the card")?;
        let _pop = Pop;
        work()
    }
}

/// A `cust` object that keeps its context alive, and is dropped within it.
pub(super) struct OnCard<T> {
    value: ManuallyDrop<T>,
    pub(super) card: Arc<Card>,
}

// SAFETY: only driver handles are held, which any thread may use once it has entered their context.
unsafe impl<T> Send for OnCard<T> {}
// SAFETY: as above; the driver locks for itself.
unsafe impl<T> Sync for OnCard<T> {}

impl<T> OnCard<T> {
    pub(super) fn make(card: &Arc<Card>, make: impl FnOnce() -> Result<T>) -> Result<Self> {
        Ok(Self { value: ManuallyDrop::new(card.enter(make)?), card: card.clone() })
    }
}

impl<T> Deref for OnCard<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> Drop for OnCard<T> {
    fn drop(&mut self) {
        // If the context cannot be entered it is lost, and the object with it.
        let _ = self.card.enter(|| {
            // SAFETY: dropped once, here.
            unsafe { ManuallyDrop::drop(&mut self.value) };
            Ok(())
        });
    }
}
