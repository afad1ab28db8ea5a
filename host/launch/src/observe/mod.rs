//! Seeing what a kernel does: its timeline, and the results that it gives while it runs.

mod inbox;
mod table;
mod timeline;
mod trace;

pub use inbox::Inbox;
pub use timeline::{RecordedSpan, Timeline};
