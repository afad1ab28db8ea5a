//! Where a launch's bytes are, and which of them have been written.

mod address;
mod allocation;
mod area;
mod bits;
mod recent;
mod unwritten;

pub(crate) use address::{ARRAY_SHIFT, PEER_SHIFT, SCRATCH, in_peer, is_scratch};
pub(crate) use allocation::{Allocation, Blanks};
pub(crate) use area::{Area, Role};
pub(crate) use bits::{Place, peek, poke, transfer};
pub(crate) use recent::{Recent, Use};
