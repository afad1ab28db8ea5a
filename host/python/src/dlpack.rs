//! DLPack's capsules, in which array libraries lend each other memory. The types are those of `dlpack.h`.

use crate::memory::{Allocation, Memory};
use pyo3::{exceptions::PyBufferError, ffi, prelude::*};
use std::{
    ffi::{CStr, c_void},
    ptr, slice,
    sync::Arc,
};

const PLAIN: &CStr = c"dltensor";
const VERSIONED: &CStr = c"dltensor_versioned";
const READ_ONLY: u64 = 1;
const IS_COPIED: u64 = 2;
const CPU: i32 = 1;
const CUDA: i32 = 2;

#[repr(C)]
struct Tensor {
    data: *mut c_void,
    device: [i32; 2],
    dimensions: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

#[repr(C)]
struct Managed {
    tensor: Tensor,
    context: *mut c_void,
    deleter: unsafe extern "C" fn(*mut Managed),
}

#[repr(C)]
struct Versioned {
    version: [u32; 2],
    context: *mut c_void,
    deleter: *const c_void,
    flags: u64,
    tensor: Tensor,
}

/// The address, the type's code, bits and lanes, the shape, the strides in elements, and whether writes reach the array.
type Layout = (u64, (u8, u8, u16), Vec<i64>, Option<Vec<i64>>, bool);

/// Reads a capsule and leaves it unused, so that its memory lasts as long as it does.
#[pyfunction]
pub(crate) fn read_dlpack(capsule: &Bound<'_, PyAny>) -> PyResult<Layout> {
    // SAFETY: these accept any object. By the protocol, a capsule of either name holds that structure.
    unsafe {
        let named = |name: &CStr| {
            (ffi::PyCapsule_IsValid(capsule.as_ptr(), name.as_ptr()) != 0)
                .then(|| ffi::PyCapsule_GetPointer(capsule.as_ptr(), name.as_ptr()))
        };
        let (tensor, writable) = if let Some(pointer) = named(VERSIONED) {
            let major = pointer.cast::<u32>().read();
            if major != 1 {
                return Err(PyBufferError::new_err(format!("DLPack {major} is not supported")));
            }
            let versioned = &*pointer.cast::<Versioned>();
            (&versioned.tensor, versioned.flags & (READ_ONLY | IS_COPIED) == 0)
        } else {
            let refused = || PyBufferError::new_err("`__dlpack__` gave no unused DLPack capsule");
            (&*named(PLAIN).ok_or_else(refused)?.cast::<Tensor>(), true)
        };
        let list = |numbers: *const i64| {
            let len = usize::try_from(tensor.dimensions).unwrap_or(0);
            (!numbers.is_null()).then(|| slice::from_raw_parts(numbers, len).to_vec())
        };
        Ok((
            tensor.data as u64 + tensor.byte_offset,
            (tensor.code, tensor.bits, tensor.lanes),
            list(tensor.shape).unwrap_or_default(),
            list(tensor.strides),
            writable,
        ))
    }
}

/// A tensor that is lent out, and what it points to.
#[repr(C)]
struct Loan {
    managed: Managed,
    shape: Vec<i64>,
    strides: Vec<i64>,
    allocation: Arc<Allocation>,
}

/// Any thread may call it, with or without the GIL.
unsafe extern "C" fn end_loan(managed: *mut Managed) {
    // SAFETY: it is the first field of a boxed `Loan`, and the protocol calls this once.
    drop(unsafe { Box::from_raw(managed.cast::<Loan>()) });
}

/// A consumer renames the capsule, and then ends the loan itself.
unsafe extern "C" fn drop_capsule(capsule: *mut ffi::PyObject) {
    // SAFETY: Python passes the capsule, which holds a loan while it has this name.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, PLAIN.as_ptr()) != 0 {
            end_loan(ffi::PyCapsule_GetPointer(capsule, PLAIN.as_ptr()).cast());
        }
    }
}

/// A capsule that lends `memory` as a contiguous array.
#[pyfunction]
pub(crate) fn export_dlpack<'py>(
    py: Python<'py>,
    memory: &Memory,
    shape: Vec<i64>,
    code: u8,
    bits: u8,
) -> PyResult<Bound<'py, PyAny>> {
    let allocation = memory.0.clone();
    let strides: Vec<i64> = (1..=shape.len()).map(|axis| shape[axis..].iter().product()).collect();
    let tensor = Tensor {
        data: allocation.address as _,
        device: allocation.card.map_or([CPU, 0], |card| [CUDA, card as i32]),
        dimensions: shape.len() as i32,
        code,
        bits,
        lanes: 1,
        shape: shape.as_ptr(),
        strides: strides.as_ptr(),
        byte_offset: 0,
    };
    let managed = Managed { tensor, context: ptr::null_mut(), deleter: end_loan };
    let loan = Box::into_raw(Box::new(Loan { managed, shape, strides, allocation }));
    // SAFETY: the name is static, and the capsule or its consumer ends the loan.
    unsafe {
        let capsule = ffi::PyCapsule_New(loan.cast(), PLAIN.as_ptr(), Some(drop_capsule));
        Bound::from_owned_ptr_or_err(py, capsule).inspect_err(|_| end_loan(loan.cast()))
    }
}
