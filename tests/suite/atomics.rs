//! Atomics and fences.

use crate::{
    Rig, cases,
    failure::{BRIEF, assert_usable, line_of, with_deadlines},
    outcome::{assert_races, timeout},
};
use anyhow::Result;
use gridsync::launch::{self, Error};
use gridsync_device::{Global, Input, Kernel, ops::Scalar};
use gridsync_test_kernels::atomics::*;
use std::{fmt::Debug, iter::Sum};

cases! {
    Both: every_operation_type_and_scope, a_flag_seen_implies_its_payload_seen, bits_and_sizes_combine,
        a_wait_of_ones_own_passes, a_wait_of_ones_own_ends_in_failure, a_wait_of_ones_own_can_be_cancelled;
    Simulator: a_relaxed_or_narrow_flag_orders_nothing;
}

fn check<T: Scalar + Debug + Sum>(
    rig: &Rig,
    kernel: Kernel<(Input<T>, Global<T>, Global<T>)>,
    value: impl Fn(i64) -> T,
) -> Result<()> {
    // 1 to 50, out of order.
    let x: Vec<T> = (0..50).map(|i| value(i * 7 % 50 + 1)).collect();
    let (sum, lowest, highest): (T, T, T) = (x.iter().copied().sum(), value(1), value(50));
    let (zero, middle) = (T::zeroed(), value(25));
    let mut cells = rig
        .device
        .upload(&[[zero, middle, middle, zero, middle, middle, middle, zero]; 4].concat())?;
    let mut swapped = rig.device.zeros(50)?;
    rig.shaped(kernel, 1, 50)?.launch((&rig.device.upload(&x)?, &mut cells, &mut swapped))?;

    let cells = cells.to_vec()?;
    for set in cells.chunks(CELLS) {
        assert_eq!(
            [&set[..6], &set[7..]].concat(),
            [sum, lowest, highest, sum, lowest, highest, sum]
        );
        assert!(x.contains(&set[6]));
    }
    // Exchanges lose nothing and invent nothing.
    let sorted = |mut values: Vec<T>, last| {
        values.push(last);
        values.sort_by(|a, b| a.partial_cmp(b).unwrap());
        values
    };
    assert_eq!(sorted(swapped.to_vec()?, cells[CELLS + 6]), sorted(x, middle));
    Ok(())
}

fn every_operation_type_and_scope(rig: &Rig) -> Result<()> {
    // Each crosses the sign bit, where signed and unsigned comparison differ, without overflowing.
    check(rig, on_i32(), |n| n as i32 - 20)?;
    check(rig, on_u32(), |n| n as u32 + if n == 50 { 1 << 31 } else { 0 })?;
    check(rig, on_i64(), |n| (n - 20) << 40)?;
    check(rig, on_u64(), |n| n as u64 + if n == 50 { 1 << 63 } else { 0 })?;
    check(rig, on_f32(), |n| n as f32 / 2.0 - 10.25)?;
    check(rig, on_f64(), |n| n as f64 / 2.0 - 10.25)
}

fn pass(rig: &Rig, how: u32) -> launch::Result<u32> {
    let (mut payload, mut flag) = (rig.device.zeros(1)?, rig.device.zeros(1)?);
    let launcher = rig.shaped(pass_messages(), 2, 1)?;
    rig.faults(|faults| {
        launcher.launch((&mut payload, &mut flag, rig.size(100_000, 100), how, faults))
    })
}

fn a_flag_seen_implies_its_payload_seen(rig: &Rig) -> Result<()> {
    assert_eq!([pass(rig, PASS_ORDERED)?, pass(rig, PASS_FENCED)?], [0, 0]);
    Ok(())
}

fn a_relaxed_or_narrow_flag_orders_nothing(rig: &Rig) -> Result<()> {
    for how in [PASS_RELAXED, PASS_NARROW] {
        assert_races(pass(rig, how));
    }
    Ok(())
}

fn bits_and_sizes_combine(rig: &Rig) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(3);
    let x: Vec<u64> = (0..50).map(|_| (random.u64(..) | 0xf0_0000_00f0) & !0xf_0000_000f).collect();
    let (mut wide, mut narrow) = (rig.device.upload(&[!0, 0, 0])?, rig.device.upload(&[!0, 0, 0])?);
    let (launcher, mut sizes) = (rig.shaped(bits_and_sizes(), 1, 50)?, rig.device.zeros(3)?);
    launcher.launch((&rig.device.upload(&x)?, &mut wide, &mut narrow, &mut sizes))?;
    let expected = x.iter().fold([!0, 0, 0], |[and, or, xor], x| [and & x, or | x, xor ^ x]);
    assert_eq!(wide.to_vec()?, expected);
    assert_eq!(narrow.to_vec()?, expected.map(|bits| bits as i32));
    assert_eq!(sizes.to_vec()?, [1275 << 32, 1 << 32, 50 << 32]);
    Ok(())
}

fn a_wait_of_ones_own_passes(rig: &Rig) -> Result<()> {
    let (blocks, mut words) = (rig.blocks(), rig.device.zeros(4)?);
    rig.shaped(locks_and_waits(), blocks, 64)?.launch((&mut words, blocks, blocks))?;
    assert_eq!(words.to_vec()?[3], (0..blocks).sum::<u32>());
    Ok(())
}

fn a_wait_of_ones_own_ends_in_failure(rig: &Rig) -> Result<()> {
    let rig = with_deadlines(rig)?;
    let launcher = rig.shaped(locks_and_waits(), 3, 64)?.deadline(BRIEF);
    let mut words = rig.device.zeros(4)?;
    let timeout = timeout(launcher.launch((&mut words, 3, 4)));
    assert_eq!(
        (&*timeout.call, timeout.block, timeout.at.line),
        ("wait_until", 2, line_of(SOURCE, "own wait"))
    );
    assert_eq!(words.to_vec()?, [0, 3, 3, 0], "the caller does not go on");
    assert_usable(&rig)
}

fn a_wait_of_ones_own_can_be_cancelled(rig: &Rig) -> Result<()> {
    let rig = with_deadlines(rig)?;
    let launcher = rig.shaped(locks_and_waits(), 3, 64)?;
    rig.device.cancel();
    let outcome = launcher.launch((&mut rig.device.zeros(4)?, 3, 4));
    assert!(matches!(outcome, Err(Error::Cancelled)), "{outcome:?}");
    assert_usable(&rig)
}
