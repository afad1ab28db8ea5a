//! The simulator as a back end of `gridsync-launch`.

use super::{run::Runner, settings::Settings};
use crate::{
    instr::MOST_STATIC,
    memory::{Allocation, Blanks, Recent},
};
use gridsync_device::abi::Annex;
use gridsync_launch::{
    DeviceInfo, Error, Ptx, Result,
    backend::{Backend, Function, Job, Memory, Program, Recording, Shape, Uses},
};
use std::{
    ffi::c_void,
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError},
    time::Duration,
};

/// What the library itself declares.
const LIBRARY_SHARED: usize = 4 * gridsync_device::abi::SCRATCH_WORDS;

#[derive(Clone)]
pub(super) struct Simulated(Arc<Shared>);

struct Shared {
    info: DeviceInfo,
    settings: Settings,
    blanks: Option<Blanks>,
    recent: Recent,
    lasting: Mutex<Lasting>,
}

struct Lasting {
    runner: Runner,
    /// Kept until the host waits, as on a card. Launches queued behind it do not run.
    failure: Option<Error>,
}

impl Simulated {
    pub(super) fn new(settings: Settings) -> Self {
        let blanks = settings.expects_whole_outputs.then(Blanks::default);
        let recent = Recent::default();
        let runner = Runner::new(settings.clone(), blanks.clone(), recent.clone());
        let lasting = Mutex::new(Lasting { runner, failure: None });
        Self(Arc::new(Shared { info: settings.info(), settings, blanks, recent, lasting }))
    }

    pub(super) fn stale_loads(&self) -> Vec<String> {
        self.lasting().runner.stale_loads.clone()
    }

    fn lasting(&self) -> MutexGuard<'_, Lasting> {
        self.0.lasting.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

// SAFETY: memory is zeroed and aligned as asked, and a launch has ended when `enqueue` returns.
unsafe impl Backend for Simulated {
    fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Memory>> {
        let allocation = Allocation::zeroed(bytes, self.0.blanks.clone(), self.0.recent.clone());
        Ok(Box::new(allocation.ok_or(Error::OutOfMemory { bytes: bytes as u128 })?))
    }

    fn allocate_uninitialized(&self, bytes: usize) -> Result<Box<dyn Memory>> {
        let allocation = Allocation::uninitialized(bytes, self.0.recent.clone());
        Ok(Box::new(allocation.ok_or(Error::OutOfMemory { bytes: bytes as u128 })?))
    }

    fn allocate_mapped(&self, bytes: usize) -> Result<Box<dyn Memory>> {
        self.allocate(bytes)
    }

    fn load(&self, _: &Ptx, _: [u64; 2]) -> Result<Arc<dyn Program>> {
        Ok(Arc::new(self.clone()))
    }

    fn wait(&self) -> Result<()> {
        self.0.recent.waited();
        self.lasting().failure.take().map_or(Ok(()), Err)
    }

    fn record(
        &self,
        _: &mut dyn FnMut(*mut c_void) -> Result<()>,
    ) -> Result<Option<Box<dyn Recording>>> {
        Ok(None)
    }

    fn time(&self, enqueue: &mut dyn FnMut() -> Result<()>) -> Result<Option<Duration>> {
        enqueue().map(|()| None)
    }
}

impl Program for Simulated {
    fn find(&self, name: &'static str, signature: Option<u32>) -> Result<Uses> {
        let reason = "the simulator runs only kernels made by gridsync's `#[kernel]`";
        signature
            .map(|_| Uses { annexes: [true; Annex::ALL.len()] })
            .ok_or(Error::UnknownKernel { kernel: name, reason })
    }

    fn function(&self, name: &'static str, _: Shape) -> Result<Arc<dyn Function>> {
        Ok(Arc::new(Kernel { device: self.clone(), name, arrays: OnceLock::new() }))
    }
}

struct Kernel {
    device: Simulated,
    name: &'static str,
    /// The bytes of the shared arrays among its parameters.
    arrays: OnceLock<usize>,
}

impl Function for Kernel {
    fn max_threads(&self) -> u32 {
        1024
    }

    fn static_shared(&self) -> usize {
        LIBRARY_SHARED + self.arrays.get().unwrap_or(&0)
    }

    fn declare_shared(&self, bytes: usize) -> Result<()> {
        self.arrays.get_or_init(|| bytes);
        let fixed = self.static_shared();
        // With no card, it is a finding of the launch.
        if fixed <= MOST_STATIC || self.device.0.settings.card.is_none() {
            return Ok(());
        }
        let description = format!(
            "a PTX JIT compilation failed: `{}` has {fixed} bytes of static shared memory, and a \
             block has at most {MOST_STATIC}. Take a `DynamicShared` for more",
            self.name
        );
        // `CUDA_ERROR_INVALID_PTX`
        Err(Error::Driver { action: "load the PTX", code: 218, description })
    }

    fn resident_blocks(&self, threads: u32, dynamic_shared: usize, _: u32) -> Result<u32> {
        Ok(self.device.0.settings.resident_blocks(threads, self.static_shared() + dynamic_shared))
    }

    unsafe fn enqueue(&self, job: &Job<'_>) -> Result<()> {
        let mut lasting = self.device.lasting();
        if lasting.failure.is_none() {
            // SAFETY: the caller's contract.
            let outcome = unsafe { lasting.runner.launch(self.name, job, &self.device.0.info) };
            lasting.failure = outcome.err();
        }
        Ok(())
    }
}
