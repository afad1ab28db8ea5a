//! The instructions as inline PTX.
//!
//! Every function is inlined and takes constants for its selectors, so one instruction is left.

mod collective;
mod math;
#[cfg(feature = "half")]
mod matrix;
mod memory;
mod sync;
mod thread;
mod transfer;

#[cfg(feature = "half")]
pub(crate) use matrix::*;
pub(crate) use {collective::*, math::*, memory::*, sync::*, thread::*, transfer::*};

/// Names the source line that instructions come from. The card has no use for it.
pub(crate) struct Attribution;

#[inline(always)]
pub(crate) fn attribute(_: super::Site) -> Attribution {
    Attribution
}

/// While the result lives, the caller is in a call that promises to order this much. The card needs no telling.
#[inline(always)]
pub(crate) fn promise(_: super::Orders) -> Attribution {
    Attribution
}

/// The promise of a collective that orders no memory.
#[inline(always)]
pub(crate) fn order_nothing() -> Attribution {
    Attribution
}

/// Says what the caller does with a vector. The card needs no telling, and does not work it out.
#[inline(always)]
pub(crate) fn pass(_: super::Site, _: impl FnOnce() -> super::Passing) {}

/// Declares an `Array`, which is used as elements of `T`.
#[inline(always)]
#[allow(clippy::extra_unused_type_parameters, reason = "the simulator needs the element's size")]
pub(crate) fn declare_flat<T, Array>() -> u64 {
    declare_shared::<Array, 1>()
}

/// Kernels do not unwind.
#[inline(always)]
pub(crate) fn unwinding() -> bool {
    false
}

/// Says that the caller begins a collective on values of `T`. The card needs no telling.
#[inline(always)]
#[allow(clippy::extra_unused_type_parameters, reason = "the simulator compares the types")]
pub(crate) fn begin_collective<T, O>(_: super::Among, _kind: &'static str, _len: usize) {}

/// Says that the caller uses its share of the `runs` runs at `address`. The card needs no telling.
#[inline(always)]
pub(crate) fn use_share(_: super::ShareUse, _address: u64, _runs: usize, _: super::Site) {}
