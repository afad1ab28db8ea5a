//! A launch as Python asks for it.

use crate::describe::Slot;
use gridsync_launch::{BoundBuffer, Dim, Launcher};
use std::time::Duration;

/// The launcher's settings. All zeros in `blocks` or `threads` leaves that as it is.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "each is the launcher's method of that name")]
pub struct Shape {
    pub blocks: [u32; 3],
    pub threads: [u32; 3],
    pub cluster: u32,
    pub dynamic_shared: usize,
    /// In seconds. One too long to count is none.
    pub deadline: f64,
}

impl Shape {
    /// The launcher with these settings.
    pub fn apply<P: Copy + 'static>(self, mut launcher: Launcher<P>) -> Launcher<P> {
        if self.blocks != [0; 3] {
            launcher = launcher.blocks(Dim(self.blocks));
        }
        if self.threads != [0; 3] {
            launcher = launcher.threads(Dim(self.threads));
        }
        let deadline = Duration::try_from_secs_f64(self.deadline).ok();
        launcher.cluster(self.cluster).dynamic_shared(self.dynamic_shared).deadline(deadline)
    }
}

/// The buffers in the bytes of a tuple of parameters, each with the alignment that it needs.
pub fn buffers(slots: &[Slot], values: &[u8]) -> Vec<(BoundBuffer, usize)> {
    let bound = |&Slot { name, argument, offset, usage, size, align }: &Slot| {
        let [address, len]: [u64; 2] = bytemuck::pod_read_unaligned(&values[offset..][..16]);
        let bytes = (len as usize).saturating_mul(size);
        (BoundBuffer { argument, name, address, bytes, element: size, usage }, align)
    };
    slots.iter().map(bound).collect()
}
