//! What the operations on rows have in common.

use crate::{Device, Error, Result, blocks_for, error::check_length};
use gridsync_device::Kernel;
use gridsync_kernels::{held::Deal, narrow};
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

    /// Whether a [`narrow`] kernel is quickest, if it can be for rows of up to `most` bytes. It takes so many `rows` to fill a card,
    /// and `elements` to repay the copies. Rows of whole runs lose nothing in the other kernels.
    pub(crate) fn are_narrow<T>(self, most: usize, rows: usize, elements: usize) -> bool {
        let bytes = self.width * size_of::<T>();
        let is_large = self.count >= rows && self.elements() >= elements;
        is_large && bytes <= most && !bytes.is_multiple_of(16)
    }

    /// Shapes one of those.
    pub(crate) fn in_tiles<T, P: Copy + 'static>(
        self,
        module: &Module,
        kernel: Kernel<P>,
    ) -> Result<(Launcher<P>, Deal)> {
        let (device, turn) = (module.device(), narrow::THREADS as usize);
        // A multiple of 8 keeps the tiles aligned.
        let most = narrow::TILE_BYTES / (self.width * size_of::<T>()) / 8 * 8;
        // Or fewer, so that a multiprocessor has several tiles to overlap.
        let spread = self.count / (8 * device.info().multiprocessors as usize);
        let rows = (spread.min(most) / turn * turn).max(turn).min(most);
        let blocks = allowed(device, self.count.div_ceil(rows), narrow::THREADS);
        Ok((
            module.kernel(kernel)?.blocks(blocks).overlapping(),
            Deal { width: self.width as u32, sharers: rows as u32 },
        ))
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
        let multiprocessors = device.info().multiprocessors as usize;
        // A few rows go to many multiprocessors, whose loads and stores then do not queue.
        let spread =
            all.div_ceil(multiprocessors).next_power_of_two().max(64).min(all.next_multiple_of(32));
        let threads = match sharers {
            33.. => sharers,
            _ if self.width >= 8 * sharers => spread.min(SMALL_BLOCK),
            _ => spread.min(2 * SMALL_BLOCK),
        };
        let filling = multiprocessors * 2048 / threads;
        let worthwhile = (self.elements() / LEAST_WORK).max(filling);
        let blocks = allowed(device, all.div_ceil(threads).min(worthwhile), threads as u32);
        let launcher = module.kernel(kernel)?.threads(threads as u32).blocks(blocks).overlapping();
        Ok((launcher, Deal { width: self.width as u32, sharers: sharers as u32 }))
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
