//! The ground floor: single instructions. Nothing above it uses `asm!` or an intrinsic.
//!
//! On the GPU, `ptx` serves this interface. Elsewhere `host` does, by passing each instruction to
//! the installed [`Machine`](host::Machine): the simulator, or a model checker.
//!
//! An address is a `u64` within its [`Region`]. A value crosses as its bits.

mod collective;
#[cfg(not(gpu))]
pub mod host;
mod operands;
mod party;
pub(crate) mod position;
#[cfg(gpu)]
mod ptx;
mod qualifiers;
mod typed;
mod unrolled;

pub(crate) use collective::needs;
pub use collective::{Arrive, Collective, Meet, Phase};
#[cfg(not(gpu))]
pub(crate) use host::instructions::*;
pub use operands::*;
pub(crate) use party::Party;
#[cfg(gpu)]
pub(crate) use ptx::*;
pub use qualifiers::*;
pub(crate) use typed::{read, unit_for, write};
pub use unrolled::unrolled;
pub(crate) use unrolled::{each_below, some_if};
