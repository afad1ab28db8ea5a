//! Runs kernels written with `gridsync-device` on the CPU, unchanged, and reports their deadlocks
//! and data races. It needs no GPU and no CUDA toolkit.
//!
//! ```
//! use gridsync_device::{Global, Grid, kernel};
//! use gridsync_launch::{Error, FindingKind, Ptx};
//! use gridsync_sim::Simulator;
//!
//! #[kernel]
//! unsafe fn forgets_the_barrier(grid: &mut Grid, slots: Global<u32>) {
//!     slots.set(grid.thread_rank(), 1);
//!     slots.get((grid.thread_rank() + 1) % grid.threads());
//! }
//!
//! let device = Simulator::new().device()?;
//! let kernel = device.load(&Ptx::NONE)?.kernel(forgets_the_barrier())?;
//! let outcome = kernel.blocks(2).threads(32).launch((&mut device.zeros(64)?,));
//! assert!(matches!(outcome, Err(Error::Simulation(found)) if found.kind == FindingKind::Race));
//! # Ok::<(), Error>(())
//! ```
//!
//! Each GPU thread is a coroutine, and a seeded scheduler switches among them. The simulator serves
//! the device crate's single instructions, so the barriers and reductions that run are the ones that
//! ship.

mod area;
mod backend;
mod bulk;
mod collectives;
mod deadlock;
mod machine;
mod mbarrier;
mod memory;
mod named;
mod panics;
mod polls;
mod race;
mod run;
mod schedule;
mod stacks;
mod state;

use gridsync_launch::{Device, Error, Result};

/// The settings of a simulated device.
#[derive(Clone, Debug)]
pub struct Simulator {
    seed: u64,
    resident_blocks: u32,
    stack_bytes: usize,
    deadlines_pass: bool,
}

impl Default for Simulator {
    fn default() -> Self {
        Self::new()
    }
}

impl Simulator {
    /// Four resident blocks, and the seed in `GRIDSYNC_SEED`, or else 0.
    pub fn new() -> Self {
        let seed = std::env::var("GRIDSYNC_SEED").ok().and_then(|seed| seed.parse().ok());
        Self {
            seed: seed.unwrap_or(0),
            resident_blocks: 4,
            stack_bytes: 256 << 10,
            deadlines_pass: false,
        }
    }

    /// Sets the scheduler's seed. The same launches with the same seed run in the same order.
    #[must_use]
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// Sets how many blocks the device holds at once, whatever their size. At least 1.
    #[must_use]
    pub fn resident_blocks(mut self, blocks: u32) -> Self {
        self.resident_blocks = blocks.max(1);
        self
    }

    /// Sets the stack of each thread, from 64 KiB to 1 GiB. The default is 256 KiB; only the pages
    /// that a thread touches take memory.
    #[must_use]
    pub fn stack_bytes(mut self, bytes: usize) -> Self {
        self.stack_bytes = bytes.clamp(64 << 10, 1 << 30);
        self
    }

    /// Has a hang end as it does on a card: the launch's deadline passes, at once, and the kernel
    /// winds down with a timeout. By default it ends with a deadlock report, which says more.
    #[must_use]
    pub fn let_deadlines_pass(mut self) -> Self {
        self.deadlines_pass = true;
        self
    }

    /// A device with these settings. It has the interface of a GPU, and ignores the PTX that it is
    /// given. A launch runs on the calling thread.
    pub fn device(&self) -> Result<Device> {
        Device::from_backend(Box::new(backend::Simulated::new(self.clone())))
    }

    /// The first GPU, or where there is no driver or card, [`device`](Self::device).
    /// [`Device::info`] tells which.
    pub fn unless_gpu(&self) -> Result<Device> {
        match Device::gpu() {
            Err(Error::NoGpu { .. }) => self.device(),
            other => other,
        }
    }
}
