//! Operations that would take many launches, each done in one.
//!
//! ```
//! use gridsync::{Ops, Simulator};
//!
//! let device = Simulator::new().device()?; // or `Device::gpu()?`
//! let x = device.upload(&[1.0f32, 2.0, 6.0])?;
//! let mut y = device.zeros(3)?;
//! Ops::new(&device)?.center(&x, &mut y)?;
//! assert_eq!(y.to_vec()?, [-2.0, -1.0, 3.0]);
//! # Ok::<(), gridsync::Error>(())
//! ```
//!
//! This package also holds the `gridsync` command. `gridsync-ops` is the same library, without the command's
//! dependencies. To write kernels of your own, see `gridsync-device`.

#[doc(inline)]
pub use gridsync_ops::*;

/// Runs the examples in the README and the manual as doc tests.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../README.md")]
    struct Readme;
    #[cfg(feature = "cuda")]
    #[doc = include_str!("../docs/back-ends.md")]
    struct BackEnds;
    #[doc = include_str!("../docs/debugging.md")]
    struct Debugging;
    #[doc = include_str!("../docs/first-kernel.md")]
    struct FirstKernel;
    #[doc = include_str!("../docs/instructions.md")]
    struct Instructions;
    #[doc = include_str!("../docs/launching.md")]
    struct Launching;
    #[doc = include_str!("../docs/primitives.md")]
    struct Primitives;
    #[doc = include_str!("../docs/solvers.md")]
    struct Solvers;
    #[doc = include_str!("../docs/timeline.md")]
    struct Timeline;
    #[doc = include_str!("../docs/warp-specialisation.md")]
    struct WarpSpecialisation;
}
