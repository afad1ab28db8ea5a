//! Softmax over rows. A narrow row goes to part of a warp, and a wide one to a group of blocks.
//!
//! Each thread sums its exponentials against its own running maximum, and rescales that sum once the
//! row's is known. So no exponent is above zero, and the row is read twice.

use crate::resident::unrolled;
use gridsync_device::{
    Block, Global, Grid, Input, Max, Operator, Sum,
    math::{Float, exp},
};

/// The threads in a block.
pub const THREADS: u32 = 256;
/// The elements that a thread loads at once.
pub const BATCH: usize = 4;

/// `y` and `x` have one length, a multiple of `width`.
#[derive(Clone, Copy)]
pub(crate) struct Softmax<T> {
    pub(crate) x: Input<T>,
    pub(crate) y: Global<T>,
    pub(crate) width: usize,
    /// The lowest finite value. As the first maximum, it keeps −∞ from being subtracted from itself.
    pub(crate) lowest: T,
}

/// One thread's elements of a row: from `first`, in steps of `step`, below `end`.
#[derive(Clone, Copy)]
struct Share {
    first: usize,
    step: usize,
    end: usize,
}

impl<T: Float> Softmax<T> {
    /// Gives each row to `blocks` blocks. Every thread of the grid calls it.
    #[inline(always)]
    pub(crate) fn by_blocks(self, grid: &mut Grid, blocks: u32) {
        grid.split(blocks, |group| {
            let mut start = group.rank() as usize * self.width;
            while start < self.x.len() {
                let (first, end) = (start + group.thread_rank(), start + self.width);
                let share = Share { first, step: group.threads(), end };
                let (mine, sum) = self.sum(share);
                let largest = group.all_reduce(mine, Max);
                let sum = group.all_reduce(sum * exp(mine - largest).into(), Sum);
                self.write(share, largest, sum);
                start += group.groups() as usize * self.width;
            }
        });
    }

    /// Gives each row to `lanes` lanes, a power of two. Every thread calls it, in whole warps.
    #[inline(always)]
    pub(crate) fn by_lanes(self, block: Block, lanes: u32) {
        let (warp, step) = (block.warp(), lanes as usize);
        let threads = self.x.len() / self.width * step;
        for thread in block.grid_indices(threads.next_multiple_of(32)) {
            let start = (thread >> lanes.trailing_zeros()) * self.width;
            let end = (start + self.width).min(self.x.len());
            let share = Share { first: start + (thread & (step - 1)), step, end };
            let (mine, sum) = self.sum(share);
            let largest = crate::lanes::all_reduce(warp, lanes, mine, Max);
            let sum = crate::lanes::all_reduce(warp, lanes, sum * exp(mine - largest).into(), Sum);
            self.write(share, largest, sum);
        }
    }

    /// The share's maximum, and the sum of its exponentials against that.
    #[inline(always)]
    fn sum(self, share: Share) -> (T, f64) {
        let (mut largest, mut sum, mut index) = (self.lowest, 0.0, share.first);
        while index < share.end {
            let (values, old) = (self.batch(share, index), largest);
            unrolled!(i in BATCH => largest = Max.combine(largest, values[i as usize]));
            sum *= exp(old - largest).into();
            unrolled!(i in BATCH => sum += exp(values[i as usize] - largest).into());
            index += BATCH * share.step;
        }
        (largest, sum)
    }

    #[inline(always)]
    fn write(self, share: Share, largest: T, sum: f64) {
        let (scale, mut index) = (T::from_f64(1.0 / sum), share.first);
        while index < share.end {
            let values = self.batch(share, index);
            unrolled!(i in BATCH => {
                if index < share.end {
                    self.y.set(index, exp(values[i as usize] - largest) * scale);
                }
                index += share.step;
            });
        }
    }

    /// The share's elements from `index`, with −∞ past its end.
    #[inline(always)]
    fn batch(self, share: Share, index: usize) -> [T; BATCH] {
        let mut values = [T::from(f32::NEG_INFINITY); BATCH];
        unrolled!(i in BATCH => if index + i as usize * share.step < share.end {
            values[i as usize] = self.x.get(index + i as usize * share.step);
        });
        values
    }
}
