//! The middle floor: what a thread, a warp, a block and a grid can do, and the memory they share.

pub(crate) mod block;
pub mod bulk;
pub(crate) mod cluster;
pub(crate) mod grid;
pub mod math;
pub(crate) mod mbarrier;
pub(crate) mod memory;
pub(crate) mod named;
pub(crate) mod position;
pub(crate) mod reduce;
pub(crate) mod scan;
pub(crate) mod warp;
pub(crate) mod warp_group;
