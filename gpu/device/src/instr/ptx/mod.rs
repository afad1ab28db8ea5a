//! The instructions as inline PTX.
//!
//! Every function is inlined and takes constants for its selectors, so one instruction is left.

mod collective;
mod math;
mod memory;
mod sync;
mod thread;

pub(crate) use {collective::*, math::*, memory::*, sync::*, thread::*};

/// Names the source line that instructions come from. The card has no use for it.
pub(crate) struct Attribution;

#[inline(always)]
pub(crate) fn attribute(_: super::Site) -> Attribution {
    Attribution
}

/// Kernels do not unwind.
#[inline(always)]
pub(crate) fn unwinding() -> bool {
    false
}
