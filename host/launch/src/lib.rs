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
//! | `driver` (default) | The GPU. It needs no CUDA toolkit, and opens the driver when a card is first asked for. |
//! | `cust` | The GPU, and `cust`'s buffers and streams. It needs a toolkit to build. |
//! | `cudarc` | The GPU, and cudarc's slices and streams. |

mod arguments;
mod code;
mod device;
#[cfg(feature = "driver")]
mod driver;
mod failure;
#[cfg(feature = "driver")]
pub mod foreign;
mod interop;
mod launch;
mod memory;
mod observe;
mod plan;

pub use arguments::typed::{Arg, Args, Readable, Writable};
pub use arguments::untyped::Untyped;
pub use code::ptx::Ptx;
#[cfg(feature = "cust")]
pub use cust;
#[doc(hidden)]
pub use device::backend;
pub use device::backend::BoundBuffer;
pub use device::handle::Device;
pub use device::info::DeviceInfo;
pub use failure::error::{ArgumentProblem, Error, Result};
pub use failure::report::{Finding, FindingKind, Panic, SourceLine, Timeout};
pub use launch::call::{Call, Queue};
pub use launch::launcher::{Launcher, Module};
pub use memory::buffer::{Buffer, Lent, RawBuffer, Scratch};
pub use memory::view::{View, ViewMut};
pub use observe::{Inbox, RecordedSpan, Timeline};
pub use plan::{Dim, Plan, PlanError};
