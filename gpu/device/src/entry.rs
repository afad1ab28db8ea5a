//! What `#[kernel]` expands to, and the description that a launcher takes.

use crate::{
    abi::{Launch, Tape},
    instr::{Sole, position},
    memory::{Extent, Global, Input, Outbox, Output, Shared, Slice},
    patterns::{
        last_block::LastBlock,
        pipeline::{Pipeline, TileOutput},
    },
    protocols::tickets::Tickets,
    scopes::{
        block::Block,
        cluster::{Cluster, ClusterShared},
        grid::Grid,
        mbarrier::Mbarriers,
    },
    wait::recorder,
};
use bytemuck::Pod;
use core::marker::PhantomData;

/// Seals [`Param`]. Only this crate and `#[parameters]` implement it.
pub mod sealed {
    /// The seal.
    ///
    /// # Safety
    /// The type has the same layout on the host and on a card, and its `Kind` describes it.
    pub unsafe trait Param {}
}

/// A type that the host can pass to a kernel: [`Input`], [`Output`], [`Global`], a struct of them with
/// [`#[parameters]`](crate::parameters), or a `Pod` value aligned to at most 8 bytes (the back ends lay out wider alignments differently).
#[diagnostic::on_unimplemented(
    message = "a kernel cannot take a parameter of type `{Self}`",
    note = "take a buffer as `Input<T>`, `Output<T>` or `Global<T>`, a value as a `Pod` type, and several of either in a `#[parameters]` struct"
)]
pub trait Param: sealed::Param + Copy + 'static {
    /// [`ByValue`], [`Read`] or [`Written`]: what the launcher needs of the argument.
    #[doc(hidden)]
    type Kind;
    /// The value, or the buffer's element.
    #[doc(hidden)]
    type Content;
    /// For a struct, a hash of its fields' layouts.
    #[doc(hidden)]
    const FIELDS: u32 = 0;
}

/// The argument is the value.
pub struct ByValue;
/// The argument is a buffer that the kernel reads.
pub struct Read;
/// The argument is a buffer that the kernel may write.
pub struct Written;
/// The argument is host memory that the kernel writes.
pub struct Sent;
/// The argument is a tuple, with one for each field.
pub struct Fields;

/// A [`Param`] that `#[parameters]` made.
pub trait StructParam: Param {
    /// The types of its fields.
    type Tuple;
    /// Their names.
    const NAMES: &'static [&'static str];

    /// The struct with these fields.
    fn from_fields(fields: Self::Tuple) -> Self;
}

// SAFETY: a `Pod` type has a defined layout, and any value.
unsafe impl<T: Pod> sealed::Param for T {}
impl<T: Pod> Param for T {
    type Kind = ByValue;
    type Content = T;
}

/// A [`Param`] that is a buffer. Not a stable interface.
#[doc(hidden)]
pub trait BufferParam: Param {
    type Element: Pod;
    const USE: BufferUse;

    /// # Safety
    /// The elements are aligned, and stay valid and untouched by others during the launch.
    unsafe fn from_raw_parts(address: u64, len: usize) -> Self;
}

/// How a kernel uses a buffer.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BufferUse {
    Input,
    Output,
    Global,
}

macro_rules! buffer_param {
    ([$($generics:tt)*] $type:ty, $use:ident, $kind:ident, $new:expr) => {
        // SAFETY: it is a `Extent`, which is `repr(C)`.
        unsafe impl<T: Pod, $($generics)*> sealed::Param for $type {}
        impl<T: Pod, $($generics)*> Param for $type {
            type Kind = $kind;
            type Content = T;
        }
        impl<T: Pod, $($generics)*> BufferParam for $type {
            type Element = T;
            const USE: BufferUse = BufferUse::$use;

            unsafe fn from_raw_parts(address: u64, len: usize) -> Self {
                $new(Extent::new(address, len))
            }
        }
    };
}

buffer_param!([] Input<T>, Input, Read, Slice::new);
buffer_param!([const RUN: usize] Output<T, RUN>, Output, Written, Output);
buffer_param!([] TileOutput<T>, Output, Written, TileOutput);
buffer_param!([] Global<T>, Global, Written, Slice::new);

// SAFETY: it is a `Extent`, which is `repr(C)`.
unsafe impl sealed::Param for Outbox {}
impl Param for Outbox {
    type Kind = Sent;
    type Content = u32;
}
impl BufferParam for Outbox {
    type Element = u32;
    const USE: BufferUse = BufferUse::Global;

    unsafe fn from_raw_parts(address: u64, len: usize) -> Self {
        Self(Extent::new(address, len))
    }
}

/// A kernel's name and the tuple `P` of its parameters, for a launcher. On the host,
/// [`#[kernel]`](crate::kernel) turns `fn name` into a function that returns this.
#[derive(Clone, Copy, Debug)]
pub struct Kernel<P> {
    name: &'static str,
    parameters: &'static [&'static str],
    max_threads: u32,
    threads: Option<u32>,
    cooperative: bool,
    min_arch: u32,
    signature: Option<u32>,
    thread: Option<unsafe fn(Launch, P)>,
    timeline: Option<&'static str>,
    shared_arrays: usize,
    origin: Option<Origin>,
}

/// A package's name, and its cargo features in this build.
type Origin = (&'static str, &'static [&'static str]);

impl<P> Kernel<P> {
    /// The name of its entry in the PTX.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// The most threads in a block, by its launch bounds.
    pub const fn max_threads(&self) -> u32 {
        self.max_threads
    }

    /// The threads in a block unless the launcher sets another number, if the kernel gives one.
    pub const fn threads(&self) -> Option<u32> {
        self.threads
    }

    /// Whether its blocks wait for each other, and so must all be resident at once.
    pub const fn is_cooperative(&self) -> bool {
        self.cooperative
    }

    /// The oldest architecture that it runs on: 90 is sm_90.
    pub const fn min_arch(&self) -> u32 {
        self.min_arch
    }

    /// The names of the parameters that the host passes, if `#[kernel]` made it.
    #[doc(hidden)]
    pub const fn parameters(&self) -> &'static [&'static str] {
        self.parameters
    }

    /// The hash that its entry's mark carries, if `#[kernel]` made it.
    #[doc(hidden)]
    pub const fn signature(&self) -> Option<u32> {
        self.signature
    }

    /// One thread of it, for the simulator.
    #[doc(hidden)]
    pub const fn thread(&self) -> Option<unsafe fn(Launch, P)> {
        self.thread
    }

    /// Describes an entry that `#[kernel]` did not make. It is launched cooperatively, and runs on
    /// a GPU only.
    ///
    /// # Safety
    /// In every module where it is looked up, the entry `name` takes a [`Launch`] and then the
    /// members of `P`, and keeps the [kernel contract](crate#the-kernel-contract).
    pub const unsafe fn foreign(name: &'static str) -> Self {
        Self {
            name,
            parameters: &[],
            max_threads: 1024,
            threads: None,
            cooperative: true,
            min_arch: 75,
            signature: None,
            thread: None,
            timeline: None,
            shared_arrays: 0,
            origin: None,
        }
    }

    /// # Safety
    /// Only `#[kernel]` calls this.
    #[doc(hidden)]
    pub const unsafe fn generated(
        name: &'static str,
        parameters: &'static [&'static str],
        (max_threads, threads): (u32, Option<u32>),
        cooperative: bool,
        min_arch: u32,
        signature: u32,
        thread: unsafe fn(Launch, P),
    ) -> Self {
        // SAFETY: `#[kernel]` has made such an entry.
        let (base, signature, thread) =
            (unsafe { Self::foreign(name) }, Some(signature), Some(thread));
        Self { parameters, max_threads, threads, cooperative, min_arch, signature, thread, ..base }
    }

    /// The same kernel, with its [`timeline`](Self::timeline), [`shared_arrays`](Self::shared_arrays) and
    /// [`origin`](Self::origin).
    ///
    /// # Safety
    /// Only `#[kernel]` calls this.
    #[doc(hidden)]
    pub const unsafe fn with(
        self,
        timeline: Option<&'static str>,
        shared_arrays: usize,
        origin: Option<Origin>,
    ) -> Self {
        Self { timeline, shared_arrays, origin, ..self }
    }

    /// The name of the same kernel's entry that records a timeline, if there is one.
    #[doc(hidden)]
    pub const fn timeline(&self) -> Option<&'static str> {
        self.timeline
    }

    /// The bytes of static shared memory that its parameters declare, for the simulator.
    #[doc(hidden)]
    pub const fn shared_arrays(&self) -> usize {
        self.shared_arrays
    }

    /// Its package, to compare with the one that the PTX was compiled from.
    #[doc(hidden)]
    pub const fn origin(&self) -> Option<Origin> {
        self.origin
    }
}

/// A parameter that declares static shared memory.
pub trait Declares {
    /// How much. Each array starts on 16 bytes.
    const BYTES: usize;
}

impl<T, const N: usize, const M: usize, const L: usize> Declares for Shared<T, N, M, L> {
    const BYTES: usize = size_of::<[[[T; N]; M]; L]>().next_multiple_of(16);
}

impl<T, const N: usize> Declares for ClusterShared<T, N> {
    const BYTES: usize = Shared::<T, N>::BYTES;
}

impl<const N: usize> Declares for Mbarriers<N> {
    const BYTES: usize = Shared::<u64, N>::BYTES;
}

impl Declares for Cluster {
    const BYTES: usize = Sole::ClusterTotals.bytes();
}

impl<T, const STAGES: usize> Declares for Pipeline<T, STAGES> {
    const BYTES: usize = Sole::PipelineBarriers.bytes() + Sole::PipelineLabels.bytes();
}

impl<D: Declares> Declares for &D {
    const BYTES: usize = D::BYTES;
}

impl<D: Declares> Declares for &mut D {
    const BYTES: usize = D::BYTES;
}

/// Compiles only if `P` can be a kernel's parameter.
pub const fn check_param<P: Param>() {
    assert!(size_of::<P>() > 0, "a kernel's parameter cannot be empty");
    assert!(align_of::<P>() <= 8, "a kernel's parameter is aligned to at most 8 bytes");
}

/// Tells the primitive numbers apart, where `T` is known: an inherent constant comes before a trait's.
pub struct Probe<T>(PhantomData<T>);

/// Every other type.
pub trait Opaque {
    /// Which primitive it is.
    const PRIMITIVE: u32 = 0;
}

impl<T> Opaque for Probe<T> {}

macro_rules! primitives {
    ($($number:literal: $($type:ty),*;)*) => {$($(
        impl Probe<$type> {
            /// Which kind of primitive it is.
            pub const PRIMITIVE: u32 = $number;
        }
    )*)*};
}

primitives! {
    1: u8, u16, u32, u64, u128, usize;
    2: i8, i16, i32, i64, i128, isize;
    3: f32, f64;
}

/// Adds the layout of a parameter to the hash of a signature. One spelling can mean different types on the
/// host and on the card, under different cargo features.
pub const fn with_layout<P: Param>(mut hash: u32, primitive: u32) -> u32 {
    let facts = [
        size_of::<P>(),
        size_of::<P::Content>(),
        align_of::<P::Content>(),
        primitive as usize,
        P::FIELDS as usize,
    ];
    let mut index = 0;
    while index < facts.len() {
        hash = (hash ^ facts[index] as u32).wrapping_mul(0x0100_0193);
        index += 1;
    }
    hash
}

/// Leaves the entry's signature and launch bounds in its PTX, and tells the compiler how far a thread's rank can go,
/// which settles many a bounds check.
///
/// # Safety
/// The block has at most `THREADS` threads, unless that is zero.
#[inline(always)]
pub unsafe fn mark<const SIGNATURE: u32, const THREADS: u32, const BLOCKS: u32>() {
    if cfg!(gpu) {
        let most = if THREADS == 0 { 1024 } else { THREADS };
        // SAFETY: the caller's contract, and no card has a larger block.
        unsafe {
            core::hint::assert_unchecked(position::thread() < most);
            core::hint::assert_unchecked(position::threads().wrapping_sub(1) < most);
        }
    }
    crate::instr::mark_entry::<SIGNATURE, THREADS, BLOCKS>();
}

/// The grid, for a kernel that states this `min_blocks`. One that asks for a whole multiprocessor has no large grid, so is spared the
/// code for two levels.
///
/// # Safety
/// As for [`Grid::new`], with the result of [`block`].
#[inline(always)]
pub unsafe fn grid<const BLOCKS: u32>(mut launch: Launch, block: Block) -> Grid {
    if BLOCKS == 1 {
        launch.method.relay_words = 0;
    }
    // SAFETY: the caller's contract.
    unsafe { Grid::with_block(launch, block) }
}

/// The launch as an entry sees it. Unless that `RECORDS`, the compiler then knows that there is no timeline.
#[inline(always)]
pub fn launch<const RECORDS: bool>(mut launch: Launch) -> Launch {
    crate::instr::mark_layout(launch.method.layout());
    let timeline = match launch.timeline {
        _ if !RECORDS => Tape::NONE,
        // On a card, such an entry always has a tape. Once the compiler knows it, the recorder's tests go.
        tape if cfg!(gpu) => Tape { address: tape.address.max(1), ..tape },
        tape => tape,
    };
    Launch { timeline, ..launch }
}

/// Makes the timeline ready. Every thread calls it, after the entry has declared its shared arrays.
#[inline(always)]
pub fn rewind(launch: Launch) {
    recorder::rewind(launch.timeline);
}

/// The entry's first handle. Making it takes no branch.
///
/// # Safety
/// As for [`Block::new`]. Unless it `WAITS`, the kernel keeps the promise of `waits_itself`.
#[inline(always)]
pub unsafe fn block<const WAITS: bool>(launch: Launch) -> Block {
    Block::declare::<WAITS>(launch)
}

/// Counts a block that has forgotten its `LastBlock` or its `Tasks`, which would spoil later launches.
///
/// # Safety
/// Every thread calls it at the end of the entry, which says whether it made each of the two.
#[inline(always)]
pub unsafe fn end<const LAST_BLOCK: bool, const TASKS: bool>(launch: Launch) {
    // SAFETY: the caller's contract.
    unsafe {
        if LAST_BLOCK {
            LastBlock::settle(launch);
        }
        if TASKS {
            Tickets::settle(&launch);
        }
    }
}

/// Declares a kernel's entry in the way of the back end in use.
#[cfg(all(gpu, not(feature = "nvvm")))]
#[doc(hidden)]
#[macro_export]
macro_rules! __declare_entry {
    ($(#[$attribute:meta])* $visibility:vis fn $name:ident $params:tt $body:block) => {
        $(#[$attribute])*
        #[unsafe(no_mangle)]
        $visibility unsafe extern "ptx-kernel" fn $name $params $body
    };
}

/// Declares a kernel's entry in the way of the back end in use.
#[cfg(all(gpu, feature = "nvvm"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __declare_entry {
    ($(#[$attribute:meta])* $visibility:vis fn $name:ident $params:tt $body:block) => {
        $(#[$attribute])*
        #[$crate::__entry::cuda_std_kernel]
        $visibility unsafe fn $name $params $body
    };
}

#[cfg(feature = "nvvm")]
pub use cuda_std::kernel as cuda_std_kernel;

/// Keeps an entry out of the PTX for architectures older than the first argument.
#[cfg(sm_90)]
#[doc(hidden)]
#[macro_export]
macro_rules! __from_architecture {
    ($oldest:tt, $($entry:tt)*) => { $($entry)* };
}

#[cfg(all(sm_80, not(sm_90)))]
#[doc(hidden)]
#[macro_export]
macro_rules! __from_architecture {
    (90, $($entry:tt)*) => {};
    ($oldest:tt, $($entry:tt)*) => { $($entry)* };
}

#[cfg(not(sm_80))]
#[doc(hidden)]
#[macro_export]
macro_rules! __from_architecture {
    (75, $($entry:tt)*) => { $($entry)* };
    ($oldest:tt, $($entry:tt)*) => {};
}
