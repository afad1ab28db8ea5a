//! Kernels that do their own waiting for the previous launch.

use crate::rig::{assert_says, every_kind, finding, load, seeded};
use gridsync_device::{Block, Global, Input, Output, kernel, overlap};
use gridsync_launch::{FindingKind, Result};

#[kernel]
unsafe fn copies(_: Block, x: Input<u32>, y: Output<u32>) {
    overlap::let_next_launch_start();
    y.fill(|i| x.get(i));
}

#[kernel(waits_itself)]
unsafe fn reads_first(_: Block, early: Input<u32>, late: Input<u32>, y: Output<u32>) {
    overlap::let_next_launch_start();
    let weight = early.get(0); // @read
    overlap::wait_for_previous_launch();
    y.fill(|i| weight * late.get(i));
}

#[kernel(waits_itself)]
unsafe fn writes_first(block: Block, y: Global<u32>) {
    block.grid_indices(y.len()).for_each(|i| y.set(i, 1)); // @write
    overlap::wait_for_previous_launch();
}

/// Only the first `waiters` threads of each block wait.
#[kernel(waits_itself)]
unsafe fn some_wait(block: Block, waiters: u32) {
    if block.thread_rank() < waiters {
        overlap::wait_for_previous_launch();
    }
}

#[test]
fn a_read_before_the_wait_of_what_the_last_launch_wrote_is_a_race() -> Result<()> {
    for device in every_kind() {
        let (copy, read) = (
            load(&device, copies()).threads(4),
            load(&device, reads_first()).threads(4).overlapping(),
        );
        let (weights, mut x, mut y) = (device.upload(&[3; 9])?, device.zeros(9)?, device.zeros(9)?);
        copy.launch((&weights, &mut x))?;
        let found = finding(read.launch((&x, &weights, &mut y)));
        assert_eq!(found.kind, FindingKind::Race);
        assert_says(&found, "reads element 0 of `early` (argument 1) before", &["read"]);
        read.launch((&weights, &x, &mut y))?;
        assert_eq!(y.to_vec()?, [9; 9]);
    }
    Ok(())
}

#[test]
fn a_write_before_the_wait_to_what_the_last_launch_used_is_a_race() -> Result<()> {
    for device in every_kind() {
        let write = load(&device, writes_first()).threads(4);
        let (mut x, mut y) = (device.zeros(9)?, device.zeros(9)?);
        load(&device, copies()).threads(4).launch((&x, &mut y))?;
        assert_says(&finding(write.launch((&mut x,))), "which read this", &["write"]);
        assert_says(&finding(write.launch((&mut y,))), "which wrote this", &["write"]);
        write.launch((&mut device.zeros(9)?,))?;
    }
    Ok(())
}

#[test]
fn every_thread_must_wait() -> Result<()> {
    for device in every_kind() {
        let launcher = load(&device, some_wait()).threads(4);
        for waiters in [0, 3] {
            let found = finding(launcher.launch((waiters,)));
            assert_eq!(found.kind, FindingKind::Rule);
            assert_says(&found, "has ended without calling `wait_for_previous_launch`", &[]);
        }
        launcher.launch((4,))?;
    }
    Ok(())
}

#[test]
fn a_launch_that_lets_the_next_start_before_it_waits_exposes_the_one_before() -> Result<()> {
    let device = seeded(0);
    let (copy, read) =
        (load(&device, copies()).threads(4), load(&device, reads_first()).threads(4));
    let (weights, mut x, mut y) = (device.zeros(9)?, device.zeros(9)?, device.zeros(9)?);
    let (x, y) = (device.lend(&mut x), device.lend(&mut y));
    let (first, last) = (copy.call((&weights, x))?, read.call((x, &weights, y))?);
    let (waits, releases) = (copy.call((&weights, y))?, read.call((&weights, &weights, y))?);
    device.graph([first.clone(), waits, last.clone()])?.run()?;
    let found = finding(device.graph([first.clone(), releases.clone(), last.clone()])?.run());
    assert_says(&found, "which wrote this", &["read"]);
    [first, releases, last].iter().try_for_each(|call| call.run())
}

#[test]
fn what_the_host_has_written_or_freed_since_is_no_race() -> Result<()> {
    let device = seeded(0);
    let (copy, read) =
        (load(&device, copies()).threads(4), load(&device, reads_first()).threads(4));
    let (late, mut x, mut y) = (device.zeros(9)?, device.zeros(9)?, device.zeros(9)?);
    copy.launch((&late, &mut x))?;
    x.write(0, &[1])?;
    read.launch((&x, &late, &mut y))?;
    // The allocator soon gives the same address again.
    for _ in 0..8 {
        copy.launch((&late, &mut device.zeros(9)?))?;
        read.launch((&device.zeros(9)?, &late, &mut y))?;
    }
    Ok(())
}
