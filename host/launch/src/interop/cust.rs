//! `cust`'s buffers and streams.
//!
//! `cust` links the driver, and the linker drops that dependency only if none of its calls is used.
//! So everything here is generic or `#[inline]`, and is compiled only into a program that uses it.
//!
//! A `DeviceSlice` is no argument. It is `Copy` and has no lifetime, so a borrow of one neither keeps its memory
//! allocated nor keeps others from it.

use crate::{
    Device, Result,
    arguments::{
        region::{Place, Region},
        typed::owner,
    },
    driver::gpu,
};
use bytemuck::Pod;
use cust::{
    memory::{DeviceBuffer, DeviceCopy},
    stream::Stream,
};
use std::sync::Arc;

impl Device {
    /// As [`gpu_at`](Self::gpu_at), on the caller's stream.
    #[inline]
    pub fn gpu_on_stream(ordinal: u32, stream: Arc<Stream>) -> Result<Self> {
        // SAFETY: the device keeps the stream alive, and `cust` makes no per-thread streams.
        unsafe { gpu::open(ordinal, stream.as_inner().cast(), Some(stream)) }
    }
}

owner!(DeviceBuffer<T>, [Pod + DeviceCopy], |buffer| {
    Region::new(buffer.as_device_ptr().as_raw(), buffer.len(), Place::Foreign)
});
