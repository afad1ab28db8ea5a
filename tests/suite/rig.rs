//! What a case runs on.

use gridsync::{
    Buffer, Device, Ops, Simulator,
    launch::{Dim, Launcher, Module, Result},
};
use gridsync_device::Kernel;
use gridsync_test_kernels::PTX;

pub struct Rig {
    pub device: Device,
    pub ops: Ops,
    module: Module,
    /// The simulator's settings, if this is one.
    pub simulator: Option<Simulator>,
    small: bool,
}

impl Rig {
    pub fn on(device: Device, simulator: Option<Simulator>, small: bool) -> Result<Self> {
        let ops = Ops::new(&device).map_err(|error| match error {
            gridsync::Error::Launch(error) => error,
            other => unreachable!("loading cannot give {other}"),
        })?;
        Ok(Self { module: device.load(&PTX)?, ops, device, simulator, small })
    }

    pub fn gpu(small: bool) -> Result<Self> {
        Self::on(Device::gpu()?, None, small)
    }

    pub fn simulator(seed: u64) -> Result<Self> {
        Self::simulated(Simulator::new().seed(seed).resident_blocks(6))
    }

    pub fn simulated(settings: Simulator) -> Result<Self> {
        Self::on(settings.device()?, Some(settings), true)
    }

    /// The same kind of device with a new workspace. A simulator gets `change` to its settings.
    pub fn fresh(&self, change: impl FnOnce(Simulator) -> Simulator) -> Result<Self> {
        match self.simulator.clone() {
            Some(settings) => Self::simulated(change(settings)),
            None => Self::gpu(self.small),
        }
    }

    /// The size that suits the device.
    pub fn size<T>(&self, on_gpu: T, small: T) -> T {
        if self.small { small } else { on_gpu }
    }

    /// One block for each multiprocessor, or a few.
    pub fn blocks(&self) -> u32 {
        self.size(self.device.info().multiprocessors, 4)
    }

    pub fn kernel<P>(&self, kernel: Kernel<P>) -> Result<Launcher<P>> {
        self.module.kernel(kernel)
    }

    pub fn shaped<P: Copy + 'static>(
        &self,
        kernel: Kernel<P>,
        blocks: impl Into<Dim>,
        threads: impl Into<Dim>,
    ) -> Result<Launcher<P>> {
        Ok(self.kernel(kernel)?.blocks(blocks).threads(threads))
    }

    /// In bytes, on a card.
    pub fn free_device_memory(&self) -> anyhow::Result<Option<usize>> {
        if self.simulator.is_none() {
            return Ok(Some(gridsync::launch::cust::memory::mem_get_info()?.0));
        }
        Ok(None)
    }

    /// The count that `launch` leaves in a zeroed buffer.
    pub fn faults(&self, launch: impl FnOnce(&mut Buffer<u32>) -> Result<()>) -> Result<u32> {
        let mut faults = self.device.zeros(1)?;
        launch(&mut faults)?;
        Ok(faults.to_vec()?[0])
    }

    /// Asserts that the count is zero.
    #[track_caller]
    pub fn faultless(&self, launch: impl FnOnce(&mut Buffer<u32>) -> Result<()>) -> Result<()> {
        assert_eq!(self.faults(launch)?, 0);
        Ok(())
    }
}

/// `len` values from `lowest` up to `lowest + 1`, the same on every run.
pub fn uniform(len: usize, lowest: f64) -> impl Iterator<Item = f64> {
    let mut random = fastrand::Rng::with_seed(len as u64);
    (0..len).map(move |_| lowest + random.f64())
}
