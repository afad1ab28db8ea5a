//! [`GridBarrier`]: whole, in two halves, and for some of the blocks.

use crate::State;
use core::time::Duration;
use gridsync_device::{Backoff, GridBarrier};

/// The barrier for so many consecutive `blocks`, or for the grid if that is zero.
///
/// # Safety
/// The [contract](crate#the-contract).
#[inline(always)]
unsafe fn barrier(state: *mut State, blocks: u32) -> GridBarrier {
    // SAFETY: by the contract, these words were zeroed, and only the blocks of this barrier are using them.
    unsafe {
        match blocks {
            0 => GridBarrier::of_grid((&raw mut (*state).grid).cast()),
            _ => GridBarrier::from_raw((&raw mut (*state).some).cast(), blocks),
        }
    }
}

#[inline(always)]
fn patient(barrier: GridBarrier, sleep_ns: u32, deadline_ms: u32) -> GridBarrier {
    barrier
        .with_backoff(Backoff::Exponential { first: 32, longest: sleep_ns })
        .with_deadline(Duration::from_millis(deadline_ms.into()))
}

/// Waits for every thread of the grid, and orders memory among them. It spins, for at most 10 seconds.
///
/// # Safety
/// The [contract](crate#the-contract).
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gridsync_sync(state: *mut State) -> u32 {
    // SAFETY: the caller's contract.
    unsafe { barrier(state, 0) }.sync();
    0
}

/// The same for so many consecutive `blocks`, or for the grid if that is zero. The sleep between polls doubles up to
/// `sleep_ns`.
///
/// # Safety
/// The [contract](crate#the-contract). In one launch, a state serves one set of blocks beside the grid at a time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gridsync_sync_with(
    state: *mut State,
    blocks: u32,
    sleep_ns: u32,
    deadline_ms: u32,
) -> u32 {
    // SAFETY: the caller's contract.
    patient(unsafe { barrier(state, blocks) }, sleep_ns, deadline_ms).sync();
    0
}

/// The first half of that. Gives the token for [`gridsync_wait`].
///
/// # Safety
/// As for [`gridsync_sync_with`].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gridsync_arrive(state: *mut State, blocks: u32) -> u32 {
    // SAFETY: the caller's contract.
    unsafe { barrier(state, blocks) }.arrive().into_raw()
}

/// The second half.
///
/// # Safety
/// As for [`gridsync_sync_with`]. The `token` is from the caller's last arrival, which had the same `blocks`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gridsync_wait(
    state: *mut State,
    token: u32,
    blocks: u32,
    sleep_ns: u32,
    deadline_ms: u32,
) -> u32 {
    // SAFETY: the caller's contract.
    unsafe { patient(barrier(state, blocks), sleep_ns, deadline_ms).wait_raw(token) };
    0
}
