//! What the operations on rows have in common.

use crate::{Device, Error, Result, blocks_for, error::check_length};
use gridsync_device::Kernel;
use gridsync_kernels::narrow;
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

    /// Whether each is whole runs of 16 bytes.
    pub(crate) fn are_whole<T>(self) -> bool {
        (self.width * size_of::<T>()).is_multiple_of(16)
    }

    /// Shapes a [`narrow`] kernel, with so many `lanes` to a row. Beside it this gives the elements in a tile.
    pub(crate) fn in_tiles<T, P: Copy + 'static>(
        self,
        module: &Module,
        kernel: Kernel<P>,
        lanes: u32,
    ) -> Result<(Launcher<P>, u32)> {
        let (device, turn) = (module.device(), (narrow::THREADS / lanes) as usize);
        // A multiple of 8 keeps the tiles aligned.
        let most = 16 * narrow::RUNS / (self.width * size_of::<T>()) / 8 * 8;
        // Or fewer, so that a multiprocessor has several tiles to overlap.
        let spread = self.count / (8 * device.info().multiprocessors as usize);
        let rows = (spread.min(most) / turn * turn).max(turn).min(most);
        let blocks = allowed(device, self.count.div_ceil(rows), narrow::THREADS);
        let launcher = module.kernel(kernel)?.threads((lanes, turn as u32)).blocks(blocks);
        Ok((launcher.overlapping(), (rows * self.width) as u32))
    }

    /// Shapes a kernel in which so many threads share each row. It has blocks for all the work, not only as many as fit:
    /// those drift apart, so that some load while others work.
    pub(crate) fn deal<P: Copy + 'static>(
        self,
        module: &Module,
        kernel: Kernel<P>,
        sharers: usize,
    ) -> Result<Launcher<P>> {
        let (device, all) = (module.device(), self.count * sharers);
        let multiprocessors = device.info().multiprocessors as usize;
        // A few rows go to many multiprocessors, whose loads and stores then do not queue.
        let spread = all.div_ceil(multiprocessors).next_power_of_two().max(64);
        let threads = match sharers {
            33.. => sharers,
            _ if self.width >= 8 * sharers => spread.min(SMALL_BLOCK),
            _ => spread.min(2 * SMALL_BLOCK),
        };
        let (rows, filling) = (threads / sharers, multiprocessors * 2048 / threads);
        let worthwhile = (self.elements() / LEAST_WORK).max(filling);
        let blocks =
            allowed(device, self.count.max(1).div_ceil(rows).min(worthwhile), threads as u32);
        let launcher = module.kernel(kernel)?.threads((sharers as u32, rows as u32));
        Ok(launcher.blocks(blocks).overlapping())
    }
}

/// As many of the `wanted` blocks of so many `threads` as a grid may have on the device.
fn allowed(device: &Device, wanted: usize, threads: u32) -> u32 {
    blocks_for(wanted).min(device.most_blocks()).min(u32::MAX / threads)
}

/// The fewest threads from `least` up that can share a row: a power of two of lanes, or whole warps.
pub(crate) fn sharers_from(least: usize) -> usize {
    if least <= 32 { least.next_power_of_two() } else { least.next_multiple_of(32) }
}
