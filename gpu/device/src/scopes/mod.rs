//! What a warp, a block, a cluster and a grid can do. Each file is named for who calls it.

#![allow(private_bounds, reason = "the private traits seal the public ones")]

pub mod async_copy;
pub(crate) mod block;
pub mod bulk;
pub(crate) mod channel;
pub(crate) mod cluster;
pub(crate) mod collectives;
pub(crate) mod crew;
pub(crate) mod grid;
pub(crate) mod group;
pub(crate) mod lane_group;
pub(crate) mod mbarrier;
mod members;
#[cfg(feature = "half")]
pub mod mma;
pub(crate) mod named;
pub mod overlap;
pub(crate) mod roster;
pub(crate) mod scope;
pub(crate) mod signals;
pub(crate) mod span;
pub(crate) mod vectors;
pub(crate) mod warp;
pub(crate) mod warp_group;
