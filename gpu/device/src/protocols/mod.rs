//! How threads and blocks exchange words, each way with its proof. None knows the public scopes.
//!
//! A [`team`] of blocks goes through [`round`]s. A round's words are [`tagged`] or [`counted`], or the [`counter`]
//! barrier orders them. The collectives are layouts of those.

mod annex;
mod bins;
pub(crate) mod channel;
pub(crate) mod counted;
pub(crate) mod counter;
pub(crate) mod dot;
pub(crate) mod gather;
mod gatherer;
pub(crate) mod grid_barrier;
pub(crate) mod lanes;
pub(crate) mod latch;
pub(crate) mod mbarrier;
mod near;
mod partials;
pub(crate) mod reduce;
pub(crate) mod roster;
pub(crate) mod round;
pub(crate) mod scatter;
pub(crate) mod standalone;
mod table;
mod tagged;
pub(crate) mod tally;
pub(crate) mod team;
pub(crate) mod tickets;
mod wire;
mod wrap;
