//! Another crate's memory, for which that crate keeps events, so as to order its uses across streams.

#![cfg_attr(not(feature = "cudarc"), allow(dead_code))]

use crate::{ArgumentProblem, Result};
use std::any::Any;

/// Whatever keeps another library's stream alive, and stands for it.
pub(crate) type Keeper = dyn Any + Send + Sync;

/// When, round a launch, its owner is told of a use.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Moment {
    /// The stream must wait for earlier uses.
    Before,
    /// The launch outlasts the borrow, so later uses must wait for the stream.
    Left,
}

/// A borrow of such memory, with its type and its lifetime erased.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tracked {
    pub(crate) owner: *const (),
    /// Stands for the set of streams across which the owner orders its uses.
    pub(crate) family: *const (),
    /// That of a stream, if it is of the owner's crate.
    pub(crate) family_of: fn(&Keeper) -> Option<*const ()>,
    /// Tells the owner of a use on a stream of its family. The borrow must still last.
    pub(crate) note: unsafe fn(*const (), &Keeper, Moment) -> Result<()>,
    /// Whether, after [`Moment::Left`], every later use in safe code waits for the launch.
    pub(crate) holds_back: bool,
}

// SAFETY: it is made only from a borrow of an owner that is `Sync`, and `note` only shares that.
unsafe impl Send for Tracked {}
// SAFETY: as above.
unsafe impl Sync for Tracked {}

impl Tracked {
    /// Why it cannot be used on the stream that `keeper` stands for.
    pub(crate) fn problem(&self, keeper: Option<&Keeper>) -> Option<ArgumentProblem> {
        match keeper.and_then(self.family_of) {
            None => Some(ArgumentProblem::OtherStream),
            Some(family) => (family != self.family).then_some(ArgumentProblem::OtherContext),
        }
    }
}
