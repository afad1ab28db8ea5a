//! A view of a tile that cannot outlive it.

use crate::{
    instr::SharedSpace,
    memory::{Slice, Source, source::Runs},
};
use bytemuck::Pod;
use core::marker::PhantomData;

/// Elements of a [`Tile`](crate::Tile), from [`Tile::part`](crate::Tile::part). It is a [`Source`], so
/// `warp.dot(tile.part(row * width, width), x)` works. Any consumer thread calls any method alone.
#[derive(Clone, Copy, Debug)]
pub struct TilePart<'tile, T>(pub(super) Slice<T, SharedSpace>, pub(super) PhantomData<&'tile ()>);

impl<T: Pod> TilePart<'_, T> {
    /// The number of elements.
    #[cfg_attr(gpu, inline(always))]
    pub fn len(self) -> usize {
        self.0.len()
    }

    /// Whether there are none.
    #[cfg_attr(gpu, inline(always))]
    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    /// As [`Slice::part`].
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn part(self, start: usize, len: usize) -> Self {
        Self(self.0.part(start, len), PhantomData)
    }

    /// As [`Slice::get`].
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn get(self, index: usize) -> T {
        self.0.get(index)
    }

    /// As [`Slice::whole_run_or`].
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn whole_run_or<const N: usize>(self, run: usize, otherwise: [T; N]) -> [T; N] {
        self.0.whole_run_or(run, otherwise)
    }
}

impl<T: Pod> Source for TilePart<'_, T> {
    type Element = T;
}

impl<T: Pod> Runs<T> for TilePart<'_, T> {
    const WIDEST: usize = Slice::<T, SharedSpace>::WIDEST;

    #[cfg_attr(gpu, inline(always))]
    fn extent(self) -> (u64, usize) {
        self.0.extent()
    }

    #[cfg_attr(gpu, inline(always))]
    unsafe fn wide<const N: usize>(self, start: usize) -> [T; N] {
        // SAFETY: the caller's contract.
        unsafe { self.0.wide(start) }
    }

    #[cfg_attr(gpu, inline(always))]
    unsafe fn one(self, index: usize) -> T {
        // SAFETY: the caller's contract.
        unsafe { self.0.one(index) }
    }
}
