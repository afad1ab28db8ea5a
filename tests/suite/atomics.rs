//! Atomics and fences.

use crate::{Rig, cases};
use anyhow::Result;
use gridsync::launch::{self, Error, FindingKind};
use gridsync_device::{Global, Input, Kernel, Scalar};
use gridsync_test_kernels::atomics::*;
use std::{fmt::Debug, iter::Sum};

cases! {
    Both: every_operation_type_and_scope, a_flag_seen_implies_its_payload_seen;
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
    rig.kernel(kernel)?.blocks(1).threads(50).launch((
        &rig.device.upload(&x)?,
        &mut cells,
        &mut swapped,
    ))?;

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
    let launcher = rig.kernel(pass_messages())?.blocks(2).threads(1);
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
        let outcome = pass(rig, how);
        assert!(
            matches!(&outcome, Err(Error::Simulation(found)) if found.kind == FindingKind::Race),
            "{outcome:?}"
        );
    }
    Ok(())
}
