//! How threads and blocks exchange words, each way with its proof. None knows the public scopes.

mod annex;
pub(crate) mod counter;
pub(crate) mod dot;
pub(crate) mod gather;
pub(crate) mod grid_barrier;
pub(crate) mod lanes;
pub(crate) mod latch;
pub(crate) mod mbarrier;
mod partials;
mod reduce;
mod relay;
pub(crate) mod roster;
mod scan;
mod scatter;
mod table;
pub(crate) mod tally;
pub(crate) mod team;
pub(crate) mod tickets;
mod wire;
