//! Launches kernels written with `gridsync-device`, on a GPU or in `gridsync-sim`.
//!
//! ```no_run
//! # mod kernels {
//! #     use gridsync_device::*;
//! #     #[kernel] pub unsafe fn center(grid: &mut Grid, x: Input<f32>, y: Output<f32>) {}
//! # }
//! # const PTX: gridsync_launch::Ptx = gridsync_launch::Ptx::NONE;
//! use gridsync_launch::Device;
//!
//! let device = Device::gpu()?;
//! let center = device.load(&PTX)?.kernel(kernels::center())?;
//! let x = device.upload(&[1.0f32, 2.0, 6.0])?;
//! let mut y = device.zeros(3)?;
//! center.launch((&x, &mut y))?;
//! assert_eq!(y.to_vec()?, [-2.0, -1.0, 3.0]);
//! # Ok::<(), gridsync_launch::Error>(())
//! ```
//!
//! The grid is sized to what the card can hold at once, the workspace is owned by the [`Device`],
//! and arguments of the wrong number or type do not compile.
//!
//! | feature | gives |
//! |---|---|
//! | `driver` | The GPU. It needs no CUDA toolkit, and opens the driver when a card is first asked for. |
//! | `cuda` (default) | That, and `cust`'s buffers and streams. It needs a toolkit to build. |
//! | `cudarc` | The GPU, and cudarc's slices and streams. |

mod args;
#[doc(hidden)]
pub mod backend;
mod buffer;
mod call;
mod device;
#[cfg(feature = "driver")]
mod driver;
mod error;
mod features;
mod foreign;
mod info;
mod interop;
mod launcher;
mod left;
#[cfg(feature = "driver")]
mod listing;
mod mailbox;
mod observe;
mod plan;
mod printer;
mod ptx;
mod region;
mod report;
mod shape;
mod tracked;
mod untyped;
mod view;
mod work;
mod workspace;

pub use args::{Arg, Args, Readable, Writable};
pub use buffer::{Buffer, Lent, RawBuffer, Scratch};
pub use call::{Call, Queue};
#[cfg(feature = "cuda")]
pub use cust;
pub use device::Device;
#[cfg(feature = "driver")]
#[doc(hidden)]
pub use driver::api::find as __find_in_driver;
pub use error::{ArgumentProblem, Error, Result};
pub use info::DeviceInfo;
pub use launcher::{Launcher, Module};
pub use observe::{Inbox, RecordedSpan, Timeline};
pub use plan::{Dim, Plan, PlanError};
pub use ptx::Ptx;
pub use report::{Finding, FindingKind, Panic, SourceLine, Timeout};
#[doc(hidden)]
pub use untyped::Untyped as __Untyped;
pub use view::{View, ViewMut};
