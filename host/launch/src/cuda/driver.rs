//! The CUDA driver, opened when it is first called.
//!
//! `cust` links `libcuda.so.1`, so a program that uses it dies in the loader on a machine without a
//! driver. This file defines the driver functions that gridsync reaches through `cust`, as
//! forwarders. The linker then has no use for the library, and drops the dependency. They also keep
//! from `cust` any result that its enum lacks, which would be undefined behaviour.

#![allow(non_snake_case, reason = "the driver's names")]

use crate::{Error, Result};
use libloading::Library;
use std::{
    cell::Cell,
    ffi::{CStr, c_char, c_void},
    sync::OnceLock,
};

/// A context, module, function, stream, event or graph.
pub(super) type Handle = *mut c_void;

const NOT_FOUND: u32 = 500;
const UNKNOWN: u32 = 999;
pub(super) const OUT_OF_MEMORY: u32 = 2;

/// The driver, or why it cannot be opened.
pub(super) fn library() -> Result<&'static Library, &'static str> {
    static LIBRARY: OnceLock<Result<Library, String>> = OnceLock::new();
    // SAFETY: loading the driver runs only its own initialisers.
    let open = || unsafe { Library::new("libcuda.so.1") }.map_err(|error| error.to_string());
    LIBRARY.get_or_init(open).as_ref().map_err(String::as_str)
}

thread_local! {
    /// The last failure that a forwarder saw. `cust` reports many as `UnknownError`.
    static LAST_FAILURE: Cell<u32> = const { Cell::new(UNKNOWN) };
}

/// Whether the enum of `cust` 0.3.2, from CUDA 11.4, has this result.
fn known_to_cust(code: u32) -> bool {
    matches!(code, 0..=8 | 34 | 100..=102 | 200..=202 | 205..=224 | 300..=304 | 400 | 401 | 500)
        || matches!(code, 600 | 700..=705 | 708..=720 | 800..=809 | 900..=911 | UNKNOWN)
}

macro_rules! functions {
    (@call $name:ident($($param:ident: $type:ty),*)) => {{
        type Function = unsafe extern "C" fn($($type),*) -> u32;
        static FUNCTION: OnceLock<Option<Function>> = OnceLock::new();
        // SAFETY: the type is the one in `cuda.h`, and the library is never closed.
        let find = || unsafe { Some(*library().ok()?.get(stringify!($name).as_bytes()).ok()?) };
        // SAFETY: the caller keeps the driver function's contract.
        FUNCTION.get_or_init(find).map_or(NOT_FOUND, |function| unsafe { function($($param),*) })
    }};
    (forwarded: $($name:ident($($param:ident: $type:ty),*);)*) => {$(
        #[unsafe(no_mangle)]
        pub(super) unsafe extern "C" fn $name($($param: $type),*) -> u32 {
            let code = functions!(@call $name($($param: $type),*));
            if code != 0 {
                LAST_FAILURE.set(code);
            }
            if known_to_cust(code) { code } else { UNKNOWN }
        }
    )*};
    (direct: $($name:ident($($param:ident: $type:ty),*);)*) => {$(
        pub(super) unsafe fn $name($($param: $type),*) -> u32 {
            functions!(@call $name($($param: $type),*))
        }
    )*};
}

functions! { forwarded:
    cuInit(flags: u32);
    cuGetErrorString(code: u32, text: *mut *const c_char);
    cuDeviceGet(device: *mut i32, ordinal: i32);
    cuDeviceGetCount(count: *mut i32);
    cuDeviceGetName(name: *mut c_char, len: i32, device: i32);
    cuDeviceGetAttribute(value: *mut i32, attribute: u32, device: i32);
    cuDeviceTotalMem_v2(bytes: *mut usize, device: i32);
    cuDevicePrimaryCtxRetain(context: *mut Handle, device: i32);
    cuDevicePrimaryCtxRelease_v2(device: i32);
    cuCtxSetCurrent(context: Handle);
    cuCtxPushCurrent_v2(context: Handle);
    cuCtxPopCurrent_v2(context: *mut Handle);
    cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    cuMemAlloc_v2(address: *mut u64, bytes: usize);
    cuMemFree_v2(address: u64);
    cuMemAllocHost_v2(pointer: *mut *mut c_void, bytes: usize);
    cuMemFreeHost(pointer: *mut c_void);
    cuMemsetD8_v2(address: u64, value: u8, bytes: usize);
    cuMemcpyHtoD_v2(to: u64, from: *const c_void, bytes: usize);
    cuMemcpyDtoH_v2(to: *mut c_void, from: u64, bytes: usize);
    cuModuleLoadDataEx(module: *mut Handle, image: *const c_void, count: u32, options: *mut u32,
        values: *mut *mut c_void);
    cuModuleUnload(module: Handle);
    cuModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char);
    cuModuleGetGlobal_v2(address: *mut u64, bytes: *mut usize, module: Handle, name: *const c_char);
    cuFuncGetAttribute(value: *mut i32, attribute: u32, function: Handle);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks: *mut i32, function: Handle, threads: i32,
        shared: usize);
    cuStreamCreateWithPriority(stream: *mut Handle, flags: u32, priority: i32);
    cuStreamSynchronize(stream: Handle);
    cuStreamDestroy_v2(stream: Handle);
    cuEventCreate(event: *mut Handle, flags: u32);
    cuEventRecord(event: Handle, stream: Handle);
    cuEventSynchronize(event: Handle);
    cuEventElapsedTime(milliseconds: *mut f32, start: Handle, end: Handle);
    cuEventDestroy_v2(event: Handle);
}

functions! { direct:
    cuFuncSetAttribute(function: Handle, attribute: u32, value: i32);
    cuOccupancyMaxActiveClusters(clusters: *mut i32, function: Handle, config: *const LaunchConfig);
    cuLaunchKernelEx(config: *const LaunchConfig, function: Handle, params: *const *const c_void,
        extra: *const *const c_void);
    cuStreamBeginCapture_v2(stream: Handle, mode: u32);
    cuStreamEndCapture(stream: Handle, graph: *mut Handle);
    cuGraphInstantiateWithFlags(runnable: *mut Handle, graph: Handle, flags: u64);
    cuGraphLaunch(runnable: Handle, stream: Handle);
    cuGraphDestroy(graph: Handle);
    cuGraphExecDestroy(runnable: Handle);
}

/// `CUlaunchConfig`.
#[repr(C)]
pub(super) struct LaunchConfig {
    pub(super) blocks: [u32; 3],
    pub(super) threads: [u32; 3],
    pub(super) dynamic_shared: u32,
    pub(super) stream: Handle,
    pub(super) attributes: *const LaunchAttribute,
    pub(super) attribute_count: u32,
}

/// `CUlaunchAttribute`: an id, and 8 bytes in, a union of 64 bytes.
#[repr(C, align(8))]
pub(super) struct LaunchAttribute([u32; 18]);

impl LaunchAttribute {
    fn new(id: u32, value: &[u32]) -> Self {
        let mut words = [0; 18];
        words[0] = id;
        words[2..][..value.len()].copy_from_slice(value);
        Self(words)
    }

    pub(super) fn cooperative() -> Self {
        Self::new(2, &[1])
    }

    pub(super) fn cluster(blocks: u32) -> Self {
        Self::new(4, &[blocks, 1, 1])
    }
}

/// Gives a driver call's failure the name of what was being done.
pub(super) trait Outcome<T> {
    fn to(self, action: &'static str) -> Result<T>;
}

impl Outcome<()> for u32 {
    fn to(self, action: &'static str) -> Result<()> {
        match self {
            0 => Ok(()),
            UNKNOWN => Err(failure(action, LAST_FAILURE.replace(UNKNOWN))),
            code => Err(failure(action, code)),
        }
    }
}

impl<T> Outcome<T> for cust::error::CudaResult<T> {
    fn to(self, action: &'static str) -> Result<T> {
        self.map_err(|_| failure(action, LAST_FAILURE.replace(UNKNOWN)))
    }
}

fn failure(action: &'static str, code: u32) -> Error {
    let mut text = std::ptr::null();
    // SAFETY: on success the driver points `text` at a static C string.
    let description = unsafe {
        match cuGetErrorString(code, &mut text) {
            0 => CStr::from_ptr(text).to_string_lossy().into_owned(),
            _ => "unknown error".into(),
        }
    };
    Error::Driver { action, code, description }
}
