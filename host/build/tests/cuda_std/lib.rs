//! A kernel that uses much of `cuda_std`, and for each feature something that must not compile.

#![no_std]

extern crate alloc;

use cuda_std::{address_space, kernel, mem, misc, ptr, shared, thread, warp, FloatExt, GpuFloat};

#[address_space(constant)]
static WEIGHTS: [f32; 3] = [1.0, 2.0, 3.0];

#[kernel]
pub unsafe fn wide<'a>(x: &'a [f32], y: *mut [f32], scale: &'a f32) {
    let (i, room) = (thread::index() as usize, shared::dynamic_shared_mem::<f32>());
    *room.add(i) = x[i].exp() * scale + x[i].error_function() * WEIGHTS[i % 3];
    thread::nanosleep(warp::lane_id() + thread::warp_size() + mem::dynamic_smem_size());
    *cuda_std::shared_array![u32; 32].add(i) = 1;
    thread::grid_fence();
    thread::system_fence();
    warp::sync_warp(!0);
    (*y)[i] = *room.add(thread::sync_threads_count(misc::clock() as u32) as usize);
    let address = ptr::convert_generic_to_specific_address_space(room, ptr::AddressSpace::Shared);
    cuda_std::println!("{}", address as usize);

    #[cfg(feature = "atomic")]
    cuda_std::atomic::mid::device_thread_fence(core::sync::atomic::Ordering::SeqCst);
    #[cfg(feature = "pointer")]
    ptr::is_in_address_space(room, ptr::AddressSpace::Shared);
}

#[cfg(feature = "local")]
#[address_space(local)]
static OWN: u32 = 0;

#[cfg(feature = "alias")]
type Row<'a> = &'a [f32];

#[cfg(feature = "alias")]
#[kernel]
pub unsafe fn hidden(row: Row<'_>) {}
