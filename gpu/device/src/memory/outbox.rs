//! Words that the host reads while the kernel runs.

use super::{Atomic, Extent, Index};
use crate::instr::{self, GlobalSpace, Relaxed, Site, SystemScope};

/// A kernel parameter: words in the host's memory, through which a long kernel gives results as it goes. The host
/// passes `&inbox`, from `Device::inbox`.
#[repr(transparent)]
#[derive(Clone, Copy, Debug)]
pub struct Outbox(pub(crate) Extent<u32>);

#[cfg_attr(gpu, inlined)]
impl Outbox {
    /// The number of words.
    pub fn len(self) -> usize {
        self.0.len
    }

    /// Whether there are none.
    pub fn is_empty(self) -> bool {
        self.0.len == 0
    }

    /// Writes word `index`. Any thread calls it alone, and does not wait. **Orders nothing**, so the host may
    /// see words in another order.
    ///
    /// # Panics
    /// If it is out of bounds.
    #[track_caller]
    pub fn set(self, index: impl Index, value: u32) {
        let _at = instr::attribute(Site::here("outbox.set"));
        // SAFETY: in bounds and aligned. The host and every kernel access it atomically, at this size.
        unsafe { Atomic::<u32, GlobalSpace, SystemScope>::at(self.0.checked(index.to_usize())) }
            .write::<Relaxed>(value);
    }
}
