//! What the operations on rows have in common.

use crate::{Error, Result, blocks_for, error::check_length};
use gridsync_device::Kernel;
use gridsync_kernels::held::Deal;
use gridsync_launch::{Launcher, Module, Readable};

/// The most threads in a block whose rows each go to a few lanes. It has twice as many if they have little to do.
const SMALL_BLOCK: usize = 128;
/// The elements that repay the start of a block.
const LEAST_WORK: usize = 2048;

/// The shape of an operation's input and output.
#[derive(Clone, Copy)]
pub(crate) struct Rows {
    pub(crate) count: usize,
    /// Never zero.
    pub(crate) width: usize,
}

impl Rows {
    pub(crate) fn of<T>(x: &impl Readable<T>, y: &impl Readable<T>, width: usize) -> Result<Self> {
        let len = x.elements();
        check_length("the output", y.elements(), len)?;
        if !len.is_multiple_of(width) {
            return Err(Error::Width { len, width });
        }
        let width = if len == 0 { 1 } else { width };
        Ok(Self { count: len / width, width })
    }

    pub(crate) fn elements(self) -> usize {
        self.count * self.width
    }

    /// Shapes a kernel in which so many threads share each row. It has blocks for all the work, not only as many as fit:
    /// those drift apart, so that some load while others work.
    pub(crate) fn deal<P: Copy + 'static>(
        self,
        module: &Module,
        kernel: Kernel<P>,
        sharers: usize,
    ) -> Result<(Launcher<P>, Deal)> {
        let (device, all) = (module.device(), self.count.max(1) * sharers);
        let threads = match sharers {
            33.. => sharers,
            _ if self.width >= 8 * sharers => all.next_multiple_of(32).min(SMALL_BLOCK),
            _ => all.next_multiple_of(32).min(2 * SMALL_BLOCK),
        };
        let filling = device.info().multiprocessors as usize * 2048 / threads;
        let worthwhile = (self.elements() / LEAST_WORK).max(filling);
        let blocks = blocks_for(all.div_ceil(threads).min(worthwhile))
            .min(device.most_blocks())
            .min(u32::MAX / threads as u32);
        let launcher = module.kernel(kernel)?.threads(threads as u32).blocks(blocks).overlapping();
        Ok((launcher, Deal { width: self.width as u32, sharers: sharers as u32 }))
    }
}

/// The fewest threads from `least` up that can share a row: a power of two of lanes, or whole warps.
pub(crate) fn sharers_from(least: usize) -> usize {
    if least <= 32 { least.next_power_of_two() } else { least.next_multiple_of(32) }
}
