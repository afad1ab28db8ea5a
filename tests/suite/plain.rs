//! Kernels as the manual teaches them, and the operations on halves.

use crate::{
    Rig, cases,
    ops::{assert_close, samples},
    rig::uniform,
};
use anyhow::Result;
use gridsync::{
    Real, Summand, bf16, f16,
    launch::{ArgumentProblem, Error},
    reference,
};
use gridsync_device::{Block, Global, Numeric, kernel, parameters};
use gridsync_test_kernels::plain::*;

cases! {
    Both: the_readmes_center_is_right, the_plain_loop_is_right, the_plain_layer_is_right,
        every_share_covers_its_buffer, rough_math_is_close, operations_take_halves,
        normalize_is_precise_wherever_its_first_element_lies;
    Simulator: a_struct_of_parameters_is_checked;
}

fn the_readmes_center_is_right(rig: &Rig) -> Result<()> {
    let launcher = rig.kernel(plain_center())?.at_most_blocks(rig.size(u32::MAX, 2));
    for len in [0, 1, 4096, 4097, rig.size(3_000_017, 9001)] {
        let (x, mut y) = (samples::<f32>(len, -0.4), rig.device.upload(&vec![f32::NAN; len])?);
        launcher.launch((&rig.device.upload(&x)?, &mut y))?;
        assert_close(&y.to_vec()?, &reference::center(&x));
    }
    Ok(())
}

fn the_plain_loop_is_right(rig: &Rig) -> Result<()> {
    let launcher = rig.kernel(plain_rescale())?.at_most_blocks(rig.size(u32::MAX, 1));
    assert_eq!(launcher.plan()?.threads.count(), 512);
    // The last two leave some runs in global memory.
    for (len, rounds) in
        [(3, 2), (8192, 2), (rig.size(5_000_003, 20_003), 3), (rig.size(5_000_003, 20_003), 0)]
    {
        let (x, mut y) = (samples::<f32>(len, 1.0), rig.device.zeros(len)?);
        launcher.launch((&rig.device.upload(&x)?, &mut y, rounds))?;
        assert_close(&y.to_vec()?, &reference::rescale(&x, rounds.into()));
    }
    Ok(())
}

/// Small whole numbers, so that every sum is exact. Odd widths leave rows that are not aligned.
fn the_plain_layer_is_right(rig: &Rig) -> Result<()> {
    for (width, inner) in [(1, 1), (13, 37), rig.size((2048, 8192), (16, 1100))] {
        let noise = |len| {
            uniform(len, 0.0)
                .map(|value| bf16::from_f64((3.0 * value).floor() - 1.0))
                .collect::<Vec<_>>()
        };
        let (up, down, x) = (noise(width * inner), noise(width * inner + 1), noise(width));
        let times = |matrix: &[bf16], vector: &[bf16], floor: f32| -> Vec<bf16> {
            let dot = |row: &[bf16]| {
                row.iter().zip(vector).map(|(a, b)| a.to_f32() * b.to_f32()).sum::<f32>()
            };
            matrix
                .chunks_exact(vector.len())
                .map(|row| bf16::from_f32(dot(row).max(floor)))
                .collect()
        };
        let expected = times(&down[..width * inner], &times(&up, &x, 0.0), f32::MIN);
        let (device, mut y) = (&rig.device, rig.device.zeros(width)?);
        let weights = (&device.upload(&up)?, &device.upload(&down)?);
        let launcher = rig.kernel(plain_mlp())?.threads(rig.size(256, 40));
        launcher.launch((weights, &device.upload(&x)?, device.scratch(inner)?, &mut y))?;
        assert_eq!(y.to_vec()?, expected);
    }
    Ok(())
}

fn every_share_covers_its_buffer(rig: &Rig) -> Result<()> {
    let values: Vec<u32> = (0..1500).map(|i| i * i).collect();
    let (x, mut far) = (rig.device.upload(&values)?, rig.device.upload(&values)?);
    for range in [0..0, 0..3, 0..1499, 1..1500, 4..644] {
        let (launcher, mut sums) = (rig.shaped(shares(), 1, 40)?, rig.device.zeros(6)?);
        let (x, far) = (x.view(range.clone())?, far.view_mut(range.clone())?);
        launcher.dynamic_shared(4 * range.len()).launch((x, far, &mut sums))?;
        let sum = values[range].iter().sum();
        assert_eq!(sums.to_vec()?, [sum, sum, sum, sum, sum, 0]);
    }
    Ok(())
}

fn rough_math_is_close(rig: &Rig) -> Result<()> {
    let x: Vec<f32> = uniform(2000, 0.0).map(|value| (80.0 * value * value) as f32).collect();
    let (launcher, mut y) = (rig.kernel(rough_math())?.overlapping(), rig.device.zeros(x.len())?);
    let on_hopper = rig.simulator.is_none() && rig.device.info().architecture >= 90;
    assert_eq!(launcher.plan()?.overlapping, on_hopper);
    launcher.launch((&rig.device.upload(&x)?, &mut y))?;
    for (x, [root, power, reciprocal]) in x.into_iter().map(f64::from).zip(y.to_vec()?) {
        let ulp = f64::from(f32::EPSILON);
        approx::assert_relative_eq!(f64::from(reciprocal), 1.0 / x, max_relative = ulp);
        approx::assert_relative_eq!(f64::from(root), 1.0 / x.sqrt(), max_relative = 2.0 * ulp);
        approx::assert_relative_eq!(
            f64::from(power),
            x.exp(),
            max_relative = (2.0 + 1.2 * x) * ulp
        );
    }
    Ok(())
}

/// Samples of `T`, and the same as `f32`.
fn halves<T: Numeric<Wide = f32>>(len: usize) -> (Vec<T>, Vec<f32>) {
    let narrow: Vec<T> =
        samples::<f32>(len, -0.45).into_iter().map(|value| T::narrow(4.0 * value)).collect();
    (narrow.clone(), narrow.into_iter().map(T::widen).collect())
}

/// Each result is the exact one, rounded to `T` or to its neighbour.
fn assert_rounded<T: Numeric<Wide = f32>>(actual: &[T], expected: &[f64]) {
    assert_eq!(actual.len(), expected.len());
    for (actual, &expected) in actual.iter().zip(expected) {
        let slack = 1e-5 * expected.abs() as f32;
        let [low, high] = [-slack, slack].map(|slack| T::narrow(expected as f32 + slack).widen());
        assert!((low..=high).contains(&actual.widen()), "{}, not {expected}", actual.widen());
    }
}

fn operations_on<T: Real<Wide = f32> + Summand>(rig: &Rig) -> Result<()> {
    for (rows, width) in [(0, 1), (3, 7), (2, 4101), rig.size((3, 99_999), (1, 17_003))] {
        let (x, wide) = halves::<T>(rows * width);
        let (x, mut y) = (rig.device.upload(&x)?, rig.device.zeros(x.len())?);
        rig.ops.center(&x, &mut y)?;
        assert_rounded(&y.to_vec()?, &reference::center(&wide));
        rig.ops.normalize(&x, &mut y)?;
        assert_rounded(&y.to_vec()?, &reference::normalize(&wide));
        rig.ops.softmax(&x, &mut y, width)?;
        assert_rounded(&y.to_vec()?, &reference::softmax(&wide, width));
        rig.ops.cumsum(&x, &mut y)?;
        assert_rounded(&y.to_vec()?, &reference::cumsum(&wide));
    }
    Ok(())
}

fn operations_take_halves(rig: &Rig) -> Result<()> {
    operations_on::<f16>(rig)?;
    operations_on::<bf16>(rig)
}

fn normalize_is_precise_wherever_its_first_element_lies(rig: &Rig) -> Result<()> {
    let long = rig.size(30_000_003, 20_003);
    for (len, lowest, first) in
        [(1, 0.0, 1.0), (5, -1.0, 0.0), (8193, 1e6, 1e6), (long, 2.0, 2.5), (long, 2.0, -1e15)]
    {
        // One element before, so that the input is not aligned.
        let values: Vec<f64> = [0.0, first].into_iter().chain(uniform(len - 1, lowest)).collect();
        let (x, mut y) = (rig.device.upload(&values)?, rig.device.zeros(len)?);
        rig.ops.normalize(x.view(1..)?, &mut y)?;
        let expected = reference::normalize(&values[1..]);
        assert_eq!(reference::first_mismatch(&y.to_vec()?, &expected, 1e-9), None, "{len}");

        let values: Vec<f32> = values.iter().map(|&value| value as f32).collect();
        let (x, mut y) = (rig.device.upload(&values)?, rig.device.zeros(len)?);
        rig.ops.normalize(x.view(1..)?, &mut y)?;
        let expected = reference::normalize(&values[1..]);
        assert_eq!(reference::first_mismatch(&y.to_vec()?, &expected, 1.2e-7), None, "{len}");
    }
    Ok(())
}

fn a_struct_of_parameters_is_checked(rig: &Rig) -> Result<()> {
    #[parameters]
    struct Inner {
        value: u8,
        to: Global<u8>,
    }
    #[parameters]
    struct Outer {
        inner: Inner,
        index: u64,
    }
    #[kernel]
    unsafe fn put(_: Block, value: u8, Outer { inner, index }: Outer, other: Global<u8>) {
        inner.to.set(index as usize, inner.value);
        other.set(0, value);
    }

    let (launcher, mut a, mut b) =
        (rig.shaped(put(), 1, 1)?, rig.device.zeros(2)?, rig.device.zeros(1)?);
    launcher.launch((5, ((7, &mut a), 1), &mut b))?;
    assert_eq!([a.to_vec()?, b.to_vec()?].concat(), [0, 7, 5]);
    let both = rig.device.lend(&mut a);
    let outcome = launcher.launch((5, ((7, both), 1), both));
    assert!(
        matches!(
            outcome,
            Err(Error::Argument {
                argument: 3,
                problem: ArgumentProblem::Overlaps { other: 2 },
                ..
            })
        ),
        "{outcome:?}"
    );
    Ok(())
}
