//! An mbarrier's initialisation, its arrivals, and the wait for a phase.

use crate::{
    abi::{Launch, Wait},
    instr::{self, Arrive, Collective, Phase, Reach, Site, position},
    wait::Waiter,
};

/// An mbarrier with no record of its phase.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RawMbarrier {
    pub(crate) address: u64,
    pub(crate) launch: Launch,
}

#[cfg_attr(gpu, inlined)]
impl RawMbarrier {
    pub(crate) fn nth(self, index: u32) -> Self {
        Self { address: self.address + 8 * u64::from(index), ..self }
    }

    /// # Safety
    /// There is room for `N`, none in use. The counts are in range. A barrier follows.
    pub(crate) unsafe fn init_batch<const N: usize>(self, count: impl Fn(usize) -> u32) {
        if position::thread() != 0 {
            return;
        }
        // SAFETY: the caller's contract.
        unsafe {
            for index in 0..N {
                instr::collective(Collective::Init {
                    barrier: self.nth(index as u32).address,
                    count: count(index),
                });
            }
            if cfg!(sm_90) {
                // Each covers only this thread's inits: one for peers, one for the copy engine.
                instr::collective(Collective::InitFence);
                instr::collective(Collective::ProxyFence);
            }
        }
    }

    /// Release: pairs with the acquire in `test` that sees the phase end.
    pub(crate) fn arrive(self, how: Arrive, reach: Reach) -> u64 {
        // SAFETY: the mbarrier is initialised, and the kernel contract covers its counts.
        unsafe { instr::collective(Collective::Arrive { barrier: self.address, how, reach }) }
    }

    pub(crate) fn test(self, phase: Phase, reach: Reach, linger: bool) -> bool {
        // SAFETY: the mbarrier is initialised.
        unsafe {
            instr::collective(Collective::Test { barrier: self.address, phase, reach, linger }) != 0
        }
    }

    /// Waits, or when the launch's deadline passes, ends the caller.
    pub(crate) fn wait(self, phase: Phase, reach: Reach, site: Site) {
        let _at = instr::attribute(site);
        // One test lingers long enough for most waits. The rest is kept out of its way.
        if !self.test(phase, reach, true) {
            instr::rarely();
            // The polling loop begins by reading the clock, which takes longer than a second test.
            if !self.test(phase, reach, true) {
                Waiter::new(self.launch)
                    .until_or_end(Wait::THREADS, site, || self.test(phase, reach, true));
            }
        }
    }
}
