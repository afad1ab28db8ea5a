//! The float functions keep their documented bounds, and `std`'s methods mean the same in both builds.

use crate::{Rig, cases};
use anyhow::{Result, ensure};
use gridsync_test_kernels::arithmetic::{PTX, functions::*};

cases! {
    Both: every_function_keeps_its_bound, methods_agree_with_the_hosts;
}

/// A card tries every float.
fn every_function_keeps_its_bound(rig: &Rig) -> Result<()> {
    let launcher = rig.device.load(&PTX)?.kernel(worst_error())?;
    let (mut report, mut kept) = (String::new(), true);
    for (function, text) in BOUNDED.iter().enumerate() {
        let mut worst = rig.device.zeros(1)?;
        launcher.launch((function, rig.size(1, 50_021), &mut worst))?;
        let worst: u64 = worst.to_vec()?[0];
        let [share, x] = [worst >> 32, worst].map(|bits| f32::from_bits(bits as u32));
        report +=
            &format!("{text}: {share} of its bound, at x = {x:e}, y = {:e}\n", exponent_for(x));
        kept &= share <= 1.0;
    }
    ensure!(kept, report);
    Ok(())
}

fn methods_agree_with_the_hosts(rig: &Rig) -> Result<()> {
    let plain = [0.0, 1e-42, 1e-20, 0.1, 0.5, 0.7, 1.0, 1.5, 2.0, 3.0, 10.0, 87.5, 100.0, 1000.0];
    let large = [65_537.0, 16_777_215.0, 16_777_216.0, 1e20, f32::MAX, f32::INFINITY, f32::NAN];
    let values: Vec<f32> = plain.iter().chain(&large).flat_map(|&x| [x, -x]).collect();
    let pairs: Vec<_> = values.iter().flat_map(|&x| values.iter().map(move |&y| [x, y])).collect();
    let (mut narrow, mut wide) = (rig.device.zeros(pairs.len())?, rig.device.zeros(pairs.len())?);
    let launcher = rig.device.load(&PTX)?.kernel(apply_methods())?.blocks(4).threads(64);
    launcher.launch((&rig.device.upload(&pairs)?, &mut narrow, &mut wide))?;

    // Within four steps, which also holds the sign of a zero.
    macro_rules! close {
        ($a:expr, $b:expr) => {
            ($a.is_nan() && $b.is_nan()) || $a.to_bits().abs_diff($b.to_bits()) <= 4
        };
    }
    let mut wrong = Vec::new();
    for ((pair, narrow), wide) in pairs.iter().zip(narrow.to_vec()?).zip(wide.to_vec()?) {
        for (index, host) in methods_of_f64(pair.map(f64::from)).into_iter().enumerate() {
            let (text, narrow, wide) = (METHODS[index], narrow[index], wide[index]);
            // In `f32` the host's own formulas for these two overflow.
            let overflows = matches!(text, "x.asinh()" | "x.acosh()") && pair[0].abs() == f32::MAX;
            if !(close!(wide, host) && (overflows || close!(narrow, host as f32))) {
                wrong.push(format!("{text} of {pair:?}: {narrow:e} and {wide:e}, not {host:e}"));
            }
        }
    }
    ensure!(wrong.is_empty(), "{}", wrong.join("\n"));
    Ok(())
}
