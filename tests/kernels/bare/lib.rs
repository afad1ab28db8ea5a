#![no_std]

#[cfg(target_arch = "nvptx64")]
gridsync_device::__declare_entry! {
    /// The first warp waits for the second, which sets the word at `flag` after `naps` naps.
    pub fn hand_over(flag: u64, naps: u32) {
        use gridsync_device::{Acquire, Atomic, Block, Release, sleep, wait_until};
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
