//! Launches the kernels with `cust` alone, and checks them against the CPU.

use approx::assert_relative_eq;
use cust::{device::DeviceAttribute, function::Function, prelude::*, sys};
use std::{error::Error, ffi::c_void, ptr};

const PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx"));
const THREADS: u32 = 256;

/// Launches as many `blocks` as asked, all resident at once, which `cust::launch!` cannot. Then waits for them.
///
/// # Safety
/// The arguments suit the kernel. The driver reads as many bytes of each as its parameter has, which are the low ones.
unsafe fn launch(kernel: &Function, blocks: u32, arguments: &[u64]) -> Result<(), Box<dyn Error>> {
    let mut places: Vec<*mut c_void> =
        arguments.iter().map(|it| ptr::from_ref(it).cast_mut().cast()).collect();
    let (kernel, stream, places) = (kernel.to_raw(), ptr::null_mut(), places.as_mut_ptr());
    match sys::cuLaunchCooperativeKernel(kernel, blocks, 1, 1, THREADS, 1, 1, 0, stream, places) {
        sys::CUresult::CUDA_SUCCESS => Ok(cust::context::CurrentContext::synchronize()?),
        error => Err(format!("cannot launch {blocks} blocks: {error:?}").into()),
    }
}

fn address<T: cust::memory::DeviceCopy>(buffer: &DeviceBuffer<T>) -> u64 {
    buffer.as_device_ptr().as_raw()
}

fn main() -> Result<(), Box<dyn Error>> {
    let _context = cust::quick_init()?;
    let module = Module::from_ptx(PTX, &[])?;
    let blocks = Device::get_device(0)?.get_attribute(DeviceAttribute::MultiprocessorCount)? as u32;
    // The barrier's words are zeroed once, and serve every launch.
    let words = DeviceBuffer::from_slice(&[0u32; 2])?;

    let values: Vec<f32> = (0..1_000_003).map(|i| (i as f32).sin()).collect();
    let (x, y) = (DeviceBuffer::from_slice(&values)?, DeviceBuffer::from_slice(&values)?);
    let partials = DeviceBuffer::from_slice(&vec![0f32; blocks as usize])?;
    // A slice is passed as its address and its length.
    let arguments = [address(&words), address(&partials), address(&x), x.len() as u64, address(&y)];
    // SAFETY: the buffers are as the kernel asks.
    unsafe { launch(&module.get_function("normalize")?, blocks, &arguments)? };
    let norm = values.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>().sqrt() as f32;
    for (value, result) in values.iter().zip(y.as_host_vec()?) {
        assert_relative_eq!(result, value / norm, epsilon = 0.0, max_relative = 1e-5);
    }
    println!("normalised {} values in one launch of {blocks} blocks", values.len());

    for waits in [true, false] {
        let slots = DeviceBuffer::from_slice(&vec![0u32; (2 * blocks * THREADS) as usize])?;
        let wrong = DeviceBuffer::from_slice(&[0u32])?;
        let arguments = [address(&words), address(&slots), address(&wrong), 100_000, waits.into()];
        // SAFETY: as above.
        unsafe { launch(&module.get_function("relay")?, blocks, &arguments)? };
        assert_eq!(wrong.as_host_vec()? == [0], waits);
    }
    println!("passed data on for 100,000 rounds, which fails without the barrier");
    Ok(())
}
