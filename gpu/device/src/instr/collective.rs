//! The instructions of named barriers, clusters, mbarriers and bulk copies. An mbarrier is named by
//! its shared address.

use super::Reach;

/// What a thread does at a named barrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meet {
    /// Waits.
    Sync,
    /// Goes on.
    Arrive,
    /// Waits, and counts the true votes.
    Count,
    /// Waits, and learns whether all the votes are true.
    All,
    /// Waits, and learns whether any is.
    Any,
}

/// How an arrival changes an mbarrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrive {
    /// Counts once.
    Once,
    /// Counts this many times. Needs sm_90.
    Times(u32),
    /// Counts once, and lowers the count of later phases by one.
    Leaving,
    /// Counts once, and holds the phase until this many bytes have been copied. Needs sm_90.
    Expecting(u32),
    /// Counts once, on a peer's mbarrier, and gives no token. Needs sm_90.
    Remote,
}

/// Names a phase of an mbarrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// The one in which an arrival gave this token.
    Token(u64),
    /// The current or the last one, whichever has this parity.
    Parity(u32),
}

/// One instruction. Those that give a result say so.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the fields are the PTX operands")]
pub enum Collective {
    /// `barrier`. Gives the count or the truth, for the forms that reduce.
    Named { meet: Meet, aligned: bool, id: u32, threads: u32, vote: bool },
    /// `barrier.cluster.arrive`, with release.
    ClusterArrive,
    /// `barrier.cluster.wait`, with acquire.
    ClusterWait,
    /// `mapa`. Gives the address in the block of this rank.
    MapToPeer { address: u64, rank: u32 },
    /// `mbarrier.init`.
    Init { barrier: u64, count: u32 },
    /// `mbarrier.inval`.
    Invalidate { barrier: u64 },
    /// `mbarrier.arrive`, with release. Gives a token.
    Arrive { barrier: u64, how: Arrive, reach: Reach },
    /// `mbarrier.test_wait`, or if `linger`, `try_wait`. Gives 1, with acquire, if the phase is over.
    Test { barrier: u64, phase: Phase, reach: Reach, linger: bool },
    /// `fence.mbarrier_init.release.cluster`.
    InitFence,
    /// `fence.proxy.async`: orders ordinary accesses of shared memory before the copy engine's.
    ProxyFence,
    /// `cp.async.bulk` from global to shared memory, completing on an mbarrier.
    BulkLoad { to: u64, from: u64, bytes: u32, barrier: u64, evict_first: bool },
    /// `cp.async.bulk` from shared to global memory, unless `bytes` is zero, and `commit_group`.
    BulkStore { to: u64, from: u64, bytes: u32 },
    /// `cp.async.bulk.wait_group`, until at most `pending` of the caller's stores, from 0 to 7, have
    /// yet to read their source or, if `written`, to complete.
    BulkWait { pending: u32, written: bool },
}

/// Stops the build of a kernel that uses something which its architecture lacks. It is generic so
/// that only a use is an error.
macro_rules! needs {
    ($architecture:ident, $what:literal) => {{
        #[inline(always)]
        fn check<const USED: bool>() {
            const {
                assert!(
                    cfg!($architecture) || !USED,
                    concat!(
                        $what,
                        " needs ",
                        stringify!($architecture),
                        " or newer: raise the builder's \
                         architectures, or mark the kernel `#[kernel(min_arch = ..)]`"
                    )
                )
            }
        }
        check::<true>()
    }};
}
pub(crate) use needs;
