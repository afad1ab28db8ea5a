//! Handles to memory. None of them hands out a reference: `&T` would promise that nobody writes.

mod atomic;
pub(crate) mod copy;
mod indices;
mod input;
mod outbox;
mod output;
pub(crate) mod scratch;
mod shared;
mod slice;
pub(crate) mod source;
mod span;
mod sums;

pub use atomic::{Atomic, fence};
pub use indices::Indices;
pub use input::Input;
pub use outbox::Outbox;
pub use output::Output;
pub use shared::{DynamicShared, Shared};
pub use slice::{Global, Slice};
pub use source::Source;
pub(crate) use span::Span;
