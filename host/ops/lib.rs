//! Operations that would take many launches, each done in one.
//!
//! ```
//! use gridsync::{Ops, Simulator};
//!
//! let device = Simulator::new().device()?; // or `Device::gpu()?`
//! let ops = Ops::new(&device)?;
//! let x = device.upload(&[1.0f32, 2.0, 6.0])?;
//! let mut y = device.zeros(3)?;
//! ops.center(&x, &mut y)?;
//! assert_eq!(y.to_vec()?, [-2.0, -1.0, 3.0]);
//! # Ok::<(), gridsync::Error>(())
//! ```
//!
//! | feature | gives |
//! |---|---|
//! | `driver` (default) | The GPU. It needs no CUDA toolkit. |
//! | `cli` (default) | The `gridsync` command. A program that only uses the library can leave it out. |
//! | `cust`, `cudarc` | The GPU, and that crate's buffers and streams. |
//! | `nvvm` | Kernels compiled by rust-cuda. |
//!
//! To write kernels of your own, see `gridsync-device`.

mod cumsum;
mod element;
mod error;
pub mod reference;
mod resident;
mod rows;
mod softmax;
pub mod sparse;

pub use element::{Element, Real, Summand};
pub use error::{Error, Result};
pub use gridsync_device::{bf16, f16};
pub use gridsync_launch as launch;
pub use gridsync_launch::{Buffer, Device};
pub use gridsync_sim::{Card, Simulator};

use gridsync_launch::{Module, Ptx, include_ptx};
use std::sync::{Arc, Once};

/// The PTX of the kernels behind [`Ops`], for sm_75, sm_80 and sm_90.
pub static PTX: Ptx = include_ptx!("gridsync-kernels");

/// The operations, loaded on a device. Each one on arrays takes this crate's buffers, `cust`'s, or
/// raw ones, and returns when it has ended. Its `_call` twin gives a [`Call`](launch::Call) to queue or
/// to put in a graph. For those on matrices, see [`sparse`].
#[derive(Clone, Debug)]
pub struct Ops {
    module: Module,
    /// The same, for kernels that always have the same grid.
    for_one_grid: Module,
    solvers_compiled: Arc<Once>,
}

impl Ops {
    /// Loads the kernels. The driver compiles each when it is first used, which takes some tenths of a second.
    pub fn new(device: &Device) -> Result<Self> {
        let for_one_grid = device.load(&PTX)?;
        let module = for_one_grid.clone().compiled_sparingly();
        Ok(Self { module, for_one_grid, solvers_compiled: Arc::new(Once::new()) })
    }

    /// The device that they run on.
    pub fn device(&self) -> &Device {
        self.module.device()
    }
}

/// A block for each piece of work, as far as a grid's size goes.
fn blocks_for(pieces: usize) -> u32 {
    u32::try_from(pieces.max(1)).unwrap_or(u32::MAX)
}

/// Runs the examples in the README and the manual as doc tests.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../README.md")]
    struct Readme;
    #[doc = include_str!("../../docs/back-ends.md")]
    struct BackEnds;
    #[doc = include_str!("../../docs/debugging.md")]
    struct Debugging;
    #[doc = include_str!("../../docs/first-kernel.md")]
    struct FirstKernel;
    #[doc = include_str!("../../docs/grid-barrier.md")]
    struct GridBarrier;
    #[doc = include_str!("../../docs/instructions.md")]
    struct Instructions;
    #[doc = include_str!("../../docs/launching.md")]
    struct Launching;
    #[doc = include_str!("../../docs/optimiser.md")]
    struct Optimiser;
    #[doc = include_str!("../../docs/primitives.md")]
    struct Primitives;
    #[doc = include_str!("../../docs/solvers.md")]
    struct Solvers;
    #[doc = include_str!("../../docs/timeline.md")]
    struct Timeline;
    #[doc = include_str!("../../docs/warp-specialisation.md")]
    struct WarpSpecialisation;
}
