//! Which host values can stand for which kernel parameters.

use crate::{
    ArgumentProblem, Buffer, Lent, RawBuffer, Scratch,
    arguments::{
        region::{Place, Region},
        tracked::Tracked,
    },
    backend::{BoundBuffer, Memory, Params},
};
use bytemuck::Pod;
use gridsync_device::{
    __entry::{BufferParam, BufferUse, ByValue, Fields, Read, StructParam, Written},
    Launch, Param,
};
use std::ffi::c_void;

pub(crate) mod sealed {
    use super::{Binder, Memory, Region};

    pub trait Located<T>: Sized {
        fn region(&self) -> Region;

        /// The region, which now stands for the whole borrow, and the memory if the argument owns it.
        fn into_parts(self) -> (Region, Option<Box<dyn Memory>>) {
            (self.region(), None)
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
use sealed::{Bind, Located, Tuple};

/// A borrowed buffer of `T` that a kernel can read: `&` of a [`Buffer`], a [`RawBuffer`], `cust`'s
/// `DeviceBuffer` or a slice of cudarc's; a [`View`](crate::View); or anything [`Writable`].
#[diagnostic::on_unimplemented(message = "`{Self}` is not a borrowed device buffer of `{T}`")]
pub trait Readable<T>: Located<T> {
    /// The number of elements.
    fn elements(&self) -> usize {
        self.region().len
    }
}

/// A borrowed buffer of `T` that a kernel can write: `&mut` of a [`Buffer`], a [`RawBuffer`], `cust`'s
/// `DeviceBuffer` or a slice of cudarc's; or a [`ViewMut`](crate::ViewMut), a [`Lent`] or a [`Scratch`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a mutably borrowed device buffer of `{T}`",
    note = "a buffer that the kernel writes is passed as `&mut buffer`"
)]
pub trait Writable<T>: Readable<T> {}

/// Makes `&` and `&mut` of an owner of device memory readable and writable.
macro_rules! owner {
    ($type:ty, [$($bound:tt)*], |$this:ident| $region:expr) => {
        owner!(@readable &$type, [$($bound)*], |$this| $region);
        owner!(@readable &mut $type, [$($bound)*], |$this| $region);
        impl<T: $($bound)*> $crate::Writable<T> for &mut $type {}
    };
    (@readable $type:ty, [$($bound:tt)*], |$this:ident| $region:expr) => {
        impl<T: $($bound)*> $crate::arguments::typed::sealed::Located<T> for $type {
            fn region(&self) -> $crate::arguments::region::Region {
                let $this = self;
                $region
            }
        }
        impl<T: $($bound)*> $crate::Readable<T> for $type {}
    };
}
pub(crate) use owner;

owner!(Buffer<T>, [Pod], |buffer| buffer.region);
owner!(RawBuffer<T>, [Pod], |buffer| buffer.region);
owner!(@readable Lent<'_, T>, [Pod], |lent| lent.region);
impl<T: Pod> Writable<T> for Lent<'_, T> {}

impl<T: Pod> Located<T> for Scratch<T> {
    fn region(&self) -> Region {
        self.0.region
    }

    fn into_parts(self) -> (Region, Option<Box<dyn Memory>>) {
        (self.0.region, Some(self.0.memory))
    }
}
impl<T: Pod> Readable<T> for Scratch<T> {}
impl<T: Pod> Writable<T> for Scratch<T> {}

/// A host value that can stand for a kernel parameter of type `P`: a [`Readable`] for an `Input`, a
/// [`Writable`] for an `Output` or a `Global`, for a `Pod` value that value, and for a
/// `#[parameters]` struct a tuple of these.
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

impl<P: StructParam, A: Args<P::Tuple>> Bind<P, Fields> for A {
    fn bind(self, binder: &mut Binder) -> P {
        // A problem with a field is reported as one with the struct's argument.
        binder.arguments += 1;
        let outer = (binder.names, binder.arguments, binder.within);
        binder.within = binder.within.or(Some(binder.arguments));
        (binder.names, binder.arguments) = (P::NAMES, 0);
        let fields = Bind::<Packed<P::Tuple>>::bind(self, binder).values;
        (binder.names, binder.arguments, binder.within) = outer;
        P::from_fields(fields)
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
    pub(crate) pointers: fn(&P) -> Vec<*const c_void>,
    pub(crate) thread: Option<unsafe fn(Launch, P)>,
}

// SAFETY: a `Param` is plain bytes, or the address and length of a buffer. Only a kernel follows the
// address, and a device runs one at a time.
unsafe impl<P> Send for Packed<P> {}
// SAFETY: as above, and the values never change.
unsafe impl<P> Sync for Packed<P> {}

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
    /// The device's id.
    device: usize,
    place: Place,
    names: &'static [&'static str],
    arguments: usize,
    /// The argument whose fields are being bound, if it is a struct.
    within: Option<usize>,
    pub(crate) buffers: Vec<BoundBuffer>,
    /// Those in [`Place::Foreign`] that have any bytes.
    pub(crate) foreign: Vec<BoundBuffer>,
    /// Those whose owner must hear of each use, with their positions.
    pub(crate) tracked: Vec<(usize, Tracked)>,
    pub(crate) owned: Vec<Box<dyn Memory>>,
    /// The first argument at fault.
    pub(crate) problem: Option<(usize, ArgumentProblem)>,
}

impl Binder {
    pub(crate) fn new(device: usize, place: Place, names: &'static [&'static str]) -> Self {
        let (buffers, foreign, tracked, owned) = Default::default();
        Self {
            device,
            place,
            names,
            arguments: 0,
            within: None,
            buffers,
            foreign,
            tracked,
            owned,
            problem: None,
        }
    }

    pub(crate) fn buffer<P: BufferParam>(&mut self, argument: impl Located<P::Element>) -> P {
        let (region, owned) = argument.into_parts();
        self.owned.extend(owned);
        self.arguments += 1;
        let element = size_of::<P::Element>();
        let buffer = BoundBuffer {
            argument: self.within.unwrap_or(self.arguments),
            name: self.names.get(self.arguments - 1).unwrap_or(&"_"),
            address: region.address,
            bytes: region.len.saturating_mul(element),
            element,
            usage: P::USE,
        };
        self.add(region, buffer, align_of::<P::Element>());
        // SAFETY: no launch follows a problem, and the `Call` keeps the argument's borrow or memory.
        unsafe { P::from_raw_parts(region.address, region.len) }
    }

    pub(crate) fn add(&mut self, region: Region, buffer: BoundBuffer, alignment: usize) {
        let problem = self.check(region, buffer, alignment);
        self.problem = self.problem.or(problem.map(|problem| (buffer.argument, problem)));
        self.buffers.push(buffer);
        self.tracked.extend(region.tracked.map(|tracked| (buffer.argument, tracked)));
        if region.place == Place::Foreign && buffer.bytes > 0 {
            self.foreign.push(buffer);
        }
    }

    fn check(&self, region: Region, new: BoundBuffer, alignment: usize) -> Option<ArgumentProblem> {
        let lent_elsewhere = region.lent_to.is_some_and(|id| id != self.device);
        if lent_elsewhere || !region.place.may_be(self.place) {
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
