//! An entry that compiles, and for each feature a line that must not.

#![no_std]
#![feature(asm_experimental_arch, f16)]

use core::sync::atomic::{AtomicU32, Ordering::*};

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}

#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn entry(x: &AtomicU32, y: &mut f16) {
    // `core` picks the instruction by a `match`, whose other arms must not count.
    x.store(x.load(Relaxed) + x.fetch_add(1, Relaxed), Relaxed);
    unsafe { core::arch::asm!("barrier.sync 0; // not bar.sync") };

    #[cfg(feature = "add")]
    x.fetch_add(1, Release);
    #[cfg(feature = "load")]
    x.store(x.load(Acquire) + 1, Relaxed);
    #[cfg(feature = "barrier")]
    unsafe {
        core::arch::asm!("{{bar.sync 0;}}")
    };
    #[cfg(feature = "halves")]
    {
        *y %= 3.0;
    }
}
