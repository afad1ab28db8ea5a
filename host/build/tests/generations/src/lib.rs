//! A kernel for each generation of card.

#![no_std]
#![cfg_attr(target_feature = "sm_90a", feature(asm_experimental_arch))]

use gridsync_device::{Block, Global, kernel};

#[kernel]
pub unsafe fn turing(block: Block, x: Global<f32>) {
    let remainder = x.get(0) % 3.0;
    block.sync();
    x.set(1, remainder);
}

#[cfg(feature = "ampere")]
#[kernel(min_arch = 80)]
pub unsafe fn ampere(_: Block) {}

#[kernel(min_arch = 90)]
pub unsafe fn hopper(_: Block) {
    #[cfg(target_feature = "sm_90a")]
    // SAFETY: a fence, which every thread comes to.
    unsafe {
        core::arch::asm!("wgmma.fence.sync.aligned;")
    };
}
