//! Lets the suite start on a machine with no driver, where its GPU tests are skipped.
//!
//! `cust` links `libcuda.so.1`, unless the program itself defines every function of it that is called. These are
//! the ones that the tests reach. Each passes its call on.

use crate::raw::Handle;
use std::ffi::{c_char, c_void};

macro_rules! forward {
    ($($name:ident($($param:ident: $type:ty),*);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($param: $type),*) -> u32 {
            // SAFETY: the type is the one in `cuda.h`, and the caller keeps the function's contract.
            unsafe { crate::raw::try_driver!($name($($param => $type),*)) }
        }
    )*};
}

forward! {
    cuGetErrorString(code: u32, text: *mut *const c_char);
    cuDevicePrimaryCtxRelease_v2(device: i32);
    cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    cuMemAlloc_v2(address: *mut u64, bytes: usize);
    cuMemFree_v2(address: u64);
    cuMemsetD8_v2(address: u64, value: u8, bytes: usize);
    cuMemcpyHtoD_v2(to: u64, from: *const c_void, bytes: usize);
    cuMemcpyDtoH_v2(to: *mut c_void, from: u64, bytes: usize);
    cuStreamCreateWithPriority(stream: *mut Handle, flags: u32, priority: i32);
    cuStreamSynchronize(stream: Handle);
    cuStreamDestroy_v2(stream: Handle);
}
