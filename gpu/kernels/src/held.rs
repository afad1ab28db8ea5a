//! A row, or a stretch of one, that a few lanes or a block hold in registers.
//!
//! The threads that share a row take its runs in *turns*: in each, neighbouring threads have neighbouring runs. They lie along
//! the block's x, and its rows along y. The driver compiles a kernel for such a shape, so their number is a constant there.

use bytemuck::{Pod, Zeroable};
use core::array;
use gridsync_device::{Block, Global, Input, Operator, ops::Scan, scope::LaneGroup};

/// The most threads in a block. It leaves each 64 registers.
pub const THREADS: u32 = 1024;

/// How rows that several blocks share are dealt out.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Deal {
    /// The elements in a block's stretch of a row.
    pub width: u32,
    /// The blocks that share a row.
    pub sharers: u32,
}

/// The threads that share the caller's row. Every thread of the block calls its collectives.
#[derive(Clone, Copy)]
pub(crate) struct Sharers {
    block: Block,
    lanes: Option<LaneGroup>,
    pub(crate) rank: u32,
    pub(crate) count: u32,
}

impl Sharers {
    /// All the threads of a block, which has whole warps.
    pub(crate) fn of(block: Block) -> Self {
        assert!(block.threads() % 32 == 0, "a block has whole warps");
        // By way of the warp, so that a loop does not keep every turn's index in a register.
        let warp = block.warp();
        Self { block, lanes: None, rank: 32 * warp.rank() + warp.lane(), count: block.threads() }
    }

    /// The threads along x. If the block has several rows, they are a power of two up to 32.
    pub(crate) fn along_x(block: Block) -> Self {
        let [count, rows, _] = block.shape();
        if rows == 1 {
            return Self::of(block);
        }
        let lanes = block.warp().groups_of(count).in_step();
        Self { block, lanes: Some(lanes), rank: block.thread_position()[0], count }
    }

    /// Calls `visit` with the start and the length of each of the caller's rows of `width`, in an array of `len` elements. Past
    /// the last row the length is zero. Every thread of the grid calls it.
    pub(crate) fn for_each_row(
        block: Block,
        (width, len): (u32, usize),
        visit: impl Fn(Self, usize, u32),
    ) {
        let of_block = (block.shape()[1] * width) as usize;
        let mut at = block.rank() as usize * of_block;
        while at < len {
            let start = (at + (block.thread_position()[1] * width) as usize).min(len);
            visit(Self::along_x(block), start, (len - start).min(width as usize) as u32);
            at += block.grid_blocks() as usize * of_block;
        }
    }

    pub(crate) fn is_block(self) -> bool {
        self.lanes.is_none()
    }

    /// The caller's run in a turn.
    pub(crate) fn run(self, turn: usize) -> u32 {
        self.rank + turn as u32 * self.count
    }

    /// Lets ptxas know that the warp is together. It then needs no second copy of a shuffle, and can keep constants in the
    /// warp's registers, of which an `f64` exponential has fourteen. Just before a shuffle, it has no such effect.
    pub(crate) fn converge(self) {
        self.block.warp().sync();
    }

    pub(crate) fn scan<T: Pod>(self, value: T, operator: impl Operator<T>) -> Scan<T> {
        match self.lanes {
            Some(lanes) => lanes.scan(value, operator),
            None => self.block.scan(value, operator),
        }
    }

    pub(crate) fn all_reduce<T: Pod>(self, value: T, operator: impl Operator<T>) -> T {
        match self.lanes {
            Some(lanes) => lanes.all_reduce(value, operator),
            None => self.block.all_reduce(value, operator),
        }
    }
}

/// The turns that are `needed`, and the first. Only one in `together` is tested, so that the work of those overlaps.
pub(crate) fn turns<const TURNS: usize>(
    together: usize,
    needed: impl Fn(u32) -> bool,
) -> impl Iterator<Item = usize> {
    (0..TURNS).take_while(move |&turn| turn < together || needed((turn - turn % together) as u32))
}

/// The whole run `at(turn)` of `x`, which is aligned, for each turn, or else `nothing`. All the loads are in flight together.
pub(crate) fn load<T: Pod, const RUN: usize, const TURNS: usize>(
    x: Input<T>,
    at: impl Fn(usize) -> u32,
    nothing: T,
) -> [[T; RUN]; TURNS] {
    array::from_fn(|turn| x.whole_run_or(at(turn), [nothing; RUN]))
}

/// The same for an `x` that is not empty, however it is aligned. Past the end it repeats the last element, so that no branch
/// comes between the loads.
pub(crate) fn load_elements<T: Pod, const RUN: usize, const TURNS: usize>(
    x: Input<T>,
    at: impl Fn(usize) -> u32,
) -> [[T; RUN]; TURNS] {
    let last = x.len() as u32 - 1;
    array::from_fn(|turn| array::from_fn(|i| x.get((at(turn) * RUN as u32 + i as u32).min(last))))
}

/// Writes the whole run `at(turn)` of `y` for each turn. If `y` `is_aligned`, it stores eight halves at once, unlike
/// [`Global::set_run`].
///
/// # Safety
/// No other thread of the launch accesses those runs.
pub(crate) unsafe fn store<T: Pod, const RUN: usize, const TURNS: usize>(
    (y, is_aligned): (Global<T>, bool),
    at: impl Fn(usize) -> u32,
    runs: impl Fn(usize) -> [T; RUN],
) {
    if is_aligned {
        // SAFETY: the caller's contract.
        each_below::<TURNS>(y.whole_runs::<RUN>(), at, |turn, run| unsafe {
            y.write_plain(run * RUN, runs(turn))
        });
    } else {
        each_below::<TURNS>(y.len() / RUN, at, |turn, run| {
            let (run, values) = (y.part(run * RUN, RUN), runs(turn));
            (0..RUN).for_each(|i| run.set(i, values[i]));
        });
    }
}

/// Calls `visit` with each turn and its run, if that is below `end`.
fn each_below<const TURNS: usize>(
    end: usize,
    at: impl Fn(usize) -> u32,
    mut visit: impl FnMut(usize, usize),
) {
    for turn in 0..TURNS {
        if (at(turn) as usize) < end {
            visit(turn, at(turn) as usize);
        }
    }
}
