//! Rows so narrow that their own loads and stores would be mostly empty.
//!
//! A block copies a *tile* of whole rows to shared memory, in runs of 16 bytes that pay no heed to where a row ends. One or a
//! few lanes work on each row there, and the block copies the tile back.

use crate::held::{self, Sharers};
use core::array;
use gridsync_device::{Block, Global, Input, Pod, SharedSpace, Slice, overlap};

/// The threads in a block.
pub const THREADS: u32 = 128;
/// The most runs of 16 bytes in a tile.
pub const RUNS: usize = 1024;
/// The loads that a thread has in flight: of runs,
const RUN_BATCH: usize = 4;
/// and where those are not aligned, of elements at most.
const ELEMENT_BATCH: usize = 16;

/// The most elements that each of so many `lanes` takes of a row. An odd number spreads them over the banks.
pub const fn piece(width: u32, lanes: u32) -> u32 {
    if lanes == 1 { width } else { (width + lanes - 1) >> lanes.trailing_zeros() | 1 }
}

/// Has `change` turn each row of `x` into that of `y`, which is as long. It is given the caller's [`piece`] of the row, which
/// may be short or empty, and the length of a whole one. A `tile` has so many elements, which fit in the `room`.
/// Every thread of the grid calls it, and it waits for the previous launch.
pub(crate) fn map_rows<T: Pod, const RUN: usize>(
    block: Block,
    (x, y): (Input<T>, Global<T>),
    (width, tile, room): (u32, u32, Slice<T, SharedSpace>),
    change: impl Fn(Sharers, Slice<T, SharedSpace>, u32),
) {
    assert!(block.threads() == THREADS && x.len() == y.len(), "the launch suits the kernel");
    overlap::let_next_launch_start();
    let mut start = block.rank() as usize * tile as usize;
    while start < x.len() {
        let len = (x.len() - start).min(tile as usize).min(room.len());
        overlap::wait_for_previous_launch();
        copy_in::<T, RUN>(block, x.part(start, x.len() - start), room, len);
        block.sync();
        let ([lanes, rows, _], [lane, row, _]) = (block.shape(), block.thread_position());
        let (mut first, len, piece) = (0, len as u32, piece(width, lanes));
        while first < len {
            let end = (first + (row + 1) * width).min(len);
            let own = (first + row * width + lane * piece).min(end);
            change(Sharers::along_x(block), room.part(own, (end - own).min(piece)), piece);
            first += rows * width;
        }
        block.sync();
        copy_out::<T, RUN>(block, room, y.part(start, len));
        block.sync();
        start += block.grid_blocks() as usize * tile as usize;
    }
    overlap::wait_for_previous_launch();
}

/// The first `len` elements of `x`. The rest of the `room` is left with any values, which saves tests.
fn copy_in<T: Pod, const RUN: usize>(
    block: Block,
    x: Input<T>,
    room: Slice<T, SharedSpace>,
    len: usize,
) {
    // In a form that shows the compiler how far it can go.
    let thread = Sharers::of(block).rank % THREADS;
    let (at, tile) = (|turn: usize| thread + turn as u32 * THREADS, x.part(0u32, len));
    let elements = ELEMENT_BATCH.min(RUN_BATCH * RUN);
    let (of_runs, of_elements) = (RUN_BATCH * RUN * THREADS as usize, elements * THREADS as usize);
    if tile.whole_runs::<RUN>() * RUN == len {
        for batch in 0..len.div_ceil(of_runs) {
            let runs = held::load::<T, RUN, RUN_BATCH>(
                tile,
                |turn| at(batch * RUN_BATCH + turn),
                T::zeroed(),
            );
            (0..RUN_BATCH).for_each(|turn| room.row(batch, of_runs).set_run(at(turn), runs[turn]));
        }
    } else if len.next_multiple_of(of_elements) <= x.len() {
        for batch in 0..len.div_ceil(of_elements) {
            let (x, room) = (x.row(batch, of_elements), room.row(batch, of_elements));
            let values: [T; ELEMENT_BATCH] =
                array::from_fn(|turn| if turn < elements { x.get(at(turn)) } else { T::zeroed() });
            (0..elements).for_each(|turn| room.set(at(turn), values[turn]));
        }
    } else {
        block.indices(len).for_each(|i| room.set(i, x.get(i)));
    }
}

fn copy_out<T: Pod, const RUN: usize>(block: Block, room: Slice<T, SharedSpace>, y: Global<T>) {
    let whole = y.whole_runs::<RUN>();
    for run in block.indices(whole) {
        // SAFETY: each run is one thread's.
        unsafe { y.write_plain(run * RUN, room.whole_run::<RUN>(run).unwrap()) };
    }
    let rest = block.indices(y.len() - whole * RUN).map(|i| whole * RUN + i);
    rest.for_each(|i| y.set(i, room.get(i)));
}
