//! Barriers in shared memory, on which any threads arrive and any wait.
//!
//! An mbarrier goes through phases. A phase ends when it has had its count of arrivals, and the
//! bytes that they said to expect. That each phase gets no more than its count, and that no waiter
//! falls two phases behind, are part of the kernel contract. The simulator checks them.

use super::{
    block::Block,
    cluster::{Cluster, in_peer},
};
use crate::{
    abi::Launch,
    instr::{
        self, Arrive, AtomicScope, BlockScope, ClusterScope, Collective, Phase, Reach, Site,
        position,
    },
    protocols::mbarrier::RawMbarrier,
};
use core::{marker::PhantomData, time::Duration};

/// The most arrivals, and the most bytes, in a phase.
const MOST: u32 = (1 << 20) - 1;

/// The threads that share an mbarrier: a [`Block`], or `&mut` [`Cluster`].
pub trait Sharers: sealed::Sharers {
    /// The scope of the mbarrier's releases and acquires.
    type Scope: AtomicScope;
}

mod sealed {
    pub trait Sharers {
        #[track_caller]
        fn barrier(&mut self);
    }
}

impl Sharers for Block {
    type Scope = BlockScope;
}

impl sealed::Sharers for Block {
    #[cfg_attr(gpu, inline(always))]
    fn barrier(&mut self) {
        self.sync();
    }
}

impl Sharers for &mut Cluster {
    type Scope = ClusterScope;
}

impl sealed::Sharers for &mut Cluster {
    #[cfg_attr(gpu, inline(always))]
    fn barrier(&mut self) {
        self.sync();
    }
}

/// A kernel parameter: room for `N` mbarriers, for which the host passes nothing. The only way to
/// use them is [`init`](Self::init). Needs sm_80.
#[derive(Debug)]
pub struct Mbarriers<const N: usize>(RawMbarrier);

#[cfg_attr(gpu, inlined)]
impl<const N: usize> Mbarriers<N> {
    /// The room for a kernel that [`#[kernel]`](crate::kernel) did not make.
    ///
    /// # Safety
    /// As for [`Shared::new`](crate::Shared::new), with the kernel's first parameter.
    pub unsafe fn new(launch: Launch) -> Self {
        instr::needs!(sm_80, "an mbarrier");
        Self(RawMbarrier { address: instr::declare_shared::<u64, N>(), launch })
    }

    /// Sets each mbarrier's arrivals for a phase, and publishes them all: one thread initialises
    /// them and fences, and the sharers cross their barrier. Every thread of `sharers` calls it.
    ///
    /// # Panics
    /// If a count is not from 1 to 2²⁰ − 1.
    #[track_caller]
    pub fn init<S: Sharers>(self, mut sharers: S, counts: [u32; N]) -> [Mbarrier<S::Scope>; N] {
        let _at = instr::attribute(Site::here("mbarriers.init"));
        for index in 0..N {
            assert!(matches!(counts[index], 1..=MOST), "an mbarrier's count is from 1 to 2^20 - 1");
        }
        // SAFETY: `self` is the only handle, and the barrier below precedes any use.
        unsafe { self.0.init_batch::<N>(|index| counts[index]) };
        sharers.barrier();
        core::array::from_fn(|index| Mbarrier {
            raw: self.0.nth(index as u32),
            parity: 0,
            scope: PhantomData,
        })
    }
}

/// One thread's handle to an initialised mbarrier, from [`Mbarriers::init`]. Any thread calls any
/// method alone.
///
/// The handle tracks the phase: each wait is for the phase after the last that it waited for. An
/// arrival releases, and a wait that succeeds acquires, in the scope `S`. A blocking wait that
/// outlasts the launch's deadline ends the caller, and the launch fails with a timeout.
#[derive(Debug)]
pub struct Mbarrier<S: AtomicScope = BlockScope> {
    raw: RawMbarrier,
    parity: u32,
    scope: PhantomData<S>,
}

/// The phase in which an arrival was counted. [`Mbarrier::wait_for`] consumes it.
#[derive(Debug)]
pub struct PhaseToken {
    bits: u64,
    barrier: u64,
}

#[cfg_attr(gpu, inlined)]
impl<S: AtomicScope> Mbarrier<S> {
    #[track_caller]
    fn count(&self, how: Arrive) -> PhaseToken {
        let _at = instr::attribute(Site::here("mbarrier.arrive"));
        PhaseToken { bits: self.raw.arrive(how, S::VALUE), barrier: self.raw.address }
    }

    /// Counts one arrival.
    #[track_caller]
    pub fn arrive(&self) -> PhaseToken {
        self.count(Arrive::Once)
    }

    /// Counts `times` arrivals. Needs sm_90.
    ///
    /// # Panics
    /// If that is not from 1 to 2²⁰ − 1.
    #[track_caller]
    pub fn arrive_times(&self, times: u32) -> PhaseToken {
        instr::needs!(sm_90, "an arrival with a count");
        assert!(matches!(times, 1..=MOST), "an arrival counts from 1 to 2^20 - 1 times");
        self.count(Arrive::Times(times))
    }

    /// Counts one arrival, and holds the phase until copies of `bytes` bytes have completed on this
    /// mbarrier. Needs sm_90.
    ///
    /// # Panics
    /// If that is 2²⁰ or more.
    #[track_caller]
    pub fn arrive_expecting(&self, bytes: u32) -> PhaseToken {
        instr::needs!(sm_90, "an arrival that expects bytes");
        assert!(bytes <= MOST, "a phase expects fewer than 2^20 bytes");
        self.count(Arrive::Expecting(bytes))
    }

    /// Counts one arrival, and has every later phase need one fewer.
    #[track_caller]
    pub fn arrive_and_leave(&self) {
        self.count(Arrive::Leaving);
    }

    /// Waits for the end of the handle's phase, and moves to the next.
    #[track_caller]
    pub fn wait(&mut self) {
        self.raw.wait(Phase::Parity(self.parity), S::VALUE, Site::here("mbarrier.wait"));
        self.skip();
    }

    /// As [`wait`](Self::wait), where the handle's phase is that of an arrival.
    ///
    /// # Panics
    /// If the token is another mbarrier's.
    #[track_caller]
    pub fn wait_for(&mut self, token: PhaseToken) {
        self.raw.wait(self.phase_of(&token), S::VALUE, Site::here("mbarrier.wait_for"));
        self.skip();
    }

    /// As [`wait`](Self::wait), for about `time` at most. If the phase has not ended by then, gives
    /// false and stays in it.
    #[track_caller]
    #[must_use]
    pub fn wait_at_most(&mut self, time: Duration) -> bool {
        let (started, mut nap) = (instr::nanoseconds(), 32);
        let allowed =
            time.as_secs().saturating_mul(1_000_000_000).saturating_add(time.subsec_nanos().into());
        while !self.test() {
            if instr::nanoseconds().saturating_sub(started) > allowed {
                return false;
            }
            instr::sleep(nap);
            nap = (2 * nap).min(4096);
        }
        self.skip();
        true
    }

    /// Whether the handle's phase has ended. Returns at once, and stays in that phase.
    #[track_caller]
    #[must_use]
    pub fn test(&self) -> bool {
        self.poll(Phase::Parity(self.parity), false)
    }

    /// As [`test`](Self::test), but the hardware may hold the caller for a short time. Needs sm_90.
    #[track_caller]
    #[must_use]
    pub fn try_wait(&self) -> bool {
        instr::needs!(sm_90, "`try_wait`");
        self.poll(Phase::Parity(self.parity), true)
    }

    /// As [`test`](Self::test), for the phase of an arrival.
    #[track_caller]
    #[must_use]
    pub fn test_for(&self, token: &PhaseToken) -> bool {
        self.poll(self.phase_of(token), false)
    }

    /// As [`try_wait`](Self::try_wait), for the phase of an arrival. Needs sm_90.
    #[track_caller]
    #[must_use]
    pub fn try_wait_for(&self, token: &PhaseToken) -> bool {
        instr::needs!(sm_90, "`try_wait_for`");
        self.poll(self.phase_of(token), true)
    }

    /// Moves the handle to the next phase without waiting.
    pub fn skip(&mut self) {
        self.parity ^= 1;
    }

    /// The mbarrier's address in shared memory, for a copy of your own to complete on. Say how many
    /// bytes with [`arrive_expecting`](Self::arrive_expecting).
    pub fn address(&self) -> u32 {
        self.raw.address as u32
    }

    /// Invalidates the mbarrier, so that it can be initialised with another count. Every thread of
    /// `sharers` calls it. It begins with their barrier.
    #[track_caller]
    pub fn invalidate(self, mut sharers: impl Sharers<Scope = S>) -> Mbarriers<1> {
        let _at = instr::attribute(Site::here("mbarrier.invalidate"));
        sharers.barrier();
        if position::thread() == 0 {
            // SAFETY: every thread has given up its handle.
            unsafe { instr::collective(Collective::Invalidate { barrier: self.raw.address }) };
        }
        Mbarriers(self.raw)
    }

    #[track_caller]
    fn poll(&self, phase: Phase, linger: bool) -> bool {
        let _at = instr::attribute(Site::here("mbarrier.test"));
        self.raw.test(phase, S::VALUE, linger)
    }

    #[track_caller]
    fn phase_of(&self, token: &PhaseToken) -> Phase {
        assert!(token.barrier == self.raw.address, "the token is another mbarrier's");
        Phase::Token(token.bits)
    }
}

impl Mbarrier<ClusterScope> {
    /// Counts one arrival on the same mbarrier of the block `rank`.
    ///
    /// # Panics
    /// If the cluster has no such block.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn arrive_at(&self, _: &Cluster, rank: u32) {
        let _at = instr::attribute(Site::here("mbarrier.arrive_at"));
        RawMbarrier { address: in_peer(self.raw.address, rank), ..self.raw }
            .arrive(Arrive::Remote, Reach::Cluster);
    }
}
