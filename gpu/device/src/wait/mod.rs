//! The one polling loop, with its backoff, its deadline and cancelling, the report of a failure, and the
//! record of how long each wait took.

pub(crate) mod alarm;
pub(crate) mod crew;
pub(crate) mod failure;
mod linger;
mod poll;
mod pulse;
pub(crate) mod recorder;
mod watch;

pub(crate) use poll::Waiter;
pub use poll::{Backoff, sleep, wait_until};
pub(crate) use watch::{Near, Watch};
