#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(asm_experimental_arch))]

#[path = "../src/meeting.rs"]
pub mod meeting;

#[cfg(target_arch = "nvptx64")]
gridsync_device::__declare_entry! {
    /// The first warp waits for the second, which sets the word at `flag` after `naps` naps.
    pub fn hand_over(flag: u64, naps: u32) {
        use gridsync_device::{Acquire, Block, Release, sleep, wait_until, atomic::Atomic};
        // SAFETY: this is the top of the entry, and the host passes the address of a word.
        let (block, flag) = unsafe { (Block::new(), Atomic::<u32>::at(flag)) };
        if block.warp().rank() == 0 {
            wait_until(|| flag.load(Acquire) == 1);
        } else {
            (0..naps).for_each(|_| sleep(500_000));
            flag.store(1, Release); // Pairs with the acquire above.
        }
    }
}

#[cfg(target_arch = "nvptx64")]
gridsync_device::__declare_entry! {
    /// A meeting with nothing of gridsync's but the barrier, and with ordinary loads and stores.
    pub fn meet(words: *mut u32, slots: *mut u32, faults: *mut u32, how: meeting::Meeting) {
        let (block, thread, threads): (u32, u32, u32);
        // SAFETY: the grid and its blocks are rows, and the host passes buffers of the right sizes.
        unsafe {
            core::arch::asm!(
                "mov.u32 {}, %ctaid.x; mov.u32 {}, %tid.x; mov.u32 {}, %ntid.x;",
                out(reg32) block, out(reg32) thread, out(reg32) threads,
            );
            let wrong = how.attend(
                [block, thread, threads],
                || gridsync_device::GridBarrier::from_raw(words, how.blocks),
                |slot, value| *slots.add(slot) = value,
                |slot| *slots.add(slot),
            );
            if wrong > 0 {
                gridsync_device::atomic::Atomic::<u32>::at(faults as u64).add(wrong, gridsync_device::Relaxed);
            }
        }
    }
}
