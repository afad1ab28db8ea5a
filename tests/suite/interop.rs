//! The caller's own buffers and streams.

use crate::{
    Rig,
    barrier::{ring_faults, rounds},
    cases,
    outcome::assert_says,
};
use anyhow::Result;
use gridsync::{
    Device, Ops,
    launch::{
        RawBuffer, View, ViewMut,
        cust::{
            memory::DeviceBuffer,
            stream::{Stream, StreamFlags},
            sys,
        },
    },
};
use std::{mem::ManuallyDrop, ptr, sync::Arc};

cases! {
    Gpu: cust_buffers_on_a_cust_stream, raw_pointers_on_a_raw_stream, views_of_cust_buffers,
        a_cust_buffer_of_freed_memory_is_refused;
    LosesContext: cust_buffers_outlive_the_last_device;
    LargeGpu: two_full_grids_on_two_streams, a_call_allocates_nothing,
        a_non_blocking_stream_waits_for_custs_fills;
}

/// It waits for the default stream, as `cust` 0.3 drops the flag.
fn stream() -> Result<Arc<Stream>> {
    Ok(Arc::new(Stream::new(StreamFlags::NON_BLOCKING, None)?))
}

fn cust_buffers_on_a_cust_stream(_: &Rig) -> Result<()> {
    let ops = Ops::new(&Device::gpu_on_stream(0, stream()?)?)?;
    let (x, mut y) =
        (DeviceBuffer::from_slice(&[1.0f32, 2.0, 6.0])?, DeviceBuffer::from_slice(&[9.0; 3])?);
    ops.center(&x, &mut y)?;
    assert_eq!(y.as_host_vec()?, [-2.0, -1.0, 3.0]);
    ops.center(View::of(&x, 1..)?, ViewMut::of(&mut y, ..2)?)?;
    assert_eq!(y.as_host_vec()?, [-2.0, 2.0, 3.0]);
    Ok(())
}

fn views_of_cust_buffers(rig: &Rig) -> Result<()> {
    let mut x = DeviceBuffer::from_slice(&[1.0f32, 2.0, 6.0, 9.0, 9.0, 9.0])?;
    let (input, output) = ViewMut::of(&mut x, ..)?.split_at(3)?;
    rig.ops.center(input, output)?;
    assert_eq!(x.as_host_vec()?, [1.0, 2.0, 6.0, -2.0, -1.0, 3.0]);
    let mut y = rig.device.zeros(2)?;
    rig.ops.center(View::of(&x, 1..3)?, &mut y)?;
    assert_eq!(y.to_vec()?, [-2.0, 2.0]);
    // Empty ones have no allocation.
    rig.ops.center(&DeviceBuffer::<f32>::from_slice(&[])?, ViewMut::of(&mut x, 6..)?)?;
    Ok(())
}

/// Such a buffer is what safe code has once it has dropped `cust`'s only `Context`.
fn a_cust_buffer_of_freed_memory_is_refused(rig: &Rig) -> Result<()> {
    let len = 1 << 22;
    let mut y = rig.device.zeros::<f32>(len)?;
    // Loading the kernel allocates, and must not take the address.
    drop(rig.ops.center_call(&DeviceBuffer::<f32>::zeroed(len)?, &mut y)?);
    let address = DeviceBuffer::<f32>::zeroed(len)?.as_device_ptr();
    // SAFETY: it is neither used on the card nor dropped.
    let stale = ManuallyDrop::new(unsafe { DeviceBuffer::from_raw_parts(address, len) });
    let text = rig.ops.center_call(&*stale, &mut y).expect_err("it was accepted").to_string();
    assert_says(&text, &["argument 1 ", "freed"]);
    Ok(())
}

fn cust_buffers_outlive_the_last_device(_: &Rig) -> Result<()> {
    let device = Device::gpu()?;
    // SAFETY: gives up the rig's hold on the context, which leaves that of `device`. This process runs no other case.
    assert_eq!(unsafe { sys::cuDevicePrimaryCtxRelease_v2(0) }, sys::CUresult::CUDA_SUCCESS);
    let x = DeviceBuffer::from_slice(&[1.0f32, 2.0, 6.0])?;
    drop(device);
    assert_eq!(x.as_host_vec()?, [1.0, 2.0, 6.0]);
    Ok(())
}

/// `cust` fills on the default stream, and returns before that has happened.
fn a_non_blocking_stream_waits_for_custs_fills(_: &Rig) -> Result<()> {
    let (mut stream, non_blocking) = (ptr::null_mut(), 1);
    // SAFETY: the card's primary context is current, and the stream is never destroyed.
    let device = unsafe {
        let made = sys::cuStreamCreateWithPriority(&mut stream, non_blocking, 0);
        assert_eq!(made, sys::CUresult::CUDA_SUCCESS);
        Device::gpu_on_raw_stream(0, stream.cast())?
    };
    let ops = Ops::new(&device)?;
    let mut ballast = DeviceBuffer::<u8>::zeroed(1 << 28)?;
    let (x, mut y) = (DeviceBuffer::<f32>::zeroed(3)?, DeviceBuffer::<f32>::zeroed(3)?);
    let mut alias = y.index(..);
    let call = ops.center_call(&x, &mut y)?;
    let graph = device.graph([call.clone()])?;
    let ways: [&dyn Fn() -> gridsync::launch::Result<()>; 3] =
        [&|| call.run(), &|| graph.run(), &|| device.scope(|queue| queue.push(&call))];
    for (index, run) in ways.into_iter().enumerate() {
        // The first run loads the kernel, which may wait for the whole card.
        run()?;
        // Milliseconds of work hold up the fill of `y`, which must not land on the result.
        (0..200).try_for_each(|_| ballast.set_8(0))?;
        alias.set_8(0x40)?;
        run()?;
        assert_eq!(alias.as_host_vec()?, [0.0; 3], "way {index}");
    }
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
    const { assert!(gridsync_device::abi::workspace::BYTES < 16 << 20) };
    let (x, mut y) = (rig.device.zeros::<f32>(1 << 26)?, rig.device.zeros(1 << 26)?);
    rig.ops.center(&rig.device.zeros::<f32>(1)?, &mut rig.device.zeros(1)?)?;
    let before = rig.free_device_memory()?;
    rig.ops.center(&x, &mut y)?;
    assert_eq!(rig.free_device_memory()?, before);
    Ok(())
}
