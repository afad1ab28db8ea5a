//! Everything that can go wrong.

use crate::{Finding, Panic, PlanError, Timeout};

/// The result of anything in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something could not be done.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There is no usable driver or card.
    #[error("no GPU: {reason}")]
    NoGpu {
        /// What is missing.
        reason: String,
    },
    /// A call into the driver failed. After a fault in a kernel, the context is no longer usable.
    #[error("cannot {action}: {description} (CUDA error {code})")]
    Driver {
        /// What was being done.
        action: &'static str,
        /// The `CUresult`.
        code: u32,
        /// The driver's text for it.
        description: String,
    },
    /// An allocation failed.
    #[error("cannot allocate {bytes} bytes on the device")]
    OutOfMemory {
        /// Its size.
        bytes: u128,
    },
    /// None of the PTX can run on the card.
    #[error("{}", no_ptx(*card, compiled))]
    NoPtx {
        /// The card's architecture.
        card: u32,
        /// Those of the PTX.
        compiled: Vec<u32>,
    },
    /// The kernel uses instructions that the card lacks.
    #[error("`{kernel}` needs sm_{needs} or newer, and this card is sm_{card}")]
    OldCard {
        /// The kernel's name.
        kernel: &'static str,
        /// The card's architecture.
        card: u32,
        /// The kernel's `min_arch`.
        needs: u32,
    },
    /// The module has no such kernel, or the device cannot run it.
    #[error("cannot find kernel `{kernel}`: {reason}")]
    UnknownKernel {
        /// The kernel's name.
        kernel: &'static str,
        /// Why not.
        reason: &'static str,
    },
    /// A kernel's crate has other cargo features in this program than it had for the GPU.
    #[error(
        "cannot load `{kernel}`: its crate has the cargo features {host_only:?} on the host alone, \
         and {gpu_only:?} on the GPU alone. Turn a feature on through the package that has the build \
         script, or list it in the builder's `exact_features`. If no kernel depends on it, name it in \
         the builder's `host_only`"
    )]
    OtherFeatures {
        /// The kernel's name.
        kernel: &'static str,
        /// The features that the GPU's build lacks.
        host_only: Vec<String>,
        /// The features that the host's build lacks.
        gpu_only: Vec<String>,
    },
    /// A kernel that `#[kernel]` did not make declares a static shared array too late.
    #[error(
        "cannot load `{kernel}`: it declares a shared array after a branch, where the compiler may \
         give each side its own. Call `new` of `Shared`, `ClusterShared` and `Mbarriers` first, \
         before `Grid::new`"
    )]
    LateSharedArray {
        /// The kernel's name.
        kernel: &'static str,
    },
    /// The launch's shape is refused.
    #[error("cannot launch `{kernel}` {problem}")]
    Plan {
        /// The kernel's name.
        kernel: &'static str,
        /// What is wrong with the shape.
        problem: PlanError,
    },
    /// A buffer cannot be passed.
    #[error("cannot launch `{kernel}`: argument {argument} {problem}")]
    Argument {
        /// The kernel's name.
        kernel: &'static str,
        /// The buffer's position among the arguments, from 1.
        argument: usize,
        /// What is wrong with it.
        problem: ArgumentProblem,
    },
    /// A copy or a view does not lie within its buffer.
    #[error("{len} elements from index {start} do not fit in a buffer of {buffer}")]
    OutOfRange {
        /// The first element.
        start: usize,
        /// The number of elements.
        len: usize,
        /// The buffer's length.
        buffer: usize,
    },
    /// A device was made to wait from within its own scope.
    #[error("inside `Device::scope`, launch through the scope's queue")]
    InsideScope,
    /// A queue or a graph was given a call that was made for another device.
    #[error("the call was made for another device")]
    ForeignCall,
    /// A wait outlasted its deadline. The device stays usable.
    #[error(transparent)]
    Timeout(Box<Timeout>),
    /// [`Device::cancel`](crate::Device::cancel) ended the launch. The device stays usable.
    #[error("the launch was cancelled")]
    Cancelled,
    /// A thread of the kernel panicked. The device stays usable.
    #[error(transparent)]
    Panic(Box<Panic>),
    /// A kernel failed in one of the three ways above, and had to trap: its launch was left on the stream, or warps
    /// might have waited for ever at a named barrier, a warp group's or a pipeline's. The process cannot use the card
    /// again.
    #[error("{0}. The kernel then trapped, so this process cannot use the card again")]
    Trapped(Box<Error>),
    /// The simulator found a fault in the kernel. The device stays usable.
    #[error(transparent)]
    Simulation(Box<Finding>),
    /// The range of a view ends before it starts.
    #[error("the range {start}..{end} ends before it starts")]
    BackwardRange {
        /// Its first element.
        start: usize,
        /// The element after its last.
        end: usize,
    },
    /// The driver cannot compile the PTX that a kernel is in.
    #[error(
        "this PTX needs an NVIDIA driver for CUDA {} or later, and the one here is for {}. Update \
         the driver",
        release(*needs),
        release(*driver)
    )]
    OldDriver {
        /// The newest release of CUDA that the driver supports: 12040 is 12.4.
        driver: u32,
        /// The release that the PTX needs.
        needs: u32,
    },
    /// An environment variable has a value that makes no sense.
    #[error("{name} is {value:?}, and must be {wanted}")]
    Variable {
        /// Its name.
        name: &'static str,
        /// Its value.
        value: String,
        /// What it can be.
        wanted: &'static str,
    },
    /// [`Device::leaving_free`](crate::Device::leaving_free) would leave no multiprocessor to run on.
    #[error("cannot leave {free} multiprocessors free: there are {all}, and a launch needs one")]
    NoneLeft {
        /// The number asked for.
        free: u32,
        /// The card's.
        all: u32,
    },
    /// A device cannot be made on this stream.
    #[error("cannot use the stream: {reason}")]
    UnfitStream {
        /// Why not.
        reason: &'static str,
    },
    /// `Call::start` was used with a buffer that could be freed or used too early.
    #[error("`start` takes only cudarc's buffers and scratch. For others, use `Device::scope`")]
    Untracked,
}

impl Error {
    /// Whether memory ran out: for a buffer, a workspace, a kernel's code or its threads' stacks. Nothing was queued,
    /// so the same call can be made again once some has been freed.
    pub fn is_out_of_memory(&self) -> bool {
        const CUDA_ERROR_OUT_OF_MEMORY: u32 = 2;
        matches!(
            self,
            Self::OutOfMemory { .. } | Self::Driver { code: CUDA_ERROR_OUT_OF_MEMORY, .. }
        )
    }
}

fn no_ptx(card: u32, compiled: &[u32]) -> String {
    if compiled.is_empty() {
        return format!(
            "this program holds no PTX, so its kernels run on the simulator alone. To use this \
             sm_{card} card, build it without GRIDSYNC_ARCHITECTURES=none, and load \
             `include_ptx!(..)` in place of `Ptx::NONE`"
        );
    }
    format!(
        "this card is sm_{card}, and the kernels were compiled for {compiled:?}. Add an \
         architecture of at most {card} to the builder, with no suffix such as the `a` of 90a"
    )
}

fn release(number: u32) -> String {
    format!("{}.{}", number / 1000, number % 1000 / 10)
}

/// The message, as `main` and `unwrap` print an error in this form.
impl std::fmt::Debug for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}

/// Why a buffer cannot be passed to a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ArgumentProblem {
    /// It lives on another card, or belongs to a simulator when the kernel does not, or the reverse.
    #[error("belongs to another device")]
    WrongDevice,
    /// Its address is null, or not aligned for its elements.
    #[error("is at {address:#x}, which is null or not a multiple of {alignment}")]
    Misaligned {
        /// Its address.
        address: u64,
        /// The elements' alignment.
        alignment: usize,
    },
    /// It shares memory with another argument, and the kernel writes one of the two.
    #[error("overlaps argument {other}, and the kernel writes one of them")]
    Overlaps {
        /// The other's position, from 1.
        other: usize,
    },
    /// It is `cust`'s, and its memory has been freed, as it is when its context ends.
    #[error("is memory that has been freed. Keep `cust`'s `Context` for as long as its buffers")]
    Freed,
    /// It is cudarc's, and the device is not on one of cudarc's streams.
    #[error("is cudarc's, so it needs a device from `Device::gpu_on_cudarc_stream`")]
    OtherStream,
    /// It is cudarc's, and of another `CudaContext` object than the device's stream.
    #[error(
        "is of another `CudaContext` object than the device's stream, so cudarc cannot order its \
         uses. Make the device on a stream of the slice's `context()`"
    )]
    OtherContext,
}
