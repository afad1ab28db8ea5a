//! The functions and types of `cuda.h` that gridsync uses.
//!
//! The driver is opened on first use, and each function is looked up in it by name. Nothing here is
//! a symbol to the linker, so a program starts without a driver, and other crates' calls to the
//! driver do not pass through here.

#![allow(non_snake_case, reason = "the driver's names")]

use crate::{Error, Result};
use libloading::Library;
use std::{
    ffi::{CStr, c_char, c_void},
    ptr,
    sync::OnceLock,
};

/// A context, module, function, stream, event or graph, or page-locked memory.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Handle(pub(crate) *mut c_void);

// SAFETY: any thread may give a handle to the driver once it has entered the handle's context.
unsafe impl Send for Handle {}
// SAFETY: as above. The driver locks for itself, except round graphs, which a device's turn guards.
unsafe impl Sync for Handle {}

impl Handle {
    /// As a stream, the default one, which waits for and holds up all but non-blocking streams.
    pub(crate) const NULL: Self = Self(ptr::null_mut());
    /// `CU_STREAM_LEGACY`, the default stream's other name.
    pub(crate) const LEGACY: Self = Self(ptr::without_provenance_mut(1));
    /// `CU_STREAM_PER_THREAD`, which is another stream in each thread.
    pub(crate) const PER_THREAD: Self = Self(ptr::without_provenance_mut(2));
}

impl Default for Handle {
    fn default() -> Self {
        Self::NULL
    }
}

/// `CUresult`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
#[must_use]
pub(crate) struct Status(pub(crate) u32);

impl Status {
    pub(crate) const SUCCESS: Self = Self(0);
    pub(crate) const INVALID_VALUE: Self = Self(1);
    pub(crate) const OUT_OF_MEMORY: Self = Self(2);
    const NOT_INITIALIZED: Self = Self(3);
    pub(crate) const STUB_LIBRARY: Self = Self(34);
    pub(crate) const NO_DEVICE: Self = Self(100);
    /// Also what a function gives that the driver lacks, or that has no driver.
    pub(crate) const NOT_FOUND: Self = Self(500);
    pub(crate) const NOT_READY: Self = Self(600);
    const LAUNCH_TIMEOUT: Self = Self(702);

    /// Gives a failure the name of what was being done.
    #[inline]
    pub(crate) fn to(self, action: &'static str) -> Result<()> {
        if self == Self::SUCCESS { Ok(()) } else { Err(self.failure(action)) }
    }

    #[cold]
    fn failure(self, action: &'static str) -> Error {
        let mut text = ptr::null();
        // SAFETY: on success the driver points `text` at a static C string.
        let mut description = unsafe {
            match cuGetErrorString(self, &mut text) {
                Self::SUCCESS => CStr::from_ptr(text).to_string_lossy().into_owned(),
                _ => "unknown error".into(),
            }
        };
        description += match self {
            Self::LAUNCH_TIMEOUT => {
                ". This card has a watchdog for its display: split the work into launches of under a \
                 second, or use a card with no display"
            }
            Self::NOT_INITIALIZED => {
                ". A process cannot use CUDA if it was forked from one that had: in Python, start \
                 workers, such as a DataLoader's, with the method \"spawn\""
            }
            _ => "",
        };
        Error::Driver { action, code: self.0, description }
    }
}

/// The value that `call` writes through its argument, as most of the driver's functions do.
pub(crate) fn get<T: Default>(
    action: &'static str,
    call: impl FnOnce(*mut T) -> Status,
) -> Result<T> {
    let mut value = T::default();
    call(&mut value).to(action).map(|()| value)
}

/// The driver, or why it cannot be opened.
pub(crate) fn library() -> Result<&'static Library, &'static str> {
    static LIBRARY: OnceLock<Result<Library, String>> = OnceLock::new();
    // SAFETY: loading the driver runs only its own initialisers.
    let open = || unsafe { Library::new("libcuda.so.1") }.map_err(|error| error.to_string());
    LIBRARY.get_or_init(open).as_ref().map_err(String::as_str)
}

/// The driver's function of this name, if there is a driver and it has one. It stays valid, as the
/// library is never closed.
///
/// # Safety
/// `F` is a pointer to a function of the type in `cuda.h`.
unsafe fn find<F: Copy>(name: &str) -> Option<F> {
    // SAFETY: the caller's contract.
    unsafe { library().ok()?.get(name.as_bytes()) }.ok().map(|symbol| *symbol)
}

macro_rules! functions {
    ($($name:ident($($param:ident: $type:ty),*);)*) => {$(
        #[allow(clippy::too_many_arguments, reason = "they are the driver's")]
        pub(crate) unsafe fn $name($($param: $type),*) -> Status {
            static FUNCTION: OnceLock<Option<unsafe extern "C" fn($($type),*) -> Status>> =
                OnceLock::new();
            // SAFETY: the type is the one in `cuda.h`, and the caller keeps the function's contract.
            unsafe {
                let function = FUNCTION.get_or_init(|| find(stringify!($name)));
                function.map_or(Status::NOT_FOUND, |function| function($($param),*))
            }
        }
    )*};
}

// Each name has the suffix that `cuda.h` gives it in CUDA 11.8, the oldest that is supported. That lacks
// only `cuStreamGetId` and the libraries.
functions! {
    cuInit(flags: u32);
    cuDriverGetVersion(version: *mut i32);
    cuGetErrorString(status: Status, text: *mut *const c_char);

    cuDeviceGet(device: *mut i32, ordinal: i32);
    cuDeviceGetCount(count: *mut i32);
    cuDeviceGetName(name: *mut c_char, len: i32, device: i32);
    cuDeviceGetAttribute(value: *mut i32, attribute: u32, device: i32);
    cuDeviceTotalMem_v2(bytes: *mut usize, device: i32);
    cuDevicePrimaryCtxRetain(context: *mut Handle, device: i32);
    cuCtxGetCurrent(context: *mut Handle);
    cuCtxGetDevice(device: *mut i32);
    cuCtxSynchronize();
    cuCtxSetCurrent(context: Handle);
    cuCtxPushCurrent_v2(context: Handle);
    cuCtxPopCurrent_v2(context: *mut Handle);
    cuThreadExchangeStreamCaptureMode(mode: *mut u32);
    cuCtxGetLimit(value: *mut usize, limit: u32);
    cuCtxSetLimit(limit: u32, value: usize);

    cuMemAlloc_v2(address: *mut u64, bytes: usize);
    cuMemFree_v2(address: u64);
    cuMemPoolCreate(pool: *mut Handle, properties: *const PoolProperties);
    cuMemPoolSetAttribute(pool: Handle, attribute: u32, value: *mut c_void);
    cuMemPoolDestroy(pool: Handle);
    cuMemAllocFromPoolAsync(address: *mut u64, bytes: usize, pool: Handle, stream: Handle);
    cuMemFreeAsync(address: u64, stream: Handle);
    cuMemAllocHost_v2(pointer: *mut Handle, bytes: usize);
    cuMemFreeHost(pointer: Handle);
    cuMemsetD8Async(address: u64, value: u8, bytes: usize, stream: Handle);
    cuMemcpyHtoD_v2(to: u64, from: *const c_void, bytes: usize);
    cuMemcpyHtoDAsync_v2(to: u64, from: *const c_void, bytes: usize, stream: Handle);
    cuMemcpyDtoH_v2(to: *mut c_void, from: u64, bytes: usize);
    cuMemcpyAsync(to: u64, from: u64, bytes: usize, stream: Handle);
    cuPointerGetAttribute(value: *mut c_void, attribute: u32, address: u64);
    cuPointerGetAttributes(count: u32, attributes: *mut u32, values: *mut *mut c_void, address: u64);

    cuLibraryLoadData(library: *mut Handle, code: *const c_void, jit_names: *mut u32, jit_values: *mut *mut c_void,
        jit_count: u32, names: *mut u32, values: *mut *mut c_void, count: u32);
    cuLibraryGetModule(module: *mut Handle, library: Handle);
    cuLibraryUnload(library: Handle);
    cuModuleLoadData(module: *mut Handle, image: *const c_void);
    cuModuleUnload(module: Handle);
    cuModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char);
    cuModuleGetGlobal_v2(address: *mut u64, bytes: *mut usize, module: Handle, name: *const c_char);
    cuFuncGetAttribute(value: *mut i32, attribute: u32, function: Handle);
    cuFuncSetAttribute(function: Handle, attribute: u32, value: i32);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks: *mut i32, function: Handle, threads: i32,
        shared: usize);
    cuOccupancyMaxActiveClusters(clusters: *mut i32, function: Handle, config: *const LaunchConfig);
    cuLaunchKernelEx(config: *const LaunchConfig, function: Handle, params: *const *const c_void,
        extra: *const *const c_void);

    cuStreamCreate(stream: *mut Handle, flags: u32);
    cuStreamGetCtx(stream: Handle, context: *mut Handle);
    cuStreamGetId(stream: Handle, id: *mut u64);
    cuStreamGetFlags(stream: Handle, flags: *mut u32);
    cuStreamWaitEvent(stream: Handle, event: Handle, flags: u32);
    cuStreamQuery(stream: Handle);
    cuStreamSynchronize(stream: Handle);
    cuStreamDestroy_v2(stream: Handle);
    cuEventCreate(event: *mut Handle, flags: u32);
    cuEventRecord(event: Handle, stream: Handle);
    cuEventQuery(event: Handle);
    cuEventSynchronize(event: Handle);
    cuEventElapsedTime(milliseconds: *mut f32, start: Handle, end: Handle);
    cuEventDestroy_v2(event: Handle);

    cuStreamBeginCapture_v2(stream: Handle, mode: u32);
    cuStreamIsCapturing(stream: Handle, status: *mut u32);
    cuStreamGetCaptureInfo_v2(stream: Handle, status: *mut u32, id: *mut u64, graph: *mut Handle,
        dependencies: *mut *const Handle, count: *mut usize);
    cuUserObjectCreate(object: *mut Handle, pointer: *mut c_void, destroy: unsafe extern "C" fn(*mut c_void),
        references: u32, flags: u32);
    cuGraphRetainUserObject(graph: Handle, object: Handle, references: u32, flags: u32);
    cuStreamEndCapture(stream: Handle, graph: *mut Handle);
    cuGraphInstantiateWithFlags(runnable: *mut Handle, graph: Handle, flags: u64);
    cuGraphLaunch(runnable: Handle, stream: Handle);
    cuGraphDestroy(graph: Handle);
    cuGraphExecDestroy(runnable: Handle);
}

// The members of the enums in `cuda.h`, less their `CU_`.
pub(crate) const DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: u32 = 16;
pub(crate) const DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT: u32 = 17;
pub(crate) const DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE: u32 = 36;
pub(crate) const DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH: u32 = 37;
pub(crate) const DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: u32 = 75;
pub(crate) const DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: u32 = 76;
pub(crate) const DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: u32 = 97;
pub(crate) const POINTER_ATTRIBUTE_MEMORY_TYPE: u32 = 2;
pub(crate) const POINTER_ATTRIBUTE_DEVICE_ORDINAL: u32 = 9;
pub(crate) const FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: u32 = 0;
pub(crate) const FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: u32 = 1;
pub(crate) const FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: u32 = 3;
pub(crate) const FUNC_ATTRIBUTE_NUM_REGS: u32 = 4;
pub(crate) const FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: u32 = 8;
pub(crate) const MEM_ALLOCATION_TYPE_PINNED: u32 = 1;
pub(crate) const MEM_LOCATION_TYPE_DEVICE: u32 = 1;
pub(crate) const MEMPOOL_ATTR_RELEASE_THRESHOLD: u32 = 4;
pub(crate) const LIMIT_STACK_SIZE: u32 = 0;
pub(crate) const STREAM_NON_BLOCKING: u32 = 1;
pub(crate) const STREAM_CAPTURE_MODE_THREAD_LOCAL: u32 = 1;
pub(crate) const STREAM_CAPTURE_MODE_RELAXED: u32 = 2;
pub(crate) const STREAM_CAPTURE_STATUS_NONE: u32 = 0;
pub(crate) const STREAM_CAPTURE_STATUS_ACTIVE: u32 = 1;
pub(crate) const USER_OBJECT_NO_DESTRUCTOR_SYNC: u32 = 1;
pub(crate) const GRAPH_USER_OBJECT_MOVE: u32 = 1;
pub(crate) const EVENT_DEFAULT: u32 = 0;
pub(crate) const EVENT_DISABLE_TIMING: u32 = 2;
const LAUNCH_ATTRIBUTE_COOPERATIVE: u32 = 2;
const LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION: u32 = 4;
const LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION: u32 = 6;

/// `CUmemPoolProps`: the kinds of memory, of handle and of location, the location's number, and then zeros.
#[repr(C, align(8))]
pub(crate) struct PoolProperties(pub(crate) [u32; 4], pub(crate) [u64; 9]);

/// `CUlaunchConfig`.
#[repr(C)]
pub(crate) struct LaunchConfig {
    pub(crate) blocks: [u32; 3],
    pub(crate) threads: [u32; 3],
    pub(crate) dynamic_shared: u32,
    pub(crate) stream: Handle,
    pub(crate) attributes: *const LaunchAttribute,
    pub(crate) attribute_count: u32,
}

/// `CUlaunchAttribute`: an id, and 8 bytes in, a union of 64 bytes.
#[repr(C, align(8))]
pub(crate) struct LaunchAttribute([u32; 18]);

impl LaunchAttribute {
    fn new(id: u32, value: &[u32]) -> Self {
        let mut words = [0; 18];
        words[0] = id;
        words[2..][..value.len()].copy_from_slice(value);
        Self(words)
    }

    pub(crate) fn cooperative() -> Self {
        Self::new(LAUNCH_ATTRIBUTE_COOPERATIVE, &[1])
    }

    pub(crate) fn cluster(blocks: u32) -> Self {
        Self::new(LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, &[blocks, 1, 1])
    }

    pub(crate) fn overlapping() -> Self {
        Self::new(LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, &[1])
    }
}
