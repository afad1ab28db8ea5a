//! A card or a simulator, with a queue and a workspace.

use crate::{
    Buffer, DeviceInfo, Error, Lent, Result, Scratch, Writable,
    arguments::{region::Place, typed::sealed::Located},
    backend::Backend,
    device::workspace::Workspace,
    launch::{pending::Left, work::Work},
};
use bytemuck::Pod;
use std::{
    cell::RefCell,
    fmt,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

/// A card or a simulator, one stream on it, and the workspace of that stream's kernels: 1 MiB, and more
/// once it has a kernel that exchanges vectors.
///
/// A clone is the same device. Its launches run one after another, from whichever threads they
/// come, so a workspace never serves two at once. For another stream, make another `Device`.
#[derive(Clone)]
pub struct Device {
    inner: Arc<Inner>,
    /// What it passes for, if it leaves some multiprocessors free.
    part: Option<Arc<DeviceInfo>>,
    is_pooled: bool,
}

struct Inner {
    backend: Box<dyn Backend>,
    workspace: Workspace,
    /// Held from queueing work until its outcome is read, so that an error reaches its own caller.
    turn: Mutex<()>,
    /// Locked only within a turn.
    left: Mutex<Left>,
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
        let Inner { backend, workspace, .. } = &*self.device.inner;
        let waited = backend.wait();
        *self.left() = Left::default();
        // SAFETY: the queue is empty, and this turn keeps it so.
        unsafe { workspace.conclude(queued.and(waited)) }
    }

    /// Keeps work that has just been queued until it has ended.
    pub(crate) fn keep(&self, work: &Arc<Work>) -> Result<()> {
        self.left().keep(work, self.device.backend())
    }

    fn left(&self) -> MutexGuard<'_, Left> {
        self.device.inner.left.lock().unwrap_or_else(PoisonError::into_inner)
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
        let (turn, left) = Default::default();
        Ok(Self {
            inner: Arc::new(Inner { backend, workspace, turn, left }),
            part: None,
            is_pooled: false,
        })
    }

    /// Gives [`Error::NoGpu`], as this build lacks the feature `driver`.
    #[cfg(not(feature = "driver"))]
    pub fn gpu() -> Result<Self> {
        Err(Error::NoGpu { reason: "this program was built without the `driver` feature".into() })
    }

    /// Describes the device.
    pub fn info(&self) -> &DeviceInfo {
        self.part.as_deref().unwrap_or_else(|| self.inner.backend.info())
    }

    /// The same device, with this many of the card's multiprocessors left to other kernels, such as
    /// NCCL's. Modules that are loaded on it size their grids for the rest, with at most one block for
    /// each, and its [`info`](Self::info) counts only those. A larger cooperative grid is refused.
    pub fn leaving_free(&self, multiprocessors: u32) -> Result<Self> {
        let mut info = self.inner.backend.info().clone();
        if multiprocessors >= info.multiprocessors {
            return Err(Error::NoneLeft { free: multiprocessors, all: info.multiprocessors });
        }
        info.multiprocessors -= multiprocessors;
        Ok(Self { part: (multiprocessors > 0).then(|| Arc::new(info)), ..self.clone() })
    }

    /// The most blocks that a grid may have, to [leave multiprocessors free](Self::leaving_free): the card spreads blocks
    /// over them all. `u32::MAX` if none is left free.
    pub fn most_blocks(&self) -> u32 {
        self.part.as_ref().map_or(u32::MAX, |info| info.multiprocessors)
    }

    /// The same device, for buffers that are made and dropped often. They come from the driver's pool, which takes
    /// microseconds and does not wait for the card. It keeps up to 128 MiB of what is dropped, and up to 32 small
    /// blocks, until the device is dropped too.
    #[must_use]
    pub fn pooled(&self) -> Self {
        Self { is_pooled: true, ..self.clone() }
    }

    fn buffer<T: Pod>(&self, len: usize, is_zeroed: bool) -> Result<Buffer<T>> {
        let (backend, bytes) = (self.backend(), bytes_of::<T>(len)?);
        let memory =
            match self.is_pooled.then(|| backend.take_from_pool(bytes, is_zeroed)).flatten() {
                Some(memory) => Ok(memory),
                None if is_zeroed => backend.allocate(bytes),
                None => backend.allocate_uninitialized(bytes),
            };
        Ok(Buffer::new(memory?, len, self.place()))
    }

    /// A buffer of `len` zeroed elements.
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.buffer(len, true)
    }

    /// A buffer of `len` elements with arbitrary values, for a kernel to fill. The simulator reports a
    /// kernel that reads an element before it is written, or fills only part of it as an `Output`.
    pub fn uninitialized<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.buffer(len, false)
    }

    /// `len` zeroed elements for a kernel to work in, which the host never reads.
    pub fn scratch<T: Pod>(&self, len: usize) -> Result<Scratch<T>> {
        self.zeros(len).map(Scratch)
    }

    /// A buffer with a copy of `values`.
    pub fn upload<T: Pod>(&self, values: &[T]) -> Result<Buffer<T>> {
        let mut buffer = self.uninitialized(values.len())?;
        buffer.write(0, values)?;
        Ok(buffer)
    }

    /// A handle with which several queued [`Call`](crate::Call)s on this device can read and write
    /// one buffer. That is sound because they run in order.
    pub fn lend<'a, T: Pod, B: ?Sized>(&self, buffer: &'a mut B) -> Lent<'a, T>
    where
        &'a mut B: Writable<T>,
    {
        Lent::new(Located::into_parts(buffer).0, self.id())
    }

    /// Waits for everything queued by [`Call::enqueue`](crate::Call::enqueue), and gives the first
    /// failure in it. On a card that is [`Error::Trapped`], unless the work was cancelled.
    pub fn finish(&self) -> Result<()> {
        self.turn()?.finish(Ok(()))
    }

    /// Whether everything on the device's stream has ended. It does not wait, and leaves a kernel's
    /// failure for [`finish`](Self::finish) to report.
    pub fn is_idle(&self) -> Result<bool> {
        self.inner.backend.is_idle()
    }

    /// Whether a kernel has reported a failure that nothing has yet waited for.
    pub fn has_failed(&self) -> bool {
        self.inner.workspace.mailbox.has_report()
    }

    /// Ends the work that is running or queued, or if there is none, the next. Call it from another
    /// thread, on a clone. A kernel notices at a wait across blocks, within about 0.15 s or at its next
    /// such wait, and the launch gives [`Error::Cancelled`]. Work that ends first is not affected.
    /// The device then takes no work to leave on its stream until something has waited for it.
    pub fn cancel(&self) {
        self.inner.workspace.mailbox.cancel();
    }

    /// How far the running kernel has lately got, modulo 2³²: the number of waits across blocks that
    /// it has begun. Within a group or a roster they count from its start, and with ordered tasks it is
    /// a task's number. Zero when nothing runs. Call it from another thread, on a clone.
    pub fn progress(&self) -> u32 {
        self.inner.workspace.mailbox.progress()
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
        unsafe { self.inner.workspace.fast_forward(count, tag) }
    }

    pub(crate) fn turn(&self) -> Result<Turn<'_>> {
        if HELD.with_borrow(|held| held.contains(&self.id())) {
            return Err(Error::InsideScope);
        }
        let guard = self.inner.turn.lock().unwrap_or_else(PoisonError::into_inner);
        HELD.with_borrow_mut(|held| held.push(self.id()));
        Ok(Turn { device: self, _guard: guard })
    }

    pub(crate) fn backend(&self) -> &dyn Backend {
        &*self.inner.backend
    }

    pub(crate) fn id(&self) -> usize {
        Arc::as_ptr(&self.inner) as usize
    }

    pub(crate) fn place(&self) -> Place {
        self.info().ordinal.map_or(Place::Host, Place::Card)
    }

    pub(crate) fn workspace(&self) -> &Workspace {
        &self.inner.workspace
    }
}

fn bytes_of<T>(len: usize) -> Result<usize> {
    let bytes = len as u128 * size_of::<T>() as u128;
    isize::try_from(bytes).map(|fits| fits as usize).map_err(|_| Error::OutOfMemory { bytes })
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(self.info()).finish()
    }
}
