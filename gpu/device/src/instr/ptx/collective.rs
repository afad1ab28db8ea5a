//! Named barriers, clusters, mbarriers and bulk copies.

use crate::instr::{Arrive, Collective, Meet, Phase, Reach};
use core::arch::asm;

/// Executes one instruction.
///
/// # Safety
/// Its addresses are valid and aligned for it, and its rules in the PTX manual are kept.
#[inline(always)]
pub(crate) unsafe fn collective(op: Collective) -> u64 {
    let mut result = 0;
    macro_rules! emit {
        (result = $text:expr $(, $class:ident $operand:expr)*) => {
            asm!($text, out(reg64) result, $(in($class) $operand,)* options(nostack))
        };
        ($text:expr $(, $class:ident $operand:expr)*) => {
            asm!($text, $(in($class) $operand,)* options(nostack))
        };
    }
    macro_rules! arrive {
        ($name:literal, $reach:expr, $barrier:expr $(, $slot:literal, $count:expr)?) => {
            match $reach {
                Reach::Block => emit!(result = concat!($name, ".shared.b64 {}, [{}]", $($slot,)? ";"),
                    reg64 $barrier $(, reg32 $count)?),
                _ => emit!(
                    result = concat!($name, ".release.cluster.shared.b64 {}, [{}]", $($slot,)? ";"),
                    reg64 $barrier $(, reg32 $count)?),
            }
        };
    }
    macro_rules! wait_group {
        ($pending:expr, $written:expr, $($count:literal)*) => {
            match ($pending, $written) {
                $(($count, true) => emit!(concat!("cp.async.bulk.wait_group ", $count, ";")),)*
                $(($count, false) => emit!(concat!("cp.async.bulk.wait_group.read ", $count, ";")),)*
                _ => unreachable!(),
            }
        };
    }
    // SAFETY: the caller's contract.
    unsafe {
        match op {
            Collective::Named { meet, aligned, id, threads, vote } => {
                result = named(meet, aligned, id, threads, vote).into();
            }
            Collective::ClusterArrive => emit!("barrier.cluster.arrive.release;"),
            Collective::ClusterWait => emit!("barrier.cluster.wait.acquire;"),
            Collective::MapToPeer { address, rank } => {
                emit!(result = "mapa.shared::cluster.u64 {}, {}, {};", reg64 address, reg32 rank)
            }
            Collective::Init { barrier, count } => {
                emit!("mbarrier.init.shared.b64 [{}], {};", reg64 barrier, reg32 count)
            }
            Collective::Invalidate { barrier } => {
                emit!("mbarrier.inval.shared.b64 [{}];", reg64 barrier)
            }
            Collective::Arrive { barrier, how, reach } => match how {
                Arrive::Once => arrive!("mbarrier.arrive", reach, barrier),
                Arrive::Times(count) => arrive!("mbarrier.arrive", reach, barrier, ", {}", count),
                Arrive::Leaving => arrive!("mbarrier.arrive_drop", reach, barrier),
                Arrive::Expecting(bytes) => {
                    arrive!("mbarrier.arrive.expect_tx", reach, barrier, ", {}", bytes)
                }
                Arrive::Remote => {
                    emit!("mbarrier.arrive.release.cluster.shared::cluster.b64 _, [{}];", reg64 barrier)
                }
            },
            Collective::Test { barrier, phase, reach, linger } => {
                result = test(barrier, phase, reach, linger).into();
            }
            Collective::InitFence => emit!("fence.mbarrier_init.release.cluster;"),
            Collective::ProxyFence => emit!("fence.proxy.async.shared::cta;"),
            Collective::BulkLoad { to, from, bytes, barrier, evict_first: true } => emit!(
                "{{ .reg .b64 policy; createpolicy.fractional.L2::evict_first.b64 policy, 1.0; \
                cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes.L2::cache_hint [{}], [{}], {}, [{}], policy; }}",
                reg32 to as u32, reg64 from, reg32 bytes, reg32 barrier as u32
            ),
            Collective::BulkLoad { to, from, bytes, barrier, evict_first: false } => emit!(
                "cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [{}], [{}], {}, [{}];",
                reg32 to as u32, reg64 from, reg32 bytes, reg32 barrier as u32
            ),
            Collective::BulkStore { to, from, bytes } => {
                if bytes > 0 {
                    emit!("cp.async.bulk.global.shared::cta.bulk_group [{}], [{}], {};",
                        reg64 to, reg32 from as u32, reg32 bytes);
                }
                emit!("cp.async.bulk.commit_group;");
            }
            Collective::BulkWait { pending, written } => {
                wait_group!(pending, written, 0 1 2 3 4 5 6 7)
            }
        }
    }
    result
}

/// # Safety
/// `barrier` is an initialised mbarrier of the caller's block.
#[inline(always)]
unsafe fn test(barrier: u64, phase: Phase, reach: Reach, linger: bool) -> u32 {
    let over;
    macro_rules! test {
        ($name:expr, $scope:literal, $class:ident $phase:expr) => {
            asm!(
                concat!("{{ .reg .pred p; mbarrier.", $name, $scope,
                    ".shared.b64 p, [{1}], {2}; selp.u32 {0}, 1, 0, p; }}"),
                out(reg32) over, in(reg64) barrier, in($class) $phase, options(nostack),
            )
        };
        ($name:literal) => {
            match (phase, reach) {
                (Phase::Token(token), Reach::Block) => test!($name, "", reg64 token),
                (Phase::Token(token), _) => test!($name, ".acquire.cluster", reg64 token),
                (Phase::Parity(parity), Reach::Block) => test!($name, ".parity", reg32 parity),
                (Phase::Parity(parity), _) => test!($name, ".parity.acquire.cluster", reg32 parity),
            }
        };
    }
    // SAFETY: the caller's contract.
    unsafe { if linger && cfg!(sm_90) { test!("try_wait") } else { test!("test_wait") } }
    over
}

/// # Safety
/// `threads` threads, in whole warps, come to the barrier `id`.
#[inline(always)]
unsafe fn named(meet: Meet, aligned: bool, id: u32, threads: u32, vote: bool) -> u32 {
    // Only an intrinsic is never copied, and libNVVM has none for these. Without one, the unaligned
    // form stands in.
    #[cfg(all(gridsync_aligned_barriers, not(feature = "nvvm")))]
    if aligned {
        unsafe extern "C" {
            #[link_name = "llvm.nvvm.barrier.cta.sync.aligned.count"]
            fn sync(id: u32, threads: u32);
            #[link_name = "llvm.nvvm.barrier.cta.arrive.aligned.count"]
            fn arrive(id: u32, threads: u32);
            #[link_name = "llvm.nvvm.barrier.cta.red.popc.aligned.count"]
            fn count(id: u32, threads: u32, vote: bool) -> u32;
            #[link_name = "llvm.nvvm.barrier.cta.red.and.aligned.count"]
            fn all(id: u32, threads: u32, vote: bool) -> bool;
            #[link_name = "llvm.nvvm.barrier.cta.red.or.aligned.count"]
            fn any(id: u32, threads: u32, vote: bool) -> bool;
        }
        // SAFETY: the caller's contract.
        unsafe {
            match meet {
                Meet::Sync => sync(id, threads),
                Meet::Arrive => arrive(id, threads),
                Meet::Count => return count(id, threads, vote),
                Meet::All => return all(id, threads, vote).into(),
                Meet::Any => return any(id, threads, vote).into(),
            }
        }
        return 0;
    }
    let (_, mut result) = (aligned, 0);
    macro_rules! reduce {
        ($text:literal) => {
            asm!(concat!("{{ .reg .pred p, q; setp.ne.u32 p, {3}, 0; barrier.red.", $text, " }}"),
                out(reg32) result, in(reg32) id, in(reg32) threads, in(reg32) u32::from(vote),
                options(nostack))
        };
    }
    // SAFETY: the caller's contract.
    unsafe {
        match meet {
            Meet::Sync => {
                asm!("barrier.sync {}, {};", in(reg32) id, in(reg32) threads, options(nostack))
            }
            Meet::Arrive => {
                asm!("barrier.arrive {}, {};", in(reg32) id, in(reg32) threads, options(nostack))
            }
            Meet::Count => reduce!("popc.u32 {0}, {1}, {2}, p;"),
            Meet::All => reduce!("and.pred q, {1}, {2}, p; selp.u32 {0}, 1, 0, q;"),
            Meet::Any => reduce!("or.pred q, {1}, {2}, p; selp.u32 {0}, 1, 0, q;"),
        }
    }
    result
}
