//! Where each of a kernel's parameters lies in the tuple of them all, and what it is.

use bytemuck::Pod;
use gridsync_device::{
    __entry::{BufferParam, BufferUse, ByValue, Fields, Read, Sent, StructParam, Written},
    Param,
};
use serde_json::{Value, json};
use std::{any::type_name, mem::offset_of};

/// A buffer among the parameters: an address and a length, at `offset`.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    /// The parameter's name.
    pub name: &'static str,
    /// The position of the argument that holds it, from 1.
    pub argument: usize,
    /// In the tuple, in bytes.
    pub offset: usize,
    /// How the kernel takes it.
    pub usage: BufferUse,
    /// The size of an element.
    pub size: usize,
    /// Its alignment.
    pub align: usize,
}

/// Where a parameter stands.
#[derive(Clone, Copy)]
pub struct At {
    name: &'static str,
    argument: usize,
    offset: usize,
}

impl At {
    fn describe<T>(self, role: &str) -> Value {
        json!({
            "name": self.name, "offset": self.offset, "role": role,
            "type": type_name::<T>(), "size": size_of::<T>(), "align": align_of::<T>(),
        })
    }

    fn buffer<P: BufferParam>(self, slots: &mut Vec<Slot>) -> Value {
        let Self { name, argument, offset } = self;
        let (size, align) = (size_of::<P::Element>(), align_of::<P::Element>());
        slots.push(Slot { name, argument, offset, usage: P::USE, size, align });
        self.describe::<P::Element>(match P::USE {
            BufferUse::Input => "input",
            BufferUse::Output => "output",
            BufferUse::Global => "global",
        })
    }
}

/// A kind of parameter, of which `P` is one.
pub trait Kind<P> {
    fn describe(at: At, slots: &mut Vec<Slot>) -> Value;
}

impl<P: Pod> Kind<P> for ByValue {
    fn describe(at: At, _: &mut Vec<Slot>) -> Value {
        at.describe::<P>("value")
    }
}

impl<P: BufferParam> Kind<P> for Read {
    fn describe(at: At, slots: &mut Vec<Slot>) -> Value {
        at.buffer::<P>(slots)
    }
}

impl<P: BufferParam> Kind<P> for Written {
    fn describe(at: At, slots: &mut Vec<Slot>) -> Value {
        at.buffer::<P>(slots)
    }
}

impl<P> Kind<P> for Sent {
    fn describe(at: At, _: &mut Vec<Slot>) -> Value {
        at.describe::<P>("unsupported")
    }
}

impl<P: StructParam<Tuple: Parameters>> Kind<P> for Fields {
    fn describe(at: At, slots: &mut Vec<Slot>) -> Value {
        let mut description = at.describe::<P>("struct");
        description["fields"] = P::Tuple::describe(P::NAMES, Some(at), slots).into();
        description
    }
}

/// The tuple of a kernel's parameters, or of a struct's fields.
pub trait Parameters: Copy + 'static {
    /// Describes each member, and lists the buffers. The members of a struct, which is `within`, lie as in C.
    fn describe(names: &[&'static str], within: Option<At>, slots: &mut Vec<Slot>) -> Vec<Value>;
}

macro_rules! tuples {
    ([$($done:tt)*]) => { tuples!(@impl $($done)*); };
    ([$($done:tt)*] $next:tt $($rest:tt)*) => {
        tuples!(@impl $($done)*);
        tuples!([$($done)* $next] $($rest)*);
    };
    (@impl $(($param:ident $index:tt))*) => {
        impl<$($param: Param<Kind: Kind<$param>>),*> Parameters for ($($param,)*) {
            #[allow(unused, reason = "by the empty tuple")]
            fn describe(names: &[&'static str], within: Option<At>, slots: &mut Vec<Slot>) -> Vec<Value> {
                let mut end = 0usize;
                vec![$({
                    let (name, start) = (names[$index], end.next_multiple_of(align_of::<$param>()));
                    end = start + size_of::<$param>();
                    let at = match within {
                        Some(outer) => At { name, offset: outer.offset + start, ..outer },
                        None => At { name, argument: $index + 1, offset: offset_of!(Self, $index) },
                    };
                    <$param::Kind>::describe(at, slots)
                }),*]
            }
        }
    };
}

tuples!([] (P0 0) (P1 1) (P2 2) (P3 3) (P4 4) (P5 5) (P6 6) (P7 7) (P8 8) (P9 9) (P10 10) (P11 11));
