//! Memory to pass to kernels.

use crate::{
    Result,
    arguments::region::{Place, Region},
    backend::Memory,
};
use bytemuck::Pod;
use std::{fmt, marker::PhantomData, ops::RangeBounds};

/// Elements on a card or in a simulator, from [`Device::upload`](crate::Device::upload) or
/// [`Device::zeros`](crate::Device::zeros). Any `Device` on the same card can use it.
pub struct Buffer<T> {
    pub(crate) memory: Box<dyn Memory>,
    pub(crate) region: Region,
    element: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    pub(crate) fn new(memory: Box<dyn Memory>, len: usize, place: Place) -> Self {
        let region = Region::new(memory.address(), len, place);
        Self { memory, region, element: PhantomData }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.region.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.region.len == 0
    }

    /// The address of the first element on the device, for another library.
    pub fn address(&self) -> u64 {
        self.memory.disclose();
        self.region.address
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
        self.region.run::<T>(start, len).map(|_| start * size_of::<T>())
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Buffer").field("len", &self.region.len).finish_non_exhaustive()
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
    pub(crate) region: Region,
    element: PhantomData<T>,
}

impl<T: Pod> RawBuffer<T> {
    /// The `len` elements at the device address `address`.
    ///
    /// # Safety
    /// They are valid on the device of every launch that gets this handle. While such a launch
    /// runs, nothing else writes them, and if it takes them by `&mut`, nothing else reads them.
    pub unsafe fn new(address: u64, len: usize) -> Self {
        Self { region: Region::new(address, len, Place::Unknown), element: PhantomData }
    }
}

/// A buffer that several calls on one device can share, from
/// [`Device::lend`](crate::Device::lend). Pass it by value for any kind of buffer parameter.
#[derive(Clone, Copy, Debug)]
pub struct Lent<'a, T> {
    pub(crate) region: Region,
    borrow: PhantomData<&'a mut [T]>,
}

impl<T> Lent<'_, T> {
    pub(crate) fn new(region: Region, device: usize) -> Self {
        Self { region: Region { lent_to: Some(device), ..region }, borrow: PhantomData }
    }

    /// The elements in `range`. A call is refused if it takes two parts that overlap, and writes one.
    pub fn view(self, range: impl RangeBounds<usize>) -> Result<Self> {
        Ok(Self { region: self.region.part::<T>(range)?, borrow: PhantomData })
    }
}
