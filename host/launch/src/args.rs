//! Which host values can stand for which kernel parameters.

use crate::{
    ArgumentProblem, Buffer, Device, Lent, RawBuffer, Scratch,
    backend::{BoundBuffer, Memory, Params},
    buffer::View,
};
use bytemuck::Pod;
use gridsync_device::{
    __entry::{BufferParam, BufferUse, ByValue, Read, Written},
    Launch, Param,
};
use std::ffi::c_void;

pub(crate) mod sealed {
    use super::{Binder, Memory, View};

    pub trait Viewed<T>: Sized {
        fn view(&self) -> View;

        /// The memory, if the argument owns it.
        fn into_owned(self) -> Option<Box<dyn Memory>> {
            None
        }
    }

    #[diagnostic::on_unimplemented(message = "the kernel takes `{P}` here, not `{Self}`")]
    pub trait Bind<P, Kind = ()> {
        fn bind(self, binder: &mut Binder) -> P;
    }

    pub trait Tuple: Copy + 'static {
        fn pointers(&self) -> Vec<*const std::ffi::c_void>;
    }
}
use sealed::{Bind, Tuple, Viewed};

/// A borrowed buffer of `T` that a kernel can read: `&` of a [`Buffer`], a [`RawBuffer`], or a
/// `cust` buffer or slice; or a [`Lent`] or a [`Scratch`].
#[diagnostic::on_unimplemented(message = "`{Self}` is not a borrowed device buffer of `{T}`")]
pub trait Readable<T>: Viewed<T> {
    /// The number of elements.
    fn elements(&self) -> usize {
        self.view().len
    }
}

/// A borrowed buffer of `T` that a kernel can write: `&mut` of a [`Buffer`], a [`RawBuffer`], or a
/// `cust` buffer or slice; or a [`Lent`] or a [`Scratch`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a mutably borrowed device buffer of `{T}`",
    note = "a buffer that the kernel writes is passed as `&mut buffer`"
)]
pub trait Writable<T>: Readable<T> {}

/// Makes `&` and `&mut` of an owner of device memory readable and writable.
macro_rules! owner {
    ($type:ty, [$($bound:tt)*], |$this:ident| $view:expr) => {
        owner!(@readable &$type, [$($bound)*], |$this| $view);
        owner!(@readable &mut $type, [$($bound)*], |$this| $view);
        impl<T: $($bound)*> $crate::Writable<T> for &mut $type {}
    };
    (@readable $type:ty, [$($bound:tt)*], |$this:ident| $view:expr) => {
        impl<T: $($bound)*> $crate::args::sealed::Viewed<T> for $type {
            fn view(&self) -> $crate::buffer::View {
                let $this = self;
                $view
            }
        }
        impl<T: $($bound)*> $crate::Readable<T> for $type {}
    };
}
#[cfg(feature = "cuda")]
pub(crate) use owner;

owner!(Buffer<T>, [Pod], |buffer| buffer.view);
owner!(RawBuffer<T>, [Pod], |buffer| buffer.view);
owner!(@readable Lent<'_, T>, [Pod], |lent| lent.view);
impl<T: Pod> Writable<T> for Lent<'_, T> {}

impl<T: Pod> Viewed<T> for Scratch<T> {
    fn view(&self) -> View {
        self.0.view
    }

    fn into_owned(self) -> Option<Box<dyn Memory>> {
        Some(self.0.memory)
    }
}
impl<T: Pod> Readable<T> for Scratch<T> {}
impl<T: Pod> Writable<T> for Scratch<T> {}

/// A host value that can stand for a kernel parameter of type `P`: a [`Readable`] for an `Input`, a
/// [`Writable`] for an `Output` or a `Global`, and for a `Pod` value, that value.
#[diagnostic::on_unimplemented(message = "the kernel takes `{P}` here, not `{Self}`")]
pub trait Arg<P: Param>: Bind<P, P::Kind> {}
impl<P: Param, A: Bind<P, P::Kind>> Arg<P> for A {}

impl<T: Pod> Bind<T, ByValue> for T {
    fn bind(self, binder: &mut Binder) -> T {
        binder.arguments += 1;
        self
    }
}

impl<P: BufferParam, B: Readable<P::Element>> Bind<P, Read> for B {
    fn bind(self, binder: &mut Binder) -> P {
        binder.buffer(self)
    }
}

impl<P: BufferParam, B: Writable<P::Element>> Bind<P, Written> for B {
    fn bind(self, binder: &mut Binder) -> P {
        binder.buffer(self)
    }
}

/// A tuple with an [`Arg`] for each of the parameters in the tuple `P`. One argument is `(x,)`.
#[diagnostic::on_unimplemented(
    message = "the kernel's parameters are `{P}`, and `{Self}` does not match them",
    note = "pass a tuple with one argument for each parameter; a single argument is `(x,)`"
)]
pub trait Args<P>: Bind<Packed<P>> {}

/// Parameters as a kernel gets them.
pub struct Packed<P> {
    pub(crate) values: P,
    pointers: fn(&P) -> Vec<*const c_void>,
    pub(crate) thread: Option<unsafe fn(Launch, P)>,
}

impl<P: Copy> Params for Packed<P> {
    fn pointers(&self) -> Vec<*const c_void> {
        (self.pointers)(&self.values)
    }

    unsafe fn run_thread(&self, launch: Launch) {
        let thread = self.thread.expect("a simulator finds only kernels that `#[kernel]` made");
        // SAFETY: the caller has installed a machine, and these are the kernel's parameters.
        unsafe { thread(launch, self.values) }
    }
}

macro_rules! tuples {
    ([$($done:tt)*]) => { tuples!(@impl $($done)*); };
    ([$($done:tt)*] $next:tt $($rest:tt)*) => {
        tuples!(@impl $($done)*);
        tuples!([$($done)* $next] $($rest)*);
    };
    (@impl $(($arg:ident $param:ident $index:tt))*) => {
        impl<$($param: Copy + 'static),*> Tuple for ($($param,)*) {
            fn pointers(&self) -> Vec<*const c_void> {
                vec![$((&raw const self.$index).cast()),*]
            }
        }

        impl<$($param: Param, $arg: Arg<$param>),*> Args<($($param,)*)> for ($($arg,)*) {}

        impl<$($param: Param, $arg: Arg<$param>),*> Bind<Packed<($($param,)*)>>
            for ($($arg,)*)
        {
            fn bind(self, _binder: &mut Binder) -> Packed<($($param,)*)> {
                let values = ($(self.$index.bind(_binder),)*);
                Packed { values, pointers: Tuple::pointers, thread: None }
            }
        }
    };
}

tuples!([] (A0 P0 0) (A1 P1 1) (A2 P2 2) (A3 P3 3) (A4 P4 4) (A5 P5 5) (A6 P6 6) (A7 P7 7)
    (A8 P8 8) (A9 P9 9) (A10 P10 10) (A11 P11 11));

/// Collects and checks the buffers among a launch's arguments.
pub struct Binder {
    device: Device,
    names: &'static [&'static str],
    arguments: usize,
    pub(crate) buffers: Vec<BoundBuffer>,
    pub(crate) owned: Vec<Box<dyn Memory>>,
    /// The first argument at fault.
    pub(crate) problem: Option<(usize, ArgumentProblem)>,
}

impl Binder {
    pub(crate) fn new(device: Device, names: &'static [&'static str]) -> Self {
        Self { device, names, arguments: 0, buffers: Vec::new(), owned: Vec::new(), problem: None }
    }

    fn buffer<P: BufferParam>(&mut self, argument: impl Viewed<P::Element>) -> P {
        let view = argument.view();
        self.owned.extend(argument.into_owned());
        self.arguments += 1;
        let element = size_of::<P::Element>();
        let buffer = BoundBuffer {
            argument: self.arguments,
            name: self.names.get(self.arguments - 1).unwrap_or(&"_"),
            address: view.address,
            bytes: view.len.saturating_mul(element),
            element,
            usage: P::USE,
        };
        let problem = self.check(view, buffer, align_of::<P::Element>());
        self.problem = self.problem.or(problem.map(|problem| (buffer.argument, problem)));
        self.buffers.push(buffer);
        // SAFETY: no launch follows a problem, and the `Call` keeps the argument's borrow or memory.
        unsafe { P::from_raw_parts(view.address, view.len) }
    }

    fn check(&self, view: View, new: BoundBuffer, alignment: usize) -> Option<ArgumentProblem> {
        let lent_elsewhere = view.lent_to.is_some_and(|id| id != self.device.id());
        if lent_elsewhere || !view.place.may_be(self.device.place()) {
            return Some(ArgumentProblem::WrongDevice);
        }
        if new.bytes > 0 && (new.address == 0 || new.address % alignment as u64 != 0) {
            return Some(ArgumentProblem::Misaligned { address: new.address, alignment });
        }
        let end = |buffer: &BoundBuffer| buffer.address.saturating_add(buffer.bytes as u64);
        let clashes = |old: &&BoundBuffer| {
            let written = old.usage != BufferUse::Input || new.usage != BufferUse::Input;
            written && old.address.max(new.address) < end(old).min(end(&new))
        };
        self.buffers
            .iter()
            .find(clashes)
            .map(|old| ArgumentProblem::Overlaps { other: old.argument })
    }
}
