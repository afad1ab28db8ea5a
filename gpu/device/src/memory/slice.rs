//! Elements of global or shared memory, one at a time.

use super::{Extent, Index, Memory, atomic::Atomic};
use crate::{
    instr::{
        self, Constant, GlobalSpace, Guarded, LastUse, Order, Plain, Region, Selects, Site, Space,
        unit_for,
    },
    ops::Scalar,
};
use bytemuck::Pod;
use core::marker::PhantomData;

/// A kernel parameter: a buffer that nobody writes during the launch. The host passes `&buffer`. Its methods are those
/// of [`Slice`] that read.
pub type Input<T> = Slice<T, Constant>;

/// A kernel parameter: a buffer that any thread writes, and any thread reads after a barrier. The
/// host passes `&mut buffer`. Its methods are those of [`Slice`].
pub type Global<T> = Slice<T, GlobalSpace>;

/// Elements in global or shared memory, of the kind `M`. Any thread calls any method alone.
///
/// Where threads write, [`get`](Self::get) and [`set`](Self::set) are relaxed atomics underneath, so no copy in a
/// register or in the L1 cache outlives a barrier, and a missing barrier gives a stale value (or, for an
/// element of several words, a mix of values) rather than undefined behaviour. The simulator
/// reports it as a race. For accesses that are meant to race, use [`atomic`](Self::atomic).
#[repr(transparent)]
#[derive(Clone, Copy, Debug)]
pub struct Slice<T, M: Memory>(pub(crate) Extent<T>, PhantomData<M>);

#[cfg_attr(gpu, inlined)]
impl<T: Pod, M: Memory> Slice<T, M> {
    /// Whether a write may race with its loads.
    pub(super) const IS_GUARDED: bool = matches!(M::Load::VALUE, Order::Guarded);

    /// One width for every access to an element, as races of mixed sizes are undefined. Shared
    /// arrays start on 16 bytes, so there the element's size decides.
    pub(super) const UNIT: usize = match <M::Space as Selects<Region>>::VALUE {
        Region::Global => Extent::<T>::UNIT,
        _ => unit_for(size_of::<T>()),
    };

    /// How many elements one instruction reaches: 1, 2, 4 or 8. If guarded, each is an access of that width.
    pub(crate) const VECTOR: usize = match size_of::<T>() {
        1 | 2 if !Self::IS_GUARDED => 8,
        size if Self::IS_GUARDED && size != Self::UNIT => 1,
        2 | 4 => 4,
        8 => 2,
        _ => 1,
    };

    pub(crate) const fn new(extent: Extent<T>) -> Self {
        Self(extent, PhantomData)
    }

    pub(crate) fn at(address: u64, len: usize) -> Self {
        Self::new(Extent::new(address, len))
    }

    /// The number of elements.
    pub fn len(self) -> usize {
        self.0.len
    }

    /// Whether there are none.
    pub fn is_empty(self) -> bool {
        self.0.len == 0
    }

    /// The `len` elements from `start`.
    ///
    /// # Panics
    /// If they are out of bounds.
    #[track_caller]
    pub fn part(self, start: impl Index, len: impl Index) -> Self {
        Self::new(self.0.part(start.to_usize(), len.to_usize()))
    }

    /// Row `row`, where the elements are rows of `width`.
    ///
    /// # Panics
    /// If it is out of bounds.
    #[track_caller]
    pub fn row(self, row: impl Index, width: impl Index) -> Self {
        Self::new(self.0.row(row.to_usize(), width.to_usize()))
    }

    /// Element `index`. Orders nothing.
    ///
    /// # Panics
    /// If it is out of bounds.
    #[track_caller]
    pub fn get(self, index: impl Index) -> T {
        let _at = instr::attribute(Site::here("get"));
        // SAFETY: in bounds and aligned. Either nobody writes, or safe accesses are all atomic, of one size and scope.
        unsafe { instr::read::<T, M::Space, M::Get>(self.0.checked(index.to_usize()), Self::UNIT) }
    }

    /// As [`get`](Self::get), by a load that stays where it is written.
    ///
    /// # Safety
    /// The element is in bounds.
    pub(crate) unsafe fn one(self, index: usize) -> T {
        // SAFETY: the caller's contract, and as in `get`.
        unsafe { instr::read::<T, M::Space, M::Load>(self.0.address_of(index), Self::UNIT) }
    }
}

#[cfg_attr(gpu, inlined)]
impl<T: Pod, M: Space> Slice<T, M> {
    /// Writes element `index`. Orders nothing.
    ///
    /// # Panics
    /// If it is out of bounds.
    #[track_caller]
    pub fn set(self, index: impl Index, value: T) {
        let _at = instr::attribute(Site::here("set"));
        // SAFETY: in bounds and aligned. Safe accesses are all atomic, of one size and scope.
        unsafe {
            instr::write::<T, M, Guarded>(self.0.checked(index.to_usize()), Self::UNIT, value)
        }
    }

    /// # Safety
    /// The element is in bounds.
    pub(crate) unsafe fn set_unchecked(self, index: usize, value: T) {
        // SAFETY: the caller's contract, and the access is that of `set`.
        unsafe { instr::write::<T, M, Guarded>(self.0.address_of(index), Self::UNIT, value) }
    }

    /// Element `index`, as an atomic among all the threads that can reach it.
    ///
    /// # Panics
    /// If it is out of bounds.
    #[track_caller]
    pub fn atomic(self, index: impl Index) -> Atomic<T, M, M::Scope>
    where
        T: Scalar,
    {
        // SAFETY: in bounds and aligned. Safe accesses are all atomic, of one size and scope.
        unsafe { Atomic::at(self.0.checked(index.to_usize())) }
    }
}

impl<T: Pod, M: Memory<Space = GlobalSpace>> Slice<T, M> {
    /// Starts bringing element `index`, and the 128 bytes around it, to the L2 cache. Past the end it does
    /// nothing.
    #[cfg_attr(gpu, inline(always))]
    pub fn prefetch(self, index: impl Index) {
        let index = index.to_usize();
        if index < self.len() {
            instr::prefetch(self.0.address_of(index));
        }
    }
}

impl<T: Pod> Input<T> {
    /// The same elements, for loads of what the kernel will not read again. The caches drop that first, which leaves
    /// their room to the output.
    #[cfg_attr(gpu, inline(always))]
    pub fn once(self) -> Slice<T, LastUse> {
        Slice::new(self.0)
    }
}

impl<T: Pod> Global<T> {
    /// The same elements, for plain loads, which take 16 bytes of any type.
    ///
    /// # Safety
    /// Every write to an element is ordered before or after each load of it through the result.
    #[cfg_attr(gpu, inline(always))]
    pub unsafe fn plain(self) -> Slice<T, Plain> {
        Slice::new(self.0)
    }
}
