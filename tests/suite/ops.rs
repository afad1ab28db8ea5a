//! The shipped operations, against the CPU.

use crate::{Rig, cases, rig::uniform};
use anyhow::Result;
use gridsync::{
    Card, Element, Error,
    launch::RawBuffer,
    reference,
    sparse::{Matrix, Stop},
};
use gridsync_test_kernels::{
    memory::{count_others, fill_alternately},
    reduce::{stir, stirred},
};

cases! {
    Both: center_at_every_length, rescale_at_every_length, a_large_mean_is_right_to_an_ulp,
        special_values_follow_numpy, equal_values_centre_to_exactly_zero,
        unaligned_buffers_work, lengths_must_agree, the_loop_keeps_every_rounds_error;
    Simulator: every_operation_fits_every_card;
    LargeGpu: a_hundred_thousand_iterations, more_than_four_billion_elements;
}

/// Lengths on both sides of each change of method: one block, registers, shared memory, streaming.
fn lengths(rig: &Rig) -> Vec<usize> {
    let turn = rig.device.info().multiprocessors as usize * 512 * 4;
    let more = [
        turn + 3,
        4 * turn,
        4 * turn + 1,
        5 * turn,
        12 * turn,
        16 * turn + 1,
        30 * turn + 2,
        50 * turn + 3,
    ];
    let mut lengths = vec![0, 1, 2, 3, 5, 513, 2048, 2049, 4096, 4097, 8192, 8193, 128 * 256];
    lengths.extend(rig.size(&more[..], &[]));
    lengths
}

fn every_operation_fits_every_card(rig: &Rig) -> Result<()> {
    // Several blocks of `center` and `normalize`.
    let (long, a) = (samples::<f32>(8200, 3.0), Matrix::poisson(5)?);
    for &card in Card::ALL {
        let Rig { device, ops, .. } = rig.fresh(|it| it.card(card).resident_blocks(u32::MAX))?;
        let (x, mut y) = (device.upload(&long)?, device.zeros(long.len())?);
        let check = |y: Vec<f32>, expected: Vec<f64>| {
            assert_eq!(reference::first_mismatch(&y, &expected, 1e-5), None, "on the {card}");
        };
        ops.normalize(&x, &mut y)?;
        check(y.to_vec()?, reference::normalize(&long));
        ops.center(&x, &mut y)?;
        check(y.to_vec()?, reference::center(&long));
        ops.rescale(&x, &mut y, 1)?;
        check(y.to_vec()?, reference::rescale(&long, 1));
        ops.cumsum(&x, &mut y)?;
        check(y.to_vec()?, reference::cumsum(&long));
        ops.softmax(&x, &mut y, 4100)?;
        check(y.to_vec()?, reference::softmax(&long, 4100));
        let (solver, stop) = (ops.solver(&a)?, Stop::default().tolerance(0.1));
        assert!(solver.solve(&[1.0; 25], stop)?.report.residual <= 0.1);
        assert!(solver.power(stop)?.report.residual <= 0.1);
    }
    Ok(())
}

pub fn samples<T: Element>(len: usize, lowest: f64) -> Vec<T> {
    uniform(len, lowest).map(T::from_f64).collect()
}

pub fn assert_close<T: Element>(actual: &[T], expected: &[f64]) {
    let tolerance = if size_of::<T>() == 4 { 1e-6 } else { 1e-14 };
    if let Some(i) = reference::first_mismatch(actual, expected, tolerance) {
        panic!("element {i} of {} is {}, not {}", actual.len(), actual[i].into(), expected[i]);
    }
}

/// The output starts as NaN, so an element that is never written shows.
fn center<T: Element>(rig: &Rig, x: &[T]) -> Result<Vec<T>> {
    let mut y = rig.device.upload(&vec![T::from(f32::NAN); x.len()])?;
    rig.ops.center(&rig.device.upload(x)?, &mut y)?;
    Ok(y.to_vec()?)
}

fn rescale<T: Element>(rig: &Rig, x: &[T], iterations: u64) -> Result<Vec<T>> {
    let mut y = rig.device.upload(&vec![T::from(f32::NAN); x.len()])?;
    rig.ops.rescale(&rig.device.upload(x)?, &mut y, iterations)?;
    Ok(y.to_vec()?)
}

/// On the simulator, also a length that streams, on a device of one multiprocessor.
fn at_every_length(rig: &Rig, check: impl Fn(&Rig, usize) -> Result<()>) -> Result<()> {
    lengths(rig).into_iter().try_for_each(|len| check(rig, len))?;
    check(&rig.fresh(|simulator| simulator.resident_blocks(1))?, 50 * 2048 + 3)
}

fn center_at_every_length(rig: &Rig) -> Result<()> {
    at_every_length(rig, |rig, len| {
        let (narrow, wide) = (samples::<f32>(len, 2.0), samples::<f64>(len, -3.0));
        assert_close(&center(rig, &narrow)?, &reference::center(&narrow));
        assert_close(&center(rig, &wide)?, &reference::center(&wide));
        Ok(())
    })
}

fn rescale_at_every_length(rig: &Rig) -> Result<()> {
    at_every_length(rig, |rig, len| {
        // All negative at first, so padding with zeros would change the maximum.
        let (narrow, wide) = (samples::<f32>(len, -3.0), samples::<f64>(len, -0.5));
        assert_close(&rescale(rig, &narrow, 3)?, &reference::rescale(&narrow, 3));
        assert_close(
            &rescale(rig, &wide, len as u64 % 3)?,
            &reference::rescale(&wide, len as u64 % 3),
        );
        Ok(())
    })
}

fn a_large_mean_is_right_to_an_ulp(rig: &Rig) -> Result<()> {
    fn worst_error<T: Element>(rig: &Rig) -> Result<f64> {
        let x = samples::<T>(rig.size(10_000_001, 30_001), 1e6);
        // Exact, as every value is within a factor of two of 10⁶.
        let offsets: Vec<f64> = x.iter().map(|&value| value.into() - 1e6).collect();
        let errors = center(rig, &x)?.into_iter().zip(reference::center(&offsets));
        Ok(errors.map(|(actual, exact)| (actual.into() - exact).abs()).fold(0.0, f64::max))
    }
    assert!(worst_error::<f32>(rig)? <= f64::from(1e6f32.next_up() - 1e6));
    assert!(worst_error::<f64>(rig)? <= 1e6f64.next_up() - 1e6);
    Ok(())
}

fn special_values_follow_numpy(rig: &Rig) -> Result<()> {
    for special in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0, f32::MAX.into()] {
        let wide = [-1.0, special, -2.0, special, -4.0];
        let narrow = wide.map(|value| value as f32);
        assert_close(&center(rig, &wide)?, &reference::center(&wide));
        assert_close(&center(rig, &narrow)?, &reference::center(&narrow));
        assert_close(&rescale(rig, &wide, 1)?, &reference::rescale(&wide, 1));
        assert_close(&rescale(rig, &narrow, 1)?, &reference::rescale(&narrow, 1));
    }
    Ok(())
}

fn equal_values_centre_to_exactly_zero(rig: &Rig) -> Result<()> {
    for len in [3, 7, 49, 1001, 9999] {
        assert_eq!(center(rig, &vec![0.1f32; len])?, vec![0.0; len]);
        assert_eq!(center(rig, &vec![1e9 / 7.0f64; len])?, vec![0.0; len]);
    }
    Ok(())
}

fn unaligned_buffers_work(rig: &Rig) -> Result<()> {
    // For the kernel for short arrays, and for the other.
    unaligned(rig, 9000)?;
    unaligned(rig, rig.device.info().multiprocessors as usize * 9000)
}

fn unaligned(rig: &Rig, len: usize) -> Result<()> {
    let values = samples::<f32>(len + 4, 0.0);
    let (x, y) = (rig.device.upload(&values)?, rig.device.zeros::<f32>(len + 4)?);
    // SAFETY: both lie within their buffers, which nothing else uses meanwhile.
    let (input, mut output) = unsafe {
        (RawBuffer::<f32>::new(x.address() + 4, len), RawBuffer::new(y.address() + 12, len))
    };
    let expected = reference::center(&values[1..=len]);
    let mut aligned = rig.device.zeros(len)?;
    rig.ops.center(&input, &mut aligned)?;
    assert_close(&aligned.to_vec()?, &expected);
    rig.ops.center(&rig.device.upload(&values[1..=len])?, &mut output)?;
    assert_close(&y.to_vec()?[3..len + 3], &expected);
    rig.ops.rescale(&input, &mut output, 2)?;
    assert_close(&y.to_vec()?[3..len + 3], &reference::rescale(&values[1..=len], 2));
    rig.ops.center(&input, &mut output)?;
    assert_close(
        &y.to_vec()?,
        &[vec![0.0; 3], reference::center(&values[1..=len]), vec![0.0]].concat(),
    );
    Ok(())
}

fn lengths_must_agree(rig: &Rig) -> Result<()> {
    let outcome = rig.ops.center(&rig.device.zeros::<f32>(4)?, &mut rig.device.zeros(5)?);
    assert!(matches!(outcome, Err(Error::Length { expected: 4, actual: 5, .. })));
    Ok(())
}

fn the_loop_keeps_every_rounds_error(rig: &Rig) -> Result<()> {
    let launcher =
        rig.shaped(stirred(), rig.size(rig.blocks(), 2), 32)?.dynamic_shared(3 * 32 * 16);
    let turn = launcher.plan()?.blocks.count() as usize * 32 * 4;
    for (len, iterations) in [
        (turn / 8, rig.size(100_000, 200)),
        (7 * turn, rig.size(300, 20)),
        (13 * turn, rig.size(300, 20)),
        (25 * turn - 3, rig.size(101, 11)),
    ] {
        let mut a = samples::<f32>(len, 0.0);
        let (x, mut y) = (rig.device.upload(&a)?, rig.device.zeros(len)?);
        launcher.launch((&x, &mut y, iterations))?;
        for _ in 0..iterations {
            let largest = a.iter().copied().fold(f32::MIN, f32::max);
            a.iter_mut().for_each(|value| *value = stir(*value, largest));
        }
        assert!(a[0] != a[1], "the update has not collapsed");
        assert!(y.to_vec()? == a, "{len} values differ after {iterations} iterations");
    }
    Ok(())
}

fn a_hundred_thousand_iterations(rig: &Rig) -> Result<()> {
    let x = samples::<f32>(67_584, 0.0);
    assert_close(&rescale(rig, &x, 100_000)?, &reference::rescale(&x, 100_000));
    Ok(())
}

/// Needs 35 GB. The values 1 and 3 take turns, so the results are exact.
fn more_than_four_billion_elements(rig: &Rig) -> Result<()> {
    let len = (1 << 32) + 1002;
    let (mut x, mut y) = (rig.device.zeros(len)?, rig.device.zeros(len)?);
    rig.kernel(fill_alternately())?.launch((&mut x,))?;
    let others = |y: &gridsync::Buffer<f32>, even, odd| -> Result<u64> {
        let mut count = rig.device.zeros(1)?;
        rig.kernel(count_others())?.launch((y, even, odd, &mut count))?;
        Ok(count.to_vec()?[0])
    };
    assert_eq!(others(&y, -1.0, 1.0)?, len as u64);
    rig.ops.center(&x, &mut y)?;
    assert_eq!(others(&y, -1.0, 1.0)?, 0);
    // The maximum now stands past index 2³².
    x.write(len - 1, &[4.0])?;
    rig.ops.rescale(&x, &mut y, 1)?;
    assert_eq!(others(&y, 0.6875, 1.0625)?, 1);
    Ok(())
}
