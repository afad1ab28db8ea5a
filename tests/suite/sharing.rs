//! What gridsync takes of a card that other libraries use too, and its kernels in their hands.

use crate::{
    Rig, cases,
    raw::{Handle, Stream, driver, free_memory, launch_bare},
};
use anyhow::Result;
use bytemuck::bytes_of;
use gridsync::{
    Device,
    launch::{Error, Ptx},
};
use gridsync_device::{Kernel, Launch, abi};
use gridsync_test_kernels::{PTX, failure::returns_early, vectors::slow_readers};
use std::ptr;

cases! {
    Both: a_kernel_with_no_vectors_clears_their_tags;
    Gpu: streams_share_a_variable, loading_spoils_no_capture, a_wait_needs_no_launcher;
    LargeGpu: a_workspace_grows_with_use_and_is_given_back, running_out_of_memory_can_be_retried;
    LosesContext: a_stream_of_another_context_is_refused;
}

const MIB: usize = 1 << 20;

fn a_workspace_grows_with_use_and_is_given_back(rig: &Rig) -> Result<()> {
    const DEVICES: usize = 20;
    let (mut out, mut faults) = (rig.device.zeros(1)?, rig.device.zeros(1)?);
    // The code is shared, and so not counted.
    rig.kernel(returns_early())?.launch((u32::MAX, &mut out))?;
    rig.kernel(slow_readers())?.launch((1, 1, &mut faults))?;
    let free = free_memory();
    let taken = || free.saturating_sub(free_memory());
    let taken_by_each = || taken() / DEVICES;
    let modules = (0..DEVICES).map(|_| Device::gpu()?.load(&PTX)).collect::<Result<Vec<_>, _>>()?;
    for module in &modules {
        module.kernel(returns_early())?.launch((u32::MAX, &mut out))?;
    }
    assert!(taken_by_each() < 3 * MIB, "{}", taken_by_each());
    for module in &modules {
        module.kernel(slow_readers())?.launch((3, 100, &mut faults))?;
    }
    assert!((17 * MIB..24 * MIB).contains(&taken_by_each()), "{}", taken_by_each());
    drop(modules);
    assert_eq!((taken_by_each(), faults.to_vec()?[0]), (0, 0));

    let pooled = Device::gpu()?.pooled();
    drop(pooled.zeros::<u8>(1024 * MIB)?);
    assert!(taken() <= 132 * MIB, "the pool keeps {}", taken());
    drop(pooled);
    assert!(taken() <= 4 * MIB, "{} bytes outlive the pool", taken());
    Ok(())
}

/// The call is older than the memory for vectors, and is the one that runs out of tags.
fn a_kernel_with_no_vectors_clears_their_tags(rig: &Rig) -> Result<()> {
    let rig = rig.fresh(|simulator| simulator)?;
    let mut out = rig.device.zeros(1)?;
    let reduces = rig.shaped(returns_early(), 3, 8)?.call((u32::MAX, &mut out))?;
    let gathers = rig.shaped(slow_readers(), 3, 8)?.deadline(crate::failure::BRIEF * 50);
    // SAFETY: the device is new.
    unsafe { rig.device.fast_forward(0, u32::MAX - 8) }?;
    rig.faultless(|faults| gathers.launch((4, 9, faults)))?;
    (0..8).try_for_each(|_| reduces.run())?;
    rig.faultless(|faults| gathers.launch((4, 9, faults)))?;

    // And the other way round: a kernel with no all-reduce clears the tables.
    // SAFETY: the tags have only just begun again.
    unsafe { rig.device.fast_forward(0, u32::MAX - 8) }?;
    (0..2).try_for_each(|_| reduces.run())?;
    rig.faultless(|faults| gathers.launch((9, 9, faults)))?;
    Ok((0..2).try_for_each(|_| reduces.run())?)
}

fn running_out_of_memory_can_be_retried(rig: &Rig) -> Result<()> {
    let (module, mut faults) = (Device::gpu()?.load(&PTX)?, rig.device.zeros(1)?);
    let mut ballast = Vec::new();
    for size in (20..38).rev().map(|log2| 1 << log2) {
        ballast.extend(std::iter::from_fn(|| rig.device.zeros::<u8>(size).ok()));
    }
    let mut launch = || module.kernel(slow_readers())?.launch((3, 100, &mut faults));
    let errors = [Device::gpu().unwrap_err(), launch().unwrap_err()];
    assert!(errors.iter().all(Error::is_out_of_memory), "{errors:?}");
    drop(ballast);
    Ok(launch()?)
}

/// An entry that adds 1 to a variable, and writes the sum to its argument. `opening` goes before the variable, and
/// `mark` in the entry.
fn counter(opening: &str, mark: &str) -> (Ptx, Kernel<(u64,)>) {
    let text = format!(
        ".version 7.0\n.target sm_75\n.address_size 64\n{opening}
        .global .u32 COUNT;
        .visible .entry count(.param .align 8 .b8 launch[{}], .param .u64 out)
        {{
            {mark}
            .reg .u64 at;
            .reg .u32 sum;
            ld.param.u64 at, [out];
            atom.global.add.u32 sum, [COUNT], 1;
            add.u32 sum, sum, 1;
            st.global.u32 [at], sum;
            ret;
        }}",
        size_of::<Launch>()
    );
    // SAFETY: only `count` is looked up in it, which takes a `Launch` and an address, and has no collectives.
    unsafe { (Ptx::new(vec![&*text.leak()].leak()), Kernel::foreign("count")) }
}

/// What gridsync's builder declares.
const OURS: &str = ".visible .global .align 8 .b64 gridsync_panic_addresses[2];";

fn mark() -> String {
    format!("{} {} 0 0 0", abi::ENTRY_MARK, abi::VERSION)
}

fn streams_share_a_variable(rig: &Rig) -> Result<()> {
    for (ptx, count) in [counter(OURS, &mark()), counter("", "")] {
        let out = rig.device.zeros::<u32>(1)?;
        let modules = [rig.device.load(&ptx)?, Stream::new().device()?.load(&ptx)?];
        for module in &modules {
            module.kernel(count)?.blocks(1).threads(1).launch((out.address(),))?;
        }
        assert_eq!(out.to_vec()?, [2]);
    }
    Ok(())
}

fn loading_spoils_no_capture(rig: &Rig) -> Result<()> {
    for (ptx, count) in [counter(OURS, &mark()), counter(OURS, "")] {
        let (stream, out, mut kept) = (Stream::new(), rig.device.zeros::<u32>(1)?, None);
        let device = stream.device()?;
        let replay = stream.capture(|| {
            device.load(&PTX)?.kernel(slow_readers())?;
            let launcher = device.load(&ptx)?.kernel(count)?.blocks(1).threads(1);
            // SAFETY: the call and the buffer outlive the graph's runs.
            Ok(unsafe { kept.insert(launcher.call((out.address(),))?).enqueue() }?)
        })?;
        assert!(replay() && replay());
        assert_eq!(out.to_vec()?, [2]);
    }
    Ok(())
}

fn a_stream_of_another_context_is_refused(_: &Rig) -> Result<()> {
    let [mut context, mut description, mut green, mut of_green] = [ptr::null_mut(); 4];
    // More than a `CUdevResource`.
    let mut resource = [0u64; 128];
    let resource = resource.as_mut_ptr();
    // SAFETY: each call writes one object. The flags ask for the card's multiprocessors, and for what a green context
    // and its stream must have.
    unsafe {
        driver!(cuDeviceGetDevResource(0 => i32, resource => *mut u64, 1 => u32));
        driver!(cuDevResourceGenerateDesc(&mut description => *mut Handle, resource => *mut u64, 1 => u32));
        driver!(cuGreenCtxCreate(&mut green => *mut Handle, description => Handle, 0 => i32, 1 => u32));
        driver!(cuGreenCtxStreamCreate(&mut of_green => *mut Handle, green => Handle, 1 => u32, 0 => i32));
        driver!(cuCtxCreate_v2(&mut context => *mut Handle, 0 => u32, 0 => i32));
    }
    for stream in [Stream::new(), Stream(of_green)] {
        let outcome = stream.device();
        assert!(matches!(outcome, Err(Error::UnfitStream { .. })), "{outcome:?}");
    }
    Ok(())
}

fn a_wait_needs_no_launcher(rig: &Rig) -> Result<()> {
    let flag = rig.device.zeros::<u32>(1)?;
    let (address, naps) = (flag.address(), 600u32);
    // SAFETY: those are the entry's parameters, and the copy below waits for it.
    unsafe {
        launch_bare(&rig.device, c"hand_over", (1, 64), &[bytes_of(&address), bytes_of(&naps)])
    };
    assert_eq!(flag.to_vec()?, [1]);
    Ok(())
}
