//! cudarc's slices, views and streams.
//!
//! cudarc keeps two events for each slice. A read waits for the *write event*, and records the *read event*. A write
//! waits for both, and records the write event. Freeing waits for both. A launch first waits as cudarc's own do.
//!
//! A launch that is left on the stream must also hold back later uses. The read event cannot do that: the next reader,
//! on any stream, records over it without waiting. So such a launch counts as a write of all its slices.

use crate::{
    Device, Error, Readable, Result, Writable,
    arguments::{
        region::{Place, Region},
        tracked::{Keeper, Moment, Tracked},
        typed::sealed::Located,
    },
    driver::{api::Handle, gpu},
};
use bytemuck::Pod;
use cudarc::driver::{
    CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, SyncOnDrop,
};
use std::{
    mem::{self, ManuallyDrop},
    ptr,
    sync::{Arc, Mutex, PoisonError},
};

impl Device {
    /// A device on one of cudarc's streams. Its launches take `&` and `&mut` of a `CudaSlice`, a
    /// `CudaView` or a `CudaViewMut` of the same `CudaContext`, and follow their earlier uses on any stream.
    ///
    /// The stream's context must be the card's primary one, as that of `CudaContext::new` is, and it
    /// cannot be the per-thread stream.
    pub fn gpu_on_cudarc_stream(stream: Arc<CudaStream>) -> Result<Self> {
        let (context, handle) = (stream.context(), stream.cu_stream());
        if !context.is_primary() {
            return Err(Error::UnfitStream { reason: "its context is not the card's primary one" });
        }
        if Handle(handle.cast()) == Handle::PER_THREAD {
            return Err(Error::UnfitStream { reason: "it is another stream in each thread" });
        }
        // SAFETY: the device keeps the stream alive, and it is the same in every thread.
        unsafe { gpu::open(context.ordinal() as u32, handle.cast(), Some(stream)) }
    }
}

/// How a launch tells the owner of its use.
type Note = unsafe fn(*const (), &Keeper, Moment) -> Result<()>;

fn region<T, S: DevicePtr<T> + Sync>(slice: &S, note: Note, holds_back: bool) -> Region {
    let (stream, context) = (slice.stream(), slice.stream().context());
    let (address, record) = slice.device_ptr(stream);
    // Nothing is read on that stream.
    mem::forget(record);
    // No device has the last number, and none is in another context.
    let card = if context.is_primary() { context.ordinal() as u32 } else { u32::MAX };
    // Each `CudaContext` object counts only its own streams, and uses no events while it has made none.
    let tracked = Tracked {
        owner: ptr::from_ref(slice).cast(),
        family: Arc::as_ptr(context).cast(),
        family_of: |keeper| {
            Some(Arc::as_ptr(keeper.downcast_ref::<CudaStream>()?.context()).cast())
        },
        note,
        holds_back,
    };
    Region { tracked: Some(tracked), ..Region::new(address, slice.len(), Place::Card(card)) }
}

/// For a launch that writes.
///
/// # Safety
/// `owner` is from a borrow of a `CudaSlice` or a `CudaViewMut`, an `S`, that still lasts.
unsafe fn as_write<T, S: DevicePtrMut<T>>(
    owner: *const (),
    stream: &Keeper,
    moment: Moment,
) -> Result<()> {
    // SAFETY: the caller's contract. cudarc gives the write event only for `&mut`, and changes nothing in the slice
    // to do so. So a copy serves, which is never dropped.
    let mut copy = ManuallyDrop::new(unsafe { owner.cast::<S>().read() });
    let stream = cudarcs(stream);
    note(stream, moment, copy.device_ptr_mut(stream).1)
}

/// For a launch that reads a slice whose write event can be had.
///
/// # Safety
/// As for [`as_write`].
unsafe fn as_read_then_write<T, S: DevicePtr<T> + DevicePtrMut<T>>(
    owner: *const (),
    stream: &Keeper,
    moment: Moment,
) -> Result<()> {
    let note = if moment == Moment::Before { as_read::<T, S> } else { as_write::<T, S> };
    // SAFETY: the caller's contract.
    unsafe { note(owner, stream, moment) }
}

/// For a launch that reads.
///
/// # Safety
/// `owner` is from a borrow of an `S` that still lasts.
unsafe fn as_read<T, S: DevicePtr<T>>(
    owner: *const (),
    stream: &Keeper,
    moment: Moment,
) -> Result<()> {
    let stream = cudarcs(stream);
    // SAFETY: the caller's contract.
    note(stream, moment, unsafe { &*owner.cast::<S>() }.device_ptr(stream).1)
}

fn cudarcs(stream: &Keeper) -> &CudaStream {
    stream.downcast_ref().expect("the call's arguments were checked")
}

/// Ends a use for which cudarc has made `stream` wait. `record` names the event that cudarc would then record.
fn note(stream: &CudaStream, moment: Moment, record: SyncOnDrop<'_>) -> Result<()> {
    /// Launches in several threads may share a slice. None may record between another's wait and its record.
    static RECORDING: Mutex<()> = Mutex::new(());
    let record = ManuallyDrop::new(record);
    // cudarc keeps the error of a wait for its next call.
    let mut outcome = stream.context().check_err();
    // Also in a context with one stream, where cudarc would not record: it may have more before the launch ends.
    if let (Moment::Left, SyncOnDrop::Record(Some((event, _)))) = (moment, &*record) {
        let _alone = RECORDING.lock().unwrap_or_else(PoisonError::into_inner);
        // The wait keeps the use that the event stood for.
        outcome = outcome.and_then(|()| stream.wait(event)).and_then(|()| event.record(stream));
    }
    outcome.map_err(|error| Error::Driver {
        action: "order the launch with cudarc's work",
        code: error.0 as u32,
        description: format!("{:?}", error.0),
    })
}

macro_rules! arguments {
    ($($argument:ty: $note:expr, holds_back = $holds_back:literal;)*) => {$(
        impl<T: Pod + Send + Sync> Located<T> for $argument {
            fn region(&self) -> Region {
                region(&**self, $note, $holds_back)
            }
        }
        impl<T: Pod + Send + Sync> Readable<T> for $argument {}
    )*};
}

// cudarc's views cannot hold back every use. A `CudaView` hides its write event. The halves of a split `CudaViewMut`
// share one, which cudarc's use of the other half, in another thread, can record over.
arguments! {
    &CudaSlice<T>: as_read_then_write::<T, CudaSlice<T>>, holds_back = true;
    &mut CudaSlice<T>: as_write::<T, CudaSlice<T>>, holds_back = true;
    &CudaView<'_, T>: as_read::<T, CudaView<'_, T>>, holds_back = false;
    &CudaViewMut<'_, T>: as_read::<T, CudaViewMut<'_, T>>, holds_back = false;
    &mut CudaViewMut<'_, T>: as_write::<T, CudaViewMut<'_, T>>, holds_back = false;
}

impl<T: Pod + Send + Sync> Writable<T> for &mut CudaSlice<T> {}
impl<T: Pod + Send + Sync> Writable<T> for &mut CudaViewMut<'_, T> {}
