//! Plain `cuda_std` kernels that wait for the whole grid.

#![cfg_attr(target_os = "cuda", no_std)]

use core::mem::MaybeUninit;
use cuda_std::{address_space, kernel, thread, GpuFloat};
use gridsync_device::GridBarrier;

const THREADS: usize = 256;
/// A constant, as rust-cuda miscompiles `ilog2` of a `usize` at run time.
const LEVELS: u32 = THREADS.ilog2();

/// Gives every thread the sum of its block's values. All `THREADS` call it.
///
/// It has no branch. rust-cuda copies a `sync_threads` between `if me < 16` and `if me < 8` into both sides, which hangs.
unsafe fn sum_of_block(mut value: f32) -> f32 {
    #[address_space(shared)]
    static mut SUMS: MaybeUninit<[f32; THREADS]> = MaybeUninit::uninit();
    let (sums, me) = ((&raw mut SUMS).cast::<f32>(), thread::thread_idx_x() as usize);
    for level in 0..LEVELS {
        *sums.add(me) = value;
        thread::sync_threads();
        value += *sums.add(me ^ (1 << level));
        thread::sync_threads();
    }
    value
}

/// Writes `x / ‖x‖` to `y`.
///
/// # Safety
/// It is launched cooperatively, in blocks of `THREADS`. `words` are those of a `GridBarrier`, `partials` has an element
/// for each block, and `y` is as long as `x`.
#[kernel]
#[allow(improper_ctypes_definitions)]
pub unsafe fn normalize(words: *mut u32, partials: *mut f32, x: &[f32], y: *mut f32) {
    let blocks = thread::grid_dim_x() as usize;
    let mine = (thread::index_1d() as usize..x.len()).step_by(blocks * THREADS);
    let partial = sum_of_block(mine.clone().map(|i| x[i] * x[i]).sum());
    if thread::thread_idx_x() == 0 {
        *partials.add(thread::block_idx_x() as usize) = partial;
    }

    GridBarrier::of_grid(words).sync();

    let share = (thread::thread_idx_x() as usize..blocks).step_by(THREADS);
    let norm = GpuFloat::sqrt(sum_of_block(share.map(|block| *partials.add(block)).sum()));
    mine.for_each(|i| *y.add(i) = x[i] / norm);
}

/// In each round a different block is late, and every thread reads what the next block wrote. `wrong` is set if that is
/// ever stale, as it is unless the kernel `waits`.
///
/// # Safety
/// As above, and `slots` has two elements for each thread.
#[kernel]
pub unsafe fn relay(words: *mut u32, slots: *mut u32, wrong: *mut u32, rounds: u32, waits: u32) {
    let (me, count) = (thread::index_1d(), thread::grid_dim_x() * THREADS as u32);
    let mut barrier = GridBarrier::of_grid(words);
    for round in 1..=rounds {
        if thread::block_idx_x() == round % thread::grid_dim_x() {
            gridsync_device::sleep(1000);
        }
        let row = slots.add((round % 2 * count) as usize);
        *row.add(me as usize) = round;
        if waits != 0 {
            barrier.sync();
        }
        if *row.add(((me + THREADS as u32) % count) as usize) != round {
            *wrong = 1;
        }
    }
}
