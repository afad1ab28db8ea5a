//! The caller's own buffers and streams.

use crate::{
    Rig,
    barrier::{ring_faults, rounds},
    cases,
};
use anyhow::Result;
use gridsync::{
    Device, Ops,
    launch::{
        RawBuffer,
        cust::{
            memory::DeviceBuffer,
            stream::{Stream, StreamFlags},
        },
    },
};
use std::sync::Arc;

cases! {
    Gpu: cust_buffers_on_a_cust_stream, raw_pointers_on_a_raw_stream;
    LargeGpu: two_full_grids_on_two_streams, a_call_allocates_nothing;
}

fn stream() -> Result<Arc<Stream>> {
    Ok(Arc::new(Stream::new(StreamFlags::NON_BLOCKING, None)?))
}

fn cust_buffers_on_a_cust_stream(_: &Rig) -> Result<()> {
    let ops = Ops::new(&Device::gpu_on_stream(0, stream()?)?)?;
    let (x, mut y) =
        (DeviceBuffer::from_slice(&[1.0f32, 2.0, 6.0])?, DeviceBuffer::from_slice(&[9.0; 3])?);
    // `cust` copied on the default stream, which this one does not wait for.
    x.as_host_vec()?;
    ops.center(&x, &mut y)?;
    assert_eq!(y.as_host_vec()?, [-2.0, -1.0, 3.0]);
    ops.center(&x.index(1..), &mut y.index(..2))?;
    assert_eq!(y.as_host_vec()?, [-2.0, 2.0, 3.0]);
    Ok(())
}

fn raw_pointers_on_a_raw_stream(rig: &Rig) -> Result<()> {
    let (stream, x, y) =
        (stream()?, rig.device.upload(&[1.0f64, 2.0, 6.0])?, rig.device.zeros::<f64>(3)?);
    // SAFETY: the stream and both buffers outlive the launch, and nothing else uses them during it.
    unsafe {
        let ops = Ops::new(&Device::gpu_on_raw_stream(0, stream.as_inner().cast())?)?;
        let (input, mut output) =
            (RawBuffer::<f64>::new(x.address(), 3), RawBuffer::new(y.address(), 3));
        let call = ops.center_call(&input, &mut output)?;
        call.enqueue()?;
        stream.synchronize()?;
        assert_eq!(y.to_vec()?, [-2.0, -1.0, 3.0]);
        Ok(ops.device().finish()?)
    }
}

/// Each grid needs the whole card. If both began together, neither could finish.
fn two_full_grids_on_two_streams(rig: &Rig) -> Result<()> {
    let rigs = [stream()?, stream()?]
        .map(|stream| Rig::on(Device::gpu_on_stream(0, stream)?, None, false));
    let most = rig.kernel(gridsync_test_kernels::barrier::ring())?.plan()?.resident_blocks;
    std::thread::scope(|scope| {
        for rig in rigs.iter().map(|rig| rig.as_ref().unwrap()) {
            scope.spawn(move || {
                for blocks in [most, most * 2 / 3, most / 3].repeat(20) {
                    assert_eq!(ring_faults(rig, blocks, 256, rounds(500)).unwrap(), 0);
                }
            });
        }
    });
    Ok(())
}

fn a_call_allocates_nothing(rig: &Rig) -> Result<()> {
    const { assert!(gridsync_device::abi::workspace::BYTES < 1 << 20) };
    let (x, mut y) = (rig.device.zeros::<f32>(1 << 26)?, rig.device.zeros(1 << 26)?);
    rig.ops.center(&rig.device.zeros::<f32>(1)?, &mut rig.device.zeros(1)?)?;
    let before = rig.free_device_memory()?;
    rig.ops.center(&x, &mut y)?;
    assert_eq!(rig.free_device_memory()?, before);
    Ok(())
}
