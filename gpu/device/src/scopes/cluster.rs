//! The cluster: blocks on neighbouring multiprocessors that can reach each other's shared memory.
//!
//! A block's shared memory exists only while it runs. So the handle crosses the cluster's barrier
//! when the kernel begins, and again when it ends.

use super::{
    members::{Calls, Members, calls},
    scope::Blocks,
};
use crate::{
    abi::MAX_WORDS,
    instr::{self, Among, ClusterSpace, Collective, Register, Site, Sole, position},
    memory::{Slice, scratch::Scratch},
    ops::{Operator, Scan, words},
    protocols::lanes::Lanes,
};
use bytemuck::Pod;
use core::ops::Deref;

/// The most blocks in a cluster.
const MOST: usize = 8;
/// The words in two sets of totals.
const TOTALS: usize = 2 * MOST * MAX_WORDS;

/// The caller's cluster. A kernel takes `&mut Cluster` as a parameter, for which the host passes
/// nothing; the launcher sets the size. Needs sm_90.
///
/// No thread leaves the kernel before all the cluster's have come to its end, even by `return`.
pub type Cluster = Blocks<OfCluster>;

/// The threads of a [`Cluster`].
#[derive(Debug)]
pub struct OfCluster {
    scratch: Scratch,
    /// Two sets, used in turn, of each block's total. A block writes a set again only after a
    /// barrier that follows all reads of it.
    totals: ClusterShared<u32, TOTALS>,
    set: usize,
    /// The caller has arrived, and not yet waited.
    arrived: bool,
}

#[cfg_attr(gpu, inlined)]
impl Cluster {
    /// The handle for a kernel that [`#[kernel]`](crate::kernel) did not make.
    ///
    /// # Safety
    /// Every thread calls this once, at the top of the entry function, and drops the result last.
    #[track_caller]
    pub unsafe fn new() -> Self {
        instr::needs!(sm_90, "a cluster");
        let address = instr::declare_sole::<u32, TOTALS>(Sole::ClusterTotals);
        let totals = ClusterShared(Slice::at(address, TOTALS));
        let mut cluster =
            Self(OfCluster { scratch: Scratch::again(), totals, set: 0, arrived: false });
        cluster.sync();
        cluster
    }

    /// The rank of the caller's block in the cluster.
    pub fn rank(&self) -> u32 {
        instr::register(Register::ClusterRank)
    }

    /// The number of blocks in the cluster.
    pub fn blocks(&self) -> u32 {
        instr::register(Register::ClusterBlocks)
    }

    /// The first half of [`sync`](Self::sync), which publishes and does not wait. Every thread of
    /// the cluster calls it.
    #[track_caller]
    pub fn arrive(&mut self) -> ClusterArrival<'_> {
        let site = Site::here(OfCluster::CALLS.arrive);
        let _at = instr::attribute(site);
        self.0.begin::<(), ()>("sync", 0, site);
        self.0.open();
        ClusterArrival { cluster: self, site }
    }
}

/// The address in the block `rank` of what is at `address` in this one. The caller has a [`Cluster`].
#[cfg_attr(gpu, inline(always))]
#[track_caller]
pub(super) fn in_peer(address: u64, rank: u32) -> u64 {
    assert!(
        rank < instr::register(Register::ClusterBlocks),
        "the cluster has no block of this rank"
    );
    // SAFETY: computes an address.
    unsafe { instr::collective(Collective::MapToPeer { address, rank }) }
}

#[cfg_attr(gpu, inlined)]
impl OfCluster {
    /// Arrives at the barrier.
    fn open(&mut self) {
        self.close();
        self.arrived = true;
        // SAFETY: the last arrival has been waited for.
        unsafe { instr::collective(Collective::ClusterArrive) };
    }

    /// Waits, if the caller has arrived. Only after a forgotten token is there anything to decide here.
    fn close(&mut self) {
        if core::mem::take(&mut self.arrived) {
            // SAFETY: follows this thread's one arrival.
            unsafe { instr::collective(Collective::ClusterWait) };
        }
    }

    /// Gives every thread the `total` of each block, by rank. The block's first `warp` calls that. It ends with the barrier.
    fn exchange<T: Pod>(&mut self, warp: Lanes, total: impl FnOnce() -> T) -> impl Fn(u32) -> T {
        self.set ^= 1;
        let (first, totals) = (self.set * MOST, self.totals);
        let index = move |rank: u32, word: usize| (first + rank as usize) * MAX_WORDS + word;
        if warp.rank() == 0 {
            let (total, rank) = (total(), instr::register(Register::ClusterRank));
            for peer in (warp.lane()..instr::register(Register::ClusterBlocks))
                .step_by(warp.size() as usize)
            {
                for word in 0..words::count::<T>() {
                    totals.in_block(peer).set(index(rank, word), words::word(total, word));
                }
            }
        }
        self.open();
        self.close();
        move |rank| words::assemble(|word| totals.get(index(rank, word)))
    }
}

#[cfg_attr(gpu, inlined)]
impl Members for OfCluster {
    const CALLS: Calls = calls!("cluster");

    fn thread_rank(&self) -> u32 {
        instr::register(Register::ClusterRank) * position::threads() + position::thread()
    }

    fn threads(&self) -> u32 {
        instr::register(Register::ClusterBlocks) * position::threads()
    }

    fn begin<T, O>(&self, kind: &'static str, len: usize, _: Site) {
        instr::begin_collective::<T, O>(Among::Cluster, kind, len);
    }

    fn barrier(&mut self, _: Site) {
        self.open();
        self.close();
    }

    fn reduce<T: Pod, O: Operator<T>, const ORDERED: bool>(
        &mut self,
        value: T,
        operator: O,
        _: Site,
    ) -> T {
        self.close();
        let (scratch, warp) = (self.scratch, Lanes::current());
        scratch.deposit(warp, value, operator);
        instr::block_barrier();
        let total_of = self.exchange(
            warp,
            #[cfg_attr(gpu, inline(always))]
            || scratch.collect_for_all(warp, operator),
        );
        let others = 1..instr::register(Register::ClusterBlocks);
        operator.finish(others.fold(total_of(0), |all, rank| operator.combine(all, total_of(rank))))
    }

    fn running_totals<T: Pod, O: Operator<T>>(
        &mut self,
        value: T,
        operator: O,
        _: Site,
    ) -> Scan<T> {
        self.close();
        let of_block = self.scratch.running_totals(value, operator);
        let totals = (0..instr::register(Register::ClusterBlocks))
            .map(self.exchange(Lanes::current(), || of_block.total));
        of_block.among(totals, instr::register(Register::ClusterRank), operator)
    }
}

impl Drop for OfCluster {
    #[cfg_attr(gpu, inline(always))]
    fn drop(&mut self) {
        if !instr::unwinding() {
            let site = Site::here("the end of the kernel");
            let _at = instr::attribute(site);
            self.barrier(site);
        }
    }
}

/// Proof of an arrival at the cluster's barrier that has not been waited for. Dropping it waits. It
/// derefs to the cluster, for reaching peers meanwhile.
#[derive(Debug)]
#[must_use = "dropping an arrival waits at once; keep it, and call `wait` after the work between"]
pub struct ClusterArrival<'cluster> {
    cluster: &'cluster mut Cluster,
    site: Site,
}

impl ClusterArrival<'_> {
    /// Waits until every thread of the cluster has arrived, and sees what each did before. Every
    /// thread of the cluster calls it.
    #[cfg_attr(gpu, inline(always))]
    pub fn wait(self) {}
}

impl Deref for ClusterArrival<'_> {
    type Target = Cluster;

    #[cfg_attr(gpu, inline(always))]
    fn deref(&self) -> &Cluster {
        self.cluster
    }
}

impl Drop for ClusterArrival<'_> {
    #[cfg_attr(gpu, inline(always))]
    fn drop(&mut self) {
        if !instr::unwinding() {
            let _at = instr::attribute(self.site);
            self.cluster.0.close();
        }
    }
}

/// A kernel parameter: as [`Shared`](crate::Shared), and the cluster's other blocks can reach it
/// too. It derefs to the caller's own block's array. Needs sm_90.
#[derive(Clone, Copy, Debug)]
pub struct ClusterShared<T, const N: usize>(Slice<T, ClusterSpace<true>>);

#[cfg_attr(gpu, inlined)]
impl<T: Pod, const N: usize> ClusterShared<T, N> {
    /// The array for a kernel that [`#[kernel]`](crate::kernel) did not make.
    ///
    /// # Safety
    /// As for [`Shared::new`](crate::Shared::new).
    pub unsafe fn new() -> Self {
        instr::needs!(sm_90, "a cluster's shared memory");
        const { assert!(N > 0, "a shared array holds at least one element") };
        Self(Slice::at(instr::declare_shared::<T, N>(), N))
    }

    /// The array of the block `rank`. Any thread calls it alone.
    ///
    /// # Panics
    /// If the cluster has no such block.
    #[track_caller]
    pub fn of(self, _: &Cluster, rank: u32) -> Slice<T, ClusterSpace> {
        self.in_block(rank)
    }

    #[track_caller]
    fn in_block(self, rank: u32) -> Slice<T, ClusterSpace> {
        Slice::at(in_peer(self.0.0.address, rank), N)
    }
}

impl<T, const N: usize> Deref for ClusterShared<T, N> {
    type Target = Slice<T, ClusterSpace<true>>;

    #[cfg_attr(gpu, inline(always))]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}
