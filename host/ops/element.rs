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
    const NORMALIZE: BySize<Counted<Self>>;
    const LONE_CENTER: Lone<Self>;
    const LONE_NORMALIZE: Lone<Self>;
    const SOFTMAX: Softmax<Self>;
}

/// The kernels of softmax, from the narrowest rows to the widest.
pub struct Softmax<T: Pod> {
    pub(crate) tiny: Held<T>,
    pub(crate) narrow: Narrow<T>,
    pub(crate) pair: Held<T>,
    pub(crate) short: Held<T>,
    pub(crate) held: Held<T>,
    pub(crate) shared: Kernel<Wide<T>>,
    pub(crate) wide: Kernel<Wide<T>>,
    pub(crate) wave: Kernel<Waves<T>>,
}

pub type Counted<T> = (Input<T>, <T as Kernels>::Runs, Count);
pub type Lone<T> = Kernel<(Input<T>, Global<T>, Count)>;
pub type Held<T> = Kernel<(Input<T>, Global<T>, u32)>;
pub type Narrow<T> = Kernel<(Input<T>, Global<T>, u32, u32)>;
pub type Waves<T> = (Input<T>, Global<T>, u32, Deal, u32);
pub type Wide<T> = (Input<T>, Global<T>, usize, Deal);

macro_rules! real {
    ($type:ty, $run:literal:
     $tiny:ident, $narrow:ident, $pair:ident, $short:ident, $in_runs:ident, $wave:ident, $shared:ident, $wide:ident;
     $lone_normalize:ident, $held:ident $normalize:ident;
     $lone_center:ident, $($turns:ident $center:ident),*) => {
        impl Real for $type {}

        impl Kernels for $type {
            type Runs = Output<$type, $run>;
            const CENTER: BySize<Counted<Self>> = &[$(($turns, $center())),*];
            const NORMALIZE: BySize<Counted<Self>> = &[($held, $normalize())];
            const LONE_CENTER: Lone<Self> = $lone_center();
            const LONE_NORMALIZE: Lone<Self> = $lone_normalize();
            const SOFTMAX: Softmax<Self> = Softmax {
                tiny: $tiny(),
                narrow: $narrow(),
                pair: $pair(),
                short: $short(),
                held: $in_runs(),
                wave: $wave(),
                shared: $shared(),
                wide: $wide(),
            };
        }
    };
}

real!(f16, 8: tiny_softmax_f16, narrow_softmax_f16, pair_softmax_f16, short_softmax_f16, held_softmax_f16,
    wave_softmax_f16, shared_softmax_f16, wide_softmax_f16;
    lone_normalize_f16, SHORT_TURNS normalize_f16;
    lone_center_f16, HALF_TURNS center_f16);
real!(bf16, 8: tiny_softmax_bf16, narrow_softmax_bf16, pair_softmax_bf16, short_softmax_bf16, held_softmax_bf16,
    wave_softmax_bf16, shared_softmax_bf16, wide_softmax_bf16;
    lone_normalize_bf16, SHORT_TURNS normalize_bf16;
    lone_center_bf16, HALF_TURNS center_bf16);
real!(f32, 4: tiny_softmax_f32, narrow_softmax_f32, pair_softmax_f32, short_softmax_f32, held_softmax_f32,
    wave_softmax_f32, shared_softmax_f32, wide_softmax_f32;
    lone_normalize_f32, HALF_TURNS normalize_f32;
    lone_center_f32, SHORT_TURNS short_center_f32, REGISTER_TURNS center_f32);
real!(f64, 2: tiny_softmax_f64, narrow_softmax_f64, pair_softmax_f64, short_softmax_f64, held_softmax_f64,
    wave_softmax_f64, shared_softmax_f64, wide_softmax_f64;
    lone_normalize_f64, HALF_TURNS normalize_f64;
    lone_center_f64, SHORT_TURNS short_center_f64, REGISTER_TURNS center_f64);

pub trait Rescales: Kernels {
    /// For an array that fits their registers.
    const HELD_RESCALE: BySize<Rescale<Self>>;
    /// For any other. It holds `HALF_TURNS` turns.
    const RESCALE: Kernel<Rescale<Self>>;
}

type Rescale<T> = (Input<T>, <T as Kernels>::Runs, u64);

impl Element for f32 {}

impl Rescales for f32 {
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
    const HELD_RESCALE: BySize<Rescale<Self>> =
        &[(1, tiny_rescale_f64()), (SHORT_TURNS, short_rescale_f64())];
    const RESCALE: Kernel<Rescale<Self>> = rescale_f64();
}

pub trait Cumsum: Pod {
    type Total: Pod;
    const CUMSUM: Running<Self, Self::Total>;
    const NARROW_CUMSUM: Narrow<Self>;
    const HELD_CUMSUM: Held<Self>;
    const WALKED_CUMSUM: Held<Self>;
    /// With the turns that each takes at once.
    const SHARED_CUMSUM: [(usize, Stretched<Self>); 2];
}

type Stretched<T> = Kernel<(Input<T>, Global<T>, u32, Deal, u32)>;
type Running<T, Total> = Kernel<(Input<T>, Global<T>, usize, u32, Global<Total>)>;

macro_rules! summands {
    ($($type:ty: $cumsum:ident $narrow:ident $held:ident $walked:ident $shared:ident $long:ident),*) => {$(
        impl Summand for $type {}

        impl Cumsum for $type {
            type Total = <$type as Term>::Total;
            const CUMSUM: Running<Self, <Self as Cumsum>::Total> = $cumsum();
            const NARROW_CUMSUM: Narrow<Self> = $narrow();
            const HELD_CUMSUM: Held<Self> = $held();
            const WALKED_CUMSUM: Held<Self> = $walked();
            const SHARED_CUMSUM: [(usize, Stretched<Self>); 2] = [(1, $shared()), (long_turns(size_of::<Self>()), $long())];
        }
    )*};
}

summands! {
    f16: cumsum_f16 narrow_cumsum_f16 held_cumsum_f16 walked_cumsum_f16 shared_cumsum_f16 long_cumsum_f16,
    bf16: cumsum_bf16 narrow_cumsum_bf16 held_cumsum_bf16 walked_cumsum_bf16 shared_cumsum_bf16 long_cumsum_bf16,
    f32: cumsum_f32 narrow_cumsum_f32 held_cumsum_f32 walked_cumsum_f32 shared_cumsum_f32 long_cumsum_f32,
    f64: cumsum_f64 narrow_cumsum_f64 held_cumsum_f64 walked_cumsum_f64 shared_cumsum_f64 long_cumsum_f64,
    i64: cumsum_i64 narrow_cumsum_i64 held_cumsum_i64 walked_cumsum_i64 shared_cumsum_i64 long_cumsum_i64
}
