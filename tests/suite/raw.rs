//! Calls to the driver, as another library would make them.

use anyhow::Result;
use gridsync::Device;
use gridsync_test_kernels::BARE_PTX;
use libloading::Library;
use std::{
    ffi::{CStr, CString, c_char, c_void},
    ptr,
    sync::LazyLock,
};

pub type Handle = *mut c_void;

/// The driver's function of this name.
///
/// # Safety
/// `F` is a pointer to a function of the type in `cuda.h`.
pub unsafe fn find<F: Copy>(name: &str) -> F {
    // SAFETY: loading the driver runs only its own initialisers.
    static DRIVER: LazyLock<Library> = LazyLock::new(|| unsafe {
        Library::new("libcuda.so.1").expect("only the GPU's tests call the driver")
    });
    // SAFETY: the caller's contract, and the library is never closed.
    *unsafe { DRIVER.get(name.as_bytes()) }.expect(name)
}

/// Calls the driver's function of this name, and gives its `CUresult`. The types must be those in `cuda.h`.
macro_rules! try_driver {
    ($name:ident($($argument:expr => $type:ty),*)) => {
        $crate::raw::find::<unsafe extern "C" fn($($type),*) -> u32>(stringify!($name))($($argument),*)
    };
}

/// The same, for a call that must succeed.
macro_rules! driver {
    ($name:ident $arguments:tt) => {
        assert_eq!($crate::raw::try_driver!($name $arguments), 0, stringify!($name))
    };
}
pub(crate) use {driver, try_driver};

/// A stream of the current context, which holds up the default one, and lives for good.
#[derive(Clone, Copy)]
pub struct Stream(pub Handle);

impl Stream {
    pub fn new() -> Self {
        let mut stream = ptr::null_mut();
        // SAFETY: writes one handle.
        unsafe { driver!(cuStreamCreate(&mut stream => *mut Handle, 0 => u32)) };
        Self(stream)
    }

    pub fn device(self) -> gridsync::launch::Result<Device> {
        // SAFETY: the stream lives for good.
        unsafe { Device::gpu_on_raw_stream(0, self.0) }
    }

    /// Captures what `work` queues, in the mode that forbids most. Gives a function that runs the graph, waits, and
    /// tells whether that succeeded.
    pub fn capture(self, work: impl FnOnce() -> Result<()>) -> Result<impl Fn() -> bool> {
        let (mut graph, mut runnable) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the stream is live, and each call writes at most one handle.
        unsafe {
            driver!(cuStreamBeginCapture_v2(self.0 => Handle, 0 => u32));
            let outcome = work();
            let ended =
                try_driver!(cuStreamEndCapture(self.0 => Handle, &mut graph => *mut Handle));
            outcome?;
            assert_eq!(ended, 0, "the capture was spoiled");
            driver!(cuGraphInstantiateWithFlags(&mut runnable => *mut Handle, graph => Handle, 0 => u64));
        }
        // SAFETY: both live for good, and the test keeps what the graph uses.
        Ok(move || unsafe {
            driver!(cuGraphLaunch(runnable => Handle, self.0 => Handle));
            try_driver!(cuStreamSynchronize(self.0 => Handle)) == 0
        })
    }
}

/// The bytes of the card that are free.
pub fn free_memory() -> usize {
    let (mut free, mut all) = (0, 0);
    // SAFETY: writes two sizes.
    unsafe { driver!(cuMemGetInfo_v2(&mut free => *mut usize, &mut all => *mut usize)) };
    free
}

/// Waits for the current context, and launches an entry of `tests/kernels/bare` cooperatively on its default stream.
///
/// # Safety
/// `params` are the bytes of its parameters, and the memory that they name outlives the launch.
pub unsafe fn launch_bare(
    device: &Device,
    name: &CStr,
    (blocks, threads): (u32, u32),
    params: &[&[u8]],
) {
    let text = CString::new(BARE_PTX.text(device.info().architecture).unwrap()).unwrap();
    let params: Vec<*const u8> = params.iter().map(|bytes| bytes.as_ptr()).collect();
    let (mut module, mut function) = (ptr::null_mut(), ptr::null_mut());
    // SAFETY: the caller's contract. The first two calls each write one handle.
    unsafe {
        driver!(cuModuleLoadData(&mut module => *mut Handle, text.as_ptr() => *const c_char));
        driver!(cuModuleGetFunction(&mut function => *mut Handle, module => Handle, name.as_ptr() => *const c_char));
        driver!(cuCtxSynchronize());
        driver!(cuLaunchCooperativeKernel(
            function => Handle, blocks => u32, 1 => u32, 1 => u32, threads => u32, 1 => u32, 1 => u32, 0 => u32,
            ptr::null_mut() => Handle, params.as_ptr() => *const *const u8
        ));
    }
}
