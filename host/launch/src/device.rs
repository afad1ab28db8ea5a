//! A card or a simulator, with a queue and a workspace.

use crate::{
    Buffer, Call, Error, Lent, Module, Ptx, Queue, Result, Scratch, Writable, args::sealed::Viewed,
    backend::Backend, buffer::Place, workspace::Workspace,
};
use bytemuck::Pod;
use std::{
    cell::RefCell,
    fmt,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

/// What a [`Device`] is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The card's name, or "simulator".
    pub name: String,
    /// The card's number among those visible, or `None` for a simulator.
    pub ordinal: Option<u32>,
    /// The architecture: 90 is sm_90.
    pub architecture: u32,
    /// The number of multiprocessors.
    pub multiprocessors: u32,
    /// The most bytes of shared memory in a block, static and dynamic together.
    pub shared_per_block: usize,
    /// The bytes of device memory, or `None` for a simulator.
    pub memory: Option<usize>,
}

impl DeviceInfo {
    /// Describes a simulator.
    #[doc(hidden)]
    pub fn simulated(multiprocessors: u32, shared_per_block: usize) -> Self {
        let name = "simulator".into();
        Self {
            name,
            ordinal: None,
            architecture: 90,
            multiprocessors,
            shared_per_block,
            memory: None,
        }
    }

    /// Whether this is a simulator rather than a card.
    pub fn is_simulator(&self) -> bool {
        self.ordinal.is_none()
    }
}

/// A card or a simulator, one stream on it, and the workspace of that stream's kernels (under
/// 1 MiB).
///
/// A clone is the same device. Its launches run one after another, from whichever threads they
/// come, so a workspace never serves two at once. For another stream, make another `Device`.
#[derive(Clone)]
pub struct Device(Arc<Inner>);

struct Inner {
    backend: Box<dyn Backend>,
    workspace: Workspace,
    /// Held from queueing work until its outcome is read, so that an error reaches its own caller.
    turn: Mutex<()>,
}

impl Drop for Inner {
    fn drop(&mut self) {
        // Queued kernels may still use the workspace. Nobody is left to hear of an error.
        self.backend.wait().ok();
    }
}

thread_local! {
    /// The devices whose turn this thread holds.
    static HELD: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
}

/// The right to queue work on a device.
pub(crate) struct Turn<'a> {
    pub(crate) device: &'a Device,
    _guard: MutexGuard<'a, ()>,
}

impl Turn<'_> {
    /// Waits for the queued work, and gives its outcome.
    pub(crate) fn finish(&self, queued: Result<()>) -> Result<()> {
        let Inner { backend, workspace, .. } = &*self.device.0;
        let waited = backend.wait();
        // SAFETY: the queue is empty, and this turn keeps it so.
        unsafe { workspace.conclude(queued.and(waited)) }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        HELD.with_borrow_mut(|held| held.retain(|&id| id != self.device.id()));
    }
}

impl Device {
    #[doc(hidden)]
    pub fn from_backend(backend: Box<dyn Backend>) -> Result<Self> {
        let workspace = Workspace::new(&*backend)?;
        Ok(Self(Arc::new(Inner { backend, workspace, turn: Mutex::new(()) })))
    }

    /// Gives [`Error::NoGpu`], as this build lacks the `cuda` feature.
    #[cfg(not(feature = "cuda"))]
    pub fn gpu() -> Result<Self> {
        Err(Error::NoGpu { reason: "this program was built without the `cuda` feature".into() })
    }

    /// Describes the device.
    pub fn info(&self) -> &DeviceInfo {
        self.0.backend.info()
    }

    /// Loads kernels. On a GPU the driver compiles the PTX, which takes seconds the first time.
    pub fn load(&self, ptx: &Ptx) -> Result<Module> {
        Ok(Module::new(self.clone(), self.0.backend.load(ptx, self.addresses())?))
    }

    /// A buffer of `len` zeroed elements.
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        let bytes = len as u128 * size_of::<T>() as u128;
        let fits = isize::try_from(bytes).map_err(|_| Error::OutOfMemory { bytes })?;
        Ok(Buffer::new(self.0.backend.allocate(fits as usize)?, len, self.place()))
    }

    /// `len` zeroed elements for a kernel to work in, which the host never reads.
    pub fn scratch<T: Pod>(&self, len: usize) -> Result<Scratch<T>> {
        self.zeros(len).map(Scratch)
    }

    /// A buffer with a copy of `values`.
    pub fn upload<T: Pod>(&self, values: &[T]) -> Result<Buffer<T>> {
        let mut buffer = self.zeros(values.len())?;
        buffer.write(0, values)?;
        Ok(buffer)
    }

    /// A handle with which several queued [`Call`]s on this device can read and write
    /// one buffer. That is sound because they run in order.
    pub fn lend<'a, T: Pod, B: ?Sized>(&self, buffer: &'a mut B) -> Lent<'a, T>
    where
        &'a mut B: Writable<T>,
    {
        Lent::new(Viewed::view(&buffer), self.id())
    }

    /// Runs `work`, which queues launches without waiting for each, and then waits for them all.
    /// Their buffers stay borrowed until then, whatever `work` does.
    ///
    /// After a launch fails, those queued behind it end at their first wait across blocks.
    pub fn scope<'env, R>(&self, work: impl FnOnce(&Queue<'_, 'env>) -> Result<R>) -> Result<R> {
        let queue = Queue::new(self.turn()?);
        let outcome = work(&queue);
        queue.finish()?;
        outcome
    }

    /// As [`scope`](Self::scope), and gives the time that the queued work took by the card's own
    /// timer. A simulator has no time to give.
    pub fn time<'env>(
        &self,
        mut work: impl FnMut(&Queue<'_, 'env>) -> Result<()>,
    ) -> Result<Option<Duration>> {
        self.scope(|queue| self.0.backend.time(&mut || work(queue)))
    }

    /// Records `calls` in a CUDA graph, and gives a call that runs them all in order, with less
    /// time between them. It can run any number of times: nothing needs resetting.
    pub fn graph<'a>(&self, calls: impl IntoIterator<Item = Call<'a>>) -> Result<Call<'a>> {
        Call::graph(self, &*self.0.backend, calls.into_iter().collect())
    }

    /// Waits for everything queued by [`Call::enqueue`](crate::Call::enqueue), and gives the first
    /// failure in it.
    pub fn finish(&self) -> Result<()> {
        self.turn()?.finish(Ok(()))
    }

    /// Ends the work that is running or queued, or if there is none, the next. Call it from another
    /// thread, on a clone. A kernel notices at a wait across blocks, within about 0.15 s or at its next
    /// such wait, and the launch gives [`Error::Cancelled`]. Work that ends first is not affected.
    pub fn cancel(&self) {
        self.0.workspace.cancel();
    }

    /// How far the running kernel has lately got, modulo 2³²: the number of waits across blocks that
    /// it has begun. Within a group or a roster they count from its start, and with ordered tasks it is
    /// a task's number. Zero when nothing runs. Call it from another thread, on a clone.
    pub fn progress(&self) -> u32 {
        self.0.workspace.progress()
    }

    /// For tests of overflow: puts the barrier's counters at `count` and the all-reduce's tag at
    /// `tag`.
    ///
    /// # Safety
    /// `tag` is no lower than the device's current tag.
    #[doc(hidden)]
    pub unsafe fn fast_forward(&self, count: u32, tag: u32) -> Result<()> {
        let turn = self.turn()?;
        turn.finish(Ok(()))?;
        // SAFETY: the queue is empty, and the caller vouches for the tag.
        unsafe { self.0.workspace.fast_forward(count, tag) }
    }

    pub(crate) fn turn(&self) -> Result<Turn<'_>> {
        if HELD.with_borrow(|held| held.contains(&self.id())) {
            return Err(Error::InsideScope);
        }
        let guard = self.0.turn.lock().unwrap_or_else(PoisonError::into_inner);
        HELD.with_borrow_mut(|held| held.push(self.id()));
        Ok(Turn { device: self, _guard: guard })
    }

    pub(crate) fn id(&self) -> usize {
        Arc::as_ptr(&self.0) as usize
    }

    pub(crate) fn place(&self) -> Place {
        self.info().ordinal.map_or(Place::Host, Place::Card)
    }

    pub(crate) fn addresses(&self) -> [u64; 2] {
        self.0.workspace.addresses()
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(self.info()).finish()
    }
}
