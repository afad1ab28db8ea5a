//! Memory to pass to kernels.

use crate::{Error, Result, backend::Memory};
use bytemuck::Pod;
use std::{fmt, marker::PhantomData};

/// Where memory is, as far as is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Host,
    Card(u32),
    #[cfg(feature = "cuda")]
    SomeCard,
    Unknown,
}

impl Place {
    pub(crate) fn may_be(self, device: Self) -> bool {
        match self {
            Self::Unknown => true,
            #[cfg(feature = "cuda")]
            Self::SomeCard => device != Self::Host,
            known => known == device,
        }
    }
}

/// What a launch needs to know of any kind of buffer.
#[derive(Clone, Copy, Debug)]
pub struct View {
    pub(crate) address: u64,
    pub(crate) len: usize,
    pub(crate) place: Place,
    /// The only device that may use it, if it is lent.
    pub(crate) lent_to: Option<usize>,
}

/// Elements on a card or in a simulator, from [`Device::upload`](crate::Device::upload) or
/// [`Device::zeros`](crate::Device::zeros). Any `Device` on the same card can use it.
pub struct Buffer<T> {
    pub(crate) memory: Box<dyn Memory>,
    pub(crate) view: View,
    element: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    pub(crate) fn new(memory: Box<dyn Memory>, len: usize, place: Place) -> Self {
        let view = View { address: memory.address(), len, place, lent_to: None };
        Self { memory, view, element: PhantomData }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.view.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.view.len == 0
    }

    /// The address of the first element on the device, for another library.
    pub fn address(&self) -> u64 {
        self.view.address
    }

    /// Copies all the elements to the host.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut values = vec![T::zeroed(); self.len()];
        self.read(0, &mut values)?;
        Ok(values)
    }

    /// Fills `values` with the elements from `start`.
    pub fn read(&self, start: usize, values: &mut [T]) -> Result<()> {
        let offset = self.offset(start, values.len())?;
        // SAFETY: in range. A launch that writes the buffer borrows it mutably.
        unsafe { self.memory.read(offset, bytemuck::cast_slice_mut(values)) }
    }

    /// Replaces the elements from `start` with `values`.
    pub fn write(&mut self, start: usize, values: &[T]) -> Result<()> {
        let offset = self.offset(start, values.len())?;
        // SAFETY: in range. A launch that uses the buffer borrows it.
        unsafe { self.memory.write(offset, bytemuck::cast_slice(values)) }
    }

    fn offset(&self, start: usize, len: usize) -> Result<usize> {
        match start.checked_add(len) {
            Some(end) if end <= self.len() => Ok(start * size_of::<T>()),
            _ => Err(Error::OutOfRange { start, len, buffer: self.len() }),
        }
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Buffer").field("len", &self.view.len).finish_non_exhaustive()
    }
}

/// Working memory for one kernel, from [`Device::scratch`](crate::Device::scratch). Pass it by value
/// for any kind of buffer parameter; the [`Call`](crate::Call) then owns it. It is zero before the
/// call's first run.
#[derive(Debug)]
pub struct Scratch<T>(pub(crate) Buffer<T>);

/// Device memory that another library owns. Pass `&` or `&mut` of it, as of a [`Buffer`].
#[derive(Debug)]
pub struct RawBuffer<T> {
    pub(crate) view: View,
    element: PhantomData<T>,
}

impl<T: Pod> RawBuffer<T> {
    /// The `len` elements at the device address `address`.
    ///
    /// # Safety
    /// They are valid on the device of every launch that gets this handle. While such a launch
    /// runs, nothing else writes them, and if it takes them by `&mut`, nothing else reads them.
    pub unsafe fn new(address: u64, len: usize) -> Self {
        let view = View { address, len, place: Place::Unknown, lent_to: None };
        Self { view, element: PhantomData }
    }
}

/// A buffer that several calls on one device can share, from
/// [`Device::lend`](crate::Device::lend). Pass it by value for any kind of buffer parameter.
#[derive(Clone, Copy, Debug)]
pub struct Lent<'a, T> {
    pub(crate) view: View,
    borrow: PhantomData<&'a mut [T]>,
}

impl<T> Lent<'_, T> {
    pub(crate) fn new(view: View, device: usize) -> Self {
        Self { view: View { lent_to: Some(device), ..view }, borrow: PhantomData }
    }
}
