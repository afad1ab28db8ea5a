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
//! # The kernel contract
//!
//! A *collective* is a method whose documentation says that every thread of a warp, block or grid
//! calls it. A kernel is an `unsafe fn` because its author promises one thing:
//!
//! > Every thread of a scope reaches each of that scope's collectives, at the same place in the
//! > code, in the same order.
//!
//! So no collective stands in a branch that only some of its threads take, and no thread returns
//! while its fellows have one to come. The scope of a [`NamedBarrier`] or an [`Mbarrier`] is as many
//! threads as it counts, which may come from different places. The simulator checks this. Past that, safe code is sound: a
//! missing barrier gives a stale value, not undefined behaviour.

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

#[cfg(not(gpu))]
extern crate std;

#[doc(hidden)]
pub mod abi;
mod entry;
mod instr;
mod memory;
mod ops;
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
pub use instr::{
    AcqRel, Acquire, BlockScope, ClusterScope, ClusterSpace, FenceOrdering, GlobalSpace, GpuScope,
    LoadOrdering, Ordering, Relaxed, Release, Scope, SharedSpace, Space, StoreOrdering,
    SystemScope, unrolled,
};
pub use memory::{
    Atomic, DynamicShared, Global, Indices, Input, Outbox, Output, Shared, Slice, Source, fence,
};
pub use ops::{
    ArgMax, ArgMin, Indexed, Integer, Max, Min, Moments, Numeric, Operator, Reducer, Scalar, Scan,
    Sum, math,
};
pub use patterns::{
    last_block::LastBlock,
    on_chip::OnChip,
    pipeline::{Consumer, Pipeline, Producer, Slot, Tile, TileOutput, TilePart},
    tasks::{Task, Tasks},
};
pub use protocols::grid_barrier::{GridArrival, GridBarrier};
#[cfg(feature = "half")]
pub use scopes::mma;
pub use scopes::{
    async_copy,
    block::Block,
    bulk,
    cluster::{Cluster, ClusterArrival, ClusterShared},
    collectives::{Arrival, Reduction},
    crew::Crews,
    grid::Grid,
    group::BlockGroup,
    mbarrier::{Mbarrier, Mbarriers, PhaseToken, Sharers},
    named::{BarrierError, NamedBarrier},
    overlap,
    roster::Roster,
    signals::{Flag, Latch, Signals},
    span::TimelineSpan,
    vectors::Gather,
    warp::Warp,
    warp_group::WarpGroup,
};
pub use wait::{Backoff, sleep, wait_until};

#[cfg(not(gpu))]
#[doc(hidden)]
pub use instr::host as __machine;

/// For generated code and the launcher. Not a stable interface.
#[doc(hidden)]
pub mod __entry {
    pub use crate::entry::*;
}
