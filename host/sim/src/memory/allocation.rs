//! The buffers of a simulated device.

use super::{
    bits::{Place, outside},
    recent::Recent,
};
use gridsync_launch::{Result, backend::Memory};
use std::{
    alloc::{self, Layout},
    ops::Range,
    sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError},
};

/// The parts of some buffers that have held only what they were made with.
#[derive(Clone, Default)]
pub(crate) struct Blanks(Arc<Mutex<Vec<Range<Place>>>>);

impl Blanks {
    /// Those of the buffers that were made uninitialised. Any simulated device may write such a buffer,
    /// so they all share this.
    pub(crate) fn uninitialized() -> &'static Self {
        static ALL: LazyLock<Blanks> = LazyLock::new(Blanks::default);
        &ALL
    }

    fn ranges(&self) -> MutexGuard<'_, Vec<Range<Place>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn within(&self, range: Range<Place>) -> Vec<Range<Place>> {
        let overlap = |blank: &Range<Place>| blank.start.max(range.start)..blank.end.min(range.end);
        self.ranges().iter().map(overlap).filter(|part| !part.is_empty()).collect()
    }

    pub(crate) fn remove(&self, range: Range<Place>) {
        let mut ranges = self.ranges();
        let rest = |blank: &Range<Place>| outside(blank, &range);
        *ranges = ranges.iter().flat_map(rest).filter(|part| !part.is_empty()).collect();
    }
}

pub(crate) struct Allocation {
    start: usize,
    layout: Layout,
    blanks: Option<Blanks>,
    /// Those of the device that made it.
    recent: Recent,
}

impl Allocation {
    const ALIGNMENT: usize = 256;

    /// Aligned by hand, as `calloc` leaves untouched pages unmapped and an aligned allocation does not.
    pub(crate) fn zeroed(bytes: usize, blanks: Option<Blanks>, recent: Recent) -> Option<Self> {
        let layout = Layout::array::<u8>(bytes.checked_add(Self::ALIGNMENT)?).ok()?;
        // SAFETY: the size is not zero.
        let start = unsafe { alloc::alloc_zeroed(layout) } as usize;
        if start == 0 {
            return None;
        }
        if let Some(blanks) = &blanks {
            blanks.ranges().push(start..start + layout.size());
        }
        Some(Self { start, layout, blanks, recent })
    }

    /// Its bytes are all ones, which is a NaN or a wild index.
    pub(crate) fn uninitialized(bytes: usize, recent: Recent) -> Option<Self> {
        let this = Self::zeroed(bytes, Some(Blanks::uninitialized().clone()), recent)?;
        // SAFETY: the allocation's own bytes, which nobody else has yet.
        unsafe { (this.start as *mut u8).write_bytes(0xff, this.layout.size()) };
        Some(this)
    }

    /// Forgets what has happened to these bytes.
    fn renew(&self, start: Place, bytes: usize) {
        self.recent.forget(start..start + bytes);
        if let Some(blanks) = &self.blanks {
            blanks.remove(start..start + bytes);
        }
    }
}

impl Memory for Allocation {
    fn address(&self) -> u64 {
        self.start.next_multiple_of(Self::ALIGNMENT) as u64
    }

    /// Whoever has the address may write through it, unseen.
    fn disclose(&self) {
        Blanks::uninitialized().remove(self.start..self.start + self.layout.size());
    }

    unsafe fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        let to = self.address() as Place + offset;
        self.renew(to, bytes.len());
        // SAFETY: the caller's contract.
        unsafe { (to as *mut u8).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        self.renew(self.start, self.layout.size());
        // SAFETY: allocated above with this layout.
        unsafe { alloc::dealloc(self.start as *mut u8, self.layout) };
    }
}
