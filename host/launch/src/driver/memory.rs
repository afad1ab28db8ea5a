//! Memory on a card, and page-locked memory on the host.

use super::{
    api::{self, Handle, Status},
    card::{Card, Owned},
};
use crate::{Error, Result, backend::Memory};
use std::{
    ffi::c_void,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

/// Copies go through the default stream. A kernel on another stream may follow at once,
/// so they are waited for.
fn settle() -> Result<()> {
    // SAFETY: the default stream is always there.
    unsafe { api::cuStreamSynchronize(Handle::NULL) }.to("copy to the card")
}

/// Copies `bytes` to the card, and waits.
///
/// # Safety
/// There is room for them at `address`, and nothing else is using it.
pub(super) unsafe fn write(card: &Card, address: u64, bytes: &[u8]) -> Result<()> {
    // SAFETY: the caller's contract.
    let copy = || unsafe { api::cuMemcpyHtoD_v2(address, bytes.as_ptr().cast(), bytes.len()) };
    card.enter(|| copy().to("copy to the card").and_then(|()| settle()))
}

/// Runs what `enqueue` puts on a stream of its own, and waits. Any use of the default stream would spoil a capture of
/// a stream that it holds up.
pub(super) fn aside(
    card: &Arc<Card>,
    action: &'static str,
    enqueue: impl FnOnce(Handle) -> Status,
) -> Result<()> {
    run_on(&side_stream(card, action)?, action, enqueue)
}

fn side_stream(card: &Arc<Card>, action: &'static str) -> Result<Owned> {
    // SAFETY: writes one stream, and this is how one is destroyed.
    unsafe {
        let create = |stream| api::cuStreamCreate(stream, api::STREAM_NON_BLOCKING);
        Owned::new(card, action, create, api::cuStreamDestroy_v2)
    }
}

fn run_on(
    stream: &Owned,
    action: &'static str,
    enqueue: impl FnOnce(Handle) -> Status,
) -> Result<()> {
    stream.card.enter_aside(|| {
        enqueue(stream.raw).to(action)?;
        // SAFETY: the stream is live.
        unsafe { api::cuStreamSynchronize(stream.raw) }.to(action)
    })
}

/// As [`write`], with no regard to any stream.
///
/// # Safety
/// The same.
pub(super) unsafe fn write_aside(card: &Arc<Card>, address: u64, bytes: &[u8]) -> Result<()> {
    let (from, len) = (bytes.as_ptr().cast(), bytes.len());
    // SAFETY: the caller's contract, and the copy is waited for.
    aside(card, "copy to the card", |stream| unsafe {
        api::cuMemcpyHtoDAsync_v2(address, from, len, stream)
    })
}

/// Fills `bytes` from the card.
///
/// # Safety
/// There are as many at `address`, and nothing is writing them.
pub(super) unsafe fn read(card: &Card, address: u64, bytes: &mut [u8]) -> Result<()> {
    let (to, len) = (bytes.as_mut_ptr().cast(), bytes.len());
    // SAFETY: the caller's contract.
    card.enter(|| unsafe { api::cuMemcpyDtoH_v2(to, address, len) }.to("copy from the card"))
}

/// One of the driver's pools of memory, and the stream that orders its use.
pub(super) struct Pool {
    handle: Owned,
    stream: Owned,
    /// The sizes and addresses of small blocks that are not in use, the oldest first. The driver takes as long over each as
    /// over a launch.
    spares: Mutex<Vec<(usize, u64)>>,
}

impl Pool {
    /// The most bytes in a small block, whose size is a power of two, and the most spare ones.
    const SMALL: usize = 128 << 10;
    const SPARES: usize = 32;
    /// The most bytes that it keeps while they are unused.
    const KEPT: u64 = 128 << 20;

    pub(super) fn new(card: &Arc<Card>) -> Result<Self> {
        let (action, ordinal) = ("make a pool of memory", card.info.ordinal.unwrap_or(0));
        let kinds = [api::MEM_ALLOCATION_TYPE_PINNED, 0, api::MEM_LOCATION_TYPE_DEVICE, ordinal];
        let (properties, mut kept) = (api::PoolProperties(kinds, [0; 9]), Self::KEPT);
        // SAFETY: writes one pool, and this is how one is destroyed. The attribute is a `u64`.
        unsafe {
            let create = |pool| api::cuMemPoolCreate(pool, &properties);
            let handle = Owned::new(card, action, create, api::cuMemPoolDestroy)?;
            let (threshold, kept) = (api::MEMPOOL_ATTR_RELEASE_THRESHOLD, (&raw mut kept).cast());
            card.enter_aside(|| {
                api::cuMemPoolSetAttribute(handle.raw, threshold, kept).to(action)
            })?;
            Ok(Self { handle, stream: side_stream(card, action)?, spares: Mutex::default() })
        }
    }

    fn spares(&self) -> MutexGuard<'_, Vec<(usize, u64)>> {
        self.spares.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn take(self: &Arc<Self>, bytes: usize, is_zeroed: bool) -> Result<OnCard> {
        let size = if bytes <= Self::SMALL { bytes.next_power_of_two() } else { bytes };
        let mut spares = self.spares();
        let spare = spares.iter().position(|spare| spare.0 == size).map(|at| spares.remove(at));
        drop(spares);
        let (mut address, action) = (spare.map_or(0, |spare| spare.1), "allocate device memory");
        if spare.is_none() {
            // SAFETY: writes one address, of that many bytes. Any stream may use it after the wait.
            run_on(&self.stream, action, |stream| unsafe {
                api::cuMemAllocFromPoolAsync(&mut address, size, self.handle.raw, stream)
            })?;
        }
        let memory =
            OnCard { address, card: self.stream.card.clone(), pool: Some((self.clone(), size)) };
        if is_zeroed {
            // SAFETY: it has that many bytes.
            run_on(&self.stream, action, |stream| unsafe {
                api::cuMemsetD8Async(address, 0, bytes, stream)
            })?;
        }
        Ok(memory)
    }

    /// # Safety
    /// The block is from [`take`](Self::take), and no work uses it any more.
    unsafe fn give_back(&self, (size, mut address): (usize, u64)) {
        if size <= Self::SMALL {
            let mut spares = self.spares();
            spares.push((size, address));
            if spares.len() <= Self::SPARES {
                return;
            }
            (_, address) = spares.remove(0);
        }
        // SAFETY: the caller's contract.
        unsafe { self.free(address) };
    }

    /// # Safety
    /// The same.
    unsafe fn free(&self, address: u64) {
        // SAFETY: the caller's contract. On failure the context is lost, and the memory with it. The driver gives back
        // what it may not keep in the wait.
        let _ = run_on(&self.stream, "free device memory", |stream| unsafe {
            api::cuMemFreeAsync(address, stream)
        });
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // SAFETY: each is spare.
        self.spares().iter().for_each(|&(_, address)| unsafe { self.free(address) });
    }
}

pub(super) struct OnCard {
    address: u64,
    card: Arc<Card>,
    /// Its pool, and its size there.
    pool: Option<(Arc<Pool>, usize)>,
}

impl OnCard {
    pub(super) fn zeroed(card: &Arc<Card>, bytes: usize) -> Result<Self> {
        let memory = Self::uninitialized(card, bytes)?;
        // SAFETY: that much was just allocated.
        unsafe { memory.zero(bytes.max(1)) }?;
        Ok(memory)
    }

    pub(super) fn uninitialized(card: &Arc<Card>, bytes: usize) -> Result<Self> {
        let (action, size) = ("allocate device memory", bytes.max(1));
        // SAFETY: writes one address.
        let allocate = |start| unsafe { api::cuMemAlloc_v2(start, size) };
        match card.enter_aside(|| api::get(action, allocate)) {
            Err(error) if error.is_out_of_memory() => {
                Err(Error::OutOfMemory { bytes: bytes as u128 })
            }
            allocated => allocated.map(|address| Self { address, card: card.clone(), pool: None }),
        }
    }
}

impl Drop for OnCard {
    fn drop(&mut self) {
        let (address, action) = (self.address, "free device memory");
        // SAFETY: freed once, as it was allocated, and no work uses it any more. On failure the context is lost, and the
        // memory with it.
        unsafe {
            match &self.pool {
                Some((pool, size)) => pool.give_back((*size, address)),
                None => drop(self.card.enter_aside(|| api::cuMemFree_v2(address).to(action))),
            }
        }
    }
}

impl Memory for OnCard {
    fn address(&self) -> u64 {
        self.address
    }

    unsafe fn zero(&self, bytes: usize) -> Result<()> {
        // SAFETY: the caller's contract.
        let fill = |stream| unsafe { api::cuMemsetD8Async(self.address(), 0, bytes, stream) };
        aside(&self.card, "zero device memory", fill)
    }

    unsafe fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe { read(&self.card, self.address() + offset as u64, bytes) }
    }

    unsafe fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe { write(&self.card, self.address() + offset as u64, bytes) }
    }
}

/// Page-locked memory. With unified addressing, which every supported card has, the card reaches it
/// at the host's address.
pub(super) struct Mapped(Owned);

impl Mapped {
    pub(super) fn zeroed(card: &Arc<Card>, bytes: usize) -> Result<Self> {
        // SAFETY: writes one pointer to that many bytes, and this is how they are freed.
        unsafe {
            let allocate = |start| api::cuMemAllocHost_v2(start, bytes);
            let memory =
                Owned::new(card, "allocate page-locked memory", allocate, api::cuMemFreeHost)?;
            memory.raw.0.cast::<u8>().write_bytes(0, bytes);
            Ok(Self(memory))
        }
    }
}

impl Memory for Mapped {
    fn address(&self) -> u64 {
        self.0.raw.0 as u64
    }

    fn is_allocated(&self) -> bool {
        card_at(&self.0.card, self.address()).is_ok_and(|card| card.is_some())
    }
}

/// As [`Backend::card_at`](crate::backend::Backend::card_at).
pub(super) fn card_at(card: &Card, address: u64) -> Result<Option<u32>> {
    let (mut kind, mut ordinal) = (0u32, 0i32);
    let mut attributes =
        [api::POINTER_ATTRIBUTE_MEMORY_TYPE, api::POINTER_ATTRIBUTE_DEVICE_ORDINAL];
    let mut values: [*mut c_void; 2] = [(&raw mut kind).cast(), (&raw mut ordinal).cast()];
    card.enter(|| {
        let (attributes, values) = (attributes.as_mut_ptr(), values.as_mut_ptr());
        // SAFETY: each value has its attribute's type. For an unknown address the kind stays zero.
        match unsafe { api::cuPointerGetAttributes(2, attributes, values, address) } {
            Status::INVALID_VALUE => Ok(()),
            status => status.to("look up a buffer"),
        }
    })?;
    Ok((kind != 0).then_some(ordinal as u32))
}
