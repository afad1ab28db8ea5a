//! The kinds of memory that a [`Slice`](super::Slice) can be.

use crate::instr::{
    Constant, GlobalSpace, Guarded, LastUse, Movable, Order, Plain, Selects, SharedSpace, Space,
};
use core::marker::PhantomData;

/// Where a [`Slice`](super::Slice) lives, and how it is loaded. Any can be read. One that is a [`Space`] can be written
/// too.
pub trait Memory: Sealed + Copy {
    #[doc(hidden)]
    type Space: Space;
    /// The order of a run's loads,
    #[doc(hidden)]
    type Load: Selects<Order>;
    /// and of a single element's.
    #[doc(hidden)]
    type Get: Selects<Order>;
}

/// Seals [`Memory`].
pub trait Sealed {}

impl<M: Space> Sealed for M {}

impl<M: Space> Memory for M {
    type Space = M;
    type Load = Guarded;
    type Get = Guarded;
}

/// The shared memory of a pipeline's [`Tile`](crate::pipeline::Tile), which can be read for as long as that is held.
#[derive(Clone, Copy, Debug)]
pub struct InTile<'tile>(PhantomData<&'tile ()>);

macro_rules! read_only {
    ($($kind:ty: $space:ty, $load:ty, $get:ty;)*) => {$(
        impl Sealed for $kind {}

        impl Memory for $kind {
            type Space = $space;
            type Load = $load;
            type Get = $get;
        }
    )*};
}

read_only! {
    Constant: GlobalSpace, Constant, Movable;
    LastUse: GlobalSpace, LastUse, LastUse;
    Plain: GlobalSpace, Plain, Plain;
    InTile<'_>: SharedSpace, Guarded, Guarded;
}
