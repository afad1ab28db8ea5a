//! The GPU back end, on `cust`.

mod card;
mod driver;
mod graph;
mod memory;
mod program;

use crate::{
    Device, DeviceInfo, Ptx, Result,
    backend::{Backend, Memory, Program, Recording},
};
use card::Card;
use cust::stream::Stream;
use driver::{Handle, Outcome};
use graph::CudaGraph;
use program::CudaProgram;
use std::{ffi::c_void, ptr, sync::Arc, time::Duration};

impl Device {
    /// The first card, on its default stream.
    ///
    /// This uses the card's primary context, which `cust::quick_init` and libraries on the CUDA
    /// runtime use too, and makes it current in the calling thread.
    pub fn gpu() -> Result<Self> {
        Self::gpu_at(0)
    }

    /// As [`gpu`](Self::gpu), for the card with this number.
    pub fn gpu_at(ordinal: u32) -> Result<Self> {
        Lane::open(ordinal, ptr::null_mut(), None)
    }

    /// As [`gpu_at`](Self::gpu_at), on the caller's stream.
    pub fn gpu_on_stream(ordinal: u32, stream: Arc<Stream>) -> Result<Self> {
        Lane::open(ordinal, stream.as_inner().cast(), Some(stream))
    }

    /// As [`gpu_at`](Self::gpu_at), on another library's `CUstream` or `cudaStream_t`.
    ///
    /// # Safety
    /// The stream belongs to the card's primary context, outlives the device and all that is made
    /// from it, and is the same stream in every thread.
    pub unsafe fn gpu_on_raw_stream(ordinal: u32, stream: *mut c_void) -> Result<Self> {
        Lane::open(ordinal, stream, None)
    }
}

/// A stream on a card.
struct Lane {
    stream: usize,
    _owner: Option<Arc<Stream>>,
    card: Arc<Card>,
}

impl Lane {
    fn open(ordinal: u32, stream: Handle, _owner: Option<Arc<Stream>>) -> Result<Device> {
        let lane = Self { stream: stream as usize, _owner, card: Card::open(ordinal)? };
        Device::from_backend(Box::new(Gpu(Arc::new(lane))))
    }

    fn stream(&self) -> Handle {
        self.stream as Handle
    }
}

struct Gpu(Arc<Lane>);

// SAFETY: the driver does each of these.
unsafe impl Backend for Gpu {
    fn info(&self) -> &DeviceInfo {
        &self.0.card.info
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Memory>> {
        memory::allocate(&self.0.card, bytes)
    }

    fn allocate_mapped(&self, bytes: usize) -> Result<Box<dyn Memory>> {
        memory::allocate_mapped(&self.0.card, bytes)
    }

    fn load(&self, ptx: &Ptx, panic_addresses: [u64; 2]) -> Result<Arc<dyn Program>> {
        Ok(Arc::new(CudaProgram::load(&self.0, ptx, panic_addresses)?))
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: the stream outlives the lane.
        let wait = || unsafe { driver::cuStreamSynchronize(self.0.stream()) };
        self.0.card.enter(|| wait().to("finish the launch"))
    }

    fn record(
        &self,
        enqueue: &mut dyn FnMut(*mut c_void) -> Result<()>,
    ) -> Result<Option<Box<dyn Recording>>> {
        Ok(Some(Box::new(CudaGraph::record(&self.0, enqueue)?)))
    }

    fn time(&self, enqueue: &mut dyn FnMut() -> Result<()>) -> Result<Option<Duration>> {
        self.0.card.enter(|| {
            let (start, end, mut milliseconds) = (Event::new()?, Event::new()?, 0.0);
            // SAFETY: the events and the stream are live.
            unsafe {
                driver::cuEventRecord(start.0, self.0.stream()).to(TIME)?;
                enqueue()?;
                driver::cuEventRecord(end.0, self.0.stream()).to(TIME)?;
                driver::cuEventSynchronize(end.0).to("finish the launch")?;
                driver::cuEventElapsedTime(&mut milliseconds, start.0, end.0).to(TIME)?;
            }
            Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).ok())
        })
    }
}

const TIME: &str = "time the launch";

/// `cust`'s event can be recorded only on `cust`'s streams.
struct Event(Handle);

impl Event {
    fn new() -> Result<Self> {
        let mut event = ptr::null_mut();
        // SAFETY: writes one handle.
        unsafe { driver::cuEventCreate(&mut event, 0) }.to(TIME).map(|()| Self(event))
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the handle is owned.
        unsafe { driver::cuEventDestroy_v2(self.0) };
    }
}
