//! Words that a kernel writes and the host reads at the same time.

use crate::{
    Device, Error, Result,
    arguments::{
        region::Region,
        typed::{
            Binder,
            sealed::{Bind, Located},
        },
    },
    backend::Memory,
};
use gridsync_device::{__entry::Sent, Outbox};
use std::{
    fmt, slice,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
};

/// The host's end of a kernel's [`Outbox`], from [`Device::inbox`]. Pass `&` of it to the launch, and read it
/// from another thread meanwhile. Every word starts as zero, so let zero mean "not yet".
pub struct Inbox {
    memory: Box<dyn Memory>,
    region: Region,
}

impl Device {
    /// An inbox of `len` words, in page-locked host memory.
    pub fn inbox(&self, len: usize) -> Result<Inbox> {
        let bytes = 4 * len.max(1) as u128;
        let fits = isize::try_from(bytes).map_err(|_| Error::OutOfMemory { bytes })?;
        let memory = self.backend().allocate_mapped(fits as usize)?;
        Ok(Inbox { region: Region::new(memory.address(), len, self.place()), memory })
    }
}

impl Inbox {
    /// Word `index` as it is now, or `None` past the end.
    pub fn get(&self, index: usize) -> Option<u32> {
        // SAFETY: host memory of this size, which lives as long as `self`, and is only accessed atomically.
        let words: &[AtomicU32] =
            unsafe { slice::from_raw_parts(self.memory.address() as *const _, self.region.len) };
        // Relaxed: a word stands for itself, as `Outbox::set` orders nothing.
        words.get(index).map(|word| word.load(Relaxed))
    }
}

impl Bind<Outbox, Sent> for &Inbox {
    fn bind(self, binder: &mut Binder) -> Outbox {
        binder.buffer(self)
    }
}

impl Located<u32> for &Inbox {
    fn region(&self) -> Region {
        self.region
    }
}

impl fmt::Debug for Inbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inbox").field("len", &self.region.len).finish_non_exhaustive()
    }
}
