//! What the operations on rows have in common.

use crate::{Error, Result, blocks_for, error::check_length};
use gridsync_kernels::held::{Deal, THREADS};
use gridsync_launch::{Launcher, Readable};

/// The most threads in a block whose rows each go to a few lanes.
const SMALL_BLOCK: usize = 256;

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

    /// Among threads that each hold `turns` runs of `run` elements, if a block of them holds a row.
    pub(crate) fn deal(self, run: usize, turns: usize) -> Option<Deal> {
        let runs = self.width.div_ceil(run);
        let sharers = match runs.div_ceil(turns) {
            // A lane alone would use only a part of each stretch of memory that its load brings.
            fewest @ ..=32 => fewest.max((runs / 4).min(4)).next_power_of_two(),
            fewest => fewest.next_multiple_of(32),
        };
        (sharers <= THREADS as usize)
            .then_some(Deal { width: self.width as u32, sharers: sharers as u32 })
    }

    /// Shapes a kernel that takes `deal`.
    pub(crate) fn shape<P: Copy + 'static>(self, launcher: Launcher<P>, deal: Deal) -> Launcher<P> {
        let all = self.count.max(1) * deal.sharers as usize;
        let threads = match deal.sharers {
            ..=32 => all.next_multiple_of(32).min(SMALL_BLOCK),
            block => block as usize,
        };
        launcher
            .threads(threads as u32)
            .at_most_blocks(blocks_for(all.div_ceil(threads)))
            .overlapping()
    }
}
