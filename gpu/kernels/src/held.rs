//! A row that a few lanes, or a block, hold in registers.
//!
//! The threads that share a row take its runs in *turns*: in each, neighbouring threads have neighbouring runs.

use bytemuck::{Pod, Zeroable};
use gridsync_device::{Block, Global, Input, Operator, ops::Scan, scope::LaneGroup};

/// The most threads in a block. It leaves each 64 registers.
pub const THREADS: u32 = 1024;

/// How an array's rows are dealt out.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Deal {
    /// The elements in a row.
    pub width: u32,
    /// The threads that share one: a power of two up to 32, or else all of the block's. They hold it whole.
    pub sharers: u32,
}

// SAFETY: two `u32` in `repr(C)`.
unsafe impl Zeroable for Deal {}
// SAFETY: as above.
unsafe impl Pod for Deal {}

/// The threads that share the caller's row. Every thread of the block calls its collectives.
#[derive(Clone, Copy)]
pub(crate) struct Sharers {
    block: Block,
    lanes: Option<LaneGroup>,
    deal: Deal,
}

impl Sharers {
    /// Calls `visit` for each of the caller's rows, with the row of `x` and of `y` from the caller's first run on. Past the
    /// last row those are empty. Every thread of the grid calls it, in blocks of whole warps.
    pub(crate) fn for_each_row<T: Pod, const RUN: usize>(
        block: Block,
        deal: Deal,
        (x, y): (Input<T>, Global<T>),
        visit: impl Fn(Self, Input<T>, Global<T>),
    ) {
        assert!(block.threads() % 32 == 0, "a block has whole warps");
        let (thread, bits, width) =
            (block.thread_rank(), deal.sharers.trailing_zeros(), deal.width);
        let (lanes, row, rows) = match deal.sharers {
            ..=32 => (
                Some(block.warp().groups_of(1 << bits).in_step()),
                thread >> bits,
                block.threads() >> bits,
            ),
            _ => (None, 0, 1),
        };
        let first = lanes.map_or(thread, |lanes| lanes.thread_rank()) * RUN as u32;
        let (own, of_block) = (row * width + first, (rows * width) as usize);
        let mut at = block.rank() as usize * of_block;
        while at < x.len() {
            let start = (at + own as usize).min(x.len());
            let len = width.saturating_sub(first) * u32::from(start < x.len());
            visit(Self { block, lanes, deal }, x.part(start, len), y.part(start, len));
            at += block.grid_blocks() as usize * of_block;
        }
    }

    /// The caller's run in a turn, counted from its first.
    pub(crate) fn run(self, turn: usize) -> u32 {
        turn as u32 * self.deal.sharers
    }

    /// Whether any of them has an element in this turn. It is the same for the whole grid.
    pub(crate) fn reach<const RUN: usize>(self, turn: usize) -> bool {
        (turn * RUN) as u32 * self.deal.sharers < self.deal.width
    }

    pub(crate) fn all_reduce<T: Pod>(self, value: T, operator: impl Operator<T>) -> T {
        match self.lanes {
            Some(lanes) => lanes.all_reduce(value, operator),
            None => self.block.all_reduce(value, operator),
        }
    }

    pub(crate) fn scan<T: Pod>(self, value: T, operator: impl Operator<T>) -> Scan<T> {
        match self.lanes {
            Some(lanes) => lanes.scan(value, operator),
            None => self.block.scan(value, operator),
        }
    }
}

/// The whole run `at(turn)` of `x` for each turn, or else `nothing`. All the loads are in flight together.
pub(crate) fn load<T: Pod, const RUN: usize, const TURNS: usize>(
    x: Input<T>,
    at: impl Fn(usize) -> u32,
    nothing: T,
) -> [[T; RUN]; TURNS] {
    let mut runs = [[nothing; RUN]; TURNS];
    // Not `whole_run_or`, whose `Option` of halves takes more instructions than their load.
    for turn in (0..TURNS).filter(|&turn| at(turn) < x.whole_runs::<RUN>() as u32) {
        runs[turn] = x.whole_run(at(turn)).unwrap();
    }
    runs
}

/// Writes `run` at `at`, if that is a whole run of `y`. Unlike [`Global::set_run`], it stores eight halves at once.
///
/// # Safety
/// No other thread of the launch accesses it.
pub(crate) unsafe fn store<T: Pod, const RUN: usize>(y: Global<T>, at: u32, run: [T; RUN]) {
    if at < y.whole_runs::<RUN>() as u32 {
        // SAFETY: the caller's contract.
        unsafe { y.write_plain(at as usize * RUN, run) };
    }
}
