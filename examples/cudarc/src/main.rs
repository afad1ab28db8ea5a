//! Calls a gridsync kernel on cudarc's buffers, on one of cudarc's streams. It needs a GPU.

#![forbid(unsafe_code)]

use cudarc::driver::CudaContext;
use gridsync_launch::{Device, View, include_ptx};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let (copies, work) = (context.new_stream()?, context.new_stream()?);
    let device = Device::gpu_on_cudarc_stream(work)?;
    let center = device.load(&include_ptx!("cudarc-kernels"))?.kernel(cudarc_kernels::center())?;

    let x = copies.clone_htod(&[9.0f32, 1.0, 2.0, 6.0])?;
    let mut y = copies.alloc_zeros::<f32>(3)?;
    // The kernel follows the upload, and the download follows the kernel, by cudarc's events.
    center.call((View::of(&x, 1..)?, &mut y))?.start()?;
    println!("{:?}", copies.clone_dtoh(&y)?);
    Ok(device.finish()?)
}
