//! The middle floor: what a thread, a warp, a block and a grid can do, and the memory they share.

pub(crate) mod block;
pub(crate) mod grid;
pub mod math;
pub(crate) mod memory;
pub(crate) mod position;
pub(crate) mod reduce;
pub(crate) mod warp;
