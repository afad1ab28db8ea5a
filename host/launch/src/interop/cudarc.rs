//! cudarc's slices, views and streams.
//!
//! cudarc keeps two events for each slice, of its last read and its last write, and with them orders its
//! uses on different streams, and its freeing. Each launch waits for those events, and records them anew.

use crate::{
    args::{Readable, Writable, sealed::Located},
    backend::Memory,
    device::Device,
    driver::gpu,
    error::{Error, Result},
    region::{Place, Region},
    tracked::{Keeper, Moment, Tracked},
};
use bytemuck::Pod;
use cudarc::driver::{
    CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, SyncOnDrop,
};
use std::{
    mem, ptr,
    sync::{Arc, Mutex, PoisonError},
};

/// `CU_STREAM_PER_THREAD`.
const PER_THREAD: usize = 2;

impl Device {
    /// A device on one of cudarc's streams. Its launches take `&` and `&mut` of a `CudaSlice`, a
    /// `CudaView` or a `CudaViewMut`, and follow their earlier uses on any stream.
    ///
    /// The stream's context must be the card's primary one, as that of `CudaContext::new` is, and it
    /// cannot be the per-thread stream.
    pub fn gpu_on_cudarc_stream(stream: Arc<CudaStream>) -> Result<Self> {
        let (context, handle) = (stream.context(), stream.cu_stream());
        if !context.is_primary() {
            return Err(Error::UnfitStream { reason: "its context is not the card's primary one" });
        }
        if handle as usize == PER_THREAD {
            return Err(Error::UnfitStream { reason: "it is another stream in each thread" });
        }
        // SAFETY: the device keeps the stream alive, and it is the same in every thread.
        unsafe { gpu::open(context.ordinal() as u32, handle.cast(), Some(stream)) }
    }
}

fn region<T, S: DevicePtr<T> + Sync>(slice: &S) -> Region {
    let (stream, context) = (slice.stream(), slice.stream().context());
    let (address, record) = slice.device_ptr(stream);
    // Nothing is read on that stream.
    mem::forget(record);
    // No device has the last number, and none is in another context.
    let card = if context.is_primary() { context.ordinal() as u32 } else { u32::MAX };
    let tracked = tracked(ptr::from_ref(slice).cast_mut(), note_read::<T, S>);
    Region { tracked, ..Region::new(address, slice.len(), Place::Card(card)) }
}

fn tracked<S>(owner: *mut S, note: unsafe fn(*mut (), &Keeper, Moment)) -> Option<Tracked> {
    Some(Tracked { owner: owner.cast(), knows: |stream| stream.is::<CudaStream>(), note })
}

/// # Safety
/// `owner` is from a borrow of an `S` that still lasts.
unsafe fn note_read<T, S: DevicePtr<T>>(owner: *mut (), stream: &Keeper, moment: Moment) {
    let stream = stream.downcast_ref().expect("the call's arguments were checked");
    // SAFETY: the caller's contract.
    close(unsafe { &*owner.cast::<S>() }.device_ptr(stream).1, moment);
}

/// # Safety
/// `owner` is from a mutable borrow of an `S` that still lasts.
unsafe fn note_write<T, S: DevicePtrMut<T>>(owner: *mut (), stream: &Keeper, moment: Moment) {
    /// The halves of a split view share an owner, and may be in different threads.
    static LOCK: Mutex<()> = Mutex::new(());
    let _alone = LOCK.lock().unwrap_or_else(PoisonError::into_inner);
    let stream = stream.downcast_ref().expect("the call's arguments were checked");
    // SAFETY: the caller's contract, and the lock keeps the reference unique.
    close(unsafe { &mut *owner.cast::<S>() }.device_ptr_mut(stream).1, moment);
}

/// cudarc has made the stream wait. Dropping `record` records the event.
fn close(record: SyncOnDrop<'_>, moment: Moment) {
    if moment == Moment::Before {
        mem::forget(record);
    }
}

macro_rules! arguments {
    (read: $($read:ty),*; written: $($written:ty),*) => {
        $(
            impl<T: Pod + Send + Sync> Located<T> for &$read {
                fn region(&self) -> Region {
                    region(*self)
                }
            }
            impl<T: Pod + Send + Sync> Readable<T> for &$read {}
        )*
        $(
            impl<T: Pod + Send + Sync> Located<T> for &mut $written {
                fn region(&self) -> Region {
                    Region { tracked: None, ..region(&**self) }
                }

                fn into_parts(self) -> (Region, Option<Box<dyn Memory>>) {
                    let region = region(&*self);
                    let tracked = tracked(ptr::from_mut(self), note_write::<T, $written>);
                    (Region { tracked, ..region }, None)
                }
            }
            impl<T: Pod + Send + Sync> Readable<T> for &mut $written {}
            impl<T: Pod + Send + Sync> Writable<T> for &mut $written {}
        )*
    };
}

arguments! {
    read: CudaSlice<T>, CudaView<'_, T>, CudaViewMut<'_, T>;
    written: CudaSlice<T>, CudaViewMut<'_, T>
}
