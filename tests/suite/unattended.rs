//! A failure of a launch that gridsync does not wait for is an error for whoever does.

use crate::{
    Rig, cases,
    failure::{BRIEF, assert_usable, line_of},
    outcome::timeout,
    prints,
    raw::Stream,
};
use anyhow::Result;
use gridsync::launch::Error;
use gridsync_test_kernels::{PTX, failure::*};

cases! {
    Gpu: a_panic_that_is_left_traps, a_timeout_that_is_left_traps, a_panic_in_a_graph_traps_only_if_it_is_left,
        a_panic_in_a_captured_launch_traps, cancelling_what_was_left_keeps_the_context;
    Simulator: the_simulator_gives_the_failure_at_once;
}

fn place(mark: &str) -> String {
    format!("failure.rs:{}", line_of(SOURCE, mark))
}

fn trapped(outcome: gridsync::launch::Result<()>) -> Error {
    match outcome {
        Err(Error::Trapped(cause)) => *cause,
        other => panic!("expected a trap, not {other:?}"),
    }
}

fn a_panic_that_is_left_traps(rig: &Rig) -> Result<()> {
    let words = ["thread 5 of block 1 panicked", &place("index"), "index out of bounds"];
    prints("unattended::a_panic_that_is_left_traps", &words, || {
        let (x, mut y) = (rig.device.zeros(3)?, rig.device.zeros(8)?);
        let failing = rig.shaped(reads_too_far(), 3, 64)?.call((&x, 69))?;
        let behind = rig.kernel(returns_early())?.call((u32::MAX, &mut y))?;
        // SAFETY: the buffers outlive the work, and the default stream orders the copy below.
        let second = unsafe { failing.enqueue().map(|()| behind.enqueue()) }?;
        drop(behind);
        assert!(matches!(y.to_vec(), Err(Error::Driver { .. })));
        // The second call reports a failure that has come by then.
        assert!(matches!(trapped(second.and_then(|()| rig.device.finish())), Error::Panic(_)));
        Ok(())
    })
}

fn a_timeout_that_is_left_traps(rig: &Rig) -> Result<()> {
    let words = [&place("third"), "round 3: block 17 never arrived"];
    prints("unattended::a_timeout_that_is_left_traps", &words, || {
        let bystander = rig.device.zeros::<u32>(1)?;
        let call = rig.kernel(skips_a_barrier())?.deadline(BRIEF).call((17,))?;
        // SAFETY: it has no buffers.
        unsafe { call.enqueue() }?;
        assert!(bystander.to_vec().is_err());
        assert_eq!(timeout(Err::<(), _>(trapped(rig.device.finish()))).missing_blocks, [17]);
        Ok(())
    })
}

fn a_panic_in_a_graph_traps_only_if_it_is_left(rig: &Rig) -> Result<()> {
    prints("unattended::a_panic_in_a_graph_traps_only_if_it_is_left", &[&place("index")], || {
        let x = rig.device.zeros(3)?;
        let mut y = rig.device.zeros(8)?;
        let healthy =
            rig.device.graph([rig.kernel(returns_early())?.call((u32::MAX, &mut y))?])?;
        let graph = rig.device.graph([rig.kernel(reads_too_far())?.call((&x, 0))?])?;
        // SAFETY: the buffers outlive the work.
        unsafe { healthy.enqueue() }?;
        assert!(matches!(graph.run(), Err(Error::Panic(_))));
        assert_usable(rig)?;
        // SAFETY: as above.
        unsafe { graph.enqueue() }?;
        assert!(matches!(trapped(rig.device.finish()), Error::Panic(_)));
        Ok(())
    })
}

fn a_panic_in_a_captured_launch_traps(_: &Rig) -> Result<()> {
    prints("unattended::a_panic_in_a_captured_launch_traps", &[&place("index")], || {
        let stream = Stream::new();
        let device = stream.device()?;
        let x = device.zeros(3)?;
        let call = device.load(&PTX)?.kernel(reads_too_far())?.call((&x, 0))?;
        // SAFETY: the call and its buffer outlive the graph's run.
        let replay = stream.capture(|| Ok(unsafe { call.enqueue() }?))?;
        assert!(!replay());
        Ok(())
    })
}

fn cancelling_what_was_left_keeps_the_context(rig: &Rig) -> Result<()> {
    let call = rig.kernel(runs_for_ever())?.call(())?;
    // SAFETY: it has no buffers.
    let enqueue = || unsafe { call.enqueue() };
    enqueue()?;
    rig.device.cancel();
    while !rig.device.is_idle()? {}
    let behind = enqueue();
    assert!(matches!(rig.device.finish(), Err(Error::Cancelled)));
    assert!(matches!(behind, Err(Error::Cancelled)));
    assert_usable(rig)
}

fn the_simulator_gives_the_failure_at_once(rig: &Rig) -> Result<()> {
    let x = rig.device.zeros(3)?;
    let call = rig.kernel(reads_too_far())?.threads(8).call((&x, 0))?;
    // SAFETY: the buffer outlives the work.
    assert!(matches!(unsafe { call.enqueue() }, Err(Error::Panic(_))));
    assert_usable(rig)
}
