//! The element types that the operations take, and the kernel for each.

use gridsync_device::{
    __entry::{BufferParam, Written},
    Input, Kernel, Output, Param,
    math::Float,
};
use gridsync_kernels::entries;

/// `f32` or `f64`.
pub trait Element: Float + Kernels {}

pub trait Kernels: Sized {
    /// An `Output` in runs of 16 bytes.
    type Runs: BufferParam<Element = Self> + Param<Kind = Written>;
    const CENTER: Kernel<(Input<Self>, Self::Runs)>;
    const SHORT_CENTER: Kernel<(Input<Self>, Self::Runs)>;
    const RESCALE: Kernel<(Input<Self>, Self::Runs, u64)>;
}

macro_rules! element {
    ($type:ty, $run:literal: $center:ident, $short:ident, $rescale:ident) => {
        impl Element for $type {}

        impl Kernels for $type {
            type Runs = Output<$type, $run>;
            const CENTER: Kernel<(Input<Self>, Self::Runs)> = entries::$center();
            const SHORT_CENTER: Kernel<(Input<Self>, Self::Runs)> = entries::$short();
            const RESCALE: Kernel<(Input<Self>, Self::Runs, u64)> = entries::$rescale();
        }
    };
}

element!(f32, 4: center_f32, short_center_f32, rescale_f32);
element!(f64, 2: center_f64, short_center_f64, rescale_f64);
