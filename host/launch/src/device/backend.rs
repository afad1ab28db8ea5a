//! What a GPU or a simulator provides. Not a stable interface.

use crate::{DeviceInfo, Plan, Ptx, Result};
use gridsync_device::{__entry::BufferUse, Launch, abi::Annex};
use std::{any::Any, ffi::c_void, ptr, sync::Arc, time::Duration};

pub use crate::{code::shape::Shape, failure::report::ranges};

/// One in-order queue of work on one device.
///
/// # Safety
/// Every method does what its description says.
pub unsafe trait Backend: Send + Sync {
    /// Describes the device.
    fn info(&self) -> &DeviceInfo;
    /// The `CUstream` that is the queue, if there is one.
    fn stream(&self) -> *mut c_void {
        ptr::null_mut()
    }
    /// The object of another crate that the stream is, if there is one.
    fn keeper(&self) -> Option<&(dyn Any + Send + Sync)> {
        None
    }
    /// Zeroed memory of the device, aligned to 256 bytes.
    fn allocate(&self, bytes: usize) -> Result<Box<dyn Memory>>;
    /// As [`allocate`](Self::allocate), with any contents.
    fn allocate_uninitialized(&self, bytes: usize) -> Result<Box<dyn Memory>> {
        self.allocate(bytes)
    }
    /// Either, from a pool that is quick to take from and to give back to, if it has one and that has room.
    fn take_from_pool(&self, _bytes: usize, _is_zeroed: bool) -> Option<Box<dyn Memory>> {
        None
    }
    /// Zeroed host memory that the device reaches at the same address.
    fn allocate_mapped(&self, bytes: usize) -> Result<Box<dyn Memory>>;
    /// Fills the `table` of [`NEAR_PAGES`](gridsync_device::abi::workspace::NEAR_PAGES), if it can, and gives what is to be
    /// kept as long as that.
    ///
    /// # Safety
    /// `pages` begins 64 pages of a new annex, and the table is theirs in its workspace.
    unsafe fn survey(&self, _pages: u64, _table: u64) -> Option<Arc<dyn Any + Send + Sync>> {
        None
    }
    /// The number of the card whose memory has this address, if any has.
    fn card_at(&self, _address: u64) -> Result<Option<u32>> {
        Ok(None)
    }
    /// Copies the bytes of a constant of loaded code, from the address that a kernel has for it.
    ///
    /// # Safety
    /// They are such a constant, and its module is still loaded.
    unsafe fn read_constant(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the caller's contract, for kernels that run on the host.
        unsafe { (address as *const u8).copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }
    /// Loads code, and gives its panic handler these addresses.
    fn load(&self, ptx: &Ptx, panic_addresses: [u64; 2]) -> Result<Arc<dyn Program>>;
    /// Makes work that is queued later wait for what the card's default stream holds now.
    fn follow_default_stream(&self) -> Result<()> {
        Ok(())
    }
    /// Returns when all the queued work has ended.
    fn wait(&self) -> Result<()>;
    /// Whether all the queued work has ended. It does not wait.
    fn is_idle(&self) -> Result<bool> {
        Ok(true)
    }
    /// The place in the queue after all that it holds. `None` while the queue is being recorded.
    fn mark(&self) -> Result<Option<Box<dyn Marker>>> {
        Ok(Some(Box::new(())))
    }
    /// Records, without running them, the jobs that `enqueue` sends to the stream it is given.
    /// `None` if the device has no graphs.
    fn record(
        &self,
        enqueue: &mut dyn FnMut(*mut c_void) -> Result<()>,
    ) -> Result<Option<Box<dyn Recording>>>;
    /// The device's own time for the work that `enqueue` queues, if it has a clock.
    fn time(&self, enqueue: &mut dyn FnMut() -> Result<()>) -> Result<Option<Duration>>;
}

/// A place in a queue. The default suits one whose work has ended as soon as it is queued.
pub trait Marker: Send + Sync {
    /// Whether the work before it is known to have ended.
    fn is_passed(&self) -> bool {
        true
    }
}

impl Marker for () {}

/// An allocation. Each method is complete when it returns. The defaults suit host memory.
pub trait Memory: Send + Sync {
    /// Where it starts.
    fn address(&self) -> u64;

    /// Notes that another library may come to hold its address.
    fn disclose(&self) {}

    /// False if the program has freed it by resetting its card.
    fn is_allocated(&self) -> bool {
        true
    }

    /// Zeroes its first `bytes`, with no regard to any stream.
    ///
    /// # Safety
    /// It has that many, and nothing else is using them.
    unsafe fn zero(&self, bytes: usize) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe { (self.address() as *mut u8).write_bytes(0, bytes) };
        Ok(())
    }

    /// # Safety
    /// The range is within the allocation, and nothing is writing it.
    unsafe fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        let from = (self.address() as usize + offset) as *const u8;
        // SAFETY: the caller's contract.
        unsafe { from.copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }

    /// # Safety
    /// The range is within the allocation, and nothing else is using it.
    unsafe fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        let to = (self.address() as usize + offset) as *mut u8;
        // SAFETY: the caller's contract.
        unsafe { to.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }
}

/// What a kernel may reach.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Uses {
    /// Each annex of the workspace, by its number.
    pub annexes: [bool; Annex::ALL.len()],
}

/// Loaded code.
pub trait Program: Send + Sync {
    /// Checks that it has a kernel, and tells what that uses. `signature` is absent for one that `#[kernel]` did not make.
    fn find(&self, name: &'static str, signature: Option<u32>) -> Result<Uses>;
    /// Compiles a kernel that has been found. The result may be fit only for launches of this `shape`.
    fn function(&self, name: &'static str, shape: Shape) -> Result<Arc<dyn Function>>;
}

/// A loaded kernel.
pub trait Function: Send + Sync {
    /// The most threads in a block that its registers allow.
    fn max_threads(&self) -> u32;
    /// Its bytes of static shared memory.
    fn static_shared(&self) -> usize;
    /// The registers of each thread, and its bytes of local memory, if it is machine code.
    fn footprint(&self) -> Option<(u32, u32)> {
        None
    }
    /// Tells it the bytes of the shared arrays that its parameters declare. A card knows them from the
    /// PTX.
    fn declare_shared(&self, _bytes: usize) -> Result<()> {
        Ok(())
    }
    /// Whether a thread that fails alone must trap, as others might wait for it for ever.
    fn counts_threads(&self) -> bool {
        false
    }
    /// Gives the device's threads the stack that it needs, before it is queued.
    fn reserve_stack(&self) -> Result<()> {
        Ok(())
    }
    /// Whether it may start before the previous kernel has ended, as it waits for that itself.
    fn may_overlap(&self) -> bool {
        false
    }
    /// How many blocks of this kind the whole device holds at once.
    fn resident_blocks(&self, threads: u32, dynamic_shared: usize, cluster: u32) -> Result<u32>;
    /// Queues a launch.
    ///
    /// # Safety
    /// The job's parameters are the kernel's, and its memory stays valid until it has ended.
    unsafe fn enqueue(&self, job: &Job<'_>) -> Result<()>;
}

/// Launches that were recorded.
pub trait Recording: Send + Sync {
    /// Queues them all on `stream`.
    ///
    /// # Safety
    /// The stream is their device's, and their memory stays valid until they have ended.
    unsafe fn enqueue(&self, stream: *mut c_void) -> Result<()>;
}

/// One launch.
pub struct Job<'a> {
    /// The device's own stream, or one that is recording.
    pub stream: *mut c_void,
    /// Its shape.
    pub plan: Plan,
    /// The hidden first parameter.
    pub launch: Launch,
    /// The other parameters.
    pub params: &'a dyn Params,
    /// The buffers among them.
    pub buffers: &'a [BoundBuffer],
}

/// A kernel's parameters, with their types erased.
pub trait Params {
    /// The address of each.
    fn pointers(&self) -> Vec<*const c_void>;
    /// Runs one thread of the kernel on the host.
    ///
    /// # Safety
    /// A machine is installed, and the kernel was made by `#[kernel]`.
    unsafe fn run_thread(&self, launch: Launch);
}

/// A buffer that a launch was given.
#[derive(Clone, Copy, Debug)]
pub struct BoundBuffer {
    /// Its position among the arguments, from 1.
    pub argument: usize,
    /// The name of its parameter, or `_`.
    pub name: &'static str,
    /// Where it starts.
    pub address: u64,
    /// Its size.
    pub bytes: usize,
    /// The size of an element.
    pub element: usize,
    /// How the kernel takes it.
    pub usage: BufferUse,
}
