//! Launches the kernel on the project's own `cust` buffers.

use cust::memory::DeviceBuffer;
use gridsync_device::{Global, Input, Kernel};
use gridsync_launch::{Device, Ptx};

// SAFETY: the text was compiled from the kernel crate.
const PTX: Ptx = unsafe { Ptx::new(&[include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx"))]) };
// SAFETY: these are the kernel's parameters after the `Launch`.
const KERNEL: Kernel<(Input<f32>, Global<f32>, Global<f32>)> =
    unsafe { Kernel::foreign("center_and_reverse") };

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let _context = cust::quick_init()?;
    let values: Vec<f32> = (0..1001).map(|i| i as f32).collect();
    let x = DeviceBuffer::from_slice(&values)?;
    let (mut y, mut reversed) = (DeviceBuffer::zeroed(1001)?, DeviceBuffer::<f32>::zeroed(1001)?);

    let kernel = Device::gpu()?.load(&PTX)?.kernel(KERNEL)?;
    kernel.blocks(4).threads(256).launch((&x, &mut y, &mut reversed))?;

    let expected: Vec<f32> = values.iter().map(|value| 500.0 - value).collect();
    assert_eq!(reversed.as_host_vec()?, expected);
    println!("centred and reversed 1001 values in one launch");
    Ok(())
}
