//! Scoped atomics and fences. Those in `core` lose their ordering on this target.

use crate::{
    instr::{
        self, Arithmetic, AtomicScope, FenceOrdering, GlobalSpace, GpuScope, LoadOrdering, Number,
        Ordering, Relaxed, Site, Space, StoreOrdering, SystemScope, Update, position,
    },
    ops::{Integer, Scalar},
};
use core::marker::PhantomData;

/// One number in the space `M`, accessed atomically among the threads of the scope `S`. Made by
/// [`Slice::atomic`](crate::Slice::atomic). Any thread calls any method alone; each orders what its
/// ordering argument says, among the threads of `S`.
///
/// Integers wrap. Minimum and maximum follow the NaN rule of [`Min`](crate::Min) and
/// [`Max`](crate::Max). Adding `f32` in global memory flushes subnormal values to zero.
#[derive(Clone, Copy, Debug)]
pub struct Atomic<T, M: Space = GlobalSpace, S: AtomicScope = GpuScope> {
    address: u64,
    kind: PhantomData<(*mut T, M, S)>,
}

macro_rules! arithmetic {
    ($($quiet:ident, $fetch:ident: $arithmetic:ident, $does:literal;)*) => {$(
        #[doc = concat!($does, ", without waiting for the old value.")]
        #[cfg_attr(gpu, inline(always))]
        #[track_caller]
        pub fn $quiet<O: StoreOrdering>(self, value: T, _: O) {
            let _at = instr::attribute(Site::here(stringify!($quiet)));
            self.combine::<O>(Arithmetic::$arithmetic, value);
        }

        #[doc = concat!($does, ", and returns the old value.")]
        #[cfg_attr(gpu, inline(always))]
        #[track_caller]
        pub fn $fetch<O: Ordering>(self, value: T, _: O) -> T {
            let _at = instr::attribute(Site::here(stringify!($fetch)));
            self.fetch::<O>(Arithmetic::$arithmetic, value)
        }
    )*};
}

#[cfg_attr(gpu, inlined)]
impl<T: Scalar, M: Space, S: AtomicScope> Atomic<T, M, S> {
    /// The number at `address` in the space `M`.
    ///
    /// # Safety
    /// The address is aligned and writable while the handle is used. Any access that races with
    /// one of the handle's is atomic and of the same size, and each one's scope holds the other's
    /// thread.
    pub unsafe fn at(address: u64) -> Self {
        Self { address, kind: PhantomData }
    }

    /// The same number, ordered with the host and other cards too.
    pub fn system_wide(self) -> Atomic<T, M, SystemScope> {
        // SAFETY: the new scope holds every thread that the old one does.
        unsafe { Atomic::at(self.address) }
    }

    /// The same number in another scope. A narrower one is faster to order.
    ///
    /// # Safety
    /// Every thread whose accesses race with the new handle's is within `scope` of the caller.
    pub unsafe fn within<N: AtomicScope>(self, _scope: N) -> Atomic<T, M, N> {
        // SAFETY: the caller's contract.
        unsafe { Atomic::at(self.address) }
    }

    /// Reads the number.
    #[track_caller]
    pub fn load<O: LoadOrdering>(self, _: O) -> T {
        let _at = instr::attribute(Site::here("load"));
        self.read::<O>()
    }

    /// Writes the number.
    #[track_caller]
    pub fn store<O: StoreOrdering>(self, value: T, _: O) {
        let _at = instr::attribute(Site::here("store"));
        self.write::<O>(value);
    }

    arithmetic! {
        add, fetch_add: Add, "Adds `value`";
        min, fetch_min: Min, "Lowers the number to at most `value`";
        max, fetch_max: Max, "Raises the number to at least `value`";
    }

    /// Writes `value`, and returns the old value.
    #[track_caller]
    pub fn exchange<O: Ordering>(self, value: T, _: O) -> T {
        let _at = instr::attribute(Site::here("exchange"));
        self.update::<O>(Update::Exchange, value)
    }

    /// Writes `new` if the number has the bits of `expected`. Returns the old value: `Ok` if it was
    /// replaced, `Err` if not. A failure releases nothing.
    #[track_caller]
    pub fn compare_exchange<O: Ordering>(self, expected: T, new: T, _: O) -> Result<T, T> {
        let _at = instr::attribute(Site::here("compare_exchange"));
        self.replace::<O>(expected, new)
    }
}

impl<T: Integer, M: Space, S: AtomicScope> Atomic<T, M, S> {
    arithmetic! {
        and, fetch_and: And, "Clears the bits that `value` lacks";
        or, fetch_or: Or, "Sets the bits of `value`";
        xor, fetch_xor: Xor, "Flips the bits of `value`";
    }
}

/// The same operations for the crate's own protocols, which keep the site of the user's call.
#[cfg_attr(gpu, inlined)]
impl<T: Scalar, M: Space, S: AtomicScope> Atomic<T, M, S> {
    pub(crate) fn address(self) -> u64 {
        self.address
    }

    #[cfg_attr(not(gpu), track_caller)]
    pub(crate) fn read<O: LoadOrdering>(self) -> T {
        // SAFETY: the contract of `at`.
        T::from_word(unsafe { instr::load::<M, O, S>(self.address, size_of::<T>()) }[0])
    }

    #[cfg_attr(not(gpu), track_caller)]
    pub(crate) fn write<O: StoreOrdering>(self, value: T) {
        // SAFETY: the contract of `at`.
        unsafe { instr::store::<M, O, S>(self.address, size_of::<T>(), [value.into_word(), 0]) };
    }

    #[cfg_attr(not(gpu), track_caller)]
    pub(crate) fn update<O: Ordering>(self, update: Update, value: T) -> T {
        // SAFETY: the contract of `at`.
        T::from_word(unsafe {
            instr::update::<M, O, S>(self.address, update, T::NUMBER, value.into_word())
        })
    }

    #[cfg_attr(not(gpu), track_caller)]
    pub(crate) fn replace<O: Ordering>(self, expected: T, new: T) -> Result<T, T> {
        let old = self.update::<O>(Update::CompareExchange(expected.into_word()), new);
        if old.into_word() == expected.into_word() { Ok(old) } else { Err(old) }
    }

    #[cfg_attr(not(gpu), track_caller)]
    pub(crate) fn combine<O: StoreOrdering>(self, arithmetic: Arithmetic, value: T) {
        if has_instruction(arithmetic, T::NUMBER) {
            let bits = value.into_word();
            // SAFETY: the contract of `at`.
            unsafe { instr::combine::<M, O, S>(self.address, arithmetic, T::NUMBER, bits) };
        } else {
            self.fetch::<O>(arithmetic, value);
        }
    }

    /// The same number, for a lane that updates it alone. Where ptxas sees that a warp's lanes have one address, it
    /// adds up their operands first, which takes a dozen instructions.
    pub(crate) fn of_one_lane(self) -> Self {
        let lane = position::thread();
        // Of two neighbouring numbers, one is even.
        let zero = lane & instr::opaque(lane + 1) & 1;
        Self { address: self.address + u64::from(zero), ..self }
    }

    #[cfg_attr(not(gpu), track_caller)]
    pub(crate) fn fetch<O: Ordering>(self, arithmetic: Arithmetic, value: T) -> T {
        if has_instruction(arithmetic, T::NUMBER) {
            return self.update::<O>(Update::Combine(arithmetic), value);
        }
        // Relaxed: only a guess, which the exchange checks.
        let mut old = self.read::<Relaxed>();
        while let Err(seen) = self.replace::<O>(old, old.apply(arithmetic, value)) {
            old = seen;
        }
        old
    }
}

#[cfg_attr(gpu, inline(always))]
fn has_instruction(arithmetic: Arithmetic, number: Number) -> bool {
    matches!(arithmetic, Arithmetic::Add) || !matches!(number, Number::F32 | Number::F64)
}

/// Gives the caller's relaxed accesses an ordering among the threads of `scope`: an acquire for the
/// atomic reads before the fence, a release for the atomic writes after it. Any thread calls it
/// alone. [`Atomic::add`] and the others that return nothing do not read, so no fence makes them acquire.
#[cfg_attr(gpu, inline(always))]
#[track_caller]
pub fn fence<O: FenceOrdering, S: AtomicScope>(_ordering: O, _scope: S) {
    instr::fence::<O, S>();
}
