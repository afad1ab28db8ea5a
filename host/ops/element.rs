//! The element types that the operations take, and the kernels for each.

use gridsync_device::{
    __entry::{BufferParam, Written},
    Global, Input, Kernel, Numeric, Output, Param, Pod, bf16, f16,
    math::Float,
};
use gridsync_kernels::{
    center::*,
    cumsum::*,
    held::Deal,
    normalize::*,
    rescale::*,
    resident::{HALF_TURNS, REGISTER_TURNS, SHORT_TURNS},
    softmax::*,
    total::Count,
};

/// `f16`, `bf16`, `f32` or `f64`.
pub trait Real: Numeric + Kernels {}

/// `f32` or `f64`.
pub trait Element: Float + Real + Rescales {}

/// A [`Real`] or `i64`.
pub trait Summand: Pod + Cumsum {}

/// Kernels, each with the turns that it keeps in registers. Those with fewer come first.
pub type BySize<P> = &'static [(usize, Kernel<P>)];

pub trait Kernels: Pod {
    /// An `Output` in runs of 16 bytes.
    type Runs: BufferParam<Element = Self> + Param<Kind = Written>;
    const CENTER: BySize<Counted<Self>>;
    /// With the turns that it keeps in registers.
    const NORMALIZE: (usize, Kernel<Counted<Self>>);
    const WIDE_SOFTMAX: Softmax<Self>;
    const SHARED_SOFTMAX: Softmax<Self>;
    const HELD_SOFTMAX: Held<Self>;
    const RAGGED_SOFTMAX: Held<Self>;
    const SHORT_SOFTMAX: Held<Self>;
}

type Counted<T> = (Input<T>, <T as Kernels>::Runs, Count);
type Softmax<T> = Kernel<(Input<T>, Global<T>, u64, u32)>;
type Held<T> = Kernel<(Input<T>, Global<T>, Deal)>;

macro_rules! real {
    ($type:ty, $run:literal: $wide:ident, $shared:ident, $in_runs:ident, $ragged:ident, $short:ident, $held:ident $normalize:ident, $($turns:ident $center:ident),*) => {
        impl Real for $type {}

        impl Kernels for $type {
            type Runs = Output<$type, $run>;
            const CENTER: BySize<Counted<Self>> = &[$(($turns, $center())),*];
            const NORMALIZE: (usize, Kernel<Counted<Self>>) = ($held, $normalize());
            const WIDE_SOFTMAX: Softmax<Self> = $wide();
            const SHARED_SOFTMAX: Softmax<Self> = $shared();
            const HELD_SOFTMAX: Held<Self> = $in_runs();
            const RAGGED_SOFTMAX: Held<Self> = $ragged();
            const SHORT_SOFTMAX: Held<Self> = $short();
        }
    };
}

real!(f16, 8: wide_softmax_f16, shared_softmax_f16, held_softmax_f16, ragged_softmax_f16, short_softmax_f16,
    SHORT_TURNS normalize_f16, HALF_TURNS center_f16);
real!(bf16, 8: wide_softmax_bf16, shared_softmax_bf16, held_softmax_bf16, ragged_softmax_bf16, short_softmax_bf16,
    SHORT_TURNS normalize_bf16, HALF_TURNS center_bf16);
real!(f32, 4: wide_softmax_f32, shared_softmax_f32, held_softmax_f32, ragged_softmax_f32, short_softmax_f32,
    HALF_TURNS normalize_f32, SHORT_TURNS short_center_f32, REGISTER_TURNS center_f32);
real!(f64, 2: wide_softmax_f64, shared_softmax_f64, held_softmax_f64, ragged_softmax_f64, short_softmax_f64,
    HALF_TURNS normalize_f64, SHORT_TURNS short_center_f64, REGISTER_TURNS center_f64);

pub trait Rescales: Kernels {
    /// For one block, and at most `SHORT_TURNS` turns.
    const LONE_RESCALE: Kernel<Rescale<Self>>;
    /// For an array that fits their registers.
    const HELD_RESCALE: BySize<Rescale<Self>>;
    /// For any other. It holds `HALF_TURNS` turns.
    const RESCALE: Kernel<Rescale<Self>>;
}

type Rescale<T> = (Input<T>, <T as Kernels>::Runs, u64);

impl Element for f32 {}

impl Rescales for f32 {
    const LONE_RESCALE: Kernel<Rescale<Self>> = lone_rescale_f32();
    const HELD_RESCALE: BySize<Rescale<Self>> = &[
        (1, tiny_rescale_f32()),
        (SHORT_TURNS, short_rescale_f32()),
        (HALF_TURNS, rescale_f32()),
        (REGISTER_TURNS, full_rescale_f32()),
    ];
    const RESCALE: Kernel<Rescale<Self>> = rescale_f32();
}

impl Element for f64 {}

impl Rescales for f64 {
    const LONE_RESCALE: Kernel<Rescale<Self>> = lone_rescale_f64();
    const HELD_RESCALE: BySize<Rescale<Self>> =
        &[(1, tiny_rescale_f64()), (SHORT_TURNS, short_rescale_f64())];
    const RESCALE: Kernel<Rescale<Self>> = rescale_f64();
}

pub trait Cumsum: Pod {
    type Total: Pod;
    const CUMSUM: Running<Self, Self::Total>;
    const HELD_CUMSUM: Held<Self>;
}

type Running<T, Total> = Kernel<(Input<T>, Global<T>, usize, u32, Global<Total>)>;

macro_rules! summands {
    ($($type:ty: $cumsum:ident $held:ident),*) => {$(
        impl Summand for $type {}

        impl Cumsum for $type {
            type Total = <$type as Term>::Total;
            const CUMSUM: Running<Self, <Self as Cumsum>::Total> = $cumsum();
            const HELD_CUMSUM: Held<Self> = $held();
        }
    )*};
}

summands! {
    f16: cumsum_f16 held_cumsum_f16,
    bf16: cumsum_bf16 held_cumsum_bf16,
    f32: cumsum_f32 held_cumsum_f32,
    f64: cumsum_f64 held_cumsum_f64,
    i64: cumsum_i64 held_cumsum_i64
}
