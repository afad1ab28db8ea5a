//! Making a simulated device.

use super::{
    backend::Simulated,
    card::Card,
    explore::{self, Cause, Failure},
    settings::Settings,
};
use gridsync_launch::{Device, Error, Result};

/// The settings of a simulated device.
#[derive(Clone, Debug)]
pub struct Simulator(Settings);

impl Default for Simulator {
    fn default() -> Self {
        Self::new()
    }
}

impl Simulator {
    /// Four resident blocks, and the seed in `GRIDSYNC_SEED`, or else 0.
    pub fn new() -> Self {
        let seed = std::env::var("GRIDSYNC_SEED").ok().and_then(|seed| seed.parse().ok());
        Self(Settings { seed: seed.unwrap_or(0), ..Settings::default() })
    }

    /// Sets the seed, which decides the order in which threads run, and which loads get old values.
    /// The same launches on a new device with the same seed do exactly the same.
    #[must_use]
    pub fn seed(mut self, seed: u64) -> Self {
        self.0.seed = seed;
        self
    }

    /// Takes the limits of a real card: its multiprocessors, their threads and shared memory, and its
    /// instructions. A launch that breaks one gets the error that it would on the card.
    ///
    /// Registers are not modelled, so the real card may hold fewer blocks. A grid of the default size is
    /// large and slow here.
    #[must_use]
    pub fn card(mut self, card: Card) -> Self {
        self.0.card = Some(card);
        self
    }

    /// Sets how many blocks the device holds at once, whatever their size. At least 1. With a
    /// [`card`](Self::card), the lower of the two limits holds.
    #[must_use]
    pub fn resident_blocks(mut self, blocks: u32) -> Self {
        self.0.resident_blocks = Some(blocks.max(1));
        self
    }

    /// Sets the stack of each thread, from 64 KiB to 1 GiB. The default is 1 MiB, or 256 KiB if more
    /// than 4,096 threads are resident. Only the pages that a thread touches take memory.
    #[must_use]
    pub fn stack_bytes(mut self, bytes: usize) -> Self {
        self.0.stack_bytes = Some(bytes.clamp(64 << 10, 1 << 30));
        self
    }

    /// Sets the steps after which a launch is taken never to end. A step is one thread's memory
    /// access, bulk copy, fence, barrier, warp instruction or sleep. `u64::MAX` is no limit.
    ///
    /// The default is 100 million, with a million more for each element of an `Input`, and 100,000 for each
    /// of the launch's other buffers. But it is only 100 more for each element while no thread ends and the
    /// kernel's own memory does not change.
    ///
    /// On Linux, a thread that takes no step at all is stopped after 10 seconds of processor time. With a
    /// limit set here, it gets a second for each 10 million steps, and at least one.
    #[must_use]
    pub fn step_limit(mut self, steps: u64) -> Self {
        self.0.step_limit = Some(steps);
        self
    }

    /// Has a hang end as it does on a card: the launch's deadline passes, at once, and the kernel
    /// winds down with a timeout. By default it ends with a deadlock report, which says more.
    #[must_use]
    pub fn let_deadlines_pass(mut self) -> Self {
        self.0.deadlines_pass = true;
        self
    }

    /// For a kernel to which old values do no harm, even after a wait for their writer. Its loads
    /// still get them, but that is no longer a fault.
    #[must_use]
    pub fn tolerate_stale_loads(mut self) -> Self {
        self.0.tolerates_stale_loads = true;
        self
    }

    /// Treats an `Output` that neither the host nor an earlier launch has written as uninitialised,
    /// even if it comes from [`Device::zeros`]. It is then a fault to read an element before writing
    /// it, or to leave one unwritten, as it always is in a buffer from [`Device::uninitialized`].
    #[must_use]
    pub fn expect_whole_outputs(mut self) -> Self {
        self.0.expects_whole_outputs = true;
        self
    }

    /// A device with these settings. It has the interface of a GPU, and ignores the PTX that it is
    /// given. A launch runs on the calling thread.
    pub fn device(&self) -> Result<Device> {
        Device::from_backend(Box::new(Simulated::new(self.0.clone())))
    }

    /// The first GPU, or where there is no driver or card, [`device`](Self::device).
    /// [`Device::info`] tells which.
    pub fn unless_gpu(&self) -> Result<Device> {
        match Device::gpu() {
            Err(Error::NoGpu { .. }) => self.device(),
            other => other,
        }
    }

    /// Runs `test` on a new device for each of `seeds` seeds, from this simulator's own, and gives the
    /// first under which it returns an error or panics. Any 16 in a row have every kind of schedule
    /// with every rate of stale loads.
    ///
    /// ```
    /// use gridsync_device::{Block, Global, Relaxed, kernel};
    /// use gridsync_launch::Ptx;
    ///
    /// /// The load and the store are each atomic, but the pair is not.
    /// #[kernel]
    /// unsafe fn count(_: Block, n: Global<u32>) {
    ///     n.atomic(0).store(n.atomic(0).load(Relaxed) + 1, Relaxed);
    /// }
    ///
    /// let outcome = gridsync_sim::Simulator::new().explore(64, |device| {
    ///     let mut n = device.zeros(1)?;
    ///     device.load(&Ptx::NONE)?.kernel(count())?.blocks(2).threads(1).launch((&mut n,))?;
    ///     assert_eq!(n.to_vec()?, [2]);
    ///     Ok(())
    /// });
    /// println!("it fails under seed {}", outcome.unwrap_err().seed);
    /// ```
    pub fn explore(
        &self,
        seeds: u64,
        mut test: impl FnMut(&Device) -> Result<(), Cause>,
    ) -> Result<(), Failure> {
        (0..seeds)
            .map(|index| self.0.seed.wrapping_add(index))
            .try_for_each(|seed| explore::attempt(Settings { seed, ..self.0.clone() }, &mut test))
    }
}
