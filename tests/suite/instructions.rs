//! Tensor cores, asynchronous copies, `match`, wide atomics, and shared arrays whose length is a product.

use crate::{
    Rig, cases,
    outcome::{assert_panics, finding},
    rig::uniform,
};
use anyhow::Result;
use gridsync::launch::FindingKind;
use gridsync_device::{Global, Input, Kernel, Numeric, bf16, f16};
use gridsync_test_kernels::instructions::*;

cases! {
    Both: products_of_f16_are_right, lanes_find_their_matches, runs_are_added_atomically, a_shared_length_can_be_a_product,
        an_own_instruction_agrees_with_its_twin;
    Ampere: products_of_bf16_are_right, copies_overlap_with_work, a_thread_reads_its_own_copy_with_no_barrier;
    Simulator: a_partial_warp_cannot_multiply, each_step_of_a_copy_is_needed, a_wait_leaves_the_newest_groups,
        a_misaligned_copy_is_refused;
}

type Multiply<T> = Kernel<(Input<T>, Input<T>, Global<f32>)>;

fn products_are_right<T: Numeric<Wide = f32>>(rig: &Rig, kernel: Multiply<T>) -> Result<()> {
    let tiles = rig.size(6000, 6);
    // Small whole numbers have exact sums. The others have sizes far apart.
    let whole: fn(f64) -> f32 = |x| (16.0 * x).round() as f32;
    for (value, error) in [(whole, 0.0), (|x| (2.0 * x).powi(5) as f32 * 100.0, 0.5f64.powi(19))] {
        let all: Vec<_> = uniform(tiles * 512, -0.5).map(|x| T::narrow(value(x))).collect();
        let (a, rest) = all.split_at(tiles * 256);
        let (b, c) = rest.split_at(tiles * 128);
        let mut sums = rig.device.upload(&Vec::from_iter(c.iter().map(|x| x.widen())))?;
        let launcher = rig.shaped(kernel, tiles as u32 / 3, 96)?;
        launcher.launch((&rig.device.upload(a)?, &rig.device.upload(b)?, &mut sums))?;
        for (i, sum) in sums.to_vec()?.into_iter().enumerate() {
            let wide = |x: T| f64::from(x.widen());
            let products =
                (0..16).map(|k| wide(a[i / 8 * 16 + k]) * wide(b[i / 128 * 128 + k * 8 + i % 8]));
            let terms = products.chain([wide(c[i])]);
            let (exact, size): (f64, f64) = (terms.clone().sum(), terms.map(f64::abs).sum());
            assert!(
                (f64::from(sum) - exact).abs() <= error * size,
                "element {i}: {sum}, not {exact}"
            );
        }
    }
    Ok(())
}

fn products_of_f16_are_right(rig: &Rig) -> Result<()> {
    products_are_right::<f16>(rig, multiply_f16())
}

fn products_of_bf16_are_right(rig: &Rig) -> Result<()> {
    products_are_right::<bf16>(rig, multiply_bf16())
}

fn a_partial_warp_cannot_multiply(rig: &Rig) -> Result<()> {
    let (halves, mut sums) = (rig.device.zeros(512)?, rig.device.zeros(256)?);
    let launcher = rig.shaped(multiply_f16(), 1, 48)?;
    assert_panics(launcher.launch((&halves, &halves, &mut sums)), "a whole warp");
    Ok(())
}

fn lanes_find_their_matches(rig: &Rig) -> Result<()> {
    for threads in [1, 64, 77] {
        let keys: Vec<u64> = (0..threads).map(|i| ((i % 3) << 32) | (i * i % 7)).collect();
        let mut lanes = rig.device.zeros(keys.len())?;
        let launcher = rig.shaped(matching_lanes(), 1, threads as u32)?;
        launcher.launch((&rig.device.upload(&keys)?, &mut lanes))?;
        for (me, found) in lanes.to_vec()?.into_iter().enumerate() {
            let warp = keys.chunks(32).nth(me / 32).unwrap();
            let alike = |mask: u64| -> u32 {
                (0..warp.len())
                    .map(|lane| u32::from((warp[lane] ^ keys[me]) & mask == 0) << lane)
                    .sum()
            };
            assert_eq!(
                found,
                [alike(u64::MAX), alike(u32::MAX.into())],
                "thread {me} of {threads}"
            );
        }
    }
    Ok(())
}

fn runs_are_added_atomically(rig: &Rig) -> Result<()> {
    // Aligned and not, with a last run that is partial.
    for start in [0, 1, 4] {
        let mut sums = rig.device.zeros(35)?;
        rig.shaped(add_runs(), rig.blocks(), 40)?.launch((&mut sums, start))?;
        let each = |i: usize| i.checked_sub(start).map_or(0, |i| i as u32 % 8 + 1);
        let expected: Vec<_> = (0..35).map(|i| (each(i) * rig.blocks() * 40) as f32).collect();
        assert_eq!(sums.to_vec()?, expected);
    }
    Ok(())
}

fn a_shared_length_can_be_a_product(rig: &Rig) -> Result<()> {
    for (kernel, rows, columns) in [(transpose_6x5(), 6, 5), (transpose_64x33(), 64, 33)] {
        let x = rig.device.upload(&Vec::from_iter(0..rows * columns))?;
        let mut y = rig.device.zeros(x.len())?;
        rig.shaped(kernel, 2, 64)?.launch((&x, &mut y))?;
        let expected =
            (0..columns).flat_map(|column| (0..rows).map(move |row| row * columns + column));
        assert_eq!(y.to_vec()?, Vec::from_iter(expected));
    }
    Ok(())
}

fn reversed(rig: &Rig, width: u32, omitted: u32) -> gridsync::launch::Result<Vec<u32>> {
    let x = rig.device.upload(&Vec::from_iter(0..width * rig.size(1000, 5)))?;
    let mut y = rig.device.zeros(x.len())?;
    rig.shaped(reverse_tiles(), 1, 48)?.launch((&x, &mut y, width as usize, omitted))?;
    y.to_vec()
}

fn copies_overlap_with_work(rig: &Rig) -> Result<()> {
    // In pieces of 16 bytes and of 4, with more pieces than threads and fewer.
    for width in [512, 8, 101, 1] {
        let expected =
            (0..width * rig.size(1000, 5)).map(|i| i / width * width + width - 1 - i % width);
        assert_eq!(reversed(rig, width, omit::NOTHING)?, Vec::from_iter(expected));
    }
    Ok(())
}

fn each_step_of_a_copy_is_needed(rig: &Rig) -> Result<()> {
    for omitted in
        [omit::COMMIT, omit::WAIT, omit::BARRIER_BEFORE_READING, omit::BARRIER_AFTER_READING]
    {
        let found = finding(reversed(rig, 512, omitted));
        assert_eq!(found.kind, FindingKind::Race, "{found}");
        for words in ["an asynchronous copy", "`async_copy::load_together`", "`get`"] {
            assert!(found.report.contains(words), "{found}");
        }
    }
    Ok(())
}

fn doubled(rig: &Rig, len: u16, early: bool) -> gridsync::launch::Result<Vec<u16>> {
    let mut x = rig.device.upload(&Vec::from_iter(0..32 * len))?;
    rig.kernel(double_own())?.blocks(1).launch((&mut x, usize::from(len), u32::from(early)))?;
    x.to_vec()
}

fn a_thread_reads_its_own_copy_with_no_barrier(rig: &Rig) -> Result<()> {
    for len in [16, 6] {
        assert_eq!(doubled(rig, len, false)?, Vec::from_iter((0..32 * len).map(|i| 2 * i)));
    }
    Ok(())
}

fn a_wait_leaves_the_newest_groups(rig: &Rig) -> Result<()> {
    let found = finding(doubled(rig, 16, true));
    assert!(
        found.kind == FindingKind::Race && found.report.contains("`async_copy::wait`"),
        "{found}"
    );
    Ok(())
}

fn a_misaligned_copy_is_refused(rig: &Rig) -> Result<()> {
    assert_panics(doubled(rig, 3, false).map(drop), "not aligned to 4 bytes");
    Ok(())
}

fn an_own_instruction_agrees_with_its_twin(rig: &Rig) -> Result<()> {
    let x = rig.device.upload(&[[0x0102_0304, 0x0506_0708, 100], [u32::MAX; 3]])?;
    let mut y = rig.device.zeros(2)?;
    rig.kernel(dot_bytes())?.blocks(1).launch((&x, &mut y))?;
    assert_eq!(y.to_vec()?, [170, 4 * 255 * 255 - 1]);
    Ok(())
}
