//! Arguments whose types are known only at run time, for bindings to other languages.

use crate::{
    Args,
    arguments::{
        region::{Place, Region},
        typed::{Binder, Packed, sealed::Bind},
    },
    backend::BoundBuffer,
};
use std::ffi::c_void;

/// A kernel's parameters, already laid out as a `P`. A [`Launcher`](crate::Launcher) takes it in place of a tuple.
pub struct Untyped<P> {
    packed: Packed<P>,
    buffers: Vec<(BoundBuffer, usize)>,
}

impl<P> Untyped<P> {
    /// `pointers` gives the address of each parameter within `values`. `buffers` lists the buffers among
    /// them, each with the alignment that it needs. A launch checks that, and that they do not overlap.
    ///
    /// # Safety
    /// The values are what the kernel takes, the list is complete, and each buffer keeps the contract of
    /// [`RawBuffer::new`](crate::RawBuffer::new).
    pub unsafe fn new(
        values: P,
        pointers: fn(&P) -> Vec<*const c_void>,
        buffers: Vec<(BoundBuffer, usize)>,
    ) -> Self {
        Self { packed: Packed { values, pointers, thread: None }, buffers }
    }
}

#[diagnostic::do_not_recommend]
impl<P> Args<P> for Untyped<P> {}

#[diagnostic::do_not_recommend]
impl<P> Bind<Packed<P>> for Untyped<P> {
    fn bind(self, binder: &mut Binder) -> Packed<P> {
        for (buffer, alignment) in self.buffers {
            let len = buffer.bytes / buffer.element;
            binder.add(Region::new(buffer.address, len, Place::Unknown), buffer, alignment);
        }
        self.packed
    }
}
