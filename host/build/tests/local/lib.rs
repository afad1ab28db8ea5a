#![no_std]

use gridsync_device::{Block, Input, Output, kernel};

#[kernel]
pub unsafe fn counts(_: Block, x: Input<u32>, y: Output<u32>) {
    let mut counts = [0; 64];
    for value in x.share() {
        counts[value as usize % 64] += 1; // @array
    }
    y.fill(|_| counts.into_iter().fold(0, u32::max));
}

#[kernel(threads = 1024, min_blocks = 2)] // @spill
pub unsafe fn crowded(block: Block, x: Input<f32>, y: Output<f32>, rounds: u32) {
    let mut held: [f32; 48] = core::array::from_fn(|i| x.get(block.thread_rank() as usize + i));
    for _ in 0..rounds {
        held = core::array::from_fn(|i| held[i] * held[(i + 1) % 48]);
    }
    y.fill(|_| held.into_iter().sum());
}

/// What it formats does not count.
#[kernel]
pub unsafe fn tidy(block: Block, x: Input<f32>, y: Output<f32>) {
    assert_eq!(x.len(), y.len(), "in block {}", block.rank());
    gridsync_device::print::println!("{}", x.len());
    y.fill(|i| x.get(i).sin() + x.get(i).powf(1.5).atan() + f64::from(x.get(i)).cos() as f32);
}
