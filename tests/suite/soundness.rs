//! Safe code cannot spoil a round, a later launch, or another thread's memory.

use crate::{
    Rig,
    barrier::{ring_faults, rounds},
    cases,
    failure::{assert_usable, line_of},
    outcome::panic_of,
};
use anyhow::Result;
use gridsync::launch;
use gridsync_device::abi::Method;
use gridsync_test_kernels::{
    barrier::{CROSS_REDUCING, Ring, ring},
    soundness::*,
    tasks::{dependent, last_adds},
};

cases! {
    Both: warp_groups_nest, a_panic_follows_a_forgotten_arrival, a_token_forgotten_at_the_end_spoils_nothing,
        forgotten_handles_spoil_nothing, every_arrangement_of_stripes_shares_one_workspace,
        a_panic_leaves_no_last_block_in_the_next_launch;
    Hopper: a_forgotten_cluster_arrival_is_waited_for, the_later_of_two_tiles_with_one_turn_wins;
    Gpu: a_panic_keeps_its_block_from_publishing;
    Simulator: an_outer_group_cannot_wait_within_an_inner, the_signature_follows_the_layout;
}

fn nest(rig: &Rig, threads: u32, both: u32) -> launch::Result<u32> {
    let launcher = rig.shaped(nested_groups(), rig.size(rig.blocks(), 1), threads)?;
    rig.faults(|faults| launcher.launch((both, faults)))
}

fn warp_groups_nest(rig: &Rig) -> Result<()> {
    assert_eq!([nest(rig, 512, 0)?, nest(rig, 1024, 0)?], [0, 0]);
    // Single warps take no barrier, so they can be used at any time.
    assert_eq!(nest(rig, 256, 1)?, 0);
    Ok(())
}

fn an_outer_group_cannot_wait_within_an_inner(rig: &Rig) -> Result<()> {
    let panic = panic_of(nest(rig, 512, 1));
    assert!(
        panic.message.contains("divided into other groups")
            && panic.at.file.ends_with("soundness.rs"),
        "{panic}"
    );
    Ok(())
}

fn a_panic_follows_a_forgotten_arrival(rig: &Rig) -> Result<()> {
    let launcher = rig.shaped(forgets_an_arrival(), 5, 32)?;
    let panic = panic_of(launcher.launch((FORGET_AND_GO_ON,)));
    assert!(panic.message.contains("forgotten"), "{panic}");
    assert_eq!(panic.at.line, line_of(SOURCE, "second arrival"));
    assert_usable(rig)
}

fn a_token_forgotten_at_the_end_spoils_nothing(rig: &Rig) -> Result<()> {
    let launcher = rig.shaped(forgets_an_arrival(), 5, 1)?;
    for how in [FORGET_BARRIER, FORGET_REDUCTION].repeat(20) {
        launcher.launch((how,))?;
        assert_eq!(ring_faults(rig, 5, 1, Ring { crossing: CROSS_REDUCING, ..rounds(1) })?, 0);
        assert_eq!(ring_faults(rig, 5, 1, rounds(1))?, 0);
    }
    Ok(())
}

fn a_forgotten_cluster_arrival_is_waited_for(rig: &Rig) -> Result<()> {
    let launcher = rig.kernel(forgets_in_a_cluster())?.blocks(4).cluster(2).threads(64);
    let mut slots = rig.device.zeros(4)?;
    Ok(rig.faultless(|faults| launcher.launch((&mut slots, faults)))?)
}

fn forgotten_handles_spoil_nothing(rig: &Rig) -> Result<()> {
    let rig = rig.fresh(|simulator| simulator)?;
    let tasks = || -> Result<Vec<u32>> {
        let mut values = rig.device.zeros(20)?;
        rig.shaped(dependent(), 3, 32)?.launch((&mut values, 5, u32::MAX, 1))?;
        Ok(values.to_vec()?)
    };
    let expected = tasks()?;
    rig.shaped(forgets_its_handles(), 3, 32)?.launch(())?;
    assert_eq!(tasks()?, expected);
    let (mut slots, mut total) = (rig.device.zeros(5)?, rig.device.zeros(1)?);
    rig.shaped(last_adds(), 5, 32)?.launch((&mut slots, &mut total, 7, 5, 1))?;
    assert_eq!(total.to_vec()?, [35]);
    Ok(())
}

fn the_later_of_two_tiles_with_one_turn_wins(rig: &Rig) -> Result<()> {
    let (len, tiles) = rig.size((2048, 1000), (32, 6));
    let launcher = rig.shaped(repeats_a_turn(), 1, 96)?.dynamic_shared(16 * len);
    let mut y = rig.device.zeros(len)?;
    launcher.launch((tiles, &mut y))?;
    assert_eq!(y.to_vec()?, vec![tiles; len]);
    Ok(())
}

fn every_arrangement_of_stripes_shares_one_workspace(rig: &Rig) -> Result<()> {
    let rig = rig.fresh(|simulator| simulator.resident_blocks(9))?;
    let mut slots = rig.device.zeros(9 * 32)?;
    for (offset, (stripes_log2, counter_copies)) in
        (0..).zip([(1, 1), (2, 2), (3, 4), (2, 1), (1, 4), (3, 1)])
    {
        let method = Method { stripes_log2, counter_copies, ..Method::for_shape(9, 32) };
        assert!(method.suits(9, 32));
        let launcher = rig.shaped(ring(), 9, 32)?.method(method);
        let how = Ring { offset: 100 * offset, late_block: 2000, ..rounds(3) };
        assert_eq!(
            rig.faults(|faults| launcher.launch((&mut slots, faults, how)))?,
            0,
            "{method:?}"
        );
    }
    Ok(())
}

fn a_panic_keeps_its_block_from_publishing(rig: &Rig) -> Result<()> {
    let (x, mut words) = (rig.device.zeros(0)?, rig.device.zeros(1)?);
    let mut passed = [u32::MAX; PUBLICATIONS as usize + 2];
    for (how, count) in (0..).zip(&mut passed) {
        *count = rig.faults(|passed| {
            panic_of(if how < PUBLICATIONS {
                let launcher = rig.shaped(fails_before_publishing(), 5, 256)?;
                launcher.launch((&x, how, &mut words, passed))
            } else {
                let launcher = rig.shaped(fails_before_finishing(), 5, 256)?;
                launcher.launch((&x, how - PUBLICATIONS, passed))
            });
            Ok(())
        })?;
    }
    assert_eq!(passed, [0; PUBLICATIONS as usize + 2]);
    assert_usable(rig)
}

fn a_panic_leaves_no_last_block_in_the_next_launch(rig: &Rig) -> Result<()> {
    let (x, mut passed) = (rig.device.zeros(0)?, rig.device.zeros(1)?);
    let (mut slots, mut total) = (rig.device.zeros(5)?, rig.device.zeros(1)?);
    let calls = [
        // With one thread in each block, block 1 is never counted.
        rig.shaped(fails_before_finishing(), 5, 1)?.call((&x, 0, &mut passed))?,
        rig.shaped(last_adds(), 5, 32)?.call((&mut slots, &mut total, 7, 5, 1))?,
    ];
    panic_of(rig.device.scope(|queue| calls.iter().try_for_each(|call| queue.push(call))));
    drop(calls);
    assert_eq!([passed.to_vec()?, total.to_vec()?], [[0], [0]]);
    Ok(())
}

fn the_signature_follows_the_layout(_: &Rig) -> Result<()> {
    macro_rules! signature {
        ($real:ty, $count:ty) => {{
            use gridsync_device::{Block, Input, kernel};
            type Real = $real;
            type Count = $count;
            #[kernel]
            unsafe fn scale(_: Block, _: Input<Real>, _: Count) {}
            scale().signature()
        }};
    }
    let mut signatures = vec![
        signature!(f32, u32),
        signature!(f64, u32),
        signature!(i32, u32),
        signature!([f32; 2], u32),
        signature!([u8; 8], u32),
        signature!(f32, u64),
        signature!(f32, f32),
    ];
    assert_eq!(signatures[0], signature!(f32, u32));
    signatures.sort();
    signatures.dedup();
    assert_eq!(signatures.len(), 7);
    Ok(())
}
