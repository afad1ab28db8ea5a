//! Another crate's memory, for which that crate keeps events, so as to order its uses across streams.

#![cfg_attr(not(feature = "cudarc"), allow(dead_code))]

use std::any::Any;

/// Whatever keeps another library's stream alive, and stands for it.
pub(crate) type Keeper = dyn Any + Send + Sync;

/// When, round a launch, its owner is told of a use.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Moment {
    /// The stream must wait for earlier uses.
    Before,
    /// Later uses must wait for the stream.
    After,
}

/// A borrow of such memory, with its type and its lifetime erased.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tracked {
    pub(crate) owner: *mut (),
    /// Whether a stream is of the owner's crate.
    pub(crate) knows: fn(&Keeper) -> bool,
    /// Tells the owner of a use on a stream that it knows. The borrow must still last.
    pub(crate) note: unsafe fn(*mut (), &Keeper, Moment),
}

// SAFETY: it is made only from a borrow of an owner that is `Send` and `Sync`, and `note` takes a lock
// round a mutable one.
unsafe impl Send for Tracked {}
// SAFETY: as above.
unsafe impl Sync for Tracked {}
