//! Launches on streams that another library owns, for bindings to other languages.
//!
//! A [`Device`](crate::Device) keeps its stream for life. A library such as PyTorch names a stream for each call, and
//! may destroy it at any time, or be recording it in a graph. So a binding keeps a device for each such stream, made on
//! the [idle stream](Context::idle_stream), and queues each call on the caller's:
//!
//! ```no_run
//! use gridsync_launch::{Call, Result, foreign::{Attendance, Context}};
//!
//! unsafe fn queue(call: &Call<'_>, card: u32, stream: *mut std::ffi::c_void) -> Result<()> {
//!     let context = Context::enter(card)?;
//!     unsafe { context.stream(stream)?.enqueue(call, Attendance::Unattended) }
//! }
//! ```
//!
//! For arguments whose types are known only at run time, see [`Untyped`](crate::Untyped).

mod context;
mod stream;

pub use crate::launch::work::Attendance;
pub use context::{Context, card_of, current_card, start};
pub use stream::{Capture, Event, Stream};
