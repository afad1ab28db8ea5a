//! What `#[kernel]` and `panic_handler!` expand to, and the description that a launcher takes.

use crate::{Global, Input, Output, Slice, abi::Launch, scopes::memory::Span};
use bytemuck::Pod;

mod sealed {
    pub trait Param {}
}

/// A type that the host can pass to a kernel: [`Input`], [`Output`], [`Global`], or a `Pod` value
/// aligned to at most 8 bytes (the back ends lay out wider alignments differently).
#[diagnostic::on_unimplemented(
    message = "a kernel cannot take a parameter of type `{Self}`",
    note = "take a buffer as `Input<T>`, `Output<T>` or `Global<T>`, and a value as a `Pod` type"
)]
pub trait Param: sealed::Param + Copy + 'static {}

impl<T: Pod> sealed::Param for T {}
impl<T: Pod> Param for T {}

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
    ([$($generics:tt)*] $type:ty, $use:ident, $new:expr) => {
        impl<T: Pod, $($generics)*> sealed::Param for $type {}
        impl<T: Pod, $($generics)*> Param for $type {}
        impl<T: Pod, $($generics)*> BufferParam for $type {
            type Element = T;
            const USE: BufferUse = BufferUse::$use;

            unsafe fn from_raw_parts(address: u64, len: usize) -> Self {
                $new(Span::new(address, len))
            }
        }
    };
}

buffer_param!([] Input<T>, Input, Input);
buffer_param!([const RUN: usize] Output<T, RUN>, Output, Output);
buffer_param!([] Global<T>, Global, Slice::new);

/// A kernel's name and the tuple `P` of its parameters, for a launcher. On the host,
/// [`#[kernel]`](crate::kernel) turns `fn name` into a function that returns this.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Kernel<P> {
    /// The name of its entry in the PTX.
    pub name: &'static str,
    /// The most threads in a block.
    pub max_threads: u32,
    /// The hash that its entry's mark carries, if `#[kernel]` made it.
    #[doc(hidden)]
    pub signature: Option<u32>,
    /// One thread of it, for the simulator.
    #[doc(hidden)]
    pub thread: Option<unsafe fn(Launch, P)>,
}

impl<P> Kernel<P> {
    /// Describes an entry that `#[kernel]` did not make. It runs on a GPU only.
    ///
    /// # Safety
    /// In every module where it is looked up, the entry `name` takes a [`Launch`] and then the
    /// members of `P`, and keeps the [kernel contract](crate#the-kernel-contract).
    pub const unsafe fn foreign(name: &'static str) -> Self {
        Self { name, max_threads: 1024, signature: None, thread: None }
    }

    /// # Safety
    /// Only `#[kernel]` calls this.
    #[doc(hidden)]
    pub const unsafe fn generated(
        name: &'static str,
        max_threads: u32,
        signature: u32,
        thread: unsafe fn(Launch, P),
    ) -> Self {
        Self { name, max_threads, signature: Some(signature), thread: Some(thread) }
    }
}

/// Compiles only if `P` can be a kernel's parameter.
pub const fn check_param<P: Param>() {
    assert!(size_of::<P>() > 0, "a kernel's parameter cannot be empty");
    assert!(align_of::<P>() <= 8, "a kernel's parameter is aligned to at most 8 bytes");
}

/// Leaves the entry's signature and launch bounds in its PTX.
#[inline(always)]
pub fn mark<const SIGNATURE: u32, const THREADS: u32, const BLOCKS: u32>() {
    crate::instr::mark_entry::<SIGNATURE, THREADS, BLOCKS>();
}

#[cfg(gpu)]
pub use crate::scopes::grid::failure::panicked;

/// Defines the panic handler that rustc's own GPU target needs. Write it once in a kernel crate. It
/// expands to nothing on the host, and under rust-cuda, where `cuda_std` has the handler.
///
/// A thread that panics ends, the launch winds down, and the host gets an error with the source
/// line. The context stays usable.
#[macro_export]
macro_rules! panic_handler {
    () => {
        $crate::__on_builtin_gpu! {
            #[panic_handler]
            fn panic(info: &::core::panic::PanicInfo<'_>) -> ! {
                $crate::__entry::panicked(info)
            }
        }
    };
}

#[cfg(gpu)]
#[doc(hidden)]
#[macro_export]
macro_rules! __on_builtin_gpu {
    ($($item:tt)*) => { $($item)* };
}

#[cfg(not(gpu))]
#[doc(hidden)]
#[macro_export]
macro_rules! __on_builtin_gpu {
    ($($item:tt)*) => {};
}

/// Declares a kernel's entry in the way of the back end in use.
#[cfg(gpu)]
#[doc(hidden)]
#[macro_export]
macro_rules! __declare_entry {
    ($(#[$attribute:meta])* $visibility:vis fn $name:ident $params:tt $body:block) => {
        $(#[$attribute])*
        #[unsafe(no_mangle)]
        $visibility unsafe extern "ptx-kernel" fn $name $params $body
    };
}
