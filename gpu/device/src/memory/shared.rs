//! A block's shared memory. A kernel asks for it with a parameter, for which the host passes
//! nothing.

use super::Slice;
use crate::instr::{self, Register, SharedSpace};
use bytemuck::Pod;
use core::ops::Deref;

/// A kernel parameter: `N` elements of shared memory for each block, with the methods of [`Slice`].
/// They start with arbitrary values. A kernel's static arrays hold at most 45 KiB together.
///
/// An element of 16 bytes, such as `[f32; 4]`, is read and written by one instruction.
///
/// Rust allows no `{ K * B }` in the type of a generic kernel's parameter, so the length may be given as up to three
/// factors: `Shared<f32, K, B>` has `K · B` elements.
#[derive(Clone, Copy, Debug)]
pub struct Shared<T, const N: usize, const M: usize = 1, const L: usize = 1>(Slice<T, SharedSpace>);

/// A kernel parameter: as many elements of shared memory as the launch asked for, with the methods
/// of [`Slice`]. They start with arbitrary values. A kernel has at most one.
#[derive(Clone, Copy, Debug)]
pub struct DynamicShared<T>(Slice<T, SharedSpace>);

impl<T: Pod, const N: usize, const M: usize, const L: usize> Shared<T, N, M, L> {
    /// The array for a kernel that [`#[kernel]`](crate::kernel) did not make.
    ///
    /// # Safety
    /// Every thread calls this in the entry function, before any branch or loop, and so before
    /// [`Grid::new`](crate::Grid::new) and the other handles. The compiler may copy a later call, and each
    /// copy is another array, so the launcher refuses such a kernel.
    #[cfg_attr(gpu, inline(always))]
    pub unsafe fn new() -> Self {
        const { assert!(N * M * L > 0, "a shared array holds at least one element") };
        Self(Slice::at(instr::declare_flat::<T, [[[T; N]; M]; L]>(), N * M * L))
    }
}

impl<T: Pod> DynamicShared<T> {
    /// The array for a kernel that [`#[kernel]`](crate::kernel) did not make.
    ///
    /// # Safety
    /// The kernel reaches its dynamic shared memory through no other type.
    #[cfg_attr(gpu, inline(always))]
    pub unsafe fn new() -> Self {
        let bytes = instr::register(Register::DynamicSharedBytes) as usize;
        Self(Slice::at(instr::dynamic_shared::<T>(), bytes / size_of::<T>()))
    }
}

impl<T, const N: usize, const M: usize, const L: usize> Deref for Shared<T, N, M, L> {
    type Target = Slice<T, SharedSpace>;

    #[cfg_attr(gpu, inline(always))]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T> Deref for DynamicShared<T> {
    type Target = Slice<T, SharedSpace>;

    #[cfg_attr(gpu, inline(always))]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}
