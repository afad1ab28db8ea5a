//! [`GridReducer`], for each operator and type.

use crate::State;
use core::{mem::offset_of, time::Duration};
use gridsync_device::{GridReducer, Max, Min, Sum};

/// # Safety
/// The [contract](crate#the-contract).
#[inline(always)]
unsafe fn reducer(state: *mut State, once_for_each_block: u32, deadline_ms: u32) -> GridReducer {
    // SAFETY: by the contract, only the host has written the size, and only reducers use the rest.
    let reducer = unsafe {
        let bytes = (*state).bytes.saturating_sub(offset_of!(State, reducer) as u32) as usize;
        GridReducer::from_raw((&raw mut (*state).reducer).cast(), bytes)
    };
    reducer
        .once_for_each_block(once_for_each_block != 0)
        .with_deadline(Duration::from_millis(deadline_ms.into()))
}

macro_rules! reductions {
    ($($operator:ident: $($name:ident($type:ty)),*;)*) => {$($(
        #[doc = concat!("Gives every thread the [`", stringify!($operator), "`] of all their values, or unless")]
        /// `once_for_each_block` is zero, of one from each block. It orders no memory.
        ///
        /// # Safety
        /// The [contract](crate#the-contract).
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(
            state: *mut State,
            value: $type,
            once_for_each_block: u32,
            deadline_ms: u32,
        ) -> $type {
            // SAFETY: the caller's contract.
            unsafe { reducer(state, once_for_each_block, deadline_ms) }.all_reduce(value, $operator)
        }
    )*)*};
}

// Sums wrap, so one function serves both signs.
reductions! {
    Sum: gridsync_sum_f32(f32), gridsync_sum_f64(f64), gridsync_sum_u32(u32), gridsync_sum_u64(u64);
    Min: gridsync_min_f32(f32), gridsync_min_f64(f64), gridsync_min_u32(u32), gridsync_min_u64(u64),
        gridsync_min_i32(i32), gridsync_min_i64(i64);
    Max: gridsync_max_f32(f32), gridsync_max_f64(f64), gridsync_max_u32(u32), gridsync_max_u64(u64),
        gridsync_max_i32(i32), gridsync_max_i64(i64);
}
