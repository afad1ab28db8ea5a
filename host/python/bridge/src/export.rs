//! The two functions of a built crate's shared library. Another release of Rust may have built the caller, so
//! only C's types cross.

use crate::{
    FORMAT,
    describe::Parameters,
    failure::Failure,
    interrupt::interruptible,
    request::{Shape, buffers},
};
use gridsync_device::{Kernel, abi};
use gridsync_launch::{Device, Ptx, Result, Untyped};
use gridsync_sim::Simulator;
use serde_json::{Value, json};
use std::{
    ffi::c_void,
    panic::{self, AssertUnwindSafe},
};

/// The caller of either function, which is called back on its own thread.
#[repr(C)]
pub struct Host {
    /// The first argument of each function.
    pub context: *mut c_void,
    /// Whether to give up.
    pub interrupted: unsafe extern "C" fn(*mut c_void) -> bool,
    /// Takes so many bytes of UTF-8: the description, or a failure's class and then its message.
    pub answer: unsafe extern "C" fn(*mut c_void, *const u8, usize),
}

impl Host {
    /// # Safety
    /// The functions accept the context.
    unsafe fn say(&self, text: &str) {
        // SAFETY: the caller's contract.
        unsafe { (self.answer)(self.context, text.as_ptr(), text.len()) }
    }
}

/// The type of `gridsync_describe`.
pub type Describe = unsafe extern "C" fn(&Host);

/// The type of `gridsync_simulate`. It takes the kernel's index, the bytes of its parameters, the shape, the
/// multiprocessors to leave free, and the seed.
pub type Simulate = unsafe extern "C" fn(usize, *const u8, &Shape, u32, u64, &Host);

/// A kernel, whatever its parameters.
pub trait Exported: Sync {
    /// Its description.
    fn describe(&self) -> Value;

    /// Launches it, and waits.
    ///
    /// # Safety
    /// `values` are the bytes of its parameters, whose buffers keep the contract of a `RawBuffer`.
    unsafe fn launch(&self, device: &Device, values: &[u8], shape: Shape) -> Result<()>;

    /// The size of its parameters.
    fn size(&self) -> usize;
}

impl<P: Parameters> Exported for Kernel<P> {
    fn describe(&self) -> Value {
        json!({
            "name": self.name(), "signature": self.signature(), "size": self.size(),
            "threads": self.threads(), "max_threads": self.max_threads(),
            "cooperative": self.is_cooperative(), "min_arch": self.min_arch(),
            "parameters": P::describe(self.parameters(), None, &mut Vec::new()),
        })
    }

    unsafe fn launch(&self, device: &Device, values: &[u8], shape: Shape) -> Result<()> {
        let mut slots = Vec::new();
        P::describe(self.parameters(), None, &mut slots);
        // SAFETY: the caller's contract. A simulator takes the tuple whole, so needs no pointers.
        let arguments = unsafe {
            let tuple = values.as_ptr().cast::<P>().read_unaligned();
            Untyped::new(tuple, |_| Vec::new(), buffers(&slots, values))
        };
        shape.apply(device.load(&Ptx::NONE)?.kernel(*self)?).launch(arguments)
    }

    fn size(&self) -> usize {
        size_of::<P>()
    }
}

/// Answers with the description of `kernels`, in JSON.
///
/// # Safety
/// The host's functions accept its context.
pub unsafe fn describe(kernels: &[&dyn Exported], host: &Host) {
    let kernels: Vec<_> = kernels.iter().map(|kernel| kernel.describe()).collect();
    let text = json!({ "format": FORMAT, "abi": abi::VERSION, "kernels": kernels }).to_string();
    // SAFETY: the caller's contract.
    unsafe { host.say(&text) }
}

/// Runs a kernel on a new simulator, and answers only if it fails.
///
/// # Safety
/// As for [`describe()`] and [`Exported::launch`].
pub unsafe fn simulate(
    kernel: &dyn Exported,
    values: *const u8,
    shape: Shape,
    (free, seed): (u32, u64),
    host: &Host,
) {
    // SAFETY: the caller's contract.
    unsafe {
        let values = std::slice::from_raw_parts(values, kernel.size());
        let run = || {
            let device = Simulator::new().seed(seed).device()?.leaving_free(free)?;
            let interrupted = || (host.interrupted)(host.context);
            interruptible(&[&device], interrupted, || kernel.launch(&device, values, shape))
        };
        let failure = match panic::catch_unwind(AssertUnwindSafe(run)) {
            Ok(Ok(())) => return,
            Ok(Err(error)) => error.into(),
            Err(_) => Failure::new("Error", "the simulator itself panicked; see standard error"),
        };
        host.say(&failure.class);
        host.say(&failure.message);
    }
}

/// Defines `gridsync_describe` and `gridsync_simulate` for the kernels at these paths.
#[macro_export]
macro_rules! export {
    ($($kernel:path),*) => {
        static KERNELS: &[&dyn $crate::Exported] = &[$(&$kernel()),*];

        #[unsafe(no_mangle)]
        unsafe extern "C" fn gridsync_describe(host: &$crate::Host) {
            // SAFETY: the Python package keeps the contract.
            unsafe { $crate::describe(KERNELS, host) }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn gridsync_simulate(
            index: usize,
            values: *const u8,
            shape: &$crate::Shape,
            free: u32,
            seed: u64,
            host: &$crate::Host,
        ) {
            // SAFETY: the Python package keeps the contract.
            unsafe { $crate::simulate(KERNELS[index], values, *shape, (free, seed), host) }
        }

        const _: ($crate::Describe, $crate::Simulate) = (gridsync_describe, gridsync_simulate);
    };
}
