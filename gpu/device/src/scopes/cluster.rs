//! The cluster: blocks on neighbouring multiprocessors that can reach each other's shared memory.
//!
//! A block's shared memory exists only while it runs. So the handle crosses the cluster's barrier
//! when the kernel begins, and again when it ends.

use super::block::Block;
use crate::{
    abi::MAX_WORDS,
    instr::{self, Among, ClusterSpace, Collective, Register, Site, Sole},
    memory::Slice,
    ops::{Operator, Reducer, words},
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
#[derive(Debug)]
pub struct Cluster {
    block: Block,
    /// Two sets, used in turn, of each block's total. A block writes a set again only after a
    /// barrier that follows all reads of it.
    totals: ClusterShared<u32, TOTALS>,
    set: usize,
    /// The caller has arrived, and not yet waited.
    arrived: bool,
}

impl Cluster {
    /// The handle for a kernel that [`#[kernel]`](crate::kernel) did not make.
    ///
    /// # Safety
    /// Every thread calls this once, at the top of the entry function, and drops the result last.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub unsafe fn new() -> Self {
        instr::needs!(sm_90, "a cluster");
        let address = instr::declare_sole::<u32, TOTALS>(Sole::ClusterTotals);
        let totals = ClusterShared(Slice::at(address, TOTALS));
        let mut cluster = Self { block: Block::again(), totals, set: 0, arrived: false };
        cluster.sync();
        cluster
    }

    /// The rank of the caller's block in the cluster.
    #[cfg_attr(gpu, inline(always))]
    pub fn rank(&self) -> u32 {
        instr::register(Register::ClusterRank)
    }

    /// The number of blocks in the cluster.
    #[cfg_attr(gpu, inline(always))]
    pub fn blocks(&self) -> u32 {
        instr::register(Register::ClusterBlocks)
    }

    /// Waits for every thread of the cluster. Every thread of the cluster calls it. Orders their
    /// memory accesses.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn sync(&mut self) {
        self.arrive_as(Site::here("cluster.sync")).wait();
    }

    /// The first half of [`sync`](Self::sync), which publishes and does not wait. Every thread of
    /// the cluster calls it.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn arrive(&mut self) -> ClusterArrival<'_> {
        self.arrive_as(Site::here("cluster.arrive"))
    }

    #[cfg_attr(gpu, inline(always))]
    fn arrive_as(&mut self, site: Site) -> ClusterArrival<'_> {
        let _at = instr::attribute(site);
        instr::begin_collective::<(), ()>(Among::Cluster, "sync", 0);
        self.arrive_at(site)
    }

    /// Waits, if the caller has arrived. Only after a forgotten token is there anything to decide here.
    #[cfg_attr(gpu, inline(always))]
    fn close(&mut self) {
        if core::mem::take(&mut self.arrived) {
            // SAFETY: follows this thread's one arrival.
            unsafe { instr::collective(Collective::ClusterWait) };
        }
    }

    #[cfg_attr(gpu, inline(always))]
    fn arrive_at(&mut self, site: Site) -> ClusterArrival<'_> {
        let _at = instr::attribute(site);
        self.close();
        self.arrived = true;
        // SAFETY: the last arrival has been waited for.
        unsafe { instr::collective(Collective::ClusterArrive) };
        ClusterArrival { cluster: self, site }
    }

    /// Combines the `value` of every thread of the cluster, and gives each the result. Every thread
    /// of the cluster calls it. Orders memory as [`sync`](Self::sync) does.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn all_reduce<T: Pod, O: Reducer<T>>(&mut self, value: T, operator: O) -> T {
        const { words::check::<T>() };
        let (value, operator) = (O::to_wide(value), operator.as_operator());
        let site = Site::here("cluster.all_reduce");
        let _at = instr::attribute(site);
        instr::begin_collective::<T, O>(Among::Cluster, "all_reduce", 0);
        self.close();
        let (scratch, warp, totals) = (self.block.scratch, Lanes::current(), self.totals);
        self.set ^= 1;
        let first = self.set * MOST;
        let index = |rank: u32, word| (first + rank as usize) * MAX_WORDS + word;

        scratch.deposit(warp, value, operator);
        instr::block_barrier();
        if warp.rank() == 0 {
            let total = warp.shuffle(scratch.collect(warp, operator), 0);
            for peer in (warp.lane()..self.blocks()).step_by(warp.size() as usize) {
                for word in 0..words::count::<O::Wide>() {
                    totals.of(self, peer).set(index(self.rank(), word), words::word(total, word));
                }
            }
        }
        self.arrive_at(site).wait();
        let total_of = |rank| words::assemble(|word| totals.get(index(rank, word)));
        O::from_wide(operator.finish(
            (1..self.blocks()).fold(total_of(0), |all, rank| operator.combine(all, total_of(rank))),
        ))
    }

    /// The address in the block `rank` of what is at `address` in this one.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub(crate) fn in_peer(&self, address: u64, rank: u32) -> u64 {
        assert!(rank < self.blocks(), "the cluster has no block of this rank");
        // SAFETY: computes an address.
        unsafe { instr::collective(Collective::MapToPeer { address, rank }) }
    }
}

impl Drop for Cluster {
    #[cfg_attr(gpu, inline(always))]
    fn drop(&mut self) {
        if !instr::unwinding() {
            self.arrive_at(Site::here("the end of the kernel")).wait();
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
            self.cluster.close();
        }
    }
}

/// A kernel parameter: as [`Shared`](crate::Shared), and the cluster's other blocks can reach it
/// too. It derefs to the caller's own block's array. Needs sm_90.
#[derive(Clone, Copy, Debug)]
pub struct ClusterShared<T, const N: usize>(Slice<T, ClusterSpace<true>>);

impl<T: Pod, const N: usize> ClusterShared<T, N> {
    /// The array for a kernel that [`#[kernel]`](crate::kernel) did not make.
    ///
    /// # Safety
    /// As for [`Shared::new`](crate::Shared::new).
    #[cfg_attr(gpu, inline(always))]
    pub unsafe fn new() -> Self {
        instr::needs!(sm_90, "a cluster's shared memory");
        const { assert!(N > 0, "a shared array holds at least one element") };
        Self(Slice::at(instr::declare_shared::<T, N>(), N))
    }

    /// The array of the block `rank`. Any thread calls it alone.
    ///
    /// # Panics
    /// If the cluster has no such block.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn of(self, cluster: &Cluster, rank: u32) -> Slice<T, ClusterSpace> {
        Slice::at(cluster.in_peer(self.0.0.address, rank), N)
    }
}

impl<T, const N: usize> Deref for ClusterShared<T, N> {
    type Target = Slice<T, ClusterSpace<true>>;

    #[cfg_attr(gpu, inline(always))]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}
