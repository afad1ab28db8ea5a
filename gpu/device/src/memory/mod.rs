//! Handles to memory. None of them hands out a reference: `&T` would promise that nobody writes.

pub(crate) mod atomic;
pub(crate) mod copy;
mod extent;
mod index;
mod indices;
mod kind;
mod matrix;
mod outbox;
mod output;
mod runs;
pub(crate) mod scratch;
mod shared;
mod slice;
pub(crate) mod source;

pub use crate::instr::{ClusterSpace, Constant, GlobalSpace, LastUse, Plain, SharedSpace, Space};
pub(crate) use atomic::Atomic;
pub(crate) use extent::Extent;
pub use index::Index;
pub use indices::Indices;
pub use kind::{InTile, Memory};
pub use matrix::Matrix;
pub use outbox::Outbox;
pub use output::Output;
pub use shared::{DynamicShared, Shared};
pub use slice::{Global, Input, Slice};
pub use source::{Share, Source};
