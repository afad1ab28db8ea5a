//! Parts of a buffer, as arguments.

use crate::{
    Buffer, Readable, Result, Writable,
    arguments::{
        region::Region,
        typed::{owner, sealed::Located},
    },
};
use bytemuck::Pod;
use std::{marker::PhantomData, ops::RangeBounds};

/// Part of a buffer, for a kernel to read: what `&[T]` is to a vector. Pass it by value, or `&` of it.
#[derive(Clone, Copy, Debug)]
pub struct View<'a, T> {
    region: Region,
    borrow: PhantomData<&'a [T]>,
}

/// Part of a buffer, for a kernel to write: what `&mut [T]` is to a vector. Pass it by value, or `&`
/// or `&mut` of it.
#[derive(Debug)]
pub struct ViewMut<'a, T> {
    region: Region,
    borrow: PhantomData<&'a mut [T]>,
}

impl<'a, T: Pod> View<'a, T> {
    /// The elements in `range` of any kind of buffer, or of another view. A range that does not lie
    /// within it is an error.
    pub fn of<B: ?Sized>(buffer: &'a B, range: impl RangeBounds<usize>) -> Result<Self>
    where
        &'a B: Readable<T>,
    {
        Ok(Self { region: Located::region(&buffer).part::<T>(range)?, borrow: PhantomData })
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.region.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.region.len == 0
    }
}

impl<'a, T: Pod> ViewMut<'a, T> {
    /// The elements in `range` of any kind of buffer, or of another view. A range that does not lie
    /// within it is an error.
    pub fn of<B: ?Sized>(buffer: &'a mut B, range: impl RangeBounds<usize>) -> Result<Self>
    where
        &'a mut B: Writable<T>,
    {
        Self::within(Located::into_parts(buffer).0, range)
    }

    fn within(whole: Region, range: impl RangeBounds<usize>) -> Result<Self> {
        Ok(Self { region: whole.part::<T>(range)?, borrow: PhantomData })
    }

    /// The elements before `middle`, and the rest. One call can take both.
    pub fn split_at(self, middle: usize) -> Result<(Self, Self)> {
        Ok((Self::within(self.region, ..middle)?, Self::within(self.region, middle..)?))
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.region.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.region.len == 0
    }
}

impl<T: Pod> Buffer<T> {
    /// The elements in `range`, for a kernel to read.
    pub fn view(&self, range: impl RangeBounds<usize>) -> Result<View<'_, T>> {
        View::of(self, range)
    }

    /// The elements in `range`, for a kernel to write.
    pub fn view_mut(&mut self, range: impl RangeBounds<usize>) -> Result<ViewMut<'_, T>> {
        ViewMut::of(self, range)
    }

    /// The elements before `middle`, and the rest. One call can take both.
    pub fn split_at_mut(&mut self, middle: usize) -> Result<(ViewMut<'_, T>, ViewMut<'_, T>)> {
        self.view_mut(..)?.split_at(middle)
    }
}

owner!(@readable View<'_, T>, [Pod], |view| view.region);
owner!(@readable &View<'_, T>, [Pod], |view| view.region);
owner!(ViewMut<'_, T>, [Pod], |view| view.region);
owner!(@readable ViewMut<'_, T>, [Pod], |view| view.region);
impl<T: Pod> Writable<T> for ViewMut<'_, T> {}
