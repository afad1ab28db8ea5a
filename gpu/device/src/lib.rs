//! Synchronisation for GPU kernels written in Rust, from warp to grid. For sm_75 and up.
//!
//! ```
//! use gridsync_device::{Grid, Input, Output, Sum, kernel};
//!
//! #[kernel]
//! pub unsafe fn center(grid: &mut Grid, x: Input<f32>, y: Output<f32>) {
//!     let mean = grid.all_reduce(x.share().sum::<f32>(), Sum) / x.len() as f32;
//!     y.fill(|i| x.get(i) - mean);
//! }
//! ```
//!
//! `gridsync-build` compiles such a crate to PTX, `gridsync-launch` launches it, and `gridsync-sim`
//! runs it on the CPU.
//!
//! The root has what most kernels use. The rest is in the modules.
//!
//! # The kernel contract
//!
//! A [`Scope`] is threads that work together, such as a warp, a block or the grid. A *collective* is a method whose
//! documentation says that every thread of a scope calls it. A kernel is an `unsafe fn` because its author promises:
//!
//! 1. **Every thread of a scope reaches each of that scope's collectives, at the same place in the code, in the same
//!    order.** So none stands in a branch that only some take, and no thread returns while its fellows have one to come.
//! 2. **They pass the same** length, rank or count, wherever a collective's documentation asks for that.
//! 3. **A [named barrier](hardware::NamedBarrier) or an [mbarrier](hardware::Mbarrier) gets as many arrivals as it
//!    counts** in each round. These may come from different places.
//! 4. **A shuffle names only lanes that exist.**
//! 5. **A `#[kernel(waits_itself)]` [waits for the previous launch](overlap::wait_for_previous_launch)** before it
//!    touches what that launch uses, and before it ends.
//!
//! The simulator checks each of them. Past that, safe code is sound: a missing barrier gives a stale value, not
//! undefined behaviour.

// On the GPU nearly everything is inlined, so that its state stays in registers. On the host that would only make
// kernels slow to compile.
#![no_std]
#![allow(
    clippy::needless_range_loop,
    reason = "under rust-cuda, iterating over an array moves it out of registers"
)]
#![cfg_attr(gpu, feature(asm_experimental_arch))]
#![cfg_attr(std_methods, feature(core_float_math, rustc_attrs))]
#![cfg_attr(gridsync_aligned_barriers, feature(link_llvm_intrinsics))]
#![cfg_attr(gpu, allow(internal_features))]

#[cfg(gpu)]
#[macro_use(inlined)]
extern crate gridsync_macros;
#[cfg(not(gpu))]
extern crate std;

#[doc(hidden)]
pub mod abi;
mod entry;
mod instr;
pub mod memory;
pub mod ops;
mod patterns;
pub mod print;
mod protocols;
mod scopes;
mod tuning;
mod wait;

pub use abi::Launch;
pub use bytemuck::{Pod, Zeroable};
pub use entry::{Kernel, Param};
pub use gridsync_macros::{kernel, parameters};
#[cfg(feature = "half")]
pub use half::{bf16, f16};
pub use instr::unrolled;
pub use memory::{DynamicShared, Global, Input, Output, Shared, Slice};
pub use ops::{Max, Min, Operator, Sum, math};
pub use patterns::{last_block::LastBlock, on_chip::OnChip, tasks::Tasks};
pub use protocols::{
    grid_barrier::{GridArrival, GridBarrier},
    standalone::GridReducer,
};
#[cfg(feature = "half")]
pub use scopes::mma;
pub use scopes::{
    async_copy, block::Block, bulk, cluster::Cluster, grid::Grid, overlap, scope::Scope, warp::Warp,
};
pub use wait::{Backoff, sleep, wait_until};

/// Atomics, their orderings and scopes, and fences. A [`Slice`]'s `atomic` gives one.
pub mod atomic {
    pub use crate::{
        instr::{
            AcqRel, Acquire, AtomicScope, BlockScope, ClusterScope, FenceOrdering, GpuScope,
            LoadOrdering, Ordering, Relaxed, Release, StoreOrdering, SystemScope,
        },
        memory::atomic::{Atomic, fence},
    };
}

/// The card's own barriers for some threads of a block: named barriers and mbarriers.
pub mod hardware {
    pub use crate::scopes::{
        mbarrier::{Mbarrier, Mbarriers, PhaseToken, Sharers},
        named::{BarrierError, NamedBarrier},
    };
}

/// A ring of tiles in shared memory, which one warp fills and the others empty.
pub mod pipeline {
    pub use crate::patterns::pipeline::{Consumer, Pipeline, Producer, Slot, Tile, TileOutput};
}

/// The parts into which a warp, a block or the grid divides, and what their calls give.
pub mod scope {
    pub use crate::{
        patterns::tasks::Task,
        scopes::{
            channel::{AllBlocks, Channel, Receiving, Sending, SumChannel},
            cluster::{ClusterArrival, ClusterShared},
            collectives::{Arrival, GridPart, Reduction},
            crew::Crews,
            group::BlockGroup,
            lane_group::LaneGroup,
            roster::Roster,
            scope::{Blocks, Threads},
            signals::{Flag, Latch, Signals},
            span::TimelineSpan,
            vectors::Gather,
            warp_group::WarpGroup,
        },
    };
}

// Short paths for the names that the manual uses. Each is documented in its module.
#[doc(hidden)]
pub use {
    atomic::{AcqRel, Acquire, GpuScope, Relaxed, Release, fence},
    hardware::{Mbarrier, Mbarriers, NamedBarrier},
    memory::{GlobalSpace, Outbox, SharedSpace, Space},
    ops::{ArgMax, ArgMin, Indexed, Moments, Numeric},
    pipeline::{Pipeline, Slot, Tile, TileOutput},
    scope::{BlockGroup, ClusterShared, Crews, Flag, Gather, Latch, Task, WarpGroup},
};

#[cfg(not(gpu))]
#[doc(hidden)]
pub use instr::host as __machine;

/// For generated code and the launcher. Not a stable interface.
#[doc(hidden)]
pub mod __entry {
    pub use crate::entry::*;
}
