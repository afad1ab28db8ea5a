//! `cargo test -- --ignored` runs these, on a GPU.

use cudarc::driver::{CudaContext, CudaStream};
use gridsync_launch::{ArgumentProblem, Device, Error, Ptx, View, ViewMut, include_ptx};
use std::sync::Arc;

type Result = std::result::Result<(), Box<dyn std::error::Error>>;

static PTX: Ptx = include_ptx!("cudarc-kernels");

/// Keeps a stream busy for some milliseconds.
fn hold_up(stream: &Arc<CudaStream>) -> Result {
    let mut ballast = stream.alloc_zeros::<u8>(1 << 28)?;
    Ok((0..100).try_for_each(|_| stream.memset_zeros(&mut ballast))?)
}

#[test]
#[ignore = "needs a GPU"]
fn a_launch_follows_earlier_uses_and_precedes_later_ones() -> Result {
    let context = CudaContext::new(0)?;
    let (other, own) = (context.new_stream()?, context.new_stream()?);
    let device = Device::gpu_on_cudarc_stream(own.clone())?;
    let center = device.load(&PTX)?.kernel(cudarc_kernels::center())?;
    let values = other.clone_htod(&[1.0f32, 2.0, 6.0])?;
    for (slow, as_graph) in [(&other, false), (&own, false), (&other, true), (&own, true)] {
        let (mut x, mut y) = (other.alloc_zeros::<f32>(3)?, other.alloc_zeros::<f32>(3)?);
        hold_up(slow)?;
        other.memcpy_dtod(&values, &mut x)?;
        let call = center.call((&x, &mut y))?;
        if as_graph { device.graph([call])? } else { call }.start()?;
        assert!(!device.is_idle()?);
        other.memset_zeros(&mut x)?;
        assert_eq!(other.clone_dtoh(&y)?, [-2.0, -1.0, 3.0]);
        device.finish()?;
    }
    Ok(context.check_err()?)
}

#[test]
#[ignore = "needs a GPU"]
fn views_of_either_crate_are_arguments() -> Result {
    let stream = CudaContext::new(0)?.default_stream();
    let device = Device::gpu_on_cudarc_stream(stream.clone())?;
    let center = device.load(&PTX)?.kernel(cudarc_kernels::center())?;
    let mut x = stream.clone_htod(&[1.0f32, 2.0, 6.0, 9.0, 9.0, 9.0])?;
    center.launch(ViewMut::of(&mut x, ..)?.split_at(3)?)?;
    assert_eq!(stream.clone_dtoh(&x)?, [1.0, 2.0, 6.0, -2.0, -1.0, 3.0]);
    let mut y = stream.alloc_zeros::<f32>(3)?;
    center.launch((View::of(&x, 1..3)?, &mut y.slice_mut(1..)))?;
    assert_eq!(stream.clone_dtoh(&y)?, [0.0, -2.0, 2.0]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn what_cannot_be_tracked_is_refused() -> Result {
    let context = CudaContext::new(0)?;
    let device = Device::gpu_on_cudarc_stream(context.default_stream())?;
    let (x, mut y) = (context.default_stream().alloc_zeros::<f32>(3)?, device.zeros(3)?);
    let center = |device: &Device| device.load(&PTX)?.kernel(cudarc_kernels::center());
    assert!(matches!(center(&device)?.call((&x, &mut y))?.start(), Err(Error::Untracked)));
    let elsewhere = center(&Device::gpu()?)?.launch((&x, &mut y));
    assert!(matches!(
        elsewhere,
        Err(Error::Argument { problem: ArgumentProblem::OtherStream, .. })
    ));
    for stream in
        [context.per_thread_stream(), CudaContext::new_non_primary(0, 0)?.default_stream()]
    {
        assert!(matches!(Device::gpu_on_cudarc_stream(stream), Err(Error::UnfitStream { .. })));
    }
    Ok(())
}

/// The launch is held up. A second reader ends at once, and must not let a writer pass the launch.
#[test]
#[ignore = "needs a GPU"]
fn a_second_reader_does_not_hide_a_launch() -> Result {
    let context = CudaContext::new(0)?;
    let [home, own, third] = [(); 3].map(|()| context.new_stream().unwrap());
    let device = Device::gpu_on_cudarc_stream(own.clone())?;
    let center = device.load(&PTX)?.kernel(cudarc_kernels::center())?;
    let mut ballast = own.alloc_zeros::<u8>(1 << 28)?;
    for (later, as_view) in [(&home, false), (&third, false), (&home, true), (&third, true)] {
        let (mut x, mut y) = (home.clone_htod(&[1.0f32, 2.0, 6.0])?, home.alloc_zeros::<f32>(3)?);
        let mut copy = later.alloc_zeros::<f32>(3)?;
        (0..500).try_for_each(|_| own.memset_zeros(&mut ballast))?;
        if as_view {
            center.call((&x.as_view(), &mut y))?.start()?;
        } else {
            center.call((&x, &mut y))?.start()?;
        }
        assert_eq!(device.is_idle()?, as_view);
        later.memcpy_dtod(&x, &mut copy)?;
        later.memset_zeros(&mut x)?;
        assert_eq!(home.clone_dtoh(&y)?, [-2.0, -1.0, 3.0]);
        device.finish()?;
    }
    Ok(context.check_err()?)
}

/// The other way round: cudarc's reader is held up, and the launch is the second.
#[test]
#[ignore = "needs a GPU"]
fn a_launch_does_not_hide_an_earlier_reader() -> Result {
    let context = CudaContext::new(0)?;
    let (slow, own) = (context.new_stream()?, context.new_stream()?);
    let device = Device::gpu_on_cudarc_stream(own.clone())?;
    let center = device.load(&PTX)?.kernel(cudarc_kernels::center())?;
    let mut ballast = slow.alloc_zeros::<u8>(1 << 28)?;
    for left in [false, true] {
        let (mut x, mut y) = (own.clone_htod(&[1.0f32, 2.0, 6.0])?, own.alloc_zeros::<f32>(3)?);
        let mut copy = slow.alloc_zeros::<f32>(3)?;
        (0..500).try_for_each(|_| slow.memset_zeros(&mut ballast))?;
        slow.memcpy_dtod(&x, &mut copy)?;
        let call = center.call((&x, &mut y))?;
        if left { call.start() } else { call.run() }?;
        own.memset_zeros(&mut x)?;
        assert_eq!(slow.clone_dtoh(&copy)?, [1.0, 2.0, 6.0]);
    }
    Ok(context.check_err()?)
}

#[test]
#[ignore = "needs a GPU"]
fn a_slice_of_another_context_object_is_refused() -> Result {
    let (ours, theirs) =
        (CudaContext::new(0)?.new_stream()?, CudaContext::new(0)?.default_stream());
    let (x, mut y) = (ours.alloc_zeros::<f32>(3)?, theirs.alloc_zeros::<f32>(3)?);
    let device = Device::gpu_on_cudarc_stream(ours)?;
    let center = device.load(&PTX)?.kernel(cudarc_kernels::center())?;
    assert!(matches!(
        center.call((&x, &mut y)),
        Err(Error::Argument { argument: 2, problem: ArgumentProblem::OtherContext, .. })
    ));
    Ok(())
}
