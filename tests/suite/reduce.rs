//! Reductions over warps, blocks and grids.

use crate::{Rig, cases, rig::uniform};
use anyhow::Result;
use approx::assert_relative_eq;
use gridsync::launch::Dim;
use gridsync_device::{
    ArgMax, ArgMin, Global, Indexed, Input, Kernel, Max, Min, Operator, Output, abi::Method,
    ops::Scalar,
};
use gridsync_test_kernels::{
    reduce::*,
    relay::{relayed, stretches},
};
use std::fmt::Debug;

cases! {
    Both: every_type_at_every_scope, partial_warps_are_counted_once, zeros_and_infinities_keep_their_sign, a_warp_finds_the_extremes_that_pairs_do,
        structs_and_closures, more_blocks_than_a_warp_polls, reductions_follow_each_other, a_nan_wins_wherever_it_is,
        an_array_is_summed_as_its_elements_are, a_sum_repeats_bit_for_bit, widths_can_change_between_rounds, a_large_grid_reduces_in_two_levels, a_scan_joins_only_neighbours, bins_add_any_floats_exactly;
    Gpu: the_card_and_the_simulator_give_the_same_bits;
}

type Results<T> = [[T; 3]; 3];
type Scalars<T> = Kernel<(Input<T>, Output<Results<T>>)>;

const BLOCK_SHAPES: [[u32; 3]; 6] =
    [[1, 1, 1], [33, 1, 1], [180, 1, 1], [1023, 1, 1], [6, 5, 3], [256, 1, 1]];

fn run<T: Scalar>(rig: &Rig, kernel: Scalars<T>, threads: Dim, x: &[T]) -> Result<Vec<Results<T>>> {
    let mut out = rig.device.zeros(x.len())?;
    let launcher = rig.shaped(kernel, x.len() as u32 / threads.count(), threads)?;
    launcher.launch((&rig.device.upload(x)?, &mut out))?;
    Ok(out.to_vec()?)
}

/// For each thread, `fold` of the ranks in its warp, its block and the grid.
fn by_scope<R: Copy>(
    len: usize,
    threads: usize,
    fold: impl Fn(std::ops::Range<usize>) -> R,
) -> Vec<[R; 3]> {
    let (grid, mut all) = (fold(0..len), Vec::new());
    for first in (0..len).step_by(threads) {
        let block = fold(first..first + threads);
        for start in (first..first + threads).step_by(32) {
            let lanes = start..(start + 32).min(first + threads);
            all.extend(std::iter::repeat_n([fold(lanes.clone()), block, grid], lanes.len()));
        }
    }
    all
}

/// `value` gives numbers whose sums are exact, or wrap.
fn check<T: Scalar + Debug>(
    rig: &Rig,
    kernel: Scalars<T>,
    (blocks, threads): (u32, Dim),
    value: impl Fn(i64) -> T,
    add: fn(T, T) -> T,
) -> Result<()> {
    let (len, size) = ((blocks * threads.count()) as usize, threads.count() as usize);
    let x: Vec<T> = uniform(len, -0.5).map(|u| value((u * 200.0) as i64)).collect();
    let operators = [add, |a, b| if a < b { a } else { b }, |a, b| if a > b { a } else { b }];
    let actual = run(rig, kernel, threads, &x)?;
    for (which, operator) in operators.into_iter().enumerate() {
        let expected =
            by_scope(len, size, |ranks| x[ranks].iter().copied().reduce(operator).unwrap());
        for (rank, expected) in expected.iter().enumerate() {
            assert_eq!(
                &actual[rank][which], expected,
                "operator {which}, thread {rank} of {blocks} × {threads}"
            );
        }
    }
    Ok(())
}

fn every_type_at_every_scope(rig: &Rig) -> Result<()> {
    for threads in rig.size(&BLOCK_SHAPES[..], &BLOCK_SHAPES[..3]) {
        let shape = (rig.blocks(), Dim(*threads));
        check(rig, of_i32(), shape, |n| n as i32 * 20_000_001, i32::wrapping_add)?;
        check(rig, of_u32(), shape, |n| n as u32, u32::wrapping_add)?;
        check(rig, of_i64(), shape, |n| n * 0x1234_5678_9abc, i64::wrapping_add)?;
        check(rig, of_u64(), shape, |n| n as u64, u64::wrapping_add)?;
        check(rig, of_f32(), shape, |n| n as f32 / 4.0, |a, b| a + b)?;
        check(rig, of_f64(), shape, |n| n as f64 / 4.0, |a, b| a + b)?;
    }
    Ok(())
}

fn partial_warps_are_counted_once(rig: &Rig) -> Result<()> {
    for threads in BLOCK_SHAPES {
        check(rig, of_f32(), (2, Dim(threads)), |_| 1.0, |a, b| a + b)?;
        check(rig, of_f32(), (1, Dim(threads)), |_| -5.0, |a, b| a + b)?;
        check(rig, of_i32(), (2, Dim(threads)), |_| -5, i32::wrapping_add)?;
    }
    Ok(())
}

fn zeros_and_infinities_keep_their_sign(rig: &Rig) -> Result<()> {
    for (a, b) in [(-0.0, 0.0), (f64::NEG_INFINITY, f64::INFINITY), (-1e-40, 1e-40)] {
        for x in [[a, b, a, a], [b, b, b, a]] {
            let wide = run(rig, of_f64(), 2.into(), &x)?[0];
            let narrow = run(rig, of_f32(), 2.into(), &x.map(|v| v as f32))?[0];
            assert_eq!([wide[1][2], wide[2][2]].map(f64::to_bits), [a, b].map(f64::to_bits));
            assert_eq!(
                [narrow[1][2], narrow[2][2]].map(f32::to_bits),
                [a as f32, b as f32].map(f32::to_bits)
            );
        }
    }
    Ok(())
}

fn a_warp_finds_the_extremes_that_pairs_do(rig: &Rig) -> Result<()> {
    let near_one = 1.0 + f64::EPSILON;
    let floats = [0.0, 1e-40, 1.0, near_one, f64::MAX, f64::INFINITY, f64::NAN];
    let floats = [floats, floats.map(|it| -it)].concat();
    let integers = [0, 1, -1, 1 << 31, 1 << 32, 3 << 31, -1 << 31, -1 << 32, i64::MIN, i64::MAX];
    check_extremes(rig, extremes_f64(), &floats)?;
    check_extremes(rig, extremes_f32(), &Vec::from_iter(floats.iter().map(|&it| it as f32)))?;
    check_extremes(rig, extremes_i64(), &integers)?;
    check_extremes(rig, extremes_u64(), &integers.map(|it| it as u64))
}

type Extremes<T> = Kernel<(Input<Indexed<T>>, Global<[Indexed<T>; 4]>)>;

/// Each warp has two of the `values`, at places that differ in either half.
fn check_extremes<T: Scalar>(rig: &Rig, kernel: Extremes<T>, values: &[T]) -> Result<()> {
    let (mut random, mut x) = (fastrand::Rng::with_seed(7), Vec::new());
    for pair in values.iter().flat_map(|&a| values.iter().map(move |&b| [a, b])) {
        x.extend((0..32).map(|lane| Indexed {
            value: pair[random.usize(..2)],
            index: random.u64(..3) << 32 | random.u64(..1 << 27) << 5 | lane,
        }));
    }
    let mut out = rig.device.zeros(x.len() / 32)?;
    let launcher = rig.kernel(kernel)?.blocks(x.len() as u32 / 32);
    launcher.launch((&rig.device.upload(&x)?, &mut out))?;
    for (number, (warp, found)) in x.chunks(32).zip(out.to_vec()?).enumerate() {
        let values = || warp.iter().map(|it| it.value);
        let plain = |value| Indexed { value: Max.finish(value), index: 0 };
        let expected = [
            warp.iter().fold(warp[0], |a, &b| ArgMin.combine(a, b)),
            warp.iter().fold(warp[0], |a, &b| ArgMax.combine(a, b)),
            plain(values().fold(warp[0].value, |a, b| Min.combine(a, b))),
            plain(values().fold(warp[0].value, |a, b| Max.combine(a, b))),
        ];
        assert_eq!(bytemuck::bytes_of(&found), bytemuck::bytes_of(&expected), "warp {number}");
    }
    Ok(())
}

fn run_structs(rig: &Rig, threads: u32, x: &[f32]) -> Result<Vec<Structs>> {
    let mut out = rig.device.zeros(x.len())?;
    let launcher = rig.shaped(of_structs(), x.len() as u32 / threads, threads)?;
    launcher.launch((&rig.device.upload(x)?, &mut out))?;
    Ok(out.to_vec()?)
}

fn check_structs(rig: &Rig, blocks: u32, threads: u32) -> Result<()> {
    let len = (blocks * threads) as usize;
    // Few distinct values, so ties are common, and a mean far from zero.
    let x: Vec<f32> = uniform(len, 0.0).map(|u| 1e6 + (u * 16.0).floor() as f32).collect();
    let expected = by_scope(len, threads as usize, |ranks| {
        let first_best = |sign: f32| {
            let index =
                ranks.clone().min_by(|&a, &b| (sign * x[a]).total_cmp(&(sign * x[b]))).unwrap();
            Indexed { value: x[index], index: index as u64 }
        };
        let (samples, count) = (x[ranks.clone()].iter().map(|&v| f64::from(v)), ranks.len() as f64);
        let mean = samples.clone().sum::<f64>() / count;
        let variance = samples.map(|v| (v - mean).powi(2)).sum::<f64>() / count;
        (first_best(-1.0), first_best(1.0), count as u64, mean, variance)
    });
    let rank_sum = len as u64 * (len as u64 - 1) / 2;
    for (actual, expected) in run_structs(rig, threads, &x)?.iter().zip(expected) {
        for (scope, (largest, smallest, count, mean, variance)) in expected.into_iter().enumerate()
        {
            let moments = actual.moments[scope];
            assert_eq!(
                (actual.largest[scope], actual.smallest[scope], moments.count()),
                (largest, smallest, count)
            );
            assert_relative_eq!(moments.mean(), mean, max_relative = 1e-14);
            assert_relative_eq!(moments.variance(), variance, max_relative = 1e-8);
        }
        assert_eq!(
            (actual.wide, actual.narrow),
            ([1, 2, 3, 4].map(|k| k * rank_sum), (len as u64 - 1).min(250))
        );
    }
    Ok(())
}

fn structs_and_closures(rig: &Rig) -> Result<()> {
    check_structs(rig, rig.blocks(), 100)?;
    check_structs(rig, 1, 1)
}

/// Several warps poll, and with small blocks each lane polls in several batches.
fn more_blocks_than_a_warp_polls(rig: &Rig) -> Result<()> {
    let rig = rig.fresh(|simulator| simulator.resident_blocks(200))?;
    for (blocks, threads) in rig.size([(1000, 256), (2000, 3)], [(165, 65), (40, 3)]) {
        check(
            &rig,
            of_f32(),
            (blocks / rig.size(4, 1), threads.into()),
            |n| n as f32,
            |a, b| a + b,
        )?;
    }
    check_structs(&rig, rig.size(200, 70), rig.size(180, 65))
}

fn reductions_follow_each_other(rig: &Rig) -> Result<()> {
    let launcher = rig.shaped(back_to_back(), 1, 1024)?;
    Ok(rig.faultless(|faults| launcher.launch((rig.size(10_000, 30), faults)))?)
}

fn a_nan_wins_wherever_it_is(rig: &Rig) -> Result<()> {
    let launcher = rig.shaped(nan_everywhere(), rig.size(40, 2), rig.size(180, 35))?;
    Ok(rig.faultless(|faults| launcher.launch((faults,)))?)
}

fn mixed_magnitudes(len: usize) -> Vec<f32> {
    uniform(len, -0.5)
        .zip((-12..12).cycle())
        .map(|(u, power)| (u * 3f64.powi(power)) as f32)
        .collect()
}

fn an_array_is_summed_as_its_elements_are(rig: &Rig) -> Result<()> {
    let x = rig.device.upload(&mixed_magnitudes(8 * 1024))?;
    for threads in [70, 96, 288, 1024] {
        let launcher = rig.shaped(array_sums(), 1, threads)?;
        rig.faultless(|faults| launcher.launch((&x, faults)))?;
    }
    Ok(())
}

fn a_sum_repeats_bit_for_bit(rig: &Rig) -> Result<()> {
    let values = mixed_magnitudes(rig.size(250_000, 5000));
    let launcher = rig.shaped(delayed_sum(), rig.blocks(), rig.size(256, 96))?;
    let (x, mut out) = (rig.device.upload(&values)?, rig.device.zeros(rig.blocks() as usize * 96)?);
    let mut sums = Vec::new();
    for seed in 0..rig.size(1000, 10) {
        launcher.launch((&x, seed, &mut out))?;
        sums.extend(out.to_vec()?.into_iter().map(f32::to_bits));
        sums.dedup();
    }
    assert_eq!(sums.len(), 1, "{sums:x?}");
    let exact: f64 = values.iter().map(|&v| f64::from(v)).sum();
    let magnitude: f64 = values.iter().map(|&v| f64::from(v.abs())).sum();
    assert_relative_eq!(f64::from(f32::from_bits(sums[0])), exact, epsilon = 1e-7 * magnitude);
    Ok(())
}

fn widths_can_change_between_rounds(rig: &Rig) -> Result<()> {
    for blocks in rig.size(vec![rig.blocks(), 4 * rig.blocks()], vec![5]) {
        let launcher = rig.shaped(mixed_widths(), blocks, 70)?;
        rig.faultless(|faults| launcher.launch((rig.size(10_000, 20), faults)))?;
    }
    Ok(())
}

fn the_card_and_the_simulator_give_the_same_bits(gpu: &Rig) -> Result<()> {
    let simulator = Rig::simulated(gridsync::Simulator::new().resident_blocks(200))?;
    for (blocks, threads) in [(1, 1023), (7, 180), (gpu.size(170, 3), 64)] {
        let x = mixed_magnitudes((blocks * threads) as usize);
        let wide: Vec<f64> = x.iter().map(|&v| f64::from(v) / 3.0).collect();
        let bits = |rig| -> Result<Vec<u8>> {
            let narrow = run(rig, of_f32(), threads.into(), &x)?;
            let wide = run(rig, of_f64(), threads.into(), &wide)?;
            let structs = run_structs(rig, threads, &x)?;
            Ok([
                bytemuck::cast_slice(&narrow),
                bytemuck::cast_slice(&wide),
                bytemuck::cast_slice::<_, u8>(&structs),
            ]
            .concat())
        };
        assert!(bits(gpu)? == bits(&simulator)?, "{blocks} × {threads}");
    }
    Ok(())
}

/// The widest value has a relay for each 32 blocks, and the narrowest for each 128. Neither divides evenly.
fn a_large_grid_reduces_in_two_levels(rig: &Rig) -> Result<()> {
    let rig = rig.fresh(|simulator| simulator.resident_blocks(131))?;
    for (blocks, threads) in [(rig.size(4 * rig.blocks() - 1, 35), 70), (131, 32)] {
        let method = Method::for_shape(1056, threads);
        assert!(method.suits(blocks, threads));
        let launcher = rig.shaped(relayed(), blocks, threads)?.method(method);
        rig.faultless(|faults| launcher.launch((rig.size(1000, 3), faults)))?;
    }
    // Only the wider values take two levels, so the kinds of round take turns.
    let method = Method { relay_words: 3, has_bins: 0, ..Method::for_shape(1056, 70) };
    let launcher = rig.shaped(mixed_widths(), rig.size(4 * rig.blocks(), 35), 70)?.method(method);
    rig.faultless(|faults| launcher.launch((rig.size(10_000, 3), faults)))?;
    Ok(())
}

/// With a warp for each tile, with one for them all, with part of one, and in two levels: last with more relays than lanes.
fn a_scan_joins_only_neighbours(rig: &Rig) -> Result<()> {
    let rig = rig.fresh(|simulator| simulator.resident_blocks(131))?;
    let large =
        [(4 * rig.blocks() - 1, 96, 0), (8 * rig.blocks() - 1, 32, 1), (rig.blocks(), 1024, 0)];
    let small = [(131, 70, 0), (37, 3, 0), (131, 32, 1), (131, 3, 1)];
    for &(blocks, threads, relay_words) in small.iter().chain(rig.size(&large[..], &[])) {
        let method = Method { relay_words, ..Method::for_shape(blocks, threads) };
        let launcher = rig.shaped(stretches(), blocks, threads)?.method(method);
        rig.faultless(|faults| launcher.launch((rig.size(100, 1), faults)))?;
    }
    Ok(())
}

/// Twice, as the second launch goes on from the bins that the first has left.
fn bins_add_any_floats_exactly(rig: &Rig) -> Result<()> {
    let (blocks, least, most) = (rig.size(4 * rig.blocks(), 5), f32::from_bits(1), f32::MAX);
    let rows: [(&[f32], f32); 11] = [
        (&[1e9, 1.0, -1e9, 0.25], 1.25),
        (&[least, least, least], 3.0 * least),
        (&[f32::MIN_POSITIVE, -least], f32::MIN_POSITIVE - least),
        (&[most, most, -most], most),
        (&[most, most], f32::INFINITY),
        (&[f32::NEG_INFINITY, most], f32::NEG_INFINITY),
        (&[f32::INFINITY, f32::NEG_INFINITY], f32::NAN),
        (&[1.0, -f32::NAN], f32::NAN),
        (&[], -0.0),
        (&[0.0], 0.0),
        (&[3.0, -3.0], 0.0),
    ];
    let terms = rows
        .map(|(terms, _)| [terms, &[-0.0].repeat(blocks as usize - terms.len())].concat())
        .concat();
    let launcher = rig
        .shaped(gridsync_test_kernels::relay::binned_sums(), blocks, 32)?
        .method(Method { has_bins: 1, ..Method::for_shape(blocks, 32) });
    for _ in 0..2 {
        let mut sums = rig.device.zeros(rows.len())?;
        launcher.launch((&rig.device.upload(&terms)?, &mut sums))?;
        for (sum, (terms, expected)) in sums.to_vec()?.into_iter().zip(rows) {
            assert_eq!(sum.to_bits(), expected.to_bits(), "{terms:?}");
        }
    }
    Ok(())
}
