//! Memory on a card, and `cust`'s buffers as arguments.

use super::{
    card::{Card, OnCard},
    driver::{self, Outcome},
};
use crate::{
    Error, Result,
    args::owner,
    backend::Memory,
    buffer::{Place, View},
};
use bytemuck::Pod;
use cust::memory::{DeviceBuffer, DeviceCopy, DeviceSlice, LockedBuffer};
use std::{ptr, sync::Arc};

/// Copies and fills go through the default stream. A kernel on another stream may follow at once,
/// so they are waited for.
pub(super) fn settle() -> Result<()> {
    // SAFETY: null is the default stream.
    unsafe { driver::cuStreamSynchronize(ptr::null_mut()) }.to("copy to the card")
}

pub(super) fn allocate(card: &Arc<Card>, bytes: usize) -> Result<Box<dyn Memory>> {
    let zeroed = || DeviceBuffer::<u8>::zeroed(bytes.max(1)).to("allocate device memory");
    match OnCard::make(card, || zeroed().and_then(|buffer| settle().map(|()| buffer))) {
        Err(Error::Driver { code: driver::OUT_OF_MEMORY, .. }) => {
            Err(Error::OutOfMemory { bytes: bytes as u128 })
        }
        buffer => Ok(Box::new(buffer?)),
    }
}

impl Memory for OnCard<DeviceBuffer<u8>> {
    fn address(&self) -> u64 {
        self.as_device_ptr().as_raw()
    }

    unsafe fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        let (to, from) = (bytes.as_mut_ptr().cast(), self.address() + offset as u64);
        // SAFETY: the caller's contract.
        let copy = || unsafe { driver::cuMemcpyDtoH_v2(to, from, bytes.len()) };
        self.card.enter(|| copy().to("copy from the card"))
    }

    unsafe fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        let (to, from) = (self.address() + offset as u64, bytes.as_ptr().cast());
        // SAFETY: the caller's contract.
        let copy = || unsafe { driver::cuMemcpyHtoD_v2(to, from, bytes.len()) };
        self.card.enter(|| copy().to("copy to the card").and_then(|()| settle()))
    }
}

/// Page-locked memory. With unified addressing, which every supported card has, the card reaches it
/// at the host's address.
pub(super) fn allocate_mapped(card: &Arc<Card>, bytes: usize) -> Result<Box<dyn Memory>> {
    let mapped = OnCard::make(card, || {
        let mut buffer = LockedBuffer::new(&0u8, bytes).to("allocate page-locked memory")?;
        Ok((buffer.as_mut_ptr(), buffer))
    })?;
    Ok(Box::new(mapped))
}

impl Memory for OnCard<(*mut u8, LockedBuffer<u8>)> {
    fn address(&self) -> u64 {
        self.0 as u64
    }
}

fn view<T: DeviceCopy>(slice: &DeviceSlice<T>) -> View {
    let address = slice.as_device_ptr().as_raw();
    View { address, len: slice.len(), place: Place::SomeCard, lent_to: None }
}

owner!(DeviceBuffer<T>, [Pod + DeviceCopy], |buffer| view(buffer));
owner!(DeviceSlice<T>, [Pod + DeviceCopy], |slice| view(slice));
