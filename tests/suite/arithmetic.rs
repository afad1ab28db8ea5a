//! The card computes what the host does, for every operation of the number types.

use crate::{Rig, cases};
use anyhow::{Result, ensure};
use gridsync::launch::Module;
use gridsync_test_kernels::{
    arithmetic::{Answer, Number, PTX, case, evaluate, print_numbers},
    number_types,
};
use std::{any::type_name, fmt::Debug};

cases! {
    Both: every_operation_agrees_with_the_host, remainders_and_wide_casts_are_exact, numbers_print_as_on_the_host;
}

/// Operands that the values of one operation are printed for. The rest are counted.
const SHOWN: usize = 4;

fn every_operation_agrees_with_the_host(rig: &Rig) -> Result<()> {
    let (module, mut report) = (rig.device.load(&PTX)?, Vec::new());
    macro_rules! compare_each {
        ($($code:literal $type:ty),*) => {$(
            let values = awkward(stringify!($type), 8 * size_of::<$type>() as u32);
            // The simulator runs the host's own code, so it needs few.
            let values: Vec<_> = values.into_iter().step_by(rig.size(1, 25)).collect();
            report.extend(disagreements::<$type>(&module, $code, &values)?);
        )*};
    }
    number_types!(compare_each);
    ensure!(report.is_empty(), "the device and the host disagree:\n{}", report.join("\n"));
    Ok(())
}

fn remainders_and_wide_casts_are_exact(rig: &Rig) -> Result<()> {
    let module = rig.device.load(&PTX)?;
    fn first_two<T: Number>(all: &[Answer], operation: &str) -> Answer {
        all[4 * T::OPERATIONS.iter().position(|text| *text == operation).unwrap() + 1]
    }
    for (a, b, rest) in [(1.0f32, 0.1f32, 0.099_999_99f32), (1e10, 3.0, 1.0), (3e38, 0.5, 0.0)] {
        let all = answers::<f32>(&module, 12, &[a, b].map(|x| x.to_bits().into()))?;
        ensure!(first_two::<f32>(&all, "a % b") == rest.into(), "{a} % {b} is not {rest}");
    }
    let all = answers::<i128>(&module, 10, &[(-3i128 << 100) as u128, 0])?;
    ensure!(first_two::<i128>(&all, "a as f64") == (-3.0 * (1u128 << 100) as f64).into());
    Ok(())
}

/// The kernel runs in another process, whose standard output this one reads.
fn numbers_print_as_on_the_host(rig: &Rig) -> Result<()> {
    let values = [0.1, -2.5, 1e300, 5e-324, 255.0, f64::NAN, f64::INFINITY];
    if crate::is_set(crate::ALONE) {
        let launcher = rig.device.load(&PTX)?.kernel(print_numbers())?.blocks(1).threads(1);
        return Ok(launcher.launch((&rig.device.upload(&values)?,))?);
    }
    let device = if rig.simulator.is_some() { "seed1" } else { "gpu" };
    let output =
        crate::output_alone(&format!("{device}::arithmetic::numbers_print_as_on_the_host"))?;
    let printed: Vec<_> =
        output.lines().filter_map(|line| Some(line.split_once("> ")?.1)).collect();
    let mut expected = Vec::from(
        values
            .map(|x| format!("{x:?} {:>9.3} {x:e} {:#x} {:?}", x as f32, x as u64, [x as i8, -1])),
    );
    expected.extend(["100%s %d é".into(), "é".repeat(126)]);
    assert_eq!(printed, expected);
    Ok(())
}

/// The device's answer to every case.
fn answers<T: Number>(module: &Module, code: u32, values: &[u128]) -> Result<Vec<Answer>> {
    let halves: Vec<_> = values.iter().map(|&bits| [bits as u64, (bits >> 64) as u64]).collect();
    let cases = T::OPERATIONS.len() * values.len() * values.len();
    let (values, mut answers) = (module.device().upload(&halves)?, module.device().zeros(cases)?);
    let launcher = module.kernel(evaluate())?.blocks(cases.div_ceil(1024) as u32).threads(32);
    launcher.launch((code, &values, &mut answers))?;
    Ok(answers.to_vec()?.into_iter().map(Answer).collect())
}

/// Some lines for each operation of `T` that has a wrong answer.
fn disagreements<T: Number + Debug>(
    module: &Module,
    code: u32,
    values: &[u128],
) -> Result<Vec<String>> {
    let mut wrong = vec![Vec::new(); T::OPERATIONS.len()];
    for (index, device) in answers::<T>(module, code, values)?.into_iter().enumerate() {
        let (operation, operands) = case(index, values.len());
        let operands = operands.map(|at| values[at]);
        let host = T::apply(operation, operands);
        if device != host {
            wrong[operation].push((operands, device, host));
        }
    }

    let mut lines = Vec::new();
    for (operation, cases) in T::OPERATIONS.iter().zip(wrong).filter(|it| !it.1.is_empty()) {
        lines.push(format!("{}: `{operation}`, in {} cases", type_name::<T>(), cases.len()));
        for &(operands, device, host) in cases.iter().step_by(cases.len().div_ceil(SHOWN)) {
            let mask = u128::MAX >> (128 - 8 * size_of::<T>());
            let [a, b, c] = operands.map(|bits| format!("{:?} ({:#x})", T::of(bits), bits & mask));
            let (n, device, host) = (operands[1] as u32, show(device), show(host));
            lines.push(format!("    a = {a}, b = {b}, c = {c}, n = {n}: {device}, not {host}"));
        }
    }
    Ok(lines)
}

fn show(Answer([low, high, flags]): Answer) -> String {
    let value = match flags & !Answer::TRUE {
        Answer::NONE => "None".into(),
        Answer::NAN => "NaN".into(),
        _ => format!("{:#x}", (u128::from(high) << 64) | u128::from(low)),
    };
    if flags & Answer::TRUE == 0 { value } else { format!("({value}, true)") }
}

/// The bits of the values to try, for the type of this name and width.
fn awkward(name: &str, width: u32) -> Vec<u128> {
    let mut random = fastrand::Rng::with_seed(width.into());
    let mut values: Vec<_> = (0..6).map(|_| random.u128(..)).collect();
    if name.starts_with('f') {
        values.extend(awkward_floats(width));
        return values;
    }
    // Lengths of shifts, around each width.
    values.extend([0, 1, 2, 3, 7, 8, 10, 15, 16, 31, 32, 33, 63, 64, 65, 127, 128, 255, 256]);
    values.extend([-1, -2, -3, -7, -10, -128].map(|value: i128| value as u128));
    // The ends of each narrower type, and of this one.
    for power in [15, 16, 31, 32, 63, 64, 127].into_iter().filter(|&power| power < width) {
        values.extend([(1 << power) - 1, 1 << power, (1 << power) + 1]);
    }
    // Halfway between two floats, and just past it, which rounding twice gets wrong.
    for digits in [f32::MANTISSA_DIGITS, f64::MANTISSA_DIGITS].into_iter().filter(|&it| it < width)
    {
        let (top, half) = (1u128 << (width - 2), 1 << (width - 2 - digits));
        values.extend([
            top + half,
            top + half + 1,
            top + 3 * half,
            (top + half + 1).wrapping_neg(),
        ]);
    }
    // Every length of quotient.
    values.extend((1..6).map(|sixths| random.u128(..) >> (128 - width * sixths / 6)));
    values
}

fn awkward_floats(width: u32) -> Vec<u128> {
    let bits = |x: f64| if width == 32 { (x as f32).to_bits().into() } else { x.to_bits().into() };
    let plain = [0.0, 0.1, 0.5, 1.0, 1.5, 2.5, 3.0, 100.0, 1e10, 3e38, 1e-40, 1e300, f64::INFINITY];
    let mut values: Vec<u128> = plain.map(bits).into();
    // Where a cast saturates or a rounding turns, and just below.
    for power in [-1, 7, 8, 15, 16, 23, 31, 32, 52, 63, 64, 127, 128] {
        values.extend([bits(2f64.powi(power)), bits(2f64.powi(power)) - 1]);
    }
    // The ends of the subnormals, the largest float, and a signalling and a quiet NaN.
    let (normal, infinite) = (1 << if width == 32 { 23 } else { 52 }, bits(f64::INFINITY));
    values.extend([1, normal - 1, normal, infinite - 1, infinite + 1, infinite + normal / 2]);
    values.iter().flat_map(|&value| [value, value | (1 << (width - 1))]).collect()
}
