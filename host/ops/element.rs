//! The element types that the operations take, and the kernel for each.

use gridsync_device::{
    __entry::{BufferParam, Written},
    Global, Input, Kernel, Output, Param, Pod,
    math::Float,
};
use gridsync_kernels::{Count, entries};

/// `f32` or `f64`.
pub trait Element: Float + Kernels {}

pub trait Kernels: Sized {
    /// An `Output` in runs of 16 bytes.
    type Runs: BufferParam<Element = Self> + Param<Kind = Written>;
    const CENTER: Kernel<(Input<Self>, Self::Runs, Count)>;
    const SHORT_CENTER: Kernel<(Input<Self>, Self::Runs, Count)>;
    const RESCALE: Kernel<(Input<Self>, Self::Runs, u64)>;
    const LONE_RESCALE: Kernel<(Input<Self>, Self::Runs, u64)>;
    const WIDE_SOFTMAX: Softmax<Self>;
    const NARROW_SOFTMAX: Softmax<Self>;
}

type Softmax<T> = Kernel<(Input<T>, Global<T>, u64, u32)>;

macro_rules! element {
    ($type:ty, $run:literal: $center:ident, $short:ident, $rescale:ident, $lone:ident, $wide:ident, $narrow:ident) => {
        impl Element for $type {}

        impl Kernels for $type {
            type Runs = Output<$type, $run>;
            const CENTER: Kernel<(Input<Self>, Self::Runs, Count)> = entries::$center();
            const SHORT_CENTER: Kernel<(Input<Self>, Self::Runs, Count)> = entries::$short();
            const RESCALE: Kernel<(Input<Self>, Self::Runs, u64)> = entries::$rescale();
            const LONE_RESCALE: Kernel<(Input<Self>, Self::Runs, u64)> = entries::$lone();
            const WIDE_SOFTMAX: Softmax<Self> = entries::$wide();
            const NARROW_SOFTMAX: Softmax<Self> = entries::$narrow();
        }
    };
}

element!(f32, 4: center_f32, short_center_f32, rescale_f32, lone_rescale_f32, wide_softmax_f32, narrow_softmax_f32);
element!(f64, 2: center_f64, short_center_f64, rescale_f64, lone_rescale_f64, wide_softmax_f64, narrow_softmax_f64);

/// `f32`, `f64` or `i64`.
pub trait Summand: Pod + Cumsum {}

pub trait Cumsum: Sized {
    type Total: Pod;
    const CUMSUM: Running<Self, Self::Total>;
}

type Running<T, Total> = Kernel<(Input<T>, Global<T>, Global<Total>)>;

macro_rules! summand {
    ($type:ty, $total:ty: $cumsum:ident) => {
        impl Summand for $type {}

        impl Cumsum for $type {
            type Total = $total;
            const CUMSUM: Running<Self, $total> = entries::$cumsum();
        }
    };
}

summand!(f32, f64: cumsum_f32);
summand!(f64, f64: cumsum_f64);
summand!(i64, i64: cumsum_i64);
